//! Hides from Intel's CPU vectoriser what it gets wrong, behind a zero that it cannot know.

use ptx_ir::abi::Implicit;
use ptx_ir::analysis::{Cfg, Loops, Strides};
use ptx_ir::{Binary, Builder, Conversion, Function, Op, Type, Value, WorkItem};

use crate::edit::{build, rewrite};

fn unknown_zero(b: &Builder, ty: Type) -> Value {
    b.resize_unsigned(b.implicit(Implicit::Zero), ty)
}

/// It takes a value that is extended with its sign to step from thread to thread as it did before,
/// though it may wrap round, or have been shifted up first. Only an index never does.
pub(crate) fn hide_extensions(function: &mut Function) {
    let is_data = find_data(function);
    rewrite(function, |b, site| {
        let &value = site.args.first()?;
        let is_wide = b.ty(site.value) == Type::I64;
        let is_cut = || {
            b.op(value) == Op::Convert(Conversion::Truncate) && b.ty(b.arg(value, 0)) == Type::I64
        };
        let is_misread = match site.op {
            Op::Binary(Binary::ShrSigned) => is_wide,
            Op::Convert(Conversion::SignExtend) => {
                is_wide && is_data[site.value.index()] || is_cut()
            }
            _ => false,
        };
        if is_misread {
            let hidden = b.xor(value, unknown_zero(b, b.ty(value)));
            b.function_mut()[site.value].args[0] = hidden;
        }
        None
    });
}

/// For each value, whether it is used for more than the sums that make addresses.
fn find_data(function: &Function) -> Vec<bool> {
    use Binary::{Add, Mul, Shl, Sub};
    let passes_on = |op| matches!(op, Op::Binary(Add | Sub | Mul | Shl) | Op::Phi | Op::PtrAdd);
    let mut pending: Vec<Value> = Vec::new();
    for value in function.body_values().filter(|&value| !passes_on(function[value].op)) {
        let addresses = usize::from(function[value].op.access().is_some());
        pending.extend(&function[value].args[addresses..]);
    }
    let mut is_data = vec![false; function.instructions.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_data[value.index()], true) && passes_on(function[value].op) {
            pending.extend(&function[value].args);
        }
    }
    is_data
}

/// Where threads meet again with values that were the same for all on each way, it can miss that
/// they now differ, and send all lanes after the first. So one of those values gets a term that
/// depends on the thread.
pub(crate) fn reveal_divergence(function: &mut Function) {
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    let strides = Strides::of(function, &cfg, &loops);
    build(function, |b| {
        for &block in loops.order().iter().filter(|&&block| !loops.is_header(block)) {
            let phis = b.function()[block].phis.clone();
            for phi in phis {
                let (ty, args) = (b.ty(phi), b.function()[phi].args.clone());
                let is_alike = args.iter().all(|&arg| strides.is_uniform(arg));
                if !is_alike || strides.is_uniform(phi) || ty.lanes() > 1 {
                    continue;
                }
                let source = b.function()[block].phi_sources[0];
                b.switch_to(source);
                let thread = b.emit(Op::WorkItem(WorkItem::LocalId, 0), Type::I64, &[]);
                let zero = b.and(thread, unknown_zero(b, Type::I64));
                let marked = match ty {
                    Type::Bool => b.xor(args[0], b.ne(zero, 0)),
                    _ => b.bitcast(
                        b.xor(b.bits_of(args[0]), b.resize_unsigned(zero, ty.as_int())),
                        ty,
                    ),
                };
                b.function_mut()[phi].args[0] = marked;
            }
        }
    });
}

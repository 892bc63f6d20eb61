//! Gives each global access the canonical form of its address, as [`ptx_ir::abi::address`] defines it.
//!
//! Terms that are known to be small cannot change which half of the address space a sum is in. So
//! the sign extension moves past them, onto a value that all threads often share:
//!
//! ```text
//! load (parameter + 4 * sext(i))   becomes   load (extend(parameter) + 4 * sext(i))
//! ```

use ptx_ir::analysis::Cfg;
use ptx_ir::{Binary, Builder, Conversion, Function, Op, Type, Value};

use rustc_hash::FxHashMap;

use crate::edit::{build, rewrite};
use crate::target::Target;

/// Even the sum of [`MAX_DEPTH`] such terms stays clear of bit 62.
const SMALL_BITS: u32 = 56;
const MAX_DEPTH: u32 = 6;

pub(crate) fn extend_addresses(function: &mut Function, target: &Target) {
    let has_long_shifts = target.tuning.long_shifts;
    let mut extender = Extender { has_long_shifts, phis: FxHashMap::default() };
    extender.extend_inductions(function);
    rewrite(function, |b, site| {
        if site.op != Op::PtrAdd {
            return None;
        }
        let (base, offset) = (site.args[0], site.args[1]);
        let parts = match is_small(b, offset) {
            true => [extender.sum(b, base, MAX_DEPTH), offset],
            false => [extender.sum(b, b.add(base, offset), MAX_DEPTH), b.u64(0)],
        };
        b.function_mut()[site.value].args = parts.as_slice().into();
        None
    });
}

struct Extender {
    has_long_shifts: bool,
    /// For a phi that a loop moves by small steps, one that has its canonical form.
    phis: FxHashMap<Value, Value>,
}

impl Extender {
    /// Those that no access uses are dead code.
    fn extend_inductions(&mut self, function: &mut Function) {
        let order = Cfg::of(function).reverse_postorder().to_vec();
        build(function, |b| {
            for block in order {
                let (phis, sources) =
                    (b.function()[block].phis.clone(), b.function()[block].phi_sources.clone());
                for phi in phis.into_iter().filter(|&phi| b.ty(phi) == Type::I64) {
                    let args = b.function()[phi].args.clone();
                    if !args.iter().any(|&arg| steps_from(b, arg, phi, MAX_DEPTH)) {
                        continue;
                    }
                    let extended = b.function_mut().copy(phi);
                    b.function_mut()[block].phis.push(extended);
                    self.phis.insert(phi, extended);
                    for (index, (&source, arg)) in sources.iter().zip(args).enumerate() {
                        b.switch_to(source);
                        let arg = self.sum(b, arg, MAX_DEPTH);
                        b.function_mut()[extended].args[index] = arg;
                    }
                }
            }
        });
    }

    fn sum(&self, b: &Builder, value: Value, depth: u32) -> Value {
        if let Some(&extended) = self.phis.get(&value) {
            return extended;
        }
        if let Some((large, small)) = terms(b, value).filter(|_| depth > 0) {
            return b.add(self.sum(b, large, depth - 1), small);
        }
        if self.has_long_shifts {
            return b.shr_signed(b.shl(value, 1), 1);
        }
        let [low, high] = [0, 1].map(|half| b.unpack(value, Type::I32, half));
        b.pack(&[low, b.shr_signed(b.shl(high, 1), 1)])
    }
}

/// The terms of a sum of which the second is small.
fn terms(b: &Builder, value: Value) -> Option<(Value, Value)> {
    let sides = [0, 1].into_iter().filter(|_| b.op(value) == Op::Binary(Binary::Add));
    sides.map(|side| (b.arg(value, side), b.arg(value, 1 - side))).find(|&(_, it)| is_small(b, it))
}

fn steps_from(b: &Builder, value: Value, phi: Value, depth: u32) -> bool {
    terms(b, value)
        .is_some_and(|(large, _)| large == phi || depth > 1 && steps_from(b, large, phi, depth - 1))
}

fn is_small(b: &Builder, value: Value) -> bool {
    magnitude_bits(b, value, MAX_DEPTH) <= SMALL_BITS
}

/// A bound on the bits of a signed value's magnitude. 64 or more says nothing.
fn magnitude_bits(b: &Builder, value: Value, depth: u32) -> u32 {
    let of = |index| magnitude_bits(b, b.arg(value, index), depth - 1);
    match b.op(value) {
        Op::Constant(bits) => u64::BITS - (bits as i64).unsigned_abs().leading_zeros(),
        Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend) => u32::BITS,
        _ if depth == 0 => u64::BITS,
        Op::Binary(Binary::Add | Binary::Sub) => of(0).max(of(1)) + 1,
        Op::Binary(Binary::Mul) => of(0) + of(1),
        Op::Binary(Binary::Shl) => match b.as_constant(b.arg(value, 1)) {
            Some(count) => of(0) + count.min(u64::BITS.into()) as u32,
            None => u64::BITS,
        },
        _ => u64::BITS,
    }
}

//! Folds a block of one row into several, if its code takes the thread's number apart.
//!
//! A CPU's compiler makes vectors along a row. It cannot tell that the lanes of a warp count up, or
//! that they share the warp's number, unless each warp is a row of its own.

use ptx_ir::analysis::{Cfg, Loops, Strides};
use ptx_ir::{Binary, Function, Op, Thread, Value};

use crate::compilation::Compilation;
use crate::edit::rewrite;
use crate::interface::Form;
use crate::legalise::thread_ids::{is_subgroup_op, specialise};

/// A shorter row would not fill the widest vectors.
const MIN_ROW: u32 = 16;

pub(crate) fn fold_block(compilation: &mut Compilation) {
    let Compilation { function, variant, interface, .. } = compilation;
    // A checked kernel reports the thread's own coordinates.
    let keeps_shape = variant.check
        || matches!(interface.form, Form::Scheduled { .. })
        || function.contains(is_subgroup_op);
    let Some(threads) =
        variant.shape().threads().filter(|_| variant.shape().has_one_row() && !keeps_shape)
    else {
        return;
    };
    specialise(function, variant);
    let fits = |&row: &u32| (MIN_ROW..threads).contains(&row) && threads % row == 0;
    let Some(row) = divisors(function).filter(fits).min() else { return };
    rewrite(function, |b, site| {
        (site.op == Op::Thread(Thread::Id(0)))
            .then(|| b.add(b.thread(Thread::Id(0)), b.mul(b.thread(Thread::Id(1)), row)))
    });
    variant.block = Some([row, threads / row, 1]);
    variant.one_dimensional = false;
    interface.folded_row = Some(row);
}

/// The powers of two by which a number that counts up with the thread is divided.
fn divisors(function: &Function) -> impl Iterator<Item = u32> + '_ {
    let cfg = Cfg::of(function);
    let strides = Strides::of(function, &cfg, &Loops::of(&cfg));
    let divisor = move |value: Value| {
        let &[dividend, operand] = &function[value].args[..] else { return None };
        let operand = function.as_constant(operand).filter(|_| strides.get(dividend) == Some(1))?;
        match function[value].op {
            Op::Binary(Binary::ShrSigned | Binary::ShrUnsigned) => 1u32.checked_shl(operand as u32),
            Op::Binary(Binary::And) if operand.is_power_of_two() => None,
            Op::Binary(Binary::And) if operand & 1 == 1 => {
                1u32.checked_shl(operand.trailing_ones())
            }
            Op::Binary(Binary::And) => 1u32.checked_shl(operand.trailing_zeros()),
            _ => None,
        }
    };
    function.body_values().filter_map(divisor)
}

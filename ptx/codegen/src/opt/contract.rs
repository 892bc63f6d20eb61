//! Floating-point contraction: fuses the products and sums that PTX leaves unrounded, as NVIDIA's
//! assembler does. Doing it here gives every device the same bits.

use ptx_ir::{Binary, Flushing, Function, Op, Value};

use crate::edit::rewrite;

/// The arithmetic of an operation that may be fused, and whether it flushes subnormals.
fn contractable(op: Op) -> Option<(Binary, bool)> {
    match op {
        Op::Contractable(op) => Some((op, false)),
        Op::Flushing(Flushing::Contractable(op)) => Some((op, true)),
        _ => None,
    }
}

/// Leaves nothing contractable.
pub(crate) fn contract(function: &mut Function) {
    if !function.contains(|op| contractable(op).is_some()) {
        return;
    }
    let fuses = |product: Op, sum: Op| match (contractable(product), contractable(sum)) {
        (Some((Binary::FMul, first)), Some((Binary::FAdd | Binary::FSub, second))) => {
            first == second
        }
        _ => false,
    };
    // A product that anything else needs is computed anyway, and then added as it is.
    let is_product = |op| matches!(contractable(op), Some((Binary::FMul, _)));
    let mut is_fused: Vec<bool> =
        function.instructions.iter().map(|it| is_product(it.op)).collect();
    for block in &function.blocks {
        for user in block.phis.iter().chain(&block.body).map(|&user| &function[user]) {
            user.args
                .iter()
                .for_each(|&arg| is_fused[arg.index()] &= fuses(function[arg].op, user.op));
        }
        block.terminator.args().iter().for_each(|arg| is_fused[arg.index()] = false);
    }
    let is_fused = |value: Value| is_fused.get(value.index()) == Some(&true);
    rewrite(function, |b, site| {
        let (op, flushes) = contractable(site.op)?;
        let (alone, fused) = match flushes {
            true => (Op::Flushing(Flushing::Binary(op)), Op::Flushing(Flushing::Fma)),
            false => (Op::Binary(op), Op::Fma),
        };
        b.function_mut()[site.value].op = alone;
        let side = (0..2).find(|&side| is_fused(site.args[side]))?;
        let signed =
            |value, side| if (op, side) == (Binary::FSub, 1) { b.fneg(value) } else { value };
        let [x, y] = [0, 1].map(|index| b.arg(site.args[side], index));
        Some(b.emit(fused, b.ty(x), &[signed(x, side), y, signed(site.args[1 - side], 1 - side)]))
    });
}

//! Floating-point contraction: fuses the products and sums that PTX leaves unrounded, as NVIDIA's
//! assembler does. Doing it here gives every device the same bits.

use ptx_ir::{Binary, Function, Op, Value};

use crate::edit::rewrite;

/// Leaves no [`Op::Contractable`].
pub(crate) fn contract(function: &mut Function) {
    if !function.contains(|op| matches!(op, Op::Contractable(_))) {
        return;
    }
    let is_sum = |op| matches!(op, Op::Contractable(Binary::FAdd | Binary::FSub));
    // A product that anything else needs is computed anyway, and then added as it is.
    let mut is_fused: Vec<bool> =
        function.instructions.iter().map(|it| it.op == Op::Contractable(Binary::FMul)).collect();
    for block in &function.blocks {
        let users = block.phis.iter().chain(&block.body).map(|&user| &function[user]);
        let others = users.filter(|user| !is_sum(user.op)).flat_map(|user| &user.args);
        others.chain(block.terminator.args()).for_each(|arg| is_fused[arg.index()] = false);
    }
    let is_fused = |value: Value| is_fused.get(value.index()) == Some(&true);
    rewrite(function, |b, site| {
        let Op::Contractable(op) = site.op else { return None };
        b.function_mut()[site.value].op = Op::Binary(op);
        let side = (0..2).find(|&side| is_sum(site.op) && is_fused(site.args[side]))?;
        let signed =
            |value, side| if (op, side) == (Binary::FSub, 1) { b.fneg(value) } else { value };
        let [x, y] = [0, 1].map(|index| b.arg(site.args[side], index));
        Some(b.fma(signed(x, side), y, signed(site.args[1 - side], 1 - side)))
    });
}

//! Dead code elimination.

use ptx_ir::Function;

pub(crate) fn dce(function: &mut Function) {
    let mut needed = vec![false; function.instructions.len()];
    let mut pending: Vec<_> =
        function.body_values().filter(|&v| function[v].op.has_side_effects()).collect();
    pending.extend(function.blocks.iter().flat_map(|block| block.terminator.args()));
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut needed[value.index()], true) {
            pending.extend(&function[value].args);
        }
    }
    for block in &mut function.blocks {
        block.phis.retain(|value| needed[value.index()]);
        block.body.retain(|value| needed[value.index()]);
    }
}

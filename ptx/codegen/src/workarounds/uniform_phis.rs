//! For `Workaround::UniformPhis`.

use ptx_ir::analysis::{Agreement, Assumptions, Cfg, Loops, Uniformity};
use ptx_ir::{Block, BlockShape, Function, Op, Type, Value};

use super::hide;
use crate::edit::build;

/// Puts a copy that cannot be coalesced between two phis, if the second is uniform and only some
/// lanes reach it.
pub(crate) fn separate_operands(function: &mut Function, shape: BlockShape) {
    let operands = phis_as_operands(function, shape);
    build(function, |b| {
        for (phi, index, source) in operands {
            b.switch_to(source);
            let (operand, ty) = (b.arg(phi, index), b.ty(phi));
            let copy = b.bitcast(hide(b, b.bits_of(operand)), ty);
            b.function_mut()[phi].args[index] = copy;
        }
    });
}

/// Loop headers are left alone, so that the vendor's compiler still finds induction variables.
fn phis_as_operands(function: &Function, shape: BlockShape) -> Vec<(Value, usize, Block)> {
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    let uniformity = Uniformity::of(function, &cfg, &loops, Assumptions::of_warp(shape));
    let mut operands = Vec::new();
    for &block in loops.order() {
        let lacks_lanes = uniformity.presence(block) == Agreement::Thread
            || loops.around(block).any(|header| uniformity.has_divergent_exit(header));
        if loops.is_header(block) || !lacks_lanes {
            continue;
        }
        for &phi in &function[block].phis {
            let is_number = matches!(
                function[phi].ty,
                Type::I16 | Type::I32 | Type::I64 | Type::F32 | Type::F64
            );
            if is_number && uniformity.at_definition(phi).is_uniform() {
                let sources =
                    function[phi].args.iter().zip(&function[block].phi_sources).enumerate();
                let from_phis = sources.filter(|(_, (arg, _))| function[**arg].op == Op::Phi);
                operands.extend(from_phis.map(|(index, (_, &source))| (phi, index, source)));
            }
        }
    }
    operands
}

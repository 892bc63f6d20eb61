//! Turns the kernel's parameters, and what the driver supplies, into OpenCL kernel arguments.

use ptx_ir::abi::{Argument, Implicit};
use ptx_ir::{Access, Builder, Op, Semantics, Space, Type, Value};

use crate::compilation::Compilation;
use crate::edit::rewrite;

/// Past this many, one upload costs less than setting each.
const MAX_PARAMETER_ARGUMENTS: u32 = 48;

/// Room for every implicit argument.
const RESERVED_BYTES: u32 = 384;

#[derive(Default)]
struct Arguments(Vec<(Argument, Type)>);

impl Arguments {
    fn position(&self, argument: Argument, ty: Type) -> Option<usize> {
        self.0.iter().position(|&known| known == (argument, ty))
    }

    fn get(&mut self, b: &Builder, argument: Argument, ty: Type) -> Value {
        let position = self.position(argument, ty).unwrap_or_else(|| {
            self.0.push((argument, ty));
            self.0.len() - 1
        });
        b.emit(Op::KernelArgument(position as u32), ty, &[])
    }

    /// The base and offset of a place in the uploaded parameters.
    fn in_buffer(&mut self, b: &Builder, offset: Value) -> [Value; 2] {
        let buffer = self.get(b, Argument::Hidden(Implicit::Parameters), Type::I64);
        [buffer, b.resize_signed(offset, Type::I64)]
    }
}

pub(crate) fn bind_arguments(compilation: &mut Compilation) {
    let room = compilation.target.limits.argument_bytes.saturating_sub(RESERVED_BYTES) / 8;
    let limit = room.min(MAX_PARAMETER_ARGUMENTS) as usize;
    let parameter_bytes = u64::from(compilation.parameter_bytes);
    let mut arguments = Arguments::default();
    rewrite(&mut compilation.function, |b, site| match site.op {
        Op::Implicit(implicit) => {
            Some(arguments.get(b, Argument::Hidden(implicit), b.ty(site.value)))
        }
        Op::ToGeneric(Space::Parameter) => {
            let [buffer, offset] = arguments.in_buffer(b, site.args[0]);
            Some(b.add(buffer, offset))
        }
        Op::Load(Access { space: Space::Parameter, .. }) => {
            let ty = b.ty(site.value);
            let start = b
                .as_constant(site.args[0])
                .filter(|start| start + u64::from(ty.bytes()) <= parameter_bytes);
            let (lane, size) = (ty.lane(), ty.lane().bytes());
            let pieces = start.map(|start| {
                (0..ty.lanes()).map(move |index| Argument::Parameter {
                    offset: start as u32 + index * size,
                    size,
                })
            });
            let has_room =
                |piece| arguments.0.len() < limit || arguments.position(piece, lane).is_some();
            Some(match pieces.filter(|pieces| pieces.clone().all(has_room)) {
                Some(pieces) => b.build_vector(
                    &pieces.map(|piece| arguments.get(b, piece, lane)).collect::<Vec<_>>(),
                ),
                None => {
                    let access = Access { space: Space::Global, semantics: Semantics::ReadOnly };
                    b.load(
                        access,
                        ty,
                        b.emit(Op::PtrAdd, Type::I64, &arguments.in_buffer(b, site.args[0])),
                    )
                }
            })
        }
        _ => None,
    });
    (compilation.interface.arguments, compilation.argument_types) = arguments.0.into_iter().unzip();
}

//! How a kernel stops itself: a plain store to pinned memory, so that a clean wait reads nothing back.

use ptx_ir::abi::Implicit;
use ptx_ir::{Access, Builder, Function, Scope, Space, Terminator, Type, Value};

use crate::edit::build;

/// Whether any thread of the context has reported a fault.
pub(crate) fn has_faulted(b: &Builder) -> Value {
    let access = Access::relaxed(Space::Global, Scope::System);
    b.ne(b.load(access, Type::I32, b.implicit(Implicit::Signals)), 0)
}

/// Leaves `Exit` as the only way out of the kernel.
pub(crate) fn lower_exits(function: &mut Function) {
    let blocks = function.block_ids();
    build(function, |b| {
        for block in blocks {
            b.switch_to(block);
            let terminator = b.function()[block].terminator.clone();
            match terminator {
                Terminator::Return(_) => {}
                Terminator::Trap(fault) => {
                    b.store(
                        Access::weak(Space::Global),
                        b.implicit(Implicit::Signals),
                        b.u32(fault as u32),
                    );
                }
                _ => continue,
            }
            b.terminate(Terminator::Exit);
        }
    });
}

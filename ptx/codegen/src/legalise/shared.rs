//! Lays out a block's shared memory: static variables, the barrier table, then the dynamic part.

use ptx_ir::abi::Argument;
use ptx_ir::{Error, ErrorKind, Op, Space};

use crate::compilation::{Compilation, SharedMemory};
use crate::edit::rewrite;

impl Compilation<'_> {
    /// Whether the part before the dynamic one can grow to this size.
    pub(crate) fn has_shared_room(&self, bytes: u32) -> bool {
        let dynamic_bytes = self.variant.dynamic_shared_bytes.unwrap_or(0);
        bytes.saturating_add(dynamic_bytes) <= self.target.limits.shared_bytes
    }
}

pub(crate) fn place_dynamic(compilation: &mut Compilation) {
    if compilation.function.contains(|op| op == Op::DynamicShared) {
        let start =
            compilation.shared_bytes.next_multiple_of(compilation.dynamic_shared_align.max(16));
        rewrite(&mut compilation.function, |b, site| {
            (site.op == Op::DynamicShared).then(|| b.u32(start))
        });
        compilation.shared_bytes = start;
        compilation.has_dynamic_shared = true;
    }
}

pub(crate) fn provide(compilation: &mut Compilation) -> Result<SharedMemory, Error> {
    let is_shared = |op: Op| op.access().is_some_and(|access| access.space == Space::Shared);
    if !compilation.function.contains(is_shared) {
        return Ok(SharedMemory::Unused);
    }
    let fixed_bytes = compilation.shared_bytes;
    // Without any static variable, the only shared memory that code can mean is the dynamic part.
    let is_dynamic = compilation.has_dynamic_shared || fixed_bytes == 0;
    let built_in = if is_dynamic { compilation.variant.dynamic_shared_bytes } else { Some(0) };
    let bytes = fixed_bytes.saturating_add(built_in.unwrap_or(0));
    let available = compilation.target.limits.shared_bytes;
    if bytes > available {
        let message =
            format!("a block needs {bytes} bytes of shared memory, and the device has {available}");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    if built_in.is_some() {
        return Ok(SharedMemory::Variable { bytes: bytes.max(1) });
    }
    compilation.interface.arguments.push(Argument::SharedMemory { fixed_bytes });
    Ok(SharedMemory::Argument)
}

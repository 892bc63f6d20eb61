//! The message about a bad access.

use ptx::abi::check::{Action, Arena, Site};
use ptx::abi::services::context;

use super::KERNELS;
use crate::device::Buffer;
use crate::device::quarantine::{self, Range};
use crate::{Result, memory};

/// Prints the bad access in the context's block, if there is one.
pub fn report(block: &Buffer) -> Result {
    let start = block.address + u64::from(context::BAD_ACCESS);
    let bytes = block.backend.download(start, context::BAD_ACCESS_BYTES as usize)?;
    let (wide, narrow) = (bytes.as_chunks().0, bytes.as_chunks().0);
    let [site, address, kernel] = [0, 1, 2].map(|index| u64::from_le_bytes(wide[index]));
    let [block, thread] =
        [6, 9].map(|at| [0, 1, 2].map(|axis| u32::from_le_bytes(narrow[at + axis])));
    let Some(Site { unit, line, arena, action, bytes }) = Site::unpack(site) else { return Ok(()) };

    let code = KERNELS.lock().get(&kernel).and_then(|code| code.upgrade());
    let name = code.as_ref().map_or("that has been unloaded", |code| &code.kernel().name);
    let fault = if address.is_multiple_of(bytes.into()) { "illegal" } else { "misaligned" };
    let action = match action {
        Action::Load => "read",
        Action::Store => "write",
        Action::Atomic => "atomic update",
    };
    let (space, place) = match arena {
        Arena::Global => ("global", format!("address {address:#x} {}", neighbourhood(address))),
        Arena::Shared => {
            ("shared", format!("offset {} in the block's shared memory", address as i64))
        }
        Arena::Local => {
            ("local", format!("offset {} in the thread's local memory", address as i64))
        }
    };
    let source = code.as_ref().and_then(|code| code.module.describe_line(unit, line));
    log::error!(
        "{fault} {space} {action} of {bytes} bytes in kernel {name}\n  \
         by thread {thread:?} of block {block:?}\n  \
         at {}\n  \
         {place}",
        source.as_deref().unwrap_or("an unknown line")
    );
    Ok(())
}

fn neighbourhood(address: u64) -> String {
    let distance = |[start, length]: Range| {
        start.saturating_sub(address).max(address.saturating_add(1).saturating_sub(start + length))
    };
    let live = memory::ranges().into_iter().map(|range| (range, ""));
    let freed = quarantine::freed_ranges().into_iter().map(|range| (range, "freed "));
    let nearest = live.chain(freed).min_by_key(|&(range, _)| distance(range));
    let Some(([start, length], state)) = nearest else {
        return "is in no allocation, and there is none".into();
    };
    let relation = match address.checked_sub(start) {
        None => format!("{} bytes before", start - address),
        Some(offset) if offset < length => format!("{offset} bytes into"),
        Some(offset) => format!("{} bytes past the end of", offset - length),
    };
    format!("is {relation} the {state}allocation of {length} bytes at {start:#x}")
}

//! The messages of failed device assertions.

use std::io::Write;

use ptx::abi::services::{assertion, context};

use crate::Result;
use crate::device::Buffer;
use crate::memory;

const MAX_STRING_BYTES: usize = 64 << 10;

/// Prints those in the context's block on standard error.
pub fn report(block: &Buffer) -> Result {
    let bytes = block.backend.download(block.address, block.size)?;
    let count = u32::from_le_bytes(field(&bytes, context::ASSERTION_COUNT));
    let records = bytes[context::ASSERTIONS as usize..].chunks_exact(assertion::BYTES as usize);
    let mut known = ([0; 3], <[String; 3]>::default());
    let mut text = String::new();
    for record in records.take(count as usize) {
        let addresses =
            [0, 8, 16].map(|at| u64::from_le_bytes(field(record, assertion::STRINGS + at)));
        // A thread of a kernel that is still running has not written its record yet.
        if addresses == [0; 3] {
            continue;
        }
        if addresses != known.0 {
            known = (addresses, addresses.map(|at| string_at(at).unwrap_or_else(|| "?".into())));
        }
        let [condition, file, function] = &known.1;
        let [line, bx, by, bz, tx, ty, tz] = std::array::from_fn(|n| {
            u32::from_le_bytes(field(record, assertion::NUMBERS + 4 * n as u32))
        });
        text += &format!(
            "{file}:{line}: {function}: block: [{bx},{by},{bz}], thread: [{tx},{ty},{tz}] \
             Assertion `{condition}` failed.\n"
        );
    }
    // A closed standard error is no reason to hide the error.
    let _ = std::io::stderr().write_all(text.as_bytes());
    if count > context::MAX_ASSERTIONS {
        log::warn!("{} more assertions failed", count - context::MAX_ASSERTIONS);
    }
    Ok(())
}

fn field<const N: usize>(bytes: &[u8], offset: u32) -> [u8; N] {
    std::array::from_fn(|index| bytes[offset as usize + index])
}

/// `None` for a string that did not outlive its thread.
fn string_at(address: u64) -> Option<String> {
    let allocation = memory::find(address)?;
    let size = MAX_STRING_BYTES.min((allocation.end() - address) as usize);
    let bytes = allocation.backend.download(address, size).ok()?;
    Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into())
}

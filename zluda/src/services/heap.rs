//! The memory that device `malloc` hands out.

use ptx::abi::services::heap::{BITMAP, UNIT_BYTES, UNITS};

use crate::Result;
use crate::device::{Buffer, DeviceContext};
use crate::opencl::Placement;

/// Only the bitmap is touched, so a large heap costs little on a device that commits memory lazily.
pub fn new(backend: &'static DeviceContext, bytes: usize) -> Result<Buffer> {
    let units = bytes / UNIT_BYTES as usize;
    let mut header = vec![0; BITMAP as usize + units / 8];
    header[UNITS as usize..][..4].copy_from_slice(&(units as u32).to_le_bytes());
    let buffer = Buffer::new(backend, Placement::Device, header.len() + bytes)?;
    buffer.write([(0, &header[..])])?;
    Ok(buffer)
}

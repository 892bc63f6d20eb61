//! Arrays, and the textures and surfaces through which kernels reach them.
//!
//! An array is plain device memory, and a texture is a descriptor that the translator's code reads.

mod array;
pub mod description;
mod format;
mod srgb;

use std::collections::HashMap;
use std::sync::OnceLock;

use ext::cuda::*;
use parking_lot::Mutex;
use ptx::abi::texture::{descriptor, table};

pub use array::{Array, Mipmap};
pub use description::{Description, Resource, TEXTURE_ALIGNMENT};
pub use format::Format;

use crate::context::{Context, Part};
use crate::device::{Buffer, DeviceContext};
use crate::opencl::Placement;
use crate::{Result, invalid_value};

/// Once this many textures are destroyed, the next to be made waits so that it can reuse them.
const MAX_RETIRED: usize = 4096;

/// A context's texture and surface objects.
#[derive(Default)]
pub struct Textures {
    /// `Implicit::Textures`, made when it is first needed.
    table: OnceLock<Buffer>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    live: HashMap<u64, (Entry, Description)>,
    /// Destroyed, but queued kernels may still read them.
    retired: Vec<Entry>,
    vacant: Vec<Entry>,
    entry_count: u32,
}

/// A place in the table, and the descriptor that it leads to.
struct Entry {
    /// The index, and above it a count of the entry's uses, which makes old handles stale.
    number: u32,
    descriptor: Buffer,
}

impl Part for Textures {}

impl Textures {
    fn table(&self, backend: &'static DeviceContext) -> Result<&Buffer> {
        if let Some(table) = self.table.get() {
            return Ok(table);
        }
        let buffer = Buffer::zeroed(backend, Placement::Device, table::BYTES as usize)?;
        let colours: Vec<u8> =
            (0..=255).flat_map(|code| srgb::decode(code).to_le_bytes()).collect();
        buffer.write([(table::SRGB.into(), &colours[..])])?;
        Ok(self.table.get_or_init(|| buffer))
    }

    pub fn table_address(&self, context: &Context) -> Result<u64> {
        Ok(self.table(context.backend)?.address)
    }

    fn take_entry(&self, context: &Context, table: &Buffer) -> Result<Entry> {
        let mut state = self.state.lock();
        let is_full = state.entry_count == table::CAPACITY - 1;
        if state.vacant.is_empty() && (is_full || state.retired.len() >= MAX_RETIRED) {
            let retired = std::mem::take(&mut state.retired);
            drop(state);
            context.drain()?;
            state = self.state.lock();
            state.vacant.extend(retired);
        }
        if let Some(entry) = state.vacant.pop() {
            return Ok(Entry { number: entry.number.wrapping_add(table::CAPACITY), ..entry });
        }
        if state.entry_count == table::CAPACITY - 1 {
            return Err(CUDA_ERROR_OUT_OF_MEMORY);
        }
        let descriptor =
            Buffer::new(context.backend, Placement::Device, descriptor::BYTES as usize)?;
        state.entry_count += 1;
        let number = state.entry_count;
        drop(state);
        let relative = descriptor.address.wrapping_sub(table.address).to_le_bytes();
        table.write([((table::ENTRIES + 8 * number).into(), &relative[..])])?;
        Ok(Entry { number, descriptor })
    }

    /// Gives the handle.
    pub fn create(&self, context: &Context, description: Description) -> Result<u64> {
        let table = self.table(context.backend)?;
        let (kind, bytes) = description.encode(context, table.address)?;
        let entry = self.take_entry(context, table)?;
        entry.descriptor.write([(0, &bytes[..])])?;
        let handle = u64::from(kind) << 32 | u64::from(entry.number);
        self.state.lock().live.insert(handle, (entry, description));
        Ok(handle)
    }

    pub fn description(&self, handle: u64) -> Result<Description> {
        let state = self.state.lock();
        state.live.get(&handle).map(|(_, it)| it.clone()).ok_or_else(|| invalid_value())
    }

    /// As on NVIDIA's driver, a handle that names nothing is no error.
    pub fn destroy(&self, handle: u64) {
        let mut state = self.state.lock();
        let entry = state.live.remove(&handle).map(|(entry, _)| entry);
        state.retired.extend(entry);
    }

    /// The offset and the kind of each handle among a kernel's parameters.
    pub fn kinds_among(&self, parameters: &[u8]) -> Vec<(u32, u32)> {
        if self.table.get().is_none() {
            return Vec::new();
        }
        let state = self.state.lock();
        let words = parameters.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        let handles = (0..).step_by(8).zip(words).filter(|(_, word)| state.live.contains_key(word));
        handles.map(|(offset, handle)| (offset, (handle >> 32) as u32)).collect()
    }
}

//! A GPU address space: which object is bound where.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, RwLock};

use super::{ADDRESS_MASK, HostRange, Object, PAGE_BYTES, Placement};

#[derive(Default)]
pub struct AddressSpace {
    bindings: RwLock<BTreeMap<u64, Binding>>,
    version: AtomicU64,
    /// Whether an address with no binding means the same address of the process.
    mirrors_process: bool,
}

struct Binding {
    memory: HostRange,
    object: Arc<Object>,
}

/// Consecutive GPU addresses, and the memory behind them.
#[derive(Clone, Copy)]
pub(super) struct Translation {
    pub start: u64,
    pub memory: HostRange,
    pub placement: Placement,
}

impl AddressSpace {
    /// # Safety
    /// The program lets its kernels use only memory that it has mapped.
    pub unsafe fn mirroring_process() -> Self {
        Self { mirrors_process: true, ..Self::default() }
    }

    /// Binds `memory`, a part of `object`, in place of whatever was at these addresses.
    pub fn bind(&self, address: u64, object: Arc<Object>, memory: HostRange) {
        self.replace(address, memory.len(), Some(Binding { memory, object }));
    }

    pub fn unbind(&self, address: u64, bytes: u64) {
        self.replace(address, bytes, None);
    }

    fn replace(&self, address: u64, bytes: u64, new: Option<Binding>) {
        let start = address & ADDRESS_MASK;
        let end = start.saturating_add(bytes);
        let mut bindings = self.bindings.write().unwrap();
        split_at(&mut bindings, start);
        split_at(&mut bindings, end);
        while let Some((&inside, _)) = bindings.range(start..end).next() {
            bindings.remove(&inside);
        }
        bindings.extend(new.map(|binding| (start, binding)));
        self.version.fetch_add(1, Ordering::Release);
    }

    /// Changes whenever earlier translations may be stale.
    pub(super) fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    pub(super) fn translate(&self, address: u64, bytes: u64) -> Option<Translation> {
        let bindings = self.bindings.read().unwrap();
        if let Some((&start, Binding { memory, object })) = bindings.range(..=address).next_back()
            && address - start < memory.len()
        {
            return Some(Translation { start, memory: *memory, placement: object.placement });
        }
        (self.mirrors_process && address >= PAGE_BYTES).then(|| {
            let start = address - address % PAGE_BYTES;
            let end = (address + bytes).next_multiple_of(PAGE_BYTES);
            // SAFETY: `mirroring_process` has the program's promise.
            let memory = unsafe { HostRange::new(start, end - start) };
            Translation { start, memory, placement: Placement::System }
        })
    }
}

/// Cuts in two the binding that spans `address`, if there is one.
fn split_at(bindings: &mut BTreeMap<u64, Binding>, address: u64) {
    let Some((&start, binding)) = bindings.range_mut(..address).next_back() else { return };
    let whole = binding.memory;
    let head_bytes = address - start;
    let tail_bytes = whole.len().saturating_sub(head_bytes);
    if tail_bytes > 0
        && let Some(head) = whole.slice(0, head_bytes)
        && let Some(tail) = whole.slice(head_bytes, tail_bytes)
    {
        binding.memory = head;
        let object = binding.object.clone();
        bindings.insert(address, Binding { memory: tail, object });
    }
}

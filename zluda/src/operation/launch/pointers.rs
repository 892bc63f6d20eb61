//! Which of the program's allocations a launch can reach, for the kinds that OpenCL must be told of.

use std::sync::{Arc, Once};

use ptx::abi::Reach;
use smallvec::SmallVec;

use crate::memory::aliases::{self, Alias};
use crate::memory::{self, Kind};

pub(super) struct Pointers {
    /// What the parameters may hold as addresses.
    pub words: SmallVec<[u64; 16]>,
    /// The kernel reaches no allocation but those that the words point into.
    pub are_all: bool,
}

fn word_at(parameters: &[u8], offset: u32) -> Option<u64> {
    parameters.get(offset as usize..)?.first_chunk().copied().map(u64::from_le_bytes)
}

/// Any other term of an address may be an offset from a pointer that the kernel loads, or may lie
/// outside the allocation that it leads to.
fn is_plain_pointer(word: u64) -> bool {
    memory::find(word).is_some_and(|it| it.kind == Kind::Device || it.address == word)
        || aliases::around(word).is_some_and(|it| it.device_address == word)
}

impl Pointers {
    pub fn of(reach: &Reach, parameters: &[u8]) -> Self {
        let terms = reach.parameters.iter().filter_map(|&offset| word_at(parameters, offset));
        let terms: SmallVec<_> = terms.collect();
        if !reach.is_unbounded && terms.iter().copied().all(is_plain_pointer) {
            return Self { words: terms, are_all: true };
        }
        let words = parameters.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        Self { words: words.chain(terms).collect(), are_all: false }
    }

    pub fn aliases(&self) -> Vec<Arc<Alias>> {
        match self.are_all {
            true => self.words.iter().copied().filter_map(aliases::around).collect(),
            false => aliases::all(),
        }
    }
}

/// For a device that has no atomic operations on the host's memory.
pub(super) fn warn_of_host_atomics(kernel: &str, reach: &Reach, parameters: &[u8]) {
    static WARNING: Once = Once::new();
    let is_on_host = |word| memory::find(aliases::to_host(word)).is_some_and(|it| it.is_on_host());
    let mut words = reach.atomic_parameters.iter().filter_map(|&at| word_at(parameters, at));
    if words.any(is_on_host) {
        WARNING.call_once(|| {
            log::warn!(
                "kernel {kernel} may use atomic operations on pinned memory. This device has none \
                 there, so the results can be wrong: keep that data in device or managed memory"
            )
        });
    }
}

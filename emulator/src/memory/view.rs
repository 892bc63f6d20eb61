//! One engine's access to an address space, with a cache of recent translations.

use std::sync::Arc;

use super::space::Translation;
use super::{ADDRESS_MASK, AddressSpace, HostRange, Placement};
use crate::stop::{Result, fault};

const CACHED: usize = 8;
const NOTHING: Translation =
    Translation { start: 0, memory: HostRange::EMPTY, placement: Placement::System };

pub struct Memory {
    space: Arc<AddressSpace>,
    version: u64,
    /// The latest is first.
    recent: [Translation; CACHED],
}

impl Translation {
    #[inline(always)]
    fn slice(&self, address: u64, bytes: u64) -> Option<HostRange> {
        self.memory.slice(address.wrapping_sub(self.start), bytes)
    }
}

impl Memory {
    pub fn new(space: Arc<AddressSpace>) -> Self {
        Self { version: space.version(), space, recent: [NOTHING; CACHED] }
    }

    /// The memory at a GPU address. It is a fault unless one binding holds all of it.
    #[inline(always)]
    pub fn at(&mut self, address: u64, bytes: u64) -> Result<HostRange> {
        let address = address & ADDRESS_MASK;
        let latest = self.recent[0].slice(address, bytes);
        if latest.is_none() || self.version != self.space.version() {
            self.look_up(address, bytes)?;
        }
        Ok(self.recent[0].slice(address, bytes).expect("the look-up found these bytes"))
    }

    pub fn placement(&mut self, address: u64) -> Result<Placement> {
        self.at(address, 1)?;
        Ok(self.recent[0].placement)
    }

    pub fn read_u32(&mut self, address: u64) -> Result<u32> {
        Ok(self.at(address, 4)?.load() as u32)
    }

    pub fn read_words(&mut self, address: u64, words: &mut [u32]) -> Result<()> {
        for (word, address) in words.iter_mut().zip((address..).step_by(4)) {
            *word = self.read_u32(address)?;
        }
        Ok(())
    }

    /// Writes the low `bytes` bytes of `value`.
    pub fn write(&mut self, address: u64, bytes: u64, value: u64) -> Result<()> {
        self.at(address, bytes)?.store(value);
        Ok(())
    }

    /// Makes the translation of these bytes the latest.
    #[inline(never)]
    fn look_up(&mut self, address: u64, bytes: u64) -> Result<()> {
        let version = self.space.version();
        if self.version != version {
            self.version = version;
            self.recent = [NOTHING; CACHED];
        }
        let covers = |translation: &Translation| translation.slice(address, bytes).is_some();
        if let Some(index) = self.recent.iter().position(covers) {
            self.recent.swap(0, index);
            return Ok(());
        }
        let Some(translation) = self.space.translate(address, bytes).filter(covers) else {
            fault!("{bytes} bytes at {address:#x} are not bound");
        };
        self.recent.rotate_right(1);
        self.recent[0] = translation;
        Ok(())
    }
}

#[cfg(test)]
impl Memory {
    /// An address space with one zeroed object.
    pub fn with_object(address: u64, bytes: u64, placement: Placement) -> Self {
        let store = Box::leak(Box::new(super::Store::new(bytes).unwrap()));
        let object = Arc::new(store.allocate(bytes, placement).unwrap());
        let space = AddressSpace::default();
        space.bind(address, object.clone(), object.memory);
        Self::new(Arc::new(space))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stop::Stop;

    #[test]
    fn unbinding_the_middle_of_an_object_leaves_both_ends() {
        let mut memory = Memory::with_object(0x1_0000, 0x3000, Placement::System);
        memory.write(0x1_0ffc, 4, 1).unwrap();
        memory.write(0x1_2000, 4, 2).unwrap();
        memory.space.unbind(0x1_1000, 0x1000);
        assert_eq!(memory.read_u32(0x1_0ffc), Ok(1));
        assert_eq!(memory.read_u32(0x1_2000), Ok(2));
        let unbound = Stop::Fault("4 bytes at 0x11000 are not bound".into());
        assert_eq!(memory.read_u32(0x1_1000), Err(unbound));
        assert!(memory.read_u32(0x1_0ffe).is_err());
    }

    #[test]
    fn addresses_may_be_sign_extended_and_unaligned() {
        let mut memory = Memory::with_object(0xffff_ff40_0000, 0x1000, Placement::Vram);
        memory.write(0xffff_ffff_ff40_0001, 4, 0x4433_2211).unwrap();
        assert_eq!(memory.read_u32(0xffff_ff40_0000), Ok(0x3322_1100));
        assert_eq!(memory.read_u32(0xffff_ff40_0002), Ok(0x0044_3322));
    }
}

//! Fetches instructions. Each encoding is disassembled and parsed once for the whole process.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use super::disassembler::Disassembler;
use super::parse::parse;
use super::{FULL_BYTES, Instruction};
use crate::bits::bit;
use crate::memory::Memory;
use crate::model::Generation;
use crate::stop::Result;

const COMPACTED_BIT: u32 = 29;
const COMPACTED_BYTES: u32 = 8;
const CACHE_ENTRIES: usize = 1 << 16;

#[derive(Default)]
struct Decoder {
    disassembler: Option<Disassembler>,
    known: HashMap<[u32; 4], &'static Instruction>,
}

static DECODER: LazyLock<Mutex<Decoder>> = LazyLock::new(Mutex::default);

/// An engine's instruction cache, mapped directly by address.
pub struct Code {
    generation: Generation,
    base: u64,
    /// Part of each tag, so that a new launch finds none of the old entries.
    launch: u32,
    entries: Box<[Option<Entry>; CACHE_ENTRIES]>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    launch: u32,
    ip: u32,
    instruction: &'static Instruction,
}

fn index(ip: u32) -> usize {
    (ip / COMPACTED_BYTES) as usize % CACHE_ENTRIES
}

impl Code {
    pub fn new(generation: Generation) -> Self {
        let entries = vec![None; CACHE_ENTRIES].try_into().expect("the length is the array's");
        Self { generation, base: 0, launch: 0, entries }
    }

    /// Empties the cache, since a new kernel may lie where an old one did.
    pub fn begin_launch(&mut self, base: u64) {
        self.base = base;
        self.launch = self.launch.wrapping_add(1);
    }

    #[inline(always)]
    pub fn fetch(&mut self, ip: u32, memory: &mut Memory) -> Result<&'static Instruction> {
        match self.entries[index(ip)] {
            Some(entry) if entry.ip == ip && entry.launch == self.launch => Ok(entry.instruction),
            _ => self.fill(ip, memory),
        }
    }

    #[cold]
    fn fill(&mut self, ip: u32, memory: &mut Memory) -> Result<&'static Instruction> {
        let address = self.base + u64::from(ip);
        let is_compacted = bit(memory.read_u32(address)?, COMPACTED_BIT);
        let bytes = if is_compacted { COMPACTED_BYTES } else { FULL_BYTES };
        let mut encoding = [0; 4];
        memory.read_words(address, &mut encoding[..bytes as usize / 4])?;
        let instruction = DECODER.lock().unwrap().decode(encoding, bytes, self.generation)?;
        self.entries[index(ip)] = Some(Entry { launch: self.launch, ip, instruction });
        Ok(instruction)
    }

    /// A cache that holds these lines of disassembly, 16 bytes apart from address 0.
    #[cfg(test)]
    pub fn from_text(text: &str, generation: Generation) -> Result<Self> {
        let mut code = Self::new(generation);
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        for (line, ip) in lines.zip((0..).step_by(FULL_BYTES as usize)) {
            let instruction = Box::leak(Box::new(parse(line, FULL_BYTES, generation)?));
            code.entries[index(ip)] = Some(Entry { launch: 0, ip, instruction });
        }
        Ok(code)
    }
}

impl Decoder {
    fn decode(
        &mut self,
        encoding: [u32; 4],
        bytes: u32,
        generation: Generation,
    ) -> Result<&'static Instruction> {
        if let Some(instruction) = self.known.get(&encoding) {
            return Ok(instruction);
        }
        let disassembler = match &mut self.disassembler {
            Some(disassembler) => disassembler,
            empty => empty.insert(Disassembler::load(generation)?),
        };
        let instruction = parse(&disassembler.text(encoding)?, bytes, generation)?;
        let instruction = &*Box::leak(Box::new(instruction));
        self.known.insert(encoding, instruction);
        Ok(instruction)
    }
}

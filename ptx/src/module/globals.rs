//! The places and first contents of `.global` and `.const` variables.

use ptx_ir::Error;
use rustc_hash::FxHashMap;

use super::{Definition, Module, function_address};
use crate::limits;
use crate::syntax::{self, Element, Linkage, Opaque, Space, SymbolId, Variable};

/// Initialised bytes that are at most this far apart are uploaded together.
const JOINED_GAP: u64 = 256;

/// One allocation that the driver makes for a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Segment {
    /// The `.const` variables, and then the `.global` ones.
    Device,
    Managed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    pub name: String,
    pub segment: Segment,
    pub offset: u64,
    pub size: u64,
    /// Set for a texture, sampler or surface reference, whose 8 bytes hold a handle.
    pub opaque: Option<Opaque>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
}

impl Default for Layout {
    fn default() -> Self {
        Self { size: 0, align: 1 }
    }
}

impl Layout {
    /// Makes room for a variable at the end, and returns its offset.
    pub(super) fn append(&mut self, variable: &Variable) -> u64 {
        let offset = self.size.next_multiple_of(variable.align.into());
        self.size = offset + variable.bytes();
        self.align = self.align.max(variable.align.into());
        offset
    }
}

/// Where the driver has put the segments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Addresses {
    pub device: u64,
    pub managed: u64,
}

#[derive(Default)]
pub(super) struct Memory {
    /// In the order of their offsets, within each segment.
    pub(super) variables: Vec<SymbolId>,
    globals: Vec<Global>,
    numbers: FxHashMap<String, usize>,
    layouts: [Layout; 2],
    constant_bytes: u64,
}

fn segment_of(variable: &Variable) -> Segment {
    if variable.managed { Segment::Managed } else { Segment::Device }
}

impl Module {
    /// The variables that are declared outside functions.
    pub fn globals(&self) -> &[Global] {
        &self.memory.globals
    }

    /// Of several with this name, the one that all units see, or else the first.
    pub fn global(&self, name: &str) -> Option<&Global> {
        self.memory.numbers.get(name).map(|&number| &self.memory.globals[number])
    }

    pub fn layout(&self, segment: Segment) -> Layout {
        self.memory.layouts[segment as usize]
    }

    /// The `.const` variables take this much at the start of the device segment.
    pub(crate) fn constant_bytes(&self) -> u64 {
        self.memory.constant_bytes
    }

    pub(super) fn lay_out(&mut self, live: &[SymbolId]) -> Result<(), Error> {
        let mut memory = Memory::default();
        for space in [Space::Constant, Space::Global] {
            memory.constant_bytes = memory.layouts[Segment::Device as usize].size;
            for &symbol in live {
                if let Definition::Variable(variable) = &self.entry(symbol).definition
                    && variable.space == space
                {
                    let offset = self.place(&mut memory, symbol, variable);
                    self.entries[symbol.0 as usize].offset =
                        offset.map_err(|error| self.blame(symbol, error))?;
                }
            }
        }
        self.memory = memory;
        Ok(())
    }

    fn place(&self, memory: &mut Memory, symbol: SymbolId, v: &Variable) -> Result<u64, Error> {
        if v.managed && v.space != Space::Global {
            return Err(Error::invalid("only a `.global` variable can be managed"));
        }
        let segment = segment_of(v);
        let layout = &mut memory.layouts[segment as usize];
        let offset = layout.append(v);
        limits::check(layout.size, limits::SEGMENT_BYTES, "bytes of variables")?;
        memory.variables.push(symbol);
        let name = &*v.outer_name(self.text_of(symbol));
        if let Some(&(named, linkage)) = self.unit_of(symbol).names.get(name)
            && named == symbol
        {
            if linkage != Linkage::Private || !memory.numbers.contains_key(name) {
                memory.numbers.insert(name.into(), memory.globals.len());
            }
            let (name, size, opaque) = (name.into(), v.bytes(), v.opaque);
            memory.globals.push(Global { name, segment, offset, size, opaque });
        }
        Ok(offset)
    }

    /// Runs of bytes with their offsets in the segment. All other bytes are 0.
    pub fn initial_contents(
        &self,
        segment: Segment,
        addresses: Addresses,
    ) -> Result<Vec<(u64, Vec<u8>)>, Error> {
        let mut runs = Vec::new();
        for &symbol in &self.memory.variables {
            let entry = self.entry(symbol);
            let Definition::Variable(variable) = &entry.definition else { continue };
            if segment_of(variable) != segment {
                continue;
            }
            let size = variable.ty.bytes();
            syntax::parse_initialiser(self.text_of(symbol), variable, |index, element| {
                let bits = match element {
                    Element::Constant(constant) => constant.bits(variable.ty)?,
                    Element::Address { name, generic, offset, mask } => {
                        let target = self.find_beside(symbol, name)?;
                        let address = self.address_of(target, generic, addresses)?;
                        (address.wrapping_add_signed(offset) & mask) >> mask.trailing_zeros()
                    }
                };
                if bits != 0 {
                    let bytes = &bits.to_le_bytes()[..size.min(8) as usize];
                    append(&mut runs, entry.offset + index * u64::from(size), bytes);
                }
                Ok(())
            })?;
        }
        Ok(runs)
    }

    /// What `name` means in the unit that holds `symbol`.
    pub(super) fn find_beside(&self, symbol: SymbolId, name: &str) -> Result<SymbolId, Error> {
        let found = self.unit_of(symbol).names.get(name);
        Ok(found.ok_or_else(|| Error::invalid(format!("`{name}` is not declared")))?.0)
    }

    fn address_of(&self, symbol: SymbolId, generic: bool, bases: Addresses) -> Result<u64, Error> {
        self.require_defined(symbol)?;
        let entry = self.entry(symbol);
        let Definition::Variable(variable) = &entry.definition else {
            return Ok(function_address(symbol).into());
        };
        let base = match variable.space {
            Space::Constant if !generic => 0,
            Space::Global if variable.managed => bases.managed,
            Space::Constant | Space::Global => bases.device,
            _ => {
                let name = self.name_of(symbol);
                return Err(Error::invalid(format!("an initialiser cannot point to `{name}`")));
            }
        };
        Ok(base.wrapping_add(entry.offset))
    }
}

fn append(runs: &mut Vec<(u64, Vec<u8>)>, offset: u64, bytes: &[u8]) {
    match runs.last_mut() {
        Some((start, run)) if offset <= *start + run.len() as u64 + JOINED_GAP => {
            run.resize((offset - *start) as usize, 0);
            run.extend(bytes);
        }
        _ => runs.push((offset, bytes.into())),
    }
}

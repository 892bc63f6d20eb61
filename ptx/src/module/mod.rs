//! A set of PTX units, linked and indexed. Bodies stay text until a kernel needs them.

mod check;
mod globals;
mod kernel;
mod lines;
mod link;
mod reach;

use std::sync::OnceLock;

use ptx_ir::Error;
use rustc_hash::FxHashMap;

use crate::syntax::{
    self, Function, Header, Linkage, Locals, Position, Span, Statement, SymbolId, Text, Variable,
};
pub use globals::{Addresses, Global, Layout, Segment};
pub use kernel::{Kernel, Parameter, Routine};
pub use reach::Resources;
pub(crate) use reach::SharedLayout;

/// One unit of PTX.
#[derive(Clone, Debug)]
pub struct Source {
    /// What errors call it.
    pub name: String,
    /// Ends at its first NUL, if it has one.
    pub text: Vec<u8>,
    /// It is linked only if it defines a symbol that is still unresolved.
    pub only_if_needed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Given,
    /// One of our own, which supplies what NVIDIA's driver does.
    Library,
    OnlyIfNeeded,
}

struct Unit {
    text: Text,
    header: Header,
    role: Role,
    names: FxHashMap<Box<str>, (SymbolId, Linkage)>,
}

pub(crate) enum Definition {
    Function(Function),
    Variable(Variable),
}

/// A top-level function or variable, or the declaration of one that nobody defines.
pub(crate) struct Entry {
    pub(crate) unit: u32,
    pub(crate) definition: Definition,
    pub(crate) is_defined: bool,
    /// The place of a `.global` or `.const` variable in its segment.
    pub(crate) offset: u64,
}

impl Entry {
    fn name_and_position(&self) -> (Span, Position) {
        match &self.definition {
            Definition::Function(function) => (function.name, function.position),
            Definition::Variable(variable) => (variable.name, variable.position),
        }
    }
}

#[derive(Default)]
pub struct Module {
    units: Vec<Unit>,
    entries: Vec<Entry>,
    kernels: Vec<Kernel>,
    kernel_numbers: FxHashMap<String, usize>,
    memory: globals::Memory,
    digest: OnceLock<[u8; 32]>,
    address_taken: OnceLock<Result<Vec<SymbolId>, Error>>,
}

impl Module {
    /// Links the units, and checks all their text.
    pub fn load(sources: Vec<Source>) -> Result<Self, Error> {
        let module = Self::index(sources)?;
        let uses = module.check_text()?;
        module.check_resolved(&uses)?;
        Ok(module)
    }

    /// Links the units without reading their bodies. A fault in one fails the kernels that reach it.
    pub fn index(sources: Vec<Source>) -> Result<Self, Error> {
        let mut module = Self::default();
        module.link(sources)?;
        let live = module.live_symbols();
        module.list_kernels(&live)?;
        module.lay_out(&live)?;
        Ok(module)
    }

    /// Checks one unit by itself, and returns the names that no other unit may define. Others may
    /// define what it leaves undefined.
    pub fn check(source: Source) -> Result<Vec<Box<str>>, Error> {
        let module = Self::index(vec![Source { only_if_needed: false, ..source }])?;
        module.check_text()?;
        let claimed = module.units[0].names.iter().filter(|&(_, &(symbol, linkage))| {
            let entry = module.entry(symbol);
            linkage == Linkage::Visible && entry.is_defined && entry.unit == 0
        });
        Ok(claimed.map(|(name, _)| name.clone()).collect())
    }

    /// The name and text of each unit that was given, less the optional ones that nothing needs.
    pub fn linked_units(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut needed: Vec<bool> = self.units.iter().map(|it| it.role == Role::Given).collect();
        for symbol in self.live_symbols() {
            needed[self.entry(symbol).unit as usize] = true;
        }
        let units = self.units.iter().zip(needed).filter(|&(_, needed)| needed);
        units.map(|(unit, _)| (&*unit.text.name, &*unit.text.contents))
    }

    /// Equal for modules that are linked from the same texts.
    pub fn digest(&self) -> [u8; 32] {
        *self.digest.get_or_init(|| {
            let mut hasher = blake3::Hasher::new();
            for unit in self.units.iter().filter(|unit| unit.role != Role::Library) {
                hasher.update(&[unit.role as u8]);
                hasher.update(&(unit.text.contents.len() as u64).to_le_bytes());
                hasher.update(unit.text.contents.as_bytes());
            }
            hasher.finalize().into()
        })
    }

    pub(crate) fn entry(&self, symbol: SymbolId) -> &Entry {
        &self.entries[symbol.0 as usize]
    }

    fn unit_of(&self, symbol: SymbolId) -> &Unit {
        &self.units[self.entry(symbol).unit as usize]
    }

    /// The text that holds the symbol's definition.
    pub(crate) fn text_of(&self, symbol: SymbolId) -> &Text {
        &self.unit_of(symbol).text
    }

    pub(crate) fn name_of(&self, symbol: SymbolId) -> &str {
        self.text_of(symbol).slice(self.entry(symbol).name_and_position().0)
    }

    /// Blames the symbol's declaration for an error that has no location yet.
    pub(crate) fn blame(&self, symbol: SymbolId, error: Error) -> Error {
        self.text_of(symbol).blame(self.entry(symbol).name_and_position().1, error)
    }

    pub(crate) fn is_in_library(&self, symbol: SymbolId) -> bool {
        self.unit_of(symbol).role == Role::Library
    }

    pub(crate) fn function(&self, symbol: SymbolId) -> Result<&Function, Error> {
        match &self.entry(symbol).definition {
            Definition::Function(function) => Ok(function),
            _ => Err(Error::invalid(format!("`{}` is not a function", self.name_of(symbol)))),
        }
    }

    /// Reads a defined function, and calls `each` with its statements.
    pub(crate) fn parse_body<'a>(
        &'a self,
        symbol: SymbolId,
        each: impl FnMut(Statement<'a>),
    ) -> Result<Locals, Error> {
        let unit = self.unit_of(symbol);
        let names = |name: &str| Some(unit.names.get(name)?.0);
        syntax::parse_body(&unit.text, &unit.header, self.function(symbol)?, &names, each)
    }
}

/// The same in every kernel of a module. Never 0, and even, as C++'s pointers to members need.
pub(crate) fn function_address(function: SymbolId) -> u32 {
    (function.0 + 1) * 8
}

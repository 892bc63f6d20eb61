//! What `load` checks beyond the index.

use std::{panic, thread};

use ptx_ir::Error;

use super::{Definition, Module, Role};
use crate::syntax::{self, Element, Label, Statement, Symbol, SymbolId};

/// Less text than this is read sooner than a thread pays for itself.
const BYTES_PER_THREAD: usize = 256 << 10;

/// The top-level symbols that one body or initialiser mentions.
#[derive(Default)]
pub(super) struct Uses {
    pub(super) all: Vec<SymbolId>,
    /// Those that it does more with than call.
    pub(super) addressed: Vec<SymbolId>,
}

impl Module {
    /// Reads every body and initialiser of the given units. Returns the uses of each symbol.
    pub(super) fn check_text(&self) -> Result<Vec<Uses>, Error> {
        let uses = |symbol| match self.unit_of(symbol).role {
            Role::Given => self.uses_of(symbol),
            _ => Ok(Uses::default()),
        };
        let read = |share: &[SymbolId]| -> Result<Vec<Uses>, Error> {
            share.iter().copied().map(uses).collect()
        };
        let given = self.units.iter().filter(|unit| unit.role == Role::Given);
        let wanted = given.map(|unit| unit.text.contents.len()).sum::<usize>() / BYTES_PER_THREAD;
        let symbols: Vec<SymbolId> = (0..self.entries.len() as u32).map(SymbolId).collect();
        if wanted < 2 {
            return read(&symbols);
        }
        let threads = thread::available_parallelism().map_or(1, |cores| wanted.min(cores.get()));
        thread::scope(|scope| {
            let shares = symbols.chunks(symbols.len().div_ceil(threads).max(1));
            let start =
                |share| (share, thread::Builder::new().spawn_scoped(scope, move || read(share)));
            let mut all = Vec::with_capacity(symbols.len());
            for (share, reader) in shares.map(start).collect::<Vec<_>>() {
                all.extend(match reader {
                    Ok(reader) => reader.join().unwrap_or_else(|it| panic::resume_unwind(it)),
                    Err(_) => read(share),
                }?);
            }
            Ok(all)
        })
    }

    pub(super) fn uses_of(&self, symbol: SymbolId) -> Result<Uses, Error> {
        let mut uses = Uses::default();
        match &self.entry(symbol).definition {
            Definition::Variable(variable) => {
                syntax::parse_initialiser(self.text_of(symbol), variable, |_, element| {
                    match element {
                        Element::Constant(constant) => drop(constant.bits(variable.ty)?),
                        Element::Address { name, .. } => {
                            uses.addressed.push(self.find_beside(symbol, name)?);
                        }
                    }
                    Ok(())
                })?;
            }
            Definition::Function(function) if function.body.is_some() => {
                let locals = self.parse_body(symbol, |statement| uses.note(&statement))?;
                for label in &locals.labels {
                    if let Label::CallTargets(targets) = label {
                        uses.addressed.extend(targets);
                    }
                }
            }
            Definition::Function(_) => {}
        }
        uses.all.extend(&uses.addressed);
        for list in [&mut uses.all, &mut uses.addressed] {
            list.sort_unstable();
            list.dedup();
            list.shrink_to_fit();
        }
        Ok(uses)
    }

    /// Like a linker, minds only the missing symbols that a kernel or a variable leads to.
    pub(super) fn check_resolved(&self, uses: &[Uses]) -> Result<(), Error> {
        let kernels = self.kernels.iter().map(|kernel| kernel.symbol);
        let mut work: Vec<SymbolId> = kernels.chain(self.memory.variables.clone()).collect();
        let mut seen = vec![false; uses.len()];
        while let Some(symbol) = work.pop() {
            if std::mem::replace(&mut seen[symbol.0 as usize], true) {
                continue;
            }
            if !self.is_device_runtime(symbol) {
                self.require_defined(symbol)?;
            }
            work.extend(&uses[symbol.0 as usize].all);
        }
        Ok(())
    }

    pub(crate) fn require_defined(&self, symbol: SymbolId) -> Result<(), Error> {
        if self.is_missing(symbol) {
            return Err(self.link_error(symbol, "is not defined in any unit"));
        }
        Ok(())
    }

    /// Whether this is a call of CUDA's device runtime that NVIDIA's driver would supply.
    pub(crate) fn is_device_runtime(&self, symbol: SymbolId) -> bool {
        let name = self.name_of(symbol).trim_start_matches('_');
        let rest = name.strip_prefix("cuda").or_else(|| name.strip_prefix("cnp"));
        let is_call = |rest: &str| rest.starts_with(char::is_uppercase) || rest.starts_with("_sys");
        rest.is_some_and(is_call) && self.is_missing(symbol) && self.function(symbol).is_ok()
    }
}

impl Uses {
    fn note(&mut self, statement: &Statement) {
        let Statement::Instruction(instruction) = statement else { return };
        let callee = instruction.callee();
        for operand in &instruction.operands {
            let called = callee.is_some_and(|callee| std::ptr::eq(callee, operand));
            let list = if called { &mut self.all } else { &mut self.addressed };
            operand.symbols(&mut |symbol| match symbol {
                Symbol::Module(symbol) if list.last() != Some(&symbol) => list.push(symbol),
                _ => {}
            });
        }
    }
}

//! What a kernel reaches: the functions that it can call, and the memory that they declare.

use ptx_ir::Error;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Definition, Kernel, Layout, Module};
use crate::limits;
use crate::syntax::{
    Label, Locals, Operand, Signature, Space, Statement, Symbol, SymbolId, Variable,
};

/// The memory that a kernel declares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    /// Static shared memory in each block.
    pub shared_bytes: u32,
    /// The `.local` variables of the kernel and of its largest callee, in each thread.
    pub local_bytes: u32,
    /// The module's `.const` variables.
    pub constant_bytes: u32,
}

/// Gives static shared variables their addresses, as they are first mentioned.
#[derive(Default)]
pub(crate) struct SharedLayout {
    layout: Layout,
    offsets: FxHashMap<(Option<SymbolId>, Symbol), u32>,
    reserved: Option<u32>,
}

impl SharedLayout {
    /// `function` is the one that mentions the symbol.
    pub(crate) fn place(
        &mut self,
        function: SymbolId,
        symbol: Symbol,
        variable: &Variable,
    ) -> Result<u32, Error> {
        let owner = matches!(symbol, Symbol::Local(_)).then_some(function);
        let place = || self.layout.append(variable) as u32;
        let offset = *self.offsets.entry((owner, symbol)).or_insert_with(place);
        limits::check(self.layout.size, limits::ARENA_BYTES, "bytes of shared memory")?;
        Ok(offset)
    }

    /// Where the bytes start that CUDA's own headers use. They count towards no kernel's size.
    pub(crate) fn place_reserved(&mut self, bytes: u32) -> u32 {
        *self.reserved.get_or_insert_with(|| {
            let start = self.layout.size.next_multiple_of(16);
            self.layout.size = start + u64::from(bytes);
            start as u32
        })
    }

    pub(crate) fn bytes(&self) -> u32 {
        self.layout.size as u32
    }
}

impl Module {
    /// Reads only the functions that the kernel reaches.
    pub fn resources(&self, kernel: &Kernel) -> Result<Resources, Error> {
        let mut shared = SharedLayout::default();
        let mut functions = vec![kernel.symbol];
        let mut seen = FxHashSet::from_iter([kernel.symbol]);
        let mut frames = Vec::new();
        while let Some(&function) = functions.get(frames.len()) {
            let scanned = self.scan(function, &mut shared);
            let (frame, callees) = scanned.map_err(|error| self.blame(function, error))?;
            frames.push(frame);
            let defined = callees.into_iter().filter(|&callee| self.entry(callee).is_defined);
            functions.extend(defined.filter(|&callee| seen.insert(callee)));
        }
        Ok(Resources {
            shared_bytes: shared.bytes(),
            local_bytes: frames[0] + frames[1..].iter().max().unwrap_or(&0),
            constant_bytes: self.constant_bytes().try_into().unwrap_or(u32::MAX),
        })
    }

    /// Places a function's shared variables. Returns its bytes of local memory, and its callees.
    fn scan(
        &self,
        function: SymbolId,
        shared: &mut SharedLayout,
    ) -> Result<(u32, Vec<SymbolId>), Error> {
        let (mut mentioned, mut calls) = (Vec::new(), Vec::new());
        let locals = self.parse_body(function, |statement| {
            let Statement::Instruction(instruction) = statement else { return };
            instruction.operands.iter().for_each(|o| o.symbols(&mut |s| mentioned.push(s)));
            if instruction.callee().is_some() {
                calls.push(instruction);
            }
        })?;
        let mut frame = Layout::default();
        let mut seen = FxHashSet::default();
        for symbol in mentioned.into_iter().filter(|&symbol| seen.insert(symbol)) {
            match self.variable(&locals, symbol) {
                Some(v) if v.space == Space::Shared && !self.is_dynamic(symbol, v) => {
                    shared.place(function, symbol, v)?;
                }
                Some(variable) if variable.space == Space::Local => drop(frame.append(variable)),
                _ => {}
            }
            limits::check(frame.size, limits::ARENA_BYTES, "bytes of local memory")?;
        }
        let mut callees = Vec::new();
        for call in calls {
            match (call.callee(), call.operands.last()) {
                (Some(&Operand::Symbol(Symbol::Module(callee))), _) => callees.push(callee),
                (_, Some(targets)) => callees.extend(self.possible_callees(&locals, targets)?),
                _ => {}
            }
        }
        Ok((frame.size as u32, callees))
    }

    /// `None` for a function.
    pub(crate) fn variable<'a>(
        &'a self,
        locals: &'a Locals,
        symbol: Symbol,
    ) -> Option<&'a Variable> {
        match symbol {
            Symbol::Local(local) => Some(locals.variable(local)),
            Symbol::Module(symbol) => match &self.entry(symbol).definition {
                Definition::Variable(variable) => Some(variable),
                Definition::Function(_) => None,
            },
        }
    }

    /// Whether a shared variable stands for dynamic shared memory.
    pub(crate) fn is_dynamic(&self, symbol: Symbol, variable: &Variable) -> bool {
        variable.bytes() == 0 || matches!(symbol, Symbol::Module(s) if !self.entry(s).is_defined)
    }

    /// The functions that an indirect call can reach, given its last operand. In order.
    pub(crate) fn possible_callees(
        &self,
        locals: &Locals,
        targets: &Operand,
    ) -> Result<Vec<SymbolId>, Error> {
        let mut callees = match *targets {
            Operand::Label(label) => match locals.target(label).1 {
                Label::CallTargets(targets) => targets.to_vec(),
                Label::Prototype(prototype) => {
                    let fits = |&symbol: &SymbolId| {
                        self.function(symbol).is_ok_and(|f| accepts(&f.signature, prototype))
                    };
                    self.address_taken()?.iter().copied().filter(fits).collect()
                }
                _ => {
                    return Err(Error::invalid(
                        "the label names no prototype or list of functions",
                    ));
                }
            },
            Operand::Symbol(Symbol::Module(table)) => self.uses_of(table)?.addressed,
            _ => return Err(Error::invalid("an indirect call needs a prototype or a list")),
        };
        callees.retain(|&symbol| self.function(symbol).is_ok_and(|function| !function.is_kernel));
        callees.sort_unstable();
        callees.dedup();
        Ok(callees)
    }

    /// The symbols whose address any body or initialiser takes.
    fn address_taken(&self) -> Result<&[SymbolId], Error> {
        let find = || {
            let mut all = Vec::new();
            for symbol in self.live_symbols() {
                all.extend(self.uses_of(symbol)?.addressed);
            }
            all.retain(|&symbol| self.entry(symbol).is_defined);
            all.sort_unstable();
            all.dedup();
            Ok(all)
        };
        self.address_taken.get_or_init(find).as_deref().map_err(Error::clone)
    }
}

/// Whether a function can be called through a prototype, which may leave its result unused.
fn accepts(function: &Signature, prototype: &Signature) -> bool {
    let same = |a: &[Variable], b: &[Variable]| {
        a.iter().map(Variable::bytes).eq(b.iter().map(Variable::bytes))
    };
    same(&function.parameters, &prototype.parameters)
        && (prototype.results.is_empty() || same(&function.results, &prototype.results))
}

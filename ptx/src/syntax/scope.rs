//! The names in force at a point of a body.

use std::borrow::Cow;

use ptx_ir::Error;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Label, LabelId, LabelUse, Local, LocalId, Locals, Position, SymbolId, Text, Variable};
use crate::limits;

#[derive(Clone, Copy)]
pub enum Meaning {
    Local(Local),
    /// A `.global` or `.const` variable, which lives with the module's.
    Inner(SymbolId),
}

#[derive(Clone, Copy)]
struct Binding {
    depth: usize,
    /// The `N` of `name<N>`.
    range: Option<u32>,
    meaning: Meaning,
}

#[derive(Default)]
struct Scope<'a> {
    names: Vec<&'a str>,
    labels: FxHashMap<&'a str, LabelId>,
    /// Mentions of labels that may yet be defined in this scope or around it.
    pending: Vec<(Cow<'a, str>, LabelUse, Position)>,
}

pub struct Scopes<'a> {
    text: &'a Text,
    /// For each name or stem of a range, its declarations from the outermost in.
    bindings: FxHashMap<&'a str, SmallVec<[Binding; 1]>>,
    outer: Vec<Scope<'a>>,
    current: Scope<'a>,
    pub locals: Locals,
}

impl<'a> Scopes<'a> {
    pub fn new(text: &'a Text) -> Self {
        Self {
            text,
            bindings: FxHashMap::default(),
            outer: Vec::new(),
            current: Scope::default(),
            locals: Locals::default(),
        }
    }

    pub fn depth(&self) -> usize {
        self.outer.len()
    }

    pub fn open(&mut self) -> Result<(), Error> {
        self.outer.push(std::mem::take(&mut self.current));
        limits::check(self.depth() as u64, limits::SCOPE_DEPTH, "levels of nested blocks")
    }

    pub fn close(&mut self) -> Result<(), Error> {
        let closed = std::mem::replace(&mut self.current, self.outer.pop().unwrap_or_default());
        for name in closed.names {
            self.bindings.get_mut(name).and_then(SmallVec::pop);
        }
        for (name, mention, position) in closed.pending {
            if let Some(&label) = closed.labels.get(&*name) {
                self.locals.targets[mention.0 as usize] = label;
            } else if self.outer.is_empty() {
                let error = Error::invalid(format!("the label `{name}` is not defined"));
                return Err(self.text.blame(position, error));
            } else {
                self.current.pending.push((name, mention, position));
            }
        }
        Ok(())
    }

    pub fn declare(&mut self, variable: Variable) -> Result<(), Error> {
        let id = LocalId(self.locals.variables.len() as u32);
        self.bind(&variable, Meaning::Local(Local { id, index: 0 }))?;
        self.locals.variables.push(variable);
        Ok(())
    }

    pub fn bind(&mut self, variable: &Variable, meaning: Meaning) -> Result<(), Error> {
        let name = self.text.slice(variable.name);
        if name == "_" {
            return Ok(());
        }
        let (depth, range) = (self.depth(), variable.range);
        let bindings = self.bindings.entry(name).or_default();
        let mut same_scope = bindings.iter().rev().take_while(|other| other.depth == depth);
        if same_scope.any(|other| other.range.is_some() == range.is_some()) {
            return Err(Error::invalid(format!("`{name}` is declared twice")));
        }
        bindings.push(Binding { depth, range, meaning });
        self.current.names.push(name);
        Ok(())
    }

    /// The innermost declaration of `name`, by itself or as one of a range.
    pub fn find(&self, name: &str) -> Option<Meaning> {
        let innermost = |stem: &str, index: Option<u32>| {
            let covers = |binding: &&Binding| match (binding.range, index) {
                (Some(count), Some(index)) => index < count,
                (range, index) => range.is_none() && index.is_none(),
            };
            let binding = self.bindings.get(stem)?.iter().rev().find(covers)?;
            Some((binding.depth, binding.meaning, index))
        };
        let mut best = innermost(name, None);
        let digits = name.bytes().rev().take(10).take_while(u8::is_ascii_digit).count();
        for split in name.len() - digits..name.len() {
            if best.is_some_and(|(depth, ..)| depth == self.depth()) {
                break;
            }
            let (stem, number) = name.split_at(split);
            let found = number.parse().ok().and_then(|index| innermost(stem, Some(index)));
            if found.map(|(depth, ..)| depth) > best.map(|(depth, ..)| depth) {
                best = found;
            }
        }
        best.map(|(_, meaning, index)| match meaning {
            Meaning::Local(local) => Meaning::Local(Local { index: index.unwrap_or(0), ..local }),
            inner => inner,
        })
    }

    pub fn define_label(&mut self, name: &'a str, label: Label) -> Result<LabelId, Error> {
        let id = LabelId(self.locals.labels.len() as u32);
        self.locals.labels.push(label);
        match self.current.labels.insert(name, id) {
            Some(_) => Err(Error::invalid(format!("the label `{name}` is defined twice"))),
            None => Ok(id),
        }
    }

    pub fn mention_label(&mut self, name: Cow<'a, str>, position: Position) -> LabelUse {
        let mention = LabelUse(self.locals.targets.len() as u32);
        self.locals.targets.push(LabelId(0));
        self.current.pending.push((name, mention, position));
        mention
    }
}

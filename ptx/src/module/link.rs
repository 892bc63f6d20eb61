//! Indexes units, and points each of their names at the definition that wins.

use std::collections::hash_map;

use ptx_ir::{Error, ErrorKind};
use rustc_hash::FxHashMap;

use super::{Definition, Entry, Module, Role, Source, Unit};
use crate::library;
use crate::syntax::{self, Item, Linkage, Space, SymbolId, Text};

type Names = FxHashMap<Box<str>, (SymbolId, Linkage)>;

impl Module {
    pub(super) fn link(&mut self, sources: Vec<Source>) -> Result<(), Error> {
        let (optional, given): (Vec<_>, Vec<_>) =
            sources.into_iter().partition(|source| source.only_if_needed);
        for source in given {
            self.add_unit(Text::new(source.name, source.text)?, Role::Given)?;
        }
        for &(name, contents) in library::UNITS {
            self.add_unit(Text { name: name.into(), contents: contents.into() }, Role::Library)?;
        }
        let mut exports =
            [self.exports(Role::Given)?, self.exports(Role::Library)?, Names::default()];
        let is_missing = |name: &str, symbol: SymbolId| {
            self.is_missing(symbol) && !exports.iter().any(|table| table.contains_key(name))
        };
        let mut given = self.units.iter().filter(|unit| unit.role == Role::Given);
        if given.any(|unit| unit.names.iter().any(|(name, &(symbol, _))| is_missing(name, symbol)))
        {
            for source in optional {
                self.add_unit(Text::new(source.name, source.text)?, Role::OnlyIfNeeded)?;
            }
            exports[2] = self.exports(Role::OnlyIfNeeded)?;
        }
        (0..self.units.len()).try_for_each(|unit| self.resolve(unit, &exports))
    }

    /// Declared but not defined. That is how dynamic shared memory is always declared.
    pub(crate) fn is_missing(&self, symbol: SymbolId) -> bool {
        let entry = self.entry(symbol);
        let shared =
            matches!(&entry.definition, Definition::Variable(v) if v.space == Space::Shared);
        !entry.is_defined && !shared
    }

    fn add_unit(&mut self, text: Text, role: Role) -> Result<(), Error> {
        let unit = self.units.len() as u32;
        let mut names = Names::default();
        let mut aliases = Vec::new();
        let header = syntax::parse_unit(&text, |item| {
            let (name, linkage, is_defined, definition) = match item {
                Item::Function(linkage, f) => {
                    (text.slice(f.name).into(), linkage, f.body.is_some(), Definition::Function(f))
                }
                Item::Variable(linkage, v) => {
                    let is_defined = linkage != Linkage::Extern || v.initialiser.is_some();
                    (v.outer_name(&text).into(), linkage, is_defined, Definition::Variable(v))
                }
                Item::Inner(v) => {
                    (v.inner_name(&text).into(), Linkage::Private, true, Definition::Variable(v))
                }
                Item::Alias { name, target, position } => {
                    aliases.push((text.slice(name), text.slice(target), position));
                    return Ok(());
                }
            };
            self.declare(
                &mut names,
                name,
                linkage,
                Entry { unit, definition, is_defined, offset: 0 },
            )
        })?;
        for (name, target, position) in aliases {
            let target = names.get(target).map(|&(symbol, _)| symbol);
            match (names.get_mut(name), target.filter(|&symbol| self.entry(symbol).is_defined)) {
                (Some((symbol, _)), Some(target)) if !self.entry(*symbol).is_defined => {
                    *symbol = target;
                }
                _ => {
                    let message = "an alias must join a prototype to a function that is defined";
                    return Err(text.blame(position, Error::invalid(message)));
                }
            }
        }
        self.units.push(Unit { text, header, role, names });
        Ok(())
    }

    fn declare(
        &mut self,
        names: &mut Names,
        name: Box<str>,
        linkage: Linkage,
        entry: Entry,
    ) -> Result<(), Error> {
        let mut known = match names.entry(name) {
            hash_map::Entry::Occupied(known) => known,
            hash_map::Entry::Vacant(vacant) => {
                vacant.insert((SymbolId(self.entries.len() as u32), linkage));
                self.entries.push(entry);
                return Ok(());
            }
        };
        let earlier = &mut self.entries[known.get().0.0 as usize];
        // Link-time optimisation leaves a copy of such a definition from each of its inputs.
        if matches!(linkage, Linkage::Common | Linkage::Weak)
            && known.get().1 == linkage
            && earlier.is_defined
            && same_kind(earlier, &entry)
        {
            if let (Linkage::Common, Definition::Variable(first), Definition::Variable(second)) =
                (linkage, &earlier.definition, &entry.definition)
                && second.bytes() > first.bytes()
            {
                *earlier = entry;
            }
            return Ok(());
        }
        if (earlier.is_defined && entry.is_defined) || !same_kind(earlier, &entry) {
            return Err(Error::invalid(format!("`{}` is defined twice", known.key())));
        }
        if entry.is_defined {
            *earlier = entry;
            if linkage != Linkage::Private {
                known.get_mut().1 = linkage;
            }
        }
        Ok(())
    }

    /// The definitions that the units of one role offer to others.
    fn exports(&self, role: Role) -> Result<Names, Error> {
        let strength = |(symbol, linkage)| match (linkage, &self.entry(symbol).definition) {
            (Linkage::Weak, _) => Some((0, 0)),
            (Linkage::Common, Definition::Variable(variable)) => Some((1, variable.bytes())),
            _ => None,
        };
        let mut exports = Names::default();
        let mut clashes = Vec::new();
        for unit in self.units.iter().filter(|unit| unit.role == role) {
            for (name, &offer) in &unit.names {
                if offer.1 == Linkage::Private || !self.entry(offer.0).is_defined {
                    continue;
                }
                let best = exports.entry(name.clone()).or_insert(offer);
                match (strength(*best), strength(offer)) {
                    (None, None) if best.0 != offer.0 && role == Role::Given => {
                        clashes.push(offer.0)
                    }
                    (Some(held), offered) if offered.is_none_or(|s| s > held) => *best = offer,
                    _ => {}
                }
            }
        }
        match clashes.into_iter().min() {
            Some(symbol) => Err(self.link_error(symbol, "is defined in two units")),
            None => Ok(exports),
        }
    }

    /// `exports` holds those of the given, the library's and the optional units.
    fn resolve(&mut self, unit: usize, exports: &[Names; 3]) -> Result<(), Error> {
        // What a program defines must not change the library's own routines.
        let exports = if self.units[unit].role == Role::Library { &exports[1..2] } else { exports };
        let mut names = std::mem::take(&mut self.units[unit].names);
        for (name, (symbol, linkage)) in &mut names {
            if *linkage == Linkage::Private && self.entry(*symbol).is_defined {
                continue;
            }
            if let Some(&(winner, _)) = exports.iter().find_map(|table| table.get(name)) {
                if !same_kind(self.entry(*symbol), self.entry(winner)) {
                    return Err(self.link_error(*symbol, "is something else in another unit"));
                }
                *symbol = winner;
            }
        }
        self.units[unit].names = names;
        Ok(())
    }

    pub(crate) fn link_error(&self, symbol: SymbolId, problem: &str) -> Error {
        let message = format!("`{}` {problem}", self.name_of(symbol));
        self.blame(symbol, Error::new(ErrorKind::Link, message))
    }

    /// The definitions that won, in the given units and in those that they need. In order.
    pub(super) fn live_symbols(&self) -> Vec<SymbolId> {
        let mut needed: Vec<bool> = self.units.iter().map(|u| u.role == Role::Given).collect();
        let mut work: Vec<usize> = (0..needed.len()).filter(|&unit| needed[unit]).collect();
        let mut live = Vec::new();
        while let Some(unit) = work.pop() {
            for &(symbol, _) in self.units[unit].names.values() {
                let entry = self.entry(symbol);
                if entry.is_defined && !self.is_in_library(symbol) {
                    live.push(symbol);
                    if !std::mem::replace(&mut needed[entry.unit as usize], true) {
                        work.push(entry.unit as usize);
                    }
                }
            }
        }
        live.sort_unstable();
        live.dedup();
        live
    }
}

fn same_kind(first: &Entry, second: &Entry) -> bool {
    match (&first.definition, &second.definition) {
        (Definition::Function(a), Definition::Function(b)) => a.is_kernel == b.is_kernel,
        (Definition::Variable(a), Definition::Variable(b)) => a.space == b.space,
        _ => false,
    }
}

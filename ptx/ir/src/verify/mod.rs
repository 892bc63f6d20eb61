//! Checks the invariants that the passes and the emitters rely on:
//!
//! - every reachable block has a terminator, and none jumps to the entry;
//! - the phis of a block have one argument for each predecessor;
//! - every use is dominated by its definition;
//! - every instruction has the argument and result types of its operation;
//! - every instruction belongs to the function's [`Level`].

mod level;
mod types;

pub use level::Level;

use types::is_well_typed;

use crate::analysis::{Cfg, Dominators, latches};
use crate::{Block, Error, Function, Names, Terminator, Type, Value};

pub fn verify(function: &Function, level: Level) -> Result<(), Error> {
    if function.blocks.is_empty() {
        return Err(Error::internal(format!("{} has no block", function.name)));
    }
    let cfg = Cfg::of(function);
    let mut definitions = vec![None; function.instructions.len()];
    for &block in cfg.reverse_postorder() {
        let data = &function[block];
        for (position, value) in data.phis.iter().chain(&data.body).enumerate() {
            definitions[value.index()] = Some((block, position));
        }
    }
    let dominators = Dominators::of(&cfg);
    let verifier = Verifier { function, level, cfg: &cfg, dominators, definitions };
    cfg.reverse_postorder().iter().try_for_each(|&block| {
        let locate =
            |problem| Error::internal(format!("{problem}, in {block} of {}", function.name));
        verifier.check_block(block).map_err(locate)
    })
}

struct Verifier<'a> {
    function: &'a Function,
    level: Level,
    cfg: &'a Cfg,
    dominators: Dominators,
    definitions: Vec<Option<(Block, usize)>>,
}

impl Verifier<'_> {
    fn is_available(&self, value: Value, block: Block, position: usize) -> bool {
        match self.definitions[value.index()] {
            Some((defining_block, defined_at)) if defining_block == block => defined_at < position,
            Some((defining_block, _)) => self.dominators.dominates(defining_block, block),
            None => self.function.as_constant(value).is_some(),
        }
    }

    fn check_block(&self, block: Block) -> Result<(), String> {
        let function = self.function;
        let data = &function[block];
        self.check_phis(block)?;
        if self.level == Level::OpenCl {
            self.check_loop(block)?;
        }
        for (position, &value) in (data.phis.len()..).zip(&data.body) {
            let complain =
                |problem| format!("`{}` {problem}", Names::of(function).instruction(value));
            if !function[value].args.iter().all(|&arg| self.is_available(arg, block, position)) {
                return Err(complain("uses a value that is not defined there".into()));
            }
            let types: Vec<Type> =
                function[value].args.iter().map(|&arg| function[arg].ty).collect();
            if !is_well_typed(function, function[value].op, function[value].ty, &types) {
                let types: Vec<String> = types.iter().map(Type::to_string).collect();
                return Err(complain(format!("has arguments of types ({})", types.join(", "))));
            }
            if !self.level.allows(function, value) {
                return Err(complain(format!("does not belong to the level {:?}", self.level)));
            }
        }
        let terminator = &data.terminator;
        let types: Vec<Type> = terminator.args().iter().map(|&arg| function[arg].ty).collect();
        let well_formed = match terminator {
            Terminator::Open => false,
            Terminator::Branch { .. } => types == [Type::Bool],
            Terminator::Switch { .. } => types == [Type::I32],
            Terminator::Return(_) => types == function.results,
            _ => self.level.allows_terminator(terminator),
        };
        let available = terminator.args().iter().all(|&a| self.is_available(a, block, usize::MAX));
        if !well_formed || !available || terminator.targets().contains(&Block::ENTRY) {
            return Err(format!("bad terminator `{}`", Names::of(function).terminator(terminator)));
        }
        Ok(())
    }

    fn check_loop(&self, header: Block) -> Result<(), String> {
        match latches(self.cfg, header).collect::<Vec<_>>()[..] {
            [] => Ok(()),
            [latch] if self.dominators.dominates(header, latch) => Ok(()),
            [_] => Err("a loop has several entries".into()),
            _ => Err("a loop has several latches".into()),
        }
    }

    fn check_phis(&self, block: Block) -> Result<(), String> {
        let function = self.function;
        let data = &function[block];
        if data.phis.is_empty() {
            return Ok(());
        }
        let mut sources = data.phi_sources.clone();
        sources.retain(|&source| self.cfg.is_reachable(source));
        let mut predecessors = self.cfg.predecessors(block).to_vec();
        sources.sort();
        predecessors.sort();
        if sources != predecessors {
            return Err("the phis' sources are not the predecessors".into());
        }
        for &phi in &data.phis {
            let fits = |(&arg, &source): (&Value, &Block)| {
                !self.cfg.is_reachable(source)
                    || function[arg].ty == function[phi].ty
                        && self.is_available(arg, source, usize::MAX)
            };
            let args = &function[phi].args;
            if args.len() != data.phi_sources.len() || !args.iter().zip(&data.phi_sources).all(fits)
            {
                return Err(format!("bad phi `{}`", Names::of(function).instruction(phi)));
            }
        }
        Ok(())
    }
}

//! Leads resumed lanes into loops through their headers, so that control flow stays reducible and an
//! iteration pays one uniform test.
//!
//! ```text
//! loop:                  loop:
//!   a                      if resuming == 1: resuming = 0; jump resumed
//! resumed:                 a
//!   b                    resumed:
//!                          b
//! ```

use ptx_ir::analysis::{Cfg, Loops};
use ptx_ir::{Block, Builder, Function, Op, Terminator, Type, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

use super::spill::Point;

pub(crate) struct Routes {
    /// The number of the point that the lanes are on their way to, or 0.
    resuming: Variable,
    /// For each point the loops around it, from the inside out.
    nests: Vec<Vec<Block>>,
    /// The blocks of each loop that a route passes through, on its way to an inner one.
    outer_loops: FxHashMap<Block, Vec<Block>>,
}

impl Routes {
    /// The points are not yet cut.
    pub(crate) fn new(function: &mut Function, points: &[Point]) -> Self {
        let loops = Loops::of(&Cfg::of(function));
        let nests: Vec<Vec<Block>> =
            points.iter().map(|point| loops.around(point.resume).collect()).collect();
        let mut outer_loops = FxHashMap::default();
        for &header in nests.iter().flat_map(|nest| nest.iter().skip(1)) {
            outer_loops.entry(header).or_insert_with(|| loops.blocks(header).to_vec());
        }
        Self { resuming: function.add_variable(Type::I32), nests, outer_loops }
    }

    /// Ends the current block by going to the point with the number in `place`, or to `start` at 0.
    /// The function has no phis. A point sets those of the `carried` variables that are live there.
    pub(crate) fn enter(
        &self,
        b: &Builder,
        place: Variable,
        start: Block,
        points: &[Point],
        carried: &[Variable],
    ) {
        // Otherwise these would seem to be live all the way round the loop that resumes.
        carried.iter().for_each(|&variable| b.write(variable, 0));
        let carried = carried.iter().copied().collect();
        let inner_variables: FxHashMap<Block, Vec<Variable>> = self
            .outer_loops
            .iter()
            .map(|(&header, blocks)| (header, used_in(&b.function(), blocks, &carried)))
            .collect();
        let mut cases: FxHashMap<Block, Vec<(u32, Block)>> = FxHashMap::default();
        let entrance = b.current_block();
        for ((point, nest), number) in points.iter().zip(&self.nests).zip(1..) {
            b.switch_to(point.resume);
            b.write(self.resuming, 0);
            let mut next = point.resume;
            for &header in nest.iter().chain([&entrance]) {
                cases.entry(header).or_default().push((number, next));
                next = header;
            }
        }
        b.switch_to(entrance);
        b.write(self.resuming, b.read(place));
        b.jump(start);
        let mut forks: Vec<_> = cases.into_iter().collect();
        forks.sort_unstable();
        for (block, mut cases) in forks {
            if let Some(variables) = inner_variables.get(&block) {
                cases = self.clear_on_the_way(b, cases, variables);
            }
            self.fork(b, block, cases, block == entrance);
        }
    }

    /// Otherwise the variables of all inner loops would seem to be live all the way round the outer one.
    fn clear_on_the_way(
        &self,
        b: &Builder,
        cases: Vec<(u32, Block)>,
        variables: &[Variable],
    ) -> Vec<(u32, Block)> {
        let (clearing, default) = (b.new_block(), cases[0].1);
        let redirected = cases.iter().map(|&(number, _)| (number, clearing)).collect();
        b.switch_to(clearing);
        variables.iter().for_each(|&variable| b.write(variable, 0));
        b.terminate(Terminator::Switch { selector: b.read(self.resuming), cases, default });
        redirected
    }

    /// Puts a switch at the start of a header, or at the end of the entrance.
    fn fork(&self, b: &Builder, block: Block, cases: Vec<(u32, Block)>, is_at_end: bool) {
        let (default, rest) = (b.new_block(), b.new_block());
        {
            let mut function = b.function_mut();
            function[rest].terminator = std::mem::take(&mut function[block].terminator);
            if !is_at_end {
                function[rest].body = std::mem::take(&mut function[block].body);
            }
        }
        b.switch_to(block);
        b.terminate(Terminator::Switch { selector: b.read(self.resuming), cases, default });
        b.switch_to(default);
        b.write(self.resuming, 0);
        b.jump(rest);
    }
}

fn used_in(function: &Function, blocks: &[Block], among: &FxHashSet<Variable>) -> Vec<Variable> {
    let used = blocks.iter().flat_map(|&block| &function[block].body).filter_map(|&it| {
        match function[it].op {
            Op::Read(variable) | Op::Write(variable) => Some(variable),
            _ => None,
        }
    });
    let mut used: Vec<Variable> = used.filter(|it| among.contains(it)).collect();
    used.sort_unstable();
    used.dedup();
    used
}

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
use ptx_ir::{Block, Builder, Function, Terminator, Type, Variable};
use rustc_hash::FxHashMap;

use super::spill::Point;

pub(crate) struct Routes {
    /// The number of the point that the lanes are on their way to, or 0.
    resuming: Variable,
    /// For each point the loops around it, from the inside out.
    nests: Vec<Vec<Block>>,
}

impl Routes {
    /// The points are not yet cut.
    pub(crate) fn new(function: &mut Function, points: &[Point]) -> Self {
        let loops = Loops::of(&Cfg::of(function));
        let nests = points.iter().map(|point| loops.around(point.resume).collect()).collect();
        Self { resuming: function.add_variable(Type::I32), nests }
    }

    /// Ends the current block by going to the point with the number in `place`, or to `start` at 0.
    /// The function has no phis.
    pub(crate) fn enter(&self, b: &Builder, place: Variable, start: Block, points: &[Point]) {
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
        for (block, cases) in forks {
            self.fork(b, block, cases, block == entrance);
        }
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

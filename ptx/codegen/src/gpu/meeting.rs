//! What warps tell each other at a work-group barrier: that some are alive, that some have only yielded,
//! and their votes. A warp that has exited keeps coming until all have.
//!
//! Warps say a thing by writing the round's number, into words that alternate between rounds. So nothing
//! needs clearing, and junk that equals the number costs one more round.

use ptx_ir::{Builder, Group, Thread, Type, Unary, Value, Variable, WARP_SIZE};

use crate::compilation::{Compilation, Table};
use crate::legalise::thread_ids::threads_per_block;
use crate::warps::BARRIER_TABLE_BYTES;

#[derive(Clone, Copy)]
pub(super) enum News {
    Alive,
    Yielded,
}

/// The pairs of words for the news come first, and then a pair for each warp's votes.
const VOTES: u32 = 4;

pub(super) struct Meeting {
    table: Table,
    round: Variable,
    warps: Option<u32>,
}

impl Meeting {
    pub(super) fn new(compilation: &mut Compilation, has_votes: bool) -> Self {
        let warps = compilation.variant.shape().threads().map(|it| it.div_ceil(WARP_SIZE));
        let words = VOTES + if has_votes { 2 * warps.unwrap_or(WARP_SIZE) } else { 0 };
        let table = Table::reserve(compilation, 4 * words, BARRIER_TABLE_BYTES);
        Self { table, round: compilation.function.add_variable(Type::I32), warps }
    }

    pub(super) fn start_round(&self, b: &Builder) {
        b.write(self.round, b.add(b.read(self.round), 1));
    }

    fn word(&self, b: &Builder, pair: Value) -> Value {
        b.add(b.and(b.read(self.round), 1), b.shl(pair, 1))
    }

    pub(super) fn tell(&self, b: &Builder, news: News) {
        self.table.store(b, self.word(b, b.u32(news as u32)), b.read(self.round));
    }

    /// After the round's barrier.
    pub(super) fn has_heard(&self, b: &Builder, news: News) -> Value {
        b.eq(self.table.load(b, self.word(b, b.u32(news as u32))), b.read(self.round))
    }

    /// Every warp does this in each round whose votes are counted.
    pub(super) fn vote(&self, b: &Builder, predicate: Value) {
        let ayes = b.group(Group::Ballot, &[b.u32(u32::MAX), predicate]);
        let warp = b.shr_unsigned(b.thread(Thread::Linear), 5);
        self.table.store(b, b.add(self.word(b, warp), VOTES), b.unary(Unary::CountOnes, ayes));
    }

    /// After the round's barrier.
    pub(super) fn count_votes(&self, b: &Builder) -> Value {
        let of_launch = || b.shr_unsigned(b.add(threads_per_block(b), WARP_SIZE - 1), 5);
        let sum = b.variable_with(b.u32(0));
        b.for_each(self.warps.map_or_else(of_launch, |it| b.u32(it)), |warp| {
            b.write(sum, b.add(b.read(sum), self.table.load(b, b.add(self.word(b, warp), VOTES))));
        });
        b.read(sum)
    }
}

/// What a barrier of this type gives for a number of votes.
pub(super) fn outcome(b: &Builder, ty: Type, votes: Value) -> Value {
    if ty == Type::Bool { b.ne(votes, 0) } else { votes }
}

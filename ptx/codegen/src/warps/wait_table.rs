//! The memory in which scheduled threads post what they wait for, and how a warp reads it.

use ptx_ir::abi::Implicit;
use ptx_ir::{Access, Binary, Builder, Space, Thread, Type, Value, Warp};

use crate::legalise::thread_ids::{linear_block_id, threads_per_block};

#[derive(Clone, Copy)]
pub(crate) enum Wait {
    Exited,
    /// Only lets the others run.
    Nothing,
    /// For its whole warp, and then for the other warps.
    Barrier,
    /// For the lanes of its mask.
    Partners(Warp),
    /// The same, to combine values with the kernel's operation of this number.
    Reduce(u32),
    /// For the lanes that wait for an earlier turn.
    Turn(u32),
}

impl Wait {
    pub(crate) fn code(self) -> u32 {
        match self {
            Self::Exited => 0,
            Self::Nothing => 1,
            Self::Barrier => 2,
            Self::Partners(Warp::Shuffle) => 3,
            Self::Partners(Warp::Ballot) => 4,
            Self::Partners(Warp::Match) => 5,
            Self::Partners(_) => 6,
            Self::Reduce(number) => 7 + number,
            Self::Turn(turn) => 64 + turn,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Post {
    pub(crate) wait: Value,
    pub(crate) mask: Value,
    pub(crate) value: Value,
}

/// What a thread learns from the posts of its warp.
pub(crate) struct Outcome {
    pub(crate) ready: Value,
    pub(crate) result: Value,
    /// The lanes that wait for the same thing.
    pub(crate) partners: Value,
    /// Those of them whose value is not 0.
    pub(crate) votes: Value,
    /// The lanes that have exited, or that the warp lacks.
    pub(crate) gone: Value,
}

/// Rows of words: three with a word for each thread, then short ones for the barrier_unit.
#[derive(Clone, Copy)]
pub(crate) struct WaitTable {
    /// The offset in shared memory; without one the table is in global scratch memory.
    pub(crate) shared_offset: Option<u32>,
    pub(crate) max_threads: u32,
}

const THREAD_ROWS: u32 = 3;
pub(crate) const SHORT_ROWS: u32 = 7;
const SHORT_ROW_WORDS: u32 = 32;

impl WaitTable {
    pub(crate) fn bytes(self) -> u32 {
        4 * (THREAD_ROWS * self.max_threads + SHORT_ROWS * SHORT_ROW_WORDS)
    }

    fn word(self, b: &Builder, first: u32, index: Value) -> (Access, Value) {
        let offset = b.add(b.shl(index, 2), 4 * first);
        match self.shared_offset {
            Some(start) => (Access::weak(Space::Shared), b.add(offset, start)),
            None => {
                let start =
                    b.add(b.implicit(Implicit::Scratch), b.mul(linear_block_id(b), self.bytes()));
                (Access::weak(Space::Global), b.add(start, b.resize_signed(offset, Type::I64)))
            }
        }
    }

    fn load(self, b: &Builder, first: u32, index: Value) -> Value {
        let (access, address) = self.word(b, first, index);
        b.load(access, Type::I32, address)
    }

    fn store(self, b: &Builder, first: u32, index: Value, value: Value) {
        let (access, address) = self.word(b, first, index);
        b.store(access, address, value);
    }

    pub(crate) fn get(self, b: &Builder, short_row: u32, index: Value) -> Value {
        self.load(b, THREAD_ROWS * self.max_threads + short_row * SHORT_ROW_WORDS, index)
    }

    pub(crate) fn set(self, b: &Builder, short_row: u32, index: Value, value: Value) {
        self.store(b, THREAD_ROWS * self.max_threads + short_row * SHORT_ROW_WORDS, index, value);
    }

    pub(crate) fn post(self, b: &Builder, post: Post) {
        for (row, word) in (0..).zip([post.wait, post.mask, post.value]) {
            self.store(b, row * self.max_threads, b.thread(Thread::Linear), word);
        }
    }

    fn post_of(self, b: &Builder, thread: Value) -> Post {
        let [wait, mask, value] = [0, 1, 2].map(|row| self.load(b, row * self.max_threads, thread));
        Post { wait, mask, value }
    }

    /// `source` is the lane that a shuffle reads; `reductions` are numbered as in [`Wait::Reduce`].
    pub(crate) fn survey(
        self,
        b: &Builder,
        mine: Post,
        source: Value,
        reductions: &[Binary],
    ) -> Outcome {
        let first = b.and(b.thread(Thread::Linear), !31);
        let lanes = b.min_unsigned(b.sub(threads_per_block(b), first), 32);
        let waits_for = |wait: Wait| b.eq(mine.wait, wait.code());
        let [running, partners, votes, equal] = [(); 4].map(|()| b.variable_with(b.u32(0)));
        let [shuffled, combined] = [(); 2].map(|()| b.variable_with(mine.value));
        let first_turn = b.variable_with(mine.wait);
        b.for_each(lanes, |lane| {
            let other = self.post_of(b, b.add(first, lane));
            let note = |lanes, holds| {
                b.write(lanes, b.or(b.read(lanes), b.shl(b.bool_to_int(holds, Type::I32), lane)))
            };
            let is_partner = b.and(b.eq(other.wait, mine.wait), b.eq(other.mask, mine.mask));
            note(running, b.ne(other.wait, Wait::Exited.code()));
            note(partners, is_partner);
            note(votes, b.and(is_partner, b.ne(other.value, 0)));
            note(equal, b.and(is_partner, b.eq(other.value, mine.value)));
            b.write(shuffled, b.select(b.eq(lane, source), other.value, b.read(shuffled)));
            let counts = b.and(is_partner, b.ne(lane, b.lane()));
            for (number, &op) in (0..).zip(reductions) {
                let (applies, so_far) =
                    (b.and(counts, waits_for(Wait::Reduce(number))), b.read(combined));
                b.write(combined, b.select(applies, b.binary(op, so_far, other.value), so_far));
            }
            let (takes_turns, earliest) =
                (b.ge_unsigned(other.wait, Wait::Turn(0).code()), b.read(first_turn));
            b.write(
                first_turn,
                b.select(takes_turns, b.min_unsigned(earliest, other.wait), earliest),
            );
        });
        let [running, partners, votes] = [running, partners, votes].map(|lanes| b.read(lanes));
        let complete = b.eq(b.and(b.and(mine.mask, running), b.not(partners)), 0);
        let in_turn = b.eq(b.read(first_turn), mine.wait);
        let results = [
            (b.ge_unsigned(mine.wait, Wait::Turn(0).code()), partners),
            (waits_for(Wait::Partners(Warp::Shuffle)), b.read(shuffled)),
            (waits_for(Wait::Partners(Warp::Ballot)), b.and(votes, mine.mask)),
            (waits_for(Wait::Partners(Warp::Match)), b.and(b.read(equal), mine.mask)),
        ];
        Outcome {
            ready: b.and(b.and(complete, in_turn), b.not(waits_for(Wait::Exited))),
            result: results
                .into_iter()
                .fold(b.read(combined), |rest, (is, result)| b.select(is, result, rest)),
            partners,
            votes,
            gone: b.not(running),
        }
    }
}

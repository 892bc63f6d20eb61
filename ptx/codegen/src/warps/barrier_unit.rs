//! Block barriers in the scheduled form. As on NVIDIA's hardware they count whole warps.
//!
//! Once all running lanes of a warp wait at a barrier, one of them files a request. Thread 0
//! settles the requests in the next round, and the lanes read its verdict. Requests are filed and
//! verdicts read after a round's first work-group barrier; thread 0 works before it.

use ptx_ir::{Barrier, Builder, Thread, Type, Unary, Value, Variable};

use super::wait_table::{Outcome, Post, SHORT_ROWS, Wait, WaitTable};
use crate::legalise::thread_ids::threads_per_block;

const BARRIERS: u32 = 16;

/// The row with each warp's request: none, [`DEAD`], or the fields below.
const REQUESTS: u32 = 0;
// Rows with a word for each barrier.
const ARRIVED: u32 = 1;
const NEEDED: u32 = 2;
const WAITING: u32 = 3;
const VOTES: u32 = 4;
const RELEASED: u32 = 5;
const RESULTS: u32 = 6;

const DEAD: u32 = 1;
const FILED: u32 = 2;
const WAITS: u32 = 4;
const NUMBER_SHIFT: u32 = 4;
const WARPS_SHIFT: u32 = 8;
const VOTES_SHIFT: u32 = 16;

pub(crate) struct BarrierUnit {
    table: WaitTable,
    /// The thread's warp has filed the request that it waits on.
    filed: Variable,
}

fn field(b: &Builder, request: Value, shift: u32, bits: u32) -> Value {
    b.and(b.shr_unsigned(request, shift), (1u32 << bits) - 1)
}

fn in_thread_zero(b: &Builder, body: impl FnOnce()) {
    b.if_then(b.eq(b.thread(Thread::Linear), 0), body);
}

impl BarrierUnit {
    pub(crate) fn start(b: &Builder, table: WaitTable) -> Self {
        in_thread_zero(b, || {
            b.for_each(32, |index| {
                (0..SHORT_ROWS).for_each(|row| table.set(b, row, index, b.u32(0)))
            });
        });
        Self { table, filed: b.variable_with(b.bool(false)) }
    }

    pub(crate) fn request(b: &Builder, barrier: Barrier, number: Value, threads: Value) -> Value {
        let flags = if barrier == Barrier::Arrive { FILED } else { FILED | WAITS };
        let warps = field(b, b.add(threads, 31), 5, 6);
        b.or(
            b.or(b.shl(b.and(number, BARRIERS - 1), NUMBER_SHIFT), b.shl(warps, WARPS_SHIFT)),
            flags,
        )
    }

    /// Takes a thread's part. Returns whether it may go on, and how many threads voted yes.
    pub(crate) fn attend(
        &self,
        b: &Builder,
        mine: Post,
        outcome: &Outcome,
        request: Value,
    ) -> (Value, Value) {
        let table = self.table;
        let warp = b.shr_unsigned(b.thread(Thread::Linear), 5);
        let number = field(b, request, NUMBER_SHIFT, 4);
        let released = b.variable_with(b.bool(false));
        let at_barrier = b.eq(mine.wait, Wait::Barrier.code());
        b.if_else(
            b.read(self.filed),
            || {
                let passed = b.test_bit(table.get(b, RELEASED, number), warp);
                let counted = b.eq(table.get(b, REQUESTS, warp), 0);
                b.write(released, b.select(b.ne(b.and(request, WAITS), 0), passed, counted));
                b.write(self.filed, b.not(b.read(released)));
            },
            || {
                let gathered = b.and(at_barrier, outcome.ready);
                b.write(self.filed, gathered);
                let votes = b.shl(b.unary(Unary::CountOnes, outcome.votes), VOTES_SHIFT);
                let is_last = b.eq(b.shr_unsigned(outcome.partners, b.lane()), 1);
                let speaks = b.and(is_last, b.or(gathered, b.eq(outcome.gone, u32::MAX)));
                b.if_then(speaks, || {
                    table.set(b, REQUESTS, warp, b.select(gathered, b.or(request, votes), DEAD))
                });
            },
        );
        (b.read(released), table.get(b, RESULTS, number))
    }

    pub(crate) fn settle(&self, b: &Builder) {
        in_thread_zero(b, || {
            let warps = b.shr_unsigned(b.add(threads_per_block(b), 31), 5);
            let running = b.variable_with(warps);
            b.for_each(warps, |warp| {
                let request = self.table.get(b, REQUESTS, warp);
                b.write(
                    running,
                    b.sub(b.read(running), b.bool_to_int(b.eq(request, DEAD), Type::I32)),
                );
                b.if_then(b.gt_unsigned(request, DEAD), || self.count(b, warp, request));
            });
            b.for_each(BARRIERS, |number| self.release_if_complete(b, number, b.read(running)));
        });
    }

    fn is_full(&self, b: &Builder, number: Value) -> Value {
        let needed = self.table.get(b, NEEDED, number);
        b.and(b.ne(needed, 0), b.ge_unsigned(self.table.get(b, ARRIVED, number), needed))
    }

    /// A request for a barrier that is full waits for the next round.
    fn count(&self, b: &Builder, warp: Value, request: Value) {
        let table = self.table;
        let number = field(b, request, NUMBER_SHIFT, 4);
        let add = |row, amount| table.set(b, row, number, b.add(table.get(b, row, number), amount));
        b.if_then(b.not(self.is_full(b, number)), || {
            table.set(b, REQUESTS, warp, b.u32(0));
            table.set(b, NEEDED, number, field(b, request, WARPS_SHIFT, 6));
            add(ARRIVED, b.u32(1));
            add(WAITING, b.shl(b.bool_to_int(b.ne(b.and(request, WAITS), 0), Type::I32), warp));
            add(VOTES, b.shr_unsigned(request, VOTES_SHIFT));
        });
    }

    fn release_if_complete(&self, b: &Builder, number: Value, running_warps: Value) {
        let table = self.table;
        let waiting = table.get(b, WAITING, number);
        let all_here = b.ge_unsigned(b.unary(Unary::CountOnes, waiting), running_warps);
        let complete = b.or(all_here, self.is_full(b, number));
        table.set(b, RELEASED, number, b.select(complete, waiting, 0));
        b.if_then(complete, || {
            table.set(b, RESULTS, number, table.get(b, VOTES, number));
            for row in [ARRIVED, NEEDED, WAITING, VOTES] {
                table.set(b, row, number, b.u32(0));
            }
        });
    }
}

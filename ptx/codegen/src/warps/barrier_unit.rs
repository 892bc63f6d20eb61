//! Barriers for a part of the block. As on NVIDIA's hardware they count whole warps.
//!
//! Once all running lanes of a warp wait at a barrier, one of them files a request. Thread 0
//! settles the requests in the next round, and the lanes read its verdict. Requests are filed and
//! verdicts read after a round's first work-group barrier; thread 0 works before it.

use ptx_ir::{Barrier, Builder, Thread, Type, Unary, Value, Variable};

use super::plan::{find_counted_barrier, is_barrier};
use crate::compilation::{Compilation, Table};
use crate::legalise::thread_ids::threads_per_block;

const ROWS: u32 = 7;
const ROW_WORDS: u32 = 32;
pub(crate) const TABLE_BYTES: u32 = 4 * ROWS * ROW_WORDS;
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

/// Makes room for the table, if the kernel needs one.
pub(crate) fn reserve_table(compilation: &mut Compilation) {
    let Compilation { function, variant, .. } = &*compilation;
    let is_forced = variant.force_scheduled && function.contains(is_barrier);
    let is_counted = find_counted_barrier(function, variant.shape()).is_some();
    if is_forced || is_counted && !compilation.waits_natively() {
        compilation.barrier_table = Some(Table::reserve(compilation, TABLE_BYTES, 0));
    }
}

impl Table {
    fn get(self, b: &Builder, row: u32, index: Value) -> Value {
        self.load(b, b.add(index, row * ROW_WORDS))
    }

    fn set(self, b: &Builder, row: u32, index: Value, value: Value) {
        self.store(b, b.add(index, row * ROW_WORDS), value);
    }
}

/// A lane's request, and masks of the lanes of its warp.
pub(super) struct Arrival {
    pub(super) request: Value,
    /// Those that are at a barrier.
    pub(super) present: Value,
    pub(super) alive: Value,
    pub(super) votes: Value,
}

pub(super) struct BarrierUnit {
    table: Table,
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
    pub(super) fn start(b: &Builder, table: Table) -> Self {
        in_thread_zero(b, || {
            b.for_each(ROW_WORDS, |index| {
                (0..ROWS).for_each(|row| table.set(b, row, index, b.u32(0)))
            });
        });
        Self { table, filed: b.variable_with(b.bool(false)) }
    }

    pub(super) fn request(b: &Builder, barrier: Barrier, number: Value, threads: Value) -> Value {
        let flags = if barrier == Barrier::Arrive { FILED } else { FILED | WAITS };
        let warps = field(b, b.add(threads, 31), 5, 6);
        b.or(
            b.or(b.shl(b.and(number, BARRIERS - 1), NUMBER_SHIFT), b.shl(warps, WARPS_SHIFT)),
            flags,
        )
    }

    /// Takes a thread's part. Returns whether it may go on, and how many threads voted yes.
    pub(super) fn attend(&self, b: &Builder, arrival: &Arrival) -> (Value, Value) {
        let (table, &Arrival { request, present, alive, votes }) = (self.table, arrival);
        let warp = b.shr_unsigned(b.thread(Thread::Linear), 5);
        let number = field(b, request, NUMBER_SHIFT, 4);
        let released = b.variable_with(b.bool(false));

        b.if_else(
            b.read(self.filed),
            || {
                let passed = b.test_bit(table.get(b, RELEASED, number), warp);
                let counted = b.eq(table.get(b, REQUESTS, warp), 0);
                b.write(released, b.select(b.ne(b.and(request, WAITS), 0), passed, counted));
                b.write(self.filed, b.not(b.read(released)));
            },
            || {
                let gathered = b.and(b.eq(present, alive), b.test_bit(present, b.lane()));
                b.write(self.filed, gathered);
                let votes = b.shl(b.unary(Unary::CountOnes, votes), VOTES_SHIFT);
                let is_last = b.eq(b.shr_unsigned(present, b.lane()), 1);
                let reports_exit = b.and(b.eq(alive, 0), b.eq(b.lane(), 0));
                let speaks = b.or(b.and(gathered, is_last), reports_exit);
                b.if_then(speaks, || {
                    table.set(b, REQUESTS, warp, b.select(gathered, b.or(request, votes), DEAD))
                });
            },
        );
        (b.read(released), table.get(b, RESULTS, number))
    }

    pub(super) fn settle(&self, b: &Builder) {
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

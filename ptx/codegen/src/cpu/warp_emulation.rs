//! Sub-group operations for a device that has no good ones: the threads of a block write their
//! operands to shared memory, pass a work-group barrier, and read those of their warp.
//!
//! Operations that do not depend on each other form a batch with one barrier. Batches use the two
//! halves of the memory in turn, so that one need not wait until the last has been read.

use rustc_hash::{FxHashMap, FxHashSet};

use ptx_ir::analysis::Cfg;
use ptx_ir::{
    Access, Binary, Builder, Function, Group, MAX_BLOCK_THREADS, Op, Semantics, Space, Thread,
    Type, Value,
};

use crate::Variant;
use crate::edit::rewrite;
use crate::legalise::thread_ids::threads_per_block;

const SHARED: Access = Access { space: Space::Shared, semantics: Semantics::Weak };

/// Room on both sides for reads by lanes that have no such neighbour, and ignore what they get.
const MARGIN: u32 = 32 * 4;

/// A piece of shared memory.
#[derive(Clone, Copy)]
pub(crate) struct WarpEmulation {
    start: u32,
    /// The most that a block has.
    threads: u32,
    full_warps: bool,
    one_row: bool,
}

/// The bytes that each thread writes.
fn width(op: Op) -> Option<u32> {
    match op {
        Op::Group(Group::Shuffle) | Op::Post => Some(4),
        Op::Group(Group::Ballot) => Some(1),
        _ => None,
    }
}

/// What each thread writes. Operations of a batch that have the same one share a row.
fn operand(function: &Function, value: Value) -> Value {
    function[value].args[usize::from(function[value].op != Op::Post)]
}

impl WarpEmulation {
    pub(crate) fn after(shared_bytes: u32, variant: &Variant) -> Self {
        Self {
            start: shared_bytes.next_multiple_of(32),
            threads: variant.shape().threads().unwrap_or(MAX_BLOCK_THREADS),
            full_warps: variant.shape().has_full_warps(),
            one_row: variant.shape().has_one_row(),
        }
    }

    /// The bytes of each thread in each half.
    fn capacity(self) -> u32 {
        ((16 << 10) / self.row()).min(64)
    }

    fn row(self) -> u32 {
        self.threads.next_multiple_of(32)
    }

    pub(crate) fn end(self) -> u32 {
        self.start.saturating_add(2 * (MARGIN + self.capacity() * self.row()))
    }

    /// Puts the operations of each batch next to each other, and returns the batches.
    pub(crate) fn gather(self, function: &mut Function) -> Vec<Vec<Value>> {
        let mut batches = Vec::new();
        for block in function.block_ids() {
            let mut gathering = Gathering::default();
            for value in std::mem::take(&mut function[block].body) {
                let instruction = &function[value];
                let waits = instruction.args.iter().any(|arg| gathering.unknown.contains(arg));
                match width(instruction.op) {
                    Some(bytes) => {
                        let operand = operand(function, value);
                        let is_new = !gathering.posted.contains(&operand);
                        if waits || is_new && gathering.bytes + bytes > self.capacity() {
                            batches.extend(gathering.close());
                        }
                        if gathering.posted.insert(operand) {
                            gathering.bytes += bytes;
                        }
                        gathering.batch.push(value);
                        gathering.unknown.insert(value);
                    }
                    None if instruction.op.is_pure() && waits => {
                        gathering.deferred.push(value);
                        gathering.unknown.insert(value);
                    }
                    None => {
                        if !instruction.op.is_pure() {
                            batches.extend(gathering.close());
                        }
                        gathering.body.push(value);
                    }
                }
            }
            batches.extend(gathering.close());
            function[block].body = gathering.body;
        }
        batches
    }

    /// Every thread of the block must run every operation.
    pub(crate) fn expand(self, function: &mut Function) {
        let batches = self.gather(function);
        let openers: FxHashMap<Value, usize> = batches.iter().map(|it| it[0]).zip(0..).collect();
        let too_early = find_hazards(function, &openers);
        let with_operand = |&value: &Value| (value, operand(function, value));
        let operands: Vec<Vec<_>> =
            batches.iter().map(|it| it.iter().map(with_operand).collect()).collect();
        let mut rows = FxHashMap::default();
        rewrite(function, |b, site| {
            if site.op == Op::Group(Group::SubgroupBarrier) {
                return Some(b.group(Group::Barrier, &[]));
            }
            if let Some(&number) = openers.get(&site.value) {
                if too_early.contains(&site.value) {
                    b.group(Group::Barrier, &[]);
                }
                let half = number as u32 % 2 * self.capacity() * self.row();
                let mut row = self.start + MARGIN + half;
                let mut posted = FxHashMap::default();
                for &(value, operand) in &operands[number] {
                    let bytes = width(b.op(value))? * self.row();
                    let place = posted.entry(operand).or_insert_with(|| {
                        post(b, b.op(value), row, operand);
                        row += bytes;
                        row - bytes
                    });
                    rows.insert(value, *place);
                }
                b.group(Group::Barrier, &[]);
            }
            let &row = rows.get(&site.value)?;
            Some(match site.args[..] {
                [_] => b.u32(row),
                [_, own, lane] => self.read_lane(b, row, own, lane),
                _ => self.read_votes(b, row),
            })
        });
    }

    /// Where it can, reads at a fixed distance from the thread's own word, so that the lanes of a
    /// CPU make one consecutive access.
    fn read_lane(self, b: &Builder, row: u32, own: Value, lane: Value) -> Value {
        let thread = b.thread(Thread::Linear);
        let word = |distance: i32| {
            b.load(
                SHARED,
                Type::I32,
                b.add(b.shl(thread, 2), row.wrapping_add_signed(4 * distance)),
            )
        };
        let is_own = |lane| is_own_lane(b, lane, self.one_row);
        let is_stepped = matches!(b.op(lane), Op::Binary(_)) && is_own(b.arg(lane, 0));
        let step = is_stepped.then(|| b.as_constant(b.arg(lane, 1))).flatten();
        match (b.op(lane), step.map(|step| step as i32)) {
            (Op::Select, _) if is_own(b.arg(lane, 2)) && b.op(b.arg(lane, 1)) != Op::Select => {
                b.select(b.arg(lane, 0), self.read_lane(b, row, own, b.arg(lane, 1)), own)
            }
            (Op::Binary(Binary::Add), Some(step @ -31..32)) => word(step),
            (Op::Binary(Binary::Xor), Some(bit @ (1 | 2 | 4 | 8 | 16))) => {
                b.select(b.ne(b.and(thread, bit), 0), word(-bit), word(bit))
            }
            _ => read_posted(b, b.u32(row), b.and(lane, 31)),
        }
    }

    /// Each word holds one bit of each byte of the result.
    fn read_votes(self, b: &Builder, row: u32) -> Value {
        let first = b.add(b.and(b.thread(Thread::Linear), !31), row);
        let votes = (0..4).fold(b.u64(0), |votes, pair| {
            let words = b.load(SHARED, Type::I64, b.add(first, 8 * pair));
            let bits = if self.full_warps { !0 } else { 0x0202_0202_0101_0101_u64 << (2 * pair) };
            b.or(votes, b.and(words, bits))
        });
        let votes = b.or(b.unpack(votes, Type::I32, 0), b.unpack(votes, Type::I32, 1));
        if self.full_warps { votes } else { b.and(votes, existing_lanes(b)) }
    }
}

pub(crate) fn is_own_lane(b: &Builder, value: Value, one_row: bool) -> bool {
    let counts =
        |op| op == Op::Thread(Thread::Linear) || one_row && op == Op::Thread(Thread::Id(0));
    b.op(value) == Op::Binary(Binary::And)
        && b.as_constant(b.arg(value, 1)) == Some(31)
        && counts(b.op(b.arg(value, 0)))
}

/// The word that a lane of this warp has in a row.
pub(crate) fn read_posted(b: &Builder, row: Value, lane: Value) -> Value {
    let first = b.shl(b.and(b.thread(Thread::Linear), !31), 2);
    b.load(SHARED, Type::I32, b.add(b.add(first, b.shl(lane, 2)), row))
}

fn existing_lanes(b: &Builder) -> Value {
    let first = b.and(b.thread(Thread::Linear), !31);
    let count = b.min_unsigned(b.sub(threads_per_block(b), first), 32);
    b.shr_unsigned(b.u32(u32::MAX), b.sub(b.u32(32), count))
}

fn post(b: &Builder, op: Op, row: u32, operand: Value) {
    let thread = b.thread(Thread::Linear);
    if op != Op::Group(Group::Ballot) {
        return b.store(SHARED, b.add(b.shl(thread, 2), row), operand);
    }
    let (word, byte) = (b.and(thread, 7), b.shr_unsigned(b.lane(), 3));
    let place = b.or(b.and(thread, !31), b.or(b.shl(word, 2), byte));
    let bit = b.resize_unsigned(b.shl(b.u32(1), word), Type::I8);
    b.store(SHARED, b.add(place, row), b.select(operand, bit, 0));
}

#[derive(Default)]
struct Gathering {
    body: Vec<Value>,
    batch: Vec<Value>,
    posted: FxHashSet<Value>,
    bytes: u32,
    /// What needs the batch's results.
    deferred: Vec<Value>,
    /// The values in both lists.
    unknown: FxHashSet<Value>,
}

impl Gathering {
    fn close(&mut self) -> Option<Vec<Value>> {
        self.batch.first()?;
        self.body.extend(self.batch.iter().chain(&self.deferred));
        (self.posted, self.bytes, self.deferred, self.unknown) = Default::default();
        Some(std::mem::take(&mut self.batch))
    }
}

/// Finds the batches that may write a half while another thread still reads it.
fn find_hazards(function: &Function, openers: &FxHashMap<Value, usize>) -> FxHashSet<Value> {
    let cfg = Cfg::of(function);
    let mut hazards = FxHashSet::default();
    // A bit for each half that may have been read since the last barrier.
    let mut at_start = vec![0_u8; cfg.size()];
    let mut pending = cfg.reverse_postorder().to_vec();
    while let Some(block) = pending.pop() {
        let mut busy = at_start[block.index()];
        for &value in &function[block].body {
            if let Some(number) = openers.get(&value) {
                let half = 1 << (number % 2);
                hazards.extend((busy & half != 0).then_some(value));
                busy = half;
            } else if let Op::Group(Group::Barrier | Group::SubgroupBarrier) = function[value].op {
                busy = 0;
            }
        }
        for &next in cfg.successors(block) {
            if busy & !at_start[next.index()] != 0 {
                at_start[next.index()] |= busy;
                pending.push(next);
            }
        }
    }
    hazards
}

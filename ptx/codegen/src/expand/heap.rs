//! `malloc` and `free`, without locks, over the bitmap of [`heap`].
//!
//! Any free run of units can serve any request, so freed memory is reused across sizes. Searches
//! start where the last one ended, and go back to the beginning when the heap below is half empty.
//! The unit before an allocation says which run it lies in.

use ptx_ir::abi::services::heap;
use ptx_ir::{Access, Atomic, Builder, Scope, Type, Unary, Value};

const UNIT: u64 = heap::UNIT_BYTES as u64;
/// How many units a search may start above twice those in use.
const SLACK: u32 = 4096;

/// Gives null if there is no room. The alignment is a power of two.
pub(super) fn allocate(b: &Builder, [size, alignment, base]: [Value; 3]) -> Value {
    let heap = Heap::new(b, base);
    let alignment = b.max_unsigned(alignment, UNIT);
    let beyond = |bytes| b.min_unsigned(bytes, u64::from(heap::MAX_UNITS) * UNIT);
    let bytes = b.add(beyond(b.max_unsigned(size, 1)), beyond(alignment));
    let count = b.resize_unsigned(b.div_unsigned(b.add(bytes, UNIT - 1), UNIT), Type::I32);
    let in_use = b.load(Access::AMONG_THREADS, Type::I32, heap.field(heap::IN_USE));
    let result = b.variable_with(b.u64(0));
    b.if_then(b.le_unsigned(count, b.sub(heap.units, b.min_unsigned(in_use, heap.units))), || {
        let start = heap.search(count, heap.add_to(heap::IN_USE, count));
        b.if_else(
            heap.holds(start, count),
            || {
                b.fence(Scope::Device, false);
                let address = b.and(b.add(heap.unit(start), alignment), b.neg(alignment));
                let run = b.pack(&[start, count]);
                b.store(Access::GLOBAL, b.sub(address, UNIT), run);
                b.store(Access::GLOBAL, b.sub(address, UNIT / 2), b.xor(run, address));
                b.write(result, address);
            },
            || _ = heap.add_to(heap::IN_USE, b.neg(count)),
        );
    });
    b.read(result)
}

/// Gives 0 for an address that is neither null nor allocated, which would corrupt the heap.
pub(super) fn free(b: &Builder, [address, base]: [Value; 2]) -> Value {
    let heap = Heap::new(b, base);
    let freed = b.variable_with(b.bool_to_int(b.eq(address, 0), Type::I32));
    let inside = b.and(
        b.gt_unsigned(address, heap.unit(b.u32(0))),
        b.lt_unsigned(address, heap.unit(heap.units)),
    );
    b.if_then(b.and(inside, b.eq(b.and(address, UNIT - 1), 0)), || {
        let seal = b.sub(address, UNIT / 2);
        let run = b.load(Access::GLOBAL, Type::I64, b.sub(address, UNIT));
        b.if_then(b.eq(b.load(Access::GLOBAL, Type::I64, seal), b.xor(run, address)), || {
            b.store(Access::GLOBAL, seal, b.u64(0));
            b.fence(Scope::Device, false);
            let [start, count] = [0, 1].map(|half| b.unpack(run, Type::I32, half));
            heap.release(start, b.add(start, count));
            heap.add_to(heap::IN_USE, b.neg(count));
            b.write(freed, 1);
        });
    });
    b.read(freed)
}

struct Heap<'a> {
    b: &'a Builder,
    base: Value,
    units: Value,
}

/// The highest part of a run of units that lies in one word of the bitmap.
struct Piece {
    word: Value,
    /// The unit of the word's bit 0.
    origin: Value,
    start: Value,
    mask: Value,
}

impl<'a> Heap<'a> {
    fn new(b: &'a Builder, base: Value) -> Self {
        Self { b, base, units: b.load(Access::READ_ONLY, Type::I32, b.add(base, heap::UNITS)) }
    }

    fn field(&self, offset: u32) -> Value {
        self.b.add(self.base, offset)
    }

    fn add_to(&self, field: u32, amount: Value) -> Value {
        self.b.atomic(Atomic::Add, Access::AMONG_THREADS, self.field(field), amount)
    }

    /// The address of the word of the bitmap that starts at this unit.
    fn word(&self, unit: Value) -> Value {
        self.b.offset_by(self.field(heap::BITMAP), self.b.shr_unsigned(unit, 3))
    }

    fn unit(&self, index: Value) -> Value {
        let b = self.b;
        b.add(self.word(self.units), b.mul(b.resize_unsigned(index, Type::I64), UNIT))
    }

    /// The count is at most the size of the heap.
    fn holds(&self, start: Value, count: Value) -> Value {
        self.b.le_unsigned(start, self.b.sub(self.units, count))
    }

    fn last_piece(&self, start: Value, end: Value) -> Piece {
        let b = self.b;
        let origin = b.and(b.sub(end, 1), !63);
        let start = b.max_unsigned(start, origin);
        let ones = b.shr_unsigned(b.u64(u64::MAX), b.add(b.sub(start, end), 64));
        Piece { word: self.word(origin), origin, start, mask: b.shl(ones, b.sub(start, origin)) }
    }

    /// Claims a run, and gives its start: one that the heap does not hold if there is none.
    fn search(&self, count: Value, in_use: Value) -> Value {
        let b = self.b;
        let ticket = self.add_to(heap::NEXT, count);
        let is_near = b.le_unsigned(ticket, b.add(b.add(in_use, in_use), SLACK));
        let first = b.select(b.and(is_near, self.holds(ticket, count)), ticket, 0);
        let start = b.variable_with(first);
        let from_zero = b.variable_with(b.eq(first, 0));
        b.repeat_while(|| {
            let tried = b.read(start);
            let next = self.claim(tried, b.add(tried, count));
            let holds = self.holds(next, count);
            let wraps = b.not(b.or(holds, b.read(from_zero)));
            b.write(from_zero, b.or(wraps, b.read(from_zero)));
            b.write(start, b.select(wraps, b.u32(0), next));
            b.or(wraps, b.and(holds, b.ne(next, tried)))
        });
        let start = b.read(start);
        b.if_then(b.ne(start, ticket), || {
            b.store(Access::AMONG_THREADS, self.field(heap::NEXT), b.add(start, count));
        });
        start
    }

    /// Gives `start` if the run is now ours, and otherwise the next start worth trying.
    ///
    /// It works downwards, so that threads that try the same run in step part at its first word
    /// instead of chasing each other through the heap.
    fn claim(&self, start: Value, end: Value) -> Value {
        let b = self.b;
        let (owned_from, next) = (b.variable_with(end), b.variable_with(start));
        b.repeat_while(|| {
            let piece = self.last_piece(start, b.read(owned_from));
            let is_free = |word| b.eq(b.and(word, piece.mask), 0);
            let seen = b.atomic_update(Access::AMONG_THREADS, Type::I64, piece.word, |word| {
                b.select(is_free(word), b.or(word, piece.mask), word)
            });
            b.if_else(
                is_free(seen),
                || b.write(owned_from, piece.start),
                || {
                    self.release(b.read(owned_from), end);
                    b.write(next, b.add(piece.origin, end_of_obstacle(b, seen, piece.mask)));
                },
            );
            b.and(is_free(seen), b.ne(piece.start, start))
        });
        b.read(next)
    }

    fn release(&self, start: Value, end: Value) {
        let b = self.b;
        let rest = b.variable_with(end);
        b.if_then(b.ne(start, end), || {
            b.repeat_while(|| {
                let piece = self.last_piece(start, b.read(rest));
                b.atomic(Atomic::And, Access::AMONG_THREADS, piece.word, b.not(piece.mask));
                b.write(rest, piece.start);
                b.ne(piece.start, start)
            });
        });
    }
}

/// The first clear bit of `word` above the highest one that it shares with `mask`, or 64.
fn end_of_obstacle(b: &Builder, word: Value, mask: Value) -> Value {
    let below = b.shr_unsigned(b.u64(u64::MAX), b.unary(Unary::LeadingZeros, b.and(word, mask)));
    let filled = b.or(word, below);
    let trailing_ones = b.and(filled, b.not(b.add(filled, 1)));
    // Counting the ones would run into `Workaround::TrailingZeros`.
    b.sub(b.u32(64), b.resize_unsigned(b.unary(Unary::LeadingZeros, trailing_ones), Type::I32))
}

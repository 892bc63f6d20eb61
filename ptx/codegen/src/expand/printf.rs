//! `vprintf` copies its format and arguments into the ring of [`output`], for the host to format.
//!
//! One loop walks the format twice: first to measure the record, and then to write it.

use ptx_ir::abi::services::{context, output};
use ptx_ir::{Access, Builder, Scope, Semantics, Space, Type, Value, Variable};

const WITH_HOST: Access =
    Access { space: Space::Global, semantics: Semantics::Relaxed(Scope::System) };
const ANYWHERE: Access = Access { space: Space::Generic, semantics: Semantics::Weak };
const HEADER_BYTES: u32 = 4;
/// CUDA counts no further.
const MAX_ARGUMENTS: u32 = 32;
const NO_PRECISION: i32 = -1;

/// Gives the number of arguments, or -1 for a null format.
pub(super) fn vprintf(b: &Builder, [format, arguments, output, context]: [Value; 4]) -> Value {
    let count = b.variable_with(b.u32(u32::MAX));
    b.if_then(b.ne(format, 0), || {
        let record = Record::new(b, output, context);
        b.repeat_while(|| {
            b.write(record.length, HEADER_BYTES);
            b.write(count, b.min_unsigned(record.put_call(format, arguments), MAX_ARGUMENTS));
            let commit = || {
                record.commit();
                b.bool(false)
            };
            b.choose(b.eq(b.read(record.size), 0), Type::Bool, || record.reserve(), commit)
        });
    });
    b.read(count)
}

struct Record<'a> {
    b: &'a Builder,
    output: Value,
    context: Value,
    capacity: Value,
    /// Where the record is, as a count of the bytes before it.
    start: Variable,
    /// The bytes reserved: 0 while measuring.
    size: Variable,
    /// The bytes put so far.
    length: Variable,
}

impl<'a> Record<'a> {
    fn new(b: &'a Builder, output: Value, context: Value) -> Self {
        let capacity = b.load(Access::READ_ONLY, Type::I32, b.add(output, output::CAPACITY));
        let [start, size, length] = [0; 3].map(|zero| b.variable_with(b.u32(zero)));
        Self { b, output, context, capacity, start, size, length }
    }

    fn address(&self, offset: Value) -> Value {
        let b = self.b;
        let wrapped = b.and(b.add(b.read(self.start), offset), b.sub(self.capacity, 1));
        b.offset_by(b.add(self.output, output::RING), wrapped)
    }

    /// Claims room for what was measured, and says whether there was any.
    fn reserve(&self) -> Value {
        let b = self.b;
        let size = b.and(b.add(b.read(self.length), 3), !3);
        let head = b.add(self.context, context::OUTPUT_HEAD);
        self.wait_for_host(b.load(Access::AMONG_THREADS, Type::I32, head));
        let fits = b.variable(Type::Bool);
        let start = b.atomic_update(Access::AMONG_THREADS, Type::I32, head, |head| {
            b.write(fits, b.le_signed(size, b.sub(self.capacity, self.unread(head))));
            b.select(b.read(fits), b.add(head, size), head)
        });
        b.fence(Scope::System, false);
        b.write(self.start, start);
        b.write(self.size, size);
        let reserved = b.read(fits);
        b.if_then(b.not(reserved), || {
            b.store(WITH_HOST, b.add(self.output, output::LOST), b.u32(1));
        });
        reserved
    }

    /// The bytes before `head` that the host has not taken. Negative if it is past there.
    fn unread(&self, head: Value) -> Value {
        self.b.sub(head, self.b.load(WITH_HOST, Type::I32, self.b.add(self.output, output::TAIL)))
    }

    /// With a live host, waits until the records before `head` leave half the ring free. A thread
    /// waits before it reserves, so the host never waits for a thread that waits for it.
    fn wait_for_host(&self, head: Value) {
        let b = self.b;
        b.if_then(
            b.ne(b.load(Access::READ_ONLY, Type::I32, b.add(self.output, output::LIVE)), 0),
            || {
                b.repeat_while(|| b.gt_signed(self.unread(head), b.shr_unsigned(self.capacity, 1)));
            },
        );
    }

    fn commit(&self) {
        let b = self.b;
        b.fence(Scope::System, false);
        b.store(WITH_HOST, self.address(b.u32(0)), b.read(self.size));
    }

    /// Stays within the record even if another thread has made a string longer since it was measured.
    fn put(&self, byte: Value) {
        let b = self.b;
        let length = b.read(self.length);
        b.if_then(b.lt_unsigned(length, b.read(self.size)), || {
            b.store(Access::GLOBAL, self.address(length), b.resize_unsigned(byte, Type::I8));
        });
        b.write(self.length, b.add(length, 1));
    }

    /// Gives the number of arguments.
    fn put_call(&self, format: Value, arguments: Value) -> Value {
        let b = self.b;
        let [position, next_argument, count] = [0; 3].map(|zero| b.variable_with(b.u32(zero)));
        let conversion = Conversion::new(b);
        b.repeat_while(|| {
            let character = character_at(b, format, b.read(position));
            b.write(position, b.add(b.read(position), 1));
            self.put(character);
            let bytes = conversion.step(character);
            b.if_then(b.ne(bytes, 0), || {
                let offset = b.and(b.add(b.read(next_argument), b.sub(bytes, 1)), b.neg(bytes));
                b.write(next_argument, b.add(offset, bytes));
                b.write(count, b.add(b.read(count), 1));
                let word = |offset| b.load(ANYWHERE, Type::I32, b.offset_by(arguments, offset));
                // The host ignores the upper half of a narrow argument.
                let (low, high) = (word(offset), word(b.add(offset, b.sub(bytes, 4))));
                let value = b.pack(&[low, high]);
                b.for_each(8, |byte| self.put(b.shr_unsigned(value, b.mul(byte, 8))));
                conversion.take_precision(character, low);
                b.if_then(b.and(b.eq(character, u32::from(b's')), b.ne(value, 0)), || {
                    self.put_string(value, b.read(conversion.precision));
                });
            });
            b.ne(character, 0)
        });
        b.read(count)
    }

    /// A string need not end within its precision.
    fn put_string(&self, string: Value, precision: Value) {
        let b = self.b;
        let position = b.variable_with(b.u32(0));
        b.repeat_while(|| {
            let at = b.read(position);
            b.write(position, b.add(at, 1));
            let wanted = b.lt_unsigned(at, precision);
            let character =
                b.choose(wanted, Type::I32, || character_at(b, string, at), || b.u32(0));
            self.put(character);
            b.ne(character, 0)
        });
    }
}

/// What has been read of the current conversion.
struct Conversion<'a> {
    b: &'a Builder,
    open: Variable,
    /// 2 or more makes an integer wide.
    length: Variable,
    precision: Variable,
}

impl<'a> Conversion<'a> {
    fn new(b: &'a Builder) -> Self {
        let [length, precision] = [0; 2].map(|zero| b.variable_with(b.u32(zero)));
        Self { b, open: b.variable_with(b.bool(false)), length, precision }
    }

    /// Gives the size of the argument that the character takes, or 0.
    fn step(&self, character: Value) -> Value {
        let b = self.b;
        let is = |sets: &[&[u8]]| is_among(b, character, &sets.concat());
        let open = b.read(self.open);
        let goes_on = is(&[output::FLAGS, output::DIGITS, output::LENGTHS, b".*"]);
        b.write(self.open, b.select(open, goes_on, is(&[b"%"])));

        let length = b.read(self.length);
        let added = b.bool_to_int(is(&[b"l"]), Type::I32);
        let added = b.select(is(&[output::WIDE_LENGTHS]), b.u32(2), added);
        b.write(self.length, b.select(open, b.add(length, added), 0));

        let precision = b.read(self.precision);
        let digit = b.sub(character, u32::from(b'0'));
        let extends = b.and(b.lt_unsigned(digit, 10), b.ne(precision, NO_PRECISION));
        let precision = b.select(extends, b.add(b.mul(precision, 10), digit), precision);
        let precision = b.select(is(&[b"."]), b.u32(0), precision);
        b.write(self.precision, b.select(open, precision, NO_PRECISION));

        let is_long = b.and(is(&[output::INTEGERS]), b.ge_unsigned(length, 2));
        let is_wide = b.or(is_long, is(&[output::FLOATS, output::POINTERS]));
        let narrow = b.select(is(&[output::INTEGERS, b"c*"]), b.u32(4), 0);
        b.select(open, b.select(is_wide, b.u32(8), narrow), 0)
    }

    /// For `.*`. A negative precision is none, and as an unsigned number it is as good as none.
    fn take_precision(&self, character: Value, argument: Value) {
        let b = self.b;
        let precision = b.read(self.precision);
        let given = b.and(b.eq(character, u32::from(b'*')), b.eq(precision, 0));
        b.write(self.precision, b.select(given, argument, precision));
    }
}

fn character_at(b: &Builder, string: Value, index: Value) -> Value {
    b.resize_unsigned(b.load(ANYWHERE, Type::I8, b.offset_by(string, index)), Type::I32)
}

/// Whether a character is in a set of ASCII characters.
fn is_among(b: &Builder, character: Value, set: &[u8]) -> Value {
    if let [only] = *set {
        return b.eq(character, u32::from(only));
    }
    let bits = set.iter().fold(0u128, |bits, member| bits | 1 << member);
    let upper = b.select(b.lt_unsigned(character, 128), b.u64((bits >> 64) as u64), 0);
    let half = b.select(b.lt_unsigned(character, 64), b.u64(bits as u64), upper);
    b.test_bit(half, b.and(character, 63))
}

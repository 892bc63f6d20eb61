//! Gives each global access the canonical form of its address, as [`ptx_ir::abi::address`] defines it.
//!
//! Terms that are known to be small cannot change which half of the address space a sum is in. So
//! the sign extension moves past them, onto a value that all threads often share:
//!
//! ```text
//! load (parameter + 4 * sext(i))   becomes   load (extend(parameter) + 4 * sext(i))
//! ```

use ptx_ir::{Binary, Builder, Conversion, Function, Op, Type, Value};

use crate::edit::rewrite;

/// Even the sum of [`MAX_DEPTH`] such terms stays clear of bit 62.
const SMALL_BITS: u32 = 56;
const MAX_DEPTH: u32 = 6;

pub(crate) fn extend_addresses(function: &mut Function) {
    rewrite(function, |b, site| {
        if site.op != Op::PtrAdd {
            return None;
        }
        let (base, offset) = (site.args[0], site.args[1]);
        let parts = match is_small(b, offset) {
            true => [extend_sum(b, base, MAX_DEPTH), offset],
            false => [extend_sum(b, b.add(base, offset), MAX_DEPTH), b.u64(0)],
        };
        b.function_mut()[site.value].args = parts.as_slice().into();
        None
    });
}

fn extend_sum(b: &Builder, value: Value, depth: u32) -> Value {
    if depth > 0 && b.op(value) == Op::Binary(Binary::Add) {
        let (left, right) = (b.arg(value, 0), b.arg(value, 1));
        if is_small(b, right) {
            return b.add(extend_sum(b, left, depth - 1), right);
        }
        if is_small(b, left) {
            return b.add(extend_sum(b, right, depth - 1), left);
        }
    }
    // Some GPUs have no 64-bit shifts.
    let [low, high] = [0, 1].map(|half| b.unpack(value, Type::I32, half));
    b.pack(&[low, b.shr_signed(b.shl(high, 1), 1)])
}

fn is_small(b: &Builder, value: Value) -> bool {
    magnitude_bits(b, value, MAX_DEPTH) <= SMALL_BITS
}

/// A bound on the bits of a signed value's magnitude. 64 or more says nothing.
fn magnitude_bits(b: &Builder, value: Value, depth: u32) -> u32 {
    let of = |index| magnitude_bits(b, b.arg(value, index), depth - 1);
    match b.op(value) {
        Op::Constant(bits) => u64::BITS - (bits as i64).unsigned_abs().leading_zeros(),
        Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend) => u32::BITS,
        _ if depth == 0 => u64::BITS,
        Op::Binary(Binary::Add | Binary::Sub) => of(0).max(of(1)) + 1,
        Op::Binary(Binary::Mul) => of(0) + of(1),
        Op::Binary(Binary::Shl) => match b.as_constant(b.arg(value, 1)) {
            Some(count) => of(0) + count.min(u64::BITS.into()) as u32,
            None => u64::BITS,
        },
        _ => u64::BITS,
    }
}

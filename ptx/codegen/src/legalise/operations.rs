//! Spells out the operations that the target lacks, or does badly.

use ptx_ir::{
    Access, Atomic, Binary, Builder, Function, Op, Scope, Semantics, Space, Type, Unary, Value,
};

use crate::edit::{Site, rewrite};
use crate::target::{Caches, Target};

/// What a reading adds to a clock that counts only its readings.
const CLOCK_STEP: u64 = 1000;

pub(crate) fn legalise(function: &mut Function, target: &Target) {
    let readings = function.add_variable(Type::I64);
    rewrite(function, |b, site| {
        let (ty, args) = (b.ty(site.value), &site.args[..]);
        match site.op {
            Op::Clock if !target.features.clock => {
                b.write(readings, b.add(b.read(readings), CLOCK_STEP));
                Some(b.read(readings))
            }
            Op::Unary(Unary::ReverseBits) if !target.features.bit_instructions => {
                Some(reverse_bits(b, args[0]))
            }
            Op::ExtractBits { signed } if !target.features.bit_instructions => {
                Some(extract_bits(b, args, signed))
            }
            Op::InsertBits if !target.features.bit_instructions => Some(insert_bits(b, args)),
            Op::Binary(op @ (Binary::FMin | Binary::FMax)) if target.tuning.vectorising_cpu => {
                Some(extremum(b, op == Binary::FMax, args[0], args[1]))
            }
            Op::Binary(op @ (Binary::MulHighSigned | Binary::MulHighUnsigned))
                if target.tuning.vectorising_cpu && ty == Type::I32 =>
            {
                let wide =
                    |side: usize| b.resize(args[side], Type::I64, op == Binary::MulHighSigned);
                Some(b.unpack(b.mul(wide(0), wide(1)), ty, 1))
            }
            Op::DotProduct { first_signed, second_signed } if !target.features.dot_product => {
                let byte =
                    |word, index, signed| b.resize(b.unpack(word, Type::I8, index), ty, signed);
                let product = |index| {
                    b.mul(byte(args[0], index, first_signed), byte(args[1], index, second_signed))
                };
                (0..4).map(product).reduce(|sum, term| b.add(sum, term))
            }
            Op::Atomic(op, access) if access.space == Space::Local => {
                Some(private_atomic(b, op, args))
            }
            Op::Atomic(Atomic::FAdd, access)
                if !target.features.float_atomics
                    || ty == Type::F64 && !target.features.double_atomics =>
            {
                Some(float_add(b, access, args[0], args[1]))
            }
            Op::Load(access) | Op::Store(access) => memory_access(b, site, access, target),
            _ => None,
        }
    });
}

/// The first selection is one instruction of a CPU, and gives `y` if either is a NaN.
pub(crate) fn extremum(b: &Builder, greatest: bool, x: Value, y: Value) -> Value {
    let ordered = b.select(if greatest { b.fgt(x, y) } else { b.flt(x, y) }, x, y);
    b.select(b.is_nan(y), x, ordered)
}

fn reverse_bits(b: &Builder, value: Value) -> Value {
    let ty = b.ty(value);
    (0..ty.bits().ilog2()).fold(value, |value, step| {
        let width = 1u32 << step;
        let low_halves = u64::MAX / ((1 << width) + 1);
        let down = b.and(b.shr_unsigned(value, width), low_halves);
        b.or(down, b.shl(b.and(value, low_halves), width))
    })
}

fn extract_bits(b: &Builder, args: &[Value], signed: bool) -> Value {
    let (value, offset, count) = (args[0], args[1], args[2]);
    let spare = b.sub(b.u32(b.ty(value).bits()), count);
    let raised = b.shl(value, b.sub(spare, offset));
    let field = if signed { b.shr_signed(raised, spare) } else { b.shr_unsigned(raised, spare) };
    b.select(b.ne(count, 0), field, 0)
}

fn insert_bits(b: &Builder, args: &[Value]) -> Value {
    let (base, field, offset, count) = (args[0], args[1], args[2], args[3]);
    let ty = b.ty(base);
    let ones = b.shr_unsigned(b.constant(ty, u64::MAX), b.sub(b.u32(ty.bits()), count));
    let changes = b.and(b.xor(base, b.shl(field, offset)), b.shl(ones, offset));
    b.select(b.ne(count, 0), b.xor(base, changes), base)
}

/// Only a generic atomic can end up in local memory, which no other thread sees.
fn private_atomic(b: &Builder, op: Atomic, args: &[Value]) -> Value {
    let (access, value) = (Access::weak(Space::Local), args[1]);
    let old = b.load(access, b.ty(value), args[0]);
    let new = match op {
        Atomic::Add => b.add(old, value),
        Atomic::And => b.and(old, value),
        Atomic::Or => b.or(old, value),
        Atomic::Xor => b.xor(old, value),
        Atomic::MinSigned => b.min_signed(old, value),
        Atomic::MinUnsigned => b.min_unsigned(old, value),
        Atomic::MaxSigned => b.max_signed(old, value),
        Atomic::MaxUnsigned => b.max_unsigned(old, value),
        Atomic::Exchange => value,
        Atomic::CompareExchange => b.select(b.eq(old, args[2]), value, old),
        Atomic::FAdd => b.fadd(old, value),
    };
    b.store(access, args[0], new);
    old
}

/// NVIDIA's hardware flushes single-precision subnormals when it adds in global memory.
fn float_add(b: &Builder, access: Access, address: Value, addend: Value) -> Value {
    let ty = b.ty(addend);
    let flush = |value| {
        if (ty, access.space) != (Type::F32, Space::Global) {
            return value;
        }
        let bits = b.bits_of(value);
        b.bitcast(b.select(b.eq(b.and(bits, 0x7f80_0000), 0), b.and(bits, 1u32 << 31), bits), ty)
    };
    let add = |old| b.bits_of(flush(b.fadd(flush(b.bitcast(old, ty)), flush(addend))));
    b.bitcast(b.atomic_update(access, ty.as_int(), address, add), ty)
}

/// Leaves loads and stores in the forms that an emitter spells.
fn memory_access(b: &Builder, site: &Site, access: Access, target: &Target) -> Option<Value> {
    let (address, stored) = (site.args[0], site.args.get(1).copied());
    let ty = b.ty(stored.unwrap_or(site.value));
    let fits_atomic = matches!(ty.bits(), 32 | 64);
    let access = Access { semantics: semantics_on(target, access, fits_atomic), ..access };
    let op = site.op.with_access(access);
    b.function_mut()[site.value].op = op;

    if !access.is_racy() {
        let splits = ty.lanes() > 1 && target.tuning.vectorising_cpu;
        return splits.then(|| access_each_lane(b, access, ty, address, stored));
    }
    if !fits_atomic && access.space == Space::Global && target.features.caches == Caches::Unknown {
        b.fence(Scope::Device, false);
        let result = b.emit(op, b.ty(site.value), &site.args);
        b.fence(Scope::Device, false);
        return Some(result);
    }
    if !fits_atomic || ty.is_int() {
        return None;
    }
    // Only an access to an integer can be atomic.
    if let Some(value) = stored {
        b.store(access, address, b.pack(&b.lanes_of(value)));
        return stored;
    }
    let whole = b.load(access, ty.as_int(), address);
    let lanes: Vec<_> = (0..ty.lanes()).map(|index| b.unpack(whole, ty.lane(), index)).collect();
    Some(b.build_vector(&lanes))
}

/// A racy global access becomes an atomic operation, unless the device has none for its size or for
/// the host's memory. It then bypasses the caches, where the device can.
fn semantics_on(target: &Target, access: Access, fits_atomic: bool) -> Semantics {
    let features = &target.features;
    match (access.space, access.semantics, features.caches) {
        (Space::Local, ..) | (Space::Shared, Semantics::Uncached(_), _) => Semantics::Weak,
        (Space::Global, Semantics::Uncached(scope), Caches::Unknown) => Semantics::Relaxed(scope),
        (Space::Global, _, Caches::Controlled) if access.is_racy() => {
            let lacks_atomic = access.scope() == Scope::System && !features.host_atomics;
            if fits_atomic && !lacks_atomic {
                access.semantics
            } else {
                Semantics::Uncached(access.scope())
            }
        }
        (_, semantics, _) => semantics,
    }
}

fn access_each_lane(
    b: &Builder,
    access: Access,
    ty: Type,
    address: Value,
    stored: Option<Value>,
) -> Value {
    let address_of = |index: u32| b.add(address, index * ty.lane().bytes());
    if let Some(vector) = stored {
        for (index, lane) in (0..).zip(b.lanes_of(vector)) {
            b.store(access, address_of(index), lane);
        }
        return vector;
    }
    let load = |index| b.load(access, ty.lane(), address_of(index));
    b.build_vector(&(0..ty.lanes()).map(load).collect::<Vec<_>>())
}

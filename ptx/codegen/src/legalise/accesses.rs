//! Leaves memory accesses in the forms that the target has.

use ptx_ir::{Access, Atomic, Builder, Function, Op, Scope, Semantics, Space, Type, Value};

use crate::edit::{Site, rewrite};
use crate::target::{Caches, Target};

/// `is_vectorised_later` says that the vendor's compiler will make vectors of work-items.
pub(crate) fn legalise(function: &mut Function, target: &Target, is_vectorised_later: bool) {
    let features = &target.features;
    rewrite(function, |b, site| {
        let (ty, args) = (b.ty(site.value), &site.args[..]);
        match site.op {
            Op::Atomic(Atomic::FAdd, access)
                if !features.float_atomics || ty == Type::F64 && !features.double_atomics =>
            {
                let add = |old| {
                    b.bits_of(atomic_result(
                        b,
                        Atomic::FAdd,
                        access.space,
                        b.bitcast(old, ty),
                        &args[1..],
                    ))
                };
                Some(b.bitcast(b.atomic_update(access, ty.as_int(), args[0], add), ty))
            }
            Op::Load(access) | Op::Store(access) => {
                memory_access(b, site, access, target, is_vectorised_later)
            }
            _ => None,
        }
    });
}

/// What an atomic operation leaves in memory. `operands` are its arguments after the address.
pub(crate) fn atomic_result(
    b: &Builder,
    op: Atomic,
    space: Space,
    old: Value,
    operands: &[Value],
) -> Value {
    let value = operands[0];
    match op {
        Atomic::Add => b.add(old, value),
        Atomic::And => b.and(old, value),
        Atomic::Or => b.or(old, value),
        Atomic::Xor => b.xor(old, value),
        Atomic::MinSigned => b.min_signed(old, value),
        Atomic::MinUnsigned => b.min_unsigned(old, value),
        Atomic::MaxSigned => b.max_signed(old, value),
        Atomic::MaxUnsigned => b.max_unsigned(old, value),
        Atomic::Exchange => value,
        Atomic::CompareExchange => b.select(b.eq(old, operands[1]), value, old),
        // NVIDIA's hardware flushes single-precision subnormals when it adds in global memory.
        Atomic::FAdd if (b.ty(old), space) == (Type::F32, Space::Global) => {
            flushed(b, b.fadd(flushed(b, old), flushed(b, value)))
        }
        Atomic::FAdd => b.fadd(old, value),
    }
}

fn flushed(b: &Builder, value: Value) -> Value {
    let bits = b.bits_of(value);
    b.bitcast(b.select(b.eq(b.and(bits, 0x7f80_0000), 0), b.and(bits, 1u32 << 31), bits), Type::F32)
}

fn memory_access(
    b: &Builder,
    site: &Site,
    access: Access,
    target: &Target,
    is_vectorised_later: bool,
) -> Option<Value> {
    let (address, stored) = (site.args[0], site.args.get(1).copied());
    let ty = b.ty(stored.unwrap_or(site.value));
    let fits_atomic = matches!(ty.bits(), 32 | 64);
    let access = Access { semantics: semantics_on(target, access, fits_atomic), ..access };
    let op = site.op.with_access(access);
    b.function_mut()[site.value].op = op;

    if !access.is_racy() {
        let splits = ty.lanes() > 1 && is_vectorised_later;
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

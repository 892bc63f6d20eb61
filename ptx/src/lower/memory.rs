//! Loads, stores, copies and cache hints.

use ptx_ir::{self as ir, Access, Error, Scope, Semantics, Value};

use super::Instruction;
use super::address::{Address, StateSpace};
use super::function::ir_type;
use super::ordering::Ordering;
use crate::syntax::Operand;
use crate::syntax::Type::{self, *};

const STORABLE: [Type; 15] =
    [B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];

const CACHE_HINTS: [&str; 12] = [
    "L1::evict_normal",
    "L1::evict_unchanged",
    "L1::evict_first",
    "L1::evict_last",
    "L1::no_allocate",
    "L2::evict_normal",
    "L2::evict_unchanged",
    "L2::evict_first",
    "L2::evict_last",
    "L2::64B",
    "L2::128B",
    "L2::256B",
];

impl Instruction<'_> {
    /// Takes `.v2`, `.v4` or `.v8`. 1 without.
    pub(super) fn vector_length(&self) -> usize {
        self.choice(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
    }

    /// Takes the hints that change no result. Returns whether the last operand is a cache policy.
    pub(super) fn cache_hints(&self) -> Result<bool, Error> {
        while self.one_of(&CACHE_HINTS).is_some() {}
        let has_policy = self.flag("L2::cache_hint");
        if has_policy {
            self.read(self.operand_count().saturating_sub(1), B64)?;
        }
        Ok(has_policy)
    }
}

/// Takes the modifiers that say how a load or a store meets other threads.
fn semantics(i: &Instruction, address: Address) -> Result<(Access, Ordering), Error> {
    i.cache_hints()?;
    i.flag("weak");
    i.flag("mmio");
    let is_atomic = ["relaxed", "acquire", "release"].iter().any(|order| i.has(order));
    let mut ordering = Ordering::relaxed(Scope::Device);
    if is_atomic {
        ordering = ordering.modified_by(i);
    }
    let is_load = i.opcode() != "st";
    let operators: &[_] =
        if is_load { &["ca", "cg", "cs", "lu", "cv"] } else { &["wb", "cg", "cs", "wt"] };
    let operator = i.one_of(operators);
    let read_only = is_load && (i.flag("nc") || i.opcode() == "ldu" || address.is_constant);
    let volatile = i.flag("volatile");
    let semantics = match address.space {
        ir::Space::Local | ir::Space::Parameter => Semantics::Weak,
        ir::Space::Global if read_only => Semantics::ReadOnly,
        _ if volatile => Semantics::Volatile,
        ir::Space::Shared if !is_atomic => Semantics::Weak,
        _ if is_atomic => ordering.access(address.space).semantics,
        // Older code passes data between blocks, or to the host, by going around the caches.
        _ if operator == Some("cg") => Semantics::Uncached(Scope::Device),
        _ if matches!(operator, Some("cv" | "wt")) => Semantics::Relaxed(Scope::System),
        _ => Semantics::Weak,
    };
    Ok((Access { space: address.space, semantics }, ordering))
}

/// Takes the vector length and the type.
fn shape(i: &Instruction) -> Result<(usize, Type), Error> {
    let (lanes, ty) = (i.vector_length(), i.ty_among(&STORABLE)?);
    if lanes > 1 && (ty == B128 || lanes as u32 * ty.bits() > 256) {
        return Err(Error::invalid("the vector is too long"));
    }
    Ok((lanes, ty))
}

/// `ld` and `ldu`.
pub(super) fn load(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let (lanes, ty) = shape(i)?;
    let address = i.address(1, i.space())?;
    let (access, ordering) = semantics(i, address)?;
    let whole = match if ty == B128 { 2 } else { lanes } {
        1 => ir_type(ty),
        count => ir::Type::vector(ir_type(ty), count),
    };
    let values = b.lanes_of(ordering.around(b, || b.load(access, whole, address.value)));
    if ty == B128 {
        return i.set_128(i.operand(0)?, [values[0], values[1]]);
    }
    let registers = i.elements(i.operand(0)?, lanes)?;
    registers
        .iter()
        .zip(values)
        .try_for_each(|(to, value)| i.set_extended(to, value, ty.is_signed()))
}

pub(super) fn store(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    let (lanes, ty) = shape(i)?;
    let space = i.space();
    let address = i.address(0, space)?;
    if address.is_constant || address.space == ir::Space::Parameter {
        return Err(Error::invalid("constants and a kernel's parameters cannot be written"));
    }
    let (access, ordering) = semantics(i, address)?;
    let values: Vec<Option<Value>> = if ty == B128 {
        i.get_128(i.operand(1)?)?.map(Some).into()
    } else {
        let value =
            |from: &Operand| (*from != Operand::Sink).then(|| i.get_low(from, ty)).transpose();
        i.elements(i.operand(1)?, lanes)?.iter().map(value).collect::<Result<_, _>>()?
    };
    ordering.around(b, || match values.iter().copied().collect::<Option<Vec<Value>>>() {
        Some(all) => b.store(access, address.value, b.build_vector(&all)),
        None => {
            for (n, value) in (0..).zip(values).filter_map(|(n, value)| Some((n, value?))) {
                b.store(access, b.add(address.value, n * ty.bytes()), value);
            }
        }
    });
    Ok(())
}

/// `cp.async`. The copy is made at once, so there is never anything to wait for.
pub(super) fn copy(i: &Instruction) -> Result<(), Error> {
    let b = i.b;
    i.require_one_of(&["async"])?;
    match i.require_one_of(&["ca", "cg", "commit_group", "wait_all", "wait_group"])? {
        "commit_group" | "wait_all" => return Ok(()),
        "wait_group" => return i.immediate(0).map(drop),
        _ => {}
    }
    if [i.space(), i.space()] != [StateSpace::Shared, StateSpace::Global] {
        return Err(Error::invalid("`cp.async` copies from `.global` to `.shared`"));
    }
    let (to, from) = (i.address(0, StateSpace::Shared)?, i.address(1, StateSpace::Global)?);
    let size = match i.immediate(2)? {
        size @ (4 | 8 | 16) => size as u32,
        _ => return Err(Error::invalid("`cp.async` copies 4, 8 or 16 bytes")),
    };
    let word = ir::Type::I32;
    let whole = if size == 4 { word } else { ir::Type::vector(word, size as usize / 4) };
    let copy = |ty, offset: Value| {
        let source = b.add(from.value, b.address_in(from.space, offset));
        let target = b.add(to.value, b.address_in(to.space, offset));
        b.store(Access::weak(to.space), target, b.load(Access::weak(from.space), ty, source));
    };
    let copy_whole = || copy(whole, b.u32(0));
    let clear = || {
        b.store(
            Access::weak(to.space),
            to.value,
            b.build_vector(&vec![b.u32(0); size as usize / 4]),
        );
    };
    if i.operand_count() - usize::from(i.cache_hints()?) < 4 {
        copy_whole();
    } else if matches!(i.operand(3)?, Operand::Not(_))
        || i.register_type(i.operand(3)?) == Some(Pred)
    {
        b.if_else(i.read(3, Pred)?, clear, copy_whole);
    } else {
        let present = i.read(3, U32)?;
        b.if_else(b.ge_unsigned(present, size), copy_whole, || {
            clear();
            b.if_then(b.ne(present, 0), || b.for_each(present, |byte| copy(ir::Type::I8, byte)));
        });
    }
    Ok(())
}

/// `prefetch`, `prefetchu`, `applypriority` and `discard`, which may all do nothing.
pub(super) fn advise_cache(i: &Instruction) -> Result<(), Error> {
    i.one_of(&["L1", "L2", "tensormap"]);
    i.cache_hints()?;
    i.address(0, i.space())?;
    if matches!(i.opcode(), "applypriority" | "discard") {
        i.immediate(1)?;
    }
    Ok(())
}

/// A policy is opaque, and only ever a hint.
pub(super) fn createpolicy(i: &Instruction) -> Result<(), Error> {
    i.cache_hints()?;
    match i.one_of(&["range", "cvt", "fractional"]) {
        Some("range") => {
            i.address(1, i.space())?;
            i.read(2, U32).and(i.read(3, U32))?;
        }
        Some("cvt") => {
            i.require_one_of(&["L2"])?;
            i.read(1, B64)?;
        }
        _ if i.operand_count() > 1 => drop(i.read(1, F32)?),
        _ => {}
    }
    i.ty_among(&[B64])?;
    i.write(0, i.b.u64(0))
}

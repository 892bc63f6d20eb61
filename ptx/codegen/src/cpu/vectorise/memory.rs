//! Loads and stores at addresses that differ between lanes. Each has a general form, and mostly a fast
//! one for when a test shows that the addresses follow a pattern.

use ptx_ir::{Access, Op, Space, Type, Unary, Value, VectorOp};

use super::Vectoriser;
use super::address::{Address, Affine, Indexed};
use super::windows::Pattern;

/// Only global memory is seen by other threads of the host.
pub(super) fn within_block(access: Access) -> Access {
    if access.space == Space::Global { access } else { Access::weak(access.space) }
}

struct FastPath {
    start: Value,
    pattern: Pattern,
    holds: Value,
    /// It can leave out the lanes that are not active. Otherwise `holds` says that all are.
    takes_mask: bool,
}

impl Vectoriser<'_> {
    fn is_whole(&self) -> Value {
        self.b.eq(self.active, self.all_lanes())
    }

    fn fast_path(
        &self,
        access: Access,
        ty: Type,
        address: &Address,
        is_store: bool,
    ) -> Option<FastPath> {
        if access.is_racy() {
            return None;
        }
        let guess = || {
            (access.space == Space::Global && !self.depends_on_data(address))
                .then(|| self.as_consecutive(self.as_indexed(address), ty.bytes()))?
        };
        let known = self.as_affine(address);
        let is_known = known.is_some();
        let Affine { start, offsets, holds } = known.or_else(guess)?;
        let pattern = Pattern::of(ty, &offsets).filter(|it| it.gains(is_store))?;
        // AVX2 has masked accesses only to words and wider.
        let takes_mask =
            is_known && pattern.is_consecutive() && ty.bytes() >= 4 && !access.is_volatile();
        let holds = if takes_mask { holds } else { self.b.and(holds, self.is_whole()) };
        Some(FastPath { start, pattern, holds, takes_mask })
    }

    /// Gives a vector for each element of `ty`.
    pub(super) fn load(&self, access: Access, ty: Type, address: Value) -> Vec<Value> {
        let (b, access, address) = (self.b, within_block(access), self.address(address));
        let general = || match ty.is_vector() || access.is_volatile() {
            true => self.load_in_each_lane(access, ty, self.as_indexed(&address)),
            false => self.gather_from(access, ty, &address),
        };
        let Some(path) = self.fast_path(access, ty, &address, false) else { return general() };
        let whole = || path.pattern.load(b, access, path.start);
        let masked = || {
            vec![b.emit(
                Op::Vector(VectorOp::Load(access)),
                self.wide(ty),
                &[path.start, self.mask_of_bits(self.active)],
            )]
        };
        let fast = || match access.space {
            _ if !path.takes_mask => whole(),
            Space::Frame => whole(),
            // A masked load that misses the cache is slow.
            Space::Global => self.choose(self.is_whole(), ty, whole, masked),
            _ => masked(),
        };
        self.choose(path.holds, ty, fast, general)
    }

    /// Gives a vector for each element of `ty`.
    fn choose(
        &self,
        condition: Value,
        ty: Type,
        then: impl FnOnce() -> Vec<Value>,
        otherwise: impl FnOnce() -> Vec<Value>,
    ) -> Vec<Value> {
        let b = self.b;
        if b.as_constant(condition) == Some(1) {
            return then();
        }
        let results: Vec<_> = (0..ty.lanes()).map(|_| b.variable(self.wide(ty.lane()))).collect();
        let assign = |values: Vec<Value>| {
            results.iter().zip(values).for_each(|(&it, value)| b.write(it, value))
        };
        b.if_else(condition, || assign(then()), || assign(otherwise()));
        results.iter().map(|&result| b.read(result)).collect()
    }

    /// Constant indices of 32 bits are worth a test where the general ones have 64.
    fn gather_from(&self, access: Access, ty: Type, address: &Address) -> Vec<Value> {
        let general = || vec![self.gather(access, ty, self.as_indexed(address))];
        let fits = |it: &Affine| it.offsets.iter().all(|&offset| i16::try_from(offset).is_ok());
        let is_scattered = |it: &Affine| {
            ty.bytes() < 4 || Pattern::of(ty, &it.offsets).is_none_or(|it| !it.is_consecutive())
        };
        let Some(Affine { start, offsets, holds }) =
            self.as_affine(address).filter(fits).filter(is_scattered)
        else {
            return general();
        };
        let indices = self.b.constant_vector(Type::I32, offsets.into_iter().map(|it| it as u64));
        self.choose(
            holds,
            ty,
            || vec![self.gather(access, ty, Indexed { start, indices, scale: 1 })],
            general,
        )
    }

    /// A narrow element comes out of the aligned word that holds it, which is in the same page.
    fn gather(&self, access: Access, ty: Type, address: Indexed) -> Value {
        let (b, mask) = (self.b, self.mask_of_bits(self.active));
        let gather = |ty, start, indices, scale| {
            b.emit(
                Op::Vector(VectorOp::Gather { access, scale }),
                self.wide(ty),
                &[start, indices, mask],
            )
        };
        let Indexed { start, mut indices, scale } = address;
        if ty.bytes() >= 4 {
            return gather(ty, start, indices, scale);
        }
        let is_scaled_safely =
            b.ty(start) == Type::I32 || b.function().constant_lanes(indices).is_some();
        if !is_scaled_safely {
            indices = b.resize_signed(indices, self.wide(Type::I64));
        }
        let misalignment = b.resize_unsigned(b.and(start, 3), b.ty(indices).lane());
        let bytes = b.add(b.mul(indices, u32::from(scale)), b.splat(misalignment, self.lanes));
        let words = gather(Type::I32, b.and(start, !3), b.and(bytes, !3), 1);
        let shifts = b.shl(b.and(b.resize_unsigned(bytes, b.ty(words)), 3), 3);
        b.bitcast(
            b.resize_unsigned(b.shr_unsigned(words, shifts), self.wide(ty.as_int())),
            self.wide(ty),
        )
    }

    /// The scalars that a store's value is made of.
    fn elements_of(&self, value: Value) -> Vec<Value> {
        match self.source[value].op {
            Op::BuildVector => self.source[value].args.to_vec(),
            _ => vec![value],
        }
    }

    pub(super) fn store(&self, access: Access, address: Value, value: Value) {
        let (b, access, ty) = (self.b, within_block(access), self.source[value].ty);
        if self.facts(address).is_uniform() {
            let last = b.sub(b.u32(31), b.unary(Unary::LeadingZeros, self.active));
            let of_last = |it| {
                if self.facts(it).is_uniform() {
                    self.translated(it)
                } else {
                    b.extract(self.vector(it), last)
                }
            };
            let elements: Vec<Value> = self.elements_of(value).into_iter().map(of_last).collect();
            return b.store(access, self.translated(address), b.build_vector(&elements));
        }
        let address = self.address(address);
        let elements: Vec<Value> =
            self.elements_of(value).into_iter().map(|it| self.vector(it)).collect();
        let general = || self.store_in_each_lane(access, ty, self.as_indexed(&address), &elements);
        let Some(path) = self.fast_path(access, ty, &address, true) else { return general() };
        let whole = || path.pattern.store(b, access, path.start, &elements);
        let masked = || {
            _ = b.emit(
                Op::Vector(VectorOp::Store(access)),
                Type::Void,
                &[path.start, elements[0], self.mask_of_bits(self.active)],
            )
        };
        // Some processors take many cycles for a masked store, whatever its mask. In the frame every lane
        // has a word, whether or not it is active.
        let blended = || {
            let old = path.pattern.load(b, access, path.start)[0];
            path.pattern.store(
                b,
                access,
                path.start,
                &[b.select(self.mask_of_bits(self.active), elements[0], old)],
            );
        };
        let fast = || match (path.takes_mask, access.space) {
            (false, _) => whole(),
            (true, Space::Frame) => blended(),
            (true, _) => self.either(self.is_whole(), whole, masked),
        };
        self.either(path.holds, fast, general);
    }

    fn either(&self, condition: Value, then: impl FnOnce(), otherwise: impl FnOnce()) {
        match self.b.as_constant(condition) {
            Some(0) => otherwise(),
            Some(_) => then(),
            None => self.b.if_else(condition, then, otherwise),
        }
    }
}

//! Loads and stores at addresses that differ between lanes. Each has a general form, and mostly a fast
//! one for when a test shows that the addresses follow a pattern.

use ptx_ir::{Access, Op, PAGE_BYTES, Space, Type, Unary, Value, VectorOp};

use super::Vectoriser;
use super::address::{Address, Affine, Indexed};
use super::windows::Pattern;

/// Only global memory is seen by other threads of the host.
pub(super) fn within_block(access: Access) -> Access {
    if access.space == Space::Global { access } else { Access::weak(access.space) }
}

/// An access is not widened to the idle lanes over more than this, since it would often cross a page.
const MAX_SPAN_BYTES: i64 = 1024;

/// If `holds`, the lanes' addresses follow the pattern from `start`.
struct FastPath {
    start: Value,
    pattern: Pattern,
    holds: Value,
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
        let Affine { start, offsets, holds } = self.as_affine(address).or_else(guess)?;
        let pattern = Pattern::of(ty, &offsets).filter(|it| it.gains(is_store))?;
        Some(FastPath { start, pattern, holds })
    }

    /// Whether memory exists at the addresses of the idle lanes too.
    fn exists_for_all(&self, space: Space, path: &FastPath) -> Value {
        let (b, span) = (self.b, path.pattern.span());
        let [first, last] = [span.start, span.end - 1].map(|offset| b.add(path.start, offset));
        let exists = match space {
            Space::Frame if path.pattern.is_consecutive() => b.bool(true),
            _ if span.end - span.start > MAX_SPAN_BYTES => b.bool(false),
            Space::Shared => b.lt_unsigned(b.max_unsigned(first, last), self.shared_bytes),
            Space::Global if self.has_loose_loads => b.lt_unsigned(b.xor(first, last), PAGE_BYTES),
            _ => b.bool(false),
        };
        b.or(self.is_whole(), exists)
    }

    /// Gives a vector for each element of `ty`.
    pub(super) fn load(&self, access: Access, ty: Type, source: Value) -> Vec<Value> {
        let (access, mut address) = (within_block(access), self.address(source));
        if !access.is_volatile() || ty.is_vector() || !self.has_loose_loads {
            return self.load_varying(access, ty, source, address);
        }
        // The processor reads each element of a vector whole, but LLVM has no volatile gather.
        address.change_start(|start| {
            self.b.extract(self.pinned(self.b.splat(start, 2)), self.b.u32(0))
        });
        vec![self.pinned(self.load_varying(Access::GLOBAL, ty, source, address)[0])]
    }

    fn load_varying(
        &self,
        access: Access,
        ty: Type,
        source: Value,
        address: Address,
    ) -> Vec<Value> {
        let is_plain = !ty.is_vector() && !access.is_volatile();
        let general = || match is_plain {
            true => self.gather_from(access, ty, &address),
            false => self.load_in_each_lane(access, ty, &address),
        };
        if self.as_affine(&address).is_some() {
            return self.load_affine(access, ty, &address).unwrap_or_else(general);
        }
        if let Some(rows) = self.as_rows(source, ty).filter(|_| !access.is_racy()) {
            return self.choose(self.is_whole(), ty, || self.load_rows(access, ty, &rows), general);
        }
        match self.fast_path(access, ty, &address, false) {
            Some(path) => {
                let holds = self.b.and(path.holds, self.exists_for_all(access.space, &path));
                self.choose(holds, ty, || path.pattern.load(self.b, access, path.start), general)
            }
            None => general(),
        }
    }

    pub(super) fn load_affine(
        &self,
        access: Access,
        ty: Type,
        address: &Address,
    ) -> Option<Vec<Value>> {
        let (b, path) = (self.b, self.fast_path(access, ty, address, false)?);
        // AVX2 has masked accesses only to words and wider.
        if access.space == Space::Shared && path.pattern.is_consecutive() && ty.bytes() >= 4 {
            let args = [path.start, self.mask_of_bits(self.active)];
            return Some(vec![b.emit(Op::Vector(VectorOp::Load(access)), self.wide(ty), &args)]);
        }
        let holds =
            b.unary(Unary::Likely, b.and(path.holds, self.exists_for_all(access.space, &path)));
        let fast = || path.pattern.load(b, access, path.start);
        Some(self.choose(holds, ty, fast, || self.load_in_each_lane(access, ty, address)))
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
        let fits = |it: &Affine| it.offsets.iter().all(|&offset| i16::try_from(offset).is_ok());
        let Some(Affine { start, offsets, holds }) = self.as_affine(address).filter(fits) else {
            return vec![self.gather(access, ty, self.as_indexed(address))];
        };
        let indices = self.b.constant_vector(Type::I32, offsets.into_iter().map(|it| it as u64));
        let fast = || vec![self.gather(access, ty, Indexed { start, indices, scale: 1 })];
        let holds = self.b.unary(Unary::Likely, holds);
        self.choose(holds, ty, fast, || self.load_in_each_lane(access, ty, address))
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
        let general = || self.store_in_each_lane(access, ty, &address, &elements);
        let Some(path) = self.fast_path(access, ty, &address, true) else { return general() };
        let whole = || path.pattern.store(b, access, path.start, &elements);
        let masked = || {
            _ = b.emit(
                Op::Vector(VectorOp::Store(access)),
                Type::Void,
                &[path.start, elements[0], self.mask_of_bits(self.active)],
            )
        };
        // Only this thread of the host sees the arenas, so it may write an idle lane's element back.
        // That beats a masked store, for which some processors take many cycles.
        let blended = || {
            let old = path.pattern.load(b, access, path.start)[0];
            let new = b.select(self.mask_of_bits(self.active), elements[0], old);
            path.pattern.store(b, access, path.start, &[new]);
        };
        let (is_consecutive, likely) =
            (path.pattern.is_consecutive(), |it| b.unary(Unary::Likely, it));
        match access.space {
            Space::Global if is_consecutive && ty.bytes() >= 4 && !access.is_volatile() => self
                .either(
                    likely(path.holds),
                    || self.either(self.is_whole(), whole, masked),
                    general,
                ),
            Space::Shared | Space::Frame if is_consecutive => {
                self.either(likely(self.exists_for_all(access.space, &path)), blended, general)
            }
            _ => self.either(b.and(path.holds, self.is_whole()), whole, general),
        }
    }

    fn either(&self, condition: Value, then: impl FnOnce(), otherwise: impl FnOnce()) {
        match self.b.as_constant(condition) {
            Some(0) => otherwise(),
            Some(_) => then(),
            None => self.b.if_else(condition, then, otherwise),
        }
    }
}

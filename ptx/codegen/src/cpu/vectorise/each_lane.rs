//! What has no vector form runs in a loop over the active lanes. Its operands and results pass through
//! the frame's scratch room.

use ptx_ir::{Access, Atomic, Op, Semantics, Space, Type, Value, VectorOp};

use super::Vectoriser;
use super::address::Address;
use super::windows::Pattern;
use crate::cpu::{FRAME, SCRATCH_BYTES, SCRATCH_SLOT_BYTES};
use crate::legalise::accesses::atomic_result;

/// A value for each lane, in the result.
#[derive(Clone, Copy)]
pub(super) enum PerLane {
    Same(Value),
    InScratch { start: Value, ty: Type },
}

impl Vectoriser<'_> {
    fn take_scratch(&self) -> Value {
        let start = self.scratch_used.replace(self.scratch_used.get() + SCRATCH_SLOT_BYTES);
        assert!(start < SCRATCH_BYTES, "an instruction has too many operands for the scratch room");
        self.b.u32(start)
    }

    /// Takes vectors of the result, and lays each lane's elements side by side. Returns the address.
    pub(super) fn put_in_scratch(&self, elements: &[Value]) -> Value {
        let (start, element) = (self.take_scratch(), self.b.ty(elements[0]).lane());
        let ty = if elements.len() == 1 { element } else { Type::vector(element, elements.len()) };
        Pattern::dense(ty, self.lanes).store(self.b, FRAME, start, elements);
        start
    }

    /// Passes a vector of the result through volatile accesses. What it comes from then stays before this
    /// place, and what comes from it stays after.
    pub(super) fn pinned(&self, vector: Value) -> Value {
        let (ty, start) = (self.b.ty(vector), self.take_scratch());
        let (pattern, access) = (
            Pattern::dense(ty.lane(), ty.lanes()),
            Access { semantics: Semantics::Volatile, ..FRAME },
        );
        pattern.store(self.b, access, start, &[vector]);
        pattern.load(self.b, access, start)[0]
    }

    fn per_lane(&self, value: Value) -> PerLane {
        match self.facts(value).is_uniform() {
            true => PerLane::Same(self.translated(value)),
            false => self.in_scratch(self.vector(value)),
        }
    }

    /// Takes a vector of the result.
    pub(super) fn in_scratch(&self, vector: Value) -> PerLane {
        PerLane::InScratch { start: self.put_in_scratch(&[vector]), ty: self.b.ty(vector).lane() }
    }

    pub(super) fn in_lane(&self, values: PerLane, lane: Value) -> Value {
        let b = self.b;
        match values {
            PerLane::Same(value) => value,
            PerLane::InScratch { start, ty } => {
                b.load(FRAME, ty, b.add(start, b.mul(lane, ty.bytes())))
            }
        }
    }

    pub(super) fn for_each_lane(&self, body: impl FnOnce(Value)) {
        let b = self.b;
        let left = b.variable_with(self.active);
        b.repeat_while(|| {
            let (lanes, start) = (b.read(left), b.current_block());
            b.function_mut()[start].no_unroll = true;
            body(b.trailing_zeros(lanes));
            b.write(left, b.and(lanes, b.sub(lanes, 1)));
            b.ne(b.read(left), 0)
        });
    }

    /// Gives a vector for each element of `ty`. `run` is given a function that sets a lane's result.
    fn collect(&self, ty: Type, run: impl FnOnce(&dyn Fn(Value, Value))) -> Vec<Value> {
        let (b, start) = (self.b, self.take_scratch());
        run(&|lane, result| b.store(FRAME, b.add(start, b.mul(lane, ty.bytes())), result));
        Pattern::dense(ty, self.lanes).load(b, FRAME, start)
    }

    pub(super) fn in_each_lane(&self, value: Value) -> Value {
        let instruction = &self.source[value];
        let args: Vec<PerLane> = instruction.args.iter().map(|&arg| self.per_lane(arg)).collect();
        let compute = |lane| {
            let args: Vec<Value> = args.iter().map(|&arg| self.in_lane(arg, lane)).collect();
            self.b.emit(instruction.op, instruction.ty, &args)
        };
        self.collect(instruction.ty, |set| self.for_each_lane(|lane| set(lane, compute(lane))))[0]
    }

    pub(super) fn load_in_each_lane(
        &self,
        access: Access,
        ty: Type,
        address: &Address,
    ) -> Vec<Value> {
        let address = self.lane_addresses(address);
        let b = self.b;
        // Neighbours that are loaded as one have the alignment of an element.
        let load = |address| match ty.is_vector() && !access.is_volatile() {
            true => {
                let all = b.constant(ty.with_element(Type::Bool), 1);
                b.emit(Op::Vector(VectorOp::Load(access)), ty, &[address, all])
            }
            false => b.load(access, ty, address),
        };
        self.collect(ty, |set| self.for_each_lane(|lane| set(lane, load(address(lane)))))
    }

    pub(super) fn store_in_each_lane(
        &self,
        access: Access,
        ty: Type,
        address: &Address,
        elements: &[Value],
    ) {
        let (address, data) = (
            self.lane_addresses(address),
            PerLane::InScratch { start: self.put_in_scratch(elements), ty },
        );
        self.for_each_lane(|lane| self.b.store(access, address(lane), self.in_lane(data, lane)));
    }

    /// Lanes that share an address make one atomic update together, and shared memory needs none.
    pub(super) fn atomic(&self, value: Value, op: Atomic, access: Access) -> Value {
        let (b, ty, args) = (self.b, self.source[value].ty, &self.source[value].args);
        let operands: Vec<PerLane> = args[1..].iter().map(|&arg| self.per_lane(arg)).collect();
        let operands = |lane| operands.iter().map(|&it| self.in_lane(it, lane)).collect::<Vec<_>>();
        let update = |old, lane| atomic_result(b, op, access.space, old, &operands(lane));
        let (plain, is_global) = (Access::weak(access.space), access.space == Space::Global);
        let together = |set: &dyn Fn(Value, Value)| {
            let address = self.translated(args[0]);
            let update_all = |old| {
                let current = b.variable_with(old);
                self.for_each_lane(|lane| {
                    set(lane, b.read(current));
                    b.write(current, update(b.read(current), lane));
                });
                b.read(current)
            };
            match is_global {
                true => {
                    _ = b.atomic_update(access, ty.as_int(), address, |old| {
                        b.bits_of(update_all(b.bitcast(old, ty)))
                    })
                }
                false => b.store(plain, address, update_all(b.load(plain, ty, address))),
            }
        };
        let apart = |set: &dyn Fn(Value, Value)| {
            let address = self.lane_addresses(&self.address(args[0]));
            self.for_each_lane(|lane| {
                let address = address(lane);
                if is_global {
                    return set(
                        lane,
                        b.emit(
                            self.source[value].op,
                            ty,
                            &[vec![address], operands(lane)].concat(),
                        ),
                    );
                }
                let old = b.load(plain, ty, address);
                b.store(plain, address, update(old, lane));
                set(lane, old);
            });
        };
        self.collect(
            ty,
            |set| if self.facts(args[0]).is_uniform() { together(set) } else { apart(set) },
        )[0]
    }
}

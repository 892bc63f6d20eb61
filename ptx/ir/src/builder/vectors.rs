//! The builder's operations on whole vectors.

use super::Builder;
use crate::{Op, Type, Value, VectorOp};

impl Builder {
    pub fn splat(&self, scalar: Value, lanes: u32) -> Value {
        let ty = Type::vector(self.ty(scalar), lanes as usize);
        match self.as_constant(scalar) {
            Some(bits) => self.constant(ty, bits),
            None => self.emit(Op::Vector(VectorOp::Splat), ty, &[scalar]),
        }
    }

    pub fn constant_vector(&self, element: Type, lanes: impl IntoIterator<Item = u64>) -> Value {
        let lanes: Vec<Value> =
            lanes.into_iter().map(|bits| self.constant(element, bits)).collect();
        match lanes.iter().all(|&lane| lane == lanes[0]) {
            true => self.splat(lanes[0], lanes.len() as u32),
            false => self.build_vector(&lanes),
        }
    }

    pub fn permute(&self, vector: Value, indices: &[u64]) -> Value {
        let ty = self.ty(vector);
        if indices.iter().copied().eq(0..ty.lanes().into()) {
            return vector;
        }
        let args = [vector, self.constant_vector(Type::I32, indices.iter().copied())];
        self.emit(Op::Vector(VectorOp::Permute), Type::vector(ty.lane(), indices.len()), &args)
    }

    /// Joins vectors of one type, whose number is a power of two.
    pub fn concat(&self, parts: &[Value]) -> Value {
        if let [whole] = *parts {
            return whole;
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let args = [self.concat(low), self.concat(high)];
        let half = self.ty(args[0]);
        let ty = Type::vector(half.lane(), 2 * half.lanes() as usize);
        self.emit(Op::Vector(VectorOp::Concat), ty, &args)
    }

    /// The lane with an `I32` index.
    pub fn extract(&self, vector: Value, index: Value) -> Value {
        let ty = self.ty(vector);
        match self.as_constant(index) {
            Some(lane) => self.emit(
                Op::ExtractElement((lane % u64::from(ty.lanes())) as u8),
                ty.lane(),
                &[vector],
            ),
            None => self.emit(Op::Vector(VectorOp::Extract), ty.lane(), &[vector, index]),
        }
    }
}

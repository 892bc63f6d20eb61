//! Arithmetic and shuffles whose results are varying.

use ptx_ir::{Binary, Comparison, Conversion, Op, Rounding, Type, Unary, Value, VectorOp};

use super::Vectoriser;
use crate::cpu::FRAME;

/// OpenCL's built-in functions take no wider vectors.
const MAX_BUILT_IN_LANES: u32 = 16;

fn is_built_in(op: Op) -> bool {
    use Conversion::{FloatToFloat, SignedToFloat, UnsignedToFloat};
    match op {
        Op::Convert(
            FloatToFloat(rounding) | SignedToFloat(rounding) | UnsignedToFloat(rounding),
        ) => rounding != Rounding::NearestEven,
        Op::Binary(op) => matches!(
            op,
            Binary::MulHighSigned
                | Binary::MulHighUnsigned
                | Binary::FMin
                | Binary::FMax
                | Binary::FDivNative
        ),
        _ => matches!(op, Op::Unary(Unary::Accurate(_) | Unary::Native(_))),
    }
}

impl Vectoriser<'_> {
    pub(super) fn is_cheap(&self, value: Value) -> bool {
        let op = self.source[value].op;
        !self.facts(value).is_varying()
            || op.is_lanewise()
                && !is_built_in(op)
                && !matches!(op, Op::Binary(Binary::FDiv) | Op::Unary(Unary::Sqrt))
    }

    pub(super) fn arithmetic(&self, value: Value) -> Value {
        use Binary::{DivSigned, DivUnsigned, RemSigned, RemUnsigned};
        let (b, instruction) = (self.b, &self.source[value]);
        let (op, ty) = (instruction.op, instruction.ty);
        let args = || instruction.args.iter().map(|&arg| self.vector(arg)).collect::<Vec<_>>();
        match op {
            Op::Binary(op @ (DivSigned | DivUnsigned | RemSigned | RemUnsigned))
                if self
                    .source
                    .as_constant(instruction.args[1])
                    .is_none_or(|it| it == 0 || it == ty.mask()) =>
            {
                match ty {
                    Type::I64 => self.in_each_lane(value),
                    _ => self.divide(
                        &args(),
                        matches!(op, DivSigned | RemSigned),
                        matches!(op, RemSigned | RemUnsigned),
                    ),
                }
            }
            _ if !op.is_lanewise() => self.in_each_lane(value),
            _ if is_built_in(op) => {
                let (args, lanes) = (args(), self.lanes.min(MAX_BUILT_IN_LANES));
                let piece = |first: u32| {
                    let indices: Vec<u64> = (first..first + lanes).map(u64::from).collect();
                    let args: Vec<Value> =
                        args.iter().map(|&arg| b.permute(arg, &indices)).collect();
                    b.emit(op, Type::vector(ty, indices.len()), &args)
                };
                b.concat(&(0..self.lanes).step_by(lanes as usize).map(piece).collect::<Vec<_>>())
            }
            _ => b.emit(op, self.wide(ty), &args()),
        }
    }

    /// A CPU divides vectors only of floats. A double's quotient is exact, and an idle lane cannot trap.
    fn divide(&self, args: &[Value], signed: bool, wants_remainder: bool) -> Value {
        let (b, ty, word) = (self.b, self.b.ty(args[0]), self.wide(Type::I32));
        let (to_float, to_integer) = match signed {
            true => (Conversion::SignedToFloat(Rounding::NearestEven), Conversion::FloatToSigned),
            false => {
                (Conversion::UnsignedToFloat(Rounding::NearestEven), Conversion::FloatToUnsigned)
            }
        };
        let [dividend, divisor] = [args[0], b.select(b.ne(args[1], 0), args[1], 1)]
            .map(|it| b.convert(to_float, b.resize(it, word, signed), self.wide(Type::F64)));
        let quotient =
            b.resize_unsigned(b.convert(to_integer, b.fdiv(dividend, divisor), word), ty);
        if wants_remainder { b.sub(args[0], b.mul(quotient, args[1])) } else { quotient }
    }

    /// A test of an index that counts the lanes against a uniform bound, by scalar arithmetic.
    pub(super) fn lanes_in_range(&self, predicate: Value) -> Option<Value> {
        use Comparison::{LeSigned, LeUnsigned, LtSigned, LtUnsigned};
        let b = self.b;
        let (Op::Compare(comparison @ (LtSigned | LtUnsigned | LeSigned | LeUnsigned)), &[x, y]) =
            self.operands(predicate)
        else {
            return None;
        };
        let is_reversed = self.facts(x).is_uniform();
        let (index, bound) = if is_reversed { (y, x) } else { (x, y) };
        let facts = self.facts(index);
        // The index grows by one from each run of lanes to the next. With an aligned base it cannot wrap
        // round between two lanes.
        let offsets = self.uniformity.offsets(facts);
        let run = offsets.iter().take_while(|&&it| it == 0).count() as u32;
        let counts_runs = !facts.is_varying()
            && run.is_power_of_two()
            && facts.zeros() >= (self.lanes / run).ilog2()
            && offsets.iter().copied().eq((0..self.lanes).map(|lane| (lane / run).into()));
        if !counts_runs || !self.facts(bound).is_uniform() || self.source[index].ty != Type::I32 {
            return None;
        }
        let [index, bound] = [index, bound].map(|it| {
            b.resize(self.translated(it), Type::I64, matches!(comparison, LtSigned | LeSigned))
        });
        let includes_bound = matches!(comparison, LeSigned | LeUnsigned) != is_reversed;
        let count = b.min_signed(
            b.max_signed(b.mul(b.add(b.sub(bound, index), u32::from(includes_bound)), run), 0),
            self.lanes,
        );
        let below = b.resize_unsigned(b.sub(b.shl(b.u64(1), count), 1), Type::I32);
        Some(if is_reversed { b.xor(below, self.all_lanes()) } else { below })
    }

    pub(super) fn shuffle(&self, result: Value, value: Value, source: Value) -> Value {
        let (b, lane) = (self.b, self.facts(source));
        if self.facts(value).is_uniform() {
            return self.translated(value);
        }
        let vector = self.vector(value);
        if !self.facts(result).is_varying() || lane.is_uniform() {
            return b.extract(vector, b.and(self.translated(source), self.lanes - 1));
        }
        if let Some(base) = lane.known_base() {
            let index = |offset: &u64| offset.wrapping_add(base) % u64::from(self.lanes);
            return b.permute(
                vector,
                &self.uniformity.offsets(lane).iter().map(index).collect::<Vec<_>>(),
            );
        }
        let args = [
            self.put_in_scratch(&[vector]),
            b.and(self.vector(source), self.lanes - 1),
            self.mask_of_bits(self.all_lanes()),
        ];
        b.emit(Op::Vector(VectorOp::Gather { access: FRAME, scale: 4 }), b.ty(vector), &args)
    }
}

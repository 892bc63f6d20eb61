//! Loads in which short runs of lanes each read a row of their own, as those of a matrix do. A row takes
//! one scalar address and one vector load.
//!
//! ```text
//! load start + lane / 4 * stride + lane % 4 * 4     concat (load4 start, load4 start + stride, ...)
//! ```

use ptx_ir::{Access, Binary, Group, Op, Type, Value};

use super::Vectoriser;
use super::windows::Pattern;

const MAX_DEPTH: u32 = 8;
const ROW_LENGTHS: [usize; 3] = [16, 8, 4];

/// Each run of `length` lanes reads consecutive pieces.
pub(super) struct Rows {
    address: Value,
    length: usize,
}

impl Vectoriser<'_> {
    fn run_length(&self, value: Value) -> u8 {
        let facts = self.facts(value);
        if !facts.is_varying() {
            let offsets = self.uniformity.offsets(facts);
            let agree = |length: &u8| {
                offsets.chunks((*length).into()).all(|run| run.iter().all(|&it| it == run[0]))
            };
            return [32, 16, 8, 4].into_iter().find(agree).unwrap_or(1);
        }
        match self.uniformity.divergent_loop_left(value, self.block) {
            Some(_) => 1,
            None => self.run_lengths[value.index()],
        }
    }

    pub(super) fn run_length_at_definition(&self, value: Value) -> u8 {
        let instruction = &self.source[value];
        match instruction.op {
            _ if !self.facts(value).is_varying() => 1,
            Op::Group(Group::Shuffle) => self.run_length(instruction.args[2]),
            op if op.is_lanewise() => {
                instruction.args.iter().map(|&arg| self.run_length(arg)).min().unwrap_or(1)
            }
            _ => 1,
        }
    }

    pub(super) fn as_rows(&self, address: Value, ty: Type) -> Option<Rows> {
        ROW_LENGTHS.into_iter().filter(|&it| it < self.lanes as usize).find_map(|length| {
            let offsets = self.offsets_in_rows(address, length, MAX_DEPTH)?;
            let in_row = |lane: usize| offsets[lane].wrapping_sub(offsets[lane / length * length]);
            let offsets: Vec<i64> = (0..offsets.len()).map(in_row).collect();
            let size = i64::from(ty.bytes());
            let is_dense = offsets
                .chunks(length)
                .all(|row| row.iter().zip(0..).all(|(&it, n)| it == n * size));
            is_dense.then_some(Rows { address, length })
        })
    }

    /// Constants by which the lanes of each row differ.
    fn offsets_in_rows(&self, value: Value, length: usize, depth: u32) -> Option<Vec<i64>> {
        let (facts, ty) = (self.facts(value), self.source[value].ty);
        if !facts.is_varying() {
            return Some(self.uniformity.offsets(facts).iter().map(|&it| ty.signed(it)).collect());
        }
        if usize::from(self.run_length(value)) >= length {
            return Some(vec![0; self.lanes as usize]);
        }
        let (op, args) = self.operands(value);
        let of = |index: usize| self.offsets_in_rows(args[index], length, depth.checked_sub(1)?);
        let scaled =
            |factor: i64| Some(of(0)?.into_iter().map(|it| it.wrapping_mul(factor)).collect());
        match (op, args.get(1).and_then(|&it| self.source.as_constant(it))) {
            (Op::Binary(Binary::Add), _) => {
                Some(of(0)?.into_iter().zip(of(1)?).map(|(x, y)| x.wrapping_add(y)).collect())
            }
            (Op::Binary(Binary::Mul), Some(factor)) => scaled(ty.signed(factor)),
            (Op::Binary(Binary::Shl), Some(count @ ..31)) => scaled(1 << count),
            _ => None,
        }
    }

    /// What one lane has, by scalar arithmetic as far as that is simple.
    fn scalar_in(&self, value: Value, lane: usize, depth: u32) -> Value {
        let (b, facts, ty) = (self.b, self.facts(value), self.source[value].ty);
        if !facts.is_varying() && ty.is_int() {
            return b.add(self.translated(value), self.uniformity.offsets(facts)[lane]);
        }
        let (op, args) = if depth > 0 { self.operands(value) } else { (Op::Phi, &[][..]) };
        let of = |&arg: &Value| self.scalar_in(arg, lane, depth - 1);
        match op {
            Op::Binary(Binary::Add | Binary::Mul | Binary::Shl) => {
                b.emit(op, ty, &args.iter().map(of).collect::<Vec<_>>())
            }
            Op::Group(Group::Shuffle) if self.facts(args[2]).known_base().is_some() => {
                let source = b.as_constant(of(&args[2])).unwrap_or_default();
                self.scalar_in(args[1], source as usize % self.lanes as usize, depth - 1)
            }
            _ => b.extract(self.vector(value), b.u32(lane as u32)),
        }
    }

    /// All lanes are active. Gives a vector for each element of `ty`.
    pub(super) fn load_rows(&self, access: Access, ty: Type, rows: &Rows) -> Vec<Value> {
        let starts: Vec<Value> = (0..self.lanes as usize)
            .step_by(rows.length)
            .map(|lane| self.scalar_in(rows.address, lane, MAX_DEPTH))
            .collect();
        let row = Pattern::dense(ty, rows.length as u32);
        let loaded: Vec<Vec<Value>> =
            starts.into_iter().map(|it| row.load(self.b, access, it)).collect();
        let element =
            |index| self.b.concat(&loaded.iter().map(|row| row[index]).collect::<Vec<_>>());
        (0..ty.lanes() as usize).map(element).collect()
    }
}

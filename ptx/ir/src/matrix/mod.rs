//! The operations on matrices that a warp holds together. All 32 lanes take part in each.
//!
//! Registers are `I32`s, or `I64`s for doubles.

mod layout;

pub use layout::{Axis, Bit, Coordinates, Layout, Shape};

use layout::bits;

use crate::numeric::{Format, Integer};
use crate::{Rounding, Space, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Matrix {
    /// `[A, B, C, metadata if A is sparse]`: the registers of `A * B + C`.
    Mma(Mma),
    /// `[address, I32 elements from line to line]`
    Load(Tile),
    /// `[address, I32 elements from line to line, registers]`
    Store(Tile),
    /// `[shared address of a row]`: `ldmatrix`, with a register for each of `count` squares.
    LoadRows { count: u8, transposed: bool },
    /// `[shared address of a row, registers]`: `stmatrix`.
    StoreRows { transposed: bool },
    /// `[register]`: `movmatrix`.
    Transpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    F16,
    Bf16,
    Tf32,
    E4m3,
    E5m2,
    F32,
    F64,
    S4,
    U4,
    S8,
    U8,
    S32,
    B1,
}

impl Element {
    /// For a float that is narrower than `F32`.
    pub fn format(self) -> Option<Format> {
        Some(match self {
            Self::F16 => Format::F16,
            Self::Bf16 => Format::BF16,
            Self::Tf32 => Format::TF32,
            Self::E4m3 => Format::E4M3,
            Self::E5m2 => Format::E5M2,
            _ => return None,
        })
    }

    pub fn integer(self) -> Option<Integer> {
        match self {
            Self::S4 | Self::S8 | Self::S32 => Some(Integer { bits: self.bits(), signed: true }),
            Self::U4 | Self::U8 => Some(Integer { bits: self.bits(), signed: false }),
            _ => None,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::B1 => 1,
            Self::S4 | Self::U4 => 4,
            Self::E4m3 | Self::E5m2 | Self::S8 | Self::U8 => 8,
            Self::F16 | Self::Bf16 => 16,
            Self::Tf32 | Self::F32 | Self::S32 => 32,
            Self::F64 => 64,
        }
    }

    pub fn per_register(self) -> u32 {
        (32 / self.bits()).max(1)
    }

    pub fn register_type(self) -> Type {
        Type::int(self.bits().max(32))
    }
}

/// A product of floats adds its terms in the order of K, each with one rounding to `F32` or `F64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mma {
    pub shape: Shape,
    pub a: Element,
    pub b: Element,
    pub c: Element,
    pub d: Element,
    pub form: MmaForm,
    pub rounding: Rounding,
    /// Single bits are combined by exclusive or, not by and.
    pub xor: bool,
    /// `.satfinite`, on integers.
    pub saturate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MmaForm {
    Dense,
    /// Half of each row of `A` is stored. The number picks the lanes whose metadata counts.
    Sparse(u8),
    /// `m8n8k4` on `f16`. The flags say whether a lane's elements of a factor run along K.
    Quad {
        a_along_k: bool,
        b_along_k: bool,
    },
}

impl Mma {
    /// The factors' layouts count K in steps of this many bits.
    pub fn step_bits(self) -> u32 {
        match self.form {
            MmaForm::Quad { .. } => 16,
            _ => self.a.bits().max(32),
        }
    }

    fn dense_steps(self) -> u32 {
        u32::from(self.shape.k) * self.a.bits() / self.step_bits()
    }

    /// The steps in a stored row of `A`.
    pub fn steps(self) -> u32 {
        self.dense_steps() / if self.is_sparse() { 2 } else { 1 }
    }

    pub fn is_sparse(self) -> bool {
        matches!(self.form, MmaForm::Sparse(_))
    }

    /// The layouts of `A` and `B`.
    pub fn factor_layouts(self) -> [Layout; 2] {
        if let MmaForm::Quad { a_along_k, b_along_k } = self.form {
            return [
                Layout::quad_factor(Axis::M, a_along_k),
                Layout::quad_factor(Axis::N, b_along_k),
            ];
        }
        let layout = |outer, steps: u32| Shape { k: steps as u16, ..self.shape }.factor(outer, 1);
        [layout(Axis::M, self.steps()), layout(Axis::N, self.dense_steps())]
    }

    /// The layout of `C` or `D`.
    pub fn sums_layout(self, element: Element) -> Layout {
        match self.form {
            MmaForm::Quad { .. } => Layout::quad_sums(element == Element::F16),
            _ => self.shape.sums(),
        }
    }

    /// The width of the pieces of a sparse `A`, of which two in every four are stored.
    pub fn sparse_unit(self) -> u32 {
        self.a.bits().clamp(8, 16)
    }

    /// An element of the metadata has two bits for each piece of one step.
    pub fn metadata_layout(self) -> Layout {
        let (far_steps, low_rows) = (bits(Axis::K, 2..self.steps().ilog2()), bits(Axis::M, 3..4));
        let (mut lane, mut element) = (far_steps, bits(Axis::K, 0..2));
        match self.sparse_unit() {
            16 => element.extend(low_rows),
            _ => lane = [low_rows, lane].concat(),
        }
        lane.extend([bits(Axis::Group, 0..2 - lane.len() as u32), bits(Axis::M, 0..3)].concat());
        Layout { lane, element }
    }

    /// How many registers `A`, `B`, `C` and `D` take.
    pub fn register_counts(self) -> [usize; 4] {
        let [a, b] = self.factor_layouts().map(|it| it.elements() / (32 / self.step_bits()).max(1));
        let [c, d] = [self.c, self.d].map(|it| self.sums_layout(it).elements() / it.per_register());
        [a, b, c, d].map(|count| count as usize)
    }

    /// Cuts the arguments into `A`, `B`, `C` and the metadata.
    pub fn split<T>(self, args: &[T]) -> [&[T]; 4] {
        let [a, b, c, _] = self.register_counts();
        [&args[..a], &args[a..a + b], &args[a + b..a + b + c], &args[a + b + c..]]
    }
}

/// A matrix in memory, for `wmma`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub shape: Shape,
    pub role: Role,
    pub element: Element,
    pub row_major: bool,
    pub space: Space,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    A,
    B,
    /// `C` or `D`.
    Sums,
}

impl Tile {
    /// The axis that counts lines, and the one along a line.
    pub fn axes(self) -> [Axis; 2] {
        let [rows, columns] = match self.role {
            Role::A => [Axis::M, Axis::K],
            Role::B => [Axis::K, Axis::N],
            Role::Sums => [Axis::M, Axis::N],
        };
        if self.row_major { [rows, columns] } else { [columns, rows] }
    }

    pub fn layout(self) -> Layout {
        match self.role {
            Role::A => self.shape.factor(Axis::M, self.element.per_register()),
            Role::B => self.shape.factor(Axis::N, self.element.per_register()),
            Role::Sums => self.shape.sums(),
        }
    }

    pub fn register_count(self) -> usize {
        (self.layout().elements() / self.element.per_register()) as usize
    }
}

impl Matrix {
    pub fn result_types(self) -> Vec<Type> {
        match self {
            Self::Mma(mma) => vec![mma.d.register_type(); mma.register_counts()[3]],
            Self::Load(tile) => vec![tile.element.register_type(); tile.register_count()],
            Self::LoadRows { count, .. } => vec![Type::I32; count.into()],
            Self::Transpose => vec![Type::I32],
            Self::Store(_) | Self::StoreRows { .. } => Vec::new(),
        }
    }
}

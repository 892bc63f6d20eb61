//! The matrices that a warp holds together, in the layouts of NVIDIA's hardware.

mod layout;
mod product;
mod transfer;

pub use layout::{Axis, Layout};
pub use product::{Operand, Product, Sparsity};
pub use transfer::{Tile, load_rows, store_rows, transpose};

use Axis::{Group, K, M, N};
use layout::bits;
use ptx_ir::numeric::{Format, Integer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Narrow(Format),
    Single,
    Double,
    Integer(Integer),
    Bit,
}

impl Element {
    pub const HALF: Self = Self::Narrow(Format::F16);

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "f32" => Self::Single,
            "f64" => Self::Double,
            "b1" => Self::Bit,
            "s4" | "u4" | "s8" | "u8" | "s32" => Self::Integer(Integer::named(name)?),
            "f16" | "bf16" | "tf32" | "e4m3" | "e5m2" => Self::Narrow(Format::named(name)?),
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Narrow(format) => format.stored_bits(),
            Self::Single => 32,
            Self::Double => 64,
            Self::Integer(integer) => integer.bits,
            Self::Bit => 1,
        }
    }

    pub fn per_register(self) -> u32 {
        (32 / self.bits()).max(1)
    }
}

/// Each size is a power of two; `m` and `n` are 8 or more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub m: u32,
    pub n: u32,
    pub k: u32,
}

impl Shape {
    pub fn size(self, axis: Axis) -> u32 {
        match axis {
            M => self.m,
            N => self.n,
            K | Group => self.k,
        }
    }

    /// The hardware computes the transpose of a product that is wider than it is high.
    fn long_axis(self) -> Axis {
        if self.n > self.m { N } else { M }
    }

    /// The layout of `A`, whose `outer` axis is `M`, or of `B`, with this many elements in a register.
    pub fn factor(self, outer: Axis, per_register: u32) -> Layout {
        let (run, size) = (per_register.ilog2(), self.size(outer).ilog2());
        let early = if outer == self.long_axis() { size.min(4) } else { 3 };
        let rest =
            [bits(outer, 3..early), bits(K, run + 2..self.k.ilog2()), bits(outer, early..size)];
        Layout::tiled(outer, K, run, &rest)
    }

    /// The layout of `C` and `D`.
    pub fn sums(self) -> Layout {
        let (major, minor) = if self.long_axis() == M { (M, N) } else { (N, M) };
        let rest = [major, minor].map(|axis| bits(axis, 3..self.size(axis).ilog2()));
        Layout::tiled(major, minor, 1, &rest)
    }
}

/// `mma.m8n8k4` on `f16` is four products, each in two runs of four lanes.
impl Layout {
    /// `along_k` is true of a `.row` `A` and of a `.col` `B`.
    pub fn quad_factor(outer: Axis, along_k: bool) -> Self {
        let (across, along) = if along_k { (outer, K) } else { (K, outer) };
        let lane = [bits(across, 0..2), bits(Group, 0..2), bits(outer, 2..3)].concat();
        Self { lane, element: bits(along, 0..2) }
    }

    pub fn quad_sums(element: Element) -> Self {
        let (second, element) = match element {
            Element::HALF => ((M, 1), bits(N, 0..3)),
            _ => ((N, 1), vec![(N, 0), (M, 1), (N, 2)]),
        };
        Self { lane: vec![(M, 0), second, (Group, 0), (Group, 1), (M, 2)], element }
    }
}

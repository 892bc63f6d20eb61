//! Textures and surfaces, which kernels read from linear memory.
//!
//! A handle's lower half is an index into the context's [`table`], and its upper half is its kind:
//! all that decides which code a fetch runs. So a kernel can be specialised for the handles among
//! its parameters without reading any memory.

/// Some bits of a kind.
#[derive(Clone, Copy)]
pub struct Field {
    pub shift: u32,
    pub bits: u32,
}

impl Field {
    const fn new(shift: u32, bits: u32) -> Self {
        Self { shift, bits }
    }

    pub const fn with(self, value: u32) -> u32 {
        value << self.shift
    }
}

pub mod kind {
    use super::Field;

    /// The logarithm of the bytes in a channel.
    pub const CHANNEL_SIZE: Field = Field::new(0, 2);
    /// The logarithm of the number of channels.
    pub const CHANNELS: Field = Field::new(2, 2);
    /// An [`Encoding`](super::Encoding).
    pub const ENCODING: Field = Field::new(4, 3);
    /// An [`Edge`](super::Edge) for each axis. Only normalised coordinates wrap or mirror.
    pub const EDGES: [Field; 3] = [Field::new(7, 2), Field::new(9, 2), Field::new(11, 2)];
    pub const NORMALISED: Field = Field::new(13, 1);
    /// Neighbouring texels are blended. Like the next, never set for integers.
    pub const BLENDS_TEXELS: Field = Field::new(14, 1);
    pub const BLENDS_LEVELS: Field = Field::new(15, 1);
    pub const MIPMAPPED: Field = Field::new(16, 1);
    /// Blending goes on across the edges of a cube's faces.
    pub const SEAMLESS: Field = Field::new(17, 1);
    /// For `istypep`: 0 for an object. Kernels set it as they read a reference.
    pub const REFERENCE: Field = Field::new(18, 2);
}

/// What a channel's bits stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Unsigned,
    Signed,
    /// Half or single precision.
    Float,
    /// A byte that stands for an entry of [`table::SRGB`], except in the alpha channel.
    Srgb,
    /// From 0 to 1.
    UnsignedFraction,
    /// From -1 to 1.
    SignedFraction,
    /// Unsigned fractions of 10, 10, 10 and 2 bits. The kind counts them as four bytes.
    Packed,
}

/// What lies outside a texture, in CUDA's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Wrap,
    Clamp,
    Mirror,
    Border,
}

/// The memory at [`Implicit::Textures`](super::Implicit::Textures), as byte offsets.
///
/// Its addresses are relative to its start, where a descriptor of zeros lies. So a handle that
/// names nothing still leads to readable memory.
pub mod table {
    /// 256 `f32`s.
    pub const SRGB: u32 = super::descriptor::BYTES;
    /// `u64`s: the address of each handle's descriptor. Index 0 is never given out.
    pub const ENTRIES: u32 = SRGB + 1024;
    /// A power of two.
    pub const CAPACITY: u32 = 1 << 18;
    pub const BYTES: u32 = ENTRIES + 8 * CAPACITY;
}

/// Byte offsets of `u32`s, unless they say otherwise.
pub mod descriptor {
    /// The width, height and depth of level 0, with 0 for an axis that it lacks. The depth also
    /// counts layers and the faces of cubes.
    pub const SIZES: u32 = 0;
    /// The bytes from row to row. The levels of a mipmap have no gaps between rows.
    pub const PITCH: u32 = 12;
    /// Layers or cubes, or 0.
    pub const LAYERS: u32 = 16;
    pub const LAST_LEVEL: u32 = 20;
    /// The bias and the two bounds are signed, in 256ths of a level.
    pub const LEVEL_BIAS: u32 = 24;
    pub const LOWEST_LEVEL: u32 = 28;
    pub const HIGHEST_LEVEL: u32 = 32;
    /// The three sizes as `txq` and `suq` give them.
    pub const REPORTED_SIZES: u32 = 36;
    /// Four channels, each as its bits in a texel would be.
    pub const BORDER: u32 = 48;
    /// `u64`s: the address of each level, aligned to a texel.
    pub const LEVELS: u32 = 64;
    pub const BYTES: u32 = 256;
}

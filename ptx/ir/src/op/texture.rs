//! Reads of textures, and accesses to surfaces.

use super::Atomic;

/// The arguments are an `I64` handle, a sampler's handle, an `I32` layer, the coordinates and their
/// `I32` offsets, as far as the operation has these. The action's own arguments follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Texture {
    pub action: TextureAction,
    pub geometry: Geometry,
    pub sampler: bool,
    pub layered: bool,
    pub offsets: bool,
}

impl Texture {
    /// The number of arguments before the action's own.
    pub fn position_arguments(self) -> usize {
        let per_axis = 1 + usize::from(self.offsets);
        1 + usize::from(self.sampler) + usize::from(self.layered) + per_axis * self.geometry.axes()
    }
}

/// A read of a texture has four `I32` results. On a surface, x counts bytes unless the access is
/// formatted, and then it counts texels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextureAction {
    /// Filters at `F32` coordinates.
    Sample,
    /// `[F32 level]`
    SampleLevel,
    /// `[change along x for each axis, change along y for each axis]`
    SampleGradients,
    /// Reads one texel at `I32` coordinates.
    Fetch,
    /// `[I32 level]`
    FetchLevel,
    /// This channel of the four texels that a filter would blend.
    Gather(u8),
    /// Gives `count` integers.
    Load { bits: u8, count: u8, outside: Outside },
    /// `[integers]`. A formatted store takes four `I32` channels.
    Store { formatted: bool, outside: Outside },
    /// `[integer]`. A formatted minimum or maximum is signed if the surface's format is.
    Reduce { op: Atomic, formatted: bool, outside: Outside },
}

impl TextureAction {
    pub fn is_on_surface(self) -> bool {
        matches!(self, Self::Load { .. } | Self::Store { .. } | Self::Reduce { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Geometry {
    Line,
    Plane,
    Volume,
    Cube,
}

impl Geometry {
    /// How many coordinates a position has.
    pub fn axes(self) -> usize {
        match self {
            Self::Line => 1,
            Self::Plane => 2,
            Self::Volume | Self::Cube => 3,
        }
    }
}

/// What an access outside a surface does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outside {
    Trap,
    Clamp,
    /// Reads zeros, and writes nothing.
    Zero,
}

//! From what a program says of a texture to what kernels read.

use std::sync::{Arc, Once};

use ext::cuda::*;
use ptx::abi::texture::{descriptor, kind};

use super::array::sizes_of;
use super::{Array, Format, Mipmap};
use crate::context::Context;
use crate::device::texture_limits::{self, Sizes};
use crate::handles::{self, Handle};
use crate::{Result, memory, require};

pub const TEXTURE_ALIGNMENT: u64 = crate::device::PITCH_ALIGNMENT as u64;
const PITCH_ALIGNMENT: usize = 32;
pub const FLAGS: u32 = CU_TRSF_READ_AS_INTEGER
    | CU_TRSF_NORMALIZED_COORDINATES
    | CU_TRSF_SRGB
    | CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION
    | CU_TRSF_SEAMLESS_CUBEMAP;

/// Like a pointer, it does not keep its memory alive.
#[derive(Clone, Copy)]
pub enum Resource {
    Array(Handle),
    Mipmap(Handle),
    Linear { address: u64, format: (CUarray_format, c_uint), bytes: usize },
    Pitched { address: u64, format: (CUarray_format, c_uint), sizes: [usize; 2], pitch: usize },
}

impl Resource {
    /// What a reference is bound to when it is unbound.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Linear { address: 0, .. } | Self::Pitched { address: 0, .. })
    }

    pub fn exists(&self) -> bool {
        match *self {
            Self::Array(handle) => handles::get::<Array>(handle).is_ok(),
            Self::Mipmap(handle) => handles::get::<Mipmap>(handle).is_ok(),
            Self::Linear { address, .. } | Self::Pitched { address, .. } => {
                memory::find(address).is_some()
            }
        }
    }
}

#[derive(Clone)]
pub struct Description {
    pub resource: Resource,
    pub sampler: CUDA_TEXTURE_DESC,
    pub view: Option<CUDA_RESOURCE_VIEW_DESC>,
    pub is_surface: bool,
}

/// Where a resource's texels are.
struct Layout {
    format: Format,
    sizes: Sizes,
    pitch: usize,
    /// The slices in a layer: 1, or 6 for cubes, or 0 without layers.
    layer_depth: usize,
    /// The address of each level, and the bytes in one of its slices.
    levels: Vec<(u64, usize)>,
}

fn check_sampler(sampler: &CUDA_TEXTURE_DESC) -> Result {
    require!(sampler.addressMode.iter().all(|mode| mode.name().is_some()))?;
    require!(sampler.filterMode.name().and(sampler.mipmapFilterMode.name()).is_some())?;
    require!(sampler.flags & !FLAGS == 0)
}

impl Description {
    /// Arrays are read through surfaces as they are stored.
    pub fn of_surface(array: Handle) -> Self {
        let sampler = CUDA_TEXTURE_DESC { flags: CU_TRSF_READ_AS_INTEGER, ..Default::default() };
        Self { resource: Resource::Array(array), sampler, view: None, is_surface: true }
    }

    fn layout(&self, context: &Context) -> Result<Layout> {
        let in_memory = |address: u64, format, sizes, pitch| {
            require!(address.is_multiple_of(TEXTURE_ALIGNMENT))?;
            require!(memory::find(address).is_some_and(|it| it.is_visible_to_kernels()))?;
            Ok(Layout { format, sizes, pitch, layer_depth: 0, levels: vec![(address, 0)] })
        };
        let arrays = match self.resource {
            Resource::Linear { address, format: (format, channels), bytes } => {
                let format = Format::new(format, channels)?;
                let width = bytes / format.texel_bytes();
                require!(width <= texture_limits::linear_width(format.texel_bytes()))?;
                return in_memory(address, format, [width, 0, 0], 0);
            }
            Resource::Pitched { address, format: (format, channels), sizes, pitch } => {
                let given = [sizes[0], sizes[1], pitch];
                require!((0..3).all(|n| given[n] <= texture_limits::PITCHED[n]))?;
                require!(pitch.is_multiple_of(PITCH_ALIGNMENT))?;
                let format = Format::new(format, channels)?;
                return in_memory(address, format, [sizes[0], sizes[1], 0], pitch);
            }
            Resource::Array(handle) => handles::get::<Array>(handle).map(|array| vec![array]),
            Resource::Mipmap(handle) => handles::get::<Mipmap>(handle)
                .map(|mipmap| mipmap.levels.iter().map(|(_, level)| level.clone()).collect()),
        };
        let arrays = arrays.map_err(|_| CUDA_ERROR_INVALID_VALUE)?;
        require!(arrays[0].memory.backend == context.backend)?;
        self.view
            .as_ref()
            .map_or_else(|| Ok(Layout::of(&arrays)), |view| Layout::view(&arrays, view))
    }

    /// The kind and the descriptor, for a table at this address.
    pub(super) fn encode(&self, context: &Context, table: u64) -> Result<(u32, Vec<u8>)> {
        let (sampler, layout) = (&self.sampler, self.layout(context)?);
        check_sampler(sampler)?;
        let format = layout.format.read_with(sampler.flags);
        let last_level = layout.levels.len() as i32 - 1;
        let in_steps = |level: f32| (level.clamp(-64.0, 64.0) * 256.0) as i32;
        let bound = |level| in_steps(level).clamp(0, 256 * last_level) as u32;

        let mut bytes = vec![0; descriptor::BYTES as usize];
        let mut put = |offset: u32, word: u32| {
            bytes[offset as usize..][..4].copy_from_slice(&word.to_le_bytes());
        };
        (0..).zip(layout.sizes).for_each(|(n, size)| put(descriptor::SIZES + 4 * n, size as u32));
        for (axis, size) in (0..).zip(self.reported_sizes(&layout)) {
            put(descriptor::REPORTED_SIZES + 4 * axis, size as u32);
        }
        put(descriptor::PITCH, layout.pitch as u32);
        put(
            descriptor::LAYERS,
            layout.sizes[2].checked_div(layout.layer_depth).unwrap_or(0) as u32,
        );
        put(descriptor::LAST_LEVEL, last_level as u32);
        put(descriptor::LEVEL_BIAS, in_steps(sampler.mipmapLevelBias) as u32);
        put(descriptor::LOWEST_LEVEL, bound(sampler.minMipmapLevelClamp));
        put(descriptor::HIGHEST_LEVEL, bound(sampler.maxMipmapLevelClamp));
        for (channel, value) in (0..).zip(sampler.borderColor) {
            put(descriptor::BORDER + 4 * channel, format.encode(channel, value));
        }
        for (level, (address, _)) in (0..).zip(&layout.levels) {
            let relative = address.wrapping_sub(table);
            put(descriptor::LEVELS + 8 * level, relative as u32);
            put(descriptor::LEVELS + 8 * level + 4, (relative >> 32) as u32);
        }
        Ok((self.kind(format, layout.layer_depth == 6)?, bytes))
    }

    fn reported_sizes(&self, layout: &Layout) -> Sizes {
        let is_linear = matches!(self.resource, Resource::Linear { .. });
        match layout.sizes {
            [width, 0, layers] if layers > 0 => [width, layers, 0],
            sizes if self.is_surface || is_linear => sizes,
            [width, height, depth] => [width, height.max(1), depth / layout.layer_depth.max(1)],
        }
    }

    fn kind(&self, format: Format, is_cube: bool) -> Result<u32> {
        let sampler = &self.sampler;
        let mipmapped = matches!(self.resource, Resource::Mipmap(_));
        let seamless = sampler.flags & CU_TRSF_SEAMLESS_CUBEMAP != 0;
        let normalised =
            sampler.flags & CU_TRSF_NORMALIZED_COORDINATES != 0 || mipmapped || is_cube;
        require!(is_cube || !seamless)?;
        if mipmapped && sampler.maxAnisotropy > 1 {
            static WARNING: Once = Once::new();
            WARNING
                .call_once(|| log::warn!("anisotropic filtering is not supported, and stays off"));
        }
        let blends = |filter| filter == CU_TR_FILTER_MODE_LINEAR && !format.is_integer();
        let edges = kind::EDGES.into_iter().zip(sampler.addressMode).map(|(field, mode)| {
            let stays = !seamless && (normalised || mode == CU_TR_ADDRESS_MODE_BORDER);
            field.with(if stays { mode } else { CU_TR_ADDRESS_MODE_CLAMP }.0)
        });
        let flags = [
            (kind::NORMALISED, normalised),
            (kind::BLENDS_TEXELS, blends(sampler.filterMode)),
            (kind::BLENDS_LEVELS, mipmapped && blends(sampler.mipmapFilterMode)),
            (kind::MIPMAPPED, mipmapped),
            (kind::SEAMLESS, seamless),
        ];
        let flags = flags.map(|(field, set)| field.with(set.into()));
        Ok(edges.chain(flags).fold(format.kind(), |kind, bits| kind | bits))
    }
}

impl Layout {
    fn of(levels: &[Arc<Array>]) -> Self {
        let first = &levels[0];
        let layer_depth = match first.shape.Flags {
            flags if flags & CUDA_ARRAY3D_CUBEMAP != 0 => 6,
            flags => usize::from(flags & CUDA_ARRAY3D_LAYERED != 0),
        };
        let place = |it: &Arc<Array>| (it.memory.address, it.extent()[0] * it.extent()[1]);
        Self {
            format: first.format,
            sizes: sizes_of(&first.shape),
            pitch: first.extent()[0],
            layer_depth,
            levels: levels.iter().map(place).collect(),
        }
    }

    /// Levels and layers that do not exist are left out.
    fn view(levels: &[Arc<Array>], view: &CUDA_RESOURCE_VIEW_DESC) -> Result<Self> {
        let format = Format::of_view(view.format)?;
        require!(format.texel_bytes() == levels[0].format.texel_bytes())?;
        require!([view.width, view.height, view.depth] == sizes_of(&levels[0].shape))?;
        let range = |first: c_uint, last: c_uint, count: usize| {
            let range = first as usize..count.min(last as usize + 1);
            require!(!range.is_empty()).map(|()| range)
        };
        let levels = &levels[range(view.firstMipmapLevel, view.lastMipmapLevel, levels.len())?];
        let mut layout = Self { format, ..Self::of(levels) };
        if levels[0].shape.Flags & CUDA_ARRAY3D_LAYERED != 0 {
            let layers = range(view.firstLayer, view.lastLayer, view.depth / layout.layer_depth)?;
            layout.sizes[2] = layers.len() * layout.layer_depth;
            for (address, slice_bytes) in &mut layout.levels {
                *address += (layers.start * layout.layer_depth * *slice_bytes) as u64;
            }
        }
        Ok(layout)
    }
}

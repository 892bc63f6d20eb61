//! Arrays and mipmapped arrays. Their rows and slices follow each other without gaps.

use std::sync::Arc;

use ext::cuda::*;

use super::Format;
use crate::context::{Context, captures};
use crate::device::Buffer;
use crate::device::texture_limits::{self, SIDE, Sizes};
use crate::handles::{self, Handle, Object};
use crate::memory::region::{Extent, Region};
use crate::memory::{Allocation, Origin};
use crate::opencl::Placement;
use crate::{Result, require};

const HINTS: u32 =
    CUDA_ARRAY3D_DEPTH_TEXTURE | CUDA_ARRAY3D_COLOR_ATTACHMENT | CUDA_ARRAY3D_VIDEO_ENCODE_DECODE;
const STACKS: u32 = CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP;

pub struct Array {
    pub shape: CUDA_ARRAY3D_DESCRIPTOR,
    pub format: Format,
    /// It is not in the address space: a program knows no address of it.
    pub(super) memory: Arc<Allocation>,
    /// It ends with its mipmap.
    is_level: bool,
}

impl Object for Array {
    type Opaque = CUarray_st;
}

pub struct Mipmap {
    pub levels: Vec<(Handle, Arc<Array>)>,
}

impl Object for Mipmap {
    type Opaque = CUmipmappedArray_st;
}

pub(super) fn sizes_of(shape: &CUDA_ARRAY3D_DESCRIPTOR) -> Sizes {
    [shape.Width, shape.Height, shape.Depth]
}

fn check_shape(shape: &CUDA_ARRAY3D_DESCRIPTOR, mipmapped: bool) -> Result {
    let has = |flag| shape.Flags & flag != 0;
    if has(CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING) {
        log::warn!("sparse arrays, and arrays that are mapped later, are not supported");
        return Err(CUDA_ERROR_NOT_SUPPORTED);
    }
    let (surface, gather) = (has(CUDA_ARRAY3D_SURFACE_LDST), has(CUDA_ARRAY3D_TEXTURE_GATHER));
    require!(!has(!(HINTS | STACKS | CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_TEXTURE_GATHER)))?;
    let sizes @ [width, height, depth] = sizes_of(shape);
    let within = |most: Sizes| (0..3).all(|axis| sizes[axis] <= most[axis]);
    let is_cube = width == height && depth % 6 == 0;
    require!(width > 0 && (depth > 0 || !has(STACKS)))?;
    require!(!gather || height > 0 && within([SIDE, SIDE, 0]))?;
    require!(match shape.Flags & STACKS {
        STACKS => is_cube && within([SIDE, SIDE, 6 * texture_limits::CUBES]),
        CUDA_ARRAY3D_CUBEMAP => is_cube && within([SIDE, SIDE, 6]),
        CUDA_ARRAY3D_LAYERED => within([SIDE, SIDE, texture_limits::LAYERS]),
        _ if height == 0 =>
            within(if surface || mipmapped { [SIDE, 0, 0] } else { texture_limits::LINE }),
        _ if depth == 0 => within(if mipmapped { [SIDE, SIDE, 0] } else { texture_limits::PLANE }),
        _ => within(texture_limits::VOLUME) || !surface && within(texture_limits::DEEP_VOLUME),
    })
}

impl Array {
    pub fn create(context: &Arc<Context>, shape: CUDA_ARRAY3D_DESCRIPTOR) -> Result<CUarray> {
        check_shape(&shape, false)?;
        Ok(handles::insert(Some(context.id), Self::new(context, shape, false)?))
    }

    fn new(
        context: &Arc<Context>,
        shape: CUDA_ARRAY3D_DESCRIPTOR,
        is_level: bool,
    ) -> Result<Arc<Self>> {
        let format = Format::new(shape.Format, shape.NumChannels)?;
        captures::forbid_unrecorded_call()?;
        let texels: usize = sizes_of(&shape).iter().map(|&size| size.max(1)).product();
        // Kernels load whole words.
        let bytes = (texels * format.texel_bytes()).next_multiple_of(4);
        let buffer = Buffer::new(context.backend, Placement::Device, bytes)?;
        let memory = Arc::new(Allocation::of(buffer, Origin::Program, Arc::downgrade(context)));
        Ok(Arc::new(Self { shape, format, memory, is_level }))
    }

    /// The array that a copy names.
    pub fn operand(handle: CUarray) -> Result<Arc<Self>> {
        handles::get(handle.into()).map_err(|_| CUDA_ERROR_INVALID_VALUE)
    }

    pub fn extent(&self) -> Extent {
        let [width, height, depth] = sizes_of(&self.shape).map(|size| size.max(1));
        [width * self.format.texel_bytes(), height, depth]
    }

    /// A box of the array. Both arguments count bytes, rows and slices.
    pub fn region(&self, origin: Extent, extent: Extent) -> Result<Region> {
        let whole = self.extent();
        let fits = |axis: usize| origin[axis].saturating_add(extent[axis]) <= whole[axis];
        require!((0..3).all(fits) || extent.contains(&0))?;
        let [x, y, z] = [0, 1, 2].map(|axis| origin[axis].min(whole[axis]));
        let pitches = [whole[0], whole[0] * whole[1]];
        let address = self.memory.address + (x + y * pitches[0] + z * pitches[1]) as u64;
        Ok(Region { address, pitches, extent, allocation: Some(self.memory.clone()) })
    }

    /// Waits for the work that might use the array.
    fn retire(&self) -> Result {
        let Some(owner) = self.memory.context.upgrade() else { return Ok(()) };
        captures::forbid_unrecorded_call()?;
        owner.drain()
    }

    pub fn destroy(handle: Handle) -> Result {
        let array = handles::get::<Self>(handle)?;
        if !array.is_level {
            array.retire()?;
            handles::remove::<Self>(handle)?;
        }
        Ok(())
    }
}

impl Mipmap {
    pub fn create(
        context: &Arc<Context>,
        shape: CUDA_ARRAY3D_DESCRIPTOR,
        levels: u32,
    ) -> Result<CUmipmappedArray> {
        check_shape(&shape, true)?;
        let is_stack = shape.Flags & STACKS != 0;
        let longest = shape.Width.max(shape.Height).max(if is_stack { 0 } else { shape.Depth });
        let make = |level: u32| {
            let halve = |size: usize| (size >> level).max(1).min(size);
            let shape = CUDA_ARRAY3D_DESCRIPTOR {
                Width: halve(shape.Width),
                Height: halve(shape.Height),
                Depth: if is_stack { shape.Depth } else { halve(shape.Depth) },
                ..shape
            };
            Array::new(context, shape, true)
        };
        let arrays = (0..levels.clamp(1, longest.ilog2() + 1)).map(make);
        let register = |array: Arc<Array>| {
            (Handle::from(handles::insert(Some(context.id), array.clone())), array)
        };
        let levels = arrays.collect::<Result<Vec<_>>>()?.into_iter().map(register).collect();
        Ok(handles::insert(Some(context.id), Arc::new(Self { levels })))
    }

    pub fn destroy(handle: Handle) -> Result {
        handles::get::<Self>(handle)?.levels[0].1.retire()?;
        let mipmap = handles::remove::<Self>(handle)?;
        mipmap.levels.iter().try_for_each(|&(level, _)| handles::remove::<Array>(level).map(drop))
    }
}

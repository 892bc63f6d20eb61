//! Arrays and mipmapped arrays, and the copies of one row of an array.

use super::copy::{Anywhere, OnDevice};
use super::prelude::*;
use crate::device::texture_limits;
use crate::invalid_value;
use crate::memory::region::Region;
use crate::operation::{Completion, Transfer};
use crate::texture::{Array, Format, Mipmap};

pub fn cuArray3DCreate_v2(array: Out<CUarray>, shape: &CUDA_ARRAY3D_DESCRIPTOR) -> Result {
    array.set(Array::create(&Context::current()?, *shape)?)
}

pub fn cuArrayCreate_v2(array: Out<CUarray>, plane: &CUDA_ARRAY_DESCRIPTOR) -> Result {
    let CUDA_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels } = *plane;
    let shape = CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth: 0, Format, NumChannels, Flags: 0 };
    cuArray3DCreate_v2(array, &shape)
}

pub fn cuArray3DGetDescriptor_v2(shape: Out<CUDA_ARRAY3D_DESCRIPTOR>, array: Arc<Array>) -> Result {
    shape.set(array.shape)
}

pub fn cuArrayGetDescriptor_v2(plane: Out<CUDA_ARRAY_DESCRIPTOR>, array: Arc<Array>) -> Result {
    let CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Format, NumChannels, .. } = array.shape;
    plane.set(CUDA_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels })
}

pub fn cuArrayDestroy(array: CUarray) -> Result {
    Array::destroy(array.into())
}

pub fn cuMipmappedArrayCreate(
    mipmap: Out<CUmipmappedArray>,
    shape: &CUDA_ARRAY3D_DESCRIPTOR,
    levels: c_uint,
) -> Result {
    mipmap.set(Mipmap::create(&Context::current()?, *shape, levels)?)
}

pub fn cuMipmappedArrayGetLevel(array: Out<CUarray>, mipmap: Arc<Mipmap>, level: c_uint) -> Result {
    array.set(mipmap.levels.get(level as usize).ok_or_else(|| invalid_value())?.0.raw())
}

pub fn cuMipmappedArrayDestroy(mipmap: CUmipmappedArray) -> Result {
    Mipmap::destroy(mipmap.into())
}

// The next five ask about planar, sparse or unmapped arrays, and ours are none of those.

pub fn cuArrayGetPlane(_: Out<CUarray>, _: Arc<Array>, _: c_uint) -> Result {
    Err(CUDA_ERROR_INVALID_VALUE)
}

pub fn cuArrayGetSparseProperties(_: Out<CUDA_ARRAY_SPARSE_PROPERTIES>, _: Arc<Array>) -> Result {
    Err(CUDA_ERROR_INVALID_VALUE)
}

pub fn cuMipmappedArrayGetSparseProperties(
    _: Out<CUDA_ARRAY_SPARSE_PROPERTIES>,
    _: Arc<Mipmap>,
) -> Result {
    Err(CUDA_ERROR_INVALID_VALUE)
}

pub fn cuArrayGetMemoryRequirements(
    _: Out<CUDA_ARRAY_MEMORY_REQUIREMENTS>,
    _: Arc<Array>,
    _: &'static Device,
) -> Result {
    Err(CUDA_ERROR_INVALID_VALUE)
}

pub fn cuMipmappedArrayGetMemoryRequirements(
    _: Out<CUDA_ARRAY_MEMORY_REQUIREMENTS>,
    _: Arc<Mipmap>,
    _: &'static Device,
) -> Result {
    Err(CUDA_ERROR_INVALID_VALUE)
}

pub fn cuDeviceGetTexture1DLinearMaxWidth(
    width: Out<usize>,
    format: CUarray_format,
    channels: c_uint,
    _: &'static Device,
) -> Result {
    width.set(texture_limits::linear_width(Format::new(format, channels)?.texel_bytes()))
}

/// Bytes of an array's first row.
fn row(array: CUarray, offset: usize, size: usize) -> Result<Region> {
    Array::operand(array)?.region([offset, 0, 0], [size, 1, 1])
}

fn copy(to: Region, from: Region) -> Result {
    Transfer::new(to, from).submit(&*Stream::default()?, Completion::Synchronous)
}

pub fn cuMemcpyHtoA_v2(to: CUarray, offset: usize, from: Anywhere, size: usize) -> Result {
    copy(row(to, offset, size)?, from.region(size)?)
}

pub fn cuMemcpyDtoA_v2(to: CUarray, offset: usize, from: OnDevice, size: usize) -> Result {
    copy(row(to, offset, size)?, from.region(size)?)
}

pub fn cuMemcpyAtoH_v2(to: Anywhere, from: CUarray, offset: usize, size: usize) -> Result {
    copy(to.region(size)?, row(from, offset, size)?)
}

pub fn cuMemcpyAtoD_v2(to: OnDevice, from: CUarray, offset: usize, size: usize) -> Result {
    copy(to.region(size)?, row(from, offset, size)?)
}

pub fn cuMemcpyAtoA_v2(
    to: CUarray,
    to_offset: usize,
    from: CUarray,
    from_offset: usize,
    size: usize,
) -> Result {
    copy(row(to, to_offset, size)?, row(from, from_offset, size)?)
}

pub fn cuMemcpyHtoAAsync_v2(
    to: CUarray,
    offset: usize,
    from: Anywhere,
    size: usize,
    stream: Arc<Stream>,
) -> Result {
    let transfer = Transfer::new(row(to, offset, size)?, from.region(size)?);
    transfer.submit(&stream, Completion::Asynchronous)
}

pub fn cuMemcpyAtoHAsync_v2(
    to: Anywhere,
    from: CUarray,
    offset: usize,
    size: usize,
    stream: Arc<Stream>,
) -> Result {
    let transfer = Transfer::new(to.region(size)?, row(from, offset, size)?);
    transfer.submit(&stream, Completion::Asynchronous)
}

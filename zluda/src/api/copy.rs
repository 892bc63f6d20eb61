//! Linear, 2-D and 3-D copies.

use super::prelude::*;
use crate::context::ContextHandle;
use crate::handles::Object;
use crate::invalid_value;
use crate::memory::region::{Extent, Region, Side};
use crate::operation::{Completion, Transfer};

/// An address that the program vouches for, should it be pageable memory.
#[derive(Clone, Copy)]
pub struct Operand<const ON_DEVICE: bool>(u64);

pub type Anywhere = Operand<false>;
pub type OnDevice = Operand<true>;

macro_rules! operands {
    ($($operand:ty: $c:ty),*) => {$(
        impl super::convert::FromC<$c> for $operand {
            unsafe fn from_c(address: $c) -> Result<Self> {
                Ok(Self(address as u64))
            }
        }
    )*};
}

operands!(OnDevice: CUdeviceptr, Anywhere: CUdeviceptr, Anywhere: *const c_void, Anywhere: *mut c_void);

impl<const ON_DEVICE: bool> Operand<ON_DEVICE> {
    pub fn region(self, size: usize) -> Result<Region> {
        let side = if ON_DEVICE { Side::Device } else { Side::Any };
        // SAFETY: `from_c` was promised that the address is good for the call's size.
        unsafe { Region::linear(side, self.0, size) }
    }
}

macro_rules! linear_copies {
    ($($synchronous:ident, $asynchronous:ident: $to:ty, $from:ty;)*) => {$(
        pub fn $synchronous(to: $to, from: $from, size: usize) -> Result {
            let stream = Stream::default()?;
            Transfer::new(to.region(size)?, from.region(size)?).submit(&stream, Completion::Synchronous)
        }

        pub fn $asynchronous(to: $to, from: $from, size: usize, stream: Arc<Stream>) -> Result {
            Transfer::new(to.region(size)?, from.region(size)?).submit(&stream, Completion::Asynchronous)
        }
    )*};
}

linear_copies! {
    cuMemcpy, cuMemcpyAsync: Anywhere, Anywhere;
    cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2: OnDevice, Anywhere;
    cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2: Anywhere, OnDevice;
    cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2: OnDevice, OnDevice;
}

/// The addresses say where the memory is, so a peer copy's contexts may be null.
fn check_peers(contexts: [CUcontext; 2]) -> Result {
    contexts
        .into_iter()
        .filter(|it| !it.is_null())
        .try_for_each(|it| ContextHandle::resolve(it).map(drop))
}

/// Copies in order with the work of both sides' contexts.
fn copy_between_contexts(copy: Transfer) -> Result {
    let stream = Stream::default()?;
    let allocations = [&copy.to, &copy.from].into_iter().filter_map(|it| it.allocation.as_ref());
    for owner in allocations.filter_map(|it| it.context.upgrade()) {
        if owner.id != stream.context.id {
            owner.synchronize()?;
        }
    }
    copy.submit(&stream, Completion::Synchronous)?;
    stream.synchronize()
}

pub fn cuMemcpyPeer(
    to: OnDevice,
    to_context: CUcontext,
    from: OnDevice,
    from_context: CUcontext,
    size: usize,
) -> Result {
    check_peers([to_context, from_context])?;
    copy_between_contexts(Transfer::new(to.region(size)?, from.region(size)?))
}

pub fn cuMemcpyPeerAsync(
    to: OnDevice,
    to_context: CUcontext,
    from: OnDevice,
    from_context: CUcontext,
    size: usize,
    stream: Arc<Stream>,
) -> Result {
    check_peers([to_context, from_context])?;
    cuMemcpyDtoDAsync_v2(to, from, size, stream)
}

/// # Safety
/// Pageable memory that the description names holds the box.
unsafe fn transfer_between_peers(copy: &CUDA_MEMCPY3D_PEER) -> Result<Transfer> {
    check_peers([copy.dstContext, copy.srcContext])?;
    // SAFETY: the caller's promise. The two structures differ only in that the contexts of one are
    // the reserved pointers of the other.
    unsafe { transfer_3d(&std::mem::transmute::<CUDA_MEMCPY3D_PEER, CUDA_MEMCPY3D>(*copy)) }
}

pub unsafe fn cuMemcpy3DPeer(copy: &CUDA_MEMCPY3D_PEER) -> Result {
    // SAFETY: the program describes its own memory.
    copy_between_contexts(unsafe { transfer_between_peers(copy) }?)
}

pub unsafe fn cuMemcpy3DPeerAsync(copy: &CUDA_MEMCPY3D_PEER, stream: Arc<Stream>) -> Result {
    // SAFETY: the program describes its own memory.
    unsafe { transfer_between_peers(copy) }?.submit(&stream, Completion::Asynchronous)
}

/// One side of a 2-D or 3-D copy, as the program describes it.
struct Endpoint {
    memory_type: CUmemorytype,
    host: *const c_void,
    device: CUdeviceptr,
    array: CUarray,
    /// Bytes, rows and slices.
    origin: [usize; 3],
    pitch: usize,
    /// The rows in a slice.
    height: usize,
}

impl Endpoint {
    /// # Safety
    /// Pageable memory that the endpoint names holds the box.
    unsafe fn region(&self, extent: Extent) -> Result<Region> {
        let (side, base) = match self.memory_type {
            CU_MEMORYTYPE_HOST => (Side::Any, self.host as u64),
            CU_MEMORYTYPE_DEVICE => (Side::Device, self.device),
            CU_MEMORYTYPE_UNIFIED => (Side::Any, self.device),
            CU_MEMORYTYPE_ARRAY => {
                return crate::texture::Array::operand(self.array)?.region(self.origin, extent);
            }
            _ => return Err(invalid_value()),
        };
        let [x, y, z] = self.origin;
        let or_packed = |given: usize, packed: usize| if given == 0 { packed } else { given };
        let pitch = or_packed(self.pitch, x.saturating_add(extent[0]));
        let height = or_packed(self.height, y.saturating_add(extent[1]));
        // A lone row, or a lone slice, may start anywhere.
        let [width, rows, slices] = extent;
        let rows_fit = pitch >= width.saturating_add(if rows > 1 || slices > 1 { x } else { 0 });
        require!(
            extent.contains(&0) || rows_fit && (slices == 1 || height >= rows.saturating_add(y)),
        )?;
        let slice_pitch = pitch.saturating_mul(height);
        let offset =
            x.saturating_add(y.saturating_mul(pitch)).saturating_add(z.saturating_mul(slice_pitch));
        require!(base != 0 || extent.contains(&0))?;
        // SAFETY: the caller's promise.
        unsafe {
            Region::new(side, base.saturating_add(offset as u64), [pitch, slice_pitch], extent)
        }
    }
}

/// # Safety
/// Pageable memory that the description names holds the box.
pub unsafe fn transfer_3d(it: &CUDA_MEMCPY3D) -> Result<Transfer> {
    let to = Endpoint {
        memory_type: it.dstMemoryType,
        host: it.dstHost,
        device: it.dstDevice,
        array: it.dstArray,
        origin: [it.dstXInBytes, it.dstY, it.dstZ],
        pitch: it.dstPitch,
        height: it.dstHeight,
    };
    let from = Endpoint {
        memory_type: it.srcMemoryType,
        host: it.srcHost,
        device: it.srcDevice,
        array: it.srcArray,
        origin: [it.srcXInBytes, it.srcY, it.srcZ],
        pitch: it.srcPitch,
        height: it.srcHeight,
    };
    let extent = [it.WidthInBytes, it.Height, it.Depth];
    // SAFETY: the caller's promise.
    unsafe { Ok(Transfer::new(to.region(extent)?, from.region(extent)?)) }
}

fn as_3d(it: &CUDA_MEMCPY2D) -> CUDA_MEMCPY3D {
    CUDA_MEMCPY3D {
        srcXInBytes: it.srcXInBytes,
        srcY: it.srcY,
        srcMemoryType: it.srcMemoryType,
        srcHost: it.srcHost,
        srcDevice: it.srcDevice,
        srcArray: it.srcArray,
        srcPitch: it.srcPitch,
        dstXInBytes: it.dstXInBytes,
        dstY: it.dstY,
        dstMemoryType: it.dstMemoryType,
        dstHost: it.dstHost,
        dstDevice: it.dstDevice,
        dstArray: it.dstArray,
        dstPitch: it.dstPitch,
        WidthInBytes: it.WidthInBytes,
        Height: it.Height,
        Depth: 1,
        ..Default::default()
    }
}

pub unsafe fn cuMemcpy3D_v2(copy: &CUDA_MEMCPY3D) -> Result {
    let stream = Stream::default()?;
    // SAFETY: the program describes its own memory.
    unsafe { transfer_3d(copy) }?.submit(&stream, Completion::Synchronous)
}

pub unsafe fn cuMemcpy3DAsync_v2(copy: &CUDA_MEMCPY3D, stream: Arc<Stream>) -> Result {
    // SAFETY: the program describes its own memory.
    unsafe { transfer_3d(copy) }?.submit(&stream, Completion::Asynchronous)
}

pub unsafe fn cuMemcpy2D_v2(copy: &CUDA_MEMCPY2D) -> Result {
    // SAFETY: the program describes its own memory.
    unsafe { cuMemcpy3D_v2(&as_3d(copy)) }
}

pub unsafe fn cuMemcpy2DAsync_v2(copy: &CUDA_MEMCPY2D, stream: Arc<Stream>) -> Result {
    // SAFETY: the program describes its own memory.
    unsafe { cuMemcpy3DAsync_v2(&as_3d(copy), stream) }
}

pub use cuMemcpy2D_v2 as cuMemcpy2DUnaligned_v2;

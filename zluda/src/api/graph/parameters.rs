//! Turns the C descriptions of nodes into work, and back.

use std::ptr::null_mut;

use crate::api::convert::FromC;
use crate::api::prelude::*;
use crate::api::{copy, launch, stream};
use crate::context::{ContextHandle, current};
use crate::graph::Work;
use crate::graph::work::OpaqueCopy;
use crate::handles::Handle;
use crate::memory::region::Region;
use crate::module::function::Function;
use crate::module::library;
use crate::operation::{Fill, Launch, Operation, Shape, StreamMemOps};
use crate::stream::Event;

pub trait Parameters: Sized {
    /// # Safety
    /// The pointers in the description are as CUDA specifies them.
    unsafe fn work(&self) -> Result<Work>;

    /// Absent for work of another type.
    fn of(work: &Work) -> Option<Self>;
}

/// The context that a description names, which may be null for the current one.
pub fn context(handle: CUcontext) -> Result<Arc<Context>> {
    let context = current::slot_or(handle)?.context()?;
    context.check().map(|()| context)
}

/// Copies and fills run in the stream that launches them, so their context only has to exist.
pub fn check_context(handle: CUcontext) -> Result {
    if handle.is_null() { Ok(()) } else { handles::get::<ContextHandle>(handle.into()).map(drop) }
}

/// Copies the fields that the versions of a kernel's description share.
macro_rules! kernel_as {
    ($version:ident, $it:expr, $($rest:tt)*) => {
        $version {
            func: $it.func,
            gridDimX: $it.gridDimX,
            gridDimY: $it.gridDimY,
            gridDimZ: $it.gridDimZ,
            blockDimX: $it.blockDimX,
            blockDimY: $it.blockDimY,
            blockDimZ: $it.blockDimZ,
            sharedMemBytes: $it.sharedMemBytes,
            kernelParams: $it.kernelParams,
            extra: $it.extra,
            $($rest)*
        }
    };
}

impl Parameters for CUDA_KERNEL_NODE_PARAMS {
    unsafe fn work(&self) -> Result<Work> {
        let named = if self.func.is_null() { self.kern.into() } else { Handle::from(self.func) };
        let function = handles::get::<Function>(named)
            .or_else(|_| handles::get::<library::Kernel>(named)?.function(&context(self.ctx)?))?;
        let shape = Shape {
            grid: [self.gridDimX, self.gridDimY, self.gridDimZ],
            block: [self.blockDimX, self.blockDimY, self.blockDimZ],
            shared_bytes: self.sharedMemBytes,
        };
        // SAFETY: the caller's promise.
        let arguments =
            unsafe { launch::pack(function.code.kernel(), self.kernelParams, self.extra) }?;
        Ok(Operation::Launch(Launch::new(function, shape, arguments, false)?).into())
    }

    fn of(work: &Work) -> Option<Self> {
        let Work::Kernel(kernel) = work else { return None };
        let Launch { function, shape: Shape { grid, block, shared_bytes }, .. } = &kernel.launch;
        Some(Self {
            func: function.handle.raw(),
            gridDimX: grid[0],
            gridDimY: grid[1],
            gridDimZ: grid[2],
            blockDimX: block[0],
            blockDimY: block[1],
            blockDimZ: block[2],
            sharedMemBytes: *shared_bytes,
            kernelParams: kernel.argument_pointers(),
            extra: null_mut(),
            kern: function.kernel.get().map_or(null_mut(), |kernel| kernel.raw()),
            ctx: function.context.handle.raw(),
        })
    }
}

impl Parameters for CUDA_KERNEL_NODE_PARAMS_v1 {
    unsafe fn work(&self) -> Result<Work> {
        // SAFETY: the caller's promise.
        unsafe {
            kernel_as!(CUDA_KERNEL_NODE_PARAMS, self, kern: null_mut(), ctx: null_mut()).work()
        }
    }

    fn of(work: &Work) -> Option<Self> {
        CUDA_KERNEL_NODE_PARAMS::of(work).map(|it| kernel_as!(Self, it,))
    }
}

impl Parameters for CUDA_KERNEL_NODE_PARAMS_v3 {
    unsafe fn work(&self) -> Result<Work> {
        // SAFETY: the caller's promise.
        unsafe { kernel_as!(CUDA_KERNEL_NODE_PARAMS, self, kern: self.kern, ctx: self.ctx).work() }
    }

    fn of(work: &Work) -> Option<Self> {
        CUDA_KERNEL_NODE_PARAMS::of(work).map(|it| kernel_as!(Self, it, kern: it.kern, ctx: it.ctx))
    }
}

impl Parameters for CUDA_MEMCPY3D {
    unsafe fn work(&self) -> Result<Work> {
        // SAFETY: the caller's promise.
        let transfer = unsafe { copy::transfer_3d(self) }?;
        require!(!transfer.to.is_empty())?;
        Ok(Work::Copy(transfer, Some(Box::new(OpaqueCopy(*self)))))
    }

    fn of(work: &Work) -> Option<Self> {
        let Work::Copy(transfer, given) = work else { return None };
        let side = |region: &Region| {
            let [pitch, slice] = region.pitches;
            let height = slice.checked_div(pitch).unwrap_or(0);
            if region.allocation.as_ref().is_none_or(|it| it.is_on_host()) {
                (CU_MEMORYTYPE_HOST, region.address as *mut c_void, 0, pitch, height)
            } else {
                (CU_MEMORYTYPE_DEVICE, null_mut(), region.address, pitch, height)
            }
        };
        let mut it = Self::default();
        (it.dstMemoryType, it.dstHost, it.dstDevice, it.dstPitch, it.dstHeight) =
            side(&transfer.to);
        (it.srcMemoryType, it.srcHost, it.srcDevice, it.srcPitch, it.srcHeight) =
            side(&transfer.from);
        [it.WidthInBytes, it.Height, it.Depth] = transfer.to.extent;
        Some(given.as_ref().map_or(it, |given| given.0))
    }
}

impl Parameters for CUDA_MEMSET_NODE_PARAMS {
    unsafe fn work(&self) -> Result<Work> {
        require!(matches!(self.elementSize, 1 | 2 | 4))?;
        let pattern = &self.value.to_le_bytes()[..self.elementSize as usize];
        let fill = crate::api::fill::fill(self.dst, self.pitch, pattern, self.width, self.height)?;
        require!(!fill.to.is_empty())?;
        Ok(Work::Fill(fill))
    }

    fn of(work: &Work) -> Option<Self> {
        let Work::Fill(Fill { to, pattern, .. }) = work else { return None };
        Some(Self {
            dst: to.address,
            pitch: to.pitches[0],
            value: pattern.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte)),
            elementSize: pattern.len() as u32,
            width: to.extent[0] / pattern.len(),
            height: to.extent[1],
        })
    }
}

impl Parameters for CUDA_HOST_NODE_PARAMS {
    unsafe fn work(&self) -> Result<Work> {
        // SAFETY: the caller's promise.
        unsafe { stream::host_function(self.fn_, self.userData) }
    }

    fn of(work: &Work) -> Option<Self> {
        if let Work::Host(_, given) = work { Some(given.0) } else { None }
    }
}

impl Parameters for CUDA_BATCH_MEM_OP_NODE_PARAMS {
    unsafe fn work(&self) -> Result<Work> {
        require!(self.flags == 0)?;
        // SAFETY: the caller's promise.
        let batch = unsafe { <Array<_>>::from_c(self.paramArray)?.read(self.count as usize) }?;
        Ok(Work::MemOps(StreamMemOps::new(&context(self.ctx)?, batch)?))
    }

    fn of(work: &Work) -> Option<Self> {
        let Work::MemOps(words) = work else { return None };
        Some(Self {
            ctx: words.context.upgrade().map_or(Handle::NULL, |it| it.handle).raw(),
            count: words.batch.len() as u32,
            paramArray: words.batch.as_ptr().cast_mut(),
            flags: 0,
        })
    }
}

/// Nodes refuse a bad event with another error than streams do.
pub fn event(handle: CUevent) -> Result<Arc<Event>> {
    handles::get(handle.into()).map_err(|_| CUDA_ERROR_INVALID_VALUE)
}

//! Kernel launches, in each of their styles.

use super::convert::FromC;
use super::prelude::*;
use crate::handles::Object;
use crate::invalid_value;
use crate::module::function::Function;
use crate::operation::{Launch, Operation, Parameters, Shape};
use crate::stream::Event;

/// The most bytes that `cuParamSetv` and its kin can address.
const LEGACY_PARAMETER_BYTES: usize = 4096;

/// Packs a kernel's arguments, given either as one pointer each or as a buffer among the `extra`.
///
/// # Safety
/// Each list is null or as CUDA specifies it for this kernel.
pub unsafe fn pack(
    kernel: &ptx::Kernel,
    pointers: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result<Parameters> {
    let mut packed = Parameters::from_elem(0, kernel.parameter_bytes as usize);
    // SAFETY: the caller's promise.
    unsafe {
        let bytes = |start: *mut c_void, size| <Array<u8>>::from_c(start.cast::<u8>())?.read(size);
        let has_extra = !extra.is_null() && (*extra).addr() != CU_LAUNCH_PARAM_END_AS_INT as usize;
        require!(pointers.is_null() || !has_extra)?;
        if !has_extra {
            let pointers = <Array<_>>::from_c(pointers)?.read(kernel.parameters.len())?;
            for (parameter, &pointer) in kernel.parameters.iter().zip(pointers) {
                let (offset, size) = (parameter.offset as usize, parameter.size as usize);
                packed[offset..][..size].copy_from_slice(bytes(pointer, size)?);
            }
        } else {
            let (buffer, size) = find_buffer(extra)?;
            // Callers leave out the padding at the end of the last parameter.
            require!(kernel.parameters.last().is_none_or(|last| size > last.offset as usize))?;
            let size = size.min(packed.len());
            packed[..size].copy_from_slice(bytes(buffer, size)?);
        }
    }
    Ok(packed)
}

/// # Safety
/// `extra` lists names and values up to an end mark.
unsafe fn find_buffer(mut extra: *mut *mut c_void) -> Result<(*mut c_void, usize)> {
    let (mut buffer, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the caller's promise.
    unsafe {
        loop {
            match u32::try_from((*extra).addr()) {
                Ok(CU_LAUNCH_PARAM_END_AS_INT) => return Ok((buffer, size)),
                Ok(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) => buffer = *extra.add(1),
                Ok(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) => {
                    size = *<&usize>::from_c((*extra.add(1)).cast_const().cast::<usize>())?;
                }
                _ => return Err(invalid_value()),
            }
            extra = extra.add(2);
        }
    }
}

/// # Safety
/// As for [`pack`].
unsafe fn launch(
    function: CUfunction,
    shape: Shape,
    stream: &Stream,
    [pointers, extra]: [*mut *mut c_void; 2],
    cooperative: bool,
) -> Result {
    let checked = Function::resolve_in(function, &stream.context).and_then(|function| {
        // SAFETY: the caller's promise.
        let parameters = unsafe { pack(function.code.kernel(), pointers, extra) }?;
        Launch::new(function, shape, parameters, cooperative)
    });
    let launch = checked.inspect_err(|_| _ = stream.invalidate_capture())?;
    if launch.waited_for_build {
        stream.discount_build()?;
    }
    stream.submit(Operation::Launch(launch))
}

pub unsafe fn cuLaunchKernel(
    function: CUfunction,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    shared_bytes: c_uint,
    stream: Arc<Stream>,
    pointers: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result {
    let shape =
        Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared_bytes };
    // SAFETY: the program gives the kernel's arguments.
    unsafe { launch(function, shape, &stream, [pointers, extra], false) }
}

pub unsafe fn cuLaunchCooperativeKernel(
    function: CUfunction,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    shared_bytes: c_uint,
    stream: Arc<Stream>,
    pointers: *mut *mut c_void,
) -> Result {
    let shape =
        Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared_bytes };
    // SAFETY: the program gives the kernel's arguments.
    unsafe { launch(function, shape, &stream, [pointers, std::ptr::null_mut()], true) }
}

/// What the attributes of a launch ask for. Hints are dropped.
#[derive(Default)]
struct LaunchAttributes {
    cooperative: bool,
    /// They may complete once every block has started, and do so when the kernel ends.
    events: Vec<Arc<Event>>,
}

impl LaunchAttributes {
    /// # Safety
    /// Each id tells which field of its value is set.
    unsafe fn of(attributes: &[CUlaunchAttribute]) -> Result<Self> {
        let mut demands = Self::default();
        for CUlaunchAttribute { id, value, .. } in attributes {
            // SAFETY: the caller's promise.
            unsafe {
                match *id {
                    CU_LAUNCH_ATTRIBUTE_COOPERATIVE => demands.cooperative = value.cooperative != 0,
                    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT => {
                        demands.events.push(Event::resolve(value.programmaticEvent.event)?);
                    }
                    CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => {
                        demands.events.push(Event::resolve(value.launchCompletionEvent.event)?);
                    }
                    CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
                        if value.clusterDim.x | value.clusterDim.y | value.clusterDim.z > 1 =>
                    {
                        log::warn!("clusters of more than one block are not supported");
                        return Err(CUDA_ERROR_INVALID_CLUSTER_SIZE);
                    }
                    CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE
                        if value.deviceUpdatableKernelNode.deviceUpdatable != 0 =>
                    {
                        log::warn!("kernel nodes that device code updates are not supported");
                        return Err(CUDA_ERROR_NOT_SUPPORTED);
                    }
                    _ => require!(id.name().is_some() && *id != CU_LAUNCH_ATTRIBUTE_MAX)?,
                }
            }
        }
        Ok(demands)
    }
}

pub unsafe fn cuLaunchKernelEx(
    config: &CUlaunchConfig,
    function: CUfunction,
    pointers: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result {
    let stream = Stream::resolve(config.hStream)?;
    let shape = Shape {
        grid: [config.gridDimX, config.gridDimY, config.gridDimZ],
        block: [config.blockDimX, config.blockDimY, config.blockDimZ],
        shared_bytes: config.sharedMemBytes,
    };
    // SAFETY: the program gives the number of attributes, and the kernel's arguments.
    unsafe {
        let attributes = <Array<_>>::from_c(config.attrs)?.read(config.numAttrs as usize)?;
        let demands = LaunchAttributes::of(attributes)?;
        launch(function, shape, &stream, [pointers, extra], demands.cooperative)?;
        demands.events.iter().try_for_each(|event| event.record(&stream))
    }
}

/// No grid spans devices, as their attributes say. A list of one is an ordinary cooperative launch.
pub unsafe fn cuLaunchCooperativeKernelMultiDevice(
    launches: &mut CUDA_LAUNCH_PARAMS,
    count: c_uint,
    flags: c_uint,
) -> Result {
    let known = CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_PRE_LAUNCH_SYNC
        | CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_POST_LAUNCH_SYNC;
    require!(count > 0 && flags & !known == 0)?;
    if count > 1 {
        return Err(CUDA_ERROR_NOT_SUPPORTED);
    }
    let it = *launches;
    let shape = Shape {
        grid: [it.gridDimX, it.gridDimY, it.gridDimZ],
        block: [it.blockDimX, it.blockDimY, it.blockDimZ],
        shared_bytes: it.sharedMemBytes,
    };
    let stream = Stream::resolve(it.hStream)?;
    // SAFETY: the program gives the kernel's arguments.
    unsafe { launch(it.function, shape, &stream, [it.kernelParams, std::ptr::null_mut()], true) }
}

fn positive(size: c_int) -> Result<u32> {
    require!(size > 0).map(|()| size as u32)
}

pub fn cuFuncSetBlockShape(function: Arc<Function>, x: c_int, y: c_int, z: c_int) -> Result {
    let block = [positive(x)?, positive(y)?, positive(z)?];
    require!(block.into_iter().fold(1, u32::saturating_mul) <= function.code.max_threads())?;
    function.legacy.lock().block = Some(block);
    Ok(())
}

pub fn cuFuncSetSharedSize(function: Arc<Function>, bytes: c_uint) -> Result {
    function.legacy.lock().shared_bytes = bytes;
    Ok(())
}

/// The kernel's own declaration decides how many bytes are passed.
pub fn cuParamSetSize(_: Arc<Function>, bytes: c_uint) -> Result {
    require!(bytes as usize <= LEGACY_PARAMETER_BYTES)
}

fn set_parameter(function: &Function, offset: c_int, bytes: &[u8]) -> Result {
    let start = usize::try_from(offset).map_err(|_| CUDA_ERROR_INVALID_VALUE)?;
    let end = start + bytes.len();
    require!(end <= LEGACY_PARAMETER_BYTES)?;
    let parameters = &mut function.legacy.lock().parameters;
    parameters.resize(parameters.len().max(end), 0);
    parameters[start..end].copy_from_slice(bytes);
    Ok(())
}

pub fn cuParamSeti(function: Arc<Function>, offset: c_int, value: c_uint) -> Result {
    set_parameter(&function, offset, &value.to_le_bytes())
}

pub fn cuParamSetf(function: Arc<Function>, offset: c_int, value: f32) -> Result {
    set_parameter(&function, offset, &value.to_le_bytes())
}

pub unsafe fn cuParamSetv(
    function: Arc<Function>,
    offset: c_int,
    data: *mut c_void,
    size: c_uint,
) -> Result {
    // SAFETY: the program gives the data's size.
    set_parameter(&function, offset, unsafe {
        <Array<u8>>::from_c(data.cast::<u8>())?.read(size as usize)
    }?)
}

pub fn cuLaunchGridAsync(
    function: CUfunction,
    width: c_int,
    height: c_int,
    stream: Arc<Stream>,
) -> Result {
    let function = Function::resolve_in(function, &stream.context)?;
    let legacy = function.legacy.lock();
    let grid = [positive(width)?, positive(height)?, 1];
    let shape =
        Shape { grid, block: legacy.block.unwrap_or([1; 3]), shared_bytes: legacy.shared_bytes };
    let mut parameters = Parameters::from_slice(&legacy.parameters);
    drop(legacy);
    parameters.resize(function.code.parameter_bytes(), 0);
    stream.submit(Operation::Launch(Launch::new(function, shape, parameters, false)?))
}

pub fn cuLaunchGrid(function: CUfunction, width: c_int, height: c_int) -> Result {
    cuLaunchGridAsync(function, width, height, Stream::default()?)
}

pub fn cuLaunch(function: CUfunction) -> Result {
    cuLaunchGrid(function, 1, 1)
}

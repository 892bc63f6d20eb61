//! Where a call's work goes: a stream of the current context.

use std::cell::Cell;
use std::ptr;
use std::sync::OnceLock;

use ext::cuda::*;
use ext::libraries::Traits;

use crate::driver::{cuda, driver};
use crate::{Error, FromC, Kind, Pointer, Result, Type, round_up};

const MAX_DEVICES: usize = 64;
/// The pool keeps this much between calls.
const KEPT_BYTES: u64 = 256 << 20;
const ALIGNMENT: i64 = 256;
/// An allocation absorbs an overrun of this size, as NVIDIA's do.
const SLACK_BYTES: i64 = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stream(usize);

impl Stream {
    pub fn raw(self) -> CUstream {
        ptr::without_provenance_mut(self.0)
    }
}

impl FromC<CUstream> for Stream {
    unsafe fn from_c(stream: CUstream) -> Result<Self> {
        Ok(Self(stream.addr()))
    }
}

/// What a library's handle remembers of where its work goes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Binding {
    /// Its primary context serves a thread that has none.
    pub device: CUdevice,
    pub stream: Stream,
    /// The address and size of memory that the program lends to each call.
    pub workspace: (u64, i64),
}

impl Binding {
    /// For the current context. Without one, this starts the driver and the first device's primary context.
    pub fn new() -> Result<Self> {
        Ok(Self { device: Self::default().queue()?.ordinal, ..Self::default() })
    }

    pub fn queue(&self) -> Result<Queue> {
        let (mut context, mut ordinal) = (ptr::null_mut(), 0);
        // SAFETY: each pointer is valid for one write.
        unsafe {
            if cuda!(cuCtxGetCurrent(&mut context)).is_err() || context.is_null() {
                cuda!(cuInit(0))?;
                cuda!(cuDevicePrimaryCtxRetain(&mut context, self.device))?;
                cuda!(cuCtxSetCurrent(context))?;
            }
            cuda!(cuCtxGetDevice(&mut ordinal))?;
        }
        let device = Device::of(ordinal)?;
        let (stream, workspace) = (self.stream, Cell::new(self.workspace));
        Ok(Queue { ordinal, traits: device.traits, device, stream, workspace })
    }
}

struct Device {
    traits: Traits,
    reaches_pageable_memory: bool,
    pool: OnceLock<usize>,
}

impl Device {
    fn of(ordinal: CUdevice) -> Result<&'static Self> {
        static DEVICES: [OnceLock<Device>; MAX_DEVICES] = [const { OnceLock::new() }; MAX_DEVICES];
        let place = DEVICES.get(ordinal as usize).ok_or(Error::unsupported("too many devices"))?;
        if let Some(device) = place.get() {
            return Ok(device);
        }
        let (mut traits, mut pageable) = (Traits::default(), 0);
        // SAFETY: each pointer is valid for one write.
        unsafe {
            cuda!(cuDeviceGetAttribute(
                &mut pageable,
                CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
                ordinal
            ))?;
            match (driver()?.services.describe)(&mut traits, ordinal) {
                CUDA_SUCCESS => {}
                code => return Err(Error::of_driver("the device's description", code)),
            }
        }
        let reaches_pageable_memory = pageable != 0;
        Ok(place.get_or_init(|| Self { traits, reaches_pageable_memory, pool: OnceLock::new() }))
    }
}

/// It lasts for one call.
pub struct Queue {
    pub ordinal: CUdevice,
    pub traits: Traits,
    pub stream: Stream,
    device: &'static Device,
    /// What is left of the program's workspace.
    workspace: Cell<(u64, i64)>,
}

impl Queue {
    pub fn is_cpu(&self) -> bool {
        self.traits.vector_bytes != 0
    }

    pub fn device_count() -> Result<i32> {
        let mut count = 0;
        // SAFETY: the pointer is valid for one write.
        unsafe { cuda!(cuInit(0)).and(cuda!(cuDeviceGetCount(&mut count))) }.map(|()| count)
    }

    /// Refuses memory that a kernel would fault on, which on a CPU would end the program.
    pub fn check(&self, what: &str, address: u64, bytes: i64) -> Result {
        let last = address.wrapping_add_signed((bytes - 1 - SLACK_BYTES).max(0));
        if bytes <= 0 || self.reaches(address)? && (last == address || self.reaches(last)?) {
            return Ok(());
        }
        let problem =
            format!("{what} is not in the device's memory: {bytes} bytes at {address:#x}");
        Err(Error::new(Kind::ExecutionFailed, problem))
    }

    pub fn check_array(&self, what: &str, pointer: Pointer, length: i64) -> Result {
        self.check(what, pointer.address, length.saturating_mul(pointer.ty.bytes()))
    }

    fn reaches(&self, address: u64) -> Result<bool> {
        let mut kind: c_uint = 0;
        let (name, answer) = (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut kind).cast());
        // SAFETY: there is one attribute, and room for its answer.
        unsafe { cuda!(cuPointerGetAttributes(1, &name, &answer, address)) }?;
        Ok(kind != 0 || self.device.reaches_pageable_memory && address > u64::from(u16::MAX))
    }

    /// Either side may be on the host. The call returns once pageable memory is done with.
    ///
    /// # Safety
    /// An address on the host is valid for so many bytes.
    pub unsafe fn copy_any(&self, to: u64, from: u64, bytes: i64) -> Result {
        // SAFETY: the caller's promise.
        unsafe { cuda!(cuMemcpyAsync(to, from, bytes as usize, self.stream.raw())) }
    }

    pub fn copy(&self, to: u64, from: u64, bytes: i64) -> Result {
        self.check("the source", from, bytes)?;
        self.check("the destination", to, bytes)?;
        // SAFETY: both ranges are the device's.
        unsafe { self.copy_any(to, from, bytes) }
    }

    /// Each side is an address and a pitch.
    ///
    /// # Safety
    /// As for [`Self::copy_any`].
    pub unsafe fn copy_rows(
        &self,
        to: (u64, i64),
        from: (u64, i64),
        bytes: i64,
        rows: i64,
    ) -> Result {
        let copy = CUDA_MEMCPY2D {
            srcMemoryType: CU_MEMORYTYPE_UNIFIED,
            srcDevice: from.0,
            srcPitch: from.1 as usize,
            dstMemoryType: CU_MEMORYTYPE_UNIFIED,
            dstDevice: to.0,
            dstPitch: to.1 as usize,
            WidthInBytes: bytes as usize,
            Height: rows as usize,
            ..Default::default()
        };
        // SAFETY: the caller's promise.
        unsafe { cuda!(cuMemcpy2DAsync_v2(&copy, self.stream.raw())) }
    }

    pub fn clear(&self, address: u64, bytes: i64) -> Result {
        // SAFETY: the driver checks the range.
        unsafe { cuda!(cuMemsetD8Async(address, 0, bytes as usize, self.stream.raw())) }
    }

    pub fn wait(&self) -> Result {
        // SAFETY: the driver checks the handle.
        unsafe { cuda!(cuStreamSynchronize(self.stream.raw())) }
    }

    /// Makes later work wait for what the other stream holds now.
    pub fn follow(&self, other: &Self) -> Result {
        if self.stream == other.stream {
            return Ok(());
        }
        let mut event = ptr::null_mut();
        // SAFETY: the pointer is valid for one write, and the driver checks the handles.
        unsafe {
            cuda!(cuEventCreate(&mut event, CU_EVENT_DISABLE_TIMING.0))?;
            let followed = cuda!(cuEventRecord(event, other.stream.raw()))
                .and_then(|()| cuda!(cuStreamWaitEvent(self.stream.raw(), event, 0)));
            followed.and(cuda!(cuEventDestroy_v2(event)))
        }
    }

    /// Copies from the device, and waits.
    ///
    /// # Safety
    /// `to` is null, or valid for so many bytes.
    pub unsafe fn fetch(&self, to: u64, from: u64, bytes: i64) -> Result {
        crate::require!(to != 0);
        // SAFETY: the caller's promise.
        unsafe { self.copy_any(to, from, bytes) }?;
        self.wait()
    }

    /// Lets work write one value to the device. If it belongs on the host, it is then waited for.
    ///
    /// # Safety
    /// A result on the host is null, or valid for one write.
    pub unsafe fn answer(
        &self,
        result: Pointer,
        is_on_device: bool,
        work: impl FnOnce(Pointer) -> Result,
    ) -> Result {
        crate::require!(!result.is_null());
        if is_on_device {
            return work(result);
        }
        let scratch = self.scratch(result.ty, 1)?;
        work(scratch.pointer)?;
        // SAFETY: the caller's promise.
        unsafe { self.fetch(result.address, scratch.pointer.address, result.ty.bytes()) }
    }

    /// Memory for the work that is queued while the result lasts.
    pub fn scratch(&self, ty: Type, elements: i64) -> Result<Scratch<'_>> {
        let too_much = || Error::new(Kind::OutOfMemory, "the temporary memory would be too large");
        let bytes =
            elements.checked_mul(ty.bytes()).filter(|&it| it < 1 << 60).ok_or_else(too_much)?;
        let bytes = round_up(bytes.max(1), ALIGNMENT);
        let (start, room) = self.workspace.get();
        let taken = round_up(start as i64, ALIGNMENT) - start as i64 + bytes;
        if start != 0 && taken <= room {
            self.workspace.set((start + taken as u64, room - taken));
            let pointer = Pointer::new(start + (taken - bytes) as u64, ty);
            return Ok(Scratch { pointer, queue: self, lent: Some((start, taken)) });
        }
        let (mut address, pool) = (0, self.pool()?);
        // SAFETY: the pointer is valid for one write.
        unsafe {
            cuda!(cuMemAllocFromPoolAsync(&mut address, bytes as usize, pool, self.stream.raw()))
        }?;
        Ok(Scratch { pointer: Pointer::new(address, ty), queue: self, lent: None })
    }

    /// A pool of our own leaves the settings and statistics of the program's alone.
    fn pool(&self) -> Result<CUmemoryPool> {
        if let Some(&pool) = self.device.pool.get() {
            return Ok(ptr::without_provenance_mut(pool));
        }
        let mut properties =
            CUmemPoolProps { allocType: CU_MEM_ALLOCATION_TYPE_PINNED, ..Default::default() };
        properties.location = device_location(self.ordinal);
        let mut pool = ptr::null_mut();
        // SAFETY: the pointers are valid, and the attribute is a 64-bit integer.
        despite_capture(|| unsafe {
            cuda!(cuMemPoolCreate(&mut pool, &properties))?;
            cuda!(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &KEPT_BYTES))
        })?;
        Ok(ptr::without_provenance_mut(*self.device.pool.get_or_init(|| pool.addr())))
    }
}

fn device_location(ordinal: CUdevice) -> CUmemLocation {
    let mut location = CUmemLocation { type_: CU_MEM_LOCATION_TYPE_DEVICE, ..Default::default() };
    location.__bindgen_anon_1.id = ordinal;
    location
}

/// Makes calls that an open capture would otherwise forbid.
pub(crate) fn despite_capture<T>(calls: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the pointer is valid.
    let mut exchange = || unsafe { cuda!(cuThreadExchangeStreamCaptureMode(&mut mode)) };
    exchange()?;
    let outcome = calls();
    exchange().and(outcome)
}

/// It is given back in the order of the stream.
pub struct Scratch<'a> {
    pub pointer: Pointer,
    queue: &'a Queue,
    /// Its part of the program's workspace.
    lent: Option<(u64, i64)>,
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        let (next, room) = self.queue.workspace.get();
        match self.lent {
            Some((start, taken)) if start + taken as u64 == next => {
                self.queue.workspace.set((start, room + taken));
            }
            Some(_) => {}
            None => {
                let (address, stream) = (self.pointer.address, self.queue.stream.raw());
                // SAFETY: the block is ours. Only a failed context refuses it, and the program hears of that.
                _ = unsafe { cuda!(cuMemFreeAsync(address, stream)) };
            }
        }
    }
}

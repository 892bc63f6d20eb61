//! Turns C arguments into checked values.

use std::ffi::CStr;
use std::ptr::NonNull;
use std::sync::Arc;

use ext::cuda::*;

use crate::device::Device;
use crate::handles::Object;
use crate::{Result, require};

/// A type that an entry point may take in place of the C type `C`.
pub trait FromC<C>: Sized {
    /// # Safety
    /// A pointer other than a handle is null, or valid for the result's use until the call returns.
    unsafe fn from_c(argument: C) -> Result<Self>;
}

impl<C> FromC<C> for C {
    unsafe fn from_c(argument: C) -> Result<Self> {
        Ok(argument)
    }
}

impl<T: Object> FromC<*mut T::Opaque> for Arc<T> {
    unsafe fn from_c(handle: *mut T::Opaque) -> Result<Self> {
        T::resolve(handle)
    }
}

/// The object of a handle for which null is an invalid value rather than an invalid handle.
pub struct Given<T>(pub Arc<T>);

impl<T: Object> FromC<*mut T::Opaque> for Given<T> {
    unsafe fn from_c(handle: *mut T::Opaque) -> Result<Self> {
        require!(!handle.is_null())?;
        T::resolve(handle).map(Self)
    }
}

impl FromC<CUdevice> for &'static Device {
    unsafe fn from_c(ordinal: CUdevice) -> Result<Self> {
        crate::device::get(ordinal)
    }
}

impl<T> FromC<*const T> for &T {
    unsafe fn from_c(pointer: *const T) -> Result<Self> {
        require!(pointer.is_aligned())?;
        // SAFETY: the caller's promise.
        unsafe { pointer.as_ref() }.ok_or(CUDA_ERROR_INVALID_VALUE)
    }
}

impl<T> FromC<*mut T> for &T {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::from_c(pointer.cast_const()) }
    }
}

impl<T> FromC<*mut T> for &mut T {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        require!(pointer.is_aligned())?;
        // SAFETY: the caller's promise.
        unsafe { pointer.as_mut() }.ok_or(CUDA_ERROR_INVALID_VALUE)
    }
}

impl<T> FromC<*mut T> for Option<&mut T> {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        require!(pointer.is_aligned())?;
        // SAFETY: the caller's promise.
        Ok(unsafe { pointer.as_mut() })
    }
}

impl FromC<*const c_char> for &CStr {
    unsafe fn from_c(pointer: *const c_char) -> Result<Self> {
        require!(!pointer.is_null())?;
        // SAFETY: the caller's promise.
        Ok(unsafe { CStr::from_ptr(pointer) })
    }
}

/// The name of something in a module. No such name is outside UTF-8.
impl FromC<*const c_char> for &str {
    unsafe fn from_c(pointer: *const c_char) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { <&CStr>::from_c(pointer) }?.to_str().map_err(|_| CUDA_ERROR_NOT_FOUND)
    }
}

/// Where a result goes. `Option<Out<T>>` is one that the program need not ask for.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    /// Returns success, so that it can end an entry point.
    pub fn set(self, value: T) -> Result {
        // SAFETY: `from_c` was promised that the pointer is valid.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    pub fn set_optional(out: Option<Self>, value: T) -> Result {
        out.map_or(Ok(()), |out| out.set(value))
    }
}

impl<T> FromC<*mut T> for Out<T> {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        NonNull::new(pointer).map(Self).ok_or(CUDA_ERROR_INVALID_VALUE)
    }
}

impl<T> FromC<*mut T> for Option<Out<T>> {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        Ok(NonNull::new(pointer).map(Out))
    }
}

/// A C array whose length is another argument. It may be null if that is 0.
#[derive(Clone, Copy)]
pub struct Array<T>(*mut T);

impl<T> FromC<*mut T> for Array<T> {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        require!(pointer.is_aligned()).map(|()| Self(pointer))
    }
}

impl<T> FromC<*const T> for Array<T> {
    unsafe fn from_c(pointer: *const T) -> Result<Self> {
        require!(pointer.is_aligned()).map(|()| Self(pointer.cast_mut()))
    }
}

impl<T> Array<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// # Safety
    /// The array has this length.
    pub unsafe fn read<'a>(self, length: usize) -> Result<&'a [T]> {
        if length == 0 {
            return Ok(&[]);
        }
        require!(!self.is_null() && length <= isize::MAX as usize / size_of::<T>())?;
        // SAFETY: the caller's promise.
        Ok(unsafe { std::slice::from_raw_parts(self.0, length) })
    }

    /// Writes as many of the items as there is room for.
    ///
    /// # Safety
    /// The array is writable and has this length.
    pub unsafe fn fill(self, length: usize, items: impl IntoIterator<Item = T>) -> Result {
        require!(length == 0 || !self.is_null())?;
        for (index, item) in items.into_iter().take(length).enumerate() {
            // SAFETY: the caller's promise.
            unsafe { self.0.add(index).write(item) };
        }
        Ok(())
    }
}

impl Array<c_char> {
    /// Writes as much of the text as fits before a closing NUL, and returns how much that is.
    ///
    /// # Safety
    /// The array is writable and has this length.
    pub unsafe fn fill_with_text(self, length: usize, text: &str) -> Result<usize> {
        let kept = text.len().min(length.saturating_sub(1));
        let bytes = text.bytes().take(kept).chain([0]).map(|byte| byte as c_char);
        // SAFETY: the caller's promise.
        unsafe { self.fill(length, bytes) }.map(|()| kept)
    }
}

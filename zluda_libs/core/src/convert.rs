//! Turns C arguments into checked values.

use std::ffi::c_void;

use crate::c::*;
use crate::{Error, Result, Type};

pub trait FromC<C>: Sized {
    /// An error's message reads on from "the argument `name`".
    ///
    /// # Safety
    /// A pointer to the host's memory is null or valid for the call.
    unsafe fn from_c(value: C) -> Result<Self>;
}

impl<T> FromC<T> for T {
    #[inline]
    unsafe fn from_c(value: T) -> Result<Self> {
        Ok(value)
    }
}

impl FromC<i32> for i64 {
    unsafe fn from_c(value: i32) -> Result<Self> {
        Ok(value.into())
    }
}

impl FromC<f32> for f64 {
    unsafe fn from_c(value: f32) -> Result<Self> {
        Ok(value.into())
    }
}

impl FromC<usize> for i64 {
    unsafe fn from_c(value: usize) -> Result<Self> {
        value.try_into().map_err(|_| Error::invalid("is too large"))
    }
}

/// An argument of any type that the function has no use for, such as a workspace.
pub struct Unused;

impl<C: Copy> FromC<C> for Unused {
    unsafe fn from_c(_: C) -> Result<Self> {
        Ok(Self)
    }
}

/// Lets an enumeration with `TryFrom<u32>` be an argument.
#[macro_export]
macro_rules! enumeration_from_c {
    ($($type:ty),*) => {$(
        impl $crate::FromC<u32> for $type {
            unsafe fn from_c(value: u32) -> $crate::Result<Self> {
                value.try_into().map_err(|_| $crate::Error::invalid(format!("cannot be {value}")))
            }
        }
    )*};
}

fn null() -> Error {
    Error::invalid("is null")
}

/// A place on the host for an answer.
pub struct Out<T>(*mut T);

impl<T> FromC<*mut T> for Out<T> {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        if pointer.is_null() { Err(null()) } else { Ok(Self(pointer)) }
    }
}

impl<T> FromC<*mut T> for Option<Out<T>> {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        Ok((!pointer.is_null()).then_some(Out(pointer)))
    }
}

impl<T> Out<T> {
    /// Never fails, and so can end a function.
    pub fn set(self, value: T) -> Result {
        // SAFETY: `from_c` was promised that the pointer is valid.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

/// An array on the host.
///
/// # Safety
/// The pointer is null, or valid for so many elements while the result lasts.
pub unsafe fn slice<'a, T>(pointer: *const T, length: i64) -> Result<&'a [T]> {
    match usize::try_from(length) {
        Ok(0) => Ok(&[]),
        Ok(length) if !pointer.is_null() => {
            // SAFETY: the caller's promise.
            Ok(unsafe { std::slice::from_raw_parts(pointer, length) })
        }
        _ => Err(Error::invalid("an array is null, or has a negative length")),
    }
}

/// # Safety
/// As for [`slice`].
pub unsafe fn slice_mut<'a, T>(pointer: *mut T, length: i64) -> Result<&'a mut [T]> {
    // SAFETY: the caller's promise.
    unsafe {
        Ok(match slice(pointer, length)?.len() {
            0 => &mut [],
            length => std::slice::from_raw_parts_mut(pointer, length),
        })
    }
}

/// An address, with the type of its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub address: u64,
    pub ty: Type,
    /// It is that of an array of pointers, one for each member of a batch.
    pub is_indirect: bool,
}

impl Pointer {
    pub fn new(address: u64, ty: Type) -> Self {
        Self { address, ty, is_indirect: false }
    }

    pub fn is_null(self) -> bool {
        self.address == 0
    }

    pub fn offset(self, elements: i64) -> Self {
        Self { address: self.address.wrapping_add_signed(elements * self.ty.bytes()), ..self }
    }
}

/// A `void` pointer, whose type another argument gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address {
    pub address: u64,
    is_indirect: bool,
}

impl Address {
    pub fn new(address: u64) -> Self {
        Self { address, is_indirect: false }
    }

    pub fn is_null(self) -> bool {
        self.address == 0
    }

    pub fn typed(self, ty: Type) -> Pointer {
        Pointer { address: self.address, ty, is_indirect: self.is_indirect }
    }
}

macro_rules! pointers {
    ($target:ident: $($element:ty => $make:expr),* $(,)?) => {$(
        pointers!(@each $target $make, *const $element => false, *mut $element => false,
            *const *const $element => true, *const *mut $element => true, *mut *mut $element => true);
    )*};
    (@each $target:ident $make:expr, $($pointer:ty => $is_indirect:literal),*) => {$(
        impl FromC<$pointer> for $target {
            unsafe fn from_c(pointer: $pointer) -> Result<Self> {
                Ok($make(Address { address: pointer as u64, is_indirect: $is_indirect }))
            }
        }
    )*};
}

fn of(ty: Type) -> impl Fn(Address) -> Pointer {
    move |address| address.typed(ty)
}

pointers!(Address: c_void => std::convert::identity);
pointers!(Pointer:
    f32 => of(Type::F32),
    f64 => of(Type::F64),
    cuComplex => of(Type::C32),
    cuDoubleComplex => of(Type::C64),
    __half => of(Type::F16),
    __nv_bfloat16 => of(Type::BF16),
    i32 => of(Type::I32),
    u32 => of(Type::I32),
    i64 => of(Type::I64),
    u64 => of(Type::I64),
);

//! Decodes arguments by their types.
//!
//! `(&&&&&Probe(&argument)).decode(parameter, succeeded)` finds the most specific of the traits
//! below, since method look-up tries the receiver with the most references first.

use std::ffi::CStr;
use std::fmt::Debug;

use ext::cuda::*;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Unsigned(u64),
    Signed(i64),
    Address(u64),
    Name(&'static str),
    Text(&'a CStr),
    Other(&'a dyn Debug),
}

/// What the name and the type's name tell beyond the type.
pub struct Parameter {
    pub name: &'static str,
    is_device_address: bool,
    /// A pointer to a list, which may be empty, or to something that a success need not fill.
    is_opaque: bool,
}

const fn ends_with(text: &str, suffix: &str) -> bool {
    let Some(start) = text.len().checked_sub(suffix.len()) else { return false };
    let mut index = 0;
    while index < suffix.len() && text.as_bytes()[start + index] == suffix.as_bytes()[index] {
        index += 1;
    }
    index == suffix.len()
}

/// The headers do not mark lists, but nearly all have plural names.
const fn is_opaque(name: &str) -> bool {
    match name.as_bytes() {
        [b'n', b'u', b'm', ..] => false,
        b"bytes" | b"flags" | b"pFlags" | b"pMilliseconds" | b"captureStatus" | b"symbolStatus"
        | b"nodeParams" | b"copyParams" | b"memsetParams" | b"canAccessPeer" => false,
        b"from" | b"to" | b"data" | b"extra" | b"edgeData" | b"dependencyData" | b"paramArray"
        | b"paramsArray" | b"extSemArray" | b"cliqueInfo" | b"result" | b"desc" | b"map" => true,
        b"buffer" | b"logBuffer" | b"luid" | b"boxDim" | b"globalDim" => true,
        _ => ends_with(name, "s") || ends_with(name, "List") || ends_with(name, "Corner"),
    }
}

impl Parameter {
    pub const fn new(name: &'static str, type_name: &str) -> Self {
        Self {
            name: match name.as_bytes() {
                [.., b'_'] => name.split_at(name.len() - 1).0,
                _ => name,
            },
            is_device_address: ends_with(type_name, "CUdeviceptr"),
            is_opaque: is_opaque(name),
        }
    }
}

/// What can be shown without following a pointer.
pub trait Plain {
    fn value(&self, parameter: &Parameter) -> Value<'_>;
}

macro_rules! plain {
    ($($($type:ty),* => |$value:ident, $parameter:pat_param| $body:expr;)*) => {$($(
        impl Plain for $type {
            fn value(&self, $parameter: &Parameter) -> Value<'_> {
                let $value = self;
                $body
            }
        }
    )*)*};
}

plain! {
    u8, u16, u32 => |value, _| Value::Unsigned((*value).into());
    usize => |value, _| Value::Unsigned(*value as u64);
    CUeglFrame, CUmemLocation => |_value, _| Value::Name("{..}");
    i32 => |value, _| u64::try_from(*value).map_or(Value::Signed((*value).into()), Value::Unsigned);
    u64 => |value, parameter| {
        if parameter.is_device_address { Value::Address(*value) } else { Value::Unsigned(*value) }
    };
}

impl<T> Plain for *mut T {
    fn value(&self, _: &Parameter) -> Value<'_> {
        Value::Address(self.addr() as u64)
    }
}

impl<T> Plain for *const T {
    fn value(&self, _: &Parameter) -> Value<'_> {
        Value::Address(self.addr() as u64)
    }
}

fn named(value: impl Enumeration) -> Value<'static> {
    value.name_or_number().map_or_else(Value::Signed, Value::Name)
}

/// What a pointer leads to, if that is sure to be there. Handles point to types of no size.
///
/// # Safety
/// If the call `succeeded`, the pointer is null or as CUDA specifies it.
unsafe fn follow<'a, T>(
    pointer: *const T,
    parameter: &Parameter,
    succeeded: bool,
    show: impl FnOnce(&'a T) -> Value<'a>,
) -> Value<'a>
where
    T: 'a,
{
    let is_there = succeeded && !parameter.is_opaque && size_of::<T>() > 0;
    if is_there && !pointer.is_null() && pointer.is_aligned() {
        // SAFETY: the caller's promise.
        show(unsafe { &*pointer })
    } else {
        Value::Address(pointer.addr() as u64)
    }
}

pub struct Probe<'a, T>(pub &'a T);

/// Defines one trait for each way of decoding.
macro_rules! decoders {
    ($($trait:ident<$($generic:ident $(: $bound:path)?)?> for $receiver:ty =>
       |$argument:pat_param, $parameter:pat_param, $succeeded:pat_param| $body:expr;)*) => {
        pub mod decoders {
            pub use super::{$($trait as _),*};
        }
        $(
            pub trait $trait<'a> {
                /// # Safety
                /// The argument has been passed to the driver as CUDA specifies it.
                unsafe fn decode(&self, parameter: &Parameter, succeeded: bool) -> Value<'a>;
            }

            impl<'a, $($generic $(: $bound)?)?> $trait<'a> for $receiver {
                #[allow(unused_unsafe)]
                #[inline(never)]
                unsafe fn decode(&self, $parameter: &Parameter, $succeeded: bool) -> Value<'a> {
                    let $argument = self.0;
                    // SAFETY: the caller's promise.
                    unsafe { $body }
                }
            }
        )*
    };
}

decoders! {
    Untyped<> for &&&&Probe<'a, *mut c_void> => |it, parameter, _| it.value(parameter);
    UntypedInput<> for &&&&Probe<'a, *const c_void> => |it, parameter, _| it.value(parameter);
    // The name that a failed call was given is what its user wants to see.
    InputText<> for &&&&Probe<'a, *const c_char> => |it, parameter, _| {
        follow(*it, parameter, true, |_| Value::Text(CStr::from_ptr(*it)))
    };
    // It may be cut short, with no NUL.
    OutputText<> for &&&&Probe<'a, *mut c_char> => |it, parameter, _| it.value(parameter);
    TextPointer<> for &&&&Probe<'a, *mut *const c_char> => |it, parameter, succeeded| {
        follow(*it, parameter, succeeded, |&text| {
            follow(text, parameter, true, |_| Value::Text(CStr::from_ptr(text)))
        })
    };
    Named<T: Enumeration> for &&&&Probe<'a, T> => |it, _, _| named(*it);
    NamedOutput<T: Enumeration> for &&&&Probe<'a, *mut T> => |it, parameter, succeeded| {
        follow(*it, parameter, succeeded, |&value| named(value))
    };
    Output<T: Plain> for &&&Probe<'a, *mut T> => |it, parameter, succeeded| {
        follow(*it, parameter, succeeded, |value| value.value(parameter))
    };
    InputStructure<T: Debug> for &&Probe<'a, *const T> => |it, parameter, _| {
        follow(*it, parameter, true, |value| Value::Other(value))
    };
    Structure<T: Debug> for &&Probe<'a, *mut T> => |it, parameter, succeeded| {
        follow(*it, parameter, succeeded, |value| Value::Other(value))
    };
    Direct<T: Plain> for &Probe<'a, T> => |it, parameter, _| it.value(parameter);
    Described<T: Debug> for Probe<'a, T> => |it, _, _| Value::Other(it);
}

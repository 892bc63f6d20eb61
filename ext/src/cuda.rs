//! The types of the CUDA driver API, and the table of its functions.
//!
//! [`cuda_api!`](crate::cuda_api) hands a macro one row for each exported symbol. The expansion
//! needs `use ext::cuda::*` in scope.
//!
//! ```
//! macro_rules! symbols {
//!     ($($symbol:ident [$name:literal $since:literal $per_thread:literal $plain:ident]
//!        ($($parameter:ident: $type:ty),*);)*) => { [$(stringify!($symbol)),*] };
//! }
//! assert!(ext::cuda_api!(symbols).contains(&"cuMemcpyHtoD_v2_ptds"));
//! ```
//!
//! `$name` is what `cuGetProcAddress` knows the function by, from release `$since` on. `$plain` is
//! the symbol without its per-thread suffix. Every function returns [`CUresult`].

pub use core::ffi::{
    c_char, c_int, c_longlong, c_schar, c_short, c_uchar, c_uint, c_ulonglong, c_ushort, c_void,
};

/// Any of the API's enumerations.
pub trait Enumeration: Copy {
    fn name_or_number(self) -> Result<&'static str, i64>;
}

macro_rules! named_values {
    ($enumeration:ident: $($value:ident)*) => {
        impl $enumeration {
            /// Every value in the header, with its name.
            pub const VALUES: &[(Self, &str)] = &[$(($value, stringify!($value))),*];

            pub fn name(self) -> Option<&'static str> {
                Self::VALUES.iter().find(|(value, _)| *value == self).map(|(_, name)| *name)
            }
        }

        impl crate::cuda::Enumeration for $enumeration {
            fn name_or_number(self) -> Result<&'static str, i64> {
                self.name().ok_or(self.0.into())
            }
        }
    };
}

#[rustfmt::skip]
#[macro_use]
mod table;
#[allow(nonstandard_style, unsafe_op_in_unsafe_fn, unnecessary_transmutes)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
#[rustfmt::skip]
mod types;

pub use types::*;

pub const CU_STREAM_LEGACY: CUstream = std::ptr::without_provenance_mut(1);
pub const CU_STREAM_PER_THREAD: CUstream = std::ptr::without_provenance_mut(2);

/// The first release of NVIDIA's driver that runs CUDA 13, which is what programs test for.
#[doc(hidden)]
pub const DRIVER_RELEASE: &str = "580.0.0";

/// The domain, bus and device of `[domain:]bus:device[.function]`.
pub fn parse_pci_address(text: &str) -> Option<[u32; 3]> {
    let numbers = text.split('.').next()?.split(':').map(|it| u32::from_str_radix(it, 16).ok());
    match numbers.collect::<Option<Vec<_>>>()?[..] {
        [bus, device] => Some([0, bus, device]),
        [domain, bus, device] => Some([domain, bus, device]),
        _ => None,
    }
}

/// One exported symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function {
    pub symbol: &'static str,
    /// The symbol without its suffixes.
    pub name: &'static str,
    /// The release that introduced this variant.
    pub since: u32,
    /// A null stream means the thread's own stream.
    pub per_thread: bool,
}

macro_rules! functions {
    ($($symbol:ident [$name:literal $since:literal $per_thread:literal $plain:ident] $parameters:tt;)*) => {
        &[$(Function {
            symbol: stringify!($symbol),
            name: $name,
            since: $since,
            per_thread: $per_thread,
        }),*]
    };
}

/// The rows of the API table, which are sorted by name.
pub static FUNCTIONS: &[Function] = cuda_api!(functions);

/// The row of [`FUNCTIONS`] that `cuGetProcAddress` answers with.
pub fn resolve(
    name: &str,
    version: u32,
    per_thread: bool,
) -> Result<usize, CUdriverProcAddressQueryResult> {
    let rows = FUNCTIONS.partition_point(|function| function.name < name)
        ..FUNCTIONS.partition_point(|function| function.name <= name);
    if rows.is_empty() {
        return Err(CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    }
    let per_thread = per_thread && rows.clone().any(|row| FUNCTIONS[row].per_thread);
    rows.filter(|&row| FUNCTIONS[row].per_thread == per_thread && FUNCTIONS[row].since <= version)
        .max_by_key(|&row| FUNCTIONS[row].since)
        .ok_or(CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_sorted_by_name() {
        assert!(FUNCTIONS.is_sorted_by_key(|function| function.name));
    }

    #[test]
    fn the_newest_variant_that_is_old_enough_answers() {
        let symbol = |name, version, per_thread| {
            resolve(name, version, per_thread).map(|row| FUNCTIONS[row].symbol)
        };
        assert_eq!(symbol("cuCtxCreate", 11040, false), Ok("cuCtxCreate_v3"));
        assert_eq!(symbol("cuMemcpyHtoD", 13000, true), Ok("cuMemcpyHtoD_v2_ptds"));
        assert_eq!(symbol("cuMemFree", 13000, true), Ok("cuMemFree_v2"));
        let too_old = Err(CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
        assert_eq!(symbol("cuMemAllocAsync", 11010, false), too_old);
        assert_eq!(
            symbol("cuMemAlloc_v2", 13000, false),
            Err(CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND)
        );
    }
}

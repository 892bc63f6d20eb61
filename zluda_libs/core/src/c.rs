//! The C types that the libraries' headers share.

#![allow(non_camel_case_types)]

pub use core::ffi::{
    c_char, c_int, c_long, c_longlong, c_schar, c_short, c_uchar, c_uint, c_ulong, c_ulonglong,
    c_ushort, c_void,
};

pub use half::{bf16 as __nv_bfloat16, f16 as __half};

pub type cuComplex = num_complex::Complex32;
pub type cuFloatComplex = cuComplex;
pub type cuDoubleComplex = num_complex::Complex64;

pub type cudaStream_t = ext::cuda::CUstream;
pub type cudaDataType = c_uint;
pub type cudaDataType_t = c_uint;
pub type libraryPropertyType = c_uint;
pub type libraryPropertyType_t = c_uint;
pub type FILE = c_void;

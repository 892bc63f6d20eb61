//! Other people's interfaces: the CUDA driver API, and the files that hold CUDA code.

pub mod code;
pub mod cuda;
pub mod handshake;
#[doc(hidden)]
pub mod libraries;
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub mod runtimes;
pub mod tables;

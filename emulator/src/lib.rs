//! Stands in for an Intel GPU and its Linux driver inside one process. See `README.md`.
//!
//! Each of these modules uses only those after it: `preload`, `drm`, `command`, `dispatch`, `eu`,
//! `isa`, `memory`.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod bits;
mod clock;
mod command;
mod counts;
mod dispatch;
mod drm;
mod eu;
mod isa;
mod memory;
mod model;
mod preload;
mod settings;
mod stop;

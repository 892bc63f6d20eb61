//! Our own table, for the maths libraries.

use std::ffi::CStr;

use ext::libraries::{Services, Traits};

use super::slots;
use crate::api::convert::FromC;
use crate::api::exports::entry;
use crate::api::prelude::*;
use crate::logging;

pub static TABLE: Services = Services { size: size_of::<Services>(), describe, log_level, log };

slots! {
    fn describe(traits: *mut Traits => Out<Traits>, device: CUdevice => &Device) {
        traits.set(device.profile.traits)
    }
}

extern "C" fn log_level() -> c_int {
    logging::start();
    log::max_level() as c_int
}

unsafe extern "C" fn log(level: c_int, message: *const c_char) {
    if let Some(level) = log::Level::iter().find(|&it| it as c_int == level) {
        // SAFETY: the caller passes a C string.
        log::log!(level, "{}", unsafe { CStr::from_ptr(message) }.to_string_lossy());
    }
}

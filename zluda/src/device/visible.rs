//! The list of devices, which is made once.

use std::sync::OnceLock;

use ext::cuda::*;

use super::{Device, discovery};
use crate::{Result, lifetime, os};

static DEVICES: OnceLock<Result<Vec<Device>>> = OnceLock::new();

pub fn initialise() -> Result {
    let devices = DEVICES.get_or_init(|| {
        let devices = os::signals::preserving(discovery::discover).map_err(|reason| {
            log::error!("{reason}");
            CUDA_ERROR_NO_DEVICE
        })?;
        lifetime::start(devices.iter().map(|it| it.opencl.runtime_address()).collect());
        Ok(devices)
    });
    devices.as_ref().map_err(|&error| error)?;
    lifetime::Call::begin().map(drop)
}

/// By ordinal. Only for use within a [`lifetime::Call`].
pub fn all() -> &'static [Device] {
    DEVICES.wait().as_deref().unwrap_or_default()
}

pub fn get(ordinal: CUdevice) -> Result<&'static Device> {
    usize::try_from(ordinal).ok().and_then(|n| all().get(n)).ok_or(CUDA_ERROR_INVALID_DEVICE)
}

/// State that a higher module keeps for each device.
pub struct PerDevice<T>(OnceLock<Vec<T>>);

impl<T: Default> PerDevice<T> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub fn of(&self, device: &Device) -> &T {
        &self.0.get_or_init(|| all().iter().map(|_| T::default()).collect())
            [device.ordinal as usize]
    }
}

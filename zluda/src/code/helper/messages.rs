//! What the driver and a helper say to each other. The driver sends a [`Greeting`], and is told whether
//! the helper can serve. Then each [`Request`] gets an outcome.

use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::opencl;

#[derive(Serialize, Deserialize, PartialEq)]
pub struct Greeting {
    build_id: String,
    place: [u32; 2],
    name: String,
    driver_version: String,
}

impl Greeting {
    pub fn of(device: &opencl::Device, properties: &opencl::Properties) -> Self {
        Self {
            build_id: ptx::BUILD_ID.into(),
            place: [device.platform_index, device.index],
            name: properties.name.clone(),
            driver_version: properties.driver_version.clone(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub is_spirv: bool,
    pub code: Vec<u8>,
    pub options: std::ffi::CString,
}

pub fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
    to.write_all(&(bytes.len() as u64).to_le_bytes())?;
    to.write_all(&bytes)
}

pub fn receive<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<T> {
    let (mut length, mut bytes) = ([0; 8], Vec::new());
    from.read_exact(&mut length)?;
    from.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

//! Registered memory on Intel's GPUs, whose kernels see it at another address than the host does.
//!
//! The pages become an OpenCL buffer when the program first asks for that address. A buffer is
//! resident only for the kernels that have it as an argument, so launches pass the ones they reach.

use std::collections::BTreeMap;
use std::sync::Arc;

use ext::cuda::CUdevice;
use parking_lot::RwLock;

use crate::opencl::MemObject;

/// Registered memory as kernels see it.
pub struct Alias {
    pub device: CUdevice,
    pub device_address: u64,
    pub host_address: u64,
    pub size: usize,
    pub buffer: MemObject,
}

/// By their device addresses.
static ALIASES: RwLock<BTreeMap<u64, Arc<Alias>>> = RwLock::new(BTreeMap::new());

pub(super) fn open(alias: Alias) -> Arc<Alias> {
    let alias = Arc::new(alias);
    ALIASES.write().insert(alias.device_address, alias.clone());
    alias
}

pub(super) fn close(alias: &Alias) {
    ALIASES.write().remove(&alias.device_address);
}

pub fn any() -> bool {
    !ALIASES.read().is_empty()
}

pub fn all() -> Vec<Arc<Alias>> {
    ALIASES.read().values().cloned().collect()
}

pub fn around(device_address: u64) -> Option<Arc<Alias>> {
    let aliases = ALIASES.read();
    let (start, alias) = aliases.range(..=device_address).next_back()?;
    (device_address - start < alias.size as u64).then(|| alias.clone())
}

/// The host's form of an address in an alias. Any other address stays as it is.
pub fn to_host(address: u64) -> u64 {
    around(address).map_or(address, |it| it.host_address + (address - it.device_address))
}

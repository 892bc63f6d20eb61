//! Loaded code, apart from any context.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::{Arc, Once};

use ext::code::{Format, Input, Unit, cubin, fatbin};
use ext::cuda::*;
use ext::libraries::OwnKernel;
use parking_lot::Mutex;
use ptx::Source;

use super::own_kernel::OpenClC;
use super::{Failure, JitKernel, missing_ptx};
use crate::Result;
use crate::device::Device;
use crate::settings::SETTINGS;

pub struct Image {
    /// A failure is kept for the first call that needs the code, since the CUDA runtime mishandles
    /// one at load time.
    module: Result<Arc<ptx::Module>, Failure>,
    opencl_c: Option<Arc<OpenClC>>,
    reported: Once,
    /// By kernel index and device.
    kernels: Mutex<HashMap<(usize, CUdevice), Arc<JitKernel>>>,
}

impl Image {
    /// Checks PTX text in full, and fails if it is wrong. Compiled code is only indexed.
    pub fn load(input: Input<'_>) -> Result<Self, Failure> {
        let mut opencl_c = None;
        let module = match input {
            Input::Single(bytes) => match Format::of(bytes) {
                Format::Text => {
                    let ptx = match OwnKernel::parse(bytes).map(OpenClC::of) {
                        Some((own, stand_in)) => {
                            opencl_c = Some(Arc::new(own));
                            stand_in
                        }
                        None => source(text_unit(bytes)?, false),
                    };
                    Ok(ptx::Module::load(vec![ptx])?)
                }
                Format::Fatbin => index_fatbin(bytes),
                Format::Cubin => index(cubin::units(bytes)?, bytes),
                Format::Wrapper => return Err(not_code()),
            },
            Input::Objects(fatbins) => index_objects(&fatbins),
        };
        Ok(Self {
            module: module.map(Arc::new),
            opencl_c,
            reported: Once::new(),
            kernels: Mutex::default(),
        })
    }

    /// Fails now if the code could never run.
    pub fn usable(self) -> Result<Self, Failure> {
        self.module.as_ref().map_err(Failure::clone)?;
        Ok(self)
    }

    pub fn try_module(&self) -> Option<&ptx::Module> {
        self.module.as_deref().ok()
    }

    pub fn module(&self) -> Result<&Arc<ptx::Module>> {
        self.module.as_ref().map_err(|failure| {
            self.reported.call_once(|| _ = failure.report());
            failure.code
        })
    }

    pub fn kernel_count(&self) -> Result<usize> {
        Ok(self.module()?.kernels().len())
    }

    pub fn kernel_index(&self, name: &str) -> Result<usize> {
        let module = self.module()?;
        let kernel = module.kernel(name).ok_or(CUDA_ERROR_NOT_FOUND)?;
        // The kernel is an element of the slice, so its address gives its index without a search.
        let offset = std::ptr::from_ref(kernel).addr() - module.kernels().as_ptr().addr();
        Ok(offset / size_of::<ptx::Kernel>())
    }

    pub fn code(&self, index: usize, device: &'static Device) -> Result<Arc<JitKernel>> {
        let module = self.module()?;
        let mut kernels = self.kernels.lock();
        let entry = kernels.entry((index, device.ordinal));
        let new = || JitKernel::new(module.clone(), index, self.opencl_c.clone(), device);
        Ok(entry.or_insert_with(|| Arc::new(new())).clone())
    }
}

fn contains(text: &[u8], word: &[u8]) -> bool {
    text.windows(word.len()).any(|window| window == word)
}

fn not_code() -> Failure {
    Failure::new(CUDA_ERROR_INVALID_IMAGE, "the module is neither PTX, a fatbin nor a cubin")
}

pub(super) fn source(unit: Unit, only_if_needed: bool) -> Source {
    let name = if unit.name.is_empty() { "module".into() } else { unit.name };
    Source { name, text: unit.text, only_if_needed }
}

pub(super) fn text_unit(bytes: &[u8]) -> Result<Unit, Failure> {
    let text = CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes);
    if !contains(text, b".version") {
        return Err(not_code());
    }
    Ok(Unit { name: String::new(), text: text.to_vec() })
}

fn index(units: Vec<Unit>, image: &[u8]) -> Result<ptx::Module, Failure> {
    if units.is_empty() {
        return Err(missing_ptx::failure(image));
    }
    let linked = units.len() > 1;
    let sources = units.into_iter().map(|unit| {
        let only_if_needed = linked && unit.is_device_runtime();
        source(unit, only_if_needed)
    });
    Ok(ptx::Module::index(sources.collect())?)
}

/// The units of each entry that has any, from the best entry to the worst.
fn candidates(bytes: &[u8]) -> Result<impl Iterator<Item = Result<Vec<Unit>, Failure>>, Failure> {
    let mut entries = fatbin::entries(bytes)?;
    fatbin::rank(&mut entries, SETTINGS.capability);
    let units = entries.into_iter().map(|entry| Ok(entry.units()?));
    Ok(units.filter(|units: &Result<Vec<Unit>, _>| !units.as_ref().is_ok_and(Vec::is_empty)))
}

fn index_fatbin(bytes: &[u8]) -> Result<ptx::Module, Failure> {
    let mut first_failure = None;
    for units in candidates(bytes)? {
        match units.and_then(|units| index(units, bytes)) {
            Ok(module) => return Ok(module),
            Err(failure) => first_failure = first_failure.or(Some(failure)),
        }
    }
    Err(first_failure.unwrap_or_else(|| missing_ptx::failure(bytes)))
}

fn index_objects(fatbins: &[&[u8]]) -> Result<ptx::Module, Failure> {
    let (mut units, mut some_lack_ptx) = (Vec::new(), false);
    for bytes in fatbins {
        match candidates(bytes)?.next() {
            Some(found) => units.extend(found?),
            None => some_lack_ptx = true,
        }
    }
    let image = fatbins.first().copied().unwrap_or_default();
    if some_lack_ptx && units.iter().all(Unit::is_device_runtime) {
        return Err(missing_ptx::failure(image));
    }
    index(units, image)
}

//! Links PTX from several inputs into one image that needs none of them.

use std::collections::HashSet;

use ext::code::{Format, Unit, cubin, fatbin, host, linked};
use ext::cuda::*;
use ptx::{ErrorKind, Source};

use super::Failure;
use super::image::{source, text_unit};
use crate::settings::SETTINGS;

#[derive(Default)]
pub struct Linker {
    sources: Vec<Source>,
    /// The names that the inputs so far define, other than weakly.
    claimed: HashSet<Box<str>>,
}

impl Linker {
    /// A faulty input is left out. One that defines a name again stays, and fails the link too.
    pub fn add(&mut self, kind: CUjitInputType, name: &str, bytes: &[u8]) -> Result<(), Failure> {
        let blame = |failure: Failure| Failure {
            message: format!("{name}: {}", failure.message),
            ..failure
        };
        let sources = units(kind, bytes).map_err(blame)?.into_iter().map(|unit| {
            let only_if_needed = kind == CU_JIT_INPUT_LIBRARY || unit.is_device_runtime();
            let name = match unit.name.as_str() {
                "" => name.into(),
                inner => format!("{name}({inner})"),
            };
            source(Unit { name, ..unit }, only_if_needed)
        });
        let sources: Vec<Source> = sources.collect();
        let mut claims = Vec::new();
        for source in sources.iter().filter(|source| !source.only_if_needed) {
            claims.extend(ptx::Module::check(source.clone())?);
        }
        self.sources.extend(sources);
        let clash = claims.into_iter().filter_map(|name| self.claimed.replace(name)).min();
        clash.map_or(Ok(()), |symbol| {
            let message = format!("{name}: `{symbol}` is defined in an earlier input too");
            Err(Failure::new(CUDA_ERROR_INVALID_SOURCE, message))
        })
    }

    pub fn complete(&self) -> Result<Vec<u8>, Failure> {
        let module = ptx::Module::load(self.sources.clone()).map_err(|error| match error.kind {
            ErrorKind::Link => Failure::new(CUDA_ERROR_INVALID_SOURCE, error),
            _ => error.into(),
        })?;
        Ok(linked::write(module.linked_units())?)
    }
}

/// NVIDIA's driver tells a fatbin from a cubin or PTX by its contents, and gives no better code
/// for a damaged host file.
fn units(kind: CUjitInputType, bytes: &[u8]) -> Result<Vec<Unit>, Failure> {
    let damaged = |error| Failure::new(CUDA_ERROR_UNKNOWN, error);
    let capability = SETTINGS.capability;
    let units = match (kind, Format::of(bytes)) {
        (CU_JIT_INPUT_NVVM, _) => {
            return Err(Failure::new(
                CUDA_ERROR_NOT_SUPPORTED,
                "LTO IR cannot be linked: give PTX",
            ));
        }
        // A host file without PTX matters only if a symbol then goes unresolved.
        (CU_JIT_INPUT_OBJECT, _) => {
            return host::units_of_object(bytes, capability).map_err(damaged);
        }
        (CU_JIT_INPUT_LIBRARY, _) => {
            return host::units_of_archive(bytes, capability).map_err(damaged);
        }
        (_, Format::Cubin) => cubin::units(bytes)?,
        (_, Format::Fatbin) => fatbin::best_units(bytes, capability)?,
        (CU_JIT_INPUT_CUBIN, _) => return Err(ext::code::Error::Damaged("cubin").into()),
        _ => vec![text_unit(bytes)?],
    };
    if units.is_empty() { Err(super::missing_ptx::failure(bytes)) } else { Ok(units) }
}

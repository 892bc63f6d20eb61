//! Translates and builds one variant of a kernel, or fetches it from the disk cache.

use std::ffi::CString;
use std::path::Path;
use std::sync::{Arc, Once};
use std::time::Instant;

use ext::cuda::*;
use ptx::abi::{ENTRY_POINT, Form, Interface, Reach};
use ptx::target::Target;
use ptx::{Job, Language, Output, Variant};
use serde::{Deserialize, Serialize};

use super::cache::{self, Key};
use super::compiler::{self, Built, Compiler, Setback};
use super::job::Translation;
use super::notice::Notice;
use super::{Failure, JitKernel, job};
use crate::Result;
use crate::device::{DeviceContext, KernelObject};
use crate::lifetime::builds;
use crate::opencl::{Kind, Program};
use crate::settings::SETTINGS;

pub struct CompiledKernel {
    pub interface: Interface,
    pub reach: Reach,
    pub spare_buffers: usize,
    pub object: Arc<KernelObject>,
    /// A precompiled build for any block shape, in place of the faster one that was asked for.
    pub(super) is_generic: bool,
}

/// A build as the cache holds it.
#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    interface: Interface,
    reach: Reach,
    options: &'a [u8],
    binary: &'a [u8],
}

struct Request<'a> {
    code: &'a JitKernel,
    backend: &'a DeviceContext,
    variant: &'a Variant,
    spare_buffers: usize,
    takes_generic: bool,
}

impl CompiledKernel {
    pub(super) fn new(
        code: &JitKernel,
        backend: &DeviceContext,
        variant: &Variant,
        spare_buffers: usize,
        takes_generic: bool,
    ) -> Result<Self, Failure> {
        let request = Request { code, backend, variant, spare_buffers, takes_generic };
        let name = &code.kernel().name;
        let build = compiler::on_large_stack(|| request.serve())?;
        if let Form::Scheduled { reason } = &build.interface.form {
            log::info!("kernel {name} runs in the scheduled form: {reason}");
        }
        if let Some(caveat) = code.device.profile.caveat {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| log::warn!("{caveat}"));
        }
        if code.device.profile.target.emulates_doubles(&build.interface) {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                log::warn!("this device emulates double precision, slowly; kernel {name} uses it")
            });
        }
        Ok(build)
    }
}

impl Request<'_> {
    fn serve(&self) -> Result<CompiledKernel, Failure> {
        let (name, target) = (&self.code.kernel().name, &self.code.device.profile.target);
        if let Some(build) = self.cached().or_else(|| self.generic_variant()) {
            log::debug!("found kernel {name} in the cache");
            if SETTINGS.dump_folder.is_some() {
                self.translate(target)?;
            }
            return Ok(build);
        }
        let (start, _notice) = (Instant::now(), Notice::while_building(name));
        let compiler = Compiler::new(self.backend);
        let translation = self.translate(target)?;
        let translated = start.elapsed();
        let build = match self.compile(compiler, translation) {
            Err(Setback::Died(how)) => self.retry_cautiously(&how),
            outcome => Ok(outcome?),
        }?;
        log::info!(
            "built kernel {name} in {:.1?}, of which translating {translated:.1?}",
            start.elapsed()
        );
        Ok(build)
    }

    /// Intel's CPU runtime overflows its stack in vector code that it has not optimised, so it gets scalar code.
    fn retry_cautiously(&self, first_ending: &str) -> Result<CompiledKernel, Failure> {
        let (device, compiler) = (self.code.device, Compiler::new(self.backend));
        let mut target = device.profile.target.clone();
        if device.properties.kind == Kind::Cpu {
            target.language = Language::OpenClC;
        }
        let retried =
            self.translate(&target).map_err(Setback::Failed).and_then(|mut translation| {
                translation.interface.unoptimised = true;
                self.compile(compiler, translation)
            });
        let name = &self.code.kernel().name;
        match retried {
            Ok(_) => log::warn!(
                "kernel {name} is built in a slower form: the vendor's compiler {first_ending}"
            ),
            Err(_) if builds::are_stopped() => {}
            Err(_) => return Err(Setback::Died(first_ending.into()).into()),
        }
        Ok(retried?)
    }

    fn cached(&self) -> Option<CompiledKernel> {
        [false, true].into_iter().find_map(|uses_stack| self.fetch(uses_stack))
    }

    /// Knowing the shape may spare a kernel the scheduled form, which is worth the wait.
    fn generic_variant(&self) -> Option<CompiledKernel> {
        self.variant.block.filter(|_| self.takes_generic)?;
        let general = Variant { block: None, ..self.variant.clone() };
        let build = Request { variant: &general, ..*self }.cached()?;
        let is_slow = matches!(build.interface.form, Form::Scheduled { .. });
        (!is_slow).then_some(CompiledKernel { is_generic: true, ..build })
    }

    /// The stack's size is a part of the key only for a kernel that has one.
    fn key(&self, uses_stack: bool) -> Option<Key> {
        let (device, code) = (&self.code.device.properties, self.code);
        let stack_bytes = if uses_stack { self.variant.stack_bytes } else { u32::MAX };
        let identity = (
            (ptx::BUILD_ID, code.module.digest(), &code.kernel().name),
            (&code.device.profile.target, Variant { stack_bytes, ..self.variant.clone() }),
            (self.spare_buffers, code.opencl_c.as_ref().map(|it| &it.source)),
            (&device.platform_name, &device.name, &device.driver_version, code.device.uuid),
        );
        Some(blake3::hash(&postcard::to_stdvec(&identity).ok()?))
    }

    fn fetch(&self, uses_stack: bool) -> Option<CompiledKernel> {
        let bytes = cache::load(&self.key(uses_stack)?)?;
        let stored: Stored = postcard::from_bytes(&bytes).ok()?;
        let options = self.code.device.profile.build_options(&stored.interface, self.variant);
        if options.as_bytes() != stored.options {
            return None;
        }
        let program = compiler::load(self.backend, stored.binary, &options).ok()?;
        self.finish(program, "", stored.interface, stored.reach).ok()
    }

    /// What to add to the message of a failure.
    fn advice(&self, separator: &str) -> String {
        let device = self.code.device;
        if !device.profile.has_old_driver {
            return String::new();
        }
        format!(
            "{separator}Intel's GPU driver {} is old: install a current intel-opencl-icd, from Intel's \
             packages or a newer system",
            device.properties.driver_version
        )
    }

    fn translate_ptx(&self, target: &Target) -> Result<Translation, Failure> {
        let _deferred = crate::os::signals::Deferred::handlers();
        let mut job = Job::new(&self.code.module, self.code.kernel(), target, self.variant);
        if SETTINGS.verify_ir {
            job = job.verifying_each_pass();
        }
        let Output { code, interface, reach, .. } =
            job.with_spare_buffers(self.spare_buffers).translate().map_err(|error| {
                let failure = Failure::from(error);
                Failure { message: failure.message + &self.advice(". "), ..failure }
            })?;
        Ok(Translation { code, language: target.language, interface, reach })
    }

    fn translate(&self, target: &Target) -> Result<Translation, Failure> {
        let translation = match &self.code.opencl_c {
            Some(own) => own.translation(self.spare_buffers),
            None => self.translate_ptx(target)?,
        };
        if let Some(folder) = &SETTINGS.dump_folder
            && let Err(error) = dump(folder, &translation.code, translation.language)
        {
            log::warn!("cannot write to ZLUDA_DUMP_DIR={}: {error}", folder.display());
        }
        Ok(translation)
    }

    fn compile(
        &self,
        compiler: Compiler,
        Translation { code, language, interface, reach }: Translation,
    ) -> Result<CompiledKernel, Setback> {
        let profile = &self.code.device.profile;
        let options = profile.build_options(&interface, self.variant);
        let job =
            job::Job { is_spirv: language == Language::SpirV, code: &code, options: &options };
        let Built { program, log, binary } = compiler.build(job).map_err(|mut setback| {
            if let Setback::Refused(refusal) = &mut setback {
                if profile.target.emulates_doubles(&interface) {
                    refusal.message += "\nThe kernel needs double precision. Without a helper, or with an older compiler, \
                                        that is emulated only with OverrideDefaultFP64Settings=1 and IGC_EnableDPEmulation=1.";
                }
                refusal.message += &self.advice("\n");
            }
            setback
        })?;
        let build = self.finish(program, &log, interface, reach)?;
        if cache::is_open()
            && let Some(key) = self.key(build.interface.uses_stack)
            && let Some(binary) = binary.or_else(|| build.object.program.binary().ok())
            && let Ok(bytes) = postcard::to_stdvec(&Stored {
                interface: build.interface.clone(),
                reach: build.reach.clone(),
                options: options.as_bytes(),
                binary: &binary,
            })
        {
            cache::store(&key, &bytes);
        }
        Ok(build)
    }

    fn finish(
        &self,
        program: Program,
        build_log: &str,
        interface: Interface,
        reach: Reach,
    ) -> Result<CompiledKernel, Failure> {
        let DeviceContext { kernel_objects, opencl, .. } = self.backend;

        let name = CString::new(ENTRY_POINT).unwrap_or_default();
        let object = kernel_objects.create(opencl, program, name).map_err(|error| {
            if !error.is_missing_kernel() {
                return error.into();
            }
            let problem = "the vendor's compiler dropped it from a build that succeeded, and says";
            Failure::new(CUDA_ERROR_INVALID_PTX, format!("{problem}:\n{build_log}"))
        })?;
        Ok(CompiledKernel {
            interface,
            reach,
            spare_buffers: self.spare_buffers,
            object,
            is_generic: false,
        })
    }
}

fn dump(folder: &Path, code: &[u8], language: Language) -> std::io::Result<()> {
    let extension = if language == Language::SpirV { "spv" } else { "cl" };
    std::fs::create_dir_all(folder)?;
    cache::write_atomically(
        &folder.join(format!("{}.{extension}", &blake3::hash(code).to_hex()[..32])),
        code,
    )
}

//! The way from a kernel of a module to code for a device.

use ptx_codegen::target::{self, released};
use ptx_codegen::{Finished, Interface, Pipeline, Variant};
use ptx_ir::abi::Reach;
use ptx_ir::{BlockShape, Error, ErrorKind, MAX_BLOCK_THREADS, Program};

use crate::lower::lower;
use crate::{Kernel, Module};

/// One kernel, to be translated for one device and one kind of launch.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    module: &'a Module,
    kernel: &'a Kernel,
    target: &'a target::Target,
    variant: &'a Variant,
    spare_buffers: usize,
    verify_each: bool,
}

#[non_exhaustive]
pub struct Output {
    /// A SPIR-V module or OpenCL C source, as the target's language says.
    pub code: Vec<u8>,
    pub interface: Interface,
    pub reach: Reach,
}

impl<'a> Job<'a> {
    pub fn new(
        module: &'a Module,
        kernel: &'a Kernel,
        target: &'a target::Target,
        variant: &'a Variant,
    ) -> Self {
        Self {
            module,
            kernel,
            target,
            variant,
            spare_buffers: 0,
            verify_each: cfg!(debug_assertions),
        }
    }

    /// Gives the kernel this many unused buffer arguments after those of its interface. A buffer
    /// is resident only for the kernels that it is an argument of.
    pub fn with_spare_buffers(self, count: usize) -> Self {
        Self { spare_buffers: count, ..self }
    }

    /// Verifies the IR after every pass, as debug builds always do.
    pub fn verifying_each_pass(self) -> Self {
        Self { verify_each: true, ..self }
    }

    pub fn translate(&self) -> Result<Output, Error> {
        let mut finished = self.compile()?;
        finished.spare_buffers = self.spare_buffers;
        let code = ptx_codegen::emit(&finished, self.target)?;
        Ok(Output { code, interface: finished.interface, reach: finished.reach })
    }

    /// The IR that an emitter would get, as text.
    pub fn final_ir(&self) -> Result<String, Error> {
        Ok(self.compile()?.function.to_string())
    }

    /// The IR after each pass, as text.
    pub fn ir_after_each_pass(&self) -> Result<String, Error> {
        self.with_pipeline(|pipeline, program| pipeline.trace(program))
    }

    /// The kernel at the OpenCL level, for the project's own tools.
    #[doc(hidden)]
    pub fn compile(&self) -> Result<Finished, Error> {
        self.with_pipeline(|pipeline, program| pipeline.run(program))
    }

    fn with_pipeline<T>(
        &self,
        run: impl FnOnce(Pipeline, Program) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Self { kernel, target, variant, verify_each, .. } = *self;
        let threads = variant.block.and_then(|sizes| BlockShape::exactly(sizes).threads());
        if threads.is_some_and(|threads| !(1..=MAX_BLOCK_THREADS).contains(&threads)) {
            let message = format!("a block has from 1 to {MAX_BLOCK_THREADS} threads");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let block = variant.block.or(kernel.required_threads.filter(|sizes| !sizes.contains(&0)));
        let variant = &Variant { block, ..variant.clone() };
        let parameter_bytes = kernel.parameter_bytes;
        run(Pipeline { target, variant, parameter_bytes, verify_each }, lower(self.module, kernel)?)
    }
}

pub struct Translation {
    /// A SPIR-V module or OpenCL C source, as the target's language says.
    pub code: Vec<u8>,
    pub interface: Interface,
}

/// [`Job::translate`] for the flat form of a target.
pub fn translate(
    module: &Module,
    kernel: &Kernel,
    target: &released::Target,
    variant: &Variant,
) -> Result<Translation, Error> {
    let output = Job::new(module, kernel, &target.into(), variant).translate()?;
    Ok(Translation { code: output.code, interface: output.interface })
}

/// [`Job::final_ir`] for the flat form of a target.
pub fn translate_to_ir(
    module: &Module,
    kernel: &Kernel,
    target: &released::Target,
    variant: &Variant,
) -> Result<String, Error> {
    Job::new(module, kernel, &target.into(), variant).final_ir()
}

/// [`Job::ir_after_each_pass`] for the flat form of a target.
pub fn trace_passes(
    module: &Module,
    kernel: &Kernel,
    target: &released::Target,
    variant: &Variant,
) -> Result<String, Error> {
    Job::new(module, kernel, &target.into(), variant).ir_after_each_pass()
}

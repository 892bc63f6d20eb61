//! The way from a kernel of a module to code for a device.

use std::fmt::Write;

use ptx_codegen::target::{self, released};
use ptx_codegen::{Finished, Interface, Variant};
use ptx_ir::abi::Reach;
use ptx_ir::{BlockShape, Error, ErrorKind, Function, MAX_BLOCK_THREADS};

use crate::{Kernel, Module, lower};

/// One kernel, to be translated for one device and one kind of launch.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    module: &'a Module,
    kernel: &'a Kernel,
    target: &'a target::Target,
    variant: &'a Variant,
    spare_buffers: usize,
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
        Self { module, kernel, target, variant, spare_buffers: 0 }
    }

    /// Gives the kernel this many unused buffer arguments after those of its interface. A buffer
    /// is resident only for the kernels that it is an argument of.
    pub fn with_spare_buffers(self, count: usize) -> Self {
        Self { spare_buffers: count, ..self }
    }

    pub fn translate(&self) -> Result<Output, Error> {
        let mut finished = self.compile(|_, _| {})?;
        finished.spare_buffers = self.spare_buffers;
        let code = ptx_codegen::emit(&finished, self.target)?;
        Ok(Output { code, interface: finished.interface, reach: finished.reach })
    }

    /// The IR that an emitter would get, as text.
    pub fn final_ir(&self) -> Result<String, Error> {
        Ok(self.compile(|_, _| {})?.function.to_string())
    }

    /// The IR after each pass, as text.
    pub fn ir_after_each_pass(&self) -> Result<String, Error> {
        let mut text = String::new();
        self.compile(|pass, function| {
            let _ = writeln!(text, "; after {pass}\n{function}");
        })?;
        Ok(text)
    }

    fn compile(&self, observe: impl FnMut(&str, &Function)) -> Result<Finished, Error> {
        let Self { module, kernel, target, variant, .. } = *self;
        let threads = variant.block.and_then(|sizes| BlockShape::exactly(sizes).threads());
        if threads.is_some_and(|threads| !(1..=MAX_BLOCK_THREADS).contains(&threads)) {
            let message = format!("a block has from 1 to {MAX_BLOCK_THREADS} threads");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let block = variant.block.or(kernel.required_threads.filter(|sizes| !sizes.contains(&0)));
        let variant = Variant { block, ..variant.clone() };
        let program = lower::lower_kernel(module, kernel, target)?;
        ptx_codegen::run(program, kernel.parameter_bytes, target, &variant, observe)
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

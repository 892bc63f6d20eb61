//! The way from a kernel of a module to code for a device.

use std::fmt::Write;

use crate::abi::{Interface, Reach};
use crate::ir::Function;
use crate::passes::{self, Finished};
use crate::{Error, ErrorKind, Kernel, Language, Module, Target, Variant, lower, writer};

/// CUDA's limit.
const MAX_BLOCK_THREADS: u32 = 1024;

pub struct Translation {
    /// A SPIR-V module or OpenCL C source, as [`Target::language`] says.
    pub code: Vec<u8>,
    pub interface: Interface,
}

pub fn translate(
    module: &Module,
    kernel: &Kernel,
    target: &Target,
    variant: &Variant,
) -> Result<Translation, Error> {
    translate_with_reach(module, kernel, target, variant).map(|(translation, _)| translation)
}

/// Also says which allocations the kernel can access.
pub fn translate_with_reach(
    module: &Module,
    kernel: &Kernel,
    target: &Target,
    variant: &Variant,
) -> Result<(Translation, Reach), Error> {
    let finished = compile(module, kernel, target, variant, |_, _| {})?;
    let code = match target.language {
        Language::SpirV => writer::spirv::write(&finished, target.llvm_intrinsics)?,
        language => {
            writer::opencl_c::write(&finished, language == Language::OpenClCWithPtx)?.into_bytes()
        }
    };
    Ok((Translation { code, interface: finished.interface }, finished.reach))
}

/// The IR that the writers would get, as text for people.
pub fn translate_to_ir(
    module: &Module,
    kernel: &Kernel,
    target: &Target,
    variant: &Variant,
) -> Result<String, Error> {
    Ok(compile(module, kernel, target, variant, |_, _| {})?.function.to_string())
}

/// The IR after each pass, as text for people.
pub fn trace_passes(
    module: &Module,
    kernel: &Kernel,
    target: &Target,
    variant: &Variant,
) -> Result<String, Error> {
    let mut text = String::new();
    compile(module, kernel, target, variant, |pass, function| {
        let _ = writeln!(text, "; after {pass}\n{function}");
    })?;
    Ok(text)
}

fn compile(
    module: &Module,
    kernel: &Kernel,
    target: &Target,
    variant: &Variant,
    observe: impl FnMut(&str, &Function),
) -> Result<Finished, Error> {
    if variant.threads().is_some_and(|threads| !(1..=MAX_BLOCK_THREADS).contains(&threads)) {
        return Err(Error::new(
            ErrorKind::Limit,
            format!("a block has from 1 to {MAX_BLOCK_THREADS} threads"),
        ));
    }
    let block = variant.block.or(kernel.required_threads.filter(|sizes| !sizes.contains(&0)));
    let program = lower::lower_kernel(module, kernel, target)?;
    passes::run(
        program,
        kernel.parameter_bytes,
        &target.as_writable(),
        &Variant { block, ..variant.clone() },
        observe,
    )
}

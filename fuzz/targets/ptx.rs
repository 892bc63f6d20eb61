//! Any text is translated or refused, and never blamed on the translator.

#![no_main]

use ptx::{Addresses, Error, ErrorKind, Module, Segment, Source, Target, Variant};

fn translate(input: &[u8]) -> Result<(), Error> {
    let unit = |text: &[u8]| Source { name: "fuzz".into(), text: text.into(), only_if_needed: false };
    let sources: Vec<Source> = input.split(|&byte| byte == 0).map(unit).collect();
    // An index lets through the faults that loading catches early.
    let module = Module::load(sources.clone()).or_else(|_| Module::index(sources))?;
    for segment in [Segment::Device, Segment::Managed] {
        module.initial_contents(segment, Addresses::default())?;
    }
    let target = Target::named("cpu").expect("the target exists");
    let block = (input.len() % 2 == 0).then_some([64, 1, 1]);
    for kernel in module.kernels() {
        module.resources(kernel)?;
        ptx::translate(&module, kernel, &target, &Variant { block, ..Variant::default() })?;
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Err(error) = translate(input) {
        assert_ne!(error.kind, ErrorKind::Internal, "{error}");
    }
});

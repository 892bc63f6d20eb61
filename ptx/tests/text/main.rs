//! What the translator makes of PTX text, seen through its public interface.

mod errors;
mod forms;
mod limits;
mod linking;
mod producers;
mod reach;
mod scale;
mod variables;

use ptx::{Error, Module, Source, Target, Variant};

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

fn source(name: &str, text: impl Into<Vec<u8>>) -> Source {
    Source { name: name.into(), text: text.into(), only_if_needed: false }
}

/// A unit of these items, the first of which is on line 4.
fn unit(name: &str, items: &str) -> Source {
    source(name, format!("{HEADER}{items}"))
}

fn load(items: &str) -> Result<Module, Error> {
    Module::load(vec![unit("test.ptx", items)])
}

/// A kernel `k` with a few registers. The body starts on line 6.
fn kernel(body: &str) -> String {
    let registers = ".reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<4>; .reg .b64 %rd<4>;";
    format!(".entry k(.param .u64 out) {{\n{registers}\n{body}\n}}\n")
}

fn translate(module: &Module, name: &str) -> Result<(), Error> {
    let kernel = module.kernel(name).expect("the kernel exists");
    let target = Target::named("cpu").expect("the target exists");
    ptx::translate(module, kernel, &target, &Variant::default()).map(drop)
}

#[track_caller]
fn describe<T>(result: Result<T, Error>) -> String {
    let error = result.err().expect("an error");
    format!("{:?}: {error}\n", error.kind)
}

/// We run on the application's thread, however small its stack.
fn on_a_small_stack<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap()
}

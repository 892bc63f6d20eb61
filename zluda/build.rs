use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");

    // ocl-core asks the linker for OpenCL, but the driver opens it at run time so that it can say
    // when it is missing. An empty archive satisfies the request.
    let out = env::var("OUT_DIR").expect("cargo sets OUT_DIR");
    for name in ["libOpenCL.a", "OpenCL.lib"] {
        fs::write(Path::new(&out).join(name), "!<arch>\n").expect("OUT_DIR is writable");
    }
    println!("cargo::rustc-link-search=native={out}");

    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // The CUDA runtime calls into the driver after closing it, hence `nodelete`. `-Bsymbolic`
        // keeps a preloaded tracer out of the answers of `cuGetProcAddress`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1,-z,nodelete,-Bsymbolic");
        // With this function, a new Rust thread waits for the dynamic linker's lock, which a constructor
        // that waits for the thread holds. Without it, thread-locals are destroyed through pthread keys.
        println!("cargo::rustc-cdylib-link-arg=-Wl,--wrap=__cxa_thread_atexit_impl");
    }
}

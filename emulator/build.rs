fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // With this function, a new Rust thread waits for the dynamic linker's lock, which a constructor
    // that launches a kernel holds.
    println!("cargo::rustc-cdylib-link-arg=-Wl,--wrap=__cxa_thread_atexit_impl");
}

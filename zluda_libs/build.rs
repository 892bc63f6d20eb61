fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // Queued host functions call into the file after the program has closed it, hence `nodelete`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libzluda_libs.so,-z,nodelete");
        // The driver lies beside it.
        println!("cargo::rustc-cdylib-link-arg=-Wl,--enable-new-dtags,-rpath,$ORIGIN");
        // Without this a new thread waits for the dynamic linker's lock, which a constructor may hold.
        println!("cargo::rustc-cdylib-link-arg=-Wl,--wrap=__cxa_thread_atexit_impl");
    }
}

use std::collections::HashSet;
use std::path::Path;
use std::{env, fs};

fn main() {
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libnvidia-ml.so.1");
    }
    // Every function that the sources do not name is exported to be refused.
    let sources = [include_str!("src/api.rs"), include_str!("src/status.rs")].concat();
    let named: HashSet<&str> =
        sources.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
    let functions = include_str!("functions.txt").lines().filter(|line| line.starts_with("nvml"));
    let refused: Vec<&str> = functions.filter(|name| !named.contains(name)).collect();
    let file = Path::new(&env::var("OUT_DIR").expect("cargo sets OUT_DIR")).join("refused.rs");
    fs::write(file, format!("refuse!({});", refused.join(" "))).expect("OUT_DIR is writable");
}

//! Names this build of the translator by a hash of its source, for the kernel cache's keys.

use std::path::Path;
use std::{fs, io};

fn hash_tree(path: &Path, hasher: &mut blake3::Hasher) -> io::Result<()> {
    if path.is_file() {
        hasher.update(blake3::hash(&fs::read(path)?).as_bytes());
        return Ok(());
    }
    let mut children =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| hash_tree(child, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = blake3::Hasher::new();
    for folder in ["src", "ir/src", "codegen/src"] {
        hash_tree(Path::new(folder), &mut hasher)?;
        println!("cargo::rerun-if-changed={folder}");
    }
    println!("cargo::rustc-env=PTX_BUILD_ID={}", hasher.finalize().to_hex());
    Ok(())
}

//! What a program or a library asks of the dynamic linker.

use std::collections::BTreeSet;

use anyhow::Result;
use ext::cuda::FUNCTIONS;
use ext::libraries::Support;
use object::read::elf::{Dyn, ElfFile64};
use object::{File, Object};
use serde::Serialize;

use crate::driver::Driver;
use crate::installation::Installation;
use crate::{libraries, system};

const OURS: &str = "this driver stands in for it";
const REPLACED: &str = "`zluda run` puts our own in its place";
const WORKS: &str = "NVIDIA's own copy works with this driver";
const MACHINE_CODE: &str = "not supported, since its kernels are machine code for NVIDIA's GPUs";
const HARDWARE: &str = "not supported, since it needs NVIDIA's hardware";

/// By the start of the name; the first match counts.
const KNOWN: [(&[&str], bool, &str); 4] = [
    (&["cudart", "nvrtc", "nvjitlink", "nvvm", "nvfatbin", "nvtoolsext", "nvtx"], true, WORKS),
    (&["cuda.", "nvcuda."], true, OURS),
    (
        &[
            "cublas", "cufft", "curand", "cudnn", "cusparse", "cusolver", "cutensor", "cudss",
            "nccl", "npp", "nvjpeg", "nvinfer",
        ],
        false,
        MACHINE_CODE,
    ),
    (&["cupti", "cufile", "nvcuvid", "nvidia-encode", "nvoptix"], false, HARDWARE),
];

#[derive(Serialize)]
pub struct Library {
    pub name: String,
    pub works: bool,
    pub note: &'static str,
}

/// NVIDIA's libraries among those that the file links against. It may open others as it runs.
pub fn libraries(bytes: &[u8]) -> Vec<Library> {
    let names = match File::parse(bytes) {
        Ok(File::Elf64(elf)) => needed(&elf).unwrap_or_default(),
        Ok(file) => file.imports().iter().flatten().map(|import| import.library()).collect(),
        Err(_) => BTreeSet::new(),
    };
    let classify = |name: &[u8]| {
        let name = String::from_utf8_lossy(name).into_owned();
        if libraries::replace(&name) {
            return Some(Library { name, works: true, note: REPLACED });
        }
        let stem = name.strip_prefix("lib").unwrap_or(&name).to_lowercase();
        let is_kind = |starts: &[&str]| starts.iter().any(|start| stem.starts_with(start));
        let &(_, works, note) = KNOWN.iter().find(|(starts, ..)| is_kind(starts))?;
        Some(Library { name, works, note })
    };
    names.into_iter().filter_map(classify).collect()
}

fn needed<'a>(elf: &ElfFile64<'a>) -> Option<BTreeSet<&'a [u8]>> {
    let (sections, endian) = (elf.elf_section_table(), elf.endian());
    let (entries, link) = sections.dynamic(endian, elf.data()).ok()??;
    let strings = sections.strings(endian, elf.data(), link).ok()?;
    let entries = entries.iter().filter(|it| it.tag32(endian) == Some(object::elf::DT_NEEDED));
    Some(entries.filter_map(|entry| entry.string(endian, strings).ok()).collect())
}

pub fn unsupported_functions(bytes: &[u8]) -> Result<Vec<String>> {
    let imports = File::parse(bytes).and_then(|file| file.imports()).unwrap_or_default();
    let imports: BTreeSet<&[u8]> = imports.iter().map(|import| import.name()).collect();
    let symbols = FUNCTIONS.iter().map(|function| function.symbol);
    let used: Vec<&str> = symbols.filter(|symbol| imports.contains(symbol.as_bytes())).collect();
    let mut lacking = Vec::new();
    if !used.is_empty() {
        let driver = Driver::load(&Installation::find()?.library(system::DRIVER)?)?;
        for symbol in used {
            lacking.extend((!driver.implements(symbol)?).then(|| symbol.to_owned()));
        }
    }
    Ok(lacking)
}

#[derive(Serialize)]
pub struct LibraryFunction {
    pub name: String,
    pub library: String,
    pub works: bool,
}

/// What the file imports from the maths libraries that we replace.
pub fn library_functions(bytes: &[u8]) -> Result<Vec<LibraryFunction>> {
    if !libraries(bytes).iter().any(|library| libraries::replace(&library.name)) {
        return Ok(Vec::new());
    }
    let imports = File::parse(bytes).and_then(|file| file.imports()).unwrap_or_default();
    let imports: BTreeSet<&[u8]> = imports.iter().map(|import| import.name()).collect();
    let known = libraries::functions(&Installation::find()?)?.into_iter();
    let used = known.filter(|(name, _)| imports.contains(name.as_bytes()));
    Ok(used
        .map(|(name, it)| LibraryFunction {
            name,
            library: it.library,
            works: it.support == Support::Works,
        })
        .collect())
}

//! Finds the CUDA code in a file: text, a fatbin, a cubin, or a host program or library.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ext::code::host::{RELOCATABLE_FATBINS, WHOLE_FATBINS};
use ext::code::{self, DEFAULT_CAPABILITY, Format, Input, fatbin};
use object::{Object, ObjectSection, SectionKind};
use ptx::Module;

pub const NO_PTX: &str = "it holds machine code but no PTX; build it with nvcc's -arch=compute_75";
const CUDA_MACHINE: &[u8] = &object::elf::EM_CUDA.to_le_bytes();

pub struct CodeFile {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl CodeFile {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let bytes = read(path).with_context(|| format!("cannot read {name}"))?;
        Ok(Self { name, bytes })
    }

    /// What the program would hand to the driver, one for each module.
    pub fn images(&self) -> Result<Vec<Input<'_>>> {
        images(&self.bytes).with_context(|| self.refusal())
    }

    /// Absent if the image has only machine code.
    pub fn module(&self, image: &Input) -> Result<Option<Module>> {
        let units = image.units(DEFAULT_CAPABILITY).with_context(|| self.refusal())?;
        if units.is_empty() {
            return Ok(None);
        }
        let sources = trace_format::sources(&self.name, units);
        Ok(Some(if is_text(&self.bytes) { Module::load(sources) } else { Module::index(sources) }?))
    }

    /// The images that hold PTX, of which there must be one.
    pub fn modules(&self) -> Result<Vec<(Input<'_>, Module)>> {
        let images = self.images()?;
        ensure!(!images.is_empty(), "{}: it holds no CUDA code", self.refusal());
        let mut modules = Vec::new();
        for image in images {
            modules.extend(self.module(&image)?.map(|module| (image, module)));
        }
        ensure!(!modules.is_empty(), "{}: {NO_PTX}", self.refusal());
        Ok(modules)
    }

    fn refusal(&self) -> String {
        format!("cannot use {}", self.name)
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let (file, limit) = (File::open(path)?, code::MAX_BYTES as u64);
    let mut bytes = Vec::new();
    // A pipe has no size to go by.
    let fits = file.metadata()?.len() <= limit
        && file.take(limit + 1).read_to_end(&mut bytes)? <= code::MAX_BYTES;
    ensure!(fits, "it is larger than the limit of {limit} bytes");
    ensure!(!bytes.is_empty(), "it is empty");
    Ok(bytes)
}

fn is_text(bytes: &[u8]) -> bool {
    Format::of(bytes) == Format::Text
        && !bytes.iter().take(16).any(|&byte| byte == 0)
        && !is_archive(bytes)
}

fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(b"!<arch>\n")
}

fn images(bytes: &[u8]) -> Result<Vec<Input<'_>>> {
    ensure!(!bytes.starts_with(b"\xff\xfe"), "it is UTF-16 text; save it as UTF-8");
    ensure!(!is_archive(bytes), "it is an archive; take its objects out with `ar x`");
    Ok(match Format::of(bytes) {
        Format::Fatbin => fatbin::split(bytes)?.into_iter().map(Input::Single).collect(),
        Format::Cubin if bytes.get(18..20) == Some(CUDA_MACHINE) => vec![Input::Single(bytes)],
        _ if is_text(bytes) => vec![Input::Single(bytes)],
        _ => in_host_file(bytes)?,
    })
}

fn in_host_file(bytes: &[u8]) -> Result<Vec<Input<'_>>> {
    if object::FileKind::parse(bytes).is_err() {
        bail!("it is not PTX, a fatbin, a cubin, a program or a library");
    }
    let file = object::File::parse(bytes).context("it is truncated or damaged")?;
    let fatbins = |names: [&str; 2]| -> Result<_> {
        let section = names.iter().find_map(|name| file.section_by_name(name));
        Ok(fatbin::split(section.map_or(Ok(&[][..]), |section| section.data())?)?)
    };
    let (whole, objects) = (fatbins(WHOLE_FATBINS)?, fatbins(RELOCATABLE_FATBINS)?);
    if whole.is_empty() && objects.is_empty() {
        let is_data = |it: &object::Section| {
            matches!(it.kind(), SectionKind::Data | SectionKind::ReadOnlyData)
        };
        let data = file.sections().filter(is_data).filter_map(|section| section.data().ok());
        return Ok(data.flat_map(fatbin::scan).map(Input::Single).collect());
    }
    let linked = (!objects.is_empty()).then_some(Input::Objects(objects));
    Ok(whole.into_iter().map(Input::Single).chain(linked).collect())
}

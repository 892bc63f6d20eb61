//! Builds and launches the libraries' kernels, which are OpenCL C with macros for their parameters.

use std::ffi::CString;
use std::fmt::Write;
use std::ptr;
use std::sync::LazyLock;

use ext::cuda::CUkernel;
use ext::libraries::OwnKernel;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::driver::cuda;
use crate::{Error, Kind, Pointer, Queue, Result, Type, div_ceil};

const GPU_GROUP: i64 = 256;
/// Less work than this is not worth waking another core for.
const CPU_ITEMS_PER_GROUP: i64 = 8192;

/// A kernel's text, after the headers that it needs. `prelude.cl` comes before all.
pub struct Source {
    pub name: &'static str,
    pub parts: &'static [&'static str],
}

/// A kernel's arguments. Each is a whole number of 64-bit words.
pub struct Words {
    /// The kernel's `T`.
    pub compute: Type,
    words: SmallVec<[u64; 64]>,
}

impl Words {
    pub fn extend(&mut self, words: impl IntoIterator<Item = u64>) {
        self.words.extend(words);
    }

    pub fn add(&mut self, fields: &[&dyn Argument]) {
        fields.iter().for_each(|field| field.write(self));
    }
}

pub trait Argument {
    fn write(&self, words: &mut Words);
}

macro_rules! one_word {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            fn write(&self, words: &mut Words) {
                words.extend([*self as u64]);
            }
        }
    )*};
}
one_word!(i64, u64, bool);

impl Argument for Pointer {
    fn write(&self, words: &mut Words) {
        words.extend([self.address]);
    }
}

impl<T: Argument, const N: usize> Argument for [T; N] {
    fn write(&self, words: &mut Words) {
        self.iter().for_each(|element| element.write(words));
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Value {
    Number(i64),
    Type(Type),
    Text(String),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    name: &'static str,
    device: i32,
    compute: Type,
    group: i64,
    macros: SmallVec<[(&'static str, Value); 12]>,
}

/// One specialisation of a [`Source`].
pub struct Kernel<'a> {
    queue: &'a Queue,
    source: &'static Source,
    key: Key,
}

impl<'a> Kernel<'a> {
    /// A work-group is one item on a CPU, so that the vendor's vectoriser and barrier passes have no part.
    pub fn new(queue: &'a Queue, source: &'static Source, compute: Type) -> Self {
        let group = if queue.is_cpu() { 1 } else { GPU_GROUP };
        let (name, device) = (source.name, queue.ordinal);
        Self { queue, source, key: Key { name, device, compute, group, macros: SmallVec::new() } }
    }

    pub fn define(mut self, name: &'static str, value: impl Into<i64>) -> Self {
        self.key.macros.push((name, Value::Number(value.into())));
        self
    }

    pub fn define_text(mut self, name: &'static str, text: impl Into<String>) -> Self {
        self.key.macros.push((name, Value::Text(text.into())));
        self
    }

    /// Names the type in which an operand is stored.
    pub fn stored(mut self, name: &'static str, ty: Type) -> Self {
        self.key.macros.push((name, Value::Type(ty)));
        self
    }

    pub fn group(mut self, items: i64) -> Self {
        self.key.group = items;
        self
    }

    pub fn group_size(&self) -> i64 {
        self.key.group
    }

    /// How many groups should share so many light items.
    pub fn groups_for(&self, items: i64) -> i64 {
        let (each, rounds) =
            if self.queue.is_cpu() { (CPU_ITEMS_PER_GROUP, 4) } else { (self.key.group, 64) };
        div_ceil(items, each).min(i64::from(self.queue.traits.units) * rounds)
    }

    /// For a kernel that uses `FOR_EACH` or `FOR_EACH_CELL`.
    pub fn launch_over(&self, items: i64, arguments: &[&dyn Argument]) -> Result {
        self.launch(self.groups_for(items), arguments)
    }

    pub fn launch(&self, groups: i64, arguments: &[&dyn Argument]) -> Result {
        const BUFFER_POINTER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        if groups == 0 {
            return Ok(());
        }
        let groups =
            i32::try_from(groups).map_err(|_| Error::unsupported("the problem is too large"))?;
        let mut words = Words { compute: self.key.compute, words: SmallVec::new() };
        words.add(arguments);
        let (kernel, bytes) = (self.loaded(arguments)?, size_of_val(&words.words[..]));
        let (buffer, size) = (words.words.as_ptr() as usize, &raw const bytes as usize);
        let extra = [BUFFER_POINTER, buffer, BUFFER_SIZE, size, 0];
        let (groups, items, stream) =
            (groups as u32, self.key.group as u32, self.queue.stream.raw());
        // SAFETY: the list and what it points to outlast the call.
        unsafe {
            cuda!(cuLaunchKernel(kernel, groups, 1, 1, items, 1, 1, 0, stream, 0, extra.as_ptr()))
        }
    }

    /// A library's kernel belongs to no context, and so outlasts a reset.
    fn loaded(&self, arguments: &[&dyn Argument]) -> Result<CUkernel> {
        static LOADED: LazyLock<RwLock<FxHashMap<Key, usize>>> = LazyLock::new(RwLock::default);
        if let Some(&kernel) = LOADED.read().get(&self.key) {
            return Ok(ptr::without_provenance_mut(kernel));
        }
        let size = |argument: &&dyn Argument| {
            let mut words = Words { compute: self.key.compute, words: SmallVec::new() };
            argument.write(&mut words);
            size_of_val(&words.words[..]) as u32
        };
        let name = format!("zluda_{}_{}", self.source.name, self.key.compute.name());
        let (uses_doubles, parameter_sizes) =
            (self.uses_doubles(), arguments.iter().map(size).collect());
        if uses_doubles && !self.queue.traits.has_doubles {
            return Err(Error::new(Kind::NotSupported, "the device has no double precision"));
        }
        let image =
            OwnKernel { name: &name, uses_doubles, parameter_sizes, source: &self.text() }.image();
        let (mut library, mut kernel) = (ptr::null_mut(), ptr::null_mut());
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the image and the name end with NUL, and there are no options.
        unsafe {
            cuda!(cuLibraryLoadData(&mut library, image.as_ptr(), 0, 0, 0, 0, 0, 0))?;
            cuda!(cuLibraryGetKernel(&mut kernel, library, name.as_ptr()))?;
        }
        let kernel = *LOADED.write().entry(self.key.clone()).or_insert(kernel.addr());
        Ok(ptr::without_provenance_mut(kernel))
    }

    fn uses_doubles(&self) -> bool {
        let is_double = |value: &Value| matches!(value, Value::Type(ty) if ty.real() == Type::F64);
        self.key.compute.real() == Type::F64 || self.key.macros.iter().any(|it| is_double(&it.1))
    }

    fn text(&self) -> String {
        let (traits, compute) = (&self.queue.traits, self.key.compute);
        let common = [
            ("GROUP", self.key.group),
            ("IS_CPU", self.queue.is_cpu().into()),
            ("USES_DOUBLES", self.uses_doubles().into()),
            ("EMULATES_DOUBLES", traits.emulates_doubles.into()),
            ("IS_COMPLEX", compute.is_complex().into()),
            ("IS_DOUBLE", (compute.real() == Type::F64).into()),
            ("IS_INTEGER", matches!(compute, Type::I32 | Type::I64).into()),
        ];
        let common = common.map(|(name, number)| (name, Value::Number(number)));
        let mut text =
            format!("#define COMPUTE {}\n#define REAL {}\n", compute.name(), compute.real().name());
        for (name, value) in common.iter().chain(&self.key.macros) {
            _ = match value {
                Value::Number(number) => writeln!(text, "#define {name} {number}"),
                Value::Type(ty) => writeln!(text, "#define {name} {}", ty.name()),
                Value::Text(words) => writeln!(text, "#define {name} {words}"),
            };
        }
        text + include_str!("prelude.cl") + &self.source.parts.concat()
    }
}

//! Intel's disassembler, `libiga64`, which comes with its compiler.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use libloading::Library;

use crate::model::Generation;
use crate::stop::{Result, Stop, fault};

/// `iga_context_options_t`
#[repr(C)]
struct ContextOptions {
    size: usize,
    platform: u32,
}

/// `iga_disassemble_options_t`
#[repr(C)]
struct Options {
    size: u32,
    formatting: u32,
    unused: [u32; 4],
}

const NUMERIC_LABELS: u32 = 1;
const HEX_FLOATS: u32 = 4;

type CreateContext = unsafe extern "C" fn(*const ContextOptions, *mut *mut c_void) -> c_int;
type Disassemble = unsafe extern "C" fn(
    context: *mut c_void,
    options: *const Options,
    instruction: *const u32,
    label_callback: *mut c_void,
    label_context: *mut c_void,
    text: *mut *mut c_char,
) -> c_int;

pub struct Disassembler {
    context: *mut c_void,
    disassemble: Disassemble,
}

struct Functions {
    create: CreateContext,
    disassemble: Disassemble,
    _library: Library,
}

fn functions() -> &'static std::result::Result<Functions, libloading::Error> {
    static FUNCTIONS: OnceLock<std::result::Result<Functions, libloading::Error>> = OnceLock::new();
    // SAFETY: the library's initialisers have no preconditions, and these are the types in `iga.h`.
    FUNCTIONS.get_or_init(|| unsafe {
        let library = Library::new("libiga64.so.2").or_else(|_| Library::new("libiga64.so.1"))?;
        Ok(Functions {
            create: *library.get(b"iga_context_create")?,
            disassemble: *library.get(b"iga_context_disassemble_instruction")?,
            _library: library,
        })
    })
}

/// For the program's thread. Any other would wait for the dynamic linker's lock, if that thread holds it.
pub fn load_disassembler() {
    functions();
}

// SAFETY: a context is tied to no thread, and `&mut self` keeps its calls apart.
unsafe impl Send for Disassembler {}

/// `iga_gen_t`
fn platform(generation: Generation) -> u32 {
    match generation {
        Generation::XeLp => 0x0100_0000,
        Generation::XeHpg => 0x0100_0002,
        Generation::Xe2 => 0x0200_0000,
        Generation::Xe3 => 0x0300_0000,
    }
}

impl Disassembler {
    pub fn load(generation: Generation) -> Result<Self> {
        let functions = functions().as_ref();
        let &Functions { create, disassemble, .. } = functions
            .map_err(|error| Stop::Fault(format!("cannot load Intel's disassembler: {error}")))?;
        let size = size_of::<ContextOptions>();
        let options = ContextOptions { size, platform: platform(generation) };
        let mut context = null_mut();
        // SAFETY: both pointers are valid for the call.
        if unsafe { create(&options, &mut context) } != 0 {
            fault!("this version of Intel's disassembler does not know {generation:?}");
        }
        Ok(Self { context, disassemble })
    }

    pub fn text(&mut self, encoding: [u32; 4]) -> Result<String> {
        let size = size_of::<Options>() as u32;
        let options = Options { size, formatting: NUMERIC_LABELS | HEX_FLOATS, unused: [0; 4] };
        let mut text = null_mut();
        let (code, none) = (encoding.as_ptr(), null_mut());
        // SAFETY: the context is live, and `encoding` is as long as any instruction.
        let status =
            unsafe { (self.disassemble)(self.context, &options, code, none, none, &mut text) };
        if status != 0 || text.is_null() {
            fault!("cannot disassemble {encoding:08x?}");
        }
        // SAFETY: the context keeps this C string until its next call.
        Ok(unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
    }
}

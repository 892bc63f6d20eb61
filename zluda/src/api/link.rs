//! The linker.

use parking_lot::Mutex;

use super::convert::FromC;
use super::image::read_file;
use super::jit::Options;
use super::prelude::*;
use crate::code::{Failure, Linker};

pub struct Link(Mutex<State>);

struct State {
    linker: Linker,
    options: Options,
    /// The program's to read until the link is destroyed.
    output: Option<Vec<u8>>,
}

impl handles::Object for Link {
    type Opaque = CUlinkState_st;
}

pub unsafe fn cuLinkCreate_v2(
    option_count: c_uint,
    options: Array<CUjit_option>,
    values: *mut *mut c_void,
    link: Out<CUlinkState>,
) -> Result {
    Context::current()?;
    // SAFETY: the program keeps the values and the logs for as long as it uses the link.
    let options = unsafe { Options::new(option_count, options, values) }?;
    let state = State { linker: Linker::default(), options, output: None };
    link.set(handles::insert(None, Arc::new(Link(Mutex::new(state)))))
}

impl Link {
    /// Reports to the link's logs, and to those that came with this input.
    fn add(
        &self,
        kind: CUjitInputType,
        mut own_options: Options,
        add: impl FnOnce(&mut Linker) -> Result<(), Failure>,
    ) -> Result {
        let State { linker, options, output } = &mut *self.0.lock();
        require!(kind.0 < CU_JIT_NUM_INPUT_TYPES.0 && output.is_none())?;
        options.run(|| own_options.observe(|| add(linker)))
    }
}

pub unsafe fn cuLinkAddData_v2(
    link: Arc<Link>,
    kind: CUjitInputType,
    data: *mut c_void,
    size: usize,
    name: *const c_char,
    option_count: c_uint,
    options: Array<CUjit_option>,
    values: *mut *mut c_void,
) -> Result {
    require!(size > 0)?;
    // SAFETY: the program gives the sizes of the data, the arrays and the logs, and a name or null.
    let (bytes, name, options) = unsafe {
        let bytes = <Array<u8>>::from_c(data.cast::<u8>())?.read(size)?;
        let name = <&CStr>::from_c(name).unwrap_or(c"input");
        (bytes, name.to_string_lossy(), Options::new(option_count, options, values)?)
    };
    link.add(kind, options, |linker| linker.add(kind, &name, bytes))
}

pub unsafe fn cuLinkAddFile_v2(
    link: Arc<Link>,
    kind: CUjitInputType,
    path: &CStr,
    option_count: c_uint,
    options: Array<CUjit_option>,
    values: *mut *mut c_void,
) -> Result {
    // SAFETY: the program gives the arrays' length and the logs' sizes.
    let options = unsafe { Options::new(option_count, options, values) }?;
    link.add(kind, options, |linker| linker.add(kind, &path.to_string_lossy(), &read_file(path)?))
}

pub fn cuLinkComplete(
    link: Arc<Link>,
    image: Out<*mut c_void>,
    size: Option<Out<usize>>,
) -> Result {
    let State { linker, options, output } = &mut *link.0.lock();
    if output.is_some() {
        return Err(CUDA_ERROR_INVALID_HANDLE);
    }
    let output = output.insert(options.run(|| linker.complete())?);
    *linker = Linker::default();
    Out::set_optional(size, output.len())?;
    image.set(output.as_mut_ptr().cast())
}

pub fn cuLinkDestroy(link: CUlinkState) -> Result {
    handles::remove::<Link>(link.into()).map(drop)
}

pub use {
    cuLinkAddData_v2 as cuLinkAddData, cuLinkAddFile_v2 as cuLinkAddFile,
    cuLinkCreate_v2 as cuLinkCreate,
};

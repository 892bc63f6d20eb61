//! Starting the driver, finding its functions, and naming its errors.

use std::collections::HashMap;
use std::ffi::CString;

use super::exports::EXPORTS;
use super::prelude::*;
use super::tables;

pub fn cuInit(flags: c_uint) -> Result {
    require!(flags == 0)?;
    crate::device::initialise()?;
    crate::code::helper::remember();
    Ok(())
}

pub fn cuDriverGetVersion(version: Out<c_int>) -> Result {
    version.set(CUDA_VERSION as c_int)
}

pub fn cuGetExportTable(table: Out<*const c_void>, id: &CUuuid) -> Result {
    let found = tables::find(id.bytes.map(|byte| byte as u8));
    table.set(found.unwrap_or_default())?;
    require!(found.is_some())
}

fn look_up(
    name: &CStr,
    version: c_int,
    flags: u64,
) -> Result<Result<*mut c_void, CUdriverProcAddressQueryResult>> {
    let per_thread = u64::from(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM.0);
    require!(version <= CUDA_VERSION as c_int && flags <= per_thread)?;
    let row = resolve(&name.to_string_lossy(), version.max(0) as u32, flags == per_thread);
    Ok(row.map(|row| EXPORTS[row].address.cast_mut()))
}

pub fn cuGetProcAddress(
    name: &CStr,
    function: Out<*mut c_void>,
    version: c_int,
    flags: u64,
) -> Result {
    function.set(look_up(name, version, flags)?.map_err(|_| CUDA_ERROR_NOT_FOUND)?)
}

pub fn cuGetProcAddress_v2(
    name: &CStr,
    function: Out<*mut c_void>,
    version: c_int,
    flags: u64,
    status: Option<Out<CUdriverProcAddressQueryResult>>,
) -> Result {
    let found = look_up(name, version, flags)?;
    function.set(found.unwrap_or_default())?;
    Out::set_optional(status, found.err().unwrap_or(CU_GET_PROC_ADDRESS_SUCCESS))
}

lazy_static::lazy_static! {
    /// Each error's name, and a description made from the name.
    static ref ERROR_TEXTS: HashMap<CUresult, [CString; 2]> = CUresult::VALUES
        .iter()
        .map(|&(error, name)| {
            let description = match name.strip_prefix("CUDA_ERROR_") {
                Some(words) => words.replace('_', " ").to_lowercase(),
                None => "no error".into(),
            };
            (error, [name.into(), description].map(|text| CString::new(text).unwrap_or_default()))
        })
        .collect();
}

fn error_text(error: CUresult, which: usize, out: Out<*const c_char>) -> Result {
    let text = ERROR_TEXTS.get(&error).map(|texts| texts[which].as_ptr());
    out.set(text.unwrap_or_default())?;
    require!(text.is_some())
}

pub fn cuGetErrorName(error: CUresult, name: Out<*const c_char>) -> Result {
    error_text(error, 0, name)
}

pub fn cuGetErrorString(error: CUresult, description: Out<*const c_char>) -> Result {
    error_text(error, 1, description)
}

/// No profiler can be attached, and without one these calls have no effect on NVIDIA's driver.
pub fn cuProfilerStart() -> Result {
    Context::current().map(drop)
}

pub use cuProfilerStart as cuProfilerStop;

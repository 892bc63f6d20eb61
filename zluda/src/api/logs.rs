//! The journal of errors. As on NVIDIA's driver, the flags are ignored.

use std::ffi::CString;

use super::prelude::*;
use crate::invalid_value;
use crate::logging::journal::{self, Entry, Listener};

const GAP: &str = "[CUDA][W] Earlier messages are left out\n";

pub unsafe fn cuLogsRegisterCallback(
    callback: CUlogsCallback,
    data: *mut c_void,
    out: Option<Out<CUlogsCallbackHandle>>,
) -> Result {
    let (callback, data) = (callback.ok_or_else(|| invalid_value())?, data as usize);
    let listener = Arc::new(Listener(Box::new(move |entry| {
        let text = CString::new(entry.message.as_str()).unwrap_or_default();
        let mut text = text.into_bytes_with_nul();
        // SAFETY: the program asked for this call, and the text outlives it.
        unsafe { callback(data as _, entry.level, text.as_mut_ptr().cast(), text.len() - 1) }
    })));
    journal::add_listener(listener.clone());
    Out::set_optional(out, handles::insert(None, listener))
}

pub fn cuLogsUnregisterCallback(handle: CUlogsCallbackHandle) -> Result {
    journal::remove_listener(&handles::remove(handle.into())?);
    Ok(())
}

pub fn cuLogsCurrent(position: Out<CUlogIterator>, _flags: c_uint) -> Result {
    position.set(journal::end())
}

/// Gives `write` the newest lines that fit the room, and moves the position on if it succeeds.
fn dump(
    position: Option<&mut CUlogIterator>,
    room: usize,
    write: impl FnOnce(&str) -> Result,
) -> Result {
    let start = position.as_deref().copied().unwrap_or(0);
    let (entries, end) = journal::since(start);
    let line = |entry: &Entry| {
        let letter = if entry.level == CU_LOG_LEVEL_ERROR { 'E' } else { 'W' };
        format!("[CUDA][{letter}] {}\n", entry.message)
    };
    let lines: Vec<String> = entries.iter().map(line).collect();
    let text_from = |first: usize| {
        let is_whole = lines.len() - first == end.wrapping_sub(start) as usize;
        String::from(if is_whole { "" } else { GAP }) + &lines[first..].concat()
    };
    let text = (0..lines.len().max(1)).map(text_from).find(|text| text.len() <= room);
    write(&text.ok_or_else(|| invalid_value())?)?;
    if let Some(position) = position {
        *position = end;
    }
    Ok(())
}

pub fn cuLogsDumpToFile(
    position: Option<&mut CUlogIterator>,
    path: &CStr,
    _flags: c_uint,
) -> Result {
    dump(position, usize::MAX, |text| {
        std::fs::write(crate::os::path(path), text).map_err(|error| {
            log::warn!("cannot write the log to {}: {error}", path.to_string_lossy());
            CUDA_ERROR_INVALID_VALUE
        })
    })
}

pub unsafe fn cuLogsDumpToMemory(
    position: Option<&mut CUlogIterator>,
    buffer: Array<c_char>,
    size: &mut usize,
    _flags: c_uint,
) -> Result {
    require!(!buffer.is_null())?;
    let room = std::mem::take(size);
    dump(position, room.saturating_sub(1), |text| {
        // SAFETY: the program gives the buffer's size.
        *size = unsafe { buffer.fill_with_text(room, text) }?;
        Ok(())
    })
}

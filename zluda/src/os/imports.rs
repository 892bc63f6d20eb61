//! Keeps a vendor's runtime from registering exit handlers once the driver has started.
//!
//! It makes static objects whenever it first needs them. Their destructors would run before the driver's
//! exit handler, while other threads are still in the runtime. The process can end without them.

#[cfg(target_os = "linux")]
pub fn drop_later_exit_handlers(address_in_runtime: usize) {
    extern "C" fn succeed() -> std::ffi::c_int {
        0
    }
    super::objects::examine(address_in_runtime, |object| {
        // SAFETY: the dynamic linker has loaded the object, and the stand-in ignores its arguments.
        unsafe { elf::rebind(object, c"__cxa_atexit", succeed as *const () as usize) }
    });
}

#[cfg(not(target_os = "linux"))]
pub fn drop_later_exit_handlers(_address_in_runtime: usize) {}

#[cfg(target_os = "linux")]
mod elf {
    use std::ffi::CStr;
    use std::slice;

    use libc::{Elf64_Sym, PROT_READ, PROT_WRITE, PT_DYNAMIC, PT_GNU_RELRO, dl_phdr_info};

    use crate::os::pages::PAGE_BYTES;

    const DT_PLTRELSZ: u64 = 2;
    const DT_STRTAB: u64 = 5;
    const DT_SYMTAB: u64 = 6;
    const DT_JMPREL: u64 = 23;

    /// Changes the object's entry for a function in its procedure linkage table.
    ///
    /// # Safety
    /// The object is loaded, and the target can stand in for the function.
    pub unsafe fn rebind(object: &dl_phdr_info, function: &CStr, target: usize) -> Option<()> {
        let base = object.dlpi_addr;
        // SAFETY: the caller's promise. The dynamic linker has made the section's addresses absolute.
        unsafe {
            let headers = slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
            let segment = |kind| {
                let header = headers.iter().find(|it| it.p_type == kind)?;
                Some(base + header.p_vaddr..base + header.p_vaddr + header.p_memsz)
            };
            let dynamic = segment(PT_DYNAMIC)?;
            let entries = slice::from_raw_parts(
                dynamic.start as *const [u64; 2],
                (dynamic.end - dynamic.start) as usize / 16,
            );
            let value = |tag| Some(entries.iter().find(|it| it[0] == tag)?[1]);
            let address = |tag| value(tag).filter(|&it| it >= base);
            let (symbols, names) = (address(DT_SYMTAB)? as *const Elf64_Sym, address(DT_STRTAB)?);
            let relocations = slice::from_raw_parts(
                address(DT_JMPREL)? as *const [u64; 3],
                value(DT_PLTRELSZ)? as usize / 24,
            );
            let name = |info: u64| names + u64::from((*symbols.add((info >> 32) as usize)).st_name);
            let [offset, ..] =
                relocations.iter().find(|it| CStr::from_ptr(name(it[1]) as _) == function)?;
            let (slot, page) = (base + offset, (base + offset) & !(PAGE_BYTES - 1));
            let protect =
                |flags| (libc::mprotect(page as _, PAGE_BYTES as usize, flags) == 0).then_some(());
            protect(PROT_READ | PROT_WRITE)?;
            (slot as *mut usize).write_volatile(target);
            segment(PT_GNU_RELRO).filter(|it| it.start <= slot && page + PAGE_BYTES <= it.end)?;
            protect(PROT_READ)
        }
    }
}

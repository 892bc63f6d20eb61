//! Runs a case on a CUDA driver library.

use std::ffi::{CString, c_int, c_uint, c_void};
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use libloading::Library;

use crate::case::{Buffers, Case};

type Handle = *mut c_void;

pub struct Driver {
    library: Library,
}

/// Calls a function of the driver. Each argument is given with its C type.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr => $ty:ty),*)) => {{
        // SAFETY: the types are those of `cuda.h`, and each pointer is valid for what it says there.
        let status = unsafe {
            let function = $driver.library.get::<unsafe extern "C" fn($($ty),*) -> c_int>(stringify!($name).as_bytes())?;
            function($($argument),*)
        };
        ensure!(status == 0, "{} returned {status}", stringify!($name));
    }};
}

impl Driver {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: the user names a CUDA driver, which may be loaded at any time.
        let driver = Self { library: unsafe { Library::new(path) }? };
        call!(driver, cuInit(0 => c_uint));
        Ok(driver)
    }

    pub fn run(&self, case: &Case) -> Result<Buffers> {
        let [mut context, mut module, mut function] = [null_mut(); 3];
        let (ptx, entry) = (CString::new(&*case.ptx)?, CString::new(&*case.entry)?);
        call!(self, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, 0 => c_int));
        call!(self, cuCtxSetCurrent(context => Handle));
        call!(self, cuModuleLoadData(&mut module => *mut Handle, ptx.as_ptr().cast() => *const u8));
        call!(self, cuModuleGetFunction(&mut function => *mut Handle, module => Handle, entry.as_ptr().cast() => *const u8));

        let (mut values, mut buffers) = (Vec::new(), Vec::new());
        for parameter in &case.parameters {
            let (data, mut address) = (&parameter.data, 0);
            if parameter.by_value {
                values.push(data.clone());
                continue;
            }
            call!(self, cuMemAlloc_v2(&mut address => *mut u64, data.len() => usize));
            call!(self, cuMemcpyHtoD_v2(address => u64, data.as_ptr() => *const u8, data.len() => usize));
            values.push(address.to_le_bytes().into());
            buffers.push((address, data.clone()));
        }
        let pointers: Vec<*const u8> = values.iter().map(|value| value.as_ptr()).collect();
        let (grid, block) = (case.grid, case.block);
        call!(self, cuLaunchKernel(
            function => Handle,
            grid[0] => c_uint, grid[1] => c_uint, grid[2] => c_uint,
            block[0] => c_uint, block[1] => c_uint, block[2] => c_uint,
            0 => c_uint, null_mut() => Handle,
            pointers.as_ptr() => *const *const u8, null_mut() => Handle
        ));
        call!(self, cuCtxSynchronize());

        for (address, data) in &mut buffers {
            call!(self, cuMemcpyDtoH_v2(data.as_mut_ptr() => *mut u8, *address => u64, data.len() => usize));
            call!(self, cuMemFree_v2(*address => u64));
        }
        call!(self, cuModuleUnload(module => Handle));
        Ok(buffers.into_iter().map(|(_, data)| data).collect())
    }
}

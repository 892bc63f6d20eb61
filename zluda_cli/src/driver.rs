//! The driver, loaded and called as any program would.

mod messages;
mod work;

use std::ffi::{CStr, CString};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use ext::cuda::*;
use ext::tables::Tooling;
use libloading::Library;
use serde::Serialize;

pub use messages::take_messages;
pub use work::{Context, Handle, Launch};

/// Loads a library for good: OpenCL runtimes leave threads behind that outlive an unload.
pub fn load_library(path: &Path) -> Result<ManuallyDrop<Library>> {
    // SAFETY: only drivers and OpenCL's libraries are loaded, and their initialisers need nothing.
    let library = unsafe { Library::new(path) };
    Ok(ManuallyDrop::new(library.with_context(|| format!("cannot load {}", path.display()))?))
}

/// Calls a driver function, whose parameter types are written beside the arguments.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        type Function = unsafe extern "C" fn($($type),*) -> CUresult;
        $driver.library.get::<Function>(stringify!($name).as_bytes())?($($argument),*)
    }};
}
use call;

pub struct Driver {
    library: ManuallyDrop<Library>,
}

#[derive(Serialize)]
pub struct Device {
    /// The value of `--device` that selects it.
    pub id: String,
    pub kind: String,
    pub name: String,
    pub memory_bytes: usize,
    pub platform: String,
    pub driver_version: String,
    pub features: Vec<String>,
    /// As `CUDA_VISIBLE_DEVICES` takes it.
    pub uuid: String,
    /// The domain, bus and device.
    pub pci: [c_int; 3],
    pub compute_capability: [c_int; 2],
}

#[derive(Serialize)]
pub struct Cache {
    /// Absent if the cache is off.
    pub folder: Option<String>,
    pub entries: u64,
    pub bytes: u64,
    pub limit_bytes: u64,
}

fn check(what: &str, result: CUresult) -> Result<()> {
    ensure!(result == CUDA_SUCCESS, "cannot {what}: {}", result.name().unwrap_or("unknown error"));
    Ok(())
}

impl Driver {
    pub fn load(path: &Path) -> Result<Self> {
        Ok(Self { library: load_library(path)? })
    }

    /// False if there is no device, in which case our driver has said why.
    pub fn start(&self) -> Result<bool> {
        // SAFETY: the signature is that of `cuda.h`.
        match unsafe { call!(self, cuInit(0 => c_uint)) } {
            CUDA_ERROR_NO_DEVICE => Ok(false),
            result => check("start the driver", result).map(|()| true),
        }
    }

    /// The devices in CUDA's order.
    pub fn devices(&self) -> Result<Vec<Device>> {
        if !self.start()? {
            return Ok(Vec::new());
        }
        let mut count = 0;
        // SAFETY: the signature is that of `cuda.h`, and the pointer is valid.
        check("count the devices", unsafe {
            call!(self, cuDeviceGetCount(&mut count => *mut c_int))
        })?;
        let tooling = self.tooling()?;
        (0..count).map(|ordinal| self.describe(tooling, ordinal)).collect()
    }

    pub fn serve_builds(&self, process: u32) -> Result<()> {
        // SAFETY: the function takes any number.
        check("serve builds", unsafe { (self.tooling()?.serve_builds)(process) })
    }

    fn tooling(&self) -> Result<&Tooling> {
        // SAFETY: a driver's function of this name has this type, and the library stays.
        let tooling = unsafe { Tooling::find(*self.library.get(b"cuGetExportTable")?) };
        tooling.context("the driver beside this command is not the one that came with it")
    }

    /// Keeps the driver's messages for [`take_messages`]. It must be the first call, and come
    /// before any thread is started.
    pub fn silence(&self) -> Result<()> {
        if std::env::var_os("ZLUDA_LOG").is_none() {
            // SAFETY: this is the only thread.
            unsafe { std::env::set_var("ZLUDA_LOG", "off") };
        }
        // SAFETY: the listener takes a C string.
        check("listen to the driver", unsafe { (self.tooling()?.listen)(messages::listener) })
    }

    pub fn implements(&self, symbol: &str) -> Result<bool> {
        let (symbol, mut answer) = (CString::new(symbol)?, false);
        // SAFETY: the pointers are valid.
        let result = unsafe { (self.tooling()?.implements)(&mut answer, symbol.as_ptr()) };
        check("ask the driver for a function", result).map(|()| answer)
    }

    /// Describes the cache, after clearing it if asked to. Fails if it cannot be written to, with
    /// the reason if the driver has been silenced.
    pub fn cache(&self, clear: bool) -> Result<Cache> {
        let mut description = MaybeUninit::uninit();
        // SAFETY: the pointer is valid, and success fills it with a lasting string.
        let described = unsafe {
            let result = (self.tooling()?.survey_cache)(description.as_mut_ptr(), clear);
            let it = (result == CUDA_SUCCESS).then(|| description.assume_init());
            it.map(|it| (CStr::from_ptr(it.folder).to_string_lossy().into_owned(), it))
        };
        let Some((folder, it)) =
            described.filter(|(folder, it)| it.is_writable || folder.is_empty())
        else {
            bail!(take_messages().pop().unwrap_or("cannot use the cache".into()));
        };
        let folder = Some(folder).filter(|folder| !folder.is_empty());
        Ok(Cache { folder, entries: it.entries, bytes: it.bytes, limit_bytes: it.limit_bytes })
    }

    fn describe(&self, tooling: &Tooling, device: CUdevice) -> Result<Device> {
        let mut memory_bytes = 0;
        let mut description = MaybeUninit::uninit();
        // SAFETY: the signatures are the driver's, the pointers are valid, and success fills both.
        let description = unsafe {
            let result = call!(self, cuDeviceTotalMem_v2(&mut memory_bytes => *mut usize, device => CUdevice));
            check("read a device's memory size", result)?;
            check(
                "describe a device",
                (tooling.describe_device)(description.as_mut_ptr(), device),
            )?;
            description.assume_init()
        };
        // SAFETY: a description's strings last as long as the process.
        let text = |text| unsafe { CStr::from_ptr(text) }.to_string_lossy().trim().to_owned();
        let attribute = |name| self.attribute(device, name);
        Ok(Device {
            id: format!("{}:{}", description.platform_index, description.device_index),
            kind: text(description.kind),
            name: text(description.device_name),
            memory_bytes,
            platform: text(description.platform_name),
            driver_version: text(description.driver_version),
            features: text(description.features).split_terminator(", ").map(Into::into).collect(),
            uuid: self.uuid(device)?,
            pci: [
                attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
                attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
                attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
            ],
            compute_capability: [
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ],
        })
    }

    pub fn attribute(&self, device: CUdevice, name: CUdevice_attribute) -> Result<c_int> {
        let mut value = 0;
        // SAFETY: the signature is that of `cuda.h`, and the pointer is valid.
        let result = unsafe {
            call!(self, cuDeviceGetAttribute(&mut value => *mut c_int, name => CUdevice_attribute, device => CUdevice))
        };
        check("read a device's attribute", result).map(|()| value)
    }

    fn uuid(&self, device: CUdevice) -> Result<String> {
        let mut bytes = [0; 16];
        // SAFETY: the signature is that of `cuda.h`, where a `CUuuid` is 16 bytes.
        check("read a device's UUID", unsafe {
            call!(self, cuDeviceGetUuid_v2(&mut bytes => *mut [u8; 16], device => CUdevice))
        })?;
        let digits = format!("{:032x}", u128::from_be_bytes(bytes));
        let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]);
        Ok(format!("GPU-{}", groups.join("-")))
    }
}

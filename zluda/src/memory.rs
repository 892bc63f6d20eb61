//! The address space: every range of memory that a program may name.

pub mod advice;
pub mod aliases;
pub mod location;
pub mod mapping;
pub mod region;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};

use ext::cuda::*;
use parking_lot::{Mutex, RwLock};

pub use location::Location;

use crate::context::{Context, Part, captures, current};
use crate::device::{Buffer, DeviceContext, quarantine};
use crate::opencl::{MemObject, Placement};
use crate::os::pages::PAGE_BYTES;
use crate::{Result, invalid_value, require};
use advice::AdviceMap;
use aliases::Alias;
use mapping::Mapping;

static ALLOCATIONS: RwLock<BTreeMap<u64, Arc<Allocation>>> = RwLock::new(BTreeMap::new());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Device,
    Managed,
    Pinned,
    /// The program's own memory.
    Registered,
}

impl From<Placement> for Kind {
    fn from(placement: Placement) -> Self {
        match placement {
            Placement::Device => Self::Device,
            Placement::Shared => Self::Managed,
            Placement::Host => Self::Pinned,
        }
    }
}

/// Where an allocation came from, which decides how it may be freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Program,
    /// It holds a module's variables.
    Module,
    /// The program mapped it into a range that it reserved.
    Mapping,
    /// It belongs to allocation nodes.
    Graph,
}

/// A buffer that an allocation has from a pool.
pub trait Lease: Any + Send + Sync {
    /// Hands the buffer back from an allocation of `size` bytes that no work uses any more.
    fn end(&self, size: usize);
}

/// Gives back the memory that pools hold, for an allocation that found no room. The first pool sets it.
pub static RECLAIM: OnceLock<fn()> = OnceLock::new();

/// What keeps an allocation's bytes.
enum Storage {
    Program,
    /// The program's memory, made reachable for kernels.
    Pinned {
        _pin: MemObject,
    },
    /// The program's memory, which gets an alias when it is first needed.
    Aliased(Mutex<Option<Arc<Alias>>>),
    Own {
        _buffer: Buffer,
    },
    Pool(Box<dyn Lease>),
    Mapping(Mapping),
}

pub struct Allocation {
    pub address: u64,
    pub size: usize,
    pub kind: Kind,
    pub origin: Origin,
    pub backend: &'static DeviceContext,
    /// Dangling for what belongs to no context: pools, mappings and a library's managed variables.
    pub context: Weak<Context>,
    /// The flags that the program passed.
    pub flags: u32,
    pub id: u64,
    /// Synchronous copies wait even when both sides are on the device.
    pub sync_memops: AtomicBool,
    pub advice: Mutex<AdviceMap>,
    storage: Storage,
}

impl Allocation {
    /// A description of `buffer`, not yet in the address space.
    pub fn of(buffer: Buffer, origin: Origin, context: Weak<Context>) -> Self {
        let described = Self::new(
            buffer.address,
            buffer.size,
            buffer.placement.into(),
            buffer.backend,
            context,
        );
        Self { origin, storage: Storage::Own { _buffer: buffer }, ..described }
    }

    /// The first `size` bytes of a pool's buffer, not yet in the address space.
    pub fn leased(buffer: &Buffer, size: usize, lease: Box<dyn Lease>) -> Self {
        let described =
            Self::new(buffer.address, size, buffer.placement.into(), buffer.backend, Weak::new());
        Self { storage: Storage::Pool(lease), ..described }
    }

    fn new(
        address: u64,
        size: usize,
        kind: Kind,
        backend: &'static DeviceContext,
        context: Weak<Context>,
    ) -> Self {
        Self {
            address,
            size,
            kind,
            origin: Origin::Program,
            backend,
            context,
            flags: 0,
            id: crate::unique_id(),
            sync_memops: AtomicBool::new(kind == Kind::Managed),
            advice: Mutex::default(),
            storage: Storage::Program,
        }
    }

    /// Enters the allocation into the address space.
    pub fn register(self) -> Arc<Self> {
        if let Some(context) = self.context.upgrade() {
            context.part::<Owned>();
        }
        let allocation = Arc::new(self);
        quarantine::buffer_given_to_program(allocation.address);
        ALLOCATIONS.write().insert(allocation.address, allocation.clone());
        allocation
    }

    /// Takes the allocation out of the address space, and says whether it was still there. The
    /// memory goes with the last reference.
    pub fn unregister(&self) -> bool {
        let mut allocations = ALLOCATIONS.write();
        let present = allocations.get(&self.address).is_some_and(|found| found.id == self.id);
        if present {
            quarantine::allocation_freed(self.address, self.size);
        }
        let is_removed = present && allocations.remove(&self.address).is_some();
        drop(allocations);
        if let Storage::Aliased(alias) = &self.storage
            && let Some(alias) = alias.lock().take()
        {
            aliases::close(&alias);
        }
        is_removed
    }

    pub fn end(&self) -> u64 {
        self.address + self.size as u64
    }

    /// Whether a copy that starts in this allocation may go on until `end`. Only mappings run into
    /// each other.
    pub fn extends_to(&self, end: u64) -> bool {
        if self.mapping().is_none() {
            return end <= self.end();
        }
        let next = |&address: &u64| {
            find(address)
                .filter(|it| it.mapping().is_some_and(Mapping::is_accessible))
                .map(|it| it.end())
        };
        std::iter::successors(Some(self.address), next).any(|reached| reached >= end)
    }

    pub fn lease(&self) -> Option<&dyn Lease> {
        if let Storage::Pool(lease) = &self.storage { Some(&**lease) } else { None }
    }

    pub fn mapping(&self) -> Option<&Mapping> {
        if let Storage::Mapping(mapping) = &self.storage { Some(mapping) } else { None }
    }

    pub fn is_on_host(&self) -> bool {
        matches!(self.kind, Kind::Pinned | Kind::Registered)
    }

    /// Whether OpenCL allocated the memory.
    pub fn is_known_to_opencl(&self) -> bool {
        matches!(self.storage, Storage::Own { .. } | Storage::Pool(_))
    }

    /// Whether kernels see the allocation at its own address.
    pub fn is_visible_to_kernels(&self) -> bool {
        matches!(self.storage, Storage::Pinned { .. })
            || self.is_known_to_opencl()
            || self.backend.device.profile.reaches_host_memory
    }

    /// Where kernels see the allocation's first byte, if they can. `locate` finds where they see
    /// a buffer.
    pub fn device_address(
        &self,
        locate: impl FnOnce(&MemObject) -> Result<u64>,
    ) -> Result<Option<u64>> {
        let Storage::Aliased(alias) = &self.storage else {
            return Ok(self.is_visible_to_kernels().then_some(self.address));
        };
        let mut alias = alias.lock();
        if alias.is_none() {
            let offset = self.address % PAGE_BYTES;
            let first_page = self.address - offset;
            let bytes = (self.end().next_multiple_of(PAGE_BYTES) - first_page) as usize;
            // SAFETY: the program keeps memory that it has registered, and so the pages around it.
            let buffer =
                unsafe { MemObject::of_host_pages(&self.backend.opencl, first_page, bytes) }?;
            *alias = Some(aliases::open(Alias {
                device: self.backend.device.ordinal,
                device_address: locate(&buffer)? + offset,
                host_address: self.address,
                size: self.size,
                buffer,
            }));
        }
        Ok(alias.as_ref().map(|alias| alias.device_address))
    }

    /// Frees the allocation, after the work that might use it. For memory of a pool, the caller
    /// has to see to that.
    pub fn free(&self) -> Result {
        if let Storage::Pool(lease) = &self.storage {
            require!(self.unregister())?;
            lease.end(self.size);
            return Ok(());
        }
        let current = self.await_users()?;
        require!(self.unregister())?;
        current.map_or(Ok(()), |current| current.check())
    }

    /// Waits for the work of the owner and of the current context, and returns the latter.
    pub fn await_users(&self) -> Result<Option<Arc<Context>>> {
        let current = current::slot().and_then(|slot| slot.context()).ok();
        if let Some(current) = &current {
            captures::forbid_unrecorded_call()?;
            current.drain()?;
        }
        let owner = self
            .context
            .upgrade()
            .or_else(|| crate::context::primary(self.backend.device).context().ok());
        if let Some(owner) =
            owner.filter(|owner| current.as_ref().is_none_or(|it| it.id != owner.id))
        {
            owner.drain()?;
        }
        Ok(current)
    }
}

/// A buffer for the program, for which the pools make room if need be.
pub fn new_buffer(
    backend: &'static DeviceContext,
    placement: Placement,
    size: usize,
) -> Result<Buffer> {
    let buffer = match Buffer::for_program(backend, placement, size) {
        Err(CUDA_ERROR_OUT_OF_MEMORY) if size as u64 <= backend.device.properties.memory_bytes => {
            RECLAIM.get().inspect(|reclaim| reclaim());
            Buffer::for_program(backend, placement, size)
        }
        outcome => outcome,
    }?;
    quarantine::buffer_given_to_program(buffer.address);
    Ok(buffer)
}

pub fn allocate(
    context: &Arc<Context>,
    placement: Placement,
    size: usize,
    flags: u32,
) -> Result<u64> {
    captures::forbid_unrecorded_call()?;
    let buffer = new_buffer(context.backend, placement, size)?;
    if let Some(migration) = &context.backend.migration
        && placement == Placement::Shared
        && flags == CU_MEM_ATTACH_HOST.0
    {
        migration.start_on_host(buffer.address);
    }
    let allocation = Allocation::of(buffer, Origin::Program, Arc::downgrade(context));
    Ok(Allocation { flags, ..allocation }.register().address)
}

pub fn register(context: &Arc<Context>, address: u64, size: usize, flags: u32) -> Result {
    require!(address != 0 && size != 0)?;
    captures::forbid_unrecorded_call()?;
    let end = address.checked_add(size as u64).ok_or_else(|| invalid_value())?;
    let check_vacant = |all: &BTreeMap<u64, Arc<Allocation>>| match all
        .range(..end)
        .next_back()
        .filter(|(_, last)| last.end() > address)
    {
        Some((_, other)) if other.kind == Kind::Registered => {
            Err(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
        }
        other => require!(other.is_none()),
    };
    check_vacant(&ALLOCATIONS.read())?;
    // SAFETY: the program keeps memory that it has registered.
    let pin = unsafe { context.backend.opencl.memory.pin(address, size) };
    // Copies work without it.
    let pin = pin.inspect_err(|error| log::info!("{error}")).ok().flatten();
    let storage = match pin {
        Some(_pin) => Storage::Pinned { _pin },
        None if context.device().profile.aliases_host_memory => Storage::Aliased(Mutex::default()),
        None => Storage::Program,
    };
    let range =
        Allocation::new(address, size, Kind::Registered, context.backend, Arc::downgrade(context));
    context.part::<Owned>();
    let mut allocations = ALLOCATIONS.write();
    check_vacant(&allocations)?;
    allocations.insert(address, Arc::new(Allocation { flags, storage, ..range }));
    Ok(())
}

/// The allocation that holds an address.
pub fn find(address: u64) -> Option<Arc<Allocation>> {
    let allocations = ALLOCATIONS.read();
    let (_, last) = allocations.range(..=address).next_back()?;
    (address < last.end()).then(|| last.clone())
}

/// Those of all allocations and their aliases.
pub fn ranges() -> Vec<quarantine::Range> {
    let mut ranges: Vec<_> =
        ALLOCATIONS.read().values().map(|it| [it.address, it.size as u64]).collect();
    ranges.extend(aliases::all().iter().map(|it| [it.device_address, it.size as u64]));
    ranges
}

/// Frees a context's memory when the context ends.
#[derive(Default)]
struct Owned;

impl Part for Owned {
    fn release(&self, context: &Context) -> Result {
        let owned =
            |allocation: &&Arc<Allocation>| std::ptr::eq(allocation.context.as_ptr(), context);
        let allocations: Vec<_> = ALLOCATIONS.read().values().filter(owned).cloned().collect();
        for allocation in allocations {
            allocation.unregister();
        }
        Ok(())
    }
}

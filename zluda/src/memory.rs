//! The address space: every range of memory that a program may name.

pub mod advice;
pub mod aliases;
mod allocator;
pub mod location;
pub mod mapping;
mod migration;
pub mod pool;
mod slabs;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use ext::cuda::*;
use parking_lot::{Mutex, RwLock};

pub use allocator::{Allocator, Block};
pub use location::Location;
pub use migration::{Attachment, Migration};

use crate::context::{Context, current};
use crate::device::Backend;
use crate::opencl::{Buffer, Placement};
use crate::os::pages::PAGE_BYTES;
use crate::stream::capture;
use crate::{Result, check, require};
use advice::AdviceMap;
use aliases::Alias;
use mapping::Mapping;
use pool::{Lease, Pool};

pub const PITCH_ALIGNMENT: usize = 512;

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

/// What keeps an allocation's bytes.
enum Storage {
    Program,
    /// The program's memory, made reachable for kernels.
    Pinned {
        _pin: Buffer,
    },
    /// The program's memory, which gets an alias when it is first needed.
    Aliased(Mutex<Option<Arc<Alias>>>),
    Own {
        _block: Block,
    },
    Pool(Lease),
    Mapping(Mapping),
}

pub struct Allocation {
    pub address: u64,
    pub size: usize,
    pub kind: Kind,
    pub origin: Origin,
    pub backend: &'static Backend,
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
    /// A description of `block`, not yet in the address space.
    pub fn of(block: Block, origin: Origin, context: Weak<Context>) -> Self {
        let described =
            Self::new(block.address, block.size, block.placement.into(), block.backend, context);
        Self { origin, storage: Storage::Own { _block: block }, ..described }
    }

    fn new(
        address: u64,
        size: usize,
        kind: Kind,
        backend: &'static Backend,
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
    pub fn publish(self) -> Arc<Self> {
        let allocation = Arc::new(self);
        check::block_given_to_program(allocation.address);
        ALLOCATIONS.write().insert(allocation.address, allocation.clone());
        allocation
    }

    /// Takes the allocation out of the address space, and says whether it was still there. The
    /// memory goes with the last reference.
    pub fn withdraw(&self) -> bool {
        let mut allocations = ALLOCATIONS.write();
        let present = allocations.get(&self.address).is_some_and(|found| found.id == self.id);
        if present {
            check::allocation_freed(self.address, self.size);
        }
        let is_withdrawn = present && allocations.remove(&self.address).is_some();
        drop(allocations);
        if let Storage::Aliased(alias) = &self.storage
            && let Some(alias) = alias.lock().take()
        {
            aliases::close(&alias);
        }
        is_withdrawn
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

    pub fn pool(&self) -> Option<&Arc<Pool>> {
        if let Storage::Pool(lease) = &self.storage { Some(&lease.pool) } else { None }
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
        locate: impl FnOnce(&Buffer) -> Result<u64>,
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
            let buffer = unsafe { Buffer::of_host_pages(&self.backend.opencl, first_page, bytes) }?;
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

    /// Frees the allocation, after the work that might use it. For memory of a pool, the program
    /// itself has to wait for that.
    pub fn free(&self) -> Result {
        if let Storage::Pool(lease) = &self.storage {
            require(self.withdraw())?;
            lease.end(self.size, None);
            return Ok(());
        }
        let current = self.await_users()?;
        require(self.withdraw())?;
        current.map_or(Ok(()), |current| current.check())
    }

    /// Waits for the work of the owner and of the current context, and returns the latter.
    pub fn await_users(&self) -> Result<Option<Arc<Context>>> {
        let current = current::slot().and_then(|slot| slot.context()).ok();
        if let Some(current) = &current {
            capture::forbid_unrecorded_call()?;
            current.drain()?;
        }
        let owner = self.context.upgrade().or_else(|| self.backend.device.primary().context().ok());
        if let Some(owner) =
            owner.filter(|owner| current.as_ref().is_none_or(|it| it.id != owner.id))
        {
            owner.drain()?;
        }
        Ok(current)
    }
}

/// A block for the program, for which the pools make room if need be.
pub fn new_block(backend: &'static Backend, placement: Placement, size: usize) -> Result<Block> {
    let block = match Block::for_program(backend, placement, size) {
        Err(CUDA_ERROR_OUT_OF_MEMORY) if size as u64 <= backend.device.properties.memory_bytes => {
            pool::release_all();
            Block::for_program(backend, placement, size)
        }
        outcome => outcome,
    }?;
    check::block_given_to_program(block.address);
    Ok(block)
}

pub fn allocate(
    context: &Arc<Context>,
    placement: Placement,
    size: usize,
    flags: u32,
) -> Result<u64> {
    capture::forbid_unrecorded_call()?;
    let block = new_block(context.backend, placement, size)?;
    if let Some(migration) = &context.backend.migration
        && placement == Placement::Shared
        && flags == CU_MEM_ATTACH_HOST.0
    {
        migration.start_on_host(block.address);
    }
    let allocation = Allocation::of(block, Origin::Program, Arc::downgrade(context));
    Ok(Allocation { flags, ..allocation }.publish().address)
}

pub fn register(context: &Arc<Context>, address: u64, size: usize, flags: u32) -> Result {
    require(address != 0 && size != 0)?;
    capture::forbid_unrecorded_call()?;
    let end = address.checked_add(size as u64).ok_or(CUDA_ERROR_INVALID_VALUE)?;
    let check_vacant = |all: &BTreeMap<u64, Arc<Allocation>>| match all
        .range(..end)
        .next_back()
        .filter(|(_, last)| last.end() > address)
    {
        Some((_, other)) if other.kind == Kind::Registered => {
            Err(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
        }
        other => require(other.is_none()),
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
pub fn ranges() -> Vec<check::Range> {
    let mut ranges: Vec<_> =
        ALLOCATIONS.read().values().map(|it| [it.address, it.size as u64]).collect();
    ranges.extend(aliases::all().iter().map(|it| [it.device_address, it.size as u64]));
    ranges
}

/// Frees all of a context's memory. Its work must be complete.
pub fn release(context: &Context) {
    let owned = |allocation: &&Arc<Allocation>| std::ptr::eq(allocation.context.as_ptr(), context);
    let allocations: Vec<_> = ALLOCATIONS.read().values().filter(owned).cloned().collect();
    for allocation in allocations {
        allocation.withdraw();
    }
}

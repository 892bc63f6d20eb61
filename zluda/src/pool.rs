//! Pools: memory that is allocated and freed in the order of a stream.
//!
//! An allocation takes effect at once. A freed buffer waits in its pool with a fence of the stream.
//! That stream may have it again straight away, and any other once the fence is complete.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use ext::cuda::*;
use parking_lot::Mutex;

use crate::context::{Context, Part};
use crate::device::{Buffer, DeviceContext};
use crate::handles::{self, Handle, Object};
use crate::memory::{Allocation, Location};
use crate::opencl::Placement;
use crate::stream::{Fence, Stream, Streams};
use crate::{Result, invalid_value, memory, require};

/// How many idle buffers an allocation looks at before it takes a new one.
const CANDIDATES: usize = 16;

static POOLS: Mutex<Registry> =
    Mutex::new(Registry { all: Vec::new(), defaults: BTreeMap::new(), current: BTreeMap::new() });
/// Memory of no pool that was freed in a stream, each allocation until its fence.
static RETIRING: Mutex<VecDeque<(Arc<Fence>, Arc<Allocation>)>> = Mutex::new(VecDeque::new());
struct Registry {
    /// Destroyed pools too, while they have memory.
    all: Vec<Arc<Pool>>,
    defaults: BTreeMap<Purpose, Arc<Pool>>,
    current: BTreeMap<Purpose, Arc<Pool>>,
}

/// The memory that a pool hands out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Purpose {
    pub location: Location,
    pub managed: bool,
}

impl Purpose {
    pub fn from_c(location: &CUmemLocation, kind: CUmemAllocationType) -> Result<Self> {
        let location = Location::from_c(location, CUDA_ERROR_INVALID_VALUE)?;
        let managed = kind == CU_MEM_ALLOCATION_TYPE_MANAGED;
        require!(
            managed || kind == CU_MEM_ALLOCATION_TYPE_PINNED && location != Location::Nowhere
        )?;
        Ok(Self { location, managed })
    }

    pub fn on_device(ordinal: CUdevice) -> Self {
        Self { location: Location::Device(ordinal), managed: false }
    }

    fn placement(self) -> Placement {
        if self.managed { Placement::Shared } else { self.location.placement() }
    }
}

pub struct Pool {
    pub handle: Handle,
    pub purpose: Purpose,
    /// 0 for no limit.
    pub most_bytes: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The bytes that the program asked for, and the bytes of all buffers.
    used: Gauge,
    reserved: Gauge,
    threshold: u64,
    /// The three policies for reuse that the program has turned off, in the order of [`POLICIES`].
    forbidden: [bool; 3],
    access: BTreeMap<Location, CUmemAccess_flags>,
    /// By size and address.
    idle: BTreeMap<(usize, u64), Idle>,
    destroyed: bool,
}

#[derive(Default)]
struct Gauge {
    now: u64,
    highest: u64,
}

impl Gauge {
    fn add(&mut self, bytes: usize) {
        self.now += bytes as u64;
        self.highest = self.highest.max(self.now);
    }
}

struct Idle {
    buffer: Arc<Buffer>,
    /// The id of the stream that freed the buffer, and where in it.
    freed: Option<(u64, Arc<Fence>)>,
}

/// A buffer that an allocation has from a pool.
struct Lease {
    pool: Arc<Pool>,
    buffer: Arc<Buffer>,
}

impl Object for Pool {
    type Opaque = CUmemPoolHandle_st;
    const INVALID: CUresult = CUDA_ERROR_INVALID_VALUE;
}

/// A failure to ask does not show that the work has ended.
fn has_passed(fence: &Fence) -> bool {
    fence.is_complete() == Ok(true)
}

impl Registry {
    fn create(&mut self, purpose: Purpose, most_bytes: usize) -> Arc<Pool> {
        let owner = (purpose.location.processor(), CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
        let access = [owner].into_iter().filter(|_| !purpose.managed).collect();
        let state = Mutex::new(State { access, ..State::default() });
        let pool = handles::insert_with(None, |handle| {
            Arc::new(Pool { handle, purpose, most_bytes, state })
        });
        self.all.push(pool.clone());
        pool
    }
}

impl Pool {
    pub fn create(purpose: Purpose, most_bytes: usize) -> Arc<Self> {
        POOLS.lock().create(purpose, most_bytes)
    }

    pub fn default_for(purpose: Purpose) -> Arc<Self> {
        let mut pools = POOLS.lock();
        let pool =
            pools.defaults.get(&purpose).cloned().unwrap_or_else(|| pools.create(purpose, 0));
        pools.defaults.insert(purpose, pool.clone());
        pool
    }

    pub fn current_for(purpose: Purpose) -> Arc<Self> {
        let chosen = POOLS.lock().current.get(&purpose).cloned();
        chosen.unwrap_or_else(|| Self::default_for(purpose))
    }

    pub fn make_current(self: Arc<Self>, purpose: Purpose) -> Result {
        require!(purpose == self.purpose)?;
        POOLS.lock().current.insert(purpose, self);
        Ok(())
    }

    /// Its allocations stay valid until they are freed.
    pub fn destroy(&self) -> Result {
        let mut pools = POOLS.lock();
        require!(pools.defaults.get(&self.purpose).is_none_or(|it| it.handle != self.handle))?;
        handles::remove::<Self>(self.handle)?;
        pools.current.retain(|_, pool| pool.handle != self.handle);
        drop(pools);
        let mut state = self.state.lock();
        (state.destroyed, state.threshold) = (true, 0);
        drop(state);
        self.trim_to(0);
        forget_spent_pools();
        Ok(())
    }

    pub fn allocate(self: &Arc<Self>, size: usize, stream: &Stream) -> Result<u64> {
        Surplus::watch(stream);
        let backend = match self.purpose.location {
            Location::Device(ordinal) => crate::device::get(ordinal)?.backend()?,
            _ => stream.context.backend,
        };
        let mut state = self.state.lock();
        let total = (state.used.now as usize).checked_add(size);
        if total.is_none_or(|total| self.most_bytes != 0 && total > self.most_bytes) {
            return Err(CUDA_ERROR_OUT_OF_MEMORY);
        }
        let buffer = match state.reuse(backend, size, stream.id) {
            Some(buffer) => buffer,
            None => {
                drop(state);
                let rounded = size.checked_next_multiple_of(Buffer::ALIGNMENT as usize);
                let rounded = rounded.ok_or(CUDA_ERROR_OUT_OF_MEMORY)?;
                let buffer = memory::new_buffer(backend, self.purpose.placement(), rounded)?;
                state = self.state.lock();
                state.reserved.add(rounded);
                Arc::new(buffer)
            }
        };
        state.used.add(size);
        drop(state);
        let lease = Box::new(Lease { pool: self.clone(), buffer: buffer.clone() });
        Ok(Allocation::leased(&buffer, size, lease).register().address)
    }

    /// Gives back the buffers that no work uses, as long as so many bytes stay reserved.
    pub fn trim_to(&self, bytes: u64) {
        self.trim(|_| bytes, has_passed);
    }

    fn trim(&self, bytes_to_keep: impl FnOnce(&State) -> u64, passed: impl Fn(&Fence) -> bool) {
        let mut state = self.state.lock();
        let kept = bytes_to_keep(&state);
        let State { reserved, idle, .. } = &mut *state;
        if reserved.now <= kept {
            return;
        }
        let mut freed_outside_the_lock = Vec::new();
        idle.retain(|&(size, _), it| {
            let goes = reserved.now - size as u64 >= kept
                && it.freed.as_ref().is_none_or(|(_, fence)| passed(fence));
            if goes {
                reserved.now -= size as u64;
                freed_outside_the_lock.push(it.buffer.clone());
            }
            !goes
        });
        drop(state);
    }

    pub fn access(&self, location: Location) -> CUmemAccess_flags {
        let access = self.state.lock().access.get(&location.processor()).copied();
        access.unwrap_or(CU_MEM_ACCESS_FLAGS_PROT_NONE)
    }

    pub fn set_access(&self, grants: Vec<(Location, CUmemAccess_flags)>) -> Result {
        for &(location, flags) in &grants {
            // The owner cannot lose its access, and no device reaches the memory of another.
            let is_owner = location == self.purpose.location.processor();
            let fixed = if is_owner {
                CU_MEM_ACCESS_FLAGS_PROT_READWRITE
            } else {
                CU_MEM_ACCESS_FLAGS_PROT_NONE
            };
            let is_fixed =
                self.purpose.placement() == Placement::Device || is_owner && !self.purpose.managed;
            if is_fixed && flags != fixed {
                return Err(CUDA_ERROR_INVALID_DEVICE);
            }
        }
        self.state.lock().access.extend(grants);
        Ok(())
    }

    /// The attributes that change.
    pub fn attribute(&self, attribute: CUmemPool_attribute) -> Result<u64> {
        let state = self.state.lock();
        Ok(match attribute {
            CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => state.threshold,
            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => state.reserved.now,
            CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => state.reserved.highest,
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT => state.used.now,
            CU_MEMPOOL_ATTR_USED_MEM_HIGH => state.used.highest,
            _ => (!state.forbidden[policy(attribute).ok_or_else(|| invalid_value())?]).into(),
        })
    }

    pub fn set_attribute(&self, attribute: CUmemPool_attribute, value: u64) -> Result {
        let mut state = self.state.lock();
        match (attribute, value) {
            (CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, _) => state.threshold = value,
            (CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, 0) => state.reserved.highest = state.reserved.now,
            (CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0) => state.used.highest = state.used.now,
            _ => state.forbidden[policy(attribute).ok_or_else(|| invalid_value())?] = value == 0,
        }
        Ok(())
    }
}

const POLICIES: [CUmemPool_attribute; 3] = [
    CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC,
    CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES,
    CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES,
];

/// The index of an attribute that turns a kind of reuse on or off.
pub fn policy(attribute: CUmemPool_attribute) -> Option<usize> {
    POLICIES.iter().position(|&it| it == attribute)
}

impl State {
    /// The smallest idle buffer that the stream may use, unless most of it would be wasted.
    fn reuse(&mut self, backend: &DeviceContext, size: usize, stream: u64) -> Option<Arc<Buffer>> {
        let [no_polling, ..] = self.forbidden;
        let usable = |it: &Idle| {
            it.buffer.backend == backend
                && it.freed.as_ref().is_none_or(|(by, fence)| {
                    *by == stream || fence.is_known_complete() || !no_polling && has_passed(fence)
                })
        };
        let largest = size.saturating_mul(2).max(Buffer::ALIGNMENT as usize);
        let mut candidates = self.idle.range((size, 0)..=(largest, u64::MAX)).take(CANDIDATES);
        let (&key, _) = candidates.find(|(_, it)| usable(it))?;
        self.idle.remove(&key).map(|it| it.buffer)
    }
}

impl Lease {
    /// Hands the buffer back from an allocation of `size` bytes that has just been unregistered.
    fn end_after(&self, size: usize, freed: Option<(u64, Arc<Fence>)>) {
        let mut state = self.pool.state.lock();
        state.used.now -= size as u64;
        let buffer = self.buffer.clone();
        state.idle.insert((buffer.size, buffer.address), Idle { buffer, freed });
    }
}

impl memory::Lease for Lease {
    fn end(&self, size: usize) {
        self.end_after(size, None);
    }
}

fn lease_of(allocation: &Allocation) -> Option<&Lease> {
    let lease: &dyn Any = allocation.lease()?;
    lease.downcast_ref()
}

/// The pool that an allocation comes from.
pub fn of(allocation: &Allocation) -> Option<&Arc<Pool>> {
    Some(&lease_of(allocation)?.pool)
}

/// Frees any allocation after the stream's work so far, without waiting for it.
pub fn free_in(allocation: Arc<Allocation>, stream: &Stream) -> Result {
    Surplus::watch(stream);
    let fence = stream.record()?;
    require!(allocation.unregister())?;
    if let Some(lease) = lease_of(&allocation) {
        lease.end_after(allocation.size, Some((stream.id, fence)));
        return Ok(());
    }
    let mut retiring = RETIRING.lock();
    while retiring.front().is_some_and(|(fence, _)| has_passed(fence)) {
        retiring.pop_front();
    }
    retiring.push_back((fence, allocation));
    Ok(())
}

/// Frees any allocation outside a stream. For memory of a pool NVIDIA's driver does not wait, so here the
/// buffer waits for the work that may still use it.
pub fn free_now(allocation: Arc<Allocation>) -> Result {
    let context = lease_of(&allocation).and_then(|_| Context::current().ok());
    let deferred = context
        .and_then(|it| Streams::join_if_busy(&it, |joined| free_in(allocation.clone(), joined)));
    deferred.unwrap_or_else(|| allocation.free())
}

fn forget_spent_pools() {
    POOLS.lock().all.retain(|pool| {
        let state = pool.state.lock();
        !state.destroyed || state.reserved.now > 0
    });
}

fn release(bytes_to_keep: fn(&State) -> u64, passed: fn(&Fence) -> bool) {
    RETIRING.lock().retain(|(fence, _)| !passed(fence));
    let pools = POOLS.lock().all.clone();
    pools.iter().for_each(|pool| pool.trim(bytes_to_keep, passed));
    forget_spent_pools();
}

/// After each wait in a context that uses pools, gives back what they hold beyond their thresholds.
#[derive(Default)]
struct Surplus;

impl Surplus {
    fn watch(stream: &Stream) {
        stream.context.part::<Self>();
        memory::RECLAIM.get_or_init(|| release_all);
    }
}

impl Part for Surplus {
    fn after_wait(&self) -> Result {
        release(|state| state.threshold, Fence::is_known_complete);
        Ok(())
    }
}

/// Gives back all that the program has freed, for an allocation that found no room.
fn release_all() {
    let idle = |pool: &Arc<Pool>| -> Vec<_> {
        let state = pool.state.lock();
        state.idle.values().filter_map(|it| Some(it.freed.as_ref()?.1.clone())).collect()
    };
    let mut fences: Vec<_> = POOLS.lock().all.iter().flat_map(idle).collect();
    fences.extend(RETIRING.lock().iter().map(|(fence, _)| fence.clone()));
    // A fence that is held up by the host could be waiting for this very thread.
    for fence in fences.iter().filter(|fence| fence.is_queued()) {
        // A failure sticks to the fence's context.
        let _ = fence.wait();
    }
    release(|_| 0, has_passed);
}

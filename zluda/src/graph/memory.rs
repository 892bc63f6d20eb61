//! The memory of allocation nodes.
//!
//! A node's address is fixed when the node is made, so the memory is taken then and kept for as long
//! as a graph can use it. Launches and frees change only whether it counts as allocated.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Weak};

use ext::cuda::*;
use parking_lot::Mutex;

use super::plan::Schedule;
use super::work::OpaqueCopy;
use super::{Edge, Graph, NodeData, NodeId, State, Work};
use crate::device::{Device, DeviceContext};
use crate::memory::{Allocation, Origin, new_buffer};
use crate::opencl::Placement;
use crate::operation::Operation;
use crate::stream::Stream;
use crate::{Result, invalid_value, require};

/// How many nodes a new allocation looks back through for a free whose address it can have.
const REUSE_HORIZON: usize = 4096;

/// An allocation node's parameters.
pub struct Request {
    pub size: usize,
    pub properties: OpaqueCopy<CUmemPoolProps>,
    pub access: Vec<OpaqueCopy<CUmemAccessDesc>>,
}

/// The memory at one address, which allocation nodes of one graph may use in turn.
pub struct Reservation {
    pub allocation: Arc<Allocation>,
    /// The id of that graph.
    owner: u32,
}

/// All that changes about reservations. None is dropped under this lock, since that takes it.
struct Ledger {
    accounts: BTreeMap<u64, Account>,
    usage: BTreeMap<CUdevice, Usage>,
}

static LEDGER: Mutex<Ledger> =
    Mutex::new(Ledger { accounts: BTreeMap::new(), usage: BTreeMap::new() });

struct Account {
    reservation: Weak<Reservation>,
    /// Allocated memory outlives its graph.
    allocated: Option<Arc<Reservation>>,
    /// Launched since the last trim.
    in_use: bool,
    /// The graphs with a node that frees the latest allocation.
    freed_by: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub bytes: u64,
    pub most_used: u64,
    pub most_reserved: u64,
}

impl Ledger {
    fn set_in_use(&mut self, allocation: &Allocation, in_use: bool) {
        let Some(account) = self.accounts.get_mut(&allocation.address) else { return };
        if std::mem::replace(&mut account.in_use, in_use) != in_use {
            let usage = self.usage.entry(allocation.backend.device.ordinal).or_default();
            let size = allocation.size as u64;
            usage.bytes = if in_use { usage.bytes + size } else { usage.bytes - size };
            usage.most_used = usage.most_used.max(usage.bytes);
            usage.most_reserved = usage.most_reserved.max(usage.bytes);
        }
    }

    fn account(&mut self, address: u64) -> Result<&mut Account> {
        self.accounts.get_mut(&address).ok_or_else(|| invalid_value())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.allocation.unregister();
        let mut ledger = LEDGER.lock();
        ledger.set_in_use(&self.allocation, false);
        ledger.accounts.remove(&self.allocation.address);
    }
}

/// What a graph knows of its own memory nodes.
#[derive(Default)]
pub(super) struct Uses {
    pub has_nodes: bool,
    /// The free nodes whose memory no later allocation has taken.
    spare: HashMap<NodeId, Arc<Reservation>>,
}

impl Uses {
    pub fn note(&mut self, vertex: &NodeData) {
        self.has_nodes |= match &*vertex.content.work {
            Work::Free(reservation) => {
                if vertex.node.graph.upgrade().is_some_and(|it| it.id == reservation.owner) {
                    self.spare.insert(vertex.node.id, reservation.clone());
                }
                true
            }
            Work::Allocate(..) => true,
            _ => vertex.content.children.iter().any(|it| it.graph().state.lock().memory.has_nodes),
        };
    }
}

impl State {
    /// Takes memory that suits from a free node which is sure to run before one with these edges.
    fn take_spare(
        &mut self,
        after: &[Edge],
        suits: impl Fn(&Allocation) -> bool,
    ) -> Option<Arc<Reservation>> {
        let mut ancestors: Vec<NodeId> = after.iter().map(|edge| edge.node.id).collect();
        let mut seen: HashSet<NodeId> = ancestors.iter().copied().collect();
        for visited in 0..if self.memory.spare.is_empty() { 0 } else { REUSE_HORIZON } {
            let id = ancestors.get(visited)?;
            if self.memory.spare.get(id).is_some_and(|spare| suits(&spare.allocation)) {
                return self.memory.spare.remove(id);
            }
            let earlier = self.vertices.get(id)?.dependencies.iter().map(|edge| edge.node.id);
            ancestors.extend(earlier.filter(|&id| seen.insert(id)));
        }
        None
    }
}

impl Graph {
    /// The work of an allocation node with these dependencies.
    pub fn allocation(
        &self,
        after: &[Edge],
        backend: &'static DeviceContext,
        request: Request,
    ) -> Result<Work> {
        require!(request.size > 0)?;
        let sizes = request.size..=request.size.saturating_mul(2);
        let suits = |it: &Allocation| it.backend == backend && sizes.contains(&it.size);
        let spare = self.state.lock().take_spare(after, suits);
        let reservation = spare.map_or_else(|| self.reserve(backend, request.size), Ok)?;
        LEDGER.lock().account(reservation.allocation.address)?.freed_by.clear();
        Ok(Work::Allocate(reservation, Box::new(request)))
    }

    fn reserve(&self, backend: &'static DeviceContext, size: usize) -> Result<Arc<Reservation>> {
        let buffer = new_buffer(backend, Placement::Device, size)?;
        let allocation = Allocation::of(buffer, Origin::Graph, Weak::new()).register();
        let reservation = Arc::new(Reservation { allocation, owner: self.id });
        let account = Account {
            reservation: Arc::downgrade(&reservation),
            allocated: None,
            in_use: false,
            freed_by: Vec::new(),
        };
        LEDGER.lock().accounts.insert(reservation.allocation.address, account);
        Ok(reservation)
    }

    /// The work of a free node. Either the allocating graph has one, or any number of others do.
    pub fn free(&self, address: u64) -> Result<Work> {
        let found = LEDGER.lock().account(address)?.reservation.upgrade();
        let reservation = found.ok_or_else(|| invalid_value())?;
        let mut ledger = LEDGER.lock();
        let freed_by = &mut ledger.account(address)?.freed_by;
        let conflicts =
            |&other: &u32| other == self.id || [self.id, other].contains(&reservation.owner);
        require!(!freed_by.iter().any(conflicts))?;
        freed_by.push(self.id);
        Ok(Work::Free(reservation))
    }
}

/// Allocates and frees as a launch does, or fails with no effect if it would do either twice.
pub(super) fn account_for_launch(plan: &Schedule, frees_first: bool) -> Result {
    let mut changes = Vec::new();
    plan.run_through(&mut |step| {
        match &*step.work {
            Work::Allocate(reservation, _) => changes.push((reservation, true)),
            Work::Free(reservation) => changes.push((reservation, false)),
            _ => {}
        }
        Ok::<_, CUresult>(())
    })?;
    if changes.is_empty() {
        return Ok(());
    }
    let mut ledger = LEDGER.lock();
    let mut outcome = HashMap::new();
    for &(reservation, allocates) in &changes {
        let address = reservation.allocation.address;
        let before = ledger.account(address)?.allocated.is_some() && !(allocates && frees_first);
        require!(outcome.insert(address, allocates).unwrap_or(before) != allocates)?;
    }
    for (reservation, allocates) in changes {
        // The plan has a reference too, so this drops no reservation.
        ledger.account(reservation.allocation.address)?.allocated =
            allocates.then(|| reservation.clone());
        ledger.set_in_use(&reservation.allocation, true);
    }
    Ok(())
}

pub fn owns(address: u64) -> bool {
    LEDGER.lock().accounts.contains_key(&address)
}

/// Frees what a launch left allocated, after a stream's work or else after all work.
pub fn free(address: u64, stream: Option<&Stream>) -> Result {
    let allocated = LEDGER.lock().account(address)?.allocated.clone();
    let reservation = allocated.ok_or_else(|| invalid_value())?;
    match stream {
        Some(stream) => stream.submit(Operation::Keep(reservation.clone()))?,
        None => drop(reservation.allocation.await_users()?),
    }
    LEDGER.lock().account(address)?.allocated = None;
    Ok(())
}

pub fn with_usage<T>(device: &Device, access: impl FnOnce(&mut Usage) -> T) -> T {
    access(LEDGER.lock().usage.entry(device.ordinal).or_default())
}

/// Stops counting the memory that is not allocated.
pub fn trim(device: &Device) {
    let mut ledger = LEDGER.lock();
    let idle = ledger.accounts.values().filter(|account| account.allocated.is_none());
    let idle: Vec<_> = idle.filter_map(|account| account.reservation.upgrade()).collect();
    for reservation in
        idle.iter().filter(|it| it.allocation.backend.device.ordinal == device.ordinal)
    {
        ledger.set_in_use(&reservation.allocation, false);
    }
    drop(ledger);
}

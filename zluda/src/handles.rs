//! The table behind every handle that a program holds.
//!
//! A handle is an index and a generation, so a stale or invented one is noticed without following
//! a pointer, and one of the wrong kind fails to downcast. Objects are dropped outside the lock.

use std::any::Any;
use std::sync::Arc;

use ext::cuda::{CUDA_ERROR_INVALID_HANDLE, CUresult};
use parking_lot::RwLock;

use crate::Result;

/// Handles look like aligned pointers, and are never one of CUDA's small special values.
const INDEX_SHIFT: u32 = 4;
const GENERATION_SHIFT: u32 = 32;
const LAST_GENERATION: usize = i32::MAX as usize;

/// Something that a program knows by a `*mut Self::Opaque`.
pub trait Object: Any + Send + Sync + Sized {
    type Opaque;

    /// The error for a bad handle.
    const INVALID: CUresult = CUDA_ERROR_INVALID_HANDLE;

    /// What an entry point's argument stands for. Kinds with special handles override this.
    fn resolve(handle: *mut Self::Opaque) -> Result<Arc<Self>> {
        let object: Arc<Self> = get(handle.into())?;
        object.check().map(|()| object)
    }

    /// Fails if the object is lost, as those of a context with a sticky error are.
    fn check(&self) -> Result {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(usize);

impl Handle {
    pub const NULL: Self = Self(0);

    pub fn raw<T>(self) -> *mut T {
        std::ptr::without_provenance_mut(self.0)
    }

    fn index(self) -> usize {
        (self.0 as u32 >> INDEX_SHIFT) as usize
    }
}

impl<T> From<*mut T> for Handle {
    fn from(raw: *mut T) -> Self {
        Self(raw.addr())
    }
}

type Shared = Arc<dyn Any + Send + Sync>;

struct Entry {
    handle: Handle,
    object: Option<Shared>,
    /// The id of the context that the object ends with.
    owner: Option<u64>,
}

struct Table {
    entries: Vec<Entry>,
    vacant: Vec<usize>,
}

static TABLE: RwLock<Table> = RwLock::new(Table { entries: Vec::new(), vacant: Vec::new() });

impl Table {
    fn object(&self, handle: Handle) -> Option<&Shared> {
        self.entries.get(handle.index()).filter(|entry| entry.handle == handle)?.object.as_ref()
    }

    fn vacate(&mut self, index: usize) -> Option<Shared> {
        let entry = &mut self.entries[index];
        let object = entry.object.take()?;
        if entry.handle.0 >> GENERATION_SHIFT < LAST_GENERATION {
            entry.handle.0 += 1 << GENERATION_SHIFT;
            self.vacant.push(index);
        }
        Some(object)
    }
}

/// Registers an object, which goes when the context with the id `owner` is destroyed, if not before.
pub fn insert<T: Object>(owner: Option<u64>, object: Arc<T>) -> *mut T::Opaque {
    let mut own_handle = Handle::NULL;
    insert_with(owner, |handle| {
        own_handle = handle;
        object
    });
    own_handle.raw()
}

/// Registers an object that knows its own handle. `make` runs under the table's lock.
pub fn insert_with<T: Object>(owner: Option<u64>, make: impl FnOnce(Handle) -> Arc<T>) -> Arc<T> {
    let mut table = TABLE.write();
    let index = table.vacant.pop().unwrap_or_else(|| {
        let index = table.entries.len();
        let handle = Handle(1 << GENERATION_SHIFT | index << INDEX_SHIFT);
        table.entries.push(Entry { handle, object: None, owner: None });
        index
    });
    let entry = &mut table.entries[index];
    let object = make(entry.handle);
    entry.object = Some(object.clone());
    entry.owner = owner;
    object
}

pub fn get<T: Object>(handle: Handle) -> Result<Arc<T>> {
    let object = TABLE.read().object(handle).cloned();
    object.and_then(|object| object.downcast().ok()).ok_or(T::INVALID)
}

pub fn remove<T: Object>(handle: Handle) -> Result<Arc<T>> {
    let mut table = TABLE.write();
    table.object(handle).filter(|object| object.is::<T>()).ok_or(T::INVALID)?;
    table.vacate(handle.index()).and_then(|object| object.downcast().ok()).ok_or(T::INVALID)
}

pub fn remove_owned_by(context: u64) {
    let mut table = TABLE.write();
    let mut removed = Vec::new();
    for index in 0..table.entries.len() {
        if table.entries[index].owner == Some(context) {
            removed.extend(table.vacate(index));
        }
    }
    drop(table);
}

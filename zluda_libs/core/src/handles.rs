//! Handles are numbers that are never reused, so a stale or foreign one is refused without following it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Mutex, RwLock};

use crate::{Error, Kind, Result};

pub type Shared<T> = Arc<Mutex<T>>;

/// The objects of one kind.
pub struct Handles<T>(RwLock<BTreeMap<usize, Shared<T>>>);

fn unknown() -> Error {
    Error::new(Kind::BadHandle, "is null, destroyed or of another kind")
}

impl<T> Handles<T> {
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    /// The handle looks like an aligned pointer.
    pub fn insert<Opaque>(&self, object: T) -> *mut Opaque {
        static NEXT: AtomicUsize = AtomicUsize::new(0x10000);
        let number = NEXT.fetch_add(16, Ordering::Relaxed);
        self.insert_at(number, object);
        std::ptr::without_provenance_mut(number)
    }

    pub fn insert_at(&self, number: usize, object: T) {
        self.0.write().insert(number, Arc::new(Mutex::new(object)));
    }

    pub fn get(&self, number: usize) -> Result<Shared<T>> {
        self.0.read().get(&number).cloned().ok_or_else(unknown)
    }

    pub fn remove(&self, number: usize) -> Result {
        // The object may wait for the device as it is dropped, so the lock goes first.
        let object = self.0.write().remove(&number);
        object.map(drop).ok_or_else(unknown)
    }
}

//! The program's own resources, kept alive by the graphs that use them.

use std::collections::HashMap;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, LazyLock, Weak};

use ext::cuda::*;
use parking_lot::Mutex;

use super::Graph;
use crate::handles::{self, Handle, Object};
use crate::{Result, invalid_value, require};

type Destructor = Box<dyn FnOnce() + Send + Sync>;

/// Destructors run on a thread of their own, so under no lock of the driver's or the program's.
static DESTRUCTORS: LazyLock<Option<Sender<Destructor>>> = LazyLock::new(|| {
    let (sender, receiver) = channel::<Destructor>();
    let thread = std::thread::Builder::new().name("zluda objects".into());
    thread.spawn(|| receiver.into_iter().for_each(|destroy| destroy())).ok().map(|_| sender)
});

/// Shared by all that refer to an object, which ends with the last of them.
pub struct Life {
    handle: Handle,
    destructor: Option<Destructor>,
}

impl Drop for Life {
    fn drop(&mut self) {
        handles::remove::<UserObject>(self.handle).ok();
        if let (Some(sender), Some(destructor)) = (&*DESTRUCTORS, self.destructor.take()) {
            sender.send(destructor).ok();
        }
    }
}

/// The references of one holder: the program, or a graph.
#[derive(Clone, Default)]
pub(super) struct References(HashMap<Handle, (Arc<Life>, u64)>);

impl References {
    fn add(&mut self, life: Arc<Life>, count: u32) {
        self.0.entry(life.handle).or_insert((life, 0)).1 += u64::from(count);
    }

    fn remove(&mut self, object: &UserObject, count: u32) -> Result {
        require!(count > 0)?;
        let (_, held) = self.0.get_mut(&object.handle).ok_or_else(|| invalid_value())?;
        *held = held.checked_sub(count.into()).ok_or_else(|| invalid_value())?;
        if *held == 0 {
            self.0.remove(&object.handle);
        }
        Ok(())
    }

    pub fn lives(&self) -> impl Iterator<Item = Arc<Life>> {
        self.0.values().map(|(life, _)| life.clone())
    }
}

static HELD_BY_PROGRAM: LazyLock<Mutex<References>> = LazyLock::new(Mutex::default);

pub struct UserObject {
    handle: Handle,
    life: Weak<Life>,
}

impl Object for UserObject {
    type Opaque = CUuserObject_st;
    const INVALID: CUresult = CUDA_ERROR_INVALID_VALUE;
}

impl UserObject {
    pub fn create(destructor: Destructor, count: u32) -> Result<CUuserObject> {
        require!(count > 0)?;
        DESTRUCTORS.as_ref().ok_or(CUDA_ERROR_OPERATING_SYSTEM)?;
        let life = Arc::new_cyclic(|life| {
            let object =
                handles::insert_with(None, |handle| Arc::new(Self { handle, life: life.clone() }));
            Life { handle: object.handle, destructor: Some(destructor) }
        });
        let handle = life.handle;
        HELD_BY_PROGRAM.lock().add(life, count);
        Ok(handle.raw())
    }

    fn life(&self, count: u32) -> Result<Arc<Life>> {
        self.life.upgrade().filter(|_| count > 0).ok_or_else(|| invalid_value())
    }

    pub fn retain(&self, count: u32) -> Result {
        self.life(count).map(|life| HELD_BY_PROGRAM.lock().add(life, count))
    }

    pub fn release(&self, count: u32) -> Result {
        HELD_BY_PROGRAM.lock().remove(self, count)
    }
}

impl Graph {
    /// The references are either new or `moved` from the program.
    pub fn retain_object(&self, object: &UserObject, count: u32, moved: bool) -> Result {
        let life = object.life(count)?;
        if moved {
            object.release(count)?;
        }
        self.state.lock().objects.add(life, count);
        Ok(())
    }

    pub fn release_object(&self, object: &UserObject, count: u32) -> Result {
        self.state.lock().objects.remove(object, count)
    }
}

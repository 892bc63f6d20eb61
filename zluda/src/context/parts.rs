//! What higher modules keep in a context, such as its streams. The context knows each only by the
//! [`Part`] trait, and so imports none of them.

use std::any::Any;
use std::sync::OnceLock;

use super::Context;
use crate::Result;

const MAX_PARTS: usize = 8;

pub trait Part: Any + Send + Sync {
    /// Waits for the work submitted so far.
    fn drain(&self) -> Result {
        Ok(())
    }

    /// Runs after each wait for some of the context's work. An error sticks to the context.
    fn after_wait(&self) -> Result {
        Ok(())
    }

    /// The context is being destroyed, and takes no more work.
    fn close(&self) -> Result {
        Ok(())
    }

    /// Runs once every part is closed, and the context's handles are gone.
    fn release(&self, _: &Context) -> Result {
        Ok(())
    }
}

/// At most one of each type, in the order of their first use.
#[derive(Default)]
pub(super) struct Parts([OnceLock<Box<dyn Part>>; MAX_PARTS]);

impl Parts {
    pub(super) fn get<T: Part + Default>(&self) -> &T {
        let found = self.0.iter().find_map(|cell| {
            let part: &dyn Any = &**cell.get_or_init(|| Box::new(T::default()));
            part.downcast_ref()
        });
        found.expect("there are fewer types of part than cells")
    }

    /// Visits every part, and returns the first error.
    pub(super) fn each(&self, visit: impl Fn(&dyn Part) -> Result) -> Result {
        let parts = self.0.iter().map_while(OnceLock::get);
        parts.map(|part| visit(&**part)).fold(Ok(()), Result::and)
    }
}

//! Runs Rust code on the host, in the order of a stream.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use ext::cuda::*;

use crate::driver::cuda;
use crate::log::{self, Level};
use crate::{Queue, Result};

/// A graph may run it many times.
type Task = Box<dyn Fn() + Send + Sync>;

unsafe extern "C" fn run(task: *mut c_void) {
    // SAFETY: the task is released only after its last run.
    let task = unsafe { &*task.cast::<Task>() };
    if catch_unwind(AssertUnwindSafe(task)).is_err() {
        log::say(Level::Error, || {
            "a library's host function has a fault, and left its result unfinished".into()
        });
    }
}

unsafe extern "C" fn release(task: *mut c_void) {
    // SAFETY: the pointer came from a box, and this is its last use.
    drop(unsafe { Box::from_raw(task.cast::<Task>()) });
}

unsafe extern "C" fn run_once(task: *mut c_void) {
    // SAFETY: the stream calls this once.
    unsafe {
        run(task);
        release(task);
    }
}

impl Queue {
    /// The graph that the stream is being captured into.
    fn capture(&self) -> Result<Option<CUgraph>> {
        let (mut status, mut graph) = (CU_STREAM_CAPTURE_STATUS_NONE, ptr::null_mut());
        // SAFETY: the pointers are valid for one write, or null.
        unsafe {
            cuda!(cuStreamGetCaptureInfo_v2(self.stream.raw(), &mut status, 0, &mut graph, 0, 0))
        }?;
        Ok((status == CU_STREAM_CAPTURE_STATUS_ACTIVE).then_some(graph))
    }

    pub fn is_capturing(&self) -> Result<bool> {
        Ok(self.capture()?.is_some())
    }

    /// The task must not call the driver, even as it is dropped.
    pub fn on_host(&self, task: impl Fn() + Send + Sync + 'static) -> Result {
        let (graph, stream) = (self.capture()?, self.stream.raw());
        let task = Box::into_raw(Box::new(Box::new(task) as Task)).cast();
        let mut owner = ptr::null_mut();
        // SAFETY: the task is released once: after its run, or else with the graph and all its copies.
        unsafe {
            let Some(graph) = graph else {
                return cuda!(cuLaunchHostFunc(stream, run_once, task))
                    .inspect_err(|_| release(task));
            };
            cuda!(cuUserObjectCreate(
                &mut owner,
                task,
                release,
                1,
                CU_USER_OBJECT_NO_DESTRUCTOR_SYNC.0
            ))?;
            cuda!(cuGraphRetainUserObject(graph, owner, 1, CU_GRAPH_USER_OBJECT_MOVE.0))?;
            cuda!(cuLaunchHostFunc(stream, run, task))
        }
    }
}

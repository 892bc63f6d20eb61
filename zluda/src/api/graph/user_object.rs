//! User objects.

use crate::api::prelude::*;
use crate::graph::Graph;
use crate::graph::user_object::UserObject;
use crate::invalid_value;

pub unsafe fn cuUserObjectCreate(
    object: Out<CUuserObject>,
    data: *mut c_void,
    destroy: CUhostFn,
    count: c_uint,
    flags: c_uint,
) -> Result {
    require!(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC.0)?;
    let (destroy, data) = (destroy.ok_or_else(|| invalid_value())?, data as usize);
    // SAFETY: the program asked for this call, on a thread of the driver's.
    object.set(UserObject::create(Box::new(move || unsafe { destroy(data as _) }), count)?)
}

pub fn cuUserObjectRetain(object: Arc<UserObject>, count: c_uint) -> Result {
    object.retain(count)
}

pub fn cuUserObjectRelease(object: Arc<UserObject>, count: c_uint) -> Result {
    object.release(count)
}

pub fn cuGraphRetainUserObject(
    graph: Arc<Graph>,
    object: Arc<UserObject>,
    count: c_uint,
    flags: c_uint,
) -> Result {
    require!(flags <= CU_GRAPH_USER_OBJECT_MOVE.0)?;
    graph.retain_object(&object, count, flags == CU_GRAPH_USER_OBJECT_MOVE.0)
}

pub fn cuGraphReleaseUserObject(
    graph: Arc<Graph>,
    object: Arc<UserObject>,
    count: c_uint,
) -> Result {
    graph.release_object(&object, count)
}

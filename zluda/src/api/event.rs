//! Events.

use super::prelude::*;
use crate::graph::Work;
use crate::stream::Event;

pub fn cuEventCreate(event: Out<CUevent>, flags: c_uint) -> Result {
    let context = Context::current()?;
    let timed = flags & CU_EVENT_DISABLE_TIMING.0 == 0;
    let known = CU_EVENT_BLOCKING_SYNC.0 | CU_EVENT_DISABLE_TIMING.0 | CU_EVENT_INTERPROCESS.0;
    require!(flags & !known == 0 && !(timed && flags & CU_EVENT_INTERPROCESS.0 != 0))?;
    event.set(Event::create(&context, timed).raw())
}

pub fn cuEventDestroy_v2(event: CUevent) -> Result {
    handles::Object::check(&*handles::remove::<Event>(event.into())?)
}

pub fn cuEventRecord(event: Arc<Event>, stream: Arc<Stream>) -> Result {
    event.record(&stream)
}

pub fn cuEventRecordWithFlags(event: Arc<Event>, stream: Arc<Stream>, flags: c_uint) -> Result {
    require!(flags <= CU_EVENT_RECORD_EXTERNAL.0)?;
    if flags == CU_EVENT_RECORD_EXTERNAL.0 {
        return stream.add_to_capture(|_, _| Ok(Work::Record(event)));
    }
    event.record(&stream)
}

pub fn cuEventQuery(event: Arc<Event>) -> Result {
    if event.is_complete()? { Ok(()) } else { Err(CUDA_ERROR_NOT_READY) }
}

pub fn cuEventSynchronize(event: Arc<Event>) -> Result {
    event.synchronize()
}

pub fn cuEventElapsedTime_v2(
    milliseconds: Option<Out<f32>>,
    start: Arc<Event>,
    end: Arc<Event>,
) -> Result {
    milliseconds.ok_or(CUDA_ERROR_INVALID_HANDLE)?.set(start.milliseconds_until(&end)?)
}

pub use {cuEventDestroy_v2 as cuEventDestroy, cuEventElapsedTime_v2 as cuEventElapsedTime};

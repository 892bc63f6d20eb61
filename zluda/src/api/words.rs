//! Streams that write a word of memory, or wait for one.

use super::prelude::*;
use crate::operation::{Operation, StreamMemOps};

fn submit(stream: &Stream, batch: &[CUstreamBatchMemOpParams]) -> Result {
    stream.submit(Operation::MemOps(StreamMemOps::new(&stream.context, batch)?))
}

pub unsafe fn cuStreamBatchMemOp_v2(
    stream: Arc<Stream>,
    count: c_uint,
    batch: Array<CUstreamBatchMemOpParams>,
    flags: c_uint,
) -> Result {
    require!(flags == 0)?;
    // SAFETY: the program gives the array's length.
    submit(&stream, unsafe { batch.read(count as usize) }?)
}

pub use cuStreamBatchMemOp_v2 as cuStreamBatchMemOp;

macro_rules! batches_of_one {
    ($($name:ident, $old_name:ident($value:ty) => $member:ident, $operation:ident;)*) => {$(
        pub fn $name(stream: Arc<Stream>, address: CUdeviceptr, value: $value, flags: c_uint) -> Result {
            let mut item = CUstreamBatchMemOpParams::default();
            item.$member.operation = $operation;
            item.$member.address = address;
            item.$member.__bindgen_anon_1.value64 = value.into();
            item.$member.flags = flags;
            submit(&stream, &[item])
        }

        pub use $name as $old_name;
    )*};
}

batches_of_one! {
    cuStreamWaitValue32_v2, cuStreamWaitValue32(u32) => waitValue, CU_STREAM_MEM_OP_WAIT_VALUE_32;
    cuStreamWaitValue64_v2, cuStreamWaitValue64(u64) => waitValue, CU_STREAM_MEM_OP_WAIT_VALUE_64;
    cuStreamWriteValue32_v2, cuStreamWriteValue32(u32) => writeValue, CU_STREAM_MEM_OP_WRITE_VALUE_32;
    cuStreamWriteValue64_v2, cuStreamWriteValue64(u64) => writeValue, CU_STREAM_MEM_OP_WRITE_VALUE_64;
}

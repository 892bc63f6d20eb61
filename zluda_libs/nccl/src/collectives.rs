//! Collectives.

use libs_core::{Address, Binding, Error, Queue, Result, Stream, Type, require};
use libs_linalg::Matrix;
use libs_linalg::elementwise::Map;

use crate::communicator::find;
use crate::types::*;

/// Unsigned integers multiply as signed ones do. Floats of 8 bits are only ever copied.
pub(crate) fn element_type(data_type: u32) -> Result<Type> {
    Ok(match data_type {
        ncclInt8 | ncclUint8 | ncclFloat8e4m3 | ncclFloat8e5m2 => Type::U8,
        ncclInt32 | ncclUint32 => Type::I32,
        ncclInt64 | ncclUint64 => Type::I64,
        ncclFloat16 => Type::F16,
        ncclBfloat16 => Type::BF16,
        ncclFloat32 => Type::F32,
        ncclFloat64 => Type::F64,
        _ => return Err(Error::invalid(format!("there is no data type {data_type}"))),
    })
}

pub(crate) fn queue_of(handle: ncclComm_t, stream: Stream) -> Result<Queue> {
    Binding { device: find(handle)?.lock().device, stream, workspace: (0, 0) }.queue()
}

pub fn ncclAllGather(
    from: Address,
    to: Address,
    count: i64,
    data_type: u32,
    handle: ncclComm_t,
    stream: Stream,
) -> Result {
    let (queue, bytes) =
        (queue_of(handle, stream)?, count.saturating_mul(element_type(data_type)?.bytes()));
    if from == to || count == 0 { Ok(()) } else { queue.copy(to.address, from.address, bytes) }
}

pub fn ncclBroadcast(
    from: Address,
    to: Address,
    count: i64,
    data_type: u32,
    root: i32,
    handle: ncclComm_t,
    stream: Stream,
) -> Result {
    require!(root == 0);
    ncclAllGather(from, to, count, data_type, handle, stream)
}

pub fn ncclBcast(
    buffer: Address,
    count: i64,
    data_type: u32,
    root: i32,
    handle: ncclComm_t,
    stream: Stream,
) -> Result {
    ncclBroadcast(buffer, buffer, count, data_type, root, handle, stream)
}

pub fn ncclAllReduce(
    from: Address,
    to: Address,
    count: i64,
    data_type: u32,
    operation: u32,
    handle: ncclComm_t,
    stream: Stream,
) -> Result {
    if operation < ncclNumOps {
        return ncclAllGather(from, to, count, data_type, handle, stream);
    }
    let scaled =
        find(handle)?.lock().scaled_sums.get(&operation).copied().filter(|it| it.1 == data_type);
    let (factor, _) =
        scaled.ok_or(Error::invalid("there is no such operation for this data type"))?;
    let ty = element_type(data_type)?;
    let [from, to] = [from, to].map(|it| Matrix::vector(it.typed(ty), count, 1));
    Map::Scale(factor).apply(&queue_of(handle, stream)?, from, to, 1)
}

pub fn ncclReduce(
    from: Address,
    to: Address,
    count: i64,
    data_type: u32,
    operation: u32,
    root: i32,
    handle: ncclComm_t,
    stream: Stream,
) -> Result {
    require!(root == 0);
    ncclAllReduce(from, to, count, data_type, operation, handle, stream)
}

pub use self::{
    ncclAllGather as ncclAlltoAll, ncclAllReduce as ncclReduceScatter, ncclBroadcast as ncclGather,
    ncclBroadcast as ncclScatter,
};

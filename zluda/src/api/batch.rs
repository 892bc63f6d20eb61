//! Batches of copies. As on NVIDIA's driver, the copies before a bad one are made.

use super::copy::transfer_3d;
use super::prelude::*;
use crate::invalid_value;
use crate::memory::region::{Region, Side};
use crate::operation::{Completion, Transfer};
use crate::stream::Kind;

/// The checks that all batches share.
pub(super) fn begin(count: usize, flags: c_ulonglong, stream: &Stream) -> Result {
    require!(count > 0 && flags == 0 && stream.kind != Kind::Legacy)?;
    stream.context.check()?;
    stream.refuse_in_capture()
}

/// One of the values for each of a batch's `count` items, given the first item of each value.
///
/// # Safety
/// Both arrays have `length` items.
pub(super) unsafe fn spread<'a, T: 'a>(
    values: Array<T>,
    firsts: Array<usize>,
    length: usize,
    count: usize,
) -> Result<impl Iterator<Item = &'a T>> {
    require!(length <= count)?;
    // SAFETY: the caller's promise.
    let (values, firsts) = unsafe { (values.read(length)?, firsts.read(length)?) };
    require!(
        firsts.first() == Some(&0)
            && firsts.is_sorted_by(|a, b| a < b)
            && firsts[length - 1] < count,
    )?;
    Ok((0..count).map(move |item| &values[firsts.partition_point(|&first| first <= item) - 1]))
}

fn submit(copy: Transfer, order: CUmemcpySrcAccessOrder, flags: c_uint, stream: &Stream) -> Result {
    require!(!copy.to.is_empty() && flags & !CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE.0 == 0)?;
    match order {
        // Pageable memory is always read before the call returns.
        CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL if copy.from.allocation.is_some() => {
            copy.snapshot()?
        }
        CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL
        | CU_MEMCPY_SRC_ACCESS_ORDER_STREAM
        | CU_MEMCPY_SRC_ACCESS_ORDER_ANY => copy,
        _ => return Err(invalid_value()),
    }
    .submit(stream, Completion::Asynchronous)
}

/// Runs a batch that sets the index of the item it is at, and reports that index on failure.
fn reporting(failed: Option<Out<usize>>, batch: impl FnOnce(&mut usize) -> Result) -> Result {
    let mut index = usize::MAX;
    batch(&mut index).or_else(|error| Out::set_optional(failed, index).and(Err(error)))
}

pub unsafe fn cuMemcpyBatchAsync(
    targets: Array<CUdeviceptr>,
    sources: Array<CUdeviceptr>,
    sizes: Array<usize>,
    count: usize,
    attributes: Array<CUmemcpyAttributes>,
    firsts: Array<usize>,
    attribute_count: usize,
    failed: Option<Out<usize>>,
    stream: Arc<Stream>,
) -> Result {
    // SAFETY: the program gives the arrays' lengths, and describes its own memory.
    reporting(failed, |at| unsafe {
        begin(count, 0, &stream)?;
        let (targets, sources, sizes) =
            (targets.read(count)?, sources.read(count)?, sizes.read(count)?);
        for (index, it) in spread(attributes, firsts, attribute_count, count)?.enumerate() {
            *at = index;
            let region = |address| Region::linear(Side::Any, address, sizes[index]);
            let copy = Transfer::new(region(targets[index])?, region(sources[index])?);
            submit(copy, it.srcAccessOrder, it.flags, &stream)?;
        }
        Ok(())
    })
}

pub unsafe fn cuMemcpyBatchAsync_v2(
    targets: Array<CUdeviceptr>,
    sources: Array<CUdeviceptr>,
    sizes: Array<usize>,
    count: usize,
    attributes: Array<CUmemcpyAttributes>,
    firsts: Array<usize>,
    attribute_count: usize,
    stream: Arc<Stream>,
) -> Result {
    // SAFETY: the program makes the same promises.
    unsafe {
        cuMemcpyBatchAsync(
            targets,
            sources,
            sizes,
            count,
            attributes,
            firsts,
            attribute_count,
            None,
            stream,
        )
    }
}

pub unsafe fn cuMemcpyWithAttributesAsync(
    to: CUdeviceptr,
    from: CUdeviceptr,
    size: usize,
    attributes: &CUmemcpyAttributes,
    stream: Arc<Stream>,
) -> Result {
    // SAFETY: the program describes its own memory.
    let region = |address| unsafe { Region::linear(Side::Any, address, size) };
    submit(
        Transfer::new(region(to)?, region(from)?),
        attributes.srcAccessOrder,
        attributes.flags,
        &stream,
    )
}

pub unsafe fn cuMemcpy3DBatchAsync(
    count: usize,
    copies: Array<CUDA_MEMCPY3D_BATCH_OP>,
    failed: Option<Out<usize>>,
    flags: c_ulonglong,
    stream: Arc<Stream>,
) -> Result {
    // SAFETY: the program gives the array's length, and describes its own memory.
    reporting(failed, |at| unsafe {
        begin(count, flags, &stream)?;
        for (index, copy) in copies.read(count)?.iter().enumerate() {
            *at = index;
            cuMemcpy3DWithAttributesAsync(copy, 0, stream.clone())?;
        }
        Ok(())
    })
}

pub unsafe fn cuMemcpy3DBatchAsync_v2(
    count: usize,
    copies: Array<CUDA_MEMCPY3D_BATCH_OP>,
    flags: c_ulonglong,
    stream: Arc<Stream>,
) -> Result {
    // SAFETY: the program makes the same promises.
    unsafe { cuMemcpy3DBatchAsync(count, copies, None, flags, stream) }
}

pub unsafe fn cuMemcpy3DWithAttributesAsync(
    copy: &CUDA_MEMCPY3D_BATCH_OP,
    flags: c_ulonglong,
    stream: Arc<Stream>,
) -> Result {
    require!(flags == 0)?;
    // SAFETY: the program describes its own memory.
    submit(unsafe { transfer_3d(&in_bytes(copy)?) }?, copy.srcAccessOrder, copy.flags, &stream)
}

/// The bytes in each element of an operand that is an array.
fn element_bytes(operand: &CUmemcpy3DOperand) -> Result<Option<usize>> {
    match operand.type_ {
        CU_MEMCPY_OPERAND_TYPE_POINTER => Ok(None),
        CU_MEMCPY_OPERAND_TYPE_ARRAY => {
            // SAFETY: the type says which member of the union is in use.
            let array = crate::texture::Array::operand(unsafe { operand.op.array.array })?;
            Ok(Some(array.format.texel_bytes()))
        }
        _ => Err(invalid_value()),
    }
}

/// A batch counts elements, where other copies count bytes.
fn in_bytes(copy: &CUDA_MEMCPY3D_BATCH_OP) -> Result<CUDA_MEMCPY3D> {
    let (from, to) = (element_bytes(&copy.src)?, element_bytes(&copy.dst)?);
    require!(from.zip(to).is_none_or(|(from, to)| from == to))?;
    let bytes = |elements: usize| elements.saturating_mul(from.or(to).unwrap_or(1));
    // SAFETY: any bits are integers and addresses. An operand's type says which of them count.
    let [(source, source_array), (target, target_array)] =
        [&copy.src, &copy.dst].map(|it| unsafe { (it.op.ptr, it.op.array) });
    let kind =
        |element: Option<usize>| element.map_or(CU_MEMORYTYPE_UNIFIED, |_| CU_MEMORYTYPE_ARRAY);
    let [source_at, target_at] =
        [from.map(|_| source_array.offset), to.map(|_| target_array.offset)]
            .map(Option::unwrap_or_default);
    Ok(CUDA_MEMCPY3D {
        srcMemoryType: kind(from),
        srcDevice: source.ptr,
        srcPitch: bytes(source.rowLength),
        srcHeight: source.layerHeight,
        srcArray: source_array.array,
        srcXInBytes: bytes(source_at.x),
        srcY: source_at.y,
        srcZ: source_at.z,
        dstMemoryType: kind(to),
        dstDevice: target.ptr,
        dstPitch: bytes(target.rowLength),
        dstHeight: target.layerHeight,
        dstArray: target_array.array,
        dstXInBytes: bytes(target_at.x),
        dstY: target_at.y,
        dstZ: target_at.z,
        WidthInBytes: bytes(copy.extent.width),
        Height: copy.extent.height,
        Depth: copy.extent.depth,
        ..Default::default()
    })
}

//! Maps a thread's place in a CUDA launch onto OpenCL's work-items.

use ptx_ir::abi::Implicit;
use ptx_ir::{BlockShape, Builder, Function, Group, Op, Thread, Type, Value, WorkItem};

use crate::Variant;
use crate::compilation::Compilation;
use crate::edit::rewrite;

pub(crate) fn threads_per_block(b: &Builder) -> Value {
    let [x, y, z] = [0, 1, 2].map(|axis| b.thread(Thread::BlockSize(axis)));
    b.mul(b.mul(x, y), z)
}

/// The block's number in the grid, as an `I64`.
pub(crate) fn linear_block_id(b: &Builder) -> Value {
    let wide = |query| b.resize_unsigned(b.thread(query), Type::I64);
    (0..3).rev().fold(b.u64(0), |outer, axis| {
        b.add(b.mul(outer, wide(Thread::GridSize(axis))), wide(Thread::BlockId(axis)))
    })
}

/// Puts in what the variant knows of the block's shape.
pub(crate) fn specialise(function: &mut Function, variant: &Variant) {
    rewrite(function, |b, site| match site.op {
        Op::Thread(Thread::BlockSize(axis)) => variant.shape().size(axis).map(|size| b.u32(size)),
        Op::Thread(Thread::Id(axis)) if variant.shape().size(axis) == Some(1) => Some(b.u32(0)),
        Op::Thread(Thread::Linear) if variant.shape().threads() == Some(1) => Some(b.u32(0)),
        Op::Thread(Thread::Linear) if variant.shape().has_one_row() => {
            Some(b.thread(Thread::Id(0)))
        }
        _ => None,
    });
}

/// Leaves the thread's number as the only source of its ids.
pub(crate) fn derive_ids(function: &mut Function, shape: BlockShape) {
    rewrite(function, |b, site| match site.op {
        Op::Thread(Thread::Id(axis)) => {
            let size = |axis| {
                shape.size(axis).map_or_else(|| b.thread(Thread::BlockSize(axis)), |it| b.u32(it))
            };
            let is_outermost = (axis + 1..3).all(|higher| shape.size(higher) == Some(1));
            Some(coordinate(b, b.thread(Thread::Linear), axis, is_outermost, size))
        }
        _ => None,
    });
}

pub(crate) fn is_subgroup_op(op: Op) -> bool {
    matches!(op, Op::Group(_) | Op::Warp(_))
        && !matches!(op, Op::Group(Group::Barrier | Group::Any | Group::Sum))
}

pub(crate) fn place_threads(compilation: &mut Compilation) {
    let Compilation { function, variant, interface, .. } = compilation;
    let uses_subgroups = function.contains(is_subgroup_op);
    let whole_warp_rows =
        variant.shape().has_one_row() || variant.shape().size(0).is_some_and(|size| size % 32 == 0);
    let is_folded = interface.folded_row.is_some_and(|items| items != 0);
    interface.flat_block = is_folded || uses_subgroups && !whole_warp_rows;
    let placement =
        Placement { variant, flat_block: interface.flat_block, flat_grid: interface.flat_grid };
    rewrite(function, |b, site| match site.op {
        Op::Thread(query) => Some(placement.answer(b, query)),
        _ => None,
    });
}

struct Placement<'a> {
    variant: &'a Variant,
    flat_block: bool,
    flat_grid: bool,
}

impl Placement<'_> {
    fn answer(&self, b: &Builder, query: Thread) -> Value {
        let wide = |item, axis| b.emit(Op::WorkItem(item, axis), Type::I64, &[]);
        let narrow = |item, axis| b.resize_unsigned(wide(item, axis), Type::I32);
        let block_size = |axis| self.answer(b, Thread::BlockSize(axis));
        match query {
            Thread::BlockSize(axis) => match self.variant.shape().size(axis) {
                Some(size) => b.u32(size),
                None => b.implicit(Implicit::BlockSize(axis)),
            },
            Thread::Id(axis) if self.variant.shape().size(axis) == Some(1) => b.u32(0),
            Thread::Id(axis) if self.flat_block => {
                coordinate(b, narrow(WorkItem::LocalId, 0), axis, axis == 2, block_size)
            }
            Thread::Id(axis) => narrow(WorkItem::LocalId, axis),
            Thread::Linear if self.flat_block => narrow(WorkItem::LocalId, 0),
            Thread::Linear => (0..3).rev().fold(b.u32(0), |outer, axis| {
                b.add(b.mul(outer, block_size(axis)), self.answer(b, Thread::Id(axis)))
            }),
            Thread::GridSize(axis) if self.flat_grid => b.implicit(Implicit::GridSize(axis)),
            Thread::GridSize(axis) => narrow(WorkItem::GroupCount, axis),
            Thread::BlockId(axis) if self.flat_grid => {
                let size =
                    |axis| b.resize_unsigned(b.implicit(Implicit::GridSize(axis)), Type::I64);
                b.resize_unsigned(
                    coordinate(b, wide(WorkItem::GroupId, 0), axis, axis == 2, size),
                    Type::I32,
                )
            }
            Thread::BlockId(axis) => narrow(WorkItem::GroupId, axis),
        }
    }
}

fn coordinate(
    b: &Builder,
    linear: Value,
    axis: u8,
    is_outermost: bool,
    size: impl Fn(u8) -> Value,
) -> Value {
    let rest = (0..axis).fold(linear, |rest, lower| b.div_unsigned(rest, size(lower)));
    if is_outermost { rest } else { b.rem_unsigned(rest, size(axis)) }
}

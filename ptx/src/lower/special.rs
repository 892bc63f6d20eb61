//! The special registers.

use ptx_ir::abi::Implicit;
use ptx_ir::{self as ir, Error, Op, Thread, Value};

use super::Instruction;
use super::operand::lane_named;

/// The most warps in a block.
const WARPS: u32 = 32;
/// The sizes of the two parts of reserved shared memory. Cooperative groups needs the second.
const RESERVED_BYTES: [u32; 2] = [32, 288];

/// `name` is without its `%`.
pub(super) fn read(i: &Instruction, name: &str, selector: Option<&str>) -> Result<Value, Error> {
    let b = i.b;
    // Every launch has clusters of one block.
    let along = |axis: u8| match name {
        "tid" => Some(if axis < 3 { b.thread(Thread::Id(axis)) } else { b.u32(0) }),
        "ntid" if axis < 3 => Some(b.thread(Thread::BlockSize(axis))),
        "ctaid" | "clusterid" if axis < 3 => Some(b.thread(Thread::BlockId(axis))),
        "nctaid" | "nclusterid" if axis < 3 => Some(b.thread(Thread::GridSize(axis))),
        "cluster_nctaid" if axis < 3 => Some(b.u32(1)),
        "ntid" | "ctaid" | "nctaid" | "clusterid" | "nclusterid" | "cluster_ctaid"
        | "cluster_nctaid" => Some(b.u32(0)),
        _ => None,
    };
    let value = match selector {
        Some(selector) => lane_named(selector).and_then(along),
        None => scalar(i, name),
    };
    value.ok_or_else(|| {
        let selector = selector.map(|selector| format!(".{selector}")).unwrap_or_default();
        Error::unsupported(format!("the special register `%{name}{selector}` is not supported"))
    })
}

fn scalar(i: &Instruction, name: &str) -> Option<Value> {
    let b = i.b;
    let this_lane = || b.shl(b.u32(1), b.lane());
    let below = || b.sub(this_lane(), 1);
    let up_to = || b.sub(b.shl(b.u32(2), b.lane()), 1);
    let clock = || b.emit(Op::Clock, ir::Type::I64, &[]);
    let half = |value, which| b.unpack(value, ir::Type::I32, which);
    let reserved = |parts_before: usize| {
        let shared = &mut i.function.program.state.borrow_mut().shared;
        let start = shared.place_reserved(RESERVED_BYTES.iter().sum());
        b.u32(start + RESERVED_BYTES[..parts_before].iter().sum::<u32>())
    };
    Some(match name {
        "reserved_smem_offset_begin" | "reserved_smem_offset_0" => reserved(0),
        "reserved_smem_offset_1" => reserved(1),
        "reserved_smem_offset_end" | "reserved_smem_offset_cap" => reserved(2),
        "laneid" => b.lane(),
        "warpid" => b.shr_unsigned(b.thread(Thread::Linear), 5),
        "nwarpid" => b.u32(WARPS),
        "lanemask_eq" => this_lane(),
        "lanemask_lt" => below(),
        "lanemask_le" => up_to(),
        "lanemask_ge" => b.not(below()),
        "lanemask_gt" => b.not(up_to()),
        "clock64" | "globaltimer" => clock(),
        "clock" | "globaltimer_lo" => half(clock(), 0),
        "clock_hi" | "globaltimer_hi" => half(clock(), 1),
        "dynamic_smem_size" => b.implicit(Implicit::DynamicSharedBytes),
        "total_smem_size" | "aggr_smem_size" => {
            b.add(i.function.dynamic_shared(1), b.implicit(Implicit::DynamicSharedBytes))
        }
        // Cooperative groups finds the grid barrier's workspace here.
        "envreg1" => half(b.implicit(Implicit::GridWorkspace), 1),
        "envreg2" => half(b.implicit(Implicit::GridWorkspace), 0),
        "is_explicit_cluster" => b.bool(false),
        "nsmid" | "cluster_nctarank" => b.u32(1),
        "smid" | "cluster_ctarank" => b.u32(0),
        "gridid" | "current_graph_exec" => b.u64(0),
        _ if name.starts_with("envreg") || name.starts_with("pm") => b.u32(0),
        _ => return None,
    })
}

//! Work-item queries, and operations of work-groups and sub-groups.

use ptx_ir::{Group, WorkItem};

use super::memory::ALL_MEMORY;
use super::{Code, Emitter};

pub(super) fn work_item(item: WorkItem, axis: u8) -> String {
    let name = match item {
        WorkItem::LocalId => "local_id",
        WorkItem::GroupId => "group_id",
        WorkItem::GroupCount => "num_groups",
    };
    format!("get_{name}({axis})")
}

impl Emitter<'_> {
    pub(super) fn clock(&self, result: &str) -> Code {
        if self.inline_ptx {
            Code::Statement(format!(r#"asm volatile("mov.u64 %0, %%clock64;" : "=l"({result}))"#))
        } else {
            Code::Expression("clock_read_sub_group()".into())
        }
    }

    pub(super) fn group(&self, op: Group, result: &str, args: &[String]) -> Code {
        if self.inline_ptx && op != Group::Barrier {
            return group_in_ptx(op, result, args);
        }
        Code::Expression(match op {
            Group::Barrier => return Code::Statement(format!("barrier({ALL_MEMORY})")),
            Group::SubgroupBarrier => {
                return Code::Statement(format!("sub_group_barrier({ALL_MEMORY})"));
            }
            Group::Any => format!("work_group_any({})", args[0]),
            Group::Sum => format!("work_group_reduce_add({})", args[0]),
            Group::Shuffle => format!("sub_group_shuffle({}, {})", args[1], args[2]),
            Group::Ballot => format!("sub_group_ballot({}).x", args[1]),
            Group::ActiveLanes => "sub_group_ballot(1).x".into(),
        })
    }
}

fn group_in_ptx(op: Group, result: &str, args: &[String]) -> Code {
    let inputs: Vec<String> = args.iter().map(|arg| format!(r#""r"((uint){arg})"#)).collect();
    let inputs = inputs.join(", ");
    let ptx = match op {
        Group::Barrier | Group::SubgroupBarrier => {
            return Code::Statement(format!(
                r#"asm volatile("bar.warp.sync %0;" :: {inputs} : "memory")"#
            ));
        }
        Group::Any | Group::Sum => {
            "{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.popc.u32 %0, 0, p; }"
        }
        Group::Shuffle => "shfl.sync.idx.b32 %0, %2, %3, 31, %1;",
        Group::Ballot => "{ .reg .pred p; setp.ne.u32 p, %2, 0; vote.sync.ballot.b32 %0, p, %1; }",
        Group::ActiveLanes => "activemask.b32 %0;",
    };
    let clobber = if matches!(op, Group::Any | Group::Sum) { r#" : "memory""# } else { "" };
    Code::Statement(format!(
        r#"{{ uint word; asm volatile("{ptx}" : "=r"(word) : {inputs}{clobber}); {result} = word; }}"#
    ))
}

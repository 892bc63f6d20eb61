//! Work-item queries, and operations of work-groups and sub-groups.

use ptx_ir::{Barrier, Binary, Group, Warp, WorkItem};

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
            _ => "sub_group_ballot(1).x".into(),
        })
    }
}

fn group_in_ptx(op: Group, result: &str, args: &[String]) -> Code {
    let ptx = match op {
        Group::Barrier | Group::SubgroupBarrier => {
            return with_words("bar.warp.sync %1;", None, args);
        }
        Group::Any | Group::Sum => {
            "{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.popc.u32 %0, 0, p; }"
        }
        Group::Shuffle => "shfl.sync.idx.b32 %0, %2, %3, 31, %1;",
        Group::Ballot => "{ .reg .pred p; setp.ne.u32 p, %2, 0; vote.sync.ballot.b32 %0, p, %1; }",
        _ => "activemask.b32 %0;",
    };
    with_words(ptx, Some(result), args)
}

/// PTX with a result in `%0`, if the operation has one, and the arguments after it.
fn with_words(ptx: &str, result: Option<&str>, args: &[String]) -> Code {
    let inputs: Vec<String> = args.iter().map(|arg| format!(r#""r"((uint){arg})"#)).collect();
    let (inputs, keep) =
        (inputs.join(", "), result.map_or(String::new(), |it| format!("{it} = word;")));
    let clobber = if ptx.contains("bar") { r#" : "memory""# } else { "" };
    Code::Statement(format!(
        r#"{{ uint word; asm volatile("{ptx}" : "=r"(word) : {inputs}{clobber}); {keep} }}"#
    ))
}

pub(super) fn warp_in_ptx(op: Warp, result: &str, args: &[String]) -> Code {
    let ptx = match op {
        Warp::Shuffle => return group_in_ptx(Group::Shuffle, result, args),
        Warp::Ballot => return group_in_ptx(Group::Ballot, result, args),
        Warp::Match => "match.any.sync.b32 %0, %2, %1;".into(),
        Warp::Reduce(op) => {
            let (name, ty) = match op {
                Binary::MinSigned => ("min", "s32"),
                Binary::MinUnsigned => ("min", "u32"),
                Binary::MaxSigned => ("max", "s32"),
                Binary::MaxUnsigned => ("max", "u32"),
                Binary::And => ("and", "b32"),
                Binary::Or => ("or", "b32"),
                Binary::Xor => ("xor", "b32"),
                _ => ("add", "u32"),
            };
            format!("redux.sync.{name}.{ty} %0, %2, %1;")
        }
        _ => return group_in_ptx(Group::SubgroupBarrier, result, args),
    };
    with_words(&ptx, Some(result), args)
}

pub(super) fn barrier_in_ptx(op: Barrier, is_counted: bool, result: &str, args: &[String]) -> Code {
    let operands = if is_counted { "%1, %2" } else { "%1" };
    match op {
        Barrier::Sync => with_words(&format!("barrier.sync {operands};"), None, args),
        Barrier::Arrive => with_words(&format!("barrier.arrive {operands};"), None, args),
        Barrier::Any | Barrier::Count => {
            let ptx = format!(
                "{{ .reg .pred p; setp.ne.u32 p, %3, 0; barrier.red.popc.u32 %0, {operands}, p; }}"
            );
            with_words(&ptx, Some(result), args)
        }
    }
}

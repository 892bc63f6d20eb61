//! Loads, stores, atomics and fences.

use ptx_ir::{Access, Atomic, Scope, Space, Type};

use super::{Code, Emitter, signed_name, type_name};

pub(super) const ALL_MEMORY: &str = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE";

/// C lets a compiler assume that memory is read as the type it was written as, and PTX does not.
/// Vectors and bytes are exempt anyway.
pub(super) const ALIASING_TYPES: [Type; 5] =
    [Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];

/// What a load or store of a type points to.
pub(super) fn pointee(ty: Type) -> String {
    let prefix = if ALIASING_TYPES.contains(&ty) { "any_" } else { "" };
    format!("{prefix}{}", type_name(ty))
}

/// An address as [`pointer`] takes it: offsets have a sign.
pub(super) fn address(access: Access, ty: Type, name: &str) -> String {
    let is_offset = matches!(access.space, Space::Shared | Space::Local);
    if is_offset { format!("({}){name}", signed_name(ty)) } else { name.into() }
}

pub(super) fn pointer(access: Access, pointee: &str, address: &str) -> String {
    let volatile = if access.is_volatile() { "volatile " } else { "" };
    match access.space {
        Space::Shared => {
            format!("({volatile}local {pointee} *)((local uchar *)shared + {address})")
        }
        Space::Local => format!("(private {pointee} *)((private uchar *)frame + {address})"),
        _ => format!("({volatile}global {pointee} *){address}"),
    }
}

/// The widest scope that the compiler has, as the preamble defines it.
pub(super) const SYSTEM_SCOPE: &str = "\
#ifdef __opencl_c_atomic_scope_all_devices
#define SYSTEM_SCOPE memory_scope_all_devices
#else
#define SYSTEM_SCOPE memory_scope_device
#endif";

fn operation_name(op: Atomic) -> &'static str {
    match op {
        Atomic::Add | Atomic::FAdd => "add",
        Atomic::And => "and",
        Atomic::Or => "or",
        Atomic::Xor => "xor",
        Atomic::MinSigned | Atomic::MinUnsigned => "min",
        Atomic::MaxSigned | Atomic::MaxUnsigned => "max",
        Atomic::Exchange => "xchg",
        Atomic::CompareExchange => "cmpxchg",
    }
}

fn ptx_scope(scope: Scope) -> &'static str {
    match scope {
        Scope::Block => "cta",
        Scope::Device => "gpu",
        Scope::System => "sys",
    }
}

/// `args` are as in the IR: the address, the value, and what a comparison expects.
fn atomic_in_ptx(op: Atomic, access: Access, ty: Type, result: &str, args: &[String]) -> Code {
    let (name, kind) = match op {
        Atomic::FAdd => ("add", 'f'),
        Atomic::MinSigned | Atomic::MaxSigned => (operation_name(op), 's'),
        Atomic::Add | Atomic::MinUnsigned | Atomic::MaxUnsigned => (operation_name(op), 'u'),
        Atomic::And | Atomic::Or | Atomic::Xor => (operation_name(op), 'b'),
        Atomic::Exchange => ("exch", 'b'),
        Atomic::CompareExchange => ("cas", 'b'),
    };
    let class = match ty {
        Type::F32 => 'f',
        Type::F64 => 'd',
        Type::I64 => 'l',
        _ => 'r',
    };
    let space = if access.space == Space::Shared { "shared" } else { "global" };
    let opcode = format!("atom.{}.{space}.{name}.{kind}{}", ptx_scope(access.scope()), ty.bits());
    let operands = if op == Atomic::CompareExchange { "%3, %2" } else { "%2" };
    let address = pointer(access, "uchar", &args[0]);
    let values: Vec<_> = args[1..].iter().map(|value| format!(r#""{class}"({value})"#)).collect();
    Code::Statement(format!(
        r#"asm volatile("{opcode} %0, [%1], {operands};" : "={class}"({result}) : "l"((ulong){address}), {} : "memory")"#,
        values.join(", ")
    ))
}

/// `operand` is the C type of the memory.
fn system_atomic(op: Atomic, access: Access, operand: &str, result: &str, args: &[String]) -> Code {
    let object = pointer(access, &format!("atomic_{operand}"), &args[0]);
    let (value, order) = (format!("({operand}){}", args[1]), "memory_order_relaxed");
    let function = match op {
        Atomic::Exchange => "exchange".into(),
        Atomic::CompareExchange => {
            let call = format!(
                "atomic_compare_exchange_strong_explicit({object}, &seen, {value}, {order}, {order}, SYSTEM_SCOPE)"
            );
            return Code::Statement(format!(
                "{{ {operand} seen = {}; {call}; {result} = seen; }}",
                args[2]
            ));
        }
        _ => format!("fetch_{}", operation_name(op)),
    };
    Code::Expression(format!(
        "atomic_{function}_explicit({object}, {value}, {order}, SYSTEM_SCOPE)"
    ))
}

impl Emitter<'_> {
    /// Only targets with inline PTX keep `FAdd`.
    pub(super) fn atomic(
        &self,
        op: Atomic,
        access: Access,
        ty: Type,
        result: &str,
        args: &[String],
    ) -> Code {
        if self.inline_ptx && (op == Atomic::FAdd || access.scope() == Scope::System) {
            return atomic_in_ptx(op, access, ty, result, args);
        }
        let signed = matches!(op, Atomic::MinSigned | Atomic::MaxSigned);
        let operand = if signed { signed_name(ty).into() } else { type_name(ty) };
        if access.scope() == Scope::System {
            return system_atomic(op, access, &operand, result, args);
        }
        // These functions of OpenCL 1.1 have the device's scope, and every compiler has them.
        let prefix = if ty == Type::I64 { "atom" } else { "atomic" };
        let values: Vec<_> =
            args[1..].iter().rev().map(|value| format!("({operand}){value}")).collect();
        let object = pointer(access, &operand, &args[0]);
        Code::Expression(format!(
            "{prefix}_{}({object}, {})",
            operation_name(op),
            values.join(", ")
        ))
    }

    pub(super) fn fence(&self, scope: Scope, sequential: bool) -> Code {
        if self.inline_ptx {
            let (order, scope) = (if sequential { "sc" } else { "acq_rel" }, ptx_scope(scope));
            return Code::Statement(format!(
                r#"asm volatile("fence.{order}.{scope};" ::: "memory")"#
            ));
        }
        let order = if sequential { "seq_cst" } else { "acq_rel" };
        let scope = match scope {
            Scope::Block => "memory_scope_work_group",
            Scope::Device => "memory_scope_device",
            Scope::System => "SYSTEM_SCOPE",
        };
        Code::Statement(format!(
            "atomic_work_item_fence({ALL_MEMORY}, memory_order_{order}, {scope})"
        ))
    }
}

//! For `Workaround::ConstantArguments`.

use ptx_ir::abi::Implicit;
use ptx_ir::{Function, Op};

use crate::edit::rewrite;

/// Adds to each constant argument of a call a zero that the vendor's compiler cannot know.
pub(crate) fn hide_constants(kernel: &mut Function) {
    rewrite(kernel, |b, site| {
        if matches!(site.op, Op::RuntimeCall(_)) {
            let hide =
                |&arg| b.as_constant(arg).map_or(arg, |_| b.add(b.implicit(Implicit::Zero), arg));
            let args = site.args.iter().map(hide).collect();
            b.function_mut()[site.value].args = args;
        }
        None
    });
}

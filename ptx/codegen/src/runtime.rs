//! Prepares the functions behind [`Op::RuntimeCall`]. They stay functions in the output, because a copy
//! at each call makes the vendor's build many times slower.

use ptx_ir::{Error, Function, Level, Op, RuntimeCall, Space, Type, verify};

use crate::cpu::local_memory;
use crate::edit::rewrite;
use crate::expand;
use crate::legalise::{accesses, canonical, operations};
use crate::opt::{address_spaces, loops, simplify};
use crate::target::Target;

/// The services that a finished kernel calls. They reach the arenas that the kernel itself uses.
pub(crate) fn provide(
    kernel: &Function,
    target: &Target,
    vector_lanes: Option<u32>,
) -> Result<Vec<(RuntimeCall, Function)>, Error> {
    let is_used = |space| kernel.contains(|op| op.access().is_some_and(|it| it.space == space));
    let prepare = |service| {
        let arenas = [Space::Shared, Space::Local].into_iter().filter(|&space| is_used(space));
        let spaces: Vec<Space> = arenas.chain([Space::Global]).collect();
        let mut function = expand::service(service);
        rewrite(&mut function, |b, site| {
            let access = site.op.access()?;
            (access.space == Space::Generic).then(|| address_spaces::test_each(b, site, &spaces))?
        });
        operations::legalise(&mut function, target);
        if service == RuntimeCall::Print {
            local_memory::interleave_in_print(&mut function, vector_lanes.unwrap_or(1));
        }
        accesses::legalise(&mut function, target, false);
        simplify(&mut function);
        rewrite(&mut function, |b, site| {
            if site.op.access()?.space == Space::Global {
                let address = b.emit(Op::PtrAdd, Type::I64, &[site.args[0], b.u64(0)]);
                b.function_mut()[site.value].args[0] = address;
            }
            None
        });
        if target.features.negative_addresses {
            canonical::extend_addresses(&mut function, target);
            simplify(&mut function);
        }
        loops::unify_latches(&mut function);
        verify(&function, Level::OpenCl).map(|()| (service, function))
    };
    let mut called = Vec::new();
    for value in kernel.body_values() {
        match kernel[value].op {
            Op::RuntimeCall(service) if !called.contains(&service) => called.push(service),
            _ => {}
        }
    }
    called.into_iter().map(prepare).collect()
}

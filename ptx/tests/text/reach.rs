//! Which allocations a kernel is found to reach.

use ptx::target::Target;
use ptx::{Job, Variant};

use crate::load;

/// Whether the reach is unbounded, the parameters in addresses, and those in atomic operations.
fn reach(body: &str) -> (bool, Vec<u32>, Vec<u32>) {
    let text = format!(
        ".global .u32 word;
        .entry k(.param .u64 a, .param .u64 b, .param .u64 n) {{
        .reg .pred %p; .reg .b32 %r; .reg .b64 %a, %b, %n, %x;
        ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; ld.param.u64 %n, [n];
        mov.u32 %r, %tid.x; setp.eq.u32 %p, %r, 3;
        {body}
        }}"
    );
    let (module, target) = (load(&text).unwrap(), Target::named("dg2").unwrap());
    let kernel = module.kernel("k").unwrap();
    let it = Job::new(&module, kernel, &target, &Variant::default()).translate().unwrap().reach;
    (it.is_unbounded, it.parameters, it.atomic_parameters)
}

#[test]
fn an_index_from_memory_stays_in_its_array() {
    let gather = "ld.global.u64 %x, [%a]; mad.lo.u64 %x, %x, 4, %b; st.global.u32 [%x], %r;";
    assert_eq!(reach(gather), (false, vec![0, 8], vec![]));
}

#[test]
fn a_pointer_that_steps_through_a_loop_keeps_its_provenance() {
    let fill = "L: st.u32 [%b], %r; add.u64 %b, %b, 4; setp.ne.u64 %p, %b, %n; @%p bra L;";
    assert_eq!(reach(fill), (false, vec![8], vec![]));
}

#[test]
fn either_side_of_a_choice_counts() {
    let choose = "selp.b64 %x, %a, %b, %p; red.global.add.u32 [%x], 1; st.global.u32 [%n], %r;";
    assert_eq!(reach(choose), (false, vec![0, 8, 16], vec![0, 8]));
}

#[test]
fn a_variable_needs_no_parameter() {
    assert_eq!(reach("st.global.u32 [word], %r;"), (false, vec![], vec![]));
}

#[test]
fn pointers_from_memory_or_from_arithmetic_are_unbounded() {
    for body in [
        "ld.global.u64 %x, [%a]; st.global.u32 [%x + 4], %r;",
        "L: ld.global.u64 %a, [%a]; setp.ne.u64 %p, %a, 0; @%p bra L; st.global.u32 [%b], %r;",
        "xor.b64 %x, %a, %b; st.global.u32 [%x], %r;",
        "mov.u64 %x, 0x7f0000001000; st.global.u32 [%x], %r;",
    ] {
        assert!(reach(body).0, "{body}");
    }
}

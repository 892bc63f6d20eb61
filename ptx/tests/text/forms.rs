//! Which form a kernel gets. The corpora show that each form computes the right thing.

use ptx::abi::Form;
use ptx::{Target, Variant};

use crate::{kernel, load};

/// `%r0` is the thread's number, `%p0` holds in the first warp, and `%rd0` is a global address.
const PRELUDE: &str = ".shared .align 4 .b8 s[1024];
    mov.u32 %r0, %tid.x; setp.lt.u32 %p0, %r0, 32; ld.param.u64 %rd0, [out];";
const STORE: &str = "st.global.u32 [%rd0], %r1;";

/// The forms on a GPU and on a CPU, for blocks of 128 threads. A direct kernel whose whole warps
/// yield counts as "yielding".
#[track_caller]
fn forms(body: &str) -> [&'static str; 2] {
    let module = load(&kernel(&format!("{PRELUDE}\n{body}\nEND: ret;"))).unwrap();
    let variant = Variant { block: Some([128, 1, 1]), ..Variant::default() };
    ["dg2", "cpu"].map(|name| {
        let (target, kernel) = (Target::named(name).unwrap(), &module.kernels()[0]);
        let translation = ptx::translate(&module, kernel, &target, &variant).unwrap();
        let passes = ptx::trace_passes(&module, kernel, &target, &variant).unwrap();
        match translation.interface.form {
            Form::Direct if passes.contains("\n  yield") => "yielding",
            Form::Direct => "direct",
            Form::Guarded => "guarded",
            Form::Scheduled { .. } => "scheduled",
        }
    })
}

#[test]
fn what_the_whole_block_does_together_is_direct() {
    for body in [
        "bar.sync 0;",
        "bar.sync 1, 128;",
        "shfl.sync.bfly.b32 %r1, %r0, 1, 31, -1; st.global.u32 [%rd0], %r1;",
        "@%p0 st.shared.u32 [s], 1; bar.sync 0;",
        "mov.u32 %r1, %ctaid.x; setp.eq.u32 %p1, %r1, 3; @%p1 bra END; bar.sync 0;",
        "setp.gt.u32 %p1, %r0, 127; @%p1 bra END; bar.sync 0;",
        "ld.global.u32 %r1, [%rd0]; L: bar.sync 0; sub.u32 %r1, %r1, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra L;",
    ] {
        assert_eq!(forms(body), ["direct"; 2], "{body}");
    }
}

#[test]
fn a_search_that_bypasses_the_cache_is_no_spin_loop() {
    let body = "mov.u32 %r1, %r0; L: mad.wide.u32 %rd1, %r1, 4, %rd0; ld.global.cg.u32 %r2, [%rd1];
        shr.u32 %r1, %r1, 1; setp.gt.u32 %p1, %r2, %r0; @%p1 bra L; st.global.u32 [%rd0], %r1;";
    assert_eq!(forms(body), ["direct"; 2]);
}

#[test]
fn a_vector_can_be_carried_past_a_guard() {
    let body = "@%p0 bra END; ld.global.v2.u64 {%rd1, %rd2}, [%rd0]; mov.b64 {%r1, %r2}, %rd2;
        shfl.sync.bfly.b32 %r1, %r1, 1, 31, -1; bar.sync 0; st.global.v2.u64 [%rd0], {%rd2, %rd1};
        st.global.u32 [%rd0], %r1;";
    assert_eq!(forms(body), ["guarded"; 2]);
}

#[test]
fn returning_before_a_barrier_is_guarded() {
    for body in [
        "@%p0 bra END; bar.sync 0;",
        "ld.global.u32 %r1, [%rd0]; setp.eq.u32 %p1, %r1, 0; @%p1 bra END; bar.sync 0;",
        // The return itself is uniform, but only some threads get to it.
        "mov.u32 %r1, %ctaid.x; setp.eq.u32 %p1, %r1, 3; @%p0 bra B; @%p1 bra END; B: bar.sync 0;",
        "mov.u32 %r1, %r0; L: bar.sync 0; shr.u32 %r1, %r1, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra L;",
    ] {
        assert_eq!(forms(body), ["guarded"; 2], "{body}");
    }
}

#[test]
fn a_warp_operation_in_some_warps_is_direct() {
    let body = format!("@!%p0 bra END; shfl.sync.down.b32 %r1, %r0, 1, 31, -1; {STORE}");
    assert_eq!(forms(&body), ["direct"; 2]);
}

#[test]
fn partners_at_different_instructions_are_scheduled() {
    let shuffle = "shfl.sync.bfly.b32 %r1, %r0, 1, 31, -1;";
    let odd = "and.b32 %r2, %r0, 1; setp.eq.u32 %p1, %r2, 1;";
    for body in [
        format!("{odd} @%p1 bra A; {shuffle} {STORE} bra END; A: {shuffle} st.shared.u32 [s], %r1;"),
        "@%p0 bra A; bar.sync 0; st.shared.u32 [s], 1; bra END; A: bar.sync 0; st.shared.u32 [s], 2;".into(),
        "bar.sync 1, 64;".into(),
        "bar.arrive 1, 128;".into(),
    ] {
        assert_eq!(forms(&body), ["scheduled"; 2], "{body}");
    }
}

#[test]
fn lock_free_retries_do_not_wait() {
    for (bits, seen, next, found) in [(32, "%r1", "%r2", "%r3"), (64, "%rd1", "%rd2", "%rd3")] {
        let body = format!(
            "mov.b{bits} {seen}, 0; L: add.u{bits} {next}, {seen}, 3;
            atom.global.cas.b{bits} {found}, [%rd0], {seen}, {next};
            setp.ne.u{bits} %p1, {found}, {seen}; mov.b{bits} {seen}, {found}; @%p1 bra L;"
        );
        assert_eq!(forms(&body), ["direct"; 2], "{body}");
    }
}

const POLL: &str = "P: ld.volatile.global.u32 %r1, [%rd1]; setp.eq.u32 %p1, %r1, 0;";

#[test]
fn waits_that_may_be_within_the_block_are_scheduled() {
    for body in [
        "L: atom.global.cas.b32 %r1, [%rd0], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra L;".into(),
        format!(
            "mov.u64 %rd1, %rd0; setp.eq.u32 %p2, %r0, 0; @%p2 bra P;
            st.volatile.global.u32 [%rd0], 1; bra END; {POLL} @%p1 bra P;"
        ),
    ] {
        assert_eq!(forms(&body), ["scheduled"; 2], "{body}");
    }
}

#[test]
fn warps_that_wait_as_a_whole_only_yield() {
    for body in [
        "L: ld.volatile.shared.u32 %r1, [s]; setp.eq.u32 %p1, %r1, 0; @%p1 bra L;",
        "L: ld.shared.u32 %r1, [s]; membar.cta; setp.eq.u32 %p1, %r1, 0; @%p1 bra L;",
        "ld.global.u64 %rd1, [%rd0]; cvta.shared.u64 %rd2, s; st.global.u64 [%rd0], %rd2;
            L: ld.u32 %r1, [%rd1+8]; membar.sys; setp.eq.u32 %p1, %r1, 0; @%p1 bra L;",
        // It goes on while nothing changes.
        "mov.u32 %r2, 0; L: ld.volatile.global.u32 %r1, [%rd0]; setp.eq.u32 %p1, %r1, %r2;
            mov.u32 %r2, %r1; @%p1 bra L;",
    ] {
        assert_eq!(forms(body), ["yielding"; 2], "{body}");
    }
}

#[test]
fn only_a_lone_spinner_waits_for_another_block_without_yielding() {
    let together =
        format!("mov.u64 %rd1, %rd0; {POLL} vote.sync.any.pred %p2, %p1, -1; @%p2 bra P;");
    assert_eq!(forms(&together), ["yielding"; 2]);

    let grid_barrier = format!(
        "mov.u64 %rd1, %rd0; {STORE} bar.sync 0; setp.ne.u32 %p2, %r0, 0; @%p2 bra B;
        red.global.add.u32 [%rd0], 1; {POLL} @%p1 bra P; B: bar.sync 0; {STORE}"
    );
    assert_eq!(forms(&grid_barrier), ["direct"; 2]);

    let look_back = format!(
        "mov.u32 %r2, %ctaid.x; L: sub.u32 %r2, %r2, 1; mad.lo.u32 %r3, %r2, 128, %r0;
        mad.wide.u32 %rd1, %r3, 4, %rd0; {POLL} @%p1 bra P; setp.eq.u32 %p2, %r1, 1; @%p2 bra L;"
    );
    assert_eq!(forms(&look_back), ["scheduled"; 2]);
}

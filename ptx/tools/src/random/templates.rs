//! The pieces of PTX that kernels are made of.
//!
//! `$d` is a variable to write, `$a` and `$b` are any operands, and `$u` is one that the block agrees
//! on. `$s` and `$t` are small numbers from 1 up. `<x|y>` is one of its choices, and all such lists
//! of one length take the same position. `%t`, `%h`, `%f`, `%w` and `%q` are scratch registers of
//! 32, 16, 32 and 64 bits and predicates.

use super::{Feature, Scope};

pub(super) const ARITHMETIC: &[&str] = &[
    "<add|sub|mul.lo|mul.hi|min|max>.<s32|u32> $d, $a, $b;",
    "<add|sub>.s32 $d, $a, $b;",
    "mad.lo.s32 $d, $a, $s, $b;",
    "<and|or|xor>.b32 $d, $a, $b;",
    "and.b32 $d, $a, <1|3|7|15|31|-32|-8|48>;",
    "<shl.b32|shr.u32|shr.s32> $d, $a, <$s|$b>;",
    "<div|rem>.<s32|u32|u32> $d, $a, <$b|$s|32|96>;",
    "<popc|clz|brev|not>.b32 $d, $a;",
    "bfe.<s32|u32> $d, $a, $s, $t;",
    "prmt.b32 $d, $a, $b, <0x3210|0x5140|0x9a73|$u>;",
    "dp4a.<s32.s32|u32.s32|u32.u32> $d, $a, $b, $d;",
    "setp.<lt|le|gt|eq|ne>.<s32|u32> %q0, $a, $b; selp.b32 $d, $a, $d, %q0;",
    "add.s32 %t0, $a, $b; cvt.u16.u32 %h0, %t0; cvt.<s32.s16|u32.u16|s32.s8> $d, %h0;",
    "mov.b32 %t0, $a; cvt.u16.u32 %h0, %t0; <add|mul.lo>.s16 %h0, %h0, <32760|257|-3>; cvt.s32.s16 $d, %h0;",
    "add.s32 %t0, $a, $b; cvt.<s64.s32|u64.u32> %w0, %t0; mad.lo.s64 %w0, %w0, $s, 5; mov.b64 {%t0, %t1}, %w0; add.s32 $d, %t0, %t1;",
    "mul.wide.<s32|u32> %w0, $a, $b; shr.s64 %w0, %w0, $s; cvt.u32.u64 $d, %w0;",
    "mov.b32 %t0, $a; cvt.<rn|rz|rp>.f32.s32 %f0, %t0; fma.rn.f32 %f0, %f0, 0f3e99999a, %f0; cvt.rzi.s32.f32 $d, %f0;",
    "and.b32 %t0, $a, 0x81ffffff; mov.b32 %f0, %t0; <mul.ftz.f32 %f0, %f0, 0f3f000000|fma.rn.ftz.f32 %f0, %f0, 0fbf400000, %f0|add.ftz.f32 %f0, %f0, 0f80800001>; mov.b32 $d, %f0;",
    "and.b32 %t0, $a, 1023; cvt.rn.f16.u32 %h0, %t0; <add.rn|mul.rn>.f16 %h1, %h0, %h0; cvt.f32.f16 %f0, %h1; cvt.rni.s32.f32 $d, %f0;",
];

pub(super) const MEMORY: &[&str] = &[
    "and.b32 %t0, $u, 63; mad.lo.s32 %t0, <%gid|%id|%x|%y|%warp>, <1|1|2|3|17|0>, %t0; mul.wide.<s32|u32> %w0, %t0, 4; add.s64 %w0, %w0, %in; ld.global.u32 $d, [%w0+4];",
    "and.b32 %t0, $a, 4095; mad.wide.u32 %w0, %t0, 4, %in; ld.global.<u32|s16|u8|nc.u32|s8> $d, [%w0];",
    "mad.wide.u32 %w0, %gid, <1|2>, %in; ld.global.<s8|u16> $d, [%w0];",
    "sub.s32 %t0, %id, $s; setp.ge.u32 %q0, %id, $s; mad.wide.u32 %w0, %t0, 4, %in; @%q0 ld.global.u32 $d, [%w0];",
    "sub.s32 %t0, 4000, %gid; mad.wide.s32 %w0, %t0, 4, %in; ld.global.u32 $d, [%w0];",
    "mad.wide.u32 %w0, <%gid|%lane|%warp>, 16, %in; ld.global.v4.u32 {%t0, %t1, %t2, %t3}, [%w0]; xor.b32 %t0, %t0, %t3; mad.lo.s32 $d, %t1, %t2, %t0;",
    "shr.u32 %t0, %gid, 2; and.b32 %t1, %gid, 3; mad.wide.u32 %w0, %t0, <34|18|36>, %in; mad.wide.u32 %w0, %t1, 8, %w0; ld.global.v2.u8 {%h0, %h1}, [%w0]; ld.global.u16 %t0, [%w0+2]; ld.global.s16 %t1, [%w0+4]; ld.global.u16 %t2, [%w0+6]; ld.global.u16 %t3, [%w0+8]; mad.lo.s32 %t0, %t0, 65537, %t1; mad.lo.s32 %t0, %t0, %t2, %t3; cvt.u32.u16 %t1, %h1; add.s32 $d, %t0, %t1;",
    "mad.wide.u32 %w0, <%gid|%x|%lane>, <12|20|4|8>, %in; ld.global.u32 %t0, [%w0+4]; ld.global.u32 %t1, [%w0]; ld.global.u32 %t2, [%w0+8]; mad.lo.s32 $d, %t0, %t1, %t2;",
    "and.b32 %t0, $u, 31; shr.u32 %t1, %id, <2|3>; and.b32 %t2, %id, <3|7>; mul.wide.u32 %w0, %t0, %t1; mad.lo.s64 %w0, %w0, 4, %in; mad.wide.u32 %w0, %t2, 4, %w0; ld.global.u32 $d, [%w0];",
    "and.b32 %t0, $a, 4095; mad.wide.u32 %w0, <%t0|%gid|%warp>, 4, %in; ld.<volatile.global|global.cg>.<u32|u32|u32|s16|u8> $d, [%w0];",
    "mov.b32 %t0, $a; st.global.<u32|u16|u8> [%own+<0|4|8|12>], %t0;",
    "mov.b32 %t0, $a; mov.b32 %t1, $b; st.global.v2.u32 [%own+<0|8>], {%t0, %t1};",
    "ld.global.u32 $d, [%own+<0|4|8|12>];",
    "and.b32 %t0, $a, 3; mad.lo.s32 %t0, %t0, 4, %frame; mov.b32 %t1, $b; st.local.<u32|u8> [%t0], %t1;",
    "and.b32 %t0, $a, 3; mad.lo.s32 %t0, %t0, 4, %frame; ld.local.<u32|s16> $d, [%t0];",
    "and.b32 %t0, $a, 7; mad.wide.u32 %w0, %t0, 4, %common; red.global.<add.u32|xor.b32|max.s32> [%w0+<0|32|64>], $b;",
    "cvt.u64.u32 %w0, %frame; cvta.local.u64 %w0, %w0; and.b32 %t0, $a, 1; setp.eq.u32 %q0, %t0, 0; selp.b64 %w0, %w0, %own, %q0; mov.b32 %t0, $b; call ($d), bump, (%w0, %t0);",
];

/// Each leaves a value in `%c`.
pub(super) const SELECTORS: &[(Scope, &str)] = &[
    (Scope::Thread, "mov.b32 %c, $a;"),
    (Scope::Thread, "shr.u32 %c, $a, $s;"),
    (Scope::Thread, "setp.<lt|ge|eq>.<s32|u32> %q0, $a, $b; selp.b32 %c, 1, 0, %q0;"),
    (
        Scope::Thread,
        "setp.<lt|ge|eq>.u32 %q0, <%id|%lane|%x|%gid>, <1|16|32|40|$s>; selp.b32 %c, 1, 0, %q0;",
    ),
    (Scope::Warp, "add.s32 %c, %warp, $u;"),
    (Scope::Warp, "mad.wide.u32 %w0, %warp, 4, %in; ld.global.u32 %c, [%w0];"),
    (Scope::Block, "mov.b32 %c, $u;"),
    (Scope::Block, "mad.wide.u32 %w0, %block, 4, %in; ld.global.u32 %c, [%w0+8];"),
    // No analysis sees that this one is uniform.
    (Scope::Block, "mad.lo.s32 %t0, %id, %id, %id; and.b32 %t0, %t0, 1; add.s32 %c, %t0, $u;"),
];

/// Takes the shuffled value only from a lane that took part.
macro_rules! checked_shuffle {
    ($shuffle:literal) => {
        concat!(
            "setp.eq.u32 %q0, 0, 0; vote.sync.ballot.b32 %t2, %q0, MASK; mov.b32 %t0, $a; ",
            $shuffle,
            " shr.u32 %t2, %t2, %t3; and.b32 %t2, %t2, 1; setp.ne.u32 %q0, %t2, 0; @%q0 mov.b32 $d, %t1;"
        )
    };
}

pub(super) const JOINT: &[(Feature, Scope, &str)] = &[
    (
        Feature::Barriers,
        Scope::Block,
        "mov.b32 %t0, $a; st.shared.u32 [%slot], %t0; bar.sync 0; <add.s32 %t0, %id, $s|mov.b32 %t0, $b|xor.b32 %t0, %id, 33|mov.b32 %t0, $u>; rem.u32 %t0, %t0, THREADS; mad.lo.s32 %t0, %t0, 4, %slots; ld.shared.u32 $d, [%t0]; bar.sync 0;",
    ),
    (Feature::Barriers, Scope::Block, "setp.lt.s32 %q0, $a, $b; bar.red.popc.u32 $d, 0, %q0;"),
    (
        Feature::Barriers,
        Scope::Block,
        "setp.eq.s32 %q0, $a, $s; bar.red.or.pred %q1, 0, %q0; @%q1 add.s32 $d, $d, 9;",
    ),
    (
        Feature::Barriers,
        Scope::Block,
        "red.shared.add.u32 [total], $a; bar.sync 0; ld.shared.u32 $d, [total]; bar.sync 0;",
    ),
    (
        Feature::WarpOperations,
        Scope::Mask,
        checked_shuffle!(
            "<and.b32 %t3, $b, 31|mov.b32 %t3, $s|xor.b32 %t3, %lane, $s>; shfl.sync.idx.b32 %t1, %t0, %t3, 31, MASK;"
        ),
    ),
    (
        Feature::WarpOperations,
        Scope::Mask,
        checked_shuffle!(
            "<add|sub|xor>.<s32|s32|b32> %t3, %lane, $s; shfl.sync.<down|up|bfly>.b32 %t1, %t0, $s, <31|0|31>, MASK;"
        ),
    ),
    (
        Feature::WarpOperations,
        Scope::Mask,
        "setp.lt.s32 %q0, $a, $b; vote.sync.ballot.b32 $d, %q0, MASK;",
    ),
    (
        Feature::WarpOperations,
        Scope::Mask,
        "setp.lt.u32 %q0, $a, $b; vote.sync.<any|all|uni>.pred %q1, %q0, MASK; @%q1 xor.b32 $d, $d, 77;",
    ),
    (
        Feature::WarpOperations,
        Scope::Mask,
        "mov.b32 %t0, $a; redux.sync.<add.u32|min.s32|max.u32|xor.b32> $d, %t0, MASK;",
    ),
    (Feature::WarpOperations, Scope::Mask, "and.b32 %t0, $a, 3; match.any.sync.b32 $d, %t0, MASK;"),
    (
        Feature::Pairing,
        Scope::Mask,
        checked_shuffle!(
            "xor.b32 %t3, %lane, $s; setp.lt.s32 %q0, $b, %t0; @%q0 bra A#; shfl.sync.idx.b32 %t1, %t0, %t3, 31, MASK; bra B#; A#: not.b32 %t0, %t0; shfl.sync.idx.b32 %t1, %t0, %t3, 31, MASK; add.s32 %t1, %t1, 1; B#:"
        ),
    ),
    (
        Feature::Pairing,
        Scope::Block,
        "mov.b32 %t0, $a; st.shared.u32 [%slot], %t0; add.s32 %t1, %id, $s; rem.u32 %t1, %t1, THREADS; mad.lo.s32 %t1, %t1, 4, %slots; setp.lt.s32 %q0, $b, %t0; @%q0 bra A#; barrier.sync 0; ld.shared.u32 $d, [%t1]; bra B#; A#: barrier.sync 0; ld.shared.u16 $d, [%t1]; B#: barrier.sync 0;",
    ),
    (
        Feature::LockStep,
        Scope::Warp,
        "xor.b32 %t0, %id, $s; setp.lt.u32 %q0, %t0, THREADS; selp.b32 %t0, %t0, %id, %q0; mad.lo.s32 %t0, %t0, 4, %slots; mov.b32 %t1, $a; bar.warp.sync -1; st.shared.u32 [%slot+LANES], %t1; ld.shared.u32 $d, [%t0+LANES]; st.shared.u32 [%slot+LANES], $d;",
    ),
    (
        Feature::LockStep,
        Scope::Warp,
        "bar.warp.sync -1; mov.b32 %t0, $a; st.shared.u32 [%slot+LANES], %t0; xor.b32 %t0, %id, $s; setp.lt.u32 %q0, %t0, THREADS; mad.lo.s32 %t0, %t0, 4, %slots; @%q0 ld.shared.u32 $d, [%t0+LANES]; st.shared.u32 [%slot+LANES], $d;",
    ),
    (
        Feature::Waits,
        Scope::Block,
        "add.s32 %round, %round, 1; and.b32 %t0, %id, -32; add.s32 %t0, %t0, <32|-32|64>; setp.lt.u32 %q0, %t0, THREADS; @!%q0 bra B#; mad.lo.s32 %t0, %t0, 4, %slots; A#: ld.volatile.shared.u32 %t1, [%t0+FLAGS]; setp.lt.u32 %q0, %t1, %round; @%q0 bra A#; B#: st.volatile.shared.u32 [%slot+FLAGS], %round;",
    ),
    (
        Feature::Waits,
        Scope::Thread,
        "rem.u32 %t0, %id, 13; setp.ne.u32 %q0, %t0, 0; @%q0 bra B#; A#: atom.<global|shared>.cas.b32 %t0, [<%common+96|lock>], 0, 1; setp.ne.u32 %q0, %t0, 0; @%q0 bra A#; membar.gl; <mov.b64 %w0, %common|mad.wide.u32 %w0, %block, 4, %common>; ld.volatile.global.u32 %t0, [%w0+<100|128>]; add.s32 %t0, %t0, $a; st.volatile.global.u32 [%w0+<100|128>], %t0; membar.gl; atom.<global|shared>.exch.b32 %t0, [<%common+96|lock>], 0; B#:",
    ),
    (
        Feature::Waits,
        Scope::Block,
        "add.s32 %round, %round, 1; add.s32 %t0, %id, <1|-1|31|-33|64>; rem.u32 %t1, %id, 4; setp.lt.u32 %q0, %t0, THREADS; setp.ne.and.u32 %q0, %t1, 0, %q0; @!%q0 bra B#; mad.lo.s32 %t0, %t0, 4, %slots; A#: <ld.volatile.shared.u32 %t1, [%t0+FLAGS]|atom.shared.or.b32 %t1, [%t0+FLAGS], 0|ld.acquire.cta.shared.u32 %t1, [%t0+FLAGS]>; setp.lt.u32 %q0, %t1, %round; @%q0 bra A#; membar.cta; ld.shared.u32 %t1, [%t0]; add.s32 $d, $d, %t1; B#: st.shared.u32 [%slot], $d; membar.cta; st.volatile.shared.u32 [%slot+FLAGS], %round; barrier.sync 0;",
    ),
    (
        Feature::Waits,
        Scope::Block,
        "add.s32 %round, %round, 1; add.s32 %t0, %id, <32|-32|40>; setp.lt.u32 %q0, %t0, THREADS; @!%q0 bra B#; mad.wide.s32 %w0, <32|-32|40>, 8, %mail; A#: ld.volatile.global.u32 %t1, [%w0]; setp.lt.u32 %q0, %t1, %round; @%q0 bra A#; membar.gl; ld.volatile.global.u32 %t1, [%w0+4]; xor.b32 $d, $d, %t1; B#: st.volatile.global.u32 [%mail+4], $d; membar.gl; st.volatile.global.u32 [%mail], %round; barrier.sync 0;",
    ),
];

/// Each pair of warps exchanges values over a barrier of its own.
pub(super) const PAIRED_WARPS: &str = "mov.b32 %t0, $a; st.shared.u32 [%slot], %t0; shr.u32 %t1, %id, 6; add.s32 %t1, %t1, 1; barrier.sync %t1, 64; xor.b32 %t0, %id, 32; mad.lo.s32 %t0, %t0, 4, %slots; ld.shared.u32 $d, [%t0]; barrier.sync 0;";

//! Small programs in Intel's assembly, with their results worked out from its documentation.

use super::*;
use crate::memory::Placement;
use crate::stop::Stop;

const BUFFER: u64 = 0x1_0000;
const END: &str = "(W) send.gtwy (1|M0) null r127 null:0 0x0 0x02000010 {EOT}";

#[derive(Debug, PartialEq)]
struct Outcome {
    /// The first eight dwords of `r10`.
    r10: [u32; 8],
    /// The first eight dwords at [`BUFFER`].
    buffer: [u32; 8],
    counts: Counts,
}

/// Runs one thread of eight lanes, with the lane's number in each dword of `r1`.
fn run(device: &str, text: &str) -> Result<Outcome> {
    let model = Model::named(device).unwrap();
    let register_bytes = model.generation.register_bytes();
    let mut memory = Memory::with_object(BUFFER, 4096, Placement::System);
    let mut machine = Machine {
        model,
        memory: &mut memory,
        code: &mut Code::from_text(&format!("{text}\n{END}"), model.generation)?,
        bases: Bases::default(),
        binding_table: 0,
        entry: 0,
        print_steps: false,
        counts: Counts::default(),
    };
    let mut group = Group { local_memory: vec![0; 64], barrier: Barrier::new(1) };
    let mut thread = Thread::new(0, 0xff);
    thread.registers.set(register_bytes, [0u32, 1, 2, 3, 4, 5, 6, 7]);
    while thread.run(&mut group, &mut machine)? {}
    let counts = machine.counts;
    let mut buffer = [0; 8];
    memory.read_words(BUFFER, &mut buffer)?;
    Ok(Outcome { r10: thread.registers.get(10 * register_bytes), buffer, counts })
}

#[track_caller]
fn r10(text: &str) -> [u32; 8] {
    run("dg2", text).unwrap().r10
}

#[track_caller]
fn fault(device: &str, text: &str) -> String {
    match run(device, text) {
        Err(Stop::Fault(message)) => message,
        other => panic!("{other:?} is no fault"),
    }
}

#[test]
fn regions_and_modifiers_shape_the_sources() {
    let text = "add (8|M0) r10.0<1>:d r1.0<2;2,0>:d -r1.1<0;1,0>:d";
    assert_eq!(r10(text), [!0, !0, 1, 1, 3, 3, 5, 5]);
}

#[test]
fn integers_wrap_unless_saturated() {
    let text = "add (4|M0) r10.0<1>:d r1.0<1;1,0>:d 0x7FFFFFFE:d
        add (4|M0) (sat)r10.4<1>:d r1.0<1;1,0>:d 0x7FFFFFFE:d";
    let max = i32::MAX as u32;
    assert_eq!(r10(text), [max - 1, max, max + 1, max + 2, max - 1, max, max, max]);
}

#[test]
fn a_carry_goes_to_the_accumulator() {
    let text = "addc (8|M0) r2.0<1>:ud r1.0<1;1,0>:ud 0xFFFFFFFC:ud {AccWrEn}
        mov (8|M0) r10.0<1>:ud acc0.0<1;1,0>:ud";
    assert_eq!(r10(text), [0, 0, 0, 0, 1, 1, 1, 1]);
}

#[test]
fn comparisons_heed_the_sign_of_the_type() {
    let text = "cmp (4|M0) (lt)f0.0 r10.0<1>:d r1.0<1;1,0>:d -1:d
        cmp (4|M0) (lt)f0.0 r10.4<1>:d r1.0<1;1,0>:ud 0xFFFFFFFF:ud";
    assert_eq!(r10(text), [0, 0, 0, 0, !0, !0, !0, !0]);
}

#[test]
fn floats_follow_the_rounding_mode_and_the_subnormal_bit() {
    let text = "mov (1|M0) r2.0<1>:f 0x3F800000:f
        add (1|M0) r10.0<1>:f r2.0<0;1,0>:f 0x30000000:f
        mul (1|M0) r10.1<1>:f r2.0<0;1,0>:f 0x1:f
        mov (1|M0) r10.2<1>:f 0x1000001:d
        (W) or (1|M0) cr0.0<1>:ud cr0.0<0;1,0>:ud 0x90:uw
        add (1|M0) r10.3<1>:f r2.0<0;1,0>:f 0x30000000:f
        mul (1|M0) r10.4<1>:f r2.0<0;1,0>:f 0x1:f
        mov (1|M0) r10.5<1>:f 0x1000001:d";
    assert_eq!(r10(text)[..6], [0x3f80_0000, 0, 0x4b80_0000, 0x3f80_0001, 1, 0x4b80_0001]);
}

#[test]
fn a_double_is_rounded_once_on_its_way_to_a_half() {
    // 1 + 2^-11 + 2^-40 lies just above a tie, which a float would make of it.
    let text = "mov (1|M0) r10.0<1>:ud 0x0:ud
        mov (1|M0) r10.0<1>:hf 0x3FF0020000001000:df";
    assert_eq!(r10(text)[0], 0x3c01);
}

#[test]
fn lanes_leave_a_loop_one_by_one_and_reconverge() {
    let text = "mov (8|M0) r10.0<1>:d 0:w
        add (8|M0) r10.0<1>:d r10.0<1;1,0>:d 2:w
        cmp (8|M0) (lt)f0.0 null<1>:d r10.0<1;1,0>:d r1.0<1;1,0>:d
        (f0.0) goto.b (8|M0) 16 -32
        join (8|M0) 16
        add (8|M0) r10.0<1>:d r10.0<1;1,0>:d 100:w";
    assert_eq!(r10(text), [102, 102, 102, 104, 104, 106, 106, 108]);
}

const ADDRESSES: &str = "shl (8|M0) r2.0<1>:q r1.0<1;1,0>:d 2:w
    add (8|M0) r2.0<1>:q r2.0<1;1,0>:q 0x10000:d";

#[test]
fn messages_reach_memory_and_are_counted() {
    let text = format!(
        "{ADDRESSES}
        send.ugm (8|M0) null r2 r1:1 0x0 0x04000584
        send.ugm (8|M0) r10 r2 r1:1 0x0 0x0410058C
        send.slm (8|M0) r11 r12 null:0 0x0 0x02100300
        (W) send.ugm (1|M0) r11 r0 null:0 0x0 0x0210011F"
    );
    let outcome = run("mtl", &text).unwrap();
    assert_eq!(outcome.r10, [0, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(outcome.buffer, [0, 2, 4, 6, 8, 10, 12, 14]);
    let counts = Counts { global: 1, atomics: 1, shared_local: 1, fences: 1, ..Counts::default() };
    assert_eq!(outcome.counts, Counts { instructions: 7, lane_operations: 42, ..counts });
}

#[test]
fn xe3_gathers_a_payload_from_the_registers_that_s0_names() {
    let text = format!(
        "{ADDRESSES}
        (W) mov (1|M0) s0.0<1>:uw 0x0102:uw
        send.ugm (8|M0) null r[s0.0] 0x0 0x04000584"
    );
    assert_eq!(run("ptl", &text).unwrap().buffer, [0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn what_the_hardware_forbids_is_a_fault() {
    let atomic = format!("{ADDRESSES}\nsend.ugm (8|M0) r10 r2 r1:1 0x0 0x0410058C");
    assert!(
        fault("dg2", &atomic).starts_with("dg2 has no atomic operations on host memory, at +32")
    );
    let load_from = |address| {
        fault(
            "bmg",
            &format!(
                "mov (1|M0) r2.0<1>:q {address}:q\nsend.ugm (1|M0) r10 r2 null:0 0x0 0x02101580"
            ),
        )
    };
    assert!(load_from("0x20000").starts_with("4 bytes at 0x20000 are not bound"));
    assert!(load_from("0x10002").starts_with("the address 0x10002 is misaligned"));
    assert!(load_from("0x7FFF000000010000").contains("is not canonical"));
}

#[test]
fn what_the_emulator_lacks_is_a_fault() {
    let sample = "send.smpl (8|M0) r10 r2 null:0 0x0 0x04420000";
    assert_eq!(fault("dg2", sample), format!("unsupported instruction {sample}"));
}

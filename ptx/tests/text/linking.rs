use expect_test::expect;
use ptx::{Module, Source};

use crate::variables::words;
use crate::{describe, load, translate, unit};

fn link(units: &[&str]) -> Result<Module, ptx::Error> {
    let named = units.iter().enumerate().map(|(n, items)| unit(&format!("{n}.ptx"), items));
    Module::load(named.collect())
}

const CALLER: &str = ".extern .func f();\n.entry k() { call f; }";

/// A function that shows in the kernel's resources whether it was the one linked.
fn callee(linkage: &str, shared_bytes: u32) -> String {
    format!("{linkage} .func f() {{ .shared .b8 s[{shared_bytes}]; st.shared.u8 [s], 0; }}")
}

fn shared_bytes(module: &Module) -> u32 {
    translate(module, "k").unwrap();
    module.resources(module.kernel("k").unwrap()).unwrap().shared_bytes
}

#[test]
fn a_strong_definition_beats_weak_ones_in_any_order() {
    let (weak, strong) = (callee(".weak", 1), callee(".visible", 2));
    assert_eq!(shared_bytes(&link(&[CALLER, &weak, &strong, &weak]).unwrap()), 2);
    assert_eq!(shared_bytes(&link(&[&strong, &weak, CALLER]).unwrap()), 2);
    assert_eq!(shared_bytes(&link(&[&weak, &callee(".weak", 3), CALLER]).unwrap()), 1);
    assert_eq!(shared_bytes(&link(&[&(weak.clone() + &callee(".weak", 3)), CALLER]).unwrap()), 1);
    let weak_beside_caller = format!("{weak}\n.entry k() {{ call f; }}");
    assert_eq!(shared_bytes(&link(&[&weak_beside_caller, &strong]).unwrap()), 2);
}

#[test]
fn private_names_stay_in_their_unit() {
    let own = format!("{}\n.entry k() {{ call f; }}", callee("", 4));
    assert_eq!(shared_bytes(&link(&[&callee(".visible", 2), &own]).unwrap()), 4);

    let module = link(&[".global .u32 x = 1;", ".visible .global .u32 x = 2;"]).unwrap();
    assert_eq!(module.globals().len(), 2);
    assert_eq!(words::<4>(&module, "x"), [2]);
}

#[test]
fn the_largest_common_variable_wins() {
    let common = |length| format!(".common .global .u32 x[{length}];");
    let units = [1, 5, 2].map(common);
    for module in [link(&units.each_ref().map(String::as_str)), link(&[&units.concat()])] {
        let sizes: Vec<_> = module.unwrap().globals().iter().map(|global| global.size).collect();
        assert_eq!(sizes, [20]);
    }
}

#[test]
fn an_alias_is_its_target() {
    let target = callee(".visible", 6).replace("f()", "g()");
    let aliased = format!("{target}\n.visible .func f();\n.alias f, g;");
    assert_eq!(shared_bytes(&link(&[CALLER, &aliased]).unwrap()), 6);
}

#[test]
fn an_optional_unit_only_fills_gaps() {
    let optional = |items: &str| Source { only_if_needed: true, ..unit("optional.ptx", items) };
    let library = format!("{}\n.global .u32 state;\n.entry extra() {{}}", callee(".visible", 8));
    let module = Module::load(vec![optional(&library), unit("0.ptx", CALLER)]).unwrap();
    assert_eq!(shared_bytes(&module), 8);
    assert!(module.global("state").is_some() && module.kernel("extra").is_none());

    let complete = [unit("0.ptx", CALLER), unit("1.ptx", &callee(".visible", 2))];
    let unneeded = [optional(&library), optional("never read")];
    let module = Module::load([complete, unneeded].concat()).unwrap();
    assert_eq!(shared_bytes(&module), 2);
    assert!(module.globals().is_empty());
}

#[test]
fn only_missing_symbols_that_are_reached_matter() {
    load(".extern .func f();\n.func unused() { call f; }\n.entry k() { ret; }").unwrap();
    Module::check(unit("0.ptx", CALLER)).unwrap();
    assert!(Module::check(unit("0.ptx", ".entry k() { frobnicate; }")).is_err());
}

#[test]
fn link_errors_name_the_symbol() {
    let strong = callee(".visible", 1);
    let errors = [
        link(&[CALLER]),
        link(&[CALLER, &callee("", 1)]),
        link(&[&strong, &strong]),
        link(&[CALLER, ".visible .global .u32 f;"]),
        link(&[".extern .global .u32 x;\n.global .u64 p = x;"]),
    ];
    expect![[r#"
        Link: 0.ptx:4: `f` is not defined in any unit, in `.extern .func f();`
        Link: 0.ptx:4: `f` is not defined in any unit, in `.extern .func f();`
        Link: 1.ptx:4: `f` is defined in two units, in `.visible .func f() { .shared .b8 s[1];`
        Link: 0.ptx:4: `f` is something else in another unit, in `.extern .func f();`
        Link: 0.ptx:4: `x` is not defined in any unit, in `.global .u32 x;`
    "#]]
    .assert_eq(&errors.map(describe).concat());
}

#[test]
fn the_digest_follows_the_texts() {
    let digest = |units: &[&str]| link(units).unwrap().digest();
    let (x, y) = (".global .u32 x;", ".global .u32 y;");
    assert_eq!(digest(&[x]), load(x).unwrap().digest());
    assert_ne!(digest(&[x]), digest(&[y]));
    assert_ne!(digest(&[x, y]), digest(&[y, x]));
}

#[test]
fn a_module_that_several_threads_check_reports_its_first_fault() {
    let comment = format!("/* {} */", "x".repeat(100_000));
    let kernels = |faulty: [usize; 2]| {
        let body = |n| if faulty.contains(&n) { format!("bra missing{n};") } else { "ret;".into() };
        (0..8).map(|n| format!(".entry k{n}() {{ {comment} {} }}\n", body(n))).collect::<String>()
    };
    assert_eq!(link(&[&kernels([8, 8])]).unwrap().kernels().len(), 8);
    for (faulty, first) in [([1, 7], "missing1"), ([7, 8], "missing7")] {
        assert!(link(&[&kernels(faulty)]).err().unwrap().message.contains(first));
    }
}

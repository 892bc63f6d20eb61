//! File tests. Each file in `passes/` has settings and a kernel, and after a line of dashes what the
//! passes make of it. `UPDATE_EXPECT=1` rewrites that part.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use expect_test::expect_file;
use ptx_codegen::target::Target;
use ptx_codegen::{Pipeline, Variant};
use ptx_ir::Program;

const DIVIDER: &str = "; ----\n";

/// Each file's path, and its text before the divider.
fn inputs() -> Vec<(PathBuf, String)> {
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        (path, text.split(DIVIDER).next().unwrap().to_owned())
    };
    fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/passes")).unwrap().map(read).collect()
}

fn setting<'a>(input: &'a str, name: &str) -> Option<&'a str> {
    input.lines().find_map(|line| line.strip_prefix(&format!("; {name}: ")))
}

fn passes(input: &str) -> Vec<&str> {
    setting(input, "run").unwrap().split(' ').collect()
}

fn run(input: &str, passes: &[&str]) -> String {
    let number = |name| setting(input, name).map(|text| text.parse::<u32>().unwrap());
    let variant = Variant {
        block: Some([number("block").unwrap_or(64), number("rows").unwrap_or(1), 1]),
        texture_kinds: number("texture kind").map(|kind| (0, kind)).into_iter().collect(),
        ..Variant::default()
    };
    let target = Target::named(setting(input, "target").unwrap_or("bmg")).unwrap();
    let pipeline =
        Pipeline { target: &target, variant: &variant, parameter_bytes: 16, verify_each: true };
    let output = input.parse().and_then(|program| pipeline.run_named(program, passes));
    output.unwrap_or_else(|error| panic!("{error}\n{input}"))
}

#[test]
fn passes_give_the_expected_text() {
    for (path, input) in inputs() {
        expect_file![path].assert_eq(&format!("{input}{DIVIDER}{}", run(&input, &passes(&input))));
    }
}

#[test]
fn every_pass_is_the_last_of_a_test_in_which_it_changes_something() {
    let mut untested: BTreeSet<&str> = Pipeline::pass_names().collect();
    for (_, input) in inputs() {
        let all = passes(&input);
        let (last, earlier) = all.split_last().unwrap();
        if run(&input, earlier) != run(&input, &all) {
            untested.remove(*last);
        }
    }
    assert!(untested.is_empty(), "{untested:?}");
}

#[test]
fn printed_text_parses_to_the_same_text() {
    for (path, input) in inputs() {
        let printed = run(&input, &passes(&input));
        let again = printed.parse::<Program>().unwrap().to_string();
        assert!(printed.ends_with(&again), "{}:\n{again}", path.display());
    }
}

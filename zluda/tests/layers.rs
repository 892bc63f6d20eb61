//! Each module of the driver imports only those that `docs/contributing/architecture.md` lists below it.

use std::fs;
use std::path::{Path, PathBuf};

/// The modules in the first column of the driver's table, from the top.
fn documented_order() -> Vec<String> {
    let page = fs::read_to_string("../docs/contributing/architecture.md").unwrap();
    let table =
        page.lines().skip_while(|line| !line.starts_with("| module in `zluda/src`")).skip(2);
    let cells = table.map_while(|row| row.split('|').nth(1));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(String::from).collect()
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension == "rs") => vec![path.into()],
        Err(_) => Vec::new(),
    }
}

/// The first word of each path that starts with `prefix`, and of each item of a list there.
fn words_after<'a>(text: &'a str, prefix: &str) -> Vec<&'a str> {
    let first_word =
        |path: &'a str| path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next();
    let paths = text.split(prefix).skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(first_word).collect()
}

#[test]
fn imports_go_one_way() {
    let order = documented_order();
    let position = |name: &str| order.iter().position(|module| module == name);
    let mut upward = Vec::new();
    for file in rust_files(Path::new("src")).into_iter().filter(|file| !file.ends_with("lib.rs")) {
        let module = Path::new(file.iter().nth(1).unwrap()).file_stem().unwrap().to_str().unwrap();
        let own = position(module).unwrap_or_else(|| panic!("the page does not list `{module}`"));
        let text = fs::read_to_string(&file).unwrap();
        let to_root = "super::".repeat(file.iter().count() - 1);
        for name in [words_after(&text, "crate::"), words_after(&text, &to_root)].concat() {
            if position(name).is_some_and(|other| other < own) {
                upward.push(format!("{} imports `{name}`", file.display()));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

//! Links a small file for each soname of NVIDIA's libraries. Its functions jump to the one file with the code.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::files;
use crate::library_names::{LIBRARIES, Library, SYMBOL_PREFIX};
use crate::process::{CommandExt, command};

/// The first word of each row of the library's generated table.
fn symbols(library: &Library) -> Result<Vec<String>> {
    let name = format!("src/generated/{}_table.rs", library.stem.replace("Lt", "_lt"));
    let mut tables =
        files::list(&files::root().join("zluda_libs"))?.into_iter().map(|it| it.join(&name));
    let table =
        fs::read_to_string(tables.find(|it| it.is_file()).context("a library has no table")?)?;
    let rows = table
        .lines()
        .filter_map(|line| line.strip_prefix("    "))
        .filter(|it| !it.starts_with('@'));
    Ok(rows.filter_map(|row| row.split([' ', ';']).next()).map(String::from).collect())
}

/// The folder holds `libzluda_libs.so`. Each symbol's version must be its file's soname, so links will not do.
pub fn link_for_linux(folder: &Path) -> Result<()> {
    let scratch = files::scratch("forwarders")?;
    let (source, script) = (scratch.path().join("jumps.s"), scratch.path().join("versions"));
    for library in &LIBRARIES {
        let mut jumps = String::from(".section .note.GNU-stack,\"\",@progbits\n.text\n");
        for name in symbols(library)? {
            writeln!(
                jumps,
                ".globl {name}\n.type {name}, @function\n{name}: jmp {SYMBOL_PREFIX}{name}@PLT"
            )?;
        }
        fs::write(&source, jumps)?;
        for soname in library.sonames() {
            let version = if library.has_symbol_versions { soname.as_str() } else { "" };
            fs::write(&script, format!("{version} {{ global: *; }};"))?;
            let mut cc = command("cc");
            cc.args([
                "-shared",
                "-nostdlib",
                "-s",
                "-Wl,--no-undefined,--enable-new-dtags,-rpath,$ORIGIN",
            ]);
            cc.args(["-Xlinker", "--version-script", "-Xlinker"])
                .arg(&script)
                .arg(format!("-Wl,-soname,{soname}"));
            cc.arg(&source)
                .arg(folder.join("libzluda_libs.so"))
                .arg("-o")
                .arg(folder.join(soname))
                .run()?;
        }
        let newest = library.sonames().next().unwrap_or_default();
        files::link(newest, &folder.join(format!("lib{}.so", library.stem)))?;
    }
    Ok(())
}

/// The folder holds `zluda_libs.dll`.
pub fn link_for_windows(compiler: &str, folder: &Path) -> Result<()> {
    let scratch = files::scratch("forwarders")?;
    let definitions = scratch.path().join("exports.def");
    for library in LIBRARIES.iter().filter(|it| it.has_symbol_versions) {
        let mut exports = String::from("EXPORTS\n");
        for name in symbols(library)? {
            writeln!(exports, "{name} = zluda_libs.{SYMBOL_PREFIX}{name}")?;
        }
        fs::write(&definitions, exports)?;
        for dll in library.dlls() {
            let mut cc = command(compiler);
            cc.args(["-shared", "-nostdlib", "-s", "-Wl,--entry=0"]).arg(&definitions);
            cc.arg("-o").arg(folder.join(dll)).run()?;
        }
    }
    Ok(())
}

//! Places in the checkout, and file operations whose errors name the file.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the workspace")
}

/// Where Cargo puts its output. Settings can move that, so it is found from this program's place.
pub fn cargo_output() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    Ok(program.ancestors().nth(2).context("xtask must be started by Cargo")?.to_owned())
}

pub fn make_folder(path: PathBuf) -> Result<PathBuf> {
    fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
    Ok(path)
}

/// A new folder under `target/` that is removed when dropped.
pub fn scratch(prefix: &str) -> Result<TempDir> {
    let parent = make_folder(root().join("target/tmp"))?;
    TempDir::with_prefix_in(format!("{prefix}-"), &parent)
        .with_context(|| format!("cannot write to {}", parent.display()))
}

/// Puts a finished folder in the place of an earlier one, so that nobody finds it half made.
pub fn replace_folder(finished: &Path, place: &Path) -> Result<()> {
    if place.exists() {
        fs::remove_dir_all(place).with_context(|| format!("cannot remove {}", place.display()))?;
    }
    fs::rename(finished, place).with_context(|| format!("cannot create {}", place.display()))
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display()))?;
    Ok(())
}

/// Unlike [`copy`], leaves the old file whole for any process that runs it.
pub fn copy_afresh(from: &Path, to: &Path) -> Result<()> {
    let new = to.with_extension("new");
    copy(from, &new)?;
    fs::rename(&new, to).with_context(|| format!("cannot create {}", to.display()))
}

pub fn write_script(path: &Path, text: &str) -> Result<()> {
    let executable = fs::Permissions::from_mode(0o755);
    let written = fs::write(path, text).and_then(|()| fs::set_permissions(path, executable));
    written.with_context(|| format!("cannot write {}", path.display()))
}

pub fn link(original: impl AsRef<Path>, link: &Path) -> Result<()> {
    std::os::unix::fs::symlink(original, link)
        .with_context(|| format!("cannot create {}", link.display()))
}

/// The entries of a folder, sorted.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|all| all.map(|one| Ok(one?.path())).collect());
    let mut paths: Vec<_> = entries.with_context(|| format!("cannot read {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

/// The entries of a folder that have this extension, sorted.
pub fn list_of_type(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths = list(folder)?;
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    Ok(paths)
}

/// The file of this name on `PATH`.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file())
}

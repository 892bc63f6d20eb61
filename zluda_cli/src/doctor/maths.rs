//! Findings about the maths libraries.

use std::path::Path;

use anyhow::Result;
use ext::libraries::{LIBRARIES, Support};

use super::Finding;
use crate::input::CodeFile;
use crate::installation::Installation;
use crate::{inspect, libraries, output};

const CHECK: &str = "libraries";

pub fn installed(installation: &Installation) -> Finding {
    let functions = match (libraries::are_wanted(), libraries::functions(installation)) {
        (Err(error), _) => return Finding::problem(CHECK, error, "unset it"),
        (Ok(false), _) => {
            let found = "programs keep NVIDIA's, most of whose kernels cannot run here";
            return Finding::warning(CHECK, found, "unset ZLUDA_LIBRARIES");
        }
        (_, Err(error)) => {
            return Finding::warning(
                CHECK,
                format!("{error:#}"),
                "build them with `cargo xtask dist`",
            );
        }
        (_, Ok(functions)) => functions,
    };
    let counts = LIBRARIES.map(|library| {
        let count = |support| {
            functions
                .values()
                .filter(|it| it.library == library.title && it.support == support)
                .count()
        };
        let working = count(Support::Works);
        format!("{} {working} of {}", library.title, working + count(Support::Refused))
    });
    Finding::ok(CHECK, format!("functions that work: {}", counts.join(", ")))
}

pub fn used_by(path: &Path) -> Result<Finding> {
    let file = CodeFile::read(path)?;
    let functions = inspect::library_functions(&file.bytes)?;
    let lacking: Vec<&str> =
        functions.iter().filter(|it| !it.works).map(|it| it.name.as_str()).collect();
    let all = output::count(functions.len() as u64, "library function");
    let found =
        format!("{} imports {all}, of which {} work", file.name, functions.len() - lacking.len());
    Ok(match lacking.is_empty() {
        true => Finding::ok("program", found),
        false => Finding::warning(
            "program",
            found,
            format!("it fails only if it calls {}", lacking.join(", ")),
        ),
    })
}

//! Tests the translator against the interpreter.

mod case;
mod driver;
mod fuzz;
mod interpret;
mod random;

use std::io::{BufRead, Write};

use anyhow::Result;
use clap::Parser;

use case::Case;
use interpret::Stage;

#[derive(Parser)]
enum Command {
    /// Interpret the launch on each line of JSON on standard input, and answer with a line
    Serve {
        /// Interpret the kernel after the passes for this target [default: before any pass]
        #[arg(long, value_name = "NAME")]
        target: Option<String>,
    },
    /// Compare generated kernels before and after the passes
    Fuzz(fuzz::Options),
}

fn serve(target: Option<&str>) -> Result<()> {
    let stage = target.map_or(Ok(Stage::Simt { detect_races: false }), Stage::named)?;
    let mut output = std::io::stdout().lock();
    for line in std::io::stdin().lock().lines() {
        let case: Case = serde_json::from_str(&line?)?;
        let answer = match interpret::run(&case, &stage) {
            Ok(buffers) => {
                serde_json::json!({ "buffers": buffers.iter().map(hex::encode).collect::<Vec<_>>() })
            }
            Err(error) => serde_json::json!({ "error": format!("{error:#}") }),
        };
        writeln!(output, "{answer}")?;
        output.flush()?;
    }
    Ok(())
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Serve { target } => serve(target.as_deref()),
        Command::Fuzz(options) => fuzz::run(&options),
    }
}

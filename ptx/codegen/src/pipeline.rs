//! Runs the passes over a kernel.

use std::fmt::Write;

use ptx_ir::{Error, Level, Program, verify};

use crate::Variant;
use crate::compilation::{Compilation, Finished};
use crate::finish::finish;
use crate::passes::{LOWERING, PARTS, Pass, SIMT};
use crate::target::Target;

#[derive(Clone, Copy)]
pub struct Pipeline<'a> {
    pub target: &'a Target,
    pub variant: &'a Variant,
    pub parameter_bytes: u32,
    /// The first and the last IR are verified in any case.
    pub verify_each: bool,
}

impl Pipeline<'_> {
    pub fn run(&self, program: Program) -> Result<Finished, Error> {
        self.run_observed(program, |_, _| {})
    }

    /// The IR as text, before the passes and after each that changes it.
    pub fn trace(&self, program: Program) -> Result<String, Error> {
        let mut last = program.to_string();
        let mut text = format!("; after lowering\n{last}");
        self.run_observed(program, |pass, compilation| {
            let now = compilation.to_program().to_string();
            if now == last {
                let _ = writeln!(text, "; after {pass}: no change");
            } else {
                let _ = write!(text, "\n; after {pass}\n{now}");
                last = now;
            }
        })?;
        Ok(text)
    }

    /// Every name that [`Pipeline::run_named`] knows, some more than once.
    pub fn pass_names() -> impl Iterator<Item = &'static str> {
        all_passes().map(|pass| pass.name)
    }

    /// Runs just these passes, whether or not the target needs them. Gives the IR as text, after
    /// comments on what else the passes have decided.
    pub fn run_named(&self, program: Program, names: &[&str]) -> Result<String, Error> {
        let mut compilation =
            Compilation::new(program, self.parameter_bytes, self.target, self.variant);
        let before = compilation.decisions();
        for &name in names {
            let pass = all_passes().find(|pass| pass.name == name);
            let pass = pass.ok_or_else(|| Error::invalid(format!("there is no pass `{name}`")))?;
            self.run_one(pass, Level::Mixed, &mut compilation)?;
        }
        let changed = compilation.decisions().into_iter().filter(|it| !before.contains(it));
        Ok(changed
            .map(|it| format!("; {it}\n"))
            .chain([compilation.to_program().to_string()])
            .collect())
    }

    fn run_observed(
        &self,
        program: Program,
        mut observe: impl FnMut(&str, &Compilation),
    ) -> Result<Finished, Error> {
        program.functions.iter().try_for_each(|function| verify(function, Level::Simt))?;
        let target = self.target.as_writable();
        let mut compilation =
            Compilation::new(program, self.parameter_bytes, &target, self.variant);
        for (passes, level) in [(SIMT, Level::Simt), (LOWERING, Level::Mixed)] {
            for pass in passes {
                if (pass.applies)(&compilation) {
                    self.run_one(pass, level, &mut compilation)?;
                    observe(pass.name, &compilation);
                }
            }
        }
        finish(compilation)
    }

    fn run_one(
        &self,
        pass: &Pass,
        level: Level,
        compilation: &mut Compilation,
    ) -> Result<(), Error> {
        (pass.run)(compilation)?;
        if self.verify_each {
            let name_pass =
                |error: Error| Error::internal(format!("after `{}`: {}", pass.name, error.message));
            compilation.functions().try_for_each(|it| verify(it, level)).map_err(name_pass)?;
        }
        Ok(())
    }
}

fn all_passes() -> impl Iterator<Item = &'static Pass> {
    SIMT.iter().chain(LOWERING).chain(PARTS)
}

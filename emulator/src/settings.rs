//! The `XE_EMULATOR` variables. They are read when the process first opens the GPU.

use std::ffi::OsString;
use std::fs::File;
use std::sync::LazyLock;
use std::time::Duration;

use crate::model::{MODELS, Model};

const BAD_SETTING_STATUS: i32 = 2;

#[derive(Debug)]
pub struct Settings {
    pub model: &'static Model,
    pub i915: bool,
    pub system_memory: bool,
    pub ban: bool,
    pub no_kernels: bool,
    pub trace: bool,
    pub steps: bool,
    pub counts: Option<File>,
    pub watchdog: Option<Duration>,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    Settings::read(|name| std::env::var_os(name)).unwrap_or_else(|message| {
        eprintln!("xe_emulator: {message}");
        crate::stop::exit(BAD_SETTING_STATUS)
    })
});

/// Prints a line if `XE_EMULATOR_TRACE` is set.
macro_rules! trace {
    ($($message:tt)*) => {
        if $crate::settings::SETTINGS.trace {
            eprintln!("xe_emulator trace: {}", format_args!($($message)*));
        }
    };
}
pub(crate) use trace;

impl Settings {
    fn read(variable: impl Fn(&str) -> Option<OsString>) -> Result<Self, String> {
        let value = |name| variable(name).filter(|value| !value.is_empty());
        let switch = |name| value(name).is_some_and(|value| value != "0");
        Ok(Self {
            model: find_model(value("XE_EMULATOR").unwrap_or_default())?,
            i915: switch("XE_EMULATOR_I915"),
            system_memory: switch("XE_EMULATOR_SYSTEM_MEMORY"),
            ban: switch("XE_EMULATOR_BAN"),
            no_kernels: switch("XE_EMULATOR_NO_KERNELS"),
            trace: switch("XE_EMULATOR_TRACE"),
            steps: switch("XE_EMULATOR_STEPS"),
            counts: value("XE_EMULATOR_COUNTS").map(open_counts).transpose()?,
            watchdog: value("XE_EMULATOR_WATCHDOG").map(parse_watchdog).transpose()?,
        })
    }
}

fn find_model(name: OsString) -> Result<&'static Model, String> {
    name.to_str().and_then(Model::named).ok_or_else(|| {
        let names = MODELS.each_ref().map(|model| model.name).join(", ");
        format!("XE_EMULATOR is {name:?}, and must be one of {names}")
    })
}

fn open_counts(path: OsString) -> Result<File, String> {
    let file = File::options().append(true).create(true).open(&path);
    file.map_err(|error| format!("cannot open XE_EMULATOR_COUNTS, {path:?}: {error}"))
}

fn parse_watchdog(text: OsString) -> Result<Duration, String> {
    text.to_str()
        .and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok())
        .filter(|limit| !limit.is_zero())
        .ok_or_else(|| format!("XE_EMULATOR_WATCHDOG is {text:?}, and must be seconds above 0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> Result<Settings, String> {
        Settings::read(|name| variables.iter().find(|it| it.0 == name).map(|it| it.1.into()))
    }

    #[test]
    fn an_unknown_device_is_refused_with_the_known_ones() {
        assert_eq!(
            read(&[("XE_EMULATOR", "pvc")]).unwrap_err(),
            r#"XE_EMULATOR is "pvc", and must be one of tgllp, dg2, mtl, bmg, b570, lnl, ptl"#
        );
    }

    #[test]
    fn the_watchdog_takes_seconds_above_zero() {
        let watchdog = |text| read(&[("XE_EMULATOR", "dg2"), ("XE_EMULATOR_WATCHDOG", text)]);
        assert_eq!(watchdog("0.5").unwrap().watchdog, Some(Duration::from_millis(500)));
        for bad in ["0", "-1", "soon"] {
            assert!(watchdog(bad).unwrap_err().starts_with("XE_EMULATOR_WATCHDOG is"));
        }
    }
}

//! The settings that known applications need here. `docs/commands.md` lists them.

use std::env;
use std::process::Command;

const SETTINGS: [(&str, &str); 2] = [
    // llama.cpp's fused f16 kernel overwrites its own input, and is right only if all its blocks run at once.
    ("GGML_CUDA_DISABLE_FUSION", "1"),
    // PoCL's usual way of running a work-group gives wrong results for some loops with barriers.
    ("POCL_WORK_GROUP_METHOD", "cbs"),
];

/// The user's own value wins. An empty one removes the variable, since some programs ask only whether it is set.
pub fn configure(command: &mut Command) {
    for (name, value) in SETTINGS {
        match env::var_os(name) {
            None => command.env(name, value),
            Some(chosen) if chosen.is_empty() => command.env_remove(name),
            Some(_) => continue,
        };
    }
}

//! What one kernel launch executed.

use std::fmt;

/// An instruction or a message counts once for each hardware thread that executes it. A message
/// counts under one kind only, and not at all if no lane is enabled.
#[derive(Debug, Default, PartialEq)]
pub struct Counts {
    pub instructions: u64,
    /// The enabled lanes of all those instructions.
    pub lane_operations: u64,
    pub global: u64,
    pub shared_local: u64,
    pub scratch: u64,
    pub atomics: u64,
    pub fences: u64,
    pub barriers: u64,
    pub dpas: u64,
}

/// Members of a JSON object, without its braces.
impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let members = [
            ("instructions", self.instructions),
            ("lane_operations", self.lane_operations),
            ("global", self.global),
            ("shared_local", self.shared_local),
            ("scratch", self.scratch),
            ("atomics", self.atomics),
            ("fences", self.fences),
            ("barriers", self.barriers),
            ("dpas", self.dpas),
        ];
        f.write_str(&members.map(|(name, count)| format!("\"{name}\": {count}")).join(", "))
    }
}

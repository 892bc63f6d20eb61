//! Helper processes, in which a crash, an `exit` or a hang of the vendor's compiler costs one build.
//!
//! A helper is the `zluda` command, which loads this library and calls [`serve`].

#[cfg(target_os = "linux")]
mod client;
#[cfg(target_os = "linux")]
mod command;
#[cfg(target_os = "linux")]
mod messages;
#[cfg(target_os = "linux")]
mod server;

#[cfg(target_os = "linux")]
pub use {client::Helper, command::remember, server::serve};

#[cfg(not(target_os = "linux"))]
pub use absent::*;

#[cfg(not(target_os = "linux"))]
mod absent {
    use crate::code::job::{Job, Outcome};
    use crate::device::Device;

    pub enum Helper {}

    impl Helper {
        pub fn take(_device: &Device) -> Option<Self> {
            None
        }

        pub fn build(self, _job: Job) -> Outcome {
            match self {}
        }
    }

    pub fn remember() {}

    pub fn serve(_program: u32) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

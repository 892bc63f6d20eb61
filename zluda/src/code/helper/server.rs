//! The helper's side.

use std::io;
use std::time::Duration;

use super::messages::{Greeting, Request, receive, send};
use crate::code::compiler::on_large_stack;
use crate::code::job::{Job, Outcome, Refusal};
use crate::device::Profile;
use crate::opencl::{self, Context};
use crate::os::child::serve_parent;

/// A compiler keeps hundreds of megabytes, which a program has better use for once its kernels are built.
const IDLE_TIME: Duration = Duration::from_secs(20);

/// Builds for the process with this id, until it has asked for nothing for a while.
pub fn serve(program: u32) -> io::Result<()> {
    let socket = &mut serve_parent(program)?;
    let context = open(&receive(socket)?);
    send(socket, &context.is_some())?;
    let Some(context) = context else { return Ok(()) };
    socket.set_read_timeout(Some(IDLE_TIME))?;
    while let Ok(Request { is_spirv, code, options }) = receive(socket) {
        let job = Job { is_spirv, code: &code, options: &options };
        let outcome = on_large_stack(|| Ok(build(&context, job).unwrap_or_else(Outcome::Refused)));
        send(socket, &outcome.map_err(|failure| io::Error::other(failure.message))?)?;
    }
    Ok(())
}

fn open(wanted: &Greeting) -> Option<Context> {
    let mut devices = opencl::devices().ok()?.into_iter();
    let (device, properties) = devices.find(|(device, it)| Greeting::of(device, it) == *wanted)?;
    Context::new(device, &properties, Profile::of(&properties).ok()?.scheme).ok()
}

fn build(context: &Context, job: Job) -> Result<Outcome, Refusal> {
    let program = job.run(context)?;
    Ok(Outcome::Built { binary: program.binary()?, log: program.build_log() })
}

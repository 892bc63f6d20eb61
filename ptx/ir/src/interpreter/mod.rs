//! The reference interpreter, which defines what both levels of the IR mean.
//!
//! A value that an operation leaves unspecified, and memory that nothing has written, hold junk.
//! Textures and runtime calls are defined by their expansions, and run only once they are expanded.

mod arithmetic;
mod barriers;
mod code;
mod collectives;
mod execute;
mod matrices;
mod memory;
mod races;
mod scheduler;
mod sub_groups;
mod thread;
mod vectors;

pub use memory::GlobalMemory;

use crate::Function;
use crate::abi::{Fault, Implicit};

const JUNK: u64 = 0xcdcd_cdcd_cdcd_cdcd;

/// How the threads of a block take turns. Several blocks always run side by side, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// CUDA's. A warp runs in lock step and reconverges early, yet a spin loop starves no lane.
    Warps,
    /// A GPU's, under OpenCL. The 32 lanes of a sub-group reconverge early, but only a barrier
    /// orders their accesses, and lanes that spin hold up the rest of their sub-group.
    SubGroups,
    /// The same, but a barrier counts sub-groups, wherever each is and whichever of its lanes are active.
    IndependentSubGroups,
    /// A CPU's, under OpenCL. Each work-item runs alone, up to the next barrier.
    WorkItems,
}

#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// The kernel comes first. A runtime call goes to the function of its name.
    pub functions: &'a [Function],
    pub schedule: Schedule,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// What the SIMT level loads from the parameter space.
    pub parameters: &'a [u8],
    pub implicit: &'a dyn Fn(Implicit) -> u64,
    /// What the OpenCL level takes in place of parameters and implicit arguments.
    pub arguments: &'a [u64],
    /// The size of a block's shared memory, and where its dynamic part starts.
    pub shared_bytes: u32,
    pub dynamic_shared_start: u32,
    /// Local memory that each thread has below its stack slots.
    pub local_bytes: u32,
    /// The most instructions that all threads together may run.
    pub fuel: u64,
    pub detect_races: bool,
}

/// Why a launch did not run to its end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("trap: {0:?}")]
    Trap(Fault),
    #[error("deadlock: {0}")]
    Deadlock(String),
    #[error("out of fuel")]
    OutOfFuel,
    #[error("data race: {0}")]
    Race(String),
    #[error("undefined behaviour: {0}")]
    Undefined(String),
    #[error("cannot interpret {0}")]
    Unsupported(String),
}

impl Launch<'_> {
    /// Returns the number of instructions that were run. The functions must have been verified.
    pub fn run(&self, memory: &mut GlobalMemory) -> Result<u64, Stop> {
        scheduler::run(self, memory)
    }
}

/// The numbers of the bits that are set, from the lowest.
fn lanes_in(mut mask: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = mask.trailing_zeros() as usize;
        mask &= mask.wrapping_sub(1);
        (lane < 32).then_some(lane)
    })
}

//! Random kernels whose results do not depend on how their threads are scheduled.
//!
//! A kernel is a tree of statements. Any tree is legal, because a statement that needs threads
//! which may be elsewhere is left out of the PTX. So a kernel can be shrunk freely.

mod generate;
mod render;
mod shrink;
mod templates;

use crate::case::{Case, Parameter};

const VARIABLES: u32 = 6;
const INPUT_WORDS: u32 = 36864;
/// Each thread has this many words of output besides its variables.
const OWN_WORDS: u32 = 4;
/// The words for totals and locks, and then two for each thread.
const COMMON_WORDS: u32 = 64;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Feature {
    /// Threads that return early
    Exits,
    Barriers,
    /// Shuffles and votes
    WarpOperations,
    /// Partners that meet at different instructions, and barriers for a part of the block
    Pairing,
    /// Lanes that exchange values through shared memory with no barrier
    LockStep,
    /// Locks, and threads that wait for each other's flags
    Waits,
}

#[derive(Clone)]
pub struct Kernel {
    seed: u64,
    blocks: u32,
    block: [u32; 3],
    body: Vec<Statement>,
}

/// The threads that are sure to be together, or to agree.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Scope {
    Thread,
    /// The lanes of the current mask.
    Mask,
    Warp,
    Block,
}

/// PTX that leaves a value in `%c`.
#[derive(Clone)]
struct Selector {
    text: String,
    agreed_by: Scope,
}

#[derive(Clone)]
enum Statement {
    /// PTX, in which `MASK` stands for the current mask and `#` for the statement's number.
    Plain {
        text: String,
        needs: Scope,
    },
    /// A barrier that counts threads, which would wait for ever for any that have exited.
    Counted(String),
    /// Takes the way with the selector's number, modulo their count. With `keeps_mask`, each way
    /// has a mask of its lanes.
    Branch {
        selector: Selector,
        ways: Vec<Vec<Statement>>,
        keeps_mask: bool,
    },
    /// Runs one to four times. With `enters_midway`, some threads start in the middle.
    Loop {
        selector: Selector,
        body: Vec<Statement>,
        keeps_mask: bool,
        enters_midway: bool,
    },
    Break,
    Continue,
    Exit,
}

impl Statement {
    fn children(&self) -> &[Vec<Self>] {
        match self {
            Self::Branch { ways, .. } => ways,
            Self::Loop { body, .. } => std::slice::from_ref(body),
            _ => &[],
        }
    }

    fn children_mut(&mut self) -> &mut [Vec<Self>] {
        match self {
            Self::Branch { ways, .. } => ways,
            Self::Loop { body, .. } => std::slice::from_mut(body),
            _ => &mut [],
        }
    }

    fn may_exit(&self) -> bool {
        matches!(self, Self::Exit) || self.children().iter().flatten().any(Self::may_exit)
    }
}

impl Kernel {
    fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    pub fn case(&self) -> Case {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let mut words =
            |count| (0..count).flat_map(|_| generate::word(&mut random).to_le_bytes()).collect();
        let zeros = |words: u32| Parameter { by_value: false, data: vec![0; 4 * words as usize] };
        let total = self.blocks * self.threads();
        Case {
            ptx: render::ptx(self),
            entry: "random".into(),
            grid: [self.blocks, 1, 1],
            block: self.block,
            parameters: vec![
                Parameter { by_value: false, data: words(INPUT_WORDS) },
                zeros(total * (VARIABLES + OWN_WORDS)),
                zeros(COMMON_WORDS + 2 * total),
                Parameter { by_value: true, data: words(1) },
                Parameter { by_value: true, data: words(1) },
            ],
        }
    }
}

//! The typed SSA form that sits between PTX and the writers.
//!
//! A [`Function`] is a graph of blocks. Each instruction yields one [`Value`]; constants are values
//! that belong to no block. Beside values there are [`Variable`]s, which can be assigned anywhere:
//! PTX registers start as variables, and so does whatever a pass carries along control flow that it
//! rearranges. A pass turns them into values again.

mod arithmetic;
mod builder;
mod control;
mod evaluate;
mod fold;
mod memory;
mod op;
mod print;
mod types;
mod verify;

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::abi::Fault;
pub(crate) use builder::{Builder, Operand};
pub(crate) use evaluate::evaluate;
pub(crate) use memory::window;
pub(crate) use op::*;
pub(crate) use types::Type;
pub(crate) use verify::verify;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) struct $name(u32);

        impl $name {
            pub(crate) fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            pub(crate) fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

handles! {
    /// An instruction, and its result.
    Value,
    Block,
    /// A register that can be assigned many times. It is 0 until the first.
    Variable,
    /// A piece of local memory in a function's frame.
    Slot,
    /// An index into [`Program::functions`].
    FunctionId
}

impl Block {
    /// Where a function starts. Nothing may jump here.
    pub(crate) const ENTRY: Self = Self(0);
}

/// The line of PTX that an instruction comes from. Line 0 is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) unit: u32,
    pub(crate) line: u32,
}

pub(crate) type Arguments = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub(crate) op: Op,
    pub(crate) ty: Type,
    pub(crate) args: Arguments,
    pub(crate) origin: Origin,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Terminator {
    /// The block is still being built.
    #[default]
    Open,
    Jump(Block),
    Branch {
        condition: Value,
        then: Block,
        otherwise: Block,
    },
    /// The selector is an `I32`.
    Switch {
        selector: Value,
        cases: Vec<(u32, Block)>,
        default: Block,
    },
    /// Leaves the function; in a kernel, the same as `Exit`.
    Return(Vec<Value>),
    /// Ends the thread.
    Exit,
    /// Tells the driver of an error, and ends the thread.
    Fault(Fault),
}

impl Terminator {
    /// The blocks that can come next, perhaps with repeats.
    pub(crate) fn targets(&self) -> SmallVec<[Block; 4]> {
        match self {
            Self::Jump(target) => smallvec::smallvec![*target],
            Self::Branch { then, otherwise, .. } => smallvec::smallvec![*then, *otherwise],
            Self::Switch { cases, default, .. } => {
                cases.iter().map(|case| case.1).chain([*default]).collect()
            }
            _ => SmallVec::new(),
        }
    }

    pub(crate) fn retarget(&mut self, mut map: impl FnMut(Block) -> Block) {
        match self {
            Self::Jump(target) => *target = map(*target),
            Self::Branch { then, otherwise, .. } => {
                *then = map(*then);
                *otherwise = map(*otherwise);
            }
            Self::Switch { cases, default, .. } => {
                cases.iter_mut().for_each(|case| case.1 = map(case.1));
                *default = map(*default);
            }
            _ => {}
        }
    }

    pub(crate) fn args(&self) -> &[Value] {
        match self {
            Self::Branch { condition: value, .. } | Self::Switch { selector: value, .. } => {
                std::slice::from_ref(value)
            }
            Self::Return(values) => values,
            _ => &[],
        }
    }

    pub(crate) fn args_mut(&mut self) -> &mut [Value] {
        match self {
            Self::Branch { condition: value, .. } | Self::Switch { selector: value, .. } => {
                std::slice::from_mut(value)
            }
            Self::Return(values) => values,
            _ => &mut [],
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct BlockData {
    /// Each has one argument for each of `phi_sources`.
    pub(crate) phis: Vec<Value>,
    /// The block's predecessors, once each. Meaningless when there are no phis.
    pub(crate) phi_sources: Vec<Block>,
    pub(crate) body: Vec<Value>,
    pub(crate) terminator: Terminator,
    /// If a loop starts here, its author does not want it unrolled.
    pub(crate) keep_rolled: bool,
    /// What the condition of its branch is guessed to be. Only the last pass sets it.
    pub(crate) usual_outcome: Option<bool>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SlotData {
    pub(crate) size: u32,
    pub(crate) align: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Function {
    pub(crate) name: String,
    /// A kernel has none: it loads its parameters from [`Space::Parameter`].
    pub(crate) parameters: Vec<Type>,
    pub(crate) results: Vec<Type>,
    pub(crate) blocks: Vec<BlockData>,
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) variables: Vec<Type>,
    pub(crate) slots: Vec<SlotData>,
    constants: FxHashMap<(Type, u64), Value>,
}

impl Function {
    pub(crate) fn block_ids(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        (0..self.blocks.len()).map(Block::from_index)
    }

    /// The instructions in the bodies of all blocks.
    pub(crate) fn body_values(&self) -> impl Iterator<Item = Value> + '_ {
        self.blocks.iter().flat_map(|block| block.body.iter().copied())
    }

    pub(crate) fn contains(&self, test: impl Fn(Op) -> bool) -> bool {
        self.body_values().any(|value| test(self[value].op))
    }

    pub(crate) fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default());
        Block::from_index(self.blocks.len() - 1)
    }

    pub(crate) fn add_variable(&mut self, ty: Type) -> Variable {
        self.variables.push(ty);
        Variable::from_index(self.variables.len() - 1)
    }

    /// Makes an instruction that is in no block yet.
    pub(crate) fn create(&mut self, op: Op, ty: Type, args: &[Value], origin: Origin) -> Value {
        self.instructions.push(Instruction { op, ty, args: args.into(), origin });
        Value::from_index(self.instructions.len() - 1)
    }

    /// Another such instruction, in no block yet.
    pub(crate) fn copy(&mut self, value: Value) -> Value {
        self.instructions.push(self[value].clone());
        Value::from_index(self.instructions.len() - 1)
    }

    pub(crate) fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.mask();
        if let Some(&value) = self.constants.get(&(ty, bits)) {
            return value;
        }
        let value = self.create(Op::Constant(bits), ty, &[], Origin::default());
        self.constants.insert((ty, bits), value);
        value
    }

    /// The bits of a constant, zero-extended.
    pub(crate) fn as_constant(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Constant(bits) => Some(bits),
            _ => None,
        }
    }
}

macro_rules! index_by {
    ($($handle:ty => $field:ident: $data:ty),*) => {$(
        impl Index<$handle> for Function {
            type Output = $data;

            fn index(&self, handle: $handle) -> &$data {
                &self.$field[handle.index()]
            }
        }

        impl IndexMut<$handle> for Function {
            fn index_mut(&mut self, handle: $handle) -> &mut $data {
                &mut self.$field[handle.index()]
            }
        }
    )*};
}

index_by!(Value => instructions: Instruction, Block => blocks: BlockData);

/// A kernel with the functions that it reaches.
#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    /// It was written for GPUs whose warps run in lock step, which those before `sm_70` do.
    pub(crate) lock_step: bool,
    /// The kernel comes first.
    pub(crate) functions: Vec<Function>,
    /// The static shared variables lie at constant addresses from 0 up to here.
    pub(crate) shared_bytes: u32,
    /// The alignment that [`Op::DynamicShared`] needs, or 0.
    pub(crate) dynamic_shared_align: u32,
}

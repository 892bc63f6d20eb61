//! Functions, their blocks and their instructions.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::abi::Fault;
use crate::{Op, Type};
macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);

        impl $name {
            pub fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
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
    StackSlot,
    /// An index into [`Program::functions`].
    FunctionId
}

impl Block {
    /// Where a function starts. Nothing may jump here.
    pub const ENTRY: Self = Self(0);
}

/// The line of PTX that an instruction comes from. Line 0 is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SourceLocation {
    pub unit: u32,
    pub line: u32,
}

pub type Arguments = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub ty: Type,
    pub args: Arguments,
    pub location: SourceLocation,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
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
    Trap(Fault),
}

impl Terminator {
    /// The blocks that can come next, perhaps with repeats.
    pub fn targets(&self) -> SmallVec<[Block; 4]> {
        match self {
            Self::Jump(target) => smallvec::smallvec![*target],
            Self::Branch { then, otherwise, .. } => smallvec::smallvec![*then, *otherwise],
            Self::Switch { cases, default, .. } => {
                cases.iter().map(|case| case.1).chain([*default]).collect()
            }
            _ => SmallVec::new(),
        }
    }

    pub fn retarget(&mut self, mut map: impl FnMut(Block) -> Block) {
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

    pub fn args(&self) -> &[Value] {
        match self {
            Self::Branch { condition: value, .. } | Self::Switch { selector: value, .. } => {
                std::slice::from_ref(value)
            }
            Self::Return(values) => values,
            _ => &[],
        }
    }

    pub fn args_mut(&mut self) -> &mut [Value] {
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
pub struct BlockData {
    /// Each has one argument for each of `phi_sources`.
    pub phis: Vec<Value>,
    /// The block's predecessors, once each. Meaningless when there are no phis.
    pub phi_sources: Vec<Block>,
    pub body: Vec<Value>,
    pub terminator: Terminator,
    /// If a loop starts here, its author does not want it unrolled.
    pub no_unroll: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct StackSlotData {
    pub size: u32,
    pub align: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    /// A kernel has none: it loads its parameters from [`Space::Parameter`].
    pub parameters: Vec<Type>,
    pub results: Vec<Type>,
    pub blocks: Vec<BlockData>,
    pub instructions: Vec<Instruction>,
    pub variables: Vec<Type>,
    pub slots: Vec<StackSlotData>,
    pub(crate) constants: FxHashMap<(Type, u64), Value>,
}

impl Function {
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        (0..self.blocks.len()).map(Block::from_index)
    }

    /// Each use of a value, with the block where it counts: for a phi, the one that the value comes from.
    pub fn uses(&self) -> impl Iterator<Item = (Value, Block)> + '_ {
        self.block_ids().flat_map(move |block| {
            let data = &self[block];
            let args =
                data.body.iter().flat_map(|&it| &self[it].args).chain(data.terminator.args());
            let incoming =
                data.phis.iter().flat_map(|&it| self[it].args.iter().zip(&data.phi_sources));
            args.map(move |&arg| (arg, block)).chain(incoming.map(|(&arg, &from)| (arg, from)))
        })
    }

    /// For each value, how many instructions and terminators use it.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.instructions.len()];
        self.uses().for_each(|(value, _)| counts[value.index()] += 1);
        counts
    }

    /// The blocks that end the thread.
    pub fn exits(&self) -> Vec<Block> {
        self.block_ids().filter(|&it| self[it].terminator == Terminator::Exit).collect()
    }

    /// The instructions in the bodies of all blocks.
    pub fn body_values(&self) -> impl Iterator<Item = Value> + '_ {
        self.blocks.iter().flat_map(|block| block.body.iter().copied())
    }

    pub fn contains(&self, test: impl Fn(Op) -> bool) -> bool {
        self.body_values().any(|value| test(self[value].op))
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default());
        Block::from_index(self.blocks.len() - 1)
    }

    pub fn add_variable(&mut self, ty: Type) -> Variable {
        self.variables.push(ty);
        Variable::from_index(self.variables.len() - 1)
    }

    /// Makes an instruction that is in no block yet.
    pub fn create(&mut self, op: Op, ty: Type, args: &[Value], location: SourceLocation) -> Value {
        self.instructions.push(Instruction { op, ty, args: args.into(), location });
        Value::from_index(self.instructions.len() - 1)
    }

    /// Another such instruction, in no block yet.
    pub fn copy(&mut self, value: Value) -> Value {
        self.instructions.push(self[value].clone());
        Value::from_index(self.instructions.len() - 1)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.mask();
        if let Some(&value) = self.constants.get(&(ty, bits)) {
            return value;
        }
        let value = self.create(Op::Constant(bits), ty, &[], SourceLocation::default());
        self.constants.insert((ty, bits), value);
        value
    }

    /// The lanes of a vector that is a constant or is built of constants.
    pub fn constant_lanes(&self, value: Value) -> Option<Vec<u64>> {
        match self[value].op {
            Op::Constant(bits) => Some(vec![bits; self[value].ty.lanes() as usize]),
            Op::BuildVector => {
                self[value].args.iter().map(|&lane| self.as_constant(lane)).collect()
            }
            _ => None,
        }
    }

    /// The bits of a constant, zero-extended.
    pub fn as_constant(&self, value: Value) -> Option<u64> {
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
pub struct Program {
    /// It was written for GPUs whose warps run in lock step, which those before `sm_70` do.
    pub lock_step: bool,
    /// The kernel comes first.
    pub functions: Vec<Function>,
    /// The static shared variables lie at constant addresses from 0 up to here.
    pub shared_bytes: u32,
    /// The alignment that [`Op::DynamicShared`] needs, or 0.
    pub dynamic_shared_align: u32,
}

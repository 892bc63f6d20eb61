//! Turns a kernel, and the functions that it reaches, from syntax into IR.
//!
//! An instruction's lowering is a function of an [`Instruction`], named in `dispatch`. It takes
//! the modifiers that it understands, reads its sources, builds IR with `i.b`, and then writes its
//! results. The guard is already dealt with. A modifier or an operand that it has not taken is
//! reported as an error, and every error gets the instruction's line and text.

mod address;
mod atomic;
mod barrier;
mod bits;
mod call;
mod compare;
mod control;
mod convert;
mod dispatch;
mod float;
mod float_compare;
mod function;
mod instruction;
mod integer;
mod matrix;
mod mbarrier;
mod memory;
mod movement;
mod operand;
mod ordering;
mod special;
mod surface;
mod texture;
mod video;
mod warp;

use std::cell::RefCell;

use ptx_ir::{self as ir, Error};

use crate::module::SharedLayout;
use crate::syntax::SymbolId;
use crate::{Kernel, Module};
use rustc_hash::FxHashMap;

use instruction::Instruction;

/// The kernel at the SIMT level.
pub fn lower(module: &Module, kernel: &Kernel) -> Result<ir::Program, Error> {
    let program = Program { module, kernel, state: RefCell::default() };
    program.function_id(kernel.symbol);
    let mut functions = Vec::new();
    while let Some(symbol) = program.reached(functions.len()) {
        functions.push(function::lower(&program, symbol).map_err(|e| module.blame(symbol, e))?);
    }
    let state = program.state.into_inner();
    Ok(ir::Program {
        lock_step: kernel.architecture < 70,
        functions,
        shared_bytes: state.shared.bytes(),
        dynamic_shared_align: state.dynamic_shared_align,
    })
}

/// What the functions of one kernel have in common.
struct Program<'a> {
    module: &'a Module,
    kernel: &'a Kernel,

    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    /// In the order of their ids.
    reached: Vec<SymbolId>,
    ids: FxHashMap<SymbolId, ir::FunctionId>,
    shared: SharedLayout,
    dynamic_shared_align: u32,
}

impl Program<'_> {
    /// Also sees to it that the function gets lowered.
    fn function_id(&self, symbol: SymbolId) -> ir::FunctionId {
        let State { reached, ids, .. } = &mut *self.state.borrow_mut();
        *ids.entry(symbol).or_insert_with(|| {
            reached.push(symbol);
            ir::FunctionId::from_index(reached.len() - 1)
        })
    }

    fn reached(&self, index: usize) -> Option<SymbolId> {
        self.state.borrow().reached.get(index).copied()
    }
}

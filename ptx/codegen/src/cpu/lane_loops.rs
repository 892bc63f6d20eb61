//! The portable form, for compilers that take no wide vectors: each vector is an array in local
//! memory, and each run of vector instructions is a loop over the lanes.
//!
//! ```text
//! y = fmul x, x      for lane in 0..32:
//! z = fadd y, x        y = fmul x[lane], x[lane]
//!                      z[lane] = fadd y, x[lane]
//! ```

use ptx_ir::analysis::Cfg;
use ptx_ir::{Block, Builder, Conversion, Error, Instruction, Op, Type, Value, Variable, VectorOp};
use rustc_hash::FxHashMap;

use super::local_memory::checked_size;
use crate::compilation::Compilation;
use crate::edit::{Replacements, build};
use crate::legalise::frames::{load_local, store_local};
use crate::opt::mem2reg::mem2reg;
use crate::opt::reg2mem::reg2mem;

pub(crate) fn scalarise(compilation: &mut Compilation) -> Result<(), Error> {
    let function = &mut compilation.function;
    reg2mem(function);
    let order = Cfg::of(function).reverse_postorder().to_vec();
    let start = compilation.interface.local_bytes.into();
    let (replacements, bytes) = build(function, |b| {
        let mut pass = Scalariser {
            b,
            bytes: start,
            open: None,
            arrays: FxHashMap::default(),
            variables: FxHashMap::default(),
            elements: FxHashMap::default(),
            replacements: Replacements::default(),
        };
        order.into_iter().for_each(|block| pass.block(block));
        (pass.replacements, pass.bytes)
    });
    replacements.apply(function);
    mem2reg(function);
    compilation.interface.local_bytes = checked_size(bytes)?;
    Ok(())
}

struct LaneLoop {
    before: Block,
    header: Block,
    counter: Variable,
    lane: Value,
    lanes: u32,
    has_access: bool,
    has_store: bool,
}

/// One lane of a vector, in the loop that computes it.
#[derive(Clone, Copy)]
struct Element {
    value: Value,
    lane: Value,
    block: Block,
}

struct Scalariser<'a> {
    b: &'a Builder,
    bytes: u64,
    open: Option<LaneLoop>,
    arrays: FxHashMap<Value, u32>,
    variables: FxHashMap<Variable, u32>,
    elements: FxHashMap<Value, Element>,
    replacements: Replacements,
}

impl Scalariser<'_> {
    fn block(&mut self, block: Block) {
        let b = self.b;
        let data = std::mem::take(&mut b.function_mut()[block]);
        b.function_mut()[block].no_unroll = data.no_unroll;
        b.switch_to(block);
        data.body.into_iter().for_each(|value| self.instruction(value));
        self.close();
        b.terminate(data.terminator);
    }

    fn instruction(&mut self, value: Value) {
        let b = self.b;
        self.replacements.update(&mut b.function_mut()[value].args);
        let instruction = b.function()[value].clone();
        let Instruction { op, ty, ref args, .. } = instruction;
        b.set_location(instruction.location);
        let Some(vector) = [value].iter().chain(args).copied().find(|&it| b.ty(it).is_vector())
        else {
            match &self.open {
                Some(open) if op.is_speculatable() => {
                    b.function_mut()[open.before].body.push(value)
                }
                _ => {
                    self.close();
                    b.append(value);
                }
            }
            return;
        };
        let scalar = match op {
            Op::Vector(VectorOp::Splat) => return,
            Op::Convert(Conversion::Bitcast) if !ty.is_vector() => self.bits_of_mask(vector, ty),
            Op::BuildVector | Op::Load(_) | Op::Store(_) => {
                return self.small_vector(value, &instruction);
            }
            Op::ExtractElement(_) | Op::Vector(VectorOp::Extract) => {
                self.close();
                let index =
                    if let Op::ExtractElement(lane) = op { b.u32(lane.into()) } else { args[1] };
                self.element(vector, index)
            }
            _ => return self.in_loop(value, &instruction, b.ty(vector)),
        };
        self.replacements.insert(value, scalar);
    }

    /// A thread's own vector stays whole at its access, and is an array everywhere else.
    fn small_vector(&mut self, value: Value, instruction: &Instruction) {
        let b = self.b;
        self.close();
        if let (Op::Store(access), &[address, vector]) = (instruction.op, &instruction.args[..]) {
            let elements: Vec<Value> =
                (0..b.ty(vector).lanes()).map(|it| self.element(vector, b.u32(it))).collect();
            return b.store(access, address, b.build_vector(&elements));
        }
        let elements = match instruction.op {
            Op::BuildVector => instruction.args.to_vec(),
            op => b.lanes_of(b.emit(op, instruction.ty, &instruction.args)),
        };
        let array = self.allocate(instruction.ty);
        self.arrays.insert(value, array);
        for (lane, element) in (0..).zip(elements) {
            store_local(b, self.address(array, instruction.ty, b.u32(lane)), element);
        }
    }

    fn bits_of_mask(&mut self, mask: Value, ty: Type) -> Value {
        let b = self.b;
        self.close();
        let bits = b.variable_with(b.constant(ty, 0));
        b.for_each(ty.bits(), |lane| {
            b.write(
                bits,
                b.or(b.read(bits), b.shl(b.bool_to_int(self.element(mask, lane), ty), lane)),
            )
        });
        b.read(bits)
    }

    fn allocate(&mut self, ty: Type) -> u32 {
        let start = self.bytes.next_multiple_of(32);
        self.bytes = start + u64::from(ty.lane().bytes() * ty.lanes());
        start as u32
    }

    fn address(&self, array: u32, ty: Type, lane: Value) -> Value {
        self.b.add(self.b.mul(lane, ty.lane().bytes()), array)
    }

    /// A vector gets an array only if it is needed outside its loop.
    fn element(&mut self, vector: Value, lane: Value) -> Value {
        let (b, ty) = (self.b, self.b.ty(vector));
        match (b.op(vector), self.elements.get(&vector).copied()) {
            (Op::Constant(bits), _) => return b.constant(ty.lane(), bits),
            (Op::Vector(VectorOp::Splat), _) => return b.arg(vector, 0),
            (_, Some(element)) if element.lane == lane => return element.value,
            (_, Some(element)) if !self.arrays.contains_key(&vector) => {
                let (here, array) = (b.current_block(), self.allocate(ty));
                self.arrays.insert(vector, array);
                b.switch_to(element.block);
                store_local(b, self.address(array, ty, element.lane), element.value);
                b.switch_to(here);
            }
            _ => {}
        }
        load_local(b, ty.lane(), self.address(self.arrays[&vector], ty, lane))
    }

    fn close(&mut self) {
        let Some(LaneLoop { before, header, counter, lane, lanes, .. }) = self.open.take() else {
            return;
        };
        let (b, after) = (self.b, self.b.new_block());
        b.write(counter, b.add(lane, 1));
        b.branch(b.lt_unsigned(b.read(counter), lanes), header, after);
        b.switch_to(before);
        b.jump(header);
        b.switch_to(after);
    }

    /// Returns the lane of a loop in which the instruction can run.
    fn open_for(&mut self, op: Op, lanes: u32) -> Value {
        let b = self.b;
        let (is_access, is_store) =
            (op.access().is_some(), matches!(op, Op::Vector(VectorOp::Store(_))));
        let crosses_lanes = matches!(op, Op::Vector(VectorOp::Permute | VectorOp::Concat));
        let clashes = |it: &LaneLoop| {
            it.lanes != lanes
                || crosses_lanes
                || is_access && it.has_store
                || is_store && it.has_access
        };
        if self.open.as_ref().is_some_and(clashes) {
            self.close();
        }
        let open = self.open.get_or_insert_with(|| {
            let (before, header, counter) =
                (b.current_block(), b.new_block(), b.variable_with(b.u32(0)));
            b.switch_to(header);
            b.function_mut()[header].no_unroll = true;
            LaneLoop {
                before,
                header,
                counter,
                lane: b.read(counter),
                lanes,
                has_access: false,
                has_store: false,
            }
        });
        open.has_access |= is_access;
        open.has_store |= is_store;
        open.lane
    }

    fn in_loop(&mut self, value: Value, instruction: &Instruction, wide: Type) {
        let (b, op, args, ty) = (self.b, instruction.op, &instruction.args, wide.lane());
        let lane = self.open_for(op, wide.lanes());
        let at = |index: Value, scale: u32| {
            b.add(args[0], b.mul(b.resize_signed(index, b.ty(args[0])), scale))
        };
        let result = match op {
            Op::Read(variable) | Op::Write(variable) => {
                let array =
                    self.variables.get(&variable).copied().unwrap_or_else(|| self.allocate(wide));
                self.variables.insert(variable, array);
                let address = self.address(array, wide, lane);
                match args.first() {
                    Some(&written) => return store_local(b, address, self.element(written, lane)),
                    None => load_local(b, ty, address),
                }
            }
            Op::Vector(VectorOp::Permute) => {
                let index = self.element(args[1], lane);
                self.element(args[0], index)
            }
            Op::Vector(VectorOp::Concat) => {
                let (half, index) = (wide.lanes() / 2, b.and(lane, wide.lanes() / 2 - 1));
                b.select(
                    b.lt_unsigned(lane, half),
                    self.element(args[0], index),
                    self.element(args[1], index),
                )
            }
            Op::Vector(VectorOp::Store(access)) => {
                let (data, is_on) = (self.element(args[1], lane), self.element(args[2], lane));
                return b.if_then(is_on, || b.store(access, at(lane, ty.bytes()), data));
            }
            Op::Vector(VectorOp::Load(access) | VectorOp::Gather { access, .. }) => {
                let address = match op {
                    Op::Vector(VectorOp::Gather { scale, .. }) => {
                        at(self.element(args[1], lane), scale.into())
                    }
                    _ => at(lane, ty.bytes()),
                };
                b.choose(
                    self.element(args[args.len() - 1], lane),
                    ty,
                    || b.load(access, ty, address),
                    || b.constant(ty, 0),
                )
            }
            _ => {
                b.emit(op, ty, &args.iter().map(|&arg| self.element(arg, lane)).collect::<Vec<_>>())
            }
        };
        self.elements.insert(value, Element { value: result, lane, block: b.current_block() });
    }
}

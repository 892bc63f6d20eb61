//! Ways of changing a function that several passes share.

use ptx_ir::analysis::defining_blocks;
use ptx_ir::{Arguments, Block, Builder, Function, Op, Terminator, Value, Variable};
use rustc_hash::FxHashMap;

/// Values that other values stand in for.
#[derive(Default)]
pub(crate) struct Replacements(Vec<Option<Value>>);

impl Replacements {
    pub(crate) fn insert(&mut self, old: Value, new: Value) {
        if self.0.len() <= old.index() {
            self.0.resize(old.index() + 1, None);
        }
        self.0[old.index()] = Some(self.resolve(new));
    }

    pub(crate) fn resolve(&self, mut value: Value) -> Value {
        while let Some(&Some(next)) = self.0.get(value.index()) {
            value = next;
        }
        value
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn update(&self, args: &mut [Value]) {
        args.iter_mut().for_each(|arg| *arg = self.resolve(*arg));
    }

    pub(crate) fn apply(&self, function: &mut Function) {
        if self.is_empty() {
            return;
        }
        for block in &mut function.blocks {
            for value in block.phis.iter().chain(&block.body) {
                self.update(&mut function.instructions[value.index()].args);
            }
            self.update(block.terminator.args_mut());
        }
    }
}

/// Runs a builder on a function that exists.
pub(crate) fn build<T>(function: &mut Function, edit: impl FnOnce(&Builder) -> T) -> T {
    let builder = Builder::resume(std::mem::take(function));
    let result = edit(&builder);
    *function = builder.finish();
    result
}

/// The instruction that [`rewrite`] offers.
pub(crate) struct Site {
    pub(crate) value: Value,
    pub(crate) op: Op,
    pub(crate) args: Arguments,
}

/// Offers each instruction in turn. `expand` builds in its place, control flow if it likes, and
/// returns what replaces it (any value, if it has no result), or nothing to keep it after that.
pub(crate) fn rewrite(
    function: &mut Function,
    mut expand: impl FnMut(&Builder, &Site) -> Option<Value>,
) {
    let mut replacements = Replacements::default();
    let mut last_pieces = FxHashMap::default();
    let blocks = function.block_ids();
    build(function, |b| {
        for block in blocks {
            let body = std::mem::take(&mut b.function_mut()[block].body);
            let terminator = std::mem::take(&mut b.function_mut()[block].terminator);
            b.switch_to(block);
            for value in body {
                let site = {
                    let instruction = &mut b.function_mut()[value];
                    replacements.update(&mut instruction.args);
                    b.set_location(instruction.location);
                    Site { value, op: instruction.op, args: instruction.args.clone() }
                };
                match expand(b, &site) {
                    Some(new) => replacements.insert(value, new),
                    None => b.append(value),
                }
            }
            b.terminate(terminator);
            if b.current_block() != block {
                last_pieces.insert(block, b.current_block());
            }
        }
    });
    replacements.apply(function);
    for source in function.blocks.iter_mut().flat_map(|block| &mut block.phi_sources) {
        *source = last_pieces.get(source).copied().unwrap_or(*source);
    }
}

/// A new block that only jumps.
pub(crate) fn trampoline(function: &mut Function, target: Block) -> Block {
    let block = function.add_block();
    function[block].terminator = Terminator::Jump(target);
    block
}

/// Lets `replace` change each use of a value, building first at the place of the use: just before
/// the instruction or terminator, or for a phi at the end of the source block.
pub(crate) fn replace_uses(
    function: &mut Function,
    mut replace: impl FnMut(&Builder, Value) -> Value,
) {
    rewrite(function, |b, site| {
        let args = site.args.iter().map(|&arg| replace(b, arg)).collect();
        b.function_mut()[site.value].args = args;
        None
    });
    let blocks = function.block_ids();
    build(function, |b| {
        for block in blocks {
            b.switch_to(block);
            let mut terminator = b.function()[block].terminator.clone();
            terminator.args_mut().iter_mut().for_each(|arg| *arg = replace(b, *arg));
            b.terminate(terminator);

            let phis = b.function()[block].phis.clone();
            let sources = b.function()[block].phi_sources.clone();
            for phi in phis {
                for (index, &source) in sources.iter().enumerate() {
                    b.switch_to(source);
                    let arg = replace(b, b.arg(phi, index));
                    b.function_mut()[phi].args[index] = arg;
                }
            }
        }
    });
}

/// Lets `record` build just after the definition of each value. It must not branch.
pub(crate) fn after_definitions(function: &mut Function, mut record: impl FnMut(&Builder, Value)) {
    let blocks = function.block_ids();
    build(function, |b| {
        for block in blocks {
            b.switch_to(block);
            let body = std::mem::take(&mut b.function_mut()[block].body);
            let phis = b.function()[block].phis.clone();
            phis.into_iter().for_each(|phi| record(b, phi));
            for value in body {
                b.append(value);
                record(b, value);
            }
        }
    });
}

/// Copies blocks that have no phis from `source` (or from the function itself, without one), and
/// returns the copy of each. `adapt` renumbers what an operation names.
pub(crate) fn copy_blocks(
    function: &mut Function,
    source: Option<&Function>,
    blocks: &[Block],
    mut adapt: impl FnMut(Op) -> Op,
) -> FxHashMap<Block, Block> {
    let copies: FxHashMap<Block, Block> =
        blocks.iter().map(|&b| (b, function.add_block())).collect();
    let mut values = FxHashMap::default();
    for block in blocks {
        let mut data = source.unwrap_or(function)[*block].clone();
        for value in &mut data.body {
            let old = source.unwrap_or(function)[*value].clone();
            let new = function.create(adapt(old.op), old.ty, &old.args, old.location);
            values.insert(std::mem::replace(value, new), new);
        }
        data.terminator.retarget(|target| copies.get(&target).copied().unwrap_or(target));
        function[copies[block]] = data;
    }
    let translate = |function: &mut Function, args: &mut [Value]| {
        for arg in args {
            let foreign_constant = source.and_then(|f| Some((f[*arg].ty, f.as_constant(*arg)?)));
            *arg = match foreign_constant {
                Some((ty, bits)) => function.constant(ty, bits),
                None => values.get(arg).copied().unwrap_or(*arg),
            };
        }
    };
    for block in blocks {
        let mut data = std::mem::take(&mut function[copies[block]]);
        for &value in &data.body {
            let mut args = std::mem::take(&mut function[value].args);
            translate(function, &mut args);
            function[value].args = args;
        }
        translate(function, data.terminator.args_mut());
        function[copies[block]] = data;
    }
    copies
}

/// Makes the uses that pass the test read a variable, which their value's definition writes. The test
/// takes the blocks of the definition and of the use.
pub(crate) fn carry_in_variables(
    function: &mut Function,
    is_carried: impl Fn(Block, Block) -> bool,
) {
    let defining_blocks = defining_blocks(function);
    let mut carriers: FxHashMap<Value, Variable> = FxHashMap::default();
    replace_uses(function, |b, value| {
        if !is_carried(defining_blocks[value.index()], b.current_block()) {
            return value;
        }
        b.read(*carriers.entry(value).or_insert_with(|| b.variable(b.ty(value))))
    });
    after_definitions(function, |b, value| {
        if let Some(&variable) = carriers.get(&value) {
            b.write(variable, value);
        }
    });
}

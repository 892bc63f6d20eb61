//! Runs spirv-val on a module, after taking out the named exceptions of code for Intel's compilers:
//!
//! - vectors of more than 16 lanes (`VectorAnyINTEL`), which are cut to 16;
//! - gathers and their vectors of pointers (`SPV_INTEL_masked_gather_scatter`), which older
//!   validators do not know;
//! - casts of a vector of booleans to its bits;
//! - inline assembly (`SPV_INTEL_inline_assembly`), which older validators misread;
//! - the annotation that asks a GPU for more registers, whose extension Intel's compiler refuses.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::process::{CommandExt, command};

const HEADER_WORDS: usize = 5;
const MAX_LANES: u32 = 16;
const CAPABILITY_VECTOR16: u32 = 7;
const CAPABILITY_VECTOR_ANY: u32 = 5619;
const CAPABILITY_GATHER: u32 = 6427;

const DECORATION_SIDE_EFFECTS: u32 = 5608;
const DECORATION_USER_SEMANTIC: u32 = 5635;

mod op {
    pub const UNDEF: u32 = 1;
    pub const EXTENSION: u32 = 10;
    pub const CAPABILITY: u32 = 17;
    pub const TYPE_BOOL: u32 = 20;
    pub const TYPE_VECTOR: u32 = 23;
    pub const TYPE_POINTER: u32 = 32;
    pub const CONSTANT_COMPOSITE: u32 = 44;
    pub const DECORATE: u32 = 71;
    pub const VECTOR_SHUFFLE: u32 = 79;
    pub const COMPOSITE_CONSTRUCT: u32 = 80;
    pub const COMPOSITE_EXTRACT: u32 = 81;
    pub const BITCAST: u32 = 124;
    pub const ASM_TARGET: u32 = 5609;
    pub const ASM: u32 = 5610;
    pub const ASM_CALL: u32 = 5611;
    pub const MASKED_GATHER: u32 = 6428;
}

pub fn validate(validator: &Path, module: &Path) -> Result<()> {
    let bytes = fs::read(module)?;
    let words: Vec<u32> =
        bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let plain = without_exceptions(&words).context("the module is cut short")?;
    let copy = module.with_extension("plain");
    fs::write(&copy, plain.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;
    command(validator).arg(&copy).read().map(drop)
}

fn without_exceptions(words: &[u32]) -> Option<Vec<u32>> {
    let (header, mut rest) = words.split_at_checked(HEADER_WORDS)?;
    let (mut plain, mut ids) = (header.to_vec(), Ids::default());
    while let Some(&first) = rest.first() {
        let (instruction, after) = rest.split_at_checked((first >> 16).max(1) as usize)?;
        if let Some((opcode, operands)) = ids.rewrite(first & 0xffff, instruction[1..].to_vec()) {
            plain.push((operands.len() as u32 + 1) << 16 | opcode);
            plain.extend(operands);
        }
        rest = after;
    }
    Some(plain)
}

fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// What is known of the types so far, and of the values that have vector types.
#[derive(Default)]
struct Ids {
    booleans: HashSet<u32>,
    pointers: HashSet<u32>,
    pointer_vectors: HashSet<u32>,
    lanes: HashMap<u32, u32>,
}

impl Ids {
    fn is_wide(&self, id: u32) -> bool {
        self.lanes.get(&id).is_some_and(|&lanes| lanes > MAX_LANES)
    }

    fn rewrite(&mut self, opcode: u32, mut operands: Vec<u32>) -> Option<(u32, Vec<u32>)> {
        match (opcode, &mut operands[..]) {
            (op::CAPABILITY, [CAPABILITY_GATHER])
            | (op::ASM_TARGET | op::ASM, _)
            | (op::DECORATE, [_, DECORATION_SIDE_EFFECTS | DECORATION_USER_SEMANTIC, ..]) => {
                return None;
            }
            (op::CAPABILITY, [capability @ CAPABILITY_VECTOR_ANY]) => {
                *capability = CAPABILITY_VECTOR16
            }
            (op::EXTENSION, name) if *name == string("SPV_INTEL_vector_compute") => {
                // Vectors that were cut may now be declared twice.
                return Some((opcode, string("SPV_VALIDATOR_ignore_type_decl_unique")));
            }
            (op::TYPE_BOOL, &mut [id]) => _ = self.booleans.insert(id),
            (op::TYPE_POINTER, &mut [id, ..]) => _ = self.pointers.insert(id),
            (op::TYPE_VECTOR, &mut [id, element, _]) if self.pointers.contains(&element) => {
                self.pointer_vectors.insert(id);
                return None;
            }
            (op::TYPE_VECTOR, [id, element, lanes]) => {
                self.booleans.extend(self.booleans.contains(element).then_some(*id));
                self.lanes.insert(*id, *lanes);
                *lanes = MAX_LANES.min(*lanes);
            }
            (_, &mut [ty, ..])
                if self.pointer_vectors.contains(&ty) && opcode > op::TYPE_POINTER =>
            {
                return None;
            }
            (op::CONSTANT_COMPOSITE.., &mut [ty, id, ..]) => {
                return Some(self.rewrite_value(opcode, ty, id, operands));
            }
            _ => {}
        }
        Some((opcode, operands))
    }

    /// An instruction without a result passes through unchanged, since its first operand is no type.
    fn rewrite_value(
        &mut self,
        opcode: u32,
        ty: u32,
        id: u32,
        mut operands: Vec<u32>,
    ) -> (u32, Vec<u32>) {
        if let Some(&lanes) = self.lanes.get(&ty) {
            self.lanes.insert(id, lanes);
            self.booleans.extend(self.booleans.contains(&ty).then_some(id));
        }
        match opcode {
            op::MASKED_GATHER | op::ASM_CALL => return (op::UNDEF, vec![ty, id]),
            op::BITCAST if self.booleans.contains(&operands[2]) => {
                return (op::UNDEF, vec![ty, id]);
            }
            op::BITCAST
                if self.is_wide(ty) && self.lanes.get(&ty) != self.lanes.get(&operands[2]) =>
            {
                return (op::UNDEF, vec![ty, id]);
            }
            op::CONSTANT_COMPOSITE | op::COMPOSITE_CONSTRUCT => {
                operands.truncate(2 + MAX_LANES as usize)
            }
            op::COMPOSITE_EXTRACT if self.is_wide(operands[2]) => operands[3] %= MAX_LANES,
            op::VECTOR_SHUFFLE => {
                operands.truncate(4 + MAX_LANES as usize);
                if self.is_wide(operands[2]) {
                    operands[4..].iter_mut().for_each(|index| *index %= MAX_LANES);
                }
            }
            _ => {}
        }
        (opcode, operands)
    }
}

//! A block as one work-item, which loops over warps that are explicit vectors.
//!
//! No result then rests on the vendor's vectoriser or on its barriers. In these passes a warp has as
//! many lanes as [`width`] chooses, which is fewer than 32 only if its lanes never communicate.

pub(crate) mod inductions;
pub(crate) mod lane_loops;
pub(crate) mod local_memory;
pub(crate) mod small_vectors;
pub(crate) mod strip_mine;
pub(crate) mod vectorise;
pub(crate) mod warp_loop;
pub(crate) mod width;

use ptx_ir::{Access, Builder, Semantics, Space, Type, Value};

const CACHE_LINE: u32 = 64;
const FRAME: Access = Access { space: Space::Frame, semantics: Semantics::Weak };

/// The frame starts with room in which one instruction at a time takes its vectors apart. The
/// threads' local memory follows, then the operands of matrix products, and then what each warp saves at a barrier.
const SCRATCH_BYTES: u32 = 6 * SCRATCH_SLOT_BYTES;
/// The widest access of each of 32 lanes.
const SCRATCH_SLOT_BYTES: u32 = 32 * 32;

/// The vector of `Bool`s for the low bits of an `I32`. LLVM would expand a cast one lane at a time.
fn mask_of_bits(b: &Builder, bits: Value, lanes: u32) -> Value {
    match b.as_constant(bits) {
        Some(bits) => b.constant_vector(Type::Bool, (0..lanes).map(|lane| bits >> lane & 1)),
        None => {
            let own = b.constant_vector(Type::I32, (0..lanes).map(|lane| 1 << lane));
            b.eq(b.and(b.splat(bits, lanes), own), own)
        }
    }
}

//! Optimisations that hold at both levels and for every target.

pub(crate) mod address_spaces;
pub(crate) mod contract;
pub(crate) mod dce;
pub(crate) mod gvn;
pub(crate) mod inline;
pub(crate) mod known_bits;
pub(crate) mod loops;
pub(crate) mod mem2reg;
pub(crate) mod reg2mem;
pub(crate) mod simplify_cfg;
pub(crate) mod specialise;
pub(crate) mod sroa;

use ptx_ir::Function;

use dce::dce;
use gvn::gvn;
use mem2reg::mem2reg;
use simplify_cfg::{drop_unreachable, simplify_cfg};

/// A round can uncover work for the next, but the gain falls off fast.
const MAX_ROUNDS: usize = 4;

pub(crate) fn simplify(function: &mut Function) {
    mem2reg(function);
    drop_unreachable(function);
    for _ in 0..MAX_ROUNDS {
        let folded = gvn(function);
        dce(function);
        if !simplify_cfg(function) && !folded {
            break;
        }
    }
}

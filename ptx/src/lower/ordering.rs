//! The memory model: scopes, orders and fences.

use ptx_ir::{self as ir, Access, Builder, Error, Scope};

use super::Instruction;
use super::dispatch::refuse;

/// Every launch has clusters of one block.
const SCOPES: [(&str, Scope); 5] = [
    ("cta", Scope::Block),
    ("cluster", Scope::Block),
    ("gpu", Scope::Device),
    ("gl", Scope::Device),
    ("sys", Scope::System),
];

/// How an atomic access is ordered against the thread's other accesses.
#[derive(Clone, Copy)]
pub(super) struct Ordering {
    pub(super) acquires: bool,
    pub(super) releases: bool,
    pub(super) scope: Scope,
}

impl Ordering {
    pub(super) fn relaxed(scope: Scope) -> Self {
        Self { acquires: false, releases: false, scope }
    }

    /// Takes the order and the scope. What the instruction leaves out stays as in `self`.
    pub(super) fn modified_by(self, i: &Instruction) -> Self {
        let order = i.choice(&[
            ("relaxed", (false, false)),
            ("acquire", (true, false)),
            ("release", (false, true)),
            ("acq_rel", (true, true)),
        ]);
        let (acquires, releases) = order.unwrap_or((self.acquires, self.releases));
        Self { acquires, releases, scope: i.choice(&SCOPES).unwrap_or(self.scope) }
    }

    pub(super) fn access(self, space: ir::Space) -> Access {
        Access::relaxed(space, if space == ir::Space::Shared { Scope::Block } else { self.scope })
    }

    /// Puts the fences that the order needs around an access.
    pub(super) fn around<T>(self, b: &Builder, access: impl FnOnce() -> T) -> T {
        if self.releases {
            b.fence(self.scope, false);
        }
        let result = access();
        if self.acquires {
            b.fence(self.scope, false);
        }
        result
    }
}

/// `fence` and `membar`.
pub(super) fn fence(i: &Instruction) -> Result<(), Error> {
    if i.has("tensormap::generic") {
        return refuse(i, "the tensor memory accelerator");
    }
    if i.flag("proxy") && !i.has("async::generic") {
        // All proxies are one here, so ordering the thread's own accesses is enough.
        i.require_one_of(&["alias", "async"])?;
        i.space();
        i.b.fence(Scope::Block, false);
        return Ok(());
    }
    i.flag("async::generic");
    i.one_of(&["mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"]);
    let order = i.one_of(&["sc", "acq_rel", "acquire", "release"]);
    i.b.fence(i.require(&SCOPES)?, i.opcode() == "membar" || order == Some("sc"));
    Ok(())
}

//! How memory is accessed.

/// PTX's constant space is global memory here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// `I64` addresses in any of the others.
    Generic,
    /// `I64` addresses, which are their own generic form.
    Global,
    /// Addresses in the shared, local and parameter spaces are `I32` offsets.
    Shared,
    Local,
    /// On a CPU, the memory in which a block keeps its threads' local memory and saved values. It
    /// becomes `Local` once the block is one work-item.
    Frame,
    /// The kernel's packed parameters. Read only.
    Parameter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Block,
    Device,
    System,
}

/// What other threads may do to the memory meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Semantics {
    /// Nothing, unless they synchronise.
    Weak,
    /// Nobody writes it while the kernel runs.
    ReadOnly,
    /// As `Weak`, but it bypasses the caches that threads of the scope do not share, as `ld.cg` does.
    Uncached(Scope),
    /// The access is made whole, each time, where all threads in the scope see it.
    Relaxed(Scope),
    /// As `Relaxed(System)`.
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    pub semantics: Semantics,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    Add,
    And,
    Or,
    Xor,
    MinSigned,
    MinUnsigned,
    MaxSigned,
    MaxUnsigned,
    Exchange,
    CompareExchange,
    /// PTX's `atom.add` on `F32` or `F64`.
    FAdd,
}

impl Access {
    pub const GLOBAL: Self = Self { space: Space::Global, semantics: Semantics::Weak };
    pub const READ_ONLY: Self = Self { space: Space::Global, semantics: Semantics::ReadOnly };
    /// For global memory that the threads of a launch race for.
    pub const AMONG_THREADS: Self =
        Self { space: Space::Global, semantics: Semantics::Relaxed(Scope::Device) };

    pub fn weak(space: Space) -> Self {
        Self { space, semantics: Semantics::Weak }
    }

    pub fn relaxed(space: Space, scope: Scope) -> Self {
        Self { space, semantics: Semantics::Relaxed(scope) }
    }

    /// Other threads may access the memory at the same time.
    pub fn is_racy(self) -> bool {
        matches!(self.semantics, Semantics::Relaxed(_) | Semantics::Volatile)
    }

    /// A compiler must make the access each time that the program does.
    pub fn is_volatile(self) -> bool {
        !matches!(self.semantics, Semantics::Weak | Semantics::ReadOnly)
    }

    /// The threads that must see the access.
    pub fn scope(self) -> Scope {
        match self.semantics {
            _ if self.space == Space::Shared => Scope::Block,
            Semantics::Uncached(scope) | Semantics::Relaxed(scope) => scope,
            Semantics::Volatile => Scope::System,
            Semantics::Weak | Semantics::ReadOnly => Scope::Block,
        }
    }
}

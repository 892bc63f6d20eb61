//! What the parser makes of the text. Names are already resolved.

use smallvec::SmallVec;

use super::{Constant, Position, Space, Span, Type};

/// A top-level function or variable of the linked module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SymbolId(pub u32);

/// An index into [`Locals::variables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LocalId(pub u32);

/// An index into [`Locals::labels`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelId(pub u32);

/// A mention of a label, which [`Locals::target`] resolves once the whole body is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LabelUse(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Private,
    Extern,
    Visible,
    Weak,
    Common,
}

/// What a variable of an opaque type refers to. The variable itself holds a 64-bit handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opaque {
    Texture,
    Sampler,
    Surface,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Span,
    pub position: Position,
    pub space: Space,
    pub ty: Type,
    /// 1, or the length of a vector.
    pub lanes: u8,
    pub align: u32,
    /// An array's lengths, outermost first. The first is 0 if it is not stated.
    pub dimensions: SmallVec<[u64; 1]>,
    /// The `N` of `name<N>`.
    pub range: Option<u32>,
    /// The 2 of `x2`, for a module's variable that was declared as one of `x<3>`.
    pub member: Option<u32>,
    pub managed: bool,
    pub opaque: Option<Opaque>,
    pub initialiser: Option<Position>,
    /// It is a reference with an initialiser, which sets how it samples.
    pub has_initial_state: bool,
}

impl Variable {
    pub fn element_bytes(&self) -> u64 {
        u64::from(self.ty.bytes()) * u64::from(self.lanes)
    }

    pub fn bytes(&self) -> u64 {
        self.dimensions.iter().fold(self.element_bytes(), |size, &n| size.saturating_mul(n))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub results: Vec<Variable>,
    pub parameters: Vec<Variable>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Span,
    pub position: Position,
    pub is_kernel: bool,
    pub signature: Signature,
    pub max_threads: Option<[u32; 3]>,
    pub required_threads: Option<[u32; 3]>,
    /// It can only be launched in clusters of several blocks.
    pub needs_cluster: bool,
    /// The opening brace. A prototype has none.
    pub body: Option<Position>,
    /// For a kernel, the registers that were declared outside functions, as old PTX may.
    pub outer_registers: std::sync::Arc<Vec<Variable>>,
}

/// One name from a declaration inside a function: `%r7` is index 7 of `%r<20>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Local {
    pub id: LocalId,
    pub index: u32,
}

/// Something with an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Symbol {
    Local(Local),
    Module(SymbolId),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'a> {
    /// The selector is the `x` of `%v.x` or the `b0` of `%r.b0`.
    Register(Local, Option<&'a str>),
    /// `%tid.x` is `Special("tid", Some("x"))`.
    Special(&'a str, Option<&'a str>),
    Constant(Constant),
    Symbol(Symbol),
    Label(LabelUse),
    /// `_`
    Sink,
    /// `!p`
    Not(Box<Self>),
    /// `-a`, in `vmad`.
    Minus(Box<Self>),
    /// `a+4`
    Offset(Box<Self>, i64),
    /// `array[i]`
    Element(Symbol, Box<Self>),
    /// `[a]`, or a texture's `[a, b]`.
    Address(Vec<Self>),
    /// `{a, b}`
    Vector(Vec<Self>),
    /// `(a, b)`, in `call`.
    List(Vec<Self>),
    /// `a|b`
    Pair(Box<[Self; 2]>),
}

impl Operand<'_> {
    /// Calls `visit` for each variable or function that the operand names.
    pub fn symbols(&self, visit: &mut impl FnMut(Symbol)) {
        match self {
            Self::Symbol(symbol) => visit(*symbol),
            Self::Element(symbol, index) => {
                visit(*symbol);
                index.symbols(visit);
            }
            Self::Not(inner) | Self::Minus(inner) | Self::Offset(inner, _) => inner.symbols(visit),
            Self::Address(parts) | Self::Vector(parts) | Self::List(parts) => {
                parts.iter().for_each(|part| part.symbols(visit));
            }
            Self::Pair(parts) => parts.iter().for_each(|part| part.symbols(visit)),
            _ => {}
        }
    }
}

#[derive(Clone, Debug)]
pub struct Instruction<'a> {
    pub position: Position,
    pub guard: Option<Operand<'a>>,
    pub opcode: &'a str,
    /// In the order written, types too, without their dots.
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
}

impl<'a> Instruction<'a> {
    /// What a `call` calls. `None` for any other instruction.
    pub fn callee(&self) -> Option<&Operand<'a>> {
        let mut operands = self.operands.iter();
        (self.opcode == "call").then(|| operands.find(|o| !matches!(o, Operand::List(_))))?
    }
}

#[derive(Clone, Debug)]
pub enum Statement<'a> {
    Label(LabelId),
    Instruction(Instruction<'a>),
    /// `.pragma "nounroll"`, in the first block of a loop.
    NoUnroll,
}

/// What a label names.
#[derive(Clone, Debug)]
pub enum Label {
    Code,
    Prototype(Box<Signature>),
    BranchTargets(Box<[LabelUse]>),
    CallTargets(Box<[SymbolId]>),
}

/// All that a body declares.
#[derive(Debug, Default)]
pub struct Locals {
    /// The function's results come first, and then its parameters.
    pub variables: Vec<Variable>,
    pub labels: Vec<Label>,
    pub(super) targets: Vec<LabelId>,
}

impl Locals {
    pub fn variable(&self, local: Local) -> &Variable {
        &self.variables[local.id.0 as usize]
    }

    pub fn target(&self, mention: LabelUse) -> (LabelId, &Label) {
        let id = self.targets[mention.0 as usize];
        (id, &self.labels[id.0 as usize])
    }
}

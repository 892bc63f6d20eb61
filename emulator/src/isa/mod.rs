//! Instructions of Xe's execution units, in a form that is quick to execute.

mod code;
mod disassembler;
pub mod layout;
mod operand;
mod parse;
mod precision;

pub use code::Code;
pub use disassembler::load_disassembler;
pub use operand::{Location, Operand, Region, Type};

/// The bytes of an instruction that is not compacted.
pub const FULL_BYTES: u32 = 16;

#[derive(Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    pub bytes: u32,
    /// The execution size.
    pub lanes: u32,
    /// The channel offset: which bit of the execution mask and of a flag belongs to lane 0.
    pub first_lane: u32,
    /// Whether the execution mask is ignored, as `(W)` says.
    pub no_mask: bool,
    pub predicate: Option<Predicate>,
    pub condition: Option<Condition>,
    /// Where the condition's outcome goes, among the flag registers.
    pub condition_flag: usize,
    pub saturate: bool,
    pub destination: Operand,
    /// Those that the instruction lacks are null.
    pub sources: [Operand; 3],
    pub text: Box<str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Opcode {
    Integer(IntegerOp, Precision),
    Float(FloatOp),
    Dpas {
        rows: usize,
    },
    Send(Send),
    Branch(Branch),
    /// `sync.bar`
    WaitAtBarrier,
    /// `nop`, and each `sync` that waits only for the thread's earlier instructions.
    Nop,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IntegerOp {
    Mov,
    Sel,
    Csel,
    Cmp,
    /// `add` and `add3`
    Add,
    Addc,
    Subb,
    Avg,
    Mul,
    Mach,
    Mad,
    Dp4a,
    Quotient,
    Remainder,
    Not,
    And,
    Or,
    Xor,
    /// Any function of three bits, by its truth table.
    Bfn(u8),
    Shl,
    Shr,
    Asr,
    Rol,
    Ror,
    Bfe,
    Bfi1,
    Bfi2,
    Bfrev,
    Cbit,
    Fbh,
    Fbl,
    Lzd,
}

impl IntegerOp {
    /// In these, a source's modifier inverts it rather than negates it.
    pub fn is_logic(self) -> bool {
        matches!(self, Self::Not | Self::And | Self::Or | Self::Xor | Self::Bfn(_))
    }
}

/// The narrowest host integer in which an instruction gives the same result as in exact arithmetic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    I32,
    I64,
    I128,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FloatOp {
    Mov,
    Sel,
    Csel,
    Cmp,
    Add,
    Mul,
    Mad,
    Frc,
    Rndd,
    Rnde,
    Rndu,
    Rndz,
    Divide,
    Inv,
    Sqrt,
    Rsqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Tanh,
    Pow,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Branch {
    Jmpi,
    Goto,
    /// `join` and `endif`
    Join,
    If,
    Else,
    While,
    Break,
    Call,
    Calla,
    Ret,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Send {
    pub unit: Unit,
    pub descriptor: Descriptor,
    pub extended: Descriptor,
    /// Added to each address.
    pub offset: i32,
}

/// The shared function that a message goes to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    /// Global memory, through the load/store cache.
    Ugm,
    /// Shared local memory, through the load/store cache.
    Slm,
    /// Images, through the load/store cache.
    Tgm,
    DataPort0,
    DataPort1,
    Gateway,
    EndOfThread,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Descriptor {
    Immediate(u32),
    Register(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Predicate {
    /// The flag register's place in the register file.
    pub flag: usize,
    pub inverted: bool,
    pub group: Option<(Quantifier, Group)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantifier {
    Any,
    All,
}

/// The flag bits that are combined into one outcome.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Group {
    /// Each aligned run of this many, as in `any16h`.
    Aligned(u32),
    /// Those of the instruction's lanes, from Xe2 on.
    Lanes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Unordered,
    Overflow,
    /// The first step of a division or a root already has the whole result.
    EarlyOut,
}

impl Instruction {
    pub fn used_sources(&self) -> impl Iterator<Item = &Operand> {
        self.sources.iter().take_while(|source| !source.is_null())
    }
}

//! Turns one line of Intel's disassembly into an [`Instruction`]. A line looks like this:
//!
//! ```text
//! (W&~f0.1) add (16|M16) (lt)f1.0 (sat)r5.0<1>:d r4.0<0;1,0>:d -1:w {Compacted} // comment
//! ```

use super::operand::{parse_number, parse_register};
use super::{
    Branch, Condition, Descriptor, FloatOp, Group, Instruction, IntegerOp, Location, Opcode,
    Operand, Predicate, Quantifier, Send, Type, Unit, layout, precision,
};
use crate::model::Generation;
use crate::stop::{Result, fault};

pub(super) fn parse(line: &str, bytes: u32, generation: Generation) -> Result<Instruction> {
    let text = line.split_whitespace().collect::<Vec<_>>().join(" ").replace(", ", ",");
    match parse_line(&text, bytes, generation) {
        Some(instruction) => Ok(instruction),
        None => fault!("unsupported instruction {text}"),
    }
}

/// What a line says beyond the fields of its [`Instruction`].
struct Syntax<'a> {
    mnemonic: &'a str,
    /// What follows the mnemonic's dot.
    function: &'a str,
    operands: Vec<&'a str>,
    options: &'a str,
    comment: &'a str,
    generation: Generation,
}

impl Syntax<'_> {
    fn has_option(&self, name: &str) -> bool {
        self.options.split([',', '}']).any(|option| option == name)
    }
}

fn parse_line(text: &str, bytes: u32, generation: Generation) -> Option<Instruction> {
    let (code, comment) = text.split_once("//").unwrap_or((text, ""));
    let (code, options) = code.split_once('{').unwrap_or((code, ""));
    let mut words = code.split_whitespace().peekable();
    let mut instruction = Instruction {
        opcode: Opcode::Nop,
        bytes,
        lanes: 1,
        first_lane: 0,
        no_mask: false,
        predicate: None,
        condition: None,
        condition_flag: layout::FLAGS,
        saturate: false,
        destination: Operand::NULL,
        sources: [Operand::NULL; 3],
        text: text.into(),
    };

    if let Some(word) = words.next_if(|word| word.starts_with('(')) {
        for part in word.trim_matches(['(', ')']).split('&') {
            match part {
                "W" => instruction.no_mask = true,
                _ => instruction.predicate = Some(parse_predicate(part, generation)?),
            }
        }
    }
    let name = words.next()?;
    let (mnemonic, function) = name.split_once('.').unwrap_or((name, ""));
    if let Some(word) = words.next_if(|word| word.contains("|M")) {
        let (lanes, first_lane) = word.trim_matches(['(', ')']).split_once("|M")?;
        instruction.lanes = lanes.parse().ok()?;
        instruction.first_lane = first_lane.parse().ok()?;
    }
    if let Some(word) = words.next_if(|word| word.starts_with('(') && word.contains(")f")) {
        let (condition, flag) = word[1..].split_once(')')?;
        instruction.condition = Some(parse_condition(condition)?);
        instruction.condition_flag = parse_register(flag, Type::Uw, generation)?;
    }

    let operands = words.collect();
    let syntax = Syntax { mnemonic, function, operands, options, comment, generation };
    instruction.opcode = match (mnemonic, function) {
        ("sync", "bar") => Opcode::WaitAtBarrier,
        ("nop", _) | ("sync", "nop" | "allrd" | "allwr" | "fence" | "flush") => Opcode::Nop,
        ("send", _) => parse_send(&syntax, &mut instruction)?,
        ("dpas", _) => parse_dpas(&syntax, &mut instruction)?,
        _ => match branch_named(mnemonic) {
            Some(branch) => parse_branch(branch, &syntax, &mut instruction)?,
            None => parse_arithmetic(&syntax, &mut instruction)?,
        },
    };
    Some(instruction)
}

/// Parses such text as `~f0.1.any16h`.
fn parse_predicate(text: &str, generation: Generation) -> Option<Predicate> {
    let inverted = text.starts_with('~');
    let text = text.trim_start_matches('~');
    let (flag, group) = text.split_at(text.find(".a").unwrap_or(text.len()));
    let group = match group.split_at_checked(".any".len()) {
        None => None,
        Some((".any", size)) => Some((Quantifier::Any, parse_group(size)?)),
        Some((".all", size)) => Some((Quantifier::All, parse_group(size)?)),
        Some(_) => return None,
    };
    Some(Predicate { flag: parse_register(flag, Type::Uw, generation)?, inverted, group })
}

fn parse_group(size: &str) -> Option<Group> {
    match size {
        "" => Some(Group::Lanes),
        _ => size.strip_suffix('h')?.parse().ok().map(Group::Aligned),
    }
}

fn parse_condition(name: &str) -> Option<Condition> {
    Some(match name {
        "eq" => Condition::Equal,
        "ne" => Condition::NotEqual,
        "lt" => Condition::Less,
        "le" => Condition::LessOrEqual,
        "gt" => Condition::Greater,
        "ge" => Condition::GreaterOrEqual,
        "un" => Condition::Unordered,
        "ov" => Condition::Overflow,
        "eo" => Condition::EarlyOut,
        _ => return None,
    })
}

/// Fills in the destination, which comes first, and the sources.
fn parse_operands(words: &[&str], generation: Generation, into: &mut Instruction) -> Option<()> {
    let (destination, sources) = words.split_first()?;
    into.saturate = destination.starts_with("(sat)");
    let destination = destination.trim_start_matches("(sat)");
    into.destination = Operand::parse(destination, into.lanes, generation)?;
    parse_sources(sources, generation, into)
}

fn parse_sources(words: &[&str], generation: Generation, into: &mut Instruction) -> Option<()> {
    for (index, word) in words.iter().enumerate() {
        *into.sources.get_mut(index)? = Operand::parse(word, into.lanes, generation)?;
    }
    Some(())
}

fn branch_named(mnemonic: &str) -> Option<Branch> {
    Some(match mnemonic {
        "jmpi" => Branch::Jmpi,
        "goto" => Branch::Goto,
        "join" | "endif" => Branch::Join,
        "if" => Branch::If,
        "else" => Branch::Else,
        "while" => Branch::While,
        "break" => Branch::Break,
        "call" => Branch::Call,
        "calla" => Branch::Calla,
        "ret" => Branch::Ret,
        _ => return None,
    })
}

fn parse_branch(branch: Branch, syntax: &Syntax, into: &mut Instruction) -> Option<Opcode> {
    match branch {
        Branch::Call | Branch::Calla => parse_operands(&syntax.operands, syntax.generation, into)?,
        _ => parse_sources(&syntax.operands, syntax.generation, into)?,
    }
    Some(Opcode::Branch(branch))
}

fn parse_send(syntax: &Syntax, into: &mut Instruction) -> Option<Opcode> {
    let unit = match syntax.function {
        _ if syntax.has_option("EOT") => Unit::EndOfThread,
        "ugm" | "ugml" => Unit::Ugm,
        "slm" => Unit::Slm,
        "tgm" => Unit::Tgm,
        "dc0" => Unit::DataPort0,
        "dc1" => Unit::DataPort1,
        "gtwy" => Unit::Gateway,
        _ => return None,
    };
    // A gathering `send` has one payload operand, and any other has two.
    let [operands @ .., extended, descriptor] = &syntax.operands[..] else { return None };
    parse_operands(operands, syntax.generation, into)?;
    Some(Opcode::Send(Send {
        unit,
        descriptor: parse_descriptor(descriptor, syntax.generation)?,
        extended: parse_descriptor(extended, syntax.generation)?,
        offset: parse_address_offset(syntax.comment)?,
    }))
}

fn parse_descriptor(text: &str, generation: Generation) -> Option<Descriptor> {
    // In `0x40:a0.2` the number encodes the address offset, which the comment spells out.
    let text = text.rsplit(':').next()?;
    match parse_number(text) {
        Some(value) => Some(Descriptor::Immediate(value as u32)),
        None => parse_register(text, Type::Ud, generation).map(Descriptor::Register),
    }
}

/// The disassembler describes a message with an address offset as `load.ugm.d32.a64.flat[A+0x24]`.
fn parse_address_offset(comment: &str) -> Option<i32> {
    match comment.split_once("[A") {
        Some((_, rest)) if !rest.starts_with(']') => {
            parse_number(rest.split_once(']')?.0)?.try_into().ok()
        }
        // A scaled address, `[4*A]`, is not supported.
        _ => (!comment.contains("*A")).then_some(0),
    }
}

fn parse_dpas(syntax: &Syntax, into: &mut Instruction) -> Option<Opcode> {
    parse_operands(&syntax.operands, syntax.generation, into)?;
    let rows = syntax.function.strip_prefix("8x")?.parse().ok()?;
    let [addend, right, left] = &into.sources;
    // Guess: Intel's compiler puts such a `dpas` before real ones to work around a fault of
    // Xe-HPG, and the next instruction overtakes its result.
    if addend.is_null() && right.location == left.location && syntax.has_option("Atomic") {
        return Some(Opcode::Nop);
    }
    Some(Opcode::Dpas { rows })
}

fn parse_arithmetic(syntax: &Syntax, into: &mut Instruction) -> Option<Opcode> {
    parse_operands(&syntax.operands, syntax.generation, into)?;
    let writes_accumulator = matches!(syntax.mnemonic, "addc" | "subb" | "mach");
    if (syntax.has_option("AccWrEn") && !writes_accumulator)
        || into.destination.offset() == Some(layout::INSTRUCTION_POINTER)
    {
        return None;
    }
    if syntax.mnemonic == "mac" {
        let [left, right, _] = into.sources;
        let addend = into.destination.accumulator(into.destination.ty, syntax.generation);
        into.sources = [addend, left, right];
    }
    if syntax.generation == Generation::XeLp {
        skip_packed_elements(into);
    }
    if is_raw_copy(syntax.mnemonic, into) {
        treat_as_bits(into);
    }

    let on_floats = into.sources[0].ty.is_float();
    if into.used_sources().any(|source| source.ty.is_float() != on_floats)
        || into.destination.ty == Type::Tf32
    {
        return None;
    }
    if on_floats {
        let op = float_op(syntax).filter(|_| into.condition != Some(Condition::Overflow))?;
        return Some(Opcode::Float(op));
    }
    let op = integer_op(syntax)?;
    Some(Opcode::Integer(op, precision::narrowest(op, into)))
}

/// Guess: Xe-LP skips the elements of a packed vector that fall between those of a destination
/// whose elements are more than a word apart.
fn skip_packed_elements(instruction: &mut Instruction) {
    let destination = instruction.destination;
    let step = (usize::from(destination.region.vertical) * destination.ty.bytes() / 2).max(1);
    for source in &mut instruction.sources {
        if let Location::Packed(elements) = &mut source.location {
            *elements = std::array::from_fn(|lane| *elements.get(lane * step).unwrap_or(&0));
        }
    }
}

/// A move or a selection that converts nothing keeps a float's bits, even a subnormal's.
fn is_raw_copy(mnemonic: &str, instruction: &Instruction) -> bool {
    let ty = instruction.destination.ty;
    matches!(mnemonic, "mov" | "movi" | "sel")
        && !instruction.saturate
        && instruction.condition.is_none()
        && instruction.used_sources().all(|source| source.ty == ty && !source.has_modifier())
}

fn treat_as_bits(instruction: &mut Instruction) {
    for operand in instruction.sources.iter_mut().chain([&mut instruction.destination]) {
        operand.ty = match operand.ty {
            Type::Hf | Type::Bf => Type::Uw,
            Type::F | Type::Tf32 => Type::Ud,
            Type::Df => Type::Uq,
            integer => integer,
        };
    }
}

fn integer_op(syntax: &Syntax) -> Option<IntegerOp> {
    use IntegerOp::*;
    Some(match (syntax.mnemonic, syntax.function) {
        ("mov" | "movi", _) => Mov,
        ("sel", _) => Sel,
        ("csel", _) => Csel,
        ("cmp", _) => Cmp,
        ("add" | "add3", _) => Add,
        ("addc", _) => Addc,
        ("subb", _) => Subb,
        ("avg", _) => Avg,
        // `macl` and `mach` finish a product that a `mul` began in the accumulator. Here they redo
        // all of it. Before Xe2, `macl` is written as a `mach` that leaves the accumulator alone.
        ("mach", _) if syntax.generation >= Generation::Xe2 || syntax.has_option("AccWrEn") => Mach,
        ("mul" | "macl" | "mach", _) => Mul,
        ("mad" | "mac", _) => Mad,
        ("dp4a", _) => Dp4a,
        ("math", "iqot") => Quotient,
        ("math", "irem") => Remainder,
        ("not", _) => Not,
        ("and", _) => And,
        ("or", _) => Or,
        ("xor", _) => Xor,
        ("bfn", table) => Bfn(parse_number(table)?.try_into().ok()?),
        ("shl", _) => Shl,
        ("shr", _) => Shr,
        ("asr", _) => Asr,
        ("rol", _) => Rol,
        ("ror", _) => Ror,
        ("bfe", _) => Bfe,
        ("bfi1", _) => Bfi1,
        ("bfi2", _) => Bfi2,
        ("bfrev", _) => Bfrev,
        ("cbit", _) => Cbit,
        ("fbh", _) => Fbh,
        ("fbl", _) => Fbl,
        ("lzd", _) => Lzd,
        _ => return None,
    })
}

fn float_op(syntax: &Syntax) -> Option<FloatOp> {
    use FloatOp::*;
    Some(match (syntax.mnemonic, syntax.function) {
        ("mov", _) => Mov,
        ("sel", _) => Sel,
        ("csel", _) => Csel,
        ("cmp", _) => Cmp,
        ("add", _) => Add,
        ("mul", _) => Mul,
        ("mad" | "madm" | "mac", _) => Mad,
        ("frc", _) => Frc,
        ("rndd", _) => Rndd,
        ("rnde", _) => Rnde,
        ("rndu", _) => Rndu,
        ("rndz", _) => Rndz,
        // `invm` and `rsqtm` begin a division and a root. Here they always finish it too.
        ("math", "fdiv" | "invm") => Divide,
        ("math", "sqt" | "rsqtm") => Sqrt,
        ("math", "inv") => Inv,
        ("math", "rsqt") => Rsqrt,
        ("math", "exp") => Exp,
        ("math", "log") => Log,
        ("math", "sin") => Sin,
        ("math", "cos") => Cos,
        ("math", "tanh") => Tanh,
        ("math", "pow") => Pow,
        _ => return None,
    })
}

//! Operands, and their text in Intel's disassembly.

use std::ops::RangeInclusive;

use super::layout;
use crate::model::Generation;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Ub,
    B,
    Uw,
    W,
    Ud,
    D,
    Uq,
    Q,
    Hf,
    Bf,
    F,
    Df,
    Tf32,
}

impl Type {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "ub" | "u8" => Self::Ub,
            "b" | "s8" => Self::B,
            "uw" | "uv" => Self::Uw,
            "w" | "v" => Self::W,
            "ud" => Self::Ud,
            "d" => Self::D,
            "uq" => Self::Uq,
            "q" => Self::Q,
            "hf" => Self::Hf,
            "bf" => Self::Bf,
            "f" => Self::F,
            "df" => Self::Df,
            "tf32" => Self::Tf32,
            _ => return None,
        })
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Ub | Self::B => 1,
            Self::Uw | Self::W | Self::Hf | Self::Bf => 2,
            Self::Ud | Self::D | Self::F | Self::Tf32 => 4,
            Self::Uq | Self::Q | Self::Df => 8,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Hf | Self::Bf | Self::F | Self::Df | Self::Tf32)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::B | Self::W | Self::D | Self::Q)
    }

    /// The values of an integer type.
    pub fn range(self) -> RangeInclusive<i128> {
        if self.is_signed() {
            -(1 << (self.bits() - 1))..=(1 << (self.bits() - 1)) - 1
        } else {
            0..=(1 << self.bits()) - 1
        }
    }

    /// The low bits of `bits` as an integer of this type. Floats count as unsigned.
    #[inline(always)]
    pub fn extend(self, bits: u64) -> i128 {
        let spare = 64 - self.bits();
        if self.is_signed() {
            ((bits << spare) as i64 >> spare).into()
        } else {
            (bits << spare >> spare).into()
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Location {
    Null,
    Immediate(u64),
    /// An immediate of eight 4-bit integers, which repeat across the lanes.
    Packed([i8; 8]),
    /// An offset in the register file.
    Direct(usize),
    /// The region starts where the word at `pointer` says.
    Indirect {
        pointer: u16,
        displacement: i16,
    },
    /// Each row of the region starts where its own word, from `pointer` on, says.
    IndirectRows {
        pointer: u16,
        displacement: i16,
    },
    /// The payload of a gathering `send`: its registers' numbers are the bytes from this offset.
    Gathered(usize),
}

/// Lane `i` is element `i / width * vertical + i % width * horizontal`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    pub vertical: u8,
    pub width: u8,
    pub horizontal: u8,
}

impl Region {
    pub const fn strided(stride: u8) -> Self {
        Self { vertical: stride, width: 1, horizontal: 0 }
    }

    /// Gives a width of 1 to a region whose lanes are evenly spaced.
    fn simplified(self, lanes: u32) -> Self {
        let rows_abut = self.width.checked_mul(self.horizontal) == Some(self.vertical);
        if self.width > 1 && (rows_abut || u32::from(self.width) >= lanes) {
            Self::strided(self.horizontal)
        } else {
            self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    pub location: Location,
    pub region: Region,
    pub ty: Type,
    pub negate: bool,
    pub absolute: bool,
}

impl Operand {
    pub const NULL: Self = Self::new(Location::Null, Type::Ud);

    pub const fn new(location: Location, ty: Type) -> Self {
        Self { location, region: Region::strided(1), ty, negate: false, absolute: false }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.location, Location::Null)
    }

    pub fn has_modifier(&self) -> bool {
        self.negate || self.absolute
    }

    /// The offset of an operand that names its register.
    pub fn offset(&self) -> Option<usize> {
        match self.location {
            Location::Direct(offset) => Some(offset),
            _ => None,
        }
    }

    /// The accumulator that an instruction with this destination uses without naming it.
    pub fn accumulator(&self, ty: Type, generation: Generation) -> Self {
        let within_register = self.offset().unwrap_or(0) % generation.register_bytes();
        Self::new(Location::Direct(layout::ACCUMULATORS + within_register), ty)
    }

    /// Parses such text as `-(abs)r5.2<8;8,1>:f`, `r[a0.0,32]<1,0>:d`, `r14:2` or `0x4C0:uw`.
    pub(super) fn parse(text: &str, lanes: u32, generation: Generation) -> Option<Self> {
        let (text, suffix) = text.rsplit_once(':').unwrap_or((text, "ud"));
        let is_payload_length = suffix.parse::<u8>().is_ok();
        let ty = if is_payload_length { Type::Ud } else { Type::named(suffix)? };
        if let Some(value) = parse_number(text) {
            return Some(Self::new(immediate(value as u64, suffix), ty));
        }

        let negate = text.starts_with(['-', '~']);
        let text = text.trim_start_matches(['-', '~']);
        let absolute = text.starts_with("(abs)");
        let text = text.trim_start_matches("(abs)");
        let (name, region) = text.split_once('<').unwrap_or((text, "1>"));
        let region = region.strip_suffix('>')?;
        let has_row_pointers = region.contains(',') && !region.contains(';');
        let location = parse_location(name, ty, has_row_pointers, generation)?;
        let region = parse_region(region)?;
        let region = if has_row_pointers { region } else { region.simplified(lanes) };
        Some(Self { location, region, ty, negate, absolute })
    }
}

pub(super) fn parse_number(text: &str) -> Option<i64> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None => digits.parse().ok()?,
    };
    Some(if text.starts_with('-') { magnitude.wrapping_neg() } else { magnitude } as i64)
}

fn immediate(bits: u64, suffix: &str) -> Location {
    let nibble = |index: usize| (bits >> (4 * index)) as i8 & 0xf;
    match suffix {
        "uv" => Location::Packed(std::array::from_fn(nibble)),
        "v" => Location::Packed(std::array::from_fn(|index| nibble(index) << 4 >> 4)),
        _ => Location::Immediate(bits),
    }
}

fn parse_location(
    name: &str,
    ty: Type,
    has_row_pointers: bool,
    generation: Generation,
) -> Option<Location> {
    if name == "null" || name.starts_with("null.") {
        return Some(Location::Null);
    }
    let Some(inner) = name.strip_prefix("r[") else {
        return parse_register(name, ty, generation).map(Location::Direct);
    };
    let inner = inner.strip_suffix(']')?;
    if inner.starts_with("s0.") {
        return parse_register(inner, Type::Ub, generation).map(Location::Gathered);
    }
    let (pointer, displacement) = inner.split_once(',').unwrap_or((inner, "0"));
    let pointer = parse_register(pointer, Type::Uw, generation)?.try_into().ok()?;
    let displacement = parse_number(displacement)?.try_into().ok()?;
    Some(if has_row_pointers {
        Location::IndirectRows { pointer, displacement }
    } else {
        Location::Indirect { pointer, displacement }
    })
}

/// The offset of a register such as `r5.2`, whose sub-register counts elements of `ty`.
pub(super) fn parse_register(text: &str, ty: Type, generation: Generation) -> Option<usize> {
    let (register, element) = text.split_once('.').unwrap_or((text, "0"));
    // The steps of a division name an accumulator of extra precision in place of a sub-register.
    let element: usize = if element.contains("mme") { 0 } else { element.parse().ok()? };
    let file = register.trim_end_matches(|c: char| c.is_ascii_digit());
    let number: usize = register[file.len()..].parse().unwrap_or(0);
    let start = match (file, number) {
        ("r", ..layout::GENERAL_REGISTERS) => number * generation.register_bytes(),
        ("acc", ..16) => layout::ACCUMULATORS + number * generation.register_bytes(),
        ("f", ..4) => layout::FLAGS + number * 4,
        ("a", 0) => layout::ADDRESS,
        ("cr", 0) => layout::CONTROL,
        ("sr", 0) => layout::STATE,
        ("ce", 0) => layout::CHANNEL_ENABLE,
        ("tm", 0) => layout::TIMESTAMP,
        ("ip", 0) => layout::INSTRUCTION_POINTER,
        ("s", 0) if generation >= Generation::Xe3 => layout::SCALAR,
        ("msg" | "dbg" | "n", 0) => layout::UNUSED,
        _ => return None,
    };
    Some(start + element * ty.bytes())
}

fn parse_region(text: &str) -> Option<Region> {
    let numbers: Option<Vec<u8>> = text.split([';', ',']).map(|it| it.parse().ok()).collect();
    let (vertical, width, horizontal) = match numbers?[..] {
        [stride] => (stride, 1, 0),
        [vertical, width, horizontal] => (vertical, width, horizontal),
        [width, horizontal] if text.contains(',') => (0, width, horizontal),
        // An instruction with three sources leaves the width to be inferred.
        [vertical, 0] => (vertical, 1, 0),
        [0, horizontal] => (horizontal, 1, 0),
        [vertical, horizontal] => (vertical, (vertical / horizontal).max(1), horizontal),
        _ => return None,
    };
    (width > 0).then_some(Region { vertical, width, horizontal })
}

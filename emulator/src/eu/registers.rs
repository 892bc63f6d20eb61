//! A thread's register file, read and written through operands.
//!
//! Arithmetic works on all 32 lanes whatever an instruction's size, since loops of a fixed length
//! become a few vector instructions of the host.

use std::array;

use bytemuck::{Pod, pod_read_unaligned};
use num_traits::{AsPrimitive, PrimInt};

use super::UNINITIALISED;
use crate::bits::set_bits;
use crate::isa::{Condition, Instruction, Location, Operand, Region, Type, layout};

pub(super) type Vector<T> = [T; 32];

/// A host integer that holds one lane.
pub(super) trait Lane: PrimInt + AsPrimitive<i128> {
    fn wrapping_from(value: i128) -> Self;
}

macro_rules! impl_lane {
    ($($integer:ty),*) => {$(
        impl Lane for $integer {
            #[inline(always)]
            fn wrapping_from(value: i128) -> Self {
                value as Self
            }
        }
    )*};
}
impl_lane!(i8, u8, i16, u16, i32, u32, i64, u64, i128);

#[inline(always)]
pub(super) fn convert<From: Lane, To: Lane>(value: From) -> To {
    To::wrapping_from(value.as_())
}

/// Like `array::from_fn`, but always inlined into code that may use the host's wider vectors.
#[inline(always)]
pub(super) fn each_lane<T: Copy>(value: impl Fn(usize) -> T) -> Vector<T> {
    let mut vector = [value(0); 32];
    for (lane, element) in vector.iter_mut().enumerate() {
        *element = value(lane);
    }
    vector
}

#[inline(always)]
pub(super) fn mask(holds: impl Fn(usize) -> bool) -> u32 {
    let mut mask = 0;
    for lane in 0..32 {
        mask |= u32::from(holds(lane)) << lane;
    }
    mask
}

/// The lanes in which `left` relates to `right` as `condition` says.
#[inline(always)]
pub(super) fn compare<T: PartialOrd>(
    condition: Condition,
    left: &Vector<T>,
    right: &Vector<T>,
) -> u32 {
    match condition {
        Condition::Equal => mask(|i| left[i] == right[i]),
        Condition::NotEqual | Condition::Overflow => mask(|i| left[i] != right[i]),
        Condition::Less => mask(|i| left[i] < right[i]),
        Condition::LessOrEqual => mask(|i| left[i] <= right[i]),
        Condition::Greater => mask(|i| left[i] > right[i]),
        Condition::GreaterOrEqual => mask(|i| left[i] >= right[i]),
        Condition::Unordered => mask(|i| left[i].partial_cmp(&right[i]).is_none()),
        Condition::EarlyOut => !0,
    }
}

#[repr(C, align(64))]
pub struct Registers([u8; layout::TOTAL_BYTES]);

impl Registers {
    pub(super) fn new() -> Box<Self> {
        let mut registers = Box::new(Self([UNINITIALISED; layout::TOTAL_BYTES]));
        registers.0[layout::GENERAL_BYTES..].fill(0);
        registers
    }

    #[inline(always)]
    pub fn get<T: Pod>(&self, offset: usize) -> T {
        pod_read_unaligned(&self.0[offset..][..size_of::<T>()])
    }

    #[inline(always)]
    pub fn set<T: Pod>(&mut self, offset: usize, value: T) {
        self.set_bytes(offset, bytemuck::bytes_of(&value));
    }

    #[inline(always)]
    pub fn set_bytes(&mut self, offset: usize, bytes: &[u8]) {
        self.0[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    pub(super) fn copy(&mut self, from: usize, to: usize, bytes: usize) {
        self.0.copy_within(from..from + bytes, to);
    }

    /// Stores the outcome of an instruction's condition for its enabled lanes.
    #[inline(always)]
    pub(super) fn set_flags(&mut self, it: &Instruction, enabled: u32, outcome: u32) {
        let old: u32 = self.get(it.condition_flag);
        let changed = enabled << it.first_lane;
        self.set(it.condition_flag, old & !changed | outcome << it.first_lane & changed);
    }

    /// The first `lanes` lanes of a source, without its modifiers. Floats come as their bits.
    #[inline(always)]
    pub(super) fn read<V: Lane>(&self, source: &Operand, lanes: u32) -> Vector<V> {
        match (source.location, source.ty) {
            (Location::Null, _) => [V::zero(); 32],
            (Location::Immediate(bits), ty) => [V::wrapping_from(ty.extend(bits)); 32],
            (Location::Packed(elements), _) => array::from_fn(|lane| convert(elements[lane % 8])),
            (_, Type::Ub) => self.gather::<u8, V>(source, lanes),
            (_, Type::B) => self.gather::<i8, V>(source, lanes),
            (_, Type::Uw | Type::Hf | Type::Bf) => self.gather::<u16, V>(source, lanes),
            (_, Type::W) => self.gather::<i16, V>(source, lanes),
            (_, Type::Ud | Type::F | Type::Tf32) => self.gather::<u32, V>(source, lanes),
            (_, Type::D) => self.gather::<i32, V>(source, lanes),
            (_, Type::Uq | Type::Df) => self.gather::<u64, V>(source, lanes),
            (_, Type::Q) => self.gather::<i64, V>(source, lanes),
        }
    }

    #[inline(always)]
    fn gather<T: Lane + Pod, V: Lane>(&self, source: &Operand, lanes: u32) -> Vector<V> {
        match (source.location, source.region) {
            (Location::Direct(offset), Region { vertical: 0, width: 1, .. }) => {
                [convert(self.get::<T>(offset)); 32]
            }
            (Location::Direct(offset), Region { vertical: 1, width: 1, .. }) => {
                let elements: [T; 32] = self.get(offset);
                each_lane(|lane| convert(elements[lane]))
            }
            (Location::Direct(offset), Region { vertical: 2, width: 1, .. }) => {
                let elements: [T; 64] = self.get(offset);
                each_lane(|lane| convert(elements[2 * lane]))
            }
            _ => {
                let mut vector = [V::zero(); 32];
                for (lane, element) in vector.iter_mut().enumerate().take(lanes as usize) {
                    *element = convert(self.get::<T>(self.place_of(source, lane)));
                }
                vector
            }
        }
    }

    /// Writes the low bits of each enabled lane.
    #[inline(always)]
    pub(super) fn write<V: Lane>(&mut self, to: &Operand, enabled: u32, values: &Vector<V>) {
        match to.ty.bytes() {
            _ if to.is_null() => {}
            1 => self.scatter::<u8, V>(to, enabled, values),
            2 => self.scatter::<u16, V>(to, enabled, values),
            4 => self.scatter::<u32, V>(to, enabled, values),
            _ => self.scatter::<u64, V>(to, enabled, values),
        }
    }

    #[inline(always)]
    fn scatter<T: Lane + Pod, V: Lane>(&mut self, to: &Operand, enabled: u32, values: &Vector<V>) {
        let first = self.place_of(to, 0);
        match (enabled, to.region.vertical) {
            (0xffff_ffff, 1) => self.set(first, each_lane(|lane| convert::<V, T>(values[lane]))),
            (0xffff, 1) => {
                let elements = each_lane(|lane| convert::<V, T>(values[lane]));
                self.set_bytes(first, bytemuck::cast_slice(&elements[..16]));
            }
            (_, stride) => {
                for lane in set_bits(enabled) {
                    let offset = first + lane * usize::from(stride) * size_of::<T>();
                    self.set(offset, convert::<V, T>(values[lane]));
                }
            }
        }
    }

    #[inline(always)]
    fn place_of(&self, operand: &Operand, lane: usize) -> usize {
        let Region { vertical, width, horizontal } = operand.region;
        // A width is a power of two.
        let row = lane >> width.trailing_zeros();
        let column = lane & (usize::from(width) - 1);
        let along_row = column * usize::from(horizontal) * operand.ty.bytes();
        let row_start = row * usize::from(vertical) * operand.ty.bytes();
        // The pointer of a lane that is not enabled may hold anything.
        let indirect = |pointer: usize, displacement: i16, offset: usize| {
            let start = self.get::<u16>(pointer).wrapping_add_signed(displacement);
            (usize::from(start) + offset) % layout::GENERAL_BYTES
        };
        match operand.location {
            Location::Direct(offset) => offset + row_start + along_row,
            Location::Indirect { pointer, displacement } => {
                indirect(pointer.into(), displacement, row_start + along_row)
            }
            Location::IndirectRows { pointer, displacement } => {
                indirect(usize::from(pointer) + 2 * row, displacement, along_row)
            }
            other => unreachable!("{other:?} is no register"),
        }
    }
}

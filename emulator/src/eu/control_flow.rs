//! Predicates and branches. Lanes that diverge are parked until the thread reaches their target.

use super::{Registers, Thread};
use crate::bits::{ones, set_bits};
use crate::isa::{Branch, FULL_BYTES, Group, Instruction, Location, Operand, Quantifier};
use crate::stop::{Result, fault};

#[derive(Clone)]
pub(super) struct LaneMasks {
    pub active: u32,
    parked: u32,
    resume_at: [u32; 32],
}

impl LaneMasks {
    pub fn new(active: u32) -> Self {
        Self { active, parked: 0, resume_at: [0; 32] }
    }

    fn park(&mut self, lanes: u32, ip: u32) {
        self.active &= !lanes;
        self.parked |= lanes;
        set_bits(lanes).for_each(|lane| self.resume_at[lane] = ip);
    }

    #[inline(always)]
    pub fn reconverge_at(&mut self, ip: u32) {
        if self.parked != 0 {
            let arrived = self.parked & super::registers::mask(|lane| self.resume_at[lane] == ip);
            self.active |= arrived;
            self.parked &= !arrived;
        }
    }
}

#[inline(always)]
pub(super) fn evaluate_predicate(it: &Instruction, registers: &Registers) -> u32 {
    let Some(predicate) = it.predicate else { return !0 };
    let flags: u32 = registers.get(predicate.flag);
    let holds = |quantifier, group: u32| match quantifier {
        Quantifier::Any => flags & group != 0,
        Quantifier::All => flags & group == group,
    };
    let outcome =
        match predicate.group {
            None => flags,
            Some((quantifier, Group::Lanes)) => {
                if holds(quantifier, ones(it.lanes) << it.first_lane) { !0 } else { 0 }
            }
            Some((quantifier, Group::Aligned(size))) => {
                let groups = (0..32).step_by(size as usize).map(|first| ones(size) << first);
                groups.filter(|&group| holds(quantifier, group)).sum()
            }
        };
    (if predicate.inverted { !outcome } else { outcome }) >> it.first_lane
}

impl Thread {
    /// Gives the address of the next instruction.
    pub(super) fn branch(&mut self, kind: Branch, it: &Instruction, predicate: u32) -> Result<u32> {
        let here = self.ip;
        let next = here + it.bytes;
        let first_operand = self.scalar(&it.sources[0]);
        // Intel calls these JIP and UIP: where the thread goes once no lane is active, and where
        // the lanes that take the branch resume.
        let jip = here.wrapping_add(first_operand);
        let uip = here.wrapping_add(self.scalar(&it.sources[1]));
        let scalar_holds = predicate & 1 != 0;
        let active = self.masks.active;
        let taken = match it.lanes {
            1 if scalar_holds => active,
            1 => 0,
            _ => active & predicate << it.first_lane,
        };

        match kind {
            Branch::Jmpi => return Ok(if scalar_holds { jip } else { next }),
            Branch::While => return Ok(self.loop_back(taken, jip, next)),
            Branch::Goto if uip <= here => return Ok(self.loop_back(taken, uip, next)),
            Branch::Goto => self.masks.park(taken, uip),
            // The UIP of `break` is the loop's `while`.
            Branch::Break => self.masks.park(taken, uip + FULL_BYTES),
            Branch::If => self.masks.park(active & !taken, jip),
            Branch::Else => {
                self.masks.park(active, uip);
                self.masks.reconverge_at(next);
            }
            Branch::Join => {}
            Branch::Call | Branch::Calla => {
                if if it.no_mask { !scalar_holds } else { taken == 0 } {
                    return Ok(next);
                }
                let Some(link) = it.destination.offset() else { fault!("a call has no link") };
                self.registers.set(link, [next, active]);
                let callee = LaneMasks::new(if it.no_mask { active } else { taken });
                self.callers.push(std::mem::replace(&mut self.masks, callee));
                return Ok(if kind == Branch::Call { jip } else { first_operand });
            }
            Branch::Ret => {
                let all_returned = if it.no_mask {
                    scalar_holds
                } else {
                    self.masks.active &= !taken;
                    self.masks.active | self.masks.parked == 0
                };
                if !all_returned {
                    return Ok(next);
                }
                let Some(caller) = self.callers.pop() else { fault!("a return has no call") };
                self.masks = caller;
                return Ok(first_operand);
            }
        }
        Ok(if self.masks.active != 0 { next } else { jip })
    }

    fn loop_back(&mut self, taken: u32, header: u32, exit: u32) -> u32 {
        if taken == 0 {
            return exit;
        }
        self.masks.park(self.masks.active & !taken, exit);
        header
    }

    fn scalar(&self, operand: &Operand) -> u32 {
        match operand.location {
            Location::Immediate(value) => value as u32,
            Location::Direct(offset) => self.registers.get(offset),
            _ => 0,
        }
    }
}

//! A kernel's attributes, and the occupancy that follows from them.

use ext::cuda::*;
use parking_lot::Mutex;

use super::JitKernel;
use crate::settings::SETTINGS;
use crate::{Result, invalid_value, require};

/// OpenCL has no such figure. With this one, registers never limit a program's choice of block.
const REGISTERS: u32 = 32;
const WARP: u32 = 32;

/// The attributes that a program has set, on a library's kernel or on one function of it.
#[derive(Default)]
pub struct AttributeOverrides(Mutex<Chosen>);

#[derive(Clone, Copy, Default)]
struct Chosen {
    dynamic_shared_bytes: Option<u32>,
    carveout: Option<c_int>,
}

/// What holds for a kernel once `overrides` have overridden those made for its [`JitKernel`].
pub struct Attributes<'a> {
    pub code: &'a JitKernel,
    pub overrides: &'a AttributeOverrides,
}

impl Attributes<'_> {
    fn chosen<T>(&self, field: impl Fn(Chosen) -> Option<T>) -> Option<T> {
        [self.overrides, &self.code.overrides].into_iter().find_map(|it| field(*it.0.lock()))
    }

    pub fn max_dynamic_shared_bytes(&self) -> Result<u32> {
        let usual = self.code.device.profile.limits.shared_bytes;
        match self.chosen(|it| it.dynamic_shared_bytes) {
            Some(limit) => Ok(limit),
            None => Ok(usual.saturating_sub(self.code.resources()?.shared_bytes)),
        }
    }

    /// How many such blocks a multiprocessor runs at once.
    pub fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: usize) -> Result<u32> {
        require!(threads > 0)?;
        if threads > self.code.max_threads()
            || dynamic_shared_bytes > self.max_dynamic_shared_bytes()? as usize
        {
            return Ok(0);
        }
        let limits = &self.code.device.profile.limits;
        let shared_bytes =
            self.code.resources()?.shared_bytes.saturating_add(dynamic_shared_bytes as u32);
        let by_threads = limits.resident_threads / threads.next_multiple_of(WARP);
        // Intel's GPUs hand it out in powers of two, and a cooperative launch relies on this figure.
        let by_shared_memory = match shared_bytes <= limits.most_shared_bytes {
            true => (limits.most_shared_bytes / shared_bytes.next_power_of_two()).max(1),
            false => 0,
        };
        Ok(limits.resident_blocks.min(by_threads).min(by_shared_memory))
    }

    /// The most dynamic shared memory that leaves room for `blocks` on a multiprocessor.
    pub fn spare_shared_bytes(&self, blocks: u32, threads: u32) -> Result<u32> {
        require!((1..=self.resident_blocks(threads, 0)?).contains(&blocks))?;
        let share = self.code.device.profile.limits.most_shared_bytes / blocks;
        let share = if blocks > 1 { 1 << share.ilog2() } else { share };
        Ok((share - self.code.resources()?.shared_bytes).min(self.max_dynamic_shared_bytes()?))
    }

    /// The largest of the blocks that keep the most threads resident, and how many of them fill
    /// the device. Both are 0 if no block fits.
    pub fn best_block(
        &self,
        most_threads: u32,
        dynamic_shared_bytes: impl Fn(u32) -> usize,
    ) -> Result<(u32, u32)> {
        let most_threads = most_threads.min(self.code.max_threads());
        let (mut best_threads, mut best_blocks) = (0, 0);
        for warps in (1..=most_threads.div_ceil(WARP)).rev() {
            let threads = most_threads.min(warps * WARP);
            let blocks = self.resident_blocks(threads, dynamic_shared_bytes(threads))?;
            if threads * blocks > best_threads * best_blocks {
                (best_threads, best_blocks) = (threads, blocks);
            }
        }
        Ok((best_threads, best_blocks * self.code.device.profile.limits.multiprocessors))
    }

    pub fn get(&self, attribute: CUfunction_attribute) -> Result<c_int> {
        require!(attribute.0 < CU_FUNC_ATTRIBUTE_MAX.0)?;
        let code = self.code;
        let value = match attribute {
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => code.max_threads(),
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => code.resources()?.shared_bytes,
            CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => code.resources()?.constant_bytes,
            CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => code.resources()?.local_bytes,
            CU_FUNC_ATTRIBUTE_NUM_REGS => REGISTERS,
            CU_FUNC_ATTRIBUTE_PTX_VERSION => code.kernel().architecture,
            CU_FUNC_ATTRIBUTE_BINARY_VERSION => SETTINGS.capability,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => self.max_dynamic_shared_bytes()?,
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                return Ok(self.chosen(|it| it.carveout).unwrap_or(-1));
            }
            _ => 0,
        };
        Ok(value.min(i32::MAX as u32) as c_int)
    }

    pub fn set(&self, attribute: CUfunction_attribute, value: c_int) -> Result {
        let chosen = || self.overrides.0.lock();
        match attribute {
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                let most = self.code.device.profile.limits.most_shared_bytes;
                let spare = most.saturating_sub(self.code.resources()?.shared_bytes);
                require!((0..=spare as c_int).contains(&value))?;
                chosen().dynamic_shared_bytes = Some(value as u32);
            }
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                require!((-1..=100).contains(&value))?;
                chosen().carveout = Some(value);
            }
            // There are no clusters, so these keep their defaults.
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH
            | CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT
            | CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH
            | CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
            | CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => require!(value == 0)?,
            _ => return Err(invalid_value()),
        }
        Ok(())
    }
}

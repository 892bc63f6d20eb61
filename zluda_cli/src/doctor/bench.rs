//! What the trials of `zluda doctor --report` share: their kernels, and a way to time them.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytemuck::Pod;
use ext::cuda::CUDA_SUCCESS;

use crate::driver::{Context, Driver, Handle, Launch};

/// Work is doubled until it lasts this long, which suits any device and stays far from a GPU's watchdog.
const LONG_ENOUGH: Duration = Duration::from_millis(200);

pub struct Bench<'a> {
    pub driver: &'a Driver,
    pub context: Context<'a>,
    module: Handle,
}

impl<'a> Bench<'a> {
    pub fn new(driver: &'a Driver) -> Result<Self> {
        let context = Context::new(driver)?;
        Ok(Self { driver, module: context.load(&[include_bytes!("trials.ptx")])?, context })
    }

    /// The memory lasts until the process ends.
    pub fn array<T: Pod>(&self, values: &[T]) -> Result<u64> {
        let address = self.context.allocate(size_of_val(values))?;
        self.context.upload(address, bytemuck::cast_slice(values)).map(|()| address)
    }

    pub fn read<T: Pod>(&self, address: u64, length: usize) -> Result<Vec<T>> {
        Ok(bytemuck::pod_collect_to_vec(&self.context.download(address, length * size_of::<T>())?))
    }

    /// Runs a kernel of `trials.cu` to its end. A count is passed as its low half.
    pub fn run(&self, kernel: &str, [blocks, threads]: [u32; 2], arguments: &[u64]) -> Result<()> {
        let parameters: Vec<Vec<u8>> = arguments.iter().map(|it| it.to_le_bytes().into()).collect();
        let (grid, block) = ([blocks, 1, 1], [threads, 1, 1]);
        let launch =
            Launch { grid, block, shared_bytes: 0, cooperative: false, parameters: &parameters };
        // SAFETY: each trial passes all of its kernel's parameters, and none is wider than 8 bytes.
        let result =
            unsafe { self.context.run(self.context.function(self.module, kernel)?, &launch) }?;
        ensure!(result == CUDA_SUCCESS, "{kernel} gave {}", result.name().unwrap_or_default());
        Ok(())
    }
}

/// The amount of work in the last run, and its seconds. The first run builds the kernels, and is not timed.
pub fn grow(most: u64, mut work: impl FnMut(u64) -> Result<()>) -> Result<(u64, f64)> {
    let mut amount = 1;
    work(amount)?;
    loop {
        let started = Instant::now();
        work(amount)?;
        if started.elapsed() >= LONG_ENOUGH || amount >= most {
            return Ok((amount, started.elapsed().as_secs_f64()));
        }
        amount *= 2;
    }
}

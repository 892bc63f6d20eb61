//! What all generators share.

use libs_core::{Binding, Pointer, Result, Table, require};

use crate::distribution::{Distribution, Request, Thresholds};
use crate::pseudo::Pseudo;
use crate::quasi::Sobol;

pub enum Engine {
    Pseudo(Pseudo),
    Quasi(Sobol),
}

pub struct Generator {
    pub engine: Engine,
    pub binding: Binding,
    /// Its numbers are made on the device all the same, and copied.
    pub is_on_host: bool,
    /// How far it has come, in the engine's units.
    pub position: u64,
    /// The states or the direction vectors, if they fit the settings.
    pub table: Table,
    pub is_ready: bool,
    pub thresholds: Thresholds,
}

impl Generator {
    pub fn prepare(&mut self) -> Result {
        if !self.is_ready {
            let words = match &self.engine {
                Engine::Pseudo(pseudo) => pseudo.states(self.position),
                Engine::Quasi(sobol) => sobol.directions(),
            };
            self.table.replace(&self.binding.queue()?, &words)?;
            self.is_ready = true;
        }
        Ok(())
    }

    pub fn generate(&mut self, distribution: Distribution, output: Pointer, count: i64) -> Result {
        match &self.engine {
            Engine::Pseudo(pseudo) => pseudo.check(distribution, output.ty, count),
            Engine::Quasi(sobol) => sobol.check(distribution, output.ty, count),
        }?;
        if count == 0 {
            return Ok(());
        }
        self.prepare()?;
        let queue = &self.binding.queue()?;
        let copy = self.is_on_host.then(|| queue.scratch(output.ty, count)).transpose()?;
        let target = copy.as_ref().map_or(output, |it| it.pointer);
        require!(!self.is_on_host || !output.is_null());
        queue.check_array("the output", target, count)?;
        let (table, shape) =
            (self.table.address(queue)?, self.thresholds.shape(queue, distribution)?);
        let request =
            Request { distribution, shape, table, position: self.position, output: target, count };
        let advance = match &self.engine {
            Engine::Pseudo(pseudo) => pseudo.launch(queue, &request),
            Engine::Quasi(sobol) => sobol.launch(queue, &request),
        }?;
        self.position = self.position.wrapping_add(advance as u64);
        // SAFETY: the program promises room on the host.
        copy.map_or(Ok(()), |_| unsafe {
            queue.fetch(output.address, target.address, count * output.ty.bytes())
        })
    }
}

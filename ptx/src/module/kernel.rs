//! The kernels of a module, as a launch sees them.

use ptx_ir::Error;

use super::{Definition, Module, Role};
use crate::limits;
use crate::syntax::{Function, SymbolId, Variable};

/// A parameter's place among the kernel's packed parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub offset: u32,
    pub size: u32,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub parameter_bytes: u32,
    /// `.maxntid`. Only the product counts.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`
    pub required_threads: Option<[u32; 3]>,
    /// The 80 of its unit's `.target sm_80`.
    pub architecture: u32,
    pub(crate) symbol: SymbolId,
}

/// A function that is no kernel, as a caller sees it.
#[derive(Clone, Debug)]
pub struct Routine {
    /// The number of the source that defines it.
    pub unit: usize,
    pub parameter_bytes: Vec<u64>,
    pub result_bytes: Vec<u64>,
}

impl Module {
    /// The first function of this name that a unit defines.
    pub fn routine(&self, name: &str) -> Option<Routine> {
        self.units.iter().find_map(|unit| {
            let symbol = unit.names.get(name)?.0;
            let is_given = self.entry(symbol).is_defined && !self.is_in_library(symbol);
            let function = self.function(symbol).ok().filter(|it| is_given && !it.is_kernel)?;
            let sizes = |formals: &[Variable]| formals.iter().map(Variable::bytes).collect();
            Some(Routine {
                unit: self.entry(symbol).unit as usize,
                parameter_bytes: sizes(&function.signature.parameters),
                result_bytes: sizes(&function.signature.results),
            })
        })
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernel_numbers.get(name).map(|&number| &self.kernels[number])
    }

    pub(super) fn list_kernels(&mut self, live: &[SymbolId]) -> Result<(), Error> {
        for &symbol in live {
            if let Definition::Function(function) = &self.entry(symbol).definition
                && function.is_kernel
                && self.unit_of(symbol).role == Role::Given
                && self.kernel(self.name_of(symbol)).is_none()
            {
                let kernel = self.describe(symbol, function).map_err(|e| self.blame(symbol, e))?;
                self.kernel_numbers.insert(kernel.name.clone(), self.kernels.len());
                self.kernels.push(kernel);
            }
        }
        Ok(())
    }

    fn describe(&self, symbol: SymbolId, function: &Function) -> Result<Kernel, Error> {
        let mut parameters = Vec::new();
        let mut end = 0u64;
        for variable in &function.signature.parameters {
            let offset = end.next_multiple_of(variable.align.into());
            end = offset + variable.bytes();
            limits::check(end, limits::PARAMETER_BYTES, "bytes of parameters")?;
            parameters.push(Parameter { offset: offset as u32, size: variable.bytes() as u32 });
        }
        Ok(Kernel {
            name: self.name_of(symbol).into(),
            parameters,
            parameter_bytes: end as u32,
            max_threads: function.max_threads,
            required_threads: function.required_threads,
            architecture: self.unit_of(symbol).header.architecture,
            symbol,
        })
    }
}

//! The maths libraries' kernels, which come as OpenCL C and need no translation.
//!
//! An empty PTX kernel with the same parameters stands for each, so that launches, graphs and queries
//! treat it as any other.

use std::fmt::Write;

use ext::libraries::OwnKernel;
use ptx::abi::{Argument, ENTRY_POINT, Form, Interface, Reach};
use ptx::{Language, Source};

use super::job::Translation;

pub struct OpenClC {
    pub source: String,
    uses_doubles: bool,
    parameter_sizes: Vec<u32>,
}

impl OpenClC {
    /// The kernel, and the PTX that stands for it.
    pub fn of(
        OwnKernel { name, uses_doubles, parameter_sizes, source }: OwnKernel,
    ) -> (Self, Source) {
        let declare = |(index, size)| format!(".param .align 8 .b8 p{index}[{size}]");
        let parameters: Vec<String> = parameter_sizes.iter().enumerate().map(declare).collect();
        let text = format!(
            ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry {name}({}) {{ ret; }}\n",
            parameters.join(", ")
        );
        let stand_in = Source { name: name.into(), text: text.into(), only_if_needed: false };
        (Self { source: source.into(), uses_doubles, parameter_sizes }, stand_in)
    }

    pub fn translation(&self, spare_buffers: usize) -> Translation {
        let mut spares = String::new();
        (0..spare_buffers).for_each(|index| _ = write!(spares, ", global uchar *spare{index}"));
        let mut code = self.source.clone();
        let declaration = code.find(&format!("{ENTRY_POINT}("));
        if let Some(end) = declaration.and_then(|start| Some(start + code[start..].find(')')?)) {
            code.insert_str(end, &spares);
        }
        let arguments = self.parameter_sizes.iter().scan(0, |end, &size| {
            *end += size;
            Some(Argument::Parameter { offset: *end - size, size })
        });
        let interface = Interface {
            arguments: arguments.collect(),
            form: Form::Direct,
            flat_block: false,
            folded_row: None,
            flat_grid: false,
            scratch_bytes_per_block: 0,
            local_bytes: 0,
            uses_stack: false,
            uses_doubles: self.uses_doubles,
            exact_division: true,
            unoptimised: false,
        };
        // Batched routines load their matrices' addresses from memory.
        let mut reach = Reach::default();
        reach.is_unbounded = true;
        Translation { code: code.into(), language: Language::OpenClC, interface, reach }
    }
}

//! Writes OpenCL C, for devices that take no SPIR-V: a variable for each value, and gotos.
//!
//! No text from the PTX reaches the output.

mod arithmetic;
mod collective;
mod memory;

use ptx_ir::{Block, Error, Function, Group, Op, Terminator, Type, Unary, Value};

use super::left_over;
use crate::compilation::{ARENA_ALIGN, Finished, SharedMemory};
use crate::interface::ENTRY_POINT;

/// With `inline_ptx`, the few primitives that NVIDIA's compiler lacks are written as PTX.
pub(crate) fn write(kernel: &Finished, inline_ptx: bool) -> Result<String, Error> {
    let mut emitter =
        Emitter { kernel, function: &kernel.function, inline_ptx, text: String::new() };
    emitter.preamble();
    for (_, function) in &kernel.services {
        emitter.function = function;
        emitter.begin_service();
        emitter.body()?;
    }
    emitter.function = &kernel.function;
    emitter.begin(kernel);
    emitter.body()?;
    Ok(emitter.text)
}

struct Emitter<'a> {
    kernel: &'a Finished,
    /// The kernel's own, or that of a service.
    function: &'a Function,
    inline_ptx: bool,
    text: String,
}

/// How an instruction is spelled.
enum Code {
    /// Its value, which C may compute in a wider type.
    Expression(String),
    Statement(String),
}

/// Integers are unsigned, so that they wrap. A half is kept as its bits.
fn type_name(ty: Type) -> String {
    match ty {
        Type::Void => "void".into(),
        Type::Bool => "bool".into(),
        Type::F32 => "float".into(),
        Type::F64 => "double".into(),
        Type::Vector { lanes, .. } => format!("{}{lanes}", type_name(ty.lane())),
        _ => format!("u{}", signed_name(ty)),
    }
}

fn signed_name(ty: Type) -> &'static str {
    match ty.bits() {
        8 => "char",
        16 => "short",
        32 => "int",
        _ => "long",
    }
}

impl Emitter<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.push_str(line.as_ref());
        self.text.push('\n');
    }

    fn preamble(&mut self) {
        self.line("#pragma OPENCL FP_CONTRACT OFF");
        self.line(memory::SYSTEM_SCOPE);
        for extension in ["fp64", "int64_base_atomics", "int64_extended_atomics"] {
            self.line(format!("#ifdef cl_khr_{extension}\n#pragma OPENCL EXTENSION cl_khr_{extension} : enable\n#endif"));
        }
        for ty in memory::ALIASING_TYPES {
            let (name, alias) = (type_name(ty), memory::pointee(ty));
            let definition = format!("typedef {name} __attribute__((may_alias)) {alias};");
            self.line(match ty {
                Type::F64 => format!("#ifdef cl_khr_fp64\n{definition}\n#endif"),
                _ => definition,
            });
        }
    }

    /// The space and the name of each arena that exists.
    fn arenas(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let shared = (self.kernel.shared != SharedMemory::Unused).then_some(("local", "shared"));
        shared.into_iter().chain(self.kernel.local_bytes().map(|_| ("private", "frame")))
    }

    fn begin_service(&mut self) {
        let Function { name, parameters, results, .. } = self.function;
        let own = parameters.iter().enumerate().map(|(n, &ty)| format!("{} a{n}", type_name(ty)));
        let arenas = self.arenas().map(|(space, name)| format!("{space} void *{name}"));
        let parameters = own.chain(arenas).collect::<Vec<_>>().join(", ");
        let result = type_name(results[0]);
        self.line(format!("__attribute__((noinline)) {result} {name}({parameters}) {{"));
    }

    fn begin(&mut self, kernel: &Finished) {
        if let Some([x, y, z]) = kernel.local_size {
            self.line(format!("__attribute__((reqd_work_group_size({x}, {y}, {z})))"));
        }
        match kernel.lanes.filter(|_| !self.inline_ptx) {
            None => {}
            Some(1) => self.line("__attribute__((vec_type_hint(float4)))"),
            Some(lanes) => {
                self.line(format!("__attribute__((intel_reqd_sub_group_size({lanes})))"))
            }
        }
        let types = kernel.argument_types.iter().enumerate();
        let mut parameters: Vec<String> =
            types.map(|(index, &ty)| format!("{} a{index}", type_name(ty))).collect();
        let unit = type_name(Type::vector(Type::I64, ARENA_ALIGN as usize / 8));
        if kernel.shared == SharedMemory::Argument {
            parameters.push(format!("local {unit} *shared"));
        }
        parameters.extend((0..kernel.spare_buffers).map(|n| format!("global uchar *spare{n}")));
        self.line(format!("kernel void {ENTRY_POINT}({}) {{", parameters.join(", ")));
        if let SharedMemory::Variable { bytes } = kernel.shared {
            self.line(format!("  local {unit} shared[{}];", bytes.div_ceil(ARENA_ALIGN)));
        }
        if let Some(bytes) = kernel.local_bytes() {
            self.line(format!("  {unit} frame[{}];", bytes.div_ceil(ARENA_ALIGN)));
        }
    }

    fn body(&mut self) -> Result<(), Error> {
        let function = self.function;
        for &value in function.blocks.iter().flat_map(|block| block.phis.iter().chain(&block.body))
        {
            let (name, ty) = (self.name(value), type_name(function[value].ty));
            match function[value].op {
                Op::Phi => self.line(format!("  {ty} {name}, next_{name};")),
                Op::PtrAdd => self.line(format!("  global uchar *{name};")),
                _ if function[value].ty == Type::Void => {}
                _ => self.line(format!("  {ty} {name};")),
            }
        }
        function.block_ids().try_for_each(|block| self.block(block))?;
        self.line("}");
        Ok(())
    }

    fn name(&self, value: Value) -> String {
        match (self.function[value].op, self.function[value].ty) {
            (Op::Constant(bits), Type::Bool) => (bits != 0).to_string(),
            (Op::Constant(bits), Type::F32) => format!("as_float({bits:#x}u)"),
            (Op::Constant(bits), Type::F64) => format!("as_double({bits:#x}ul)"),
            (Op::Constant(bits), Type::I32) => format!("{bits}u"),
            (Op::Constant(bits), ty) => format!("({}){bits}ul", type_name(ty)),
            _ => format!("v{}", value.index()),
        }
    }

    fn block(&mut self, block: Block) -> Result<(), Error> {
        let data = &self.function[block];
        self.line(format!("{block}:;"));
        for &phi in &data.phis {
            self.line(format!("  {0} = next_{0};", self.name(phi)));
        }
        for &value in &data.body {
            match self.instruction(value)? {
                Code::Expression(code) => self.line(format!("  {} = {code};", self.name(value))),
                Code::Statement(code) => self.line(format!("  {code};")),
            }
        }
        self.terminator(block);
        Ok(())
    }

    fn instruction(&self, value: Value) -> Result<Code, Error> {
        let instruction = &self.function[value];
        let mut args: Vec<String> = instruction.args.iter().map(|&arg| self.name(arg)).collect();
        if let Some(access) = self.function[value].op.access() {
            let ty = self.function[self.function[value].args[0]].ty;
            args[0] = memory::address(access, ty, &args[0]);
        }
        let arg_type = |index: usize| self.function[instruction.args[index]].ty;
        let (ty, result) = (instruction.ty, self.name(value));
        Ok(Code::Expression(match instruction.op {
            Op::KernelArgument(index) | Op::Argument(index) => format!("a{index}"),
            Op::RuntimeCall(service) => {
                let all = args.into_iter().chain(self.arenas().map(|(_, name)| name.into()));
                format!("{}({})", service.name(), all.collect::<Vec<_>>().join(", "))
            }
            Op::Unary(Unary::Native(function)) if self.inline_ptx => {
                return Ok(arithmetic::native_in_ptx(function, &result, &args[0]));
            }
            Op::Unary(op) => {
                arithmetic::unary(op, ty, &args[0]).ok_or_else(|| left_over(instruction.op))?
            }
            Op::Binary(op) => return Ok(self.binary(op, ty, &result, &args[0], &args[1])),
            Op::Compare(comparison) => {
                arithmetic::compare(comparison, arg_type(0), &args[0], &args[1])
            }
            Op::Convert(conversion) => {
                return Ok(arithmetic::convert(conversion, arg_type(0), ty, &result, &args[0]));
            }
            Op::Select => format!("{} ? {} : {}", args[0], args[1], args[2]),
            Op::Fma => format!("fma({})", args.join(", ")),
            Op::Flushing(op) if self.inline_ptx => {
                return Ok(arithmetic::flushing_in_ptx(op, &result, &args));
            }
            Op::DotProduct { first_signed, second_signed } if self.inline_ptx => {
                let signed = [first_signed, second_signed];
                return Ok(arithmetic::dot_product_in_ptx(signed, &result, &args));
            }
            Op::BuildVector => format!("({})({})", type_name(ty), args.join(", ")),
            Op::ExtractElement(lane) => format!("{}.s{lane:x}", args[0]),
            Op::PtrAdd => format!("(global uchar *){} + (long){}", args[0], args[1]),
            Op::Load(access) => {
                format!("*{}", memory::pointer(access, &memory::pointee(ty), &args[0]))
            }
            Op::Store(access) => {
                let pointer = memory::pointer(access, &memory::pointee(arg_type(1)), &args[0]);
                return Ok(Code::Statement(format!("*{pointer} = {}", args[1])));
            }
            Op::Atomic(op, access) => return Ok(self.atomic(op, access, ty, &result, &args)),
            Op::Fence { scope, sequential } => return Ok(self.fence(scope, sequential)),
            Op::Group(Group::Reduce(_) | Group::Rearrange(_) | Group::Systolic { .. }) => {
                return Err(left_over(instruction.op));
            }
            Op::Group(op) => return Ok(self.group(op, &result, &args)),
            Op::Warp(op) if self.inline_ptx => {
                return Ok(collective::warp_in_ptx(op, &result, &args));
            }
            Op::Barrier(op) if self.inline_ptx => {
                let is_counted = self.function.as_constant(instruction.args[1]) != Some(0);
                return Ok(collective::barrier_in_ptx(op, is_counted, &result, &args));
            }
            Op::WorkItem(item, axis) => collective::work_item(item, axis),
            Op::Sleep if self.inline_ptx => {
                return Ok(Code::Statement(r#"asm volatile("nanosleep.u32 1;")"#.into()));
            }
            Op::Clock => return Ok(self.clock(&result)),
            op => return Err(left_over(op)),
        }))
    }

    fn terminator(&mut self, block: Block) {
        let function = self.function;
        let mut targets = function[block].terminator.targets();
        targets.sort_unstable();
        targets.dedup();
        for target in targets {
            let Some(edge) =
                function[target].phi_sources.iter().position(|&source| source == block)
            else {
                continue;
            };
            for &phi in &function[target].phis {
                self.line(format!(
                    "  next_{} = {};",
                    self.name(phi),
                    self.name(function[phi].args[edge])
                ));
            }
        }
        self.line(match &function[block].terminator {
            Terminator::Jump(target) => format!("  goto {target};"),
            Terminator::Branch { condition, then, otherwise } => {
                format!("  if ({}) goto {then}; else goto {otherwise};", self.name(*condition))
            }
            Terminator::Switch { selector, cases, default } => {
                let cases: Vec<_> = cases
                    .iter()
                    .map(|(number, to)| format!("case {number}u: goto {to};"))
                    .collect();
                format!(
                    "  switch ({}) {{ {} default: goto {default}; }}",
                    self.name(*selector),
                    cases.join(" ")
                )
            }
            Terminator::Return(values) if !values.is_empty() => {
                format!("  return {};", self.name(values[0]))
            }
            _ => "  return;".into(),
        });
    }
}

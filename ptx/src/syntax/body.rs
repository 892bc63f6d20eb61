//! The statements of a function.

use ptx_ir::Error;
use smallvec::SmallVec;

use super::lexer::Kind;
use super::parser::Parser;
use super::scope::{Meaning, Scopes};
use super::{
    Function, Header, Instruction, Label, LabelUse, Linkage, Locals, Names, Space, Statement, Text,
    opcode,
};
use crate::limits;

/// Calls `each` with the labels and instructions of a function, in order.
pub fn parse_body<'a>(
    text: &'a Text,
    header: &Header,
    function: &Function,
    names: Names,
    mut each: impl FnMut(Statement<'a>),
) -> Result<Locals, Error> {
    let start = function.body.ok_or_else(|| Error::internal("a prototype has no body"))?;
    let mut parser = Parser::new(text, start);
    let lenient = header.may_have_unknown_instructions();
    let mut body = Body { scopes: Scopes::new(text), names, lenient };
    parser.statement = function.position;
    body.read(&mut parser, function, &mut each).map_err(|error| parser.blame(error))?;
    Ok(body.scopes.locals)
}

pub struct Body<'a, 'n> {
    pub scopes: Scopes<'a>,
    pub names: Names<'n>,
    /// The text may use instructions that are newer than those we know.
    lenient: bool,
}

impl<'a> Body<'a, '_> {
    fn read(
        &mut self,
        p: &mut Parser<'a>,
        function: &Function,
        each: &mut dyn FnMut(Statement<'a>),
    ) -> Result<(), Error> {
        for variable in function.signature.results.iter().chain(&function.signature.parameters) {
            self.scopes.declare(variable.clone())?;
        }
        for variable in function.outer_registers.iter() {
            if self.scopes.find(p.text.slice(variable.name)).is_none() {
                self.scopes.declare(variable.clone())?;
            }
        }
        loop {
            p.start_statement();
            if p.token.kind == Kind::Word {
                let word = p.advance();
                if !p.eat(b':') {
                    each(Statement::Instruction(self.instruction(p, None, word)?));
                } else if let Some(label) = self.label(p, word)? {
                    each(label);
                }
            } else if p.eat(b'@') {
                let guard = self.guard(p)?;
                let opcode = p.take(Kind::Word, "an instruction")?;
                each(Statement::Instruction(self.instruction(p, Some(guard), opcode)?));
            } else if p.eat_dotted("pragma") {
                if p.pragmas()?.contains(&"\"nounroll\"") {
                    each(Statement::NoUnroll);
                }
            } else if p.eat(b'{') {
                self.scopes.open()?;
            } else if p.eat(b'}') {
                self.scopes.close()?;
                if self.scopes.depth() == 0 {
                    return Ok(());
                }
            } else if !p.skip_annotation()? && !p.eat(b';') {
                self.declaration(p, function)?;
            }
        }
    }

    fn declaration(&mut self, p: &mut Parser<'a>, function: &Function) -> Result<(), Error> {
        let linkage = p.linkage();
        if !p.at_declaration() {
            return Err(p.expected("an instruction or a declaration"));
        }
        for mut variable in p.declaration()? {
            let formals = &function.signature.parameters;
            if formals.binary_search_by_key(&variable.name.start, |it| it.name.start).is_ok() {
                // Old PTX declares a kernel's parameters here, and they are bound already.
            } else if linkage == Linkage::Extern && variable.space != Space::Shared {
                self.module_symbol(p.text.slice(variable.name))?;
            } else if matches!(variable.space, Space::Global | Space::Constant) {
                let symbol = (self.names)(&variable.inner_name(p.text));
                let symbol = symbol.filter(|_| variable.range.is_none()).ok_or_else(|| {
                    Error::unsupported("this form of variable is not supported inside a function")
                })?;
                self.scopes.bind(&variable, Meaning::Inner(symbol))?;
            } else {
                if linkage == Linkage::Extern {
                    // An array with no length is what stands for dynamic shared memory.
                    variable.dimensions = SmallVec::from_buf([0]);
                }
                self.scopes.declare(variable)?;
            }
        }
        Ok(())
    }

    /// What follows `name:`. Returns a statement if the label is a place in the code.
    fn label(&mut self, p: &mut Parser<'a>, name: &'a str) -> Result<Option<Statement<'a>>, Error> {
        let label = if p.eat_dotted("callprototype") {
            let (_, signature) = p.signature()?;
            while p.skip_tuning()? {}
            p.expect(b';')?;
            Label::Prototype(Box::new(signature))
        } else if p.eat_dotted("branchtargets") {
            let mut targets = Vec::new();
            p.list_until(b';', |p| self.branch_targets(p, &mut targets))?;
            Label::BranchTargets(targets.into())
        } else if p.eat_dotted("calltargets") {
            let target = |p: &mut Parser| self.module_symbol(p.take(Kind::Word, "a name")?);
            Label::CallTargets(p.list_until(b';', target)?.into())
        } else {
            return Ok(Some(Statement::Label(self.scopes.define_label(name, Label::Code)?)));
        };
        self.scopes.define_label(name, label)?;
        Ok(None)
    }

    /// `name`, or `name<N>` for N labels.
    fn branch_targets(&mut self, p: &mut Parser<'a>, all: &mut Vec<LabelUse>) -> Result<(), Error> {
        let name = p.take(Kind::Word, "a label")?;
        if !p.eat(b'<') {
            all.push(self.scopes.mention_label(name.into(), p.statement));
            return Ok(());
        }
        let count = p.count()?;
        // Each label has to be written out somewhere, which keeps the work linear in the text.
        let mentions = count.saturating_add(self.scopes.locals.targets.len() as u64);
        if mentions.saturating_mul(name.len() as u64 + 2) > p.text.contents.len() as u64 {
            return Err(Error::invalid("the range names more labels than the text holds"));
        }
        for index in 0..count {
            all.push(self.scopes.mention_label(format!("{name}{index}").into(), p.statement));
        }
        p.expect(b'>')
    }

    fn instruction(
        &mut self,
        p: &mut Parser<'a>,
        guard: Option<super::Operand<'a>>,
        opcode: &'a str,
    ) -> Result<Instruction<'a>, Error> {
        let counts = opcode::operand_counts(opcode);
        if counts.is_none() && !self.lenient {
            return Err(Error::invalid(format!("unknown instruction `{opcode}`")));
        }
        let mut modifiers = Vec::new();
        while let Some(modifier) = p.dotted() {
            modifiers.push(modifier);
            limits::check(modifiers.len() as u64, limits::MODIFIERS, "modifiers")?;
            p.advance();
        }
        let operands = self.operands(p, opcode)?;
        if counts.is_some_and(|counts| !counts.contains(&operands.len())) && !self.lenient {
            let found = operands.len();
            return Err(Error::invalid(format!("no form of `{opcode}` has {found} operands")));
        }
        Ok(Instruction { position: p.statement, guard, opcode, modifiers, operands })
    }
}

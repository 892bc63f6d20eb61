//! The operands of an instruction.

use ptx_ir::Error;

use super::body::Body;
use super::lexer::Kind;
use super::parser::Parser;
use super::scope::Meaning;
use super::{Operand, Space, Symbol, SymbolId, opcode};

impl<'a> Body<'a, '_> {
    /// The operands of `opcode`, and the semicolon.
    pub fn operands(
        &mut self,
        p: &mut Parser<'a>,
        opcode: &str,
    ) -> Result<Vec<Operand<'a>>, Error> {
        let mut plain = 0;
        p.list_until(b';', |p| {
            if opcode == "call" && p.eat(b'(') {
                return p.list_until(b')', |p| self.operand(p)).map(Operand::List);
            }
            plain += 1;
            let is_label = match (opcode, plain) {
                ("bra", 1) | ("brx", 2) => true,
                ("call", 2) => (self.names)(p.current()).is_none() && !self.is_local(p.current()),
                _ => false,
            };
            if is_label {
                let name = p.take(Kind::Word, "a label")?;
                return Ok(Operand::Label(self.scopes.mention_label(name.into(), p.statement)));
            }
            let first = self.operand(p)?;
            Ok(if p.eat(b'|') { Operand::Pair(Box::new([first, self.operand(p)?])) } else { first })
        })
    }

    fn is_local(&self, name: &str) -> bool {
        self.scopes.find(name).is_some()
    }

    /// What follows `@`.
    pub fn guard(&mut self, p: &mut Parser<'a>) -> Result<Operand<'a>, Error> {
        let negated = p.eat(b'!');
        let predicate = self.named(p)?;
        Ok(if negated { Operand::Not(Box::new(predicate)) } else { predicate })
    }

    fn operand(&mut self, p: &mut Parser<'a>) -> Result<Operand<'a>, Error> {
        match p.token.kind {
            Kind::Word if p.current() != "WARP_SZ" => {
                let named = self.named(p)?;
                self.indexed(p, named)
            }
            Kind::Mark(b'[') => {
                let parts = self.bracketed(p, b']')?;
                p.eat_dotted("unified");
                Ok(Operand::Address(parts))
            }
            Kind::Mark(b'{') => self.bracketed(p, b'}').map(Operand::Vector),
            Kind::Mark(mark @ (b'!' | b'-')) if Self::name_follows(p) => {
                p.advance();
                let inner = Box::new(self.named(p)?);
                Ok(if mark == b'!' { Operand::Not(inner) } else { Operand::Minus(inner) })
            }
            Kind::Word | Kind::Number | Kind::Mark(b'+' | b'-' | b'!' | b'~' | b'(') => {
                p.constant().map(Operand::Constant)
            }
            _ => Err(p.expected("an operand")),
        }
    }

    fn name_follows(p: &Parser) -> bool {
        let next = p.following();
        next.kind == Kind::Word && p.text.slice(next.span) != "WARP_SZ"
    }

    fn bracketed(&mut self, p: &mut Parser<'a>, end: u8) -> Result<Vec<Operand<'a>>, Error> {
        p.advance();
        let parts = p.nested(|p| p.list(|p| self.operand(p)))?;
        p.expect(end)?;
        Ok(parts)
    }

    /// Adds any `[index]` and `+offset` to a name.
    fn indexed(&mut self, p: &mut Parser<'a>, mut base: Operand<'a>) -> Result<Operand<'a>, Error> {
        if let Operand::Symbol(array) = base
            && p.eat(b'[')
        {
            base = Operand::Element(array, Box::new(p.nested(|p| self.operand(p))?));
            p.expect(b']')?;
        }
        Ok(match p.displacement()? {
            0 => base,
            offset => Operand::Offset(Box::new(base), offset),
        })
    }

    fn named(&mut self, p: &mut Parser<'a>) -> Result<Operand<'a>, Error> {
        let name = p.take(Kind::Word, "a name")?;
        let mut selector = || p.dotted().inspect(|_| _ = p.advance());
        let symbol = match self.scopes.find(name) {
            Some(Meaning::Local(local)) => match self.scopes.locals.variable(local).space {
                Space::Register => return Ok(Operand::Register(local, selector())),
                _ => Symbol::Local(local),
            },
            Some(Meaning::Inner(symbol)) => Symbol::Module(symbol),
            None if name == "_" => return Ok(Operand::Sink),
            None => match name.strip_prefix('%').filter(|name| opcode::is_special_register(name)) {
                Some(special) => return Ok(Operand::Special(special, selector())),
                None => Symbol::Module(self.module_symbol(name)?),
            },
        };
        Ok(Operand::Symbol(symbol))
    }

    pub fn module_symbol(&self, name: &str) -> Result<SymbolId, Error> {
        (self.names)(name).ok_or_else(|| Error::invalid(format!("`{name}` is not declared")))
    }
}

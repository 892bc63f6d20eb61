//! Variable declarations and parameter lists.

use ptx_ir::Error;
use smallvec::SmallVec;

use super::lexer::Kind;
use super::parser::Parser;
use super::{Opaque, Signature, Space, Type, Variable};
use crate::limits;

impl Parser<'_> {
    pub fn at_declaration(&self) -> bool {
        self.dotted().is_some_and(|word| {
            Space::named(word).is_some() || matches!(word, "tex" | "align" | "attribute")
        })
    }

    /// `.reg .b32 a, b<4>;`
    pub fn declaration(&mut self) -> Result<Vec<Variable>, Error> {
        let common = self.qualifiers()?;
        let variables = self.list(|p| {
            let mut variable = p.declarator(common.clone())?;
            if p.eat(b'=') {
                p.skip_initialiser(&mut variable)?;
            }
            limits::check(variable.bytes(), limits::SEGMENT_BYTES, "bytes in one variable")?;
            Ok(variable)
        })?;
        self.expect(b';')?;
        Ok(variables)
    }

    /// `(results) name (parameters)`, where either list may be missing.
    pub fn signature(&mut self) -> Result<(super::Span, Signature), Error> {
        let results = self.parameters()?;
        let name = self.name()?;
        Ok((name, Signature { results, parameters: self.parameters()? }))
    }

    fn parameters(&mut self) -> Result<Vec<Variable>, Error> {
        if !self.eat(b'(') {
            return Ok(Vec::new());
        }
        self.list_until(b')', |p| {
            let common = p.qualifiers()?;
            if !matches!(common.space, Space::Register | Space::Parameter) {
                return Err(Error::invalid("a parameter must be `.param` or `.reg`"));
            }
            let variable = p.declarator(common)?;
            limits::check(variable.bytes(), limits::PARAMETER_BYTES, "bytes of parameters")?;
            Ok(variable)
        })
    }

    /// The directives before a variable's name, in any order.
    fn qualifiers(&mut self) -> Result<Variable, Error> {
        let position = self.token.position();
        let (mut space, mut ty, mut opaque) = (None, None, None);
        let (mut lanes, mut align, mut managed) = (1, 1, false);
        // After `.ptr`, the space and the alignment describe what the parameter points to.
        let mut pointer = false;
        while let Some(word) = self.dotted() {
            self.advance();
            match word {
                "ptr" => pointer = true,
                "align" if pointer => drop(self.alignment()?),
                "align" => align = self.alignment()?,
                "attribute" => managed |= self.attributes()?,
                "v2" => lanes = 2,
                "v4" => lanes = 4,
                "v8" => lanes = 8,
                "tex" => (space, opaque) = (Some(Space::Global), Some(Opaque::Texture)),
                "texref" => opaque = Some(Opaque::Texture),
                "samplerref" => opaque = Some(Opaque::Sampler),
                "surfref" => opaque = Some(Opaque::Surface),
                _ if pointer && Space::named(word).is_some() => {}
                _ if space.is_none() && Space::named(word).is_some() => space = Space::named(word),
                _ if ty.is_none() && Type::named(word).is_some() => ty = Type::named(word),
                _ => return Err(Error::invalid(format!("unexpected `.{word}` in a declaration"))),
            }
        }
        let space = space.ok_or_else(|| self.expected("a state space"))?;
        let ty = opaque.map(|_| Type::U64).or(ty).ok_or_else(|| self.expected("a type"))?;
        if ty == Type::Pred && space != Space::Register {
            return Err(Error::invalid("only a register can be a predicate"));
        }
        Ok(Variable {
            name: self.token.span,
            position,
            space,
            ty,
            lanes,
            align: align.max(ty.bytes() * u32::from(lanes)),
            dimensions: SmallVec::new(),
            range: None,
            member: None,
            has_initial_state: false,
            managed,
            opaque,
            initialiser: None,
        })
    }

    fn alignment(&mut self) -> Result<u32, Error> {
        let align = self.count()?;
        if !align.is_power_of_two() {
            return Err(Error::invalid("an alignment must be a power of two"));
        }
        limits::check(align, limits::ALIGNMENT, "bytes of alignment")?;
        Ok(align as u32)
    }

    /// The list after `.attribute`. Returns whether it has `.managed`.
    pub fn attributes(&mut self) -> Result<bool, Error> {
        self.expect(b'(')?;
        let attributes = self.list_until(b')', |p| {
            let name = p.take(Kind::Dotted, "an attribute")?;
            if p.eat(b'(') {
                p.list_until(b')', Self::integer)?;
            }
            Ok(name)
        })?;
        Ok(attributes.contains(&".managed"))
    }

    /// A name with its range or its dimensions.
    fn declarator(&mut self, mut variable: Variable) -> Result<Variable, Error> {
        variable.name = self.name()?;
        if self.eat(b'<') {
            let count = u32::try_from(self.count()?);
            variable.range = Some(count.map_err(|_| Error::invalid("the range is too long"))?);
            self.expect(b'>')?;
        }
        while self.eat(b'[') {
            let length = if self.at(b']') { 0 } else { self.integer()? };
            if length == 0 && !variable.dimensions.is_empty() {
                return Err(Error::invalid("only an array's first dimension may be left out"));
            }
            variable.dimensions.push(length);
            limits::check(variable.dimensions.len() as u64, limits::DIMENSIONS, "dimensions")?;
            self.expect(b']')?;
        }
        if variable.space == Space::Register && !variable.dimensions.is_empty() {
            return Err(Error::invalid("a register cannot be an array"));
        }
        Ok(variable)
    }
}

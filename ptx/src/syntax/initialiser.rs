//! The initial values of variables.

use ptx_ir::Error;

use super::lexer::Kind;
use super::parser::Parser;
use super::{Constant, Space, Text, Variable};

/// One scalar of an initialiser.
#[derive(Clone, Copy, Debug)]
pub enum Element<'a> {
    Constant(Constant),
    /// The bits under `mask` of a symbol's address plus `offset`, shifted down.
    Address {
        name: &'a str,
        generic: bool,
        offset: i64,
        mask: u64,
    },
}

/// Calls `each` with every scalar and its index in the variable, in rising order.
pub fn parse_initialiser<'a>(
    text: &'a Text,
    variable: &Variable,
    mut each: impl FnMut(u64, Element<'a>) -> Result<(), Error>,
) -> Result<(), Error> {
    let Some(start) = variable.initialiser else { return Ok(()) };
    let result = Parser::new(text, start).initialiser(&shape(variable), 0, &mut each);
    result.map(drop).map_err(|error| text.blame(variable.position, error))
}

/// A variable's dimensions, with a vector's length as the last.
fn shape(variable: &Variable) -> Vec<u64> {
    let lanes = (variable.lanes > 1).then_some(variable.lanes.into());
    variable.dimensions.iter().copied().chain(lanes).collect()
}

type Each<'e, 'a> = &'e mut dyn FnMut(u64, Element<'a>) -> Result<(), Error>;

impl<'a> Parser<'a> {
    /// Notes where the initialiser starts, and takes from it an array's missing length.
    pub fn skip_initialiser(&mut self, variable: &mut Variable) -> Result<(), Error> {
        if !matches!(variable.space, Space::Global | Space::Constant) {
            return Err(Error::invalid("only `.global` and `.const` variables take initialisers"));
        }
        if variable.opaque.is_some() {
            variable.has_initial_state = true;
            return self.skip_block(|_| Ok(()));
        }
        variable.initialiser = Some(self.token.position());
        let mut shape = shape(variable);
        if shape.first() == Some(&0) {
            shape[0] = u64::MAX;
            variable.dimensions[0] = self.initialiser(&shape, 0, &mut |_, _| Ok(()))?;
        } else if self.at(b'{') {
            self.skip_block(|_| Ok(()))?;
        } else {
            self.element()?;
        }
        Ok(())
    }

    /// Reads a value of this shape whose first scalar has the index `first`. Returns how much of
    /// the outermost dimension it covers.
    fn initialiser(&mut self, shape: &[u64], first: u64, each: Each<'_, 'a>) -> Result<u64, Error> {
        let Some((&length, inner)) = shape.split_first() else {
            let braced = self.eat(b'{');
            each(first, self.element()?)?;
            return if braced { self.expect(b'}').map(|()| 1) } else { Ok(1) };
        };
        let stride = inner.iter().fold(1, |size: u64, &n| size.saturating_mul(n));
        let mut scalars = 0u64;
        self.expect(b'{')?;
        while !self.eat(b'}') {
            // Without inner braces, scalars fill the rows one after another.
            let row = self.at(b'{');
            if row {
                scalars = scalars.div_ceil(stride).saturating_mul(stride);
            }
            if scalars / stride >= length {
                return Err(Error::invalid("the initialiser is longer than the variable"));
            }
            self.initialiser(if row { inner } else { &[] }, first.saturating_add(scalars), each)?;
            scalars = scalars.saturating_add(if row { stride } else { 1 });
            if !self.at(b'}') {
                self.expect(b',')?;
            }
        }
        Ok(scalars.div_ceil(stride))
    }

    fn element(&mut self) -> Result<Element<'a>, Error> {
        if self.token.kind != Kind::Number || self.following().kind != Kind::Mark(b'(') {
            return self.masked_element(u64::MAX);
        }
        let mask = self.count()?;
        self.expect(b'(')?;
        let element = self.masked_element(mask)?;
        self.expect(b')')?;
        Ok(element)
    }

    fn masked_element(&mut self, mask: u64) -> Result<Element<'a>, Error> {
        if mask == 0 {
            return Err(Error::invalid("the mask selects nothing"));
        }
        if self.token.kind != Kind::Word || self.current() == "WARP_SZ" {
            return Ok(Element::Constant(match mask {
                u64::MAX => self.constant()?,
                _ => Constant::Unsigned((self.integer()? & mask) >> mask.trailing_zeros()),
            }));
        }
        let mut name = self.advance();
        let mut offset = 0;
        let generic = name == "generic" && self.eat(b'(');
        if generic {
            name = self.take(Kind::Word, "a name")?;
            offset = self.displacement()?;
            self.expect(b')')?;
        }
        let offset = offset.wrapping_add(self.displacement()?);
        Ok(Element::Address { name, generic, offset, mask })
    }
}

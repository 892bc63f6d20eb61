//! Literals and constant expressions, evaluated as they are read.

use ptx_ir::Error;

use super::lexer::Kind;
use super::parser::Parser;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Signed(i64),
    Unsigned(u64),
    /// A `0f` literal, which keeps its exact bits.
    Single(u32),
    Double(f64),
}

use Constant::{Double, Signed, Single, Unsigned};

impl Constant {
    pub fn integer(self) -> Option<u64> {
        match self {
            Signed(value) => Some(value as u64),
            Unsigned(value) => Some(value),
            Single(_) | Double(_) => None,
        }
    }

    pub fn double(self) -> f64 {
        match self {
            Signed(value) => value as f64,
            Unsigned(value) => value as f64,
            Single(bits) => f32::from_bits(bits).into(),
            Double(value) => value,
        }
    }

    /// The bits of this constant where a value of type `ty` is wanted.
    pub fn bits(self, ty: super::Type) -> Result<u64, Error> {
        use super::Type::{B32, B64, F32, F64, Pred};
        let bits = match (self, ty) {
            (Single(bits), F32 | B32 | B64) => bits.into(),
            // `ptxas` does not convert it.
            (Single(bits), F64) => bits.into(),
            (Double(_), B32) | (_, F32) => (self.double() as f32).to_bits().into(),
            (Double(_), B64) | (_, F64) => self.double().to_bits(),
            (Signed(_) | Unsigned(_), Pred) => (self.integer() != Some(0)).into(),
            (Signed(value), _) if !ty.is_float() => value as u64,
            (Unsigned(value), _) if !ty.is_float() => value,
            _ => return Err(Error::invalid(format!("this constant cannot have the type {ty}"))),
        };
        Ok(if ty.bits() < 64 { bits & ((1 << ty.bits()) - 1) } else { bits })
    }

    fn whole(self) -> Result<u64, Error> {
        self.integer().ok_or_else(|| Error::invalid("expected an integer, found a fraction"))
    }

    fn truth(value: bool) -> Self {
        Signed(value.into())
    }

    fn with_sign(value: u64, unsigned: bool) -> Self {
        if unsigned { Unsigned(value) } else { Signed(value as i64) }
    }

    fn is_unsigned(self) -> bool {
        matches!(self, Unsigned(_))
    }
}

fn literal(text: &str) -> Option<Constant> {
    let integer = |digits: &str, radix| {
        let bare = digits.strip_suffix(['U', 'u']);
        let value = u64::from_str_radix(bare.unwrap_or(digits), radix).ok()?;
        Some(Constant::with_sign(value, bare.is_some() || value > i64::MAX as u64))
    };
    match text.as_bytes() {
        [b'0', b'f' | b'F', digits @ ..] if digits.len() == 8 => {
            u32::from_str_radix(&text[2..], 16).ok().map(Single)
        }
        [b'0', b'd' | b'D', digits @ ..] if digits.len() == 16 => {
            u64::from_str_radix(&text[2..], 16).ok().map(|bits| Double(f64::from_bits(bits)))
        }
        [b'0', b'x' | b'X', ..] => integer(&text[2..], 16),
        [b'0', b'b' | b'B', ..] => integer(&text[2..], 2),
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(Double),
        [b'0', ..] => integer(text, 8),
        _ => integer(text, 10),
    }
}

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | ">" | "<=" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => return None,
    })
}

fn compare<T: PartialOrd>(operator: &str, a: T, b: T) -> Option<Constant> {
    Some(Constant::truth(match operator {
        "==" => a == b,
        "!=" => a != b,
        "<" => a < b,
        ">" => a > b,
        "<=" => a <= b,
        ">=" => a >= b,
        _ => return None,
    }))
}

fn apply(operator: &str, left: Constant, right: Constant) -> Result<Constant, Error> {
    let (Some(a), Some(b)) = (left.integer(), right.integer()) else {
        let (a, b) = (left.double(), right.double());
        return match operator {
            "+" => Ok(Double(a + b)),
            "-" => Ok(Double(a - b)),
            "*" => Ok(Double(a * b)),
            "/" => Ok(Double(a / b)),
            _ => compare(operator, a, b)
                .ok_or_else(|| Error::invalid(format!("`{operator}` takes integers"))),
        };
    };
    let unsigned = left.is_unsigned() || right.is_unsigned();
    let usual = |value| Constant::with_sign(value, unsigned);
    let count = (b & 63) as u32;
    Ok(match operator {
        "/" | "%" if b == 0 => return Err(Error::invalid("division by zero in a constant")),
        "+" => usual(a.wrapping_add(b)),
        "-" => usual(a.wrapping_sub(b)),
        "*" => usual(a.wrapping_mul(b)),
        "/" if unsigned => Unsigned(a / b),
        "/" => Signed((a as i64).wrapping_div(b as i64)),
        "%" => Signed((a % b) as i64),
        "<<" => Constant::with_sign(a << count, left.is_unsigned()),
        ">>" if left.is_unsigned() => Unsigned(a >> count),
        ">>" => Signed(a as i64 >> count),
        "&" => usual(a & b),
        "|" => usual(a | b),
        "^" => usual(a ^ b),
        "&&" => Constant::truth(a != 0 && b != 0),
        "||" => Constant::truth(a != 0 || b != 0),
        _ => {
            let wide = |value| if unsigned { value as i128 } else { value as i64 as i128 };
            compare(operator, wide(a), wide(b))
                .ok_or_else(|| Error::internal("no such operator"))?
        }
    })
}

impl Parser<'_> {
    pub fn number(&mut self) -> Result<Constant, Error> {
        let value = (self.token.kind == Kind::Number).then(|| literal(self.current())).flatten();
        let value = value.ok_or_else(|| self.expected("a number"))?;
        self.advance();
        Ok(value)
    }

    /// An integer literal, with no operators.
    pub fn count(&mut self) -> Result<u64, Error> {
        self.number()?.whole()
    }

    pub fn integer(&mut self) -> Result<u64, Error> {
        self.constant()?.whole()
    }

    /// The `+ 4` or `- 4` after a name, or 0.
    pub fn displacement(&mut self) -> Result<i64, Error> {
        Ok(if self.at(b'+') || self.at(b'-') { self.integer()? as i64 } else { 0 })
    }

    pub fn constant(&mut self) -> Result<Constant, Error> {
        let condition = self.binary(1)?;
        if !self.eat(b'?') {
            return Ok(condition);
        }
        let first = self.nested(Self::constant)?;
        self.expect(b':')?;
        let second = self.nested(Self::constant)?;
        let chosen = if condition.whole()? != 0 { first } else { second };
        Ok(match chosen {
            Signed(value) if first.is_unsigned() || second.is_unsigned() => Unsigned(value as u64),
            _ => chosen,
        })
    }

    fn binary(&mut self, weakest: u8) -> Result<Constant, Error> {
        let mut left = self.unary()?;
        while let Some(strength) = precedence(self.current()).filter(|&s| s >= weakest) {
            let operator = self.advance();
            let right = self.nested(|p| p.binary(strength + 1))?;
            left = apply(operator, left, right)?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Constant, Error> {
        if self.current() == "WARP_SZ" {
            self.advance();
            return Ok(Signed(32));
        }
        let Kind::Mark(mark @ (b'+' | b'-' | b'!' | b'~' | b'(')) = self.token.kind else {
            return self.number();
        };
        self.advance();
        if mark == b'(' {
            return self.nested(Self::bracketed);
        }
        Ok(match (mark, self.nested(Self::unary)?) {
            (b'+', value) => value,
            (b'-', Signed(value)) => Signed(value.wrapping_neg()),
            (b'-', Unsigned(value)) => Unsigned(value.wrapping_neg()),
            (b'-', Single(bits)) => Single(bits ^ (1 << 31)),
            (b'-', Double(value)) => Double(-value),
            (b'!', value) => Constant::truth(value.whole()? == 0),
            (_, value) => Unsigned(!value.whole()?),
        })
    }

    /// What follows `(`: a cast or an expression.
    fn bracketed(&mut self) -> Result<Constant, Error> {
        let unsigned = self.eat_dotted("u64");
        if unsigned || self.eat_dotted("s64") {
            self.expect(b')')?;
            return Ok(Constant::with_sign(self.unary()?.whole()?, unsigned));
        }
        let value = self.constant()?;
        self.expect(b')')?;
        Ok(value)
    }
}

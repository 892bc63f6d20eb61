//! The cursor that every grammar rule reads from.

use ptx_ir::Error;

use super::lexer::{Kind, Lexer, Token};
use super::{Position, Span, Text};
use crate::limits;

pub struct Parser<'a> {
    pub text: &'a Text,
    pub lexer: Lexer<'a>,
    pub token: Token,
    /// The start of the statement being read.
    pub statement: Position,
    depth: u64,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a Text, start: Position) -> Self {
        let mut lexer = Lexer::new(&text.contents, start);
        let token = lexer.next();
        Self { text, lexer, token, statement: token.position(), depth: 0 }
    }

    pub fn start_statement(&mut self) {
        self.statement = self.token.position();
    }

    /// The text of the current token.
    pub fn current(&self) -> &'a str {
        self.text.slice(self.token.span)
    }

    /// Moves on, and returns the text of the token that was current.
    pub fn advance(&mut self) -> &'a str {
        let text = self.current();
        self.token = self.lexer.next();
        text
    }

    pub fn following(&self) -> Token {
        self.lexer.clone().next()
    }

    pub fn at(&self, mark: u8) -> bool {
        self.token.kind == Kind::Mark(mark)
    }

    pub fn eat(&mut self, mark: u8) -> bool {
        let found = self.at(mark);
        if found {
            self.token = self.lexer.next();
        }
        found
    }

    pub fn expect(&mut self, mark: u8) -> Result<(), Error> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{}`", mark as char))) }
    }

    /// The current directive or modifier, without its dot.
    pub fn dotted(&self) -> Option<&'a str> {
        (self.token.kind == Kind::Dotted).then(|| &self.current()[1..])
    }

    pub fn eat_dotted(&mut self, name: &str) -> bool {
        let found = self.dotted() == Some(name);
        if found {
            self.advance();
        }
        found
    }

    pub fn take(&mut self, kind: Kind, what: &str) -> Result<&'a str, Error> {
        if self.token.kind == kind { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    pub fn name(&mut self) -> Result<Span, Error> {
        let span = self.token.span;
        self.take(Kind::Word, "a name").map(|_| span)
    }

    /// One or more items with commas between.
    pub fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut items = vec![item(self)?];
        while self.eat(b',') {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items with commas between, and then the mark `end`.
    pub fn list_until<T>(
        &mut self,
        end: u8,
        item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let items = if self.at(end) { Vec::new() } else { self.list(item)? };
        self.expect(end)?;
        Ok(items)
    }

    /// Every rule that recurses goes through here, which bounds the stack.
    pub fn nested<T>(
        &mut self,
        rule: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.depth += 1;
        limits::check(self.depth, limits::EXPRESSION_DEPTH, "levels of nesting in an expression")?;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    pub fn expected(&self, what: &str) -> Error {
        let token: String = self.current().chars().take(40).collect();
        let found = match self.token.kind {
            Kind::End => "the end of the text".into(),
            Kind::Bad if token.starts_with("/*") => "a comment that never ends".into(),
            Kind::Bad if token.starts_with('"') => "a string that never ends".into(),
            _ => format!("`{}`", token.escape_debug()),
        };
        Error::invalid(format!("expected {what}, found {found}"))
    }

    /// Blames the current statement.
    pub fn blame(&self, error: Error) -> Error {
        self.text.blame(self.statement, error)
    }

    /// What follows `.pragma`, each in its quotes.
    pub fn pragmas(&mut self) -> Result<Vec<&'a str>, Error> {
        self.list_until(b';', |p| p.take(Kind::String, "a string"))
    }

    /// Skips a directive that has no bearing on what a kernel computes. False at any other.
    pub fn skip_annotation(&mut self) -> Result<bool, Error> {
        if self.token.kind == Kind::Operator && self.current() == "@@" {
            self.lexer.skip_line();
            self.advance();
        } else if self.eat_dotted("loc") {
            self.source_position()?;
        } else if self.eat_dotted("file") {
            self.number()?;
            self.take(Kind::String, "a file name")?;
            while self.token.kind == Kind::String {
                self.advance();
            }
            while self.eat(b',') {
                self.number()?;
            }
        } else if self.eat_dotted("pragma") {
            self.pragmas()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn source_position(&mut self) -> Result<(), Error> {
        loop {
            while self.token.kind == Kind::Number {
                self.advance();
            }
            if !self.eat(b',') {
                return Ok(());
            }
            if self.take(Kind::Word, "an attribute of `.loc`")? == "function_name" {
                self.advance();
                self.eat(b'+');
            }
        }
    }
}

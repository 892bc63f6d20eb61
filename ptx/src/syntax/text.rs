//! The text of a unit, and places in it.

use std::borrow::Cow;
use std::ffi::CStr;

use ptx_ir::{Error, Location};

use crate::limits;

/// The most characters of a statement that an error quotes.
const QUOTED_CHARACTERS: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub offset: u32,
    /// Counted from 1.
    pub line: u32,
}

/// A range of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

pub struct Text {
    pub name: String,
    pub contents: Cow<'static, str>,
}

impl Text {
    /// The text ends at its first NUL. Comments and strings may be in any ASCII-based encoding.
    pub fn new(name: String, mut bytes: Vec<u8>) -> Result<Self, Error> {
        if let Ok(string) = CStr::from_bytes_until_nul(&bytes) {
            bytes.truncate(string.count_bytes());
        }
        limits::check(bytes.len() as u64, limits::UNIT_BYTES, "bytes of PTX in one unit")?;
        let contents = encoding_rs::UTF_8.decode_with_bom_removal(&bytes).0.into_owned();
        Ok(Self { name, contents: contents.into() })
    }

    pub fn slice(&self, span: Span) -> &str {
        &self.contents[span.start as usize..span.end as usize]
    }

    /// Quotes the statement that starts at `position`.
    pub fn location(&self, position: Position) -> Location {
        let rest = self.contents.get(position.offset as usize..).unwrap_or_default();
        let statement: String = rest.chars().take(16 * QUOTED_CHARACTERS).collect();
        let statement = statement.split_inclusive(';').next().unwrap_or_default();
        let lines = statement.lines().map(|line| line.split("//").next().unwrap_or_default());
        let words: Vec<&str> = lines.flat_map(str::split_whitespace).collect();
        let mut text = words.join(" ").replace(char::is_control, "?");
        if let Some((end, _)) = text.char_indices().nth(QUOTED_CHARACTERS) {
            text.replace_range(end.., "...");
        }
        Location { unit: self.name.clone(), line: position.line, text }
    }

    /// Blames the statement at `position` for an error that has no location yet.
    pub fn blame(&self, position: Position, error: Error) -> Error {
        error.at(|| self.location(position))
    }
}

//! Builds the lines of a trace.

use std::io::Write;

use crate::value::Value;

#[derive(Default)]
pub struct Line(pub Vec<u8>);

impl Line {
    #[inline(always)]
    pub fn put(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.put(itoa::Buffer::new().format(number))
    }

    /// Writes `number / 10^places`, with exactly that many decimal places.
    pub fn fraction(&mut self, number: u64, places: u32) -> &mut Self {
        let unit = 10_u64.pow(places);
        // The added unit makes the leading zeros show.
        let mut buffer = itoa::Buffer::new();
        self.number(number / unit).put(".").put(&buffer.format(number % unit + unit)[1..])
    }

    pub fn quoted(&mut self, text: &str) -> &mut Self {
        // A vector takes any write.
        let _ = serde_json::to_writer(&mut self.0, text);
        self
    }

    /// Writes a value here as text, and to `json`.
    pub fn value(&mut self, json: &mut Self, value: Value) {
        let start = self.0.len();
        // The API's structures have no strings in them, so nothing but text needs escaping.
        let needs_quotes = matches!(value, Value::Name(_) | Value::Address(_) | Value::Other(_));
        match value {
            Value::Name(name) => _ = self.put(name),
            Value::Text(text) => _ = self.quoted(&text.to_string_lossy()),
            Value::Other(other) => _ = write!(self.0, "{other:?}"),
            Value::Signed(number) => _ = self.number(number),
            Value::Unsigned(number) => _ = self.number(number),
            Value::Address(address) => _ = write!(self.0, "{address:#x}"),
        }
        let quote = if needs_quotes { "\"" } else { "" };
        json.put(quote).0.extend_from_slice(&self.0[start..]);
        json.put(quote);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fraction_keeps_its_zeros() {
        assert_eq!(Line::default().fraction(40, 3).put(" ").fraction(1205, 1).0, b"0.040 120.5");
    }
}

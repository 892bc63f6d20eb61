//! Why a module or a kernel could not be translated.

use std::fmt;

/// Whose fault an [`Error`] is. The driver maps each kind to its own `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is not legal PTX.
    Invalid,
    /// The `.version` is newer than any we know.
    Version,
    /// A symbol is missing or defined twice.
    Link,
    /// Legal PTX that we do not translate, or not for this device.
    Unsupported,
    /// The input is past one of the stated limits.
    Limit,
    /// A fault of the translator itself.
    Internal,
}

/// A line of PTX text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The name of the unit that holds the line.
    pub unit: String,
    /// Counted from 1.
    pub line: u32,
    /// The statement on that line, shortened if it is very long.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub location: Option<Box<Location>>,
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), location: None }
    }

    #[doc(hidden)]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    #[doc(hidden)]
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    #[doc(hidden)]
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    /// Adds a location, unless the error already has a more precise one.
    #[doc(hidden)]
    pub fn at(mut self, location: impl FnOnce() -> Location) -> Self {
        self.location.get_or_insert_with(|| Box::new(location()));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{}:{}: ", location.unit, location.line)?;
        }
        if self.kind == ErrorKind::Internal {
            write!(f, "internal translator error: ")?;
        }
        write!(f, "{}", self.message)?;
        match &self.location {
            Some(location) if !location.text.is_empty() => write!(f, ", in `{}`", location.text),
            _ => Ok(()),
        }
    }
}

//! Why a call failed, in terms that each library turns into its own status.

use std::borrow::Cow;

use ext::cuda::*;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The driver cannot start.
    NoDriver,
    BadHandle,
    InvalidValue,
    NotSupported,
    OutOfMemory,
    ExecutionFailed,
    Internal,
    /// One that only this library has.
    Status(u32),
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: Kind,
    pub message: Cow<'static, str>,
    /// Programs make such calls to find out what works, so the user is not warned.
    pub is_routine: bool,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<Cow<'static, str>>) -> Self {
        Self { kind, message: message.into(), is_routine: false }
    }

    pub fn invalid(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Kind::InvalidValue, message)
    }

    pub fn unsupported(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Kind::NotSupported, message)
    }

    pub fn routine(self) -> Self {
        Self { is_routine: true, ..self }
    }

    pub(crate) fn of_driver(function: &str, code: CUresult) -> Self {
        let kind = match code {
            CUDA_ERROR_OUT_OF_MEMORY => Kind::OutOfMemory,
            CUDA_ERROR_NO_DEVICE | CUDA_ERROR_NOT_INITIALIZED | CUDA_ERROR_DEINITIALIZED => {
                Kind::NoDriver
            }
            _ => Kind::ExecutionFailed,
        };
        let message = format!("{function} returned {}", code.name().unwrap_or_default());
        Self { is_routine: code == CUDA_ERROR_DEINITIALIZED, ..Self::new(kind, message) }
    }
}

/// Returns an error unless the condition holds: an invalid value, or else the kind that is given.
#[macro_export]
macro_rules! require {
    ($condition:expr) => {
        $crate::require!($condition, $crate::Kind::InvalidValue)
    };
    ($condition:expr, $kind:expr) => {
        let holds: bool = $condition;
        if !holds {
            let message = concat!("expected `", stringify!($condition), "`");
            return Err($crate::Error::new($kind, message));
        }
    };
}

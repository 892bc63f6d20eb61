//! Expands a library's table into its exported symbols.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

pub use ext::libraries::Support;

use crate::log::{self, Level};
use crate::{Error, Kind, Result};

thread_local! {
    static LAST_ERROR: RefCell<Cow<'static, str>> = const { RefCell::new(Cow::Borrowed("")) };
}

/// Why this thread's last failed call failed. Asking clears it.
pub fn take_last_error() -> Cow<'static, str> {
    LAST_ERROR.try_with(RefCell::take).unwrap_or_default()
}

pub struct Library {
    pub title: &'static CStr,
    pub status: fn(Kind) -> u32,
    pub status_names: &'static [(u32, &'static CStr)],
}

impl Library {
    pub fn status_name(&self, status: u32) -> Option<&'static CStr> {
        self.status_names.iter().find(|it| it.0 == status).map(|it| it.1)
    }

    /// Serves one call from C, and gives its status. No panic gets past it.
    pub fn serve(
        &self,
        symbol: &str,
        arguments: &[(&str, &dyn Debug)],
        body: &mut dyn FnMut() -> Result,
    ) -> u32 {
        log::say(Level::Debug, || {
            let shown = arguments.iter().map(|(name, value)| format!("{name}: {value:?}"));
            format!("{symbol}({})", shown.collect::<Vec<_>>().join(", "))
        });
        let fault = |_| Err(Error::new(Kind::Internal, "the library has a fault"));
        let Err(error) = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(fault) else {
            return 0;
        };
        let status = match error.kind {
            Kind::Status(status) => status,
            kind => (self.status)(kind),
        };
        log::say(if error.is_routine { Level::Info } else { Level::Warn }, || {
            let name = self.status_name(status).unwrap_or_default().to_string_lossy();
            format!("{symbol} returns {name}: {}", error.message)
        });
        _ = LAST_ERROR.try_with(|last| last.replace(error.message));
        status
    }

    pub fn refuse(&self, symbol: &str) -> u32 {
        self.serve(symbol, &[], &mut || Missing.deliver(&mut None::<u32>))
    }
}

/// What a C function returns.
pub trait Returned: Sized {
    /// For a function that gave no value of its own.
    fn from_status(status: u32) -> Self;
}

impl Returned for u32 {
    fn from_status(status: u32) -> Self {
        status
    }
}

impl Returned for usize {
    fn from_status(_: u32) -> Self {
        0
    }
}

impl Returned for () {
    fn from_status(_: u32) {}
}

/// Programs print a string without testing it for null.
impl Returned for *const c_char {
    fn from_status(_: u32) -> Self {
        c"".as_ptr()
    }
}

impl<T> Returned for *mut T {
    fn from_status(_: u32) -> Self {
        ptr::null_mut()
    }
}

impl<T> Returned for Option<T> {
    fn from_status(_: u32) -> Self {
        None
    }
}

/// What the function behind an export returns, which tells whether it is the real thing.
pub trait Outcome<R> {
    const SUPPORT: Support = Support::Works;

    fn deliver(self, value: &mut Option<R>) -> Result;
}

impl Outcome<u32> for Result {
    fn deliver(self, _: &mut Option<u32>) -> Result {
        self
    }
}

impl Outcome<u32> for u32 {
    fn deliver(self, value: &mut Option<u32>) -> Result {
        *value = Some(self);
        Ok(())
    }
}

impl Outcome<()> for () {
    fn deliver(self, _: &mut Option<()>) -> Result {
        Ok(())
    }
}

impl Outcome<usize> for usize {
    fn deliver(self, value: &mut Option<usize>) -> Result {
        *value = Some(self);
        Ok(())
    }
}

impl Outcome<*const c_char> for &'static CStr {
    fn deliver(self, value: &mut Option<*const c_char>) -> Result {
        *value = Some(self.as_ptr());
        Ok(())
    }
}

pub struct Missing;

impl<R> Outcome<R> for Missing {
    const SUPPORT: Support = Support::Refused;

    fn deliver(self, _: &mut Option<R>) -> Result {
        Err(Error::unsupported("this function is not implemented"))
    }
}

/// Each symbol, with a NUL after it.
pub type Functions = &'static [(&'static str, Support)];

/// Takes a generated table. A row names a symbol, and then the function that serves it if the module
/// `functions` has one. `LIBRARY` and the generated types must be in scope too.
#[macro_export]
macro_rules! exports {
    ($($symbol:ident $function:ident ($($parameter:ident: $type:ty),*) -> $result:ty;)*
     @undeclared $($undeclared:ident;)*) => {
        #[allow(non_snake_case, unused_imports, unused_unsafe, dead_code, clippy::too_many_arguments)]
        pub static FUNCTIONS: $crate::entry::Functions = &[
            $((concat!(stringify!($symbol), "\0"), {
                use $crate::entry::{Missing, Outcome, Returned, Support};

                // The glob below hides this stand-in.
                fn $function($(_: $type),*) -> Missing {
                    Missing
                }

                unsafe fn call($($parameter: $type),*) -> $crate::Result<impl Outcome<$result>> {
                    let function = {
                        use functions::*;
                        $function
                    };
                    // SAFETY: the program keeps the promises that the library asks of the arguments.
                    Ok(unsafe {
                        function($($crate::entry::convert($parameter, stringify!($parameter))?),*)
                    })
                }

                #[unsafe(export_name = concat!("zluda_", stringify!($symbol)))]
                unsafe extern "C" fn export($($parameter: $type),*) -> $result {
                    let mut value = None;
                    let arguments: &[(_, &dyn std::fmt::Debug)] = &[$((stringify!($parameter), &$parameter)),*];
                    let status = LIBRARY.serve(stringify!($symbol), arguments, &mut || {
                        // SAFETY: as above.
                        unsafe { call($($parameter),*) }?.deliver(&mut value)
                    });
                    value.unwrap_or_else(|| Returned::from_status(status))
                }

                const fn support<O: Outcome<$result>>(_: unsafe fn($($type),*) -> $crate::Result<O>) -> Support {
                    O::SUPPORT
                }

                support(call)
            }),)*
            $((concat!(stringify!($undeclared), "\0"), {
                #[unsafe(export_name = concat!("zluda_", stringify!($undeclared)))]
                extern "C" fn export() -> u32 {
                    LIBRARY.refuse(stringify!($undeclared))
                }

                $crate::entry::Support::Undeclared
            }),)*
        ];
    };
}

/// # Safety
/// As for [`crate::FromC::from_c`].
#[inline]
pub unsafe fn convert<C, T: crate::FromC<C>>(value: C, name: &str) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe { T::from_c(value) }.map_err(|error| blame(error, name))
}

#[cold]
fn blame(error: Error, name: &str) -> Error {
    Error { message: format!("the argument `{name}` {}", error.message).into(), ..error }
}

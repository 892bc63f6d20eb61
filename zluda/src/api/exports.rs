//! Expands the API table into the exported symbols.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use ext::cuda::*;

use super::convert::FromC;
use crate::os::float_mode::DefaultFloatMode;
use crate::os::objects::{caller, name_of};
use crate::stream::NULL_IS_PER_THREAD;
use crate::{Result, lifetime, logging, stream};

/// Whether a function works only between `cuInit` and the exit of the process.
const fn needs_driver(name: &str) -> bool {
    !matches!(
        name.as_bytes(),
        b"cuInit"
            | b"cuDriverGetVersion"
            | b"cuGetErrorName"
            | b"cuGetErrorString"
            | b"cuGetExportTable"
            | b"cuGetProcAddress"
            | b"cuLogsCurrent"
            | b"cuLogsDumpToFile"
            | b"cuLogsDumpToMemory"
            | b"cuLogsRegisterCallback"
            | b"cuLogsUnregisterCallback"
    )
}

/// Serves one call from C. No panic gets past it.
pub fn entry(symbol: &str, needs_driver: bool, body: &mut dyn FnMut() -> Result) -> CUresult {
    let _mode = DefaultFloatMode::enter();
    logging::start();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let _call = needs_driver.then(lifetime::Call::begin).transpose()?;
        if needs_driver {
            stream::outside_host_function()?;
        }
        body()
    }));
    let code = outcome.unwrap_or(Err(CUDA_ERROR_UNKNOWN)).err().unwrap_or(CUDA_SUCCESS);
    logging::call_ended(symbol, code);
    code
}

#[cold]
fn log_bad(parameter: &str) {
    log::debug!("refused: the argument `{parameter}` is not valid");
}

/// What the function behind an export returns, which tells whether it is the real thing.
trait Outcome {
    const IMPLEMENTED: bool;

    fn into_result(self) -> Result;
}

impl Outcome for Result {
    const IMPLEMENTED: bool = true;

    fn into_result(self) -> Result {
        self
    }
}

struct Missing(&'static str, &'static Once);

impl Outcome for Missing {
    const IMPLEMENTED: bool = false;

    fn into_result(self) -> Result {
        self.1.call_once(|| match caller() {
            Some(file) => {
                log::warn!("{} is not supported, and {} calls it", self.0, name_of(&file))
            }
            None => log::warn!("{} is not supported", self.0),
        });
        Err(CUDA_ERROR_NOT_SUPPORTED)
    }
}

pub struct Export {
    pub address: *const c_void,
    pub implemented: bool,
}

// SAFETY: the address is that of a function.
unsafe impl Sync for Export {}

macro_rules! exports {
    ($($symbol:ident [$name:literal $since:literal $per_thread:literal $plain:ident]
       ($($parameter:ident: $type:ty),*);)*) => {
        /// A stand-in for every symbol, which a function in `implemented` hides.
        #[allow(dead_code)]
        mod missing {
            use super::*;

            $(pub(super) fn $symbol($(_: $type),*) -> Missing {
                static LOGGED: Once = Once::new();
                Missing(stringify!($symbol), &LOGGED)
            })*
        }

        #[allow(unused_imports, unused_unsafe, clippy::redundant_closure)]
        mod rows {
            use super::missing::*;
            use super::{Export, FromC, NULL_IS_PER_THREAD, Outcome, Result, entry, log_bad, needs_driver};
            use ext::cuda::*;

            /// In the order of [`FUNCTIONS`].
            pub static EXPORTS: &[Export] = &[$({
                use crate::api::implemented::*;

                #[inline(always)]
                unsafe fn call($($parameter: $type),*) -> Result<impl Outcome> {
                    // SAFETY: the program keeps the promises that CUDA asks of the arguments.
                    Ok(unsafe { $plain($(FromC::from_c($parameter).inspect_err(|_| log_bad(stringify!($parameter)))?),*) })
                }

                #[unsafe(export_name = stringify!($symbol))]
                unsafe extern "C" fn export($($parameter: $type),*) -> CUresult {
                    entry(stringify!($symbol), const { needs_driver($name) }, &mut || {
                        NULL_IS_PER_THREAD.set($per_thread);
                        // SAFETY: as above.
                        unsafe { call($($parameter),*) }?.into_result()
                    })
                }

                const fn implemented<R: Outcome>(_: unsafe fn($($type),*) -> Result<R>) -> bool {
                    R::IMPLEMENTED
                }

                Export { address: export as *const c_void, implemented: implemented(call) }
            }),*];
        }
    };
}

ext::cuda_api!(exports);

pub use rows::EXPORTS;

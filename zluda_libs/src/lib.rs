//! The code of all the maths libraries. A small file for each soname forwards to it, so that the libraries
//! share their handles and their kernels.

use ext::libraries::{ListFunctions, Visit};
use libs_core::entry::{Functions, Library};

static ALL: &[(&Library, &Functions)] = &[
    (&libs_blas::LIBRARY, &libs_blas::FUNCTIONS),
    (&libs_blas::lt::LIBRARY, &libs_blas::lt::FUNCTIONS),
    (&libs_fft::LIBRARY, &libs_fft::FUNCTIONS),
    (&libs_rand::LIBRARY, &libs_rand::FUNCTIONS),
    (&libs_dnn::LIBRARY, &libs_dnn::FUNCTIONS),
    (&libs_solver::LIBRARY, &libs_solver::FUNCTIONS),
    (&libs_sparse::LIBRARY, &libs_sparse::FUNCTIONS),
    (&libs_nccl::LIBRARY, &libs_nccl::FUNCTIONS),
];

const _: ListFunctions = zluda_list_functions;

/// # Safety
/// The callback takes this context, and two C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn zluda_list_functions(visit: Visit, context: *mut ()) {
    for (library, functions) in ALL {
        for &(name, support) in **functions {
            // SAFETY: the caller's promise. Each name ends with NUL.
            unsafe { visit(context, library.title.as_ptr(), name.as_ptr().cast(), support) };
        }
    }
}

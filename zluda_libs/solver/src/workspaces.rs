//! The sizes of workspaces. No function uses one, but programs may not expect to allocate nothing.

use libs_core::{Out, Result, Unused};

use crate::handle::Solver;

/// Each row names the arguments before the answer, and then those after it.
macro_rules! classic {
    ($($name:ident ($($before:ident)*) ($($after:ident)*);)*) => {$(
        #[allow(unused_variables)]
        pub fn $name(_: Solver, $($before: Unused,)* size: Out<i32>, $($after: Unused),*) -> Result {
            size.set(1)
        }
    )*};
}

macro_rules! wide {
    ($($name:ident ($($before:ident)*) ($($after:ident)*);)*) => {$(
        #[allow(unused_variables)]
        pub fn $name(
            _: Solver,
            $($before: Unused,)*
            on_device: Out<usize>,
            on_host: Out<usize>,
            $($after: Unused),*
        ) -> Result {
            on_device.set(16).and(on_host.set(0))
        }
    )*};
}

classic! {
    getrf_buffer_size (m n a lda) ();
    potrf_buffer_size (fill n a lda) ();
    sytrf_buffer_size (n a lda) ();
    geqrf_buffer_size (m n a lda) ();
    orgqr_buffer_size (m n k a lda tau) ();
    ormqr_buffer_size (side op m n k a lda tau c ldc) ();
    syevd_buffer_size (job fill n a lda w) ();
    syevj_buffer_size (job fill n a lda w) (options);
    syevj_batched_buffer_size (job fill n a lda w) (options count);
    gesvd_buffer_size (m n) ();
    gesvdj_buffer_size (job economy m n a lda s u ldu v ldv) (options);
    gesvdj_batched_buffer_size (job m n a lda s u ldu v ldv) (options count);
    gesvda_strided_batched_buffer_size
        (job rank m n a lda a_stride s s_stride u ldu u_stride v ldv v_stride) (count);
}

pub use {
    orgqr_buffer_size as ungqr_buffer_size, ormqr_buffer_size as unmqr_buffer_size,
    syevd_buffer_size as heevd_buffer_size, syevj_batched_buffer_size as heevj_batched_buffer_size,
    syevj_buffer_size as heevj_buffer_size,
};

wide! {
    cusolverDnXgetrf_bufferSize (options m n a_type a lda compute) ();
    cusolverDnXpotrf_bufferSize (options fill n a_type a lda compute) ();
    cusolverDnXsytrs_bufferSize (fill n columns a_type a lda pivots b_type b ldb) ();
    cusolverDnXgeqrf_bufferSize (options m n a_type a lda tau_type tau compute) ();
    cusolverDnXsyevd_bufferSize (options job fill n a_type a lda w_type w compute) ();
    cusolverDnXsyevBatched_bufferSize (options job fill n a_type a lda w_type w compute) (count);
    cusolverDnXgesvd_bufferSize
        (options u_job v_job m n a_type a lda s_type s u_type u ldu v_type v ldv compute) ();
    cusolverDnXgeev_bufferSize
        (options l_job r_job n a_type a lda w_type w l_type l ldl r_type r ldr compute) ();
}

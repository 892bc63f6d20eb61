//! The sizes of workspaces, and the steps that would prepare one. No function uses a workspace, but
//! programs take a null one for a query, and so must be asked for some bytes.

use libs_core::{Out, Result, Unused};

use crate::handle::Session;

pub const WORKSPACE_BYTES: u8 = 16;

macro_rules! sizes {
    ($($name:ident ($($before:ident)*) $size:ty;)*) => {$(
        #[allow(unused_variables)]
        pub fn $name(_: Session, $($before: Unused,)* size: Out<$size>) -> Result {
            size.set(WORKSPACE_BYTES.into())
        }
    )*};
}

macro_rules! preparations {
    ($($name:ident ($($argument:ident)*);)*) => {$(
        #[allow(unused_variables)]
        pub fn $name(_: Session, $($argument: Unused),*) -> Result {
            Ok(())
        }
    )*};
}

sizes! {
    cusparseSpVV_bufferSize (op x y result compute) usize;
    cusparseSpMV_bufferSize (op alpha a x beta y compute algorithm) usize;
    cusparseSpMM_bufferSize (a_op b_op alpha a b beta c compute algorithm) usize;
    cusparseSDDMM_bufferSize (a_op b_op alpha a b beta c compute algorithm) usize;
    cusparseSpSV_bufferSize (op alpha a x y compute algorithm plan) usize;
    cusparseSpSM_bufferSize (a_op b_op alpha a b c compute algorithm plan) usize;
    cusparseSparseToDense_bufferSize (a b algorithm) usize;
    cusparseDenseToSparse_bufferSize (a b algorithm) usize;
    cusparseCsr2cscEx2_bufferSize
        (m n entries values offsets columns new_values new_offsets rows ty action base algorithm) usize;
    cusparseXcoosort_bufferSizeExt (m n entries rows columns) usize;
    cusparseXcsrsort_bufferSizeExt (m n entries offsets columns) usize;
    cusparseXcscsort_bufferSizeExt (m n entries offsets rows) usize;
    csrgeam2_buffer_size_ext (
        m n alpha a_style a_entries a a_offsets a_columns beta b_style b_entries b b_offsets b_columns
        c_style c c_offsets c_columns
    ) usize;
    bsrsv2_buffer_size (direction op rows entries style values offsets columns side plan) i32;
    bsrsm2_buffer_size (direction a_op x_op rows n entries style values offsets columns side plan) i32;
}

preparations! {
    cusparseSpMV_preprocess (op alpha a x beta y compute algorithm workspace);
    cusparseSpMM_preprocess (a_op b_op alpha a b beta c compute algorithm workspace);
    cusparseSDDMM_preprocess (a_op b_op alpha a b beta c compute algorithm workspace);
    cusparseSpSV_analysis (op alpha a x y compute algorithm plan workspace);
    cusparseSpSM_analysis (a_op b_op alpha a b c compute algorithm plan workspace);
}

//! Which types a mixed-precision product may have.

use libs_core::{Error, Result, Type};

use crate::types::*;

/// The real type that a compute type names. Code from before CUDA 11 passes a data type in its place.
fn named_by(compute: u32) -> Result<Type> {
    Ok(match compute {
        CUBLAS_COMPUTE_16F | CUBLAS_COMPUTE_16F_PEDANTIC => Type::F16,
        CUBLAS_COMPUTE_32F
        | CUBLAS_COMPUTE_32F_PEDANTIC
        | CUBLAS_COMPUTE_32F_FAST_16F
        | CUBLAS_COMPUTE_32F_FAST_16BF
        | CUBLAS_COMPUTE_32F_FAST_TF32
        | CUBLAS_COMPUTE_32F_EMULATED_16BFX9 => Type::F32,
        CUBLAS_COMPUTE_64F
        | CUBLAS_COMPUTE_64F_PEDANTIC
        | CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT => Type::F64,
        CUBLAS_COMPUTE_32I | CUBLAS_COMPUTE_32I_PEDANTIC => Type::I32,
        data_type => Type::of(data_type)?.real(),
    })
}

/// The type of `alpha` and `beta`. Sums are kept in its wide form, so never in 16 bits.
pub fn factor_type(compute: u32, [a, b, c]: [Type; 3]) -> Result<Type> {
    use Type::*;
    match (named_by(compute)?, a, c) {
        _ if a != b => None,
        (F16, F16, F16) => Some(F16),
        (I32, I8, I32) => Some(I32),
        (F32, F16, F16) | (F32, BF16, BF16) | (F32, F16 | BF16 | I8 | F32, F32) => Some(F32),
        (F32, C8 | C32, C32) => Some(C32),
        (F64, F64, F64) | (F64, C64, C64) => Some(a),
        _ => None,
    }
    .ok_or_else(|| {
        let [a, b, c] = [a, b, c].map(Type::name);
        Error::unsupported(format!(
            "no product of {a} and {b} into {c} has the compute type {compute}"
        ))
    })
}

//! `C = alpha op(A) + beta op(B)`, between any types and orders.

use libs_core::{Address, Binding, Kind, Result, Scalar, Stream, Type, require};
use libs_linalg::Operation;
use libs_linalg::elementwise::Map;

use super::descriptors::{Descriptor, Optional};
use super::layout::{Layout, LayoutDescriptor};
use super::types::*;
use crate::handle::HANDLES;

type OptionalLayout = Optional<cublasLtMatrixLayoutOpaque_t>;

/// A matrix whose factor is null or 0 needs no layout.
pub unsafe fn cublasLtMatrixTransform(
    handle: cublasLtHandle_t,
    descriptor: Descriptor<cublasLtMatrixTransformDescOpaque_t>,
    alpha: Address,
    a: Address,
    a_layout: OptionalLayout,
    beta: Address,
    b: Address,
    b_layout: OptionalLayout,
    c: Address,
    c_layout: LayoutDescriptor,
    stream: Stream,
) -> Result {
    let binding = HANDLES.get(handle.addr())?.lock().binding;
    let queue = &Binding { stream, workspace: (0, 0), ..binding }.queue()?;
    let scale: Type = descriptor.parse(CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE)?;
    let mode = descriptor.get(CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE)? as u32;
    require!(mode <= CUBLASLT_POINTER_MODE_DEVICE, Kind::NotSupported);
    let c = Layout::of(&c_layout, c)?;
    let result = c.open(queue, false)?;
    let term = |factor: Address, address, Optional(layout): OptionalLayout, attribute| {
        let factor = match factor.is_null() {
            true => Scalar::ZERO,
            // SAFETY: the program promises that the pointer is valid where the pointer mode says.
            false => unsafe {
                Scalar::new(queue, factor.typed(scale), mode == CUBLASLT_POINTER_MODE_DEVICE)
            }?,
        };
        let Some(layout) = layout.filter(|_| factor != Scalar::ZERO) else {
            require!(factor == Scalar::ZERO || mode == CUBLASLT_POINTER_MODE_DEVICE);
            return Ok((Scalar::ZERO, result.matrix, None));
        };
        let (layout, operation) =
            (Layout::of(&layout, address)?, descriptor.parse::<Operation>(attribute)?);
        require!(
            layout.shape_after(operation) == c.shape_after(Operation::None)
                && layout.count == c.count
        );
        require!(layout.matrix.ty().is_complex() <= scale.is_complex(), Kind::NotSupported);
        let view = layout.open(queue, true)?;
        Ok((factor, view.matrix.after(operation), Some(view)))
    };
    let (alpha, a, _a_view) = term(alpha, a, a_layout, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA)?;
    let (beta, b, _b_view) = term(beta, b, b_layout, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB)?;
    Map::Combine(alpha, beta, b).apply_in(queue, scale.widened(), a, result.matrix, c.count)?;
    result.write_back(queue)
}

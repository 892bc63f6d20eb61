//! Descriptors. A program may provide their memory, so each is plain data that fits NVIDIA's opaque type.

use std::ffi::c_void;

use libs_core::{Error, FromC, Out, Result, require, slice, slice_mut};

use super::types::*;
use crate::types::CUBLAS_FILL_MODE_FULL;

/// An attribute's number, its size in bytes, and its first value.
type Attribute = (u32, usize, i64);

/// The attributes lie one after another, behind a tag that tells the kind.
pub trait Kind: Sized {
    const TAG: u8;
    const ATTRIBUTES: &[Attribute];
    /// That of the opaque type in the newest release.
    const BYTES: usize;

    fn used_bytes() -> usize {
        1 + Self::ATTRIBUTES.iter().map(|it| it.1).sum::<usize>()
    }
}

macro_rules! kinds {
    ($($tag:literal $opaque:ident { $($attribute:ident: $bytes:literal = $first:expr,)* })*) => {$(
        impl Kind for $opaque {
            const TAG: u8 = $tag;
            const ATTRIBUTES: &[Attribute] = &[$(($attribute, $bytes, $first as i64)),*];
            const BYTES: usize = size_of::<Self>();
        }
        const _: () = assert!(0 $(+ $bytes)* < size_of::<$opaque>());
    )*};
}

kinds! {
    0xa1 cublasLtMatrixLayoutOpaque_t {
        CUBLASLT_MATRIX_LAYOUT_TYPE: 4 = 0,
        CUBLASLT_MATRIX_LAYOUT_ORDER: 4 = 0,
        CUBLASLT_MATRIX_LAYOUT_ROWS: 8 = 0,
        CUBLASLT_MATRIX_LAYOUT_COLS: 8 = 0,
        CUBLASLT_MATRIX_LAYOUT_LD: 8 = 0,
        CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: 4 = 1,
        CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: 8 = 0,
        CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET: 8 = 0,
        CUBLASLT_MATRIX_LAYOUT_BATCH_MODE: 4 = 0,
    }
    0xa2 cublasLtMatmulDescOpaque_t {
        CUBLASLT_MATMUL_DESC_COMPUTE_TYPE: 4 = 0,
        CUBLASLT_MATMUL_DESC_SCALE_TYPE: 4 = 0,
        CUBLASLT_MATMUL_DESC_POINTER_MODE: 4 = 0,
        CUBLASLT_MATMUL_DESC_TRANSA: 4 = 0,
        CUBLASLT_MATMUL_DESC_TRANSB: 4 = 0,
        CUBLASLT_MATMUL_DESC_TRANSC: 4 = 0,
        CUBLASLT_MATMUL_DESC_FILL_MODE: 4 = CUBLAS_FILL_MODE_FULL,
        CUBLASLT_MATMUL_DESC_EPILOGUE: 4 = CUBLASLT_EPILOGUE_DEFAULT,
        CUBLASLT_MATMUL_DESC_BIAS_POINTER: 8 = 0,
        CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE: 8 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER: 8 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD: 8 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE: 8 = 0,
        CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE: 8 = 0,
        CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET: 4 = 0,
        CUBLASLT_MATMUL_DESC_A_SCALE_POINTER: 8 = 0,
        CUBLASLT_MATMUL_DESC_B_SCALE_POINTER: 8 = 0,
        CUBLASLT_MATMUL_DESC_C_SCALE_POINTER: 8 = 0,
        CUBLASLT_MATMUL_DESC_D_SCALE_POINTER: 8 = 0,
        CUBLASLT_MATMUL_DESC_AMAX_D_POINTER: 8 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE: 4 = -1,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER: 8 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER: 8 = 0,
        CUBLASLT_MATMUL_DESC_FAST_ACCUM: 1 = 0,
        CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE: 4 = -1,
        CUBLASLT_MATMUL_DESC_A_SCALE_MODE: 4 = 0,
        CUBLASLT_MATMUL_DESC_B_SCALE_MODE: 4 = 0,
        CUBLASLT_MATMUL_DESC_C_SCALE_MODE: 4 = 0,
        CUBLASLT_MATMUL_DESC_D_SCALE_MODE: 4 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE: 4 = 0,
        CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER: 8 = 0,
        CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE: 4 = 0,
    }
    0xa3 cublasLtMatrixTransformDescOpaque_t {
        CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE: 4 = 0,
        CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE: 4 = 0,
        CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA: 4 = 0,
        CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB: 4 = 0,
    }
    0xa4 cublasLtMatmulPreferenceOpaque_t {
        CUBLASLT_MATMUL_PREF_SEARCH_MODE: 4 = 0,
        CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: 8 = 0,
        CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: 4 = CUBLASLT_REDUCTION_SCHEME_MASK,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: 4 = 256,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: 4 = 256,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: 4 = 256,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: 4 = 256,
        CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT: 4 = 0,
        CUBLASLT_MATMUL_PREF_IMPL_MASK: 8 = -1,
    }
    0xa5 cublasLtMatmulAlgo_t {
        CUBLASLT_ALGO_CONFIG_ID: 4 = 0,
        CUBLASLT_ALGO_CONFIG_TILE_ID: 4 = 0,
        CUBLASLT_ALGO_CONFIG_SPLITK_NUM: 4 = 1,
        CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME: 4 = 0,
        CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING: 4 = 0,
        CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION: 4 = 0,
        CUBLASLT_ALGO_CONFIG_STAGES_ID: 4 = 0,
        CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID: 2 = 0,
        CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID: 2 = 0,
    }
}

/// A descriptor that has been initialised, for the length of one call.
pub struct Descriptor<K>(*mut K);

impl<K: Kind> FromC<*mut K> for Descriptor<K> {
    unsafe fn from_c(pointer: *mut K) -> Result<Self> {
        // SAFETY: the caller's promise.
        match unsafe { pointer.cast::<u8>().as_ref() } {
            Some(&tag) if tag == K::TAG => Ok(Self(pointer)),
            _ => Err(Error::invalid("is null, or not a descriptor of this kind")),
        }
    }
}

impl<K: Kind> FromC<*const K> for Descriptor<K> {
    unsafe fn from_c(pointer: *const K) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::from_c(pointer.cast_mut()) }
    }
}

/// One that may be null.
pub struct Optional<K>(pub Option<Descriptor<K>>);

impl<K: Kind> FromC<*mut K> for Optional<K> {
    unsafe fn from_c(pointer: *mut K) -> Result<Self> {
        // SAFETY: the caller's promise.
        (!pointer.is_null()).then(|| unsafe { Descriptor::from_c(pointer) }).transpose().map(Self)
    }
}

impl<K: Kind> Descriptor<K> {
    /// The values replace those of the first attributes that are named.
    ///
    /// # Safety
    /// The pointer is null, or valid for so many bytes.
    pub unsafe fn initialise(pointer: *mut K, bytes: usize, values: &[(u32, i64)]) -> Result {
        require!(!pointer.is_null());
        require!(bytes >= K::used_bytes(), libs_core::Kind::OutOfMemory);
        let mut data = vec![K::TAG];
        for &(number, size, first) in K::ATTRIBUTES {
            let value = values.iter().find(|it| it.0 == number).map_or(first, |it| it.1);
            data.extend(&value.to_le_bytes()[..size]);
        }
        // SAFETY: the caller's promise.
        unsafe { pointer.cast::<u8>().copy_from(data.as_ptr(), data.len()) };
        Ok(())
    }

    fn create(out: Out<*mut K>, values: &[(u32, i64)]) -> Result {
        let pointer = Box::into_raw(vec![0_u64; K::BYTES / 8].into_boxed_slice()).cast();
        // SAFETY: the memory is new, and of the size given.
        unsafe { Self::initialise(pointer, K::BYTES, values) }?;
        out.set(pointer)
    }

    fn place(&self, attribute: u32) -> Result<(*mut u8, usize)> {
        let index = K::ATTRIBUTES.iter().position(|it| it.0 == attribute);
        let index =
            index.ok_or_else(|| Error::invalid(format!("there is no attribute {attribute}")))?;
        let offset: usize = K::ATTRIBUTES[..index].iter().map(|it| it.1).sum();
        Ok((self.0.cast::<u8>().wrapping_add(1 + offset), K::ATTRIBUTES[index].1))
    }

    /// An attribute's value, with its sign extended.
    pub fn get(&self, attribute: u32) -> Result<i64> {
        let ((place, size), mut bytes) = (self.place(attribute)?, [0; 8]);
        // SAFETY: the attribute lies within the descriptor.
        unsafe { bytes[8 - size..].as_mut_ptr().copy_from(place, size) };
        Ok(i64::from_le_bytes(bytes) >> (64 - 8 * size))
    }

    /// The value of an attribute that is an enumeration.
    pub fn parse<T: FromC<u32>>(&self, attribute: u32) -> Result<T> {
        // SAFETY: a number holds no pointer.
        unsafe {
            libs_core::entry::convert(self.get(attribute)? as u32, "a descriptor's attribute")
        }
    }
}

/// Answers a query. With no room it gives the size alone.
pub unsafe fn answer(
    value: &[u8],
    buffer: *mut c_void,
    bytes: usize,
    written: Option<Out<usize>>,
) -> Result {
    require!(bytes == value.len() || bytes == 0 && written.is_some());
    // SAFETY: the program promises so many bytes.
    unsafe { slice_mut(buffer.cast::<u8>(), bytes as i64) }?.copy_from_slice(&value[..bytes]);
    written.map_or(Ok(()), |it| it.set(value.len()))
}

pub unsafe fn get_attribute<K: Kind>(
    it: Descriptor<K>,
    attribute: u32,
    buffer: *mut c_void,
    bytes: usize,
    written: Option<Out<usize>>,
) -> Result {
    let value = it.get(attribute)?.to_le_bytes();
    // SAFETY: the caller's promise.
    unsafe { answer(&value[..it.place(attribute)?.1], buffer, bytes, written) }
}

pub unsafe fn set_attribute<K: Kind>(
    it: Descriptor<K>,
    attribute: u32,
    buffer: *const c_void,
    bytes: usize,
) -> Result {
    let (place, size) = it.place(attribute)?;
    require!(bytes == size);
    // SAFETY: the program promises so many bytes, and the attribute lies within the descriptor.
    unsafe { place.copy_from(slice(buffer.cast(), size as i64)?.as_ptr(), size) };
    Ok(())
}

/// The descriptor is null, or was created here.
pub unsafe fn destroy<K: Kind>(Optional(it): Optional<K>) -> Result {
    if let Some(Descriptor(pointer)) = it {
        // SAFETY: `create` made this box. Its tag is cleared so that a second call is likely to be refused.
        unsafe {
            pointer.cast::<u8>().write_volatile(0);
            drop(Box::from_raw(std::ptr::slice_from_raw_parts_mut(
                pointer.cast::<u64>(),
                K::BYTES / 8,
            )));
        }
    }
    Ok(())
}

pub use self::{
    destroy as cublasLtMatrixLayoutDestroy, destroy as cublasLtMatmulDescDestroy,
    destroy as cublasLtMatrixTransformDescDestroy, destroy as cublasLtMatmulPreferenceDestroy,
    get_attribute as cublasLtMatrixLayoutGetAttribute,
    get_attribute as cublasLtMatmulDescGetAttribute,
    get_attribute as cublasLtMatrixTransformDescGetAttribute,
    get_attribute as cublasLtMatmulPreferenceGetAttribute,
    get_attribute as cublasLtMatmulAlgoConfigGetAttribute,
    set_attribute as cublasLtMatrixLayoutSetAttribute,
    set_attribute as cublasLtMatmulDescSetAttribute,
    set_attribute as cublasLtMatrixTransformDescSetAttribute,
    set_attribute as cublasLtMatmulPreferenceSetAttribute,
    set_attribute as cublasLtMatmulAlgoConfigSetAttribute,
};

fn layout(ty: u32, rows: u64, columns: u64, ld: i64) -> [(u32, i64); 4] {
    [
        (CUBLASLT_MATRIX_LAYOUT_TYPE, ty.into()),
        (CUBLASLT_MATRIX_LAYOUT_ROWS, rows as i64),
        (CUBLASLT_MATRIX_LAYOUT_COLS, columns as i64),
        (CUBLASLT_MATRIX_LAYOUT_LD, ld),
    ]
}

fn matmul(compute: u32, scale: u32) -> [(u32, i64); 2] {
    [
        (CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute.into()),
        (CUBLASLT_MATMUL_DESC_SCALE_TYPE, scale.into()),
    ]
}

pub fn cublasLtMatrixLayoutCreate(
    out: Out<cublasLtMatrixLayout_t>,
    ty: u32,
    rows: u64,
    columns: u64,
    ld: i64,
) -> Result {
    Descriptor::create(out, &layout(ty, rows, columns, ld))
}

pub unsafe fn cublasLtMatrixLayoutInit_internal(
    it: cublasLtMatrixLayout_t,
    bytes: usize,
    ty: u32,
    rows: u64,
    columns: u64,
    ld: i64,
) -> Result {
    // SAFETY: the program promises so many bytes.
    unsafe { Descriptor::initialise(it, bytes, &layout(ty, rows, columns, ld)) }
}

pub fn cublasLtMatmulDescCreate(
    out: Out<cublasLtMatmulDesc_t>,
    compute: u32,
    scale: u32,
) -> Result {
    Descriptor::create(out, &matmul(compute, scale))
}

pub unsafe fn cublasLtMatmulDescInit_internal(
    it: cublasLtMatmulDesc_t,
    bytes: usize,
    compute: u32,
    scale: u32,
) -> Result {
    // SAFETY: the program promises so many bytes.
    unsafe { Descriptor::initialise(it, bytes, &matmul(compute, scale)) }
}

pub fn cublasLtMatrixTransformDescCreate(
    out: Out<cublasLtMatrixTransformDesc_t>,
    scale: u32,
) -> Result {
    Descriptor::create(out, &[(CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE, scale.into())])
}

pub unsafe fn cublasLtMatrixTransformDescInit_internal(
    it: cublasLtMatrixTransformDesc_t,
    bytes: usize,
    scale: u32,
) -> Result {
    // SAFETY: the program promises so many bytes.
    unsafe {
        Descriptor::initialise(
            it,
            bytes,
            &[(CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE, scale.into())],
        )
    }
}

pub fn cublasLtMatmulPreferenceCreate(out: Out<cublasLtMatmulPreference_t>) -> Result {
    Descriptor::create(out, &[])
}

pub unsafe fn cublasLtMatmulPreferenceInit_internal(
    it: cublasLtMatmulPreference_t,
    bytes: usize,
) -> Result {
    // SAFETY: the program promises so many bytes.
    unsafe { Descriptor::initialise(it, bytes, &[]) }
}

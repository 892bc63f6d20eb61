//! The descriptors of tensors and filters.

use libs_core::{Address, Error, Kind, Out, Result, Type, require};

use crate::descriptor::{Answers, Describes, Integers, descriptor, write_each};
use crate::types::*;
use crate::view::{Axes, View};

const TYPES: [(u32, Type); 4] = [
    (CUDNN_DATA_FLOAT, Type::F32),
    (CUDNN_DATA_DOUBLE, Type::F64),
    (CUDNN_DATA_HALF, Type::F16),
    (CUDNN_DATA_BFLOAT16, Type::BF16),
];

pub fn element_type(data_type: u32) -> Result<Type> {
    let found = TYPES.iter().find(|it| it.0 == data_type).map(|it| it.1);
    found.ok_or_else(|| Error::unsupported(format!("the data type {data_type} is not supported")))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    pub data_type: u32,
    pub sizes: Vec<i64>,
    pub strides: Vec<i64>,
}

impl Tensor {
    pub fn new(data_type: u32, sizes: Vec<i64>, strides: Vec<i64>) -> Result<Self> {
        require!(!sizes.is_empty() && sizes.len() == strides.len());
        require!(sizes.len() <= CUDNN_DIM_MAX as usize, Kind::NotSupported);
        require!(sizes.iter().all(|&size| size > 0) && strides.iter().all(|&stride| stride >= 0));
        let is_countable =
            |numbers: &[i64]| numbers.iter().map(|&it| it as f64).product::<f64>() < 1e15;
        require!(
            is_countable(&sizes) && strides.iter().all(|&it| is_countable(&[it])),
            Kind::NotSupported
        );
        Ok(Self { data_type, sizes, strides })
    }

    pub fn packed(data_type: u32, format: u32, sizes: Vec<i64>) -> Result<Self> {
        require!(format <= CUDNN_TENSOR_NHWC, Kind::NotSupported);
        let mut order: Vec<usize> = (0..sizes.len()).collect();
        if format == CUDNN_TENSOR_NHWC && sizes.len() > 1 {
            order[1..].rotate_left(1);
        }
        let (mut strides, mut step) = (vec![0; sizes.len()], 1i64);
        for &axis in order.iter().rev() {
            (strides[axis], step) = (step, step.saturating_mul(sizes[axis]));
        }
        Self::new(data_type, sizes, strides)
    }

    /// Spatial axes that the tensor lacks come first, with a size of 1.
    pub fn at(&self, data: Address) -> Result<View> {
        require!(self.sizes.len() <= 5, Kind::NotSupported);
        let spread = |numbers: &[i64], filler| {
            let (mut axes, (leading, spatial)): (Axes, _) =
                ([filler; 5], numbers.split_at(numbers.len().min(2)));
            axes[..leading.len()].copy_from_slice(leading);
            axes[5 - spatial.len()..].copy_from_slice(spatial);
            axes
        };
        let pointer = data.typed(element_type(self.data_type)?);
        Ok(View { pointer, sizes: spread(&self.sizes, 1), strides: spread(&self.strides, 0) })
    }

    /// For a tensor that must have the shape of another.
    pub fn like(&self, other: &View, data: Address) -> Result<View> {
        let view = self.at(data)?;
        require!(view.sizes == other.sizes);
        Ok(view)
    }

    fn bytes(&self) -> Result<usize> {
        let reach = |(size, stride): (&i64, &i64)| (size - 1).saturating_mul(*stride);
        let span = self.sizes.iter().zip(&self.strides).map(reach).fold(1, i64::saturating_add);
        Ok(span.saturating_mul(element_type(self.data_type)?.bytes()) as usize)
    }
}

#[derive(Clone)]
pub struct Filter {
    pub tensor: Tensor,
    format: u32,
}

descriptor!(
    Tensor,
    TENSORS,
    cudnnTensorDescriptor_t,
    cudnnCreateTensorDescriptor,
    cudnnDestroyTensorDescriptor
);
descriptor!(
    Filter,
    FILTERS,
    cudnnFilterDescriptor_t,
    cudnnCreateFilterDescriptor,
    cudnnDestroyFilterDescriptor
);

fn read_axes(array: Integers, rank: i64) -> Result<Vec<i64>> {
    require!(rank <= CUDNN_DIM_MAX.into(), Kind::NotSupported);
    array.read(rank)
}

pub fn cudnnSetTensor4dDescriptor(
    tensor: cudnnTensorDescriptor_t,
    format: u32,
    ty: u32,
    n: i64,
    c: i64,
    h: i64,
    w: i64,
) -> Result {
    tensor.set(Tensor::packed(ty, format, vec![n, c, h, w])?)
}

pub fn cudnnSetTensor4dDescriptorEx(
    tensor: cudnnTensorDescriptor_t,
    ty: u32,
    n: i64,
    c: i64,
    h: i64,
    w: i64,
    n_stride: i64,
    c_stride: i64,
    h_stride: i64,
    w_stride: i64,
) -> Result {
    tensor.set(Tensor::new(ty, vec![n, c, h, w], vec![n_stride, c_stride, h_stride, w_stride])?)
}

pub fn cudnnSetTensorNdDescriptor(
    tensor: cudnnTensorDescriptor_t,
    ty: u32,
    rank: i64,
    sizes: Integers,
    strides: Integers,
) -> Result {
    tensor.set(Tensor::new(ty, read_axes(sizes, rank)?, read_axes(strides, rank)?)?)
}

pub fn cudnnSetTensorNdDescriptorEx(
    tensor: cudnnTensorDescriptor_t,
    format: u32,
    ty: u32,
    rank: i64,
    sizes: Integers,
) -> Result {
    tensor.set(Tensor::packed(ty, format, read_axes(sizes, rank)?)?)
}

pub fn cudnnGetTensor4dDescriptor(
    tensor: Tensor,
    ty: Out<u32>,
    n: Answers,
    c: Answers,
    h: Answers,
    w: Answers,
    n_stride: Answers,
    c_stride: Answers,
    h_stride: Answers,
    w_stride: Answers,
) -> Result {
    write_each([n, c, h, w], &tensor.sizes)?;
    write_each([n_stride, c_stride, h_stride, w_stride], &tensor.strides)?;
    ty.set(tensor.data_type)
}

/// A descriptor that has not been set has rank 0.
pub fn cudnnGetTensorNdDescriptor(
    tensor: cudnnTensorDescriptor_t,
    room: i64,
    ty: Out<u32>,
    rank: Out<i32>,
    sizes: Answers,
    strides: Answers,
) -> Result {
    let Some(tensor) = TENSORS.get(tensor.addr())?.lock().clone() else { return rank.set(0) };
    sizes.write(room, &tensor.sizes).and(strides.write(room, &tensor.strides))?;
    ty.set(tensor.data_type).and(rank.set(tensor.sizes.len() as i32))
}

pub fn cudnnGetTensorSizeInBytes(tensor: Tensor, bytes: Out<usize>) -> Result {
    bytes.set(tensor.bytes()?)
}

pub fn cudnnSetFilter4dDescriptor(
    filter: cudnnFilterDescriptor_t,
    ty: u32,
    format: u32,
    k: i64,
    c: i64,
    h: i64,
    w: i64,
) -> Result {
    filter.set(Filter { tensor: Tensor::packed(ty, format, vec![k, c, h, w])?, format })
}

pub fn cudnnSetFilterNdDescriptor(
    filter: cudnnFilterDescriptor_t,
    ty: u32,
    format: u32,
    rank: i64,
    sizes: Integers,
) -> Result {
    filter.set(Filter { tensor: Tensor::packed(ty, format, read_axes(sizes, rank)?)?, format })
}

pub fn cudnnGetFilter4dDescriptor(
    filter: Filter,
    ty: Out<u32>,
    format: Out<u32>,
    k: Answers,
    c: Answers,
    h: Answers,
    w: Answers,
) -> Result {
    write_each([k, c, h, w], &filter.tensor.sizes)?;
    ty.set(filter.tensor.data_type).and(format.set(filter.format))
}

pub fn cudnnGetFilterNdDescriptor(
    filter: Filter,
    room: i64,
    ty: Out<u32>,
    format: Out<u32>,
    rank: Out<i32>,
    sizes: Answers,
) -> Result {
    sizes.write(room, &filter.tensor.sizes).and(rank.set(filter.tensor.sizes.len() as i32))?;
    ty.set(filter.tensor.data_type).and(format.set(filter.format))
}

pub fn cudnnGetFilterSizeInBytes(filter: Filter, bytes: Out<usize>) -> Result {
    bytes.set(filter.tensor.bytes()?)
}

//! A factor, such as `alpha`, on the host or on the device.

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use crate::{Argument, Error, Pointer, Queue, Result, Type, Words};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// Read at the call, and so captured by value.
    Known(Complex64),
    /// Read when the stream gets there.
    OnDevice { pointer: Pointer, is_conjugated: bool },
}

impl Scalar {
    pub const ZERO: Self = Self::real(0.0);
    pub const ONE: Self = Self::real(1.0);

    pub const fn real(value: f64) -> Self {
        Self::Known(Complex64::new(value, 0.0))
    }

    /// # Safety
    /// The pointer is null, or points to a value of its type on the host.
    pub unsafe fn from_host(Pointer { address, ty, .. }: Pointer) -> Result<Self> {
        unsafe fn read<T>(address: u64) -> T {
            // SAFETY: the caller's promise.
            unsafe { (address as *const T).read_unaligned() }
        }
        if address == 0 {
            return Err(Error::invalid("a factor's pointer is null"));
        }
        // SAFETY: the caller's promise.
        unsafe {
            Ok(match ty {
                Type::F32 => Self::real(read::<f32>(address).into()),
                Type::F64 => Self::real(read(address)),
                Type::F16 => Self::real(read::<f16>(address).into()),
                Type::BF16 => Self::real(read::<bf16>(address).into()),
                Type::I32 => Self::real(read::<i32>(address).into()),
                Type::C32 => {
                    let Complex32 { re, im } = read(address);
                    Self::Known(Complex64::new(re.into(), im.into()))
                }
                Type::C64 => Self::Known(read(address)),
                _ => return Err(Error::unsupported(format!("a factor of type {}", ty.name()))),
            })
        }
    }

    /// # Safety
    /// As for [`Self::from_host`], unless it is on the device.
    pub unsafe fn new(queue: &Queue, pointer: Pointer, is_on_device: bool) -> Result<Self> {
        if !is_on_device || pointer.is_null() {
            // SAFETY: the caller's promise.
            return unsafe { Self::from_host(pointer) };
        }
        queue.check("a factor", pointer.address, pointer.ty.bytes())?;
        Ok(Self::OnDevice { pointer, is_conjugated: false })
    }

    pub fn conjugated(self) -> Self {
        match self {
            Self::Known(value) => Self::Known(value.conj()),
            Self::OnDevice { pointer, is_conjugated } => {
                Self::OnDevice { pointer, is_conjugated: !is_conjugated }
            }
        }
    }
}

impl Argument for Scalar {
    fn write(&self, words: &mut Words) {
        let single = |part: f64| u64::from((part as f32).to_bits());
        words.extend(match *self {
            Self::OnDevice { pointer, is_conjugated } => {
                [pointer.address, pointer.ty as u64, is_conjugated.into()]
            }
            Self::Known(Complex64 { re, im }) => match words.compute.real() {
                Type::F64 => [0, re.to_bits(), im.to_bits()],
                Type::F32 => [0, single(re), single(im)],
                _ => [0, re as i64 as u64, 0],
            },
        });
    }
}

//! The formats of texels.

use ext::cuda::*;
use ptx::abi::texture::Encoding::{self, *};
use ptx::abi::texture::kind;

use super::srgb;
use crate::{Result, invalid_value, require};

#[derive(Clone, Copy)]
pub struct Format {
    encoding: Encoding,
    channel_bytes: u32,
    channels: u32,
}

fn unsupported<T>(name: &str) -> Result<T> {
    log::warn!("buffer-compressed and video formats, such as {name}, are not supported");
    Err(CUDA_ERROR_NOT_SUPPORTED)
}

impl Format {
    pub fn new(format: CUarray_format, channels: c_uint) -> Result<Self> {
        require!(
            matches!(channels, 1 | 2 | 4) || channels == 3 && format.0 > CU_AD_FORMAT_FLOAT.0
        )?;
        let (encoding, channel_bytes, implied) = match format {
            CU_AD_FORMAT_UNSIGNED_INT8 => (Unsigned, 1, channels),
            CU_AD_FORMAT_UNSIGNED_INT16 => (Unsigned, 2, channels),
            CU_AD_FORMAT_UNSIGNED_INT32 => (Unsigned, 4, channels),
            CU_AD_FORMAT_SIGNED_INT8 => (Signed, 1, channels),
            CU_AD_FORMAT_SIGNED_INT16 => (Signed, 2, channels),
            CU_AD_FORMAT_SIGNED_INT32 => (Signed, 4, channels),
            CU_AD_FORMAT_HALF => (Float, 2, channels),
            CU_AD_FORMAT_FLOAT => (Float, 4, channels),
            CU_AD_FORMAT_UNORM_INT_101010_2 => (Packed, 1, 4),
            // These come in threes: of one, two and four channels.
            _ if (CU_AD_FORMAT_UNORM_INT8X1.0..=CU_AD_FORMAT_SNORM_INT16X4.0)
                .contains(&format.0) =>
            {
                let index = format.0 - CU_AD_FORMAT_UNORM_INT8X1.0;
                let encoding = if index < 6 { UnsignedFraction } else { SignedFraction };
                (encoding, 1 + index / 3 % 2, 1 << (index % 3))
            }
            CU_AD_FORMAT_MAX => return Err(invalid_value()),
            _ => return unsupported(format.name().ok_or_else(|| invalid_value())?),
        };
        require!(channels == implied).map(|()| Self { encoding, channel_bytes, channels })
    }

    pub(super) fn of_view(format: CUresourceViewFormat) -> Result<Self> {
        /// Each has a format of one, two and four channels, in this order.
        const CHANNELS: [(Encoding, u32); 8] = [
            (Unsigned, 1),
            (Signed, 1),
            (Unsigned, 2),
            (Signed, 2),
            (Unsigned, 4),
            (Signed, 4),
            (Float, 2),
            (Float, 4),
        ];
        let name = format.name().ok_or_else(|| invalid_value())?;
        let index = format.0.checked_sub(1).ok_or_else(|| invalid_value())?;
        match CHANNELS.get(index as usize / 3) {
            Some(&(encoding, channel_bytes)) => {
                Ok(Self { encoding, channel_bytes, channels: 1 << (index % 3) })
            }
            None => unsupported(name),
        }
    }

    pub fn texel_bytes(self) -> usize {
        (self.channel_bytes * self.channels) as usize
    }

    pub(super) fn is_integer(self) -> bool {
        matches!(self.encoding, Unsigned | Signed)
    }

    /// The format as a texture with these flags reads it.
    pub(super) fn read_with(self, flags: u32) -> Self {
        let stays = flags & CU_TRSF_READ_AS_INTEGER != 0 || self.channel_bytes == 4;
        let encoding = match self.encoding {
            Unsigned if !stays => UnsignedFraction,
            Signed if !stays => SignedFraction,
            other => other,
        };
        let is_srgb = flags & CU_TRSF_SRGB != 0 && encoding == UnsignedFraction;
        Self { encoding: if is_srgb && self.channel_bytes == 1 { Srgb } else { encoding }, ..self }
    }

    pub(super) fn kind(self) -> u32 {
        kind::CHANNEL_SIZE.with(self.channel_bytes.ilog2())
            | kind::CHANNELS.with(self.channels.ilog2())
            | kind::ENCODING.with(self.encoding as u32)
    }

    /// The bits of one channel of a border colour. For integers, the float holds an integer's bits.
    pub(super) fn encode(self, channel: u32, value: f32) -> u32 {
        let bits = match self.encoding {
            Packed if channel == 3 => 2,
            Packed => 10,
            _ => 8 * self.channel_bytes,
        };
        let mask = u32::MAX >> (32 - bits);
        // As a store to a surface does, it cuts four bits lower and then rounds.
        let fraction = |least: f32, greatest: u32| {
            let sixteenths = 16.0 * value.clamp(least, 1.0);
            let cut = (sixteenths * (greatest + 1) as f32) as i32 - sixteenths as i32;
            (((cut.abs() + 7) >> 4) * cut.signum()) as u32
        };
        mask & match self.encoding {
            Float if bits == 16 => half_toward_zero(value),
            Unsigned | Signed | Float => value.to_bits(),
            Srgb if channel == 0 || channel + 1 < self.channels => srgb::encode(value).into(),
            Srgb | UnsignedFraction | Packed => fraction(0.0, mask),
            SignedFraction => fraction(-1.0, mask >> 1),
        }
    }
}

fn half_toward_zero(value: f32) -> u32 {
    let (sign, magnitude) = (value.to_bits() >> 16 & 0x8000, value.abs());
    sign | match magnitude {
        _ if !value.is_finite() => 0x7c00 | magnitude.to_bits() >> 13 & 0x3ff,
        65504.0.. => 0x7bff,
        ..0.000_061_035_156 => (magnitude * 16_777_216.0) as u32,
        _ => (magnitude.to_bits() >> 13) - ((127 - 15) << 10),
    }
}

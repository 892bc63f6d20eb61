//! Linear and 2-D fills.

use super::prelude::*;
use crate::invalid_value;
use crate::memory::region::Region;
use crate::operation::{Completion, Fill};

/// `width` counts patterns.
pub(super) fn fill(
    to: CUdeviceptr,
    pitch: usize,
    pattern: &[u8],
    width: usize,
    height: usize,
) -> Result<Fill> {
    let row = width.checked_mul(pattern.len()).ok_or_else(|| invalid_value())?;
    Fill::new(Region::on_device(to, [pitch, 0], [row, height, 1])?, pattern)
}

macro_rules! fills {
    ($($value:ty: $linear:ident, $linear_async:ident, $pitched:ident, $pitched_async:ident;)*) => {$(
        pub fn $linear(to: CUdeviceptr, value: $value, count: usize) -> Result {
            $pitched(to, 0, value, count, 1)
        }

        pub fn $linear_async(to: CUdeviceptr, value: $value, count: usize, stream: Arc<Stream>) -> Result {
            $pitched_async(to, 0, value, count, 1, stream)
        }

        pub fn $pitched(to: CUdeviceptr, pitch: usize, value: $value, width: usize, height: usize) -> Result {
            let stream = Stream::default()?;
            fill(to, pitch, &value.to_le_bytes(), width, height)?.submit(&stream, Completion::Synchronous)
        }

        pub fn $pitched_async(
            to: CUdeviceptr,
            pitch: usize,
            value: $value,
            width: usize,
            height: usize,
            stream: Arc<Stream>,
        ) -> Result {
            fill(to, pitch, &value.to_le_bytes(), width, height)?.submit(&stream, Completion::Asynchronous)
        }
    )*};
}

fills! {
    u8: cuMemsetD8_v2, cuMemsetD8Async, cuMemsetD2D8_v2, cuMemsetD2D8Async;
    u16: cuMemsetD16_v2, cuMemsetD16Async, cuMemsetD2D16_v2, cuMemsetD2D16Async;
    u32: cuMemsetD32_v2, cuMemsetD32Async, cuMemsetD2D32_v2, cuMemsetD2D32Async;
}

//! Memory as the GPU sees it: buffer objects and the program's own pages, bound at GPU addresses.

mod host;
mod objects;
mod space;
mod view;

pub use host::HostRange;
pub use objects::{Object, Placement, Store, Use};
pub use space::AddressSpace;
pub use view::Memory;

pub const PAGE_BYTES: u64 = 4096;

/// Addresses come sign-extended, or with other bits above these.
pub const ADDRESS_BITS: u32 = 48;
const ADDRESS_MASK: u64 = (1 << ADDRESS_BITS) - 1;

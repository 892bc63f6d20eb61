//! The two forms of a global address.
//!
//! Intel's GPUs keep their memory at the top of the address space, and programs that hold pointers
//! in signed integers fail on such negative addresses. So programs see addresses with bit 63
//! cleared. Bit 62 equals it in every real address, and restores it.

/// The address that a program and its kernels see.
pub fn for_program(canonical: u64) -> u64 {
    canonical & !(1 << 63)
}

/// The address that OpenCL and the hardware take.
pub fn canonical(address: u64) -> u64 {
    ((address << 1) as i64 >> 1) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_addresses_become_positive_and_come_back() {
        for real in [0, 0x7ffd_1234_5678, 0xffff_d556_0000_0200, 0xff00_0000_0020_0000] {
            assert!(i64::try_from(for_program(real)).is_ok());
            assert_eq!(canonical(for_program(real)), real);
            assert_eq!(canonical(real), real);
        }
    }
}

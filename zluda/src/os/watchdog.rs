//! Whether the system ends the kernels of an Intel GPU that run for long.

/// What the user can do about it, if it does. Windows always does.
#[cfg(windows)]
pub fn cure(_pci_device_id: u32) -> Option<&'static str> {
    Some("split the work, or raise TdrDelay in Windows's registry from its 2 seconds")
}

/// What the user can do about it, if it does. `i915` does unless it is told not to; `xe` does not.
#[cfg(unix)]
pub fn cure(pci_device_id: u32) -> Option<&'static str> {
    const RENDER_NODES: std::ops::Range<u32> = 128..192;
    let setting = std::fs::read_to_string("/sys/module/i915/parameters/enable_hangcheck");
    let is_off = setting.is_ok_and(|setting| setting.trim() == "N");
    let nodes =
        RENDER_NODES.filter_map(|node| std::fs::File::open(format!("/dev/dri/renderD{node}")).ok());
    let is_on_i915 = || nodes.into_iter().any(|node| i915_device_id(&node) == Some(pci_device_id));
    (!is_off && is_on_i915()).then_some("split the work, or boot with i915.enable_hangcheck=0")
}

#[cfg(unix)]
fn i915_device_id(node: &std::fs::File) -> Option<u32> {
    use std::os::fd::AsRawFd;

    /// `drm_version`: three numbers, and then the length and the address of three strings.
    #[repr(C)]
    struct Version([i32; 3], [[usize; 2]; 3]);
    /// `drm_i915_getparam`
    #[repr(C)]
    struct Parameter(i32, *mut u32);
    const DRM_IOCTL_VERSION: libc::Ioctl = 0xc040_6400;
    const DRM_IOCTL_I915_GETPARAM: libc::Ioctl = 0xc010_6446;
    const I915_PARAM_CHIPSET_ID: i32 = 4;

    let (mut name, mut id) = ([0u8; 5], 0);
    let mut version = Version([0; 3], [[name.len(), name.as_mut_ptr() as usize], [0; 2], [0; 2]]);
    let mut parameter = Parameter(I915_PARAM_CHIPSET_ID, &raw mut id);
    // SAFETY: each request gets its structure, and the second goes only to the driver that defines it.
    let is_i915 = unsafe {
        libc::ioctl(node.as_raw_fd(), DRM_IOCTL_VERSION, &raw mut version) == 0
            && name == *b"i915\0"
            && libc::ioctl(node.as_raw_fd(), DRM_IOCTL_I915_GETPARAM, &raw mut parameter) == 0
    };
    is_i915.then_some(id)
}

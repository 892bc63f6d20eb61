//! The GPU's timestamp counter, and waiting for memory to change.

use std::time::Duration;

pub const TICKS_PER_SECOND: u32 = 19_200_000;
pub const CPU_CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC_RAW;

pub fn cpu_time() -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for the one write.
    unsafe { libc::clock_gettime(CPU_CLOCK, &mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

pub fn gpu_ticks() -> u64 {
    let second = Duration::from_secs(1).as_nanos();
    (cpu_time().as_nanos() * u128::from(TICKS_PER_SECOND) / second) as u64
}

/// Sleeps between two looks at memory, for longer as the wait goes on: an idle ring buffer waits
/// for the whole life of the process.
pub fn pause(waited: Duration) {
    const SHORTEST: Duration = Duration::from_micros(20);
    const LONGEST: Duration = Duration::from_millis(2);
    std::thread::sleep((waited / 16).clamp(SHORTEST, LONGEST));
}

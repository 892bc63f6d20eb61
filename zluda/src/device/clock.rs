//! The rate of a CPU's time-stamp counter, which is what its kernels read as `%clock64`.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// Over this time, being interrupted between two readings makes little difference.
const SHORTEST: Duration = Duration::from_millis(10);

static FIRST_READING: OnceLock<(Instant, u64)> = OnceLock::new();

fn read() -> (Instant, u64) {
    // SAFETY: every x86-64 processor has the instruction.
    (Instant::now(), unsafe { std::arch::x86_64::_rdtsc() })
}

/// Call it early, so that nobody has to wait for the measurement.
pub fn start_measuring() {
    FIRST_READING.get_or_init(read);
}

pub fn megahertz() -> u32 {
    static RATE: OnceLock<u32> = OnceLock::new();
    *RATE.get_or_init(|| {
        let &(start, first) = FIRST_READING.get_or_init(read);
        std::thread::sleep(SHORTEST.saturating_sub(start.elapsed()));
        let (end, last) = read();
        (last.wrapping_sub(first) as f64 / (end - start).as_secs_f64() / 1e6).round() as u32
    })
}

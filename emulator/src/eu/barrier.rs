//! A work-group's barrier.

pub struct Barrier {
    live_threads: u32,
    arrived: u32,
    /// How many must arrive. Without a number, all threads that have not ended must.
    expected: Option<u32>,
    completed_phases: u64,
}

impl Barrier {
    pub fn new(threads: u32) -> Self {
        Self { live_threads: threads, arrived: 0, expected: None, completed_phases: 0 }
    }

    pub fn live_threads(&self) -> u32 {
        self.live_threads
    }

    /// Gives the phase to wait for.
    pub(super) fn arrive(&mut self, expected: Option<u32>) -> u64 {
        let phase = self.completed_phases + 1;
        self.expected = expected;
        self.arrived += 1;
        self.open_if_full();
        phase
    }

    pub(super) fn end_thread(&mut self) {
        self.live_threads -= 1;
        self.open_if_full();
    }

    pub(super) fn has_completed(&self, phase: u64) -> bool {
        self.completed_phases >= phase
    }

    fn open_if_full(&mut self) {
        if self.arrived > 0 && self.arrived == self.expected.unwrap_or(self.live_threads) {
            self.arrived = 0;
            self.completed_phases += 1;
        }
    }
}

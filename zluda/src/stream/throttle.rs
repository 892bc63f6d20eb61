//! Holds back a program that queues work faster than the device runs it, since each command takes memory.
//!
//! The queued work may itself be waiting for the program. So no wait here is endless: one that sees no
//! progress doubles the limit instead.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Fence;
use super::submission::SubmissionQueue;
use crate::{Result, lifetime};

/// NVIDIA's driver blocks at about a thousand launches, so no program counts on more.
const LIMIT: u64 = 2048;
/// The commands between two fences.
const BATCH: u64 = 128;
const FIRST_PATIENCE: Duration = Duration::from_millis(250);
const MOST_PATIENCE: Duration = Duration::from_secs(16);
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);

pub struct Throttle(Mutex<State>);

struct State {
    /// The oldest comes first.
    fences: VecDeque<Arc<Fence>>,
    since_fence: u64,
    limit: u64,
    patience: Duration,
}

impl Default for Throttle {
    fn default() -> Self {
        Self(Mutex::new(State {
            fences: VecDeque::new(),
            since_fence: 0,
            limit: LIMIT,
            patience: FIRST_PATIENCE,
        }))
    }
}

impl Throttle {
    /// Call it before each command.
    pub fn admit(&self, queue: &Arc<SubmissionQueue>) -> Result {
        if queue.outstanding() < LIMIT / 2 {
            return Ok(());
        }
        let mut state = self.0.lock();
        state.since_fence = (state.since_fence + 1) % BATCH;
        if state.since_fence == 0 {
            state.fences.push_back(queue.end()?);
        }
        while queue.outstanding() > state.limit
            && let Some(oldest) = state.fences.front()
        {
            if !completes_within(oldest, state.patience)? {
                state.limit *= 2;
                continue;
            }
            state.fences.pop_front();
            // The work was slow rather than stuck.
            if std::mem::replace(&mut state.limit, LIMIT) > LIMIT {
                state.patience = MOST_PATIENCE.min(2 * state.patience);
            }
        }
        while state.fences.front().is_some_and(|it| it.is_known_complete()) {
            state.fences.pop_front();
        }
        Ok(())
    }
}

fn completes_within(fence: &Fence, patience: Duration) -> Result<bool> {
    let start = Instant::now();
    while !fence.is_complete()? {
        if start.elapsed() > patience {
            return Ok(false);
        }
        // This fails once the process exits.
        lifetime::Call::begin()?;
        std::thread::sleep(SHORTEST_PAUSE.max(start.elapsed() / 8));
    }
    Ok(true)
}

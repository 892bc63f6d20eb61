//! Runs the work-groups of a kernel launch, with no more of them resident than the GPU has room for.

mod payload;
mod walker;

pub use walker::{PipelineState, Walker};

use std::io::Write;

use crate::counts::Counts;
use crate::eu::{Barrier, Group, Machine, Thread, UNINITIALISED};
use crate::isa::Code;
use crate::memory::Memory;
use crate::settings::{SETTINGS, trace};
use crate::stop::{Result, Watch, fault};

/// A group that runs for this many turns may be waiting for another, so more groups begin.
const PATIENCE: u32 = 16;
const GROWTH: usize = 4;

struct Resident {
    /// Which of the GPU's places for a group it has. Private memory is found by it.
    slot: u32,
    group: Group,
    threads: Vec<Thread>,
}

pub fn run(walker: &Walker, memory: &mut Memory, code: &mut Code, watch: &Watch) -> Result<()> {
    let Walker { grid, threads, simd, local_kib, .. } = *walker;
    trace!("{grid:?} groups of {threads} threads, SIMD{simd}, {local_kib} KiB");
    if SETTINGS.no_kernels {
        return Ok(());
    }
    code.begin_launch(walker.state.bases.instructions);
    let mut machine = Machine {
        model: SETTINGS.model,
        memory,
        code,
        bases: walker.state.bases,
        binding_table: walker.binding_table,
        entry: walker.entry,
        print_steps: SETTINGS.steps,
        counts: Counts::default(),
    };
    run_groups(walker, &mut machine, watch)?;
    report_counts(walker, &machine.counts)
}

fn run_groups(walker: &Walker, machine: &mut Machine, watch: &Watch) -> Result<()> {
    let room = walker.resident_groups(machine.model)? as usize;
    let mut waiting = walker.group_ids().peekable();
    let mut residents: Vec<Resident> = Vec::new();
    let mut free_slots = Vec::new();
    let mut turns = 0;
    while waiting.peek().is_some() || !residents.is_empty() {
        watch.check()?;
        if residents.is_empty() || turns >= PATIENCE {
            let wanted = (GROWTH * residents.len()).clamp(1, room);
            for id in waiting.by_ref().take(wanted - residents.len()) {
                let slot = free_slots.pop().unwrap_or(residents.len() as u32);
                residents.push(Resident::begin(walker, id, slot, machine)?);
            }
            turns = 0;
        }
        for resident in &mut residents {
            resident.take_turn(machine)?;
        }
        let ended = residents.extract_if(.., |resident| resident.group.barrier.live_threads() == 0);
        free_slots.extend(ended.map(|resident| resident.slot));
        turns += 1;
    }
    Ok(())
}

impl Resident {
    fn begin(walker: &Walker, id: [u32; 3], slot: u32, machine: &mut Machine) -> Result<Self> {
        let local_memory = vec![UNINITIALISED; walker.local_kib as usize * 1024];
        let group = Group { local_memory, barrier: Barrier::new(walker.threads) };
        let begin = |index| payload::begin_thread(walker, id, slot, index, machine);
        Ok(Self { slot, group, threads: (0..walker.threads).map(begin).collect::<Result<_>>()? })
    }

    fn take_turn(&mut self, machine: &mut Machine) -> Result<()> {
        let mut moved = false;
        for thread in &mut self.threads {
            moved |= thread.run(&mut self.group, machine)?;
        }
        if !moved {
            let (live, all) = (self.group.barrier.live_threads(), self.threads.len());
            fault!("{live} of {all} threads wait at a barrier for ever");
        }
        Ok(())
    }
}

fn report_counts(walker: &Walker, counts: &Counts) -> Result<()> {
    let Some(mut file) = SETTINGS.counts.as_ref() else { return Ok(()) };
    let Walker { grid, threads, simd, .. } = walker;
    let line =
        format!("{{\"grid\": {grid:?}, \"threads\": {threads}, \"simd\": {simd}, {counts}}}\n");
    file.write_all(line.as_bytes()).or_else(|error| fault!("cannot write the counts: {error}"))
}

//! Partial linearisation, after Moll and Hack.
//!
//! The warp visits the blocks in an order that keeps loops together. It follows a uniform branch. At
//! a divergent one it notes which lanes go where, and goes to the earliest block for which lanes may
//! be waiting; the others stay pending. A block that no lane waits for is skipped.

use ptx_ir::analysis::{Agreement, Cfg, Loops};
use ptx_ir::{Block, Terminator, Type, Value, Variable};
use rustc_hash::FxHashMap;

use super::Vectoriser;
use super::homes::Homes;

/// Running a block of no more harmless instructions than this is cheaper than testing its mask.
const MAX_UNGUARDED: usize = 8;

/// A place that lanes can wait at: a block, or the end of a loop, from where they go round again.
struct Stop {
    block: Block,
    is_loop_end: bool,
    label: Block,
    waiting: Variable,
    /// The later stops at which lanes may be waiting when the warp is here, sorted.
    pending: Vec<usize>,
    may_be_empty: bool,
}

/// Where a loop's iterations start, and the lanes that run one.
#[derive(Clone, Copy)]
struct Iteration {
    start: Block,
    active: Variable,
}

struct Lineariser<'a, 'b> {
    warp: &'a mut Vectoriser<'b>,
    cfg: &'a Cfg,
    loops: &'a Loops,
    stops: Vec<Stop>,
    /// The numbers of the stops, by their blocks and whether they end a loop.
    numbers: FxHashMap<(Block, bool), usize>,
    iterations: FxHashMap<Block, Iteration>,
    phis: Homes,
    existing: Value,
    /// Some lanes may have exited, so that the rest need not be anywhere.
    has_exited: bool,
}

pub(super) fn linearise(warp: &mut Vectoriser, cfg: &Cfg, loops: &Loops, phis: Homes) {
    let b = warp.b;
    let mut stops = Vec::new();
    for (position, &block) in loops.order().iter().enumerate() {
        let ended =
            loops.around(block).take_while(|&header| loops.span(header).end == position + 1);
        for (block, is_loop_end) in [(block, false)].into_iter().chain(ended.map(|it| (it, true))) {
            let (label, waiting) = (b.new_block(), b.variable(Type::I32));
            stops.push(Stop {
                block,
                is_loop_end,
                label,
                waiting,
                pending: Vec::new(),
                may_be_empty: false,
            });
        }
    }
    b.write(stops[0].waiting, warp.active);
    b.jump(stops[0].label);
    let mut lineariser = Lineariser {
        cfg,
        loops,
        numbers: stops.iter().map(|stop| (stop.block, stop.is_loop_end)).zip(0..).collect(),
        stops,
        iterations: FxHashMap::default(),
        phis,
        existing: warp.active,
        has_exited: false,
        warp,
    };
    (0..lineariser.stops.len()).for_each(|number| lineariser.visit(number));
}

fn union(sorted: &[usize], more: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut all = sorted.to_vec();
    all.extend(more);
    all.sort();
    all.dedup();
    all
}

impl Lineariser<'_, '_> {
    fn visit(&mut self, number: usize) {
        let b = self.warp.b;
        let Stop { block, is_loop_end, label, waiting, may_be_empty, .. } = self.stops[number];
        let mut pending = std::mem::take(&mut self.stops[number].pending);
        b.switch_to(label);
        let mut active = b.read(waiting);
        b.write(waiting, 0);
        let may_be_empty = may_be_empty && (self.has_exited || !pending.is_empty());
        let is_unguarded = may_be_empty && !is_loop_end && self.is_harmless(block);
        if may_be_empty && !is_unguarded {
            b.if_then(b.eq(active, 0), || self.go_on(&pending, None));
        }
        if is_loop_end {
            b.write(self.iterations[&block].active, active);
            return b.jump(self.iterations[&block].start);
        }
        if self.loops.is_header(block) {
            active = self.enter_loop(block, active, &mut pending);
        }
        let is_whole = self.warp.uniformity.presence(block) >= Agreement::Warp && !is_unguarded;
        (self.warp.block, self.warp.active) =
            (block, if is_whole { self.existing } else { active });
        let data = &self.warp.source[block];

        data.phis.iter().for_each(|&phi| self.warp.define(phi, self.phis.read(b, phi)));
        self.warp.body(&data.body);
        self.leave(block, &pending, !is_unguarded);
    }

    fn is_harmless(&self, block: Block) -> bool {
        let (source, data) = (self.warp.source, &self.warp.source[block]);
        !self.loops.is_header(block)
            && matches!(data.terminator, Terminator::Jump(_))
            && data.body.len() <= MAX_UNGUARDED
            && data.body.iter().all(|&it| source[it].op.is_speculatable() && self.warp.is_cheap(it))
    }

    /// Returns the lanes of the iteration.
    fn enter_loop(&mut self, header: Block, active: Value, pending: &mut Vec<usize>) -> Value {
        let b = self.warp.b;
        let iteration = Iteration { start: b.new_block(), active: b.variable_with(active) };
        self.iterations.insert(header, iteration);
        b.continue_in(iteration.start);
        b.function_mut()[iteration.start].no_unroll = self.warp.source[header].no_unroll;
        if self.warp.uniformity.has_divergent_exit(header) {
            *pending = union(
                pending,
                self.loops.exits(self.cfg, header).map(|(from, to)| self.stop_of(from, to)),
            );
        }
        b.read(iteration.active)
    }

    fn stop_of(&self, from: Block, to: Block) -> usize {
        self.numbers[&(to, self.loops.position(to) <= self.loops.position(from))]
    }

    /// Goes to the first of these stops. Lanes are sure to be waiting at `occupied`.
    fn go_on(&mut self, stops: &[usize], occupied: Option<usize>) {
        let Some((&first, rest)) = stops.split_first() else {
            return self.warp.b.terminate(Terminator::Exit);
        };
        let stop = &mut self.stops[first];
        stop.pending = union(&stop.pending, rest.iter().copied());
        stop.may_be_empty |= occupied != Some(first);
        self.warp.b.jump(stop.label);
    }

    fn leave(&mut self, block: Block, pending: &[usize], has_lanes: bool) {
        let (b, active) = (self.warp.b, self.warp.active);
        let mut terminator = self.warp.source[block].terminator.clone();
        let targets = self.cfg.successors(block);
        if targets.is_empty() {
            self.has_exited = true;
            return self.go_on(pending, None);
        }
        if self.warp.uniformity.branch(block) == Agreement::Thread {
            let taken = self.lanes_by_target(&terminator);
            let stops: Vec<usize> = targets
                .iter()
                .map(|&to| self.take_edge(to, b.and(taken[&to], active), false, pending))
                .collect();
            return self.go_on(&union(pending, stops), None);
        }
        let edges: FxHashMap<Block, Block> =
            targets.iter().map(|&to| (to, b.new_block())).collect();
        terminator.args_mut().iter_mut().for_each(|arg| *arg = self.warp.translated(*arg));
        terminator.retarget(|to| edges[&to]);
        b.terminate(terminator);
        for &to in targets {
            b.switch_to(edges[&to]);
            let stop = self.take_edge(to, active, has_lanes, pending);
            self.go_on(&union(pending, [stop]), has_lanes.then_some(stop));
        }
    }

    fn lanes_by_target(&self, terminator: &Terminator) -> FxHashMap<Block, Value> {
        let (warp, b) = (&*self.warp, self.warp.b);
        let (cases, default) = match *terminator {
            Terminator::Branch { condition, then, otherwise } => {
                (vec![(warp.lanes_where(condition), then)], otherwise)
            }
            Terminator::Switch { selector, ref cases, default } => {
                let selector = warp.vector(selector);
                (
                    cases
                        .iter()
                        .map(|&(case, to)| (warp.bits_of_mask(b.eq(selector, case)), to))
                        .collect(),
                    default,
                )
            }
            _ => return FxHashMap::default(),
        };
        let rest = b.not(cases.iter().fold(b.u32(0), |all, case| b.or(all, case.0)));
        let mut taken = FxHashMap::default();
        for (lanes, to) in cases.into_iter().chain([(rest, default)]) {
            taken.entry(to).and_modify(|known| *known = b.or(*known, lanes)).or_insert(lanes);
        }
        taken
    }

    /// Makes some lanes wait at the end of an edge, with their arguments of its phis.
    fn take_edge(&self, to: Block, lanes: Value, has_lanes: bool, pending: &[usize]) -> usize {
        let (warp, b) = (&*self.warp, self.warp.b);
        let stop = self.stop_of(warp.block, to);
        let (waiting, has_company) =
            (self.stops[stop].waiting, pending.binary_search(&stop).is_ok());
        b.write(waiting, if has_company { b.or(b.read(waiting), lanes) } else { lanes });
        let data = &warp.source[to];
        let Some(position) = data.phi_sources.iter().position(|&source| source == warp.block)
        else {
            return stop;
        };
        for phi in &data.phis {
            let (arg, old) = (warp.source[*phi].args[position], || self.phis.read(b, *phi));
            let is_varying = warp.uniformity.at_definition(*phi).is_varying();
            let new = if is_varying { warp.vector(arg) } else { warp.translated(arg) };
            let merged = match (has_company, is_varying) {
                (true, true) => b.select(warp.mask_of_bits(lanes), new, old()),
                (true, false) if !has_lanes => b.select(b.ne(lanes, 0), new, old()),
                _ => new,
            };
            self.phis.write(b, *phi, merged);
        }
        stop
    }
}

//! Instantiated graphs, which outlive the ones they were made from.

use std::sync::Arc;

use ext::cuda::*;
use parking_lot::Mutex;

use super::plan::{Schedule, Step};
use super::user_object::Life;
use super::{Graph, Mismatch, Node, Rejection, Work, condition, memory};
use crate::handles::Object;
use crate::operation::Operation;
use crate::stream::{Fence, Kind, Stream, Streams};
use crate::{Result, invalid_value, require};

pub struct Executable {
    pub id: u32,
    /// A launch frees what the one before left allocated.
    pub frees_on_launch: bool,
    state: Mutex<State>,
}

struct State {
    /// Shared with the launches in flight, so a change copies it.
    plan: Arc<Schedule>,
    objects: Vec<Arc<Life>>,
    /// The end of the latest launch, which the next one waits for.
    latest: Option<Arc<Fence>>,
}

impl Object for Executable {
    type Opaque = CUgraphExec_st;
    const INVALID: CUresult = CUDA_ERROR_INVALID_VALUE;
}

impl Executable {
    pub fn new(graph: &Graph, frees_on_launch: bool) -> Result<Arc<Self>, Rejection> {
        if graph.state.lock().parent.is_some() {
            return Err(CUDA_ERROR_NOT_SUPPORTED.into());
        }
        let mut objects = Vec::new();
        let plan = Arc::new(Schedule::of(graph, &mut objects)?);
        let unique = plan.has(Work::is_unique);
        let state = Mutex::new(State { plan, objects, latest: None });
        let executable = Arc::new(Self { id: super::new_graph_id(), frees_on_launch, state });
        if unique {
            let sole = &mut graph.state.lock().sole_executable;
            if sole.strong_count() > 0 {
                return Err(CUDA_ERROR_NOT_SUPPORTED.into());
            }
            *sole = Arc::downgrade(&executable);
        }
        Ok(executable)
    }

    pub fn launch(&self, stream: &Stream) -> Result {
        stream.refuse_in_capture()?;
        stream.context.check()?;
        let mut state = self.state.lock();
        memory::account_for_launch(&state.plan, self.frees_on_launch)?;
        state.latest.clone().map_or(Ok(()), |latest| stream.follow(latest))?;
        let submitted = condition::reset(&state.plan, stream)
            .and_then(|()| state.plan.run_through(&mut |step| submit(step, stream)));
        // Even a launch that failed halfway needs what its nodes own.
        stream.submit(Operation::Keep(state.plan.clone()))?;
        if !state.objects.is_empty() {
            // A host step lets go of them on time even if the program never waits for the stream.
            let objects = state.objects.clone();
            let hold_until_run = move |_| {
                let _held = &objects;
            };
            stream.submit(Operation::Host(Arc::new(hold_until_run)))?;
        }
        state.latest = Some(stream.record()?);
        submitted
    }

    /// Changes all of the steps or none.
    pub fn update(&self, graph: &Graph) -> Result<(), Mismatch> {
        let mut objects = Vec::new();
        let new = plan_for_update(graph, &mut objects)?;
        let mut state = self.state.lock();
        let mut plan = Schedule::clone(&state.plan);
        plan.update(&new)?;
        (state.plan, state.objects) = (Arc::new(plan), objects);
        Ok(())
    }

    pub fn update_child(&self, node: &Node, graph: &Graph) -> Result {
        require!(node.kind == CU_GRAPH_NODE_TYPE_GRAPH)?;
        let mut objects = Vec::new();
        let failed = |_| CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
        let new = plan_for_update(graph, &mut objects).map_err(failed)?;
        self.with_step(node, |step| {
            let mut child = step.children[0].clone();
            child.update(&new).map_err(failed)?;
            step.children[0] = child;
            Ok(())
        })?;
        let kept = &mut self.state.lock().objects;
        objects.retain(|new| !kept.iter().any(|old| Arc::ptr_eq(old, new)));
        kept.extend(objects);
        Ok(())
    }

    pub fn set_work(&self, node: &Node, mut work: Work) -> Result {
        self.with_step(node, |step| {
            work.inherit(&step.work)?;
            step.work.allows(&work).map_err(|_| CUDA_ERROR_INVALID_VALUE)?;
            step.work = Arc::new(work);
            Ok(())
        })
    }

    /// Reads or sets whether a node runs.
    pub fn with_enabled(&self, node: &Node, access: impl FnOnce(&mut bool) -> Result) -> Result {
        require!(matches!(
            node.kind,
            CU_GRAPH_NODE_TYPE_KERNEL | CU_GRAPH_NODE_TYPE_MEMCPY | CU_GRAPH_NODE_TYPE_MEMSET
        ))?;
        self.with_step(node, |step| access(&mut step.enabled))
    }

    fn with_step(&self, node: &Node, change: impl FnOnce(&mut Step) -> Result) -> Result {
        let plan = &mut self.state.lock().plan;
        change(Arc::make_mut(plan).step_mut(node).ok_or_else(|| invalid_value())?)
    }
}

fn plan_for_update(graph: &Graph, objects: &mut Vec<Arc<Life>>) -> Result<Schedule, Mismatch> {
    Schedule::of(graph, objects).map_err(|_| Mismatch::new(CU_GRAPH_EXEC_UPDATE_ERROR))
}

fn submit(step: &Step, stream: &Stream) -> Result {
    let run = |stream: &Stream| match &*step.work {
        Work::Record(event) => event.record(stream),
        Work::Wait(event) => event.fence()?.map_or(Ok(()), |fence| stream.follow(fence)),
        Work::Conditional(conditional) => stream.submit(conditional.operation(&step.children)?),
        work => work.operation().map_or(Ok(()), |operation| stream.submit(operation)),
    };
    let context = match &*step.work {
        Work::Kernel(kernel) => &kernel.launch.function.context,
        Work::Record(event) => &event.context,
        Work::Conditional(conditional) => &conditional.condition.context,
        _ => &stream.context,
    };
    if context.id == stream.context.id {
        return run(stream);
    }
    // The work of another context takes a detour through a stream of its own.
    let detour = Streams::create(context, Kind::NonBlocking, 0)?;
    let outcome = stream.record().and_then(|start| {
        detour.follow(start)?;
        run(&detour)?;
        stream.follow(detour.record()?)
    });
    detour.retire();
    outcome
}

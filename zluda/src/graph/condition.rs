//! Conditional nodes, and the values that steer them.

use std::collections::HashMap;
use std::sync::Arc;

use ext::cuda::*;

use super::plan::Schedule;
use super::work::OpaqueCopy;
use super::{Content, Graph, Rejection, Work};
use crate::context::Context;
use crate::handles::Handle;
use crate::operation::{Branch, Condition, Form, Operation};
use crate::stream::Stream;
use crate::{Result, invalid_value, require};

/// The most bodies of one switch.
const MAX_BODIES: u32 = 1 << 16;

/// A graph's conditions that no node has taken yet, by handle.
#[derive(Default)]
pub(super) struct Declared(HashMap<CUgraphConditionalHandle, Arc<Condition>>);

impl Declared {
    pub(super) fn check_all_used(&self) -> Result<(), Rejection> {
        let unused = CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED;
        if self.0.is_empty() { Ok(()) } else { Err(Rejection::invalid(unused, Handle::NULL)) }
    }
}

pub struct Conditional {
    pub condition: Arc<Condition>,
    pub form: Form,
    /// The array that the program is given.
    pub bodies: Box<[OpaqueCopy<CUgraph>]>,
}

impl Graph {
    pub fn declare_condition(
        &self,
        context: Arc<Context>,
        initial: Option<u32>,
    ) -> Result<CUgraphConditionalHandle> {
        let condition = Arc::new(Condition::new(context, initial)?);
        let handle = condition.address();
        self.state.lock().conditions.0.insert(handle, condition);
        Ok(handle)
    }

    /// The content of a node with empty bodies. It takes a condition of this graph or one around it.
    pub fn conditional(
        self: &Arc<Self>,
        handle: CUgraphConditionalHandle,
        form: Form,
        bodies: u32,
    ) -> Result<Content> {
        let most = match form {
            Form::If => 2,
            Form::While => 1,
            Form::Switch => MAX_BODIES,
        };
        require!((1..=most).contains(&bodies))?;
        let children: Vec<_> =
            (0..bodies).map(|_| self.adopt_new(Self::new())).collect::<Result<_>>()?;
        let bodies = children.iter().map(|body| OpaqueCopy(body.graph().handle.raw())).collect();
        let taken =
            self.lineage().find_map(|graph| graph.state.lock().conditions.0.remove(&handle));
        let condition = taken.ok_or_else(|| invalid_value())?;
        let work = Arc::new(Work::Conditional(Conditional { condition, form, bodies }));
        Ok(Content { work, children })
    }
}

impl Conditional {
    pub(super) fn check_body(&self, body: &Schedule) -> Result<(), Rejection> {
        body.run_through(&mut |step| {
            let context = match &*step.work {
                Work::Empty | Work::Copy(..) | Work::Fill(_) => return Ok(()),
                Work::Kernel(kernel) => &kernel.launch.function.context,
                Work::Conditional(inner) => &inner.condition.context,
                _ => {
                    let reason = CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED;
                    return Err(Rejection::invalid(reason, step.node.handle));
                }
            };
            if context.id == self.condition.context.id {
                return Ok(());
            }
            let reason = CUDA_GRAPH_INSTANTIATE_MULTIPLE_CTXS_NOT_SUPPORTED;
            Err(Rejection::invalid(reason, step.node.handle))
        })
    }

    pub(super) fn operation(&self, bodies: &[Schedule]) -> Result<Operation> {
        let bodies = bodies.iter().map(|body| {
            let mut operations = Vec::new();
            let gathered: Result = body.run_through(&mut |step| {
                operations.extend(match &*step.work {
                    Work::Conditional(inner) => Some(inner.operation(&step.children)?),
                    work => work.operation(),
                });
                Ok(())
            });
            gathered.map(|()| operations)
        });
        let (condition, bodies) = (self.condition.clone(), bodies.collect::<Result<_>>()?);
        Ok(Operation::Branch(Arc::new(Branch { condition, form: self.form, bodies })))
    }
}

/// Gives every condition its initial value, as the first step of a launch.
pub(super) fn reset(plan: &Schedule, stream: &Stream) -> Result {
    fn gather(plan: &Schedule, conditions: &mut Vec<Arc<Condition>>) {
        for step in &plan.steps {
            if let Work::Conditional(conditional) = &*step.work {
                conditions.push(conditional.condition.clone());
            }
            step.children.iter().for_each(|child| gather(child, conditions));
        }
    }
    let mut conditions = Vec::new();
    gather(plan, &mut conditions);
    if conditions.is_empty() {
        return Ok(());
    }
    stream.submit(Operation::Host(Arc::new(move |_| conditions.iter().for_each(|it| it.reset()))))
}

//! The functions that take a node of any type, and conditional nodes, which have no others.

use super::lists::no_data;
use super::memory::{allocation, describe_allocation};
use super::nodes::{Place, set_work};
use super::parameters::{Parameters, check_context, event};
use crate::api::prelude::*;
use crate::context::{ContextHandle, current};
use crate::graph::{Content, Edge, Executable, Graph, Node, Work};
use crate::invalid_value;
use crate::operation::Form;

/// Copies the named fields into another version of a description.
macro_rules! recast {
    ($from:expr => $version:ident: $($field:ident)*) => {{
        let from = $from;
        #[allow(clippy::needless_update)]
        $version { $($field: from.$field,)* ..Default::default() }
    }};
}

const FORMS: [(CUgraphConditionalNodeType, Form); 3] = [
    (CU_GRAPH_COND_TYPE_IF, Form::If),
    (CU_GRAPH_COND_TYPE_WHILE, Form::While),
    (CU_GRAPH_COND_TYPE_SWITCH, Form::Switch),
];

fn check_reserved(description: &CUgraphNodeParams) -> Result {
    require!(description.reserved0 == [0; 3] && description.reserved2 == 0)
}

/// The work of a node whose parameters can be replaced.
///
/// # Safety
/// The field of the union that the type names is as CUDA specifies it.
unsafe fn work(description: &CUgraphNodeParams) -> Result<Work> {
    let it = &description.__bindgen_anon_1;
    // SAFETY: the caller's promise.
    unsafe {
        match description.type_ {
            CU_GRAPH_NODE_TYPE_EMPTY => Ok(Work::Empty),
            CU_GRAPH_NODE_TYPE_KERNEL => it.kernel.work(),
            CU_GRAPH_NODE_TYPE_MEMCPY => {
                require!(it.memcpy.flags == 0 && it.memcpy.reserved == 0)?;
                check_context(it.memcpy.copyCtx)?;
                it.memcpy.copyParams.work()
            }
            CU_GRAPH_NODE_TYPE_MEMSET => {
                check_context(it.memset.ctx)?;
                recast!(it.memset => CUDA_MEMSET_NODE_PARAMS: dst pitch value elementSize width height).work()
            }
            CU_GRAPH_NODE_TYPE_HOST => {
                recast!(it.host => CUDA_HOST_NODE_PARAMS: fn_ userData).work()
            }
            CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => {
                recast!(it.memOp => CUDA_BATCH_MEM_OP_NODE_PARAMS: ctx count paramArray flags)
                    .work()
            }
            CU_GRAPH_NODE_TYPE_EVENT_RECORD => event(it.eventRecord.event).map(Work::Record),
            CU_GRAPH_NODE_TYPE_WAIT_EVENT => event(it.eventWait.event).map(Work::Wait),
            known if known.name().is_some() => Err(CUDA_ERROR_NOT_SUPPORTED),
            _ => Err(invalid_value()),
        }
    }
}

fn child(graph: &Arc<Graph>, description: CUDA_CHILD_GRAPH_NODE_PARAMS) -> Result<Content> {
    let child = handles::get(description.graph.into())?;
    match description.ownership {
        CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE => graph.adopt_clone(&child),
        CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE => graph.adopt(child),
        _ => Err(invalid_value()),
    }
}

/// Also fills in the description's results.
///
/// # Safety
/// As for [`work`].
unsafe fn content(
    graph: &Arc<Graph>,
    after: &[Edge],
    description: &mut CUgraphNodeParams,
) -> Result<Content> {
    let it = &mut description.__bindgen_anon_1;
    // SAFETY: the caller's promise.
    unsafe {
        match description.type_ {
            CU_GRAPH_NODE_TYPE_GRAPH => child(graph, it.graph),
            CU_GRAPH_NODE_TYPE_MEM_FREE => graph.free(it.free.dptr).map(Content::from),
            CU_GRAPH_NODE_TYPE_MEM_ALLOC => {
                let mut request = recast!(it.alloc => CUDA_MEM_ALLOC_NODE_PARAMS: poolProps accessDescs accessDescCount bytesize);
                let work = allocation(graph, after, &mut request)?;
                it.alloc.dptr = request.dptr;
                Ok(work.into())
            }
            CU_GRAPH_NODE_TYPE_CONDITIONAL => {
                let it = &mut it.conditional;
                check_context(it.ctx)?;
                let (_, form) =
                    FORMS.iter().find(|form| form.0 == it.type_).ok_or_else(|| invalid_value())?;
                let content = graph.conditional(it.handle, *form, it.size)?;
                if let Work::Conditional(conditional) = &*content.work {
                    it.phGraph_out = conditional.bodies.as_ptr().cast_mut().cast();
                }
                Ok(content)
            }
            _ => work(description).map(Content::from),
        }
    }
}

pub unsafe fn cuGraphAddNode_v2(
    node: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Array<CUgraphNode>,
    data: Array<CUgraphEdgeData>,
    count: usize,
    description: &mut CUgraphNodeParams,
) -> Result {
    check_reserved(description)?;
    // SAFETY: the program gives the arrays' length, and describes its own memory.
    unsafe {
        let place = Place::with_data(graph, after, data, count)?;
        place.add(node, description.type_, |graph, after| content(graph, after, description))
    }
}

pub unsafe fn cuGraphAddNode(
    node: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Array<CUgraphNode>,
    count: usize,
    description: &mut CUgraphNodeParams,
) -> Result {
    // SAFETY: the program gives the array's length, and describes its own memory.
    unsafe { cuGraphAddNode_v2(node, graph, after, no_data(), count, description) }
}

pub unsafe fn cuGraphNodeSetParams(node: Arc<Node>, description: &mut CUgraphNodeParams) -> Result {
    check_reserved(description)?;
    require!(description.type_ == node.kind)?;
    // SAFETY: the type tells which field of the union is set, and the program describes its own memory.
    unsafe {
        if node.kind == CU_GRAPH_NODE_TYPE_GRAPH {
            node.replace(child(&node.graph()?, description.__bindgen_anon_1.graph)?)
        } else {
            set_work(&node, work(description)?)
        }
    }
}

pub use {cuGraphAddNode_v2 as cuGraphAddNode_v3, cuGraphNodeSetParams as cuGraphNodeSetParams_v2};

pub unsafe fn cuGraphExecNodeSetParams(
    executable: Arc<Executable>,
    node: Arc<Node>,
    description: &mut CUgraphNodeParams,
) -> Result {
    check_reserved(description)?;
    require!(description.type_ == node.kind)?;
    // SAFETY: the type tells which field of the union is set, and the program describes its own memory.
    unsafe {
        if node.kind == CU_GRAPH_NODE_TYPE_GRAPH {
            let child = handles::get(description.__bindgen_anon_1.graph.graph.into())?;
            executable.update_child(&node, &child)
        } else {
            executable.set_work(&node, work(description)?)
        }
    }
}

pub fn cuGraphNodeGetParams(node: Arc<Node>, out: Out<CUgraphNodeParams>) -> Result {
    fn read<P: Parameters>(work: &Work) -> Result<P> {
        P::of(work).ok_or_else(|| invalid_value())
    }
    let mut description = CUgraphNodeParams { type_: node.kind, ..Default::default() };
    let (it, work) = (&mut description.__bindgen_anon_1, &*node.work()?);
    let ctx = current::handle().unwrap_or(handles::Handle::NULL).raw();
    match work {
        Work::Empty => {}
        Work::Kernel(_) => it.kernel = read(work)?,
        Work::Copy(..) => {
            it.memcpy = CUDA_MEMCPY_NODE_PARAMS {
                copyCtx: ctx,
                copyParams: read(work)?,
                ..Default::default()
            };
        }
        Work::Fill(_) => {
            let fill: CUDA_MEMSET_NODE_PARAMS = read(work)?;
            it.memset = recast!(fill => CUDA_MEMSET_NODE_PARAMS_v2: dst pitch value elementSize width height);
            it.memset.ctx = ctx;
        }
        Work::Host(_, call) => it.host = recast!(call.0 => CUDA_HOST_NODE_PARAMS_v2: fn_ userData),
        Work::MemOps(_) => {
            let batch: CUDA_BATCH_MEM_OP_NODE_PARAMS = read(work)?;
            it.memOp =
                recast!(batch => CUDA_BATCH_MEM_OP_NODE_PARAMS_v2: ctx count paramArray flags);
        }
        Work::Record(event) => it.eventRecord.event = event.handle.raw(),
        Work::Wait(event) => it.eventWait.event = event.handle.raw(),
        Work::Allocate(..) => {
            it.alloc = recast!(describe_allocation(work)? => CUDA_MEM_ALLOC_NODE_PARAMS_v2: poolProps accessDescs accessDescCount bytesize dptr);
        }
        Work::Free(memory) => it.free.dptr = memory.allocation.address,
        Work::Child => {
            let graph = node.children()?[0].handle.raw();
            it.graph = CUDA_CHILD_GRAPH_NODE_PARAMS {
                graph,
                ownership: CU_GRAPH_CHILD_GRAPH_OWNERSHIP_INVALID,
            };
        }
        Work::Conditional(conditional) => {
            let form = FORMS.iter().find(|form| form.1 == conditional.form);
            it.conditional = CUDA_CONDITIONAL_NODE_PARAMS {
                handle: conditional.condition.address(),
                type_: form.ok_or(CUDA_ERROR_UNKNOWN)?.0,
                size: conditional.bodies.len() as u32,
                phGraph_out: conditional.bodies.as_ptr().cast_mut().cast(),
                ctx: conditional.condition.context.handle.raw(),
            };
        }
    }
    out.set(description)
}

pub fn cuGraphConditionalHandleCreate(
    handle: Out<CUgraphConditionalHandle>,
    graph: Arc<Graph>,
    context: Arc<ContextHandle>,
    initial: c_uint,
    flags: c_uint,
) -> Result {
    require!(flags <= CU_GRAPH_COND_ASSIGN_DEFAULT)?;
    let initial = (flags == CU_GRAPH_COND_ASSIGN_DEFAULT).then_some(initial);
    handle.set(graph.declare_condition(context.context()?, initial)?)
}

//! The backend API. A descriptor keeps its attributes as they are set, and `graph` reads their meaning.
//! A graph that we can run has one engine, and any other has none, so that the program falls back.

mod graph;
mod node;

use std::sync::Arc;

use libs_core::{Address, Error, Handles, Kind, Out, Result, require, slice, slice_mut};

use self::graph::Graph;
use self::node::{Attribute, Node, element_bytes, expected_type};
use crate::handle::Dnn;
use crate::types::*;

static NODES: Handles<Arc<Node>> = Handles::new();

fn node(handle: cudnnBackendDescriptor_t) -> Result<Arc<Node>> {
    Ok(NODES.get(handle.addr())?.lock().clone())
}

fn finalised(handle: cudnnBackendDescriptor_t) -> Result<Arc<Node>> {
    let node = node(handle)?;
    require!(node.is_final, Kind::Status(CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED));
    Ok(node)
}

pub fn cudnnBackendCreateDescriptor(kind: u32, handle: Out<cudnnBackendDescriptor_t>) -> Result {
    handle.set(NODES.insert(Arc::new(Node::new(kind))))
}

pub fn cudnnBackendDestroyDescriptor(handle: cudnnBackendDescriptor_t) -> Result {
    NODES.remove(handle.addr())
}

pub fn cudnnBackendSetAttribute(
    handle: cudnnBackendDescriptor_t,
    name: u32,
    ty: u32,
    count: i64,
    elements: *const c_void,
) -> Result {
    require!(
        expected_type(name).is_none_or(|it| it == ty),
        Kind::Status(CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE)
    );
    require!((0..1 << 24).contains(&count));
    let attribute = if ty == CUDNN_TYPE_BACKEND_DESCRIPTOR {
        // SAFETY: the program promises so many elements of the type.
        let handles = unsafe { slice(elements.cast::<cudnnBackendDescriptor_t>(), count) }?;
        Attribute::Nodes(handles.iter().map(|&it| finalised(it)).collect::<Result<_>>()?)
    } else {
        // SAFETY: as above.
        Attribute::Plain(
            ty,
            unsafe { slice(elements.cast::<u8>(), count * element_bytes(ty)) }?.to_vec(),
        )
    };
    let shared = NODES.get(handle.addr())?;
    let mut node = shared.lock();
    require!(!node.is_final);
    Arc::make_mut(&mut node).attributes.insert(name, attribute);
    Ok(())
}

pub fn cudnnBackendFinalize(handle: cudnnBackendDescriptor_t) -> Result {
    let shared = NODES.get(handle.addr())?;
    let mut node = shared.lock();
    complete(Arc::make_mut(&mut node))
}

/// Checks a descriptor, and adds the attributes that are the library's to give.
fn complete(node: &mut Node) -> Result {
    match node.kind {
        CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR => {
            let operations = node.nodes(CUDNN_ATTR_OPERATIONGRAPH_OPS)?;
            node.graph = Some(Graph::new(operations).map(Arc::new));
            node.set_integer(
                CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT,
                node.graph().is_ok().into(),
            );
        }
        CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR => {
            let graph = node.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)?;
            let results = graph.graph().is_ok().then(|| only_configuration(graph)).transpose()?;
            node.attributes.insert(
                CUDNN_ATTR_ENGINEHEUR_RESULTS,
                Attribute::Nodes(results.into_iter().collect()),
            );
        }
        CUDNN_BACKEND_ENGINE_DESCRIPTOR => {
            require!(node.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)? == 0);
            node.graph = Some(Ok(node.link(CUDNN_ATTR_ENGINE_OPERATION_GRAPH)?.graph()?));
        }
        CUDNN_BACKEND_ENGINECFG_DESCRIPTOR => {
            node.graph = Some(Ok(node.link(CUDNN_ATTR_ENGINECFG_ENGINE)?.graph()?));
            node.set_integer(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, 0);
        }
        CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR => {
            node.graph = Some(Ok(node.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)?.graph()?));
            node.set_integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 0);
        }
        CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR => _ = bindings(node)?,
        _ => graph::check(node)?,
    }
    node.is_final = true;
    Ok(())
}

fn only_configuration(graph: Arc<Node>) -> Result<Arc<Node>> {
    let mut engine = Node::new(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    engine.attributes.insert(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, Attribute::Nodes(vec![graph]));
    engine.set_integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, 0);
    complete(&mut engine)?;
    let mut configuration = Node::new(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    configuration
        .attributes
        .insert(CUDNN_ATTR_ENGINECFG_ENGINE, Attribute::Nodes(vec![Arc::new(engine)]));
    complete(&mut configuration)?;
    Ok(Arc::new(configuration))
}

/// An attribute that was never set has no elements. Descriptors are copied into those that the program gives.
pub fn cudnnBackendGetAttribute(
    handle: cudnnBackendDescriptor_t,
    name: u32,
    ty: u32,
    room: i64,
    count: Option<Out<i64>>,
    elements: *mut c_void,
) -> Result {
    let node = node(handle)?;
    require!(node.is_final, Kind::Status(CUDNN_STATUS_NOT_INITIALIZED));
    require!(room >= 0);
    let available = match node.attributes.get(&name) {
        None => 0,
        Some(Attribute::Nodes(nodes)) if ty == CUDNN_TYPE_BACKEND_DESCRIPTOR => {
            // SAFETY: the program promises room for so many elements of the type.
            let handles = unsafe {
                slice(elements.cast::<cudnnBackendDescriptor_t>(), room.min(nodes.len() as i64))
            }?;
            for (handle, node) in handles.iter().zip(nodes) {
                *NODES.get(handle.addr())?.lock() = node.clone();
            }
            nodes.len() as i64
        }
        Some(Attribute::Plain(stored, bytes)) if ty == *stored => {
            let length = room.saturating_mul(element_bytes(ty)).min(bytes.len() as i64);
            // SAFETY: as above.
            unsafe { slice_mut(elements.cast::<u8>(), length) }?
                .copy_from_slice(&bytes[..length as usize]);
            bytes.len() as i64 / element_bytes(ty)
        }
        Some(_) => {
            let status = Kind::Status(CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE);
            return Err(Error::new(status, "the attribute has another type"));
        }
    };
    count.map_or(Ok(()), |count| count.set(if room == 0 { available } else { available.min(room) }))
}

/// The address of each tensor, by its number.
fn bindings(pack: &Node) -> Result<Vec<(i64, Address)>> {
    let ids = pack.integers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS)?;
    let addresses = pack.integers(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)?;
    require!(ids.len() == addresses.len());
    require!(
        !pack.attributes.contains_key(&CUDNN_ATTR_VARIANT_PACK_OVERRIDE_SHAPES),
        Kind::NotSupported
    );
    Ok(ids.into_iter().zip(addresses.into_iter().map(|it| Address::new(it as u64))).collect())
}

pub fn cudnnBackendExecute(
    dnn: Dnn,
    plan: cudnnBackendDescriptor_t,
    pack: cudnnBackendDescriptor_t,
) -> Result {
    let (plan, pack) = (finalised(plan)?, finalised(pack)?);
    require!(plan.kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.graph()?.run(&dnn.queue, bindings(&pack)?)
}

//! Graphs in Graphviz's language.

use std::fmt::{self, Write};

use ext::cuda::*;

use super::{Graph, Node, Work};
use crate::memory::region::Region;

impl Graph {
    /// `flags` are `CUgraphDebugDot_flags`, and choose whose parameters are shown.
    pub fn to_dot(&self, flags: u32) -> String {
        let mut text = String::from("digraph dot {\n");
        self.write_dot(&mut text, flags).expect("a string takes any text");
        text + "}\n"
    }

    fn write_dot(&self, out: &mut String, flags: u32) -> fmt::Result {
        let asked = |flag: CUgraphDebugDot_flags| {
            flags & (flag.0 | CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE.0) != 0
        };
        let name = |node: &Node| format!("\"graph_{}_node_{}\"", self.id, node.id);
        let state = self.state.lock();
        writeln!(out, "subgraph cluster_{0} {{\nlabel=\"graph_{0}\";", self.id)?;
        for vertex in state.vertices.values() {
            let (node, work) = (&vertex.node, &vertex.content.work);
            let mut lines = vec![node.id.to_string(), title(work).to_owned()];
            lines.extend(
                vertex.content.children.iter().map(|it| format!("graph_{}", it.graph().id)),
            );
            lines.extend(parameters(work).filter(|(flag, _)| asked(*flag)).map(|(_, text)| text));
            if asked(CU_GRAPH_DEBUG_DOT_FLAGS_HANDLES) {
                lines.push(format!("{:p}", node.handle.raw::<()>()));
            }
            let label: Vec<_> =
                lines.iter().map(|it| it.replace('\\', "\\\\").replace('"', "\\\"")).collect();
            writeln!(out, "{}[shape=\"box\" label=\"{}\"];", name(node), label.join("\\n"))?;
        }
        for vertex in state.vertices.values() {
            for edge in &vertex.dependents {
                writeln!(out, "{} -> {};", name(&vertex.node), name(&edge.node))?;
            }
        }
        writeln!(out, "}}")?;
        let mut children = state.vertices.values().flat_map(|vertex| &vertex.content.children);
        children.try_for_each(|child| child.graph().write_dot(out, flags))
    }
}

fn title(work: &Work) -> &str {
    match work {
        Work::Kernel(kernel) => &kernel.launch.function.code.kernel().name,
        _ => work.kind().name().unwrap_or_default().trim_start_matches("CU_GRAPH_NODE_TYPE_"),
    }
}

/// The work's parameters, and the flag that asks for them.
fn parameters(work: &Work) -> Option<(CUgraphDebugDot_flags, String)> {
    let place = |region: &Region| format!("{:#x} {:?}", region.address, region.extent);
    Some(match work {
        Work::Kernel(kernel) => {
            let shape = kernel.launch.shape;
            let text = format!("<<<{:?}, {:?}, {}>>>", shape.grid, shape.block, shape.shared_bytes);
            (CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_PARAMS, text)
        }
        Work::Copy(copy, _) => {
            let text = format!("{} from {:#x}", place(&copy.to), copy.from.address);
            (CU_GRAPH_DEBUG_DOT_FLAGS_MEMCPY_NODE_PARAMS, text)
        }
        Work::Fill(fill) => {
            let text = format!("{} with {:02x?}", place(&fill.to), &fill.pattern[..]);
            (CU_GRAPH_DEBUG_DOT_FLAGS_MEMSET_NODE_PARAMS, text)
        }
        Work::Host(_, call) => {
            let function = call.0.fn_.map_or(0, |function| function as usize);
            (
                CU_GRAPH_DEBUG_DOT_FLAGS_HOST_NODE_PARAMS,
                format!("{function:#x}({:p})", call.0.userData),
            )
        }
        Work::MemOps(words) => (
            CU_GRAPH_DEBUG_DOT_FLAGS_BATCH_MEM_OP_NODE_PARAMS,
            format!("{} operations", words.batch.len()),
        ),
        Work::Record(event) | Work::Wait(event) => {
            (CU_GRAPH_DEBUG_DOT_FLAGS_EVENT_NODE_PARAMS, format!("{:p}", event.handle.raw::<()>()))
        }
        Work::Allocate(memory, request) => {
            let text = format!("{} bytes at {:#x}", request.size, memory.allocation.address);
            (CU_GRAPH_DEBUG_DOT_FLAGS_MEM_ALLOC_NODE_PARAMS, text)
        }
        Work::Free(memory) => (
            CU_GRAPH_DEBUG_DOT_FLAGS_MEM_FREE_NODE_PARAMS,
            format!("{:#x}", memory.allocation.address),
        ),
        Work::Conditional(conditional) => {
            let text = format!("{:?} {:#x}", conditional.form, conditional.condition.address());
            (CU_GRAPH_DEBUG_DOT_FLAGS_CONDITIONAL_NODE_PARAMS, text)
        }
        Work::Empty | Work::Child => return None,
    })
}

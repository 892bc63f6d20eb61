//! Strongly connected components, of control flow and of calls.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

/// The components of a graph with nodes from 0 up to `size`, each after those that it reaches.
pub fn components(size: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<(), ()>::with_capacity(size, size);
    let nodes: Vec<_> = (0..size).map(|_| graph.add_node(())).collect();
    graph.extend_with_edges(edges.map(|(from, to)| (nodes[from], nodes[to])));
    let components = kosaraju_scc(&graph).into_iter();
    components.map(|members| members.into_iter().map(|node| node.index()).collect()).collect()
}

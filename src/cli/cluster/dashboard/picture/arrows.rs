//! Which arrows a folded picture keeps.

use std::collections::{BTreeMap, BTreeSet};

use super::figure::{Edge, Kind, Node};

/// Laying out takes time for each column that an arrow passes.
const MOST_COLUMNS_PASSED: usize = 160;

/// Nearly everything has an edge with a fold, so one is drawn only where a node would otherwise seem to begin or end a
/// chain. Of the others, those on the path and the short ones come first. Also returns how many of these did not fit.
pub fn thin_out(nodes: &[Node], arrows: &BTreeMap<(usize, usize), bool>) -> (Vec<Edge>, usize) {
    let is_fold = |node: usize| nodes[node].kind == Kind::Fold;
    let plain = || arrows.keys().filter(|(from, to)| !is_fold(*from) && !is_fold(*to));
    let (has_dependent, has_need): (BTreeSet<usize>, BTreeSet<usize>) = plain().copied().unzip();
    let is_telling = |edge: &Edge| match (is_fold(edge.from), is_fold(edge.to)) {
        (false, false) => true,
        (true, true) => edge.from < edge.to,
        (true, false) => !has_need.contains(&edge.to),
        (false, true) => !has_dependent.contains(&edge.from) && (edge.from < edge.to || edge.is_on_path),
    };
    let edges = arrows.iter().map(|(&(from, to), &is_on_path)| Edge { from, to, is_on_path });
    let mut edges: Vec<Edge> = edges.filter(is_telling).collect();

    let mut columns = vec![0_usize; nodes.len()];
    for edge in edges.iter().filter(|edge| edge.from < edge.to) {
        columns[edge.to] = columns[edge.to].max(columns[edge.from] + 1);
    }
    let length = |edge: &Edge| columns[edge.from].abs_diff(columns[edge.to]).max(1);
    edges.sort_by_key(|edge| (!edge.is_on_path, length(edge)));
    let (all, mut passed) = (edges.len(), 0);
    edges.retain(|edge| {
        passed += length(edge);
        passed <= MOST_COLUMNS_PASSED
    });
    // The layout depends on their order, and must not jump when the path does.
    edges.sort_by_key(|edge| (edge.from, edge.to));
    let left_out = all - edges.len();
    (edges, left_out)
}

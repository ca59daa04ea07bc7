//! Gates that wait for each other's members. Each gate's own layout finds the cycles within it.

use std::collections::{HashMap, HashSet, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::Gate;
use crate::engine::layout::{Holds, Role};
use crate::model::Key;

const LONGEST_PATH: usize = 12;

pub struct Cycle {
    /// A gate on it, and the wave in which that waits for another's member.
    pub gate: usize,
    pub wave: usize,
    /// From one step to what it waits for, and back to the first.
    pub path: String,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Batch {
        gate: usize,
        batch: usize,
    },
    /// The sync of a member that another gate observes.
    Sync {
        gate: usize,
        member: &'a Key,
    },
}

type Graph<'a> = DiGraph<Step<'a>, ()>;

impl Cycle {
    /// One for each group of Applications that wait for each other.
    pub fn all_across(gates: &[Gate]) -> Vec<Self> {
        let graph = join(gates);
        let groups = kosaraju_scc(&graph).into_iter().filter(|group| group.len() > 1);
        let mut cycles: Vec<Self> = groups.filter_map(|group| Self::within(&group, &graph, gates)).collect();
        cycles.sort_by_key(|cycle| (cycle.gate, cycle.wave));
        cycles
    }

    fn within(group: &[NodeIndex], graph: &Graph<'_>, gates: &[Gate]) -> Option<Self> {
        let start = group.iter().copied().filter(|node| matches!(graph[*node], Step::Sync { .. })).min()?;
        let steps = path_around(start, &group.iter().copied().collect(), graph);
        let Step::Batch { gate, batch } = graph[*steps.iter().nth_back(1)?] else { return None };
        let mut words: Vec<String> = Vec::new();
        for pair in steps.windows(2) {
            // An observed Application stands once, under the gate that syncs it.
            let is_observed = matches!(graph[pair[1]], Step::Sync { .. });
            words.extend(name_of(graph[pair[0]], is_observed, gates));
        }
        if words.len() >= LONGEST_PATH {
            let more = format!("({} more)", words.len() - LONGEST_PATH + 2);
            words.splice(LONGEST_PATH - 2.., [more]);
        }
        words.extend(words.first().cloned());
        Some(Self { gate, wave: gates[gate].layout.batches[batch].wave as usize, path: words.join(" → ") })
    }
}

/// Every gate's batches, with an edge from each to what it waits for.
fn join(gates: &[Gate]) -> Graph<'_> {
    let (mut graph, mut firsts, mut members) = (Graph::new(), Vec::new(), HashMap::new());
    for (gate, layout) in gates.iter().map(|gate| &gate.layout).enumerate() {
        let first = graph.node_count();
        firsts.push(first);
        for (batch, needs) in layout.batches.iter().map(|batch| &batch.needs).enumerate() {
            let node = graph.add_node(Step::Batch { gate, batch });
            needs.iter().for_each(|need| _ = graph.add_edge(node, NodeIndex::new(first + *need as usize), ()));
        }
        let placed = layout.entries.iter().filter(|entry| entry.role == Role::Member && entry.wave.is_some());
        members.extend(placed.map(|entry| (&entry.key, (gate, entry.batch as usize))));
    }
    let mut syncs = HashMap::new();
    for (observer, first) in gates.iter().zip(&firsts) {
        for entry in observer.layout.entries.iter().filter(|entry| entry.role == Role::Observed) {
            let Some(&(gate, batch)) = members.get(&entry.key) else { continue };
            let sync = *syncs.entry(&entry.key).or_insert_with(|| {
                let node = graph.add_node(Step::Sync { gate, member: &entry.key });
                for need in &gates[gate].layout.batches[batch].needs {
                    graph.add_edge(node, NodeIndex::new(firsts[gate] + *need as usize), ());
                }
                node
            });
            graph.add_edge(NodeIndex::new(first + entry.batch as usize), sync, ());
        }
    }
    graph
}

/// The shortest way from this node back to it, with it at both ends.
fn path_around(start: NodeIndex, group: &HashSet<NodeIndex>, graph: &Graph<'_>) -> Vec<NodeIndex> {
    let (mut reached_from, mut queue) = (HashMap::new(), VecDeque::from([start]));
    while let Some(node) = queue.pop_front().filter(|_| !reached_from.contains_key(&start)) {
        for next in graph.neighbors(node).filter(|next| group.contains(next)) {
            reached_from.entry(next).or_insert_with(|| {
                queue.push_back(next);
                node
            });
        }
    }
    let back = std::iter::successors(Some(start), |node| reached_from.get(node).copied().filter(|it| *it != start));
    let mut path: Vec<NodeIndex> = back.chain([start]).collect();
    path.reverse();
    path
}

fn name_of(step: Step<'_>, is_observed: bool, gates: &[Gate]) -> Option<String> {
    let (gate, batch) = match step {
        Step::Sync { gate, member } => return Some(format!("{member} of gate {}", gates[gate].key.name)),
        Step::Batch { gate, batch } => (&gates[gate], &gates[gate].layout.batches[batch]),
    };
    match batch.holds {
        Holds::Wave => Some(format!("wave {:?} of gate {}", gate.waves[batch.wave as usize].name, gate.key.name)),
        Holds::App(entry) | Holds::Parent(entry) if !is_observed => {
            Some(gate.layout.entries[entry as usize].key.to_string())
        }
        _ => None,
    }
}

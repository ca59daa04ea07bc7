//! The order of a gate as a graph of batches, and the cycles in it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::dependencies::{Dependencies, Mistake};
use super::parts::{Batch, Entry, Holds, WaveLayout};
use crate::api::Reason;

/// Each path costs a search of its own. The other members of a cycle are told of one of these.
const PATHS: usize = 10;
const LONGEST_PATH: usize = 12;

struct Node {
    wave: usize,
    holds: Holds,
    /// What the waves say, and what annotations do. Only the latter can close a cycle.
    follows: Vec<usize>,
    names: Vec<usize>,
}

impl Node {
    fn needs(&self) -> impl Iterator<Item = usize> {
        self.follows.iter().chain(&self.names).copied()
    }
}

pub struct Builder<'a> {
    waves: &'a mut [WaveLayout],
    entries: &'a mut [Entry],
    nodes: Vec<Node>,
    /// The node that has each parent's health, where that is not the one that has its delivery.
    passing: BTreeMap<usize, usize>,
}

impl<'a> Builder<'a> {
    /// Returns the batches, each after all that it needs, and the members whose edges were left out as they close a
    /// cycle. `aside` has the Applications that are in their wave only because a member there names them.
    pub fn run(
        waves: &'a mut [WaveLayout],
        entries: &'a mut [Entry],
        dependencies: &Dependencies,
        aside: &BTreeSet<usize>,
    ) -> (Vec<Batch>, Vec<Mistake>) {
        let named = dependencies.named.iter().flat_map(|(member, named)| named.applications.iter().chain([member]));
        for entry in named.chain(dependencies.globs.iter().flat_map(|(_, matches)| matches)) {
            entries[*entry].wave.into_iter().for_each(|wave| waves[wave].is_split = true);
        }
        let mut builder = Self { waves, entries, nodes: Vec::new(), passing: BTreeMap::new() };
        (0..builder.waves.len()).for_each(|wave| builder.add_wave(wave, aside));
        if dependencies.named.is_empty() {
            let order = (0..builder.nodes.len()).collect();
            return (builder.finish(order), Vec::new());
        }
        builder.add_names(dependencies);
        let mut groups = builder.strongly_connected();
        let mistakes = builder.break_cycles(&groups);
        if !mistakes.is_empty() {
            groups = builder.strongly_connected();
        }
        (builder.finish(groups.concat()), mistakes)
    }

    fn add(&mut self, wave: usize, holds: Holds, follows: Vec<usize>) -> usize {
        self.nodes.push(Node { wave, holds, follows, names: Vec::new() });
        self.nodes.len() - 1
    }

    fn add_wave(&mut self, index: usize, aside: &BTreeSet<usize>) {
        let wave = &self.waves[index];
        let mut needs: Vec<usize> = wave.after.iter().map(|lower| self.waves[*lower].batch).collect();
        let (entries, parents) = (wave.entries.clone(), wave.parents.clone());
        if wave.is_split {
            let floor = if needs.len() > 1 { vec![self.add(index, Holds::Nothing, needs)] } else { needs };
            needs = floor.clone();
            for entry in entries.iter().copied() {
                let below = if aside.contains(&entry) { Vec::new() } else { floor.clone() };
                self.entries[entry].batch = self.add(index, Holds::App(entry as u32), below) as u32;
                needs.push(self.entries[entry].batch as usize);
            }
            for parent in parents.iter().copied() {
                needs.push(self.add(index, Holds::Parent(parent as u32), floor.clone()));
                self.passing.insert(parent, self.nodes.len() - 1);
            }
            for entry in entries.iter().copied().filter(|_| !parents.is_empty()) {
                let ancestors = std::iter::successors(Some(entry), |it| self.entries[*it].owner.entry()).skip(1);
                for parent in ancestors.filter(|ancestor| parents.binary_search(ancestor).is_ok()) {
                    self.nodes[self.passing[&parent]].follows.push(self.entries[entry].batch as usize);
                }
            }
        }
        let batch = self.add(index, Holds::Wave, needs);
        self.waves[index].batch = batch;
        if !self.waves[index].is_split {
            entries.into_iter().for_each(|entry| self.entries[entry].batch = batch as u32);
            self.passing.extend(parents.into_iter().map(|parent| (parent, batch)));
        }
    }

    fn add_names(&mut self, dependencies: &Dependencies) {
        // For each glob, a node for the matches that do not give it themselves and one for those that do, so that no
        // member waits for itself.
        let mut joins = Vec::new();
        for (glob, (_, matches)) in dependencies.globs.iter().enumerate() {
            let gives_it = |entry: &usize| dependencies.named.get(entry).is_some_and(|it| it.globs.contains(&glob));
            let (givers, others): (Vec<usize>, Vec<usize>) = matches.iter().copied().partition(gives_it);
            let only_giver = givers.first().copied().filter(|_| givers.len() == 1);
            let [givers, others] = [givers, others].map(|entries| {
                let wave = self.entries[*entries.first()?].wave?;
                let needs = entries.iter().map(|entry| self.entries[*entry].batch as usize).collect();
                Some(self.add(wave, Holds::Nothing, needs))
            });
            joins.push((others, givers, only_giver));
        }
        for (member, named) in &dependencies.named {
            let node_of = |it: &usize| self.passing.get(it).copied().unwrap_or(self.entries[*it].batch as usize);
            let matched = named.globs.iter().flat_map(|glob| {
                let (others, givers, only_giver) = joins[*glob];
                others.into_iter().chain(givers.filter(|_| only_giver != Some(*member)))
            });
            let names = named.applications.iter().map(node_of).chain(matched).collect();
            self.nodes[self.entries[*member].batch as usize].names = names;
        }
    }

    /// Each group comes after those that it needs.
    fn strongly_connected(&self) -> Vec<Vec<usize>> {
        let mut graph: DiGraph<(), ()> = DiGraph::new();
        self.nodes.iter().for_each(|_| _ = graph.add_node(()));
        for (index, node) in self.nodes.iter().enumerate() {
            node.needs().for_each(|need| _ = graph.add_edge(NodeIndex::new(index), NodeIndex::new(need), ()));
        }
        kosaraju_scc(&graph).into_iter().map(|group| group.into_iter().map(NodeIndex::index).collect()).collect()
    }

    fn break_cycles(&mut self, groups: &[Vec<usize>]) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        for group in groups.iter().filter(|group| group.len() > 1) {
            let group: BTreeSet<usize> = group.iter().copied().collect();
            let mut path = None;
            for node in group.iter().copied() {
                let Holds::App(member) = self.nodes[node].holds else { continue };
                if self.nodes[node].names.iter().any(|named| group.contains(named)) {
                    let path = match &mut path {
                        Some(known) if mistakes.len() >= PATHS => known,
                        unknown => unknown.insert(self.path_around(node, &group)),
                    };
                    let message = format!("it is held by a cycle of dependencies: {path}; take one of those edges out");
                    mistakes.push((member as usize, Reason::Cycle, message));
                }
            }
            group.iter().for_each(|node| self.nodes[*node].names.retain(|named| !group.contains(named)));
        }
        mistakes
    }

    /// The shortest way from this node back to it, in words.
    fn path_around(&self, start: usize, group: &BTreeSet<usize>) -> String {
        let (mut reached_from, mut queue) = (BTreeMap::new(), VecDeque::from([start]));
        while let Some(node) = queue.pop_front().filter(|_| !reached_from.contains_key(&start)) {
            for need in self.nodes[node].needs().filter(|need| group.contains(need)) {
                reached_from.entry(need).or_insert_with(|| {
                    queue.push_back(need);
                    node
                });
            }
        }
        let back = std::iter::successors(Some(start), |node| reached_from.get(node).copied().filter(|it| *it != start));
        let mut words: Vec<String> = back.chain([start]).filter_map(|node| self.name_of(node)).collect();
        words.reverse();
        if words.len() > LONGEST_PATH {
            let more = format!("({} more)", words.len() - LONGEST_PATH + 1);
            words.splice(LONGEST_PATH - 2..words.len() - 1, [more]);
        }
        words.join(" → ")
    }

    fn name_of(&self, node: usize) -> Option<String> {
        match self.nodes[node].holds {
            Holds::Wave => Some(format!("wave {:?}", self.waves[self.nodes[node].wave].name)),
            Holds::App(entry) | Holds::Parent(entry) => Some(self.entries[entry as usize].key.to_string()),
            Holds::Nothing => None,
        }
    }

    fn finish(self, order: Vec<usize>) -> Vec<Batch> {
        let mut place = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(node, index)| place[*node] = index);
        self.waves.iter_mut().for_each(|wave| wave.batch = place[wave.batch] as usize);
        for entry in self.entries.iter_mut().filter(|entry| entry.wave.is_some()) {
            entry.batch = place[entry.batch as usize];
        }
        let batch = |node: &Node| Batch {
            wave: node.wave as u32,
            holds: node.holds,
            needs: node.needs().map(|need| place[need]).collect(),
        };
        order.into_iter().map(|node| batch(&self.nodes[node])).collect()
    }
}

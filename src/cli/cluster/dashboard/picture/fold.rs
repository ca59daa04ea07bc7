//! Chooses what gets a node of its own, and folds the rest by wave and state. So a picture's size has a bound, whatever
//! the gate's.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::figure::{Edge, Figure, Kind, Label, Node};
use super::order::{Focus, Order};
use crate::cli::cluster::dashboard::address::{self, Search};
use crate::cli::cluster::dashboard::rows::{Row, short_name};
use crate::cli::cluster::dashboard::tone::Tone;
use crate::cli::cluster::output::count;
use crate::cli::cluster::verdicts::Verdicts;
use crate::engine::layout::Holds;

/// Of waves, and of Applications with edges. More than this are folded.
const MOST_NODES: usize = 24;
/// Of one [`Interest`], so that a hundred failures leave room for what they hold up.
const MOST_ALIKE: usize = 8;
/// Of the Applications in a wave's box.
const MOST_LINES: usize = 6;
const MOST_JOINS: usize = 8;
/// Laying out takes time for each column that an arrow passes.
const MOST_COLUMNS_PASSED: usize = 160;

/// Why a batch deserves a node. The least does most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Interest {
    Subject,
    Found,
    Neighbour,
    Broken,
    OnPath,
    Unhealthy,
}

struct Folder<'a> {
    verdicts: &'a Verdicts<'a>,
    order: Order<'a>,
    by_wave: HashMap<&'a str, Vec<&'a Row<'a>>>,
    search: &'a Search,
    focus: Option<Focus>,
}

pub fn fold<'a>(verdicts: &'a Verdicts<'a>, rows: &'a [Row<'a>], search: &'a Search, focus: Option<Focus>) -> Figure {
    let mut by_wave: HashMap<&str, Vec<&Row<'_>>> = HashMap::new();
    rows.iter()
        .filter_map(|row| Some((row.wave?, row)))
        .for_each(|(wave, row)| by_wave.entry(wave).or_default().push(row));
    Folder { verdicts, order: Order::of(verdicts, rows, focus), by_wave, search, focus }.figure()
}

impl Folder<'_> {
    fn is_picked(&self, row: &Row<'_>) -> bool {
        let is_focus = self.focus.is_some_and(|focus| row.entry == Some(focus.entry));
        is_focus || !self.search.is_empty() && row.matches(self.search)
    }

    /// The Applications in a wave's box. Those of a split wave have nodes of their own.
    fn contents(&self, batch: usize) -> &[&Row<'_>] {
        let layout = &self.verdicts.layout;
        let wave = &layout.waves[layout.batches[batch].wave as usize];
        self.by_wave.get(&*wave.name).filter(|_| wave.batch == batch && !wave.is_split).map_or(&[], Vec::as_slice)
    }

    /// The batches that get a node of their own.
    fn choose(&self) -> BTreeSet<usize> {
        let (order, batches) = (&self.order, &self.verdicts.layout.batches);
        let has_pick =
            |batch: usize| order.rows[batch].iter().chain(self.contents(batch)).any(|row| self.is_picked(row));
        let is_picked: Vec<bool> = (0..batches.len()).map(has_pick).collect();
        let mut is_neighbour = vec![false; batches.len()];
        for (batch, need) in
            order.needs.iter().enumerate().flat_map(|(batch, needs)| needs.iter().map(move |it| (batch, *it)))
        {
            is_neighbour[need] |= is_picked[batch];
            is_neighbour[batch] |= is_picked[need];
        }
        let interest = |batch: usize| match order.tones[batch] {
            _ if [order.root, order.focus].contains(&Some(batch)) => Some(Interest::Subject),
            _ if is_picked[batch] => Some(Interest::Found),
            _ if is_neighbour[batch] => Some(Interest::Neighbour),
            Tone::Broken => Some(Interest::Broken),
            _ if order.is_on_path[batch] => Some(Interest::OnPath),
            Tone::Healthy => None,
            _ => Some(Interest::Unhealthy),
        };
        let best = |all: Vec<usize>| -> Vec<usize> {
            if all.len() <= MOST_NODES {
                return all;
            }
            let rank = |batch: usize| Some((interest(batch)?, order.depths[batch], order.tones[batch], batch));
            let ranked: BTreeSet<_> = all.into_iter().filter_map(rank).collect();
            let mut taken: HashMap<Interest, usize> = HashMap::new();
            let has_room = |(interest, ..): &(Interest, usize, Tone, usize)| {
                *taken.entry(*interest).and_modify(|count| *count += 1).or_insert(1) <= MOST_ALIKE
            };
            ranked.into_iter().filter(has_room).take(MOST_NODES).map(|(.., batch)| batch).collect()
        };
        let waves = (0..batches.len()).filter(|batch| batches[*batch].holds == Holds::Wave).collect();
        let applications = (0..batches.len()).filter(|batch| order.rows[*batch].is_some()).collect();
        best(waves).into_iter().chain(best(applications)).collect()
    }

    fn figure(&self) -> Figure {
        let (order, layout, chosen) = (&self.order, &self.verdicts.layout, self.choose());
        let mut nodes: Vec<Node> = Vec::new();
        // By batch: the node that stands for it, or for a join without one those of its needs.
        let mut stand_ins: Vec<BTreeSet<usize>> = Vec::new();
        let mut folds: BTreeMap<(Option<usize>, Tone), (usize, usize)> = BTreeMap::new();
        let mut joins: BTreeMap<BTreeSet<usize>, usize> = BTreeMap::new();
        let mut arrows: BTreeMap<(usize, usize), bool> = BTreeMap::new();
        for (index, batch) in layout.batches.iter().enumerate() {
            let (wave, is_on_path) = (&layout.waves[batch.wave as usize], order.is_on_path[index]);
            let below =
                || order.needs[index].iter().flat_map(|need| stand_ins[*need].iter().map(move |node| (*need, *node)));
            let mut add = |node: Node| {
                nodes.push(node);
                nodes.len() - 1
            };
            let node = match batch.holds {
                // The only wave of a gate adds nothing to its Applications.
                Holds::Wave if layout.waves.len() == 1 && wave.is_split && order.root != Some(index) => {
                    stand_ins.push(BTreeSet::new());
                    continue;
                }
                _ if chosen.contains(&index) => add(self.node(index)),
                Holds::Nothing => {
                    let joined: BTreeSet<usize> = below().map(|(_, node)| node).collect();
                    if joined.len() < 2 || joins.len() >= MOST_JOINS && !joins.contains_key(&joined) {
                        stand_ins.push(joined);
                        continue;
                    }
                    *joins.entry(joined).or_insert_with(|| add(unlabelled(Kind::Join)))
                }
                _ => {
                    let is_wave_shown = chosen.contains(&wave.batch);
                    let key = match is_wave_shown {
                        true => (Some(batch.wave as usize), order.tones[index]),
                        false => (None, order.tones[wave.batch]),
                    };
                    let (node, count) = folds.entry(key).or_insert_with(|| (add(unlabelled(Kind::Fold)), 0));
                    *count += usize::from(is_wave_shown || batch.holds == Holds::Wave);
                    *node
                }
            };
            nodes[node].is_on_path |= is_on_path;
            for (need, from) in below().filter(|(_, from)| *from != node) {
                *arrows.entry((from, node)).or_default() |=
                    is_on_path && order.is_on_path[need] && nodes[from].is_on_path;
            }
            stand_ins.push([node].into());
        }
        for ((wave, tone), (node, number)) in folds {
            let wave = wave.map(|wave| &*layout.waves[wave].name);
            nodes[node].label = self.folded(number, wave, tone);
            nodes[node].detail = match wave {
                None => "waves, folded".to_owned(),
                Some(wave) if layout.waves.len() > 1 => format!("folded, in {wave}"),
                Some(_) => "folded".to_owned(),
            };
        }
        let (edges, left_out) = thin_out(&nodes, &arrows);
        Figure { nodes, edges, left_out }
    }

    fn node(&self, batch: usize) -> Node {
        let (layout, order) = (&self.verdicts.layout, &self.order);
        let index = layout.batches[batch].wave as usize;
        let (wave, is_root) = (&*layout.waves[index].name, order.root == Some(batch));
        if let Some(row) = order.rows[batch] {
            let detail = if layout.waves.len() > 1 { format!("{} · {wave}", row.word) } else { row.word.clone() };
            return Node { label: self.label(row), detail, is_root, ..unlabelled(Kind::Application) };
        }
        let status = self.verdicts.wave(index);
        let detail =
            status.map_or("Unknown".to_owned(), |it| format!("{:?} · {}/{}", it.phase, it.passing, it.applications));
        let cause = status.and_then(|it| it.message.as_ref()).map(|message| format!(": {message}")).unwrap_or_default();
        let label = Label {
            text: format!("wave {wave}"),
            tone: order.tones[batch],
            description: format!("wave {wave}, {detail}{cause}"),
            address: address::part_of(&self.verdicts.gate.key, Some(wave), None),
            is_picked: false,
        };
        Node { label, detail, contents: self.lines(wave, self.contents(batch)), is_root, ..unlabelled(Kind::Wave) }
    }

    fn lines(&self, wave: &str, rows: &[&Row<'_>]) -> Vec<Label> {
        let mut rows = rows.to_vec();
        rows.sort_by_cached_key(|row| !self.is_picked(row));
        let is_telling = |row: &&&Row<'_>| rows.len() <= MOST_LINES || row.tone != Tone::Healthy || self.is_picked(row);
        let (shown, rest) = rows.split_at(rows.iter().take(MOST_LINES).take_while(is_telling).count());
        let counts = Tone::ALL.map(|tone| (tone, rest.iter().filter(|row| row.tone == tone).count()));
        let folds = counts
            .into_iter()
            .filter(|(_, number)| *number > 0)
            .map(|(tone, number)| self.folded(number, Some(wave), tone));
        shown.iter().map(|row| self.label(row)).chain(folds).collect()
    }

    fn label(&self, row: &Row<'_>) -> Label {
        let cause = if row.message.is_empty() { String::new() } else { format!(": {}", row.message) };
        Label {
            text: short_name(&row.key, &self.verdicts.gate.key.namespace),
            tone: row.tone,
            description: format!("{}, {}{cause}", row.key, row.word),
            address: address::application(&row.key),
            is_picked: self.is_picked(row),
        }
    }

    /// Of Applications in a wave, or with none named of waves.
    fn folded(&self, number: usize, wave: Option<&str>, tone: Tone) -> Label {
        let what = count(number, if wave.is_some() { "Application" } else { "wave" });
        Label {
            text: format!("{number} {}", tone.name()),
            tone,
            description: format!("{what}, {}; follow the link to list them", tone.name()),
            address: address::part_of(&self.verdicts.gate.key, wave, Some(tone)),
            is_picked: false,
        }
    }
}

fn unlabelled(kind: Kind) -> Node {
    let (text, description, address, detail, contents) = Default::default();
    let label = Label { text, tone: Tone::Healthy, description, address, is_picked: false };
    Node { kind, label, detail, contents, is_root: false, is_on_path: false }
}

/// Nearly everything has an edge with a fold, so one is drawn only where a node would otherwise seem to begin or end a
/// chain. Of the others, those on the path and the short ones come first. Also returns how many of these did not fit.
fn thin_out(nodes: &[Node], arrows: &BTreeMap<(usize, usize), bool>) -> (Vec<Edge>, usize) {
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

//! Folds what has no node of its own, by wave and state. So a picture's size has a bound, whatever the gate's.

use std::collections::{BTreeMap, BTreeSet};

use super::arrows::thin_out;
use super::choose::choose;
use super::figure::{Figure, Kind, Node};
use super::labels::Labels;
use super::order::{Focus, Order};
use crate::cli::cluster::dashboard::address::Search;
use crate::cli::cluster::dashboard::rows::Row;
use crate::cli::cluster::dashboard::tone::Tone;
use crate::cli::cluster::verdicts::Verdicts;
use crate::engine::layout::Holds;

const MOST_JOINS: usize = 8;

pub fn fold<'a>(verdicts: &'a Verdicts<'a>, rows: &'a [Row<'a>], search: &'a Search, focus: Option<Focus>) -> Figure {
    let (order, labels) = (Order::of(verdicts, rows, focus), Labels::new(verdicts, rows, search, focus));
    let (layout, chosen) = (&verdicts.layout, choose(&verdicts.layout.batches, &order, &labels));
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
            _ if chosen.contains(&index) => add(labels.node(index, &order)),
            Holds::Nothing => {
                let joined: BTreeSet<usize> = below().map(|(_, node)| node).collect();
                if joined.len() < 2 || joins.len() >= MOST_JOINS && !joins.contains_key(&joined) {
                    stand_ins.push(joined);
                    continue;
                }
                *joins.entry(joined).or_insert_with(|| add(Node::blank(Kind::Join)))
            }
            _ => {
                let is_wave_shown = chosen.contains(&wave.batch);
                let key = match is_wave_shown {
                    true => (Some(batch.wave as usize), order.tones[index]),
                    false => (None, order.tones[wave.batch]),
                };
                let (node, count) = folds.entry(key).or_insert_with(|| (add(Node::blank(Kind::Fold)), 0));
                *count += usize::from(is_wave_shown || batch.holds == Holds::Wave);
                *node
            }
        };
        nodes[node].is_on_path |= is_on_path;
        for (need, from) in below().filter(|(_, from)| *from != node) {
            *arrows.entry((from, node)).or_default() |= is_on_path && order.is_on_path[need] && nodes[from].is_on_path;
        }
        stand_ins.push([node].into());
    }
    for ((wave, tone), (node, number)) in folds {
        let wave = wave.map(|wave| &*layout.waves[wave].name);
        nodes[node].label = labels.folded(number, wave, tone);
        nodes[node].detail = match wave {
            None => "waves, folded".to_owned(),
            Some(wave) if layout.waves.len() > 1 => format!("folded, in {wave}"),
            Some(_) => "folded".to_owned(),
        };
    }
    let (edges, left_out) = thin_out(&nodes, &arrows);
    arrows.keys().for_each(|(from, _)| nodes[*from].leads_on = nodes[*from].kind != Kind::Fold);
    edges.iter().for_each(|edge| nodes[edge.from].leads_on = false);
    Figure { nodes, edges, left_out }
}

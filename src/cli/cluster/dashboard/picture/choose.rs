//! What gets a node of its own in a picture.

use std::collections::{BTreeSet, HashMap};

use super::labels::Labels;
use super::order::Order;
use crate::cli::cluster::dashboard::tone::Tone;
use crate::engine::layout::{Batch, Holds};

/// Of waves, and of Applications with edges. More than this are folded.
const MOST_NODES: usize = 24;
/// Of one [`Interest`], so that a hundred failures leave room for what they hold up.
const MOST_ALIKE: usize = 8;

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

pub fn choose(batches: &[Batch], order: &Order<'_>, labels: &Labels<'_>) -> BTreeSet<usize> {
    let has_pick =
        |batch: usize| order.rows[batch].iter().chain(labels.contents(batch)).any(|row| labels.is_picked(row));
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

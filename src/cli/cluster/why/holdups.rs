//! What each part of a gate waits for, along the gate's real edges.

use std::collections::HashSet;

use crate::api::{Reason, WavePhase};
use crate::cli::cluster::snapshot::{self, application_key};
use crate::cli::cluster::verdicts::Verdicts;
use crate::engine::layout::Holds;

/// The next step from an Application towards the root cause.
pub enum Holdup {
    /// An entry that it depends on.
    Dependency(usize),
    /// A wave that it comes after, and the entry there through which the wait goes on, if that wave is split.
    Wave(usize, Option<usize>),
}

/// A batch that does not pass, and that waits for nothing. The least is the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Root {
    reason: Reason,
    batch: usize,
}

pub struct Holdups {
    /// By batch: the worst root below it, and the batch among its needs that leads there.
    below: Vec<Option<(Root, usize)>>,
    /// The batch with the worst root cause in the gate.
    pub worst_root: Option<usize>,
}

impl Holdups {
    pub fn of(verdicts: &Verdicts<'_>) -> Self {
        let layout = &verdicts.layout;
        // What status says that others wait for does not pass, however well it looks.
        let blockers = verdicts.gate.status.waves.iter().flat_map(|wave| &wave.blockers);
        let awaited: HashSet<usize> =
            blockers.filter_map(|it| verdicts.position(&application_key(it.waits_for.as_ref()?))).collect();
        let reason_of = |word: &str| snapshot::reason(word).unwrap_or(Reason::AwaitingTurn);

        let mut below: Vec<Option<(Root, usize)>> = Vec::new();
        let mut roots: Vec<Option<Root>> = Vec::new();
        for (index, batch) in layout.batches.iter().enumerate() {
            let wave = batch.wave as usize;
            let status = verdicts.wave(wave);
            let is_open = |name: &str, phase| phase != WavePhase::Healthy && !verdicts.gate.skips(name);
            let open = status.filter(|it| is_open(&it.name, it.phase));
            let own = match batch.holds {
                Holds::Wave => open.map(|it| reason_of(it.reason.as_deref().unwrap_or_default())),
                Holds::App(entry) | Holds::Parent(entry) if !verdicts.is_skipped(entry as usize) => {
                    let named = awaited.contains(&(entry as usize)).then_some(Reason::Soaking);
                    verdicts.blocker(entry as usize).map(|it| reason_of(&it.reason)).or(named)
                }
                _ => None,
            };
            // A wave does without its tolerated members, which hold only those that name them.
            let is_done_without = |root: &Root| {
                let (Holds::Wave, Holds::App(entry)) = (batch.holds, layout.batches[root.batch].holds) else {
                    return false;
                };
                layout.batches[root.batch].wave == batch.wave
                    && (open.is_none() || verdicts.is_tolerated(entry as usize))
            };
            let needs = batch.needs.iter().filter_map(|need| Some((roots[*need as usize]?, *need as usize)));
            let worst = needs.filter(|(root, _)| !is_done_without(root)).min();
            // What has failed stays failed, whatever else it waits for.
            let failed = own.filter(|reason| matches!(batch.holds, Holds::App(_)) && *reason <= Reason::Degraded);
            let root = |reason| Root { reason, batch: index };
            roots.push(failed.map(root).or(worst.map(|(root, _)| root)).or(own.map(root)));
            below.push(worst);
        }
        Self { below, worst_root: roots.into_iter().flatten().min().map(|root| root.batch) }
    }

    pub fn of_entry(&self, entry: usize, verdicts: &Verdicts<'_>) -> Option<Holdup> {
        let layout = &verdicts.layout;
        let start = layout.entries[entry].wave.map(|_| layout.entries[entry].batch as usize)?;
        let (root, _) = self.below[start]?;
        let next = |batch: &usize| self.below[*batch].filter(|_| *batch != root.batch).map(|(_, need)| need);
        // The waves between say nothing that the lowest does not.
        let mut wave = None;
        for batch in std::iter::successors(Some(start), next).skip(1).map(|batch| &layout.batches[batch]) {
            match (batch.holds, wave) {
                (Holds::Wave, _) => wave = Some(batch.wave as usize),
                (Holds::Nothing, _) => {}
                (Holds::App(entry) | Holds::Parent(entry), None) => return Some(Holdup::Dependency(entry as usize)),
                (Holds::App(entry) | Holds::Parent(entry), Some(wave)) => {
                    return Some(Holdup::Wave(wave, Some(entry as usize)));
                }
            }
        }
        wave.map(|wave| Holdup::Wave(wave, None))
    }
}

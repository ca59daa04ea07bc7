//! A gate's batches as a graph without the arrows that others imply, and the way through it from the root cause.

use crate::api::WavePhase;
use crate::cli::cluster::dashboard::cause;
use crate::cli::cluster::dashboard::rows::Row;
use crate::cli::cluster::dashboard::tone::Tone;
use crate::cli::cluster::verdicts::Verdicts;
use crate::engine::layout::{Batch, Holds};

/// The Application that a picture is about.
#[derive(Clone, Copy)]
pub struct Focus {
    pub entry: usize,
    /// The batch in which its `why` ends, if anything holds it.
    pub root: Option<usize>,
}

/// All by batch.
pub struct Order<'a> {
    pub needs: Vec<Vec<usize>>,
    /// Of a batch that is one Application.
    pub rows: Vec<Option<&'a Row<'a>>>,
    pub tones: Vec<Tone>,
    /// The length of the longest chain below it.
    pub depths: Vec<usize>,
    pub is_on_path: Vec<bool>,
    pub root: Option<usize>,
    pub focus: Option<usize>,
}

fn needs_of(batch: &Batch) -> impl Iterator<Item = usize> {
    batch.needs.iter().map(|need| *need as usize)
}

fn is_application(batch: &Batch) -> bool {
    matches!(batch.holds, Holds::App(_) | Holds::Parent(_))
}

/// A split wave needs each of its Applications, and each of them the waves below. Arrows to the first of a chain and
/// from its last say as much.
fn direct_needs(batches: &[Batch]) -> Vec<Vec<usize>> {
    let mut has_dependent = vec![false; batches.len()];
    for (index, batch) in batches.iter().enumerate().rev() {
        if is_application(batch) || batch.holds == Holds::Nothing && has_dependent[index] {
            needs_of(batch)
                .filter(|need| batches[*need].wave == batch.wave)
                .for_each(|need| has_dependent[need] = true);
        }
    }
    // The first need of an Application is the waves below, if there are any. A glob has that of its first match.
    let floor = |batch: &Batch| {
        let first = needs_of(batch).next()?;
        let member =
            if batch.holds == Holds::Nothing { Some(&batches[first]).filter(|it| is_application(it))? } else { batch };
        needs_of(member).next().filter(|first| !is_application(&batches[*first]))
    };
    let direct = |batch: &Batch| -> Vec<usize> {
        if batch.holds == Holds::Wave {
            let is_last = |need: &usize| is_application(&batches[*need]) && !has_dependent[*need];
            let last: Vec<usize> = needs_of(batch).filter(is_last).collect();
            return if last.is_empty() { needs_of(batch).collect() } else { last };
        }
        let own = floor(batch).filter(|_| is_application(batch));
        let is_implied = own.is_some() && needs_of(batch).skip(1).any(|need| floor(&batches[need]) == own);
        needs_of(batch).skip(is_implied.into()).collect()
    };
    batches.iter().map(direct).collect()
}

impl<'a> Order<'a> {
    pub fn of(verdicts: &Verdicts<'_>, all_rows: &'a [Row<'a>], focus: Option<Focus>) -> Self {
        let layout = &verdicts.layout;
        let mut by_entry = vec![None; layout.entries.len()];
        all_rows.iter().filter_map(|row| Some((row.entry?, row))).for_each(|(entry, row)| by_entry[entry] = Some(row));
        let row = |batch: &Batch| match batch.holds {
            Holds::App(entry) | Holds::Parent(entry) => by_entry[entry as usize],
            Holds::Wave | Holds::Nothing => None,
        };
        let tone = |batch: &Batch| match batch.holds {
            Holds::Wave => verdicts
                .wave(batch.wave as usize)
                .map_or(Tone::Waiting, |it| Tone::of_wave(it.phase).or_broken(it.reason.as_deref())),
            _ => row(batch).map_or(Tone::Healthy, |row| row.tone),
        };
        let mut depths: Vec<usize> = Vec::new();
        for batch in &layout.batches {
            depths.push(needs_of(batch).map(|need| depths[need] + 1).max().unwrap_or_default());
        }
        let entry = focus.map(|focus| &layout.entries[focus.entry]).filter(|entry| entry.wave.is_some());
        let mut order = Self {
            needs: direct_needs(&layout.batches),
            rows: layout.batches.iter().map(row).collect(),
            tones: layout.batches.iter().map(tone).collect(),
            depths,
            is_on_path: Vec::new(),
            root: focus.map_or_else(|| cause::root(verdicts), |focus| focus.root),
            focus: entry.map(|entry| entry.batch as usize),
        };
        order.is_on_path = order.path(verdicts);
        order
    }

    /// What lies between the root and the focus, or without one all that the root holds up.
    fn path(&self, verdicts: &Verdicts<'_>) -> Vec<bool> {
        let batches = &verdicts.layout.batches;
        let (mut is_above, mut is_on_path) = (vec![false; batches.len()], vec![false; batches.len()]);
        let Some(root) = self.root else { return is_on_path };
        // A wave that passes without the root, under maxFailures, holds nothing for it.
        let wave = batches[root].wave;
        let has_passed = verdicts.wave(wave as usize).is_some_and(|it| it.phase == WavePhase::Healthy);
        for (index, batch) in batches.iter().enumerate().skip(root) {
            let does_without = has_passed && batch.holds == Holds::Wave && batch.wave == wave;
            is_above[index] = index == root || !does_without && needs_of(batch).any(|need| is_above[need]);
        }
        for (index, batch) in batches.iter().enumerate().rev().filter(|(index, _)| is_above[*index]) {
            let is_end = self.focus.map_or(self.tones[index] != Tone::Healthy, |focus| focus == index);
            if is_on_path[index] || is_end || index == root {
                is_on_path[index] = true;
                needs_of(batch).for_each(|need| is_on_path[need] |= is_above[need]);
            }
        }
        is_on_path
    }
}

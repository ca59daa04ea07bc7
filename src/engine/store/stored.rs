//! What has been stored of a gate's record, and so what has yet to be.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::objects::object;
use crate::api::{RolloutPhase, TaskState, WaveRollout};
use crate::engine::graph::AppId;
use crate::engine::record::{Record, Task};
use crate::engine::view::View;

#[derive(Default)]
pub struct Store {
    /// Of the newest rollout. 0 before the first.
    pub number: i64,
    parts: Vec<Part>,
    /// The last state of the rollout before, until it has been stored.
    pub farewell: Vec<WaveRollout>,
    /// The rollouts with lower numbers have been deleted.
    pub trimmed_below: i64,
}

#[derive(Clone, Copy, Default)]
struct Part {
    version: Option<u64>,
    stored: Option<Summary>,
    sending: Option<Summary>,
    /// It is being written in this turn.
    is_queued: bool,
}

/// Enough of one WaveRollout to tell how another differs from it, so that no gate has to keep a copy.
#[derive(Clone, Copy, Default, PartialEq)]
struct Summary {
    /// What cannot be found again after a crash.
    grounds: u64,
    /// What can, but should not lag for long.
    progress: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    BeforeActing,
    AtLeisure,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn grounds_of(view: &View<'_>, app: AppId, task: &Task) -> u64 {
    // A dry run can hide that a sync was started. A slot or a rollback cannot afford that, so there it is written ahead.
    let has_slots = view.graph.wave_of(app).is_some_and(|wave| view.graph.wave(wave).pacing.max_parallel.is_some());
    let start = (view.rules.roll_back || has_slots).then_some((task.is_out(), task.started_at));
    let is_returning = matches!(task.state, TaskState::Returning | TaskState::Returned);
    hash((task.uid, task.target, task.baseline, start, is_returning, view.of(app).marks()))
}

/// A part's progress counts only once none of its tasks is under way, so that a large rollout costs few writes.
fn summaries(view: &View<'_>, record: &Record) -> Vec<Summary> {
    let Some(rollout) = record.rollout.as_deref() else { return Vec::new() };
    let mut all = vec![(Summary::default(), false); rollout.parts().into()];
    for (app, task) in record.all_tasks() {
        let Some((summary, is_under_way)) = all.get_mut(usize::from(task.part).wrapping_sub(1)) else { continue };
        summary.grounds = summary.grounds.wrapping_add(grounds_of(view, app, task));
        summary.progress = summary.progress.wrapping_add(hash((task.uid, task.state)));
        *is_under_way |=
            matches!(task.state, TaskState::Waiting | TaskState::Starting | TaskState::Syncing | TaskState::Returning);
    }
    let is_over =
        rollout.end.is_some() || rollout.rollback().is_some() && record.phase() != Some(RolloutPhase::RollingBack);
    let settled = |(summary, is_under_way): (Summary, bool)| match is_under_way && !is_over {
        true => Summary { progress: 0, ..summary },
        false => summary,
    };
    let mut all: Vec<Summary> = all.into_iter().map(settled).collect();

    let (mut grounds, mut progress) = (DefaultHasher::new(), DefaultHasher::new());
    (rollout.token, &rollout.course, &rollout.skipped, rollout.parts(), &record.handled).hash(&mut grounds);
    (record.recorded_phase(), rollout.interventions.last().map(|it| it.at.0), rollout.interventions.len())
        .hash(&mut progress);
    for (id, wave) in record.waves.iter_enumerated() {
        let has_timeout = view.graph.wave(id).pacing.timeout.is_some();
        // An old clock must not run out on a fix.
        (&wave.approval, wave.earlier_approvals, has_timeout.then_some(wave.released_at)).hash(&mut grounds);
        (wave.released_at, wave.passed_at, wave.soak, has_timeout.then_some(wave.timeout)).hash(&mut progress);
    }
    all[0].grounds = all[0].grounds.wrapping_add(grounds.finish());
    all[0].progress = all[0].progress.wrapping_add(progress.finish());
    all
}

impl Store {
    /// `versions` has the resourceVersion of each part that exists.
    pub fn new(number: i64, versions: impl IntoIterator<Item = Option<u64>>) -> Self {
        let parts = versions.into_iter().map(|version| Part { version, ..Part::default() }).collect();
        Self { number, parts, farewell: Vec::new(), trimmed_below: 0 }
    }

    /// Takes the record as it was read for what is stored.
    pub fn assume_stored(&mut self, view: &View<'_>, record: &Record) {
        for (part, summary) in self.parts.iter_mut().zip(summaries(view, record)) {
            part.stored = part.version.map(|_| summary);
        }
    }

    /// Another rollout has begun. One that was never stored leaves it its number, so that the numbers have no gaps.
    pub fn begin_next(&mut self, view: &View<'_>, predecessor: &Record) {
        if self.parts.first().is_some_and(|first| first.version.is_some()) {
            self.farewell = self.changes(view, predecessor, Urgency::AtLeisure);
            self.parts = Vec::new();
        }
        if self.parts.is_empty() {
            self.number += 1;
            self.parts.push(Part::default());
        }
    }

    /// The objects to write, in order. The first part comes last, since it says how many there are.
    pub fn changes(&mut self, view: &View<'_>, record: &Record, urgency: Urgency) -> Vec<WaveRollout> {
        let summaries = summaries(view, record);
        self.parts.resize(summaries.len().max(self.parts.len()), Part::default());
        let mut changes = Vec::new();
        for (index, (part, summary)) in self.parts.iter_mut().zip(summaries).enumerate().rev() {
            let is_due = part.stored.is_none_or(|stored| match urgency {
                Urgency::BeforeActing => stored.grounds != summary.grounds,
                Urgency::AtLeisure => stored != summary,
            }) && !part.is_queued;
            if let Some(mut object) = is_due.then(|| object(view, record, self.number, index as u16 + 1)).flatten() {
                object.metadata.resource_version = part.version.map(|version| version.to_string());
                // Until the reply comes, either may be what is stored.
                (part.stored, part.sending, part.is_queued) = (None, Some(summary), true);
                changes.push(object);
            }
        }
        changes
    }

    pub fn note_written(&mut self, number: i64, part: i64, version: u64) {
        let index = usize::try_from(part - 1).ok().filter(|_| number == self.number);
        match index.and_then(|index| self.parts.get_mut(index)) {
            Some(part) => (part.version, part.stored) = (Some(version), part.sending.take()),
            None => self.farewell.retain(|object| object.spec.part != part),
        }
    }

    pub fn end_turn(&mut self) {
        self.parts.iter_mut().for_each(|part| part.is_queued = false);
    }

    /// The number of the newest rollout that is known to be stored.
    pub fn newest_stored(&self) -> i64 {
        self.number - i64::from(self.parts.first().is_some_and(|first| first.version.is_none()))
    }
}

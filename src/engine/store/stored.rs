//! What has been stored of a gate's record, and so what has yet to be.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use jiff::Timestamp;

use super::objects::object;
use crate::api::{CheckPhase, RolloutPhase, TaskState, WaveRollout};
use crate::engine::fingerprint::{self, hash};
use crate::engine::graph::{AppId, BatchId, Graph};
use crate::engine::layout::{Holds, Rules};
use crate::engine::record::{Clocks, Record, Rollout, Task};
use crate::engine::time::{PATIENCE, after, seconds_after};
use crate::engine::view::View;

/// While nothing can be written, at most so many finished rollouts wait for that.
const MOST_UNSTORED: usize = 8;

#[derive(Default)]
pub struct Store {
    /// The parts of each rollout, by its number.
    rollouts: BTreeMap<i64, Vec<Part>>,
    /// The finished rollouts that are stored as they ended.
    closed: Vec<i64>,
    /// When a part was last sent.
    sent_at: Timestamp,
    /// What was last deleted: the rollouts below a number, but for some.
    pub trimmed: (i64, Vec<i64>),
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

/// Leaves out what changes with each look at a Job.
fn progress_of_checks(clocks: &Clocks) -> Vec<(CheckPhase, i64)> {
    clocks.trial.iter().flat_map(|trial| &trial.checks).map(|check| (check.status.phase, check.samples)).collect()
}

/// An old clock must not run out on a fix.
fn summary_of_clocks(view: &View<'_>, record: &Record, batch: BatchId) -> Summary {
    let (clocks, has_timeout) = (&record.clocks[batch], view.graph.pacing(batch).timeout.is_some());
    Summary {
        grounds: hash((
            &clocks.approval,
            clocks.earlier_approvals,
            clocks.emptied_in,
            clocks.trial.as_ref().map(|trial| (&trial.token, trial.over, trial.deployed_at)),
            has_timeout.then_some(clocks.released_at),
        )),
        progress: hash((clocks.soak, has_timeout.then_some(clocks.timeout), progress_of_checks(clocks))),
    }
}

/// A dry run can hide that a sync was started. A slot or a rollback cannot afford that, so there it is written ahead.
pub fn writes_starts(rules: &Rules, graph: &Graph, app: AppId) -> bool {
    rules.roll_back || graph.wave_of(app).is_some_and(|wave| graph.wave(wave).pacing.max_parallel.is_some())
}

fn grounds_of(view: &View<'_>, record: &Record, app: AppId, task: &Task) -> u64 {
    let start = writes_starts(view.rules, view.graph, app).then_some((task.is_out(), task.started_at));
    let is_returning = matches!(task.state, TaskState::Returning | TaskState::Returned);
    let is_final = view.rules.roll_back && task.is_settled;
    hash((
        task.uid,
        task.target,
        task.baseline,
        start,
        is_returning,
        is_final,
        view.of(app).marks(),
        record.late.contains(&app),
    ))
}

/// The tasks' progress counts only once none in their part is under way, so that a large rollout costs few writes.
fn summaries(view: &View<'_>, record: &Record, rollout: &Rollout) -> Vec<Summary> {
    let is_over =
        rollout.end.is_some() || rollout.rollback().is_some() && record.phase(rollout) != RolloutPhase::RollingBack;
    let (is_line, mut all) =
        (view.graph.layout.is_line(), vec![(Summary::default(), Some(0_u64)); rollout.parts().into()]);
    for (app, task) in record.tasks_of(rollout.number) {
        let Some((summary, states)) = all.get_mut(usize::from(task.part).wrapping_sub(1)) else { continue };
        summary.add(Summary { grounds: grounds_of(view, record, app, task), progress: 0 });
        let own_batch = view.graph.batch_of(app).filter(|batch| view.graph.holds(*batch) != Holds::Wave);
        own_batch.into_iter().for_each(|batch| summary.add(summary_of_clocks(view, record, batch)));
        let is_under_way = matches!(task.state, TaskState::Starting | TaskState::Syncing | TaskState::Returning)
            || task.state == TaskState::Waiting && (is_line || may_start_soon(view, record, app));
        *states = states.filter(|_| is_over || !is_under_way).map(|sum| sum.wrapping_add(hash((task.uid, task.state))));
    }
    for task in rollout.former.iter().map(|former| &former.task) {
        let Some((summary, _)) = all.get_mut(usize::from(task.part).wrapping_sub(1)) else { continue };
        // While the rollout is unfinished, a restart must not take a former task for the one that counts.
        summary.add(Summary { grounds: u64::from(rollout.end.is_none()), progress: hash((task.uid, task.state)) });
    }
    let whole = |(summary, states): (Summary, Option<u64>)| Summary {
        progress: summary.progress ^ states.unwrap_or(0),
        ..summary
    };
    let mut all: Vec<Summary> = all.into_iter().map(whole).collect();

    let (mut grounds, mut progress) = (fingerprint::hasher(), fingerprint::hasher());
    (rollout.token, &rollout.course, &rollout.skipped, rollout.parts()).hash(&mut grounds);
    let interventions = (rollout.interventions.last().map(|it| it.at.0), rollout.interventions.len());
    (record.recorded_phase(rollout), rollout.end.is_some(), interventions).hash(&mut progress);
    for times in &rollout.waves {
        [&times.released_at, &times.passed_at].map(|time| time.as_ref().map(|time| time.0)).hash(&mut progress);
        times.checks.hash(&mut progress);
    }
    if rollout.number == record.newest {
        record.handled.hash(&mut grounds);
        record.open().filter(|open| open.number < rollout.number).for_each(|open| open.number.hash(&mut grounds));
        view.graph.waves().for_each(|wave| all[0].add(summary_of_clocks(view, record, view.graph.batch_of_wave(wave))));
    }
    all[0].add(Summary { grounds: grounds.finish(), progress: progress.finish() });
    all
}

/// A rollout that a branch holds up may wait for days, and the history of the other branches must not wait with it.
fn may_start_soon(view: &View<'_>, record: &Record, app: AppId) -> bool {
    let moved_at = view.graph.batch_of(app).and_then(|batch| record.round(batch)).map(|round| round.moved_at);
    moved_at.is_some_and(|at| !view.has_come(seconds_after(at, 60)))
}

impl Summary {
    fn add(&mut self, other: Self) {
        self.grounds = self.grounds.wrapping_add(other.grounds);
        self.progress = self.progress.wrapping_add(other.progress);
    }
}

impl Store {
    /// `versions` has the resourceVersion of each of the rollout's parts that exists.
    pub fn note_read(&mut self, number: i64, versions: impl IntoIterator<Item = Option<u64>>) {
        self.rollouts.insert(number, versions.into_iter().map(|version| Part { version, ..Part::default() }).collect());
    }

    /// Takes the record as it was read for what is stored.
    pub fn assume_stored(&mut self, view: &View<'_>, record: &Record) {
        for rollout in &record.rollouts {
            let parts = self.rollouts.get_mut(&rollout.number).into_iter().flatten();
            parts.zip(summaries(view, record, rollout)).for_each(|(part, it)| part.stored = part.version.map(|_| it));
        }
    }

    /// The objects to write, in order. A task is in its new rollout before it leaves the old one, so the newest comes
    /// first. Of each, the first part comes last, since it says how many there are.
    pub fn changes(&mut self, view: &View<'_>, record: &Record, urgency: Urgency) -> Vec<WaveRollout> {
        let mut changes = Vec::new();
        for rollout in record.rollouts.iter().rev() {
            let is_history = record.is_history(rollout);
            let may_wait = match urgency {
                Urgency::BeforeActing => is_history,
                Urgency::AtLeisure => self.is_growing(view, record, rollout),
            };
            if may_wait {
                continue;
            }
            let (parts, summaries) =
                (self.rollouts.entry(rollout.number).or_default(), summaries(view, record, rollout));
            parts.reserve_exact(summaries.len().saturating_sub(parts.len()));
            parts.resize(summaries.len().max(parts.len()), Part::default());
            for (index, (part, summary)) in parts.iter_mut().zip(summaries).enumerate().rev() {
                let is_due = part.stored.is_none_or(|stored| match urgency {
                    Urgency::BeforeActing => stored.grounds != summary.grounds,
                    Urgency::AtLeisure => stored != summary,
                });
                if is_due && !part.is_queued {
                    let mut object = object(view, record, rollout, index as u16 + 1);
                    object.metadata.resource_version = part.version.map(|version| version.to_string());
                    // Until the reply comes, either may be what is stored.
                    (part.stored, part.sending, part.is_queued) = (None, Some(summary), true);
                    changes.push(object);
                }
            }
            self.closed
                .extend(Some(rollout.number).filter(|_| is_history && parts.iter().all(|it| it.stored.is_some())));
        }
        self.sent_at = if changes.is_empty() { self.sent_at } else { view.now };
        changes
    }

    /// Whether a large rollout, which was written a moment ago, is still gaining tasks. A restart would find those again.
    fn is_growing(&self, view: &View<'_>, record: &Record, rollout: &Rollout) -> bool {
        let first = self.rollouts.get(&rollout.number).and_then(|parts| parts.first());
        let is_new = |(app, task): (AppId, &Task)| {
            let round = view.graph.batch_of(app).and_then(|batch| record.round(batch));
            task.since > self.sent_at && round.is_some_and(|round| round.gathers)
        };
        rollout.parts() > 1
            && first.is_some_and(|first| first.stored.is_some())
            && record.tasks_of(rollout.number).any(is_new)
            && !view.has_come(after(self.sent_at, PATIENCE))
    }

    /// Whether some finished rollout can be dropped once this turn's writes are known to have landed.
    pub fn has_history_to_close(&self, record: &Record) -> bool {
        record.rollouts.iter().any(|rollout| record.is_history(rollout) && !self.closed.contains(&rollout.number))
    }

    /// Drops the finished rollouts that nothing needs any more.
    pub fn forget(&mut self, record: &mut Record) {
        let history: Vec<i64> = record.rollouts.iter().filter(|it| record.is_history(it)).map(|it| it.number).collect();
        self.closed.extend(&history[..history.len().saturating_sub(MOST_UNSTORED)]);
        for number in std::mem::take(&mut self.closed) {
            record.rollouts.retain(|rollout| rollout.number != number);
            record.rollouts.shrink_to_fit();
            self.rollouts.remove(&number);
        }
    }

    pub fn note_written(&mut self, number: i64, part: i64, version: u64) {
        let index = usize::try_from(part - 1).ok();
        if let Some(part) = self.rollouts.get_mut(&number).zip(index).and_then(|(parts, index)| parts.get_mut(index)) {
            (part.version, part.stored) = (Some(version), part.sending.take());
        }
    }

    pub fn end_turn(&mut self) {
        self.rollouts.values_mut().flatten().for_each(|part| part.is_queued = false);
    }

    /// The rollouts to delete: those below a number, but for the ones that the record still has.
    pub fn to_trim(&self, record: &Record, limit: i64) -> (i64, Vec<i64>) {
        let is_stored = |parts: &Vec<Part>| parts.first().is_some_and(|first| first.version.is_some());
        let newest_stored = self.rollouts.iter().rfind(|(_, parts)| is_stored(parts)).map_or(0, |(number, _)| *number);
        let oldest_kept = newest_stored + 1 - limit.max(1);
        let is_needed = |it: &&Rollout| it.number < oldest_kept && !self.closed.contains(&it.number);
        (oldest_kept, record.rollouts.iter().filter(is_needed).map(|rollout| rollout.number).collect())
    }
}

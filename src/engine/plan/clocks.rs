//! Each batch's soak and timeout, and the times at which the waves passed.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::review::has_newer_change;
use crate::api::{EventReason, TaskState};
use crate::engine::evidence::is_being_compared;
use crate::engine::graph::{AppId, BatchId, PerApp, PerWave, WaveId};
use crate::engine::note::Note;
use crate::engine::observe::Need;
use crate::engine::record::{Dip, Record, Showing, Task, Timeout};
use crate::engine::standing::{BatchStanding, Obstacle, Standing};
use crate::engine::time::{PATIENCE, after, seconds_after};
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Health, Purpose};

/// How often in a row a soak gives way to a newer change.
const SOAK_RESTARTS: u8 = 3;

pub fn run_soak(view: &View<'_>, record: &mut Record, standing: &Standing, id: BatchId, batch: &mut BatchStanding) {
    let pacing = view.graph.pacing(id);
    let Some(length) = pacing.soak else { return };
    let soaking =
        view.graph.apps_of(id).filter(|app| !view.graph.place(*app).passes_later && !standing.is_tolerated(*app));
    let (changed_at, healthy_at) = last_change(view, soaking);
    let dip = batch.blockers.iter().filter_map(|app| dip_of(view, *app)).max();
    let clocks = &mut record.clocks[id];
    let showing = Showing { passes: batch.passes(), dip, changed_at, healthy_at };
    if let Some(until) = clocks.soak.run(length, pacing.tolerate_dips, showing, view.now) {
        view.wake_at(until);
        // One that has dipped may never end, so it gives way again.
        let is_unbroken = clocks.healthy_at.is_some_and(|at| until <= seconds_after(after(at, length), 2));
        batch.obstacle = Some(Obstacle::Soak { until, runs_out: clocks.soak_restarts >= SOAK_RESTARTS && is_unbroken });
    }
    // Each dip gets a full timeout, so none ends a soak that they keep restarting.
    let began_at = clocks.healthy_at.filter(|_| clocks.is_out() && !clocks.soak.covers(changed_at));
    let deadline =
        began_at.zip(pacing.timeout).map(|(at, limit)| after(after(at.max(changed_at.unwrap_or(at)), length), limit));
    let is_late = !is_paused(view, &standing.waits, batch) && deadline.is_some_and(|at| view.has_come(at));
    // One that has had its time, or that a newer change will restart, waits for something other than dips.
    let lacks_time = dip.is_some() || clocks.soak.healthy_since.is_none_or(|since| view.now < after(since, length));
    let has_change = || batch.blockers.iter().any(|app| view.of(*app).need == Need::Sync);
    batch.is_soak_overdue = is_late && lacks_time && !has_change();
}

/// Not knowing for a moment is no dip, and neither is a heal.
fn dip_of(view: &View<'_>, app: AppId) -> Option<Dip> {
    let observation = view.of(app);
    // A quick sync can begin and end between two steps, and within the second in which the soak began.
    let is_syncing = match observation.sent() {
        Some(sent) => matches!(sent.stamp.purpose, Purpose::Sync | Purpose::Rollback),
        None => {
            observation.is_busy() && observation.app.operation.as_ref().is_some_and(|it| !it.partial && !it.dry_run)
        }
    };
    let is_deploying = is_syncing && !view.graph.place(app).passes_later;
    match observation.app.health {
        _ if observation.marks().failure.is_some() || observation.app.is_deleting() => Some(Dip::Worse),
        _ if is_deploying => Some(Dip::Worse),
        Health::Healthy => None,
        Health::Progressing if !observation.is_operating_in_earnest() => Some(Dip::Progressing),
        _ => Some(Dip::Worse),
    }
}

/// When these were last deployed to, and when Argo CD last saw their health change.
fn last_change(view: &View<'_>, apps: impl Iterator<Item = AppId>) -> (Option<Timestamp>, Option<Timestamp>) {
    apps.map(|app| view.app(app)).fold((None, None), |(changed_at, healthy_at), app| {
        let deployed_at = app.history.as_ref().and_then(|history| history.newest_at);
        let last = app.operation.as_ref().filter(|operation| !operation.partial);
        // Without a history, a dry run is all that is left of the sync before it.
        let synced_at = deployed_at.or(last.and_then(|operation| operation.finished_at));
        (changed_at.max(synced_at), healthy_at.max(app.health_since))
    })
}

/// A timeout ends when its batch turns Healthy, so a later dip gets a full one (rule 5). `room` says how many more
/// members each wave could do without.
pub fn run_timeout(
    view: &View<'_>,
    record: &mut Record,
    id: BatchId,
    standing: &mut Standing,
    room: &mut PerWave<usize>,
) {
    let (wave, pacing) = (view.graph.wave_of_batch(id), view.graph.pacing(id));
    let (batch, waits, is_releasing) = (&mut standing.batches[id], &standing.waits, record.is_releasing(id));
    let is_queued = |app: &AppId| pacing.max_parallel.is_some() && waits[*app] == Some(Wait::Turn);
    // The clock of one Application does not count the others' use of the slots.
    let awaits_slot = view.graph.wave(wave).is_split && batch.blockers.iter().any(is_queued);
    let is_paused = is_paused(view, waits, batch);
    let timeout = &mut record.clocks[id].timeout;
    if batch.is_healthy() || !batch.is_awaited {
        return *timeout = Timeout::default();
    } else if is_releasing && batch.is_open() && !batch.is_idle && !awaits_slot && !is_paused {
        timeout.run(view.now);
    } else {
        timeout.pause(view.now);
    }
    batch.is_overdue = timeout.is_up(pacing.timeout, |at| view.has_come(at));
    batch.has_timed_out =
        batch.is_overdue && !batch.blockers.iter().any(|app| has_fix_on_its_way(view, record, waits, *app));

    // A new spec or a dry run hides for a moment that one only queues, or passes.
    let is_hidden = |app: AppId| {
        is_being_compared(view, app) || view.of(app).is_operating() && !view.of(app).is_operating_in_earnest()
    };
    let is_blameless = |app: AppId| record.task_out(app).is_none() && is_hidden(app);
    let late = || batch.blockers.iter().copied().filter(|app| !is_queued(app) && !is_blameless(*app));
    // The clock may have run out on others, before a new round asked this one anything.
    let is_just_asked = |app: AppId| {
        let asked_at = record.round(id).filter(|_| matches!(waits[app], Some(Wait::Confirming | Wait::Owner(..))));
        asked_at.is_some_and(|round| !view.has_come(after(round.began_at, PATIENCE)))
    };
    let may_be_late = |app: AppId| {
        view.graph.wave_of(app) == Some(wave) && view.graph.place(app).held.is_none() && !is_just_asked(app)
    };
    let room = room.get_mut(wave).filter(|room| batch.has_timed_out && (1..=**room).contains(&late().count()));
    if let Some(room) = room.filter(|_| late().all(|app| view.graph.may_be_tolerated(app) && may_be_late(app))) {
        // Those that queue behind them get a timeout of their own.
        let late: Vec<AppId> = late().collect();
        *room -= late.len();
        record.late.extend(late);
        (record.clocks[id].timeout, batch.is_overdue, batch.has_timed_out) = (Timeout::default(), false, false);
        view.wake_at(view.now);
    }
}

/// A canary is paused on purpose, and the rest of the batch only waits. Health is Suspended only while all else is Healthy.
fn is_paused(view: &View<'_>, waits: &PerApp<Option<Wait>>, batch: &BatchStanding) -> bool {
    let is_paused = |app: &AppId| {
        view.app(*app).health == Health::Suspended
            && matches!(waits[*app], Some(Wait::Unhealthy | Wait::Operating | Wait::Unsettled))
    };
    let only_waits = |app: &AppId| waits[*app].is_some_and(|wait| wait == Wait::Turn || wait.is_idle());
    batch.blockers.iter().any(is_paused) && batch.blockers.iter().all(|app| is_paused(app) || only_waits(app))
}

/// The rollout has synced it, and is about to sync it at a newer target.
pub fn has_fix_on_its_way(view: &View<'_>, record: &Record, waits: &PerApp<Option<Wait>>, app: AppId) -> bool {
    let released = record.live_task(app).and_then(|task| task.released);
    let is_free = view.of(app).is_busy() || waits[app].is_some_and(|wait| wait == Wait::Turn || wait.is_idle());
    is_free && record.pending(app).zip(released).is_some_and(|(fix, released)| fix.target.digest != released)
}

/// The waves in which some batch has turned Healthy or passed in this step, each with a rollout that changed it.
#[derive(Default)]
pub struct Passings {
    waves: BTreeSet<(WaveId, i64)>,
    has_newer_change: Option<bool>,
}

impl Passings {
    fn add(&mut self, view: &View<'_>, record: &Record, id: BatchId) {
        // A tolerated member's task may lie in an older rollout, whose wave has passed long ago.
        let is_of_release = |task: &&Task| task.state == TaskState::Synced;
        let tasks = view
            .graph
            .apps_of(id)
            .filter(|app| !record.late.contains(app))
            .filter_map(|app| record.task_out(app))
            .filter(is_of_release);
        self.waves.extend(tasks.map(|task| (view.graph.wave_of_batch(id), task.rollout)));
    }

    /// For a batch whose soak has yet to be run.
    pub fn note_health(&mut self, view: &View<'_>, record: &mut Record, id: BatchId, batch: &BatchStanding) {
        let clocks = &mut record.clocks[id];
        if batch.passes() && clocks.is_out() && clocks.healthy_at.is_none() && record.pins.is_some() {
            clocks.healthy_at = Some(view.now);
            self.add(view, record, id);
        }
    }

    pub fn note_passing(&mut self, view: &View<'_>, record: &mut Record, id: BatchId, batch: &BatchStanding) {
        let clocks = &mut record.clocks[id];
        let Some(pins) = record.pins.as_deref_mut().filter(|_| clocks.is_out() && batch.passes()) else { return };
        if pins.rounds[id].gathers || batch.is_held {
            return;
        }
        (clocks.passed_at, pins.rounds[id].moved_at) = (Some(view.now), view.now);
        // While commits keep coming the counts stand, or each batch's restarts would multiply those of the ones below.
        let has_newer = || view.graph.members().any(|app| has_newer_change(view, pins, app));
        if clocks.restarts.max(clocks.soak_restarts) > 0 && !*self.has_newer_change.get_or_insert_with(has_newer) {
            (clocks.restarts, clocks.soak_restarts) = (0, 0);
        }
        self.add(view, record, id);
    }

    /// A wave has got as far as the last of the rollout's batches in it.
    pub fn announce(self, view: &View<'_>, record: &mut Record, standing: &Standing, notes: &mut Vec<Note>) {
        for (wave, number) in self.waves {
            let is_its = |app: &AppId| record.live_task(*app).is_some_and(|task| task.rollout == number);
            let apps = view.graph.apps_in(wave).filter(is_its);
            let counted = apps.clone().filter(|app| !view.graph.wave(wave).is_split || !standing.is_tolerated(*app));
            let clocks = counted.filter_map(|app| Some(&record.clocks[view.graph.batch_of(app)?]));
            let last = |times: Option<Vec<Timestamp>>| times?.into_iter().max().map(MicroTime);
            let healthy_at = last(clocks.clone().map(|clocks| clocks.healthy_at).collect());
            let passed_at = last(clocks.map(|clocks| clocks.passed_at).collect());
            let revisions = record.revisions_of(apps);

            let name = &view.graph.wave(wave).name;
            let Some(times) = record.rollout_mut(number).map(|rollout| rollout.times_of(name)) else { continue };
            (times.healthy_at, times.passed_at) = (healthy_at, passed_at);
            if times.passed_at.is_some() {
                let note = Note::new(EventReason::WaveHealthy, format!("wave {name:?} is Healthy")).in_wave(name);
                notes.push(Note {
                    took: times.released_at.as_ref().map(|at| view.now.duration_since(at.0)),
                    ..note.at(&revisions)
                });
            }
        }
    }
}

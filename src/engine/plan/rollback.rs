//! Rollback is the plan backwards: each task that is out returns to its baseline, after all that depends on it (rule 4).

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::clocks::has_fix_on_its_way;
use super::hold::{self, revisions_of};
use super::life;
use super::overtaking::refs_at_several_commits;
use super::pin::spec_on_its_way;
use super::replace::free_batches;
use super::review::has_moved_from_pin;
use crate::api::{EventReason, RollbackStatus, TaskState};
use crate::engine::evidence::parents_with_spec;
use crate::engine::graph::{AppId, BatchId, Batches};
use crate::engine::note::Note;
use crate::engine::observe::Progress;
use crate::engine::record::{Course, NoWayBack, Pins, Record, Task};
use crate::engine::standing::{Explainer, Standing, describe_batch};
use crate::engine::time::after;
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Digest, Health, Key, Purpose, clip};

/// How long a batch without a timeout gets to turn Healthy again. It may need those below it returned to do so.
const RECOVERY: SignedDuration = SignedDuration::from_mins(2);
/// Each failure that is looked at in a step costs some passes over the graph.
const MOST_FAILURES: usize = 16;
const KEPT_SHOWN: usize = 20;

pub struct Failure {
    batch: BatchId,
    /// The batches that a rollback returns, and those that wait for them.
    pub scope: Batches,
}

impl Failure {
    /// What is tied to the batch goes back, but not a dependency under a change that stays.
    fn of(view: &View<'_>, record: &Record, standing: &Standing, batch: BatchId) -> Self {
        let graph = view.graph;
        let has_out = |id: BatchId| graph.apps_of(id).any(|app| record.task_out(app).is_some());
        let failed = graph.per_batch(|id| id == batch);
        let (above, below) = (graph.at_or_above(&failed), graph.at_or_below(&failed));
        let is_stuck = |app: AppId| record.task_out(app).is_some_and(|task| task.state == TaskState::ReturnFailed);
        let is_returned = |id: BatchId| standing.batches[id].is_held && !graph.apps_of(id).any(is_stuck);
        let stays = graph.per_batch(|id| !above[id] && !below[id] && !is_returned(id) && has_out(id));
        let kept = graph.at_or_below(&stays);
        let goes_back = graph.per_batch(|id| id == batch || below[id] && !kept[id] && has_out(id));
        let waits = graph.at_or_above(&goes_back);
        let is_in_scope = |id: BatchId| above[id] || !kept[id] && (waits[id] || below[id]);
        Self { batch, scope: graph.per_batch(|id| is_in_scope(id) && !standing.batches[id].is_held) }
    }

    fn why_no_rollback(&self, view: &View<'_>, record: &Record) -> Option<String> {
        let apps = view.graph.apps().filter(|app| view.graph.is_in(*app, &self.scope));
        let ways = apps.filter_map(|app| Some((app, record.task_out(app)?.way_back(view, app))));
        if ways.clone().any(|(_, way)| way.is_ok()) {
            return None;
        }
        let stranded = ways.filter_map(|(app, way)| Some((app, way.err()?)));
        Some(match stranded.max_by_key(|(_, why)| *why != NoWayBack::FirstInstall) {
            None if record.open().any(|rollout| matches!(rollout.course, Course::Pruning)) => {
                "it is not rolled back, as pruning has begun".to_owned()
            }
            None => "this rollout has changed nothing that a rollback could return".to_owned(),
            Some((_, NoWayBack::FirstInstall)) => {
                "this is a first install, so a rollback has nothing to return to".to_owned()
            }
            Some((app, why)) => format!("it is not rolled back: Application {} {}", view.app(app).key, why.describe()),
        })
    }
}

/// Why `onFailure: Rollback` can do nothing for a batch that has failed.
pub fn why_no_rollback(view: &View<'_>, record: &Record, standing: &Standing, batch: BatchId) -> Option<String> {
    standing.batches[batch]
        .is_awaited
        .then(|| Failure::of(view, record, standing, batch).why_no_rollback(view, record))?
}

/// A failure that a rollback can undo and that has no fix on its way. A parent fails with its last descendants, whose
/// turn never comes if a lower batch waits for what that parent did not deliver.
pub fn next_failure(view: &View<'_>, record: &Record, standing: &Standing) -> Option<Failure> {
    let has_failed = |app: AppId| {
        standing.waits[app] == Some(Wait::Failed)
            && record.live_task(app).is_some_and(|it| it.state == TaskState::Failed)
    };
    // The parent that is being synced brings it a new spec, which may be the fix.
    let will_deliver = |it: AppId| view.graph.is_member(it) && record.pending(it).is_some() && !has_failed(it);
    let awaits_spec = |app: AppId| parents_with_spec(view, app).any(will_deliver);
    let is_due = |id: &BatchId| {
        !standing.batches[*id].is_held && record.round(*id).is_some_and(|round| !round.is_new(view.observed.tick))
    };
    let failed = standing.blocked().filter(|_| view.rules.roll_back).filter(is_due).filter_map(|id| {
        let batch = &standing.batches[id];
        let has_failed_check = batch.has_failed_check() && record.is_releasing(id);
        if batch.has_timed_out
            || has_failed_check
            || batch.blockers.iter().any(|app| has_failed(*app) && !awaits_spec(*app))
        {
            return Some(id);
        }
        let parent = batch.blockers.iter().find_map(|app| match standing.waits[*app] {
            Some(Wait::Owner(owner, _)) if has_failed(owner) => Some(owner),
            _ => None,
        })?;
        standing.batches.position(|batch| batch.blockers.contains(&parent))
    });
    let blockers = |id: &BatchId| standing.batches[*id].blockers.iter().copied();
    let has_no_fix = |id: &BatchId| !blockers(id).any(|app| has_fix_on_its_way(view, record, &standing.waits, app));
    let mut failed: Vec<BatchId> = failed.filter(has_no_fix).collect();
    failed.sort_by_key(|id| {
        !blockers(id).any(|app| record.task_out(app).is_some_and(|it| it.way_back(view, app).is_ok()))
    });
    let mut failures = failed.into_iter().take(MOST_FAILURES).map(|id| Failure::of(view, record, standing, id));
    failures.find(|failure| failure.why_no_rollback(view, record).is_none())
}

/// The batches that look at Git first, if a member has seen a commit that has not been tried on all, or a new spec is
/// on its way to one that failed. The hold would cover that, and it may be the fix. One that was pinned late has not
/// moved from its pin, but shows another revision than the others of its ref.
pub fn last_look(view: &View<'_>, record: &Record, standing: &Standing, failure: &Failure) -> Option<Batches> {
    let pins = record.pins.as_deref().filter(|pins| !pins.rounds[failure.batch].is_last_look)?;
    let mut tried = standing.batches[failure.batch].blockers.iter().filter(|app| record.task_out(**app).is_some());
    let awaits_spec = tried.any(|app| spec_on_its_way(view, *app, true).is_err());
    if !awaits_spec && hold::compares_renderings(view) && !is_behind(view, record, pins, standing, failure) {
        return None;
    }
    let tied = view.graph.tied_to(&failure.scope);
    let mut members = view.graph.apps().filter(|app| hold::is_covered(view, &tied, *app));
    let shown = members.clone().flat_map(|app| revisions_of(view, app));
    let has_untried = awaits_spec
        || members.any(|app| has_moved_from_pin(view, pins, app))
        || !refs_at_several_commits(shown).is_empty();
    let free = has_untried.then(|| free_batches(view, record, pins, standing))?;
    Some(view.graph.per_batch(|batch| failure.scope[batch] || tied[batch] && free[batch]))
}

/// A member waits for a new target, after a failed or a manual sync, and has heard of no commit since, while the rollback
/// would return a sync that began later.
fn is_behind(view: &View<'_>, record: &Record, pins: &Pins, standing: &Standing, failure: &Failure) -> bool {
    let in_scope = view.graph.members().filter(|app| view.graph.is_in(*app, &failure.scope));
    let newest = in_scope.filter_map(|app| record.task_out(app)?.started_at).max();
    standing.batches[failure.batch].blockers.iter().any(|app| {
        let failed = record.task_out(*app).filter(|task| task.state == TaskState::Failed);
        let is_held = standing.waits[*app] == Some(Wait::ManualHold);
        (is_held || failed.is_some_and(|task| task.finished_at.or(task.started_at) < newest))
            && !has_moved_from_pin(view, pins, *app)
    })
}

pub fn begin(view: &View<'_>, record: &mut Record, standing: &Standing, failure: &Failure) -> Note {
    let graph = view.graph;
    let cause = describe_batch(Explainer { view, record, standing, waits: &standing.waits }, failure.batch);
    let apps: Vec<AppId> =
        graph.apps().filter(|it| graph.is_in(*it, &failure.scope) && record.live_task(*it).is_some()).collect();
    let kept = kept(view, record, failure, &apps);

    // Where other branches of the rollout go on, what is returned becomes a rollout of its own.
    let newest = apps.iter().filter_map(|app| Some(record.task(*app)?.rollout)).max().unwrap_or(0);
    let goes_on = |(app, task): (AppId, &Task)| {
        (task.is_live() || record.work(app).is_some()) && !graph.is_in(app, &failure.scope)
    };
    // Tasks move only into the very newest. That lists the unfinished, so one write both takes them and ends their old one.
    let moves =
        newest < record.newest && apps.iter().any(|app| record.task(*app).is_some_and(|it| it.rollout < newest));
    let number = if moves || record.tasks_of(newest).any(goes_on) { life::begin(view, record) } else { newest };
    for app in apps {
        let other = record.tasks[app].take_if(|task| task.rollout != number);
        other.into_iter().for_each(|task| life::hand_over(record, app, task, number));
    }

    let name = &graph.wave(graph.wave_of_batch(failure.batch)).name;
    let (reason, application) = (Some(cause.reason.to_string()), cause.application.as_ref().map(ToString::to_string));
    let hold = hold::take(view, record, number, name.to_string(), clip(&cause.message, 600));
    let hold = RollbackStatus { kept, reason, application, ..hold };
    let note = Note::new(EventReason::RollbackStarted, format!("rolling back from the top down: {}", hold.cause));
    let note = Note { rollout: Some(number), cause: Some(cause.reason), ..note };
    record.rollout_mut(number).into_iter().for_each(|rollout| rollout.course = Course::Back(Box::new(hold.clone())));
    note.in_wave(name).at(&record.rollout(number).map(|rollout| record.revisions(rollout)).unwrap_or_default())
}

/// The dependencies, of the failure or of what is returned with it, that changed with the failed release and stay.
fn kept(view: &View<'_>, record: &Record, failure: &Failure, returned: &[AppId]) -> Vec<String> {
    let goes_back = |batch| failure.scope[batch] && view.graph.apps_of(batch).any(|app| record.task_out(app).is_some());
    let below = view.graph.at_or_below(&view.graph.per_batch(|batch| batch == failure.batch || goes_back(batch)));
    let oldest = returned.iter().filter_map(|app| Some(record.task(*app)?.rollout)).min().unwrap_or(0);
    // A later change may have taken the place of the task that changed it.
    let former = record.rollouts.iter().filter(|it| it.number >= oldest).flat_map(|rollout| &rollout.former);
    let former: BTreeSet<&Key> = former.filter(|it| it.task.is_out()).map(|it| &it.key).collect();
    let stays = |app: &AppId| {
        let has_changed = record.task(*app).is_some_and(|it| it.is_out() && (it.is_live() || it.rollout >= oldest));
        let is_returned = record.task_out(*app).is_some() && view.graph.is_in(*app, &failure.scope);
        (has_changed || former.contains(&view.app(*app).key)) && view.graph.is_in(*app, &below) && !is_returned
    };
    let remaining = view.graph.apps().filter(|app| !view.app(*app).is_deleting());
    remaining.filter(stays).take(KEPT_SHOWN).map(|app| view.app(app).key.to_string()).collect()
}

/// Brings the tasks up to their returns, and gives the members that are next.
pub fn follow_returns(view: &View<'_>, record: &mut Record) -> Vec<AppId> {
    let mut next = Vec::new();
    view.graph.flow_down(false, |batch, is_out_above| {
        let mut has_out = is_out_above;
        for app in view.graph.apps_of(batch) {
            let Some(token) = record.rollout_of(app).filter(|it| it.rollback().is_some()).map(|it| it.token) else {
                continue;
            };
            let Some(task) = record.tasks[app].as_deref_mut().filter(|it| it.is_out() && !it.is_settled) else {
                continue;
            };
            task.state = state_of_return(view, app, task, token);
            let is_out = task.is_out() && task.state != TaskState::NotReturned;
            next.extend(Some(app).filter(|_| is_out && !is_out_above));
            has_out |= is_out;
        }
        has_out
    });
    next
}

fn state_of_return(view: &View<'_>, app: AppId, task: &mut Task, token: Digest) -> TaskState {
    let observation = view.of(app);
    let own = observation.own_operation();
    let own = own.filter(|own| own.stamp.purpose == Purpose::Rollback && own.stamp.rollout == Some(token));
    let has_failed = observation.marks().failure.as_ref().is_some_and(|it| it.purpose == Purpose::Rollback);
    match own.map(|own| own.progress) {
        Some(Progress::Running) => TaskState::Returning,
        Some(Progress::Failed) if has_failed => TaskState::ReturnFailed,
        Some(Progress::Failed) => {
            task.released = None;
            TaskState::SyncedByHand
        }
        Some(Progress::Succeeded) => {
            let last_end = observation.app.operation.as_ref().and_then(|operation| operation.finished_at);
            let ended_at = *task.finished_at.get_or_insert(last_end.map_or(view.now, |end| end.min(view.now)));
            let limit = view.graph.wave_of(app).and_then(|wave| view.graph.wave(wave).pacing.timeout);
            let is_well = !observation.is_operating_in_earnest() && observation.app.health == Health::Healthy;
            let is_back = is_well || view.has_come(after(ended_at, limit.unwrap_or(RECOVERY)));
            if is_back { TaskState::Returned } else { TaskState::Returning }
        }
        None if task.state == TaskState::ReturnFailed && has_failed => TaskState::ReturnFailed,
        _ if task.way_back(view, app).is_err() => TaskState::NotReturned,
        _ if task.state == TaskState::ReturnFailed => TaskState::Synced,
        _ => task.state,
    }
}

//! Rollback is the plan backwards: each task that is out returns to its baseline, after all that depends on it (rule 4).

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::assess::{has_fix_on_its_way, has_moved_from_pin};
use super::hold::{self, revisions_of};
use crate::api::{EventReason, TaskState};
use crate::engine::graph::{AppId, Node, WaveId};
use crate::engine::note::Note;
use crate::engine::observe::Progress;
use crate::engine::record::{Course, NoWayBack, Record, Round, Task};
use crate::engine::standing::{Explainer, Standing, describe_wave};
use crate::engine::time::after;
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Digest, Health, Purpose, clip};

/// How long a wave without a timeout gets to turn Healthy again. It may need the waves below it returned to do so.
const RECOVERY: SignedDuration = SignedDuration::from_mins(2);

/// Why `onFailure: Rollback` can do nothing for the rollout under way.
pub fn why_no_rollback(view: &View<'_>, record: &Record) -> Option<String> {
    if matches!(record.open()?.course, Course::Pruning) {
        return Some("it is not rolled back, as pruning has begun".to_owned());
    }
    let ways = || view.graph.apps().filter_map(|app| Some((app, record.task_out(app)?.way_back(view.app(app)))));
    if ways().any(|(_, way)| way.is_ok()) {
        return None;
    }
    let stranded = ways().filter_map(|(app, way)| Some((app, way.err()?)));
    Some(match stranded.max_by_key(|(_, why)| *why != NoWayBack::FirstInstall) {
        None => "this rollout has changed nothing that a rollback could return".to_owned(),
        Some((_, NoWayBack::FirstInstall)) => {
            "this is a first install, so a rollback has nothing to return to".to_owned()
        }
        Some((app, why)) => format!("it is not rolled back: Application {} {}", view.app(app).key, why.describe()),
    })
}

/// The wave in which the rollout has failed, if a rollback can undo something and no fix is on its way. A parent fails
/// in its last descendant's wave, whose turn never comes if a lower one waits for what that parent did not deliver.
pub fn failed_wave(view: &View<'_>, record: &Record, standing: &Standing) -> Option<WaveId> {
    let has_failed = |app: AppId| {
        standing.waits[app] == Some(Wait::Failed) && record.task(app).is_some_and(|it| it.state == TaskState::Failed)
    };
    let failed = standing.blocked().filter(|_| view.rules.roll_back).find_map(|id| {
        let wave = &standing.waves[id];
        if wave.has_timed_out || wave.blockers.iter().any(|app| has_failed(*app)) {
            return Some(id);
        }
        let parent = wave.blockers.iter().find_map(|app| match standing.waits[*app] {
            Some(Wait::Owner(owner, _)) if has_failed(owner) => Some(owner),
            _ => None,
        })?;
        standing.waves.position(|wave| wave.blockers.contains(&parent))
    })?;
    let has_fix =
        standing.waves[failed].blockers.iter().any(|app| has_fix_on_its_way(view, record, &standing.waits, *app));
    (!has_fix && why_no_rollback(view, record).is_none()).then_some(failed)
}

/// Whether some member has seen a commit that the rollout has not tried on all. The hold would cover it, and it may be
/// the fix. One that was pinned late has not moved from its pin, but shows another revision than the others of its ref.
pub fn has_untried_commit(view: &View<'_>, round: &Round) -> bool {
    let mut first_shown = BTreeMap::new();
    let mut shown = view.graph.members().flat_map(|app| revisions_of(view, app));
    view.graph.members().any(|app| has_moved_from_pin(view, round, app))
        || shown.any(|it| *first_shown.entry(it.head).or_insert(&it.value) != &it.value)
}

pub fn begin(view: &View<'_>, record: &mut Record, standing: &Standing, wave: WaveId) -> Note {
    let cause = describe_wave(Explainer { view, record, standing, waits: &standing.waits }, wave).message;
    let name = &view.graph.wave(wave).name;
    let hold = hold::take(view, name.to_string(), clip(&cause, 600));
    let message = format!("rolling back from the top down: {}", hold.cause);
    record.round = None;
    record.rollout.iter_mut().for_each(|rollout| rollout.course = Course::Back(Box::new(hold.clone())));
    Note::new(EventReason::RollbackStarted, message).in_wave(name).at(&record.revisions())
}

/// Brings the tasks up to their returns, and gives the members that are next.
pub fn follow_returns(view: &View<'_>, record: &mut Record) -> Vec<AppId> {
    let Some(token) = record.open().filter(|it| it.rollback().is_some()).map(|it| it.token) else { return Vec::new() };
    let mut next = Vec::new();
    view.graph.flow_down(false, |node, is_out_above| {
        let Node::App(app) = node else { return is_out_above };
        let Some(task) = record.tasks[app].as_deref_mut().filter(|task| task.is_out()) else { return is_out_above };
        task.state = state_of_return(view, app, task, token);
        let is_out = !matches!(task.state, TaskState::Returned | TaskState::NotReturned);
        next.extend(Some(app).filter(|_| is_out && !is_out_above));
        is_out_above || is_out
    });
    next.reverse();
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
        // Someone has synced it since.
        Some(Progress::Failed) => TaskState::Returned,
        Some(Progress::Succeeded) => {
            let last_end = observation.app.operation.as_ref().and_then(|operation| operation.finished_at);
            let ended_at = *task.finished_at.get_or_insert(last_end.map_or(view.now, |end| end.min(view.now)));
            let limit = view.graph.wave_of(app).and_then(|wave| view.graph.wave(wave).pacing.timeout);
            let is_well = !observation.is_operating_in_earnest() && observation.app.health == Health::Healthy;
            let is_back = is_well || view.has_come(after(ended_at, limit.unwrap_or(RECOVERY)));
            if is_back { TaskState::Returned } else { TaskState::Returning }
        }
        None if task.state == TaskState::ReturnFailed && has_failed => TaskState::ReturnFailed,
        _ if task.way_back(&observation.app).is_err() => TaskState::NotReturned,
        _ if matches!(task.state, TaskState::NotReturned | TaskState::ReturnFailed) => TaskState::Synced,
        _ => task.state,
    }
}

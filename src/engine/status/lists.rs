//! The lists of a status: waves with their blockers, the rollout, warnings, and manual and failed syncs.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};

use super::deletions;
use crate::api::{
    ApprovalStatus, ApprovalTarget, Blocker, FailedSync, ManualSync, NamespaceStatus, Problem, RollbackStatus,
    RolloutStatus, WavePhase, WaveStatus,
};
use crate::engine::graph::{AppId, BatchId, WaveId};
use crate::engine::layout;
use crate::engine::record::{Record, Rollout};
use crate::engine::standing::{Explainer, Obstacle, describe_obstacle, reason_of_batch, worst_blockers};
use crate::engine::time::whole_second;
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Origin, clip};

const NAMESPACES_SHOWN: usize = 50;
const BLOCKERS_SHOWN: usize = 10;
const TARGETS_SHOWN: usize = 100;
pub const ENTRIES_SHOWN: usize = 50;

fn more(count: usize) -> Option<i64> {
    (count > 0).then_some(count as i64)
}

pub fn phase_of_batch(Explainer { record, standing, waits, .. }: Explainer<'_>, id: BatchId) -> WavePhase {
    let batch = &standing.batches[id];
    let has = |wanted: &[Wait]| batch.blockers.iter().any(|app| waits[*app].is_some_and(|it| wanted.contains(&it)));
    if batch.has_failed() {
        WavePhase::Failed
    } else if batch.watch().is_some() && (batch.check().is_none() || batch.is_under_trial) {
        WavePhase::Soaking
    } else if batch.passes() || batch.is_tolerated {
        WavePhase::Healthy
    } else if batch.is_open() && (batch.obstacle == Some(Obstacle::Approval) || has(&[Wait::Approval])) {
        WavePhase::AwaitingApproval
    } else if has(&[Wait::Operating, Wait::Unsettled])
        || batch.is_open() && batch.has_work && record.clocks[id].is_out()
    {
        WavePhase::Syncing
    } else {
        WavePhase::Waiting
    }
}

/// That of its batch which most needs a look.
pub fn phase(explainer: Explainer<'_>, wave: WaveId) -> WavePhase {
    use WavePhase::{AwaitingApproval, Failed, Healthy, Soaking, Syncing, Waiting};
    let Explainer { view, record, .. } = explainer;
    if record.rolled_back().filter_map(|it| it.rollback()).any(|rollback| rollback.wave == *view.graph.wave(wave).name)
    {
        return Failed;
    }
    let rank = |phase: &WavePhase| {
        [Failed, AwaitingApproval, Syncing, Soaking, Waiting, Healthy].iter().position(|it| it == phase)
    };
    let of_deletions = explainer.standing.deletions_to_approve.contains(&wave).then_some(AwaitingApproval);
    view.graph
        .batches_in(wave)
        .map(|batch| phase_of_batch(explainer, batch))
        .chain(of_deletions)
        .min_by_key(rank)
        .unwrap_or(Healthy)
}

pub fn wave(explainer: Explainer<'_>, id: WaveId, blocked_since: impl Fn(AppId) -> Option<Timestamp>) -> WaveStatus {
    let Explainer { view, record, standing, .. } = explainer;
    let (layout, progress) = (view.graph.wave(id), &record.clocks[view.graph.batch_of_wave(id)]);
    let batches = view.graph.batches_in(id).filter(|batch| !standing.batches[*batch].is_tolerated);
    let tolerated = standing.tolerated.iter().filter(|app| view.graph.wave_of(**app) == Some(id));
    // Of each place: how many Applications it has, and how many of them do not pass.
    let mut counts = vec![(0, 0); layout.places.len()];
    view.graph.apps_in(id).for_each(|app| counts[view.graph.place(app).place as usize].0 += 1);
    let own_blockers = batches.clone().flat_map(|batch| &standing.batches[batch].blockers);
    let own_blockers = own_blockers.filter(|app| view.graph.wave_of(**app) == Some(id));
    own_blockers.chain(tolerated.clone()).for_each(|app| counts[view.graph.place(*app).place as usize].1 += 1);

    let places = || layout.places.iter().zip(&counts);
    let ordered = places().filter(|(_, count)| count.1 > 0).chain(places().filter(|(_, count)| count.1 == 0));
    let namespaces = ordered.take(NAMESPACES_SHOWN).map(|(place, (all, blocked))| NamespaceStatus {
        name: clip(&place.namespace, 253),
        cluster: clip(&place.cluster, 253),
        healthy: *blocked == 0,
        applications: *all,
        passing: all - blocked,
    });
    let blockers = worst_blockers(explainer, id, BLOCKERS_SHOWN).into_iter();
    WaveStatus {
        name: layout.name.to_string(),
        phase: phase(explainer, id),
        applications: layout.entries.len() as i64,
        passing: counts.iter().map(|(all, blocked)| all - blocked).sum(),
        tolerated: more(tolerated.count()),
        reason: batches
            .clone()
            .filter_map(|batch| reason_of_batch(explainer, batch))
            .min()
            .map(|reason| reason.to_string()),
        message: batches.rev().find_map(|batch| describe_obstacle(explainer, batch)),
        namespaces: namespaces.collect(),
        more_namespaces: more(layout.places.len().saturating_sub(NAMESPACES_SHOWN)),
        blockers: blockers.filter_map(|app| blocker(explainer, app, blocked_since(app))).collect(),
        approval: deletions::approval(explainer, id).or_else(|| approval(explainer, id)),
        released_at: progress.timeout.started_at.map(MicroTime),
        paused_at: progress.timeout.paused_at.map(MicroTime),
        healthy_since: progress.soak.healthy_since.map(MicroTime),
        soaked_through: progress.soak.soaked_through.map(MicroTime),
        checks: progress.trial.iter().flat_map(|trial| &trial.checks).map(|check| check.status.clone()).collect(),
    }
}

fn blocker(explainer: Explainer<'_>, id: AppId, since: Option<Timestamp>) -> Option<Blocker> {
    let (app, wait) = (explainer.view.app(id), explainer.waits[id]?);
    let (graph, pin) = (explainer.view.graph, explainer.record.pins.as_ref().and_then(|pins| pins.pin(id)));
    let root = match wait {
        Wait::Deferred(dependency) | Wait::CatchingUp(dependency) | Wait::Repair(dependency) => Some(dependency),
        Wait::Turn => (graph.batch_of(id).and_then(|batch| explainer.standing.batches[batch].held_by))
            .filter(|root| graph.wave(graph.wave_of_batch(*root)).is_split)
            .and_then(|root| graph.apps_of(root).chain(graph.parents_of(root)).next()),
        _ => None,
    };
    Some(Blocker {
        application: app.key.to_string(),
        namespace: clip(app.shape.destination.namespace_or_scope(), 253),
        reason: wait.reason(app).to_string(),
        message: explainer.explain(id, wait),
        waits_for: root.map(|root| graph.place(root).key.to_string()),
        revision: pin.map(|pin| &pin.target).or(app.target()).map(|target| clip(&target.revision_list(), 400)),
        since: since.map(Time),
    })
}

fn approval(Explainer { view, record, standing, .. }: Explainer<'_>, wave: WaveId) -> Option<ApprovalStatus> {
    let has_tasks =
        || view.graph.apps_in(wave).any(|app| record.live_task(app).is_some() || record.work(app).is_some());
    let given = record.clocks[view.graph.batch_of_wave(wave)]
        .approval
        .as_deref()
        .filter(|_| record.pins.is_some() && has_tasks());
    let token = standing.awaited_approvals[wave].or(given.map(|(token, _)| *token))?;
    let mut pinned = view.graph.apps_in(wave).filter_map(|app| Some((app, record.work(app)?)));
    let targets = pinned.by_ref().take(TARGETS_SHOWN).map(|(app, pin)| ApprovalTarget {
        application: view.app(app).key.to_string(),
        revision: clip(&pin.target.revision_list(), 400),
    });
    Some(ApprovalStatus {
        token: token.to_string(),
        targets: targets.collect(),
        more_targets: more(pinned.count()),
        approved_by: given.map(|(_, by)| by.clone()),
    })
}

pub fn rollout(record: &Record, rollout: &Rollout) -> RolloutStatus {
    RolloutStatus {
        token: rollout.token.to_string(),
        started_at: MicroTime(rollout.started_at),
        phase: record.phase(rollout),
        skipped: rollout.skipped.iter().take(ENTRIES_SHOWN * 4).cloned().collect(),
        rollback: rollout.rollback().cloned(),
    }
}

pub fn later_rollouts(record: &Record) -> Vec<RolloutStatus> {
    let in_short = |full: RollbackStatus| RollbackStatus {
        wave: full.wave,
        cause: clip(&full.cause, 300),
        ..RollbackStatus::default()
    };
    let later = record.open().skip(1).take(BLOCKERS_SHOWN).map(|it| rollout(record, it));
    later.map(|status| RolloutStatus { rollback: status.rollback.clone().map(in_short), ..status }).collect()
}

pub fn tolerated(explainer: Explainer<'_>, blocked_since: impl Fn(AppId) -> Option<Timestamp>) -> Vec<Blocker> {
    let apps = explainer.standing.tolerated.iter().take(ENTRIES_SHOWN);
    apps.filter_map(|app| blocker(explainer, *app, blocked_since(*app))).collect()
}

pub fn problem(problem: &layout::Problem) -> Problem {
    Problem {
        application: problem.application.as_ref().map(ToString::to_string),
        reason: problem.reason.to_string(),
        message: problem.message.clone(),
    }
}

pub fn problems(view: &View<'_>) -> Vec<Problem> {
    view.graph.layout.problems.iter().take(ENTRIES_SHOWN).map(problem).collect()
}

/// Those that hold a target come first.
pub fn manual_syncs(view: &View<'_>) -> Vec<ManualSync> {
    let created = view.facts.gate.creation_timestamp.as_ref().map(|time| time.0);
    let holds = |app: &AppId| view.of(*app).marks().hold.is_some();
    let is_recent = |app: &AppId| !holds(app) && view.of(*app).manual_sync().is_some_and(|it| it.started_at >= created);
    let entry = |app: AppId| {
        let observation = view.of(app);
        let (by, reason) = match observation.manual_sync().map(|operation| &operation.origin) {
            Some(Origin::Manual { user, forced }) => (Some(user).filter(|user| !user.is_empty()), forced.as_ref()),
            _ => (None, None),
        };
        ManualSync {
            application: observation.app.key.to_string(),
            by: by.map(ToString::to_string),
            reason: reason.map(ToString::to_string),
            at: observation.manual_sync().and_then(|operation| operation.started_at).map(whole_second).map(Time),
            holds: observation.marks().hold.map(|target| target.to_string()),
        }
    };
    let members = view.graph.members();
    members.clone().filter(holds).chain(members.filter(is_recent)).take(ENTRIES_SHOWN).map(entry).collect()
}

pub fn failed_syncs(view: &View<'_>) -> Vec<FailedSync> {
    let placed = view.graph.apps().filter(|app| view.graph.wave_of(*app).is_some());
    let failures = placed.filter_map(|app| Some((app, view.of(app).marks().failure.as_ref()?)));
    let entries = failures.take(ENTRIES_SHOWN).map(|(app, failure)| FailedSync {
        application: view.app(app).key.to_string(),
        message: failure.message.to_string(),
        target: failure.target.to_string(),
        attempt: failure.attempt.to_string(),
        after_history: failure.after_history,
    });
    entries.collect()
}

//! The lists of a status: waves with their blockers, the rollout, warnings, and manual and failed syncs.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};

use crate::api::{
    ApprovalStatus, ApprovalTarget, Blocker, FailedSync, ManualSync, NamespaceStatus, Problem, Reason, RolloutStatus,
    WavePhase, WaveStatus,
};
use crate::engine::graph::{AppId, WaveId};
use crate::engine::record::Record;
use crate::engine::standing::{Explainer, Obstacle, describe_obstacle, reason_of_wave, worst_blockers};
use crate::engine::time::whole_second;
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Origin, clip};

const NAMESPACES_SHOWN: usize = 50;
const BLOCKERS_SHOWN: usize = 10;
const TARGETS_SHOWN: usize = 100;
const ENTRIES_SHOWN: usize = 50;

fn more(count: usize) -> Option<i64> {
    (count > 0).then_some(count as i64)
}

pub fn phase(Explainer { view, record, standing, waits }: Explainer<'_>, id: WaveId) -> WavePhase {
    let wave = &standing.waves[id];
    let has = |wanted: &[Wait]| wave.blockers.iter().any(|app| waits[*app].is_some_and(|it| wanted.contains(&it)));
    let rollback = record.open().and_then(|rollout| rollout.rollback());
    if wave.has_failed() || rollback.is_some_and(|rollback| rollback.wave == *view.graph.wave(id).name) {
        WavePhase::Failed
    } else if matches!(wave.obstacle, Some(Obstacle::Soak { .. })) {
        WavePhase::Soaking
    } else if wave.passes() {
        WavePhase::Healthy
    } else if wave.is_open() && (wave.obstacle == Some(Obstacle::Approval) || has(&[Wait::Approval])) {
        WavePhase::AwaitingApproval
    } else if has(&[Wait::Operating, Wait::Unsettled])
        || wave.is_open() && record.round.is_some() && record.waves[id].is_out()
    {
        WavePhase::Syncing
    } else {
        WavePhase::Waiting
    }
}

pub fn wave(explainer: Explainer<'_>, id: WaveId, blocked_since: impl Fn(AppId) -> Option<Timestamp>) -> WaveStatus {
    let Explainer { view, record, standing, .. } = explainer;
    let (layout, progress) = (view.graph.wave(id), &record.waves[id]);
    // Of each place: how many Applications it has, and how many of them do not pass.
    let mut counts = vec![(0, 0); layout.places.len()];
    view.graph.apps_in(id).for_each(|app| counts[view.graph.place(app).place as usize].0 += 1);
    let own_blockers = standing.waves[id].blockers.iter().filter(|app| view.graph.wave_of(**app) == Some(id));
    own_blockers.for_each(|app| counts[view.graph.place(*app).place as usize].1 += 1);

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
        tolerated: None,
        reason: reason_of_wave(explainer, id).map(|reason| reason.to_string()),
        message: describe_obstacle(explainer, id),
        namespaces: namespaces.collect(),
        more_namespaces: more(layout.places.len().saturating_sub(NAMESPACES_SHOWN)),
        blockers: blockers.filter_map(|app| blocker(explainer, app, blocked_since(app))).collect(),
        approval: approval(explainer, id),
        released_at: progress.timeout.started_at.map(MicroTime),
        paused_at: progress.timeout.paused_at.map(MicroTime),
        healthy_since: progress.soak.healthy_since.map(MicroTime),
        soaked_through: progress.soak.soaked_through.map(MicroTime),
    }
}

fn blocker(explainer: Explainer<'_>, id: AppId, since: Option<Timestamp>) -> Option<Blocker> {
    let (app, wait) = (explainer.view.app(id), explainer.waits[id]?);
    let pin = explainer.record.round.as_ref().and_then(|round| round.pin(id));
    Some(Blocker {
        application: app.key.to_string(),
        namespace: clip(app.shape.destination.namespace_or_scope(), 253),
        reason: wait.reason(app).to_string(),
        message: explainer.explain(id, wait),
        waits_for: None,
        revision: pin.map(|pin| &pin.target).or(app.target()).map(|target| clip(&target.revision_list(), 400)),
        since: since.map(Time),
    })
}

fn approval(Explainer { view, record, standing, .. }: Explainer<'_>, wave: WaveId) -> Option<ApprovalStatus> {
    let (round, given) = (record.round.as_deref()?, record.waves[wave].approval.as_deref());
    let token = standing.waves[wave].awaited_approval.or(given.map(|(token, _)| *token))?;
    let mut pinned = view.graph.apps_in(wave).filter_map(|app| Some((app, round.work(app)?)));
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

pub fn rollout(record: &Record) -> Option<RolloutStatus> {
    let rollout = record.open()?;
    Some(RolloutStatus {
        token: rollout.token.to_string(),
        started_at: MicroTime(rollout.started_at),
        phase: record.phase()?,
        skipped: rollout.skipped.iter().cloned().collect(),
        rollback: rollout.rollback().cloned(),
    })
}

pub fn problems(view: &View<'_>) -> Vec<Problem> {
    let problems = view.graph.layout.problems.iter().take(ENTRIES_SHOWN).map(|problem| Problem {
        application: problem.application.as_ref().map(ToString::to_string),
        reason: problem.reason.to_string(),
        message: problem.message.clone(),
    });
    problems.collect()
}

pub fn warnings(view: &View<'_>) -> Vec<Problem> {
    let members = view.graph.members().filter(|app| view.rules.roll_back && view.app(*app).keeps_no_way_back);
    let warnings = members.take(ENTRIES_SHOWN).map(|app| Problem {
        application: Some(view.app(app).key.to_string()),
        reason: Reason::NoWayBack.to_string(),
        message: "its revisionHistoryLimit keeps no earlier sync, so onFailure: Rollback cannot return it; \
                  raise that to 2 or more"
            .to_owned(),
    });
    warnings.collect()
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

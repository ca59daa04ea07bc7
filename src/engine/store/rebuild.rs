//! What a record would have said, where there is none: after an upgrade, or when the WaveRollouts were deleted. This
//! is the only place where a decision rests on a stored status.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use crate::api::{
    FailureRecord, Intervention, InterventionKind, RecordPhase, RolloutPhase, RolloutRecord, TaskRecord, TaskState,
    WaveGateStatus, WavePhase, WaveRecord, WaveStatus, WaveTimes,
};
use crate::model::{App, Digest, Purpose};

/// With no rollout under way it has no token, and only its clocks, interventions and requests count.
pub fn rollout(status: &WaveGateStatus) -> RolloutRecord {
    let rollout = status.rollout.as_ref();
    let manual_syncs = status.manual_syncs.iter().filter_map(|manual| {
        let action = if manual.reason.is_some() { InterventionKind::Forced } else { InterventionKind::ManualSync };
        let (by, subject, detail) = (manual.by.clone(), Some(manual.application.clone()), manual.reason.clone());
        Some(Intervention { action, at: MicroTime(manual.at.as_ref()?.0), by, subject, detail })
    });
    RolloutRecord {
        token: rollout.map(|rollout| rollout.token.clone()).unwrap_or_default(),
        phase: match rollout.map(|rollout| rollout.phase) {
            Some(RolloutPhase::Pruning) => RecordPhase::Pruning,
            _ => RecordPhase::Releasing,
        },
        started_at: rollout.map_or(MicroTime(jiff::Timestamp::UNIX_EPOCH), |rollout| rollout.started_at.clone()),
        finished_at: None,
        revisions: Vec::new(),
        summary: String::new(),
        applications: 0,
        parts: 1,
        skipped: rollout.map(|rollout| rollout.skipped.clone()).unwrap_or_default(),
        rollback: rollout.and_then(|rollout| rollout.rollback.clone()),
        waves: status.waves.iter().map(wave).filter(|it| it.released_at.is_some()).map(times).collect(),
        unfinished: Vec::new(),
        clocks: status.waves.iter().map(wave).collect(),
        interventions: manual_syncs.collect(),
        handled: status.handled.clone(),
        notifications: Vec::new(),
    }
}

fn wave(status: &WaveStatus) -> WaveRecord {
    let is_out = matches!(status.phase, WavePhase::Syncing | WavePhase::Soaking | WavePhase::Failed);
    let approval = status.approval.as_ref().filter(|approval| approval.approved_by.is_some());
    WaveRecord {
        name: status.name.clone(),
        released_at: status.released_at.clone().filter(|_| is_out),
        timed_since: status.released_at.clone(),
        paused_at: status.paused_at.clone(),
        healthy_since: status.healthy_since.clone(),
        soaked_through: status.soaked_through.clone(),
        approved_token: approval.map(|approval| approval.token.clone()),
        approved_by: approval.and_then(|approval| approval.approved_by.clone()),
        ..WaveRecord::default()
    }
}

fn times(wave: WaveRecord) -> WaveTimes {
    WaveTimes { name: wave.name, released_at: wave.released_at, approved_by: wave.approved_by, ..WaveTimes::default() }
}

/// The failures and holds, by `namespace/name`.
pub fn marks(status: &WaveGateStatus) -> BTreeMap<String, TaskRecord> {
    let mut all: BTreeMap<String, TaskRecord> = BTreeMap::new();
    for failed in &status.failed_syncs {
        let task = all.entry(failed.application.clone()).or_default();
        task.message = Some(failed.message.clone());
        task.failure = Some(FailureRecord {
            purpose: Purpose::Sync.as_str().to_owned(),
            target: failed.target.clone(),
            attempt: failed.attempt.clone(),
            after_history: failed.after_history,
        });
    }
    for manual in status.manual_syncs.iter().filter(|manual| manual.holds.is_some()) {
        all.entry(manual.application.clone()).or_default().holds = manual.holds.clone();
    }
    all
}

/// The task of an Application whose last operation belongs to the rollout.
pub fn task(app: &App, rollout: Digest) -> Option<TaskRecord> {
    let operation = app.operation.as_deref()?;
    let stamp = operation.stamp().filter(|stamp| stamp.rollout == Some(rollout) && stamp.purpose != Purpose::Prune)?;
    let target = app.target().filter(|target| target.digest == stamp.target);
    Some(TaskRecord {
        state: TaskState::Synced,
        revision: target.map(|target| target.revision_list()).unwrap_or_default(),
        target: stamp.target.to_string(),
        started_at: operation.started_at.map(MicroTime),
        baseline: stamp.previous,
        last_history: app.history.as_ref().map(|history| history.newest_id),
        released: Some(stamp.target.to_string()),
        content: operation.content.map(|content| content.to_string()),
        ..TaskRecord::default()
    })
}

//! A record as WaveRollouts.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta, OwnerReference};
use kube::Resource;

use crate::api::{
    FailureRecord, RolloutRecord, TaskRecord, TaskState, WaveGate, WaveRecord, WaveRollout, WaveRolloutSpec, keys,
};
use crate::engine::graph::{AppId, WaveId};
use crate::engine::record::{Record, Rollout, Task, WaveProgress};
use crate::engine::view::View;
use crate::model::Key;

const WAVES_KEPT: usize = 200;

/// Bounds what a text from a cluster takes in JSON, where a control character takes six bytes.
fn cut(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].replace(char::is_control, " ")
}

pub fn object(view: &View<'_>, record: &Record, number: i64, part: u16) -> Option<WaveRollout> {
    let (rollout, gate) = (record.rollout.as_deref()?, &view.rules.gate);
    let uid = view.facts.gate.uid.clone().unwrap_or_default();
    let present =
        record.all_tasks().filter(|(_, task)| task.part == part).map(|(app, task)| task_in_gate(view, app, task));
    let departed = rollout.departed.iter().filter(|(_, task)| task.part == part).map(|(key, task)| task_of(key, task));
    let labels = [(keys::GATE, cut(&gate.name, 63)), (keys::ROLLOUT, number.to_string())];
    Some(WaveRollout {
        metadata: ObjectMeta {
            name: Some(WaveRollout::name_for(&gate.name, &uid, number, part.into())),
            namespace: Some(gate.namespace.to_string()),
            labels: Some(labels.map(|(key, value)| (key.to_owned(), value)).into()),
            owner_references: Some(vec![OwnerReference {
                api_version: WaveGate::api_version(&()).into(),
                kind: WaveGate::kind(&()).into(),
                name: gate.name.to_string(),
                uid,
                controller: Some(true),
                block_owner_deletion: None,
            }]),
            ..ObjectMeta::default()
        },
        spec: WaveRolloutSpec {
            gate: gate.name.to_string(),
            number,
            part: part.into(),
            rollout: (part == 1).then(|| rollout_of(view, record, rollout)),
            tasks: present.chain(departed).collect(),
        },
    })
}

fn rollout_of(view: &View<'_>, record: &Record, rollout: &Rollout) -> RolloutRecord {
    let mut waves: Vec<WaveId> = view.graph.waves().filter(|it| record.waves[*it] != WaveProgress::default()).collect();
    if waves.len() > WAVES_KEPT {
        // Only sync-wave annotations make this many. Those that have passed decide nothing more.
        waves.sort_by_key(|wave| record.waves[*wave].passed_at.is_some() || record.waves[*wave].released_at.is_none());
        waves.truncate(WAVES_KEPT);
        waves.sort_unstable();
    }
    let tasks = record.all_tasks().map(|(_, task)| task).chain(rollout.departed.iter().map(|(_, task)| task));
    RolloutRecord {
        token: rollout.token.to_string(),
        phase: record.recorded_phase(),
        started_at: MicroTime(rollout.started_at),
        finished_at: rollout.end.map(|(at, _)| MicroTime(at)),
        revisions: rollout.revisions.iter().map(|revision| cut(revision, 128)).collect(),
        summary: record.revisions(),
        applications: tasks.filter(|task| !task.is_bystander()).count() as i64,
        parts: rollout.parts().into(),
        skipped: rollout.skipped.iter().cloned().collect(),
        rollback: rollout.rollback().cloned(),
        waves: Vec::new(),
        unfinished: Vec::new(),
        clocks: waves.into_iter().map(|wave| wave_of(&view.graph.wave(wave).name, &record.waves[wave])).collect(),
        interventions: rollout.interventions.clone(),
        handled: record.handled.clone(),
    }
}

fn wave_of(name: &str, progress: &WaveProgress) -> WaveRecord {
    WaveRecord {
        name: name.to_owned(),
        released_at: progress.released_at.map(MicroTime),
        healthy_at: progress.healthy_at.map(MicroTime),
        passed_at: progress.passed_at.map(MicroTime),
        timed_since: progress.timeout.started_at.map(MicroTime),
        paused_at: progress.timeout.paused_at.map(MicroTime),
        healthy_since: progress.soak.healthy_since.map(MicroTime),
        soaked_through: progress.soak.soaked_through.map(MicroTime),
        restarts: progress.restarts.into(),
        soak_restarts: progress.soak_restarts.into(),
        approved_token: progress.approval.as_ref().map(|approval| approval.0.to_string()),
        approved_by: progress.approval.as_ref().map(|approval| approval.1.clone()),
        earlier_approvals: progress.earlier_approvals.into(),
    }
}

fn task_in_gate(view: &View<'_>, app: AppId, task: &Task) -> TaskRecord {
    let marks = view.of(app).marks();
    let stranded = task.way_back(view.app(app)).err().filter(|_| task.state == TaskState::NotReturned);
    TaskRecord {
        wave: view.graph.wave_of(app).map(|wave| cut(&view.graph.wave(wave).name, 128)),
        message: (marks.failure.as_ref().map(|failure| cut(&failure.message, 300)))
            .or(stranded.map(|why| format!("it {}", why.describe()))),
        failure: marks.failure.as_ref().map(|failure| FailureRecord {
            purpose: failure.purpose.as_str().to_owned(),
            target: failure.target.to_string(),
            attempt: failure.attempt.to_string(),
            after_history: failure.after_history,
        }),
        holds: marks.hold.map(|target| target.to_string()),
        rolled_back: marks.is_rolled_back,
        ..task_of(&view.app(app).key, task)
    }
}

fn task_of(key: &Key, task: &Task) -> TaskRecord {
    TaskRecord {
        application: key.to_string(),
        uid: task.uid.to_string(),
        state: task.state,
        revision: cut(&task.revision, 170),
        target: task.target.to_string(),
        since: Some(MicroTime(task.since)),
        started_at: task.started_at.map(MicroTime),
        finished_at: task.finished_at.map(MicroTime),
        baseline: task.baseline,
        last_history: task.last_history,
        released: task.released.map(|target| target.to_string()),
        content: task.content.map(|content| content.to_string()),
        ..TaskRecord::default()
    }
}

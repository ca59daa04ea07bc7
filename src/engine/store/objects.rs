//! A record as WaveRollouts.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta, OwnerReference};
use kube::Resource;

use crate::api::{FailureRecord, RolloutRecord, TaskRecord, WaveGate, WaveRecord, WaveRollout, WaveRolloutSpec, keys};
use crate::engine::graph::{AppId, BatchId};
use crate::engine::layout::Holds;
use crate::engine::record::{Clocks, Record, Rollout, Task};
use crate::engine::view::View;
use crate::model::{Key, Text};

const WAVES_KEPT: usize = 200;

/// Bounds what a text from a cluster takes in JSON, where a control character takes six bytes.
fn cut(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].replace(char::is_control, " ")
}

pub fn object(view: &View<'_>, record: &Record, rollout: &Rollout, part: u16) -> WaveRollout {
    let (number, gate) = (rollout.number, &view.rules.gate);
    let uid = view.facts.gate.uid.clone().unwrap_or_default();
    let present = record.tasks_of(number).filter(|(_, task)| task.part == part);
    let present = present.map(|(app, task)| task_in_gate(view, record, app, task));
    let former = rollout.former.iter().filter(|former| former.task.part == part);
    let former = former.map(|it| task_of(&it.key, it.wave.as_ref(), it.message.as_ref(), &it.task));
    let labels = [(keys::GATE, cut(&gate.name, 63)), (keys::ROLLOUT, number.to_string())];
    WaveRollout {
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
            tasks: present.chain(former).collect(),
        },
    }
}

fn rollout_of(view: &View<'_>, record: &Record, rollout: &Rollout) -> RolloutRecord {
    let is_newest = rollout.number == record.newest;
    let waves = view.graph.waves().filter(|_| is_newest).map(|wave| view.graph.batch_of_wave(wave));
    let mut waves: Vec<BatchId> = waves.filter(|wave| record.clocks[*wave] != Clocks::default()).collect();
    if waves.len() > WAVES_KEPT {
        // Only sync-wave annotations make this many. Those that have passed decide nothing more.
        waves.sort_by_key(|wave| !record.clocks[*wave].is_out());
        waves.truncate(WAVES_KEPT);
        waves.sort_unstable();
    }
    let clocks = waves.into_iter().map(|it| clocks_of(view.graph.name_of(it).unwrap_or_default(), &record.clocks[it]));
    RolloutRecord {
        token: rollout.token.to_string(),
        phase: record.recorded_phase(rollout),
        started_at: MicroTime(rollout.started_at),
        finished_at: rollout.end.map(|(at, _)| MicroTime(at)),
        revisions: rollout.revisions.iter().map(|revision| cut(revision, 128)).collect(),
        summary: record.revisions(rollout),
        applications: record.history_of(rollout).filter(|task| !task.is_bystander()).count() as i64,
        parts: rollout.parts().into(),
        skipped: rollout.skipped.iter().cloned().collect(),
        rollback: rollout.rollback().cloned(),
        waves: rollout.waves.clone(),
        clocks: clocks.collect(),
        unfinished: record.open().map(|it| it.number).filter(|number| is_newest && *number < rollout.number).collect(),
        interventions: rollout.interventions.clone(),
        handled: record.handled.clone(),
        notifications: Vec::new(),
    }
}

fn clocks_of(name: String, progress: &Clocks) -> WaveRecord {
    WaveRecord {
        name,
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
        emptied_in: progress.emptied_in,
        trial: progress.trial.clone(),
        earlier_approvals: progress.earlier_approvals.into(),
    }
}

fn task_in_gate(view: &View<'_>, record: &Record, app: AppId, task: &Task) -> TaskRecord {
    let (marks, wave) = (view.of(app).marks(), view.graph.wave_of(app).map(|wave| &view.graph.wave(wave).name));
    let own_batch = view.graph.batch_of(app).filter(|batch| view.graph.holds(*batch) != Holds::Wave);
    let clocks = own_batch.map(|batch| &record.clocks[batch]).filter(|clocks| **clocks != Clocks::default());
    TaskRecord {
        clocks: clocks.map(|clocks| Box::new(clocks_of(String::new(), clocks))),
        late: record.late.contains(&app),
        failure: marks.failure.as_ref().map(|failure| FailureRecord {
            purpose: failure.purpose.as_str().to_owned(),
            target: failure.target.to_string(),
            attempt: failure.attempt.to_string(),
            after_history: failure.after_history,
        }),
        holds: marks.hold.map(|target| target.to_string()),
        rolled_back: marks.is_rolled_back,
        ..task_of(&view.app(app).key, wave, task.message(view, app).as_ref(), task)
    }
}

fn task_of(key: &Key, wave: Option<&Text>, message: Option<&Text>, task: &Task) -> TaskRecord {
    TaskRecord {
        application: key.to_string(),
        uid: task.uid.to_string(),
        wave: wave.map(|wave| cut(wave, 128)),
        message: message.map(|message| cut(message, 300)),
        state: task.state,
        settled: task.is_settled,
        revision: cut(&task.revision, 170),
        target: task.target.to_string(),
        since: Some(MicroTime(task.since)),
        out_since: task.out_since.filter(|_| task.out_since != task.started_at).map(MicroTime),
        started_at: task.started_at.map(MicroTime),
        finished_at: task.finished_at.map(MicroTime),
        baseline: task.baseline,
        last_history: task.last_history,
        released: task.released.map(|target| target.to_string()),
        content: task.content.map(|content| content.to_string()),
        ..TaskRecord::default()
    }
}

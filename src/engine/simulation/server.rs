//! How the API server takes the controller's writes, with their faults. The judge sees each that arrives.

use super::argo;
use super::clock::SECOND;
use super::cluster::{Cluster, LateWrite};
use super::judge::Judge;
use super::objects::{Depth, Sync};
use super::snapshots::source_of;
use super::story::say;
use crate::api::{WaveGateStatus, WaveRollout};
use crate::engine::Reply;
use crate::model::{Action, Kind, Origin, Outcome, Verb, Work};

pub fn perform(cluster: &mut Cluster, judge: &mut Judge, action: &Action) -> Outcome {
    let index = cluster.snapshots.index_of(&action.app.key.name).unwrap();
    let fault = cluster.chance(cluster.odds.failed_write).then(|| cluster.rng.u8(..3));
    let stored = cluster.stored[index].as_ref().filter(|it| it.version == action.app.version && fault != Some(0));
    let Some(stored) = stored else { return Outcome::Stale };
    if fault == Some(1) {
        return Outcome::Unknown;
    } else if cluster.refuses == Some(index) && (action.operates() || cluster.refuses_refreshes) {
        return Outcome::Refused("a policy forbids it".into());
    }
    match &action.verb {
        Verb::Refresh | Verb::Remind => {
            say!(cluster, "  we {} {}", format!("{:?}", action.verb).to_lowercase(), cluster.name(index));
            cluster.write(index, |stored| stored.refresh_asked = true);
            cluster.queue_comparison(index, Depth::Recent);
        }
        Verb::ConfirmDeletion => {
            say!(cluster, "  we confirm the deletion of {}", cluster.name(index));
            judge.check_deletion(cluster, index);
            let gone_at = cluster.soon() + cluster.workloads[index].lingers;
            cluster.write(index, |stored| stored.gone_at = Some(gone_at));
        }
        Verb::Terminate => {
            say!(cluster, "  we terminate {}", cluster.name(index));
            judge.note_termination(index);
            cluster.terminate(index);
        }
        Verb::Operate { work, prune, stamp, .. } => {
            let source = match work {
                Work::Sync(target) => Some(source_of(target)),
                Work::Heal | Work::Prune => stored.status.as_ref().map(|status| status.source),
                Work::Rollback(id) | Work::Restore(id) => {
                    stored.history.iter().find(|entry| entry.id == *id).map(|entry| entry.source)
                }
            };
            let Some(source) = source else {
                judge.fail(format!("operation: {} has no source for {work:?}", cluster.name(index)));
                return Outcome::Stale;
            };
            say!(cluster, "  we {} {} at {source:?}", stamp.purpose.as_str(), cluster.name(index));
            let sync = Sync::new(Origin::Ours(*stamp), stamp.purpose, source, *prune);
            judge.check_start(cluster, index, &sync);
            cluster.start(index, sync);
        }
    }
    if action.app.key.kind == Kind::Application && cluster.chance(cluster.odds.overlooked) {
        argo::overlook(cluster, index);
    }
    if cluster.story.is_kept {
        cluster.done.push(action.clone());
    }
    if fault.is_some() { Outcome::Unknown } else { Outcome::Done }
}

pub fn write_record(cluster: &mut Cluster, mut object: WaveRollout) -> Reply {
    let place = (object.spec.number, object.spec.part);
    let version_of = |object: &WaveRollout| object.metadata.resource_version.as_ref().map(|it| it.parse().unwrap());
    let found: Option<u64> = cluster.gate.rollouts.get(&place).and_then(version_of);
    if found != version_of(&object) {
        return Reply::Conflict(found);
    } else if cluster.refuses_records {
        return Reply::Refused("a quota forbids it".into());
    }
    let has_failed = cluster.chance(cluster.odds.failed_status);
    let version = found.unwrap_or(0) + 1;
    if !has_failed || cluster.rng.bool() {
        object.metadata.resource_version = Some(version.to_string());
        cluster.gate.rollouts.insert(place, object);
        cluster.record_writes += 1;
    }
    if !has_failed {
        return Reply::Done(version);
    }
    say!(cluster, "a write of the record fails, or seems to");
    cluster.hindered_until = cluster.hindered_until.max(cluster.now);
    Reply::Failed
}

/// It takes effect only while the gate is at this version. After `Done`, the gate has the new one.
pub fn write_status(cluster: &mut Cluster, judge: &mut Judge, status: WaveGateStatus, version: u64) -> Outcome {
    if version != cluster.gate.version {
        return Outcome::Stale;
    }
    judge.check_status(cluster, &status);
    if cluster.late_write.is_none() && cluster.chance(cluster.odds.late_status) {
        say!(cluster, "a status write is held up");
        let lands_at = cluster.now + cluster.rng.u64(1..20 * SECOND);
        let (uid, follows) = (cluster.gate.uid, cluster.status_writes);
        cluster.late_write = Some(LateWrite { lands_at, status, uid, version, follows });
    } else if !cluster.chance(cluster.odds.failed_status) {
        store(cluster, judge, status);
        return Outcome::Done;
    } else if cluster.rng.bool() {
        say!(cluster, "a status write takes effect, but seems to fail");
        store(cluster, judge, status);
    } else {
        say!(cluster, "a status write fails");
    }
    cluster.hindered_until = cluster.hindered_until.max(cluster.now);
    Outcome::Unknown
}

pub fn land_late_write(cluster: &mut Cluster, judge: &mut Judge) {
    let Some(late) = cluster.late_write.take_if(|late| late.lands_at <= cluster.now) else { return };
    if late.uid == cluster.gate.uid && late.version == cluster.gate.version {
        say!(cluster, "the status write that was held up lands");
        if late.follows < cluster.status_writes && cluster.gate.status() != Some(&late.status) {
            judge.fail("lateStatus: an older status lands over a newer one".to_owned());
        }
        store(cluster, judge, late.status);
    }
}

fn store(cluster: &mut Cluster, judge: &mut Judge, status: WaveGateStatus) {
    cluster.status_writes += 1;
    cluster.gate.set_status(Some(status));
    judge.note_stored_status(cluster);
}

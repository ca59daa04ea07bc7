//! Argo CD's operations.

use super::clock::{Millis, SECOND};
use super::cluster::{Cluster, News};
use super::features::Feature;
use super::objects::{Depth, Flapping, Status, Sync};
use super::owners;
use super::scenario::Role;
use super::story::say;
use crate::model::{Health, OperationState, Origin, Purpose};

/// A workload turns Degraded after this. That fails a parent that waits for it, and makes a person end their sync.
const PROGRESS_DEADLINE: Millis = 90 * SECOND;

/// The fence refuses it on members.
pub fn auto_sync(cluster: &mut Cluster, index: usize) {
    let (object, stored) = (&cluster.scenario.objects[index], cluster.stored[index].as_ref().unwrap());
    let is_held = |child: &usize| cluster.stored[*child].iter().any(|it| it.gone_at == Some(Millis::MAX));
    let has_only_held = |revision| {
        let leftovers = owners::leftovers_at(cluster, index, revision);
        !leftovers.is_empty() && leftovers.iter().all(is_held)
    };
    let has_work =
        |status: &&Status| status.differing > 0 || status.has_leftover && !has_only_held(status.source.revision);
    let Some(status) = stored.sound_status().filter(has_work) else {
        return;
    };
    if !object.is_member && object.role != Role::Set && !stored.is_syncing() {
        cluster.set_operation(index, Origin::Automated, Purpose::Sync, status.source, true);
    }
}

pub fn run(cluster: &mut Cluster, index: usize) {
    let now = cluster.now;
    let due = cluster.sync_of(index).filter(|sync| sync.next_at.is_some_and(|at| at <= now));
    let Some(mut sync) = due.cloned() else { return };
    let before = sync.state;
    sync.started_at.get_or_insert(now);
    sync.next_at = Some(cluster.soon());
    let is_member = cluster.scenario.objects[index].is_member;
    sync.is_cut_off =
        !sync.has_applied && cluster.workloads[index].cut_off_until > now && before != OperationState::Terminating;
    sync.state = match sync.state {
        OperationState::Terminating => {
            // Only the controller's memory tells it from a sync that failed by itself, should its target be wanted again.
            let has = |feature: Feature| cluster.scenario.features.has(feature);
            cluster.needs_new_commit |=
                has(Feature::RecreatedGate) || has(Feature::Crashes) && has(Feature::ForcePushes);
            OperationState::Failed
        }
        OperationState::Queued => OperationState::Running,
        _ if sync.is_dry_run => OperationState::Succeeded,
        _ if sync.is_cut_off || !sync.has_applied && is_member && cluster.chance(cluster.odds.failed_sync) => {
            sync.next_at = Some(now + 5 * SECOND);
            let gives_up = sync.state == OperationState::Retrying;
            cluster.needs_new_commit |=
                gives_up && !(sync.is_cut_off && cluster.gate.pacing_of(index).max_failures > 0);
            if gives_up { OperationState::Failed } else { OperationState::Retrying }
        }
        _ if cluster.scenario.is_workload(index) => sync_workload(cluster, index, &mut sync),
        _ => sync_parent(cluster, index, &mut sync),
    };

    if matches!(sync.state, OperationState::Succeeded | OperationState::Failed) {
        (sync.finished_at, sync.next_at) = (Some(now), None);
        say!(cluster, "{}'s {} {:?}", cluster.name(index), sync.purpose.as_str(), sync.state);
        cluster.queue_comparison(index, Depth::Cached);
    }
    if sync.state == before {
        cluster.stored[index].as_mut().unwrap().sync = Some(sync);
        return;
    }
    let is_full = matches!(sync.purpose, Purpose::Sync | Purpose::Rollback) && !sync.is_dry_run;
    let limit = cluster.scenario.history_limit;
    cluster.write(index, |stored| {
        if is_full && sync.state == OperationState::Succeeded {
            stored.add_to_history(sync.source, now, limit);
        }
        stored.sync = Some(sync);
    });
}

fn apply(cluster: &mut Cluster, index: usize, sync: &Sync) {
    let (file, now) = (*cluster.git.file(sync.source.revision, index), cluster.now);
    let (content, workload) = (Some(cluster.git.content(sync.source, index)), &mut cluster.workloads[index]);
    let before = workload.content;
    if sync.purpose != Purpose::Prune {
        if before != content {
            (workload.content, workload.ready_at) = (content, file.ready_after.map(|wait| now + wait));
            workload.flapping = workload.ready_at.filter(|_| file.flaps).map(Flapping::for_ever);
        }
        workload.has_drifted = false;
        workload.has_extra |= file.removed_extra.is_none();
    }
    workload.has_extra &= !(sync.prunes && file.removed_extra.is_some());
    cluster.news.push((index, News::Applied { sync: sync.clone(), before }));
    cluster.queue_comparison(index, Depth::Recent);
}

fn sync_workload(cluster: &mut Cluster, index: usize, sync: &mut Sync) -> OperationState {
    let runs_hook = cluster.scenario.objects[index].has_hook && sync.purpose == Purpose::Sync;
    if !std::mem::replace(&mut sync.has_applied, true) {
        apply(cluster, index, sync);
        cluster.workloads[index].is_unfinished |= runs_hook && !sync.is_manual();
    }
    let (now, workload) = (cluster.now, &mut cluster.workloads[index]);
    if !runs_hook {
        workload.is_unfinished &= matches!(sync.purpose, Purpose::Heal | Purpose::Prune);
        OperationState::Succeeded
    } else if !workload.is_ready(now) {
        let deadline = sync.started_at.filter(|_| sync.is_manual()).map(|start| start + PROGRESS_DEADLINE);
        // It looks every three seconds, and the looks that could find nothing new are left out.
        let next_look = workload.next_turn(now).map(|turn| now + (turn - now).next_multiple_of(3 * SECOND));
        sync.next_at = next_look.into_iter().chain(deadline).min();
        if deadline.is_some_and(|at| at <= now) { OperationState::Failed } else { OperationState::Running }
    } else if sync.state != OperationState::AwaitingHook {
        OperationState::AwaitingHook
    } else if cluster.git.file(sync.source.revision, index).hook_fails {
        OperationState::Failed
    } else {
        workload.is_unfinished = false;
        OperationState::Succeeded
    }
}

/// One child at a time: in any order, or with the Lua health check, wave after Healthy wave.
fn sync_parent(cluster: &mut Cluster, index: usize, sync: &mut Sync) -> OperationState {
    sync.has_applied = true;
    let mut children = owners::children_at(cluster, index, sync.source.revision);
    cluster.rng.shuffle(&mut children);
    let is_lua = cluster.scenario.objects[index].role == Role::Parent { lua: true };
    let wave = |child: usize| cluster.scenario.objects[child].wave.filter(|_| is_lua);
    let undelivered = children.iter().copied().filter(|child| !owners::is_delivered(cluster, sync.source, *child));
    let Some(next) = undelivered.min_by_key(|child| wave(*child)).filter(|_| sync.purpose != Purpose::Prune) else {
        if sync.prunes {
            owners::prune(cluster, index, sync.source.revision);
        }
        return OperationState::Succeeded;
    };
    let is_healthy = |child: usize| cluster.stored[child].as_ref().is_some_and(|it| it.health() == Health::Healthy);
    // A child that is Missing has no pod to miss a deadline. Someone ends that wait, unless it is the gate's to end.
    let is_degraded = |child: &usize| {
        let status = cluster.stored[*child].as_ref().and_then(|stored| stored.status.as_ref());
        status.is_some_and(|it| it.health == Health::Progressing && it.health_since + PROGRESS_DEADLINE < cluster.now)
    };
    let is_overdue = sync.started_at.is_some_and(|start| cluster.now > start + PROGRESS_DEADLINE);
    if cluster.now < cluster.parents_pause_until {
        sync.next_at = Some(cluster.parents_pause_until);
    } else if children.iter().all(|child| wave(*child) >= wave(next) || is_healthy(*child)) {
        owners::deliver(cluster, sync.source, next);
        cluster.queue_comparison(index, Depth::Recent);
    } else if is_overdue && (!cluster.scenario.objects[index].is_member || children.iter().any(is_degraded)) {
        cluster.needs_new_commit |= cluster.scenario.objects[index].is_member;
        return OperationState::Failed;
    } else {
        sync.next_at = Some(cluster.now + 3 * SECOND);
    }
    OperationState::Running
}

//! Argo CD's comparisons, and the ApplicationSet controller's passes. Each reads first and writes a moment later.

use super::clock::{Millis, SECOND};
use super::cluster::{Cluster, News};
use super::git::Source;
use super::objects::{Depth, Status};
use super::scenario::Role;
use super::story::say;
use super::{owners, sync};
use crate::model::{ChildState, Health};

/// When there is next something to do for this object.
pub fn next_at(cluster: &Cluster, index: usize) -> Millis {
    const NEVER: Millis = Millis::MAX;
    let Some(stored) = &cluster.stored[index] else { return NEVER };
    let (comparer, workload) = (&cluster.comparers[index], &cluster.workloads[index]);
    if comparer.was_ready != workload.is_ready(cluster.now) {
        return cluster.now;
    }
    let turn = workload.next_turn(cluster.now).unwrap_or(NEVER);
    let anyway = comparer.next_poll.min(turn).min(stored.gone_at.unwrap_or(NEVER));
    if comparer.is_blind {
        return anyway;
    }
    let comparing = comparer.running.as_ref().map(|running| running.2).or(comparer.queued.map(|queued| queued.1));
    let syncing = stored.sync.as_ref().and_then(|sync| sync.next_at);
    anyway.min(comparing.unwrap_or(NEVER)).min(syncing.unwrap_or(NEVER))
}

pub fn run(cluster: &mut Cluster, index: usize) {
    let (Some(stored), now) = (&cluster.stored[index], cluster.now) else { return };
    if stored.gone_at.is_some_and(|at| at <= now) {
        cluster.remove(index);
        let owner = cluster.scenario.objects[index].owner;
        return owner.into_iter().for_each(|owner| cluster.queue_comparison(owner, Depth::Recent));
    }
    let (comparer, is_ready) = (&mut cluster.comparers[index], cluster.workloads[index].is_ready(now));
    comparer.is_blind &= comparer.next_poll > now && comparer.was_ready == is_ready;
    if comparer.is_blind {
        return;
    }
    if std::mem::replace(&mut comparer.was_ready, is_ready) != is_ready {
        cluster.queue_comparison(index, Depth::Recent);
    }
    if cluster.comparers[index].next_poll <= now {
        set_next_poll(cluster, index);
        let depth = if cluster.rng.bool() { Depth::Fresh } else { Depth::Cached };
        cluster.queue_comparison(index, depth);
    }
    if let Some((status, was_asked, _)) = cluster.comparers[index].running.take_if(|running| running.2 <= now) {
        finish_comparison(cluster, index, status, was_asked);
    }
    if cluster.comparers[index].running.is_none()
        && let Some((depth, _)) = cluster.comparers[index].queued.take_if(|queued| queued.1 <= now)
    {
        let was_asked = cluster.stored[index].as_ref().is_some_and(|stored| stored.refresh_asked);
        let status = compare(cluster, index, if was_asked { Depth::Fresh } else { depth });
        cluster.comparers[index].running = Some((status, was_asked, cluster.soon()));
    }
    sync::run(cluster, index);
}

/// Only a request that finds it idle can be buried for long.
pub fn overlook(cluster: &mut Cluster, index: usize) {
    let is_syncing = cluster.sync_of(index).is_some_and(|sync| sync.started_at.is_some() && sync.finished_at.is_none());
    if !is_syncing && cluster.comparers[index].running.is_none() {
        say!(cluster, "{} overlooks that", cluster.name(index));
        cluster.comparers[index].is_blind = true;
    }
}

pub fn compare_at_once(cluster: &mut Cluster, index: usize) {
    set_next_poll(cluster, index);
    let status = Status { health_since: 0, ..compare(cluster, index, Depth::Fresh) };
    cluster.comparers[index].was_ready = cluster.workloads[index].is_ready(cluster.now);
    cluster.write(index, |stored| stored.status = Some(status));
    if !cluster.scenario.is_installed {
        cluster.queue_comparison(index, Depth::Recent);
    }
}

fn set_next_poll(cluster: &mut Cluster, index: usize) {
    cluster.comparers[index].next_poll = cluster.now + cluster.rng.u64(30 * SECOND..180 * SECOND);
}

fn compare(cluster: &mut Cluster, index: usize, depth: Depth) -> Status {
    let (object, stored) = (&cluster.scenario.objects[index], cluster.stored[index].as_ref().unwrap());
    let before = stored.status.as_ref().filter(|status| status.source.spec == stored.spec);
    let is_set = object.role == Role::Set;
    if !object.is_pinned && (depth == Depth::Fresh || before.is_none() && !is_set) {
        cluster.cached_heads[object.repo] = cluster.git.head(object.repo);
    }
    let recent = before.filter(|before| depth == Depth::Recent && !before.has_error && !is_set);
    let revision = match recent {
        _ if object.is_pinned => cluster.git.pin(stored.spec, object.repo),
        Some(recent) => recent.source.revision,
        None => cluster.cached_heads[object.repo],
    };
    let source = Source { spec: stored.spec, revision };

    let (file, workload) = (cluster.git.file(revision, index), &cluster.workloads[index]);
    let is_workload = object.role == Role::Workload;
    let children = if is_workload { Vec::new() } else { list_children(cluster, index, source) };
    let lists = |state: ChildState| children.iter().any(|(_, found)| *found == state);
    let is_progressing = |child: usize| cluster.stored[child].iter().any(|it| it.health() == Health::Progressing);
    let health = match object.role {
        Role::Workload if workload.content.is_none() => Health::Missing,
        Role::Workload if workload.pauses && !workload.is_ready(cluster.now) => Health::Suspended,
        Role::Workload if !workload.is_ready(cluster.now) => Health::Progressing,
        Role::Parent { lua: true } if children.iter().any(|(child, _)| is_progressing(*child)) => Health::Progressing,
        _ => Health::Healthy,
    };
    let has_changed = workload.content != Some(cluster.git.content(source, index));
    let lacks_extra = !workload.has_extra && file.removed_extra.is_none();
    let has_extra_left = workload.has_extra && file.removed_extra.is_some();
    let own = usize::from(is_workload) * (usize::from(workload.has_drifted) + usize::from(has_changed || lacks_extra));
    let is_cut_off = workload.cut_off_until > cluster.now && !workload.is_cached;
    let same_health = stored.status.as_ref().filter(|status| status.health == health);
    Status {
        source,
        has_error: !file.renders || is_cut_off,
        is_cut_off,
        differing: own + children.iter().filter(|(_, state)| *state == ChildState::Unapplied).count(),
        has_leftover: is_workload && has_extra_left || lists(ChildState::Leftover),
        health,
        health_since: same_health.map_or(cluster.now, |status| status.health_since),
        children,
        compared_at: recent.map_or(cluster.now, |recent| recent.compared_at),
    }
}

fn list_children(cluster: &Cluster, index: usize, source: Source) -> Vec<(usize, ChildState)> {
    let is_set = cluster.scenario.objects[index].role == Role::Set;
    let renders = cluster.git.file(source.revision, index).renders;
    let state = |child: usize| match cluster.git.file(source.revision, child).exists {
        false if is_set || cluster.stored[child].is_none() => None,
        _ if !renders => Some(ChildState::Unknown),
        false => Some(ChildState::Leftover),
        true if is_set || owners::is_delivered(cluster, source, child) => Some(ChildState::Applied),
        true => Some(ChildState::Unapplied),
    };
    cluster.scenario.children(index).filter_map(|child| Some((child, state(child)?))).collect()
}

fn finish_comparison(cluster: &mut Cluster, index: usize, status: Status, was_asked: bool) {
    let is_set = cluster.scenario.objects[index].role == Role::Set;
    if is_set {
        let mut children = owners::children_at(cluster, index, status.source.revision);
        cluster.rng.shuffle(&mut children);
        children.into_iter().for_each(|child| owners::deliver(cluster, status.source, child));
        owners::prune(cluster, index, status.source.revision);
    }
    let stored = cluster.stored[index].as_ref().unwrap();
    // A set's pass also removes a request that came after it had read, but in this model never two in a row.
    let answers = stored.refresh_asked && (was_asked || is_set && !cluster.comparers[index].has_lied);
    if answers {
        cluster.comparers[index].has_lied = !was_asked;
    }
    let (is_news, answers_apart) =
        (stored.status.as_ref() != Some(&status), answers && !is_set && cluster.odds.lost_comparison > 0);
    let is_lost = answers_apart && cluster.chance(cluster.odds.lost_comparison);
    if is_lost {
        say!(cluster, "{} fails to write its status", cluster.name(index));
    } else if answers || is_news {
        let stored = cluster.stored[index].as_ref().unwrap();
        if stored.status.as_ref().is_none_or(|before| before.source != status.source) {
            say!(cluster, "{} sees {:?}", cluster.name(index), status.source);
            cluster.news.push((index, News::Saw(status.source)));
        }
        cluster.write(index, |stored| {
            stored.status = Some(status);
            stored.refresh_asked &= !answers || answers_apart;
        });
        if let Some(owner) = cluster.scenario.objects[index].owner.filter(|_| !is_set || cluster.rng.bool()) {
            cluster.queue_comparison(owner, Depth::Recent);
        }
    }
    if answers_apart {
        cluster.write(index, |stored| stored.refresh_asked = false);
        // The event of the first write still has the annotation, and can start a pass that removes the next request.
        if is_news && !is_lost && cluster.chance(cluster.odds.lost_comparison) {
            cluster.comparers[index].running = Some((compare(cluster, index, Depth::Fresh), true, cluster.soon()));
        }
    }
    if is_lost || cluster.stored[index].as_ref().is_some_and(|stored| stored.refresh_asked) {
        cluster.queue_comparison(index, Depth::Recent);
    }
    sync::auto_sync(cluster, index);
}

//! What the gate's fields and people's requests allow to start, and when.

use super::deletion::may_be_leaving;
use super::ledger::{Ledger, Verdict, below, heard_at, heeded_at, in_wave_of, require};
use super::tolerance::{is_excused, may_have_failed};
use crate::engine::simulation::clock::SECOND;
use crate::engine::simulation::cluster::Cluster;
use crate::engine::simulation::edges::has;
use crate::engine::simulation::git::Source;
use crate::engine::simulation::objects::Sync;
use crate::model::{OperationState, Purpose};

/// For an operation of any purpose.
pub fn check_start(cluster: &Cluster, index: usize, sync: &Sync) -> Verdict {
    let name = cluster.name(index);
    let is_free = cluster.stored[index].as_ref().is_some_and(|stored| !stored.is_syncing() && stored.gone_at.is_none());
    let is_member = cluster.scenario.objects[index].is_member;
    require!(is_member && is_free, "operation: {name} is no member, has an operation, or is being deleted");
    require!(!cluster.gate.suspended[index], "suspend: {name} was started");
    let is_closed = cluster.scenario.has_window && (1..20 * SECOND).contains(&(cluster.now % (120 * SECOND)));
    require!(!is_closed, "window: {name} was started");
    let prunes_early = cluster.gate.prunes_last() && sync.prunes && sync.purpose != Purpose::Prune;
    require!(!prunes_early, "prune: {name} prunes early");
    Ok(())
}

pub fn check_heal(cluster: &Cluster, ledger: &Ledger, index: usize, source: Source) -> Verdict {
    let is_same = cluster.workloads[index].content == Some(cluster.git.content(source, index));
    // What a person's sync changed without entering the history looks like drift.
    let entry = &ledger.entries[index];
    let newest = cluster.stored[index].as_ref().and_then(|stored| stored.history.back());
    let deployed = newest.map(|newest| cluster.git.content(newest.source, index));
    let is_wiped = cluster.workloads[index].content.is_none();
    let is_drift =
        (is_wiped || entry.touched_at > entry.changed_at) && deployed == Some(cluster.git.content(source, index));
    let is_parent = !cluster.scenario.is_workload(index);
    require!(is_same || is_drift || is_parent, "heal: it changes {}", cluster.name(index));
    Ok(())
}

pub fn check_sync(cluster: &Cluster, ledger: &Ledger, index: usize, source: Source) -> Verdict {
    let name = cluster.name(index);
    for lower in below(cluster, index).filter(|lower| !ledger.is_skipped(cluster, *lower)) {
        let has_soaked = has_soaked(cluster, ledger, lower)
            || is_excused(cluster, ledger, lower, index)
            || may_be_leaving(cluster, lower);
        require!(has_soaked, "soak: {} has not soaked", cluster.name(lower));
        let follows_wave = has(cluster.gate.edges.after[cluster.gate.waves[index].unwrap_or(0)], lower);
        let is_met = cluster.requirement_is_met || !cluster.gate.pacing_of(lower).has_requirement || !follows_wave;
        require!(is_met, "requires: {name} was started");
    }
    check_slots(cluster, ledger, index)?;
    let is_approved = ledger.entries[index].approved.contains(&source.revision);
    require!(is_approved || !cluster.gate.pacing_of(index).needs_approval, "approval: {name} rode along");
    require!(!is_repeat(cluster, ledger, index, source), "repeat: the hooks of {name} run twice at {source:?}");
    Ok(())
}

fn has_soaked(cluster: &Cluster, ledger: &Ledger, index: usize) -> bool {
    let entry = &ledger.entries[index];
    let changed_at = entry.changed_at.filter(|at| *at > ledger.upset_at && entry.touched_at < Some(*at));
    changed_at.zip(cluster.gate.pacing_of(index).soak).is_none_or(|(changed_at, soak)| {
        changed_at.max(cluster.workloads[index].ready_at.unwrap_or(0)) + soak <= cluster.now
    })
}

fn check_slots(cluster: &Cluster, ledger: &Ledger, index: usize) -> Verdict {
    let Some(limit) = &cluster.gate.pacing_of(index).max_parallel else { return Ok(()) };
    if cluster.odds.failed_write > 0 && heard_at(cluster, ledger.upset_at) > cluster.now {
        // A sync whose reply was lost keeps the slot that it got under the limit before.
        return Ok(());
    }
    // The controller may still count one that was deleted, which raises a percentage.
    let is_counted = |it: &usize| cluster.scenario.objects[*it].is_member && ledger.entries[*it].has_existed;
    let members = || in_wave_of(cluster, index).filter(is_counted);
    // One that is unwell already may get its fix ahead of another such, since that makes nothing worse. So may what it
    // depends on.
    let workload = &cluster.workloads[index];
    let ready_at = workload.content.map(|_| workload.ready_at.unwrap_or(cluster.now));
    let flaps_until = workload.flapping.map(|flapping| flapping.until.min(cluster.now));
    let recovers_at = ready_at.max(workload.dip.map(|(_, end)| end)).max(flaps_until);
    let is_lender = |it: usize| {
        cluster.gate.edges.is_below(index, it)
            && (ledger.entries[it].is_failing
                || ledger.entries[it].unready_at.is_some_and(|at| heard_at(cluster, at) > cluster.now))
    };
    let has_failed_to_install = workload.content.is_none() && ledger.entries[index].failed_after.is_some();
    let is_unwell = recovers_at.is_some_and(|at| heard_at(cluster, at) > cluster.now)
        || has_failed_to_install
        || members().any(is_lender);
    let is_in_flight = |member: &usize| {
        let is_syncing = cluster.sync_of(*member).is_some_and(|sync| sync.is_ours() && sync.finished_at.is_none());
        let is_starting = !is_unwell && cluster.workloads[*member].ready_at.is_none_or(|at| at > cluster.now);
        let is_counted = *member != index && ledger.entries[*member].is_ours && !ledger.is_skipped(cluster, *member);
        is_counted && (is_syncing || is_starting)
    };
    // It shares its slot with what it depends on.
    let is_in_flight = |member: &usize| {
        let mut borrowers = members().filter(|it| *it == index || is_in_flight(it));
        is_in_flight(member)
            && !may_be_leaving(cluster, *member)
            && !borrowers.any(|it| cluster.gate.edges.is_below(it, *member))
    };
    // Those that are tolerated have no slot.
    let failed = members().filter(|it| (*it == index || is_in_flight(it)) && may_have_failed(cluster, ledger, *it));
    let tolerated = failed.count().min(cluster.gate.pacing_of(index).max_failures);
    let others = members().filter(is_in_flight).count().saturating_sub(tolerated);
    require!(
        others < limit.of(members().count()).unwrap(),
        "maxParallel: {} makes {}",
        cluster.name(index),
        others + 1
    );
    Ok(())
}

fn is_repeat(cluster: &Cluster, ledger: &Ledger, index: usize, source: Source) -> bool {
    let entry = &ledger.entries[index];
    let Some((_, started_at)) = entry.synced.iter().rfind(|(synced, _)| *synced == source) else { return false };
    let has_succeeded = cluster.sync_of(index).is_some_and(|it| it.is_ours() && it.state == OperationState::Succeeded);
    let is_retried = ledger.retried_at.is_some_and(|at| at > *started_at)
        || ledger.retried_at.is_some() && ledger.forgot_at.is_some_and(|at| heeded_at(cluster, at) > *started_at);
    // Once Git has gone back, the same source can be a new change.
    let is_catching_up = entry.was_cut_off && cluster.gate.pacing_of(index).max_failures > 0;
    !(is_catching_up || entry.was_terminated && !has_succeeded || is_retried || cluster.git.has_gone_back)
}

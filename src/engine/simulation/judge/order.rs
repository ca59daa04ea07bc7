//! The promise, for syncs and for late prunes, and that nothing goes higher once it was replaced below.

use std::ops::RangeInclusive;

use super::ledger::{LAG, Ledger, Since, Verdict, below, heard_at, heeded_at, in_wave_of, require};
use super::tolerance::is_excused;
use crate::engine::simulation::clock::Millis;
use crate::engine::simulation::cluster::Cluster;
use crate::engine::simulation::edges::has;
use crate::engine::simulation::features::Feature;
use crate::engine::simulation::git::{Content, Seq, Source};
use crate::engine::simulation::objects::Sync;
use crate::engine::simulation::scenario::Role;

/// A soak gives way three times in a row at most, and one commit may count more than once.
const COMMITS_SURE_TO_END_A_SOAK: usize = 3;

/// When Git can first have asked for this source, given what it had asked for by `floor`. After a revert the same
/// version is a new change. None if Git has not wanted it since.
pub fn since(cluster: &Cluster, index: usize, source: Source, floor: Since) -> Option<Since> {
    let (git, is_pinned) = (&cluster.git, cluster.scenario.objects[index].is_pinned);
    let version = git.content(source, index).version;
    // Owners that hear of a revert at different times can make a spec that no one state asks for.
    let spec = git.first_from(floor.spec, index, |wanted| wanted.content.spec == source.spec);
    // Nor does any ask for a spec that a parent's return has put back on a child which it then no longer has.
    let is_left =
        || cluster.scenario.has_member_parent() && git.first_from(floor.spec, index, |it| !it.exists).is_some();
    let spec = spec.or_else(|| (git.has_gone_back || cluster.gate.rolls_back() && is_left()).then_some(source.spec))?;
    if is_pinned {
        return Some(Since { version: spec, spec });
    }
    let unchanged =
        (0..=source.revision).rev().take_while(|state| git.wanted(*state, index).content.version == version);
    let earliest = unchanged.last().unwrap_or(0).max(floor.version);
    Some(Since { version: git.first_from(earliest, index, |wanted| wanted.content.version == version)?, spec })
}

fn is_as_new(cluster: &Cluster, index: usize, content: Option<Content>, state: Seq) -> bool {
    let (git, objects) = (&cluster.git, &cluster.scenario.objects);
    // A set that hears of a revert before its parent does fills its template of that state with the data of a later one.
    let set = objects[index].owner.filter(|owner| git.has_gone_back && objects[*owner].role == Role::Set);
    content.is_some_and(|content| {
        let wants_spec = |it: usize| git.first_from(state, it, |wanted| wanted.content.spec == content.spec).is_some();
        // A spec that names a commit decides the version too.
        let wants_version = objects[index].is_pinned && set.is_some_and(wants_spec)
            || git.first_from(state, index, |wanted| wanted.content.version == content.version).is_some();
        wants_version && (wants_spec(index) || set.is_some_and(wants_spec))
    })
}

/// Whether it has been Healthy on Git state at least as new as this, and is not known to be unwell now.
pub fn has_passed(cluster: &Cluster, ledger: &Ledger, index: usize, state: Seq) -> bool {
    let (entry, workload) = (&ledger.entries[index], &cluster.workloads[index]);
    let is_absent = cluster.git.first_from(state, index, |wanted| !wanted.exists).is_some();
    let has_dipped =
        workload.dip.is_some_and(|(start, end)| end > cluster.now && heard_at(cluster, start) < cluster.now);
    // Having once been Healthy on what a revert asks for again does not count after we have synced it to something else.
    let has_left = cluster.scenario.objects[index].is_member && !is_as_new(cluster, index, workload.content, state);
    is_absent
        || is_just_touched(cluster, ledger, index)
        || is_as_new(cluster, index, entry.proven, state) && !has_dipped && !has_left
}

/// A person may take it back a moment before the controller hears of that.
fn is_just_touched(cluster: &Cluster, ledger: &Ledger, index: usize) -> bool {
    ledger.entries[index].touched_at.is_some_and(|at| heard_at(cluster, at) >= cluster.now)
}

pub fn check_sync(cluster: &Cluster, ledger: &Ledger, index: usize, sync: &Sync) -> Verdict {
    let (name, is_workload) = (cluster.name(index), cluster.scenario.is_workload(index));
    let floor = if is_workload { ledger.entries[index].since } else { Since::default() };
    let Some(since) = since(cluster, index, sync.source, floor) else {
        return Err(format!("backward: {name} goes back to {:?}", sync.source));
    };
    let removal = cluster.git.file(sync.source.revision, index).removed_extra;
    let removal = removal.filter(|_| sync.prunes && cluster.workloads[index].has_extra);
    let change = since.version.max(since.spec).max(removal.unwrap_or(0));

    for lower in below(cluster, index).filter(|lower| !ledger.is_skipped(cluster, *lower)) {
        if is_excused(cluster, ledger, lower, index) {
            let is_missing = |it: &usize| !ledger.is_skipped(cluster, *it) && !has_passed(cluster, ledger, *it, change);
            let missing = in_wave_of(cluster, lower).filter(is_missing).count();
            let is_within = !is_missing(&lower) || missing <= cluster.gate.pacing_of(lower).max_failures;
            require!(is_within, "maxFailures: {name} starts commit {change} without {missing} of a wave below");
            continue;
        }
        require!(
            has_passed(cluster, ledger, lower, change),
            "order: the promise is broken: {name} starts commit {change} while {} is {:?}",
            cluster.name(lower),
            cluster.workloads[lower]
        );
        if follow_one_ref(cluster, index, lower) {
            let entry = &ledger.entries[lower];
            let synced = entry.started_at.filter(|_| entry.is_ours).map(|at| (entry.since.version, at));
            for replaced in synced.into_iter().chain(unsynced_revert(cluster, ledger, lower, since.version)) {
                check_not_withdrawn(cluster, ledger, index, sync.source, lower, replaced)?;
            }
            check_soak_gave_way(cluster, ledger, index, sync.source, lower)?;
        }
        check_spec_not_withdrawn(cluster, ledger, index, sync.source, lower)?;
    }
    Ok(())
}

/// Only then does one's status show, also after a restart, that the other's is out of date.
fn follow_one_ref(cluster: &Cluster, upper: usize, lower: usize) -> bool {
    let [upper, lower] = [upper, lower].map(|index| &cluster.scenario.objects[index]);
    upper.repo == lower.repo && !upper.is_pinned && !lower.is_pinned && lower.is_member
}

fn is_outdated_by(cluster: &Cluster, index: usize, source: Source, state: Seq) -> bool {
    let version = cluster.git.content(source, index).version;
    cluster.git.first_from(state, index, |wanted| wanted.content.version == version).is_none()
}

/// The state that took back the member's part of this change before that was synced, and when the member showed that.
fn unsynced_revert(cluster: &Cluster, ledger: &Ledger, index: usize, change: Seq) -> Option<(Seq, Millis)> {
    let (git, entry, live) = (&cluster.git, &ledger.entries[index], cluster.workloads[index].content?);
    let state = git.first_from(change, index, |wanted| wanted.content == live).filter(|state| *state > change)?;
    let last_change = entry.seen.iter().rposition(|(source, _)| git.content(*source, index) != live)?;
    let (shown_at, taken_back_at) = (entry.seen[last_change].1, entry.seen.get(last_change + 1)?.1);
    (entry.applied_at < Some(shown_at)).then_some((state, taken_back_at))
}

/// A change that was waiting when a newer state took effect below it has to look at Git again.
fn check_not_withdrawn(
    cluster: &Cluster,
    ledger: &Ledger,
    index: usize,
    source: Source,
    lower: usize,
    (state, effective_at): (Seq, Millis),
) -> Verdict {
    let seen = ledger.entries[index].seen.iter().rfind(|(seen, _)| *seen == source);
    let was_waiting = seen.is_some_and(|(_, at)| heeded_at(cluster, (*at).max(ledger.upset_at)) < effective_at);
    let was_waiting = was_waiting && !is_third_in_a_row(cluster, ledger, lower, source.revision + 1..=state);
    require!(
        !(was_waiting && is_outdated_by(cluster, index, source, state)),
        "withdrawn: {} gets {source:?}, although commit {state} has replaced that and is out in {}",
        cluster.name(index),
        cluster.name(lower)
    );
    Ok(())
}

/// The same for a change that an owner delivers to both, whatever refs they follow.
fn check_spec_not_withdrawn(cluster: &Cluster, ledger: &Ledger, index: usize, source: Source, lower: usize) -> Verdict {
    let (entry, objects) = (&ledger.entries[lower], &cluster.scenario.objects);
    let Some(owner) = objects[index].owner.filter(|owner| objects[lower].owner == Some(*owner)) else { return Ok(()) };
    let state = entry.since.spec;
    let is_release = cluster.workloads[index].content.is_none_or(|live| live.spec != source.spec);
    let is_outdated = cluster.git.first_from(state, index, |wanted| wanted.content.spec == source.spec).is_none();
    // A sync waits for a spec only so long.
    let later = ledger.entries[index].seen.iter().rev().take_while(|(seen, _)| seen.spec != source.spec);
    let was_delivered = later.last().is_some_and(|(_, at)| Some(*at) < entry.started_at);
    require!(
        !(entry.is_ours && is_release && is_outdated && was_delivered)
            || is_third_in_a_row(cluster, ledger, owner, source.spec + 1..=state),
        "withdrawnSpec: {} gets {source:?}, although commit {state} has replaced that and is out in {}",
        cluster.name(index),
        cluster.name(lower)
    );
    Ok(())
}

/// The third of three quick commits can come after a task's last look. Looking for ever would starve it.
fn is_third_in_a_row(cluster: &Cluster, ledger: &Ledger, witness: usize, states: RangeInclusive<Seq>) -> bool {
    let delays = [Feature::Slowness, Feature::LostComparisons, Feature::Overlooked];
    let delays = delays.into_iter().filter(|it| cluster.scenario.features.has(*it)).count() as Millis;
    // Each of two looks may wait out its patience with a parent that is waiting for health.
    let quick = LAG * (1 + delays + 2 * Millis::from(cluster.scenario.has_health_check()));
    let is_third = |pushes: &[(Millis, Seq)]| pushes[2].0 - pushes[0].0 <= quick && states.contains(&pushes[2].1);
    // An earlier commit overtakes a look too, if the witness only hears of it then.
    let shown: Vec<_> = ledger.entries[witness].seen.iter().skip(1).map(|(seen, at)| (*at, seen.revision)).collect();
    ledger.pushes.windows(3).chain(shown.windows(3)).any(is_third)
}

/// A fix that a member showed well before the end of its soak goes out, and what it fixes goes no higher.
fn check_soak_gave_way(cluster: &Cluster, ledger: &Ledger, index: usize, source: Source, lower: usize) -> Verdict {
    let (entry, workload) = (&ledger.entries[lower], &cluster.workloads[lower]);
    let changed_at = entry.changed_at.filter(|at| entry.is_ours && *at > ledger.upset_at);
    let (Some(changed_at), Some(soak), Some((fix, seen_at))) =
        (changed_at, cluster.gate.pacing_of(lower).soak, entry.seen.last())
    else {
        return Ok(());
    };
    let is_early = ledger.rested_on.is_some_and(|state| cluster.git.latest() - state <= COMMITS_SURE_TO_END_A_SOAK);
    let is_fix = cluster.git.file(fix.revision, lower).renders
        && workload.content.is_some_and(|live| live.version != cluster.git.content(*fix, lower).version);
    let came_in_time = heeded_at(cluster, *seen_at) < changed_at + soak;
    require!(
        !(is_early && is_fix && came_in_time && is_outdated_by(cluster, index, source, fix.revision)),
        "replaced: {} gets {source:?}, although {} showed commit {} during its soak",
        cluster.name(index),
        cluster.name(lower),
        fix.revision
    );
    Ok(())
}

pub fn check_prune(cluster: &Cluster, ledger: &Ledger, index: usize, source: Source) -> Verdict {
    let (name, git) = (cluster.name(index), &cluster.git);
    let Some(removal) = git.file(source.revision, index).removed_extra else {
        require!(!cluster.scenario.is_workload(index), "prune: {name} has no leftover");
        return Ok(());
    };
    // If it showed the commit that took the removal back too briefly to be heard, that is still the first removal.
    let shown = ledger.entries[index].seen.windows(2).rev().filter_map(|pair| {
        let (removal, is_sure) =
            (git.file(pair[0].0.revision, index).removed_extra, heard_at(cluster, pair[0].1) < pair[1].1);
        (removal.is_some() || is_sure).then_some(removal)
    });
    let removal = shown.map_while(|removal| removal).fold(removal, Seq::min);
    // The successor may be in any branch.
    let edges = &cluster.gate.edges;
    for upper in
        cluster.scenario.workloads().filter(|it| !edges.is_below(*it, index) && !has(cluster.gate.batch_of(index), *it))
    {
        let other = cluster.name(upper);
        require!(
            has_passed(cluster, ledger, upper, removal),
            "prune: {name} is pruned before {other} has commit {removal}"
        );
        let may_keep = git
            .first_from(removal, upper, |it| !it.exists || git.file(it.source.revision, upper).removed_extra.is_none());
        let is_excused = may_keep.is_some()
            || !edges.is_below(index, upper)
            || cluster.gate.suspended[upper]
            || is_just_touched(cluster, ledger, upper);
        require!(!cluster.workloads[upper].has_extra || is_excused, "prune: {name} is pruned before {other}");
    }
    let is_approved = ledger.entries[index].is_prune_approved || !cluster.workloads[index].has_extra;
    require!(is_approved || !cluster.gate.pacing_of(index).needs_approval, "approval: {name} was pruned");
    Ok(())
}

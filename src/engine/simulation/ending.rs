//! How a history ends: faults stop, or all but one, and whatever does not depend on that one has to reach the head.

use super::clock::{Millis, SECOND, START};
use super::cluster::Odds;
use super::edges::{Set, has, set_of};
use super::features::Feature;
use super::git::{File, Seq};
use super::people::ByHand;
use super::story::say;
use super::world::World;
use super::{commits, people};
use crate::api::{READY, keys};
use crate::model::OperationState;

/// Several times what the slowest polls, soaks and doubled patience add up to.
const TIME_TO_CONVERGE: Millis = 3600 * SECOND;
/// What has been set going has failed or timed out by then.
const TIME_TO_SETTLE: Millis = 600 * SECOND;

pub fn finish(world: &mut World) {
    say!(world, "faults stop");
    world.odds = Odds::default();
    if !world.requirement_is_met {
        world.set_requirement(true);
    }
    if world.gate.suspended.contains(&true) {
        world.annotate(keys::SUSPEND, "false");
    }
    let now = world.now;
    world.workloads.iter_mut().for_each(|workload| workload.cut_off_until = workload.cut_off_until.min(now));
    for flapping in world.workloads.iter_mut().filter_map(|workload| workload.flapping.as_mut()) {
        // A release that flaps goes on until it is replaced.
        if flapping.until != Millis::MAX {
            flapping.until = flapping.until.min(now);
        }
    }
    // A skipped wave starts nothing more in its rollout. If a parent needs it in order to deliver, that never ends.
    let (skips, has_parent) = (world.scenario.features.has(Feature::Skips), world.scenario.has_member_parent());
    let has_health_check = world.scenario.has_health_check();
    // Nor does it if a check above fails for want of what was skipped.
    if skips && (has_parent || has_health_check || world.scenario.features.has(Feature::Checks)) {
        world.annotate(keys::RETRY, "after the skips");
    }
    // A lasting fault would make a skip last too. A parent that is a member waits for all of its children.
    // One with a health check does too, and can make a lower wave time out.
    let spreads = skips || has_parent || has_health_check && world.gate.rolls_back();
    let lasts = world.scenario.features.has(Feature::LastingFault) && !spreads;
    let (stuck, broken) = if lasts { leave_a_fault(world) } else { (0, None) };

    commits::mend(world, false, broken);
    // Each of these can end in a state that, by design, only a new commit ends.
    let may_hold = |world: &World| world.gate.rolls_back() || world.needs_new_commit;
    if may_hold(world) || has_parent {
        converge(world, TIME_TO_SETTLE, stuck);
    }
    if world.needs_new_commit {
        // A commit that Argo CD first sees during a person's rollback counts as the one that was left.
        world.run_until(world.now + 60 * SECOND, |_| false);
    }
    delete_unsound_leftovers(world, false);
    if world.scenario.features.has(Feature::Checks) && world.scenario.objects.iter().any(|it| it.is_temporary) {
        converge(world, TIME_TO_SETTLE, stuck);
        delete_unsound_leftovers(world, true);
    }
    if may_hold(world) {
        commits::mend(world, true, broken);
    }
    // A parent's sync that still waits for the health of an older commit can outlast the timeout of the fix.
    // And with the API, no commit ends the hold of a parent that failed for a cause outside Git.
    let is_held =
        |world: &World| world.gate.status().is_some_and(|it| it.rollout.iter().any(|it| it.rollback.is_some()));
    if (has_health_check || has_parent && world.has_api)
        && (world.gate.rolls_back() || is_held(world))
        && !converge(world, TIME_TO_SETTLE, stuck)
    {
        world.annotate(keys::RETRY, "after the parent's sync");
    }
    // A parent's sync of an older commit may bring a leftover back, or be the first to create it.
    let converges = |turn: Millis| {
        if turn > 0 {
            delete_unsound_leftovers(world, true);
        }
        if turn == 1 && has_parent && has_health_check && (is_held(world) || has_failed_parent(world)) {
            mend_degraded_children(world);
        }
        converge(world, TIME_TO_SETTLE, stuck)
    };
    if !(0..TIME_TO_CONVERGE / TIME_TO_SETTLE).any(converges) {
        match stuck {
            0 => fail(world, "stall: the members never reach the head"),
            _ => fail(world, "starved: what does not depend on the fault never reaches the head"),
        }
    } else if stuck != 0 && !has_health_check && !world.gate.is_line() {
        check_independence(world, stuck);
    }
}

fn fail(world: &mut World, violation: &str) {
    let ready = world.gate.status().and_then(|status| status.condition(READY));
    let violation = format!("{violation}, and status says {}", ready.map_or("nothing", |ready| &ready.reason));
    world.judge.fail(violation);
}

/// Rule 2: beside a fault that has lasted, a change takes only as long as what it depends on.
fn check_independence(world: &mut World, stuck: Set) {
    // Soaks run out, and so does the patience with the fault.
    let end = world.now + TIME_TO_SETTLE;
    while world.now < end && world.judge.violation.is_none() {
        world.run_until(world.now + 60 * SECOND, |_| false);
        world.approve_but_for(unapproved(world, stuck));
    }
    let is_free = |it: &usize| {
        !has(stuck, *it) && world.scenario.objects[*it].repo == 0 && !world.scenario.objects[*it].is_pinned
    };
    let changed: Vec<usize> = world.scenario.workloads().filter(is_free).collect();
    let time_for = |it: usize| {
        let pacing = world.gate.pacing_of(it);
        4 * SECOND + pacing.soak.unwrap_or(0) + Millis::from(pacing.needs_approval) * 15 * SECOND
    };
    let own: Millis = world.scenario.workloads().filter(|it| !has(stuck, *it)).map(time_for).sum();
    let own = own + world.gate.pacing.iter().filter(|it| !it.checks.is_empty()).count() as Millis * 25 * SECOND;
    let windows = if world.scenario.has_window { own / 4 + 25 * SECOND } else { 0 };
    world.push(&changed);
    // A broken member that has just been synced again gets its share of the time that its rollout has had.
    let share = (world.now - START) / 20;
    let is_resynced = |world: &World| {
        let stored = world.scenario.workloads().filter(|it| has(stuck, *it)).filter_map(|it| world.stored[it].as_ref());
        stored.filter_map(|it| it.sync.as_ref()?.started_at).any(|at| at + share > end)
    };
    if !(converge(world, own + windows + 25 * SECOND, stuck) || is_resynced(world) && converge(world, share, stuck)) {
        fail(world, "independence: a change waits for a fault that it does not depend on");
    }
}

/// An unsound one holds the wave that its own prune waits for, so the manual has a person delete it.
fn delete_unsound_leftovers(world: &mut World, have_checks_run: bool) {
    let is_unsound = |index: &usize| {
        let (object, workload) = (&world.scenario.objects[*index], &world.workloads[*index]);
        let Some(stored) = world.stored[*index].as_ref() else { return false };
        // No fix reaches one whose spec names a commit.
        let stays_broken =
            object.is_pinned && !world.git.file(world.git.pin(stored.spec, object.repo), *index).is_sound();
        let flaps = workload.flapping.is_some_and(|flapping| flapping.until == Millis::MAX);
        let may_hold_prunes = object.is_pinned || flaps || !workload.is_ready(world.now);
        !world.git.wanted(world.git.latest(), *index).exists
            && (world.scenario.has_health_check() && stays_broken
                || world.scenario.has_member_parent() && world.gate.prunes_last() && may_hold_prunes
                || have_checks_run && world.has_errors(*index))
    };
    let now = world.now;
    for index in world.scenario.workloads().filter(is_unsound).collect::<Vec<_>>() {
        world.write(index, |stored| stored.gone_at = Some(now));
    }
}

/// One fails its parent's sync before its own fix has had its turn, so the manual has a person sync it and retry.
fn mend_degraded_children(world: &mut World) {
    let is_degraded = |it: &usize| {
        world.scenario.objects[*it].owner.is_some()
            && world.workloads[*it].content.is_some()
            && world.workloads[*it].ready_at.is_none()
    };
    let degraded: Vec<usize> = world.scenario.members().filter(is_degraded).collect();
    degraded.into_iter().for_each(|index| people::operate(world, index, ByHand::Sync));
    world.run_until(world.now + 60 * SECOND, |_| false);
    world.annotate(keys::RETRY, "after the children were mended");
}

fn has_failed_parent(world: &World) -> bool {
    let mut parents = (0..world.stored.len()).filter(|it| !world.scenario.is_workload(*it));
    parents.any(|it| world.sync_of(it).is_some_and(|sync| sync.state == OperationState::Failed))
}

/// Returns the objects that need not reach the head, and the member that stays broken, if that is the fault.
fn leave_a_fault(world: &mut World) -> (Set, Option<usize>) {
    let is_line = world.gate.is_line();
    let members: Vec<usize> =
        world.scenario.members().filter(|it| !is_line || world.gate.waves[*it] > Some(0)).collect();
    // One that stays on a release with errors would fail the checks of its whole wave.
    let Some(member) = world.rng.choice(members).filter(|it| !world.has_errors(*it)) else { return (0, None) };
    say!(world, "but {} will never pass", world.name(member));
    // A rollback returns what it depends on too, which in a line leaves nothing to judge.
    let breaks = !(world.gate.rolls_back() && is_line) && world.rng.bool();
    let (gate, repo) = (&world.cluster.gate, world.scenario.objects[member].repo);
    let pacing = gate.pacing_of(member).clone();
    let is_paced = |it: usize| gate.pacing_of(it).needs_approval || gate.pacing_of(it).max_parallel.is_some();
    let with = |it: usize| if is_paced(it) { gate.in_wave_of(it) } else { gate.batch_of(it) };
    let mut stuck = with(member);
    let objects = 0..gate.waves.len();
    if world.scenario.has_health_check() {
        stuck |= set_of(objects.clone().filter(|it| gate.waves[*it] >= gate.waves[member]));
    }
    if gate.rolls_back() && breaks {
        stuck |= objects.clone().filter(|it| has(stuck, *it)).fold(0, |below, it| below | gate.edges.below[it]);
    }
    // Each shares its fate with its batch, and with its wave's approval and slots.
    for _ in objects.clone() {
        stuck = gate.edges.at_or_above(objects.clone().filter(|it| has(stuck, *it)).fold(0, |set, it| set | with(it)));
    }
    if !breaks && !pacing.needs_approval {
        people::suspend(world, member);
    }
    let spoil = |file: &mut File, seq: Seq| {
        (file.version, file.ready_after, file.has_errors) = (seq, (!breaks).then_some(500), false)
    };
    world.commit(repo, |files, seq| spoil(&mut files[member], seq));
    world.notify(member);
    let end = world.now + world.rng.u64(..90 * SECOND);
    world.run_until(end, |_| false);
    commits::commit(world);
    // A failed check is a fault of a whole wave, and of all below it.
    if breaks && world.gate.rolls_back() && world.git.file(world.git.latest(), member).has_errors {
        world.commit(repo, |files, seq| spoil(&mut files[member], seq));
    }
    (stuck, breaks.then_some(member))
}

/// Kubernetes cannot take a deletion back, so status has a person decide. That has to be true of Git.
fn force_what_is_wanted_again(world: &mut World) {
    let held =
        world.gate.status().into_iter().flat_map(|status| &status.deletions).filter(|it| it.reason == "StillWanted");
    for index in held.filter_map(|it| world.snapshots.index_of(&it.application)).collect::<Vec<_>>() {
        let is_held = world.stored[index].as_ref().is_some_and(|stored| stored.gone_at == Some(Millis::MAX));
        if is_held && world.git.wanted(world.git.latest(), index).exists {
            say!(world, "someone forces the deletion of {}", world.name(index));
            let now = world.now;
            world.write(index, |stored| stored.gone_at = Some(now));
        }
    }
}

/// Nobody approves a wave that is stuck.
fn unapproved(world: &World, stuck: Set) -> Set {
    set_of((0..world.gate.waves.len()).filter(|it| has(stuck, *it) && world.gate.pacing_of(*it).needs_approval))
}

/// Whether everything but the stuck objects reaches the head in time, with an approver at hand.
pub fn converge(world: &mut World, time: Millis, stuck: Set) -> bool {
    let is_done = |world: &World| match stuck {
        0 => world.is_at_head(),
        _ => world.scenario.workloads().all(|it| has(stuck, it) || world.runs_head(it)),
    };
    let (deadline, unapproved) = (world.now + time, unapproved(world, stuck));
    while world.now < deadline && world.judge.violation.is_none() {
        if world.run_until(world.now + 7 * SECOND, is_done) {
            return true;
        }
        world.approve_but_for(unapproved);
        force_what_is_wanted_again(world);
    }
    false
}

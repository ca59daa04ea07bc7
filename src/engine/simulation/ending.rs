//! How a history ends: faults stop, or all but one, and whatever does not depend on that one has to reach the head.

use super::clock::{Millis, SECOND};
use super::cluster::Odds;
use super::features::Feature;
use super::scenario::Role;
use super::story::say;
use super::world::World;
use super::{commits, people};
use crate::api::{READY, keys};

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
    for flapping in world.workloads.iter_mut().filter_map(|workload| workload.flapping.as_mut()) {
        // A release that flaps goes on until it is replaced.
        if flapping.until != Millis::MAX {
            flapping.until = flapping.until.min(now);
        }
    }
    // A skipped wave starts nothing more in its rollout. If a parent needs it in order to deliver, that never ends.
    let (skips, has_parent) = (world.scenario.features.has(Feature::Skips), world.scenario.has_member_parent());
    let has_health_check = world.scenario.objects.iter().any(|object| object.role == Role::Parent { lua: true });
    if skips && (has_parent || has_health_check) {
        world.annotate(keys::RETRY, "after the skips");
    }
    // A lasting fault would make a skip last too. A parent that is a member waits for all of its children.
    // One with a health check does too, and can make a lower wave time out.
    let spreads = skips || has_parent || has_health_check && world.gate.rolls_back();
    let lasts = world.scenario.features.has(Feature::LastingFault) && !spreads;
    let (stuck_wave, broken) = if lasts { leave_a_fault(world) } else { (None, None) };

    commits::mend(world, false, broken);
    // Each of these can end in a state that, by design, only a new commit ends.
    let may_hold = |world: &World| world.gate.rolls_back() || world.needs_new_commit;
    if may_hold(world) || has_parent {
        converge(world, TIME_TO_SETTLE, stuck_wave);
    }
    if has_parent && world.gate.prunes_last() {
        delete_unhealthy_leftovers(world);
    }
    if may_hold(world) {
        commits::mend(world, true, broken);
    }
    if !converge(world, TIME_TO_CONVERGE, stuck_wave) {
        let ready = world.gate.status().and_then(|status| status.condition(READY));
        let reason = ready.map_or("nothing", |ready| &ready.reason);
        let violation = match stuck_wave {
            Some(wave) => {
                format!("starved: the waves below wave {wave} never reach the head, and status says {reason}")
            }
            None => format!("stall: the members never reach the head, and status says {reason}"),
        };
        world.judge.fail(violation);
    }
}

/// Such a one holds the wave that its own prune waits for, so the manual has a person prune it.
fn delete_unhealthy_leftovers(world: &mut World) {
    for index in world.scenario.workloads().collect::<Vec<_>>() {
        let is_left = world.stored[index].is_some() && !world.git.wanted(world.git.latest(), index).exists;
        // No fix reaches one whose spec names a commit.
        if is_left && (world.scenario.objects[index].is_pinned || !world.workloads[index].is_ready(world.now)) {
            let now = world.now;
            world.write(index, |stored| stored.gone_at = Some(now));
        }
    }
}

/// Returns the wave that will never pass, and the member that stays broken, if that is the fault.
fn leave_a_fault(world: &mut World) -> (Option<usize>, Option<usize>) {
    let members: Vec<usize> = world.scenario.members().filter(|it| world.gate.waves[*it] > Some(0)).collect();
    let Some(member) = world.rng.choice(members) else { return (None, None) };
    let (wave, repo) = (world.gate.waves[member], world.scenario.objects[member].repo);
    say!(world, "but {} will never pass", world.name(member));
    // A rollback would return the lower waves too.
    let breaks = !world.gate.rolls_back() && world.rng.bool();
    if !breaks && !world.gate.pacing_of(member).needs_approval {
        people::suspend(world, member);
    }
    world.commit(repo, |files, seq| {
        (files[member].version, files[member].ready_after) = (seq, (!breaks).then_some(500))
    });
    world.notify(member);
    let end = world.now + world.rng.u64(..90 * SECOND);
    world.run_until(end, |_| false);
    commits::commit(world);
    (wave, breaks.then_some(member))
}

/// Whether everything below the stuck wave reaches the head in time, with an approver at hand.
pub fn converge(world: &mut World, time: Millis, stuck_wave: Option<usize>) -> bool {
    let is_done = |world: &World| match stuck_wave {
        Some(_) => world.scenario.workloads().all(|it| world.gate.waves[it] >= stuck_wave || world.runs_head(it)),
        None => world.is_at_head(),
    };
    let deadline = world.now + time;
    while world.now < deadline && world.judge.violation.is_none() {
        if world.run_until(world.now + 7 * SECOND, is_done) {
            return true;
        }
        world.approve_below(stuck_wave.unwrap_or(usize::MAX));
    }
    false
}

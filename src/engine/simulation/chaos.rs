//! One random history: a time of commits and faults, then calm.

use fastrand::Rng;

use super::clock::{Millis, SECOND};
use super::cluster::Odds;
use super::features::{Feature, Features};
use super::objects::Flapping;
use super::people::{self, ByHand};
use super::story::say;
use super::world::World;
use super::{commits, ending, generate};
use crate::api::{WaveGateStatus, keys};

const PAUSES: [Millis; 4] = [SECOND, 8 * SECOND, 40 * SECOND, 150 * SECOND];

/// The features that happen at a point in time. The others shape the scenario, or are odds.
const EVENTS: [Feature; 24] = {
    use Feature::*;
    [
        AddedApplications,
        DeletedApplications,
        Approval,
        Requires,
        Reverts,
        ForcePushes,
        Dips,
        Flapping,
        Drift,
        Suspensions,
        Retries,
        Skips,
        ManualSyncs,
        ManualRollbacks,
        SelectiveSyncs,
        DryRuns,
        PacingEdits,
        OrderEdits,
        RecreatedGate,
        Crashes,
        StalledWatches,
        OverwrittenStatus,
        EdgeEdits,
        CutOff,
    ]
};

/// Returns the world at its end, or at its first violation.
pub fn history(mut rng: Rng, features: Features, keeps_story: bool) -> World {
    let mut world = World::new(generate::scenario(&mut rng, features), rng, keeps_story);
    let mut odds = |feature: Feature, most: u8| if features.has(feature) { world.rng.u8(1..=most) } else { 0 };
    world.odds = Odds {
        failed_write: odds(Feature::FailedWrites, 20),
        failed_status: odds(Feature::FailedStatusWrites, 30),
        late_status: odds(Feature::LateStatusWrites, 10),
        failed_sync: odds(Feature::FailedSyncs, 20),
        slowness: odds(Feature::Slowness, 20),
        crash: odds(Feature::Crashes, 10),
        overlooked: odds(Feature::Overlooked, 10),
        lost_comparison: odds(Feature::LostComparisons, 40),
    };
    world.rest = [0, 100, 250, 250][world.rng.usize(..4)];
    let events: Vec<Feature> = EVENTS.into_iter().filter(|event| features.has(*event)).collect();
    let longest_pause = PAUSES[world.rng.usize(..PAUSES.len())];
    let mut old_status = None;
    world.run_until(world.now, |_| false);
    let most_turns = if world.rng.bool() { 5 } else { 14 };
    for turn in 0..world.rng.usize(2..most_turns) {
        if features.has(Feature::OverwrittenStatus) && (turn == 0 || world.rng.u8(..4) == 0) {
            old_status = world.gate.status().cloned();
        }
        match world.rng.choice(&events).filter(|_| turn > 0 && world.rng.u8(..3) > 0) {
            Some(event) => happen(&mut world, *event, &old_status),
            None => commits::commit(&mut world),
        }
        let longest = if world.rng.u8(..4) == 0 { PAUSES[world.rng.usize(..PAUSES.len())] } else { longest_pause };
        let end = world.now + world.rng.u64(..longest);
        world.run_until(end, |_| false);
        if world.judge.violation.is_some() {
            return world;
        }
        if world.rng.u8(..4) == 0 {
            world.approve();
        }
    }
    // The fixes would otherwise come before most soaks, timeouts and rollbacks have run their course.
    if world.rng.bool() {
        ending::converge(&mut world, 180 * SECOND, 0);
    }
    ending::finish(&mut world);
    world
}

/// People mostly turn to a member that is unwell.
fn pick_member(world: &mut World) -> usize {
    let prefers_unwell = world.rng.bool();
    let members = world.scenario.members();
    let unwell = members.clone().filter(|it| prefers_unwell && !world.workloads[*it].is_ready(world.now));
    let (unwell, all): (Vec<usize>, Vec<usize>) = (unwell.collect(), members.collect());
    world.rng.choice(if unwell.is_empty() { all } else { unwell }).unwrap()
}

fn happen(world: &mut World, event: Feature, old_status: &Option<WaveGateStatus>) {
    let workloads: Vec<usize> = world.scenario.workloads().collect();
    let (workload, member) = (world.rng.choice(workloads).unwrap(), pick_member(world));
    let (now, pause, toss) = (world.now, world.rng.u64(..30 * SECOND), world.rng.bool());
    let is_ready = world.workloads[workload].is_ready(now);
    match event {
        Feature::AddedApplications | Feature::DeletedApplications => commits::add_or_delete(world),
        Feature::Reverts => commits::go_back(world, false),
        Feature::ForcePushes => commits::go_back(world, true),

        Feature::Dips if is_ready => world.dip(workload, pause),
        Feature::Flapping if is_ready && world.workloads[workload].flapping.is_none() => {
            let flapping = Flapping { from: now, until: now + 10 * pause, up: 8 * SECOND, down: 12 * SECOND };
            say!(world, "{} flaps for {} ms", world.name(workload), 10 * pause);
            world.workloads[workload].flapping = Some(flapping);
        }
        Feature::Drift if world.workloads[workload].content.is_some() => world.drift(workload),
        Feature::Requires => world.set_requirement(!world.requirement_is_met),

        Feature::Approval => world.approve(),
        Feature::Suspensions if world.gate.suspended.contains(&true) => world.annotate(keys::SUSPEND, "false"),
        Feature::Suspensions if toss => world.annotate(keys::SUSPEND, "true"),
        Feature::Suspensions => people::suspend(world, member),
        Feature::Retries => world.annotate(keys::RETRY, &now.to_string()),
        Feature::Skips => people::skip(world),
        Feature::ManualSyncs => people::operate(world, member, ByHand::Sync),
        Feature::ManualRollbacks => people::operate(world, member, ByHand::Rollback),
        Feature::SelectiveSyncs => people::operate(world, member, ByHand::SelectiveSync),
        Feature::DryRuns => people::operate(world, member, ByHand::DryRun),
        Feature::PacingEdits => people::edit_pacing(world),
        Feature::OrderEdits => people::edit_order(world, member),
        Feature::EdgeEdits => people::edit_edge(world, member),
        Feature::CutOff => world.cut_off(member, 4 * pause, toss),
        Feature::RecreatedGate => world.recreate_gate(),
        Feature::OverwrittenStatus => people::overwrite_status(world, old_status.clone().filter(|_| toss)),

        Feature::Crashes => world.kill_controller(pause),
        Feature::StalledWatches if world.rng.u8(..3) == 0 => {
            say!(world, "the watches list anew");
            world.relist();
        }
        Feature::StalledWatches => {
            say!(world, "the watches stall for {pause} ms");
            world.watches.stalled_until = world.watches.stalled_until.max(now + pause);
        }
        _ => {}
    }
}

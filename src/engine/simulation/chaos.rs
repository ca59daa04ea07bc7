//! One random history: a time of commits and faults, then calm, in which everything has to reach the head.

use fastrand::Rng;

use super::git::{File, Seq};
use super::scenario::{Role, Scenario};
use super::world::{Millis, Odds, SECOND, World};
use crate::api::{OnFailure, keys};

/// Several times what the slowest polls, soaks and doubled patience add up to.
const TIME_TO_CONVERGE: Millis = 3600 * SECOND;

/// Fails with the seed, the violation, and the last `lines` of what happened.
pub fn history(seed: u64, lines: usize) -> Result<(), String> {
    let mut rng = Rng::with_seed(seed);
    let mut world = World::new(Scenario::random(&mut rng), rng);
    world.log_length = lines;
    let mut odds = || if world.rng.bool() { 0 } else { world.rng.u8(1..20) };
    world.odds =
        Odds { failed_write: odds(), failed_sync: odds(), slowness: odds(), crash: odds() / 2, overlooked: odds() / 2 };

    let longest_pause = [SECOND, 8 * SECOND, 40 * SECOND, 150 * SECOND][world.rng.usize(..4)];
    for _ in 0..world.rng.usize(2..16) {
        world.disturb();
        let end = world.now + world.rng.u64(..longest_pause);
        world.run_until(end, |_| false);
    }
    world.calm_down();
    if world.converge(TIME_TO_CONVERGE) {
        return Ok(());
    }
    let violation = world.judge.violation.as_deref().unwrap_or("the members never reach the head");
    Err(format!("WAVEGATE_SEED={seed}: {violation}\n{}", world.story()))
}

fn mend(file: &mut File, seq: Seq) {
    // The fix of a hook or a template need not change what is deployed.
    if file.ready_after.is_none() {
        (file.version, file.ready_after) = (seq, Some(500));
    }
    (file.renders, file.hook_fails) = (true, false);
}

impl World {
    fn disturb(&mut self) {
        let object = self.rng.usize(..self.stored.len());
        let pause = self.rng.u64(..30 * SECOND);
        match self.rng.u8(..24) {
            0 => self.kill_controller(pause),
            1 => {
                self.say(format!("the watches stall for {pause} ms"));
                self.driver.stalled_until = self.driver.stalled_until.max(self.now + pause);
            }
            2 => self.relist(),
            3 if self.workloads[object].is_ready(self.now) => self.dip(object, pause),
            4 if self.is_workload(object) && self.workloads[object].state.is_some() => self.drift(object),
            5 => {
                let named = format!(r#"{{"applications":["{}"]}}"#, self.scenario.name(object));
                let value = ["true", "false", "false", &named][self.rng.usize(..4)];
                self.annotate(keys::SUSPEND, value);
            }
            6 => {
                self.driver.requirement_is_met ^= true;
                self.driver.wake(self.now);
            }
            7 if self.rng.bool() => self.recreate_gate(),
            7 => {
                self.judge.held_at = None;
                self.annotate(keys::RETRY, &self.now.to_string());
            }
            8..=11 => self.approve(),
            12..=15 if self.add_application() => {}
            _ => self.random_commit(),
        }
    }

    /// Approves what status shows, which may be out of date.
    pub fn approve(&mut self) {
        let mut waves = self.driver.gate.status.iter().flat_map(|status| &status.waves);
        let awaited =
            waves.find_map(|wave| Some((wave, wave.approval.as_ref().filter(|it| it.approved_by.is_none())?)));
        let Some((wave, approval)) = awaited else { return };
        self.judge.approved.extend(approval.targets.iter().map(|it| (it.application.clone(), it.revision.clone())));
        let value = format!("{}@{} by approver-{}", wave.name, approval.token, self.now);
        self.annotate(keys::APPROVE, &value);
    }

    /// A commit that adds an Application, and changes or empties one other, so that nothing else holds that one back.
    fn add_application(&mut self) -> bool {
        let (objects, latest) = (self.scenario.objects.clone(), self.git.latest());
        let Some(new) = (0..objects.len()).find(|index| !self.git.file(latest, *index).exists) else { return false };
        let repo = objects[objects[new].owner.unwrap()].repo;
        let others: Vec<usize> = self.scenario.workloads().filter(|other| objects[*other].repo == repo).collect();
        let (other, moves) = (self.rng.choice(others), self.rng.bool());
        self.commit(repo, |files, seq| {
            (files[new].spec, files[new].exists) = (seq, true);
            match other.map(|other| &mut files[other]) {
                Some(file) if moves => _ = file.removed_extra.get_or_insert(seq),
                Some(file) => file.version = seq,
                None => {}
            }
        });
        let length = self.rng.u64(..20 * SECOND);
        self.pause_parents(length);
        other.into_iter().for_each(|other| self.notify(other));
        true
    }

    fn random_commit(&mut self) {
        let repo = self.scenario.objects[self.rng.usize(..self.stored.len())].repo;
        let (mut rng, objects) = (self.rng.fork(), self.scenario.objects.clone());
        let (breadth, spec_breadth) = ([10, 40, 100][rng.usize(..3)], [0, 0, 30, 100][rng.usize(..4)]);
        self.commit(repo, |files, seq| {
            for (object, file) in objects.iter().zip(files) {
                if object.owner.is_some_and(|owner| objects[owner].repo == repo) {
                    let is_born = !file.exists && rng.bool();
                    if is_born || file.exists && rng.u8(..100) < spec_breadth {
                        (file.spec, file.exists) = (seq, true);
                    }
                }
                if object.repo != repo || object.role == Role::Set {
                    continue;
                }
                if rng.u8(..3) > 0 {
                    mend(file, seq);
                }
                if object.role != Role::Workload {
                    file.renders &= rng.u8(..30) > 0;
                } else if rng.u8(..100) < breadth {
                    (file.version, file.ready_after) = (seq, Some([0, 500, 3000, 25_000][rng.usize(..4)]));
                    match rng.u8(..30) {
                        0 => file.ready_after = None,
                        1 => file.renders = false,
                        2 => file.hook_fails = true,
                        _ => {}
                    }
                }
                if object.role == Role::Workload && file.removed_extra.is_none() && rng.u8(..12) == 0 {
                    file.removed_extra = Some(seq);
                }
            }
        });
        if self.rng.u8(..4) == 0 {
            let length = self.rng.u64(..20 * SECOND);
            self.pause_parents(length);
        }
        // Nobody hears of it, or the top wave alone, or some, or all.
        let top = objects.iter().filter_map(|object| object.wave).max();
        let mode = self.rng.u8(..4);
        for (index, object) in objects.iter().enumerate().filter(|(_, object)| object.repo == repo) {
            if [false, object.wave == top, self.rng.bool(), true][mode as usize] {
                self.notify(index);
            }
        }
    }

    /// Whether everything reaches the head in time, with an approver at hand.
    fn converge(&mut self, time: Millis) -> bool {
        let deadline = self.now + time;
        while self.now < deadline && self.judge.violation.is_none() {
            if self.run_until(self.now + 7 * SECOND, World::is_at_head) {
                return true;
            }
            self.approve();
        }
        false
    }

    fn calm_down(&mut self) {
        self.say("faults stop".to_owned());
        self.odds = Odds::default();
        self.driver.requirement_is_met = true;
        self.annotate(keys::SUSPEND, "false");
        // What has been set going may still fail or time out.
        let may_hold = self.scenario.spec.on_failure == Some(OnFailure::Rollback);
        let has_member_parent = self.scenario.objects[0].is_member && !self.is_workload(0);
        self.mend_all(false);
        if may_hold || has_member_parent {
            self.converge(600 * SECOND);
        }
        if may_hold || self.needs_new_commit {
            self.mend_all(true);
        }
    }

    fn mend_all(&mut self, commits_anyway: bool) {
        let objects = self.scenario.objects.clone();
        for repo in 0..2 {
            let owned: Vec<usize> = (0..objects.len()).filter(|index| objects[*index].repo == repo).collect();
            let is_sound = |file: &File| file.ready_after.is_some() && file.renders && !file.hook_fails;
            if commits_anyway || !owned.iter().all(|index| is_sound(self.git.file(self.git.latest(), *index))) {
                self.commit(repo, |files, seq| {
                    for index in &owned {
                        let file = &mut files[*index];
                        // Slow members in a row outlast their wave's timeout, and would be rolled back every time.
                        file.ready_after.take_if(|wait| commits_anyway && *wait > 3 * SECOND);
                        mend(file, seq);
                    }
                });
            }
        }
    }
}

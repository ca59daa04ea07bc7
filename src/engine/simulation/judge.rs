//! The invariants. They are checked whenever the controller starts an operation, against what the workloads really are.

use std::collections::{BTreeSet, HashMap};

use super::git::Seq;
use super::objects::Source;
use super::world::{Millis, SECOND, World, time};
use crate::api::{Approval, PruneOrder, Reason, STALLED, Wave, keys};
use crate::model::{Digest, OperationState, Origin, Purpose, Stamp};

/// The longest that news of a workload takes to reach the controller while the watches work.
const LAG: Millis = 15 * SECOND;

pub struct Judge {
    pub violation: Option<String>,
    /// The state on which each workload was last Healthy, with its hook done.
    proven: Vec<Option<(Seq, Seq)>>,
    /// When the last full sync of ours was applied.
    changed_at: Vec<Option<Millis>>,
    /// The members and revisions that an approver was shown and approved.
    pub approved: BTreeSet<(String, String)>,
    /// The syncs that were started since each Application's last rollback.
    synced: HashMap<(usize, Digest), BTreeSet<Source>>,
    /// The last commit before a rollback that began with every Application at the head.
    pub held_at: Option<Seq>,
    gate_created_at: Millis,
    /// The time of the last step, and how many there have been in its second.
    steps: (Millis, usize),
}

impl Judge {
    pub fn new(count: usize) -> Self {
        Self {
            violation: None,
            proven: vec![None; count],
            changed_at: vec![None; count],
            approved: BTreeSet::new(),
            synced: HashMap::new(),
            held_at: None,
            gate_created_at: 0,
            steps: (0, 0),
        }
    }

    pub fn forget_gate(&mut self, now: Millis) {
        (self.gate_created_at, self.held_at) = (now, None);
    }
}

impl World {
    fn require(&mut self, holds: bool, violation: impl FnOnce(&Self) -> String) {
        if !holds && self.judge.violation.is_none() {
            self.judge.violation = Some(violation(self));
        }
    }

    pub fn watch_workloads(&mut self) {
        for (workload, proven) in self.workloads.iter().zip(&mut self.judge.proven) {
            if workload.is_ready(self.now) && !workload.is_unfinished {
                *proven = workload.state;
            }
        }
    }

    pub fn note_applied(&mut self, index: usize, purpose: Purpose) {
        if purpose == Purpose::Rollback {
            self.judge.proven[index] = None;
        }
        if purpose == Purpose::Sync && self.scenario.objects[index].is_member {
            self.judge.changed_at[index] = Some(self.now);
        }
    }

    pub fn judge_step(&mut self) {
        let (second, count) = self.judge.steps;
        self.judge.steps = if second == self.now / SECOND { (second, count + 1) } else { (self.now / SECOND, 1) };
        self.require(count < 400, |_| "the engine spins".to_owned());
    }

    /// No wave times out early.
    pub fn judge_status(&mut self) {
        let status = self.status();
        let has_timed_out = status.condition(STALLED).is_some_and(|it| it.reason == Reason::TimedOut.as_str());
        let age = status.rollout.as_ref().map(|rollout| time(self.now).duration_since(rollout.started_at.0));
        let timeouts = self.scenario.spec.waves.iter().map(|wave| &wave.timeout);
        let timeouts = timeouts.chain(self.scenario.spec.defaults.iter().map(|defaults| &defaults.timeout));
        let shortest = timeouts.flatten().map(|timeout| timeout.parse().unwrap()).min();
        self.require(!has_timed_out || shortest.is_some() && age >= shortest, |_| "a wave timed out early".to_owned());
    }

    fn wave_spec(&self, index: usize) -> Wave {
        self.scenario.objects[index]
            .wave
            .and_then(|wave| self.scenario.spec.waves.get(wave))
            .cloned()
            .unwrap_or_default()
    }

    fn workloads_where(&self, index: usize, order: std::cmp::Ordering) -> Vec<usize> {
        let wave = |object: usize| self.scenario.objects[object].wave;
        self.scenario.workloads().filter(|other| wave(*other).cmp(&wave(index)) == order).collect()
    }

    /// Whether it has been Healthy on Git state at least as new as the commit, and is not known to be unwell now.
    fn has_passed(&self, index: usize, commit: Seq) -> bool {
        let (file, workload) = (self.git.file(commit, index), &self.workloads[index]);
        let wanted = (file.version, self.git.spec_at(&self.scenario, commit, index));
        let is_known = |since: Millis| since.max(self.driver.stalled_until) + LAG < self.now;
        let has_dipped = workload.dip.is_some_and(|(start, end)| end > self.now && is_known(start));
        !file.exists || self.judge.proven[index].is_some_and(|it| it.0 >= wanted.0 && it.1 >= wanted.1) && !has_dipped
    }

    pub fn judge_start(&mut self, index: usize, stamp: &Stamp, source: Source, prunes: bool) {
        let name = self.scenario.name(index);
        let stored = self.stored[index].as_ref().unwrap();
        let is_allowed = self.scenario.objects[index].is_member && !stored.is_syncing();
        self.require(is_allowed, |_| format!("{name} is no member, or has an operation"));
        let suspension = self.driver.gate.metadata.annotations.as_ref().and_then(|it| it.get(keys::SUSPEND));
        let is_suspended = suspension.is_some_and(|value| value == "true" || value.contains(&format!("{name:?}")));
        self.require(!is_suspended, |_| format!("suspend: {name} was started"));
        let is_closed = self.scenario.has_window && (1..20 * SECOND).contains(&(self.now % (120 * SECOND)));
        self.require(!is_closed, |_| format!("window: {name} was started"));

        match stamp.purpose {
            Purpose::Sync => self.judge_sync(index, stamp, source, prunes),
            Purpose::Prune => self.judge_prune(index, source),
            Purpose::Rollback => self.judge_rollback(index, stamp),
            Purpose::Heal => {
                let state = Some((self.git.file(source.revision, index).version, source.spec));
                self.require(self.workloads[index].state == state, |_| format!("a heal changes {name}"));
            }
        }
        let keeps_leftovers = self.scenario.spec.prune_order == Some(PruneOrder::AfterAllWaves);
        self.require(!(keeps_leftovers && prunes) || stamp.purpose == Purpose::Prune, |_| {
            format!("{name} prunes early")
        });
    }

    fn judge_sync(&mut self, index: usize, stamp: &Stamp, source: Source, prunes: bool) {
        let (name, wave) = (self.scenario.name(index), self.wave_spec(index));
        let (file, live) = (self.git.file(source.revision, index).clone(), self.workloads[index].clone());
        let removal = file.removed_extra.filter(|_| prunes && live.has_extra);
        let change = file.version.max(source.spec).max(removal.unwrap_or(0));
        let goes_back = live.state.is_some_and(|(version, spec)| version > file.version || spec > source.spec);
        self.require(!(goes_back && self.is_workload(index)), |_| format!("{name} goes backward"));

        for lower in self.workloads_where(index, std::cmp::Ordering::Less) {
            self.require(self.has_passed(lower, change), |world| {
                let (lower, found) = (world.scenario.name(lower), &world.workloads[lower]);
                format!("the promise is broken: {name} starts commit {change} while {lower} is {found:?}")
            });
            self.judge_soak(lower);
            let is_met = self.driver.requirement_is_met || self.wave_spec(lower).requires.is_empty();
            self.require(is_met, |_| format!("requires: {name} was started"));
        }
        self.judge_slots(index, &wave);

        let is_approved = self.judge.approved.contains(&(format!("argocd/{name}"), source.revision.to_string()));
        self.require(is_approved || wave.approval != Some(Approval::Manual), |_| {
            format!("approval: {name} rode along")
        });
        self.require(self.judge.held_at != Some(self.git.latest()), |_| format!("rollback: {name} left the hold"));
        let last = self.stored[index].as_ref().and_then(|stored| stored.sync.as_ref());
        let was_cut_short = last.is_some_and(|last| last.state == OperationState::Failed) && self.was_terminated(index);
        let is_first = self.judge.synced.entry((index, stamp.attempt)).or_default().insert(source);
        self.require(is_first || was_cut_short, |_| format!("the hooks of {name} run twice at {source:?}"));
    }

    fn was_terminated(&self, index: usize) -> bool {
        let mut own = self.driver.done.iter().filter(|action| *action.app.key.name == self.scenario.name(index));
        own.rfind(|action| action.operates()).is_some_and(|action| matches!(action.verb, crate::model::Verb::Terminate))
    }

    fn judge_soak(&mut self, lower: usize) {
        let Some(soak) = self.wave_spec(lower).soak.map(|soak| soak.parse().unwrap().as_millis() as Millis) else {
            return;
        };
        let changed_at = self.judge.changed_at[lower].filter(|at| *at > self.judge.gate_created_at);
        let has_soaked =
            changed_at.is_none() || changed_at.max(self.workloads[lower].ready_at) <= Some(self.now - soak);
        self.require(has_soaked, |world| format!("soak: {} has not soaked", world.scenario.name(lower)));
    }

    fn judge_slots(&mut self, index: usize, wave: &Wave) {
        let default = self.scenario.spec.defaults.as_ref().and_then(|defaults| defaults.max_parallel.as_ref());
        let Some(limit) = wave.max_parallel.as_ref().or(default) else { return };
        let mut members = self.workloads_where(index, std::cmp::Ordering::Equal);
        members.retain(|member| self.scenario.objects[*member].is_member && self.stored[*member].is_some());
        // One that is unwell already may get its fix ahead of another such, since that makes nothing worse.
        let workload = &self.workloads[index];
        let ready_at = workload.state.map(|_| workload.ready_at.unwrap_or(self.now));
        let recovers_at = ready_at.max(workload.dip.map(|(_, end)| end));
        let is_unwell = recovers_at.is_some_and(|at| at.max(self.driver.stalled_until) + LAG > self.now);
        let is_in_flight = |member: &&usize| {
            let sync = self.stored[**member].as_ref().and_then(|stored| stored.sync.as_ref());
            let is_starting = !is_unwell && self.workloads[**member].ready_at.is_none_or(|at| at > self.now);
            sync.is_some_and(|sync| sync.purpose == Purpose::Sync && (sync.finished_at.is_none() || is_starting))
        };
        let others = members.iter().filter(is_in_flight).filter(|member| **member != index).count();
        let is_within = others < limit.of(members.len()).unwrap();
        self.require(is_within, |world| format!("maxParallel: {} makes {}", world.scenario.name(index), others + 1));
    }

    fn judge_prune(&mut self, index: usize, source: Source) {
        let name = self.scenario.name(index);
        let removal = self.git.file(source.revision, index).removed_extra.unwrap();
        for upper in self.workloads_where(index, std::cmp::Ordering::Greater) {
            self.require(self.has_passed(upper, removal), |world| {
                format!(
                    "make before break: {name} is pruned before {} has commit {removal}",
                    world.scenario.name(upper)
                )
            });
            let is_pruned = self.git.file(removal, upper).removed_extra.is_none() || !self.workloads[upper].has_extra;
            let is_excused = self.is_suspended_member(upper);
            self.require(is_pruned || is_excused, |_| format!("{name} is not pruned from the top down"));
        }
        let is_approved = self.judge.approved.iter().any(|(member, _)| *member == format!("argocd/{name}"));
        let needs_approval = self.wave_spec(index).approval == Some(Approval::Manual);
        self.require(is_approved || !needs_approval, |_| format!("approval: {name} was pruned"));
    }

    fn is_suspended_member(&self, index: usize) -> bool {
        let suspension = self.driver.gate.metadata.annotations.as_ref().and_then(|it| it.get(keys::SUSPEND));
        suspension.is_some_and(|value| value.contains(&format!("{:?}", self.scenario.name(index))))
    }

    fn judge_rollback(&mut self, index: usize, stamp: &Stamp) {
        let is_out = |upper: &usize| {
            let sync = self.stored[*upper].as_ref().and_then(|stored| stored.sync.as_ref());
            sync.is_some_and(|sync| match &sync.origin {
                Origin::Ours(theirs) if theirs.rollout == stamp.rollout && theirs.previous.is_some() => {
                    sync.purpose != Purpose::Rollback || sync.state != OperationState::Succeeded
                }
                _ => false,
            })
        };
        let is_top_down = !self.workloads_where(index, std::cmp::Ordering::Greater).iter().any(is_out);
        self.require(is_top_down, |world| {
            format!("rollback: {} is returned before a wave above it", world.scenario.name(index))
        });
        self.judge.synced.retain(|(synced, _), _| *synced != index);

        let latest = self.git.latest();
        let is_at_head = |object: usize| {
            let wanted = self.git.heads[self.scenario.objects[object].repo];
            let wanted = Source { revision: wanted, spec: self.git.spec_at(&self.scenario, latest, object) };
            let status = self.stored[object].as_ref().and_then(|stored| stored.status.as_ref());
            status.is_some_and(|it| it.source == wanted && !it.has_error && it.compared_at + 4 * LAG < self.now)
        };
        let mut placed = (0..self.stored.len()).filter(|object| self.scenario.objects[*object].wave.is_some());
        if self.driver.stalled_until + 4 * LAG < self.now && placed.all(is_at_head) {
            self.judge.held_at = Some(latest);
        }
    }
}

//! The invariants. The judge knows Git, the workloads, what people did, and the operations and statuses that arrive. It
//! knows nothing of the engine, and asks only what a controller can guarantee through lagging watches and crashes.

mod checks;
mod deletion;
mod ledger;
mod order;
mod pacing;
mod rollback;
mod status;
mod tolerance;

use self::checks::Checks;
use self::ledger::{Entry, Ledger, Since, Verdict, heard_at, heeded_at};
use self::rollback::Rollbacks;
use self::status::Reports;
use super::clock::{Millis, SECOND};
use super::cluster::{Cluster, News};
use super::git::{Content, Source};
use super::objects::{Status, Sync};
use crate::api::{ApprovalStatus, ApprovalTarget, READY, WaveGateStatus};
use crate::model::{ChildState, Health, OperationState, Purpose};

pub struct Judge {
    /// The first. It begins with a tag and a colon.
    pub violation: Option<String>,
    ledger: Ledger,
    rollbacks: Rollbacks,
    reports: Reports,
    checks: Checks,
    /// The second of the last step, and how many there have been in it.
    steps: (Millis, usize),
}

impl Judge {
    pub fn new(cluster: &Cluster) -> Self {
        let entry = |index: usize| Entry {
            has_existed: cluster.stored[index].is_some(),
            proven: cluster.workloads[index].content,
            seen: vec![(Source::default(), cluster.now)],
            ..Entry::default()
        };
        let ledger = Ledger { entries: (0..cluster.stored.len()).map(entry).collect(), ..Ledger::default() };
        let (rollbacks, reports, checks) = Default::default();
        Self { violation: None, ledger, rollbacks, reports, checks, steps: (0, 0) }
    }

    pub fn fail(&mut self, violation: String) {
        self.violation.get_or_insert(violation);
    }

    fn take(&mut self, verdict: Verdict) {
        verdict.unwrap_or_else(|violation| self.fail(violation));
    }

    pub fn count_step(&mut self, now: Millis) {
        let (second, count) = self.steps;
        self.steps = if second == now / SECOND { (second, count + 1) } else { (now / SECOND, 1) };
        if self.steps.1 > 400 {
            self.fail("spin: the engine does not come to rest".to_owned());
        }
    }

    pub fn look_at_git(&mut self, cluster: &Cluster) {
        let before = std::mem::replace(&mut self.ledger.latest, cluster.git.latest());
        self.ledger.pushes.extend((before < self.ledger.latest).then_some((cluster.now, before + 1)));
    }

    pub fn check_time(&mut self, cluster: &Cluster) {
        let verdict = self.reports.check_time(cluster);
        self.take(verdict);
    }

    /// For an operation of ours, just before it is set.
    pub fn check_start(&mut self, cluster: &Cluster, index: usize, sync: &Sync) {
        let verdict = self.verdict_on_start(cluster, index, sync);
        self.take(verdict);
        let entry = &mut self.ledger.entries[index];
        (entry.is_ours, entry.was_terminated) = (sync.purpose == Purpose::Sync, false);
        match sync.purpose {
            Purpose::Sync => {
                entry.started_at = Some(cluster.now);
                entry.synced.push((sync.source, cluster.now));
            }
            Purpose::Rollback => entry.synced.clear(),
            Purpose::Heal | Purpose::Prune => {}
        }
    }

    /// For our confirmation, just before it is written.
    pub fn check_deletion(&mut self, cluster: &Cluster, index: usize) {
        let verdict = deletion::check(cluster, &self.ledger, index);
        self.take(verdict);
    }

    pub fn check_sample(&mut self, cluster: &Cluster, wave: usize, check: &str) {
        let verdict = self.checks.check_due(cluster, &self.ledger, wave, check);
        self.take(verdict);
    }

    /// For a Job, just before it is made.
    pub fn check_job(&mut self, cluster: &Cluster, wave: usize, check: &str) {
        self.check_sample(cluster, wave, check);
        let verdict = self.checks.check_cause(cluster, &self.ledger, wave, check);
        self.take(verdict);
    }

    /// The controller is told that the check was good on what ran at that time.
    pub fn note_proof(&mut self, check: &str, at: Millis) {
        self.checks.note_proof(check, at);
    }

    fn verdict_on_start(&mut self, cluster: &Cluster, index: usize, sync: &Sync) -> Verdict {
        pacing::check_start(cluster, index, sync)?;
        match sync.purpose {
            Purpose::Sync => {
                order::check_sync(cluster, &self.ledger, index, sync)?;
                pacing::check_sync(cluster, &self.ledger, index, sync.source)?;
                self.checks.check_below(cluster, &self.ledger, index)?;
                self.rollbacks.check_sync(cluster, &mut self.ledger, index)
            }
            Purpose::Heal => pacing::check_heal(cluster, &self.ledger, index, sync.source),
            Purpose::Prune => order::check_prune(cluster, &self.ledger, index, sync.source),
            Purpose::Rollback => self.rollbacks.check_start(cluster, &self.ledger, index, sync.source),
        }
    }

    /// For a status that the controller sends, whether or not it lands.
    pub fn check_status(&mut self, cluster: &Cluster, status: &WaveGateStatus) {
        let verdict = self.reports.check(cluster, status);
        let verdict = verdict.and_then(|()| self.rollbacks.check_status(cluster, &mut self.ledger, status));
        self.take(verdict);
        if status.rollout.iter().chain(&status.later_rollouts).any(|rollout| rollout.rollback.is_some()) {
            self.checks.held_at = Some(cluster.now);
        }
        if !status.is(READY) {
            return;
        }
        let mut waves = 0..cluster.gate.pacing.len();
        let verdict = waves.try_for_each(|wave| self.checks.check_passed(cluster, &self.ledger, wave));
        self.take(verdict);
        self.checks.skipped_at = self.ledger.skipped.first().map(|_| cluster.now).or(self.checks.skipped_at);
        self.rollbacks.start_over();
        self.ledger.rested_on = cluster.is_all_deployed().then(|| cluster.git.latest());
        // A tolerated member's rollout is not over, and neither are its skips.
        if status.tolerated.is_empty() {
            self.ledger.skipped.clear();
        }
    }

    pub fn look_at(&mut self, cluster: &Cluster, index: usize) {
        let (entry, workload) = (&mut self.ledger.entries[index], &cluster.workloads[index]);
        if workload.is_ready(cluster.now) && !workload.is_unfinished {
            entry.proven = workload.content;
        }
        entry.is_prune_approved &= workload.has_extra;
        let Some(stored) = &cluster.stored[index] else { return };
        let newest = stored.history.back().map(|entry| entry.id);
        let has_failed = stored.sync.as_ref().is_some_and(|sync| sync.state == OperationState::Failed);
        entry.failed_after = has_failed.then_some(newest).or(entry.failed_after).filter(|after| *after == newest);
        if let Some(ours) = stored.sync.as_ref().filter(|sync| sync.is_ours()) {
            entry.was_cut_off = ours.is_cut_off;
            entry.failed_at = ours.finished_at.filter(|_| has_failed);
        }
        entry.failing_at = entry.is_failing.then_some(cluster.now).or(entry.failing_at);
        entry.is_failing =
            entry.failed_after.is_some() || stored.status.as_ref().is_some_and(|status| status.has_error);
        let still = entry.unready_at.map(|at| at.min(cluster.now));
        entry.unready_at = if stored.health() == Health::Healthy { still } else { Some(Millis::MAX / 2) };
        entry.has_existed = true;
        let has_leftover = |status: &Status| status.children.iter().any(|(_, state)| *state == ChildState::Leftover);
        if stored.status.as_ref().is_none_or(|status| cluster.gate.deletes_in_order() && has_leftover(status)) {
            self.checks.reshaped_at = Some(cluster.now);
        }
        self.ledger.has_had_timeouts |= cluster.gate.pacing_of(index).timeout.is_some();
    }

    pub fn note(&mut self, cluster: &Cluster, index: usize, news: News) {
        match news {
            News::Saw(source) => self.ledger.entries[index].seen.push((source, cluster.now)),
            News::Applied { sync, before } => self.note_applied(cluster, index, &sync, before),
            News::Deleted => {
                self.checks.reshaped_at = Some(cluster.now);
                let Entry { approved, is_failing, failing_at, .. } = std::mem::take(&mut self.ledger.entries[index]);
                let failing_at = is_failing.then_some(cluster.now).or(failing_at);
                self.ledger.entries[index] = Entry { has_existed: true, approved, failing_at, ..Entry::default() };
                self.rollbacks.forget(index);
            }
        }
    }

    fn note_applied(&mut self, cluster: &Cluster, index: usize, sync: &Sync, before: Option<Content>) {
        let (entry, content) = (&mut self.ledger.entries[index], cluster.git.content(sync.source, index));
        entry.applied_at = Some(cluster.now);
        if sync.purpose == Purpose::Prune {
            return;
        }
        let onward =
            order::since(cluster, index, sync.source, entry.since).filter(|_| sync.purpose != Purpose::Rollback);
        let since = onward.or_else(|| order::since(cluster, index, sync.source, Since::default()));
        entry.since = since.unwrap_or_default();
        if sync.purpose == Purpose::Rollback {
            entry.proven = None;
        }
        match sync.purpose {
            _ if sync.is_manual() => {
                entry.touched_at = Some(cluster.now);
                self.rollbacks.forget(index);
            }
            Purpose::Sync if sync.is_ours() => {
                entry.changed_at = Some(cluster.now);
                // A sync that an earlier gate started is in no rollout of this one's.
                if entry.started_at > self.ledger.forgot_at {
                    self.rollbacks.note_sync(index, before, content, entry.since, cluster.now);
                }
            }
            Purpose::Rollback => {
                let may_undo_all = entry.touched_at.is_some() || entry.inherited == Some(content);
                self.rollbacks.note_return(index, before, content, may_undo_all);
            }
            _ => {}
        }
    }

    /// For a person's operation, once it is set.
    pub fn note_manual(&mut self, cluster: &mut Cluster, index: usize) {
        if cluster.sync_of(index).is_some_and(|sync| !sync.is_dry_run) {
            let entry = &mut self.ledger.entries[index];
            entry.is_ours = false;
            entry.synced.clear();
            self.rollbacks.forget(index);
        } else if self.ledger.entries[index].failed_at.is_some_and(|at| heard_at(cluster, at) > cluster.now)
            || cluster.gate.rolls_back() && cluster.hindered_until > cluster.now
        {
            // It is synced again where a dry run may have hidden a failure, or a return that was on record.
            self.ledger.entries[index].synced.pop();
        }
        if self.ledger.forgot_at.is_some_and(|at| heeded_at(cluster, at) > cluster.now) {
            self.excuse_hidden(cluster, index);
        }
    }

    /// A person's operation hides ours. With the gate's own memory gone too, nothing tells what ours did.
    fn excuse_hidden(&mut self, cluster: &mut Cluster, index: usize) {
        if cluster.sync_of(index).is_some_and(Sync::is_manual) {
            let entry = &mut self.ledger.entries[index];
            (entry.is_ours, cluster.workloads[index].is_unfinished) = (false, false);
            entry.synced.clear();
            entry.touched_at = Some(cluster.now);
            self.rollbacks.forget(index);
            self.look_at(cluster, index);
        }
    }

    pub fn note_termination(&mut self, index: usize) {
        self.ledger.entries[index].was_terminated = true;
    }

    pub fn note_approval(&mut self, cluster: &Cluster, wave: usize, approval: &ApprovalStatus) {
        let deleted = approval.targets.iter().filter(|target| target.revision == ApprovalTarget::DELETED);
        let deleted = deleted.filter_map(|target| cluster.snapshots.index_of(&target.application));
        let is_in_wave = |it: &usize| {
            cluster.gate.waves[*it] == Some(wave) && cluster.stored[*it].iter().any(|it| it.gone_at.is_some())
        };
        let cut = (0..cluster.stored.len()).filter(|_| approval.more_targets.is_some()).filter(is_in_wave);
        deleted.chain(cut).for_each(|index| self.ledger.entries[index].is_deletion_approved = true);
        let shown = approval.targets.iter();
        let shown = shown.filter_map(|it| cluster.snapshots.index_of(&it.application).zip(it.revision.parse().ok()));
        let mut covered: Vec<(usize, usize)> = shown.collect();
        // The token also stands for the targets that were cut from the list, which can be any that were seen by now.
        for (index, entry) in self.ledger.entries.iter().enumerate().filter(|_| approval.more_targets.is_some()) {
            if cluster.gate.waves[index] == Some(wave) {
                covered.extend(entry.seen.iter().map(|(source, _)| (index, source.revision)));
            }
        }
        for (index, revision) in covered {
            let entry = &mut self.ledger.entries[index];
            entry.approved.push(revision);
            entry.is_prune_approved |= cluster.git.file(revision, index).removed_extra.is_some();
        }
    }

    pub fn note_skip(&mut self, wave: &str) {
        self.ledger.skipped.push(wave.to_owned());
    }

    pub fn note_retry(&mut self, cluster: &Cluster) {
        (self.ledger.retried_at, self.ledger.rested_on) = (Some(cluster.now), None);
        self.rollbacks.start_over();
    }

    pub fn note_crash(&mut self) {
        self.reports.forget_passes();
    }

    pub fn note_edit(&mut self, cluster: &Cluster) {
        (self.ledger.upset_at, self.ledger.rested_on) = (cluster.now, None);
        self.ledger.has_had_timeouts |= cluster.gate.pacing.iter().any(|pacing| pacing.timeout.is_some());
        self.rollbacks.start_over();
        self.reports.forget_passes();
    }

    pub fn note_new_gate(&mut self, cluster: &mut Cluster) {
        self.note_edit(cluster);
        self.ledger.forgot_at = Some(cluster.now);
        for index in 0..cluster.stored.len() {
            self.ledger.entries[index].inherited = cluster.workloads[index].content;
            self.excuse_hidden(cluster, index);
        }
    }

    /// It excuses nothing, once there is a record.
    pub fn note_overwritten_status(&mut self, cluster: &mut Cluster) {
        if cluster.gate.rollouts.is_empty() {
            self.note_new_gate(cluster);
        }
        self.reports.note_overwritten(cluster);
    }

    pub fn note_built_status(&mut self, cluster: &Cluster, status: &WaveGateStatus) {
        self.reports.note_built(cluster, status);
    }

    pub fn note_stored_status(&mut self, cluster: &Cluster) {
        self.reports.note_stored(cluster);
    }
}

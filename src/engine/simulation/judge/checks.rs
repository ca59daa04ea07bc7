//! A check runs only on a Healthy wave and only for a cause, and a verdict serves only what ran when it was made.

use std::collections::BTreeMap;

use super::deletion::may_be_leaving;
use super::ledger::{LAG, Ledger, Verdict, heeded_at, require};
use super::tolerance::may_have_failed;
use crate::engine::simulation::clock::{Millis, START, millis};
use crate::engine::simulation::cluster::Cluster;
use crate::engine::simulation::edges::has;

/// No history has this many causes for one check within [`LAG`].
const MOST_JOBS_AT_ONCE: usize = 20;

#[derive(Default)]
pub struct Checks {
    /// For each check, when its newest good sample was taken, or its newest good Job was made.
    proven_at: BTreeMap<String, Millis>,
    /// For each check, when each of its Jobs was made.
    made_at: BTreeMap<String, Vec<Millis>>,
    /// When a skip last stood. What it let through is never checked.
    pub skipped_at: Option<Millis>,
    /// When an Application last came, was leaving and might come back, or went and took what was known of it along.
    pub reshaped_at: Option<Millis>,
    /// When a rollback last held anything. The checks that it cut short run when the hold ends.
    pub held_at: Option<Millis>,
}

impl Checks {
    pub fn note_proof(&mut self, check: &str, at: Millis) {
        self.proven_at.entry(check.to_owned()).and_modify(|newest| *newest = at.max(*newest)).or_insert(at);
    }

    /// The syncs of ours that still stand and that the wave cannot have done without, each with when it was applied.
    fn changes(&self, cluster: &Cluster, ledger: &Ledger, wave: usize) -> Vec<(usize, Millis)> {
        let counts = |it: &usize| {
            !ledger.entries[*it].synced.is_empty()
                && !may_have_failed(cluster, ledger, *it)
                && !may_be_leaving(cluster, *it)
        };
        let all = cluster.checked_by(wave).filter(|_| ledger.skipped.is_empty()).filter(counts);
        let all = all.filter_map(|it| Some((it, ledger.entries[it].changed_at?)));
        let since = self.skipped_at.max(Some(ledger.upset_at));
        all.filter(|(it, at)| ledger.entries[*it].started_at.min(Some(*at)) > since).collect()
    }

    pub fn check_passed(&self, cluster: &Cluster, ledger: &Ledger, wave: usize) -> Verdict {
        for check in &cluster.gate.pacing[wave].checks {
            let name = format!("{}/{}", cluster.gate.object.spec.waves[wave].name, check.name);
            for (index, changed_at) in self.changes(cluster, ledger, wave) {
                let is_proven = self.proven_at.get(&name).is_some_and(|at| *at >= changed_at);
                require!(is_proven, "verdict: {name} has not passed on what {} runs", cluster.name(index));
            }
        }
        Ok(())
    }

    /// For the start of a sync.
    pub fn check_below(&self, cluster: &Cluster, ledger: &Ledger, index: usize) -> Verdict {
        let wave = cluster.gate.waves[index].filter(|_| cluster.gate.pacing.iter().any(|it| !it.checks.is_empty()));
        let mut before = wave.into_iter().flat_map(|wave| cluster.gate.waves_before(wave));
        before.try_for_each(|wave| self.check_passed(cluster, ledger, wave))
    }

    pub fn check_due(&self, cluster: &Cluster, ledger: &Ledger, wave: usize, check: &str) -> Verdict {
        let mut written = cluster.gate.pacing[wave].checks.iter().filter(|it| check.ends_with(&it.name));
        let delay = written.find_map(|it| it.prometheus.as_ref()?.delay.as_ref()?.parse().ok());
        let delay = delay.map_or(0, |delay| delay.as_millis() as Millis);
        for (index, changed_at) in self.changes(cluster, ledger, wave) {
            let is_touched = ledger.entries[index].touched_at >= Some(changed_at);
            let ready_at = cluster.workloads[index].ready_at.map(|at| at.max(changed_at));
            let is_due = is_touched || ready_at.is_some_and(|at| at + delay <= cluster.now);
            require!(is_due, "earlyCheck: {check} runs before {} is due", cluster.name(index));
        }
        Ok(())
    }

    pub fn check_cause(&mut self, cluster: &Cluster, ledger: &Ledger, wave: usize, check: &str) -> Verdict {
        let moved_at = |it: usize| {
            let (entry, sync) = (&ledger.entries[it], cluster.sync_of(it));
            let left_at = cluster.stored[it].as_ref().and_then(|stored| stored.gone_at.map(|_| stored.deleted_at));
            [
                left_at,
                entry.started_at,
                entry.applied_at,
                entry.touched_at,
                entry.failing_at.filter(|_| cluster.gate.pacing_of(it).max_failures > 0),
                sync.and_then(|it| it.finished_at.or(it.started_at)),
            ]
        };
        let checked = cluster.gate.at_or_below(wave, |it| cluster.gate.edges.below[it]);
        // An owner with no children in later waves is an Application like any other, which a wave may observe.
        let may_count = |it: &usize| {
            has(checked, *it)
                || cluster
                    .scenario
                    .children(*it)
                    .all(|child| !cluster.scenario.is_workload(child) || has(checked, child))
                    && cluster.gate.waves[*it].is_none()
        };
        let moves = (0..cluster.stored.len()).filter(may_count).flat_map(moved_at);
        let edited_at = Some(ledger.upset_at).filter(|at| *at > START);
        // A sync that was recorded and never sent is a cause too. A revert, an error or a skip can keep it from ever going out.
        let withdrawn_at = cluster.git.has_gone_back.then_some(cluster.hindered_until);
        let tasks = cluster.gate.rollouts.values().flat_map(|object| &object.spec.tasks);
        let tasks =
            tasks.filter(|task| cluster.snapshots.index_of(&task.application).is_some_and(|it| has(checked, it)));
        let recorded_at = tasks.filter_map(|task| Some(millis(task.started_at.as_ref()?.0))).max();
        let others = [ledger.retried_at, edited_at, self.reshaped_at, self.held_at, withdrawn_at, recorded_at];
        let cause = moves.chain(others).flatten().max();
        let made_at = self.made_at.entry(check.to_owned()).or_default();
        let before = made_at.last().copied();
        made_at.push(cluster.now);
        let is_flood = made_at.iter().nth_back(MOST_JOBS_AT_ONCE).is_some_and(|at| at + LAG > cluster.now);
        require!(!is_flood, "repeatedJob: {check} makes Job after Job");
        let is_new = cause.is_some_and(|at| Some(heeded_at(cluster, at)) >= before);
        require!(is_new || !ledger.skipped.is_empty(), "repeatedJob: {check} runs although nothing has changed");
        Ok(())
    }
}

//! Runs each trial while its wave is Healthy, and holds the wave until the trial is over.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::trials::{self, Beneath, has_failed};
use super::verdicts::{judge_job, judge_sample};
use crate::api::{CheckPhase, CheckProgress, CheckStatus, EventReason, Trial};
use crate::engine::graph::BatchId;
use crate::engine::layout::{CheckRule, Method};
use crate::engine::note::Note;
use crate::engine::record::Record;
use crate::engine::standing::{BatchStanding, CheckHold, Obstacle, Standing};
use crate::engine::time::{after, seconds_after};
use crate::engine::view::View;
use crate::model::{Answer, Digest, JobOrder, Subject};

/// How often in a row a trial gives way to a newer change.
const RESTARTS: i32 = 3;
const JOB_INTERVAL: SignedDuration = SignedDuration::from_secs(2);
const MOST_REVISIONS: usize = 20;

pub fn run(view: &View<'_>, record: &mut Record, standing: &mut Standing, notes: &mut Vec<Note>) {
    let Some(beneath) = trials::follow(view, record, standing) else { return };
    // A wave's turn depends on the checks below it, so the holds are reckoned as the trials are run.
    view.graph.flow_up(|id, (is_held, is_soaking): (bool, bool)| {
        let wave = view.graph.wave_of_batch(id);
        if id != view.graph.batch_of_wave(wave) {
            let batch = &standing.batches[id];
            let counts = !batch.is_skipped && !batch.is_tolerated;
            return (is_held || counts && !batch.is_healthy(), is_soaking || counts && !batch.passes());
        }
        let batch = &mut standing.batches[id];
        if !view.graph.pacing(id).checks.is_empty() && !batch.is_held {
            let is_ready = !is_held && batch.is_healthy() && !batch.is_skipped;
            let is_soaking = is_soaking || batch.obstacle.is_some();
            Wave { view, id, is_ready, is_soaking, beneath: beneath[id] }.run(record, batch, notes);
        }
        (is_held || !batch.is_skipped && (is_soaking || !batch.passes()), false)
    });
}

/// The Jobs that a verdict rests on or is expected from, as namespace/name. Any other of the gate's is stopped.
pub fn jobs_in_use(view: &View<'_>, record: &Record, standing: &Standing) -> BTreeSet<String> {
    let in_use = trials::checked(view).flat_map(|id| {
        let (trial, batch) = (record.clocks[id].trial.as_deref(), &standing.batches[id]);
        let goes_on = !batch.is_held && !batch.is_skipped && trial.is_some_and(|it| !it.over && !has_failed(it));
        let all = trial.into_iter().flat_map(|trial| &trial.checks).map(|check| &check.status);
        all.filter(move |it| goes_on || it.phase == CheckPhase::Passed).filter_map(|it| it.job.clone())
    });
    in_use.collect()
}

struct Wave<'a> {
    view: &'a View<'a>,
    id: BatchId,
    /// It is Healthy, and all below it passes.
    is_ready: bool,
    is_soaking: bool,
    beneath: Beneath,
}

impl Wave<'_> {
    fn rules(&self) -> &[CheckRule] {
        &self.view.graph.pacing(self.id).checks
    }

    fn run(&self, record: &mut Record, batch: &mut BatchStanding, notes: &mut Vec<Note>) {
        let Some(mut trial) = record.clocks[self.id].trial.take_if(|trial| !trial.over) else {
            if let Some(hold) = self.is_ready.then(|| self.find_invalid()).flatten() {
                batch.obstacle = Some(Obstacle::Check(Box::new(hold)));
            }
            return;
        };
        self.align(&mut trial);
        if self.is_ready && !has_failed(&trial) {
            self.advance(record, &mut trial, notes);
            if has_failed(&trial) {
                // What it was about may have gone while it ran, which the next step finds out.
                self.view.wake_at(self.view.now);
            }
        }
        trial.over = self.is_ready && trial.checks.iter().all(|check| check.status.phase == CheckPhase::Passed);
        // A failure says nothing about a change that is about to go out.
        let has_fix = || self.view.graph.apps_of(self.id).any(|app| record.pending(app).is_some());
        if batch.is_healthy() || has_failed(&trial) && !has_fix() {
            let soak = batch.obstacle.take();
            batch.obstacle = self.hold(&trial, soak.as_ref()).map(|hold| Obstacle::Check(Box::new(hold))).or(soak);
        }
        batch.has_work |= !trial.over;
        batch.is_under_trial = self.is_ready && !trial.over;
        record.clocks[self.id].trial = Some(trial);
    }

    /// A check that was added or edited starts from nothing.
    fn align(&self, trial: &mut Trial) {
        let mut before = std::mem::take(&mut trial.checks);
        for rule in self.rules() {
            let (spec, status) =
                (rule.digest.to_string(), CheckStatus { name: rule.name.clone(), ..CheckStatus::default() });
            let known = before.iter().position(|check| check.spec == spec).map(|at| before.swap_remove(at));
            trial.checks.push(known.unwrap_or(CheckProgress { status, spec, ..CheckProgress::default() }));
        }
    }

    fn advance(&self, record: &mut Record, trial: &mut Trial, notes: &mut Vec<Note>) {
        if trial.began_at.is_none() {
            // Argo CD's times have whole seconds, so a further sync within that second would not show as a new one.
            let (now, deployed_at) = (self.view.now, self.beneath.deployed_at);
            let next_second = deployed_at.map(|at| seconds_after(at.min(now), 1));
            (trial.began_at, trial.deployed_at) = (next_second.max(Some(now)), deployed_at);
            trial.applications = Some(trials::applications(self.view, self.id));
        }
        let (began_at, deployed_at) = (trial.began_at.unwrap_or(self.view.now), format!("{:?}", trial.deployed_at));
        for (rule, check) in self.rules().iter().zip(&mut trial.checks) {
            if !check.status.phase.is_verdict() {
                let key = Digest::of([&trial.token, &deployed_at, &check.spec]);
                self.advance_check(record, rule, check, key, began_at);
                notes.extend(self.note_verdict(record, &mut check.status));
            }
        }
    }

    fn advance_check(
        &self,
        record: &Record,
        rule: &CheckRule,
        check: &mut CheckProgress,
        key: Digest,
        began_at: Timestamp,
    ) {
        let (view, probes) = (self.view, &self.view.observed.probes);
        let answer = probes.take_answer(key);
        let (first_at, interval) = match &rule.method {
            Method::Sampling(sampling) => {
                let (first_at, needed) =
                    (after(began_at, sampling.delay), sampling.samples_needed(view.graph.pacing(self.id).soak));
                answer.into_iter().for_each(|answer| judge_sample(sampling, answer, check));
                match check.status.phase {
                    CheckPhase::Waiting => check.status.message = format!("its first sample is due at {first_at:.0}"),
                    CheckPhase::Running if check.within_bounds && check.samples >= needed && !self.is_soaking => {
                        check.status.phase = CheckPhase::Passed;
                    }
                    _ => {}
                }
                (first_at, sampling.interval)
            }
            Method::Job(job) => {
                let namespace = job.namespace.as_deref().unwrap_or(&view.rules.gate.namespace);
                check.status.job = Some(format!("{namespace}/{}", job_name(rule, key)));
                judge_job(answer, &mut check.status);
                (began_at, JOB_INTERVAL)
            }
        };
        let is_due = || view.has_come(check.asked_at.map_or(first_at, |at| after(at, interval)));
        if !check.status.phase.is_verdict() && is_due() && probes.ask(key, || self.subject(rule, Some((record, key)))) {
            check.asked_at = Some(view.now);
        }
    }

    /// Without a run, it only asks whether the check could run.
    fn subject(&self, rule: &CheckRule, run: Option<(&Record, Digest)>) -> Subject {
        match &rule.method {
            Method::Sampling(sampling) => {
                Subject::Query { source: sampling.source.clone(), query: run.map(|_| sampling.query.clone()) }
            }
            Method::Job(job) => Subject::Job {
                namespace: job.namespace.clone().unwrap_or_else(|| self.view.rules.gate.namespace.to_string()),
                cron_job: job.cron_job.clone(),
                order: run.map(|(record, key)| JobOrder {
                    name: job_name(rule, key),
                    wave: self.view.graph.wave(self.view.graph.wave_of_batch(self.id)).name.clone(),
                    revisions: self.revisions(record),
                }),
            },
        }
    }

    /// Those that the rollout has brought to the wave and below it, or else those that run there.
    fn revisions(&self, record: &Record) -> String {
        let graph = self.view.graph;
        let below = graph.at_or_below(&graph.per_batch(|batch| batch == self.id));
        let apps = graph.apps().filter(|app| graph.is_in(*app, &below));
        let tasks = apps.clone().filter_map(|app| record.task_out(app));
        let mut all: BTreeSet<&str> = tasks.flat_map(|task| task.revision.split(',')).collect();
        if all.is_empty() {
            let targets = apps.filter_map(|app| self.view.app(app).target());
            all.extend(targets.flat_map(|target| &target.revisions).map(|revision| &*revision.value));
        }
        all.into_iter().take(MOST_REVISIONS).collect::<Vec<_>>().join(",")
    }

    fn note_verdict(&self, record: &mut Record, status: &mut CheckStatus) -> Option<Note> {
        let (reason, word) = match status.phase {
            CheckPhase::Passed => (EventReason::CheckPassed, "passed"),
            CheckPhase::Failed => (EventReason::CheckFailed, "failed"),
            _ => return None,
        };
        status.decided_at = Some(self.view.now);
        let wave = &self.view.graph.wave(self.view.graph.wave_of_batch(self.id)).name;
        let number = self.beneath.rollout.unwrap_or(record.newest);
        record.rollout_mut(number).into_iter().for_each(|rollout| rollout.note_verdict(wave, status));
        let message = format!("check {:?} of wave {wave:?} {word}: {}", status.name, status.message);
        Some(Note::new(reason, message).in_wave(wave))
    }

    /// None where only the soak is left to wait for.
    fn hold(&self, trial: &Trial, soak: Option<&Obstacle>) -> Option<CheckHold> {
        use CheckPhase::{Failed, Invalid, Running, Unanswered, Waiting};
        let all = || trial.checks.iter().map(|check| &check.status);
        let awaits_job = all().any(|it| it.job.is_some() && !it.phase.is_verdict());
        let worst = [Failed, Invalid, Unanswered, Running, Waiting].into_iter();
        let status = worst.filter_map(|phase| all().find(|status| status.phase == phase)).next()?.clone();
        let soak_runs_out = matches!(soak, Some(Obstacle::Soak { runs_out: true, .. }));
        Some(CheckHold { status, awaits_job, runs_out: trial.restarts >= RESTARTS || soak_runs_out })
    }

    /// A mistake should show when it is made, and not with the next release.
    fn find_invalid(&self) -> Option<CheckHold> {
        let invalid = self.rules().iter().filter_map(|rule| {
            let Answer::Invalid(why) = self.view.follow(rule.digest, 0, || self.subject(rule, None))? else {
                return None;
            };
            Some(CheckHold::invalid(&rule.name, why.to_string()))
        });
        invalid.collect::<Vec<_>>().into_iter().next()
    }
}

fn job_name(rule: &CheckRule, key: Digest) -> String {
    format!("{}-{key}", rule.name)
}

//! Prometheus and Jobs. A query or a CronJob is called `WAVE/CHECK`, and fails while a release with errors runs at or
//! below that wave.

use std::collections::BTreeSet;

use super::clock::{Millis, SECOND};
use super::cluster::Cluster;
use super::judge::Judge;
use super::objects::Job;
use super::story::say;
use crate::model::{Answer, Digest, JobOrder, Probe, Series, Subject, Values};

pub struct Reply {
    pub key: Digest,
    pub answer: Answer,
    pub comes_at: Millis,
}

pub fn ask(cluster: &mut Cluster, judge: &mut Judge, Probe { key, subject }: Probe) -> Reply {
    let answer = match subject {
        _ if let Some(answer) = &cluster.answer => answer.clone(),
        _ if cluster.chance(cluster.odds.failed_write) => Answer::Unknown("it cannot be reached".into()),
        Subject::Query { query: Some(check), .. } => sample(cluster, judge, &check),
        Subject::Job { cron_job, order: Some(order), .. } => find_or_make(cluster, judge, &cron_job, order),
        _ => Answer::Yes,
    };
    let delay = if cluster.chance(cluster.odds.slowness / 4) { 9 * SECOND } else { 0 };
    Reply { key, answer, comes_at: cluster.soon() + delay }
}

fn wave_of(cluster: &Cluster, check: &str) -> usize {
    cluster.gate.wave_named(check.split_once('/').unwrap().0).unwrap()
}

fn has_errors(cluster: &Cluster, wave: usize) -> bool {
    cluster.checked_by(wave).any(|it| cluster.has_errors(it))
}

fn sample(cluster: &mut Cluster, judge: &mut Judge, check: &str) -> Answer {
    let wave = wave_of(cluster, check);
    judge.check_sample(cluster, wave, check);
    let has_errors = has_errors(cluster, wave);
    say!(cluster, "    {check} is sampled{}", if has_errors { ", out of bounds" } else { "" });
    if !has_errors {
        judge.note_proof(check, cluster.now);
    }
    let series = Series { labels: "".into(), value: f64::from(u8::from(has_errors)) };
    Answer::Values(Values { lowest: series.clone(), highest: series, count: 1, doubt: None })
}

fn find_or_make(
    cluster: &mut Cluster,
    judge: &mut Judge,
    check: &str,
    JobOrder { name, revisions, .. }: JobOrder,
) -> Answer {
    match cluster.jobs.iter().find(|job| job.name == name && !job.is_deleted) {
        Some(job) if job.ends_at > cluster.now => Answer::Running,
        Some(job) if job.succeeds => {
            judge.note_proof(check, job.made_at);
            Answer::Yes
        }
        Some(_) => Answer::No("BackoffLimitExceeded".into()),
        None => {
            let wave = wave_of(cluster, check);
            judge.check_job(cluster, wave, check);
            let (made_at, succeeds) = (cluster.now, !has_errors(cluster, wave));
            say!(cluster, "    Job {name} of {check} is made{}", if succeeds { "" } else { ", and will fail" });
            let ends_at = made_at + cluster.rng.u64(SECOND..15 * SECOND);
            cluster.jobs.push(Job { name, revisions, made_at, ends_at, succeeds, is_deleted: false });
            Answer::Running
        }
    }
}

/// A Job that has failed stays.
pub fn delete_unused(cluster: &mut Cluster, in_use: &BTreeSet<String>) {
    for job in cluster.jobs.iter_mut().filter(|job| !job.is_deleted && (job.succeeds || job.ends_at > cluster.now)) {
        job.is_deleted = !in_use.contains(&format!("argocd/{}", job.name));
    }
}

//! `wait`: blocks a pipeline until the gate has rolled out what Git holds now.

mod git;
mod laps;
mod obstacle;
mod part;
mod progress;
mod refreshes;
mod revision;
#[cfg(test)]
mod tests;
mod tolerance;
mod view;
mod waiter;

use std::time::Duration;

use clap::Args;
use futures::future::join_all;
use jiff::Timestamp;
use serde::Serialize;
use tokio::time::Instant;

use self::part::Wanted;
use self::waiter::{Step, Verdict, Waiter};
use super::client::{Cluster, Resource};
use super::failure::{Exit, Failure, Refusal, Result};
use super::mirror::Mirror;
use super::options::{self, Connection, Named};
use super::output::{self, Format, count, some_of};
use crate::cli::terminal;
use crate::model::{GateKey, Verb, short_revisions};

/// Between two lines of progress.
const PACE: Duration = Duration::from_secs(1);
/// Some pipelines end a job that is silent for long.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Arguments {
    /// The gate
    gate: Named,
    /// Wait only for this Application, as NAME or NAMESPACE/NAME, and what it depends on; may be repeated
    #[arg(long = "app", value_name = "APP")]
    applications: Vec<Named>,
    /// Wait only for this wave, and what it depends on; may be repeated
    #[arg(long = "wave", value_name = "WAVE", allow_hyphen_values = true, value_parser = options::text)]
    waves: Vec<String>,
    /// Also require this commit, of 7 digits or more, or this chart version. A later commit that contains it counts
    #[arg(long, value_name = "SHA", value_parser = options::text)]
    revision: Option<String>,
    /// How long to wait; 0 is no limit
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = options::duration)]
    timeout: Duration,
    /// Only read, and leave it to Argo CD to notice the commit
    #[arg(long, requires = "revision")]
    no_refresh: bool,
    /// The format of the result. Progress goes to standard error
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Serialize, Clone, Copy, Debug)]
enum Ending {
    Done,
    Failed,
    TimedOut,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    gate: String,
    result: Ending,
    message: String,
    revision: Option<String>,
    /// The later revision that the Applications follow.
    overtaken_by: Option<String>,
    /// The members that it did not wait for, as their waves go on without them.
    tolerated: Vec<String>,
    seconds: u64,
    /// What could not be checked.
    warnings: Vec<String>,
}

/// The loop around a [`Waiter`]: it does what that asks for, and tells how things stand.
struct Watch<'a> {
    cluster: &'a Cluster,
    key: &'a GateKey,
    waiter: Waiter,
    began: Instant,
    cause: String,
    told: Option<(String, Instant)>,
    warnings: Vec<String>,
}

impl Arguments {
    pub async fn run(self) -> Result<Exit> {
        let cluster = Cluster::connect(self.connection).await?;
        let key = cluster.gate_key(&self.gate)?;
        let wanted = Wanted { applications: self.applications, waves: self.waves };
        let part = (!wanted.is_whole()).then(|| wanted.describe());
        let mut watch = Watch {
            cluster: &cluster,
            key: &key,
            waiter: Waiter::new(wanted, self.revision.clone(), !self.no_refresh),
            began: Instant::now(),
            cause: "the cluster has yet to answer".to_owned(),
            told: None,
            warnings: Vec::new(),
        };
        let result = tokio::time::timeout(self.timeout, watch.until_verdict()).await.unwrap_or(Ok(Ending::TimedOut))?;

        let overtaken_by = watch.waiter.overtaken_by();
        let revision = self.revision.as_deref().map(short_revisions);
        let tolerated: Vec<String> = watch.waiter.tolerated.iter().map(ToString::to_string).collect();
        let subject = part.as_ref().map_or_else(|| key.to_string(), |part| format!("{part} in {key}"));
        let message = match result {
            Ending::Done => {
                format!("{key} has rolled out {}", success(revision, overtaken_by.as_deref(), part, &tolerated))
            }
            Ending::Failed => format!("{subject} has failed: {}", watch.cause),
            Ending::TimedOut => format!("timed out after {:?} waiting for {subject}: {}", self.timeout, watch.cause),
        };
        let (gate, seconds, warnings) = (key.to_string(), watch.began.elapsed().as_secs(), watch.warnings);
        let report =
            Report { gate, result, message, revision: self.revision, overtaken_by, tolerated, seconds, warnings };
        let text = || match result {
            Ending::Done if report.warnings.is_empty() => terminal::plain(&report.message) + "\n",
            Ending::Done => {
                let caveat = count(report.warnings.len(), "warning");
                format!("{}, as far as could be checked ({caveat})\n", terminal::plain(&report.message))
            }
            Ending::Failed | Ending::TimedOut => String::new(),
        };
        terminal::print(&self.output.render(&report, text)?)?;
        let advice = format!("{}. See `{}`", report.message, cluster.shell.on_gate("status", &key, &[]));
        match result {
            Ending::Done => Ok(Exit::Done),
            Ending::Failed => Err(Failure::ending(Exit::Failed, advice)),
            Ending::TimedOut => Err(Failure::ending(Exit::TimedOut, advice)),
        }
    }
}

/// What was rolled out, and how far.
fn success(revision: Option<String>, later: Option<&str>, part: Option<String>, tolerated: &[String]) -> String {
    let what = revision.unwrap_or_else(|| "what Git holds".to_owned());
    let later = later.map(|later| format!("which the later {} has overtaken", short_revisions(later)));
    let reach = part.map(|part| format!("as far as {part}"));
    let without =
        (!tolerated.is_empty()).then(|| format!("without {} (maxFailures)", some_of(tolerated, 3, tolerated.len())));
    [Some(what), later, reach, without].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

impl Watch<'_> {
    async fn until_verdict(&mut self) -> Result<Ending> {
        let mut mirror = Mirror::load(self.cluster, Resource::Gates, Some(&self.key.namespace)).await?;
        loop {
            let snapshot = &mirror.snapshot;
            let gate = snapshot.gate(self.key)?;
            let step = self.waiter.step(snapshot, gate, Timestamp::now());
            self.warn(&step.warnings);
            match &step.verdict {
                Verdict::Done => return Ok(Ending::Done),
                Verdict::Unable(cause) => return Err(Failure::new(cause)),
                Verdict::Failed(cause) => {
                    self.cause.clone_from(cause);
                    return Ok(Ending::Failed);
                }
                Verdict::Waiting(cause) => self.tell(gate.status.healthy_waves.as_deref(), cause),
            }
            self.carry_out(step).await?;
            while let Err(failure) = mirror.advance().await {
                self.waiter.lose_sight();
                self.tell(None, &failure.message);
            }
        }
    }

    async fn carry_out(&mut self, step: Step) -> Result<()> {
        let asked_at = Timestamp::now();
        let answers = join_all(step.refresh.iter().map(|due| self.cluster.ask(Verb::Refresh, &due.app))).await;
        for (due, answer) in step.refresh.iter().zip(answers) {
            match answer {
                Ok(Some(_)) => self.waiter.refreshes.asked(&due.app, asked_at),
                Ok(None) => {}
                Err(failure) if failure.kind != Refusal::Forbidden => self.tell(None, &failure.message),
                Err(_) if due.is_member => {
                    return Err(Failure::new(format!(
                        "you may not refresh {}; ask for the right to patch Applications, or give --revision \
                         with --no-refresh",
                        due.app.key
                    )));
                }
                Err(_) => {
                    self.waiter.refreshes.excuse(&due.app.key);
                    self.warn(&[format!("you may not refresh {}, so it may not have seen the commit", due.app.key)]);
                }
            }
        }
        if let Some((wanted, candidates)) = step.ask_git {
            let later = tokio::task::spawn_blocking(move || git::descendant(&wanted, candidates)).await;
            later.ok().flatten().into_iter().for_each(|later| self.waiter.learn_descendant(later));
        }
        Ok(())
    }

    fn warn(&mut self, warnings: &[String]) {
        for warning in warnings {
            if !self.warnings.contains(warning) {
                output::warn(warning);
                self.warnings.push(warning.clone());
            }
        }
    }

    fn tell(&mut self, healthy_waves: Option<&str>, cause: &str) {
        cause.clone_into(&mut self.cause);
        let line = format!("{} waves Healthy  {cause}", healthy_waves.unwrap_or("?"));
        let is_due =
            |(last, at): &(String, Instant)| at.elapsed() >= if *last == line { LONGEST_SILENCE } else { PACE };
        if self.told.as_ref().is_none_or(is_due) {
            output::remark(format!("{:>4}s  {line}", self.began.elapsed().as_secs()));
            self.told = Some((line, Instant::now()));
        }
    }
}

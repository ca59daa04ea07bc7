//! `approve`, `skip` and `retry`: an annotation on the gate, and the controller's answer in its status.

use clap::Args;
use jiff::Timestamp;
use serde_json::json;

use super::steps::{ANSWER, confirm, end_dry_run};
use crate::api::{ApprovalStatus, Handled, WavePhase, WaveRequest, WaveStatus, keys};
use crate::cli::cluster::client::{Cluster, poll};
use crate::cli::cluster::failure::{Exit, Failure, Result};
use crate::cli::cluster::options::{Connection, Named};
use crate::cli::cluster::output::{Page, cell, count, say, some_of};
use crate::cli::cluster::snapshot::{Gate, GateState};
use crate::model::{GateKey, short_revisions};

#[derive(Args)]
pub struct Approve {
    #[command(flatten)]
    subject: Subject,
    /// Approve only if the wave's changes still have this token, which status and --dry-run show
    #[arg(long)]
    token: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct Skip {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
struct Subject {
    /// The gate
    gate: Named,
    /// The wave's name
    #[arg(allow_hyphen_values = true)]
    wave: String,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Args)]
pub struct Retry {
    /// The gate
    gate: Named,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

fn find_wave<'a>(gate: &'a Gate, name: &str) -> Result<&'a WaveStatus> {
    gate.wave(name).ok_or_else(|| {
        let names = some_of(gate.status.waves.iter().map(|wave| &wave.name), 10, gate.status.waves.len());
        let hint = gate.staleness().unwrap_or_else(|| format!("it has these: {names}"));
        Failure::new(format!("{} has no wave {name:?}; {hint}", gate.key))
    })
}

/// Sets the annotation. Unless that is a dry run, returns the gate once the controller has acted on it.
async fn send(
    cluster: &Cluster,
    gate: &GateKey,
    (annotation, value): (&str, String),
    record: fn(&Handled) -> &Option<String>,
    dry_run: bool,
) -> Result<Option<Gate>> {
    cluster.patch_gate(gate, &json!({"metadata": {"annotations": {annotation: value}}}), dry_run).await?;
    if dry_run {
        return Ok(None);
    }
    let expected = Some(Handled::record_of(&value));
    let is_handled = |gate: &Gate| *record(&gate.status.handled) == expected;
    let answer = poll(ANSWER, async || Ok(Some(cluster.gate(gate).await?).filter(is_handled))).await?;
    let silence = || {
        let status = cluster.shell.on_gate("status", gate, &[]);
        let message =
            format!("no controller answered in {ANSWER:?}; the request stands until one does. See `{status}`");
        Failure::ending(Exit::TimedOut, message)
    };
    answer.map(Some).ok_or_else(silence)
}

fn rejected(cluster: &Cluster, gate: &GateKey, what: &str) -> Failure {
    let events = cluster.shell.kubectl(&["events", &format!("--for=wavegate/{}", gate.name), "-n", &gate.namespace]);
    Failure::ending(Exit::Failed, format!("{what}. See `{events}`"))
}

fn show_targets(gate: &GateKey, wave: &str, approval: &ApprovalStatus) -> Page {
    let mut page = Page::default();
    page.line(format!("The wave {wave} of {gate} waits to sync these changes (token {}):", approval.token));
    page.header(&["APPLICATION", "REVISION"]);
    for target in &approval.targets {
        page.row([cell(&target.application), cell(&target.revision)]);
    }
    if let Some(more) = approval.more_targets {
        page.line(format!("and {more} more, which `status --all` lists"));
    }
    page
}

impl Approve {
    pub async fn run(self) -> Result<Exit> {
        let Subject { gate, wave, yes, dry_run } = self.subject;
        let cluster = Cluster::connect(self.connection).await?;
        let key = cluster.gate_key(&gate)?;
        let gate = cluster.gate(&key).await?;
        let found = find_wave(&gate, &wave)?;
        let Some(approval) = &found.approval else {
            let cause =
                gate.cause().map(|(_, message)| format!("; the gate is not Ready: {message}")).unwrap_or_default();
            return Err(Failure::new(format!(
                "the wave {wave} has nothing to approve, and is {:?}{cause}",
                found.phase
            )));
        };
        if self.token.is_some_and(|token| token != approval.token) {
            let message = format!("the changes in the wave {wave} are no longer those of that token; review them anew");
            return Err(Failure::ending(Exit::Failed, message));
        }
        if let Some(by) = &approval.approved_by {
            say(format!("The changes in the wave {wave} of {key} are already approved, by {by}."))?;
            return Ok(Exit::Done);
        }

        show_targets(&key, &wave, approval).print()?;
        confirm("Approve them?", yes || dry_run)?;
        let request = WaveRequest { wave, token: approval.token.clone(), by: cluster.user().await? };
        let annotation = (keys::APPROVE, request.to_string());
        let Some(gate) = send(&cluster, &key, annotation, |it| &it.approve, dry_run).await? else {
            return end_dry_run();
        };
        match gate.wave(&request.wave).and_then(|wave| wave.approval.as_ref()) {
            Some(now) if now.token == request.token && now.approved_by.is_some() => {
                say(format!("Approved{}.", request.by.map(|by| format!(" by {by}")).unwrap_or_default()))?;
            }
            Some(_) => {
                let what = "the approval was not accepted: the wave's changes are no longer those shown; approve anew";
                return Err(rejected(&cluster, &key, what));
            }
            None => say("The controller has seen the approval, and the wave no longer waits for one.")?,
        }
        Ok(Exit::Done)
    }
}

impl Skip {
    pub async fn run(self) -> Result<Exit> {
        let Subject { gate, wave, yes, dry_run } = self.subject;
        let cluster = Cluster::connect(self.connection).await?;
        let key = cluster.gate_key(&gate)?;
        let gate = cluster.gate(&key).await?;
        let found = find_wave(&gate, &wave)?;
        let Some(rollout) = &gate.status.rollout else {
            return Err(Failure::new(format!("{key} has no rollout under way, and a skip lasts for only one")));
        };
        if rollout.rollback.is_some() {
            let retry = cluster.shell.on_gate("retry", &key, &[]);
            return Err(Failure::new(format!(
                "the rollout was rolled back, and has no wave to skip; first run `{retry}`"
            )));
        }
        if rollout.skipped.contains(&wave) {
            say(format!("This rollout of {key} already skips the wave {wave}."))?;
            return Ok(Exit::Done);
        }

        let mut page = Page::default();
        let WaveStatus { phase, passing, applications, .. } = found;
        page.line(format!("The wave {wave} of {key} is {phase:?}, with {passing} of {applications} passing."));
        for blocker in found.blockers.iter().take(10) {
            let at = blocker
                .revision
                .as_deref()
                .map(|revision| format!(" at {}", short_revisions(revision)))
                .unwrap_or_default();
            page.line(format!("  {}{at}: {}", blocker.application, blocker.message));
        }
        found.message.iter().for_each(|message| page.line(format!("  {message}")));
        page.line("A skip starts nothing more in it, and lets the waves above sync without it, in this rollout.");
        page.print()?;
        confirm("Skip it?", yes || dry_run)?;

        let request = WaveRequest { wave, token: rollout.token.clone(), by: cluster.user().await? };
        let annotation = (keys::SKIP, request.to_string());
        let Some(gate) = send(&cluster, &key, annotation, |it| &it.skip, dry_run).await? else { return end_dry_run() };
        let is_waiting = gate.wave(&request.wave).is_some_and(|wave| wave.phase != WavePhase::Healthy);
        match &gate.status.rollout {
            Some(rollout) if rollout.skipped.contains(&request.wave) => say("Skipped.")?,
            Some(_) if is_waiting => {
                return Err(rejected(&cluster, &key, "the rollout that is now under way does not skip the wave"));
            }
            _ => say("The controller has seen the skip, and the wave no longer holds a rollout.")?,
        }
        Ok(Exit::Done)
    }
}

/// What a retry would undo or try again.
fn effects(gate: &Gate) -> Vec<String> {
    let status = &gate.status;
    let failed = status.failed_syncs.iter().map(|it| format!("syncs {} again, after: {}", it.application, it.message));
    let held = status.manual_syncs.iter().filter(|sync| sync.holds.is_some());
    let undone = held.map(|sync| format!("undoes the manual sync of {}", sync.application));
    let rollback = status.rollout.iter().filter_map(|rollout| rollout.rollback.as_ref());
    let redone = rollback.map(|it| format!("rolls out again what was rolled back when the wave {} failed", it.wave));
    let timed = status.waves.iter().filter(|wave| wave.released_at.is_some() && wave.phase != WavePhase::Healthy);
    let restarted = timed.map(|wave| format!("restarts the clock of the wave {}", wave.name));
    redone.chain(undone).chain(failed).chain(restarted).collect()
}

impl Retry {
    pub async fn run(self) -> Result<Exit> {
        const MOST: usize = 10;
        let cluster = Cluster::connect(self.connection).await?;
        let key = cluster.gate_key(&self.gate)?;
        let gate = cluster.gate(&key).await?;
        let effects = effects(&gate);
        if effects.is_empty() && gate.state() == GateState::Ready && gate.staleness().is_none() {
            say(format!("{key} is Ready, and has nothing to retry."))?;
            return Ok(Exit::Done);
        }
        say(format!("A retry of {key} starts a new rollout{}", if effects.is_empty() { "." } else { ", which:" }))?;
        effects.iter().take(MOST).try_for_each(|effect| say(format!("  {effect}")))?;
        if effects.len() > MOST {
            say(format!("  and does {} more", count(effects.len() - MOST, "such thing")))?;
        }

        let by = cluster.user().await?.map(|by| format!(" by {by}")).unwrap_or_default();
        let annotation = (keys::RETRY, format!("{:.3}{by}", Timestamp::now()));
        let Some(gate) = send(&cluster, &key, annotation, |it| &it.retry, self.dry_run).await? else {
            return end_dry_run();
        };
        say(match gate.state() {
            GateState::Suspended => "Accepted, but the gate is suspended: nothing starts until it is resumed.",
            _ => "Accepted.",
        })?;
        Ok(Exit::Done)
    }
}

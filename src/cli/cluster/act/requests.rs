//! `approve` and `retry`.

use clap::Args;
use jiff::Timestamp;

use super::annotation::{find_wave, rejected, send};
use super::diff::show_diffs;
use super::steps::confirm;
use super::voice::{Terminal, Voice};
use crate::api::{ApprovalStatus, ApprovalTarget, WavePhase, WaveRequest, keys};
use crate::cli::cluster::client::Cluster;
use crate::cli::cluster::failure::{Exit, Failure, Result};
use crate::cli::cluster::options::{Connection, Named};
use crate::cli::cluster::output::{Page, cell, count};
use crate::cli::cluster::snapshot::{Gate, GateState};
use crate::model::GateKey;

#[derive(Args)]
pub struct Approve {
    #[command(flatten)]
    subject: Subject,
    /// Approve only if the wave's changes still have this token, which status and --dry-run show
    #[arg(long)]
    token: Option<String>,
    /// Do not show the diff, which comes from the argocd command where that is logged in
    #[arg(long)]
    no_diff: bool,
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

/// The line above the list of an approval's targets.
pub fn describe_approval(gate: &GateKey, wave: &str, approval: &ApprovalStatus) -> String {
    let deletes = approval.targets.iter().any(|target| target.revision == ApprovalTarget::DELETED);
    let what = if deletes { "delete these Applications, with all their resources" } else { "sync these changes" };
    format!("The wave {wave} of {gate} waits to {what} (token {}):", approval.token)
}

fn show_targets(gate: &GateKey, wave: &str, approval: &ApprovalStatus) -> Page {
    let mut page = Page::default();
    page.line(describe_approval(gate, wave, approval));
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
        let Some(approval) = awaited_approval(&cluster, &key, &wave, self.token.as_deref(), &mut Terminal).await?
        else {
            return Ok(Exit::Done);
        };
        show_targets(&key, &wave, &approval).print()?;
        if !self.no_diff {
            show_diffs(&cluster, &approval.targets).await?;
        }
        confirm("Approve them?", yes || dry_run)?;
        approve(&cluster, &key, (&wave, &approval), dry_run, &mut Terminal).await
    }
}

/// What the wave waits to have approved, unless someone has done that. It fails if that no longer has `token`.
pub async fn awaited_approval(
    cluster: &Cluster,
    key: &GateKey,
    wave: &str,
    token: Option<&str>,
    voice: &mut dyn Voice,
) -> Result<Option<ApprovalStatus>> {
    let gate = cluster.gate(key).await?;
    let found = find_wave(&gate, wave)?;
    let Some(approval) = &found.approval else {
        let cause = gate.cause().map(|(_, message)| format!("; the gate is not Ready: {message}")).unwrap_or_default();
        return Err(Failure::new(format!("the wave {wave} has nothing to approve, and is {:?}{cause}", found.phase)));
    };
    if token.is_some_and(|token| token != approval.token) {
        let message = format!("the changes in the wave {wave} are no longer those of that token; review them anew");
        return Err(Failure::ending(Exit::Failed, message));
    }
    if let Some(by) = &approval.approved_by {
        voice.say(format!("The changes in the wave {wave} of {key} are already approved, by {by}."))?;
        return Ok(None);
    }
    Ok(Some(approval.clone()))
}

pub async fn approve(
    cluster: &Cluster,
    key: &GateKey,
    (wave, approval): (&str, &ApprovalStatus),
    dry_run: bool,
    voice: &mut dyn Voice,
) -> Result<Exit> {
    let request = WaveRequest { wave: wave.to_owned(), token: approval.token.clone(), by: cluster.user().await? };
    let annotation = (keys::APPROVE, request.to_string());
    let Some(gate) = send(cluster, key, annotation, |it| &it.approve, dry_run).await? else {
        return voice.end_dry_run();
    };
    match gate.wave(wave).and_then(|wave| wave.approval.as_ref()) {
        Some(now) if now.token == request.token && now.approved_by.is_some() => {
            voice.say(format!("Approved{}.", request.by.map(|by| format!(" by {by}")).unwrap_or_default()))?;
        }
        Some(_) => {
            let what = "the approval was not accepted: the wave's changes are no longer those shown; approve anew";
            return Err(rejected(cluster, key, what));
        }
        None => voice.say("The controller has seen the approval, and the wave no longer waits for one.".to_owned())?,
    }
    Ok(Exit::Done)
}

/// What a retry would undo or try again.
fn effects(gate: &Gate) -> Vec<String> {
    let status = &gate.status;
    let failed = status.failed_syncs.iter().map(|it| format!("syncs {} again, after: {}", it.application, it.message));
    let held = status.manual_syncs.iter().filter(|sync| sync.holds.is_some());
    let undone = held.map(|sync| format!("undoes the manual sync of {}", sync.application));
    let rollback = gate.rollouts().filter_map(|rollout| rollout.rollback.as_ref());
    let redone = rollback.map(|it| format!("rolls out again what was rolled back when the wave {} failed", it.wave));
    let timed = status.waves.iter().filter(|wave| wave.released_at.is_some() && wave.phase != WavePhase::Healthy);
    let restarted = timed.map(|wave| format!("restarts the clock of the wave {}", wave.name));
    let is_listed = |name: &String| status.failed_syncs.iter().any(|it| it.application == *name);
    let tolerated = status.tolerated.iter().filter(|it| !is_listed(&it.application));
    let tolerated = tolerated.map(|it| format!("gives {} another chance, after: {}", it.application, it.message));
    let approved = status.waves.iter().filter(|wave| {
        wave.phase != WavePhase::Healthy && wave.approval.as_ref().is_some_and(|it| it.approved_by.is_some())
    });
    let voided = approved.map(|wave| format!("voids the approval of the wave {}", wave.name));
    redone.chain(undone).chain(voided).chain(failed).chain(tolerated).chain(restarted).collect()
}

impl Retry {
    pub async fn run(self) -> Result<Exit> {
        let cluster = Cluster::connect(self.connection).await?;
        retry(&cluster, &cluster.gate_key(&self.gate)?, self.dry_run, &mut Terminal).await
    }
}

pub async fn retry(cluster: &Cluster, key: &GateKey, dry_run: bool, voice: &mut dyn Voice) -> Result<Exit> {
    const MOST: usize = 10;
    let gate = cluster.gate(key).await?;
    let effects = effects(&gate);
    if effects.is_empty() && gate.state() == GateState::Ready && gate.staleness().is_none() {
        voice.say(format!("{key} is Ready, and has nothing to retry."))?;
        return Ok(Exit::Done);
    }
    voice.say(format!("A retry of {key} starts a new rollout{}", if effects.is_empty() { "." } else { ", which:" }))?;
    effects.iter().take(MOST).try_for_each(|effect| voice.say(format!("  {effect}")))?;
    if effects.len() > MOST {
        voice.say(format!("  and does {} more", count(effects.len() - MOST, "such thing")))?;
    }

    let by = cluster.user().await?.map(|by| format!(" by {by}")).unwrap_or_default();
    let annotation = (keys::RETRY, format!("{:.3}{by}", Timestamp::now()));
    let Some(gate) = send(cluster, key, annotation, |it| &it.retry, dry_run).await? else {
        return voice.end_dry_run();
    };
    let answer = match gate.state() {
        GateState::Suspended => "Accepted, but the gate is suspended: nothing starts until it is resumed.",
        _ => "Accepted.",
    };
    voice.say(answer.to_owned())?;
    Ok(Exit::Done)
}

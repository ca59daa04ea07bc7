//! `suspend` and `resume`. They edit one annotation, and keep the entries that others have put there.

use clap::Args;
use jiff::Timestamp;
use serde_json::json;

use super::steps::{ANSWER, describe_operation, terminate};
use super::voice::{Terminal, Voice};
use crate::api::{READY, Reason, Suspension, keys};
use crate::argocd::{REPLACE, SYNC_OPTIONS};
use crate::cli::cluster::client::{Cluster, Resource, poll};
use crate::cli::cluster::failure::{Exit, Failure, Refusal, Result};
use crate::cli::cluster::mirror::Mirror;
use crate::cli::cluster::options::{self, Connection, Named};
use crate::cli::cluster::output::{count, say, some_of};
use crate::cli::cluster::snapshot::{Gate, Scope, Snapshot, application_key};
use crate::model::{App, GateKey, Key};

const MOST_LINES: usize = 10;

#[derive(Args)]
pub struct Suspend {
    /// The gate
    gate: Named,
    /// Why, for whoever finds it suspended
    #[arg(long, value_name = "TEXT", value_parser = options::text)]
    reason: Option<String>,
    /// Suspend only this member; may be repeated
    #[arg(long = "app", value_name = "APP")]
    applications: Vec<Named>,
    /// Also end the syncs that WaveGate has running. They then count as failed
    #[arg(long)]
    terminate: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct Resume {
    /// The gate
    gate: Named,
    /// Resume this member, and not the gate; may be repeated
    #[arg(long = "app", value_name = "APP")]
    applications: Vec<Named>,
    /// Resume the gate and every member
    #[arg(long, conflicts_with = "applications")]
    all: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn describe_suspension(suspension: &Suspension) -> String {
    let what = match &suspension.applications[..] {
        [] => "the whole gate".to_owned(),
        names => some_of(names, MOST_LINES, names.len()),
    };
    let by = suspension.by.as_ref().map(|by| format!(", by {by}")).unwrap_or_default();
    let reason = suspension.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{what}{by}{reason}")
}

fn written(named: &Named) -> String {
    named.namespace.as_ref().map_or_else(|| named.name.clone(), |namespace| format!("{namespace}/{}", named.name))
}

/// Replaces the caller's own earlier entry for the same subject.
fn with(mut entries: Vec<Suspension>, new: &Suspension) -> Vec<Suspension> {
    entries.retain(|old| old.by.is_none() || (&old.by, &old.applications) != (&new.by, &new.applications));
    if !entries.contains(new) {
        entries.push(new.clone());
    }
    entries
}

/// Without these members, or with none named, without the entries for the whole gate.
fn without(mut entries: Vec<Suspension>, members: &[String]) -> Vec<Suspension> {
    let is_same = |a: &str, b: &str| application_key(a).is_called(b) || application_key(b).is_called(a);
    entries.retain_mut(|entry| {
        if entry.applications.is_empty() {
            return !members.is_empty();
        }
        entry.applications.retain(|name| !members.iter().any(|member| is_same(name, member)));
        // An entry that has lost its last name would stand for the whole gate.
        !entry.applications.is_empty()
    });
    entries
}

/// Returns the gate as it was, and its new entries.
async fn edit(
    cluster: &Cluster,
    key: &GateKey,
    dry_run: bool,
    change: impl Fn(Vec<Suspension>) -> Vec<Suspension>,
) -> Result<(Gate, Vec<Suspension>)> {
    let attempt = async || {
        let gate = cluster.gate(key).await?;
        let entries = change(gate.suspensions());
        let value = (!entries.is_empty()).then(|| json!(entries).to_string());
        let patch = json!({"metadata": {"resourceVersion": gate.version, "annotations": {keys::SUSPEND: value}}});
        match cluster.patch_gate(key, &patch, dry_run).await {
            Err(failure) if failure.kind == Refusal::Conflict => Ok(None),
            result => result.map(|()| Some((gate, entries))),
        }
    };
    poll(ANSWER, attempt).await?.ok_or_else(|| Failure::new(format!("{key} keeps changing; try again")))
}

async fn look(cluster: &Cluster, gate: &GateKey) -> Result<Snapshot> {
    Ok(Mirror::load(cluster, Resource::Gates, Some(&gate.namespace)).await?.snapshot)
}

/// A name with a typo would stop nothing, and seem to.
fn check_members(snapshot: &Snapshot, gate: &GateKey, names: &[String], voice: &mut dyn Voice) -> Result<()> {
    snapshot.gate(gate)?;
    for name in names {
        if snapshot.catalog.members_of(gate).any(|member| member.key.is_called(name)) {
            continue;
        }
        if snapshot.application_scope == Scope::Everywhere {
            return Err(Failure::new(format!("{gate} has no member {name}; `status --all` lists its Applications")));
        }
        voice.warn(format!("{name} is no member of {gate} that you may see; check the name"));
    }
    Ok(())
}

impl Suspend {
    pub async fn run(self) -> Result<Exit> {
        let cluster = Cluster::connect(self.connection).await?;
        let key = cluster.gate_key(&self.gate)?;
        let applications = self.applications.iter().map(written).collect();
        let entry = Suspension { by: None, reason: self.reason, applications };
        suspend(&cluster, &key, entry, self.terminate, self.dry_run, &mut Terminal).await
    }
}

/// Adds the entry under the caller's name.
pub async fn suspend(
    cluster: &Cluster,
    key: &GateKey,
    entry: Suspension,
    terminate: bool,
    dry_run: bool,
    voice: &mut dyn Voice,
) -> Result<Exit> {
    if !entry.applications.is_empty() {
        check_members(&look(cluster, key).await?, key, &entry.applications, voice)?;
    }
    let entry = Suspension { by: cluster.user().await?, ..entry };
    let (gate, _) = edit(cluster, key, dry_run, |entries| with(entries, &entry)).await?;
    let verb = if dry_run { "Would suspend" } else { "Suspended" };
    voice.say(format!("{verb} in {key}: {}", describe_suspension(&entry)))?;

    // The suspension stands, whatever follows.
    let snapshot = if dry_run { look(cluster, key).await } else { look_once_noticed(cluster, key).await };
    risk_of_loss(&gate, snapshot.as_ref().ok()).into_iter().for_each(|risk| voice.warn(risk));
    if dry_run {
        return voice.end_dry_run();
    }
    let snapshot = match snapshot {
        Err(failure) if !terminate => {
            voice.warn(format!("cannot tell which syncs are running: {failure}"));
            return Ok(Exit::Done);
        }
        result => result?,
    };
    snapshot.application_scope.gap("Applications").into_iter().for_each(|gap| voice.warn(gap));
    let running = running_syncs(&snapshot, key, &entry);
    if terminate {
        return terminate_all(cluster, key, &running).await;
    }
    if !running.is_empty() {
        voice
            .say(format!("{} will still finish, unless you add --terminate:", count(running.len(), "running sync")))?;
    }
    for (app, operation) in running.iter().filter_map(|app| Some((app, app.active_operation()?))).take(MOST_LINES) {
        voice.say(format!("  {}: {}", app.key, describe_operation(operation, Timestamp::now())))?;
    }
    Ok(Exit::Done)
}

/// Looks once the controller has had time to notice, since until then it may start more.
async fn look_once_noticed(cluster: &Cluster, key: &GateKey) -> Result<Snapshot> {
    let has_noticed =
        |gate: &Gate| gate.status.condition(READY).is_some_and(|ready| ready.reason == Reason::Suspended.as_str());
    poll(ANSWER / 5, async || Ok(has_noticed(&cluster.gate(key).await?).then_some(()))).await?;
    look(cluster, key).await
}

/// A sync that replaces the gate drops the annotation, and members then sync with nobody having resumed them.
fn risk_of_loss(gate: &Gate, snapshot: Option<&Snapshot>) -> Option<String> {
    let mut options = gate.annotations.get(SYNC_OPTIONS).into_iter().flat_map(|options| options.split(','));
    let parents = snapshot.iter().flat_map(|snapshot| &snapshot.details);
    let parent = parents.filter(|(_, it)| it.replaced_gates.contains(&gate.key)).map(|(parent, _)| parent).min();
    let cause = match parent {
        Some(parent) => format!("Application {parent} syncs this gate with {REPLACE}, so its next sync"),
        None if options.any(|option| option.trim() == REPLACE) => {
            format!("this gate has the sync option {REPLACE}, so the next sync of it")
        }
        None => return None,
    };
    Some(format!("{cause} ends the suspension. For one that holds, commit `suspend: true` to the gate's spec in Git"))
}

fn running_syncs(snapshot: &Snapshot, key: &GateKey, entry: &Suspension) -> Vec<App> {
    let is_meant = |key: &Key| entry.applications.is_empty() || entry.applications.iter().any(|it| key.is_called(it));
    let is_ours = |app: &App| app.active_operation().is_some_and(|operation| operation.stamp().is_some());
    snapshot.catalog.members_of(key).filter(|app| is_meant(&app.key) && is_ours(app)).map(|it| (**it).clone()).collect()
}

async fn terminate_all(cluster: &Cluster, gate: &GateKey, running: &[App]) -> Result<Exit> {
    if running.is_empty() {
        say("WaveGate has no sync running there.")?;
        return Ok(Exit::Done);
    }
    let mut exit = Exit::Done;
    for app in running {
        let attempt = async || Ok(terminate(cluster, &cluster.application(&app.key).await?.0).await?.then_some(()));
        let problem = match poll(ANSWER, attempt).await {
            Ok(Some(())) => {
                say(format!("Told the sync of {} to end.", app.key))?;
                continue;
            }
            Ok(None) => "Argo CD has not taken it up yet".to_owned(),
            Err(failure) => failure.message,
        };
        crate::cli::terminal::complain(format!("cannot end the sync of {}: {problem}", app.key));
        exit = Exit::Error;
    }
    let retry = cluster.shell.on_gate("retry", gate, &[]);
    say(format!("An ended sync counts as failed: after resuming, push a commit or run `{retry}`."))?;
    Ok(exit)
}

impl Resume {
    pub async fn run(self) -> Result<Exit> {
        let cluster = Cluster::connect(self.connection).await?;
        let key = cluster.gate_key(&self.gate)?;
        let members: Vec<String> = self.applications.iter().map(written).collect();
        resume(&cluster, &key, &members, self.all, self.dry_run, &mut Terminal).await
    }
}

/// Ends the suspensions of these members, or with none those of the whole gate, or else `all`.
pub async fn resume(
    cluster: &Cluster,
    key: &GateKey,
    members: &[String],
    all: bool,
    dry_run: bool,
    voice: &mut dyn Voice,
) -> Result<Exit> {
    let change = |entries| if all { Vec::new() } else { without(entries, members) };
    let (gate, left) = edit(cluster, key, dry_run, change).await?;

    let before = gate.suspensions();
    let verb = if dry_run { "Would resume" } else { "Resumed" };
    if before != left && !members.is_empty() {
        voice.say(format!("{verb} in {key}: {}", members.join(", ")))?;
    } else {
        let mut ended = before.iter().filter(|entry| !left.contains(entry));
        ended.try_for_each(|entry| voice.say(format!("{verb} in {key}: {}", describe_suspension(entry))))?;
    }
    left.iter().try_for_each(|entry| voice.say(format!("Still suspended: {}", describe_suspension(entry))))?;
    if gate.spec.suspend {
        let command = cluster.shell.resume(&gate, None).command;
        return Err(Failure::new(format!("spec.suspend still holds {key}; turn it off in Git, or with `{command}`")));
    }
    if before.is_empty() {
        voice.say(format!("{key} is not suspended."))?;
    } else if before == left {
        let advice = "name a suspended member with --app, leave that out for the whole gate, or give --all";
        return Err(Failure::new(format!("nothing was resumed; {advice}")));
    }
    if dry_run { voice.end_dry_run() } else { Ok(Exit::Done) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(by: &str, applications: &[&str]) -> Suspension {
        Suspension {
            by: Some(by.into()),
            reason: None,
            applications: applications.iter().map(|&it| it.into()).collect(),
        }
    }

    #[test]
    fn suspending_keeps_what_others_have_suspended() {
        let before = vec![entry("on-call", &[]), entry("release-manager", &["db"])];
        let again = Suspension { reason: Some("incident".into()), ..entry("on-call", &[]) };
        assert_eq!(with(before.clone(), &again), [before[1].clone(), again]);
        assert_eq!(with(before.clone(), &entry("release-manager", &[])).len(), 3);
    }

    #[test]
    fn resuming_the_last_member_of_an_entry_does_not_suspend_the_gate() {
        let before = vec![entry("a", &["team/db", "api"]), entry("b", &["db"]), entry("c", &[])];
        assert_eq!(without(before.clone(), &["db".into()]), [entry("a", &["api"]), entry("c", &[])]);
        assert_eq!(without(before.clone(), &["other/db".into()]), [before[0].clone(), entry("c", &[])]);
        assert_eq!(without(before.clone(), &[]), before[..2]);
    }
}

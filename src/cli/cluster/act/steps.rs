//! The steps that several of these commands take.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use jiff::Timestamp;

use crate::cli::cluster::client::Cluster;
use crate::cli::cluster::failure::{Exit, Failure, Result};
use crate::cli::cluster::output::{age, say};
use crate::model::{App, Operation, OperationState, Origin, Verb};

/// How long a controller gets to answer.
pub const ANSWER: Duration = Duration::from_secs(10);

/// Asks only a person at a terminal, so that a script needs no flag.
pub fn confirm(question: &str, yes: bool) -> Result<()> {
    if yes || !io::stdin().is_terminal() {
        return Ok(());
    }
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    let agrees = matches!(&*answer.trim().to_lowercase(), "y" | "yes");
    agrees.then_some(()).ok_or_else(|| Failure::new("nothing was changed"))
}

pub fn end_dry_run() -> Result<Exit> {
    say("The API server would accept this. Nothing was changed (dry run).")?;
    Ok(Exit::Done)
}

pub fn describe_operation(operation: &Operation, now: Timestamp) -> String {
    let by = match &operation.origin {
        Origin::Ours(_) => "WaveGate",
        Origin::Automated => "Argo CD",
        Origin::Manual { user, .. } if user.is_empty() => "someone",
        Origin::Manual { user, .. } => user,
    };
    let when = operation.started_at.map(|at| format!(" {} ago", age(at, now))).unwrap_or_default();
    let doing = if operation.message.is_empty() { String::new() } else { format!(" ({})", operation.message) };
    format!("a sync that {by} started{when}{doing}")
}

/// Says whether the running sync has now been told to end. One that Argo CD has not taken up yet cannot be.
pub async fn terminate(cluster: &Cluster, app: &App) -> Result<bool> {
    match app.active_operation().map(|operation| operation.state) {
        None | Some(OperationState::Terminating) => Ok(true),
        Some(OperationState::Queued) => Ok(false),
        Some(_) => Ok(cluster.ask(Verb::Terminate, app).await?.is_some()),
    }
}

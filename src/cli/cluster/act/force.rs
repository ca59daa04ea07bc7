//! `force`: a person's own sync, marked so that the fence lets it through. Only the API server and Argo CD take part.

use std::time::Duration;

use clap::Args;
use jiff::Timestamp;

use super::steps::{ANSWER, describe_operation, end_dry_run, terminate};
use crate::api::PruneOrder;
use crate::argocd;
use crate::cli::cluster::client::{Cluster, poll};
use crate::cli::cluster::failure::{Exit, Failure, Result};
use crate::cli::cluster::options::{self, Connection, Named};
use crate::cli::cluster::output::{remark, say, warn};
use crate::cli::cluster::snapshot::{Gate, GateState, comparison_error};
use crate::model::{App, Key, OperationState, Origin, Verb, short_revisions};

/// How long Argo CD gets to end a running sync.
const TERMINATION: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Force {
    /// The Application
    #[arg(value_name = "APP")]
    application: Named,
    /// Why. It is recorded with your name, in the Application's operation and the gate's status
    #[arg(long, value_name = "TEXT", value_parser = options::text)]
    reason: String,
    /// Whether to prune [default: as the Application asks, but not under pruneOrder: AfterAllWaves]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    prune: Option<bool>,
    /// First end a sync that is running
    #[arg(long)]
    terminate: bool,
    /// Return once the sync is requested
    #[arg(long)]
    no_wait: bool,
    /// How long to wait for the sync's result; 0 is no limit
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = options::duration)]
    timeout: Duration,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

/// Why not to prune, if nobody says otherwise. `is_fresh` says that Argo CD has just compared it with Git.
fn reason_to_keep(app: &App, gate: Option<&Gate>, is_fresh: bool) -> Option<&'static str> {
    let diff = app.compared().filter(|_| is_fresh).map(|compared| &compared.diff);
    Some(match (gate.filter(|gate| gate.unreadable.is_none()), diff) {
        _ if !app.policy.prune => "the Application does not ask for it",
        (None, _) if app.shape.gate.is_some() => "its gate's pruneOrder is not known",
        (Some(gate), _) if gate.spec.prune_order == Some(PruneOrder::AfterAllWaves) => {
            "its gate prunes after all waves"
        }
        (_, None) => "Argo CD has not said what would go",
        (_, Some(diff)) if diff.only_leftovers && !app.policy.allow_empty => "every resource would go",
        (_, Some(_)) => return None,
    })
}

impl Force {
    pub async fn run(self) -> Result<Exit> {
        let cluster = Cluster::connect(self.connection.clone()).await?;
        let key = cluster.application_key(&self.application)?;
        let app = cluster.application(&key).await?.0;
        if app.deletion.as_ref().is_some_and(|deletion| !deletion.is_confirmed) && app.removal.asks_confirmation {
            return self.confirm_deletion(&cluster, &app).await;
        }
        self.check(&app)?;
        let user = cluster.user().await?.unwrap_or_default();
        // Nothing that is wrong with the gate may stand in the way.
        let gate = match &app.shape.gate {
            Some(gate) => cluster.gate(gate).await.ok(),
            None => None,
        };
        let is_fresh = self.dry_run || refresh(&cluster, &key).await?;

        let mut told_to_end = false;
        let attempt = async || {
            let app = cluster.application(&key).await?.0;
            self.check(&app)?;
            if let Some(operation) = app.active_operation() {
                if !std::mem::replace(&mut told_to_end, true) {
                    let verb = if self.dry_run { "Would end" } else { "Ending" };
                    say(format!("{verb} {}.", describe_operation(operation, Timestamp::now())))?;
                }
                if !self.dry_run {
                    return terminate(&cluster, &app).await.map(|_| None);
                }
            }
            let kept = match self.prune {
                Some(prune) => (!prune).then_some("you said so"),
                None => reason_to_keep(&app, gate.as_ref(), is_fresh),
            };
            let patch = argocd::force_patch(&app, kept.is_none(), &user, &self.reason)?;
            Ok(cluster.patch_app(&key, &patch, self.dry_run).await?.map(|_| (app, kept)))
        };
        let Some((app, kept)) = poll(TERMINATION, attempt).await? else {
            let advice = "it cannot while a sync window is closed, or while Argo CD is down";
            return Err(Failure::ending(Exit::TimedOut, format!("the running sync of {key} has not ended; {advice}")));
        };

        self.announce(&app, gate.as_ref(), kept, is_fresh)?;
        match (self.dry_run, self.no_wait) {
            (true, _) => end_dry_run(),
            (false, true) => Ok(Exit::Done),
            (false, false) => self.follow(&cluster, &app).await,
        }
    }

    /// Only of the Application that was first read, and not of a successor under its name.
    async fn confirm_deletion(&self, cluster: &Cluster, first: &App) -> Result<Exit> {
        let (key, verb) = (&first.key, if self.dry_run { "Would confirm" } else { "Confirming" });
        say(format!("{verb} the deletion of {key}, with all its resources, whatever still depends on it."))?;
        let user = cluster.user().await?.unwrap_or_default();
        let attempt = async || {
            let app = cluster.application(key).await?.0;
            if app.uid != first.uid {
                return Err(Failure::new(format!("{key} has been created anew, and is not being deleted")));
            }
            cluster.patch_app(key, &argocd::forced_deletion_patch(&app, &user, &self.reason)?, self.dry_run).await
        };
        match poll(ANSWER, attempt).await? {
            None => Err(Failure::ending(Exit::TimedOut, format!("{key} keeps changing; try again"))),
            Some(_) if self.dry_run => end_dry_run(),
            Some(_) => say("Confirmed. Argo CD deletes it once no sync of it is running.").map(|()| Exit::Done),
        }
    }

    fn check(&self, app: &App) -> Result<()> {
        match app.active_operation() {
            _ if app.is_deleting() => Err(Failure::new(format!("{} is being deleted, and cannot be synced", app.key))),
            Some(operation) if !self.terminate => Err(Failure::new(format!(
                "{} is busy with {}; let that finish, or add --terminate to end it first",
                app.key,
                describe_operation(operation, Timestamp::now())
            ))),
            _ => Ok(()),
        }
    }

    fn announce(&self, app: &App, gate: Option<&Gate>, kept: Option<&str>, is_fresh: bool) -> Result<()> {
        let verb = if self.dry_run { "Would force" } else { "Forcing" };
        let target =
            app.target().filter(|_| is_fresh).map(|target| format!(" ({})", short_revisions(&target.revision_list())));
        let past = app.shape.gate.as_ref().map(|gate| format!(", past the gate {gate}")).unwrap_or_default();
        say(format!("{verb} {} to what Git holds{}{past}.", app.key, target.unwrap_or_default()))?;
        if app.shape.gate.is_none() {
            say("It has no gate's label, so this is an ordinary manual sync.")?;
        }
        match gate.filter(|gate| gate.state() != GateState::Ready).and_then(Gate::cause) {
            Some((_, cause)) => say(format!("The gate is not Ready: {cause}"))?,
            None => comparison_error(app).into_iter().for_each(|error| warn(format!("Argo CD says: {error}"))),
        }
        match kept {
            Some(reason) => say(format!("Not pruning: {reason}.")),
            None => say("Pruning what has left Git."),
        }
    }

    /// `before` is the Application as it was when the sync was requested.
    async fn follow(&self, cluster: &Cluster, before: &App) -> Result<Exit> {
        let key = &before.key;
        let newest = |app: &App| app.history.as_ref().map(|history| history.newest_id);
        let mut last_said = String::new();
        let result = async || {
            let app = cluster.application(key).await?.0;
            let ours =
                app.operation.as_deref().filter(|it| matches!(it.origin, Origin::Manual { forced: Some(_), .. }));
            Ok(match ours {
                Some(operation) if operation.is_active() => {
                    if *operation.message != *last_said {
                        last_said = operation.message.to_string();
                        remark(format!("  {last_said}"));
                    }
                    None
                }
                Some(operation) if operation.state == OperationState::Failed => {
                    Some(Err(operation.message.to_string()))
                }
                Some(_) => Some(Ok(())),
                None if newest(&app) > newest(before) => Some(Ok(())),
                None => Some(Err("another operation has taken its place".to_owned())),
            })
        };
        match poll(self.timeout, result).await? {
            Some(Ok(())) => say(format!("Synced {key}. Its health may take longer.")).map(|()| Exit::Done),
            Some(Err(message)) => Err(Failure::ending(Exit::Failed, format!("the sync of {key} failed: {message}"))),
            None => {
                let state = if last_said.is_empty() { "Argo CD has said nothing of it" } else { &last_said };
                let message = format!("the sync of {key} has not ended in {:?}, and goes on: {state}", self.timeout);
                Err(Failure::ending(Exit::TimedOut, message))
            }
        }
    }
}

/// The sync takes the head of the ref in any case. This only makes it known beforehand, so it is not waited for long.
async fn refresh(cluster: &Cluster, key: &Key) -> Result<bool> {
    let mut asked = false;
    let attempt = async || {
        let app = cluster.application(key).await?.0;
        if !asked && !app.refresh_pending {
            asked = cluster.ask(Verb::Refresh, &app).await?.is_some();
            return Ok(None);
        }
        Ok((!app.refresh_pending).then_some(()))
    };
    Ok(poll(ANSWER, attempt).await?.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::cluster::fixtures::{Shop, V1};
    use crate::model::Comparison;

    #[test]
    fn by_default_it_prunes_only_where_that_is_known_to_be_wanted() {
        let shop = Shop::at_rest();
        let (mut app, mut gate) = (crate::cli::cluster::fixtures::member("db", V1), shop.gate().clone());
        assert_eq!(reason_to_keep(&app, Some(&gate), true), None);
        assert_eq!(reason_to_keep(&app, Some(&gate), false), Some("Argo CD has not said what would go"));
        assert_eq!(reason_to_keep(&app, None, true), Some("its gate's pruneOrder is not known"));
        if let Comparison::Done(compared) = &mut app.comparison {
            compared.diff.only_leftovers = true;
        }
        assert_eq!(reason_to_keep(&app, Some(&gate), true), Some("every resource would go"));
        gate.spec.prune_order = Some(PruneOrder::AfterAllWaves);
        assert_eq!(reason_to_keep(&app, Some(&gate), true), Some("its gate prunes after all waves"));
        app.policy.prune = false;
        assert_eq!(reason_to_keep(&app, Some(&gate), true), Some("the Application does not ask for it"));
    }
}

//! Syncs that go past the gate are reported, and not undone until the next change.

use jiff::Timestamp;

use crate::engine::time::{PATIENCE, after};
use crate::model::{App, Digest, Operation, Origin, Purpose};

/// The last operation, if a person started it and it was no dry run.
pub fn manual_sync(app: &App) -> Option<&Operation> {
    app.operation.as_deref().filter(|it| matches!(it.origin, Origin::Manual { .. }) && !it.dry_run)
}

/// Whether its operation is another than the one that `old` shows.
pub fn has_begun(old: &App, operation: &Operation) -> bool {
    let is_same = |before: &Operation| before.origin == operation.origin && (before.is_active() || before == operation);
    !old.operation.as_deref().is_some_and(is_same)
}

/// When a manual sync started that has not been reported. `reported_until` is from before a restart.
pub fn unreported_start(old: Option<&App>, app: &App, reported_until: Option<Timestamp>) -> Option<Timestamp> {
    let started_at = manual_sync(app)?.started_at?;
    let is_known = match old {
        Some(old) => manual_sync(old).is_some_and(|before| before.started_at == Some(started_at)),
        None => Some(started_at) <= reported_until,
    };
    (!is_known).then_some(started_at)
}

/// What is known of the last operation's beginning.
pub enum Beginning {
    /// The snapshot before had another operation.
    JustSeen,
    /// `is_busy` says that its result is yet to show.
    Earlier {
        is_busy: bool,
    },
    Unseen,
}

/// The target to leave unsynced, given the one that was so far.
pub fn hold(app: &App, before: Option<Digest>, beginning: &Beginning) -> Option<Digest> {
    let (Some(operation), Some(target)) = (app.operation.as_deref().filter(|it| !it.dry_run), app.target()) else {
        return before;
    };
    let is_elsewhere = operation.content.is_some_and(|content| content != target.content);
    let stands = before == Some(target.digest);
    // After a restart every last operation has yet to show its result, however old it is.
    let is_long_over = || {
        let compared_at = app.compared().and_then(|compared| compared.at);
        operation.finished_at.is_some_and(|end| compared_at > Some(after(end, PATIENCE)))
    };
    let holds = match beginning {
        _ if operation.stamp().is_some_and(|stamp| stamp.purpose == Purpose::Heal) => stands,
        _ if manual_sync(app).is_none() => false,
        _ if !is_elsewhere => stands && operation.partial,
        Beginning::JustSeen => true,
        // A rollback means to leave the head, also one that Argo CD only notices while it rolls back.
        Beginning::Earlier { is_busy } => stands || operation.skips_hooks && *is_busy && !is_long_over(),
        // The target may be a change that came after it.
        Beginning::Unseen => stands || operation.skips_hooks || app.history.as_ref().is_some_and(|it| it.has_present),
    };
    holds.then_some(target.digest)
}

//! What an Application's operations leave behind: a target that is applied, a failure, and a status that lags.
//!
//! An Application shows only its last operation, and anyone's dry run replaces that. So what ours did is kept here.

use jiff::Timestamp;

use super::writes::Sent;
use crate::engine::time::{seconds_after, whole_second};
use crate::model::{
    App, Digest, Operation, OperationState, Origin, Purpose, Stamp, Target, Text, tells_of_lost_cluster,
};

/// An operation of WaveGate's that failed, with no full, successful sync since.
#[derive(Clone, Hash)]
pub struct Failure {
    pub purpose: Purpose,
    pub target: Digest,
    pub attempt: Digest,
    pub message: Text,
    pub after_history: Option<i64>,
}

impl Failure {
    pub fn is_out_of_reach(&self) -> bool {
        self.purpose != Purpose::Rollback && tells_of_lost_cluster(&self.message)
    }
}

/// What no snapshot shows for certain, and the record therefore keeps.
#[derive(Clone, Default, Hash)]
pub struct Marks {
    pub failure: Option<Box<Failure>>,
    /// The target that is left unsynced so as not to undo a manual sync.
    pub hold: Option<Digest>,
    /// We began to roll it back, and it has neither had a full, successful sync since nor come to match Git.
    pub is_rolled_back: bool,
}

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.failure.is_none() && self.hold.is_none() && !self.is_rolled_back
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Running,
    Succeeded,
    Failed,
    /// Another operation took its place before we saw it end, and the history does not show that it succeeded.
    Hidden,
}

/// Our last operation on an Application.
#[derive(Clone, Copy)]
pub struct OwnOperation {
    pub stamp: Stamp,
    pub progress: Progress,
}

impl OwnOperation {
    fn shown_by(app: &App) -> Option<Self> {
        let operation = app.operation.as_deref()?;
        let progress = match operation.state {
            OperationState::Succeeded => Progress::Succeeded,
            OperationState::Failed => Progress::Failed,
            _ => Progress::Running,
        };
        Some(Self { stamp: *operation.stamp()?, progress })
    }
}

/// The end of an operation after which Argo CD has yet to compare. Until then, sync and health may date from before it.
struct Ending {
    content: Option<Digest>,
    prunes: bool,
    at: Option<Timestamp>,
    seen_at: Timestamp,
}

#[derive(Default)]
pub struct Operations {
    /// The target that its live state was last known to have. Differing from that one is drift, not a change.
    pub applied: Option<Digest>,
    pub marks: Marks,
    /// The leftovers that were last pruned.
    pub pruned: Option<Digest>,
    /// We have asked for the end of the running one.
    pub is_terminated: bool,
    /// How often in a row a sync was tried again because its cluster could not be reached.
    pub tries: u8,
    ending: Option<Box<Ending>>,
    /// Our last one, once the Application shows another.
    replaced: Option<Box<OwnOperation>>,
}

pub fn newest_history(app: &App) -> Option<i64> {
    app.history.as_ref().map(|history| history.newest_id)
}

fn is_full(operation: &Operation) -> bool {
    !operation.partial && !operation.dry_run
}

fn tells_of_rollback(stamp: &Stamp) -> bool {
    stamp.purpose == Purpose::Rollback || stamp.follows_rollback
}

impl Operations {
    pub fn own(&self, app: &App) -> Option<OwnOperation> {
        OwnOperation::shown_by(app).or(self.replaced.as_deref().copied())
    }

    /// `old` is None on first sight. `sent` went out for `old`, or before a restart.
    pub fn observe(&mut self, old: Option<&App>, app: &App, sent: Option<Sent>, now: Timestamp) {
        let is_deployed_anew = old.is_none_or(|old| newest_history(app) > newest_history(old));
        let operation = app.operation.as_deref();
        if is_deployed_anew && !operation.is_some_and(|it| is_full(it) || it.stamp().is_some()) {
            self.adopt_history(old.is_none(), app, now);
        }
        self.notice_replacement(old, app, sent, now);
        self.marks.failure.take_if(|failure| newest_history(app) > failure.after_history);

        match operation.filter(|operation| !operation.dry_run) {
            Some(operation) if operation.is_active() => {
                self.ending = None;
                self.marks.is_rolled_back |= operation.stamp().is_some_and(tells_of_rollback);
                if !operation.partial && operation.stamp().is_none_or(|stamp| stamp.purpose != Purpose::Heal) {
                    self.applied = None;
                }
            }
            Some(operation) if old.and_then(|old| old.operation.as_deref()) != Some(operation) => {
                let (content, prunes, at) = (operation.content, operation.prunes, operation.finished_at);
                self.ending = Some(Box::new(Ending { content, prunes, at, seen_at: now }));
                self.conclude(operation, app);
            }
            _ => {}
        }
        self.is_terminated &= app.active_operation().is_some();
    }

    /// Keeps our last operation when someone else's takes its place, and works out its end if nobody saw that.
    fn notice_replacement(&mut self, old: Option<&App>, app: &App, sent: Option<Sent>, now: Timestamp) {
        let operation = app.operation.as_deref();
        if operation.is_some_and(|operation| operation.stamp().is_some()) {
            return self.replaced = None;
        }
        let came_after = |sent: &Sent| match old {
            Some(old) => old.operation.as_deref() != operation,
            None => operation.is_some_and(|it| it.started_at.is_none_or(|start| start >= whole_second(sent.at))),
        };
        let (stamp, after_history) = match (sent.filter(came_after), old.and_then(OwnOperation::shown_by)) {
            (Some(sent), _) => (sent.stamp, sent.after_history),
            (None, Some(own)) if own.progress == Progress::Running => (own.stamp, old.and_then(newest_history)),
            (None, Some(own)) => return self.replaced = Some(Box::new(own)),
            (None, None) => return,
        };
        let enters_history = matches!(stamp.purpose, Purpose::Sync | Purpose::Rollback);
        let progress = if newest_history(app) > after_history { Progress::Succeeded } else { Progress::Hidden };
        self.replaced = Some(Box::new(OwnOperation { stamp, progress }));
        self.ending = Some(Box::new(Ending { content: None, prunes: false, at: None, seen_at: now }));
        self.marks.is_rolled_back |= tells_of_rollback(&stamp);
        if enters_history && progress == Progress::Hidden {
            let message = "another operation took its place before its result was seen".into();
            let Stamp { purpose, target, .. } = stamp;
            self.fail(Failure { purpose, target, attempt: Digest::default(), message, after_history });
        } else if stamp.purpose == Purpose::Sync {
            self.marks.is_rolled_back = false;
            let is_newest =
                old.is_some() && newest_history(app) == Some(after_history.map_or(0, |id| id.saturating_add(1)));
            self.applied = is_newest.then_some(stamp.target).or(self.applied);
        }
    }

    /// The last full sync is not the operation that the Application shows, so only the history tells of it.
    fn adopt_history(&mut self, is_first_sight: bool, app: &App, now: Timestamp) {
        let Some(history) = &app.history else { return };
        self.applied = app.target().filter(|target| target.content == history.newest_content).map(|it| it.digest);
        if !is_first_sight || app.operation.is_some() {
            let (content, at) = (Some(history.newest_content), history.newest_at);
            self.ending.get_or_insert(Box::new(Ending { content, prunes: false, at, seen_at: now }));
        }
    }

    fn fail(&mut self, failure: Failure) {
        (self.applied, self.marks.failure) = (None, Some(Box::new(failure)));
    }

    fn conclude(&mut self, operation: &Operation, app: &App) {
        let succeeded = operation.state == OperationState::Succeeded;
        let marks = &mut self.marks;
        marks.is_rolled_back |= operation.stamp().is_some_and(|stamp| stamp.follows_rollback);
        if succeeded && !operation.partial {
            (marks.failure, marks.is_rolled_back, self.pruned) = (None, false, None);
        }
        marks.is_rolled_back |= operation.stamp().is_some_and(|stamp| stamp.purpose == Purpose::Rollback);
        match &operation.origin {
            Origin::Ours(stamp) if !succeeded => {
                self.fail(Failure {
                    purpose: stamp.purpose,
                    target: stamp.target,
                    // One that we cut short has not had its try.
                    attempt: if self.is_terminated { Digest::default() } else { stamp.attempt },
                    message: operation.message.clone(),
                    after_history: newest_history(app),
                });
            }
            Origin::Ours(stamp) => match stamp.purpose {
                Purpose::Sync | Purpose::Heal => self.applied = Some(stamp.target),
                Purpose::Prune => {
                    self.pruned = stamp.leftovers;
                    self.applied.get_or_insert(stamp.target);
                }
                Purpose::Rollback => self.applied = None,
            },
            Origin::Manual { .. } if operation.partial => {
                // Part of it is now at another target.
                let target = operation.content.map(|content| Target::digest_of(app.spec, content));
                self.applied.take_if(|applied| target.is_some_and(|target| target != *applied));
            }
            _ => {
                let present = app.target().filter(|target| succeeded && operation.content == Some(target.content));
                self.applied = present.map(|target| target.digest);
            }
        }
    }

    /// `refreshed_at` is when we asked for the last refresh that it has answered.
    pub fn settle(&mut self, app: &App, refreshed_at: Option<Timestamp>) {
        let Some(compared) = app.compared() else { return };
        let is_later = |earlier: Option<Timestamp>, later: Option<Timestamp>, seconds: i64| {
            earlier.zip(later).is_some_and(|(earlier, later)| later >= seconds_after(earlier, seconds))
        };
        self.ending.take_if(|ending| {
            let is_clean = compared.diff.changed.is_none() && (compared.diff.leftovers.is_none() || !ending.prunes);
            // Argo CD's times have whole seconds, and its view of the live state lags a moment.
            is_clean && ending.content == Some(compared.target.content)
                || is_later(ending.at, compared.at, 2)
                || is_later(Some(ending.seen_at), refreshed_at, 1)
        });
    }

    pub fn is_unsettled(&self) -> bool {
        self.ending.is_some()
    }

    /// When to ask for the refresh that settles it. Argo CD's own comparison nearly always does so first.
    pub fn settling_due(&self, app: &App) -> Option<Timestamp> {
        let ending = self.ending.as_ref()?;
        let is_at_target = ending.content == Some(app.target()?.content);
        Some(seconds_after(ending.seen_at, if is_at_target && !app.ignore_drift { 5 } else { 1 }))
    }
}

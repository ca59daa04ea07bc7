//! What the engine asks the controller to write, and how that went.

use std::sync::Arc;

use super::{App, Stamp, Target, Text};

/// A write to one object. It must take effect only while the object is still at `app.version`.
#[derive(Clone, Debug)]
pub struct Action {
    pub app: Arc<App>,
    pub wave: Option<Text>,
    pub verb: Verb,
    /// For the log.
    pub cause: &'static str,
}

#[derive(Clone, Debug)]
pub enum Verb {
    Refresh,
    /// Asks for a refresh in new words, so that the object changes even if one is pending.
    Remind,
    Operate {
        work: Work,
        prune: bool,
        stamp: Stamp,
        /// Why it starts, in words. The stage `status` fills it in.
        reason: Text,
    },
    Terminate,
    /// Lets Argo CD delete the resources of an Application that is being deleted.
    ConfirmDeletion,
}

#[derive(Clone, Debug)]
pub enum Work {
    /// A full sync, with hooks.
    Sync(Arc<Target>),
    /// Only the resources that differ from the present target.
    Heal,
    /// Those resources, but as the history entry with this id has them.
    Restore(i64),
    /// Only the present leftovers.
    Prune,
    /// The history entry with this id, without hooks.
    Rollback(i64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    /// The object has moved on, or is gone, and the watch will say so.
    Stale,
    /// It may or may not have taken effect.
    Unknown,
    /// The API server will not have it.
    Refused(Text),
}

impl Action {
    /// Whether it starts or ends an operation, or a deletion.
    pub fn operates(&self) -> bool {
        !matches!(self.verb, Verb::Refresh | Verb::Remind)
    }

    /// The revisions that a sync goes to.
    pub fn revision(&self) -> Option<String> {
        match &self.verb {
            Verb::Operate { work: Work::Sync(target), .. } => Some(target.revision_list()),
            _ => None,
        }
    }
}

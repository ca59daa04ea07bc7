//! Something that happened, for the log, and as an Event if it has a reason.

use jiff::SignedDuration;

use crate::api::{EventReason, Reason};
use crate::model::{Key, Text};

#[derive(Debug)]
pub struct Note {
    pub event: Option<EventReason>,
    pub wave: Option<Text>,
    pub application: Option<Key>,
    pub message: String,
    pub took: Option<SignedDuration>,
    /// The number of the rollout, where it is about one as a whole.
    pub rollout: Option<i64>,
    /// Of a stall or a rollback.
    pub cause: Option<Reason>,
}

impl Note {
    pub(super) fn new(event: EventReason, message: impl Into<String>) -> Self {
        Self {
            event: Some(event),
            wave: None,
            application: None,
            message: message.into(),
            took: None,
            rollout: None,
            cause: None,
        }
    }

    pub(super) fn in_wave(self, wave: &Text) -> Self {
        Self { wave: Some(wave.clone()), ..self }
    }

    /// Names the commits, if there are any.
    pub(super) fn at(self, revisions: &str) -> Self {
        match revisions.is_empty() {
            true => self,
            false => Self { message: format!("{} (revision {revisions})", self.message), ..self },
        }
    }
}

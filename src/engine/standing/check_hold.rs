//! The check that holds a wave most.

use crate::api::{CheckPhase, CheckStatus, Reason};

#[derive(Clone, PartialEq)]
pub struct CheckHold {
    pub status: CheckStatus,
    /// Some Job of the wave has yet to finish, which counts toward the timeout.
    pub awaits_job: bool,
    /// The checks have given way so often that a newer change has to wait for their end.
    pub runs_out: bool,
}

impl CheckHold {
    /// A requirement's expression has no name.
    pub fn invalid(name: &str, message: String) -> Self {
        let status =
            CheckStatus { name: name.to_owned(), phase: CheckPhase::Invalid, message, ..CheckStatus::default() };
        Self { status, awaits_job: false, runs_out: false }
    }

    /// Nothing is wrong so far.
    pub fn is_under_way(&self) -> bool {
        self.reason() == Reason::Checking
    }

    pub fn reason(&self) -> Reason {
        match self.status.phase {
            CheckPhase::Failed => Reason::CheckFailed,
            CheckPhase::Invalid => Reason::InvalidCheck,
            CheckPhase::Unanswered => Reason::CheckUnanswered,
            _ => Reason::Checking,
        }
    }

    pub fn describe(&self) -> String {
        let CheckStatus { name, phase, message, .. } = &self.status;
        match phase {
            _ if name.is_empty() => message.clone(),
            _ if message.is_empty() => format!("check {name:?} runs once all below the wave has passed"),
            CheckPhase::Failed => format!("check {name:?} failed: {message}"),
            CheckPhase::Invalid => format!("check {name:?} cannot run: {message}"),
            CheckPhase::Unanswered => format!("check {name:?} has no answer: {message}"),
            _ => format!("check {name:?} is under way: {message}"),
        }
    }
}

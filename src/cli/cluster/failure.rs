//! How a command ends.

use std::process::ExitCode;

/// 2 is clap's, for a mistake in the arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Done = 0,
    /// The command could not do its work.
    Error = 1,
    /// It did its work, and the rollout, the sync or the request failed.
    Failed = 3,
    TimedOut = 4,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// One line that names the cause and says what to do.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub exit: Exit,
    pub kind: Refusal,
    pub message: String,
}

/// The API server's answers that a caller may have a way around.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Forbidden,
    NoSuchKind,
    NoSuchObject,
    Conflict,
    Other,
}

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self::ending(Exit::Error, message)
    }

    pub fn ending(exit: Exit, message: impl Into<String>) -> Self {
        Self { exit, kind: Refusal::Other, message: message.into() }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl From<crate::argocd::PatchError> for Failure {
    fn from(error: crate::argocd::PatchError) -> Self {
        Self::new(error.to_string())
    }
}

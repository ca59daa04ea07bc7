//! Why a source was not rendered.

use std::io;

#[derive(Clone)]
pub enum Refusal {
    /// What would have to be downloaded.
    NeedsNetwork(String),
    /// The program that is not on `PATH`.
    NoProgram(&'static str),
    Failed(String),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

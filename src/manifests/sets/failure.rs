//! Why a set is not expanded, and the limit that all sets share.

use std::fmt;

/// What all sets together may expand to, with the parameters on the way.
const MAX_WEIGHT: usize = 128 << 20;

pub enum Failure {
    NoClusters,
    Other(String),
}

impl<Text: Into<String>> From<Text> for Failure {
    fn from(cause: Text) -> Self {
        Self::Other(cause.into())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoClusters => f.write_str("it generates them by clusters, and the input has no cluster Secrets"),
            Self::Other(cause) => f.write_str(cause),
        }
    }
}

#[derive(Default)]
pub struct Budget {
    spent: usize,
}

impl Budget {
    pub fn spend(&mut self, weight: usize) -> Result<(), Failure> {
        self.spent = self.spent.saturating_add(weight);
        match self.spent > MAX_WEIGHT {
            true => Err(format!("the sets of the input pass the limit of {} MiB", MAX_WEIGHT >> 20).into()),
            false => Ok(()),
        }
    }
}

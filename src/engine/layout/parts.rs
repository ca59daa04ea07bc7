//! What a layout is made of.

use std::sync::{Arc, LazyLock};

use jiff::SignedDuration;

use crate::api::{Approval, Duration, MaxParallel, Reason, Requirement, Wave, WaveGateSpec};
use crate::model::{Key, Text};

#[derive(Debug, Default, PartialEq)]
pub struct WaveLayout {
    pub name: Text,
    /// Indices into the layout's entries, sorted by key.
    pub entries: Vec<usize>,
    /// Parents from lower waves that must pass here, with their last descendants.
    pub parents: Vec<usize>,
    pub places: Vec<Place>,
    /// What it waits for that has no Application.
    pub missing: Vec<Missing>,
    /// What is malformed in its spec.
    pub fault: Option<String>,
    pub pacing: Arc<Pacing>,
}

/// How a change moves through one wave.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pacing {
    pub soak: Option<SignedDuration>,
    pub timeout: Option<SignedDuration>,
    pub max_parallel: Option<MaxParallel>,
    pub needs_approval: bool,
    pub requires: Vec<Requirement>,
}

impl Pacing {
    pub(super) fn of(wave: &Wave, spec: &WaveGateSpec) -> Result<Arc<Self>, String> {
        let defaults = spec.defaults.clone().unwrap_or_default();
        let duration = |own: &Option<Duration>, default: Option<Duration>| {
            let parsed = own.clone().or(default).map(|duration| duration.parse()).transpose()?;
            Ok::<_, String>(parsed.filter(SignedDuration::is_positive))
        };
        let max_parallel = wave.max_parallel.clone().or(defaults.max_parallel);
        max_parallel.as_ref().map(|limit| limit.of(1)).transpose()?;
        let pacing = Self {
            soak: duration(&wave.soak, defaults.soak)?,
            timeout: duration(&wave.timeout, defaults.timeout)?,
            max_parallel,
            needs_approval: wave.approval == Some(Approval::Manual),
            requires: wave.requires.clone(),
        };
        // Most waves have none, and a copy for each adds up over many gates.
        static NONE: LazyLock<Arc<Pacing>> = LazyLock::new(Arc::default);
        Ok(if pacing == **NONE { NONE.clone() } else { Arc::new(pacing) })
    }
}

#[derive(Debug, PartialEq)]
pub enum Missing {
    Name(String),
    Namespace(String),
    /// The wave is empty.
    Anything,
}

/// A destination namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub namespace: Text,
    pub cluster: Text,
}

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub key: Key,
    pub role: Role,
    /// None for a mere owner, and for a member that no wave holds.
    pub wave: Option<usize>,
    /// An index into its wave's places.
    pub place: usize,
    /// It owns Applications of higher waves, which must not wait for its health.
    pub passes_later: bool,
    /// The mistake for which this member is never synced.
    pub held: Option<Reason>,
    pub owner: Owner,
    /// The lowest wave that has a proven descendant of it.
    pub serves: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Member,
    Observed,
    Owner,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    None,
    Proven(usize),
    /// A parent that the gate may not see, and that cannot say whether the claim is true. It is not refreshed.
    Unproven(usize),
    /// The name of an ApplicationSet that does not exist, or does not vouch for it.
    Lost(Text),
}

impl Owner {
    pub fn entry(&self) -> Option<usize> {
        match self {
            Self::Proven(entry) | Self::Unproven(entry) => Some(*entry),
            Self::None | Self::Lost(_) => None,
        }
    }

    pub fn proven(&self) -> Option<usize> {
        self.entry().filter(|_| matches!(self, Self::Proven(_)))
    }
}

#[derive(Debug, PartialEq)]
pub struct Problem {
    pub reason: Reason,
    pub application: Option<Key>,
    pub wave: Option<usize>,
    pub message: String,
}

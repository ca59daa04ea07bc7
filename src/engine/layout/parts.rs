//! What a layout is made of.

use std::sync::{Arc, LazyLock};

use jiff::SignedDuration;

use super::checks::CheckRule;
use crate::api::{Approval, Duration, MaxFailures, MaxParallel, Reason, Requirement, Wave, WaveGateSpec};
use crate::model::{GateKey, Key, Text};

#[derive(Debug, Default, PartialEq)]
pub struct WaveLayout {
    pub name: Text,
    /// The waves that it comes after, lowest first.
    pub after: Box<[usize]>,
    /// The batch that passes when the wave does.
    pub batch: usize,
    /// Some of its Applications have a `depends-on` edge, so each is a batch of its own.
    pub is_split: bool,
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

/// Applications that share a soak and a timeout, and a node of the gate's graph.
#[derive(Debug, PartialEq)]
pub struct Batch {
    pub wave: u32,
    pub holds: Holds,
    /// The batches that have to pass before its Applications may sync. All come before it.
    pub needs: Box<[u32]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holds {
    /// All that its wave has. If the wave is split, only what the wave requires.
    Wave,
    /// This entry of a split wave.
    App(u32),
    /// The health of this parent, whose last descendants are in a split wave.
    Parent(u32),
    /// It only joins edges, so that they stay linear in number.
    Nothing,
}

/// How a change moves through one wave.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pacing {
    pub soak: Option<SignedDuration>,
    pub tolerate_dips: Option<SignedDuration>,
    pub timeout: Option<SignedDuration>,
    pub max_parallel: Option<MaxParallel>,
    pub max_failures: Option<MaxFailures>,
    pub needs_approval: bool,
    pub requires: Vec<Requirement>,
    pub checks: Vec<CheckRule>,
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
        wave.max_failures.as_ref().map(|limit| limit.of(1)).transpose()?;
        let pacing = Self {
            soak: duration(&wave.soak, defaults.soak)?,
            tolerate_dips: duration(&wave.tolerate_dips, defaults.tolerate_dips)?,
            timeout: duration(&wave.timeout, defaults.timeout)?,
            max_parallel,
            max_failures: wave.max_failures.clone(),
            needs_approval: wave.approval == Some(Approval::Manual),
            requires: wave.requires.clone(),
            checks: wave.checks.iter().map(CheckRule::of).collect::<Result<_, _>>()?,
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
    /// It does not exist, may not be seen, or has no members.
    Gate(GateKey),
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
    /// None for a mere owner, and for a member that no wave holds or that is leaving.
    pub wave: Option<usize>,
    /// An index into its wave's places.
    pub place: u32,
    /// An index into the layout's batches, if it has a wave.
    pub batch: u32,
    /// It owns Applications of higher waves, which must not wait for its health.
    pub passes_later: bool,
    /// The mistake for which this member is never synced.
    pub held: Option<Reason>,
    pub owner: Owner,
    /// The lowest wave that has a proven descendant of it.
    pub serves: Option<usize>,
}

impl Entry {
    /// What it depends on is not known or cannot pass, so it does not pass either, even with no change.
    pub fn lacks_dependency(&self) -> bool {
        matches!(self.held, Some(Reason::NoApplication | Reason::InvalidDependency | Reason::Cycle))
    }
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

//! What could not be made of the input.

use super::Place;

/// A part of the input that could not be used.
#[derive(Clone)]
pub struct Gap {
    pub kind: GapKind,
    pub place: Place,
    pub message: String,
    pub hides: Hides,
    /// Gaps of one kind with the same cause make one finding.
    pub cause: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum GapKind {
    /// It should be a manifest, and cannot be read.
    Broken,
    /// It looks like a manifest and cannot be read, but fails no sync.
    Unsynced,
    /// It cannot be read, and nothing suggests that it is a manifest.
    Stray,
    /// Helm or Kustomize must render it first.
    Unrendered,
    /// Some other tool must render it first.
    Foreign,
    /// Helm or Kustomize is missing, or gave up.
    RenderFailed,
    /// Rendering it would take a download.
    NeedsNetwork,
    /// A source that may bring Applications, and that the input does not have.
    Elsewhere,
    /// An ApplicationSet that needs to know the clusters.
    NoClusters,
    /// An ApplicationSet whose Applications only Argo CD can tell.
    Unexpanded,
    /// A second, different definition of an Application or a gate.
    Duplicate,
    /// More Applications than the implied gate may have.
    TooMany,
}

/// Which Applications and gates may be missing or wrong for a gap.
#[derive(Clone, PartialEq)]
pub enum Hides {
    Nothing,
    /// Those of an ApplicationSet, whose names begin and end so.
    Named {
        start: String,
        end: String,
    },
    Anything,
}

impl Hides {
    pub fn anything_if(condition: bool) -> Self {
        if condition { Self::Anything } else { Self::Nothing }
    }

    pub fn covers(&self, name: &str) -> bool {
        match self {
            Self::Nothing => false,
            Self::Named { start, end } => name.starts_with(start) && name.ends_with(end),
            Self::Anything => true,
        }
    }
}

impl Gap {
    pub fn new(kind: GapKind, place: Place, message: impl Into<String>) -> Self {
        Self { kind, place, message: message.into(), hides: Hides::Nothing, cause: None }
    }

    pub fn hiding(self, hides: Hides) -> Self {
        Self { hides, ..self }
    }

    pub fn caused_by(self, cause: impl ToString) -> Self {
        Self { cause: Some(cause.to_string()), ..self }
    }

    pub fn is_of_a_set(&self) -> bool {
        matches!(self.kind, GapKind::NoClusters | GapKind::Unexpanded)
    }
}

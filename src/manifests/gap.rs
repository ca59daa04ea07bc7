//! What could not be made of the input.

use super::Place;

/// A part of the input that could not be used.
pub struct Gap {
    pub kind: GapKind,
    pub place: Place,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum GapKind {
    /// It should be a manifest, and cannot be read.
    Broken,
    /// It cannot be read, and nothing suggests that it is a manifest.
    Stray,
    /// Helm or Kustomize must render it first.
    Unrendered,
    /// An ApplicationSet whose Applications only a cluster can tell.
    Unexpanded,
    /// A second, different definition of an Application or a gate.
    Duplicate,
}

//! What becomes of an Application and its resources when it is deleted.

use jiff::Timestamp;

use super::Digest;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Removal {
    /// Its deletion takes its resources or its generated Applications along.
    pub cascades: bool,
    /// Its sync options have `Delete=confirm`.
    pub asks_confirmation: bool,
    /// Its status lists resources, and shows of none that it would wait for that.
    pub is_unheeded: bool,
    /// Its own annotation keeps its parent from pruning it, or from deleting it in a cascade.
    pub is_never_pruned: bool,
    pub outlives_parent: bool,
}

/// A deletion that has begun. Kubernetes cannot take it back.
#[derive(Clone, Debug, PartialEq)]
pub struct Deletion {
    pub at: Timestamp,
    pub is_confirmed: bool,
    /// Digests of the names of its resources, sorted.
    pub resources: Box<[Digest]>,
}

//! What only Argo CD's API can tell: whether an Application renders the same at two states of Git.

use std::sync::Arc;

use super::{Key, Target, Text};

/// Does the Application's present spec render the same at `earlier` as at `target`?
#[derive(Clone, Debug)]
pub struct RenderQuestion {
    pub app: Key,
    /// One revision for each source, with commas between them.
    pub earlier: Text,
    pub target: Arc<Target>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RenderAnswer {
    Same,
    Different,
    /// With the cause, which never quotes a manifest.
    Failed(Text),
}

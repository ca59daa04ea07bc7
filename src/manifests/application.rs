//! An Application of the input, and where it stands.

use super::Contents;
use crate::model::{App, GateKey, Key, Text};

pub struct Application {
    pub object: usize,
    pub key: Key,
    pub cluster: Text,
    /// The namespace that it deploys to.
    pub destination: Text,
    pub bundle: Option<usize>,
    /// The Application that syncs it or its set.
    pub parent: Option<usize>,
    /// The gate that its label names.
    pub label: Option<GateKey>,
    /// That gate, if it is in the input.
    pub gate: Option<usize>,
    /// Its annotation, as written.
    pub depends_on: Option<Text>,
    /// Where it stands in the gates that have it, or else in the implied order.
    pub positions: Vec<Position>,
}

impl Application {
    pub const LOCAL_CLUSTER: &str = "in-cluster";

    pub(super) fn new(object: usize, app: &App, contents: &Contents) -> Self {
        let destination = &app.shape.destination;
        let cluster = match destination.cluster().trim_end_matches('/') {
            "" | "https://kubernetes.default.svc" => Self::LOCAL_CLUSTER.into(),
            _ => destination.cluster().clone(),
        };
        Self {
            object,
            key: app.key.clone(),
            cluster,
            destination: destination.namespace_or_scope().into(),
            bundle: contents.bundle_of.get(&object).copied(),
            parent: None,
            label: app.shape.gate.clone(),
            gate: None,
            depends_on: app.shape.depends_on.clone(),
            positions: Vec::new(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Position {
    /// An index into [`Repository::orders`].
    pub gate: usize,
    pub wave: usize,
    /// An index into that gate's layout's entries.
    pub entry: usize,
}

/// Its index among Applications that are sorted by key.
pub fn position(applications: &[Application], key: &Key) -> Option<usize> {
    applications.binary_search_by(|application| application.key.cmp(key)).ok()
}

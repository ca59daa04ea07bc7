//! One step of the chain.

use jiff::Timestamp;
use serde::Serialize;

use crate::argocd::Symptom;
use crate::cli::cluster::snapshot::sync_status;
use crate::model::{App, Kind};

/// An Application, an ApplicationSet, a wave or a gate, and why it does not pass.
#[derive(Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub gate: Option<String>,
    pub wave: Option<String>,
    pub namespace: Option<String>,
    pub application: Option<String>,
    pub application_set: Option<String>,
    pub sync: Option<&'static str>,
    pub health: Option<String>,
    pub revision: Option<String>,
    /// What Git holds by now, if that is not the revision that it is about to sync.
    pub newer_revision: Option<String>,
    pub reason: Option<String>,
    pub message: String,
    pub since: Option<Timestamp>,
    /// Argo CD's own message.
    pub argocd: Option<String>,
    pub resources: Vec<Symptom>,
}

/// With all that is known of it, and no cause yet.
pub fn about(app: &App) -> Link {
    match app.key.kind {
        Kind::ApplicationSet => Link { application_set: Some(app.key.to_string()), ..Link::default() },
        Kind::Application => Link {
            namespace: Some(app.shape.destination.namespace_or_scope().to_owned()),
            application: Some(app.key.to_string()),
            sync: Some(sync_status(app)),
            health: Some(format!("{:?}", app.health)),
            revision: app.target().map(|target| target.revision_list()),
            ..Link::default()
        },
    }
}

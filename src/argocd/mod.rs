//! Argo CD's wire format, known only here: objects become snapshots, and actions become patches.

mod application;
mod canonical;
mod details;
mod intern;
mod metadata;
mod operation;
mod patch;
mod project;
mod set;
#[cfg(test)]
mod tests;
mod wire;

use kube::core::{ApiResource, GroupVersionKind};

pub use application::read_application;
pub use details::{Details, Symptom, read_details};
pub use metadata::{DEFAULT_TRACKING_LABEL, SYNC_WAVE};
pub use patch::{PatchError, force_patch, needs_live_object, patch_for};
pub use project::{SETTINGS, read_global_projects, read_project};
pub use set::read_set;

use crate::model::Kind;

pub const GROUP: &str = "argoproj.io";

fn resource_named(kind: &str, plural: &str) -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, "v1alpha1", kind), plural)
}

pub fn resource(kind: Kind) -> ApiResource {
    match kind {
        Kind::Application => resource_named("Application", "applications"),
        Kind::ApplicationSet => resource_named("ApplicationSet", "applicationsets"),
    }
}

pub fn project_resource() -> ApiResource {
    resource_named("AppProject", "appprojects")
}

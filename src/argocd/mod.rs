//! Argo CD's wire format, known only here: objects become snapshots, and actions become patches.

mod application;
mod canonical;
mod details;
mod history;
mod intern;
mod manifests;
mod metadata;
mod nulls;
mod operation;
mod patch;
mod project;
mod removal;
mod resource;
mod set;
mod sources;
#[cfg(test)]
mod tests;
mod wire;

pub use application::read_application;
pub use details::{Details, REPLACE, Symptom, read_details};
pub use manifests::{manifests_path, read_manifests};
pub use metadata::{DEFAULT_TRACKING_LABEL, SYNC_WAVE};
pub use patch::{PatchError, force_patch, forced_deletion_patch, needs_live_object, patch_for};
pub use project::{SETTINGS, read_global_projects, read_project};
pub use removal::{DELETE_CONFIRM, RESOURCES_FINALIZER, SYNC_OPTIONS};
pub use resource::{GROUP, project_resource, resource};
pub use set::read_set;

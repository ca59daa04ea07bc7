//! Argo CD's finalizer, and the option and the annotation with which it holds a deletion.

use jiff::Timestamp;

use super::wire;
use crate::model::{App, Deletion, Kind, Removal};

pub const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
pub const DELETE_CONFIRM: &str = "Delete=confirm";
/// Also with `/foreground` or `/background`.
pub const RESOURCES_FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
/// A time not before the deletionTimestamp confirms the deletion.
pub(super) const DELETION_APPROVED: &str = "argocd.argoproj.io/deletion-approved";

pub fn of_metadata(kind: Kind, metadata: &wire::Metadata<'_>) -> (Removal, Option<Box<Deletion>>) {
    let has = |option: &str| {
        metadata.annotation(SYNC_OPTIONS).is_some_and(|all| all.split(',').any(|it| it.trim() == option))
    };
    let removal = Removal {
        cascades: kind == Kind::ApplicationSet
            || metadata.finalizers.iter().any(|it| it.starts_with(RESOURCES_FINALIZER)),
        is_never_pruned: has("Prune=false"),
        outlives_parent: has("Delete=false"),
        ..Removal::default()
    };
    let deletion = metadata.deletion_timestamp.as_ref().map(|at| {
        let at = at.time().unwrap_or_default();
        let approved_at = metadata.annotation(DELETION_APPROVED).and_then(|time| time.parse::<Timestamp>().ok());
        Box::new(Deletion { at, is_confirmed: approved_at >= Some(at), resources: [].into() })
    });
    (removal, deletion)
}

pub fn add_from_application(app: &mut App, wire::Application { spec, status, .. }: &wire::Application<'_>) {
    let options =
        spec.sync_policy.sync_options.and_then(|raw| serde_json::from_str::<Vec<wire::Str<'_>>>(raw.get()).ok());
    // As for Argo CD, the first one counts.
    let option = options.iter().flatten().find(|option| option.starts_with("Delete="));
    app.removal.asks_confirmation = option.is_some_and(|option| **option == *DELETE_CONFIRM);
    let resources = || status.resources.iter().filter(|resource| !resource.hook);
    app.removal.is_unheeded = resources().next().is_some() && !resources().any(|it| it.requires_deletion_confirmation);
    if let Some(deletion) = &mut app.deletion {
        deletion.resources = resources().map(wire::Resource::name_digest).collect();
        deletion.resources.sort_unstable();
    }
}

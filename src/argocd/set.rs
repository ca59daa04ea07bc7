//! An ApplicationSet as a snapshot.

use super::{metadata, wire};
use crate::model::{App, Child, ChildState, Comparison, Digest, Key, Kind, clip};

/// Fails only if not even the metadata can be read.
pub fn read_set(json: &str, tracking_label: &str) -> serde_json::Result<App> {
    let set: wire::Set<'_> = match serde_json::from_str(json) {
        Ok(set) => set,
        Err(error) => return metadata::unreadable(Kind::ApplicationSet, json, tracking_label, &error),
    };
    let mut app = metadata::read(Kind::ApplicationSet, &set.metadata, tracking_label);
    app.spec = Digest::of([set.metadata.generation.to_be_bytes()]);

    let failure = set.status.conditions.iter().find(|it| *it.kind == *"ErrorOccurred" && *it.status == *"True");
    app.comparison = failure.map_or(Comparison::Generated, |it| Comparison::Failed(clip(&it.message, 300).into()));

    let listed =
        set.status.resources.iter().map(|resource| Key::application(app.key.namespace.clone(), &resource.name));
    let mut children: Vec<Child> = listed.map(|key| Child { key, state: ChildState::Applied, sync_wave: 0 }).collect();
    children.sort_unstable_by(|a, b| a.key.cmp(&b.key));
    app.shape.children_incomplete = set.status.resources_count > children.len();
    app.shape.children = children.into();
    app.shape.rolling_sync = *set.spec.strategy.kind == *"RollingSync" && set.spec.strategy.rolling_sync.is_some();
    Ok(app)
}

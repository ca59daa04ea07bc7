//! What Applications and ApplicationSets have in common.

use super::intern::intern;
use super::{GROUP, removal, wire};
use crate::api::{is_set, keys};
use crate::model::{
    App, Claim, Comparison, Destination, Digest, GateKey, Key, Kind, LONGEST_DEPENDS_ON, Shape, SyncOn, SyncWave, clip,
};

pub const DEFAULT_TRACKING_LABEL: &str = "app.kubernetes.io/instance";
pub const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

pub fn refresh_annotation(kind: Kind) -> &'static str {
    match kind {
        Kind::Application => "argocd.argoproj.io/refresh",
        Kind::ApplicationSet => "argocd.argoproj.io/application-set-refresh",
    }
}

pub fn read(kind: Kind, metadata: &wire::Metadata<'_>, tracking_label: &str) -> App {
    let key = Key::new(kind, intern(&metadata.namespace), &metadata.name);
    let gate_namespace = metadata.label(keys::GATE_NAMESPACE).unwrap_or(&metadata.namespace);
    let gate = metadata.label(keys::GATE).filter(|_| kind == Kind::Application);
    let shape = Shape {
        labels: metadata.labels.iter().map(|(key, value)| (intern(key), intern(value))).collect(),
        gate: gate.map(|name| GateKey::new(intern(gate_namespace), intern(name))),
        visible: is_set(metadata.label(keys::VISIBLE)),
        sync_wave: metadata.annotation(SYNC_WAVE).map_or(SyncWave::Absent, |text| {
            text.parse().map_or_else(|_| SyncWave::Malformed(clip(text, 40).into()), SyncWave::Number)
        }),
        depends_on: (metadata.annotation(keys::DEPENDS_ON).filter(|_| kind == Kind::Application))
            .map(|text| intern(&text[..text.ceil_char_boundary(LONGEST_DEPENDS_ON + 1)])),
        claim: claim(&key, metadata, tracking_label),
        ..Shape::default()
    };
    let (removal, deletion) = removal::of_metadata(kind, metadata);
    App {
        uid: Digest::of([&*metadata.uid]),
        version: metadata.resource_version.parse().unwrap_or_default(),
        shape,
        removal,
        deletion,
        refresh_pending: metadata.annotation(refresh_annotation(kind)).is_some(),
        ignore_drift: is_set(metadata.annotation(keys::IGNORE_DRIFT)),
        sync_on: match metadata.annotation(keys::SYNC_ON) {
            None | Some("Diff") => SyncOn::Diff,
            Some("Revision") => SyncOn::Revision,
            Some(_) => SyncOn::Malformed,
        },
        ..App::new(key)
    }
}

fn claim(key: &Key, metadata: &wire::Metadata<'_>, tracking_label: &str) -> Claim {
    let set = metadata.owner_references.iter().find(|owner| owner.controller && *owner.kind == *"ApplicationSet");
    // Tracking ids get copied from one object to another, and count only on the object that they name.
    let own_id = |id: &str| id.strip_suffix(&format!(":{GROUP}/{:?}:{key}", key.kind)).map(intern);
    Claim {
        set: set.map(|owner| (intern(&owner.name), Digest::of([&*owner.uid]))),
        annotation: metadata.annotation(TRACKING_ID).and_then(own_id),
        label: metadata.label(tracking_label).map(intern),
    }
}

pub fn destination(destination: &wire::Destination<'_>) -> Destination {
    let [name, server, namespace] = destination.parts().map(intern);
    Destination { name, server, namespace }
}

/// Keeps enough of an object that does not parse to give it its place, where it will block.
pub fn unreadable(kind: Kind, json: &str, tracking_label: &str, error: &serde_json::Error) -> serde_json::Result<App> {
    let outline: wire::Outline<'_> = serde_json::from_str(json)?;
    let mut app = read(kind, &outline.metadata, tracking_label);
    if let Some(Ok(spec)) = outline.spec.map(|spec| serde_json::from_str::<wire::SpecOutline<'_>>(spec.get())) {
        app.shape.destination = destination(&spec.destination);
    }
    app.shape.children_incomplete = true;
    // The position moves with every write to the object, which would rewrite the gate's status each time.
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    app.comparison = Comparison::Unreadable(clip(cause, 200).into());
    Ok(app)
}

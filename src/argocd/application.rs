//! An Application as a snapshot.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::history::{self, Nulls};
use super::intern::intern;
use super::sources::{Sources, content, head, present_revisions, sources_digest};
use super::{GROUP, canonical, metadata, operation, removal, wire};
use crate::api::keys;
use crate::model::{
    App, Child, ChildState, Compared, Comparison, Diff, Digest, Health, Key, Kind, Policy, Revision, Target, clip,
    clip_middle,
};

/// Fails only if not even the metadata can be read. Any other fault gives a snapshot that is `Unreadable`.
pub fn read_application(json: &str, tracking_label: &str) -> serde_json::Result<App> {
    serde_json::from_str(json)
        .and_then(|application| snapshot(&application, tracking_label))
        .or_else(|error| metadata::unreadable(Kind::Application, json, tracking_label, &error))
}

fn snapshot(application: &wire::Application<'_>, tracking_label: &str) -> serde_json::Result<App> {
    let wire::Application { spec, status, .. } = application;
    let sources = Sources::of(spec)?;
    let namespace_metadata = canonical::digest(&canonical::parse(spec.sync_policy.managed_namespace_metadata)?);
    let placement = Digest::of(spec.destination.parts());
    let automated = &spec.sync_policy.automated;

    let mut app = metadata::read(Kind::Application, &application.metadata, tracking_label);
    app.shape.destination = metadata::destination(&spec.destination);
    app.shape.children = children(&status.resources);
    app.shape.children_incomplete = status.resources.is_empty() && *status.sync.status != *"Synced";
    app.shape.never_accepted =
        status.history.is_empty() && status.conditions.iter().any(|it| *it.kind == *"InvalidSpecError");
    app.project = intern(&spec.project);
    app.policy = Policy {
        prune: automated.prune.unwrap_or_default(),
        self_heal: automated.self_heal.unwrap_or_default(),
        allow_empty: automated.allow_empty.unwrap_or_default(),
        options: spec.sync_policy.sync_options.map(|raw| intern(raw.get())),
        retry: spec.sync_policy.retry.map(|raw| intern(raw.get())),
    };
    let parts = [sources.digest, placement, namespace_metadata].into_iter().chain(sources.nulls());
    app.spec = Digest::of(parts.map(Digest::bytes));
    let (history, nulls) = history::read(status, &sources)?;
    app.history = history;
    if app.ignore_drift || app.syncs_on_revision() {
        app.history.iter_mut().for_each(|it| it.newest_revisions = history::newest_revisions(status));
    }
    app.comparison =
        comparison(application, &sources, app.spec, Digest::of([placement, namespace_metadata].map(Digest::bytes)))?;
    if app.shape.gate.is_some() {
        allow_for_nulls(&mut app.comparison, nulls, &application.metadata);
    }
    app.health = match health(&status.health.status) {
        Health::Missing if app.ignore_drift && app.history.is_some() => health_of_the_rest(status),
        health => health,
    };
    app.health_since = status.health.last_transition_time.time();
    app.operation = operation::read(application, sources.digest)?.map(Box::new);
    app.keeps_no_way_back = spec.revision_history_limit.is_some_and(|limit| limit < 2);
    app.has_only_hooks = *status.sync.status == *"Synced" && status.resources.iter().all(|resource| resource.hook);
    removal::add_from_application(&mut app, application);
    app.uses_hydrator = spec.source_hydrator.is_some();
    app.installs_wavegate =
        status.resources.iter().any(|it| *it.name == *keys::CRD_NAME && *it.kind == *"CustomResourceDefinition");
    Ok(app)
}

fn comparison(
    application: &wire::Application<'_>,
    sources: &Sources,
    spec: Digest,
    placement: Digest,
) -> serde_json::Result<Comparison> {
    let status = &application.status;
    let is_error = |kind: &str| matches!(kind, "ComparisonError" | "InvalidSpecError" | "UnknownError");
    if let Some(error) = status.conditions.iter().find(|condition| is_error(&condition.kind)) {
        return Ok(Comparison::Failed(clip_middle(&error.message, 400).into()));
    }

    let revisions = present_revisions(&status.sync, sources);
    let is_resolved = revisions.len() == sources.values.len() && revisions.iter().all(|it| !it.is_empty());
    if !is_resolved || !matches!(&*status.sync.status, "Synced" | "OutOfSync") || !is_current(application, sources)? {
        return Ok(Comparison::Pending);
    }

    let followed = sources.values.iter().zip(revisions);
    let followed = followed.map(|(source, revision)| Revision { head: head(source), value: intern(revision) });
    let json = sources.to_json().to_string().into();
    let target = Target::new(spec, placement, content(sources.digest, revisions), followed.collect(), json);
    Ok(Comparison::Done(Compared { target: Arc::new(target), at: status.reconciled_at.time(), diff: diff(status) }))
}

/// `comparedTo` has no nulls, so after a change in one alone an old status passes for new. The change would then come
/// to light as drift, out of order. Argo CD does not even compare again when the last null is removed.
fn allow_for_nulls(comparison: &mut Comparison, nulls: Nulls, metadata: &wire::Metadata<'_>) {
    let Comparison::Done(Compared { at, diff: Diff { changed: changed @ None, .. }, .. }) = comparison else { return };
    match nulls {
        Nulls::Changed => *changed = Some(intern("a null in helm.valuesObject")),
        // While the spec has a null, Argo CD compares after every write to the Application.
        Nulls::Unknown if *at < metadata.sources_written_at() => *comparison = Comparison::Pending,
        Nulls::Unknown | Nulls::Same => {}
    }
}

/// Whether the status is about the present spec.
fn is_current(application: &wire::Application<'_>, sources: &Sources) -> serde_json::Result<bool> {
    let wire::Application { spec, status, .. } = application;
    let compared = &status.sync.compared_to;
    let same_sources = if sources.plural {
        sources_digest(&compared.sources)? == sources.digest
    } else {
        let is_verbatim =
            spec.source_hydrator.is_none() && compared.source.map(RawValue::get) == spec.source.map(RawValue::get);
        is_verbatim || sources_digest(compared.source.as_slice())? == sources.digest
    };

    // comparedTo leaves out the namespace's metadata. Argo CD holds that against the last sync's, and so do we.
    let wanted = spec.sync_policy.managed_namespace_metadata;
    let last_sync = status.operation_state.as_ref().and_then(|state| state.sync_result.as_ref());
    let overlooks_metadata = match last_sync {
        Some(result) if wanted.is_some() && *status.sync.status == *"Synced" => {
            !canonical::same(wanted, result.managed_namespace_metadata)?
        }
        _ => false,
    };

    Ok(same_sources
        && !overlooks_metadata
        && compared.destination.parts() == spec.destination.parts()
        && canonical::same(compared.ignore_differences, spec.ignore_differences)?)
}

fn diff(status: &wire::Status<'_>) -> Diff {
    // Resources marked IgnoreExtraneous are listed as leftovers of an Application that is Synced.
    if *status.sync.status == *"Synced" {
        return Diff::default();
    }
    let leftovers: Vec<Digest> =
        (status.resources.iter().filter(|resource| resource.is_leftover())).map(wire::Resource::name_digest).collect();
    let changed = match status.resources.iter().find(|resource| resource.differs()) {
        Some(resource) => Some(clip(&format!("{} {}", &*resource.kind, &*resource.name), 120).into()),
        None => leftovers.is_empty().then(|| intern("the namespace's metadata")),
    };
    Diff {
        changed,
        differing: status
            .resources
            .iter()
            .filter(|resource| resource.differs())
            .map(wire::Resource::name_digest)
            .collect(),
        has_secret: status.resources.iter().any(|resource| resource.differs() && *resource.kind == *"Secret"),
        only_leftovers: !leftovers.is_empty() && status.resources.iter().all(|it| it.hook || it.requires_pruning),
        leftovers: (!leftovers.is_empty()).then(|| Digest::sum(leftovers)),
    }
}

fn children(resources: &[wire::Resource<'_>]) -> Box<[Child]> {
    let child = |resource: &wire::Resource<'_>| {
        let kind = match (&*resource.group, &*resource.kind) {
            (GROUP, "Application") if !resource.hook => Kind::Application,
            (GROUP, "ApplicationSet") if !resource.hook => Kind::ApplicationSet,
            _ => return None,
        };
        let state = match &*resource.status {
            "Synced" | "OutOfSync" if resource.requires_pruning => ChildState::Leftover,
            "Synced" => ChildState::Applied,
            "OutOfSync" => ChildState::Unapplied,
            "" if resource.requires_pruning => ChildState::Leftover,
            _ => ChildState::Unknown,
        };
        Some(Child {
            key: Key::new(kind, intern(&resource.namespace), &resource.name),
            state,
            sync_wave: resource.sync_wave,
        })
    };
    let mut children: Vec<Child> = resources.iter().filter_map(child).collect();
    children.sort_unstable_by(|a, b| a.key.cmp(&b.key));
    children.into()
}

/// Before 3.4 one absent resource makes an Application Missing, which hides that another is Progressing or Suspended.
fn health_of_the_rest(status: &wire::Status<'_>) -> Health {
    let has = |wanted: &Health| status.resources.iter().any(|it| !it.hook && health(&it.health.status) == *wanted);
    [Health::Progressing, Health::Suspended].into_iter().find(has).unwrap_or(Health::Healthy)
}

fn health(status: &str) -> Health {
    match status {
        "Healthy" => Health::Healthy,
        "Suspended" => Health::Suspended,
        "Progressing" => Health::Progressing,
        "Missing" => Health::Missing,
        "Degraded" => Health::Degraded,
        _ => Health::Unknown,
    }
}

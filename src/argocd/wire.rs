//! The fields that are read, borrowed from the JSON text. All else is skipped without being built.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Deref;

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::model::Digest;

/// A string that is copied only if it has escapes.
#[derive(Deserialize, Default, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Str<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::borrow::Borrow<str> for Str<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl Str<'_> {
    pub fn time(&self) -> Option<Timestamp> {
        self.0.parse().ok()
    }
}

/// Go writes `null` for an empty list or map where the field lacks `omitempty`.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

/// Declares structs whose fields may all be absent or null.
macro_rules! wire {
    ($(struct $name:ident { $($(#[$meta:meta])* $field:ident: $kind:ty,)* })*) => {$(
        #[derive(Deserialize, Default)]
        #[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
        pub struct $name<'a> {
            $($(#[$meta])* #[serde(deserialize_with = "or_default")] pub $field: $kind,)*
        }
    )*};
}

type Raw<'a> = Option<&'a RawValue>;

wire! {
    struct Metadata {
        name: Str<'a>,
        namespace: Str<'a>,
        uid: Str<'a>,
        resource_version: Str<'a>,
        generation: i64,
        deletion_timestamp: Option<Str<'a>>,
        finalizers: Vec<Str<'a>>,
        labels: BTreeMap<Str<'a>, Str<'a>>,
        annotations: BTreeMap<Str<'a>, Str<'a>>,
        owner_references: Vec<OwnerReference<'a>>,
        managed_fields: Raw<'a>,
    }

    struct Manager {
        time: Str<'a>,
        fields_v1: BTreeMap<Str<'a>, BTreeMap<Str<'a>, IgnoredAny>>,
    }

    struct OwnerReference {
        kind: Str<'a>,
        name: Str<'a>,
        uid: Str<'a>,
        controller: bool,
    }

    struct Outline {
        metadata: Metadata<'a>,
        spec: Raw<'a>,
    }

    struct SpecOutline {
        destination: Destination<'a>,
    }

    struct Application {
        metadata: Metadata<'a>,
        spec: Spec<'a>,
        operation: Option<Operation<'a>>,
        status: Status<'a>,
    }

    struct Spec {
        project: Str<'a>,
        source: Raw<'a>,
        sources: Vec<&'a RawValue>,
        source_hydrator: Option<Hydrator<'a>>,
        destination: Destination<'a>,
        ignore_differences: Raw<'a>,
        sync_policy: SyncPolicy<'a>,
        revision_history_limit: Option<i64>,
    }

    struct Hydrator {
        dry_source: Location<'a>,
        sync_source: Location<'a>,
    }

    struct Location {
        #[serde(rename = "repoURL")]
        repo_url: Str<'a>,
        path: Str<'a>,
        target_branch: Str<'a>,
    }

    struct Destination {
        name: Str<'a>,
        server: Str<'a>,
        namespace: Str<'a>,
    }

    struct SyncPolicy {
        automated: Automated,
        sync_options: Raw<'a>,
        retry: Raw<'a>,
        managed_namespace_metadata: Raw<'a>,
    }

    struct Status {
        conditions: Vec<Condition<'a>>,
        health: HealthStatus<'a>,
        history: Vec<HistoryEntry<'a>>,
        operation_state: Option<OperationState<'a>>,
        reconciled_at: Str<'a>,
        resources: Vec<Resource<'a>>,
        sync: SyncStatus<'a>,
    }

    struct Condition {
        #[serde(rename = "type")]
        kind: Str<'a>,
        status: Str<'a>,
        message: Str<'a>,
    }

    struct HealthStatus {
        status: Str<'a>,
        last_transition_time: Str<'a>,
    }

    struct HistoryEntry {
        id: i64,
        deployed_at: Str<'a>,
        initiated_by: Initiator<'a>,
        revision: Str<'a>,
        revisions: Vec<Str<'a>>,
        source: Raw<'a>,
        sources: Vec<&'a RawValue>,
    }

    struct Resource {
        group: Str<'a>,
        kind: Str<'a>,
        namespace: Str<'a>,
        name: Str<'a>,
        status: Str<'a>,
        hook: bool,
        requires_pruning: bool,
        requires_deletion_confirmation: bool,
        sync_wave: i64,
        health: HealthStatus<'a>,
    }

    struct SyncStatus {
        status: Str<'a>,
        compared_to: ComparedTo<'a>,
        revision: Str<'a>,
        revisions: Vec<Str<'a>>,
    }

    struct ComparedTo {
        source: Raw<'a>,
        sources: Vec<&'a RawValue>,
        destination: Destination<'a>,
        ignore_differences: Raw<'a>,
    }

    struct Operation {
        initiated_by: Initiator<'a>,
        info: Vec<Info<'a>>,
        sync: SyncRequest<'a>,
    }

    struct Initiator {
        automated: bool,
        username: Str<'a>,
    }

    struct Info {
        name: Str<'a>,
        value: Str<'a>,
    }

    struct SyncRequest {
        revision: Str<'a>,
        revisions: Vec<Str<'a>>,
        source: Raw<'a>,
        sources: Vec<&'a RawValue>,
        prune: bool,
        dry_run: bool,
        resources: Vec<IgnoredAny>,
        manifests: Vec<IgnoredAny>,
        sync_strategy: SyncStrategy<'a>,
    }

    struct SyncStrategy {
        apply: Raw<'a>,
    }

    struct OperationState {
        operation: Operation<'a>,
        phase: Str<'a>,
        message: Str<'a>,
        retry_count: i64,
        started_at: Str<'a>,
        finished_at: Str<'a>,
        sync_result: Option<SyncResult<'a>>,
    }

    struct SyncResult {
        revision: Str<'a>,
        revisions: Vec<Str<'a>>,
        source: Raw<'a>,
        sources: Vec<&'a RawValue>,
        managed_namespace_metadata: Raw<'a>,
        resources: Vec<ResourceResult<'a>>,
    }

    struct ResourceResult {
        status: Str<'a>,
        message: Str<'a>,
    }

    struct Set {
        metadata: Metadata<'a>,
        spec: SetSpec<'a>,
        status: SetStatus<'a>,
    }

    struct SetSpec {
        strategy: SetStrategy<'a>,
    }

    struct SetStrategy {
        #[serde(rename = "type")]
        kind: Str<'a>,
        rolling_sync: Option<IgnoredAny>,
    }

    struct SetStatus {
        conditions: Vec<Condition<'a>>,
        resources: Vec<Resource<'a>>,
        resources_count: usize,
    }

    struct ProjectSpec {
        sync_windows: Vec<Window<'a>>,
    }

    struct Window {
        kind: Str<'a>,
        schedule: Str<'a>,
        duration: Str<'a>,
        time_zone: Str<'a>,
        applications: Vec<String>,
        clusters: Vec<String>,
        namespaces: Vec<String>,
        and_operator: bool,
    }
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Automated {
    pub prune: Option<bool>,
    pub self_heal: Option<bool>,
    pub allow_empty: Option<bool>,
}

impl Metadata<'_> {
    /// The last write by anyone who has set a source. What that write changed is not recorded.
    pub fn sources_written_at(&self) -> Option<Timestamp> {
        let managers: Vec<Manager<'_>> = serde_json::from_str(self.managed_fields?.get()).ok()?;
        let sets_source = |manager: &&Manager<'_>| {
            let spec = manager.fields_v1.get("f:spec");
            spec.is_some_and(|spec| spec.contains_key("f:source") || spec.contains_key("f:sources"))
        };
        managers.iter().filter(sets_source).filter_map(|manager| manager.time.time()).max()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(|value| &**value)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(|value| &**value)
    }
}

impl Destination<'_> {
    pub fn parts(&self) -> [&str; 3] {
        [&self.name, &self.server, &self.namespace]
    }
}

impl Resource<'_> {
    pub fn name_digest(&self) -> Digest {
        Digest::of([&*self.group, &self.kind, &self.namespace, &self.name])
    }

    pub fn differs(&self) -> bool {
        !self.hook && !self.requires_pruning && *self.status != *"Synced"
    }

    pub fn is_leftover(&self) -> bool {
        !self.hook && self.requires_pruning
    }
}

/// Argo CD has a singular and a plural of sources and of revisions everywhere. A plural that is not empty wins.
pub fn one_or_many<'a, T>(one: Option<&'a T>, many: &'a [T]) -> &'a [T] {
    match one {
        Some(one) if many.is_empty() => std::slice::from_ref(one),
        _ => many,
    }
}

//! A snapshot of an Application or ApplicationSet: only the fields that decide.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Deletion, Digest, GateKey, Key, Operation, Removal, Text};

pub const CLUSTER_SCOPED: &str = "(cluster-scoped)";
/// In bytes.
pub const LONGEST_DEPENDS_ON: usize = 8 * 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct App {
    pub key: Key,
    pub uid: Digest,
    /// The resourceVersion, which the API server counts upward within one kind.
    pub version: u64,
    pub shape: Shape,
    pub removal: Removal,
    pub deletion: Option<Box<Deletion>>,
    pub refresh_pending: bool,
    pub ignore_drift: bool,
    pub sync_on: SyncOn,
    pub project: Text,
    pub policy: Policy,
    /// Covers what a commit can change in the spec to make it render or land differently.
    pub spec: Digest,
    pub comparison: Comparison,
    pub health: Health,
    pub health_since: Option<Timestamp>,
    /// The operation that is set, or else the last one.
    pub operation: Option<Box<Operation>>,
    pub history: Option<History>,
    /// Its revisionHistoryLimit drops the entry before a sync as that sync ends.
    pub keeps_no_way_back: bool,
    /// It is Synced with no resource but hooks, which no diff covers.
    pub has_only_hooks: bool,
    pub uses_hydrator: bool,
    /// The fence lets such an Application through, so that WaveGate cannot lock out its own upgrade.
    pub installs_wavegate: bool,
}

/// What makes a new target a change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyncOn {
    Diff,
    Revision,
    /// Taken as `Revision`, since a sync too many does less harm than a hook that never runs.
    Malformed,
}

/// What decides an Application's place in a gate. It changes seldom.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shape {
    /// Sorted by key.
    pub labels: Box<[(Text, Text)]>,
    pub gate: Option<GateKey>,
    pub visible: bool,
    pub sync_wave: SyncWave,
    /// The annotation as it is written. One that is too long is cut just past [`LONGEST_DEPENDS_ON`].
    pub depends_on: Option<Text>,
    pub destination: Destination,
    pub claim: Claim,
    /// The Applications and ApplicationSets that its status lists, sorted by key.
    pub children: Box<[Child]>,
    /// Its status lists no children yet, or only some.
    pub children_incomplete: bool,
    pub rolling_sync: bool,
    /// Argo CD refuses its spec, as when its project forbids it, and has never synced it.
    pub never_accepted: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum SyncWave {
    #[default]
    Absent,
    Number(i64),
    Malformed(Text),
}

impl SyncWave {
    pub fn number(&self) -> Option<i64> {
        match self {
            Self::Absent => Some(0),
            Self::Number(number) => Some(*number),
            Self::Malformed(_) => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Destination {
    pub name: Text,
    pub server: Text,
    pub namespace: Text,
}

impl Destination {
    pub fn cluster(&self) -> &Text {
        if self.name.is_empty() { &self.server } else { &self.name }
    }

    pub fn namespace_or_scope(&self) -> &str {
        if self.namespace.is_empty() { CLUSTER_SCOPED } else { &self.namespace }
    }
}

/// Whom an object says it belongs to. Anyone who may edit it can write this, so it proves nothing alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claim {
    /// The name and uid of an ApplicationSet in the same namespace.
    pub set: Option<(Text, Digest)>,
    /// The parent's instance name in a tracking annotation that names this very object.
    pub annotation: Option<Text>,
    /// The parent's instance name in the tracking label, where it may be cut short.
    pub label: Option<Text>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Child {
    pub key: Key,
    pub state: ChildState,
    pub sync_wave: i64,
}

/// Whether the parent has applied the child's manifest. It says nothing of the child's own sync.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChildState {
    Applied,
    Unapplied,
    /// Live and marked as the parent's, but not in its Git.
    Leftover,
    /// The parent cannot be rendered.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub prune: bool,
    pub self_heal: bool,
    pub allow_empty: bool,
    /// The sync options and the retry strategy, as JSON that only the wire format reads.
    pub options: Option<Text>,
    pub retry: Option<Text>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Comparison {
    Unreadable(Text),
    Failed(Text),
    /// The status is not about the present spec.
    Pending,
    Done(Compared),
    /// An ApplicationSet without errors.
    Generated,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Compared {
    pub target: Arc<Target>,
    pub at: Option<Timestamp>,
    pub diff: Diff,
}

/// How the live state differs from the target.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diff {
    /// One of the things that a sync would create or change.
    pub changed: Option<Text>,
    /// Digests of the names of all the resources that it would.
    pub differing: Box<[Digest]>,
    /// A Secret is among them. Argo CD's API masks its values, so no rendering tells a change in it from drift.
    pub has_secret: bool,
    /// Covers the names of the live resources that the target lacks.
    pub leftovers: Option<Digest>,
    pub only_leftovers: bool,
}

/// A state of Git to sync to.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// Covers the spec and the revisions.
    pub digest: Digest,
    /// Covers the sources and the revisions, which is all that operations and history record. They may have lost
    /// the nulls of Helm values, so only `digest` covers those.
    pub content: Digest,
    /// Covers the destination and its namespace's metadata, which an operation cannot pin.
    pub placement: Digest,
    /// Covers the set of heads and their revisions. Targets of one lineage are equally new.
    pub lineage: Digest,
    /// One for each source.
    pub revisions: Box<[Revision]>,
    /// As JSON that only the wire format reads.
    pub sources: Text,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    /// Covers the repository, the chart and the ref that the source follows.
    pub head: Digest,
    pub value: Text,
}

impl Revision {
    pub fn digest(&self) -> Digest {
        Digest::of([&self.head.bytes(), self.value.as_bytes()])
    }
}

impl Target {
    pub fn new(spec: Digest, placement: Digest, content: Digest, revisions: Box<[Revision]>, sources: Text) -> Self {
        let mut distinct: Vec<Digest> = revisions.iter().map(Revision::digest).collect();
        distinct.sort_unstable();
        distinct.dedup();
        Self {
            digest: Self::digest_of(spec, content),
            content,
            placement,
            lineage: Digest::sum(distinct),
            revisions,
            sources,
        }
    }

    pub fn digest_of(spec: Digest, content: Digest) -> Digest {
        Digest::of([spec.bytes(), content.bytes()])
    }

    pub fn is_of(&self, spec: Digest) -> bool {
        Self::digest_of(spec, self.content) == self.digest
    }

    pub fn revision_list(&self) -> String {
        self.revisions.iter().map(|revision| &*revision.value).collect::<Vec<_>>().join(",")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Health {
    Healthy,
    Suspended,
    Progressing,
    Missing,
    Degraded,
    #[default]
    Unknown,
}

/// The full, successful syncs that Argo CD remembers.
#[derive(Clone, Debug, PartialEq)]
pub struct History {
    pub oldest_id: i64,
    pub newest_id: i64,
    pub newest_content: Digest,
    pub newest_at: Option<Timestamp>,
    /// Kept only where status cannot show that later targets have changed nothing.
    pub newest_revisions: Option<Text>,
    /// Some entry has the present revisions.
    pub has_present: bool,
}

impl App {
    /// An object of which only the name is known.
    pub fn new(key: Key) -> Self {
        Self {
            key,
            uid: Digest::default(),
            version: 0,
            shape: Shape::default(),
            removal: Removal::default(),
            deletion: None,
            refresh_pending: false,
            ignore_drift: false,
            sync_on: SyncOn::Diff,
            project: Text::default(),
            policy: Policy::default(),
            spec: Digest::default(),
            comparison: Comparison::Pending,
            health: Health::Unknown,
            health_since: None,
            operation: None,
            history: None,
            keeps_no_way_back: false,
            has_only_hooks: false,
            uses_hydrator: false,
            installs_wavegate: false,
        }
    }

    pub fn compared(&self) -> Option<&Compared> {
        match &self.comparison {
            Comparison::Done(compared) => Some(compared),
            _ => None,
        }
    }

    pub fn target(&self) -> Option<&Arc<Target>> {
        self.compared().map(|compared| &compared.target)
    }

    /// Its status is about its present spec, and has no error.
    pub fn is_sound(&self) -> bool {
        matches!(self.comparison, Comparison::Done(_) | Comparison::Generated)
    }

    pub fn has_error(&self) -> bool {
        matches!(self.comparison, Comparison::Failed(_) | Comparison::Unreadable(_))
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion.is_some()
    }

    /// Argo CD keeps its resources until someone confirms.
    pub fn awaits_confirmation(&self) -> bool {
        self.removal.asks_confirmation
            && self.removal.cascades
            && self.deletion.as_ref().is_some_and(|it| !it.is_confirmed)
    }

    /// Whether its gate syncs it at each new target.
    pub fn syncs_on_revision(&self) -> bool {
        self.sync_on != SyncOn::Diff && self.shape.gate.is_some()
    }

    pub fn active_operation(&self) -> Option<&Operation> {
        self.operation.as_deref().filter(|operation| operation.is_active())
    }

    pub fn is_member_of(&self, gate: &GateKey) -> bool {
        self.shape.gate.as_ref() == Some(gate)
    }

    /// Whether the gate may know of it at all, owners aside.
    pub fn is_visible_to(&self, gate: &GateKey) -> bool {
        self.shape.visible || self.key.namespace == gate.namespace || self.is_member_of(gate)
    }

    /// Whether the two take the same place in every gate.
    pub fn has_shape_of(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.shape, &other.shape);
        let is_wanted = |child: &Child| matches!(child.state, ChildState::Applied | ChildState::Unapplied);
        let same_child =
            |(a, b): (&Child, &Child)| a.key == b.key && (a.state == b.state || is_wanted(a) && is_wanted(b));
        let leaves = |app: &Self| {
            let Removal { cascades, is_never_pruned, outlives_parent, .. } = app.removal;
            [app.is_deleting(), app.policy.prune, cascades, is_never_pruned, outlives_parent]
        };
        self.uid == other.uid
            && leaves(self) == leaves(other)
            && ours.labels == theirs.labels
            && (&ours.gate, ours.visible, &ours.sync_wave) == (&theirs.gate, theirs.visible, &theirs.sync_wave)
            && (&ours.destination, &ours.claim) == (&theirs.destination, &theirs.claim)
            && (ours.children_incomplete, ours.rolling_sync) == (theirs.children_incomplete, theirs.rolling_sync)
            && (ours.never_accepted, &ours.depends_on) == (theirs.never_accepted, &theirs.depends_on)
            && ours.children.len() == theirs.children.len()
            && ours.children.iter().zip(&theirs.children).all(same_child)
    }
}

impl Shape {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.iter().find(|(name, _)| **name == *key).map(|(_, value)| &**value)
    }

    pub fn child(&self, key: &Key) -> Option<&Child> {
        self.children.binary_search_by(|child| child.key.cmp(key)).ok().map(|index| &self.children[index])
    }

    /// The children whose manifests it has yet to apply.
    pub fn unapplied(&self) -> impl Iterator<Item = &Child> {
        self.children.iter().filter(|child| child.state == ChildState::Unapplied)
    }
}

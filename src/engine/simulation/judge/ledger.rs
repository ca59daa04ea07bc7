//! What the judge has seen happen to each Application and to the gate.

use crate::api::APPLICATION_PREFIX;
use crate::engine::simulation::clock::{Millis, SECOND};
use crate::engine::simulation::cluster::Cluster;
use crate::engine::simulation::git::{Content, Seq, Source};

/// The longest that news of a workload takes to reach the controller while the watches work.
pub const LAG: Millis = 15 * SECOND;

/// A violation's message begins with a tag and a colon.
pub type Verdict = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($violation:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($violation)*));
        }
    };
}
pub(super) use require;

/// By when a controller that is acting now has heard of what happened then.
pub fn heard_at(cluster: &Cluster, happened_at: Millis) -> Millis {
    happened_at.max(cluster.watches.stalled_until) + LAG
}

/// By when it has also been able to do something about it.
pub fn heeded_at(cluster: &Cluster, happened_at: Millis) -> Millis {
    heard_at(cluster, happened_at.max(cluster.hindered_until))
}

/// The earliest states of Git that can have asked for a version and for a spec.
#[derive(Clone, Copy, Default)]
pub struct Since {
    pub version: Seq,
    pub spec: Seq,
}

#[derive(Clone, Default)]
pub struct Entry {
    pub has_existed: bool,
    /// What it was last Healthy on, with its hook done.
    pub proven: Option<Content>,
    /// What it ran when the gate last lost what it had stored. No rollback knows of anything before that.
    pub inherited: Option<Content>,
    /// Of what it runs.
    pub since: Since,
    /// Each source that its status has shown, and from when.
    pub seen: Vec<(Source, Millis)>,
    /// When our last full sync was started, and when it was applied.
    pub started_at: Option<Millis>,
    pub changed_at: Option<Millis>,
    /// When anyone's operation was last applied.
    pub applied_at: Option<Millis>,
    /// The sources of our syncs since it was last returned, each with its start.
    pub synced: Vec<(Source, Millis)>,
    pub was_terminated: bool,
    /// Our last operation failed as its cluster was out of reach.
    pub was_cut_off: bool,
    /// Its last operation, dry runs aside, is a full sync of ours.
    pub is_ours: bool,
    /// When a person's operation last changed it.
    pub touched_at: Option<Millis>,
    /// It has an error, or a failed sync with no full, successful one since. And when it last had.
    pub is_failing: bool,
    pub failing_at: Option<Millis>,
    /// When its status last had it unhealthy. Far ahead while it does.
    pub unready_at: Option<Millis>,
    /// The newest history entry when that sync failed.
    pub failed_after: Option<Option<i64>>,
    /// When an operation of ours last failed.
    pub failed_at: Option<Millis>,
    /// The revisions that an approver was shown and approved.
    pub approved: Vec<Seq>,
    /// One of them lacks the leftover that it has now.
    pub is_prune_approved: bool,
    pub is_deletion_approved: bool,
}

#[derive(Default)]
pub struct Ledger {
    pub entries: Vec<Entry>,
    /// When the gate was last made anew or edited.
    pub upset_at: Millis,
    /// When the gate last lost what it had stored.
    pub forgot_at: Option<Millis>,
    /// Each time at which Git changed, with the first state that was new then.
    pub pushes: Vec<(Millis, Seq)>,
    pub latest: Seq,
    pub retried_at: Option<Millis>,
    pub has_had_timeouts: bool,
    /// The waves and Applications that someone has skipped since the gate was last Ready.
    pub skipped: Vec<String>,
    /// The last state of Git that was all deployed, with the gate Ready, if nothing has upset the gate since.
    pub rested_on: Option<Seq>,
}

impl Ledger {
    pub fn is_skipped(&self, cluster: &Cluster, object: usize) -> bool {
        self.skipped.iter().any(|name| match name.strip_prefix(APPLICATION_PREFIX) {
            Some(application) => cluster.snapshots.key(object).is_called(application),
            None => cluster.gate.wave_named(name) == cluster.gate.waves[object],
        })
    }
}

/// The workloads that this object depends on.
pub fn below(cluster: &Cluster, index: usize) -> impl Iterator<Item = usize> {
    cluster.scenario.workloads().filter(move |lower| cluster.gate.edges.is_surely_below(*lower, index))
}

pub fn above(cluster: &Cluster, index: usize) -> impl Iterator<Item = usize> {
    cluster.scenario.workloads().filter(move |upper| cluster.gate.edges.is_below(index, *upper))
}

pub fn in_wave_of(cluster: &Cluster, index: usize) -> impl Iterator<Item = usize> {
    cluster.scenario.workloads().filter(move |other| cluster.gate.waves[*other] == cluster.gate.waves[index])
}

//! Label and annotation keys.

/// What every key of ours starts with.
pub const PREFIX: &str = "wavegate.io/";

/// Label on an Application: the gate that it joins.
pub const GATE: &str = "wavegate.io/gate";
/// Label on an Application: the gate's namespace, when that is not the Application's own.
pub const GATE_NAMESPACE: &str = "wavegate.io/gate-namespace";
/// Label on an Application, a gate or a required object: gates in other namespaces may wait for it.
pub const VISIBLE: &str = "wavegate.io/visible";
/// Label on a CronJob: gates may run it. On a required object: expressions of gates elsewhere may read all of it.
pub const CHECK: &str = "wavegate.io/check";
/// Label on a check's Job: the uid of its gate.
pub const GATE_UID: &str = "wavegate.io/gate-uid";
/// Annotation on a member: the names and globs of the Applications that it comes after.
pub const DEPENDS_ON: &str = "wavegate.io/depends-on";
/// Annotation on an Application: it passes while OutOfSync or Missing, once its target was synced.
pub const IGNORE_DRIFT: &str = "wavegate.io/ignore-drift";
/// Annotation on a member: with `Revision`, it is synced at each new target, even if nothing differs.
pub const SYNC_ON: &str = "wavegate.io/sync-on";
/// Annotation on an Application, set by `force`: who confirmed its deletion past the gate, and why.
pub const FORCED_DELETION: &str = "wavegate.io/forced-deletion";

/// Label on a WaveRollout, beside [`GATE`]: the rollout's number.
pub const ROLLOUT: &str = "wavegate.io/rollout";

/// Annotation on a gate: a [`WaveRequest`](super::WaveRequest) with the token of the wave's approval.
pub const APPROVE: &str = "wavegate.io/approve";
/// Annotation on a gate: a [`WaveRequest`](super::WaveRequest) with the token of the rollout.
pub const SKIP: &str = "wavegate.io/skip";
/// Annotation on a gate: each new value is one retry.
pub const RETRY: &str = "wavegate.io/retry";
/// Annotation on a gate: one or more [`Suspension`](super::Suspension)s.
pub const SUSPEND: &str = "wavegate.io/suspend";

/// The name of WaveGate's own CustomResourceDefinition.
pub const CRD_NAME: &str = "wavegates.wavegate.io";

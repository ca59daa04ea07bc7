//! What a gate's stored status remembers of single Applications.

use std::collections::HashMap;

use jiff::Timestamp;

use super::Failure;
use crate::api::WaveGateStatus;
use crate::model::Digest;

#[derive(Default)]
pub struct Recalled {
    pub failure: Option<Failure>,
    pub hold: Option<Digest>,
    pub manual_sync_at: Option<Timestamp>,
    pub blocked_since: Option<Timestamp>,
}

impl Recalled {
    /// By `namespace/name`.
    pub fn all(status: &WaveGateStatus) -> HashMap<String, Self> {
        let mut all: HashMap<String, Self> = HashMap::new();
        for failed in &status.failed_syncs {
            all.entry(failed.application.clone()).or_default().failure = Some(Failure {
                target: failed.target.parse().unwrap_or_default(),
                attempt: failed.attempt.parse().unwrap_or_default(),
                rollout: None,
                message: failed.message.as_str().into(),
                after_history: failed.after_history,
            });
        }
        for manual in &status.manual_syncs {
            let recalled = all.entry(manual.application.clone()).or_default();
            recalled.hold = manual.holds.as_ref().and_then(|digest| digest.parse().ok());
            recalled.manual_sync_at = manual.at.as_ref().map(|time| time.0);
        }
        for blocker in status.waves.iter().flat_map(|wave| &wave.blockers) {
            let since = blocker.since.as_ref().map(|time| time.0);
            all.entry(blocker.application.clone()).or_default().blocked_since = since;
        }
        all
    }
}

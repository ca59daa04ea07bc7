//! What the leader keeps of one gate.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::head::Head;
use super::job_use::JobUse;
use super::metrics::GateMetrics;
use crate::engine::Protocol;
use crate::model::RequiredKey;

pub struct Run {
    pub protocol: Protocol,
    pub required: BTreeSet<RequiredKey>,
    pub jobs: JobUse,
    pub metrics: GateMetrics,
    pub gate: Arc<Head>,
}

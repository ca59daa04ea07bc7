//! Where the cause that a gate gives lies, so that links and the picture agree with its words.

use crate::cli::cluster::snapshot::{Gate, GateState, application_key};
use crate::cli::cluster::verdicts::Verdicts;
use crate::cli::cluster::why::Holdups;

/// The Application that the gate's cause names, or else one that it tolerates. Status has no field for it, and the
/// first blocker may be another: after a rollback, the lowest wave waits and a higher one has failed.
pub fn culprit(gate: &Gate) -> Option<&str> {
    let message = gate.cause().map_or("", |(_, message)| message);
    let mut blockers = gate.status.waves.iter().flat_map(|wave| &wave.blockers);
    let named = blockers.find(|blocker| message.contains(&format!("Application {}:", blocker.application)));
    named.or(gate.status.tolerated.first()).map(|blocker| &*blocker.application)
}

/// The batch at the root of what holds the gate. A suspension of the whole gate lies in none.
pub fn root(verdicts: &Verdicts<'_>) -> Option<usize> {
    let (gate, layout) = (verdicts.gate, &verdicts.layout);
    let of_culprit = culprit(gate).and_then(|name| batch_of(name, verdicts));
    let failed = gate.rollouts().find_map(|rollout| Some(&*rollout.rollback.as_ref()?.wave));
    let of_rollback = layout.waves.iter().find(|wave| Some(&*wave.name) == failed).map(|wave| wave.batch);
    of_culprit
        .or(of_rollback)
        .or_else(|| Holdups::of(verdicts).worst_root)
        .filter(|_| gate.state() != GateState::Suspended)
}

/// Of `namespace/name`, if it is in one of the gate's waves.
pub fn batch_of(application: &str, verdicts: &Verdicts<'_>) -> Option<usize> {
    let entry = &verdicts.layout.entries[verdicts.position(&application_key(application))?];
    entry.wave.map(|_| entry.batch as usize)
}

//! The commands that `status` suggests for one gate.

use crate::api::{Reason, WavePhase, WaveStatus};
use crate::cli::cluster::advice::{Advice, Shell};
use crate::cli::cluster::snapshot::{self, application_key};
use crate::cli::cluster::verdicts::Verdicts;

const MOST_APPROVALS: usize = 3;

/// The gate's conditions name one cause, while another branch may be ready for its approval.
pub fn next_steps(verdicts: &Verdicts<'_>, shell: &Shell) -> Vec<Advice> {
    let (gate, mut next) = (verdicts.gate, against_cause(verdicts, shell));
    let due = gate.status.waves.iter().filter(|wave| wave.phase == WavePhase::AwaitingApproval).take(MOST_APPROVALS);
    let approve =
        |wave: &WaveStatus| shell.against(Reason::AwaitingApproval, (gate, &verdicts.layout), Some(&wave.name), None);
    let tolerated = gate.status.tolerated.first().map(|blocker| shell.why(&application_key(&blocker.application)));
    for advice in due.flat_map(approve).chain(tolerated) {
        if !next.contains(&advice) {
            next.push(advice);
        }
    }
    next
}

fn against_cause(verdicts: &Verdicts<'_>, shell: &Shell) -> Vec<Advice> {
    let (gate, snapshot) = (verdicts.gate, verdicts.snapshot);
    let Some(reason) = gate.cause().and_then(|(reason, _)| snapshot::reason(reason)) else { return Vec::new() };
    let wave = gate.status.wave.as_deref();
    let blocker = wave.and_then(|wave| gate.wave(wave)?.blockers.first()).map(|it| application_key(&it.application));
    let app = blocker.as_ref().and_then(|key| snapshot.catalog.get(key)).map(|app| &**app);
    match reason {
        Reason::AwaitingApproval | Reason::Suspended | Reason::RolledBack | Reason::RollbackFailed => {
            shell.against(reason, (gate, &verdicts.layout), wave, app)
        }
        _ if blocker.is_some() => app.iter().map(|app| shell.why(&app.key)).collect(),
        _ => shell.against(reason, (gate, &verdicts.layout), wave, None),
    }
}

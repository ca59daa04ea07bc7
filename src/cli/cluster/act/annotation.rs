//! A request to the controller: an annotation on the gate, and the answer in its status.

use serde_json::json;

use super::steps::ANSWER;
use crate::api::{Handled, WaveStatus};
use crate::cli::cluster::client::{Cluster, poll};
use crate::cli::cluster::failure::{Exit, Failure, Result};
use crate::cli::cluster::output::some_of;
use crate::cli::cluster::snapshot::Gate;
use crate::model::GateKey;

pub fn find_wave<'a>(gate: &'a Gate, name: &str) -> Result<&'a WaveStatus> {
    gate.wave(name).ok_or_else(|| {
        let names = some_of(gate.status.waves.iter().map(|wave| &wave.name), 10, gate.status.waves.len());
        let hint = gate.staleness().unwrap_or_else(|| format!("it has these: {names}"));
        Failure::new(format!("{} has no wave {name:?}; {hint}", gate.key))
    })
}

/// Sets the annotation. Unless that is a dry run, returns the gate once the controller has acted on it.
pub async fn send(
    cluster: &Cluster,
    gate: &GateKey,
    (annotation, value): (&str, String),
    record: fn(&Handled) -> &Option<String>,
    dry_run: bool,
) -> Result<Option<Gate>> {
    cluster.patch_gate(gate, &json!({"metadata": {"annotations": {annotation: value}}}), dry_run).await?;
    if dry_run {
        return Ok(None);
    }
    let expected = Some(Handled::record_of(&value));
    let is_handled = |gate: &Gate| *record(&gate.status.handled) == expected;
    let answer = poll(ANSWER, async || Ok(Some(cluster.gate(gate).await?).filter(is_handled))).await?;
    let silence = || {
        let status = cluster.shell.on_gate("status", gate, &[]);
        let message =
            format!("no controller answered in {ANSWER:?}; the request stands until one does. See `{status}`");
        Failure::ending(Exit::TimedOut, message)
    };
    answer.map(Some).ok_or_else(silence)
}

pub fn rejected(cluster: &Cluster, gate: &GateKey, what: &str) -> Failure {
    let events = cluster.shell.kubectl(&["events", &format!("--for=wavegate/{}", gate.name), "-n", &gate.namespace]);
    Failure::ending(Exit::Failed, format!("{what}. See `{events}`"))
}

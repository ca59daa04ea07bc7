//! Prometheus metrics. A gate's series are read from its run at each scrape, so they go when it goes. Label values are
//! names that the API server has validated, or our own words.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Instant;

use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::api::{CheckPhase, ENFORCED, EventReason, READY, RECONCILING, Reason, STALLED, WaveGateStatus, WavePhase};
use crate::engine::Note;
use crate::model::{Action, GateKey, Outcome, Purpose, ReceiverTally, Verb};

const CONDITIONS: [&str; 4] = [READY, RECONCILING, STALLED, ENFORCED];
const PHASES: [&str; 5] = ["Ready", "Progressing", "AwaitingApproval", "Suspended", "Stalled"];
const BYPASSES: [(&str, EventReason); 3] =
    [("manual", EventReason::ManualSync), ("force", EventReason::Forced), ("skip", EventReason::Skipped)];
const VERDICTS: [(&str, EventReason); 2] = [("passed", EventReason::CheckPassed), ("failed", EventReason::CheckFailed)];

pub struct Metrics {
    pub errors: Counter,
    rollouts: Histogram,
    waves: Histogram,
    handovers: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            errors: Counter::default(),
            rollouts: Histogram::new(exponential_buckets(1.0, 2.0, 16)),
            waves: Histogram::new(exponential_buckets(1.0, 2.0, 16)),
            handovers: Histogram::new(exponential_buckets(0.002, 2.0, 13)),
        }
    }
}

impl Metrics {
    /// From the news that lets one wave pass to the first sync of the next being written.
    pub fn observe_handover(
        &self,
        notes: &[Note],
        actions: &[Action],
        woken_at: Option<Instant>,
        outcomes: &[(Outcome, tokio::time::Instant)],
    ) {
        let has = |reason: EventReason| notes.iter().any(|note| note.event == Some(reason));
        let Some(woken_at) = woken_at.filter(|_| has(EventReason::WaveHealthy) && has(EventReason::WaveReleased))
        else {
            return;
        };
        let syncs = actions
            .iter()
            .zip(outcomes)
            .filter(|(action, (outcome, _))| *outcome == Outcome::Done && matches!(action.verb, Verb::Operate { .. }));
        if let Some(first) = syncs.map(|(_, (_, at))| at.into_std()).min() {
            self.handovers.observe(first.saturating_duration_since(woken_at).as_secs_f64());
        }
    }
}

#[derive(Default)]
pub struct GateMetrics {
    conditions: [bool; 4],
    phase: &'static str,
    waves: Vec<(String, WavePhase)>,
    /// The wave at which the gate waits, if any, and since when.
    blocked: Option<(Option<String>, Timestamp)>,
    tolerated: i64,
    unfinished_rollouts: i64,
    syncs: BTreeMap<Purpose, u64>,
    refreshes: u64,
    bypasses: [u64; 3],
    /// By wave and name.
    checks: Vec<(String, String, CheckPhase)>,
    verdicts: [u64; 2],
    pub receivers: Vec<ReceiverTally>,
}

fn phase_of(status: &WaveGateStatus) -> &'static str {
    match status.condition(READY).and_then(|ready| ready.reason.parse().ok()) {
        _ if status.is(READY) => "Ready",
        Some(Reason::Suspended) => "Suspended",
        _ if status.is(STALLED) => "Stalled",
        _ if status.waves.iter().any(|wave| wave.phase == WavePhase::AwaitingApproval) => "AwaitingApproval",
        _ => "Progressing",
    }
}

impl GateMetrics {
    pub fn observe_status(&mut self, status: &WaveGateStatus) {
        let is_first = self.phase.is_empty();
        (self.conditions, self.phase) = (CONDITIONS.map(|kind| status.is(kind)), phase_of(status));
        self.waves = status.waves.iter().map(|wave| (wave.name.clone(), wave.phase)).collect();
        let checks = status.waves.iter().flat_map(|wave| wave.checks.iter().map(move |check| (wave, check)));
        self.checks = checks.map(|(wave, check)| (wave.name.clone(), check.name.clone(), check.phase)).collect();
        // The list of tolerated members is capped, and the waves' counts are not.
        self.tolerated = status.waves.iter().filter_map(|wave| wave.tolerated).sum();
        self.unfinished_rollouts = status.rollout.iter().chain(&status.later_rollouts).count() as i64;
        let unready_since = status.condition(READY).map(|ready| ready.last_transition_time.0).filter(|_| is_first);
        self.blocked = match self.blocked.take() {
            _ if status.is(READY) => None,
            Some((wave, since)) if wave == status.wave => Some((wave, since)),
            _ => Some((status.wave.clone(), unready_since.unwrap_or_else(Timestamp::now))),
        };
    }

    pub fn observe_notes(&mut self, notes: &[Note], shared: &Metrics) {
        for note in notes {
            match (note.event, note.took) {
                (Some(EventReason::RolloutFinished), Some(took)) => shared.rollouts.observe(took.as_secs_f64()),
                (Some(EventReason::WaveHealthy), Some(took)) => shared.waves.observe(took.as_secs_f64()),
                _ => {}
            }
            for (count, (_, reason)) in
                self.bypasses.iter_mut().zip(BYPASSES).chain(self.verdicts.iter_mut().zip(VERDICTS))
            {
                *count += u64::from(note.event == Some(reason));
            }
        }
    }

    pub fn count(&mut self, actions: &[Action], outcomes: &[Outcome]) {
        for (action, _) in actions.iter().zip(outcomes).filter(|(_, outcome)| **outcome == Outcome::Done) {
            match &action.verb {
                Verb::Refresh | Verb::Remind => self.refreshes += 1,
                Verb::Operate { stamp, .. } => *self.syncs.entry(stamp.purpose).or_default() += 1,
                Verb::Terminate | Verb::ConfirmDeletion => {}
            }
        }
    }
}

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
struct GateFamilies {
    conditions: Family<Labels, Gauge>,
    phases: Family<Labels, Gauge>,
    wave_phases: Family<Labels, Gauge>,
    blocked: Family<Labels, Gauge>,
    tolerated: Family<Labels, Gauge>,
    unfinished_rollouts: Family<Labels, Gauge>,
    syncs: Family<Labels, Counter>,
    refreshes: Family<Labels, Counter>,
    bypasses: Family<Labels, Counter>,
    check_phases: Family<Labels, Gauge>,
    verdicts: Family<Labels, Counter>,
    failing_receivers: Family<Labels, Gauge>,
    pending_notifications: Family<Labels, Gauge>,
    notifications: Family<Labels, Counter>,
}

impl GateFamilies {
    fn add(&self, key: &GateKey, gate: &GateMetrics) {
        let labels = |more: &[(&'static str, &str)]| -> Labels {
            let own = [("gate_namespace", &*key.namespace), ("gate", &*key.name)];
            own.iter().chain(more).map(|(name, value)| (*name, (*value).to_owned())).collect()
        };
        for (kind, holds) in CONDITIONS.into_iter().zip(gate.conditions) {
            self.conditions.get_or_create(&labels(&[("condition", kind)])).set(holds.into());
        }
        for phase in PHASES {
            self.phases.get_or_create(&labels(&[("phase", phase)])).set((phase == gate.phase).into());
        }
        for (wave, phase) in &gate.waves {
            self.wave_phases.get_or_create(&labels(&[("wave", wave), ("phase", &format!("{phase:?}"))])).set(1);
        }
        let blocked = gate.blocked.as_ref().map(|(_, since)| Timestamp::now().duration_since(*since).as_secs().max(0));
        self.blocked.get_or_create(&labels(&[])).set(blocked.unwrap_or_default());
        self.tolerated.get_or_create(&labels(&[])).set(gate.tolerated);
        self.unfinished_rollouts.get_or_create(&labels(&[])).set(gate.unfinished_rollouts);
        for purpose in Purpose::ALL {
            let count = gate.syncs.get(&purpose).copied().unwrap_or_default();
            self.syncs.get_or_create(&labels(&[("purpose", purpose.as_str())])).inc_by(count);
        }
        self.refreshes.get_or_create(&labels(&[])).inc_by(gate.refreshes);
        for ((kind, _), count) in BYPASSES.into_iter().zip(gate.bypasses) {
            self.bypasses.get_or_create(&labels(&[("kind", kind)])).inc_by(count);
        }
        for (wave, check, phase) in &gate.checks {
            let labels = labels(&[("wave", wave), ("check", check), ("phase", &format!("{phase:?}"))]);
            self.check_phases.get_or_create(&labels).set(1);
        }
        for ((verdict, _), count) in VERDICTS.into_iter().zip(gate.verdicts) {
            self.verdicts.get_or_create(&labels(&[("verdict", verdict)])).inc_by(count);
        }
        for tally in &gate.receivers {
            let receiver = ("receiver", tally.receiver.as_str());
            self.failing_receivers.get_or_create(&labels(&[receiver])).set(tally.is_failing.into());
            self.pending_notifications.get_or_create(&labels(&[receiver])).set(tally.pending as i64);
            for (result, count) in
                [("delivered", tally.delivered), ("failed", tally.failed), ("dropped", tally.dropped)]
            {
                self.notifications.get_or_create(&labels(&[receiver, ("result", result)])).inc_by(count);
            }
        }
    }
}

/// Only the leader has gates and orphans.
pub fn render<'a>(
    shared: &Metrics,
    of_leader: Option<(impl Iterator<Item = (&'a GateKey, &'a GateMetrics)>, usize)>,
) -> Result<String, fmt::Error> {
    let (gates, orphans, leader) = (GateFamilies::default(), Gauge::<i64>::default(), Gauge::<i64>::default());
    if let Some((all, orphan_count)) = of_leader {
        all.for_each(|(key, gate)| gates.add(key, gate));
        orphans.set(orphan_count as i64);
        leader.set(1);
    }

    let Metrics { errors, rollouts, waves, handovers } = shared;
    let mut registry = Registry::with_prefix("wavegate");
    registry.register("gate_condition", "Whether the gate's condition is True", gates.conditions);
    registry.register("gate_phase", "Whether the gate is in this phase", gates.phases);
    registry.register("wave_phase", "1 for the wave's present phase", gates.wave_phases);
    registry.register("gate_blocked_seconds", "How long the gate has waited at its present wave", gates.blocked);
    registry.register("gate_tolerated_members", "Members that their waves pass without", gates.tolerated);
    registry.register("gate_unfinished_rollouts", "Rollouts that have not finished", gates.unfinished_rollouts);
    registry.register("syncs_started", "Operations that WaveGate started", gates.syncs);
    registry.register("refreshes", "Refreshes that WaveGate asked of Argo CD", gates.refreshes);
    registry.register("bypasses", "Manual syncs, forced syncs and skips", gates.bypasses);
    registry.register("check_phase", "1 for the check's present phase", gates.check_phases);
    registry.register("check_verdicts", "Checks that passed or failed", gates.verdicts);
    registry.register("receiver_failing", "Whether the gate's messages do not reach it", gates.failing_receivers);
    registry.register("notifications_pending", "Messages that it has yet to accept", gates.pending_notifications);
    registry.register("notifications", "Tries to deliver a message, and messages given up", gates.notifications);
    registry.register("rollout_duration_seconds", "From a rollout's start to its end", rollouts.clone());
    registry.register("wave_duration_seconds", "From a wave's first sync until it is Healthy", waves.clone());
    registry.register("handover_seconds", "From seeing a wave pass to the next one's first sync", handovers.clone());
    registry.register("reconcile_errors", "Requests to the API server that failed", errors.clone());
    registry.register("orphans", "Applications whose label names no gate", orphans);
    registry.register("leader", "Whether this replica holds the Lease", leader);
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)?;
    Ok(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tolerated_members_and_unfinished_rollouts_follow_the_status() {
        let (key, mut gate) = (GateKey::new("argocd", "shop"), GateMetrics::default());
        let mut scrape = |status| {
            gate.observe_status(&serde_json::from_value(status).unwrap());
            let text = render(&Metrics::default(), Some(([(&key, &gate)].into_iter(), 0))).unwrap();
            ["tolerated_members", "unfinished_rollouts"].map(|name| {
                let series = format!("wavegate_gate_{name}{{gate_namespace=\"argocd\",gate=\"shop\"}} ");
                text.lines().find_map(|line| line.strip_prefix(&series)).unwrap().to_owned()
            })
        };
        let wave = |name, tolerated| json!({"name": name, "phase": "Healthy", "applications": 99, "passing": 9, "tolerated": tolerated});
        let rollout = json!({"token": "a", "startedAt": "2030-01-01T00:00:00.000000Z", "phase": "Releasing"});
        let status = json!({"waves": [wave("eu", 90), wave("us", 1)], "rollout": rollout, "laterRollouts": [rollout]});
        assert_eq!(scrape(status), ["91", "2"]);
        assert_eq!(scrape(json!({})), ["0", "0"]);
    }
}

//! What status says: that every wait has a reason, that the reason is true, and that no wave times out early.

use super::ledger::{LAG, Verdict, heeded_at, require};
use crate::api::{READY, Reason, STALLED, WaveGateStatus, WavePhase};
use crate::engine::simulation::clock::{Millis, millis};
use crate::engine::simulation::cluster::Cluster;
use crate::engine::simulation::features::Feature;

#[derive(Default)]
pub struct Reports {
    /// For each wave, when status last called it Healthy.
    passed_at: Vec<Option<Millis>>,
    shortest_timeout: Option<Millis>,
    has_branches: bool,
    rolling_since: Option<Millis>,
    /// Since when the stored status has been someone else's.
    overwritten_at: Option<Millis>,
    /// The controller's last, where someone may overwrite it.
    stored: Option<WaveGateStatus>,
}

impl Reports {
    /// The end of a clock need not be stored at once, so a crash may lose it. An edit may change the waves.
    pub fn forget_passes(&mut self) {
        self.passed_at.clear();
    }

    pub fn note_stored(&mut self, cluster: &Cluster) {
        self.overwritten_at = None;
        self.stored =
            cluster.gate.status().filter(|_| cluster.scenario.features.has(Feature::OverwrittenStatus)).cloned();
    }

    pub fn note_overwritten(&mut self, cluster: &Cluster) {
        self.overwritten_at = (cluster.gate.status() != self.stored.as_ref()).then_some(cluster.now);
    }

    pub fn check_time(&mut self, cluster: &Cluster) -> Verdict {
        let is_overdue = self.overwritten_at.is_some_and(|at| heeded_at(cluster, at) + LAG < cluster.now);
        require!(!is_overdue, "status: what someone else wrote still stands");
        Ok(())
    }

    /// An old copy may have become true again.
    pub fn note_built(&mut self, cluster: &Cluster, status: &WaveGateStatus) {
        self.overwritten_at.take_if(|_| cluster.gate.status() == Some(status));
    }

    pub fn check(&mut self, cluster: &Cluster, status: &WaveGateStatus) -> Verdict {
        check_reason(cluster, status)?;
        self.check_age(cluster, status)?;
        self.check_clocks(cluster, status)
    }

    /// No wave has timed out in a rollout that is younger than every timeout.
    fn check_age(&mut self, cluster: &Cluster, status: &WaveGateStatus) -> Verdict {
        let timeouts = cluster.gate.pacing.iter().filter_map(|pacing| pacing.timeout);
        self.shortest_timeout = timeouts.chain(self.shortest_timeout).min();
        let has_timed_out = status.condition(STALLED).is_some_and(|it| it.reason == Reason::TimedOut.as_str());
        let started_at = status.rollout.as_ref().map(|rollout| millis(rollout.started_at.0));
        // Where branches move apart, the wait for one of them can outlast the rollouts of the others.
        self.has_branches |=
            !cluster.gate.is_line() || cluster.gate.pacing.iter().any(|pacing| pacing.max_failures > 0);
        self.rolling_since = self
            .rolling_since
            .filter(|_| self.has_branches && !(status.is(READY) && status.tolerated.is_empty()))
            .or(started_at);
        let age = self.rolling_since.map(|since| cluster.now.saturating_sub(since));
        let is_old_enough = self.shortest_timeout.is_some() && age >= self.shortest_timeout;
        require!(!has_timed_out || is_old_enough, "timeout: a wave timed out early");
        Ok(())
    }

    /// A timeout ends when its wave passes, so a later dip gets a full one.
    fn check_clocks(&mut self, cluster: &Cluster, status: &WaveGateStatus) -> Verdict {
        self.passed_at.resize(cluster.gate.pacing.len(), None);
        let rollback = status.rollout.as_ref().and_then(|rollout| rollout.rollback.as_ref());
        for wave in &status.waves {
            let Some(number) = cluster.gate.wave_named(&wave.name) else { continue };
            let has_timed_out = match rollback {
                Some(rollback) => rollback.wave == wave.name && rollback.cause.contains("within its timeout"),
                None => wave.phase == WavePhase::Failed && wave.reason.as_deref() == Some(Reason::TimedOut.as_str()),
            };
            let earliest =
                self.passed_at[number].zip(cluster.gate.pacing[number].timeout).map(|(at, limit)| at + limit);
            require!(
                !has_timed_out || earliest <= Some(cluster.now),
                "dips: wave {} times out less than its timeout after it passed",
                wave.name
            );
            if wave.phase == WavePhase::Healthy && wave.tolerated.is_none() && rollback.is_none() {
                self.passed_at[number] = Some(cluster.now);
            }
        }
        Ok(())
    }
}

fn check_reason(cluster: &Cluster, status: &WaveGateStatus) -> Verdict {
    let Some(ready) = status.condition(READY) else { return Err("reason: status has no Ready".to_owned()) };
    let message = ready.message.trim_end();
    let explains = !ready.reason.is_empty() && !message.is_empty() && !message.ends_with(':');
    require!(
        ready.status == "True" || explains,
        "reason: not Ready, and all it says is {:?} {message:?}",
        ready.reason
    );
    let scenario = &cluster.scenario;
    let has_no_first_install = scenario.is_installed && !scenario.objects.iter().any(|it| it.comes_or_goes());
    require!(
        !(has_no_first_install && message.contains("first install")),
        "cause: everything was installed before, yet status says {message:?}"
    );
    Ok(())
}

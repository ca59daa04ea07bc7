//! Ready, Reconciling, Stalled and Enforced.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::whole_seconds;
use crate::api::{ENFORCED, EventReason, READY, RECONCILING, Reason, STALLED, WaveGateStatus, WavePhase, keys};
use crate::engine::layout::Problem;
use crate::engine::rollout::Stage;
use crate::engine::{Engine, Note, Waits};
use crate::model::{Fence, Key, clip};

/// One cause, as a condition gives it.
#[derive(Clone)]
pub struct Finding {
    pub reason: Reason,
    pub message: String,
    wave: Option<usize>,
    application: Option<Key>,
}

impl Finding {
    fn general((reason, message): (Reason, String)) -> Self {
        Self { reason, message, wave: None, application: None }
    }

    fn in_short(&self) -> String {
        match &self.application {
            Some(key) => format!("{}: {}", key.name, self.reason),
            None => self.reason.to_string(),
        }
    }
}

fn condition(kind: &str, holds: bool, finding: &Finding, context: (&[Condition], Option<i64>, Timestamp)) -> Condition {
    let (before, observed_generation, now) = context;
    let status = if holds { "True" } else { "False" };
    let unchanged = before.iter().find(|condition| condition.type_ == kind && condition.status == status);
    Condition {
        type_: kind.to_owned(),
        status: status.to_owned(),
        reason: finding.reason.to_string(),
        message: clip(&finding.message, 1500),
        observed_generation,
        last_transition_time: unchanged.map_or_else(|| whole_seconds(now), |it| it.last_transition_time.clone()),
    }
}

/// The conditions of a gate that does not parse. The rest of its status is left as it is.
pub fn unreadable_gate_status(error: &str, generation: Option<i64>, now: Timestamp) -> WaveGateStatus {
    let message = format!("the gate cannot be read, so its members are held: {}", clip(error, 300));
    let finding = Finding::general((Reason::InvalidSpec, message));
    let kinds = [(READY, false), (RECONCILING, false), (STALLED, true), (ENFORCED, false)];
    WaveGateStatus {
        observed_generation: generation,
        conditions: kinds.map(|(kind, holds)| condition(kind, holds, &finding, (&[], generation, now))).into(),
        blocked_by: Some(finding.in_short()),
        ..WaveGateStatus::default()
    }
}

impl Engine<'_> {
    /// Returns the conditions, and what blocks in short.
    pub(super) fn conditions(&mut self, waits: Option<&Waits>) -> (Vec<Condition>, Option<String>) {
        let hard_stop = (self.describe_rollback())
            .or_else(|| Some((Reason::Cycle, self.describe_cycle(waits?)?)))
            .map(Finding::general);
        let mistake = self.layout.problems.first().map(|problem| self.describe_problem(problem));
        let failure =
            (0..self.waves.len()).find(|wave| self.has_stalled(*wave)).map(|wave| self.describe_failure(wave));
        let stall = hard_stop.clone().or(failure.clone()).or(mistake.clone());

        let suspension = self.suspensions.whole.as_ref().map(|description| {
            let way_on = match self.rules.suspend {
                true => "unset it to go on".to_owned(),
                false => format!("to go on, run: {}", self.command("resume")),
            };
            Finding::general((Reason::Suspended, format!("the gate is suspended{description}; {way_on}")))
        });
        let frontier = self.frontier.map(|wave| match &failure {
            Some(failure) if failure.wave == Some(wave) => failure.clone(),
            _ => self.describe_wave(wave),
        });
        let blocker = suspension.clone().or(hard_stop).or(frontier).or(stall.clone()).or_else(|| self.describe_rest());
        self.announce(stall.as_ref(), blocker.as_ref());

        let ready = Finding::general((Reason::AllWavesHealthy, "every wave is Healthy".to_owned()));
        let not_stalled = Finding::general((Reason::NotStalled, String::new()));
        let fenced = Finding::general((Reason::Fenced, "the fence holds every member".to_owned()));
        let gap = self.describe_gap().map(Finding::general);
        let is_at_work = blocker.is_some() && stall.is_none() && suspension.is_none();
        let context = (&self.memory.conditions[..], self.facts.gate.generation, self.facts.now);
        let conditions = vec![
            condition(READY, blocker.is_none(), blocker.as_ref().unwrap_or(&ready), context),
            condition(RECONCILING, is_at_work, blocker.as_ref().unwrap_or(&ready), context),
            condition(STALLED, stall.is_some(), stall.as_ref().unwrap_or(&not_stalled), context),
            condition(ENFORCED, gap.is_none(), gap.as_ref().unwrap_or(&fenced), context),
        ];
        self.memory.conditions.clone_from(&conditions);
        (conditions, self.memory.blocked_by.clone())
    }

    fn announce(&mut self, stall: Option<&Finding>, blocker: Option<&Finding>) {
        let known = self.memory.conditions.iter().find(|condition| condition.type_ == STALLED);
        if let Some(stall) = stall.filter(|stall| known.is_none_or(|known| known.reason != stall.reason.as_str())) {
            self.note(EventReason::Stalled, stall.wave, stall.message.clone()).application = stall.application.clone();
        }
        let blocked_by = blocker.map(Finding::in_short);
        if let Some(blocker) = blocker.filter(|_| blocked_by != self.memory.blocked_by) {
            self.notes.push(Note {
                event: None,
                wave: blocker.wave.map(|wave| self.waves[wave].name.clone()),
                application: blocker.application.clone(),
                message: blocker.message.clone(),
                took: None,
            });
        }
        self.memory.blocked_by = blocked_by;
    }

    fn has_stalled(&self, wave: usize) -> bool {
        let is_hopeless = || self.frontier == Some(wave) && self.describe_wave(wave).reason == Reason::WouldEmpty;
        !self.is_skipped(wave) && (self.waves[wave].phase == WavePhase::Failed || is_hopeless())
    }

    fn describe_failure(&self, wave: usize) -> Finding {
        let mut finding = self.describe_wave(wave);
        if let Some(why) = self.why_no_rollback().filter(|_| self.rules.roll_back) {
            finding.message = format!("{}; {why}", finding.message);
        }
        finding
    }

    /// Names the wave, and the namespace, Application and cause that block it most.
    pub(in crate::engine) fn describe_wave(&self, wave: usize) -> Finding {
        let state = &self.waves[wave];
        let blocker = self.worst_blockers(wave, 1).first().and_then(|slot| {
            let tracker = &self.trackers[*slot];
            let (cause, app) = (tracker.cause?, &tracker.app);
            let namespace = clip(app.shape.destination.namespace_or_scope(), 100);
            let place = format!(", namespace {namespace:?}, Application {}", app.key);
            Some((cause.reason(tracker), place, self.explain(*slot, cause), Some(app.key.clone())))
        });
        let obstacle = state.obstacle.clone().map(|(reason, message)| (reason, String::new(), message, None));
        // What a wave requires is often brought by its own Applications, so those come first.
        let rank = |reason: Reason| if reason == Reason::RequirementUnmet { Reason::Soaking } else { reason };
        let worst = blocker.into_iter().chain(obstacle).min_by_key(|(reason, ..)| rank(*reason));
        let (reason, place, cause, application) =
            worst.unwrap_or((Reason::Confirming, String::new(), String::new(), None));

        let limit = self.layout.waves[wave].pacing.timeout.filter(|_| state.timed_out && reason > Reason::TimedOut);
        let (reason, cause) = match limit {
            Some(limit) => {
                (Reason::TimedOut, format!("the wave was not Healthy within its timeout of {limit:#}: {cause}"))
            }
            None => (reason, cause),
        };
        Finding { reason, message: format!("wave {:?}{place}: {cause}", state.name), wave: Some(wave), application }
    }

    fn describe_problem(&self, problem: &Problem) -> Finding {
        let subject = match (&problem.application, problem.wave) {
            (Some(key), _) => format!("Application {key}"),
            (None, Some(wave)) => format!("wave {:?}", self.waves[wave].name),
            (None, None) => "the gate".to_owned(),
        };
        let more = match self.layout.problems.len() - 1 {
            0 => String::new(),
            more => format!(" (and {more} more in status.problems)"),
        };
        let message = format!("{subject}: {}{more}", problem.message);
        Finding { reason: problem.reason, message, wave: problem.wave, application: problem.application.clone() }
    }

    /// Why a gate whose waves all pass is not Ready.
    fn describe_rest(&self) -> Option<Finding> {
        let gate = &self.rules.gate;
        Some(Finding::general(match self.stage() {
            _ if self.waves.is_empty() => (
                Reason::NoApplication,
                format!("the gate has no members; label Applications {}={}", keys::GATE, gate.name),
            ),
            None => return None,
            Some(Stage::Releasing) => (Reason::Pruning, "every wave passes, and leftovers are being pruned".to_owned()),
            Some(_) => (Reason::Confirming, "a rollout waits for Argo CD to answer its refreshes".to_owned()),
        }))
    }

    /// Why the promise is not guaranteed.
    fn describe_gap(&self) -> Option<(Reason, String)> {
        if let Fence::Missing(why) = self.facts.fence {
            return Some((
                Reason::FenceMissing,
                format!("{why}, so Argo CD can sync members out of order; install the chart"),
            ));
        }
        let waves = self.layout.waves.iter().enumerate();
        let mut apps =
            waves.flat_map(|(index, wave)| wave.slots.iter().map(move |slot| (index, &self.trackers[*slot].app)));
        apps.find_map(|(wave, app)| {
            let (reason, why) = match &app.shape.gate {
                _ if app.uses_hydrator => (
                    Reason::SourceHydrator,
                    "uses the source hydrator, so a refresh cannot show how new it is".to_owned(),
                ),
                None if wave > 0 => {
                    (Reason::NotHeld, format!("is held by nothing; label it {}={}", keys::GATE, self.rules.gate.name))
                }
                Some(_) if wave > 0 && app.installs_wavegate => (
                    Reason::NotHeld,
                    "installs WaveGate itself, so the fence does not hold it; put it lowest".to_owned(),
                ),
                _ => return None,
            };
            Some((reason, format!("Application {} in wave {:?} {why}", app.key, self.waves[wave].name)))
        })
    }
}

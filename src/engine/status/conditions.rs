//! Ready, Reconciling, Stalled and Enforced: which cause each gives, and its words.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::cycle::describe_cycle;
use super::rollback::describe_rollback;
use crate::api::{ENFORCED, READY, RECONCILING, Reason, STALLED, WaveGateStatus, keys};
use crate::engine::facts::Waits;
use crate::engine::graph::{AppId, WaveId};
use crate::engine::plan::why_no_rollback;
use crate::engine::record::Stage;
use crate::engine::standing::{Explainer, Finding, command, describe_wave, reason_of_wave};
use crate::engine::time::whole_second;
use crate::engine::view::View;
use crate::engine::wait::{OwnerWait, Wait};
use crate::model::{Fence, clip};

pub const KINDS: [&str; 4] = [READY, RECONCILING, STALLED, ENFORCED];

/// Why a gate is not Ready. It takes no words to tell which, so every step can.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Cause {
    Suspended,
    Rollback,
    Cycle,
    Failure(WaveId),
    Wave(WaveId),
    Mistake,
    NoMembers,
    Rollout,
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Gap {
    Fence,
    Hydrator(AppId),
    Unlabelled(AppId),
    InstallsWaveGate(AppId),
}

#[derive(Hash)]
pub struct Causes {
    pub blocker: Option<Cause>,
    pub stall: Option<Cause>,
    /// Why the promise is not guaranteed.
    pub gap: Option<Gap>,
}

/// The lowest wave that does not pass, or else the one that is being pruned.
pub fn present_wave(Explainer { view, standing, .. }: Explainer<'_>) -> Option<WaveId> {
    standing.blocked().next().or_else(|| view.graph.wave_of(*standing.to_prune.first()?))
}

impl Causes {
    pub fn of(explainer: Explainer<'_>, waits: Option<&Waits>) -> Self {
        let Explainer { view, record, standing, .. } = explainer;
        let is_rolled_back = record.open().is_some_and(|rollout| rollout.rollback().is_some());
        let cycle = || describe_cycle(view, waits?).map(|_| Cause::Cycle);
        let hard_stop = is_rolled_back.then_some(Cause::Rollback).or_else(cycle);
        let has_stalled = |id: &WaveId| {
            let wave = &standing.waves[*id];
            let is_hopeless = || wave.is_open() && reason_of_wave(explainer, *id) == Some(Reason::WouldEmpty);
            !wave.is_skipped && (wave.has_failed() || is_hopeless())
        };
        let failure = view.graph.waves().find(has_stalled);
        let mistake = view.graph.layout.problems.first().map(|_| Cause::Mistake);
        let stall = hard_stop.or(failure.map(Cause::Failure)).or(mistake);

        let wave =
            present_wave(explainer).map(|it| if failure == Some(it) { Cause::Failure(it) } else { Cause::Wave(it) });
        let blocker = (view.suspensions.whole.as_ref().map(|_| Cause::Suspended))
            .or(hard_stop.or(wave).or(stall))
            .or(standing.waves.is_empty().then_some(Cause::NoMembers))
            .or(record.open().map(|_| Cause::Rollout));
        Self { blocker, stall, gap: find_gap(view) }
    }

    /// Whether each of [`KINDS`] is True.
    pub fn statuses(&self) -> [bool; 4] {
        let is_at_work = self.stall.is_none() && self.blocker.is_some_and(|cause| cause != Cause::Suspended);
        [self.blocker.is_none(), is_at_work, self.stall.is_some(), self.gap.is_none()]
    }
}

pub fn condition(kind: &str, holds: bool, finding: &Finding, generation: Option<i64>, since: Timestamp) -> Condition {
    Condition {
        type_: kind.to_owned(),
        status: if holds { "True" } else { "False" }.to_owned(),
        reason: finding.reason.to_string(),
        message: clip(&finding.message, 1500),
        observed_generation: generation,
        last_transition_time: Time(whole_second(since)),
    }
}

/// The conditions of a gate that does not parse. The rest of its status is left as it is.
pub fn unreadable_gate_status(error: &str, generation: Option<i64>, now: Timestamp) -> WaveGateStatus {
    let message = format!("the gate cannot be read, so its members are held: {}", clip(error, 300));
    let finding = Finding::general(Reason::InvalidSpec, message);
    WaveGateStatus {
        observed_generation: generation,
        conditions: KINDS.map(|kind| condition(kind, kind == STALLED, &finding, generation, now)).into(),
        blocked_by: Some(finding.in_short()),
        ..WaveGateStatus::default()
    }
}

pub fn describe(explainer: Explainer<'_>, waits: Option<&Waits>, cause: Cause) -> Option<Finding> {
    let Explainer { view, record, standing, .. } = explainer;
    Some(match cause {
        Cause::Suspended => {
            let way_on = match view.rules.suspend {
                true => "unset it to go on".to_owned(),
                false => format!("to go on, run: {}", command(view, "resume")),
            };
            let description = view.suspensions.whole.as_ref()?;
            Finding::general(Reason::Suspended, format!("the gate is suspended{description}; {way_on}"))
        }
        Cause::Rollback => describe_rollback(explainer)?,
        Cause::Cycle => Finding::general(Reason::Cycle, describe_cycle(view, waits?)?),
        Cause::Wave(wave) => describe_wave(explainer, wave),
        Cause::Failure(wave) => {
            let finding = describe_wave(explainer, wave);
            match view.rules.roll_back.then(|| why_no_rollback(view, record)).flatten() {
                Some(why) => Finding { message: format!("{}; {why}", finding.message), ..finding },
                None => finding,
            }
        }
        Cause::Mistake => describe_mistake(view)?,
        Cause::NoMembers => {
            let message =
                format!("the gate has no members; label Applications {}={}", keys::GATE, view.rules.gate.name);
            Finding::general(Reason::NoApplication, message)
        }
        Cause::Rollout => match standing.awaited_parent {
            Some(parent) => Finding::general(
                Reason::AwaitingOwner,
                explainer.explain(parent, Wait::Owner(parent, OwnerWait::Delivery)),
            ),
            None if record.stage() == Some(Stage::Releasing) => {
                Finding::general(Reason::Confirming, "every wave passes, and the rollout is about to end")
            }
            None => Finding::general(Reason::Confirming, "a rollout waits for Argo CD to answer its refreshes"),
        },
    })
}

fn describe_mistake(view: &View<'_>) -> Option<Finding> {
    let (problem, others) = view.graph.layout.problems.split_first()?;
    let wave = problem.wave.map(WaveId::from);
    let subject = match (&problem.application, wave) {
        (Some(key), _) => format!("Application {key}"),
        (None, Some(wave)) => format!("wave {:?}", view.graph.wave(wave).name),
        (None, None) => "the gate".to_owned(),
    };
    let more = match others.len() {
        0 => String::new(),
        more => format!(" (and {more} more in status.problems)"),
    };
    let message = format!("{subject}: {}{more}", problem.message);
    Some(Finding { reason: problem.reason, message, wave, application: problem.application.clone() })
}

fn find_gap(view: &View<'_>) -> Option<Gap> {
    if matches!(view.facts.fence, Fence::Missing(_)) {
        return Some(Gap::Fence);
    }
    view.graph.waves().find_map(|wave| {
        let needs_holding = view.graph.has_wave_below(wave);
        view.graph.apps_in(wave).find_map(|id| match view.app(id) {
            app if app.uses_hydrator => Some(Gap::Hydrator(id)),
            app if needs_holding && app.shape.gate.is_none() => Some(Gap::Unlabelled(id)),
            app if needs_holding && app.installs_wavegate => Some(Gap::InstallsWaveGate(id)),
            _ => None,
        })
    })
}

pub fn describe_gap(view: &View<'_>, gap: Gap) -> Option<Finding> {
    let (reason, app, why) = match gap {
        Gap::Fence => {
            let Fence::Missing(why) = view.facts.fence else { return None };
            let message = format!("{why}, so Argo CD can sync members out of order; install the chart");
            return Some(Finding::general(Reason::FenceMissing, message));
        }
        Gap::Hydrator(app) => {
            (Reason::SourceHydrator, app, "uses the source hydrator, so a refresh cannot show how new it is".to_owned())
        }
        Gap::Unlabelled(app) => {
            (Reason::NotHeld, app, format!("is held by nothing; label it {}={}", keys::GATE, view.rules.gate.name))
        }
        Gap::InstallsWaveGate(app) => {
            (Reason::NotHeld, app, "installs WaveGate itself, so the fence does not hold it; put it lowest".to_owned())
        }
    };
    let wave = &view.graph.wave(view.graph.wave_of(app)?).name;
    Some(Finding::general(reason, format!("Application {} in wave {wave:?} {why}", view.app(app).key)))
}

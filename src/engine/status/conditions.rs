//! Ready, Reconciling, Stalled and Enforced: which cause each gives, and its words.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::cycle::describe_cycle;
use super::deletions::{describe_deletion, foremost};
use super::rollback::describe_rollback;
use crate::api::{ENFORCED, READY, RECONCILING, Reason, STALLED, WaveGateStatus, keys};
use crate::engine::facts::Waits;
use crate::engine::graph::{AppId, BatchId, WaveId};
use crate::engine::layout::Problem;
use crate::engine::plan::why_no_rollback;
use crate::engine::standing::{DeletionWait, Explainer, Finding, command, describe_batch, reason_of_batch, subject_of};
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
    Failure(BatchId),
    SoakOverdue(BatchId),
    BrokenOwner(AppId),
    Batch(BatchId),
    Deletion,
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
    Deletion(AppId),
}

#[derive(Hash)]
pub struct Causes {
    pub blocker: Option<Cause>,
    pub stall: Option<Cause>,
    /// Why the promise is not guaranteed.
    pub gap: Option<Gap>,
}

/// Of the batches that are blocked on their own account, the worst in the lowest wave. Or else one that is being pruned.
pub fn present_batch(explainer: Explainer<'_>) -> Option<BatchId> {
    let Explainer { view, standing, .. } = explainer;
    let is_cause = |id: &BatchId| standing.batches[*id].is_blocked() || standing.batches[*id].holds_others;
    let lowest = view.graph.batches().filter(is_cause).map(|id| view.graph.wave_of_batch(id)).min();
    let Some(wave) = lowest else { return view.graph.batch_of(*standing.to_prune.first()?) };
    match view.graph.wave(wave).is_split {
        true => view.graph.batches_in(wave).filter(is_cause).min_by_key(|id| reason_of_batch(explainer, *id)),
        false => Some(view.graph.batch_of_wave(wave)),
    }
}

/// Whether anything goes forward, other than members that their waves do without.
fn is_rolling_out(Explainer { view, record, standing, .. }: Explainer<'_>) -> bool {
    let is_at_work = || standing.batches.iter().any(|batch| batch.has_work) || standing.awaited_parent.is_some();
    record
        .pins
        .as_ref()
        .is_some_and(|pins| standing.tolerated.is_empty() || pins.is_looking(view.observed.tick) || is_at_work())
}

/// An owner that holds a change up with an error which asking again has not ended.
fn broken_owner(Explainer { view, record, waits, .. }: Explainer<'_>) -> Option<AppId> {
    let pins = record.pins.as_deref()?;
    let all = view.graph.apps().flat_map(|app| [waits[app], pins.apps[app].unconfirmed]);
    all.flatten().find_map(|wait| match wait {
        Wait::Owner(owner, OwnerWait::Repair) if view.of(owner).refreshes.keeps_failing() => Some(owner),
        _ => None,
    })
}

impl Causes {
    pub fn of(explainer: Explainer<'_>, waits: Option<&Waits>) -> Self {
        let Explainer { view, record, standing, .. } = explainer;
        let cycle = || describe_cycle(view, waits?).map(|_| Cause::Cycle);
        let hard_stop = record.rolled_back().next().map(|_| Cause::Rollback).or_else(cycle);
        let has_stalled = |id: &BatchId| {
            let batch = &standing.batches[*id];
            let is_hopeless = || {
                batch.is_blocked()
                    && matches!(reason_of_batch(explainer, *id), Some(Reason::WouldEmpty | Reason::InvalidCheck))
            };
            let holds_others = batch.is_tolerated && batch.holds_others && batch.has_failed_sync;
            !batch.is_skipped && (batch.has_failed() || holds_others || is_hopeless())
        };
        let failure = view.graph.batches().filter(has_stalled).min_by_key(|id| view.graph.wave_of_batch(*id));
        let mistake = mistakes(view).next().map(|_| Cause::Mistake);
        let is_overdue = |id: &BatchId| standing.batches[*id].is_soak_overdue && !standing.batches[*id].is_idle;
        let soak = standing.blocked().find(is_overdue).map(Cause::SoakOverdue);
        let deletion = foremost(standing).map(|(_, wait)| wait);
        let stuck_deletion = deletion.filter(|wait| wait.stalls()).map(|_| Cause::Deletion);
        let stall = hard_stop.or(failure.map(Cause::Failure)).or(mistake).or(stuck_deletion).or(soak);
        let stall = stall.or_else(|| broken_owner(explainer).map(Cause::BrokenOwner));

        let batch =
            present_batch(explainer).map(|it| if failure == Some(it) { Cause::Failure(it) } else { Cause::Batch(it) });
        // A wave that is being taken down lacks its Applications, which is no news.
        let is_emptied =
            || present_batch(explainer).is_some_and(|it| reason_of_batch(explainer, it) == Some(Reason::NoApplication));
        let deletion_first =
            deletion.filter(|wait| is_emptied() && !matches!(wait, DeletionWait::Batch(_))).map(|_| Cause::Deletion);
        let blocker = (view.suspensions.whole.as_ref().map(|_| Cause::Suspended))
            .or(hard_stop
                .or(stuck_deletion)
                .or(deletion_first)
                .or(batch)
                .or(stall)
                .or(deletion.map(|_| Cause::Deletion)))
            .or(standing.batches.is_empty().then_some(Cause::NoMembers))
            .or(is_rolling_out(explainer).then_some(Cause::Rollout));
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
        Cause::Batch(batch) => describe_batch(explainer, batch),
        Cause::Failure(batch) => {
            let finding = describe_batch(explainer, batch);
            match view.rules.roll_back.then(|| why_no_rollback(view, record, standing, batch)).flatten() {
                Some(why) => Finding { message: format!("{}; {why}", finding.message), ..finding },
                None => finding,
            }
        }
        Cause::SoakOverdue(batch) => {
            let pacing = view.graph.pacing(batch);
            let advice = if pacing.tolerate_dips.is_some() { "raise" } else { "set" };
            let message = format!(
                "{}: dips in health keep its soak of {:#} from ending; mend what flaps, or if the dips are harmless, as \
                 an autoscaler's are, {advice} tolerateDips",
                subject_of(view, batch),
                pacing.soak?
            );
            Finding { wave: Some(view.graph.wave_of_batch(batch)), ..Finding::general(Reason::SoakOverdue, message) }
        }
        Cause::BrokenOwner(owner) => {
            Finding::general(Reason::AwaitingOwner, explainer.explain(owner, Wait::Owner(owner, OwnerWait::Repair)))
        }
        Cause::Deletion => describe_deletion(explainer)?,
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
            None if record
                .pins
                .as_ref()
                .is_some_and(|pins| !pins.rounds.iter().any(|it| it.is_pinning() || it.gathers)) =>
            {
                Finding::general(Reason::Confirming, "every wave passes, and the rollout is about to end")
            }
            None => Finding::general(Reason::Confirming, "a rollout waits for Argo CD to answer its refreshes"),
        },
    })
}

pub fn describe_ready(Explainer { view, standing, .. }: Explainer<'_>) -> Finding {
    const NAMED: usize = 10;
    let names: Vec<String> = standing.tolerated.iter().take(NAMED).map(|app| view.app(*app).key.to_string()).collect();
    let more = match standing.tolerated.len() {
        0 => return Finding::general(Reason::AllWavesHealthy, "every wave is Healthy"),
        1..=NAMED => String::new(),
        count => format!(" and {} more", count - NAMED),
    };
    let message = format!("every wave passes, but maxFailures lets them do without {}{more}", names.join(", "));
    Finding::general(Reason::FailuresTolerated, message)
}

/// An Application that is missing may be about to be created.
fn mistakes<'a>(view: &View<'a>) -> impl Iterator<Item = &'a Problem> + use<'a> {
    view.graph.layout.problems.iter().filter(|problem| problem.reason != Reason::NoApplication)
}

fn describe_mistake(view: &View<'_>) -> Option<Finding> {
    let problem = mistakes(view).next()?;
    let wave = problem.wave.map(WaveId::from);
    let subject = match (&problem.application, wave) {
        (Some(key), _) => format!("Application {key}"),
        (None, Some(wave)) => format!("wave {:?}", view.graph.wave(wave).name),
        (None, None) => "the gate".to_owned(),
    };
    let more = match view.graph.layout.problems.len() - 1 {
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
    let is_held = |app: &AppId| view.app(*app).removal.asks_confirmation && !view.app(*app).removal.is_unheeded;
    let deletion = || view.graph.members().filter(|_| view.rules.deletes_in_order).find(|app| !is_held(app));
    let sync = view.graph.batches().find_map(|batch| {
        let needs_holding = view.graph.has_needs(batch);
        view.graph.apps_of(batch).find_map(|id| match view.app(id) {
            app if app.uses_hydrator => Some(Gap::Hydrator(id)),
            app if needs_holding && app.shape.gate.is_none() => Some(Gap::Unlabelled(id)),
            app if needs_holding && app.installs_wavegate => Some(Gap::InstallsWaveGate(id)),
            _ => None,
        })
    });
    sync.or_else(|| deletion().map(Gap::Deletion))
}

pub fn describe_gap(view: &View<'_>, gap: Gap) -> Option<Finding> {
    let (reason, app, why) = match gap {
        Gap::Fence => {
            let Fence::Missing(why) = view.facts.fence else { return None };
            let message = format!("{why}, so Argo CD can sync members out of order; install the chart");
            return Some(Finding::general(Reason::FenceMissing, message));
        }
        Gap::Deletion(app) => {
            let why = match view.app(app).removal.asks_confirmation {
                true => "Argo CD does not show that it obeys its Delete=confirm, which takes version 3.4",
                false => "add the sync option Delete=confirm",
            };
            let message = format!("nothing would hold the deletion of Application {}: {why}", view.app(app).key);
            return Some(Finding::general(Reason::DeletionNotHeld, message));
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

//! What holds a batch up most, in words.

use super::found::Obstacle;
use super::wording::{Explainer, approval_advice, command, subject_of};
use crate::api::{Reason, keys};
use crate::engine::graph::{AppId, BatchId, WaveId};
use crate::engine::layout::Missing;
use crate::engine::observe::Need;
use crate::model::{Key, clip};

/// One cause, as a condition gives it.
#[derive(Clone)]
pub struct Finding {
    pub reason: Reason,
    pub message: String,
    pub wave: Option<WaveId>,
    pub application: Option<Key>,
}

impl Finding {
    pub fn general(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), wave: None, application: None }
    }

    pub fn in_short(&self) -> String {
        match &self.application {
            Some(key) => format!("{}: {}", key.name, self.reason),
            None => self.reason.to_string(),
        }
    }
}

/// With those whose prune is due.
fn ranked_blockers<'a>(explainer: Explainer<'a>, batch: BatchId) -> impl Iterator<Item = (Reason, AppId)> + 'a {
    let Explainer { view, standing, waits, .. } = explainer;
    let apps = (!standing.to_prune.is_empty()).then(|| view.graph.apps_of(batch)).into_iter().flatten();
    let pruned = apps.filter(move |app| standing.batches[batch].blockers.is_empty() && !standing.is_tolerated(*app));
    let blockers = standing.batches[batch].blockers.iter().copied().chain(pruned);
    blockers.filter_map(move |app| Some((waits[app]?.reason(view.app(app)), app)))
}

/// Worst first.
pub fn worst_blockers(explainer: Explainer<'_>, wave: WaveId, count: usize) -> Vec<AppId> {
    let Explainer { view, standing, .. } = explainer;
    let batches = view.graph.batches_in(wave).filter(|batch| !standing.batches[*batch].is_tolerated);
    let blockers = batches.flat_map(|batch| ranked_blockers(explainer, batch)).enumerate();
    let mut ranked: Vec<_> = blockers.map(|(position, (reason, app))| (reason, position, app)).collect();
    if ranked.len() > count {
        ranked.select_nth_unstable(count);
        ranked.truncate(count);
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, _, app)| app).collect()
}

fn reason_of_obstacle(obstacle: &Obstacle) -> Reason {
    match obstacle {
        Obstacle::Malformed => Reason::InvalidSpec,
        Obstacle::Missing => Reason::NoApplication,
        Obstacle::Requirement(_) => Reason::RequirementUnmet,
        Obstacle::Approval => Reason::AwaitingApproval,
        Obstacle::Check(hold) => hold.reason(),
        Obstacle::Soak { .. } => Reason::Soaking,
    }
}

/// The worst cause, and the Application whose it is.
pub fn worst_of_batch(explainer: Explainer<'_>, batch: BatchId) -> Option<(Reason, Option<AppId>)> {
    let blocker = ranked_blockers(explainer, batch).min_by_key(|it| it.0).map(|(reason, app)| (reason, Some(app)));
    let obstacle = explainer.standing.batches[batch].obstacle.as_ref().map(|it| (reason_of_obstacle(it), None));
    // What a wave requires is often brought by its own Applications, so those come first.
    let rank = |reason: Reason| if reason == Reason::RequirementUnmet { Reason::Soaking } else { reason };
    blocker.into_iter().chain(obstacle).min_by_key(|(reason, _)| rank(*reason))
}

/// None if nothing holds it up.
pub fn reason_of_batch(explainer: Explainer<'_>, batch: BatchId) -> Option<Reason> {
    let (reason, _) = worst_of_batch(explainer, batch)?;
    Some(if explainer.standing.batches[batch].has_timed_out { reason.min(Reason::TimedOut) } else { reason })
}

pub fn describe_obstacle(explainer: Explainer<'_>, batch: BatchId) -> Option<String> {
    let (view, wave) = (explainer.view, explainer.view.graph.wave_of_batch(batch));
    let layout = view.graph.wave(wave);
    let has_newer = || view.graph.apps_of(batch).any(|app| view.of(app).need == Need::Sync);
    let newer = match explainer.standing.batches[batch].watch() == Some(true) && has_newer() {
        true => format!("; a newer change waits for that, unless you run: {}", command(view, "retry")),
        false => String::new(),
    };
    Some(match explainer.standing.batches[batch].obstacle.as_ref()? {
        Obstacle::Malformed => format!("{}; correct the gate", layout.fault.as_ref()?),
        Obstacle::Missing => {
            let what = match layout.missing.first()? {
                Missing::Name(name) => format!("the gate sees no Application {:?}", clip(name, 200)),
                Missing::Namespace(name) => format!("the gate sees no Application bound for namespace {name:?}"),
                Missing::Gate(gate) => {
                    format!(
                        "the gate sees no gate {gate} that has members; another namespace's needs {}=true",
                        keys::VISIBLE
                    )
                }
                Missing::Anything => "no Application matches it".to_owned(),
            };
            format!(
                "{what}; create it, correct the gate, take it out of the gate if it was deleted, or make the wave optional"
            )
        }
        Obstacle::Requirement(message) => message.clone(),
        Obstacle::Approval => approval_advice(view, wave),
        Obstacle::Check(hold) => hold.describe() + &newer,
        Obstacle::Soak { until, .. } => {
            let subject = if layout.is_split { subject_of(view, batch) } else { "it".to_owned() };
            format!("{subject} is Healthy, and soaks until {until:.0}{newer}")
        }
    })
}

/// Names the wave, and the namespace, Application and cause that block it most.
pub fn describe_batch(explainer: Explainer<'_>, batch: BatchId) -> Finding {
    let (view, wave) = (explainer.view, explainer.view.graph.wave_of_batch(batch));
    let layout = view.graph.wave(wave);
    let (reason, blocker) = worst_of_batch(explainer, batch).unwrap_or((Reason::Confirming, None));
    let (place, cause) = match blocker.and_then(|app| Some((app, explainer.waits[app]?))) {
        Some((app, wait)) => {
            let namespace = clip(view.app(app).shape.destination.namespace_or_scope(), 100);
            (format!(", namespace {namespace:?}, Application {}", view.app(app).key), explainer.explain(app, wait))
        }
        None => (String::new(), describe_obstacle(explainer, batch).unwrap_or_default()),
    };
    let is_late = explainer.standing.batches[batch].has_timed_out && reason > Reason::TimedOut;
    let (reason, cause) = match layout.pacing.timeout.filter(|_| is_late) {
        Some(limit) => {
            let subject = if layout.is_split && blocker.is_some() { "it" } else { "the wave" };
            let missed =
                if explainer.standing.batches[batch].check().is_some() { "did not pass" } else { "was not Healthy" };
            (Reason::TimedOut, format!("{subject} {missed} within its timeout of {limit:#}: {cause}"))
        }
        None => (reason, cause),
    };
    let application = blocker.map(|app| view.app(app).key.clone());
    Finding { reason, message: format!("wave {:?}{place}: {cause}", layout.name), wave: Some(wave), application }
}

//! Each wait in plain words, with what to do about it.

use std::sync::Arc;

use super::found::Standing;
use crate::api::keys;
use crate::engine::graph::{AppId, BatchId, PerApp, WaveId};
use crate::engine::layout::{Holds, Owner};
use crate::engine::observe::Observation;
use crate::engine::record::Record;
use crate::engine::view::View;
use crate::engine::wait::{OwnerWait, Wait};
use crate::engine::windows::Closed;
use crate::model::{Comparison, Health, Kind, OperationState, Origin, Purpose, Target, clip, short_revisions};

pub fn command(view: &View<'_>, verb: &str) -> String {
    format!("kubectl wavegate {verb} -n {} {}", view.rules.gate.namespace, view.rules.gate.name)
}

/// A wave, or one Application of a split wave.
pub fn subject_of(view: &View<'_>, batch: BatchId) -> String {
    match view.graph.holds(batch) {
        Holds::App(app) | Holds::Parent(app) => format!("Application {}", view.graph.place((app as usize).into()).key),
        Holds::Wave | Holds::Nothing => format!("wave {:?}", view.graph.wave(view.graph.wave_of_batch(batch)).name),
    }
}

pub fn approve_command(view: &View<'_>, wave: WaveId) -> String {
    let (gate, name) = (&view.rules.gate, &view.graph.wave(wave).name);
    let separator = if name.starts_with('-') { " --" } else { "" };
    format!("kubectl wavegate approve -n {}{separator} {} {name}", gate.namespace, gate.name)
}

pub fn approval_advice(view: &View<'_>, wave: WaveId) -> String {
    let cost = if view.has_argocd_api() { "" } else { " (without Argo CD's API, any commit voids the token)" };
    format!("the change awaits approval{cost}: {}", approve_command(view, wave))
}

/// All that it takes to put a step's waits into words.
#[derive(Clone, Copy)]
pub struct Explainer<'a> {
    pub view: &'a View<'a>,
    pub record: &'a Record,
    pub standing: &'a Standing,
    /// The standing's, or with those that `admit` adds.
    pub waits: &'a PerApp<Option<Wait>>,
}

impl Explainer<'_> {
    pub fn explain(&self, id: AppId, wait: Wait) -> String {
        let (view, observation, app) = (self.view, self.view.of(id), self.view.app(id));
        let error = match &app.comparison {
            Comparison::Failed(message) | Comparison::Unreadable(message) => message,
            _ => "",
        };
        let differing = app.compared().and_then(|it| it.diff.changed.as_deref()).unwrap_or("a leftover");
        match wait {
            Wait::Unreadable => format!("it cannot be parsed: {error}"),
            Wait::Deleting => "it is being deleted".to_owned(),
            Wait::Error => format!("Argo CD cannot render or compare it: {error}"),
            Wait::Failed => self.explain_failure(id),
            Wait::Operating => format!("{}{}", explain_operation(observation), self.behind_operation(id)),
            Wait::Unsettled => "its sync has ended, and Argo CD has yet to compare it again".to_owned(),
            Wait::NotCompared => "Argo CD has yet to compare its present spec".to_owned(),
            Wait::ManualHold => {
                format!(
                    "it was synced by hand to another target, which stands until Git changes or you run: {}",
                    command(self.view, "retry")
                )
            }
            Wait::WouldEmpty => {
                "Git has no resources left for it; restore them, or set prune and allowEmpty to remove them".to_owned()
            }
            Wait::Drifted | Wait::Repair(_) if app.policy.self_heal => format!(
                "it is OutOfSync although its target was synced: {differing} differs, and selfHeal will put it back{}; \
                 if it always differs, annotate it {}=true",
                self.before_heal(id, wait),
                keys::IGNORE_DRIFT
            ),
            Wait::Drifted | Wait::Repair(_) => format!(
                "it is OutOfSync although its target was synced: {differing} differs, and it has no selfHeal; \
                 sync it, or annotate it {}=true",
                keys::IGNORE_DRIFT
            ),
            Wait::Unhealthy if app.health == Health::Suspended => {
                "its health is Suspended; resume the resource that is paused".to_owned()
            }
            Wait::Unhealthy if app.health == Health::Degraded && self.is_left_deployed(id) => {
                "its health is Degraded; only a timeout rolls back on health, and its wave has none".to_owned()
            }
            Wait::Unhealthy => format!("its health is {:?}", app.health),
            Wait::OutOfSync => match &app.shape.gate {
                Some(gate) => format!("it is OutOfSync ({differing}), and waits for its own gate {gate} to sync it"),
                None => {
                    format!("it is OutOfSync ({differing}), and this gate only observes it; Argo CD has to sync it")
                }
            },
            Wait::Turn => self.explain_turn(id),
            Wait::Deferred(dependency) => format!(
                "its change waits for a newer one of Application {}, which lets the older changes that depend on it go first",
                view.app(dependency).key
            ),
            Wait::CatchingUp(lower) => {
                format!(
                    "its cluster could not be reached, and Application {} has to catch up there first",
                    view.app(lower).key
                )
            }
            Wait::Prune => "its leftovers are next to be pruned".to_owned(),
            Wait::Held(reason) => {
                let mut problems = view.graph.layout.problems.iter();
                let own = problems.find(|it| it.reason == reason && it.application.as_ref() == Some(&app.key));
                own.map(|problem| problem.message.clone()).unwrap_or_default()
            }
            Wait::Suspended => {
                let description = view.suspensions.of_member(&app.key).map_or("", String::as_str);
                format!("it has a change, but is suspended{description}")
            }
            Wait::Approval => view.graph.wave_of(id).map(|wave| approval_advice(view, wave)).unwrap_or_default(),
            Wait::Window(closed) => {
                let what = match closed {
                    Closed::Denied => "is closed: a deny window is active",
                    Closed::NotAllowed => "is closed: no allow window is active",
                    Closed::Malformed => "has a malformed schedule or duration; correct it",
                };
                format!("a sync window of its project {:?} {what}", clip(&app.project, 100))
            }
            Wait::Slot => "it waits for a slot under maxParallel".to_owned(),
            Wait::WriteRefused => {
                format!(
                    "the API server refuses WaveGate's write: {}",
                    observation.refusal(view.now).map_or("", |refusal| refusal)
                )
            }
            Wait::Confirming => "it is not yet known to have seen the newest commit; if this lasts, see why Argo CD \
                                  leaves its refresh unanswered"
                .to_owned(),
            Wait::Owner(owner, wait) => self.explain_owner(owner, wait),
            Wait::LostSet(child) => match &view.graph.place(child).owner {
                Owner::Lost(name) => format!(
                    "the ApplicationSet {:?} in the ownerReference of {} does not exist or does not list it; \
                     if this lasts, remove that reference",
                    clip(name, 253),
                    view.app(child).key
                ),
                _ => String::new(),
            },
        }
    }

    /// A hook is not cut short for a newer target, so one that never ends keeps the fix out.
    fn behind_operation(&self, app: AppId) -> String {
        let (view, observation) = (self.view, self.view.of(app));
        let running = observation.app.active_operation().and_then(|operation| operation.stamp());
        let is_newer =
            |target: &&Arc<Target>| running.is_some_and(|it| it.purpose == Purpose::Sync && it.target != target.digest);
        let Some(newer) = observation.app.target().filter(is_newer).filter(|_| view.graph.is_member(app)) else {
            return String::new();
        };
        format!(
            "; a newer target, {}, waits for it to end; to let that through now, run: {} --app {key} --terminate && {} --app {key}",
            short_revisions(&newer.revision_list()),
            command(view, "suspend"),
            command(view, "resume"),
            key = observation.app.key,
        )
    }

    fn is_left_deployed(&self, app: AppId) -> bool {
        let has_no_timeout =
            self.view.graph.batch_of(app).is_some_and(|it| self.view.graph.pacing(it).timeout.is_none());
        self.view.rules.roll_back && has_no_timeout && self.record.task_out(app).is_some()
    }

    fn before_heal(&self, app: AppId, wait: Wait) -> String {
        let view = self.view;
        match wait {
            _ if view.of(app).is_suspended || view.suspensions.whole.is_some() => {
                " once its suspension ends".to_owned()
            }
            _ if view.closed_window(app).is_some() => " once its sync window opens".to_owned(),
            Wait::Repair(lower) => format!(" once Application {} has been healed", view.app(lower).key),
            _ => String::new(),
        }
    }

    fn explain_failure(&self, app: AppId) -> String {
        let observation = self.view.of(app);
        let ours = observation.marks().failure.as_ref().map(|failure| &failure.message);
        let message = ours.or(observation.foreign_failure().map(|operation| &operation.message)).map_or("", |it| it);
        let is_retried = observation.has_failed_to_reach() && self.view.graph.may_be_tolerated(app);
        match self.view.graph.is_member(app) {
            true if is_retried => format!("its sync failed: {message}; it is tried again until its cluster answers"),
            true => format!("its sync failed: {message}; push a fix, or run: {}", command(self.view, "retry")),
            false => format!("its sync failed: {message}"),
        }
    }

    fn explain_turn(&self, app: AppId) -> String {
        let batch = self.view.graph.batch_of(app);
        if batch.is_some_and(|batch| self.standing.batches[batch].is_held) {
            return "its change is held by the rollback".to_owned();
        }
        if let Some(lower) = batch.and_then(|batch| self.standing.batches[batch].held_by) {
            return format!("its change waits for {}", subject_of(self.view, lower));
        }
        let pins = self.record.pins.as_deref().zip(batch);
        match pins.map(|(pins, batch)| (pins.rounds[batch].is_pinning(), pins.apps[app].unconfirmed)) {
            Some((true, _)) => "its change waits while the other Applications hear of the commit".to_owned(),
            Some((_, Some(wait))) => self.explain(app, wait),
            _ => "its change waits for its turn".to_owned(),
        }
    }

    /// An owner may be another team's. Unless the gate may see it, this gives nothing of it but its name and whether it has
    /// delivered.
    fn explain_owner(&self, owner: AppId, wait: OwnerWait) -> String {
        let (app, key) = (self.view.app(owner), &self.view.app(owner).key);
        let kind = if key.kind == Kind::Application { "parent" } else { "ApplicationSet" };
        if let Comparison::Failed(error) = &app.comparison
            && wait == OwnerWait::Repair
            && app.is_visible_to(&self.view.rules.gate)
        {
            return format!("the {kind} {key} cannot deliver the newest specs until it is mended: {error}");
        }
        let what = match wait {
            OwnerWait::Refresh => "has yet to show that it has seen the newest commit",
            OwnerWait::Repair => {
                "cannot show that it has delivered the newest specs; look at its conditions in Argo CD"
            }
            OwnerWait::Delivery => "has yet to deliver a newer spec; if this lasts, sync that parent",
            OwnerWait::Creation => {
                "has yet to create an Application that may come first; if this lasts, sync that parent"
            }
            OwnerWait::Successor => {
                "has yet to create an Application that may take over from its leftovers; if this lasts, sync that parent"
            }
        };
        format!("the {kind} {key} {what}")
    }
}

fn explain_operation(observation: &Observation) -> String {
    let Some(operation) = observation.app.active_operation() else { return "its sync is starting".to_owned() };
    let subject = match &operation.origin {
        Origin::Ours(stamp) if stamp.purpose != Purpose::Sync => format!("its {}", stamp.purpose.as_str()),
        Origin::Manual { .. } if operation.dry_run => "a dry run".to_owned(),
        Origin::Manual { .. } => "a manual sync".to_owned(),
        _ => "its sync".to_owned(),
    };
    let message = &operation.message;
    match operation.state {
        OperationState::Queued if observation.unheeded().is_some_and(|(_, reminders)| reminders > 0) => {
            format!("{subject} has yet to be taken up by Argo CD; see whether its application controller runs")
        }
        OperationState::Queued => format!("{subject} is starting"),
        OperationState::Retrying => format!("{subject} failed, and Argo CD is retrying it: {message}"),
        OperationState::AwaitingPruneConfirmation => {
            format!("{subject} waits for someone to confirm a prune in Argo CD")
        }
        OperationState::Terminating => format!("{subject} is being terminated"),
        _ if message.is_empty() => format!("{subject} is running"),
        _ => format!("{subject} is running: {message}"),
    }
}

//! Each cause in plain words, with what to do about it.

use crate::api::keys;
use crate::engine::Engine;
use crate::engine::cause::{Cause, OwnerWait};
use crate::engine::layout::{Owner, Role};
use crate::engine::reminders::Unheeded;
use crate::engine::rollout::Stage;
use crate::engine::tracker::Tracker;
use crate::engine::windows::Closed;
use crate::model::{Comparison, Health, Kind, OperationState, Origin, Purpose, clip};

impl Engine<'_> {
    pub(in crate::engine) fn command(&self, verb: &str) -> String {
        format!("kubectl wavegate {verb} -n {} {}", self.rules.gate.namespace, self.rules.gate.name)
    }

    pub(super) fn explain(&self, slot: usize, cause: Cause) -> String {
        let (tracker, place) = (&self.trackers[slot], &self.layout.slots[slot]);
        let app = &tracker.app;
        let error = match &app.comparison {
            Comparison::Failed(message) | Comparison::Unreadable(message) => message,
            _ => "",
        };
        let differing = app.compared().and_then(|it| it.diff.changed.as_deref()).unwrap_or("a leftover");
        match cause {
            Cause::Unreadable => format!("it cannot be parsed: {error}"),
            Cause::Deleting => "it is being deleted".to_owned(),
            Cause::Error => format!("Argo CD cannot render or compare it: {error}"),
            Cause::Failed => self.explain_failure(tracker, place.role),
            Cause::Operating => explain_operation(tracker),
            Cause::Unsettled => "its sync has ended, and Argo CD has yet to compare it again".to_owned(),
            Cause::NotCompared => "Argo CD has yet to compare its present spec".to_owned(),
            Cause::ManualHold => {
                format!(
                    "it was synced by hand to another target, which stands until Git changes or you run: {}",
                    self.command("retry")
                )
            }
            Cause::WouldEmpty => {
                "Git has no resources left for it; restore them, or set prune and allowEmpty to remove them".to_owned()
            }
            Cause::Drifted if app.policy.self_heal => format!(
                "it is OutOfSync although its target was synced: {differing} differs, and selfHeal will put it back; \
                 if it always differs, annotate it {}=true",
                keys::IGNORE_DRIFT
            ),
            Cause::Drifted => format!(
                "it is OutOfSync although its target was synced: {differing} differs, and it has no selfHeal; \
                 sync it, or annotate it {}=true",
                keys::IGNORE_DRIFT
            ),
            Cause::Unhealthy if app.health == Health::Suspended => {
                "its health is Suspended; resume the resource that is paused".to_owned()
            }
            Cause::Unhealthy => format!("its health is {:?}", app.health),
            Cause::OutOfSync => match &app.shape.gate {
                Some(gate) => format!("it is OutOfSync ({differing}), and waits for its own gate {gate} to sync it"),
                None => {
                    format!("it is OutOfSync ({differing}), and this gate only observes it; Argo CD has to sync it")
                }
            },
            Cause::Turn => self.explain_turn(slot),
            Cause::Held(reason) => {
                let mut problems = self.layout.problems.iter();
                let own = problems.find(|it| it.reason == reason && it.application.as_ref() == Some(&app.key));
                own.map(|problem| problem.message.clone()).unwrap_or_default()
            }
            Cause::Suspended => {
                let description = self.suspensions.of_member(&app.key).map_or("", String::as_str);
                format!("it has a change, but is suspended{description}")
            }
            Cause::Approval => self.approval_advice(place.wave.unwrap_or_default()),
            Cause::Window(closed) => {
                let what = match closed {
                    Closed::Denied => "is closed: a deny window is active",
                    Closed::NotAllowed => "is closed: no allow window is active",
                    Closed::Malformed => "has a malformed schedule or duration; correct it",
                };
                format!("a sync window of its project {:?} {what}", clip(&app.project, 100))
            }
            Cause::Slot => "it waits for a slot under maxParallel".to_owned(),
            Cause::WriteRefused => {
                format!(
                    "the API server refuses WaveGate's write: {}",
                    tracker.pen.refusal.as_deref().unwrap_or_default()
                )
            }
            Cause::Confirming => "it is not yet known to have seen the newest commit; if this lasts, see why Argo CD \
                                  leaves its refresh unanswered"
                .to_owned(),
            Cause::Owner(owner, wait) => self.explain_owner(owner, wait),
            Cause::LostSet(child) => match &self.layout.slots[child].owner {
                Owner::Lost(name) => format!(
                    "the ApplicationSet {:?} in the ownerReference of {} does not exist or does not list it; \
                     if this lasts, remove that reference",
                    clip(name, 253),
                    self.layout.slots[child].key
                ),
                _ => String::new(),
            },
        }
    }

    fn explain_failure(&self, tracker: &Tracker, role: Role) -> String {
        let ours = tracker.failure.as_ref().map(|failure| &failure.message);
        let message = ours.or(tracker.foreign_failure().map(|operation| &operation.message)).map_or("", |it| it);
        match role {
            Role::Member => format!("its sync failed: {message}; push a fix, or run: {}", self.command("retry")),
            _ => format!("its sync failed: {message}"),
        }
    }

    fn explain_turn(&self, slot: usize) -> String {
        let lower = self.frontier.filter(|frontier| Some(*frontier) < self.layout.slots[slot].wave);
        match (self.stage(), lower) {
            (Some(Stage::Held), _) => "its change is held by the rollback".to_owned(),
            (_, Some(lower)) => format!("its change waits for wave {:?}", self.waves[lower].name),
            (Some(Stage::Gathering | Stage::Pinning), _) => {
                "its change waits while the other Applications hear of the commit".to_owned()
            }
            _ => match self.trackers[slot].unconfirmed {
                Some(cause @ Cause::Owner(..)) => self.explain(slot, cause),
                _ => "its change waits for its turn".to_owned(),
            },
        }
    }

    /// An owner may be another team's, so this gives its name and nothing of its state but whether it has delivered.
    fn explain_owner(&self, owner: usize, wait: OwnerWait) -> String {
        let key = &self.layout.slots[owner].key;
        let kind = if key.kind == Kind::Application { "parent" } else { "ApplicationSet" };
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

fn explain_operation(tracker: &Tracker) -> String {
    let Some(operation) = tracker.app.active_operation() else { return "its sync is starting".to_owned() };
    let subject = match &operation.origin {
        Origin::Ours(stamp) if stamp.purpose != Purpose::Sync => format!("its {}", stamp.purpose.as_str()),
        Origin::Manual { .. } => "a manual sync".to_owned(),
        _ => "its sync".to_owned(),
    };
    let message = &operation.message;
    match operation.state {
        OperationState::Queued if tracker.unheeded.is_some_and(Unheeded::was_reminded) => {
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

//! Persist, act, acknowledge: one gate's turn as requests and replies, with no I/O. The controller and the simulation
//! both drive it: [`Protocol::begin`], then [`Protocol::request`] and [`Protocol::reply`] until there are no more.
//!
//! 1. What a crash could not find again goes into the record. If that fails, no operation is sent.
//! 2. The actions go out, and then any catch-up.
//! 3. The rest of the record follows, and the status last: it never shows more than a restart would know.
//! 4. The messages that the status has go out: [`Protocol::take_deliveries`].

use std::collections::{BTreeSet, VecDeque};

use jiff::{SignedDuration, Timestamp};

use super::facts::{Facts, Waits};
use super::fingerprint::hash;
use super::layout::Role;
use super::note::Note;
use super::plan::jobs_in_use;
use super::state::{Decided, State};
use super::status::{LARGEST, MemberEvents, Outbox, Reporter, fit, waits_for_other_gates, with_reason};
use super::store::{Store, Urgency, restore};
use super::time::{after, backoff};
use crate::api::{WaveGate, WaveGateStatus, WaveRollout};
use crate::model::{Action, Delivery, Key, MemberEvent, Outcome, Probe, RenderQuestion, Text};

/// Status is built at most this often, unless someone may be waiting for what changed.
const STATUS_INTERVAL: SignedDuration = SignedDuration::from_secs(1);
/// Only the leader writes, so a conflict is a lost reply or an edit of the gate, and the write is simply repeated.
const CONFLICTS_IN_A_TURN: u8 = 3;

pub struct Protocol {
    pub state: State,
    pub outbox: Outbox,
    store: Store,
    reporter: Reporter,
    member_events: MemberEvents,
    /// The newest resourceVersion of the gate that is known. A write of status takes effect only on that, so a deposed
    /// leader's cannot land over its successor's.
    gate_version: u64,
    /// Of the status in the API server. None when that is not known.
    stored_status: Option<u64>,
    milestones: Option<u64>,
    status_due: Timestamp,
    /// Turns in a row in which the record or the status could not be written.
    failures: u32,
    pending: Option<Box<Pending>>,
}

/// What a step has to tell.
pub struct Turn {
    pub notes: Vec<Note>,
    pub member_events: Vec<MemberEvent>,
    pub waits: Option<Waits>,
    /// For Argo CD's API. The turn does not wait for them, and each must get an answer.
    pub questions: Vec<RenderQuestion>,
    /// Likewise, for checks and expressions.
    pub probes: Vec<Probe>,
    /// The Jobs of checks that must stay, as namespace/name. None while the gate is held as a whole.
    pub jobs_in_use: Option<BTreeSet<String>>,
    /// If it was built in this step.
    pub status: Option<WaveGateStatus>,
}

#[derive(Clone)]
pub enum Request {
    /// Create it if it has no resourceVersion, and otherwise replace it.
    Record(Box<WaveRollout>),
    Act(Vec<Action>),
    /// Have the catalog take in all that has been written to the gate's members and to these others.
    CatchUp(Vec<Key>),
    /// Replace the status, if the gate still has this resourceVersion.
    Status(Box<WaveGateStatus>, u64),
    /// Delete the gate's WaveRollouts with lower numbers than this, but for those listed.
    Trim(i64, Vec<i64>),
}

pub enum Reply {
    /// With the object's new resourceVersion, where the request wrote one.
    Done(u64),
    /// With the resourceVersion that the object has, if it exists.
    Conflict(Option<u64>),
    Refused(Text),
    /// It may or may not have taken effect.
    Failed,
    Acted(Vec<Outcome>),
}

struct Pending {
    queue: VecDeque<Request>,
    status: Option<u64>,
    /// The outcome of the operations, if the record that they depend on could not be written.
    unrecorded: Option<Outcome>,
    conflicts: u8,
    has_failed: bool,
    wake_at: Option<Timestamp>,
}

pub fn digest_of_status(status: Option<&WaveGateStatus>) -> u64 {
    hash(serde_json::to_vec(&status).unwrap_or_default())
}

impl Protocol {
    /// `rollouts` has the objects of the gate's newest rollout, and of those that it lists as unfinished. All must
    /// have been read afresh.
    pub fn new(gate: &WaveGate, rollouts: Vec<WaveRollout>) -> Self {
        let outbox = Outbox::new(gate, &rollouts);
        let restored = restore(gate, rollouts);
        Self {
            state: State::new(gate, restored.record, restored.recalled),
            outbox,
            store: restored.store,
            member_events: MemberEvents::default(),
            reporter: Reporter::new(gate.status.as_ref()),
            gate_version: gate.metadata.resource_version.as_ref().and_then(|it| it.parse().ok()).unwrap_or_default(),
            stored_status: Some(digest_of_status(gate.status.as_ref())),
            milestones: None,
            status_due: Timestamp::MIN,
            failures: 0,
            pending: None,
        }
    }

    /// Takes in what a watch shows of the gate. Returns whether someone else has changed its status, which the next
    /// turn puts right.
    pub fn see_gate(&mut self, version: u64, status: u64) -> bool {
        if version <= self.gate_version {
            return false;
        }
        self.gate_version = version;
        let is_ours = self.pending.as_ref().is_some_and(|pending| pending.status == Some(status));
        self.stored_status.replace(status) != Some(status) && !is_ours
    }

    pub fn begin(&mut self, facts: &Facts<'_>) -> Turn {
        let Self {
            outbox, reporter, member_events, milestones, status_due, stored_status, gate_version, failures, ..
        } = self;
        let (is_first, has_failed) = (milestones.is_none(), *failures > 0);
        let (turn, pending) = self.state.step(facts, &mut self.store, |store, decided| {
            let Decided { explainer, actions, needs_catch_up, mut notes } = decided;
            let (view, record) = (explainer.view, explainer.record);
            let waits = waits_for_other_gates(explainer);
            let is_news = milestones.replace(Reporter::milestones(explainer, waits.as_ref())) != *milestones;
            let is_due = outbox.take(explainer, &notes) || is_news || view.has_come(*status_due);
            let operates = actions.iter().any(|(_, action)| action.operates());

            let to_request = |mut object: WaveRollout| {
                outbox.carry_in(&mut object);
                Request::Record(Box::new(object))
            };
            let ahead = if operates { store.changes(view, record, Urgency::BeforeActing) } else { Vec::new() };
            let mut queue: VecDeque<Request> = ahead.into_iter().map(to_request).collect();
            let worded = actions.iter().map(|(app, action)| with_reason(explainer, *app, action));
            queue.extend((!actions.is_empty()).then(|| Request::Act(worded.collect())));
            queue.extend(needs_catch_up.then(|| {
                let others = view.graph.apps().map(|app| view.graph.place(app));
                let owned = others.filter(|place| place.role != Role::Member && place.owner.proven().is_some());
                Request::CatchUp(owned.map(|place| place.key.clone()).collect())
            }));

            let (mut status, mut digest, mut events) = (None, None, Vec::new());
            if is_due {
                *status_due = after(view.now, STATUS_INTERVAL);
                queue.extend(store.changes(view, record, Urgency::AtLeisure).into_iter().map(to_request));
                let planned = notes.len();
                let mut built = WaveGateStatus {
                    rollouts: Some(record.newest),
                    ..reporter.report(explainer, waits.as_ref(), &mut notes)
                };
                outbox.take(explainer, &notes[planned..]);
                outbox.report(&view.rules.gate.namespace, &mut built);
                events = member_events.take(explainer);
                let mut json = Vec::with_capacity(4096);
                _ = serde_json::to_writer(&mut json, &built);
                let fitted = (json.len() > LARGEST).then(|| fit(built.clone()));
                let fingerprint = fitted.as_ref().map_or_else(|| hash(json), |it| digest_of_status(Some(it)));
                outbox.note_built(fingerprint);
                if *stored_status != Some(fingerprint) {
                    queue.push_back(Request::Status(Box::new(fitted.unwrap_or_else(|| built.clone())), *gate_version));
                    digest = Some(fingerprint);
                }
                let (oldest_kept, spared) = store.to_trim(record, view.rules.history_limit);
                if is_first || oldest_kept <= 1 {
                    store.trimmed = (oldest_kept, spared);
                } else if (oldest_kept, &spared) != (store.trimmed.0, &store.trimmed.1) {
                    queue.push_back(Request::Trim(oldest_kept, spared));
                }
                if store.has_history_to_close(record) && !has_failed {
                    view.wake_at(*status_due);
                }
                status = Some(built);
            }
            let (questions, ask_at) = view.observed.renderings.take_questions(view.now);
            let wake_at = view.next_wake().into_iter().chain(ask_at).min();
            let pending = Pending { queue, status: digest, unrecorded: None, conflicts: 0, has_failed: false, wake_at };
            // What stands in for a gate that is held as a whole lasts one step, and could take no answer.
            let is_running = !view.graph.layout.is_held;
            let probes = if is_running { view.observed.probes.take_probes() } else { Vec::new() };
            let jobs_in_use = is_running.then(|| jobs_in_use(view, record, explainer.standing));
            (Turn { notes, member_events: events, waits, questions, probes, jobs_in_use, status }, pending)
        });
        self.pending = Some(Box::new(pending));
        turn
    }

    /// None once the turn is over.
    pub fn request(&self) -> Option<Request> {
        let pending = self.pending.as_ref()?;
        Some(match pending.queue.front()? {
            Request::Act(actions) if pending.unrecorded.is_some() => {
                Request::Act(actions.iter().filter(|action| !action.operates()).cloned().collect())
            }
            request => request.clone(),
        })
    }

    pub fn reply(&mut self, reply: Reply, now: Timestamp) {
        let Some(pending) = self.pending.as_deref_mut() else { return };
        let Some(request) = pending.queue.pop_front() else { return };
        match (request, reply) {
            (Request::Act(actions), reply) => {
                let mut given = if let Reply::Acted(outcomes) = reply { outcomes } else { Vec::new() }.into_iter();
                let outcome = |action: &Action| match &pending.unrecorded {
                    Some(outcome) if action.operates() => outcome.clone(),
                    _ => given.next().unwrap_or(Outcome::Unknown),
                };
                let outcomes: Vec<Outcome> = actions.iter().map(outcome).collect();
                self.state.note_outcomes(&outcomes, now);
                if outcomes.iter().any(|outcome| *outcome != Outcome::Done) {
                    pending.wake_by(now);
                }
            }
            (Request::CatchUp(_), Reply::Done(_)) => {
                self.state.note_catch_up();
                pending.wake_by(now);
            }
            (Request::CatchUp(_), _) => pending.wake_by(after(now, STATUS_INTERVAL)),
            (Request::Trim(number, spared), Reply::Done(_)) => self.store.trimmed = (number, spared),
            (Request::Record(object), Reply::Done(version)) => {
                self.store.note_written(object.spec.number, object.spec.part, version);
            }
            (Request::Record(mut object), Reply::Conflict(version)) if pending.may_repeat() => {
                object.metadata.resource_version = version.map(|version| version.to_string());
                pending.queue.push_front(Request::Record(object));
            }
            (Request::Record(_), reply) => pending.give_up_record(&reply),
            (Request::Status(..), Reply::Done(version)) if version >= self.gate_version => {
                (self.gate_version, self.stored_status) = (version, pending.status);
            }
            // The watch has shown a later version meanwhile, and with it what is stored.
            (Request::Status(..), Reply::Done(_)) if self.stored_status == pending.status => {}
            (Request::Status(status, _), Reply::Conflict(Some(version))) if pending.may_repeat() => {
                pending.queue.push_front(Request::Status(status, version));
            }
            (Request::Status(..), _) => (self.stored_status, pending.has_failed) = (None, true),
            (Request::Trim(..), _) => pending.has_failed = true,
        }
    }

    /// The messages to send now, once the turn has no more requests. No turn waits for them.
    pub fn take_deliveries(&mut self, now: Timestamp) -> Vec<Delivery> {
        self.outbox.take_deliveries(self.stored_status, now)
    }

    /// Returns when the next turn is due, if nothing else happens.
    pub fn end(&mut self, now: Timestamp) -> Option<Timestamp> {
        let mut pending = self.pending.take()?;
        self.store.end_turn();
        self.outbox.next_try().into_iter().for_each(|time| pending.wake_by(time.max(now)));
        if pending.has_failed {
            pending.wake_by(after(now, backoff(STATUS_INTERVAL, 2, self.failures / 4, SignedDuration::from_mins(1))));
        }
        self.failures = if pending.has_failed { self.failures.saturating_add(1) } else { 0 };
        pending.wake_at
    }
}

impl Pending {
    fn wake_by(&mut self, time: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
    }

    fn may_repeat(&mut self) -> bool {
        self.conflicts += 1;
        self.conflicts <= CONFLICTS_IN_A_TURN
    }

    /// No later part may be written without this one. Unless the refusal will last, the status waits as well.
    fn give_up_record(&mut self, reply: &Reply) {
        self.has_failed = true;
        self.unrecorded = Some(match reply {
            Reply::Refused(why) => Outcome::Refused(format!("its rollout cannot be recorded: {why}").into()),
            _ => Outcome::Stale,
        });
        let is_refused = matches!(reply, Reply::Refused(_));
        self.queue.retain(|request| match request {
            Request::Record(_) | Request::Trim(..) => false,
            Request::Status(..) => is_refused,
            Request::Act(_) | Request::CatchUp(_) => true,
        });
    }
}

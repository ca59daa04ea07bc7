//! The controller's part, and the only file that knows the engine. Nothing in it outlives a crash.

use std::collections::HashMap;

use super::api::{self, Call};
use super::audience::UNKNOWN_RECEIVER;
use super::clock::{Millis, millis, time};
use super::cluster::Cluster;
use super::features::Feature;
use super::gate::cut_to_size;
use super::judge::Judge;
use super::story::say;
use super::watches::Event;
use super::{probes, server};
use crate::engine::protocol::Turn;
use crate::engine::{Facts, Protocol, Reply, Request, digest_of_status};
use crate::model::{Catalog, Fence, Outcome, Required, RequiredCondition, RequiredObject};

/// The process has died, at a point of its own choosing.
pub struct Crash;

/// One life of the process, for one gate. It reads the gate without lag, and Applications through the watches.
pub struct Controller {
    protocol: Protocol,
    catalog: Catalog,
    gate_uid: u64,
    gate_version: u64,
    wake_at: Option<Millis>,
    rests_until: Millis,
    calls: Vec<Call>,
    replies: Vec<probes::Reply>,
}

fn read_gate(cluster: &Cluster) -> Protocol {
    let mut gate = cluster.gate.object.clone();
    gate.metadata.resource_version = Some(cluster.gate.version.to_string());
    Protocol::new(&gate, cluster.gate.current_rollouts())
}

impl Controller {
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            protocol: read_gate(cluster),
            catalog: Catalog::new("argocd"),
            gate_uid: cluster.gate.uid,
            gate_version: cluster.gate.version,
            wake_at: Some(cluster.now),
            rests_until: 0,
            calls: Vec::new(),
            replies: Vec::new(),
        }
    }

    pub fn next_at(&self, cluster: &Cluster) -> Option<Millis> {
        let has_news = self.gate_version != cluster.gate.version;
        let answer_at =
            self.calls.iter().map(|call| call.ends_at).chain(self.replies.iter().map(|it| it.comes_at)).min();
        let next = [has_news.then_some(cluster.now), self.wake_at, cluster.watches.next_at(), answer_at]
            .into_iter()
            .flatten()
            .min();
        next.map(|at| at.max(self.rests_until))
    }

    pub fn wake(&mut self, at: Millis) {
        self.wake_at = Some(self.wake_at.map_or(at, |earlier| earlier.min(at)));
    }

    pub fn run(&mut self, cluster: &mut Cluster, judge: &mut Judge) -> Result<(), Crash> {
        let now = cluster.now;
        if now < self.rests_until {
            return Ok(());
        }
        if self.gate_uid != cluster.gate.uid {
            (self.protocol, self.gate_uid) = (read_gate(cluster), cluster.gate.uid);
        }
        if std::mem::replace(&mut self.gate_version, cluster.gate.version) != cluster.gate.version {
            self.protocol.see_gate(cluster.gate.version, digest_of_status(cluster.gate.status()));
            self.wake(now);
        }
        if cluster.watches.stalled_until <= now {
            self.receive(cluster, now);
        }
        for call in self.calls.extract_if(.., |call| call.ends_at <= now) {
            self.protocol.state.note_rendering(&call.question, call.answer, time(now));
            self.wake_at = Some(now);
        }
        for reply in self.replies.extract_if(.., |reply| reply.comes_at <= now) {
            self.protocol.state.note_answer(reply.key, reply.answer, time(now));
            self.wake_at = Some(now);
        }
        if self.wake_at.take_if(|at| *at <= now).is_none() {
            return Ok(());
        }
        let turn = self.begin(cluster);
        self.calls.extend(turn.questions.into_iter().map(|question| api::call(cluster, question)));
        judge.count_step(now);
        turn.status.iter().for_each(|status| judge.note_built_status(cluster, status));
        let is_kept = cluster.story.is_kept;
        for note in turn.notes.into_iter().filter(|_| is_kept) {
            say!(cluster, "    {}", note.message);
            cluster.audience.notes.push(note);
        }
        cluster.audience.note_events(now, turn.member_events);
        while let Some(request) = self.protocol.request() {
            if cluster.audience.dies_before(&request) {
                return Err(Crash);
            }
            let is_write = !matches!(request, Request::CatchUp(_) | Request::Status(..));
            let reply = self.send(cluster, judge, request);
            if is_write && cluster.chance(cluster.odds.crash) {
                return Err(Crash);
            }
            self.protocol.reply(reply, time(now));
        }
        self.replies.extend(turn.probes.into_iter().map(|probe| probes::ask(cluster, judge, probe)));
        turn.jobs_in_use.into_iter().for_each(|in_use| probes::delete_unused(cluster, &in_use));
        for delivery in self.protocol.take_deliveries(time(now)) {
            if let Some(receipt) = cluster.audience.receive(now, &delivery) {
                self.protocol.outbox.note_receipt(&delivery, receipt, time(now));
                self.wake(now + 1);
            }
        }
        let wake_at = self.protocol.end(time(now)).map(millis);
        wake_at.into_iter().for_each(|at| self.wake(at.max(now + 1)));
        self.rests_until = if wake_at.is_some_and(|at| at <= now) { now } else { now + cluster.rest };
        Ok(())
    }

    fn receive(&mut self, cluster: &mut Cluster, until: Millis) {
        while let Some(event) = cluster.watches.take(until) {
            let is_reshaped = match event {
                Event::Gone(key) => self.catalog.remove(&key).is_some(),
                Event::Changed(app) => {
                    let is_alike = self.catalog.get(&app.key).is_some_and(|old| old.has_shape_of(&app));
                    self.catalog.insert(*app);
                    !is_alike
                }
            };
            if is_reshaped {
                self.protocol.state.reshape();
            }
            self.wake(cluster.now);
        }
    }

    fn begin(&mut self, cluster: &Cluster) -> Turn {
        let object = || {
            let status = if cluster.requirement_is_met { "True" } else { "False" }.to_owned();
            let conditions = vec![RequiredCondition { kind: "Ready".to_owned(), status, observed_generation: None }];
            let present = RequiredObject { conditions, is_open_to_checks: true, ..RequiredObject::default() };
            cluster.required.clone().unwrap_or(Required::Present(present))
        };
        self.protocol.state.compile(&cluster.gate.object);
        let required = &self.protocol.state.required().into_iter().map(|key| (key, object())).collect();
        self.protocol.begin(&Facts {
            gate: &cluster.gate.object.metadata,
            catalog: &self.catalog,
            projects: &cluster.projects,
            required,
            fence: &Fence::Present,
            waits: &HashMap::new(),
            one_watch: true,
            has_argocd_api: cluster.has_api,
            is_receiver_open: &|name| name != UNKNOWN_RECEIVER,
            room_for_events: cluster.audience.room_for_events,
            now: time(cluster.now),
        })
    }

    fn send(&mut self, cluster: &mut Cluster, judge: &mut Judge, request: Request) -> Reply {
        match request {
            Request::Record(object) => server::write_record(cluster, *object),
            Request::Act(actions) => {
                Reply::Acted(actions.iter().map(|it| server::perform(cluster, judge, it)).collect())
            }
            Request::CatchUp(_) if cluster.watches.stalled_until > cluster.now => Reply::Failed,
            Request::CatchUp(_) => {
                self.receive(cluster, Millis::MAX);
                Reply::Done(0)
            }
            Request::Status(status, version) => {
                let is_cut = cluster.scenario.features.has(Feature::CutStatus);
                let status = if is_cut { cut_to_size(*status) } else { *status };
                match server::write_status(cluster, judge, status, version) {
                    Outcome::Done => {
                        self.gate_version = cluster.gate.version;
                        Reply::Done(cluster.gate.version)
                    }
                    Outcome::Stale => Reply::Conflict(Some(cluster.gate.version)),
                    _ => Reply::Failed,
                }
            }
            Request::Trim(oldest_kept, spared) => {
                cluster.gate.rollouts.retain(|(number, _), _| *number >= oldest_kept || spared.contains(number));
                Reply::Done(0)
            }
        }
    }
}

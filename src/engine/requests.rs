//! What people ask of a gate through its annotations: suspend, retry and skip. Each request counts once.

use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::Engine;
use super::layout::{Role, Rules};
use super::rollout::Stage;
use crate::api::{EventReason, Handled, Suspension, WaveRequest, keys};
use crate::model::{Digest, Key, clip};

pub fn who(name: Option<&str>) -> String {
    clip(name.filter(|name| !name.is_empty()).unwrap_or("someone"), 120)
}

fn annotation<'a>(gate: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    Some(gate.annotations.as_ref()?.get(key)?)
}

/// Each is described as ` by WHO: WHY`, as far as those are known.
#[derive(Default)]
pub struct Suspensions {
    pub whole: Option<String>,
    /// By the name as it was written.
    members: HashMap<String, String>,
    summary: String,
}

impl Suspensions {
    pub fn of(rules: &Rules, gate: &ObjectMeta) -> Self {
        let mut all = Self::default();
        let mut summaries = Vec::new();
        if rules.suspend {
            all.whole = Some(" by spec.suspend".to_owned());
            summaries.push("the gate is suspended by spec.suspend".to_owned());
        }
        let entries = annotation(gate, keys::SUSPEND).map(Suspension::parse_all);
        for Suspension { by, reason, applications } in entries.unwrap_or_default() {
            let by = by.map(|by| format!(" by {}", clip(&by, 120))).unwrap_or_default();
            let description = reason.map_or(by.clone(), |reason| format!("{by}: {}", clip(&reason, 200)));
            if applications.is_empty() {
                summaries.push(format!("the gate is suspended{description}"));
                all.whole.get_or_insert(description);
            } else {
                summaries.push(format!("syncs of {} are suspended{description}", clip(&applications.join(", "), 200)));
                all.members.extend(applications.into_iter().map(|name| (name, description.clone())));
            }
        }
        all.summary = summaries.join("; ");
        all
    }

    pub fn of_member(&self, key: &Key) -> Option<&String> {
        if self.whole.is_some() || self.members.is_empty() {
            return self.whole.as_ref();
        }
        self.members.get(&*key.name).or_else(|| self.members.get(&key.to_string()))
    }
}

pub fn attempt_of(retry_request: Option<&str>) -> Digest {
    Digest::of([retry_request.unwrap_or_default()])
}

/// Whether a sync that was made under the attempt `tried` is due another. A gate that was made anew has forgotten the
/// retries of the one before, which is no request. The default digest marks a sync that never had its try.
pub fn is_retried(tried: Digest, latest: Digest) -> bool {
    tried != latest && (tried == Digest::default() || latest != attempt_of(None))
}

impl<'a> Engine<'a> {
    pub(super) fn take_suspensions(&mut self) {
        let summary = &self.suspensions.summary;
        if self.memory.suspensions.as_ref() == Some(summary) {
            return;
        }
        match self.memory.suspensions.replace(summary.clone()) {
            None => {}
            Some(_) if summary.is_empty() => {
                _ = self.note(EventReason::Resumed, None, "nothing is suspended".to_owned())
            }
            Some(_) => _ = self.note(EventReason::Suspended, None, summary.clone()),
        }
    }

    pub(super) fn new_request(&self, key: &str, handled: Option<&str>) -> Option<&'a str> {
        let value = annotation(self.facts.gate, key)?;
        (handled != Some(&Handled::record_of(value))).then_some(value)
    }

    pub(super) fn read_request(&self, value: &str) -> Result<(WaveRequest, usize), String> {
        let request = WaveRequest::parse(value).ok_or("it does not have the form WAVE@TOKEN by USER")?;
        let wave = self.waves.iter().position(|wave| *wave.name == request.wave).ok_or("the gate has no such wave")?;
        Ok((request, wave))
    }

    pub(super) fn reject(&mut self, what: &str, value: &str, why: &str) {
        let message = format!("the {what} {:?} did nothing: {why}", clip(value, 200));
        self.note(EventReason::RequestRejected, None, message);
    }

    pub(super) fn take_retry(&mut self) {
        let Some(value) = self.new_request(keys::RETRY, self.memory.handled.retry.as_deref()) else { return };
        self.memory.handled.retry = Some(Handled::record_of(value));
        self.note(EventReason::Retried, None, format!("a retry was asked for: {}", clip(value, 200)));
        for (slot, tracker) in self.layout.slots.iter().zip(self.trackers.iter_mut()) {
            if slot.role == Role::Member {
                tracker.retry();
            }
        }
        if self.rollout.is_some() {
            self.mark_overdue();
            self.start_afresh();
        }
    }

    pub(super) fn take_skip(&mut self) {
        let Some(value) = self.new_request(keys::SKIP, self.memory.handled.skip.as_deref()) else { return };
        self.memory.handled.skip = Some(Handled::record_of(value));
        match self.check_skip(value) {
            Ok((request, wave)) => {
                let message = format!("{} let this rollout skip wave {:?}", who(request.by.as_deref()), request.wave);
                self.note(EventReason::Skipped, Some(wave), message);
                self.rollout.iter_mut().for_each(|rollout| _ = rollout.skipped.insert(request.wave.clone()));
            }
            Err(why) => self.reject("skip", value, &why),
        }
    }

    fn check_skip(&self, value: &str) -> Result<(WaveRequest, usize), String> {
        let (request, wave) = self.read_request(value)?;
        let rollout = self.rollout.as_ref().ok_or("no rollout is under way")?;
        if rollout.token.to_string() != request.token {
            return Err(format!("it is for another rollout; the present one has the token {}", rollout.token));
        }
        if rollout.stage == Stage::Held {
            return Err("the rollout was rolled back; retry it first".to_owned());
        }
        Ok((request, wave))
    }
}

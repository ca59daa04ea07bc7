//! The people who read members' Events, and the receivers of messages.

use std::collections::HashMap;

use super::clock::Millis;
use crate::api::RecordPhase;
use crate::engine::{Note, Request};
use crate::model::{Delivery, MemberEvent, Receipt};

/// Every other name is a receiver's.
pub const UNKNOWN_RECEIVER: &str = "unknown";

pub struct Audience {
    pub room_for_events: usize,
    pub events: Vec<(Millis, MemberEvent)>,
    /// For the log and the gate's own Events, where a story is kept.
    pub notes: Vec<Note>,
    /// What each receiver answers, if not that it accepts. With None it hangs.
    pub answers: HashMap<&'static str, Option<Receipt>>,
    /// Every try, accepted or not.
    pub tries: Vec<(Millis, Delivery)>,
    /// The controller dies once, between recording this phase and its next write of a record or a status.
    pub crash_after: Option<RecordPhase>,
    is_crash_due: bool,
}

impl Default for Audience {
    fn default() -> Self {
        let (events, notes, answers, tries) = Default::default();
        Self { room_for_events: usize::MAX, events, notes, answers, tries, crash_after: None, is_crash_due: false }
    }
}

impl Audience {
    pub fn note_events(&mut self, now: Millis, events: Vec<MemberEvent>) {
        self.events.extend(events.into_iter().map(|event| (now, event)));
    }

    pub fn receive(&mut self, now: Millis, delivery: &Delivery) -> Option<Receipt> {
        self.tries.push((now, delivery.clone()));
        self.answers.get(delivery.receiver.as_str()).cloned().unwrap_or(Some(Receipt::Accepted))
    }

    pub fn dies_before(&mut self, request: &Request) -> bool {
        let dies =
            matches!(request, Request::Record(_) | Request::Status(..)) && std::mem::take(&mut self.is_crash_due);
        if let Request::Record(object) = request {
            let phase = object.spec.rollout.as_ref().map(|rollout| rollout.phase);
            self.is_crash_due |= self.crash_after.take_if(|awaited| Some(*awaited) == phase).is_some();
        }
        dies
    }
}

//! Every decision, as a pure function of what is known: no client, clock or async.
//!
//! [`State::step`] takes the present [`Facts`] and returns what to write. The caller reports how the writes went with
//! [`State::record`], and steps again when a fact changes or [`Step::wake_at`] has come.

mod approval;
mod cause;
mod clocks;
mod cycle;
mod gather;
pub mod layout;
mod newcomers;
mod owners;
mod pass;
mod pin;
mod progress;
mod prune;
mod release;
mod reminders;
mod report;
mod requests;
mod requires;
mod rollback;
mod rollout;
mod safeguard;
#[cfg(test)]
mod simulation;
mod state;
#[cfg(test)]
mod tests;
mod time;
mod tracker;
mod waves;
mod windows;
mod writes;

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

pub use self::cycle::Waits;
use self::layout::{Layout, Rules};
pub use self::report::{Gist, Urgency, fit, unreadable_gate_status};
use self::requests::Suspensions;
use self::rollout::Rollout;
use self::state::Memory;
pub use self::state::State;
use self::time::Alarm;
use self::tracker::Tracker;
use self::waves::WaveState;
use self::windows::Windows;
use self::writes::Writes;
use crate::api::{EventReason, WaveGateStatus};
use crate::model::{Action, Catalog, Fence, GateKey, Key, Projects, Required, RequiredKey, Text};

/// Counts the engine's looks at the world. Revisions have no order of their own, so "later" always means a higher tick.
type Tick = u64;

pub struct Facts<'a> {
    /// The spec comes through [`State::compile`].
    pub gate: &'a ObjectMeta,
    pub catalog: &'a Catalog,
    pub projects: &'a Projects,
    pub required: &'a HashMap<RequiredKey, Required>,
    pub fence: &'a Fence,
    /// What the other gates wait for.
    pub waits: &'a HashMap<GateKey, Waits>,
    /// All Applications arrive through one watch, and so in the order in which they were written.
    pub one_watch: bool,
    pub now: Timestamp,
}

pub struct Step {
    pub actions: Vec<Action>,
    /// Asks that the catalog take in all that has been written to the gate's members and to these others.
    pub catch_up: Option<Vec<Key>>,
    /// Not yet cut to size: see [`fit`].
    pub status: WaveGateStatus,
    pub notes: Vec<Note>,
    pub waits: Option<Waits>,
    pub wake_at: Option<Timestamp>,
}

/// Something that happened, for the log, and as an Event if it has a reason.
#[derive(Debug)]
pub struct Note {
    pub event: Option<EventReason>,
    pub wave: Option<Text>,
    pub application: Option<Key>,
    pub message: String,
    pub took: Option<SignedDuration>,
}

/// One step at work. Each stage adds its methods in its own file.
struct Engine<'a> {
    facts: &'a Facts<'a>,
    rules: &'a Rules,
    layout: &'a Layout,
    /// One for each of the layout's slots.
    trackers: &'a mut [Tracker],
    /// One for each of the layout's waves.
    waves: &'a mut [WaveState],
    rollout: &'a mut Option<Rollout>,
    memory: &'a mut Memory,
    suspensions: Suspensions,
    windows: Windows<'a>,
    alarm: Alarm,
    writes: Writes,
    notes: Vec<Note>,
    /// The lowest wave that does not pass.
    frontier: Option<usize>,
}

impl Engine<'_> {
    /// A rollout that ends or is replaced leaves the causes about the old one, so the next is judged at once.
    const ROUNDS: usize = 3;

    fn run(&mut self) {
        self.take_retry();
        self.take_suspensions();
        self.observe();
        for round in 1..=Self::ROUNDS {
            self.memory.tick += 1;
            self.begin_rollout();
            self.roll_back();
            self.gather();
            self.pin();
            self.take_skip();
            self.take_approvals();
            self.assess();
            self.release();
            if round == Self::ROUNDS {
                self.alarm.set(self.facts.now);
            } else if !self.advance_rollout() {
                break;
            }
        }
        self.refresh_unsettled();
        self.remind();
    }

    fn note(&mut self, event: EventReason, wave: Option<usize>, message: String) -> &mut Note {
        let wave = wave.map(|wave| self.layout.waves[wave].name.clone());
        self.notes.push_mut(Note { event: Some(event), wave, application: None, message, took: None })
    }
}

//! Which objects are known to have read Git since the wait began.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use crate::model::{App, Digest, Key, Kind, end_of_queued_pass};

const AFTER_ERROR: SignedDuration = SignedDuration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Due {
        from: Timestamp,
    },
    Asked {
        version: u64,
        at: Timestamp,
    },
    Fresh,
    /// It will not be asked, and is taken as it is.
    Excused,
}

struct Entry {
    /// An answer covers neither another object of the same name, nor a later spec, which may follow another ref.
    subject: (Digest, Digest),
    state: State,
    answers: u8,
    failing_since: Option<Timestamp>,
}

pub struct Refreshes {
    enabled: bool,
    entries: HashMap<Key, Entry>,
}

impl Refreshes {
    pub fn new(enabled: bool) -> Self {
        Self { enabled, entries: HashMap::new() }
    }

    pub fn see(&mut self, app: &App, now: Timestamp) {
        let state = if self.enabled { State::Due { from: now } } else { State::Excused };
        let new = || Entry { subject: (app.uid, app.spec), state, answers: 0, failing_since: None };
        let entry = self.entries.entry(app.key.clone()).or_insert_with(new);
        if entry.subject != (app.uid, app.spec) && entry.state != State::Excused {
            *entry = new();
        }

        let answered_request_of = match entry.state {
            State::Asked { version, at } if app.version >= version && !app.refresh_pending => Some(at),
            _ => None,
        };
        let is_answered = answered_request_of.is_some();
        // An ApplicationSet that fails leaves the request standing.
        let had_its_chance = is_answered || entry.state == State::Fresh || app.key.kind == Kind::ApplicationSet;
        entry.failing_since = entry.failing_since.or(had_its_chance.then_some(now)).filter(|_| app.has_error());
        if let Some(asked_at) = answered_request_of {
            entry.answers = if app.is_sound() { entry.answers + 1 } else { 0 };
            // An ApplicationSet's first answer may belong to a pass that was already under way.
            let needed = if app.key.kind == Kind::ApplicationSet { 2 } else { 1 };
            entry.state = match entry.answers {
                0 if app.has_error() => State::Due { from: now.checked_add(AFTER_ERROR).unwrap_or(now) },
                0 => State::Due { from: now },
                answers if answers < needed => State::Due { from: end_of_queued_pass(asked_at, now) },
                _ => State::Fresh,
            };
        }
    }

    fn state(&self, key: &Key) -> Option<State> {
        self.entries.get(key).map(|entry| entry.state)
    }

    /// A request that is already there may be answered from an earlier read of Git, so it is waited out.
    pub fn is_due(&self, app: &App, now: Timestamp) -> bool {
        !app.refresh_pending && matches!(self.state(&app.key), Some(State::Due { from }) if from <= now)
    }

    pub fn is_asked(&self, key: &Key) -> bool {
        matches!(self.state(key), Some(State::Asked { .. }))
    }

    pub fn is_fresh(&self, key: &Key) -> bool {
        matches!(self.state(key), Some(State::Fresh | State::Excused))
    }

    /// Since when it has answered with nothing but errors.
    pub fn failing_since(&self, key: &Key) -> Option<Timestamp> {
        self.entries.get(key)?.failing_since
    }

    /// It has answered, if only with an error.
    pub fn has_answered(&self, key: &Key) -> bool {
        self.is_fresh(key) || self.failing_since(key).is_some()
    }

    /// `version` is the object's with the request on it.
    pub fn asked(&mut self, key: &Key, version: u64, at: Timestamp) {
        self.entries.entry(key.clone()).and_modify(|entry| entry.state = State::Asked { version, at });
    }

    pub fn excuse(&mut self, key: &Key) {
        self.entries.entry(key.clone()).and_modify(|entry| entry.state = State::Excused);
    }

    /// Has it asked anew.
    pub fn forget(&mut self, key: &Key) {
        if self.state(key) == Some(State::Fresh) {
            self.entries.remove(key);
        }
    }
}

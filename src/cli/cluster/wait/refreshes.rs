//! Which objects are known to have read Git since the wait began. The engine says what an answer proves.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::engine;
use crate::model::{App, Key, Kind};

const AFTER_ERROR: SignedDuration = SignedDuration::from_secs(5);

struct Subject {
    app: Arc<App>,
    evidence: engine::Refreshes,
    /// It will not be asked, and is taken as it is.
    is_excused: bool,
    failing_since: Option<Timestamp>,
}

pub struct Refreshes {
    enabled: bool,
    subjects: HashMap<Key, Subject>,
}

impl Subject {
    fn is_fresh(&self) -> bool {
        self.is_excused || self.evidence.fresh > 0
    }
}

impl Refreshes {
    pub fn new(enabled: bool) -> Self {
        Self { enabled, subjects: HashMap::new() }
    }

    pub fn see(&mut self, app: &Arc<App>, now: Timestamp) {
        let new =
            |is_excused| Subject { app: app.clone(), evidence: Default::default(), is_excused, failing_since: None };
        let subject = self.subjects.entry(app.key.clone()).or_insert_with(|| new(!self.enabled));
        // An answer covers neither another object of the same name, nor a later spec, which may follow another ref.
        if (subject.app.uid, subject.app.spec) != (app.uid, app.spec) {
            *subject = new(subject.is_excused);
        }
        let was_asked = subject.evidence.is_outstanding();
        let before = std::mem::replace(&mut subject.app, app.clone());
        subject.evidence.observe(&before, app, now);
        let is_answered = was_asked && !subject.evidence.is_outstanding();
        if is_answered && app.has_error() {
            // A pipeline is waiting, so there is no backoff.
            subject.evidence.rest_until(now.checked_add(AFTER_ERROR).unwrap_or(now));
        }
        // An ApplicationSet that fails leaves the request standing.
        let had_its_chance = is_answered || subject.evidence.fresh > 0 || app.key.kind == Kind::ApplicationSet;
        subject.failing_since = subject.failing_since.or(had_its_chance.then_some(now)).filter(|_| app.has_error());
    }

    /// A request that is already there may be answered from an earlier read of Git, so it is waited out.
    pub fn is_due(&self, key: &Key, now: Timestamp) -> bool {
        self.subjects.get(key).is_some_and(|subject| {
            let is_rested = subject.evidence.not_before(0).is_none_or(|time| time <= now);
            !subject.is_fresh() && subject.evidence.pending_since().is_none() && is_rested
        })
    }

    pub fn is_asked(&self, key: &Key) -> bool {
        self.subjects.get(key).is_some_and(|subject| subject.evidence.is_outstanding())
    }

    pub fn is_fresh(&self, key: &Key) -> bool {
        self.subjects.get(key).is_some_and(Subject::is_fresh)
    }

    /// Since when it has answered with nothing but errors.
    pub fn failing_since(&self, key: &Key) -> Option<Timestamp> {
        self.subjects.get(key)?.failing_since
    }

    /// It has answered, if only with an error.
    pub fn has_answered(&self, key: &Key) -> bool {
        self.is_fresh(key) || self.failing_since(key).is_some()
    }

    /// The request was written onto exactly this version of it. All come after the wait began, so one tick serves.
    pub fn asked(&mut self, app: &App, at: Timestamp) {
        self.subjects.entry(app.key.clone()).and_modify(|subject| subject.evidence.requested(app, 1, at));
    }

    pub fn excuse(&mut self, key: &Key) {
        self.subjects.entry(key.clone()).and_modify(|subject| subject.is_excused = true);
    }

    /// Has it asked anew.
    pub fn forget(&mut self, key: &Key) {
        if self.subjects.get(key).is_some_and(|subject| subject.evidence.fresh > 0) {
            self.subjects.remove(key);
        }
    }
}

//! The evidence that an object has looked at Git after a given tick.

use jiff::{SignedDuration, Timestamp};

use crate::engine::Tick;
use crate::engine::time::{after, backoff, seconds_after};
use crate::model::{App, Digest, Kind, end_of_queued_pass};

#[derive(Default)]
pub struct Refreshes {
    /// Our request that Argo CD has yet to answer.
    outstanding: Option<Request>,
    /// Its present spec was compared with Git, without error, on a request that we made at this tick.
    pub fresh: Tick,
    pub fresh_at: Option<Timestamp>,
    /// The tick of the last request that got any answer.
    pub answered: Tick,
    /// An ApplicationSet's last answer, which only its next one proves.
    unproven: Tick,
    errors: u32,
    pub not_before: Option<Timestamp>,
    /// Since when a request, whoever's, has been waiting.
    pub pending_since: Option<Timestamp>,
}

struct Request {
    tick: Tick,
    at: Timestamp,
    version: u64,
    spec: Digest,
}

impl Refreshes {
    /// Our annotation was written onto exactly this version of the object.
    pub fn requested(&mut self, app: &App, tick: Tick, at: Timestamp) {
        self.outstanding = Some(Request { tick, at, version: app.version, spec: app.spec });
        self.pending_since = Some(at);
    }

    /// An owner may belong to another team, so it is asked once a second at most.
    pub fn rest_owner(&mut self, now: Timestamp) {
        self.not_before = Some(seconds_after(now, 1));
    }

    /// A new rollout asks at once even of one that has kept failing.
    pub fn forgive(&mut self) {
        if self.errors > 0 {
            self.not_before = None;
        }
    }

    /// Returns whether the snapshot is a sound answer.
    pub(super) fn observe(&mut self, old: &App, app: &App, now: Timestamp) -> bool {
        if old.spec != app.spec {
            (self.fresh, self.unproven) = (0, 0);
        }
        if app.is_sound() && self.errors > 0 {
            (self.errors, self.not_before) = (0, None);
        }
        let answered = self.outstanding.take_if(|request| app.version > request.version && !app.refresh_pending);
        let is_pending = app.refresh_pending || self.outstanding.is_some();
        self.pending_since = is_pending.then(|| self.pending_since.unwrap_or(now));

        let Some(request) = answered else { return false };
        self.answered = request.tick;
        if request.spec != app.spec {
            return false;
        }
        if !app.is_sound() {
            let wait = backoff(SignedDuration::from_secs(5), 2, self.errors, SignedDuration::from_mins(3));
            (self.errors, self.not_before) = (self.errors.saturating_add(1), Some(after(now, wait)));
            return false;
        }
        self.fresh_at = Some(request.at);
        self.fresh = match app.key.kind {
            Kind::Application => request.tick,
            Kind::ApplicationSet => {
                self.not_before = self.not_before.max(Some(end_of_queued_pass(request.at, now)));
                std::mem::replace(&mut self.unproven, request.tick)
            }
        };
        true
    }
}

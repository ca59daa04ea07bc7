//! Our refreshes of one object, and what their answers prove: that it has looked at Git after a given tick.

use jiff::{SignedDuration, Timestamp};

use crate::engine::time::{Tick, after, backoff, seconds_after, whole_second};
use crate::model::{App, Digest, Kind, end_of_queued_pass};

#[derive(Default)]
pub struct Refreshes {
    /// Its present spec was compared with Git, without error, on a request that we made at this tick.
    pub fresh: Tick,
    /// The tick of the last request that got a sound answer or an error.
    pub answered: Tick,
    /// The second in which it last showed a new comparison.
    compared_in: i64,
    /// Most objects are never asked.
    asking: Option<Box<Asking>>,
}

#[derive(Default)]
struct Asking {
    outstanding: Option<Request>,
    /// When an answered request was made that only the next answer proves.
    unproven: Option<(Tick, Timestamp)>,
    /// When the last request was made that is proven.
    fresh_at: Option<Timestamp>,
    asked_at: Option<Timestamp>,
    errors: u32,
    not_before: Option<Timestamp>,
    /// Since when a request, whoever's, has been waiting.
    pending_since: Option<Timestamp>,
}

struct Request {
    tick: Tick,
    at: Timestamp,
    version: u64,
    spec: Digest,
    found: Option<Comparison>,
    /// That comparison came within the same second, and a pass that its write started may still be running.
    follows_closely: bool,
}

/// What tells one comparison from the next.
type Comparison = (Option<Timestamp>, Digest);

fn comparison(app: &App) -> Option<Comparison> {
    app.compared().map(|compared| (compared.at, compared.target.digest))
}

enum Proof {
    OfThisRequest,
    OfTheOneBefore,
    None,
}

impl Refreshes {
    /// Our annotation was written onto exactly this version of the object.
    pub fn requested(&mut self, app: &App, tick: Tick, at: Timestamp) {
        let asking = self.asking.get_or_insert_default();
        let (found, follows_closely) = (comparison(app), self.compared_in == at.as_second());
        asking.outstanding = Some(Request { tick, at, version: app.version, spec: app.spec, found, follows_closely });
        (asking.pending_since, asking.asked_at) = (Some(at), Some(at));
    }

    pub fn rest_until(&mut self, time: Timestamp) {
        self.asking.get_or_insert_default().not_before = Some(time);
    }

    pub fn pending_since(&self) -> Option<Timestamp> {
        self.asking.as_ref()?.pending_since
    }

    pub fn is_outstanding(&self) -> bool {
        self.asking.as_ref().is_some_and(|asking| asking.outstanding.is_some())
    }

    pub fn keeps_failing(&self) -> bool {
        self.asking.as_ref().is_some_and(|asking| asking.errors > 1)
    }

    /// When we last asked, if that was lately or is still without a sound answer.
    pub fn asked_at(&self) -> Option<Timestamp> {
        self.asking.as_ref()?.asked_at
    }

    pub fn fresh_at(&self) -> Option<Timestamp> {
        self.asking.as_ref()?.fresh_at
    }

    /// One that keeps failing is asked less and less often, but at once by whoever began to wait after its last answer.
    pub fn not_before(&self, waiting_since: Tick) -> Option<Timestamp> {
        self.asking.as_ref().filter(|asking| asking.errors == 0 || self.answered >= waiting_since)?.not_before
    }

    /// Takes in a newer snapshot. Returns whether it is a sound answer.
    pub fn observe(&mut self, old: &App, app: &App, now: Timestamp) -> bool {
        if old.spec != app.spec {
            self.fresh = 0;
        }
        if comparison(old) != comparison(app) {
            self.compared_in = now.as_second();
        }
        if self.asking.is_none() && !app.refresh_pending {
            return false;
        }
        let asking = self.asking.get_or_insert_default();
        if old.spec != app.spec {
            asking.unproven = None;
        }
        if app.is_sound() && asking.errors > 0 {
            (asking.errors, asking.not_before) = (0, None);
        }
        let answered = asking.outstanding.take_if(|request| app.version > request.version && !app.refresh_pending);
        let is_pending = app.refresh_pending || asking.outstanding.is_some();
        asking.pending_since = is_pending.then(|| asking.pending_since.unwrap_or(now));

        let is_answer = answered.is_some_and(|request| self.take_answer(&request, old, app, now));
        self.asking.take_if(|asking| asking.is_spent(now));
        is_answer
    }

    fn take_answer(&mut self, request: &Request, old: &App, app: &App, now: Timestamp) -> bool {
        let asking = self.asking.get_or_insert_default();
        if request.spec != app.spec {
            self.answered = request.tick;
            return false;
        }
        if !app.is_sound() {
            let wait = backoff(SignedDuration::from_secs(5), 2, asking.errors, SignedDuration::from_mins(3));
            (asking.errors, asking.not_before) = (asking.errors.saturating_add(1), Some(after(now, wait)));
            self.answered = request.tick;
            return false;
        }
        let proven = match proof(request, old, app) {
            Proof::OfThisRequest => Some((request.tick, request.at)),
            Proof::OfTheOneBefore => asking.unproven,
            Proof::None => None,
        };
        asking.unproven = Some((request.tick, request.at)).filter(|this| proven != Some(*this));
        if app.key.kind == Kind::ApplicationSet {
            asking.not_before = asking.not_before.max(Some(end_of_queued_pass(request.at, now)));
            self.answered = request.tick;
        } else if asking.unproven.is_some() {
            // Within one second, the next comparison would show the same time.
            asking.not_before = asking.not_before.max(Some(seconds_after(whole_second(request.at), 1)));
        }
        if let Some((tick, at)) = proven {
            (self.fresh, self.answered, asking.fresh_at) = (tick, self.answered.max(tick), Some(at));
        }
        true
    }
}

impl Asking {
    fn is_spent(&self, now: Timestamp) -> bool {
        let is_old = |time: Option<Timestamp>| time.is_none_or(|time| time < now);
        self.pending_since.is_none() && self.unproven.is_none() && self.errors == 0 && is_old(self.not_before)
            // The observation that settles an operation by it comes in the same step.
            && is_old(self.fresh_at.map(|at| seconds_after(at, 60)))
    }
}

/// A vanished annotation proves nothing alone. An ApplicationSet's pass removes a request that came after it had read
/// Git, and Argo CD after 3.5 removes one although it could not write the status. But passes run one after another, so
/// one that shows after an answer began after that answer's request.
fn proof(request: &Request, old: &App, app: &App) -> Proof {
    let Some(shown @ (at, _)) = comparison(app) else { return Proof::OfTheOneBefore };
    let Some(at) = at else { return Proof::OfThisRequest };
    // Up to 3.5, one write brings the status and removes the request.
    let came_with_removal =
        comparison(old) != Some(shown) && at >= whole_second(request.at) && !request.follows_closely;
    if request.found == Some(shown) {
        Proof::None
    } else if at >= request.at || came_with_removal {
        Proof::OfThisRequest
    } else {
        Proof::OfTheOneBefore
    }
}

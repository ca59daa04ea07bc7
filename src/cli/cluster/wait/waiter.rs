//! Decides whether a wait is over. It has no client and no clock.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::progress::{Arrivals, is_unclear, uncompared, unsettled};
use super::refreshes::Refreshes;
use super::revision::Sought;
use super::view::View;
use crate::api::Reason::{NoApplication, RequirementUnmet, Suspended, WindowClosed};
use crate::api::{READY, STALLED, WavePhase};
use crate::cli::cluster::output::some_of;
use crate::cli::cluster::snapshot::{Gate, NO_LEADER, Snapshot};
use crate::engine::layout::Role;
use crate::model::{App, Key};

/// Longer than the controller holds back a write of status.
const SETTLE: SignedDuration = SignedDuration::from_secs(2);
/// Where the Applications cannot show whether they are done, and the controller's word is all there is.
const SETTLE_UNCLEAR: SignedDuration = SignedDuration::from_secs(10);
/// Long enough for the controller to replace a failed rollout with the one that mends it.
const STALL: SignedDuration = SignedDuration::from_secs(5);
/// For a failure that may be an earlier commit's, or a repository's short outage.
const DOUBT: SignedDuration = SignedDuration::from_secs(30);
/// Between two searches for a revision that has not shown up.
const SEARCH: SignedDuration = SignedDuration::from_secs(10);
/// Leaves room in Argo CD's queue for others.
const MOST_ASKED: usize = 50;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Waiting(String),
    Done,
    Failed(String),
    /// The user's rights allow no verdict.
    Unable(String),
}

pub struct Due {
    pub app: Arc<App>,
    pub is_member: bool,
}

pub struct Step {
    pub verdict: Verdict,
    pub refresh: Vec<Due>,
    /// A commit, and others of which Git should say whether one has it in its history.
    pub ask_git: Option<(String, Vec<String>)>,
    pub warnings: Vec<String>,
}

pub struct Waiter {
    pub refreshes: Refreshes,
    may_refresh: bool,
    sought: Option<Sought>,
    /// Any revision that is sought was in Git before the refreshes that count.
    is_found: bool,
    searched_at: Option<Timestamp>,
    overtaken_by: Option<String>,
    arrivals: Arrivals,
    /// A rollout that has brought every Application far enough, and has nothing against it.
    last_lap: Option<String>,
    ready_since: Option<Timestamp>,
    stalled_since: Option<Timestamp>,
}

impl Waiter {
    pub fn new(revision: Option<String>, may_refresh: bool) -> Self {
        Self {
            refreshes: Refreshes::new(may_refresh),
            may_refresh,
            is_found: revision.is_none(),
            sought: revision.map(Sought::new),
            searched_at: None,
            overtaken_by: None,
            arrivals: Arrivals::default(),
            last_lap: None,
            ready_since: None,
            stalled_since: None,
        }
    }

    pub fn learn_descendant(&mut self, commit: String) {
        if let Some(sought) = &mut self.sought {
            sought.learn_descendant(commit);
        }
    }

    pub fn overtaken_by(&self) -> Option<String> {
        self.overtaken_by.clone()
    }

    /// Nothing is known of the time in which the cluster could not be read.
    pub fn lose_sight(&mut self) {
        (self.last_lap, self.ready_since, self.stalled_since) = (None, None, None);
    }

    pub fn step(&mut self, snapshot: &Snapshot, gate: &Gate, now: Timestamp) -> Step {
        let layout = gate.layout(&snapshot.catalog);
        let view = View::new(snapshot, gate, &layout, now);
        view.entries.iter().for_each(|(_, app)| self.refreshes.see(app, now));
        let ask_git = self.search(&view);
        let verdict = match snapshot.application_scope.gap("Applications") {
            Some(gap) if view.entries.is_empty() => {
                Verdict::Unable(format!("{gap}, and none of the gate's; ask for the rights to list and patch them"))
            }
            _ => self.judge(&view),
        };
        Step { verdict, refresh: self.due(&view), ask_git, warnings: view.blind_spots() }
    }

    /// From the root down: an owner may be about to give its child another spec.
    fn due(&self, view: &View<'_>) -> Vec<Due> {
        let asked = view.entries.iter().filter(|(entry, _)| self.refreshes.is_asked(&entry.key)).count();
        let is_next =
            |entry| view.owners(entry).all(|owner| self.refreshes.has_answered(&view.layout.entries[owner].key));
        (view.entries.iter().filter(|(entry, app)| self.refreshes.is_due(&app.key, view.now) && is_next(entry)))
            .take(MOST_ASKED.saturating_sub(asked))
            .map(|(entry, app)| Due { app: Arc::clone(app), is_member: entry.role == Role::Member })
            .collect()
    }

    /// Looks for the sought revision after each round of refreshes, and starts another round until it is there.
    fn search(&mut self, view: &View<'_>) -> Option<(String, Vec<String>)> {
        let (sought, apps) = (self.sought.as_mut()?, view.apps());
        for app in &apps {
            sought.see(app, view.snapshot.details.get(&app.key).map_or(&[], |details| &details.deployed));
        }
        if !apps.iter().all(|app| self.refreshes.has_answered(&app.key)) {
            return None;
        }
        if self.is_found {
            self.overtaken_by = sought.overtaken_by(&apps);
        } else if sought.is_found() {
            // It may have been pushed during the round, after some had answered.
            apps.iter().filter(|app| !sought.is_shown_by(app)).for_each(|app| self.refreshes.forget(&app.key));
            self.is_found = true;
        } else if self.searched_at.is_none() {
            self.searched_at = Some(view.now);
            return sought.question(&apps);
        } else if view.has_lasted(self.searched_at, SEARCH) {
            apps.iter().for_each(|app| self.refreshes.forget(&app.key));
            self.searched_at = None;
        }
        None
    }

    fn judge(&mut self, view: &View<'_>) -> Verdict {
        let (gate, now) = (view.gate, view.now);
        let doubt = self.doubt(view);
        let in_waves = || view.entries.iter().filter(|(entry, _)| entry.wave.is_some()).map(|(_, app)| &***app);
        let unclear = in_waves().find(|app| is_unclear(app));
        // A status with no controller behind it may be about any earlier commit.
        let lacks_leader = view.snapshot.lacks_leader(now);
        let lag = || {
            (view.undelivered.iter().flatten().next().cloned())
                .or_else(|| in_waves().find_map(unsettled))
                .or_else(|| unclear.filter(|_| lacks_leader).map(|app| format!("{} may have work left", app.key)))
                .or_else(|| view.apps().into_iter().find(|app| !self.refreshes.is_fresh(&app.key)).map(unanswered))
        };
        let of_gate = gate.cause().map(|(_, message)| message.to_owned());
        let cause = doubt.clone().or(of_gate).or_else(lag);

        let is_ready = cause.is_none() && gate.status.is(READY);
        let is_stalled = doubt.is_none() && !lacks_leader && gate.status.is(STALLED);
        self.ready_since = is_ready.then(|| self.ready_since.unwrap_or(now));
        self.stalled_since = is_stalled.then(|| self.stalled_since.unwrap_or(now));
        let is_certain = view.is_status_about_present() && view.undelivered.iter().all(Option::is_none);

        let settle = if unclear.is_some() { SETTLE_UNCLEAR } else { SETTLE };
        if view.has_lasted(self.ready_since, settle) || self.has_run_to_its_end(view) {
            return Verdict::Done;
        }
        let cause = cause.unwrap_or_else(|| "the gate is Ready; making sure that this is about the new state".into());
        if view.has_lasted(self.stalled_since, if is_certain { STALL } else { DOUBT }) {
            return Verdict::Failed(cause);
        }
        if let Some(error) = self.lasting_error(view) {
            return Verdict::Failed(error);
        }
        Verdict::Waiting(if lacks_leader && !is_ready { format!("{cause}; {NO_LEADER}") } else { cause })
    }

    /// Why the gate's status cannot yet be about what is waited for, whatever it says.
    fn doubt(&self, view: &View<'_>) -> Option<String> {
        let apps = view.apps();
        let silent: Vec<&Key> =
            apps.iter().map(|app| &app.key).filter(|key| !self.refreshes.has_answered(key)).collect();
        match &self.sought {
            _ if !silent.is_empty() => Some(format!("refreshing {}", some_of(&silent, 1, silent.len()))),
            Some(sought) if !self.is_found => {
                let error = apps.iter().find(|app| app.has_error()).map(|app| unanswered(app));
                error.or_else(|| Some(sought.absence(&apps)))
            }
            Some(sought) if !self.may_refresh && sought.dissenter(&apps).is_some() => {
                sought.dissenter(&apps).map(|app| format!("{} has yet to notice the commit", app.key))
            }
            _ => view.gate.staleness(),
        }
    }

    /// Manifests that do not render stall no gate, but no amount of waiting mends them. An upper wave's may, though,
    /// need something that a lower wave has yet to bring.
    fn lasting_error(&self, view: &View<'_>) -> Option<String> {
        let is_due = |wave: usize| {
            let front = view.gate.status.wave.as_deref();
            front.is_none_or(|front| front == &*view.layout.waves[wave].name)
        };
        let mut in_the_way = view.entries.iter().filter(|(entry, _)| entry.wave.is_none_or(is_due));
        let (_, app) =
            in_the_way.find(|(entry, _)| view.has_lasted(self.refreshes.failing_since(&entry.key), DOUBT))?;
        Some(unanswered(app))
    }

    /// Under a stream of commits one rollout follows another with no Ready between them. A rollout gives way to the
    /// next only at its end, unless it has failed, or waits for people or the calendar.
    fn has_run_to_its_end(&mut self, view: &View<'_>) -> bool {
        let status = &view.gate.status;
        let rollout = status.rollout.as_ref();
        if !self.is_found || !self.may_refresh || rollout.is_some_and(|rollout| rollout.rollback.is_some()) {
            (self.arrivals, self.last_lap) = Default::default();
            return false;
        }
        let has_delivered = |entry: usize| view.undelivered[entry].is_none();
        let is_fresh = |entry: usize| self.refreshes.is_fresh(&view.layout.entries[entry].key);
        for (index, entry) in view.layout.entries.iter().enumerate() {
            let is_current = view.owners(entry).chain([index]).all(|it| is_fresh(it) && has_delivered(it));
            if let Some(app) = view.snapshot.catalog.get(&entry.key) {
                self.arrivals.see(app, entry, is_current);
            }
        }

        let is_held_up = status.waves.iter().any(|wave| {
            let reason = wave.reason.as_deref().and_then(|reason| reason.parse().ok());
            matches!(wave.phase, WavePhase::Failed | WavePhase::AwaitingApproval)
                || matches!(reason, Some(RequirementUnmet | NoApplication | WindowClosed | Suspended))
        });
        let is_sound = self.arrivals.has_all(view.layout) && !is_held_up && !status.is(STALLED);
        let lap = rollout.filter(|it| is_sound && it.skipped.is_empty()).map(|rollout| rollout.token.clone());
        let previous = std::mem::replace(&mut self.last_lap, lap);
        previous.zip(self.last_lap.as_ref()).is_some_and(|(previous, present)| previous != *present)
    }
}

fn unanswered(app: &App) -> String {
    if app.has_error() { uncompared(app) } else { format!("refreshing {}", app.key) }
}

//! Decides whether a wait is over. It has no client and no clock.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::laps::Laps;
use super::obstacle::{Gravity, Obstacle};
use super::part::{Need, Part, Wanted};
use super::progress::{is_unclear, uncompared, unsettled};
use super::refreshes::Refreshes;
use super::revision::Sought;
use super::tolerance::Tolerance;
use super::view::View;
use crate::api::READY;
use crate::cli::cluster::output::some_of;
use crate::cli::cluster::snapshot::{Gate, NO_LEADER, Snapshot};
use crate::cli::cluster::verdicts::Verdicts;
use crate::engine::layout::{Entry, Role};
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
    /// The user's rights allow no verdict, or the gate lacks what was asked for.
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
    /// The members that the wait does without, as their waves do.
    pub tolerated: Vec<Key>,
    wanted: Wanted,
    may_refresh: bool,
    sought: Option<Sought>,
    /// Any revision that is sought was in Git before the refreshes that count.
    is_found: bool,
    searched_at: Option<Timestamp>,
    overtaken_by: Option<String>,
    tolerance: Tolerance,
    laps: Laps,
    absent_since: Option<Timestamp>,
    ready_since: Option<Timestamp>,
    stalled_since: Option<Timestamp>,
}

impl Waiter {
    pub fn new(wanted: Wanted, revision: Option<String>, may_refresh: bool) -> Self {
        Self {
            refreshes: Refreshes::new(may_refresh),
            tolerated: Vec::new(),
            wanted,
            may_refresh,
            is_found: revision.is_none(),
            sought: revision.map(Sought::new),
            searched_at: None,
            overtaken_by: None,
            tolerance: Tolerance::default(),
            laps: Laps::default(),
            absent_since: None,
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
        (self.absent_since, self.ready_since, self.stalled_since) = (None, None, None);
        self.laps.lose_sight();
    }

    pub fn step(&mut self, snapshot: &Snapshot, gate: &Gate, now: Timestamp) -> Step {
        let verdicts = Verdicts::of(gate, snapshot, now);
        let mut part = Part::of(&self.wanted, &gate.key, &verdicts.layout);
        let needed = verdicts.layout.entries.iter().zip(&part.needs).filter(|(_, need)| **need > Need::Nothing);
        for app in needed.filter_map(|(entry, _)| snapshot.catalog.get(&entry.key)) {
            self.refreshes.see(app, now);
            let deployed = snapshot.details.get(&app.key).map_or(&[][..], |details| &details.deployed);
            self.sought.iter_mut().for_each(|sought| sought.see(app, deployed));
        }
        let tolerated = self.tolerance.apply(&mut part, &verdicts, &self.refreshes, now);
        self.tolerated = tolerated.into_iter().map(|entry| verdicts.layout.entries[entry].key.clone()).collect();
        let view = View::new(&verdicts, &part, now);
        let ask_git = self.search(&view);
        let verdict = match snapshot.application_scope.gap("Applications") {
            Some(gap) if view.layout.entries.is_empty() => {
                Verdict::Unable(format!("{gap}, and none of the gate's; ask for the rights to list and patch them"))
            }
            _ if let Some(absence) = part.absence.as_ref().filter(|_| !view.layout.is_held) => {
                self.miss(&view, absence)
            }
            _ => self.judge(&view),
        };
        Step { verdict, refresh: self.due(&view), ask_git, warnings: view.blind_spots() }
    }

    /// From the root down: an owner may be about to give its child another spec.
    fn due(&self, view: &View<'_>) -> Vec<Due> {
        let asked = view.entries.iter().filter(|(entry, _)| self.refreshes.is_asked(&entry.key)).count();
        let is_done = |owner: usize| {
            view.part.needs[owner] == Need::Nothing || self.refreshes.has_answered(&view.layout.entries[owner].key)
        };
        let is_next = |entry| view.owners(entry).all(is_done);
        (view.entries.iter().filter(|(entry, app)| self.refreshes.is_due(&app.key, view.now) && is_next(entry)))
            .take(MOST_ASKED.saturating_sub(asked))
            .map(|(entry, app)| Due { app: Arc::clone(app), is_member: entry.role == Role::Member })
            .collect()
    }

    /// Looks for the sought revision after each round of refreshes, and starts another round until it is there.
    fn search(&mut self, view: &View<'_>) -> Option<(String, Vec<String>)> {
        let (sought, apps) = (self.sought.as_mut()?, view.apps());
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

    /// The commit may be the one that adds what was asked for, so the gate's owners get to deliver first.
    fn miss(&mut self, view: &View<'_>, absence: &str) -> Verdict {
        (self.ready_since, self.stalled_since) = (None, None);
        let has_owners = view.layout.entries.iter().any(|entry| entry.serves.is_some());
        let pending = self.doubt(view).or_else(|| view.undelivered.iter().flatten().next().cloned());
        self.absent_since = pending.is_none().then(|| self.absent_since.unwrap_or(view.now));
        match pending {
            _ if !has_owners || view.has_lasted(self.absent_since, SETTLE_UNCLEAR) => {
                Verdict::Unable(absence.to_owned())
            }
            Some(pending) => Verdict::Waiting(format!("{absence} ({pending})")),
            None => Verdict::Waiting(absence.to_owned()),
        }
    }

    fn judge(&mut self, view: &View<'_>) -> Verdict {
        let (gate, now) = (view.gate, view.now);
        let doubt = self.doubt(view);
        let in_waves = || view.awaited.iter().map(|(_, app)| *app);
        let unclear = in_waves().find(|app| is_unclear(app));
        // A status with no controller behind it may be about any earlier commit.
        let lacks_leader = view.snapshot.lacks_leader(now);
        let lag = || {
            (view.undelivered.iter().flatten().next().cloned())
                .or_else(|| in_waves().find_map(unsettled))
                .or_else(|| unclear.filter(|_| lacks_leader).map(|app| format!("{} may have work left", app.key)))
                .or_else(|| view.apps().into_iter().find(|app| !self.refreshes.is_fresh(&app.key)).map(unanswered))
        };
        let obstacle = Obstacle::of(view);
        let is_at_worst = |gravity: Gravity| obstacle.as_ref().is_none_or(|it| it.gravity >= gravity);
        let cause = doubt.clone().or_else(|| Some(obstacle.as_ref()?.message.clone())).or_else(lag);

        match self.is_found && self.may_refresh {
            true => self.laps.see(view, &self.refreshes),
            false => self.laps = Laps::default(),
        }
        let is_ready = match view.part.is_whole {
            true => cause.is_none() && gate.status.is(READY),
            false => cause.is_none() || doubt.is_none() && is_at_worst(Gravity::Moving) && self.laps.is_overtaken(view),
        };
        let is_stalled = doubt.is_none() && !lacks_leader && !is_at_worst(Gravity::Held);
        self.ready_since = is_ready.then(|| self.ready_since.unwrap_or(now));
        self.stalled_since = is_stalled.then(|| self.stalled_since.unwrap_or(now));
        let is_certain = view.is_status_about_present() && view.undelivered.iter().all(Option::is_none);

        // A later change is unclear until it is synced, and is not what an overtaken part waits for.
        let settle = if unclear.is_some() && cause.is_none() { SETTLE_UNCLEAR } else { SETTLE };
        if view.has_lasted(self.ready_since, settle) || view.part.is_whole && self.laps.has_run_to_its_end(view) {
            return Verdict::Done;
        }
        let state = if view.part.is_whole { "the gate is Ready" } else { "all that is waited for passes" };
        let cause = cause.unwrap_or_else(|| format!("{state}; making sure that this is about the new state"));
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

    /// Manifests that do not render stall no gate, but no amount of waiting mends them. They may, though, need
    /// something that a dependency has yet to bring.
    fn lasting_error(&self, view: &View<'_>) -> Option<String> {
        let waits = view.waiting_batches();
        let is_due = |entry: &Entry| entry.wave.is_none() || !waits[entry.batch as usize];
        let mut in_the_way = view.entries.iter().filter(|(entry, _)| is_due(entry));
        let (_, app) =
            in_the_way.find(|(entry, _)| view.has_lasted(self.refreshes.failing_since(&entry.key), DOUBT))?;
        Some(unanswered(app))
    }
}

fn unanswered(app: &App) -> String {
    if app.has_error() { uncompared(app) } else { format!("refreshing {}", app.key) }
}

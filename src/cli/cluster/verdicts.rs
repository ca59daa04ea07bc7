//! What the controller has said of each Application of a gate. Its lists are capped, so one that they may have left out
//! is judged by its looks.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::snapshot::{self, Gate, Scope, Snapshot, application_key, comparison_error};
use crate::api::{APPLICATION_PREFIX, Blocker, Reason, WavePhase, WaveStatus};
use crate::engine::layout::{Layout, Role};
use crate::model::{App, Health, Key, OperationState, Purpose};

const UNLISTED: &str = "the gate's status has no room for it";
/// How the controller ends its message about a member that a rollback holds. The reason is that of any other wait.
const HELD_BY_ROLLBACK: &str = "held by the rollback";

pub struct Verdicts<'a> {
    pub snapshot: &'a Snapshot,
    pub gate: &'a Gate,
    pub layout: Layout,
    is_line: bool,
    now: Timestamp,
    positions: HashMap<Key, usize>,
    /// By the layout's waves.
    waves: Vec<Option<&'a WaveStatus>>,
    /// These three by entry.
    listed: HashMap<usize, &'a Blocker>,
    mistakes: HashMap<usize, (Reason, String)>,
    tolerated: HashSet<usize>,
}

impl<'a> Verdicts<'a> {
    pub fn of(gate: &'a Gate, snapshot: &'a Snapshot, now: Timestamp) -> Self {
        let (status, layout) = (&gate.status, gate.layout(&snapshot.catalog));
        let positions: HashMap<Key, usize> = layout.entries.iter().map(|entry| entry.key.clone()).zip(0..).collect();
        let position = |written: &str| positions.get(&application_key(written)).copied();
        let by_name: HashMap<&str, &WaveStatus> = status.waves.iter().map(|wave| (&*wave.name, wave)).collect();
        let blockers = status.tolerated.iter().chain(status.waves.iter().flat_map(|wave| &wave.blockers));

        // A dependency that the user may not read would seem not to exist.
        let sees_all = snapshot.application_scope == Scope::Everywhere;
        let found = layout.problems.iter().rev().filter(|it| sees_all || it.reason != Reason::NoApplication);
        let found =
            found.filter_map(|it| Some((*positions.get(it.application.as_ref()?)?, (it.reason, it.message.clone()))));
        let reported = status.problems.iter().filter(|_| !sees_all).filter_map(|it| {
            Some((position(it.application.as_ref()?)?, (snapshot::reason(&it.reason)?, it.message.clone())))
        });
        let mut verdicts = Self {
            waves: layout.waves.iter().map(|wave| by_name.get(&*wave.name).copied()).collect(),
            listed: blockers.filter_map(|blocker| Some((position(&blocker.application)?, blocker))).collect(),
            mistakes: reported.chain(found).collect(),
            tolerated: status.tolerated.iter().filter_map(|blocker| position(&blocker.application)).collect(),
            is_line: layout.is_line(),
            snapshot,
            gate,
            layout,
            now,
            positions,
        };
        let unlisted: Vec<usize> =
            (0..verdicts.waves.len()).flat_map(|wave| verdicts.unlisted_tolerated(wave)).collect();
        verdicts.tolerated.extend(unlisted);
        verdicts
    }

    /// In a wave that has passed, those that look unwell, if they are no more than it tolerates.
    fn unlisted_tolerated(&self, wave: usize) -> Vec<usize> {
        let count = self.waves[wave].filter(|it| it.phase == WavePhase::Healthy).and_then(|it| it.tolerated);
        let Some(count) = count.and_then(|count| usize::try_from(count).ok()) else { return Vec::new() };
        let (listed, mut others): (Vec<usize>, Vec<usize>) =
            self.layout.waves[wave].entries.iter().partition(|entry| self.tolerated.contains(entry));
        others.retain(|entry| self.by_looks(*entry).is_some());
        if listed.len() + others.len() <= count { others } else { Vec::new() }
    }

    pub fn position(&self, key: &Key) -> Option<usize> {
        self.positions.get(key).copied()
    }

    pub fn app(&self, entry: usize) -> Option<&'a App> {
        self.snapshot.catalog.get(&self.layout.entries[entry].key).map(|app| &**app)
    }

    pub fn wave(&self, wave: usize) -> Option<&'a WaveStatus> {
        self.waves[wave]
    }

    pub fn listed(&self, entry: usize) -> Option<&'a Blocker> {
        self.listed.get(&entry).copied()
    }

    pub fn mistake(&self, entry: usize) -> Option<&(Reason, String)> {
        self.mistakes.get(&entry)
    }

    pub fn is_tolerated(&self, entry: usize) -> bool {
        self.tolerated.contains(&entry)
    }

    pub fn is_skipped(&self, entry: usize) -> bool {
        let entry = &self.layout.entries[entry];
        self.gate.rollouts().any(|rollout| !rollout.skipped.is_empty())
            && (entry.wave.is_some_and(|wave| self.gate.skips(&self.layout.waves[wave].name))
                || self.gate.skips(&format!("{APPLICATION_PREFIX}{}", entry.key)))
    }

    /// Why it does not pass. A tolerated member does not.
    pub fn blocker(&self, entry: usize) -> Option<Cow<'a, Blocker>> {
        let looks = || self.may_be_left_out(entry).then(|| self.by_looks(entry)).flatten();
        match (self.mistake(entry), self.listed(entry)) {
            (Some((reason, message)), _) => self.own_words(entry, *reason, message.clone()),
            (None, Some(blocker)) => Some(Cow::Borrowed(blocker)),
            (None, None) if let Some((reason, looks)) = looks() => {
                self.own_words(entry, reason, format!("{looks}, as Argo CD has it ({UNLISTED})"))
            }
            (None, None) => self.soak(entry).filter(|_| self.is_split(entry)),
        }
    }

    /// Whether it is in a wave with edges, where each Application has clocks of its own. Status does not have those.
    pub fn is_split(&self, entry: usize) -> bool {
        self.layout.entries[entry].wave.is_some_and(|wave| self.layout.waves[wave].is_split)
    }

    /// The soak of this Application alone, reckoned from its last sync and its last change of health.
    pub fn soak(&self, entry: usize) -> Option<Cow<'a, Blocker>> {
        let (app, wave) = (self.app(entry)?, self.layout.entries[entry].wave?);
        let soak = self.layout.waves[wave].pacing.soak.filter(|_| !self.layout.entries[entry].passes_later)?;
        let synced_at = app.history.as_ref()?.newest_at?;
        let until = app.health_since.map_or(synced_at, |since| since.max(synced_at)).checked_add(soak).ok()?;
        let is_running = until > self.now && self.waves[wave]?.phase != WavePhase::Healthy;
        self.own_words(entry, Reason::Soaking, format!("it is Healthy, and soaks until {until:.0}"))
            .filter(|_| is_running)
    }

    /// Whether its wave has timed out or, in a split wave that has failed, it has been unwell for longer than allowed.
    pub fn has_timed_out(&self, entry: usize, blocker: &Blocker) -> bool {
        use Reason::{Degraded, HealthUnknown, Missing, Progressing, Retrying, Syncing};
        let Some(wave) = self.layout.entries[entry].wave else { return false };
        if !self.is_split(entry) {
            return self.waves[wave].is_some_and(|it| it.reason.as_deref() == Some(Reason::TimedOut.as_str()));
        }
        let is_timed = matches!(
            snapshot::reason(&blocker.reason),
            Some(Degraded | HealthUnknown | Missing | Progressing | Retrying | Syncing)
        );
        let started_at = self.app(entry).and_then(|app| app.operation.as_ref()?.started_at);
        let since = started_at.max(blocker.since.as_ref().map(|since| since.0));
        let is_up = since
            .zip(self.layout.waves[wave].pacing.timeout)
            .is_some_and(|(since, limit)| self.now.duration_since(since) >= limit);
        is_timed && is_up && self.waves[wave].is_some_and(|it| it.phase == WavePhase::Failed)
    }

    /// What a blocker's message leaves out, to go at its end.
    pub fn remark(&self, entry: usize, blocker: &Blocker) -> &'static str {
        match self.has_timed_out(entry, blocker) {
            _ if self.is_tolerated(entry) => "; its wave goes on without it, under maxFailures",
            true if self.is_split(entry) => ", and it has timed out",
            true => ", and its wave has timed out",
            false => "",
        }
    }

    fn own_words(&self, entry: usize, reason: Reason, message: String) -> Option<Cow<'a, Blocker>> {
        let app = self.app(entry)?;
        Some(Cow::Owned(Blocker {
            application: app.key.to_string(),
            namespace: app.shape.destination.namespace_or_scope().to_owned(),
            reason: reason.to_string(),
            message,
            ..Blocker::default()
        }))
    }

    fn may_be_left_out(&self, entry: usize) -> bool {
        let Some(wave) = self.layout.entries[entry].wave.and_then(|wave| self.waves[wave]) else { return false };
        let is_tolerated_list_whole = self.gate.status.tolerated.len() >= self.gate.tolerated();
        let tolerated = wave.tolerated.filter(|_| is_tolerated_list_whole).unwrap_or_default();
        wave.passing.saturating_add(wave.blockers.len() as i64).saturating_add(tolerated) < wave.applications
    }

    fn by_looks(&self, entry: usize) -> Option<(Reason, String)> {
        let app = self.app(entry)?;
        let Some(compared) = app.compared() else {
            let reason = if comparison_error(app).is_some() { Reason::ComparisonError } else { Reason::NotCompared };
            return Some((reason, "it is not compared".to_owned()));
        };
        let last = app.operation.as_deref().filter(|it| !it.dry_run && it.content == Some(compared.target.content));
        let is_member = self.layout.entries[entry].role == Role::Member;
        let (reason, looks) = match app.health {
            _ if app.active_operation().is_some() => (Reason::Syncing, "its sync is running"),
            _ if last.is_some_and(|it| it.state == OperationState::Failed) => (Reason::SyncFailed, "its sync failed"),
            _ if compared.diff.changed.is_some() && !app.ignore_drift => {
                (if is_member { Reason::AwaitingTurn } else { Reason::OutOfSync }, "it has a change")
            }
            Health::Healthy => return None,
            health => return Some((reason_of_health(health), format!("its health is {health:?}"))),
        };
        Some((reason, looks.to_owned()))
    }

    /// Whether a rollback has returned it, or holds its change.
    pub fn is_rolled_back(&self, entry: usize) -> bool {
        let rollbacks = || self.gate.rollouts().filter(|rollout| rollout.rollback.is_some());
        let was_returned = || {
            let stamp = self.app(entry).and_then(|app| app.operation.as_ref()?.stamp());
            let rollout = stamp.filter(|stamp| stamp.purpose == Purpose::Rollback).and_then(|stamp| stamp.rollout);
            rollout.is_some_and(|token| rollbacks().any(|rollout| rollout.token == token.to_string()))
        };
        let is_held = self.listed(entry).is_some_and(|blocker| blocker.message.ends_with(HELD_BY_ROLLBACK));
        rollbacks().next().is_some() && (self.is_line || is_held || was_returned())
    }
}

fn reason_of_health(health: Health) -> Reason {
    match health {
        Health::Degraded => Reason::Degraded,
        Health::Progressing => Reason::Progressing,
        Health::Missing => Reason::Missing,
        Health::Suspended => Reason::HealthSuspended,
        Health::Unknown | Health::Healthy => Reason::HealthUnknown,
    }
}

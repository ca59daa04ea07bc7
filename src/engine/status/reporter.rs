//! Builds the status, and remembers what it has said: since when things have been so, and what has had its Event.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;
use jiff::Timestamp;

use super::conditions::{Causes, KINDS, condition, describe, describe_gap, describe_ready, present_batch};
use super::rollback::note_rolled_back;
use super::warnings::warnings;
use super::{deletions, lists};
use crate::api::{EventReason, Reason, RolloutPhase, STALLED, WaveGateStatus, WavePhase, WaveRequest};
use crate::engine::facts::Waits;
use crate::engine::fingerprint::{self, hash};
use crate::engine::graph::AppId;
use crate::engine::note::Note;
use crate::engine::standing::{Explainer, Finding};
use crate::engine::time::whole_second;
use crate::model::Digest;

#[derive(Default)]
pub struct Reporter {
    /// Whether each condition is True, and since when.
    conditions: [Option<(bool, Timestamp)>; 4],
    stall: Option<Reason>,
    blocked_by: Option<String>,
    /// The suspensions as last announced. None until a gate with a past has been looked at once.
    suspensions: Option<String>,
    announced_approvals: Vec<Digest>,
    /// The tokens of the rollouts that are known to have been rolled back.
    announced_rollbacks: Vec<Digest>,
    /// By a digest of the name of each Application that does not pass.
    blocked_since: HashMap<u64, Timestamp>,
}

impl Reporter {
    /// Goes on from the status that was stored, so that a restart changes no time and repeats no Event.
    pub fn new(stored: Option<&WaveGateStatus>) -> Self {
        let Some(stored) = stored else { return Self { suspensions: Some(String::new()), ..Self::default() } };
        let blockers = stored.waves.iter().flat_map(|wave| &wave.blockers);
        let name_of = |application: &str| hash(application.split_once('/').unwrap_or_default());
        Self {
            conditions: KINDS
                .map(|kind| stored.condition(kind).map(|it| (it.status == "True", it.last_transition_time.0))),
            stall: stored.condition(STALLED).and_then(|stalled| stalled.reason.parse().ok()),
            blocked_by: stored.blocked_by.clone(),
            suspensions: None,
            announced_approvals: stored
                .waves
                .iter()
                .filter_map(|it| it.approval.as_ref()?.token.parse().ok())
                .collect(),
            announced_rollbacks: (stored.rollout.iter().chain(&stored.later_rollouts))
                .filter(|rollout| rollout.phase == RolloutPhase::RolledBack)
                .filter_map(|rollout| rollout.token.parse().ok())
                .collect(),
            blocked_since: blockers.filter_map(|it| Some((name_of(&it.application), it.since.as_ref()?.0))).collect(),
        }
    }

    /// Changes whenever something does that a pipeline or a person may be waiting for. It costs far less than a status.
    pub fn milestones(explainer: Explainer<'_>, waits: Option<&Waits>) -> u64 {
        let Explainer { view, record, standing, .. } = explainer;
        let causes = Causes::of(explainer, waits);
        let mut hasher = fingerprint::hasher();
        (view.facts.gate.generation, causes.statuses(), causes.stall, &view.suspensions.summary).hash(&mut hasher);
        (&record.handled, standing.tolerated.is_empty()).hash(&mut hasher);
        record.open().for_each(|it| (it.token, &it.skipped, record.recorded_phase(it)).hash(&mut hasher));
        for (wave, approval) in standing.awaited_approvals.iter_enumerated() {
            let clocks = &record.clocks[view.graph.batch_of_wave(wave)];
            (approval, clocks.soak.healthy_since, clocks.trial.as_ref().map(|it| (&it.token, it.began_at, it.over)))
                .hash(&mut hasher);
        }
        hasher.finish()
    }

    /// Not yet cut to size.
    pub fn report(&mut self, explainer: Explainer<'_>, waits: Option<&Waits>, notes: &mut Vec<Note>) -> WaveGateStatus {
        let Explainer { view, record, .. } = explainer;
        let causes = Causes::of(explainer, waits);
        let blocker = causes.blocker.and_then(|cause| describe(explainer, waits, cause));
        let stall = causes.stall.and_then(|cause| describe(explainer, waits, cause));
        self.announce_suspensions(explainer, notes);
        self.announce_approvals(explainer, notes);
        self.announce_rollbacks(explainer, notes);
        self.announce_causes(explainer, stall.as_ref(), blocker.as_ref(), notes);

        let ready = blocker.unwrap_or_else(|| describe_ready(explainer));
        let stalled = stall.unwrap_or_else(|| Finding::general(Reason::NotStalled, ""));
        let gap = causes.gap.and_then(|gap| describe_gap(view, gap));
        let enforced = gap.unwrap_or_else(|| Finding::general(Reason::Fenced, "the fence holds every member"));
        let findings = KINDS.into_iter().zip(causes.statuses()).zip([&ready, &ready, &stalled, &enforced]);
        let conditions = findings.zip(&mut self.conditions).map(|(((kind, holds), finding), known)| {
            let since = known.filter(|(held, _)| *held == holds).map_or(view.now, |(_, since)| since);
            *known = Some((holds, since));
            condition(kind, holds, finding, view.facts.gate.generation, since)
        });
        let conditions = conditions.collect();

        let name_of = |app: AppId| hash((&*view.app(app).key.namespace, &*view.app(app).key.name));
        let blocked = view.graph.apps().filter(|app| explainer.waits[*app].is_some()).map(name_of);
        let since = |name: u64| (name, self.blocked_since.get(&name).copied().unwrap_or(whole_second(view.now)));
        self.blocked_since = blocked.map(since).collect();
        let blocked_since = |app: AppId| self.blocked_since.get(&name_of(app)).copied();
        let waves: Vec<_> = view.graph.waves().map(|wave| lists::wave(explainer, wave, blocked_since)).collect();
        let healthy = waves.iter().filter(|wave| wave.phase == WavePhase::Healthy).count();
        WaveGateStatus {
            observed_generation: view.facts.gate.generation,
            conditions,
            wave: present_batch(explainer)
                .map(|batch| view.graph.wave(view.graph.wave_of_batch(batch)).name.to_string()),
            healthy_waves: Some(format!("{healthy}/{}", waves.len())),
            blocked_by: self.blocked_by.clone(),
            own_namespace_only: view.graph.layout.own_namespace_only,
            waves,
            problems: lists::problems(view),
            warnings: warnings(view),
            rollouts: None,
            rollout: record.open().next().map(|oldest| lists::rollout(record, oldest)),
            later_rollouts: lists::later_rollouts(record),
            tolerated: lists::tolerated(explainer, blocked_since),
            deletions: deletions::list(explainer),
            manual_syncs: lists::manual_syncs(view),
            failed_syncs: lists::failed_syncs(view),
            notifications: None,
            handled: record.handled.clone(),
        }
    }

    fn announce_suspensions(&mut self, Explainer { view, .. }: Explainer<'_>, notes: &mut Vec<Note>) {
        let summary = &view.suspensions.summary;
        notes.extend(match self.suspensions.replace(summary.clone()) {
            Some(before) if before == *summary => None,
            Some(_) if summary.is_empty() => Some(Note::new(EventReason::Resumed, "nothing is suspended")),
            Some(_) => Some(Note::new(EventReason::Suspended, summary)),
            None => None,
        });
    }

    fn announce_approvals(&mut self, explainer: Explainer<'_>, notes: &mut Vec<Note>) {
        let Explainer { view, record, standing, .. } = explainer;
        if record.pins.is_none() && view.suspensions.whole.is_none() && standing.deletions.is_empty() {
            self.announced_approvals = Vec::new();
        }
        for (wave, token) in standing.awaited_approvals.iter_enumerated().filter_map(|(id, it)| Some((id, (*it)?))) {
            let has_turn = || {
                standing.deletions_to_approve.contains(&wave)
                    || view
                        .graph
                        .batches_in(wave)
                        .any(|it| lists::phase_of_batch(explainer, it) == WavePhase::AwaitingApproval)
            };
            if !self.announced_approvals.contains(&token) && has_turn() {
                let is_awaited = |known: &Digest| standing.awaited_approvals.contains(&Some(*known));
                self.announced_approvals.retain(is_awaited);
                self.announced_approvals.push(token);
                let name = &view.graph.wave(wave).name;
                let request = WaveRequest { wave: name.to_string(), token: token.to_string(), by: None };
                let note =
                    Note::new(EventReason::ApprovalNeeded, format!("wave {name:?} awaits approval, as {request}"));
                notes.push(
                    note.in_wave(name)
                        .at(&record.revisions_of(view.graph.apps_in(wave).filter(|app| record.work(*app).is_some()))),
                );
            }
        }
    }

    fn announce_rollbacks(&mut self, explainer: Explainer<'_>, notes: &mut Vec<Note>) {
        let Explainer { view, record, .. } = explainer;
        if !view.graph.layout.is_held {
            self.announced_rollbacks.retain(|token| record.rolled_back().any(|rollout| rollout.token == *token));
        }
        for rollout in record.rolled_back() {
            if !self.announced_rollbacks.contains(&rollout.token) && record.phase(rollout) == RolloutPhase::RolledBack {
                self.announced_rollbacks.push(rollout.token);
                notes.extend(note_rolled_back(explainer, rollout));
            }
        }
    }

    fn announce_causes(
        &mut self,
        explainer: Explainer<'_>,
        stall: Option<&Finding>,
        blocker: Option<&Finding>,
        notes: &mut Vec<Note>,
    ) {
        let Explainer { view, record, .. } = explainer;
        let note = |event: Option<EventReason>, finding: &Finding| Note {
            event,
            wave: finding.wave.map(|wave| view.graph.wave(wave).name.clone()),
            application: finding.application.clone(),
            message: finding.message.clone(),
            took: None,
            rollout: None,
            cause: Some(finding.reason),
        };
        if let Some(stall) = stall.filter(|stall| self.stall != Some(stall.reason)) {
            let revisions = record.revisions_of(
                view.graph.apps().take(record.tasks.len()).filter(|app| record.live_task(*app).is_some()),
            );
            notes.push(note(Some(EventReason::Stalled), stall).at(&revisions));
        }
        let blocked_by = blocker.map(Finding::in_short);
        notes.extend(blocker.filter(|_| blocked_by != self.blocked_by).map(|blocker| note(None, blocker)));
        (self.stall, self.blocked_by) = (stall.map(|stall| stall.reason), blocked_by);
    }
}

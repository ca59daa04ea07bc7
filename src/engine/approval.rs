//! Approvals. A token stands for exactly the targets that a wave changes in one rollout.

use super::Engine;
use super::requests::who;
use super::rollout::Stage;
use super::tracker::Tracker;
use crate::api::{ApprovalStatus, ApprovalTarget, EventReason, Handled, WaveRequest, WaveStatus, keys};
use crate::model::{Digest, Digester, clip};

const TARGETS_SHOWN: usize = 100;

#[derive(Default)]
pub struct WaveApproval {
    /// The token of the changes that wait.
    awaited: Option<Digest>,
    announced: Option<Digest>,
    /// The token that was approved, and by whom.
    grant: Option<(Digest, String)>,
}

impl WaveApproval {
    pub fn restore(status: &WaveStatus) -> Self {
        let token = status.approval.as_ref().and_then(|approval| approval.token.parse().ok());
        let approved_by = status.approval.as_ref().and_then(|approval| approval.approved_by.clone());
        Self { awaited: None, announced: token, grant: token.zip(approved_by) }
    }

    pub fn is_awaited(&self) -> bool {
        self.awaited.is_some()
    }
}

/// Whether the rollout has yet to sync or prune it.
fn has_work(tracker: &Tracker) -> bool {
    tracker.pin.as_ref().is_some_and(|pin| pin.is_pending() || tracker.doomed.is_some())
}

impl Engine<'_> {
    pub(super) fn take_approvals(&mut self) {
        // Until the wave is pinned there is nothing to hold a token against, and a valid one would be turned down.
        if matches!(self.stage(), Some(Stage::Gathering | Stage::Pinning)) {
            self.waves.iter_mut().for_each(|wave| wave.approval.awaited = None);
            return;
        }
        (0..self.waves.len()).for_each(|wave| self.apply_grant(wave));

        let Some(value) = self.new_request(keys::APPROVE, self.memory.handled.approve.as_deref()) else { return };
        self.memory.handled.approve = Some(Handled::record_of(value));
        match self.check_approval(value) {
            Ok((wave, token, by)) => {
                let message = format!("{by} approved wave {:?}, with the token {token}", self.waves[wave].name);
                self.note(EventReason::Approved, Some(wave), message);
                self.waves[wave].approval.grant = Some((token, by));
                self.apply_grant(wave);
            }
            Err(why) => self.reject("approval", value, &why),
        }
    }

    fn check_approval(&self, value: &str) -> Result<(usize, Digest, String), String> {
        let (request, wave) = self.read_request(value)?;
        match self.waves[wave].approval.awaited {
            None => Err(format!("wave {:?} has no change that awaits approval", self.waves[wave].name)),
            Some(token) if token.to_string() == request.token => Ok((wave, token, who(request.by.as_deref()))),
            Some(token) => {
                Err(format!("it is for stale targets; those that await approval now have the token {token}"))
            }
        }
    }

    fn apply_grant(&mut self, wave: usize) {
        let slots = &self.layout.waves[wave].slots;
        let lacks_approval = |slot: &usize| {
            let tracker = &self.trackers[*slot];
            has_work(tracker) && tracker.pin.as_ref().is_some_and(|pin| !pin.approved)
        };
        let is_needed = self.layout.waves[wave].pacing.needs_approval && slots.iter().any(lacks_approval);
        let token = is_needed.then(|| self.token_of(wave));

        let approval = &mut self.waves[wave].approval;
        let is_granted = token.is_some() && approval.grant.as_ref().map(|(granted, _)| *granted) == token;
        approval.awaited = token.filter(|_| !is_granted);
        if approval.awaited.is_some() {
            approval.grant = None;
        }
        for slot in slots.iter().filter(|_| is_granted) {
            let tracker = &mut self.trackers[*slot];
            let is_covered = has_work(tracker);
            tracker.pin.iter_mut().for_each(|pin| pin.approved |= is_covered);
        }
    }

    /// Members that the rollout has already synced count with that target, so a restart midway gives the same token.
    fn token_of(&self, wave: usize) -> Digest {
        let rollout = self.rollout.as_ref().map(|rollout| rollout.token);
        let mut digester = Digester::default();
        digester.add(rollout.unwrap_or_default().bytes());
        digester.add(&*self.waves[wave].name);
        for tracker in self.layout.waves[wave].slots.iter().map(|slot| &self.trackers[*slot]) {
            let pinned = tracker.pin.as_ref().filter(|_| has_work(tracker)).map(|pin| pin.target.digest);
            let synced = tracker.stamp().filter(|stamp| stamp.rollout == rollout).map(|stamp| stamp.target);
            if let Some(target) = pinned.or(synced) {
                digester.add(tracker.app.key.to_string());
                digester.add(target.bytes());
            }
        }
        digester.finish()
    }

    pub(super) fn approval_advice(&self, wave: usize) -> String {
        let (gate, name) = (&self.rules.gate, &self.waves[wave].name);
        let separator = if name.starts_with('-') { " --" } else { "" };
        format!(
            "the change awaits approval: kubectl wavegate approve -n {}{separator} {} {name}",
            gate.namespace, gate.name
        )
    }

    pub(super) fn announce_approval(&mut self, wave: usize) {
        let approval = &mut self.waves[wave].approval;
        let Some(token) = approval.awaited.filter(|token| approval.announced != Some(*token)) else { return };
        approval.announced = Some(token);
        let request = WaveRequest { wave: self.waves[wave].name.to_string(), token: token.to_string(), by: None };
        let message = format!("wave {:?} awaits approval, as {request}", request.wave);
        self.note(EventReason::ApprovalNeeded, Some(wave), message);
    }

    pub(super) fn approval_status(&self, wave: usize) -> Option<ApprovalStatus> {
        let WaveApproval { awaited, grant, .. } = &self.waves[wave].approval;
        let token = awaited.or(grant.as_ref().map(|(token, _)| *token))?;
        let trackers = self.layout.waves[wave].slots.iter().map(|slot| &self.trackers[*slot]);
        let mut pinned = trackers.filter(|it| has_work(it)).filter_map(|it| Some((&it.app.key, it.pin.as_ref()?)));
        let targets = pinned.by_ref().take(TARGETS_SHOWN).map(|(key, pin)| ApprovalTarget {
            application: key.to_string(),
            revision: clip(&pin.target.revision_list(), 400),
        });
        Some(ApprovalStatus {
            token: token.to_string(),
            targets: targets.collect(),
            more_targets: Some(pinned.count() as i64).filter(|more| *more > 0),
            approved_by: grant.as_ref().map(|(_, by)| by.clone()),
        })
    }
}

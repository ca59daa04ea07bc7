//! Whether a wave passes, and its phase.

use jiff::Timestamp;

use super::Engine;
use super::approval::WaveApproval;
use super::cause::Cause;
use super::clocks::{Soak, Timeout};
use super::layout::Missing;
use super::requires::unmet;
use super::rollout::Stage;
use crate::api::{EventReason, Reason, WavePhase, WaveStatus};
use crate::model::{Health, Text, clip};

#[derive(Default)]
pub struct WaveState {
    pub name: Text,
    pub timeout: Timeout,
    pub soak: Soak,
    pub approval: WaveApproval,
    /// When its first sync started. None again once it is Healthy.
    released: Option<Timestamp>,
    /// It has newer pins than those it was released with.
    pub repinned: bool,
    pub announced_prune: bool,

    pub phase: WavePhase,
    pub timed_out: bool,
    /// The slots that keep it from passing.
    pub blockers: Vec<usize>,
    /// What else does.
    pub obstacle: Option<(Reason, String)>,
    /// It waits only for people or the calendar.
    pub is_idle: bool,
}

impl WaveState {
    pub fn new(name: Text) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn restore(status: &WaveStatus) -> Self {
        let timeout = Timeout::restore(status);
        let is_out = matches!(status.phase, WavePhase::Syncing | WavePhase::Soaking | WavePhase::Failed);
        Self {
            released: status.released_at.as_ref().map(|time| time.0).filter(|_| is_out),
            timeout,
            soak: Soak::restore(status),
            approval: WaveApproval::restore(status),
            ..Self::new(status.name.as_str().into())
        }
    }

    pub fn forget_rollout(&mut self) {
        (self.timeout, self.approval) = (Timeout::default(), WaveApproval::default());
        (self.repinned, self.announced_prune, self.timed_out) = (true, false, false);
    }

    /// Notes that a sync starts. Returns whether it is the first at these pins, which get a full timeout of their own.
    pub fn release(&mut self, now: Timestamp) -> bool {
        let is_first = std::mem::take(&mut self.repinned) || self.released.is_none();
        if is_first {
            (self.released, self.timeout) = (Some(now), Timeout::default());
        }
        is_first
    }
}

impl Engine<'_> {
    /// Returns whether the waves above may go on. `is_open` says that all below pass, and `is_awaited` that the
    /// rollout cannot end without this one.
    pub(super) fn judge(&mut self, index: usize, is_open: bool, is_awaited: bool) -> bool {
        let (wave, now) = (&self.layout.waves[index], self.facts.now);
        let own = wave.slots.iter().copied().filter(|slot| self.blocks_own_wave(*slot));
        let parents = wave.parents.iter().copied().filter(|slot| self.trackers[*slot].cause.is_some());
        let blockers: Vec<usize> = own.chain(parents).collect();
        let causes = || blockers.iter().filter_map(|slot| self.trackers[*slot].cause);
        let has = |wanted: fn(Cause) -> bool| causes().any(wanted);

        let mut obstacle = self.obstacle(index);
        let lacks_approval = self.waves[index].approval.is_awaited() && blockers.is_empty() && obstacle.is_none();
        if lacks_approval {
            obstacle = Some((Reason::AwaitingApproval, self.approval_advice(index)));
        }
        let passes = blockers.is_empty() && obstacle.is_none();
        let is_idle = lacks_approval || has(Cause::is_idle) && causes().all(|it| it.is_idle() || it == Cause::Slot);
        let has_failed = has(|cause| cause == Cause::Failed);
        let awaits_approval = lacks_approval || has(|cause| cause == Cause::Approval);
        let is_at_work = has(|cause| matches!(cause, Cause::Operating | Cause::Unsettled));
        let has_dipped = blockers.iter().any(|slot| self.has_dipped(*slot));

        let is_timed = is_open && is_awaited && self.stage() == Some(Stage::Releasing) && !passes && !is_idle;
        let soaks_until = wave.pacing.soak.and_then(|soak| {
            let (changed_at, healthy_at) = self.last_change(index);
            self.waves[index].soak.run(soak, passes, has_dipped, changed_at, healthy_at, &mut self.alarm)
        });
        let rolled_back = self.rollout.as_ref().and_then(|rollout| rollout.rollback.as_ref());
        let is_rolled_back = rolled_back.is_some_and(|rollback| rollback.record.wave == *wave.name);

        let state = &mut self.waves[index];
        state.timed_out = state.timeout.run(is_timed, wave.pacing.timeout, &mut self.alarm) && !passes && is_awaited;
        if let Some(until) = soaks_until {
            obstacle = Some((Reason::Soaking, format!("it is Healthy, and soaks until {until:.0}")));
        }
        state.phase = if has_failed || state.timed_out || is_rolled_back {
            WavePhase::Failed
        } else if soaks_until.is_some() {
            WavePhase::Soaking
        } else if passes {
            WavePhase::Healthy
        } else if awaits_approval && is_open {
            WavePhase::AwaitingApproval
        } else if is_at_work || state.released.is_some() && is_open {
            WavePhase::Syncing
        } else {
            WavePhase::Waiting
        };
        (state.blockers, state.obstacle, state.is_idle) = (blockers, obstacle, is_idle);

        if let Some(released) = state.released.take_if(|_| state.phase == WavePhase::Healthy) {
            let message = format!("wave {:?} is Healthy", wave.name);
            self.note(EventReason::WaveHealthy, Some(index), message).took = Some(now.duration_since(released));
        }
        if awaits_approval && is_open {
            self.announce_approval(index);
        }
        passes && soaks_until.is_none()
    }

    fn blocks_own_wave(&self, slot: usize) -> bool {
        let tracker = &self.trackers[slot];
        let is_spared = |cause: Cause| self.layout.slots[slot].passes_later && cause.spares_descendants();
        tracker.unconfirmed.is_some() || tracker.cause.is_some_and(|cause| !is_spared(cause))
    }

    /// Not knowing for a moment is no dip, and neither is a heal.
    fn has_dipped(&self, slot: usize) -> bool {
        let tracker = &self.trackers[slot];
        tracker.app.health != Health::Healthy || tracker.failure.is_some() || tracker.app.deleting
    }

    /// When the wave was last deployed to, and when Argo CD last saw its health change.
    fn last_change(&self, wave: usize) -> (Option<Timestamp>, Option<Timestamp>) {
        let own = self.layout.waves[wave].slots.iter().filter(|slot| !self.layout.slots[**slot].passes_later);
        own.map(|slot| &self.trackers[*slot].app).fold((None, None), |(changed_at, healthy_at), app| {
            let deployed_at = app.history.as_ref().and_then(|history| history.newest_at);
            let full_sync = app.operation.as_ref().filter(|operation| !operation.partial && !operation.dry_run);
            let synced_at = deployed_at.or(full_sync.and_then(|operation| operation.finished_at));
            (changed_at.max(synced_at), healthy_at.max(app.health_since))
        })
    }

    fn obstacle(&self, wave: usize) -> Option<(Reason, String)> {
        let wave = &self.layout.waves[wave];
        if let Some(fault) = &wave.fault {
            return Some((Reason::InvalidSpec, format!("{fault}; correct the gate")));
        }
        if let Some(missing) = wave.missing.first() {
            let what = match missing {
                Missing::Name(name) => format!("the gate sees no Application {:?}", clip(name, 200)),
                Missing::Namespace(name) => format!("the gate sees no Application bound for namespace {name:?}"),
                Missing::Anything => "no Application matches it".to_owned(),
            };
            return Some((
                Reason::NoApplication,
                format!("{what}; create it, correct the gate, or make the wave optional"),
            ));
        }
        let unmet = wave.pacing.requires.iter().find_map(|it| unmet(it, &self.rules.gate, self.facts.required));
        unmet.map(|message| (Reason::RequirementUnmet, message))
    }
}

//! One batch's way through a rollout: its times, its timeout, its soak and its approval.

use jiff::{SignedDuration, Timestamp};

use super::soak::Soak;
use crate::api::Trial;
use crate::engine::time::after;
use crate::model::Digest;

#[derive(Clone, Default, PartialEq, Hash)]
pub struct Clocks {
    /// When its first sync at the present targets started, when it first turned Healthy, and when it had soaked.
    pub released_at: Option<Timestamp>,
    pub healthy_at: Option<Timestamp>,
    pub passed_at: Option<Timestamp>,
    pub timeout: Timeout,
    pub soak: Soak,
    /// How often a newer change restarted it before it was Healthy, and how often while it soaked.
    pub restarts: u8,
    pub soak_restarts: u8,
    /// In a wave's own batch: the token that was approved, and by whom.
    pub approval: Option<Box<(Digest, String)>>,
    /// Part of the token, so that targets which come back need an approval that has not been used.
    pub earlier_approvals: u16,
    /// In a wave's own batch: the gate's generation when the wave was complete and members began to leave it.
    pub emptied_in: Option<i64>,
    /// In a wave's own batch: its checks, since they were first owed.
    pub trial: Option<Box<Trial>>,
}

impl Clocks {
    /// A soak goes by Argo CD's own times, whoever synced, so it outlasts a rollout. So do a deletion and a verdict.
    pub fn for_next_rollout(&self) -> Self {
        let trial = self.trial.clone().map(|trial| Box::new(Trial { restarts: 0, ..*trial }));
        Self { soak: self.soak, emptied_in: self.emptied_in, trial, ..Self::default() }
    }

    /// It has been released, and has yet to pass.
    pub fn is_out(&self) -> bool {
        self.released_at.is_some() && self.passed_at.is_none()
    }
}

#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub struct Timeout {
    /// Moved forward by the time that did not count.
    pub started_at: Option<Timestamp>,
    pub paused_at: Option<Timestamp>,
}

impl Timeout {
    pub fn run(&mut self, now: Timestamp) {
        let pause = self.paused_at.take().map_or(SignedDuration::ZERO, |since| now.duration_since(since));
        self.started_at = Some(self.started_at.map_or(now, |start| after(start, pause)));
    }

    pub fn pause(&mut self, now: Timestamp) {
        self.paused_at = self.started_at.map(|_| self.paused_at.unwrap_or(now));
    }

    pub fn is_up(&self, limit: Option<SignedDuration>, has_come: impl FnOnce(Timestamp) -> bool) -> bool {
        self.started_at.zip(limit).map(|(start, limit)| after(start, limit)).is_some_and(|deadline| {
            self.paused_at.map_or_else(|| has_come(deadline), |paused_at| deadline <= paused_at)
        })
    }
}

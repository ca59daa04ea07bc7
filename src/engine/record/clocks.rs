//! One batch's way through a rollout: its times, its timeout, its soak and its approval.

use jiff::{SignedDuration, Timestamp};

use crate::engine::time::{after, seconds_after};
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
}

impl Clocks {
    /// A soak goes by Argo CD's own times, whoever synced, so it alone outlasts a rollout.
    pub fn for_next_rollout(&self) -> Self {
        Self { soak: self.soak, ..Self::default() }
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

#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub struct Soak {
    pub healthy_since: Option<Timestamp>,
    /// The time of the newest sync that has soaked.
    pub soaked_through: Option<Timestamp>,
}

impl Soak {
    /// Returns until when a batch that passes has yet to soak. `changed_at` and `healthy_at` are Argo CD's own times,
    /// which tell of a sync or a dip that happened while nobody was watching.
    pub fn run(
        &mut self,
        length: SignedDuration,
        passes: bool,
        has_dipped: bool,
        (changed_at, healthy_at): (Option<Timestamp>, Option<Timestamp>),
        now: Timestamp,
    ) -> Option<Timestamp> {
        // Argo CD's times have whole seconds, so a change or a dip may have come up to a second after the time it shows.
        let last_news = changed_at.max(healthy_at).map(|time| seconds_after(time, 1));
        if self.soaked_through.is_none() {
            // A gate that is new to the wave takes a change as soaked if it has been Healthy for long enough.
            let is_old = !has_dipped && last_news.is_some_and(|time| after(time, length) <= now);
            self.soaked_through = Some(changed_at.filter(|_| is_old).unwrap_or(Timestamp::UNIX_EPOCH));
        }
        let is_soaked = changed_at <= self.soaked_through;
        if is_soaked || has_dipped || changed_at.max(healthy_at).map(|time| time.min(now)) > self.healthy_since {
            self.healthy_since = None;
        }
        if is_soaked || !passes {
            return None;
        }
        let since = *self.healthy_since.get_or_insert(now);
        let until = after(last_news.map_or(since, |time| time.min(seconds_after(since, 1)).max(since)), length);
        if until > now {
            return Some(until);
        }
        (self.healthy_since, self.soaked_through) = (None, changed_at);
        None
    }
}

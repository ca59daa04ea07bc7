//! How long a batch has stayed Healthy since its last change.

use jiff::{SignedDuration, Timestamp};

use crate::engine::time::{after, seconds_after};

#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub struct Soak {
    /// Moved forward by the dips that were tolerated.
    pub healthy_since: Option<Timestamp>,
    /// The time of the newest sync that has soaked.
    pub soaked_through: Option<Timestamp>,
    /// Not stored, so a dip whose beginning or end nobody saw restarts the clock.
    pub watch: Option<Watch>,
}

/// Since when the clock has been seen to run, or to stand still.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Watch {
    Running(Timestamp),
    Paused(Timestamp),
}

/// Ordered by how bad it is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dip {
    Progressing,
    Worse,
}

/// What a batch shows in one step.
pub struct Showing {
    pub passes: bool,
    pub dip: Option<Dip>,
    /// Argo CD's own times, which tell of a sync or a dip that happened while nobody was watching.
    pub changed_at: Option<Timestamp>,
    pub healthy_at: Option<Timestamp>,
}

impl Soak {
    /// Returns until when a batch that passes has yet to soak.
    pub fn run(
        &mut self,
        length: SignedDuration,
        tolerance: Option<SignedDuration>,
        Showing { passes, dip, changed_at, healthy_at }: Showing,
        now: Timestamp,
    ) -> Option<Timestamp> {
        // Argo CD's times have whole seconds, so a change or a dip may have come up to a second after the time it shows.
        let last_news = changed_at.max(healthy_at).map(|time| seconds_after(time, 1));
        if self.soaked_through.is_none() {
            // A gate that is new to the wave takes a change as soaked if it has been Healthy for long enough.
            let is_old = dip.is_none() && last_news.is_some_and(|time| after(time, length) <= now);
            self.soaked_through = Some(changed_at.filter(|_| is_old).unwrap_or(Timestamp::UNIX_EPOCH));
        }
        let (is_soaked, until_now) = (self.covers(changed_at), |time: Option<Timestamp>| time.map(|it| it.min(now)));
        if is_soaked
            || until_now(changed_at) > self.healthy_since
            || !self.goes_on(tolerance, dip, until_now(healthy_at), now)
        {
            (self.healthy_since, self.watch) = (None, None);
        }
        if is_soaked || !passes {
            return None;
        }
        let since = *self.healthy_since.get_or_insert(now);
        self.watch.get_or_insert(Watch::Running(since));
        let until = after(last_news.map_or(since, |time| time.min(seconds_after(since, 1)).max(since)), length);
        if until > now {
            return Some(until);
        }
        *self = Self { soaked_through: changed_at, ..Self::default() };
        None
    }

    /// Whether a change at that time has soaked.
    pub fn covers(&self, changed_at: Option<Timestamp>) -> bool {
        changed_at <= self.soaked_through
    }

    /// Whether the time that it has soaked so far still counts.
    fn goes_on(
        &mut self,
        tolerance: Option<SignedDuration>,
        dip: Option<Dip>,
        healthy_at: Option<Timestamp>,
        now: Timestamp,
    ) -> bool {
        let is_short = |began: Timestamp| tolerance.is_some_and(|limit| now < after(began, limit));
        match (self.watch, dip) {
            (_, Some(Dip::Worse)) | (None, Some(Dip::Progressing)) => false,
            (None, None) => healthy_at <= self.healthy_since,
            (Some(Watch::Running(since)), None) => healthy_at <= Some(since),
            (Some(Watch::Running(_)), Some(Dip::Progressing)) => {
                self.watch = Some(Watch::Paused(now));
                is_short(now)
            }
            (Some(Watch::Paused(began)), Some(Dip::Progressing)) => is_short(began),
            (Some(Watch::Paused(began)), None) => {
                self.healthy_since = self.healthy_since.map(|since| after(since, now.duration_since(began)));
                self.watch = Some(Watch::Running(now));
                is_short(began)
            }
        }
    }
}

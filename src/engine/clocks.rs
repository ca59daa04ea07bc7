//! A wave's timeout and its soak. Both are kept in status, so a restart neither shortens nor resets them.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::time::{Alarm, after, seconds_after};
use crate::api::WaveStatus;

fn time(stored: Option<&MicroTime>) -> Option<Timestamp> {
    stored.map(|time| time.0)
}

#[derive(Default)]
pub struct Timeout {
    released_at: Option<Timestamp>,
    paused_at: Option<Timestamp>,
}

impl Timeout {
    pub fn restore(status: &WaveStatus) -> Self {
        Self { released_at: time(status.released_at.as_ref()), paused_at: time(status.paused_at.as_ref()) }
    }

    pub fn store(&self, status: &mut WaveStatus) {
        (status.released_at, status.paused_at) = (self.released_at.map(MicroTime), self.paused_at.map(MicroTime));
    }

    /// Returns whether the time is up.
    pub fn run(&mut self, is_running: bool, limit: Option<SignedDuration>, alarm: &mut Alarm) -> bool {
        let now = alarm.now;
        if is_running {
            let pause = self.paused_at.take().map_or(SignedDuration::ZERO, |since| now.duration_since(since));
            self.released_at = Some(self.released_at.map_or(now, |start| after(start, pause)));
        } else if self.released_at.is_some() {
            self.paused_at.get_or_insert(now);
        }
        self.is_up(limit, alarm)
    }

    pub fn is_up(&self, limit: Option<SignedDuration>, alarm: &mut Alarm) -> bool {
        let Some(deadline) = self.released_at.zip(limit).map(|(start, limit)| after(start, limit)) else {
            return false;
        };
        self.paused_at.map_or_else(|| alarm.has_come(deadline), |paused_at| deadline <= paused_at)
    }
}

#[derive(Default)]
pub struct Soak {
    healthy_since: Option<Timestamp>,
    soaked_through: Option<Timestamp>,
}

impl Soak {
    pub fn restore(status: &WaveStatus) -> Self {
        Self {
            healthy_since: time(status.healthy_since.as_ref()),
            soaked_through: time(status.soaked_through.as_ref()),
        }
    }

    pub fn store(&self, status: &mut WaveStatus) {
        status.healthy_since = self.healthy_since.map(MicroTime);
        status.soaked_through = self.soaked_through.map(MicroTime);
    }

    /// Returns until when a wave that passes has yet to soak. `changed_at` and `healthy_at` are Argo CD's own times,
    /// which tell of a sync or a dip that happened while nobody was watching.
    pub fn run(
        &mut self,
        length: SignedDuration,
        passes: bool,
        has_dipped: bool,
        changed_at: Option<Timestamp>,
        healthy_at: Option<Timestamp>,
        alarm: &mut Alarm,
    ) -> Option<Timestamp> {
        let now = alarm.now;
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
        if !alarm.has_come(until) {
            return Some(until);
        }
        (self.healthy_since, self.soaked_through) = (None, changed_at);
        None
    }
}

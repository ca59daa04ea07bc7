//! What the gate's status has against the part that is waited for. Its conditions speak only for the whole gate.

use super::part::Need;
use super::view::View;
use crate::api::{Blocker, Reason, STALLED, WavePhase, WaveStatus};
use crate::cli::cluster::snapshot;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    /// No amount of waiting mends it.
    Failed,
    /// It waits for people, the calendar or a soak.
    Held,
    Moving,
}

/// The least is the worst.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Obstacle {
    pub gravity: Gravity,
    reason: Reason,
    pub message: String,
}

impl Obstacle {
    /// The worst, if there is any.
    pub fn of(view: &View<'_>) -> Option<Self> {
        if view.part.is_whole || view.layout.is_held {
            let gravity = if view.gate.status.is(STALLED) { Gravity::Failed } else { Gravity::Held };
            let (reason, message) = view.gate.cause()?;
            return Some(Self { gravity, reason: read(Some(reason)), message: message.to_owned() });
        }
        let waves = (0..view.layout.waves.len()).filter(|wave| view.part.waves[*wave]);
        let of_waves = waves.filter_map(|wave| Self::of_wave(view.verdicts.wave(wave)?));
        view.awaited.iter().filter_map(|(entry, _)| Self::of_entry(*entry, view)).chain(of_waves).min()
    }

    fn of_wave(wave: &WaveStatus) -> Option<Self> {
        let reason = read(wave.reason.as_deref());
        let gravity = match wave.phase {
            WavePhase::Healthy => return None,
            WavePhase::Failed => Gravity::Failed,
            _ => gravity(reason),
        };
        let message = match (&wave.message, wave.blockers.first()) {
            (Some(message), _) => format!("wave {:?}: {message}", wave.name),
            (None, Some(blocker)) => describe(&wave.name, blocker),
            (None, None) => format!("wave {:?}: its phase is {:?}", wave.name, wave.phase),
        };
        Some(Self { gravity, reason, message })
    }

    fn of_entry(entry: usize, view: &View<'_>) -> Option<Self> {
        let (verdicts, blocker) = (view.verdicts, view.verdicts.blocker(entry)?);
        let wave = view.layout.entries[entry].wave;
        let (mut reason, mut message) =
            (read(Some(&blocker.reason)), describe(wave.map_or("", |wave| &view.layout.waves[wave].name), &blocker));
        let shared_clock = wave.filter(|wave| !view.layout.waves[*wave].is_split).and_then(|wave| verdicts.wave(wave));
        if verdicts.is_tolerated(entry) {
            message += "; its wave goes on without it, under maxFailures";
            let gravity = if view.part.needs[entry] == Need::Itself { Gravity::Failed } else { Gravity::Moving };
            return Some(Self { gravity, reason, message });
        } else if verdicts.is_rolled_back(entry) {
            reason = reason.min(Reason::RolledBack);
        } else if shared_clock.is_some_and(|wave| read(wave.reason.as_deref()) == Reason::TimedOut) {
            (reason, message) = (reason.min(Reason::TimedOut), message + ", and its wave has timed out");
        }
        Some(Self { gravity: gravity(reason), reason, message })
    }
}

fn read(word: Option<&str>) -> Reason {
    word.and_then(snapshot::reason).unwrap_or(Reason::AwaitingTurn)
}

fn gravity(reason: Reason) -> Gravity {
    use Reason::*;
    match reason {
        _ if reason <= TimedOut || reason == WouldEmpty => Gravity::Failed,
        RequirementUnmet | NoApplication | WindowClosed | Suspended | Soaking => Gravity::Held,
        _ => Gravity::Moving,
    }
}

fn describe(wave: &str, blocker: &Blocker) -> String {
    let place = if wave.is_empty() { String::new() } else { format!("wave {wave:?}, ") };
    format!("{place}Application {}: {}", blocker.application, blocker.message)
}

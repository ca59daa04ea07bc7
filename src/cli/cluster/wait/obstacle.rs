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
            (_, Some(blocker)) => describe(&wave.name, blocker),
            (Some(message), None) => format!("wave {:?}: {message}", wave.name),
            (None, None) => format!("wave {:?}: its phase is {:?}", wave.name, wave.phase),
        };
        Some(Self { gravity, reason, message })
    }

    fn of_entry(entry: usize, view: &View<'_>) -> Option<Self> {
        let (verdicts, is_named) = (view.verdicts, view.part.needs[entry] == Need::Itself);
        let blocker = verdicts.blocker(entry).or_else(|| verdicts.soak(entry).filter(|_| is_named))?;
        let wave = view.layout.entries[entry].wave.map_or("", |wave| &view.layout.waves[wave].name);
        let message = describe(wave, &blocker) + verdicts.remark(entry, &blocker);
        let reason = match read(Some(&blocker.reason)) {
            reason if verdicts.is_rolled_back(entry) => reason.min(Reason::RolledBack),
            reason if verdicts.has_timed_out(entry, &blocker) => reason.min(Reason::TimedOut),
            reason => reason,
        };
        let gravity = match verdicts.is_tolerated(entry) {
            true if is_named => Gravity::Failed,
            true => Gravity::Moving,
            false => gravity(reason),
        };
        Some(Self { gravity, reason, message })
    }
}

fn read(word: Option<&str>) -> Reason {
    word.and_then(snapshot::reason).unwrap_or(Reason::AwaitingTurn)
}

fn gravity(reason: Reason) -> Gravity {
    use Reason::*;
    match reason {
        _ if reason <= TimedOut || reason == WouldEmpty => Gravity::Failed,
        RequirementUnmet | NoApplication | WindowClosed | Suspended | Soaking | Checking | CheckUnanswered => {
            Gravity::Held
        }
        _ => Gravity::Moving,
    }
}

fn describe(wave: &str, blocker: &Blocker) -> String {
    let place = if wave.is_empty() { String::new() } else { format!("wave {wave:?}, ") };
    format!("{place}Application {}: {}", blocker.application, blocker.message)
}

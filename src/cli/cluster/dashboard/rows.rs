//! Each Application of a gate with its verdict, for the picture and the table beneath it.

use jiff::Timestamp;

use super::address::Search;
use super::tone::Tone;
use crate::api::{Blocker, Reason};
use crate::cli::cluster::snapshot::{self, application_key};
use crate::cli::cluster::verdicts::Verdicts;
use crate::engine::layout::Role;
use crate::model::{App, Key};

pub struct Row<'a> {
    pub key: Key,
    /// Both are absent for one that only the gate's status tells of, since the caller may not read it.
    pub entry: Option<usize>,
    pub app: Option<&'a App>,
    pub wave: Option<&'a str>,
    pub is_observed: bool,
    pub tone: Tone,
    /// The reason that it does not pass, or `Healthy`.
    pub word: String,
    pub message: String,
    pub since: Option<Timestamp>,
}

impl<'a> Row<'a> {
    /// Worst first.
    pub fn all(verdicts: &'a Verdicts<'a>) -> Vec<Self> {
        let entries = verdicts.layout.entries.iter().enumerate().filter(|(_, entry)| entry.role != Role::Owner);
        let mut rows: Vec<Self> = entries.map(|(entry, _)| Self::of(entry, verdicts)).collect();
        for wave in &verdicts.gate.status.waves {
            let unseen =
                wave.blockers.iter().filter(|it| verdicts.position(&application_key(&it.application)).is_none());
            rows.extend(unseen.map(|blocker| Self { wave: Some(&wave.name), ..Self::blocking(blocker) }));
        }
        rows.sort_by_cached_key(|row| (row.tone, snapshot::reason(&row.word), row.key.clone()));
        rows
    }

    fn of(index: usize, verdicts: &'a Verdicts<'a>) -> Self {
        let (layout, entry) = (&verdicts.layout, &verdicts.layout.entries[index]);
        let deletion = verdicts.gate.status.deletions.iter().find(|it| application_key(&it.application) == entry.key);
        let plain = |tone: Tone, word: &str| Self::bare(entry.key.clone(), tone, word);
        let row = match (deletion, verdicts.blocker(index)) {
            (Some(deletion), _) => Self::blocking(deletion),
            (None, Some(blocker)) => {
                let mut row = Self::blocking(&blocker);
                row.message += verdicts.remark(index, &blocker);
                if verdicts.has_timed_out(index, &blocker) {
                    (row.tone, row.word) = (Tone::Broken, Reason::TimedOut.to_string());
                }
                row
            }
            (None, None) if layout.leaving.is_out(index) => plain(Tone::Waiting, "Leaving"),
            (None, None) if entry.wave.and_then(|wave| verdicts.wave(wave)).is_none() => {
                plain(Tone::Waiting, "Unknown")
            }
            (None, None) => plain(Tone::Healthy, "Healthy"),
        };
        let wave = entry.wave.map(|wave| &*layout.waves[wave].name);
        Self { entry: Some(index), app: verdicts.app(index), wave, is_observed: entry.role == Role::Observed, ..row }
    }

    fn blocking(blocker: &Blocker) -> Self {
        let row = Self::bare(application_key(&blocker.application), Tone::of_reason(&blocker.reason), &blocker.reason);
        Self { message: blocker.message.clone(), since: blocker.since.as_ref().map(|time| time.0), ..row }
    }

    fn bare(key: Key, tone: Tone, word: &str) -> Self {
        let (entry, app, wave, is_observed, message, since) = Default::default();
        Self { key, entry, app, wave, is_observed, tone, word: word.to_owned(), message, since }
    }

    pub fn namespace(&self) -> &str {
        self.app.map_or("", |app| app.shape.destination.namespace_or_scope())
    }

    pub fn matches(&self, search: &Search) -> bool {
        search.state.is_none_or(|state| state == self.tone)
            && search.wave.as_deref().is_none_or(|wave| Some(wave) == self.wave)
            && search.finds(&[&self.key.to_string(), self.namespace(), &self.word])
    }
}

/// Without the namespace, where that is the gate's.
pub fn short_name(key: &Key, gate_namespace: &str) -> String {
    if *key.namespace == *gate_namespace { key.name.to_string() } else { key.to_string() }
}

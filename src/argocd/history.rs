//! The full, successful syncs that Argo CD remembers.

use serde_json::Value;

use super::nulls;
use super::operation::USERNAME;
use super::sources::{Sources, content, present_revisions};
use super::wire::{self, Str, one_or_many};
use crate::model::{Digest, History, Text};

pub fn revisions<'a>(entry: &'a wire::HistoryEntry<'a>) -> &'a [Str<'a>] {
    one_or_many(Some(&entry.revision), &entry.revisions)
}

pub fn newest_revisions(status: &wire::Status<'_>) -> Option<Text> {
    let newest: Vec<&str> = revisions(status.history.last()?).iter().map(|revision| &**revision).collect();
    Some(newest.join(",").into())
}

/// Only WaveGate's own entries tell which nulls their Helm values had.
fn knows_nulls(entry: &wire::HistoryEntry<'_>) -> bool {
    entry.initiated_by.automated && *entry.initiated_by.username == *USERNAME
}

/// How the nulls in the spec's Helm values compare with those of the last full sync.
#[derive(Clone, Copy, PartialEq)]
pub enum Nulls {
    Same,
    Changed,
    Unknown,
}

pub fn read(status: &wire::Status<'_>, spec: &Sources) -> serde_json::Result<(Option<History>, Nulls)> {
    let wanted = spec.nulls();
    let unrecorded = if wanted.is_some() { Nulls::Unknown } else { Nulls::Same };
    let (Some(oldest), Some(newest)) = (status.history.first(), status.history.last()) else {
        return Ok((None, unrecorded));
    };
    let deployed = Sources::recorded(newest.source, &newest.sources)?;
    let content = content(deployed.digest, revisions(newest));
    let (nulls, newest_content) = match knows_nulls(newest) {
        false => (unrecorded, content),
        true if deployed.nulls() == wanted => (Nulls::Same, content),
        // Contents leave nulls out, so this one would pass for the present target's.
        true if deployed.digest == spec.digest => (Nulls::Changed, Digest::of([content.bytes()])),
        true => (Nulls::Changed, content),
    };
    let present = present_revisions(&status.sync, spec);
    let history = History {
        oldest_id: oldest.id,
        newest_id: newest.id,
        newest_content,
        newest_at: newest.deployed_at.time(),
        newest_revisions: None,
        has_present: status.history.iter().any(|entry| revisions(entry) == present),
    };
    Ok((Some(history), nulls))
}

/// The sources to return to. Someone else's entry has lost its nulls, and gets those of the spec that fit into it,
/// unless nulls are all that can have changed since.
pub fn sources(entry: &wire::HistoryEntry<'_>, application: &wire::Application<'_>) -> serde_json::Result<Sources> {
    let (mut sources, spec) = (Sources::recorded(entry.source, &entry.sources)?, Sources::of(&application.spec)?);
    let is_present =
        sources.digest == spec.digest && revisions(entry) == present_revisions(&application.status.sync, &spec);
    if !knows_nulls(entry) && !is_present {
        for (index, old) in sources.values.iter_mut().enumerate() {
            let is_same = |new: &&Value| ["repoURL", "chart", "path"].iter().all(|field| new[field] == old[field]);
            let new = spec.values.get(index).into_iter().chain(&spec.values).find(is_same);
            nulls::restore(old, &new.map(nulls::find).unwrap_or_default());
        }
    }
    Ok(sources)
}

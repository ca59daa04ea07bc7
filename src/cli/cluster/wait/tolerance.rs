//! Which tolerated members a wait does without. The commit may be the one that mends them, so each has its chance first.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use super::part::{Need, Part};
use super::refreshes::Refreshes;
use crate::cli::cluster::verdicts::Verdicts;
use crate::model::{Digest, Key};

/// For a member to answer its refresh, and for the controller to judge it by that answer.
const CHANCE: SignedDuration = SignedDuration::from_secs(10);

/// For each tolerated member: its target, and since when it has been tolerated with that.
#[derive(Default)]
pub struct Tolerance(HashMap<Key, (Option<Digest>, Timestamp)>);

impl Tolerance {
    /// Takes those that have had their chance out of the part, and returns them.
    pub fn apply(
        &mut self,
        part: &mut Part,
        verdicts: &Verdicts<'_>,
        refreshes: &Refreshes,
        now: Timestamp,
    ) -> Vec<usize> {
        let (before, mut left_out) = (std::mem::take(&mut self.0), Vec::new());
        for (entry, need) in part.needs.iter_mut().enumerate() {
            let is_tolerated = *need == Need::WithItsWave && verdicts.is_tolerated(entry);
            let Some(app) = verdicts.app(entry).filter(|_| is_tolerated) else { continue };
            let target = app.target().map(|target| target.digest);
            let since = before.get(&app.key).filter(|(known, _)| *known == target).map_or(now, |(_, since)| *since);
            self.0.insert(app.key.clone(), (target, since));

            let judged = verdicts.listed(entry).and_then(|blocker| blocker.revision.as_ref());
            let is_judged = app.target().is_none_or(|target| judged == Some(&target.revision_list()));
            if is_judged && refreshes.has_answered(&app.key) || now.duration_since(since) >= CHANCE {
                *need = Need::Nothing;
                left_out.push(entry);
            }
        }
        left_out
    }
}

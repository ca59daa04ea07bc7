//! The Applications that are waited for and their owners, at one moment.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::part::{Need, Part};
use super::progress::{undelivered, unsettled};
use crate::api::WavePhase;
use crate::cli::cluster::output::count;
use crate::cli::cluster::snapshot::{Gate, Scope, Snapshot};
use crate::cli::cluster::verdicts::Verdicts;
use crate::engine::layout::{Entry, Holds, Layout, Owner};
use crate::model::{App, Key};

pub struct View<'a> {
    pub snapshot: &'a Snapshot,
    pub gate: &'a Gate,
    pub layout: &'a Layout,
    pub verdicts: &'a Verdicts<'a>,
    pub part: &'a Part,
    /// All that the part needs.
    pub entries: Vec<(&'a Entry, &'a Arc<App>)>,
    /// Those of them that have to pass, each with its position in the layout.
    pub awaited: Vec<(usize, &'a App)>,
    /// By entry, what an owner has yet to deliver.
    pub undelivered: Vec<Option<String>>,
    pub now: Timestamp,
}

impl<'a> View<'a> {
    pub fn new(verdicts: &'a Verdicts<'a>, part: &'a Part, now: Timestamp) -> Self {
        let (snapshot, gate, layout) = (verdicts.snapshot, verdicts.gate, &verdicts.layout);
        let needed = |least: Need| (0..layout.entries.len()).filter(move |entry| part.needs[*entry] >= least);
        let entries = needed(Need::Delivery).map(|entry| &layout.entries[entry]);
        let entries: Vec<_> = entries.filter_map(|it| Some((it, snapshot.catalog.get(&it.key)?))).collect();
        let awaited = needed(Need::WithItsWave).filter_map(|entry| Some((entry, verdicts.app(entry)?))).collect();
        let in_part: BTreeSet<&Key> = entries.iter().map(|(entry, _)| &entry.key).collect();
        let is_owner = |entry: usize| layout.entries[entry].serves.is_some() && part.needs[entry] > Need::Nothing;
        let lack = |entry: usize| undelivered(verdicts.app(entry).filter(|_| is_owner(entry))?, &in_part, snapshot);
        let undelivered = (0..layout.entries.len()).map(lack).collect();
        Self { snapshot, gate, layout, verdicts, part, entries, awaited, undelivered, now }
    }

    pub fn apps(&self) -> Vec<&'a App> {
        self.entries.iter().map(|(_, app)| &***app).collect()
    }

    pub fn owners(&self, entry: &Entry) -> impl Iterator<Item = usize> {
        std::iter::successors(entry.owner.proven(), |owner| self.layout.entries[*owner].owner.proven())
    }

    pub fn has_lasted(&self, since: Option<Timestamp>, duration: SignedDuration) -> bool {
        since.is_some_and(|since| self.now.duration_since(since) >= duration)
    }

    /// Whether the status judges each blocker by the revision that it shows now.
    pub fn is_status_about_present(&self) -> bool {
        self.awaited.iter().all(|(entry, app)| {
            let judged = self.verdicts.listed(*entry).and_then(|blocker| blocker.revision.as_ref());
            app.target().zip(judged).is_none_or(|(target, judged)| target.revision_list() == *judged)
        })
    }

    /// By batch: whether something that it depends on has yet to pass.
    pub fn waiting_batches(&self) -> Vec<bool> {
        let (mut waits, mut is_open) = (Vec::new(), Vec::<bool>::new());
        for batch in &self.layout.batches {
            let own = match batch.holds {
                Holds::Wave => self.verdicts.wave(batch.wave as usize).is_some_and(|it| it.phase != WavePhase::Healthy),
                Holds::App(entry) | Holds::Parent(entry) => {
                    self.part.needs[entry as usize] >= Need::WithItsWave
                        && self.verdicts.app(entry as usize).and_then(unsettled).is_some()
                }
                Holds::Nothing => false,
            };
            let below = batch.needs.iter().any(|need| is_open[*need as usize]);
            waits.push(below);
            is_open.push(own || below);
        }
        waits
    }

    /// What the user's rights hide.
    pub fn blind_spots(&self) -> Vec<String> {
        let Snapshot { application_scope, set_scope, .. } = self.snapshot;
        let is_narrow = *application_scope != Scope::Everywhere;
        let total: i64 = self.gate.status.waves.iter().map(|wave| wave.applications).sum();
        let seen = self.layout.entries.iter().filter(|entry| entry.wave.is_some()).count();
        let hidden = usize::try_from(total).unwrap_or_default().saturating_sub(seen);
        let has_hidden_owner = |(entry, app): &&(&Entry, &Arc<App>)| match entry.owner {
            Owner::Lost(_) => !set_scope.covers(&entry.key.namespace),
            Owner::None => {
                let is_elsewhere = |instance: &str| {
                    let home = instance.split_once('_').map_or(&*self.snapshot.catalog.argocd_namespace, |it| it.0);
                    !application_scope.covers(home)
                };
                app.shape.claim.annotation.iter().chain(&app.shape.claim.label).any(|it| is_elsewhere(it))
            }
            Owner::Proven(_) | Owner::Unproven(_) => false,
        };
        let orphaned = self.entries.iter().find(has_hidden_owner);
        let of_owner = orphaned.map(|(entry, _)| format!("the owner of {}", entry.key));
        let of_waves = (is_narrow && hidden > 0).then(|| format!("{} of the gate", count(hidden, "Application")));
        let spots = of_waves.into_iter().chain(of_owner);
        spots.map(|what| format!("you may not read {what}, which may therefore not have seen the commit")).collect()
    }
}

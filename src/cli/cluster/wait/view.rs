//! A gate with its Applications and their owners, at one moment.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::progress::{matters, undelivered};
use crate::cli::cluster::output::count;
use crate::cli::cluster::snapshot::{Gate, Scope, Snapshot, application_key};
use crate::engine::layout::{Entry, Layout, Owner};
use crate::model::{App, Key};

pub struct View<'a> {
    pub snapshot: &'a Snapshot,
    pub gate: &'a Gate,
    pub layout: &'a Layout,
    /// The entries that matter.
    pub entries: Vec<(&'a Entry, &'a Arc<App>)>,
    /// By entry, what an owner has yet to deliver.
    pub undelivered: Vec<Option<String>>,
    pub now: Timestamp,
}

impl<'a> View<'a> {
    pub fn new(snapshot: &'a Snapshot, gate: &'a Gate, layout: &'a Layout, now: Timestamp) -> Self {
        let app_of = |entry: &Entry| snapshot.catalog.get(&entry.key);
        let entries: Vec<_> =
            layout.entries.iter().filter(|it| matters(it)).filter_map(|it| Some((it, app_of(it)?))).collect();
        let in_gate: BTreeSet<&Key> = entries.iter().map(|(entry, _)| &entry.key).collect();
        let lack = |entry: &Entry| undelivered(app_of(entry).filter(|_| entry.serves.is_some())?, &in_gate, snapshot);
        Self { snapshot, gate, layout, undelivered: layout.entries.iter().map(lack).collect(), entries, now }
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
        let mut blockers = self.gate.status.waves.iter().flat_map(|wave| &wave.blockers);
        blockers.all(|blocker| {
            let target = self.snapshot.catalog.get(&application_key(&blocker.application)).and_then(|app| app.target());
            target.zip(blocker.revision.as_ref()).is_none_or(|(target, judged)| target.revision_list() == *judged)
        })
    }

    /// What the user's rights hide.
    pub fn blind_spots(&self) -> Vec<String> {
        let Snapshot { application_scope, set_scope, .. } = self.snapshot;
        let is_narrow = *application_scope != Scope::Everywhere;
        let total: i64 = self.gate.status.waves.iter().map(|wave| wave.applications).sum();
        let seen = self.entries.iter().filter(|(entry, _)| entry.wave.is_some()).count();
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

//! The search for the revision that `--revision` names.

use std::collections::BTreeSet;

use crate::cli::cluster::output::some_of;
use crate::model::{App, Digest, Revision, is_commit, short_revisions};

/// Git's own default. A shorter one could be the start of a commit that was not meant.
const SHORTEST_ABBREVIATION: usize = 7;
const MOST_CANDIDATES: usize = 20;

pub struct Sought {
    wanted: String,
    /// A commit that Git says has the wanted one in its history.
    descendant: Option<String>,
    /// The repositories and refs that have been seen to hold it.
    heads: BTreeSet<Digest>,
}

fn revisions(app: &App) -> impl Iterator<Item = &Revision> {
    app.target().into_iter().flat_map(|target| &target.revisions)
}

impl Sought {
    pub fn new(wanted: String) -> Self {
        Self { wanted, descendant: None, heads: BTreeSet::new() }
    }

    fn is_hexadecimal(&self) -> bool {
        self.wanted.len() >= SHORTEST_ABBREVIATION && self.wanted.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    fn is(&self, revision: &str) -> bool {
        let abbreviates = || is_commit(revision) && revision.starts_with(&self.wanted.to_ascii_lowercase());
        revision == self.wanted || self.is_hexadecimal() && abbreviates()
    }

    fn is_in(&self, revision: &str) -> bool {
        self.is(revision) || self.descendant.as_deref() == Some(revision)
    }

    pub fn learn_descendant(&mut self, commit: String) {
        self.descendant = Some(commit);
    }

    pub fn is_shown_by(&self, app: &App) -> bool {
        revisions(app).any(|revision| self.is_in(&revision.value))
    }

    /// `deployed` has the revisions of each past sync, by source.
    pub fn see(&mut self, app: &App, deployed: &[Vec<String>]) {
        for (source, revision) in revisions(app).enumerate() {
            let mut past = deployed.iter().filter_map(|revisions| revisions.get(source));
            if self.is_in(&revision.value) || past.any(|past| self.is(past)) {
                self.heads.insert(revision.head);
            }
        }
    }

    pub fn is_found(&self) -> bool {
        !self.heads.is_empty()
    }

    /// What these show on the refs that hold it.
    fn on_its_refs<'a>(&self, apps: &[&'a App]) -> impl Iterator<Item = (&'a App, &'a Revision)> {
        let all = apps.iter().flat_map(|app| revisions(app).map(move |revision| (*app, revision)));
        all.filter(|(_, revision)| self.heads.contains(&revision.head))
    }

    /// Only for Applications that have read Git since it was found.
    pub fn overtaken_by(&self, apps: &[&App]) -> Option<String> {
        self.on_its_refs(apps).map(|(_, it)| &it.value).find(|value| !self.is(value)).map(ToString::to_string)
    }

    /// Without refreshes, only agreement shows that all who follow a ref have seen the same of it.
    pub fn dissenter<'a>(&self, apps: &[&'a App]) -> Option<&'a App> {
        self.heads.iter().find_map(|head| {
            let mut followers: Vec<_> = self.on_its_refs(apps).filter(|(_, it)| it.head == *head).collect();
            followers.sort_by_key(|(_, revision)| !self.is_in(&revision.value));
            let (_, agreed) = followers.first()?;
            followers.iter().find(|(_, revision)| revision.value != agreed.value).map(|(app, _)| *app)
        })
    }

    /// The wanted commit, and those that might have it in their history.
    pub fn question(&self, apps: &[&App]) -> Option<(String, Vec<String>)> {
        let commits = shown(apps).into_iter().filter(|revision| is_commit(revision)).take(MOST_CANDIDATES);
        self.is_hexadecimal().then(|| (self.wanted.clone(), commits.map(str::to_owned).collect()))
    }

    pub fn absence(&self, apps: &[&App]) -> String {
        let shown = shown(apps);
        let others = some_of(shown.iter().map(|revision| short_revisions(revision)), 3, shown.len());
        format!(
            "no Application shows the revision {}, only {others}; push it, or if a later commit has overtaken it, \
             run this in a Git checkout that has it",
            short_revisions(&self.wanted)
        )
    }
}

fn shown<'a>(apps: &[&'a App]) -> BTreeSet<&'a str> {
    apps.iter().flat_map(|app| revisions(app)).map(|revision| &*revision.value).collect()
}

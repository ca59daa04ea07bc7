//! All that a page is made from.

use std::sync::Arc;

use jiff::Timestamp;

use crate::cli::cluster::advice::Shell;
use crate::cli::cluster::dashboard::address::{self, Search};
use crate::cli::cluster::dashboard::feed::Reading;
use crate::cli::cluster::history::{Filter, Report};
use crate::cli::cluster::output::age;
use crate::cli::cluster::snapshot::{Gate, Snapshot};
use crate::model::Key;

/// Of a longer list, the rest is behind a link.
const MOST_ROWS: usize = 50;

/// What stays the same while the command runs.
pub struct Site {
    pub server: String,
    pub shell: Shell,
    /// The front page has only this one's gates.
    pub namespace: Option<String>,
    pub argocd_url: Option<String>,
    pub read_only: bool,
}

pub struct View {
    pub site: Arc<Site>,
    pub reading: Reading,
    /// The path and the query.
    pub address: String,
    pub search: Search,
}

impl View {
    pub fn snapshot(&self) -> &Snapshot {
        &self.reading.snapshot
    }

    pub fn now(&self) -> Timestamp {
        self.reading.at
    }

    pub fn age(&self, since: Option<Timestamp>) -> String {
        since.map(|since| age(since, self.now())).unwrap_or_default()
    }

    pub fn path(&self) -> &str {
        self.address.split('?').next().unwrap_or_default()
    }

    pub fn most_rows(&self) -> usize {
        if self.search.all { usize::MAX } else { MOST_ROWS }
    }

    pub fn in_argocd(&self, key: &Key) -> Option<String> {
        self.site.argocd_url.as_ref().map(|url| format!("{url}{}", address::application(key)))
    }

    /// What `history` prints, or why there is none.
    pub fn history(&self, gate: &Gate, filter: &Filter) -> Result<Report, String> {
        let (snapshot, namespace) = (self.snapshot(), &*gate.key.namespace);
        if !snapshot.rollout_scope.covers(namespace) {
            return Err(format!("you may not list WaveRollouts in {namespace}; ask for the role wavegate-view"));
        }
        let own =
            snapshot.rollouts.iter().filter(|(place, object)| place.0 == namespace && object.belongs_to(&gate.uid));
        Report::of(&gate.key, own.map(|(_, object)| (**object).clone()).collect(), filter)
    }
}

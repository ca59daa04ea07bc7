//! All that the watches have shown, and which gates each change concerns.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::channel::mpsc::UnboundedSender;
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use tokio::sync::Notify;

use super::gates::{Guarded, Head};
use super::reconcile::Run;
use super::required::Requirements;
use crate::engine::Waits;
use crate::model::{App, Catalog, Fence, GateKey, Key, Kind, Projects, Term, TermId};

/// One watch. None in place of a namespace stands for the whole cluster.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Feed {
    Objects(Kind, Option<String>),
    Gates(Option<String>),
    Projects,
    Settings,
    Fence,
}

pub struct Index {
    pub catalog: Catalog,
    pub projects: Projects,
    pub fence: Fence,
    pub requirements: Requirements,
    pub waits: HashMap<GateKey, Waits>,
    pub gates: HashMap<GateKey, Entry>,
    pub orphans: HashSet<Key>,
    /// Rung when the orphans may have changed, and when a watch of objects has moved on.
    pub orphans_changed: Arc<Notify>,
    pub advanced: Arc<Notify>,

    /// `None` sorts first, and is never stored: it opens a term's range.
    interests: BTreeSet<(Interest, Option<GateKey>)>,
    listing: HashSet<Feed>,
    has_listed: bool,
    is_stopping: bool,
    highest_versions: HashMap<Feed, u64>,
    wake: UnboundedSender<ObjectRef<Head>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    Watches(TermId),
    /// Only if one of its waves could hold the Application.
    Seeks(TermId),
}

#[derive(Default)]
pub struct Entry {
    pub uid: String,
    /// The newest that the watch has shown, until the run takes it over.
    pub news: Option<Box<Guarded>>,
    /// Only the leader has one.
    pub run: Option<Box<Run>>,
    /// When the first news came that no step has seen yet.
    pub woken_at: Option<Instant>,
    pub reconciling_since: Option<Instant>,
    interests: Box<[Interest]>,
}

impl Index {
    pub fn new(argocd_namespace: &str, wake: UnboundedSender<ObjectRef<Head>>) -> Self {
        Self {
            catalog: Catalog::new(argocd_namespace),
            projects: Projects::default(),
            fence: Fence::Present,
            requirements: Requirements::default(),
            waits: HashMap::new(),
            gates: HashMap::new(),
            orphans: HashSet::new(),
            orphans_changed: Arc::default(),
            advanced: Arc::default(),
            interests: BTreeSet::new(),
            listing: HashSet::new(),
            has_listed: false,
            is_stopping: false,
            highest_versions: HashMap::new(),
            wake,
        }
    }

    /// In the middle of a list some snapshots are new and some old, which no decision may rest on.
    pub fn is_complete(&self) -> bool {
        self.listing.is_empty() && !self.is_stopping
    }

    pub fn has_listed(&self) -> bool {
        self.has_listed
    }

    pub fn stop(&mut self) {
        self.is_stopping = true;
    }

    pub fn begin_list(&mut self, feed: &Feed) {
        self.listing.insert(feed.clone());
    }

    pub fn end_list(&mut self, feed: &Feed) {
        if self.listing.remove(feed) && self.listing.is_empty() {
            self.has_listed = true;
            self.wake_all();
        }
    }

    pub fn advance(&mut self, feed: &Feed, version: u64) {
        match self.highest_versions.get_mut(feed) {
            Some(highest) => *highest = version.max(*highest),
            None => _ = self.highest_versions.insert(feed.clone(), version),
        }
        self.advanced.notify_waiters();
    }

    /// A watch delivers in order, so it has then also shown every earlier write.
    pub fn has_reached(&self, feed: &Feed, version: u64) -> bool {
        self.highest_versions.get(feed).is_some_and(|highest| *highest >= version)
    }

    pub fn put(&mut self, app: App) {
        let key = app.key.clone();
        let old = self.catalog.get(&key);
        if old.is_some_and(|old| (old.uid, old.version) == (app.uid, app.version)) {
            return;
        }
        let is_reshaped = !old.is_some_and(|old| old.has_shape_of(&app));
        let old = self.catalog.insert(app);
        if is_reshaped {
            self.reshape(&key, old.as_deref());
        } else {
            let gates: Vec<GateKey> = self.interested(Interest::Watches(Term::Is(&key).id())).cloned().collect();
            gates.iter().for_each(|gate| self.wake(gate));
        }
    }

    pub fn remove(&mut self, key: &Key) {
        let old = self.catalog.remove(key);
        self.reshape(key, old.as_deref());
    }

    fn interested(&self, interest: Interest) -> impl Iterator<Item = &GateKey> {
        let entries = self.interests.range((interest, None)..).take_while(move |(found, _)| *found == interest);
        entries.filter_map(|(_, gate)| gate.as_ref())
    }

    /// Wakes the gates that had the object and those that may get it.
    fn reshape(&mut self, key: &Key, old: Option<&App>) {
        let new = self.catalog.get(key).map(Arc::as_ref);
        let terms = old.into_iter().chain(new).flat_map(Term::all_of).chain([Term::Is(key).id()]);
        let mut gates: BTreeSet<GateKey> =
            terms.flat_map(|term| self.interested(Interest::Watches(term))).cloned().collect();
        if let Some(app) = new {
            let could_hold = |gate: &&GateKey| {
                self.gates.get(*gate).and_then(|entry| entry.run.as_ref()).is_some_and(|run| run.state.could_hold(app))
            };
            let seekers = Term::all_of(app).flat_map(|term| self.interested(Interest::Seeks(term)));
            gates.extend(seekers.filter(could_hold).cloned());
        }
        let names_no_gate = new.and_then(|app| app.shape.gate.as_ref()).is_some_and(|it| !self.gates.contains_key(it));
        if names_no_gate || self.orphans.contains(key) {
            self.orphans_changed.notify_one();
        }
        for gate in &gates {
            self.run_of(gate).into_iter().for_each(|run| run.state.reshape());
            self.wake(gate);
        }
    }

    pub fn run_of(&mut self, gate: &GateKey) -> Option<&mut Run> {
        self.gates.get_mut(gate)?.run.as_deref_mut()
    }

    /// Takes the gate's interests from its present layout.
    pub fn note_interests(&mut self, gate: &GateKey) {
        let interests = self.run_of(gate).map(|run| {
            let watched = run.state.watched().iter().copied().map(Interest::Watches);
            watched.chain(run.state.sought().map(Interest::Seeks)).collect::<Box<[_]>>()
        });
        let Some(entry) = self.gates.get_mut(gate) else { return };
        let interests = interests.unwrap_or_default();
        if entry.interests != interests {
            entry.interests.iter().for_each(|it| _ = self.interests.remove(&(*it, Some(gate.clone()))));
            self.interests.extend(interests.iter().map(|it| (*it, Some(gate.clone()))));
            entry.interests = interests;
        }
    }

    /// A gate that was deleted and made anew starts from nothing.
    pub fn put_gate(&mut self, gate: &GateKey, news: Guarded) {
        let uid = news.uid().unwrap_or_default();
        if self.gates.get(gate).is_none_or(|entry| entry.uid != uid) {
            self.remove_gate(gate);
        }
        let entry = self.gates.entry(gate.clone()).or_default();
        (entry.uid, entry.news) = (uid, Some(Box::new(news)));
        self.wake(gate);
    }

    pub fn remove_gate(&mut self, gate: &GateKey) {
        self.drop_run(gate);
        if self.gates.remove(gate).is_some() || !self.orphans.is_empty() {
            self.orphans_changed.notify_one();
        }
    }

    pub fn drop_run(&mut self, gate: &GateKey) {
        let Some(run) = self.gates.get_mut(gate).and_then(|entry| entry.run.take()) else { return };
        self.requirements.unsubscribe(gate, &run.required);
        self.note_interests(gate);
        self.set_waits(gate, None);
    }

    /// Another replica has led since, and what we remember may be wrong.
    pub fn drop_all_runs(&mut self) {
        let gates: Vec<GateKey> = self.gates.keys().cloned().collect();
        gates.iter().for_each(|gate| self.drop_run(gate));
        self.orphans.clear();
    }

    /// Any gate that waits for another may be part of a cycle that this closes or opens.
    pub fn set_waits(&mut self, gate: &GateKey, waits: Option<Waits>) {
        if self.waits.get(gate) == waits.as_ref() {
            return;
        }
        self.waits.remove(gate);
        let others: Vec<GateKey> = self.waits.keys().cloned().collect();
        others.iter().for_each(|other| self.wake(other));
        self.waits.extend(waits.map(|waits| (gate.clone(), waits)));
    }

    pub fn wake(&mut self, gate: &GateKey) {
        if let Some(entry) = self.gates.get_mut(gate).filter(|entry| entry.woken_at.is_none()) {
            entry.woken_at = Some(Instant::now());
            let _ = self.wake.unbounded_send(ObjectRef::new(&gate.name).within(&gate.namespace));
        }
    }

    pub fn wake_all(&mut self) {
        for (gate, entry) in &mut self.gates {
            entry.woken_at = Some(Instant::now());
            let _ = self.wake.unbounded_send(ObjectRef::new(&gate.name).within(&gate.namespace));
        }
        self.orphans_changed.notify_one();
    }

    pub fn longest_reconcile(&self) -> Option<Duration> {
        self.gates.values().filter_map(|entry| entry.reconciling_since).min().map(|since| since.elapsed())
    }
}

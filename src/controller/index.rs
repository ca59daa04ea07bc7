//! All that the watches have shown, and which gates each change concerns.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::channel::mpsc::UnboundedSender;
use kube::api::ObjectMeta;
use kube::core::DeserializeGuard;
use kube::core::error_boundary::InvalidObject;
use kube::runtime::reflector::ObjectRef;
use kube::{Resource, ResourceExt};
use tokio::sync::Notify;

use super::allowance::{Allowances, Verdict};
use super::head::{Guarded, Head};
use super::required::Requirements;
use super::run::Run;
use crate::api::{is_set, keys};
use crate::engine::Waits;
use crate::engine::layout::Scope;
use crate::engine::layout::budget::{self, Size};
use crate::model::{App, Catalog, Fence, GateKey, GateOutline, Key, Kind, Projects, Term, TermId};

/// After this long, the remaining gates find out for themselves whether an Application concerns them, at their own
/// namespace's expense.
const LONGEST_SIFTING: Duration = Duration::from_millis(20);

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
    /// Rung when the orphans may have changed, and when a watch of objects has moved on.
    pub orphans_changed: Arc<Notify>,
    pub advanced: Arc<Notify>,

    /// `None` sorts first, and is never stored: it opens a term's range.
    interests: BTreeSet<(Interest, Option<Arc<GateKey>>)>,
    allowances: Allowances,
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
    generation: Option<i64>,
    /// The resourceVersion that the watch has shown last, and a digest of the status in it.
    pub version: u64,
    pub status: u64,
    /// None if the gate cannot be read.
    pub scope: Option<Scope>,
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
    pub fn new(catalog: Catalog, wake: UnboundedSender<ObjectRef<Head>>) -> Self {
        Self {
            catalog,
            projects: Projects::default(),
            fence: Fence::Present,
            requirements: Requirements::default(),
            waits: HashMap::new(),
            gates: HashMap::new(),
            orphans_changed: Arc::default(),
            advanced: Arc::default(),
            interests: BTreeSet::new(),
            allowances: Allowances::default(),
            listing: HashSet::new(),
            has_listed: false,
            is_stopping: false,
            highest_versions: HashMap::new(),
            wake,
        }
    }

    /// In the middle of a list some snapshots are new and some old, which no decision may rest on. A watch that is known
    /// to be stale begins a list.
    pub fn is_complete(&self) -> bool {
        self.listing.is_empty() && !self.is_stopping
    }

    pub fn has_listed(&self) -> bool {
        self.has_listed
    }

    /// Whether more than one namespace has gates.
    pub fn has_several_namespaces(&self) -> bool {
        self.allowances.namespace_count() > 1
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
        entries.filter_map(|(_, gate)| gate.as_deref())
    }

    /// Wakes the gates that had the object and those that may get it.
    fn reshape(&mut self, key: &Key, old: Option<&App>) {
        let new = self.catalog.get(key).map(Arc::as_ref);
        let terms = old.into_iter().chain(new).flat_map(Term::all_of).chain([Term::Is(key).id()]);
        let mut gates: BTreeSet<GateKey> =
            terms.flat_map(|term| self.interested(Interest::Watches(term))).cloned().collect();
        if let Some(app) = new {
            let deadline = Instant::now() + LONGEST_SIFTING;
            let could_hold = |gate: &&GateKey| {
                let run = self.gates.get(*gate).and_then(|entry| entry.run.as_ref());
                run.is_some_and(|run| Instant::now() > deadline || run.protocol.state.could_hold(app))
            };
            let seekers = Term::all_of(app).flat_map(|term| self.interested(Interest::Seeks(term)));
            gates.extend(seekers.filter(could_hold).cloned());
        }
        let may_refuse = |gate: &GateKey| gate.namespace != key.namespace || !self.gates.contains_key(gate);
        if new.and_then(|app| app.shape.gate.as_ref()).is_some_and(may_refuse) || self.catalog.orphans.contains(key) {
            self.orphans_changed.notify_one();
        }
        gates.iter().for_each(|gate| self.lay_out_anew(gate));
    }

    fn lay_out_anew(&mut self, gate: &GateKey) {
        self.run_of(gate).into_iter().for_each(|run| run.protocol.state.reshape());
        self.wake(gate);
    }

    pub fn run_of(&mut self, gate: &GateKey) -> Option<&mut Run> {
        self.gates.get_mut(gate)?.run.as_deref_mut()
    }

    /// Takes the gate's interests from its present layout.
    pub fn note_interests(&mut self, gate: &GateKey) {
        let interests = self.run_of(gate).map(|run| {
            let watched = run.protocol.state.watched().iter().copied().map(Interest::Watches);
            watched.chain(run.protocol.state.sought().map(Interest::Seeks)).collect::<Box<[_]>>()
        });
        let interests = interests.unwrap_or_default();
        self.set_followed(gate, interests.iter().filter(|it| matches!(it, Interest::Watches(_))).count());
        if self.catalog.members_of(gate).any(|member| member.key.namespace != gate.namespace) {
            self.orphans_changed.notify_one();
        }
        let Some(entry) = self.gates.get_mut(gate) else { return };
        if entry.interests != interests {
            let gate = Arc::new(gate.clone());
            entry.interests.iter().for_each(|it| _ = self.interests.remove(&(*it, Some(gate.clone()))));
            self.interests.extend(interests.iter().map(|it| (*it, Some(gate.clone()))));
            entry.interests = interests;
        }
    }

    /// What one gate gives up may let another of its namespace fit the budget again.
    fn set_followed(&mut self, gate: &GateKey, count: usize) {
        let before = self.catalog.set_followed(gate, count);
        let was_tight = self.catalog.followed_beside(gate) + before + budget::GATE_FOLLOWS > budget::NAMESPACE_FOLLOWS;
        if count < before && was_tight {
            // Only a gate that its layout holds watches this.
            let held = self.interested(Interest::Watches(Term::LivesIn(&gate.namespace).id()));
            let held: Vec<GateKey> = held.filter(|other| *other != gate).cloned().collect();
            held.iter().for_each(|other| self.lay_out_anew(other));
        }
    }

    /// A gate that was deleted and made anew starts from nothing.
    pub fn put_gate(&mut self, gate: &GateKey, mut news: Guarded) {
        let uid = news.uid().unwrap_or_default();
        if self.gates.get(gate).is_some_and(|entry| entry.uid != uid) {
            self.remove_gate(gate);
        }
        // A standby keeps the news for good, and the last applied configuration alone is as large as the spec.
        let metadata = news.meta_mut();
        for marks in [&mut metadata.labels, &mut metadata.annotations].into_iter().flatten() {
            marks.retain(|key, _| key.starts_with(keys::PREFIX));
        }
        let (metadata, spec) = (news.meta(), news.0.as_ref().ok().map(|gate| &gate.spec));
        let size = Size::of(&(spec, metadata));
        let created = metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();

        let entry = self.gates.entry(gate.clone()).or_default();
        (entry.uid, entry.generation) = (uid, metadata.generation);
        let spec = spec.filter(|_| size.fits(budget::GATE));
        entry.scope = spec.and_then(|spec| Scope::of(spec.application_namespaces.as_deref()).ok());
        let outline = spec.map(|spec| GateOutline {
            visible: is_set(news.labels().get(keys::VISIBLE).map(String::as_str)),
            application_namespaces: spec.application_namespaces.clone(),
        });
        entry.news = Some(Box::new(news));
        self.set_outline(gate, outline);
        let verdicts = self.allowances.put(gate, created, size);
        self.enforce(verdicts);
        if !self.catalog.orphans.is_empty() {
            self.orphans_changed.notify_one();
        }
        self.wake(gate);
    }

    fn set_outline(&mut self, gate: &GateKey, outline: Option<GateOutline>) {
        if self.catalog.gates.remove(gate) != outline {
            self.wake_those_that_name(gate);
        }
        self.catalog.gates.extend(outline.map(|outline| (gate.clone(), outline)));
    }

    /// Returns those from before. A gate that waits for another's members does not wait for that one's orphans.
    pub fn set_orphans(&mut self, orphans: HashSet<Key>) -> HashSet<Key> {
        let changed = self.catalog.orphans.symmetric_difference(&orphans);
        let gates: BTreeSet<GateKey> = changed.filter_map(|key| self.catalog.get(key)?.shape.gate.clone()).collect();
        gates.iter().for_each(|gate| self.wake_those_that_name(gate));
        std::mem::replace(&mut self.catalog.orphans, orphans)
    }

    fn wake_those_that_name(&mut self, gate: &GateKey) {
        let others: Vec<GateKey> = self.interested(Interest::Watches(Term::Gate(gate).id())).cloned().collect();
        others.iter().for_each(|other| self.lay_out_anew(other));
    }

    /// Wakes the gate only if its status is someone else's, so that our own writes wake nothing.
    pub fn see_status(&mut self, gate: &GateKey, version: u64, status: u64) {
        let Some(entry) = self.gates.get_mut(gate) else { return };
        (entry.version, entry.status) = (version, status);
        if entry.run.as_mut().is_some_and(|run| run.protocol.see_gate(version, status)) {
            self.wake(gate);
        }
    }

    /// Nothing is kept of a refused gate, which is reported as one that cannot be read. Once it fits, it is read afresh.
    fn enforce(&mut self, verdicts: Vec<Verdict>) {
        for (gate, refusal) in verdicts {
            self.drop_run(&gate);
            let Some(entry) = self.gates.get_mut(&gate) else { continue };
            let metadata = ObjectMeta { generation: entry.generation, ..ObjectMeta::default() };
            entry.scope.take_if(|_| refusal.is_some());
            entry.news = refusal.map(|error| Box::new(DeserializeGuard(Err(InvalidObject { error, metadata }))));
            self.wake(&gate);
        }
    }

    pub fn remove_gate(&mut self, gate: &GateKey) {
        self.drop_run(gate);
        self.set_outline(gate, None);
        let verdicts = self.allowances.remove(gate);
        self.enforce(verdicts);
        if self.gates.remove(gate).is_some() || !self.catalog.orphans.is_empty() {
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
        self.catalog.orphans.clear();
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

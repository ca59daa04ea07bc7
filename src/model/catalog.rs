//! Every Application and ApplicationSet that is known, indexed so that a gate finds its own without a pass over all.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use super::{App, GateKey, Key, Kind, Text};

/// Something that is true of an object, by which to find it, or the gates that care about it.
#[derive(Hash)]
pub enum Term<'a> {
    Is(&'a Key),
    MemberOf(&'a GateKey),
    /// Of a gate, and not of an object.
    Gate(&'a GateKey),
    Lists(&'a Key),
    LivesIn(&'a str),
    Visible,
    BoundFor(&'a str),
    Label(&'a str, &'a str),
}

/// A hash of a [`Term`]. Two terms may share one, so what it finds are only candidates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermId(u64);

impl Term<'_> {
    pub fn id(&self) -> TermId {
        TermId(BuildHasherDefault::<DefaultHasher>::default().hash_one(self))
    }

    /// All that is true of the object, but for [`Term::Is`].
    pub fn all_of(app: &App) -> impl Iterator<Item = TermId> {
        let shape = &app.shape;
        let place = [Term::LivesIn(&app.key.namespace), Term::BoundFor(shape.destination.namespace_or_scope())];
        let labels = shape.labels.iter().map(|(key, value)| Term::Label(key, value));
        // A set's children name it, so nobody looks for a set by what it lists.
        let listed = shape.children.iter().filter(|_| app.key.kind == Kind::Application);
        (place.into_iter().chain(labels))
            .chain(shape.gate.iter().map(Term::MemberOf))
            .chain(shape.visible.then_some(Term::Visible))
            .chain(listed.map(|child| Term::Lists(&child.key)))
            .map(|term| term.id())
    }
}

/// What a gate's waves need to know of another that they name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GateOutline {
    pub visible: bool,
    pub application_namespaces: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct Catalog {
    pub gates: HashMap<GateKey, GateOutline>,
    /// The Applications whose label names no gate that takes them.
    pub orphans: HashSet<Key>,
    /// Applications here go by their bare name in tracking marks.
    pub argocd_namespace: Text,
    /// A gate that gives no `applicationNamespaces` sees no other namespace.
    pub own_namespace_only: bool,
    apps: HashMap<Key, Arc<App>>,
    /// `None` sorts first, and is never stored: it opens a term's range.
    by_term: BTreeSet<(TermId, Option<Key>)>,
    /// How many objects each gate follows, and the gates of each namespace together.
    followed: (HashMap<GateKey, usize>, HashMap<Text, usize>),
}

impl Catalog {
    pub fn new(argocd_namespace: &str) -> Self {
        let (gates, orphans, apps, by_term, followed) = Default::default();
        let argocd_namespace = argocd_namespace.into();
        Self { gates, orphans, argocd_namespace, own_namespace_only: false, apps, by_term, followed }
    }

    /// How many objects the other gates of its namespace follow.
    pub fn followed_beside(&self, gate: &GateKey) -> usize {
        let (gates, namespaces) = &self.followed;
        namespaces.get(&gate.namespace).unwrap_or(&0) - gates.get(gate).unwrap_or(&0)
    }

    /// Returns the count that it replaces.
    pub fn set_followed(&mut self, gate: &GateKey, count: usize) -> usize {
        let total = self.followed_beside(gate) + count;
        let (gates, namespaces) = &mut self.followed;
        match total {
            0 => namespaces.remove(&gate.namespace),
            _ => namespaces.insert(gate.namespace.clone(), total),
        };
        if count == 0 { gates.remove(gate) } else { gates.insert(gate.clone(), count) }.unwrap_or(0)
    }

    pub fn get(&self, key: &Key) -> Option<&Arc<App>> {
        self.apps.get(key)
    }

    /// In no particular order.
    pub fn all(&self) -> impl Iterator<Item = &Arc<App>> {
        self.apps.values()
    }

    /// Sorted by key.
    pub fn candidates(&self, term: TermId) -> impl Iterator<Item = &Arc<App>> {
        let entries = self.by_term.range((term, None)..).take_while(move |(found, _)| *found == term);
        entries.filter_map(|(_, key)| self.apps.get(key.as_ref()?))
    }

    pub fn members_of(&self, gate: &GateKey) -> impl Iterator<Item = &Arc<App>> {
        self.candidates(Term::MemberOf(gate).id()).filter(move |app| app.is_member_of(gate))
    }

    /// Returns the snapshot that it replaces.
    pub fn insert(&mut self, mut app: App) -> Option<Arc<App>> {
        let old = self.apps.get(&app.key).cloned();
        if let Some(old) = &old {
            app.key = old.key.clone();
        }
        if !old.as_ref().is_some_and(|old| old.has_shape_of(&app)) {
            self.remove(&app.key);
            self.by_term.extend(Term::all_of(&app).map(|term| (term, Some(app.key.clone()))));
        }
        self.apps.insert(app.key.clone(), Arc::new(app));
        old
    }

    pub fn remove(&mut self, key: &Key) -> Option<Arc<App>> {
        let old = self.apps.remove(key)?;
        for term in Term::all_of(&old) {
            self.by_term.remove(&(term, Some(old.key.clone())));
        }
        Some(old)
    }
}

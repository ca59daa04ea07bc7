//! Who owns whom. An owner counts only where both sides say so.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::parts::Owner;
use super::sight::Sight;
use crate::model::{App, Catalog, ChildState, Key, Kind, Term, TermId};

/// No real repository nests deeper, and the limit keeps every walk up a family short.
const DEEPEST: usize = 32;
/// A label value has 63 characters at most, and Argo CD also trims the signs that cannot end one.
const SHORTEST_CUT_LABEL: usize = 56;

/// The objects that a gate knows of, each with its owner.
pub struct Family<'a> {
    pub sight: &'a Sight<'a>,
    catalog: &'a Catalog,
    positions: HashMap<Key, usize>,
    pub apps: Vec<&'a Arc<App>>,
    pub owners: Vec<Owner>,
    /// Roots that are their own child, directly or through others.
    pub self_managing: BTreeSet<usize>,
    /// What to watch in order to see an owner appear.
    pub terms: BTreeSet<TermId>,
}

impl<'a> Family<'a> {
    pub fn new(sight: &'a Sight<'a>) -> Self {
        let (apps, owners, self_managing, terms) = Default::default();
        Self { sight, catalog: sight.catalog, positions: HashMap::new(), apps, owners, self_managing, terms }
    }

    pub fn position(&self, key: &Key) -> Option<usize> {
        self.positions.get(key).copied()
    }

    pub fn add(&mut self, app: &'a Arc<App>) -> usize {
        *self.positions.entry(app.key.clone()).or_insert_with(|| {
            self.apps.push(app);
            self.owners.push(Owner::None);
            self.apps.len() - 1
        })
    }

    /// Nearest first.
    pub fn ancestors(&self, of: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.owners[of].entry(), |entry| self.owners[*entry].entry())
    }

    /// Adds the owners of all from `first` on, and theirs. With `visible_only`, only those that the gate may see.
    pub fn climb(&mut self, first: usize, visible_only: bool) {
        let mut generation = first..self.apps.len();
        for _ in 0..DEEPEST {
            for child in generation.clone() {
                self.owners[child] = self.owner_of(child, visible_only);
            }
            generation = generation.end..self.apps.len();
        }
    }

    fn owner_of(&mut self, child: usize, visible_only: bool) -> Owner {
        let app = self.apps[child];
        let found = match &app.shape.claim.set {
            Some((name, uid)) => {
                let key = Key::new(Kind::ApplicationSet, app.key.namespace.clone(), name);
                self.terms.insert(Term::Is(&key).id());
                let vouches = |set: &App| {
                    self.sight.sees(set) || set.shape.children_incomplete || set.shape.child(&app.key).is_some()
                };
                match self.catalog.get(&key).filter(|set| set.uid == *uid && vouches(set)) {
                    Some(set) => Some((set, true)),
                    None if visible_only && app.key.namespace != self.sight.rules.gate.namespace => None,
                    None => return Owner::Lost(name.clone()),
                }
            }
            None => self.parent_of(app),
        };
        let Some((owner, proven)) = found.filter(|(owner, _)| !visible_only || self.sight.sees(owner)) else {
            return Owner::None;
        };
        let entry = self.add(owner);
        if entry == child || self.ancestors(entry).take(DEEPEST).any(|ancestor| ancestor == child) {
            self.self_managing.insert(child);
            return Owner::None;
        }
        match self.ancestors(entry).nth(DEEPEST) {
            Some(_) => Owner::None,
            None if proven => Owner::Proven(entry),
            None => Owner::Unproven(entry),
        }
    }

    /// The parent, and whether it vouches for the child.
    fn parent_of(&mut self, app: &App) -> Option<(&'a Arc<App>, bool)> {
        let claim = &app.shape.claim;
        if claim.annotation.is_none() && claim.label.is_none() {
            return None;
        }
        let lists = Term::Lists(&app.key).id();
        self.terms.insert(lists);
        for parent in
            self.catalog.candidates(lists).filter(|parent| is_claimed_by(parent, app, &self.catalog.argocd_namespace))
        {
            // A forged claim makes Argo CD list the forger too, but only ever as a leftover.
            match (parent.shape.child(&app.key).map(|child| child.state), self.sight.sees(parent)) {
                (Some(ChildState::Applied | ChildState::Unapplied), _) | (Some(_), true) => {
                    return Some((parent, true));
                }
                (Some(ChildState::Unknown), false) => return Some((parent, false)),
                (Some(ChildState::Leftover), false) | (None, _) => {}
            }
        }

        // A parent that was just replaced has lost its status, but is about to list its children again.
        let instance = claim.annotation.as_ref().or(claim.label.as_ref())?;
        let key = match instance.split_once('_') {
            Some((namespace, name)) => Key::application(namespace, name),
            None => Key::application(self.catalog.argocd_namespace.clone(), instance),
        };
        self.terms.insert(Term::Is(&key).id());
        let parent = self.catalog.get(&key)?;
        (parent.shape.children_incomplete && self.sight.sees(parent)).then_some((parent, true))
    }
}

pub fn is_claimed_by(parent: &App, child: &App, argocd_namespace: &str) -> bool {
    let claim = &child.shape.claim;
    let qualified = format!("{}_{}", parent.key.namespace, parent.key.name);
    // Anywhere else, a stranger could take the parent's name and list the child.
    let has_bare_name = *parent.key.namespace == *argocd_namespace || parent.key.namespace == child.key.namespace;
    has_bare_name.then_some(&*parent.key.name).into_iter().chain([&*qualified]).any(|instance| {
        let is_cut = |label: &str| label.len() >= SHORTEST_CUT_LABEL && instance.starts_with(label);
        claim.annotation.as_deref() == Some(instance)
            || claim.label.as_deref().is_some_and(|label| label == instance || is_cut(label))
    })
}

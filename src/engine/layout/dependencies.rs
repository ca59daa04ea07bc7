//! Finds the Applications that the members' `depends-on` annotations mean.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::budget;
use super::family::Family;
use super::references::Reference;
use crate::api::Reason;
use crate::model::{App, Key, Kind, Term};

/// A search for the nearest name passes over the whole gate.
const SUGGESTIONS: usize = 5;

/// What one member names.
#[derive(Debug, Default, PartialEq)]
pub struct Named {
    /// Entries.
    pub applications: Vec<usize>,
    /// Indices into [`Dependencies::globs`].
    pub globs: Vec<usize>,
}

/// The edges that annotations add. Members that give the same glob share its matches, so that a thousand of each take
/// two thousand edges and not a million.
#[derive(Debug, Default, PartialEq)]
pub struct Dependencies {
    /// By the entry of each member that names anything.
    pub named: BTreeMap<usize, Named>,
    /// Each glob, with the entries that it matches.
    pub globs: Vec<(Reference, Vec<usize>)>,
}

/// A member, and what is wrong with its annotation.
pub type Mistake = (usize, Reason, String);

pub struct Resolver<'a, 'b> {
    family: &'b mut Family<'a>,
    /// The wave of each Application that has one so far.
    waves: &'b [Option<usize>],
    members: usize,
    pub found: Dependencies,
    pub mistakes: Vec<Mistake>,
    pub warnings: Vec<Mistake>,
    edges: usize,
    suggestions: usize,
    globs: BTreeMap<Reference, Result<usize, String>>,
    /// What the gate may see, sorted by name: in each namespace, and under None in all.
    candidates: BTreeMap<Option<String>, Vec<&'a Arc<App>>>,
}

impl<'a, 'b> Resolver<'a, 'b> {
    /// Adds to the family what it lacks. Fails if the gate has too many edges.
    pub fn run(family: &'b mut Family<'a>, members: usize, waves: &'b [Option<usize>]) -> Result<Self, String> {
        let (found, mistakes, warnings, globs, candidates) = Default::default();
        let mut resolver =
            Self { family, waves, members, found, mistakes, warnings, edges: 0, suggestions: 0, globs, candidates };
        for member in (0..members).filter(|member| waves[*member].is_some()) {
            let app = resolver.family.apps[member];
            let Some(annotation) = &app.shape.depends_on else { continue };
            match Reference::all_in(annotation, &app.key.namespace) {
                Ok(references) => references.into_iter().for_each(|reference| resolver.resolve(member, reference)),
                Err(fault) => resolver.refuse(member, Reason::InvalidDependency, &fault),
            }
            if resolver.edges > budget::EDGES {
                return Err(format!("its members' depends-on take it past a gate's budget of {} edges", budget::EDGES));
            }
        }
        Ok(resolver)
    }

    /// One mistake for each member is enough to hold it.
    fn refuse(&mut self, member: usize, reason: Reason, what: &str) {
        self.found.named.entry(member).or_default();
        if self.mistakes.last().is_none_or(|(last, ..)| *last != member) {
            self.mistakes.push((member, reason, format!("it is held: {what}")));
        }
    }

    fn resolve(&mut self, member: usize, reference: Reference) {
        self.edges += 1;
        match reference.key() {
            _ if self.edges > budget::EDGES => {}
            Some(key) => self.resolve_name(member, &reference, &key),
            None => self.resolve_glob(member, reference),
        }
    }

    fn resolve_name(&mut self, member: usize, reference: &Reference, key: &Key) {
        let own = &self.family.apps[member].key;
        let written = reference.written_in(&own.namespace);
        let known = self.family.position(key);
        if known == Some(member) {
            let what = format!("it depends on itself: {written} → {written}; take that name out");
            return self.refuse(member, Reason::Cycle, &what);
        } else if known.is_some_and(|known| self.family.ancestors(member).any(|ancestor| ancestor == known)) {
            // A member waits for its owners' delivery anyway, and their health may be waiting for its own.
            return;
        } else if known.is_some_and(|known| known < self.members && self.waves[known].is_none()) {
            return self.refuse(
                member,
                Reason::NoApplication,
                &format!("it depends on {written}, which is in no wave"),
            );
        }
        self.family.terms.insert(Term::Is(key).id());
        match self.family.sight.catalog.get(key).filter(|app| self.may_name(app)) {
            Some(app) => {
                let entry = self.family.add(app);
                self.found.named.entry(member).or_default().applications.push(entry);
            }
            None => {
                let advice = match self.nearest(member, reference) {
                    Some(nearest) => format!("the nearest name is {nearest}"),
                    None => "create it, or correct the name".to_owned(),
                };
                let what = format!("it depends on {written:?}, and the gate sees no such Application; {advice}");
                self.refuse(member, Reason::NoApplication, &what);
            }
        }
    }

    fn may_name(&self, app: &App) -> bool {
        let is_placed = |entry: usize| self.waves.get(entry).is_some_and(Option::is_some);
        let sight = self.family.sight;
        self.family.position(&app.key).is_some_and(is_placed) || !app.is_member_of(&sight.rules.gate) && sight.sees(app)
    }

    fn resolve_glob(&mut self, member: usize, reference: Reference) {
        if !self.globs.contains_key(&reference) {
            let index = self.matches(&reference).map(|matches| {
                self.edges += matches.len();
                self.found.globs.push((reference.clone(), matches));
                self.found.globs.len() - 1
            });
            self.globs.insert(reference.clone(), index);
        }
        match self.globs[&reference].clone() {
            Err(fault) => self.refuse(member, Reason::InvalidDependency, &fault),
            Ok(glob) => {
                self.found.named.entry(member).or_default().globs.push(glob);
                if self.found.globs[glob].1.iter().all(|entry| *entry == member) {
                    let written = reference.written_in(&self.family.apps[member].key.namespace);
                    let nearest = self.nearest(member, &reference).map(|it| format!("; the nearest name is {it}"));
                    let what = format!("the glob {written:?} that it depends on matches no Application");
                    self.warnings.push((member, Reason::NoApplication, what + &nearest.unwrap_or_default()));
                }
            }
        }
    }

    fn matches(&mut self, reference: &Reference) -> Result<Vec<usize>, String> {
        let ((namespaces, names), prefix) = (reference.patterns()?, reference.prefix());
        let effort = &self.family.sight.effort;
        let candidates = self.candidates_in(reference.literal_namespace());
        let first = candidates.partition_point(|app| *app.key.name < *prefix);
        let alike = candidates[first..].iter().take_while(|app| app.key.name.starts_with(prefix) && !effort.is_spent());
        let matched: Vec<&'a Arc<App>> = alike
            .filter(|app| names.matches(&app.key.name, effort) && namespaces.matches(&app.key.namespace, effort))
            .copied()
            .collect();
        Ok(matched.into_iter().map(|app| self.family.add(app)).collect())
    }

    /// Leaves out the owners that are in no wave, and what a stranger has put there without Argo CD's consent.
    fn candidates_in(&mut self, namespace: Option<&str>) -> &[&'a Arc<App>] {
        let (place, sight) = (namespace.map(str::to_owned), self.family.sight);
        if !self.candidates.contains_key(&place) {
            let gate = &sight.rules.gate;
            let terms = match namespace.filter(|namespace| **namespace == *gate.namespace) {
                Some(own) => vec![Term::LivesIn(own).id()],
                None => vec![Term::LivesIn(&gate.namespace).id(), Term::Visible.id(), Term::MemberOf(gate).id()],
            };
            let is_mere_owner =
                |app: &App| self.family.position(&app.key).is_some_and(|it| self.waves.get(it) == Some(&None));
            let mut apps: Vec<&'a Arc<App>> = (terms.iter().flat_map(|term| sight.catalog.candidates(*term)))
                .take_while(|_| sight.effort.spend(1))
                .filter(|app| app.key.kind == Kind::Application && namespace.is_none_or(|it| *it == *app.key.namespace))
                .filter(|app| self.may_name(app) && !sight.disregards(app) && !is_mere_owner(app))
                .collect();
            apps.sort_unstable_by_key(|app| (&app.key.name, &app.key.namespace));
            apps.dedup_by_key(|app| &app.key);
            self.family.terms.extend(terms);
            self.candidates.insert(place.clone(), apps);
        }
        &self.candidates[&place]
    }

    /// As the member would have to write it.
    fn nearest(&mut self, member: usize, wanted: &Reference) -> Option<String> {
        self.suggestions += 1;
        if self.suggestions > SUGGESTIONS || wanted.name.len() > 253 {
            return None;
        }
        let own = &self.family.apps[member].key;
        let rank = |key: &Key| (strsim::osa_distance(&key.name, &wanted.name), *key.namespace != *wanted.namespace);
        let keys = self.candidates_in(None).iter().map(|app| &app.key).filter(|key| *key != own);
        let plausible = keys.filter(|key| key.name.len().abs_diff(wanted.name.len()) <= 8);
        let (_, key) = plausible.map(|key| (rank(key), key)).filter(|(it, key)| it.0 * 2 <= key.name.len()).min()?;
        Some(if key.namespace == own.namespace { key.name.to_string() } else { key.to_string() })
    }
}

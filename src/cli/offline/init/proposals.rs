//! The `depends-on` edges that the manifests call for, and that the waves do not give.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::draft::Drafts;
use crate::engine::layout::Reference;
use crate::lint::{self, Need};
use crate::manifests::{Application, Relation, Repository};
use crate::model::Key;

#[derive(Default)]
pub struct Proposals<'a> {
    pub edges: Vec<Need<'a>>,
    /// What an edge cannot mend, since it would close a cycle.
    pub conflicts: Vec<Need<'a>>,
}

impl<'a> Proposals<'a> {
    pub fn of(drafts: &Drafts, repository: &'a Repository) -> Self {
        let numbered = drafts.gates.iter().enumerate();
        let gates: HashMap<usize, usize> =
            numbered.flat_map(|(number, gate)| gate.members().map(move |(_, member)| (member.index, number))).collect();
        let gate = |application: &Application| {
            gates.get(&application.object).or_else(|| gates.get(&repository.object(application.object).set?)).copied()
        };
        // Between two gates edges may run one way only, since each gate's waves join all its members.
        let (mut members, mut between_gates) = (Edges::<&Key>::default(), Edges::<usize>::default());
        for user in &repository.applications {
            let named = Reference::all_in(user.depends_on.as_deref().unwrap_or_default(), &user.key.namespace);
            for provider in named.iter().flatten().filter_map(|reference| repository.find(&reference.key()?)) {
                members.add(&user.key, &provider.key);
                gate(user).zip(gate(provider)).into_iter().for_each(|(from, to)| between_gates.add(from, to));
            }
        }
        let mut proposals = Self::default();
        for need in lint::needs(repository) {
            let (user, provider) = (need.user, need.provider);
            let is_above = |a: &Application, b: &Application| repository.ancestors(b).any(|it| it.object == a.object);
            let Some((from, to)) = gate(user).zip(gate(provider)) else { continue };
            let relation = repository.compare(provider, user).map(|order| order.relation);
            let is_ordered =
                (from == to && relation == Some(Relation::Before)) || members.leads(&user.key, &provider.key);
            if is_ordered || is_above(provider, user) {
                continue;
            }
            let is_reversed =
                if from == to { relation == Some(Relation::After) } else { between_gates.leads(to, from) };
            if is_reversed || is_above(user, provider) || members.leads(&provider.key, &user.key) {
                proposals.conflicts.push(need);
            } else {
                members.add(&user.key, &provider.key);
                between_gates.add(from, to);
                proposals.edges.push(need);
            }
        }
        proposals
    }
}

struct Edges<Node>(HashMap<Node, HashSet<Node>>);

impl<Node> Default for Edges<Node> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<Node: Copy + Eq + Hash> Edges<Node> {
    fn add(&mut self, from: Node, to: Node) {
        self.0.entry(from).or_default().insert(to);
    }

    fn leads(&self, from: Node, to: Node) -> bool {
        let (mut pending, mut seen) = (vec![from], HashSet::new());
        while let Some(node) = pending.pop().filter(|_| !seen.contains(&to)) {
            pending.extend(self.0.get(&node).into_iter().flatten().filter(|next| seen.insert(**next)));
        }
        seen.contains(&to)
    }
}

//! Trying the gates out: the input is checked as it will be once every step has been followed.

use std::collections::HashMap;

use super::draft::{Drafts, SET_LABEL};
use crate::api::keys;
use crate::cli::offline::findings;
use crate::lint::{self, Finding, Rule, Severity};
use crate::manifests::{Node, Object, Options, Repository};

const MOST_SHOWN: usize = 20;

/// By object: a patch of its labels. That of a set is for its Applications.
pub struct Changes(HashMap<usize, Node>);

impl Changes {
    pub fn of(drafts: &Drafts) -> Self {
        let unlabelled = || Node::map([(keys::GATE, Node::NULL)]);
        let mut labels: HashMap<_, _> = drafts.aside.iter().map(|(it, _)| (it.object, unlabelled())).collect();
        for gate in &drafts.gates {
            for (_, member) in gate.members() {
                let set = member.is_set().then(|| (SET_LABEL, member.object.name()));
                let added = [(keys::GATE, &*gate.key.name), (keys::GATE_NAMESPACE, &*gate.key.namespace)];
                let added = added.into_iter().chain(set).map(|(key, value)| (key, Node::string(value)));
                labels.insert(member.index, Node::map(added));
            }
        }
        Self(labels)
    }

    /// What `lint` would then say of the gates and their members.
    pub fn faults(&self, repository: Repository, options: &Options, gates: String) -> Vec<String> {
        let edit =
            |objects: &mut [Object]| objects.iter_mut().enumerate().for_each(|(index, it)| self.apply(index, it));
        let repository = repository.amended(options, edit, "<gate>", gates);
        let is_fault = |finding: &Finding| match finding.rule {
            // It is about the members of other gates.
            Rule::GateLabel => false,
            // These hold a member whatever else the input lacks.
            Rule::GateMember | Rule::GateCycle | Rule::GateInvalid => true,
            _ => finding.severity == Severity::Error,
        };
        let faults = lint::check_gates(&repository).into_iter().filter(is_fault).take(MOST_SHOWN);
        faults.map(|finding| findings::sentence(&finding, &repository)).collect()
    }

    fn apply(&self, index: usize, object: &mut Object) {
        // The input's own gates are no part of the trial.
        object.is_patch |= object.is_gate();
        let Some(labels) = self.0.get(&index).or(object.set.and_then(|set| self.0.get(&set))) else { return };
        let patch = match object.is_application_set() {
            true => Node::map([("spec", Node::map([("strategy", Node::NULL)]))]),
            false => Node::map([("metadata", Node::map([("labels", labels.clone())]))]),
        };
        object.node = object.node.patched(&patch.placed(object.node["metadata"].at));
    }
}

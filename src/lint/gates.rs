//! `gate-invalid`, `gate-member`, `gate-label` and `gate-name`.

use std::collections::HashSet;

use super::dependencies::is_about_depends_on;
use super::hints::Hints;
use super::schema::Schema;
use super::{Report, Rule, Severity};
use crate::api::{Reason, is_set, keys};
use crate::engine::layout::{Missing, Problem};
use crate::manifests::{Application, Gap, Gate, Node, Object, Place, Repository, SYNC_WAVE, is_placeholder};
use crate::model::GateKey;

pub fn check(repository: &Repository, report: &mut Report) {
    let refused = check_schemas(repository, report);
    check_accepted(repository, &refused, report);
}

/// What the controller makes of the gates, but for those whose objects are `refused`.
pub fn check_accepted(repository: &Repository, refused: &HashSet<usize>, report: &mut Report) {
    let mut gates = Gates { repository, report, is_complete: repository.is_complete(), hints: Hints::default() };
    for gate in &repository.gates {
        if let Some(object) = gate.object.filter(|object| !refused.contains(object)) {
            let object = repository.object(object);
            let problems = gate.layout.problems.iter().filter(|problem| !is_about_depends_on(problem));
            problems.for_each(|problem| gates.problem(gate, object, problem));
            gates.names(gate, object);
        }
    }
    repository.applications.iter().for_each(|application| gates.label(application));
}

/// Returns the objects of the gates that the API server would refuse.
pub fn check_schemas(repository: &Repository, report: &mut Report) -> HashSet<usize> {
    let (mut schema, mut refused) = (None, HashSet::new());
    let objects = repository.manifests.objects.iter().enumerate();
    for (index, gate) in objects.filter(|(_, object)| object.is_gate() && !object.is_patch) {
        for refusal in schema.get_or_insert_with(Schema::new).check(&gate.node) {
            let place = Place { at: refusal.at, ..gate.place() };
            let class = (Rule::GateInvalid, Severity::error_if(!refusal.is_pending));
            report.add(class, gate, place, format!("{gate} would be refused: {}", refusal.message), refusal.fix);
            refused.insert(index);
        }
    }
    refused
}

struct Gates<'a, 'b> {
    repository: &'a Repository,
    report: &'a mut Report<'b>,
    is_complete: bool,
    hints: Hints,
}

impl Gates<'_, '_> {
    fn problem(&mut self, gate: &Gate, object: &Object, problem: &Problem) {
        let (fault, fix) = problem.message.rsplit_once("; ").unwrap_or((&problem.message, "correct the gate"));
        let Some(member) = problem.application.as_ref().and_then(|key| self.repository.find(key)) else {
            let place = wave_node(object, problem.wave).map_or(object.place(), |wave| object.place_of(wave));
            let message = format!("{object} would stall: {fault}");
            return self.report.add((Rule::GateInvalid, Severity::Error), object, place, message, fix);
        };
        // wave-number reports the annotation, and knows a placeholder from a mistake.
        let manifest = self.repository.object(member.object);
        if problem.reason == Reason::InvalidSyncWave
            && (manifest.set.is_none() || is_placeholder(manifest.annotations()[SYNC_WAVE].text()))
        {
            return;
        }
        let is_certain = self.repository.is_exact(member)
            && !is_placeholder(&member.destination)
            && !is_placeholder(&member.key.name);
        let place = manifest.place_of(&manifest.labels()[keys::GATE]);
        let message = format!("{manifest} is a member of gate {}, but {fault}", gate.key.name);
        self.report.add((Rule::GateMember, Severity::error_if(is_certain)), manifest, place, message, fix);
    }

    fn names(&mut self, gate: &Gate, object: &Object) {
        if self.repository.applications.is_empty() && !gate.spec.waves.is_empty() {
            let message =
                format!("the input has no Applications, so the waves of {object} are not checked against any");
            let fix = "give the Applications' files too";
            return self.report.add((Rule::GateName, Severity::Note), object, object.place(), message, fix);
        }
        for (index, wave) in gate.layout.waves.iter().enumerate() {
            let Some(node) = wave_node(object, Some(index)) else { continue };
            for missing in &wave.missing {
                let (at, what, is_certain, fix) = self.explain(gate, node, missing);
                if self.repository.may_fill(missing).is_some_and(Gap::is_of_a_set) && !is_certain {
                    let message =
                        format!("wave {} {what}, but an ApplicationSet that is not expanded may fill it", wave.name);
                    let fix = "see what the set's own finding says";
                    self.report.add((Rule::GateName, Severity::Note), object, object.place_of(at), message, fix);
                    continue;
                }
                let held = if gate.layout.waves.iter().any(|upper| upper.after.contains(&index)) {
                    "holds the waves above it"
                } else {
                    "keeps the gate from being Ready"
                };
                let message = format!("wave {} {what}, which {held}", wave.name);
                self.report.add(
                    (Rule::GateName, Severity::error_if(is_certain)),
                    object,
                    object.place_of(at),
                    message,
                    fix,
                );
            }
        }
    }

    fn explain<'n>(&mut self, gate: &Gate, wave: &'n Node, missing: &Missing) -> (&'n Node, String, bool, String) {
        let applications = &self.repository.applications;
        let entry = |field, text: &str| wave[field].items().iter().find(|item| item.text() == text).unwrap_or(wave);
        let otherwise = "correct it, or set optional: true on the wave";
        let hint = |near: Option<&str>| near.map_or(otherwise.to_owned(), |near| format!("did you mean {near}?"));
        match missing {
            Missing::Gate(other) => {
                let is_neighbour = other.namespace == gate.key.namespace;
                let written = if is_neighbour { other.name.to_string() } else { other.to_string() };
                let (what, is_certain, fix) = self.explain_gate(gate, other);
                (entry("gates", &written), what, is_certain, fix)
            }
            Missing::Name(name) => {
                let at = entry("applications", name);
                if let Some(hidden) = applications.iter().find(|application| application.key.is_called(name)) {
                    let what = format!("names {name}, but the gate does not see {} by that name", hidden.key);
                    let fix = format!(
                        "label it as a member, or label it {}: \"true\" and write {}",
                        keys::VISIBLE,
                        hidden.key
                    );
                    return (at, what, false, fix);
                }
                let (namespace, bare) = name.split_once('/').unwrap_or((&gate.key.namespace, name));
                let near = self.hints.nearest(bare, applications.iter().map(|application| &*application.key.name));
                // Another namespace's Applications are usually in another team's repository.
                let is_certain = self.repository.may_have(bare).is_none()
                    && *namespace == *gate.key.namespace
                    && !is_placeholder(name);
                (at, format!("names {name}, and the input has no such Application"), is_certain, hint(near))
            }
            Missing::Namespace(name) => {
                let near = self.hints.nearest(name, applications.iter().map(|application| &*application.destination));
                let what = format!("lists the namespace {name}, and matches no Application bound for it");
                (entry("namespaces", name), what, self.is_complete && !is_placeholder(name), hint(near))
            }
            Missing::Anything => (wave, "matches no Application".to_owned(), self.is_complete, hint(None)),
        }
    }

    /// A gate and its members are often in another team's repository.
    fn explain_gate(&mut self, gate: &Gate, wanted: &GateKey) -> (String, bool, String) {
        let gates = &self.repository.gates;
        let Some(object) = gates.iter().find(|other| other.key == *wanted).and_then(|other| other.object) else {
            let others = || gates.iter().map(|other| &other.key).filter(|other| **other != gate.key);
            let neighbours = others().filter(|other| other.namespace == wanted.namespace).map(|other| &*other.name);
            let near =
                self.hints.nearest(&wanted.name, neighbours).map(|near| GateKey::new(wanted.namespace.clone(), near));
            let fix = match near.or_else(|| others().find(|other| other.name == wanted.name).cloned()) {
                Some(near) => format!("did you mean {near}?"),
                None => "correct it, or give that gate's files too".to_owned(),
            };
            return (format!("names the gate {wanted}, and the input has no such gate"), false, fix);
        };
        let is_visible = is_set(self.repository.object(object).labels()[keys::VISIBLE].as_str());
        if is_visible || wanted.namespace == gate.key.namespace {
            let fix = "give the files of its members too, or set optional: true on the wave".to_owned();
            (format!("names the gate {wanted}, and the input has no member of it"), false, fix)
        } else {
            let fix = format!("label that gate {}: \"true\"", keys::VISIBLE);
            (format!("names the gate {wanted}, and may not see it from another namespace"), true, fix)
        }
    }

    fn label(&mut self, application: &Application) {
        let (object, gates) = (self.repository.object(application.object), &self.repository.gates);
        let Some(wanted) = &application.label else { return };
        let label = &object.labels()[keys::GATE];
        let place = object.place_of(label);
        if label.as_str().is_none() && !label.is_null() {
            let message = format!("the gate label of {object} is {}, and a label must be a string", label.sort());
            return self.report.add((Rule::GateLabel, Severity::Error), object, place, message, "put it in quotes");
        }
        if application.gate.is_some() || is_placeholder(&wanted.name) {
            return;
        }
        let namesake = gates.iter().find(|gate| gate.key.name == wanted.name);
        let neighbours = || gates.iter().filter(|gate| gate.key.namespace == wanted.namespace);
        let fix = match (namesake, self.hints.nearest(&wanted.name, neighbours().map(|gate| &*gate.key.name))) {
            (Some(gate), _) => format!("add the label {}: {}", keys::GATE_NAMESPACE, gate.key.namespace),
            (None, Some(near)) => format!("did you mean {near}?"),
            (None, None) => "correct the label, or give the gate's file too".to_owned(),
        };
        // An input without that namespace's gates says nothing about them.
        let has_all_gates = self.repository.omissions().all(Gap::is_of_a_set);
        let is_certain = has_all_gates && (namesake.is_some() || neighbours().next().is_some());
        let message =
            format!("{object} names the gate {wanted}, which is not in the input: without it, it is held for good");
        self.report.add((Rule::GateLabel, Severity::error_if(is_certain)), object, place, message, fix);
    }
}

fn wave_node(gate: &Object, wave: Option<usize>) -> Option<&Node> {
    gate.node["spec"]["waves"].items().get(wave?)
}

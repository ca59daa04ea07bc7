//! `gate-dependency` and `gate-cycle`, and `gate-name` for the entries of `wavegate.io/depends-on`.

use super::hints::Hints;
use super::{Report, Rule, Severity};
use crate::api::{Reason, keys};
use crate::engine::layout::{Layout, Problem, Reference};
use crate::manifests::{Application, Cycle, Node, Object, Repository, is_placeholder};
use crate::model::Key;

pub fn is_about_depends_on(problem: &Problem) -> bool {
    matches!(problem.reason, Reason::Cycle | Reason::InvalidDependency | Reason::NoApplication)
}

pub fn check(repository: &Repository, report: &mut Report) {
    for object in repository.manifests.objects.iter().filter(|object| object.set.is_none() && !object.is_patch) {
        if object.is_application() || object.is_application_set() {
            check_annotation(repository, object, report);
        }
    }
    let mut edges = Edges { repository, report, has_gate: true, hints: Hints::default() };
    repository.gates.iter().for_each(|gate| edges.check(&gate.layout));
    // Without its gate, the input is unlikely to have all that a member may name.
    edges.has_gate = false;
    repository.absent.iter().for_each(|layout| edges.check(layout));

    for Cycle { gate, wave, path } in Cycle::all_across(&repository.gates) {
        let Some(object) = repository.gates[gate].object.map(|object| repository.object(object)) else { continue };
        let place = object.node["spec"]["waves"].items().get(wave).map_or(object.place(), |it| object.place_of(it));
        let message = format!("gates wait for each other, so a commit that changes both ends stalls them: {path}");
        report.add((Rule::GateCycle, Severity::Error), object, place, message, "take one of those edges out");
    }
}

/// What keeps the annotation of an Application, or of a set's template, from being read at all.
fn check_annotation(repository: &Repository, object: &Object, report: &mut Report) {
    let mut add = |severity, node: &Node, message: String, fix: String| {
        report.add((Rule::GateDependency, severity), object, object.place_of(node), message, fix);
    };
    let is_set = object.is_application_set();
    let metadata = if is_set { &object.node["spec"]["template"]["metadata"] } else { &object.node["metadata"] };
    let Some(annotation) = metadata["annotations"].get(keys::DEPENDS_ON) else {
        if let Some(misplaced) = object.annotations().get(keys::DEPENDS_ON).or(metadata["labels"].get(keys::DEPENDS_ON))
        {
            let home = if is_set { "spec.template.metadata.annotations" } else { "metadata.annotations" };
            let message = format!("{} is not read here, so it orders nothing", keys::DEPENDS_ON);
            add(Severity::Warning, misplaced, message, format!("move it to {home}"));
        }
        for (key, value) in metadata["annotations"].entries().filter(|(key, _)| is_misspelt(key)) {
            let message = format!("WaveGate does not know the key {key}, so it orders nothing");
            add(Severity::Warning, value, message, format!("spell it {}", keys::DEPENDS_ON));
        }
        return;
    };
    if annotation.as_str().is_none() && !annotation.is_null() {
        let message =
            format!("the depends-on of {object} is {}, and an annotation must be a string", annotation.sort());
        add(Severity::Error, annotation, message, format!("write {}: \"db, cache\"", keys::DEPENDS_ON));
    } else if metadata["labels"].get(keys::GATE).is_none() && object.node["spec"]["templatePatch"].is_null() {
        let message = format!("{object} has depends-on but no gate's label, so nothing makes it wait");
        let fix = match repository.gates.is_empty() {
            true => "`wavegate init` writes a gate, and lists the labels to add".to_owned(),
            false => format!("add the label {} with the name of its gate", keys::GATE),
        };
        add(Severity::Warning, annotation, message, fix);
    }
}

fn is_misspelt(key: &str) -> bool {
    key.len().abs_diff(keys::DEPENDS_ON.len()) <= 2
        && strsim::damerau_levenshtein(&key.to_lowercase(), keys::DEPENDS_ON) <= 2
}

struct Edges<'a, 'b> {
    repository: &'a Repository,
    report: &'a mut Report<'b>,
    has_gate: bool,
    hints: Hints,
}

impl<'a> Edges<'a, '_> {
    fn check(&mut self, layout: &Layout) {
        for problem in layout.problems.iter().filter(|problem| is_about_depends_on(problem)) {
            let Some(member) = self.member_with_final_text(problem) else { continue };
            let severity = Severity::error_if(self.repository.is_exact(member));
            match problem.reason {
                Reason::Cycle => self.repeat(member, (Rule::GateCycle, severity), problem),
                Reason::InvalidDependency => self.repeat(member, (Rule::GateDependency, severity), problem),
                _ => self.missing(member, problem),
            }
        }
        for warning in &layout.warnings {
            if let Some(member) = self.member_with_final_text(warning) {
                self.repeat(member, (Rule::GateName, Severity::Warning), warning);
            }
        }
    }

    /// None if its annotation is no string, which has a finding of its own, or has yet to be filled in.
    fn member_with_final_text(&self, problem: &Problem) -> Option<&'a Application> {
        let member = self.repository.find(problem.application.as_ref()?)?;
        let text = self.repository.object(member.object).annotations()[keys::DEPENDS_ON].as_str()?;
        (!is_placeholder(text)).then_some(member)
    }

    fn add(&mut self, member: &Application, class: (Rule, Severity), fault: &str, fix: &str) {
        let object = self.repository.object(member.object);
        let place = object.place_of(&object.annotations()[keys::DEPENDS_ON]);
        self.report.add(class, object, place, format!("{object}: {fault}"), fix);
    }

    /// In the words that the gate's status would have.
    fn repeat(&mut self, member: &Application, class: (Rule, Severity), problem: &Problem) {
        let (fault, fix) = problem.message.rsplit_once("; ").unwrap_or((&problem.message, "correct the annotation"));
        self.add(member, class, fault, fix);
    }

    /// The layout stops at a member's first name that it cannot find. This reports each.
    fn missing(&mut self, member: &Application, problem: &Problem) {
        let repository = self.repository;
        let references = Reference::all_in(member.depends_on.as_deref().unwrap_or_default(), &member.key.namespace);
        let names: Vec<Key> = references.iter().flatten().filter_map(Reference::key).collect();
        let absent: Vec<&Key> = names.iter().filter(|key| repository.find(key).is_none()).collect();
        for key in &absent {
            let written = |key: &Key| match key.namespace == member.key.namespace {
                true => key.name.to_string(),
                false => key.to_string(),
            };
            let fix = match self.nearest(key, &member.key) {
                Some(near) => format!("did you mean {}?", written(&near)),
                None => "correct the name, or give that Application's file too".to_owned(),
            };
            // Another namespace's Applications are usually in another team's repository.
            let is_certain = self.has_gate && key.namespace == member.key.namespace;
            let (severity, fate) = match repository.may_have(&key.name) {
                Some(gap) if gap.is_of_a_set() => (Severity::Note, "it is held unless a set generates what it lacks"),
                gap => (Severity::error_if(is_certain && gap.is_none()), "it is held"),
            };
            let fault = format!("{fate}: it depends on {}, and the input has no such Application", written(key));
            self.add(member, (Rule::GateName, severity), &fault, &fix);
        }
        if absent.is_empty() {
            let fault = problem.message.rsplit_once("; ").map_or(&*problem.message, |(fault, _)| fault);
            let fix = format!(
                "a member needs a wave; an Application in another namespace needs the label {}: \"true\", and a place \
                 in the gate's applicationNamespaces",
                keys::VISIBLE
            );
            self.add(
                member,
                (Rule::GateName, Severity::error_if(self.has_gate && repository.is_complete())),
                fault,
                &fix,
            );
        }
    }

    /// A similar name in the same namespace, or else the same name in another.
    fn nearest(&mut self, wanted: &Key, asker: &Key) -> Option<Key> {
        let others = || self.repository.applications.iter().map(|it| &it.key).filter(|key| *key != asker);
        let neighbours = others().filter(|key| key.namespace == wanted.namespace).map(|key| &*key.name);
        match self.hints.nearest(&wanted.name, neighbours) {
            Some(near) => Some(Key::application(wanted.namespace.clone(), near)),
            None if self.hints.are_spent() => None,
            None => others().find(|key| key.name == wanted.name).cloned(),
        }
    }
}

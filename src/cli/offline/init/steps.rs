//! What to do with the gates, as comments, so that the whole output can be applied.

use std::collections::HashSet;

use super::draft::{Draft, Drafts, Member, SET_LABEL, written_name};
use super::proposals::Proposals;
use crate::api::keys;
use crate::cli::offline::escape;
use crate::cli::terminal::plain;
use crate::manifests::{Application, Repository};
use crate::model::{GateKey, clip};

const MOST_OMISSIONS: usize = 10;

fn comments(lines: &[String]) -> String {
    let comment = |line: &String| {
        format!("# {}", plain(line).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).trim_end().to_owned() + "\n"
    };
    lines.iter().map(comment).collect()
}

pub fn preface(omissions: &[String]) -> String {
    let mut lines =
        vec!["INCOMPLETE: Applications may be missing here, and a member that no wave has is held.".to_owned()];
    lines.extend(omissions.iter().take(MOST_OMISSIONS).map(|omission| format!("  - {}", clip(omission, 300))));
    lines.extend(omissions.len().checked_sub(MOST_OMISSIONS + 1).map(|more| format!("  - and {} more", more + 1)));
    if omissions.is_empty() { String::new() } else { comments(&lines) }
}

pub fn steps(drafts: &Drafts, repository: &Repository) -> String {
    let (these, they) = if drafts.gates.len() == 1 { ("this gate", "it holds") } else { ("these gates", "they hold") };
    let mut lines = vec![
        format!("1. Install the chart, and apply {these}. Without labels {they} nothing."),
        "2. Wait until every Application is Synced and Healthy.".to_owned(),
    ];
    let labels: Vec<Vec<String>> = drafts.gates.iter().filter_map(|gate| labels(gate, repository)).collect();
    if labels.is_empty() {
        lines.push("Every Application already has its label.".to_owned());
    } else {
        lines.push("3. Only then label the Applications in Git, in one commit or in this order:".to_owned());
        lines.extend(labels.join(&String::new()));
    }
    let sections = [aside(drafts, repository), proposals(drafts, repository)];
    lines.extend(sections.into_iter().filter(|it| !it.is_empty()).flat_map(|it| [vec![String::new()], it].concat()));
    comments(&lines)
}

/// From the bottom up, no member ever has a wave below it that the gate cannot see or sync.
fn labels(gate: &Draft, repository: &Repository) -> Option<Vec<String>> {
    let is_labelled = |member: &Member| {
        let template = &member.object.node["spec"]["template"]["metadata"]["labels"];
        member.application.is_some_and(|application| application.label.as_ref() == Some(&gate.key))
            && (!member.is_set() || template[SET_LABEL].text() == member.object.name())
    };
    let mut seen = HashSet::new();
    let unlabelled: Vec<_> = gate.members().filter(|(_, it)| !is_labelled(it) && seen.insert(it.index)).collect();
    let name = |member: &Member| match member.application.filter(|_| !member.is_set()) {
        Some(application) => written_name(&gate.key.namespace, &application.key),
        None => format!("set {}", member.object.name()),
    };
    let name_width = unlabelled.iter().map(|(_, member)| name(member).len()).max()?.min(63);
    let wave_width = gate.waves.iter().map(|wave| wave.name.len()).max()?;
    let mut lines = vec![format!("     {}: {}", keys::GATE, escape::yaml(&gate.key.name)), String::new()];
    for (wave, member) in unlabelled {
        let (node, file) = (&member.object.node, &repository.manifests.files[member.object.file]);
        let line = file.line(if member.is_set() { &node["spec"]["template"] } else { node }["metadata"].at);
        lines.push(format!("   wave {:wave_width$}  {:name_width$}  {}:{line}", wave.name, name(member), file.name));
        lines.extend(cautions(&gate.key, member, repository).map(|caution| format!("     ! {caution}")));
    }
    Some(lines)
}

fn cautions(key: &GateKey, member: &Member, repository: &Repository) -> impl Iterator<Item = String> {
    let manifest = member.application.map(|application| repository.object(application.object));
    let set = manifest.map_or(Some(member.object), |manifest| manifest.set.map(|set| repository.object(set)));
    let namespace = member.application.map(|it| &*it.key.namespace).or(member.object.namespace());
    let other_gate = member.application.and_then(|it| it.label.as_ref()).filter(|label| *label != key);
    let cautions = [
        member
            .is_set()
            .then(|| format!("label its template, also with {SET_LABEL}: {}", escape::yaml(member.object.name()))),
        (namespace.filter(|namespace| **namespace != *key.namespace))
            .map(|_| format!("also add {}: {}", keys::GATE_NAMESPACE, escape::yaml(&key.namespace))),
        other_gate.map(|other| format!("it is a member of the gate {other} now")),
        set.filter(|set| set.is_rolling_sync())
            .map(|set| format!("remove the RollingSync strategy of {set} in the same commit")),
        (manifest.filter(|manifest| !manifest.is_automated()))
            .map(|_| "it is synced by hand now; with the label, the gate syncs it".to_owned()),
    ];
    cautions.into_iter().flatten()
}

/// A root needs a word only if it has a label to lose.
fn aside(drafts: &Drafts, repository: &Repository) -> Vec<String> {
    let is_labelled = |it: &Application| drafts.gates.iter().any(|gate| it.label.as_ref() == Some(&gate.key));
    let is_root = |it: &Application| repository.root(it).is_some_and(|root| root.object == it.object);
    let line = |(application, cause): &(&Application, &str)| {
        let unlabel = if is_labelled(application) { "; remove its label first" } else { "" };
        format!("Left out: {}, since {cause}{unlabel}.", application.key.name)
    };
    drafts.aside.iter().filter(|(application, _)| is_labelled(application) || !is_root(application)).map(line).collect()
}

fn proposals(drafts: &Drafts, repository: &Repository) -> Vec<String> {
    let Proposals { edges, conflicts } = Proposals::of(drafts, repository);
    let mut lines = Vec::new();
    if !edges.is_empty() {
        lines.push(format!(
            "The manifests show needs that no wave orders. Add these to the annotation {}:",
            keys::DEPENDS_ON
        ));
    }
    for need in edges {
        let provider = written_name(&need.user.key.namespace, &need.provider.key);
        lines.push(format!("   {} on {provider}, for {}", need.user.key.name, need.reason));
    }
    for need in conflicts {
        let (user, provider) = (&need.user.key.name, &need.provider.key.name);
        lines.push(format!("! {user} needs {provider} for {}, but comes before it: change their order", need.reason));
    }
    lines
}

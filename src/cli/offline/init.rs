//! `wavegate init`.

use std::collections::BTreeSet;

use clap::Args;
use kube::Resource;

use super::{Input, Outcome, escape, report_input};
use crate::api::{Reason, WaveGate, keys};
use crate::cli::terminal::{self, plain};
use crate::engine::layout::Reference;
use crate::lint;
use crate::manifests::{self, Application, Manifests, Repository, Value};
use crate::model::GateKey;

const FALLBACK_NAME: &str = "apps";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pub(super) input: Input,
    /// The gate's name [default: the one in the Applications' labels, or else their root's]
    #[arg(long, value_parser = gate_name)]
    name: Option<String>,
    /// Write no waves, so that the gate follows its members' sync-wave annotations as they change
    #[arg(long)]
    from_annotations: bool,
}

/// A gate's name is also a label's value, so it has the shape of a namespace's.
fn gate_name(text: &str) -> Result<String, String> {
    let is_valid = (1..=63).contains(&text.len())
        && text.chars().all(|sign| matches!(sign, 'a'..='z' | '0'..='9' | '-'))
        && text.trim_matches('-') == text;
    is_valid
        .then(|| text.to_owned())
        .ok_or_else(|| "use up to 63 lower-case letters, digits and inner dashes".to_owned())
}

/// A wave's name and its Applications.
type Wave<'a> = (&'a str, Vec<&'a Application>);

pub(super) fn run(arguments: &Arguments, repository: &Repository) -> Result<Outcome, String> {
    let mut is_success = report_input(repository);
    // What a member names may be in another repository.
    for problem in repository.implied.layout.problems.iter().filter(|it| it.reason != Reason::NoApplication) {
        let name = problem.application.as_ref().map(ToString::to_string).unwrap_or_default();
        let fate =
            if lint::is_about_depends_on(problem) { "needs its depends-on mended" } else { "is left out of the gate" };
        terminal::complain(format!("Application {name} {fate}: {}", problem.message));
        is_success = false;
    }
    // A root only delivers specs, and may be what delivers the gate. The controller refreshes it without a label.
    let waves: Vec<Wave> =
        (repository.implied.waves.iter().filter(|wave| !wave.is_root() && !wave.applications.is_empty()))
            .map(|wave| (&*wave.name, in_order(wave, repository)))
            .collect();
    if waves.is_empty() {
        return Err(
            "the input has no Applications to order; if Helm or Kustomize renders them, pipe that in".to_owned()
        );
    }
    let namespace = gate_name(&repository.implied.key.namespace).unwrap_or_else(|_| "argocd".to_owned());
    let name = arguments.name.clone().unwrap_or_else(|| default_name(repository));
    let key = GateKey::new(namespace, name);

    let applications = waves.iter().flat_map(|(_, applications)| applications);
    let others: BTreeSet<String> =
        applications.flat_map(|it| namespaces(it)).filter(|it| **it != *key.namespace).collect();
    let (listed, derived) = (gate(&key, &others, &waves), gate(&key, &others, &[]));
    let text = if arguments.from_annotations {
        derived
    } else if Manifests::document(&listed).is_some_and(|gate| lint::is_valid_gate(&gate)) {
        listed
    } else {
        format!("# These waves pass the limits of a gate's list, so it follows the annotations.\n{derived}")
    };
    Ok(Outcome { text: text + &steps(&key, &waves, repository), is_success })
}

/// Each after those that it depends on.
fn in_order<'a>(wave: &manifests::Wave, repository: &'a Repository) -> Vec<&'a Application> {
    let mut placed: Vec<(&usize, &usize)> = wave.applications.iter().zip(&wave.entries).collect();
    placed.sort_by_key(|(_, entry)| repository.implied.layout.entries[**entry].batch);
    placed.into_iter().map(|(application, _)| &repository.applications[*application]).collect()
}

/// Its own, and those of what it depends on, which the gate has to see as well.
fn namespaces(application: &Application) -> impl Iterator<Item = String> {
    let own = &application.key.namespace;
    let references = Reference::all_in(application.depends_on.as_deref().unwrap_or_default(), own).unwrap_or_default();
    let named = references.into_iter().filter_map(|reference| gate_name(reference.literal_namespace()?).ok());
    named.chain([own.to_string()])
}

fn default_name(repository: &Repository) -> String {
    let applications = || repository.applications.iter();
    let labels: BTreeSet<&str> = applications().filter_map(|member| Some(&*member.label.as_ref()?.name)).collect();
    let roots: BTreeSet<&str> =
        applications().filter_map(|child| Some(&*repository.ancestors(child).last()?.key.name)).collect();
    let only = |names: BTreeSet<&str>| gate_name(names.first().filter(|_| names.len() == 1)?).ok();
    only(labels).or_else(|| only(roots)).unwrap_or_else(|| FALLBACK_NAME.to_owned())
}

fn written_name(key: &GateKey, application: &Application) -> String {
    if application.key.namespace == key.namespace {
        application.key.name.to_string()
    } else {
        application.key.to_string()
    }
}

/// It lists the other namespaces even if there are none, which shuts strangers out.
fn gate(key: &GateKey, others: &BTreeSet<String>, waves: &[Wave]) -> String {
    let (version, name, namespace) =
        (WaveGate::api_version(&()), escape::yaml(&key.name), escape::yaml(&key.namespace));
    let mut text =
        format!("apiVersion: {version}\nkind: WaveGate\nmetadata:\n  name: {name}\n  namespace: {namespace}\n");
    text +=
        if others.is_empty() { "spec:\n  applicationNamespaces: []\n" } else { "spec:\n  applicationNamespaces:\n" };
    text.extend(others.iter().map(|namespace| format!("    - {}\n", escape::yaml(namespace))));
    text += "  defaults:\n    timeout: 30m\n";
    text += if waves.is_empty() { "" } else { "  waves:\n" };
    for (name, applications) in waves {
        text += &format!("    - name: {}\n      applications:\n", escape::yaml(name));
        for application in applications {
            text += &format!("        - {}\n", escape::yaml(&written_name(key, application)));
        }
    }
    text
}

/// Comments, so that the whole output can be applied.
fn steps(key: &GateKey, waves: &[Wave], repository: &Repository) -> String {
    // From the bottom up, no member ever has a wave below it that the gate cannot see or sync.
    let unlabelled: Vec<(&str, &Application)> = (waves.iter())
        .flat_map(|(wave, applications)| applications.iter().map(move |application| (*wave, *application)))
        .filter(|(_, application)| application.label.as_ref() != Some(key))
        .collect();
    let mut lines = vec![
        "1. Install the chart, and apply this gate. Without labels it holds nothing.".to_owned(),
        "2. Wait until every Application is Synced and Healthy.".to_owned(),
    ];
    if unlabelled.is_empty() {
        lines.push("Every Application already has its label.".to_owned());
    } else {
        lines.push("3. Only then label the Applications in Git, in one commit or in this order:".to_owned());
        lines.push(format!("     {}: {}", keys::GATE, escape::yaml(&key.name)));
        lines.push(String::new());
    }
    let names: Vec<String> = unlabelled.iter().map(|(_, application)| written_name(key, application)).collect();
    let name_width = names.iter().map(String::len).max().unwrap_or_default().min(63);
    let wave_width = waves.iter().map(|(wave, _)| wave.len()).max().unwrap_or_default();
    for ((wave, application), name) in unlabelled.into_iter().zip(names) {
        let object = repository.object(application.object);
        let file = &repository.manifests.files[object.file];
        let line = file.line(object.node["metadata"].at);
        lines.push(format!("   wave {wave:wave_width$}  {name:name_width$}  {}:{line}", file.name));
        lines.extend(cautions(key, application, repository).map(|caution| format!("     ! {caution}")));
    }
    let comment = |line: &String| {
        format!("# {}", plain(line).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).trim_end().to_owned() + "\n"
    };
    lines.iter().map(comment).collect()
}

fn cautions(key: &GateKey, application: &Application, repository: &Repository) -> impl Iterator<Item = String> {
    let object = repository.object(application.object);
    let automated = &object.node["spec"]["syncPolicy"]["automated"];
    let is_manual = automated.is_null() || matches!(automated["enabled"].value, Value::Bool(false));
    let set = object.set.map(|set| repository.object(set));
    let is_unseen = application.bundle.is_none_or(|bundle| repository.bundles[bundle].objects.is_empty());
    let may_be_root = is_unseen
        && application.parent.is_none()
        && application.destination == key.namespace
        && object.sources().iter().any(|source| source.get("path").is_some());
    let cautions = [
        may_be_root
            .then(|| "its path is not in the input; if it is the others' parent, take it out of the gate".to_owned()),
        (application.key.namespace != key.namespace)
            .then(|| format!("also add {}: {}", keys::GATE_NAMESPACE, escape::yaml(&key.namespace))),
        application.label.as_ref().map(|other| format!("it is a member of the gate {other} now")),
        set.filter(|set| set.is_rolling_sync())
            .map(|set| format!("remove the RollingSync strategy of {set} in the same commit")),
        is_manual.then(|| "it is synced by hand now; with the label, the gate syncs it".to_owned()),
    ];
    cautions.into_iter().flatten()
}

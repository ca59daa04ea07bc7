//! The objects in a text, and what keeps some from being read.

use std::collections::HashSet;

use super::{File, Gap, GapKind, Node, Object, Place, templates, yaml};

/// Argo CD leaves out a file with this comment.
const SKIP_MARKER: &str = "+argocd:skip-file-rendering";
/// Gates and sets are written out whole, so aliases must not make them larger than an API server would store.
const MAX_WEIGHT: usize = 8 << 20;
const MAX_OBJECTS: usize = 100_000;

#[derive(Default)]
pub struct Documents {
    pub nodes: Vec<Node>,
    pub gaps: Vec<Gap>,
    /// Where the first template syntax is.
    pub template: Option<usize>,
}

impl Documents {
    pub fn of(index: usize, file: &File) -> Self {
        let gap = |kind, at, message| Gap::new(kind, Place { file: index, at }, message);
        let mut found = Self::default();
        if let Some(refusal) = &file.refusal {
            found.gaps.push(gap(GapKind::Broken, 0, format!("this file is not read: {refusal}")));
        }
        if file.path.is_some() && has_skip_comment(&file.text) {
            return found;
        }
        // Editors' and compilers' settings are often JSON with comments.
        let is_other_json = file.name.ends_with(".json") && !file.text.contains("apiVersion");
        for document in yaml::parse(&file.text) {
            if let Some(at) = templates::syntax(&file.text, &document) {
                found.template = found.template.or(Some(at));
                continue;
            }
            match document.content {
                Ok(node) if node.as_str().is_some() => {
                    found.gaps.push(gap(GapKind::Stray, node.at, "this is plain text, not a manifest".to_owned()));
                }
                Ok(node) => found.nodes.push(node),
                Err(fault) if is_other_json && !fault.is_limit => {
                    found.gaps.push(gap(GapKind::Stray, fault.at, fault.message))
                }
                Err(fault) => found.gaps.push(gap(GapKind::Broken, fault.at, fault.message)),
            }
        }
        // A template's conditions may span all its documents. A pipe joins many files, and the others are good.
        if found.template.is_some() && file.path.is_some() {
            return Self { template: found.template, ..Self::default() };
        }
        found
    }
}

/// What has a kind among these documents, also in a `List` or an array.
pub fn objects(file: usize, documents: &[Node], gaps: &mut Vec<Gap>) -> Vec<Object> {
    let mut broken = |at, message| gaps.push(Gap::new(GapKind::Broken, Place { file, at }, message));
    let (mut objects, mut seen) = (Vec::new(), HashSet::new());
    let mut pending: Vec<&Node> = documents.iter().rev().collect();
    while let Some(node) = pending.pop() {
        if node.shared().is_some_and(|shared| !seen.insert(shared)) {
            continue;
        }
        if let Some(items) = items(node, &mut broken) {
            pending.extend(items.iter().rev());
            continue;
        }
        let object = Object::new(file, node.clone());
        if let Some(fault) = lost_identity(&object).or_else(|| excess(&object)) {
            broken(object.place().at, format!("{object} {fault}"));
        } else if objects.len() == MAX_OBJECTS {
            broken(node.at, format!("this passes the limit of {MAX_OBJECTS} objects a file; split it"));
            break;
        } else if node["apiVersion"].as_str().is_some() || object.is_gate() {
            objects.push(object);
        }
    }
    objects
}

/// What lies within a node that is no object itself. A list with a slip in its own fields is reported, and still read.
fn items<'a>(node: &'a Node, broken: &mut impl FnMut(usize, String)) -> Option<&'a [Node]> {
    let has_objects =
        |list: &Node| list.items().iter().any(|it| it["kind"].as_str().is_some() && it["metadata"].is_map());
    match node["kind"].as_str() {
        Some(kind) if kind.ends_with("List") && node.get("items").is_some() => Some(node["items"].items()),
        Some("List") => {
            let (key, list) = node.entries().find(|(_, list)| has_objects(list))?;
            broken(list.at, format!("this List has its objects under {key}, which should be items"));
            Some(list.items())
        }
        kind if node.get("apiVersion").is_some() && has_objects(&node["items"]) => {
            let fault = kind.map_or("no kind".to_owned(), |kind| format!("the unknown kind {kind}"));
            broken(
                node.get("kind").unwrap_or(node).at,
                format!("this list of objects has {fault}, which should be List"),
            );
            Some(node["items"].items())
        }
        Some(_) => None,
        None => Some(node.items()),
    }
}

/// Why something that was meant as an Application, a set or a gate would silently be missing from the order.
fn lost_identity(object: &Object) -> Option<String> {
    let version = object.node["apiVersion"].text();
    let is_ours = version.is_empty() || version.starts_with("argo") || version.starts_with("wavegate");
    if !is_ours || object.is_gate() || object.kind.len() > 32 || !object.node["metadata"].is_map() {
        return None;
    }
    let edits = |kind: &&str| strsim::levenshtein(&kind.to_lowercase(), &object.kind.to_lowercase());
    let meant =
        ["Application", "ApplicationSet", "WaveGate"].into_iter().filter(|kind| edits(kind) <= 2).min_by_key(edits)?;
    if object.kind != meant {
        Some(format!("has an unknown kind, which should be {meant}"))
    } else if object.group != "argoproj.io" {
        Some("needs apiVersion: argoproj.io/v1alpha1".to_owned())
    } else {
        (object.name().is_empty() && !object.is_patch).then(|| "has no name, or one that is not a string".to_owned())
    }
}

fn excess(object: &Object) -> Option<String> {
    let is_too_large = (object.is_gate() || object.is_application_set()) && object.node.measure().weight > MAX_WEIGHT;
    is_too_large.then(|| format!("passes the limit of {} MiB for an object of its kind", MAX_WEIGHT >> 20))
}

fn has_skip_comment(text: &str) -> bool {
    text.contains(SKIP_MARKER)
        && text.lines().any(|line| line.trim_start().starts_with('#') && line.contains(SKIP_MARKER))
}

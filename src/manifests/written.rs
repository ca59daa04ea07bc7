//! The objects of the input, as they are written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::kustomize::{self, Kustomization};
use super::{File, Gap, GapKind, NoSuchInput, Node, Object, Place, file, sets, templates, yaml};

/// Argo CD leaves out a file with this comment.
const SKIP_MARKER: &str = "+argocd:skip-file-rendering";

#[derive(Default)]
pub struct Manifests {
    pub files: Vec<File>,
    pub objects: Vec<Object>,
    pub gaps: Vec<Gap>,
    /// The arguments that are folders.
    pub(super) folders: Vec<PathBuf>,
    pub(super) kustomizations: BTreeMap<PathBuf, Kustomization>,
}

impl Manifests {
    /// Reads files, folders and `-`. Only an argument that does not exist is an error: a bad file becomes a [`Gap`].
    pub fn read(arguments: &[PathBuf]) -> Result<Self, NoSuchInput> {
        let (files, folders) = file::read(arguments)?;
        let mut manifests = Self { folders, ..Self::default() };
        for (index, file) in files.iter().enumerate() {
            manifests.take(index, file);
        }
        let Self { objects, gaps, kustomizations, .. } = &mut manifests;
        kustomize::mark_patches(&files, kustomizations, objects, gaps);
        sets::expand(objects, gaps);
        Ok(Self { files, ..manifests })
    }

    /// The first document of a text.
    pub fn document(text: &str) -> Option<Node> {
        yaml::parse(text).into_iter().next()?.content.ok()
    }

    fn take(&mut self, index: usize, file: &File) {
        let gap = |kind, at, message| Gap { kind, place: Place { file: index, at }, message };
        if let Some(refusal) = &file.refusal {
            return self.gaps.push(gap(GapKind::Broken, 0, format!("this file is not read: {refusal}")));
        }
        if file.path.is_some() && has_skip_comment(&file.text) {
            return;
        }
        // Editors' and compilers' settings are often JSON with comments.
        let is_other_json = file.name.ends_with(".json") && !file.text.contains("apiVersion");
        let (mut documents, mut gaps, mut template) = (Vec::new(), Vec::new(), None);
        for document in yaml::parse(&file.text) {
            if let Some(at) = templates::syntax(&file.text, &document) {
                template = template.or(Some(at));
                continue;
            }
            match document.content {
                Ok(node) if node.as_str().is_some() => {
                    gaps.push(gap(GapKind::Stray, node.at, "this is plain text, not a manifest".to_owned()));
                }
                Ok(node) => documents.push(node),
                Err(fault) if is_other_json && !fault.is_limit => {
                    gaps.push(gap(GapKind::Stray, fault.at, fault.message))
                }
                Err(fault) => gaps.push(gap(GapKind::Broken, fault.at, fault.message)),
            }
        }
        self.gaps.extend(template.map(|at| gap(GapKind::Unrendered, at, "skipped an unrendered template".to_owned())));
        // A template's conditions may span all its documents. A pipe joins many files, and the others are good.
        if template.is_some() && file.path.is_some() {
            return;
        }
        self.gaps.append(&mut gaps);

        if let Some(folder) = file.folder().filter(|_| file.is_named(&kustomize::FILE_NAMES)) {
            let found = documents.iter().find(|document| document.is_map());
            self.kustomizations.extend(found.map(|node| (folder.to_owned(), Kustomization::new(index, folder, node))));
            return;
        }
        let mut objects = Vec::new();
        documents.iter().for_each(|document| collect(document, &mut objects));
        for node in objects {
            let object = Object::new(index, node.clone());
            if let Some(fault) = lost_identity(&object) {
                self.gaps.push(gap(GapKind::Broken, object.place().at, format!("{object} {fault}")));
            } else if node["apiVersion"].as_str().is_some() || object.is_gate() {
                self.objects.push(object);
            }
        }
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

/// Finds what has a kind, also in a `List` or an array.
fn collect<'a>(document: &'a Node, objects: &mut Vec<&'a Node>) {
    let items = match document["kind"].as_str() {
        Some(kind) if kind.ends_with("List") && document.get("items").is_some() => document["items"].items(),
        Some(_) => return objects.push(document),
        None => document.items(),
    };
    items.iter().for_each(|item| collect(item, objects));
}

fn has_skip_comment(text: &str) -> bool {
    text.contains(SKIP_MARKER)
        && text.lines().any(|line| line.trim_start().starts_with('#') && line.contains(SKIP_MARKER))
}

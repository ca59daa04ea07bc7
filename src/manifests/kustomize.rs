//! As much of a kustomization as tells which files belong together. Patches are not applied.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use super::{File, Gap, GapKind, Node, Object, Place};

pub const FILE_NAMES: [&str; 2] = ["kustomization.yaml", "kustomization.yml"];

pub struct Kustomization {
    file: usize,
    /// Files and folders, absolute.
    pub resources: Vec<PathBuf>,
    patches: Vec<PathBuf>,
    pub namespace: Option<String>,
    /// It changes waves, hooks or gate labels, so its files alone may mislead.
    pub changes_order: bool,
}

impl Kustomization {
    pub fn new(file: usize, folder: &Path, node: &Node) -> Self {
        let paths = |fields: &[&str]| {
            let entries = fields.iter().flat_map(|field| node[field].items());
            let names = entries.filter_map(|entry| entry.as_str().or_else(|| entry["path"].as_str()));
            names.map(|name| tidy(&folder.join(name))).collect()
        };
        Self {
            file,
            resources: paths(&["resources", "bases", "components"]),
            patches: paths(&["patches", "patchesStrategicMerge", "patchesJson6902", "transformers"]),
            namespace: node["namespace"].as_str().map(str::to_owned),
            changes_order: false,
        }
    }
}

/// Resolves `.` and `..` without asking the file system.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(tidied.pop()),
            other => tidied.push(other),
        }
    }
    tidied
}

pub fn mark_patches(
    files: &[File],
    kustomizations: &mut BTreeMap<PathBuf, Kustomization>,
    objects: &mut [Object],
    gaps: &mut Vec<Gap>,
) {
    let by_path: HashMap<_, _> =
        files.iter().enumerate().filter_map(|(index, file)| Some((file.path.as_deref()?, index))).collect();
    let mut patches = HashSet::new();
    for kustomization in kustomizations.values_mut() {
        let own: Vec<usize> = kustomization.patches.iter().filter_map(|path| by_path.get(&**path).copied()).collect();
        let mut involved = std::iter::once(&kustomization.file).chain(&own);
        if let Some(place) = involved.find_map(|&file| Some(Place { file, at: order_key(&files[file].text)? })) {
            kustomization.changes_order = true;
            let message = "Kustomize changes the order here, and its patches are not applied".to_owned();
            gaps.push(Gap { kind: GapKind::Unrendered, place, message });
        }
        patches.extend(own);
    }
    for object in objects {
        object.is_patch |= patches.contains(&object.file);
    }
}

/// JSON patches write the keys with `~1`, so only their ends are sought.
fn order_key(text: &str) -> Option<usize> {
    let keys = ["sync-wave", "argoproj.io/hook", "argoproj.io~1hook", "SkipDryRun", "wavegate.io", "kind: WaveGate"];
    keys.into_iter().filter_map(|key| text.find(key)).min()
}

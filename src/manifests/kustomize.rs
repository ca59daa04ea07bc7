//! As much of a kustomization as tells which files belong together, and whether it changes them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Node;
use super::paths::tidy;

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

const RESOURCES: [&str; 3] = ["resources", "bases", "components"];
const PATCHES: [&str; 5] = ["patches", "patchesStrategicMerge", "patchesJson6902", "transformers", "replacements"];
/// Beside patches, what can change an Application. An Application's `source.kustomize` uses the same names.
const EDITS: [&str; 6] = ["namePrefix", "nameSuffix", "commonLabels", "labels", "commonAnnotations", "vars"];

#[derive(Clone)]
pub struct Kustomization {
    pub file: usize,
    pub node: Node,
    /// Files and folders, absolute.
    pub resources: Vec<PathBuf>,
    pub patches: Vec<PathBuf>,
}

impl Kustomization {
    pub fn new(file: usize, folder: &Path, node: Node) -> Self {
        let paths = |fields: &[&str]| {
            let local = entries(&node, fields).filter(|name| !is_remote(name) && !name.contains('\n'));
            local.map(|name| tidy(&folder.join(name))).collect()
        };
        Self { file, resources: paths(&RESOURCES), patches: paths(&PATCHES), node }
    }

    pub fn namespace(&self) -> Option<Arc<str>> {
        self.node["namespace"].as_str().filter(|namespace| !namespace.is_empty()).map(Arc::from)
    }

    /// A component only makes sense within another kustomization.
    pub fn is_component(&self) -> bool {
        self.node["kind"].text() == "Component"
    }

    /// Whether it brings objects that are in no file of the checkout.
    pub fn has_unseen_objects(&self) -> bool {
        download(&self.node).is_some() || !self.node["generators"].is_zero()
    }
}

fn entries<'a>(node: &'a Node, fields: &[&str]) -> impl Iterator<Item = &'a str> {
    let entries = fields.iter().flat_map(|field| node[field].items());
    entries.filter_map(|entry| entry.as_str().or_else(|| entry["path"].as_str()))
}

/// The first field that changes the objects of a kustomization, or of an Application's options for one.
pub fn first_edit(node: &Node) -> Option<(&'static str, &Node)> {
    EDITS.into_iter().chain(PATCHES).map(|field| (field, &node[field])).find(|(_, value)| !value.is_zero())
}

/// Every file or folder that Kustomize would load for it, as written.
pub fn references(node: &Node) -> Vec<&str> {
    let mut found: Vec<&str> = entries(node, &RESOURCES).chain(entries(node, &PATCHES)).collect();
    found.extend(entries(node, &["generators", "validators", "configurations", "crds"]));
    found.extend(node["openapi"]["path"].as_str().into_iter().chain(node["helmGlobals"]["chartHome"].as_str()));
    for generator in node["configMapGenerator"].items().iter().chain(node["secretGenerator"].items()) {
        let files = entries(generator, &["files"]).map(|file| file.split_once('=').map_or(file, |(_, path)| path));
        found.extend(files.chain(entries(generator, &["envs"])).chain(generator["env"].as_str()));
    }
    for chart in node["helmCharts"].items() {
        found.extend(entries(chart, &["additionalValuesFiles"]).chain(chart["valuesFile"].as_str()));
    }
    // The rest are patches and settings that are written in place.
    found.retain(|reference| !reference.contains('\n') && !reference.starts_with(['{', '[']));
    found
}

/// Something that Kustomize would fetch for it.
pub fn download(node: &Node) -> Option<&str> {
    let charts = node["helmCharts"].items().iter().chain(node["helmChartInflationGenerator"].items());
    let mut charts = charts.map(|chart| chart["name"].as_str().unwrap_or("a chart"));
    references(node).into_iter().find(|reference| is_remote(reference)).or_else(|| charts.next())
}

/// A URL, or one of Kustomize's short forms for a Git repository.
pub fn is_remote(reference: &str) -> bool {
    let host = reference.split('/').next().unwrap_or_default();
    reference.contains("://")
        || reference.contains("?ref=")
        || (host.contains('@') && host.contains(':'))
        || host.starts_with("git::")
        || host.eq_ignore_ascii_case("github.com")
}

/// Where text sets waves, hooks or gate labels. JSON patches write the keys with `~1`, so only their ends are sought.
pub fn order_key(text: &str) -> Option<usize> {
    let keys = ["sync-wave", "argoproj.io/hook", "argoproj.io~1hook", "SkipDryRun", "wavegate.io"];
    let mut start = 0;
    text.split_inclusive('\n').find_map(|line| {
        start += line.len();
        let found = keys.into_iter().filter_map(|key| line.find(key)).min()?;
        (!line[..found].trim_start().starts_with('#') && !line[..found].contains(" #"))
            .then(|| start - line.len() + found)
    })
}

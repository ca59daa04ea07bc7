//! What a `Chart.yaml` tells without Helm.

use std::path::{Path, PathBuf};

use super::Node;
use super::paths::tidy;

pub const FILE_NAME: &str = "Chart.yaml";
/// The folders of a chart from which Helm takes manifests.
pub const MANIFEST_FOLDERS: [&str; 2] = ["templates", "crds"];

#[derive(Clone)]
pub struct Chart {
    pub file: usize,
    pub node: Node,
}

impl Chart {
    pub fn name(&self) -> &str {
        self.node["name"].text()
    }

    pub fn dependencies(&self) -> &[Node] {
        self.node["dependencies"].items()
    }

    /// It has only helpers for other charts.
    pub fn is_library(&self) -> bool {
        self.node["type"].text() == "library"
    }
}

/// The folder of a dependency that is given as `file://`.
pub fn local_dependency(folder: &Path, dependency: &Node) -> Option<PathBuf> {
    Some(tidy(&folder.join(dependency["repository"].text().strip_prefix("file://")?)))
}

/// Whether a chart of this name is known to exist in order to write Applications.
pub fn writes_applications(name: &str) -> bool {
    ["argocd-apps", "argo-cd-apps", "app-of-apps", "application-sets"].iter().any(|known| name.ends_with(known))
}

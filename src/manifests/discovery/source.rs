//! A folder of the checkout, and what Argo CD makes manifests of it with.

use std::path::{Path, PathBuf};

use crate::manifests::{Manifests, Node, file_text, paths, yaml};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tool {
    Directory,
    Helm,
    Kustomize,
    Plugin,
}

#[derive(Clone)]
pub struct Source {
    pub folder: PathBuf,
    /// The top of its repository.
    pub top: PathBuf,
    pub tool: Tool,
    /// The Application's source, with the folder's overrides. Null where no Application gives one.
    pub settings: Node,
}

impl Source {
    pub fn new(manifests: &mut Manifests, (top, folder): (&Path, PathBuf), written: &Node, application: &str) -> Self {
        let top = paths::checkout(top).unwrap_or(top).to_owned();
        let overrides = [".argocd-source.yaml".to_owned(), format!(".argocd-source-{application}.yaml")];
        let files = overrides.map(|name| folder.join(name));
        let files = files.iter().filter(|file| file.is_file() && paths::is_within(file, &top));
        let patches = files.filter_map(|file| yaml::first(&file_text::read(file).ok()?).ok());
        let patches = patches.filter(|patch| patch.is_map() && patch.measure().weight < 1 << 20);
        let settings = patches.fold(written.clone(), |settings, patch| settings.patched(&patch.placed(written.at)));
        let tool = if !settings["plugin"].is_null() {
            Tool::Plugin
        } else if !settings["directory"].is_zero() {
            Tool::Directory
        } else if settings["helm"].is_zero() && manifests.kustomization(&folder, &top).is_some() {
            Tool::Kustomize
        } else if manifests.chart(&folder, &top).is_some() {
            Tool::Helm
        } else {
            Tool::Directory
        };
        Self { folder, top, tool, settings }
    }

    /// A chart or an overlay that no Application gives.
    pub fn unclaimed(folder: PathBuf, tool: Tool) -> Self {
        Self { top: paths::boundary(&folder).to_owned(), folder, tool, settings: Node::NULL }
    }

    /// Equal for two sources whose files, as written, are the same.
    pub fn key(&self) -> (PathBuf, Tool, u64) {
        let options = Node::list(["directory", "kustomize"].map(|tool| self.settings[tool].clone()));
        (self.folder.clone(), self.tool, options.measure().digest)
    }
}

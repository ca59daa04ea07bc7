//! What one source gives to a sync.

use std::path::PathBuf;
use std::sync::Arc;

use crate::manifests::{Gap, Hides, Manifests};

#[derive(Clone, Default)]
pub struct Part {
    pub objects: Vec<usize>,
    /// The files that go into it.
    pub files: Vec<usize>,
    /// The files that its `include` and `exclude` leave out.
    pub passed_over: Vec<usize>,
    /// Its own folder, and those of its bases and subcharts.
    pub folders: Vec<PathBuf>,
    pub gaps: Vec<Gap>,
    /// By object: the namespace that a kustomization gives it.
    pub namespaces: Vec<(usize, Arc<str>)>,
    pub form: Form,
    pub is_inexact: bool,
    pub is_partial: bool,
}

/// How its objects came from its files.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Form {
    /// Argo CD reads them as they are written.
    #[default]
    Plain,
    /// They are read as written, and Helm or a plugin has not run.
    Templates,
    /// They are read as written, and Kustomize has not run.
    Kustomization,
    /// A program has run, here or before a pipe, so whatever seems wrong with the files is not.
    Rendered,
}

impl Part {
    pub fn may_hide(&self) -> bool {
        self.gaps.iter().any(|gap| gap.hides != Hides::Nothing)
    }

    /// Whether it has, or may have, an Application, a set or a gate.
    pub fn bears_on_order(&self, manifests: &Manifests) -> bool {
        self.may_hide() || self.objects.iter().any(|object| manifests.objects[*object].is_ordering())
    }
}

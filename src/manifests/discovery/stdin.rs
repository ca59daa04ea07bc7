//! Which source standard input is the rendered form of.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::part::{Form, Part};
use crate::manifests::render::source_comment;
use crate::manifests::{Found, Manifests, Object, sets};

#[derive(Default)]
pub struct Stdin {
    /// What `--stdin-for` says.
    name: Option<String>,
    folder: Option<PathBuf>,
    /// Its objects belong to one sync, so only the first source that fits gets them.
    pub is_taken: bool,
}

impl Stdin {
    pub fn new(manifests: &Manifests, stdin_for: Option<&str>) -> Result<Self, String> {
        let Some(file) = manifests.stdin else {
            let error = "--stdin-for needs - among the paths".to_owned();
            return if stdin_for.is_some() { Err(error) } else { Ok(Self::default()) };
        };
        let folder = match stdin_for {
            Some(name) => Path::new(name).canonicalize().ok(),
            None => chart_of(&manifests.files[file].text, manifests),
        };
        Ok(Self { name: stdin_for.map(str::to_owned), folder, is_taken: false })
    }

    pub fn is_for_application(&self, name: &str) -> bool {
        !self.is_taken && self.name.as_deref() == Some(name)
    }

    pub fn is_for_folder(&self, folder: &Path) -> bool {
        !self.is_taken && self.folder.as_deref() == Some(folder)
    }

    /// In place of a source as it is written.
    pub fn take(&mut self, manifests: &Manifests, written: &Part) -> Part {
        self.is_taken = true;
        let objects = manifests.stdin.iter().flat_map(|file| manifests.files[*file].objects.clone()).collect();
        let in_input = written.files.iter().copied().filter(|file| manifests.files[*file].found != Found::Glanced);
        let (files, folders) = (in_input.chain(manifests.stdin).collect(), written.folders.clone());
        Part { objects, files, folders, form: Form::Rendered, ..Part::default() }
    }

    /// The Applications in it that are a set's. `argocd appset generate` names no owner, so unless the user has named
    /// the set, they are known by the fixed parts of their names.
    pub fn generated_by(&mut self, set: &Object, manifests: &Manifests) -> Vec<usize> {
        let (is_named, names) = (self.is_for_application(set.name()), sets::names(set));
        let file =
            manifests.stdin.filter(|file| *file != set.file && !self.is_taken && (is_named || !names.covers("")));
        self.is_taken |= is_named;
        let mut objects: Vec<usize> = file.into_iter().flat_map(|file| manifests.files[file].objects.clone()).collect();
        objects.retain(|index| {
            let object = &manifests.objects[*index];
            object.is_application() && (is_named || names.covers(object.name()))
        });
        objects
    }

    pub fn check_taken(&self) -> Result<(), String> {
        match self.name.as_ref().filter(|_| !self.is_taken) {
            Some(name) => Err(format!("--stdin-for: the input has no Application, chart or overlay {name}")),
            None => Ok(()),
        }
    }
}

/// Helm's comments name the chart, which is enough if the text has one chart and the input has one of that name.
fn chart_of(text: &str, manifests: &Manifests) -> Option<PathBuf> {
    let names: BTreeSet<&str> = text.lines().filter_map(source_comment).map(|(name, _)| name).collect();
    let name = names.first().filter(|_| names.len() == 1)?;
    let mut charts = manifests.charts.iter().filter(|(_, chart)| chart.name() == *name);
    charts.next().filter(|_| charts.next().is_none()).map(|(folder, _)| folder.clone())
}

//! From a source as it is written to what Helm or Kustomize makes of it.

use std::collections::HashMap;

use super::part::{Form, Part};
use super::source::{Source, Tool};
use crate::manifests::render::{Helm, Job, Kustomize, Outline, Refusal, Rendered, Runner};
use crate::manifests::{Gap, GapKind, Hides, Manifests, Place, Rendering, documents};

/// With the limit on depth, this ends a chart that writes ever new Applications for itself.
const MAX_RENDERS: usize = 5_000;

/// Two that are equal render the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Recipe {
    Helm(Helm),
    Kustomize(Kustomize),
}

pub struct Renderer {
    runner: Runner,
    /// By file.
    outlines: HashMap<usize, Outline>,
    renders: usize,
}

impl Renderer {
    pub fn new(settings: Rendering, manifests: &Manifests) -> Self {
        // `argocd-cm` is as often a Helm value or a patch as a ConfigMap.
        let is_lifted =
            |text: &str| text.contains("LoadRestrictionsNone") && text.to_lowercase().contains("buildoptions");
        let lifts_load_restriction = manifests.files.iter().any(|file| is_lifted(&file.text));
        Self { runner: Runner { settings, lifts_load_restriction }, outlines: HashMap::new(), renders: 0 }
    }

    pub fn recipe(&self, tool: Tool, job: &Job) -> Result<Recipe, Refusal> {
        match tool {
            Tool::Helm => Helm::new(job, &self.runner).map(Recipe::Helm),
            _ => Kustomize::new(job).map(Recipe::Kustomize),
        }
    }

    /// Adds the objects to the manifests, each in the file that it was made from.
    pub fn render(
        &mut self,
        manifests: &mut Manifests,
        recipe: &Recipe,
        source: &Source,
        written: &Part,
    ) -> Result<Part, Refusal> {
        self.renders += 1;
        let documents = match recipe {
            _ if self.renders > MAX_RENDERS => {
                Err(Refusal::Failed(format!("the limit is {MAX_RENDERS} renders a run")))
            }
            Recipe::Helm(helm) => helm.render(&self.runner),
            Recipe::Kustomize(kustomize) => kustomize.render(&self.runner),
        }?;
        let (files, folders) = (written.files.clone(), written.folders.clone());
        let mut part = Part { files, folders, form: Form::Rendered, ..Part::default() };
        let Some(&main) = written.files.first() else { return Ok(part) };
        for Rendered { node, origin } in documents {
            let origin = origin.and_then(|path| manifests.open(&path, &source.top));
            let outline = |file: usize| Outline::of(&manifests.files[file].text);
            let node = match origin {
                Some(file) => self.outlines.entry(file).or_insert_with(|| outline(file)).place(&node),
                None => node.placed(0),
            };
            let first = manifests.objects.len();
            manifests.objects.extend(documents::objects(origin.unwrap_or(main), &[node], &mut part.gaps));
            part.objects.extend(first..manifests.objects.len());
            part.files.extend(origin);
        }
        Ok(part)
    }
}

/// The source as it is written, with the refusal in place of the advice to render it.
pub fn refused(written: &Part, refusal: Refusal, what: &str, place: Place) -> Part {
    let (kind, cause, message) = match refusal {
        Refusal::NeedsNetwork(download) => (GapKind::NeedsNetwork, String::new(), format!("it needs {download}")),
        Refusal::NoProgram(program) => (GapKind::RenderFailed, program.to_owned(), format!("PATH has no {program}")),
        Refusal::Failed(message) => (GapKind::RenderFailed, message.clone(), message),
    };
    let gap = Gap::new(kind, place, format!("{what} is not rendered: {message}")).caused_by(cause);
    Part { gaps: vec![gap.hiding(Hides::anything_if(written.may_hide()))], ..written.clone() }
}

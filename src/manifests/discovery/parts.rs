//! The part that each source gives, made once however many Applications share it.

use std::collections::HashMap;
use std::path::PathBuf;

use super::as_written;
use super::part::Part;
use super::rendering::{Recipe, Renderer, refused};
use super::source::{Source, Tool};
use crate::manifests::render::{Job, Refusal};
use crate::manifests::templates::mentions_order;
use crate::manifests::{Found, Gap, GapKind, Hides, Manifests, Place, Rendering};

/// As for the controller, no real repository nests deeper.
const MAX_DEPTH: usize = 32;

/// The Application that gives a source.
pub struct Owner<'a> {
    pub object: usize,
    pub place: Place,
    /// How many Applications and sets lie above it.
    pub depth: usize,
    pub references: &'a HashMap<String, Option<PathBuf>>,
}

pub struct Parts {
    pub all: Vec<Part>,
    renderer: Option<Renderer>,
    written: HashMap<(PathBuf, Tool, u64), usize>,
    /// By a part as it is written: as much of it as the input has.
    confined: HashMap<usize, usize>,
    rendered: HashMap<Recipe, usize>,
}

impl Parts {
    pub fn new(rendering: Option<Rendering>, manifests: &Manifests) -> Self {
        let (all, written, confined, rendered) = Default::default();
        Self { all, renderer: rendering.map(|it| Renderer::new(it, manifests)), written, confined, rendered }
    }

    pub fn add(&mut self, part: Part) -> usize {
        self.all.push(part);
        self.all.len() - 1
    }

    pub fn written(&mut self, manifests: &mut Manifests, source: &Source, place: Option<Place>) -> usize {
        *self.written.entry(source.key()).or_insert_with(|| {
            self.all.push(as_written::read(manifests, source, place));
            self.all.len() - 1
        })
    }

    pub fn owned(&mut self, manifests: &mut Manifests, source: &Source, owner: &Owner) -> usize {
        let written = self.written(manifests, source, Some(owner.place));
        if self.renderer.is_some() {
            return self.rendered(manifests, source, written, Some(owner));
        }
        *self.confined.entry(written).or_insert_with(|| {
            let Some(part) = confine(&self.all[written], manifests, source, owner) else { return written };
            self.all.push(part);
            self.all.len() - 1
        })
    }

    /// Rendering what no Application syncs is only worth it, and its failure only worth a word, if the user has pointed
    /// at it or it bears on the order.
    pub fn unclaimed(&mut self, manifests: &mut Manifests, source: &Source) -> usize {
        let written = self.written(manifests, source, None);
        let main = self.all[written].files.first().map(|file| manifests.files[*file].found);
        let is_named = manifests.folders.contains(&source.folder) || main == Some(Found::Named);
        let is_fragment = manifests.kustomizations.get(&source.folder).is_some_and(|it| it.is_component())
            || manifests.charts.get(&source.folder).is_some_and(|chart| chart.is_library());
        if self.renderer.is_none() {
            written
        } else if !is_fragment && (is_named || self.all[written].bears_on_order(manifests)) {
            self.rendered(manifests, source, written, None)
        } else {
            self.add(Part { gaps: Vec::new(), ..self.all[written].clone() })
        }
    }

    fn rendered(&mut self, manifests: &mut Manifests, source: &Source, written: usize, owner: Option<&Owner>) -> usize {
        let needs_program = matches!(source.tool, Tool::Helm | Tool::Kustomize);
        let (Some(renderer), Some(&main)) =
            (self.renderer.as_mut().filter(|_| needs_program), self.all[written].files.first())
        else {
            return written;
        };
        let (application, none) = (owner.map(|owner| &manifests.objects[owner.object]), HashMap::new());
        let what = application.map_or_else(|| manifests.shown(&source.folder), ToString::to_string);
        let references = owner.map_or(&none, |owner| owner.references);
        let job = Job { folder: &source.folder, top: &source.top, source: &source.settings, application, references };
        let recipe = renderer.recipe(source.tool, &job);
        if let Some(known) = recipe.as_ref().ok().and_then(|recipe| self.rendered.get(recipe)) {
            return *known;
        }
        let part = match &recipe {
            Ok(_) if owner.is_some_and(|owner| owner.depth >= MAX_DEPTH) => {
                Err(Refusal::Failed(format!("it lies deeper than the limit of {MAX_DEPTH} parents")))
            }
            Ok(recipe) => renderer.render(manifests, recipe, source, &self.all[written]),
            Err(refusal) => Err(refusal.clone()),
        };
        let place = owner.map_or(Place { file: main, at: 0 }, |owner| owner.place);
        let part = part.unwrap_or_else(|refusal| refused(&self.all[written], refusal, &what, place));
        let index = self.add(part);
        self.rendered.extend(recipe.ok().map(|recipe| (recipe, index)));
        index
    }
}

/// Without rendering, a source is not followed out of the input, though a kustomization or a chart of the input is.
/// None if all of the part may be used.
fn confine(part: &Part, manifests: &Manifests, source: &Source, owner: &Owner) -> Option<Part> {
    let is_outside = |file: &usize| manifests.files[*file].found == Found::Glanced;
    let entrance = if source.tool == Tool::Directory { &part.files[..] } else { part.files.get(..1)? };
    entrance.iter().any(is_outside).then_some(())?;
    let (outside, files): (Vec<usize>, Vec<usize>) = part.files.iter().partition(|file| is_outside(file));
    let objects = part.objects.iter().copied().filter(|object| !is_outside(&manifests.objects[*object].file)).collect();
    let application = &manifests.objects[owner.object];
    let has_more = part.may_hide() || outside.iter().any(|file| mentions_order(&manifests.files[*file].text));
    let gap = (has_more && application.node["status"]["resources"].is_null()).then(|| {
        let folder = manifests.shown(&source.folder);
        let message = format!("{application} syncs Applications or gates from {folder}, which is not all in the input");
        Gap::new(GapKind::Elsewhere, owner.place, message).hiding(Hides::Anything).caused_by("outside")
    });
    Some(Part { objects, files, gaps: gap.into_iter().collect(), is_partial: true, ..part.clone() })
}

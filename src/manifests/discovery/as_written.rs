//! What can be told of a source without running a program, and what cannot.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::Glob;

use super::part::{Form, Part};
use super::source::{Source, Tool};
use crate::manifests::kustomize::{self, Kustomization};
use crate::manifests::templates::mentions_order;
use crate::manifests::{Gap, GapKind, Hides, Manifests, Place, chart, file, file_text, paths};

/// `place` is where an Application gives the source.
pub fn read(manifests: &mut Manifests, source: &Source, place: Option<Place>) -> Part {
    let mut reader = Reader { manifests, source, place, part: Part::default() };
    match source.tool {
        Tool::Directory => reader.directory(),
        Tool::Helm => reader.chart(),
        Tool::Kustomize => reader.kustomization(),
        Tool::Plugin => reader.plugin(),
    }
    reader.part
}

struct Reader<'a> {
    manifests: &'a mut Manifests,
    source: &'a Source,
    place: Option<Place>,
    part: Part,
}

impl Reader<'_> {
    fn paths(&self, folder: &Path, recurse: bool) -> Vec<PathBuf> {
        let is_within = paths::is_within(folder, &self.source.top) && folder.is_dir();
        let files = if is_within { file::walk(folder, recurse, &self.manifests.ignored) } else { Vec::new() };
        files.into_iter().map(|(path, _)| path).collect()
    }

    fn open(&mut self, path: &Path) -> Option<usize> {
        self.manifests.open(path, &self.source.top)
    }

    fn take(&mut self, file: usize) {
        self.part.files.push(file);
        self.part.objects.extend(self.manifests.files[file].objects.clone());
        self.part.is_partial |= self.manifests.files[file].template.is_some();
    }

    /// Looks into a file that is not read as a manifest.
    fn has_text(&self, path: &Path, test: impl Fn(&str) -> bool) -> bool {
        match self.manifests.known(path) {
            Some(file) => test(&self.manifests.files[file].text),
            None => path.is_file() && file_text::read(path).is_ok_and(|text| test(&text)),
        }
    }

    fn needs_other_tool(&mut self, tool: &str, may_hide: bool) {
        let message = format!("{} needs {tool}, which is not run", self.manifests.shown(&self.source.folder));
        let gap = |place| Gap::new(GapKind::Foreign, place, message).hiding(Hides::anything_if(may_hide));
        self.part.gaps.extend(self.place.map(gap).map(|gap| gap.caused_by(tool)));
        self.part.is_partial = true;
    }

    fn directory(&mut self) {
        let (folder, options) = (&self.source.folder, &self.source.settings["directory"]);
        let glob = |pattern: &str| Some(Glob::new(pattern).ok().filter(|_| !pattern.is_empty())?.compile_matcher());
        let (include, exclude) = (glob(options["include"].text()), glob(options["exclude"].text()));
        let mut jsonnet = None;
        self.part.folders.push(folder.clone());
        for path in self.paths(folder, options["recurse"].is_true()) {
            let name = path.strip_prefix(folder).unwrap_or(&path);
            if include.as_ref().is_some_and(|it| !it.is_match(name))
                || exclude.as_ref().is_some_and(|it| it.is_match(name))
            {
                self.part.passed_over.extend(self.manifests.known(&path));
            } else if path.extension().is_some_and(|extension| extension == "jsonnet") {
                let names_one = |text: &str| text.contains("Application") || text.contains("WaveGate");
                jsonnet = Some(jsonnet == Some(true) || self.has_text(&path, names_one));
            } else if let Some(file) = file::is_manifest(&path).then(|| self.open(&path)).flatten() {
                self.take(file);
            }
        }
        jsonnet.into_iter().for_each(|may_hide| self.needs_other_tool("Jsonnet", may_hide));
    }

    /// A plugin usually wraps another tool, or only fills in values.
    fn plugin(&mut self) {
        let (folder, top) = (&self.source.folder, &self.source.top);
        if self.manifests.kustomization(folder, top).is_some() {
            self.kustomization();
        } else if self.manifests.chart(folder, top).is_some() {
            self.chart();
        } else {
            self.directory();
            self.part.form = Form::Templates;
        }
        let may_hide = self.part.bears_on_order(self.manifests)
            || self.paths(folder, true).iter().any(|path| self.has_text(path, mentions_order));
        self.part.gaps.clear();
        self.part.is_inexact = true;
        self.needs_other_tool("a config management plugin", may_hide);
    }

    fn chart(&mut self) {
        self.part.form = Form::Templates;
        let (mut templates, mut has_dependencies, mut may_hide, mut place) = (0, false, false, None);
        let (mut pending, mut seen) = (vec![self.source.folder.clone()], HashSet::new());
        while let Some(folder) = pending.pop() {
            let chart = seen.insert(folder.clone()).then(|| self.manifests.chart(&folder, &self.source.top));
            let Some(chart) = chart.flatten() else { continue };
            place = place.or(Some(Place { file: chart.file, at: 0 }));
            self.part.files.push(chart.file);
            for path in chart::MANIFEST_FOLDERS.map(|name| self.paths(&folder.join(name), true)).concat() {
                let is_template =
                    path.starts_with(folder.join("templates")) && self.has_text(&path, |it| it.contains("{{"));
                if is_template {
                    may_hide |= self.has_text(&path, mentions_order);
                    templates += usize::from(file::is_manifest(&path));
                    self.part.files.extend(self.manifests.known(&path));
                } else if let Some(file) = file::is_manifest(&path).then(|| self.open(&path)).flatten() {
                    self.take(file);
                }
            }
            // Charts often copy whole objects from their values.
            may_hide |= self.has_text(&folder.join("values.yaml"), mentions_order);
            may_hide |= chart.dependencies().iter().any(|it| chart::writes_applications(it["name"].text()));
            has_dependencies |= !chart.dependencies().is_empty();
            pending.extend(chart.dependencies().iter().filter_map(|it| chart::local_dependency(&folder, it)));
            pending
                .extend(std::fs::read_dir(folder.join("charts")).into_iter().flatten().flatten().map(|it| it.path()));
            self.part.folders.push(folder);
        }
        let what = match templates {
            0 if !has_dependencies => return,
            0 => "dependencies".to_owned(),
            1 => "1 template".to_owned(),
            many => format!("{many} templates"),
        };
        let folder = self.manifests.shown(&self.source.folder);
        let bring = if may_hide { ", which may bring Applications" } else { "" };
        let message = format!("the chart {folder} is not rendered: skipped its {what}{bring}");
        let gap = |place| Gap::new(GapKind::Unrendered, place, message).hiding(Hides::anything_if(may_hide));
        // A chart that only wraps others has nothing of its own to tell of.
        self.part
            .gaps
            .extend(place.map(gap).map(|gap| if templates == 0 { gap.caused_by("dependencies") } else { gap }));
        self.part.is_partial = true;
    }

    fn kustomization(&mut self) {
        self.part.form = Form::Kustomization;
        let (folder, options) = (&self.source.folder, &self.source.settings["kustomize"]);
        let namespace = options["namespace"].as_str().filter(|it| !it.is_empty()).map(Into::into);
        let components = options["components"].items().iter().map(|it| paths::tidy(&folder.join(it.text())));
        let mut pending: Vec<_> = components.chain([folder.clone()]).map(|path| (path, namespace.clone())).collect();
        let (mut used, mut seen) = (Vec::new(), HashSet::new());
        while let Some((path, namespace)) = pending.pop() {
            if !seen.insert(path.clone()) {
            } else if let Some(kustomization) = self.manifests.kustomization(&path, &self.source.top) {
                let namespace = namespace.or(kustomization.namespace());
                pending.extend(kustomization.resources.iter().map(|resource| (resource.clone(), namespace.clone())));
                self.part.is_partial |= kustomization.has_unseen_objects();
                self.part.files.push(kustomization.file);
                self.part.folders.push(path);
                used.push(kustomization);
            } else if let Some(file) = self.open(&path) {
                self.take(file);
                let objects = self.manifests.files[file].objects.clone();
                self.part.namespaces.extend(objects.filter_map(|object| Some((object, namespace.clone()?))));
            }
        }
        let patches: Vec<usize> = used.iter().flat_map(|it| &it.patches).filter_map(|path| self.open(path)).collect();
        let gap = self.changed_applications(&used).or_else(|| self.changed_waves(&used, &patches));
        self.part.is_inexact = gap.is_some();
        self.part.gaps.extend(gap);
        self.part.files.extend(patches);
    }

    /// Any edit may rename an Application or move it, and only Kustomize can tell which it touches.
    fn changed_applications(&self, used: &[Kustomization]) -> Option<Gap> {
        self.part.bears_on_order(self.manifests).then_some(())?;
        let in_options = kustomize::first_edit(&self.source.settings["kustomize"]).zip(self.place);
        let in_files =
            used.iter().find_map(|it| Some((kustomize::first_edit(&it.node)?, Place { file: it.file, at: 0 })));
        let ((field, value), place) = in_options.or(in_files)?;
        let message = format!("Kustomize may change Applications or gates here, and {field} is not applied");
        Some(Gap::new(GapKind::Unrendered, Place { at: value.at, ..place }, message).hiding(Hides::Anything))
    }

    fn changed_waves(&self, used: &[Kustomization], patches: &[usize]) -> Option<Gap> {
        let mut in_options = false;
        self.source.settings["kustomize"].each_text(&mut |text| in_options |= kustomize::order_key(text).is_some());
        let mut annotations = self.source.settings["kustomize"]["commonAnnotations"].entries();
        in_options |= annotations.any(|(key, _)| kustomize::order_key(key).is_some());
        let mut files = used.iter().map(|it| it.file).chain(patches.iter().copied());
        let in_files =
            files.find_map(|file| Some(Place { file, at: kustomize::order_key(&self.manifests.files[file].text)? }));
        let place = in_files.or(self.place.filter(|_| in_options))?;
        Some(Gap::new(GapKind::Unrendered, place, "Kustomize changes the order here, and its patches are not applied"))
    }
}

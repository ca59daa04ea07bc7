//! Following the input from its roots down.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::graph::{Graph, Outcome};
use super::part::Part;
use super::parts::{Owner, Parts};
use super::roots::{Location, Roots};
use super::source::{Source, Tool};
use super::stdin::Stdin;
use crate::manifests::sets::{self, Cluster, Expander};
use crate::manifests::{Found, Gap, GapKind, Hides, Manifests, Node, Object, Options, chart};

pub fn walk(manifests: &mut Manifests, options: &Options) -> Result<Graph, String> {
    mark_patches(manifests);
    let (mut plain, projects) = (plain_objects(manifests), projects(manifests));
    let mut walk = Walk {
        roots: Roots::new(manifests),
        parts: Parts::new(options.rendering, manifests),
        stdin: Stdin::new(manifests, options.stdin_for.as_deref())?,
        listed_sets: listed_sets(manifests),
        clusters: options.clusters.clone(),
        manifests,
        expander: Expander::default(),
        outcomes: HashMap::new(),
        seen: HashSet::new(),
        sets: BTreeMap::new(),
        covered: HashSet::new(),
    };
    walk.follow(plain.clone());
    let mut unclaimed = Vec::new();
    for source in projects {
        if !walk.covered.contains(&source.folder) {
            let part = walk.unclaimed(&source);
            unclaimed.push(part);
            walk.follow(walk.parts.all[part].objects.clone());
        }
    }
    walk.stdin.check_taken()?;
    if walk.stdin.is_taken {
        plain.retain(|object| Some(walk.manifests.objects[*object].file) != walk.manifests.stdin);
    }
    Ok(Graph { parts: walk.parts.all, plain, unclaimed, outcomes: walk.outcomes })
}

fn mark_patches(manifests: &mut Manifests) {
    let patches = manifests.kustomizations.values().flat_map(|kustomization| &kustomization.patches);
    for file in patches.filter_map(|path| manifests.known(path)).collect::<HashSet<_>>() {
        manifests.objects[manifests.files[file].objects.clone()].iter_mut().for_each(|object| object.is_patch = true);
    }
}

/// Those of the input that no chart or kustomization of it makes something else of.
fn plain_objects(manifests: &Manifests) -> Vec<usize> {
    let resources: HashSet<&PathBuf> = manifests.kustomizations.values().flat_map(|it| &it.resources).collect();
    let is_of_chart = |folder: &Path| {
        chart::MANIFEST_FOLDERS.iter().any(|name| folder.ends_with(name))
            && folder.parent().is_some_and(|chart| manifests.charts.contains_key(chart))
    };
    let is_plain = |path: &PathBuf| !resources.contains(path) && !path.ancestors().any(is_of_chart);
    let files = manifests.files.iter().filter(|file| file.path.as_ref().is_none_or(is_plain));
    files.flat_map(|file| file.objects.clone()).collect()
}

/// The input's charts and kustomizations, those that no other uses first.
fn projects(manifests: &Manifests) -> Vec<Source> {
    let mut used: HashSet<PathBuf> = manifests.kustomizations.values().flat_map(|it| it.resources.clone()).collect();
    for (folder, chart) in &manifests.charts {
        used.extend(chart.dependencies().iter().filter_map(|dependency| chart::local_dependency(folder, dependency)));
    }
    let overlays = manifests.kustomizations.keys().map(|folder| Source::unclaimed(folder.clone(), Tool::Kustomize));
    let charts = manifests.charts.keys().map(|folder| Source::unclaimed(folder.clone(), Tool::Helm));
    let mut projects: Vec<Source> = overlays.chain(charts).collect();
    projects.sort_by_key(|project| used.contains(&project.folder));
    projects
}

/// By a set's name: the files with Applications that name it as their owner, as in a cluster's own listing.
fn listed_sets(manifests: &Manifests) -> HashMap<String, HashSet<usize>> {
    let mut listed = HashMap::<_, HashSet<_>>::new();
    for application in manifests.objects.iter().filter(|object| object.is_application()) {
        let owners = application.node["metadata"]["ownerReferences"].items().iter();
        for set in owners.filter(|owner| owner["kind"].text() == "ApplicationSet") {
            listed.entry(set["name"].text().to_owned()).or_default().insert(application.file);
        }
    }
    listed
}

struct Walk<'a> {
    manifests: &'a mut Manifests,
    roots: Roots,
    parts: Parts,
    stdin: Stdin,
    expander: Expander,
    clusters: Vec<Cluster>,
    listed_sets: HashMap<String, HashSet<usize>>,
    outcomes: HashMap<usize, Outcome>,
    seen: HashSet<usize>,
    /// By the object of a set that reads clusters: how many were known when it was expanded.
    sets: BTreeMap<usize, usize>,
    /// The folders that some part has taken in.
    covered: HashSet<PathBuf>,
}

impl Walk<'_> {
    /// One generation at a time, so that all of its paths count as evidence before any is looked up.
    fn follow(&mut self, mut generation: Vec<usize>) {
        let mut depth = 0;
        loop {
            generation.retain(|object| !self.manifests.objects[*object].is_patch && self.seen.insert(*object));
            let objects = || generation.iter().map(|object| (*object, &self.manifests.objects[*object]));
            self.clusters.extend(objects().filter_map(|(_, object)| Cluster::of_secret(object)));
            let of_kind =
                |test: fn(&Object) -> bool| objects().filter(|it| test(it.1)).map(|it| it.0).collect::<Vec<_>>();
            let (applications, mut sets) = (of_kind(Object::is_application), of_kind(Object::is_application_set));
            if generation.is_empty() {
                // A render may have brought cluster Secrets since.
                sets.extend(self.sets.iter().filter(|(_, known)| **known < self.clusters.len()).map(|(set, _)| *set));
                if sets.is_empty() {
                    return;
                }
            }
            applications.iter().for_each(|application| self.learn(*application));
            generation = sets.into_iter().flat_map(|set| self.expand(set)).collect();
            let mut parts = Vec::new();
            for application in applications {
                let outcome = self.sources(application, depth);
                parts.extend(&outcome.parts);
                self.outcomes.insert(application, outcome);
            }
            parts.sort_unstable();
            parts.dedup();
            for part in parts.into_iter().map(|part: usize| &self.parts.all[part]) {
                generation.extend(&part.objects);
                self.covered.extend(part.folders.iter().cloned());
            }
            depth += 1;
        }
    }

    fn learn(&mut self, application: usize) {
        let application = &self.manifests.objects[application];
        for source in application.sources() {
            let top = source.get("ref").and_then(|_| Location::new(source["repoURL"].text(), ""));
            for location in Location::of(source).into_iter().chain(top) {
                self.roots.learn(self.manifests.files[application.file].folder(), &location);
            }
        }
    }

    /// Returns the objects of its Applications.
    fn expand(&mut self, index: usize) -> Vec<usize> {
        let set = &self.manifests.objects[index];
        // A repository may keep an old listing among its notes, which says nothing of the set as it is written.
        let is_live = !set.node["metadata"]["uid"].is_null();
        let counts = |file: &usize| is_live || *file == set.file || self.manifests.files[*file].found == Found::Named;
        let is_listed = self.listed_sets.get(set.name()).is_some_and(|files| files.iter().any(counts));
        if set.node["spec"]["generators"].is_null() || is_listed {
            return Vec::new();
        }
        if reads_clusters(&set.node["spec"]) {
            self.sets.insert(index, self.clusters.len());
        }
        let (file, roots) = (set.file, &mut self.roots);
        let home = self.manifests.files[file].folder();
        let mut find_checkout = |url: &str, folders: &[String]| {
            let folders = folders.iter().map(String::as_str).chain([""]);
            let locations: Vec<Location> = folders.filter_map(|folder| Location::new(url, folder)).collect();
            locations.iter().for_each(|location| roots.learn(home, location));
            locations.iter().find_map(|location| roots.find(home, location))
        };
        let mut outcome = Outcome::default();
        match self.expander.expand(set, &self.clusters, &mut find_checkout) {
            Ok(nodes) => {
                let first = self.manifests.objects.len();
                self.manifests.objects.extend(nodes.into_iter().map(|node| Object::generated(file, node, index)));
                outcome.generated.extend(first..self.manifests.objects.len());
            }
            Err(failure) => {
                outcome.generated = self.stdin.generated_by(set, self.manifests);
                outcome.gaps.extend(outcome.generated.is_empty().then(|| sets::gap(set, &failure)));
                outcome.generated.iter().for_each(|object| self.manifests.objects[*object].set = Some(index));
            }
        }
        let generated = outcome.generated.clone();
        self.outcomes.insert(index, outcome);
        generated
    }

    fn sources(&mut self, object: usize, depth: usize) -> Outcome {
        let application = &self.manifests.objects[object];
        let (name, sources, file) = (application.name().to_owned(), application.sources().to_vec(), application.file);
        let home = self.manifests.files[file].folder().map(Path::to_owned);
        let mut find = |location: Option<Location>| {
            let top = self.roots.find(home.as_deref(), location.as_ref()?)?;
            Some((location?.under(&top), top))
        };
        let mut top = |source: &Node| find(Location::new(source["repoURL"].text(), "")).map(|(_, top)| top);
        let references = sources.iter().filter_map(|it| Some((it["ref"].as_str()?.to_owned(), top(it)))).collect();
        let with_manifests =
            sources.iter().filter(|it| it["ref"].is_null() || !it["path"].is_zero() || !it["chart"].is_zero());
        let located: Vec<_> = with_manifests.map(|source| (source, find(Location::of(source)))).collect();

        let mut outcome = Outcome::default();
        let mut found = Vec::new();
        for (written, location) in located {
            let source = location.map(|(folder, top)| Source::new(self.manifests, (&top, folder), written, &name));
            found.push((written, source));
        }
        // Of several sources, a pipe more likely stands for one that cannot be read as it is.
        found.sort_by_key(|(_, source)| source.as_ref().is_some_and(|source| source.tool == Tool::Directory));
        for (written, source) in found {
            let place = self.manifests.objects[object].place_of(written.get("path").unwrap_or(written));
            let is_piped = self.stdin.is_for_application(&name)
                || source.as_ref().is_some_and(|it| it.tool != Tool::Directory && self.stdin.is_for_folder(&it.folder));
            match source {
                source if is_piped => outcome.parts.push(self.piped(source.as_ref())),
                Some(source) => {
                    outcome.is_partial |= self.manifests.ignored.has(&source.folder, true);
                    let owner = Owner { object, place, depth, references: &references };
                    outcome.parts.push(self.parts.owned(self.manifests, &source, &owner));
                }
                None => {
                    outcome.is_partial = true;
                    outcome.gaps.extend(unseen_parent(&self.manifests.objects[object], written));
                }
            }
        }
        outcome
    }

    fn piped(&mut self, source: Option<&Source>) -> usize {
        let (written, none) = (source.map(|source| self.parts.written(self.manifests, source, None)), Part::default());
        let part = self.stdin.take(self.manifests, written.map_or(&none, |written| &self.parts.all[written]));
        self.parts.add(part)
    }

    fn unclaimed(&mut self, source: &Source) -> usize {
        let part = match self.stdin.is_for_folder(&source.folder) {
            true => self.piped(Some(source)),
            false => self.parts.unclaimed(self.manifests, source),
        };
        self.covered.extend(self.parts.all[part].folders.iter().cloned());
        part
    }
}

fn reads_clusters(spec: &Node) -> bool {
    let reads = |it: &Node| !it["clusters"].is_null() || reads_clusters(&it["matrix"]) || reads_clusters(&it["merge"]);
    spec["generators"].items().iter().any(reads)
}

/// An Application that deploys to its own namespace, and is not Argo CD itself, is most likely a parent.
fn unseen_parent(application: &Object, source: &Node) -> Option<Gap> {
    let destination = application.node["spec"]["destination"]["namespace"].text();
    let is_argo_cd =
        ["argocd", "argo-cd"].contains(&application.name()) || source["repoURL"].text().contains("/argoproj");
    let origin = match source["chart"].text() {
        "" if destination == application.namespace().unwrap_or("argocd") && !is_argo_cd => source.get("path")?,
        name if chart::writes_applications(name) => &source["chart"],
        _ => return None,
    };
    let message = format!("{application} may bring Applications from {}, which is not in the input", origin.text());
    let gap = Gap::new(GapKind::Elsewhere, application.place_of(origin), message).hiding(Hides::Anything);
    // A cluster's own listing tells the children.
    application.node["status"]["resources"].is_null().then(|| gap.caused_by("unseen"))
}

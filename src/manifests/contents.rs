//! Which objects are synced together.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use globset::Glob;

use super::roots::Roots;
use super::{Manifests, Node};

/// The objects of one sync. Applications with the same sources share a bundle. What no Application of the input
/// syncs is bundled by kustomization, by folder, or as all of standard input.
#[derive(Default)]
pub struct Bundle {
    pub objects: Vec<usize>,
    /// The objects of the Applications that sync it.
    pub owners: Vec<usize>,
    /// Kustomize changes waves or hooks in it, so what is written may not be what is synced.
    pub is_inexact: bool,
}

pub struct Contents {
    pub bundles: Vec<Bundle>,
    /// By an Application's object: its bundle, if its sources are in the input.
    pub bundle_of: HashMap<usize, usize>,
    /// By file: the namespace that a kustomization gives its objects.
    pub namespaces: HashMap<usize, String>,
}

/// A folder, and how Argo CD picks files from it.
#[derive(PartialEq, Eq, Hash)]
struct Selection {
    folder: PathBuf,
    recurse: bool,
    include: String,
    exclude: String,
}

impl Selection {
    fn new(folder: PathBuf, directory: &Node) -> Self {
        let (include, exclude) = (directory["include"].text().to_owned(), directory["exclude"].text().to_owned());
        Self { folder, recurse: directory["recurse"].is_true(), include, exclude }
    }
}

#[derive(Default)]
struct Picked {
    files: BTreeSet<usize>,
    is_inexact: bool,
}

struct Picker<'a> {
    manifests: &'a Manifests,
    by_path: BTreeMap<&'a Path, usize>,
    by_folder: HashMap<&'a Path, Vec<usize>>,
    namespaces: HashMap<usize, String>,
}

impl Contents {
    pub fn of(manifests: &Manifests) -> Self {
        let objects = || manifests.objects.iter().enumerate().filter(|(_, object)| !object.is_patch);
        let applications = || objects().filter(|(_, object)| object.is_application());
        let roots = Roots::new(manifests, &applications().map(|(_, object)| object).collect::<Vec<_>>());
        let mut picker = Picker::new(manifests);

        let mut picks: Vec<(Picked, Vec<usize>)> = Vec::new();
        let mut bundle_of = HashMap::new();
        let mut known = HashMap::new();
        for (index, application) in applications() {
            let select = |source: &Node| Some(Selection::new(roots.folder(application, source)?, &source["directory"]));
            let selections: Vec<Selection> = application.sources().iter().filter_map(select).collect();
            if selections.is_empty() {
                continue;
            }
            let bundle = *known.entry(selections).or_insert_with_key(|selections| {
                let mut picked = Picked::default();
                selections.iter().for_each(|selection| picker.pick(selection, &mut picked));
                picks.push((picked, Vec::new()));
                picks.len() - 1
            });
            picks[bundle].1.push(index);
            bundle_of.insert(index, bundle);
        }
        let loose = picker.rest(picks.iter().flat_map(|(picked, _)| &picked.files).copied().collect());
        picks.extend(loose.into_iter().map(|picked| (picked, Vec::new())));

        let mut by_file = vec![Vec::new(); manifests.files.len()];
        for (index, object) in objects().filter(|(_, object)| object.set.is_none()) {
            by_file[object.file].push(index);
        }
        let bundle = |(picked, owners): (Picked, _)| Bundle {
            objects: picked.files.iter().flat_map(|file| &by_file[*file]).copied().collect(),
            owners,
            is_inexact: picked.is_inexact,
        };
        Self { bundles: picks.into_iter().map(bundle).collect(), bundle_of, namespaces: picker.namespaces }
    }
}

impl<'a> Picker<'a> {
    fn new(manifests: &'a Manifests) -> Self {
        let (mut by_path, mut by_folder) = (BTreeMap::new(), HashMap::<_, Vec<_>>::new());
        for (index, file) in manifests.files.iter().enumerate() {
            if let (Some(path), Some(folder)) = (file.path.as_deref(), file.folder()) {
                by_path.insert(path, index);
                by_folder.entry(folder).or_default().push(index);
            }
        }
        Self { manifests, by_path, by_folder, namespaces: HashMap::new() }
    }

    fn below(&self, folder: &Path) -> Vec<usize> {
        let from = self.by_path.range::<Path, _>((Bound::Included(folder), Bound::Unbounded));
        from.take_while(|(path, _)| path.starts_with(folder)).map(|(_, file)| *file).collect()
    }

    fn pick(&mut self, selection: &Selection, picked: &mut Picked) {
        let folder = selection.folder.as_path();
        if self.by_path.contains_key(&*folder.join("Chart.yaml")) {
            return picked.files.extend(["templates", "crds"].iter().flat_map(|part| self.below(&folder.join(part))));
        }
        if self.manifests.kustomizations.contains_key(folder) {
            return self.kustomize(folder, picked);
        }
        let glob = |pattern: &str| Some(Glob::new(pattern).ok().filter(|_| !pattern.is_empty())?.compile_matcher());
        let (include, exclude) = (glob(&selection.include), glob(&selection.exclude));
        let files = if selection.recurse {
            self.below(folder)
        } else {
            self.by_folder.get(folder).cloned().unwrap_or_default()
        };
        picked.files.extend(files.into_iter().filter(|file| {
            let path = self.manifests.files[*file].path.as_deref().and_then(|path| path.strip_prefix(folder).ok());
            path.is_some_and(|path| {
                include.as_ref().is_none_or(|glob| glob.is_match(path))
                    && exclude.as_ref().is_none_or(|glob| !glob.is_match(path))
            })
        }));
    }

    fn kustomize(&mut self, folder: &Path, picked: &mut Picked) {
        let mut seen = HashSet::new();
        let mut pending = vec![(folder, None)];
        while let Some((path, namespace)) = pending.pop() {
            if let Some(&file) = self.by_path.get(path) {
                picked.files.insert(file);
                if let Some(namespace) = namespace {
                    self.namespaces.entry(file).or_insert_with(|| String::clone(namespace));
                }
            } else if let Some(kustomization) = self.manifests.kustomizations.get(path).filter(|_| seen.insert(path)) {
                picked.is_inexact |= kustomization.changes_order;
                let namespace = namespace.or(kustomization.namespace.as_ref());
                pending.extend(kustomization.resources.iter().map(|resource| (resource.as_path(), namespace)));
            }
        }
    }

    /// Bundles for the files that are not yet `taken`.
    fn rest(&mut self, mut taken: HashSet<usize>) -> Vec<Picked> {
        let Manifests { files, kustomizations, .. } = self.manifests;
        let used: HashSet<&PathBuf> = kustomizations.values().flat_map(|other| &other.resources).collect();
        let mut picks = Vec::new();
        for folder in kustomizations.keys().filter(|folder| !used.contains(folder)) {
            let mut picked = Picked::default();
            self.kustomize(folder, &mut picked);
            if picked.files.iter().any(|file| !taken.contains(file)) {
                picks.push(picked);
            }
        }
        taken.extend(picks.iter().flat_map(|picked| &picked.files));
        let mut by_folder = BTreeMap::<_, Picked>::new();
        for (index, file) in files.iter().enumerate().filter(|(index, _)| !taken.contains(index)) {
            by_folder.entry(file.folder()).or_default().files.insert(index);
        }
        picks.extend(by_folder.into_values());
        picks
    }
}

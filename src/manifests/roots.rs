//! Which folder of the input a source's `path` means. Nothing on disk says which `repoURL` a folder is a checkout of,
//! so each URL gets the root under which most of its paths exist.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::kustomize::tidy;
use super::{Manifests, Node, Object, is_placeholder};

pub struct Roots<'a> {
    /// Every folder with a file of the input somewhere below it.
    folders: HashSet<&'a Path>,
    arguments: &'a [PathBuf],
    /// By file: the folders above it, nearest first, up to the top of its checkout.
    above: HashMap<usize, Vec<PathBuf>>,
    checkouts: HashMap<PathBuf, bool>,
    /// By root and URL: the paths that exist there.
    found: HashMap<PathBuf, HashMap<String, BTreeSet<PathBuf>>>,
    /// By root and path: the evidence of the two URLs with the best claim to it, best first.
    claims: HashMap<(PathBuf, PathBuf), Vec<usize>>,
}

impl<'a> Roots<'a> {
    pub fn new(manifests: &'a Manifests, applications: &[&Object]) -> Self {
        let folders = manifests.files.iter().filter_map(|file| file.folder()).flat_map(Path::ancestors).collect();
        let (above, checkouts, found, claims) = Default::default();
        let mut roots = Self { folders, arguments: &manifests.folders, above, checkouts, found, claims };
        let here = std::env::current_dir().unwrap_or_default();
        for application in applications {
            if !roots.above.contains_key(&application.file) {
                let above = roots.climb(manifests.files[application.file].folder().unwrap_or(&here));
                roots.above.insert(application.file, above);
            }
            for (url, path) in application.sources().iter().filter_map(locate) {
                let hits = roots.candidates(application).filter(|root| roots.holds(root, &path));
                for root in hits.cloned().collect::<Vec<_>>() {
                    roots.found.entry(root).or_default().entry(url.clone()).or_default().insert(path.clone());
                }
            }
        }
        for (root, urls) in &roots.found {
            for paths in urls.values() {
                let top = Some(Path::new("")).filter(|top| !paths.contains(*top));
                for path in paths.iter().map(PathBuf::as_path).chain(top) {
                    let claims = roots.claims.entry((root.clone(), path.to_owned())).or_default();
                    claims.push(Self::evidence(paths));
                    claims.sort_unstable_by(|a, b| b.cmp(a));
                    claims.truncate(2);
                }
            }
        }
        roots
    }

    fn climb(&mut self, folder: &Path) -> Vec<PathBuf> {
        let mut above = Vec::new();
        for folder in folder.ancestors() {
            above.push(folder.to_owned());
            if *self.checkouts.entry(folder.to_owned()).or_insert_with(|| folder.join(".git").exists()) {
                break;
            }
        }
        above
    }

    fn candidates(&self, application: &Object) -> impl Iterator<Item = &PathBuf> {
        self.above.get(&application.file).into_iter().flatten().chain(self.arguments)
    }

    fn holds(&self, root: &Path, path: &Path) -> bool {
        self.folders.contains(&*tidy(&root.join(path)))
    }

    fn is_checkout(&self, root: &Path) -> bool {
        self.checkouts.get(root) == Some(&true)
    }

    /// The path `.` exists under every root, and so is no evidence.
    fn evidence(paths: &BTreeSet<PathBuf>) -> usize {
        paths.len() - usize::from(paths.contains(Path::new("")))
    }

    pub fn folder(&self, application: &Object, source: &Node) -> Option<PathBuf> {
        let (url, path) = locate(source)?;
        let is_top = path.as_os_str().is_empty();
        let score = |root: &PathBuf| {
            let evidence = Self::evidence(self.found.get(root)?.get(&url)?);
            let on_disk = self.is_checkout(root) && !is_top && root.join(&path).is_dir();
            let is_named = self.arguments.contains(root);
            (evidence > 0 || is_named || self.is_checkout(root)).then_some((on_disk, evidence, is_named))
        };
        // The least of the reversed scores is the nearest of the best.
        let scored = self.candidates(application).filter_map(|root| Some((std::cmp::Reverse(score(root)?), root)));
        let (_, root) = scored.min_by_key(|(score, _)| *score)?;

        // Another repository may have a folder of the same name.
        let own = Self::evidence(self.found.get(root)?.get(&url)?);
        let claims = self.claims.get(&(root.clone(), path.clone()))?;
        let is_taken = claims.get(1).is_some_and(|second| *second >= own);
        (!is_taken && self.holds(root, &path)).then(|| tidy(&root.join(path)))
    }
}

/// A source's repository, however its URL is spelt, and its path. Of a path with placeholders, the part after them.
fn locate(source: &Node) -> Option<(String, PathBuf)> {
    let path = source["path"].as_str().filter(|_| source["chart"].text().is_empty())?;
    let parts: Vec<&str> = path.split('/').collect();
    let known = parts.iter().rposition(|part| is_placeholder(part)).map_or(0, |last| last + 1);
    let tail = tidy(&parts[known..].iter().collect::<PathBuf>());
    if known > 0 && tail.as_os_str().is_empty() {
        return None;
    }
    let url = source["repoURL"].text().to_lowercase();
    let url = url.rsplit("://").next().and_then(|rest| rest.rsplit('@').next()).unwrap_or_default();
    Some((url.trim_end_matches('/').trim_end_matches(".git").replace(':', "/"), tail))
}

//! Which folder a repository's URL means. A checkout's remotes say so. For a fork, a mirror or a plain folder nothing
//! does, and each URL gets the root under which most of its paths exist.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::manifests::paths::{self, tidy};
use crate::manifests::{Manifests, Node, file_text, is_placeholder};

/// A repository, however its URL is spelt, and a folder in it.
pub struct Location {
    url: String,
    path: PathBuf,
}

impl Location {
    /// Of a path with placeholders, the part after them is used.
    pub fn new(url: &str, path: &str) -> Option<Self> {
        let parts: Vec<&str> = path.split('/').collect();
        let known = parts.iter().rposition(|part| is_placeholder(part)).map_or(0, |last| last + 1);
        let path = tidy(&parts[known..].iter().collect::<PathBuf>());
        (known == 0 || !path.as_os_str().is_empty()).then(|| Self { url: normal(url), path })
    }

    pub fn of(source: &Node) -> Option<Self> {
        Self::new(source["repoURL"].text(), source["path"].as_str().filter(|_| source["chart"].text().is_empty())?)
    }

    pub fn under(&self, root: &Path) -> PathBuf {
        tidy(&root.join(&self.path))
    }

    /// The top exists under every root, and so is no evidence.
    fn is_top(&self) -> bool {
        self.path.as_os_str().is_empty()
    }
}

fn normal(url: &str) -> String {
    let url = url.to_lowercase();
    let url = url.rsplit("://").next().and_then(|rest| rest.rsplit('@').next()).unwrap_or_default();
    url.trim_end_matches('/').trim_end_matches(".git").replace(':', "/")
}

/// A folder that may be the top of a repository.
#[derive(Default)]
struct Root {
    path: PathBuf,
    is_checkout: bool,
    is_argument: bool,
    /// The user has pointed at it, so all under it counts. Above the input, only the input's own folders do.
    is_searched: bool,
    remotes: Vec<String>,
    /// Some source names one of `remotes`, so a URL that ends in another name is another repository.
    is_identified: bool,
    /// By URL: how many of its paths exist here.
    evidence: HashMap<String, usize>,
    /// By a path that exists here: the URLs that give it.
    claims: HashMap<PathBuf, HashSet<String>>,
}

pub struct Roots {
    roots: Vec<Root>,
    by_path: HashMap<PathBuf, usize>,
    /// By a file's folder: the roots above it, nearest first, and then the arguments.
    candidates: HashMap<PathBuf, Vec<usize>>,
    /// Every folder with a file of the input somewhere below it.
    folders: HashSet<PathBuf>,
    arguments: Vec<PathBuf>,
    here: PathBuf,
}

impl Roots {
    pub fn new(manifests: &Manifests) -> Self {
        let above: HashSet<&Path> =
            manifests.files.iter().filter_map(|it| it.folder()).flat_map(Path::ancestors).collect();
        let (roots, by_path, candidates) = Default::default();
        let (folders, arguments) = (above.into_iter().map(Path::to_owned).collect(), manifests.folders.clone());
        Self { roots, by_path, candidates, folders, arguments, here: manifests.here.clone() }
    }

    fn root(&mut self, path: &Path) -> usize {
        *self.by_path.entry(path.to_owned()).or_insert_with(|| {
            let (is_checkout, is_argument) = (path.join(".git").exists(), self.arguments.iter().any(|it| it == path));
            let is_searched = is_checkout || path == self.here || self.arguments.iter().any(|it| path.starts_with(it));
            let (remotes, path) = (if is_checkout { remotes(path) } else { Vec::new() }, path.to_owned());
            self.roots.push(Root { path, is_checkout, is_argument, is_searched, remotes, ..Root::default() });
            self.roots.len() - 1
        })
    }

    /// `home` is the folder of the file that gives a location. Standard input has none.
    fn candidates(&mut self, home: Option<&Path>) -> Vec<usize> {
        let home = home.unwrap_or(&self.here).to_owned();
        if !self.candidates.contains_key(&home) {
            let (top, arguments) = (paths::boundary(&home), self.arguments.clone());
            let above = home.ancestors().take_while(|above| above.starts_with(top));
            let found = above.chain(arguments.iter().map(PathBuf::as_path)).map(|path| self.root(path)).collect();
            self.candidates.insert(home.clone(), found);
        }
        self.candidates[&home].clone()
    }

    /// Counts a location as evidence. All that are known should be counted before any is looked up.
    pub fn learn(&mut self, home: Option<&Path>, location: &Location) {
        for candidate in self.candidates(home) {
            let root = &mut self.roots[candidate];
            root.is_identified |= root.remotes.contains(&location.url);
            let folder = location.under(&root.path);
            if self.folders.contains(&folder) || (root.is_searched && folder.is_dir()) {
                let is_new = root.claims.entry(location.path.clone()).or_default().insert(location.url.clone());
                *root.evidence.entry(location.url.clone()).or_default() += usize::from(is_new && !location.is_top());
            }
        }
    }

    /// The top of the location's repository, if the location exists there.
    pub fn find(&mut self, home: Option<&Path>, location: &Location) -> Option<PathBuf> {
        let candidates = self.candidates(home);
        let candidates = || candidates.iter().map(|candidate| &self.roots[*candidate]);
        let has_it = |root: &Root| root.claims.get(&location.path).is_some_and(|urls| urls.contains(&location.url));
        if let Some(root) = candidates().find(|root| root.remotes.contains(&location.url) && has_it(root)) {
            return Some(root.path.clone());
        }
        let score = |root: &Root| {
            let evidence = *root.evidence.get(&location.url)?;
            let is_in_checkout = root.is_checkout && !location.is_top() && has_it(root);
            // Of a checkout whose URL is known, the top alone says nothing.
            let is_likely = (root.is_argument || root.is_checkout) && root.remotes.is_empty();
            (evidence > 0 || is_likely).then_some((is_in_checkout, evidence, root.is_argument))
        };
        // The least of the reversed scores is the nearest of the best.
        let scored = candidates().filter_map(|root| Some((std::cmp::Reverse(score(root)?), root)));
        let (_, root) = scored.min_by_key(|(score, _)| *score)?;

        // Another repository may have a folder of the same name.
        let is_stronger = |url: &String| *url != location.url && root.evidence[url] >= root.evidence[&location.url];
        let is_taken = match location.is_top() {
            true => root.evidence.keys().any(is_stronger),
            false => root.claims.get(&location.path)?.iter().any(is_stronger),
        };
        let is_mirror = root.remotes.iter().any(|remote| remote.rsplit('/').next() == location.url.rsplit('/').next());
        let is_other = root.is_identified && !is_mirror && !is_placeholder(&location.url);
        (has_it(root) && !is_taken && !is_other).then(|| root.path.clone())
    }
}

/// In a worktree, `.git` is a file that leads to a folder two below the repository's own.
fn remotes(checkout: &Path) -> Vec<String> {
    let read = |path: PathBuf| path.is_file().then(|| file_text::read(&path).ok()).flatten();
    let link = read(checkout.join(".git")).and_then(|text| Some(checkout.join(text.strip_prefix("gitdir:")?.trim())));
    let folder = link.unwrap_or_else(|| checkout.join(".git"));
    let config = read(folder.join("config")).or_else(|| read(folder.join("../../config"))).unwrap_or_default();
    let sections = config.split('[').filter(|section| section.starts_with("remote "));
    let settings = sections.flat_map(str::lines).filter_map(|line| line.split_once('='));
    settings.filter(|(key, _)| key.trim() == "url").map(|(_, url)| normal(url.trim())).collect()
}

//! The objects of the input, as they are written.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::chart::{self, Chart};
use super::documents::{self, Documents};
use super::ignored::Ignored;
use super::kustomize::{self, Kustomization};
use super::{File, Found, Gap, Node, Object, file, file_text, paths, yaml};

#[derive(Default)]
pub struct Manifests {
    pub files: Vec<File>,
    pub objects: Vec<Object>,
    pub gaps: Vec<Gap>,
    /// The arguments that are folders.
    pub(super) folders: Vec<PathBuf>,
    pub(super) kustomizations: BTreeMap<PathBuf, Kustomization>,
    pub(super) charts: BTreeMap<PathBuf, Chart>,
    pub(super) ignored: Ignored,
    pub(super) stdin: Option<usize>,
    /// The working directory.
    pub(super) here: PathBuf,
    by_path: HashMap<PathBuf, usize>,
}

impl Manifests {
    /// Reads files, folders and `-`. A bad file is no error here: it becomes a [`Gap`].
    pub(super) fn read(arguments: &[PathBuf], exclude: &[String]) -> Result<Self, String> {
        let here = env::current_dir().and_then(fs::canonicalize).unwrap_or_default();
        let (mut located, mut homes) = (Vec::new(), Vec::new());
        for argument in arguments {
            let is_stdin = argument == Path::new("-");
            if !is_stdin {
                fs::metadata(argument).map_err(|cause| format!("cannot read {}: {cause}", argument.display()))?;
            }
            // A pipe from the shell's <(…) has no real path.
            let absolute = fs::canonicalize(argument).ok().filter(|it| !is_stdin && (it.is_dir() || it.is_file()));
            let home = absolute.as_deref().and_then(|it| if it.is_dir() { Some(it) } else { it.parent() });
            homes.push(home.unwrap_or(&here).to_owned());
            located.push((argument, absolute));
        }
        let mut manifests = Self { ignored: Ignored::new(&here, &homes, exclude)?, here, ..Self::default() };
        for (argument, absolute) in located {
            match absolute {
                Some(folder) if folder.is_dir() => manifests.read_folder(argument, folder),
                Some(path) if manifests.by_path.contains_key(&path) => {
                    manifests.files[manifests.by_path[&path]].found = Found::Named;
                }
                None if argument == Path::new("-") => manifests.read_stdin(),
                path => drop(manifests.add(File::new(name(argument), path, Found::Named, file_text::read(argument)))),
            }
        }
        Ok(manifests)
    }

    fn read_stdin(&mut self) {
        if self.stdin.is_none() {
            let text = file_text::read_from(io::stdin().lock());
            self.stdin = Some(self.add(File::new("<stdin>".to_owned(), None, Found::Named, text)));
        }
    }

    fn read_folder(&mut self, argument: &Path, folder: PathBuf) {
        for (path, error) in file::walk(&folder, true, &self.ignored) {
            let is_wanted = error.is_some() || file::is_manifest(&path) || path.ends_with("Kustomization");
            if is_wanted && !self.by_path.contains_key(&path) {
                let shown = name(&argument.join(path.strip_prefix(&folder).unwrap_or(&path)));
                let text = error.map_or_else(|| file_text::read(&path), Err);
                self.add(File::new(shown, Some(path), Found::InFolder, text));
            }
        }
        self.folders.push(folder);
    }

    /// The first document of a text.
    pub fn document(text: &str) -> Option<Node> {
        yaml::first(text).ok()
    }

    /// Takes in a file and its objects, and returns its index.
    pub(super) fn add(&mut self, mut file: File) -> usize {
        let index = self.files.len();
        let Documents { nodes, mut gaps, template } = Documents::of(index, &file);
        let settings = || nodes.iter().find(|node| node.is_map()).cloned().unwrap_or_else(|| Node::map::<&str>([]));
        let first = self.objects.len();
        match file.folder() {
            Some(folder) if file.is_named(&kustomize::FILE_NAMES) => {
                self.kustomizations.insert(folder.to_owned(), Kustomization::new(index, folder, settings()));
            }
            Some(folder) if file.is_named(&[chart::FILE_NAME]) => {
                self.charts.insert(folder.to_owned(), Chart { file: index, node: settings() });
            }
            _ => self.objects.extend(documents::objects(index, &nodes, &mut gaps)),
        }
        (file.template, file.objects) = (template, first..self.objects.len());
        self.gaps.append(&mut gaps);
        self.by_path.extend(file.path.clone().map(|path| (path, index)));
        self.files.push(file);
        index
    }

    /// The file at this path, if it has been read.
    pub(super) fn known(&self, path: &Path) -> Option<usize> {
        self.by_path.get(path).copied()
    }

    /// The file at this path, from the disk if it is not in the input. It is not read through a link that leaves `top`.
    pub(super) fn open(&mut self, path: &Path, top: &Path) -> Option<usize> {
        if let Some(known) = self.known(path) {
            return Some(known);
        }
        let is_readable = path.is_file() && paths::is_within(path, top) && !self.ignored.has(path, false);
        let shown = self.shown(path);
        is_readable.then(|| self.add(File::new(shown, Some(path.to_owned()), Found::Glanced, file_text::read(path))))
    }

    pub(super) fn kustomization(&mut self, folder: &Path, top: &Path) -> Option<Kustomization> {
        kustomize::FILE_NAMES.iter().find_map(|name| self.open(&folder.join(name), top))?;
        self.kustomizations.get(folder).cloned()
    }

    pub(super) fn chart(&mut self, folder: &Path, top: &Path) -> Option<Chart> {
        self.open(&folder.join(chart::FILE_NAME), top)?;
        self.charts.get(folder).cloned()
    }

    /// A path for a message.
    pub(super) fn shown(&self, path: &Path) -> String {
        paths::relative(path, &self.here)
    }
}

fn name(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).to_string_lossy().into_owned()
}

//! Finding and reading the files of the input.

use std::cell::OnceCell;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::ignored::Ignored;

const SKIPPED_FOLDERS: [&str; 2] = [".git", "node_modules"];

/// A position in the input: a file's index, and a byte offset in its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub file: usize,
    pub at: usize,
}

pub struct File {
    /// As the user would write it.
    pub name: String,
    /// Absolute. Standard input has none.
    pub path: Option<PathBuf>,
    /// With `\n` for every line end.
    pub text: String,
    /// Why there is no text.
    pub refusal: Option<String>,
    pub found: Found,
    /// Where its first template syntax is, if that keeps it from being read.
    pub(super) template: Option<usize>,
    /// The objects that are written in it, until discovery renumbers them.
    pub(super) objects: Range<usize>,
    line_starts: OnceCell<Vec<usize>>,
}

/// How a file came to be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    /// It is an argument, or standard input.
    Named,
    /// It lies in a folder that is an argument.
    InFolder,
    /// A source or a kustomization leads to it.
    Followed,
    /// It was only looked into, and has no part in the result.
    Glanced,
}

impl File {
    pub fn new(name: String, path: Option<PathBuf>, found: Found, text: io::Result<String>) -> Self {
        let (text, refusal) = match text {
            Ok(text) => (text, None),
            Err(error) => (String::new(), Some(error.to_string())),
        };
        Self { name, path, text, refusal, found, template: None, objects: 0..0, line_starts: OnceCell::new() }
    }

    fn line_starts(&self) -> &[usize] {
        let ends = self.text.match_indices('\n').map(|(at, _)| at + 1);
        self.line_starts.get_or_init(|| std::iter::once(0).chain(ends).collect())
    }

    /// The number of the line with this offset, from 1.
    pub fn line(&self, at: usize) -> usize {
        self.line_starts().partition_point(|start| *start <= at)
    }

    /// The line with this offset, as the parts before and after it.
    pub fn around(&self, at: usize) -> (&str, &str) {
        let at = self.text.floor_char_boundary(at);
        let (line, starts) = (self.line(at), self.line_starts());
        let end = starts.get(line).map_or(self.text.len(), |next| next - 1);
        (&self.text[starts[line - 1]..at], &self.text[at..end])
    }

    pub fn folder(&self) -> Option<&Path> {
        self.path.as_deref()?.parent()
    }

    pub fn is_named(&self, names: &[&str]) -> bool {
        self.path.as_deref().and_then(Path::file_name).is_some_and(|name| names.iter().any(|other| name == *other))
    }
}

pub fn is_manifest(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// The files in a folder, sorted. Links to files count under the link's name, as in Argo CD, and so does a broken link,
/// to be reported. Links to folders are not followed.
pub fn walk(folder: &Path, recurse: bool, ignored: &Ignored) -> Vec<(PathBuf, Option<io::Error>)> {
    let entries = WalkDir::new(folder).max_depth(if recurse { usize::MAX } else { 1 }).sort_by_file_name();
    let wanted = entries.into_iter().filter_entry(|entry| {
        let is_skipped = entry.depth() > 0 && SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name);
        !is_skipped && !ignored.has(entry.path(), entry.file_type().is_dir())
    });
    let files = wanted.filter_map(|entry| match entry {
        Ok(entry) => {
            let is_file = entry.file_type().is_file() || entry.path().is_file() || !entry.path().exists();
            is_file.then(|| (entry.into_path(), None))
        }
        Err(error) => Some((error.path().unwrap_or(folder).to_owned(), Some(error.into_io_error()?))),
    });
    files.collect()
}

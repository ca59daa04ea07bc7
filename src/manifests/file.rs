//! Finding and reading the files of the input.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

const MAX_BYTES: u64 = 64 << 20;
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
    line_starts: OnceCell<Vec<usize>>,
}

impl File {
    fn new(name: String, path: Option<PathBuf>, bytes: io::Result<Vec<u8>>) -> Self {
        let (text, refusal) = match bytes {
            Ok(bytes) => (encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n"), None),
            Err(error) => (String::new(), Some(error.to_string())),
        };
        Self { name, path, text, refusal, line_starts: OnceCell::new() }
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

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct NoSuchInput {
    path: PathBuf,
    cause: io::Error,
}

/// The files that the arguments stand for, each once, and the arguments that are folders.
pub fn read(arguments: &[PathBuf]) -> Result<(Vec<File>, Vec<PathBuf>), NoSuchInput> {
    let (mut files, mut folders, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for argument in arguments {
        if argument == Path::new("-") {
            if seen.insert(argument.clone()) {
                files.push(File::new("<stdin>".to_owned(), None, bounded(io::stdin().lock())));
            }
            continue;
        }
        let metadata = fs::metadata(argument).map_err(|cause| NoSuchInput { path: argument.clone(), cause })?;
        // A pipe from the shell's <(…) has no real path.
        let absolute = fs::canonicalize(argument).unwrap_or_else(|_| argument.clone());
        if !metadata.is_dir() {
            if seen.insert(absolute.clone()) {
                files.push(File::new(name(argument), metadata.is_file().then_some(absolute), contents(argument)));
            }
            continue;
        }
        for (path, error) in walk(argument) {
            let full = absolute.join(path.strip_prefix(argument).unwrap_or(&path));
            if seen.insert(full.clone()) {
                files.push(File::new(name(&path), Some(full), error.map_or_else(|| contents(&path), Err)));
            }
        }
        folders.push(absolute);
    }
    Ok((files, folders))
}

/// Links to files are read under the link's name, as Argo CD does. Links to folders are not followed.
fn walk(folder: &Path) -> impl Iterator<Item = (PathBuf, Option<io::Error>)> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    let wanted = entries
        .filter_entry(|entry| entry.depth() == 0 || !SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name));
    wanted.filter_map(move |entry| match entry {
        Ok(entry) => {
            let path = entry.into_path();
            let extension = path.extension().unwrap_or_default();
            let is_manifest = ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known));
            // A broken link is kept, to be reported.
            (is_manifest && (path.is_file() || !path.exists())).then_some((path, None))
        }
        Err(error) => Some((error.path().unwrap_or(folder).to_owned(), error.into_io_error())),
    })
}

fn name(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).to_string_lossy().into_owned()
}

fn contents(path: &Path) -> io::Result<Vec<u8>> {
    let file = fs::File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES { Err(too_large()) } else { bounded(file) }
}

fn bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES { Err(too_large()) } else { Ok(bytes) }
}

fn too_large() -> io::Error {
    io::Error::other(format!("it is larger than the limit of {} MiB a file", MAX_BYTES >> 20))
}

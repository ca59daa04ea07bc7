//! A temporary copy of parts of a checkout, so that a render changes no file of it and follows no link out of it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::refusal::Refusal;
use crate::manifests::ignored::Ignored;
use crate::manifests::{file, paths};

const MAX_BYTES: u64 = 256 << 20;

pub struct Copy<'a> {
    top: &'a Path,
    scratch: TempDir,
    /// Where `top` is in the copy.
    root: PathBuf,
    written: HashSet<PathBuf>,
    bytes: u64,
}

impl<'a> Copy<'a> {
    pub fn new(top: &'a Path) -> Result<Self, Refusal> {
        let scratch = tempfile::Builder::new().prefix("wavegate-").tempdir()?;
        let root = scratch.path().canonicalize()?.join("checkout");
        Ok(Self { top, scratch, root, written: HashSet::new(), bytes: 0 })
    }

    /// A folder beside the copy, for a program's own files.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Where a path of the checkout is in the copy.
    pub fn of(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix(self.top).unwrap_or(Path::new("")))
    }

    /// Copies a file or a folder to its own place. What does not exist is for the program to report.
    pub fn add(&mut self, path: &Path) -> Result<(), Refusal> {
        self.add_as(path, &self.of(path))
    }

    pub fn add_as(&mut self, path: &Path, target: &Path) -> Result<(), Refusal> {
        let leaves = |path: &Path| Refusal::Failed(format!("{} leads out of the repository", path.display()));
        if !path.starts_with(self.top) || !paths::is_within(path, self.top) {
            return Err(leaves(path));
        }
        for (file, _) in file::walk(path, true, &Ignored::default()).into_iter().filter(|(file, _)| file.is_file()) {
            let copy: PathBuf = target.join(file.strip_prefix(path).unwrap_or(&file)).components().collect();
            if file.is_symlink() && !paths::is_within(&file, self.top) {
                return Err(leaves(&file));
            }
            if self.written.insert(copy.clone()) {
                self.bytes += file.metadata()?.len();
                if self.bytes > MAX_BYTES {
                    return Err(Refusal::Failed(format!("its files pass the limit of {} MiB", MAX_BYTES >> 20)));
                }
                fs::create_dir_all(copy.parent().unwrap_or(target))?;
                std::io::copy(&mut fs::File::open(&file)?, &mut fs::File::create(&copy)?)?;
            }
        }
        Ok(())
    }

    /// A program's message, with the checkout's paths in place of the copy's.
    pub fn translate(&self, message: &str) -> String {
        message.replace(&format!("{}/", self.root.display()), "").replace(&*self.root.to_string_lossy(), ".")
    }
}

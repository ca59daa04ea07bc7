//! Paths within a checkout.

use std::path::{Component, Path, PathBuf};

/// Resolves `.` and `..` without asking the file system.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(tidied.pop()),
            other => tidied.push(other),
        }
    }
    tidied
}

/// The top of the Git checkout that has this folder.
pub fn checkout(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}

/// How far what lies in this folder may refer to other files. Outside a checkout, nothing marks a limit.
pub fn boundary(folder: &Path) -> &Path {
    checkout(folder).or(folder.ancestors().last()).unwrap_or(folder)
}

/// Whether a path stays under `top`, also where it leads through links.
pub fn is_within(path: &Path, top: &Path) -> bool {
    path.canonicalize().unwrap_or_else(|_| tidy(path)).starts_with(top)
}

/// The way from one absolute path to another, as a user would write it.
pub fn relative(path: &Path, from: &Path) -> String {
    let shared = from.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = if shared > 1 { up.chain(path.components().skip(shared)).collect() } else { path.to_owned() };
    if way.as_os_str().is_empty() { ".".to_owned() } else { way.to_string_lossy().into_owned() }
}

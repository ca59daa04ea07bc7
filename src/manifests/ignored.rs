//! What `--exclude` and the ignore files leave out.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{file_text, paths};

const IGNORE_FILE: &str = ".wavegateignore";

/// Lists of patterns, each for the folder that it is rooted in. The first that speaks of a path decides.
#[derive(Default)]
pub struct Ignored(Vec<Gitignore>);

impl Ignored {
    /// `folders` are those of the arguments. Ignore files count in them and above them, up to the top of the checkout.
    pub fn new(here: &Path, folders: &[PathBuf], exclude: &[String]) -> Result<Self, String> {
        let mut lists = Vec::new();
        let elsewhere = folders.iter().map(PathBuf::as_path).filter(|folder| !folder.starts_with(here));
        for root in elsewhere.chain([here]).filter(|_| !exclude.is_empty()) {
            lists.push(list(root, exclude.iter().map(String::as_str)).map_err(|error| format!("--exclude: {error}"))?);
        }
        let mut homes = BTreeSet::new();
        for folder in folders {
            let top = paths::checkout(folder).unwrap_or(if folder.starts_with(here) { here } else { folder });
            homes.extend(folder.ancestors().take_while(|above| above.starts_with(top)));
        }
        for home in homes.into_iter().rev() {
            let path = home.join(IGNORE_FILE);
            if path.is_file() {
                let read = file_text::read(&path).map_err(|error| error.to_string());
                let read = read.and_then(|text| list(home, text.lines()).map_err(|error| error.to_string()));
                lists.push(read.map_err(|error| format!("cannot read {}: {error}", paths::relative(&path, here)))?);
            }
        }
        Ok(Self(lists))
    }

    pub fn has(&self, path: &Path, is_folder: bool) -> bool {
        let lists = self.0.iter().filter(|list| path.starts_with(list.path()) && path != list.path());
        let mut verdicts = lists.map(|list| list.matched_path_or_any_parents(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

fn list<'a>(root: &Path, lines: impl Iterator<Item = &'a str>) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(root);
    for line in lines {
        builder.add_line(None, line.strip_prefix("./").map_or(line, |_| &line[1..]))?;
    }
    builder.build()
}

//! The Git generator, over a checkout's files as they are on the disk.

use std::collections::BTreeSet;
use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::failure::{Budget, Failure};
use super::parameters::{flattened, normalize};
use crate::manifests::{Node, file_text, paths, yaml};

/// The paths that a commit of the checkout would have. Git knows no empty folder.
pub struct Listing {
    files: BTreeSet<String>,
    /// Without the hidden ones, which the generator passes over.
    folders: BTreeSet<String>,
}

impl Listing {
    pub fn of(root: &Path) -> Self {
        let mut walk = ignore::WalkBuilder::new(root);
        walk.standard_filters(false).git_ignore(true).require_git(false).filter_entry(|it| it.file_name() != ".git");
        let entries = walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
        let name = |path: &Path| Some(path.strip_prefix(root).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/"));
        let files: BTreeSet<String> = entries.filter_map(|entry| name(entry.path())).collect();
        let above = files.iter().flat_map(|file| file.match_indices('/').map(|(end, _)| &file[..end]));
        let visible: BTreeSet<&str> = above.filter(|it| !it.starts_with('.') && !it.contains("/.")).collect();
        Self { folders: visible.into_iter().map(str::to_owned).collect(), files }
    }
}

/// The folders that the generator's patterns begin with, which tell whether a checkout is its repository.
pub fn fixed_folders(generator: &Node) -> Vec<String> {
    let fixed = |entry: &Node, is_file: bool| {
        let parts: Vec<&str> = entry["path"].text().split('/').collect();
        let wild = parts.iter().position(|part| part.contains(['*', '?', '[']));
        parts[..wild.unwrap_or(parts.len() - usize::from(is_file))].join("/")
    };
    let folders = generator["directories"].items().iter().map(|entry| fixed(entry, false));
    folders.chain(generator["files"].items().iter().map(|entry| fixed(entry, true))).collect()
}

pub fn generate(
    generator: &Node,
    (root, listing): (&Path, &Listing),
    is_go: bool,
    budget: &mut Budget,
) -> Result<Vec<Node>, Failure> {
    let prefix = generator["pathParamPrefix"].text();
    if !generator["directories"].is_zero() {
        let folders = select(&generator["directories"], &listing.folders, false)?;
        return Ok(folders.into_iter().map(|folder| path_parameters(folder, None, prefix, is_go)).collect());
    }
    let mut generated = Vec::new();
    for name in select(&generator["files"], &listing.files, true)? {
        let unreadable = |cause: String| Failure::from(format!("its file {name} cannot be read: {cause}"));
        let path = root.join(name);
        if !path.is_file() || !paths::is_within(&path, root) {
            return Err(unreadable("it is no file of the checkout".to_owned()));
        }
        let text = file_text::read(&path).map_err(|error| unreadable(error.to_string()))?;
        let content = yaml::first(&text).map_err(unreadable)?;
        budget.spend(content.measure().weight)?;
        let (folder, file) = name.rsplit_once('/').unwrap_or((".", name));
        let place = path_parameters(folder, Some(file), prefix, is_go);
        let is_one = content.is_map() || content.is_null();
        if !is_one && (content.scalar().is_some() || !content.items().iter().all(Node::is_map)) {
            return Err(unreadable("it is neither a mapping nor a list of them".to_owned()));
        }
        for element in if is_one { std::slice::from_ref(&content) } else { content.items() } {
            let element = if is_go { element.clone() } else { flattened(element) };
            generated.push(Node::map(element.entries().chain(place.entries()).map(|(key, it)| (key, it.clone()))));
        }
    }
    Ok(generated)
}

/// Folders are matched by Go's `path.Match`. Files are matched by `git ls-files`, whose `*` also takes `/`, and for
/// which a folder stands for all in it. Neither knows `**` or braces.
fn select<'a>(entries: &Node, paths: &'a BTreeSet<String>, are_files: bool) -> Result<Vec<&'a str>, Failure> {
    let globs = |is_exclusion: bool| -> Result<GlobSet, globset::Error> {
        let mut globs = GlobSetBuilder::new();
        for entry in entries.items().iter().filter(|entry| entry["exclude"].is_true() == is_exclusion) {
            let mut signs: Vec<char> = entry["path"].text().chars().collect();
            signs.dedup_by(|a, b| (*a, *b) == ('*', '*'));
            let pattern = String::from_iter(signs).replace('{', "\\{").replace('}', "\\}");
            let mut patterns = vec![if are_files { pattern.trim_start_matches("./").to_owned() } else { pattern }];
            if are_files && !patterns[0].contains(['*', '?', '[']) {
                patterns.push(format!("{}/*", patterns[0].trim_end_matches('/')));
            }
            for pattern in patterns {
                globs.add(GlobBuilder::new(&pattern).literal_separator(!are_files).backslash_escape(true).build()?);
            }
        }
        globs.build()
    };
    let (included, excluded) = globs(false).and_then(|it| Ok((it, globs(true)?))).map_err(|error| error.to_string())?;
    Ok(paths.iter().map(String::as_str).filter(|path| included.is_match(path) && !excluded.is_match(path)).collect())
}

fn path_parameters(folder: &str, file: Option<&str>, prefix: &str, is_go: bool) -> Node {
    let basename = folder.rsplit('/').next().unwrap_or(folder);
    let mut fields = vec![("basename", basename.to_owned()), ("basenameNormalized", normalize(basename))];
    fields.extend(file.into_iter().flat_map(|it| [("filename", it.to_owned()), ("filenameNormalized", normalize(it))]));
    let fields = fields.into_iter().map(|(key, text)| (key, Node::string(text)));
    let segments = folder.split('/').map(Node::string);
    if is_go {
        let path = Node::map(fields.chain([("path", Node::string(folder)), ("segments", Node::list(segments))]));
        let parameters = Node::map([("path", path)]);
        return if prefix.is_empty() { parameters } else { Node::map([(prefix, parameters)]) };
    }
    let name = if prefix.is_empty() { "path".to_owned() } else { format!("{prefix}.path") };
    let fields = fields.map(|(key, text)| (format!("{name}.{key}"), text));
    let segments = segments.enumerate().map(|(index, segment)| (format!("{name}[{index}]"), segment));
    Node::map(fields.chain(segments).chain([(name.clone(), Node::string(folder))]))
}

//! What Argo CD would make of the input. From the roots down, sets are expanded and each Application's sources are
//! read or rendered. What no root turns out to lead to is then dropped.

mod as_written;
mod assembly;
mod file_gaps;
mod graph;
mod part;
mod parts;
mod rendering;
mod roots;
mod source;
mod stdin;
mod walk;

use super::{Contents, Manifests, Options};

/// An error is a fault of the arguments. A fault in a file becomes a gap.
pub fn discover(options: &Options) -> Result<(Manifests, Contents), String> {
    let mut manifests = Manifests::read(&options.paths, &options.exclude)?;
    let is_empty = |file: usize| {
        let (has_gap, file) = (manifests.gaps.iter().any(|gap| gap.place.file == file), &manifests.files[file]);
        file.objects.is_empty() && file.template.is_none() && !has_gap
    };
    if manifests.stdin.is_some_and(is_empty) {
        return Err("standard input is empty, or has no manifests: did the command before the pipe fail?".to_owned());
    }
    let graph = walk::walk(&mut manifests, options)?;
    let contents = assembly::assemble(&mut manifests, &graph);
    if manifests.objects.is_empty() && manifests.gaps.is_empty() {
        return Err("the input has no manifests: no file of it has an object with an apiVersion and a kind".to_owned());
    }
    Ok((manifests, contents))
}

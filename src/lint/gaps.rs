//! `unreadable`, `unrendered`, `unexpanded` and `duplicate`.

use std::collections::HashMap;

use super::{Finding, Rule, Severity};
use crate::manifests::{Gap, GapKind, Hides, Repository};

/// One for each cause. It stands at the first gap that may hide Applications, or else at the first.
pub fn findings(repository: &Repository) -> Vec<Finding> {
    let (mut causes, mut known) = (Vec::<(&Gap, usize)>::new(), HashMap::new());
    for gap in &repository.manifests.gaps {
        let index = gap.cause.as_ref().map_or(causes.len(), |it| *known.entry((gap.kind, it)).or_insert(causes.len()));
        match causes.get_mut(index) {
            Some((first, more)) => {
                *more += 1;
                if first.hides == Hides::Nothing && gap.hides != Hides::Nothing {
                    *first = gap;
                }
            }
            None => causes.push((gap, 0)),
        }
    }
    let finding = |(gap, more): (&Gap, usize)| {
        let (rule, severity, fix) = class(gap.kind);
        let more = if more > 0 { format!(" (and {more} more like it)") } else { String::new() };
        Finding { rule, severity, place: gap.place, message: gap.message.clone() + &more, fix: fix.to_owned() }
    };
    causes.into_iter().map(finding).collect()
}

fn class(kind: GapKind) -> (Rule, Severity, &'static str) {
    use Severity::{Error, Note, Warning};
    match kind {
        GapKind::Broken => (Rule::Unreadable, Error, "correct the file, or leave it out with --exclude"),
        GapKind::Unsynced => {
            (Rule::Unreadable, Warning, "no sync reads it: correct it, or leave it out with --exclude")
        }
        GapKind::Stray => (Rule::Unreadable, Warning, "leave it out with --exclude if it is no manifest"),
        GapKind::Unrendered => {
            (Rule::Unrendered, Note, "add --render, or pipe in `helm template` or `kustomize build` with - as a path")
        }
        GapKind::Foreign => {
            (Rule::Unrendered, Note, "pipe in what it renders to with - as a path, or leave it out with --exclude")
        }
        GapKind::RenderFailed => (Rule::Unrendered, Warning, "mend that, or pipe in its manifests with --stdin-for"),
        GapKind::NeedsNetwork => (Rule::Unrendered, Note, "add --allow-network to let Helm and Kustomize download"),
        GapKind::Elsewhere => {
            (Rule::Unrendered, Note, "give that source as a path too, or pipe in its manifests with --stdin-for")
        }
        GapKind::NoClusters => (Rule::Unexpanded, Note, "name the clusters with --cluster, or give their Secrets too"),
        GapKind::Unexpanded => (
            Rule::Unexpanded,
            Note,
            "pipe in `argocd appset generate FILE -o yaml`, with - as a path and --stdin-for the set",
        ),
        GapKind::TooMany => (Rule::Unreadable, Warning, "give a part of the input at a time"),
        GapKind::Duplicate => {
            (Rule::Duplicate, Note, "if they are for different clusters, give one cluster's files at a time")
        }
    }
}

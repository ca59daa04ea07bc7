//! Waves from sync-wave annotations: a member's wave is the path of numbers through its ancestors.

use std::collections::BTreeSet;

use super::family::Family;
use crate::model::{Kind, SyncWave};

/// The path of each of the first `members`, or the ancestor (or member) whose annotation is malformed.
pub fn paths(family: &Family<'_>, members: usize) -> Vec<Result<Vec<i64>, usize>> {
    let parents: BTreeSet<usize> = family.owners.iter().filter_map(|owner| owner.entry()).collect();
    // A root has no parent in which a number would order it, and a set that has none is only a way to write children.
    let is_silent = |entry: usize| {
        let app = family.apps[entry];
        let is_root = family.owners[entry].entry().is_none();
        let is_unnumbered = app.shape.sync_wave == SyncWave::Absent;
        parents.contains(&entry)
            && (family.self_managing.contains(&entry)
                || is_unnumbered && (is_root || app.key.kind == Kind::ApplicationSet))
    };
    let path_of = |member: usize| {
        let upward = [member].into_iter().chain(family.ancestors(member)).filter(|entry| !is_silent(*entry));
        let numbers = upward.map(|entry| family.apps[entry].shape.sync_wave.number().ok_or(entry));
        let mut path = numbers.collect::<Result<Vec<i64>, usize>>()?;
        path.reverse();
        Ok(path)
    };
    (0..members).map(path_of).collect()
}

pub fn name(path: &[i64]) -> String {
    if path.is_empty() { "root".to_owned() } else { path.iter().map(i64::to_string).collect::<Vec<_>>().join("/") }
}

//! Which of a gate's Jobs are in use, and so where others may be left to delete.

use std::collections::BTreeSet;

/// Jobs go by namespace/name.
#[derive(Default)]
pub struct JobUse {
    /// None before the first step.
    in_use: Option<BTreeSet<String>>,
    untidy: BTreeSet<String>,
}

fn namespace_of(job: &str) -> String {
    job.split_once('/').unwrap_or_default().0.to_owned()
}

impl JobUse {
    pub fn is_in_use(&self, job: &str) -> bool {
        self.in_use.as_ref().is_none_or(|all| all.contains(job))
    }

    /// It may have gone out of use while it was being made.
    pub fn note_made(&mut self, job: &str) {
        if !self.is_in_use(job) {
            self.untidy.insert(namespace_of(job));
        }
    }

    /// Returns the namespaces to sweep. An earlier leader may have left Jobs in any that the gate names.
    pub fn update<'a>(&mut self, in_use: BTreeSet<String>, named: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
        match &self.in_use {
            Some(before) => self.untidy.extend(before.difference(&in_use).map(|job| namespace_of(job))),
            None => self.untidy.extend(named.map(str::to_owned)),
        }
        self.in_use = Some(in_use);
        std::mem::take(&mut self.untidy)
    }
}

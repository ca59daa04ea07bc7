//! Findings, and the list that the rules add them to.

use serde::Serialize;

use super::rule::Rule;
use crate::manifests::{Object, Place, Repository};

/// Annotation on any object: rules, separated by commas, that stay silent about it.
const IGNORE: &str = "wavegate.io/lint-ignore";

/// An error will fail a sync or hold a rollout. A warning is likely a mistake, though what the input does not show may
/// make it right. A note is a matter of taste.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }

    /// An error where the input proves it, and else a warning.
    pub(super) fn error_if(is_certain: bool) -> Self {
        if is_certain { Self::Error } else { Self::Warning }
    }
}

pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    pub place: Place,
    pub message: String,
    pub fix: String,
}

/// What the rules have found so far.
pub struct Report<'a> {
    pub repository: &'a Repository,
    pub findings: Vec<Finding>,
}

impl Report<'_> {
    pub fn ignores(&self, rule: Rule, object: &Object) -> bool {
        let lists = |object: &Object| object.annotations()[IGNORE].text().split(',').any(|name| rule.matches(name));
        lists(object) || object.set.is_some_and(|set| lists(self.repository.object(set)))
    }

    pub fn add(
        &mut self,
        (rule, severity): (Rule, Severity),
        object: &Object,
        place: Place,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) {
        if !self.ignores(rule, object) {
            // What no sync reads fails none.
            let severity = if object.is_applied() { severity } else { severity.min(Severity::Warning) };
            self.findings.push(Finding { rule, severity, place, message: message.into(), fix: fix.into() });
        }
    }
}

/// ` (and 2 more)` for a finding that stands for three.
pub fn and_more(count: usize) -> String {
    if count > 1 { format!(" (and {} more)", count - 1) } else { String::new() }
}

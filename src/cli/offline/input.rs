//! The files that a command is given.

use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::findings;
use super::outcome::count;
use crate::lint::Severity;
use crate::manifests::{Manifests, Repository};

/// A repository of charts has hundreds of templates, which should not bury the plan.
const MAX_NOTES: usize = 10;

#[derive(Args)]
pub struct Input {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
    /// The namespace of Applications and gates that have none [default: the commonest among them, or argocd]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Read gates as a controller with this flag does: one without applicationNamespaces sees no other namespace
    #[arg(long)]
    pub own_namespace_only: bool,
}

impl Input {
    pub fn read(&self) -> Result<Repository, String> {
        let manifests = Manifests::read(&self.paths).map_err(|error| error.to_string())?;
        Ok(Repository::of(manifests, self.namespace.as_deref(), self.own_namespace_only))
    }
}

/// Says on standard error what of the input could not be used. Returns whether none of that is an error.
pub fn report_input(repository: &Repository) -> bool {
    let mut found = crate::lint::check_input(repository);
    let mut notes = 0;
    found.retain(|finding| {
        notes += usize::from(finding.severity == Severity::Note);
        finding.severity > Severity::Note || notes <= MAX_NOTES
    });
    let mut text = findings::lines(&found, repository);
    if notes > MAX_NOTES {
        text += &format!("note: `wavegate lint` lists {}\n", count(notes - MAX_NOTES, "more note"));
    }
    let _ = std::io::stderr().write_all(text.as_bytes());
    found.iter().all(|finding| finding.severity < Severity::Error)
}

//! The files that a command is given.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};

use super::findings;
use super::outcome::count;
use crate::lint::Severity;
use crate::manifests::{Cluster, Options, Place, Rendering, Repository};

/// A repository of charts has hundreds of templates, which should not bury the plan.
const MAX_NOTES: usize = 10;

#[derive(Args)]
pub struct Input {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
    /// Leave out what matches, in the syntax of .gitignore. A file .wavegateignore does the same
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<String>,
    /// Follow each Application into the checkout, and run helm and kustomize on its sources
    #[arg(long)]
    pub render: bool,
    /// Let helm and kustomize download charts, bases and values
    #[arg(long, requires = "render")]
    pub allow_network: bool,
    /// Stop a run of helm or kustomize after so many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = 90, requires = "render")]
    pub render_timeout: u64,
    /// A cluster for the generators of ApplicationSets, as NAME[,server=URL][,LABEL=VALUE]...
    #[arg(long)]
    pub cluster: Vec<Cluster>,
    /// Standard input is what this Application renders to, or the chart or overlay in this folder
    #[arg(long, value_name = "APPLICATION")]
    pub stdin_for: Option<String>,
    /// The namespace of Applications and gates that have none [default: the commonest among them, or argocd]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Read gates as a controller with this flag does: one without applicationNamespaces sees no other namespace
    #[arg(long)]
    pub own_namespace_only: bool,
}

impl Input {
    pub fn options(&self) -> Options {
        let timeout = Duration::from_secs(self.render_timeout);
        Options {
            paths: self.paths.clone(),
            exclude: self.exclude.clone(),
            rendering: self.render.then_some(Rendering { allows_network: self.allow_network, timeout }),
            clusters: self.cluster.clone(),
            stdin_for: self.stdin_for.clone(),
            namespace: self.namespace.clone(),
            own_namespace_only: self.own_namespace_only,
        }
    }

    pub fn read(&self) -> Result<Repository, String> {
        Repository::read(&self.options())
    }
}

/// Says on standard error what of the input could not be used. Returns whether none of that is an error.
pub fn report_input(repository: &Repository) -> bool {
    let mut found = crate::lint::check_input(repository);
    // Of the notes, those that say why the picture is incomplete must not be the ones cut.
    let omissions: HashSet<Place> = repository.omissions().map(|gap| gap.place).collect();
    found.sort_by_key(|finding| finding.severity == Severity::Note && !omissions.contains(&finding.place));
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

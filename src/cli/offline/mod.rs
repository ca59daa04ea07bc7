//! The commands that read files and need no cluster.

mod escape;
mod findings;
mod init;
mod lint;
mod plan;
mod plan_views;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Subcommand, ValueHint};

use super::terminal;
use crate::lint::Severity;
use crate::manifests::{Manifests, Repository};

/// As for a wrong flag: nothing was checked.
const CANNOT_RUN: u8 = 2;
/// A repository of charts has hundreds of templates, which should not bury the plan.
const MAX_NOTES: usize = 10;

#[derive(Subcommand)]
pub enum Command {
    /// Show the order in which the Applications in these files would roll out
    Plan(plan::Arguments),
    /// Find mistakes in the order of these files
    Lint(lint::Arguments),
    /// Write a gate for the Applications in these files, and list the labels to add
    Init(init::Arguments),
}

#[derive(Args)]
struct Input {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    /// The namespace of Applications and gates that have none [default: the commonest among them, or argocd]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Read gates as a controller with this flag does: one without applicationNamespaces sees no other namespace
    #[arg(long)]
    own_namespace_only: bool,
}

/// What a command prints, and whether it succeeded.
struct Outcome {
    text: String,
    is_success: bool,
}

impl Command {
    pub fn run(self) -> ExitCode {
        let outcome = match &self {
            Self::Plan(arguments) => arguments.input.read().map(|repository| plan::run(arguments, &repository)),
            Self::Lint(arguments) => arguments.input.read().map(|repository| lint::run(arguments, &repository)),
            Self::Init(arguments) => arguments.input.read().and_then(|repository| init::run(arguments, &repository)),
        };
        let printed = outcome.and_then(|Outcome { text, is_success }| {
            terminal::print(&text).map(|()| is_success).map_err(|error| format!("cannot write the output: {error}"))
        });
        match printed {
            Ok(true) => ExitCode::SUCCESS,
            Ok(false) => ExitCode::FAILURE,
            Err(problem) => {
                terminal::complain(problem);
                ExitCode::from(CANNOT_RUN)
            }
        }
    }
}

impl Input {
    fn read(&self) -> Result<Repository, String> {
        let manifests = Manifests::read(&self.paths).map_err(|error| error.to_string())?;
        Ok(Repository::of(manifests, self.namespace.as_deref(), self.own_namespace_only))
    }
}

/// Says on standard error what of the input could not be used. Returns whether none of that is an error.
fn report_input(repository: &Repository) -> bool {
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

/// `1 wave`, `2 waves`.
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

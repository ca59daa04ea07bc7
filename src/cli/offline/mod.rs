//! The commands that read files and need no cluster.

mod escape;
mod findings;
mod init;
mod input;
mod lint;
mod outcome;
mod plan;

use std::process::ExitCode;

use clap::Subcommand;

use self::input::{Input, report_input};
use self::outcome::{Outcome, count};
use super::terminal;

/// As for a wrong flag: nothing was checked.
const CANNOT_RUN: u8 = 2;

#[derive(Subcommand)]
pub enum Command {
    /// Show the order in which the Applications in these files would roll out
    Plan(plan::Arguments),
    /// Find mistakes in the order of these files
    Lint(lint::Arguments),
    /// Write a gate for the Applications in these files, and list the labels to add
    Init(init::Arguments),
}

impl Command {
    pub fn run(self) -> ExitCode {
        let outcome = match &self {
            Self::Plan(arguments) => arguments.input.read().map(|repository| plan::run(arguments, &repository)),
            Self::Lint(arguments) => arguments.input.read().map(|repository| lint::run(arguments, &repository)),
            Self::Init(arguments) => arguments.input.read().and_then(|repository| init::run(arguments, repository)),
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

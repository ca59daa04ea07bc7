//! The command line.

mod terminal;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(version, about)]
struct Arguments {}

/// Runs the program with the process's arguments.
pub fn main() -> ExitCode {
    Arguments::parse();
    ExitCode::SUCCESS
}

//! The command line.

mod cluster;
mod named;
mod offline;
mod receivers;
mod run;
mod sources;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one for the life of the process")]
enum Command {
    #[command(flatten)]
    Cluster(cluster::Command),
    #[command(flatten)]
    Offline(offline::Command),
    Run(run::Run),
}

/// Runs the program with the process's arguments.
pub fn main() -> ExitCode {
    match cluster::parse::<Arguments>().command {
        Command::Cluster(command) => command.run(Arguments::command),
        Command::Offline(command) => command.run(),
        Command::Run(command) => command.run(),
    }
}

//! The commands that work against a cluster. Each gathers first, and then judges and renders with no client at hand.

mod act;
mod advice;
mod client;
mod completion;
mod dashboard;
mod failure;
#[cfg(test)]
mod fixtures;
mod history;
mod invocation;
mod mirror;
mod options;
mod output;
mod snapshot;
mod status;
mod verdicts;
mod wait;
mod why;

use std::process::ExitCode;

use clap::Subcommand;

use self::failure::{Exit, Failure};
pub use self::invocation::parse;
use super::terminal;

#[derive(Subcommand)]
pub enum Command {
    /// Show gates with their waves, their namespaces and the Applications that hold them up
    Status(status::Arguments),
    /// Trace what holds an Application, down to the root cause
    Why(why::Arguments),
    /// Show what a gate rolled out, when, and who had a hand in it
    History(history::Arguments),
    /// Serve a live page of the gates on loopback, with your own rights
    Dashboard(dashboard::Arguments),
    /// Refresh a gate's Applications, or a part of them, and wait until what Git now holds is rolled out
    #[command(after_help = "Exit codes: 0 rolled out, 1 error, 2 usage, 3 the rollout failed, 4 timed out")]
    Wait(wait::Arguments),
    /// Approve the changes that wait in a wave
    Approve(act::Approve),
    /// Start no more syncs in a gate, or of some of its members
    Suspend(act::Suspend),
    /// End a suspension
    Resume(act::Resume),
    /// Start a new rollout, which tries failed syncs again and ends a rollback's hold
    Retry(act::Retry),
    /// Let the present rollout pass a wave, or one Application, that is not Healthy
    Skip(act::Skip),
    /// Sync one Application now, past its gate. It needs no controller
    Force(act::Force),
    /// Print a shell's completion script
    Completion(completion::Arguments),
    /// Complete a command line for kubectl
    #[command(name = invocation::COMPLETE, hide = true, disable_help_flag = true)]
    Complete(completion::Request),
}

impl Command {
    /// `program` describes the whole command line, for completion.
    pub fn run(self, program: fn() -> clap::Command) -> ExitCode {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let result = runtime.map_err(Failure::from).and_then(|runtime| {
            let result = runtime.block_on(self.dispatch(program));
            // A name lookup or a Git that hangs must not outlast the command's timeout.
            runtime.shutdown_background();
            result
        });
        result
            .unwrap_or_else(|failure| {
                terminal::complain(&failure);
                failure.exit
            })
            .into()
    }

    async fn dispatch(self, program: fn() -> clap::Command) -> failure::Result<Exit> {
        match self {
            Self::Status(command) => command.run().await,
            Self::Why(command) => command.run().await,
            Self::History(command) => command.run().await,
            Self::Dashboard(command) => command.run().await,
            Self::Wait(command) => command.run().await,
            Self::Approve(command) => command.run().await,
            Self::Suspend(command) => command.run().await,
            Self::Resume(command) => command.run().await,
            Self::Retry(command) => command.run().await,
            Self::Skip(command) => command.run().await,
            Self::Force(command) => command.run().await,
            Self::Completion(command) => command.run(program()),
            Self::Complete(command) => command.run(program()).await,
        }
    }
}

//! `wavegate plan`.

mod description;
mod mermaid;
mod text;

use clap::{Args, ValueEnum};

use self::description::Plan;
use super::{Input, Outcome, escape, report_input};
use crate::manifests::Repository;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pub(super) input: Input,
    /// The output format
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Mermaid,
}

pub(super) fn run(arguments: &Arguments, repository: &Repository) -> Outcome {
    let is_success = report_input(repository);
    let plan = Plan::of(repository);
    let text = match arguments.output {
        Format::Text => text::render(&plan),
        Format::Json => escape::json(&plan) + "\n",
        Format::Mermaid => mermaid::render(&plan),
    };
    Outcome { text, is_success }
}

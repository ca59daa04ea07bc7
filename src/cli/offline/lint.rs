//! `wavegate lint`.

use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};

use super::{Input, Outcome, count, findings};
use crate::lint::{self, Finding, Rule, Severity};
use crate::manifests::{Found, Repository};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pub(super) input: Input,
    /// The output format
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
    /// Turn rules off. For one object, list them in its annotation wavegate.io/lint-ignore
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule_names())]
    disable: Vec<String>,
    /// The least severity that makes the exit code 1
    #[arg(long, value_name = "SEVERITY", value_enum, default_value_t = Severity::Error)]
    fail_on: Severity,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Github,
}

fn rule_names() -> PossibleValuesParser {
    PossibleValuesParser::new(Rule::ALL.iter().map(|rule| rule.name()).chain(["gate-*"]))
}

pub(super) fn run(arguments: &Arguments, repository: &Repository) -> Outcome {
    let mut found = lint::check(repository);
    found.retain(|finding| !arguments.disable.iter().any(|pattern| finding.rule.matches(pattern)));
    let text = match arguments.output {
        Format::Text => findings::text(&found, repository) + &summary(&found, repository),
        Format::Json => findings::json(&found, repository),
        Format::Github => findings::github(&found, repository) + &summary(&found, repository),
    };
    Outcome { text, is_success: found.iter().all(|finding| finding.severity < arguments.fail_on) }
}

fn summary(found: &[Finding], repository: &Repository) -> String {
    let tally = [Severity::Error, Severity::Warning, Severity::Note]
        .map(|severity| count(found.iter().filter(|finding| finding.severity == severity).count(), severity.name()));
    let manifests = &repository.manifests;
    let objects = manifests.objects.iter().filter(|object| object.set.is_none()).count();
    let files = manifests.files.iter().filter(|file| file.found != Found::Glanced).count();
    format!("Checked {} in {}: {}\n", count(objects, "object"), count(files, "file"), tally.join(", "))
}

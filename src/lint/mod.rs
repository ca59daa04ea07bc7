//! Mistakes in the order of a repository's manifests.

mod checks;
mod crds;
mod deletion;
mod dependencies;
mod gates;
mod health;
mod hints;
mod hooks;
mod knowledge;
mod namespaces;
mod numbers;
mod policy;
mod pruning;
mod references;
mod replacing;
mod report;
mod requires;
mod rule;
mod schema;
mod single_wave;
mod sync_on;
mod timeouts;
mod ungated;

pub use self::dependencies::is_about_depends_on;
pub use self::report::{Finding, Severity};
use self::report::{Report, and_more};
pub use self::rule::Rule;
use crate::manifests::{GapKind, Node, Repository};

/// Every finding, in the order of the input.
pub fn check(repository: &Repository) -> Vec<Finding> {
    let providers = crds::Providers::of(repository);
    let mut report = Report { repository, findings: gaps(repository) };
    numbers::check(repository, &mut report);
    hooks::check(repository, &mut report);
    crds::check(repository, &providers, &mut report);
    single_wave::check(repository, &providers, &mut report);
    policy::check(repository, &providers, &mut report);
    health::check(repository, &mut report);
    pruning::check(repository, &mut report);
    namespaces::check(repository, &mut report);
    ungated::check(repository, &mut report);
    gates::check(repository, &mut report);
    dependencies::check(repository, &mut report);
    requires::check(repository, &mut report);
    checks::check(repository, &mut report);
    replacing::check(repository, &mut report);
    timeouts::check(repository, &mut report);
    deletion::check(repository, &mut report);
    sync_on::check(repository, &mut report);
    sorted(report.findings)
}

/// Only what keeps the input from being used in full: files that were not read, and gates that a cluster would refuse.
pub fn check_input(repository: &Repository) -> Vec<Finding> {
    let mut report = Report { repository, findings: gaps(repository) };
    gates::check_schemas(repository, &mut report);
    sorted(report.findings)
}

/// Whether the API server would accept it.
pub fn is_valid_gate(gate: &Node) -> bool {
    schema::Schema::new().check(gate).is_empty()
}

fn sorted(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| (finding.place, finding.rule, std::cmp::Reverse(finding.severity)));
    // A file that several Applications sync is reported once. Several faults of a gate may share a line.
    findings.dedup_by(|a, b| {
        (a.place, a.rule) == (b.place, b.rule) && (!a.rule.matches("gate-*") || a.message == b.message)
    });
    findings
}

fn gaps(repository: &Repository) -> Vec<Finding> {
    let findings = repository.manifests.gaps.iter().map(|gap| {
        let (rule, severity, fix) = match gap.kind {
            GapKind::Broken => (Rule::Unreadable, Severity::Error, "correct the file, or leave it out of the input"),
            GapKind::Stray => (Rule::Unreadable, Severity::Warning, "leave it out of the input if it is no manifest"),
            GapKind::Unrendered => {
                (Rule::Unrendered, Severity::Note, "pipe in `helm template` or `kustomize build`, with - as the path")
            }
            GapKind::Unexpanded => {
                (Rule::Unexpanded, Severity::Note, "pipe in `argocd appset generate FILE -o yaml`, with - as a path")
            }
            GapKind::Duplicate => (
                Rule::Duplicate,
                Severity::Note,
                "if they are for different clusters, give one cluster's files at a time",
            ),
        };
        Finding { rule, severity, place: gap.place, message: gap.message.clone(), fix: fix.to_owned() }
    });
    findings.collect()
}

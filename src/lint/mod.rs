//! Mistakes in the order of a repository's manifests.

mod checks;
mod crd_order;
mod crds;
mod deletion;
mod dependencies;
mod gaps;
mod gates;
mod health;
mod hints;
mod hooks;
mod knowledge;
mod namespaces;
mod needs;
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
pub use self::needs::{Need, needs};
pub use self::report::{Finding, Severity};
use self::report::{Report, and_more};
pub use self::rule::Rule;
use crate::manifests::{Node, Repository};

/// Every finding, in the order of the input.
pub fn check(repository: &Repository) -> Vec<Finding> {
    let providers = crds::Providers::of(repository);
    let mut report = Report { repository, findings: gaps::findings(repository) };
    numbers::check(repository, &mut report);
    hooks::check(repository, &mut report);
    crd_order::check(repository, &providers, &mut report);
    single_wave::check(repository, &providers, &mut report);
    policy::check(repository, &providers, &mut report);
    health::check(repository, &providers, &mut report);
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
    let mut report = Report { repository, findings: gaps::findings(repository) };
    gates::check_schemas(repository, &mut report);
    sorted(report.findings)
}

/// Of gates that are known to be valid, only what would stall one or hold a member.
pub fn check_gates(repository: &Repository) -> Vec<Finding> {
    let mut report = Report { repository, findings: Vec::new() };
    gates::check_accepted(repository, &Default::default(), &mut report);
    dependencies::check(repository, &mut report);
    sorted(report.findings)
}

/// Whether the API server would accept it.
pub fn is_valid_gate(gate: &Node) -> bool {
    schema::Schema::new().check(gate).is_empty()
}

fn sorted(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| (finding.place, finding.rule, std::cmp::Reverse(finding.severity)));
    // A file that several Applications sync is reported once. Several faults of a gate may share a line.
    // So may those of rendered objects whose lines are not known.
    findings.dedup_by(|a, b| {
        let may_share = a.rule.matches("gate-*") || a.place.at == 0;
        (a.place, a.rule) == (b.place, b.rule) && (!may_share || a.message == b.message)
    });
    findings
}

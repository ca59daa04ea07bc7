//! `gate-replaced`.

use super::{Report, Rule, Severity};
use crate::argocd::REPLACE;
use crate::manifests::Repository;

pub fn check(repository: &Repository, report: &mut Report) {
    for bundle in &repository.bundles {
        let mut parents = bundle.owners.iter().map(|owner| repository.object(*owner));
        let by_parent = parents.find_map(|parent| Some((parent, parent.policy_option(REPLACE)?)));
        for gate in repository.synced(bundle).filter(|object| object.is_gate()) {
            let (cause, place) = match (gate.sync_option(REPLACE), by_parent) {
                (Some(option), _) => (format!("{gate} has the sync option {REPLACE}"), gate.place_of(option)),
                (None, Some((parent, _))) if report.ignores(Rule::GateReplaced, parent) => continue,
                (None, Some((parent, option))) => {
                    (format!("{parent} syncs {gate} with {REPLACE}"), parent.place_of(option))
                }
                (None, None) => continue,
            };
            let message = format!("{cause}, so each sync ends a suspension that `wavegate suspend` has set");
            let fix = format!(
                "set {REPLACE} only on the resources that need it, or suspend by committing `suspend: true` to the gate's spec"
            );
            report.add((Rule::GateReplaced, Severity::Warning), gate, place, message, fix);
        }
    }
}

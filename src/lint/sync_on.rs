//! `gate-hooks`.

use super::{Report, Rule, Severity};
use crate::api::keys::SYNC_ON;
use crate::manifests::{Application, Object, Phase, Repository};

pub fn check(repository: &Repository, report: &mut Report) {
    for member in repository.applications.iter().filter(|application| application.label.is_some()) {
        let object = repository.object(member.object);
        let value = object.annotations().get(SYNC_ON);
        let message = match value.map(|value| value.text()) {
            Some("Revision") => continue,
            None | Some("Diff") if !has_only_hooks(repository, member) => continue,
            None | Some("Diff") => {
                format!("{object} has nothing but hooks, which no diff covers: its wave passes without running them")
            }
            Some(_) => format!("the {SYNC_ON} of {object} is neither Revision nor Diff, and counts as Revision"),
        };
        let place = value.map_or(object.place(), |value| object.place_of(value));
        report.add(
            (Rule::GateHooks, Severity::Warning),
            object,
            place,
            message,
            format!("annotate it {SYNC_ON}: Revision"),
        );
    }
}

fn has_only_hooks(repository: &Repository, member: &Application) -> bool {
    let runs = |object: &Object| object.hook().is_some() && object.step.phase != Phase::Never;
    member.bundle.filter(|_| repository.is_exact(member)).map(|it| &repository.bundles[it]).is_some_and(|bundle| {
        !bundle.is_partial
            && repository.objects(bundle).all(|object| object.hook().is_some())
            && repository.objects(bundle).any(runs)
    })
}

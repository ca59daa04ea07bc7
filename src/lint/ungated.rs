//! `ungated-waves`.

use super::{Report, Rule, Severity, and_more};
use crate::api::keys;
use crate::manifests::{Application, Object, Repository, SYNC_WAVE};

const WARNING: (Rule, Severity) = (Rule::UngatedWaves, Severity::Warning);

pub fn check(repository: &Repository, report: &mut Report) {
    for family in repository.families() {
        let wave = |child: &&Application| repository.object(child.object).step.wave;
        let Some(lowest) = family.iter().map(wave).min() else { continue };
        // The lowest wave waits for nothing, and a gate can observe it without a label.
        let upper = family.iter().filter(|child| wave(child) > lowest && repository.is_exact(child));
        let is_free = |object: &&Object| {
            object.labels().get(keys::GATE).is_none()
                && !object.set.is_some_and(|set| repository.object(set).is_rolling_sync())
        };
        let mut free: Vec<&Object> = upper.map(|child| repository.object(child.object)).filter(is_free).collect();
        free.retain(|object| !report.ignores(Rule::UngatedWaves, object));
        free.sort_by_key(|object| object.step.wave);
        if let Some(object) = free.first() {
            let message =
                format!("nothing makes {object}{} wait for lower waves when it syncs an update", and_more(free.len()));
            let fix = if repository.gates.is_empty() {
                "`wavegate init` writes a gate for these waves, and lists the labels to add".to_owned()
            } else {
                format!("add the label {} with the name of its gate", keys::GATE)
            };
            report.add(WARNING, object, object.wave_place(), message, fix);
        }
    }
    for set in
        repository.manifests.objects.iter().filter(|object| object.is_application_set() && !object.is_rolling_sync())
    {
        let metadata = &set.node["spec"]["template"]["metadata"];
        let wave = &metadata["annotations"][SYNC_WAVE];
        if wave.text().contains("{{") && metadata["labels"].get(keys::GATE).is_none() {
            let message = format!("{set} gives its Applications sync-waves, but creates and syncs them all at once");
            report.add(
                WARNING,
                set,
                set.place_of(wave),
                message,
                format!("add the label {} to its template", keys::GATE),
            );
        }
    }
}

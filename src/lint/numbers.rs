//! `wave-number` and `wave-gaps`.

use std::collections::BTreeMap;

use super::{Report, Rule, Severity};
use crate::manifests::{Node, Object, Phase, Repository, SYNC_WAVE, Value, is_placeholder};

/// Steps of 10 leave room to insert a wave, and are common.
const LARGE_GAP: u64 = 50;

pub fn check(repository: &Repository, report: &mut Report) {
    for object in repository.manifests.objects.iter().filter(|object| object.set.is_none()) {
        check_metadata(object, &object.node["metadata"], report);
        let template = &object.node["spec"]["template"]["metadata"];
        if object.is_application_set() {
            check_metadata(object, template, report);
        } else {
            check_misplaced(object, &template["annotations"], "on the template", report);
        }
        check_misplaced(object, object.labels(), "as a label", report);
        check_misplaced(object, &object.node["metadata"], "outside annotations", report);
        check_misplaced(object, &object.node["annotations"], "outside metadata", report);
    }
    for bundle in &repository.bundles {
        check_gaps(repository.synced(bundle), report);
    }
}

fn check_metadata(object: &Object, metadata: &Node, report: &mut Report) {
    let annotations = &metadata["annotations"];
    let error = (Rule::WaveNumber, Severity::Error);
    if let Some(wave) = annotations.get(SYNC_WAVE) {
        let place = object.place_of(wave);
        let example = format!("write an integer in quotes: {SYNC_WAVE}: \"1\"");
        match &wave.value {
            Value::Text(text) if text.parse::<i64>().is_ok() || is_placeholder(text) => {}
            Value::Text(text) => {
                let message = format!("the sync-wave {text:?} of {object} is not an integer, so Argo CD ignores it");
                report.add(error, object, place, message, example);
            }
            Value::Integer(_) if object.is_kustomized && !object.is_application_set() => {}
            Value::Integer(number) => {
                let message = format!("the sync-wave of {object} is not quoted, and an annotation must be a string");
                report.add(error, object, place, message, format!("write {SYNC_WAVE}: \"{number}\""));
            }
            _ => report.add(error, object, place, format!("the sync-wave of {object} is {}", wave.sort()), example),
        }
        return;
    }
    for (key, value) in annotations.entries().filter(|(key, _)| is_misspelt(key)) {
        let message = format!("Argo CD does not know the key {key}, so it does not set the wave of {object}");
        report.add(error, object, object.place_of(value), message, format!("spell it {SYNC_WAVE}"));
    }
}

fn is_misspelt(key: &str) -> bool {
    let key = key.to_lowercase();
    let (prefix, name) = key.rsplit_once('/').unwrap_or(("", &key));
    let is_near = |text: &str, meant: &str, edits| {
        text.len().abs_diff(meant.len()) <= edits && strsim::damerau_levenshtein(text, meant) <= edits
    };
    let is_argos = prefix.is_empty() || prefix.starts_with("argocd") || prefix.contains("argoproj");
    is_near(&key, SYNC_WAVE, 3)
        || (is_argos && is_near(name, "sync-wave", 2))
        || (prefix.contains("argoproj") && name == "wave")
}

fn check_misplaced(object: &Object, fields: &Node, position: &str, report: &mut Report) {
    if let Some(wave) = fields.get(SYNC_WAVE).filter(|_| object.annotations().get(SYNC_WAVE).is_none()) {
        let message = format!("a sync-wave {position} does not set the wave of {object}");
        let fix = "move it to the object's own metadata.annotations";
        report.add((Rule::WaveNumber, Severity::Warning), object, object.place_of(wave), message, fix);
    }
}

fn check_gaps<'a>(objects: impl Iterator<Item = &'a Object>, report: &mut Report) {
    let mut waves = BTreeMap::new();
    // Waves that nobody wrote, and those of hooks, are not part of the numbering.
    for object in objects.filter(|object| object.step.phase == Phase::Sync) {
        if object.annotations().get(SYNC_WAVE).is_some() {
            waves.entry(object.step.wave).or_insert(object);
        }
    }
    let mut pairs = waves.keys().zip(waves.iter().skip(1));
    if let Some((lower, (upper, object))) = pairs.find(|(lower, (upper, _))| upper.abs_diff(**lower) >= LARGE_GAP) {
        let message = format!("the waves jump from {lower} to {upper}, which suggests waves between them");
        let fix = "number them closely, such as 0, 1, 2 or 0, 10, 20: only their order counts";
        report.add((Rule::WaveGaps, Severity::Note), object, object.wave_place(), message, fix);
    }
}

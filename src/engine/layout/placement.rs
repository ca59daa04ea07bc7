//! Finds each Application's wave.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::derived;
use super::family::Family;
use super::parts::{Missing, WaveLayout};
use super::rules::{Rules, WaveRule};
use super::sight::Sight;
use crate::api::Reason;
use crate::model::{App, GateKey, Key, Kind, SyncWave, Term};

/// A member's wave, and the mistake that holds it.
pub type Placement = (Option<usize>, Option<(Reason, String)>);

fn malformed_sync_wave(whose: &str, app: &App) -> (Reason, String) {
    let value = match &app.shape.sync_wave {
        SyncWave::Malformed(text) => format!(" {text:?}"),
        _ => String::new(),
    };
    let message =
        format!("{whose} sync-wave annotation{value} is not an integer, so it is held; correct the annotation");
    (Reason::InvalidSyncWave, message)
}

/// A member whose number cannot be read might belong lowest, so there it stands.
pub fn derive(rules: &Rules, family: &Family<'_>, members: usize) -> (Vec<WaveLayout>, Vec<Placement>) {
    let paths = derived::paths(family, members);
    let mut order: Vec<&[i64]> =
        paths.iter().flatten().map(Vec::as_slice).collect::<BTreeSet<_>>().into_iter().collect();
    if order.is_empty() && members > 0 {
        order.push(&[0]);
    }
    let waves = order.iter().enumerate().map(|(index, path)| WaveLayout {
        name: derived::name(path).into(),
        after: index.checked_sub(1).into_iter().collect(),
        fault: rules.defaults.clone().err(),
        pacing: rules.defaults.clone().unwrap_or_default(),
        ..WaveLayout::default()
    });
    let placements = paths.iter().enumerate().map(|(member, path)| match path {
        Ok(path) => (order.binary_search(&path.as_slice()).ok(), None),
        Err(culprit) if *culprit == member => (Some(0), Some(malformed_sync_wave("its", family.apps[member]))),
        Err(culprit) => {
            let message = format!(
                "the sync-wave annotation of its ancestor {} is not an integer, so it is held; correct the annotation",
                family.apps[*culprit].key
            );
            (Some(0), Some((Reason::InvalidSyncWave, message)))
        }
    });
    (waves.collect(), placements.collect())
}

pub fn place_members(family: &Family<'_>, members: usize) -> (Vec<WaveLayout>, Vec<Placement>) {
    let waves = family.sight.rules.waves.iter().map(|rule| WaveLayout {
        name: rule.name.as_str().into(),
        after: rule.after.clone(),
        fault: rule.fault.clone(),
        pacing: rule.pacing.clone(),
        ..WaveLayout::default()
    });
    (waves.collect(), family.apps[..members].iter().map(|member| place_member(family.sight, member)).collect())
}

fn place_member(Sight { rules, effort, .. }: &Sight<'_>, app: &App) -> Placement {
    let mut waves = rules.naming(app);
    if waves.is_empty() {
        waves = rules.matching(app, effort).collect();
        let asks_number = |wave: &usize| rules.waves[*wave].criteria.as_ref().is_some_and(|it| it.sync_wave.is_some());
        if app.shape.sync_wave.number().is_none() && waves.iter().any(asks_number) {
            return (waves.first().copied(), Some(malformed_sync_wave("its", app)));
        }
    }
    let mistake = match waves[..] {
        [] => {
            Some((Reason::NoWave, "it matches no wave, so it is held; add it to one, or remove its label".to_owned()))
        }
        [_] => None,
        [first, second, ..] => {
            let (first, second) = (&rules.waves[first].name, &rules.waves[second].name);
            let message = format!("it matches the waves {first:?} and {second:?}, so it is held; name it in only one");
            Some((Reason::SeveralWaves, message))
        }
    };
    (waves.first().copied(), mistake)
}

pub fn rolling_sync_conflict(family: &Family<'_>, member: usize) -> Option<(Reason, String)> {
    let set = family.apps[family.owners[member].entry()?];
    set.shape.rolling_sync.then(|| {
        let message = format!(
            "the RollingSync of ApplicationSet {} also drives it, so it is held; remove that strategy, or the label",
            set.key
        );
        (Reason::RollingSyncConflict, message)
    })
}

/// Adds the members of the gates that the waves name, with all of their owners. Returns each with its wave.
fn observe_gates(family: &mut Family<'_>) -> Vec<(usize, usize)> {
    let (sight, first) = (family.sight, family.apps.len());
    let mut observed = BTreeMap::new();
    for (wave, rule) in sight.rules.waves.iter().enumerate() {
        for gate in rule.gates.iter().filter(|gate| **gate != sight.rules.gate) {
            if !family.terms.insert(Term::Gate(gate).id()) {
                continue;
            }
            family.terms.insert(Term::MemberOf(gate).id());
            for app in sight.members_of_other(gate) {
                observed.entry(family.add(app)).or_insert(sight.rules.naming(app).first().copied().unwrap_or(wave));
            }
        }
    }
    family.climb(first, false);
    observed.into_iter().collect()
}

/// Adds the Applications that the waves wait for without syncing them. Returns each with its wave.
pub fn observe(family: &mut Family<'_>) -> Vec<(usize, usize)> {
    let sight @ Sight { rules, catalog, effort } = family.sight;
    let mut observed = observe_gates(family);
    let of_gates: BTreeSet<usize> = observed.iter().map(|(entry, _)| *entry).collect();
    let matched = rules.terms().into_iter().flat_map(|term| catalog.candidates(term));
    let named = rules.named_keys().filter_map(|key| catalog.get(&key));
    let candidates: BTreeMap<&Key, &Arc<App>> = (matched.chain(named))
        .filter(|app| app.key.kind == Kind::Application && !app.is_member_of(&rules.gate))
        .filter(|app| sight.sees(app) && !sight.disregards(app))
        .map(|app| (&app.key, app))
        .collect();

    let first_stranger = family.apps.len();
    for app in candidates.into_values() {
        if family.position(&app.key).is_some_and(|entry| of_gates.contains(&entry)) {
            continue;
        }
        let owns_members = family.position(&app.key).is_some_and(|entry| entry < first_stranger);
        let by_match = || rules.matching(app, effort).next().filter(|_| !owns_members);
        if let Some(wave) = rules.naming(app).first().copied().or_else(by_match) {
            observed.push((family.add(app), wave));
        }
    }
    family.climb(first_stranger, true);
    observed
}

pub fn missing(rule: &WaveRule, wave: &WaveLayout, family: &Family<'_>) -> Vec<Missing> {
    if rule.optional || rule.fault.is_some() {
        return Vec::new();
    }
    let held = wave.entries.iter().map(|entry| &family.apps[*entry].key);
    let present: BTreeSet<String> = match rule.names.is_empty() {
        true => BTreeSet::new(),
        false => held.flat_map(|key| [key.name.to_string(), key.to_string()]).collect(),
    };
    let mut missing: Vec<Missing> =
        rule.names.iter().filter(|name| !present.contains(*name)).cloned().map(Missing::Name).collect();

    let listed = rule.criteria.as_ref().and_then(|it| Some((it, it.namespaces.as_ref()?)));
    if let Some((criteria, globs)) = listed.filter(|(_, globs)| globs.literals().next().is_some()) {
        // An Application that another wave took by name still shows that the namespace is no typo.
        let sight = family.sight;
        let known = family.apps.iter().filter(|app| criteria.admit(app, &sight.effort) && sight.sees(app));
        let bound: BTreeSet<&str> = known.map(|app| app.shape.destination.namespace_or_scope()).collect();
        missing.extend(globs.literals().filter(|it| !bound.contains(it)).map(|it| Missing::Namespace(it.to_owned())));
    }
    let is_empty = |gate: &&GateKey| family.sight.members_of_other(gate).next().is_none();
    missing.extend(rule.gates.iter().filter(is_empty).cloned().map(Missing::Gate));
    let has_only_checks = !rule.pacing.checks.is_empty() && rule.criteria.is_none();
    if missing.is_empty() && wave.entries.is_empty() && rule.gates.is_empty() && !has_only_checks {
        missing.push(Missing::Anything);
    }
    missing
}

//! Random scenarios.

use fastrand::Rng;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::json;

use super::edges::set_of;
use super::features::{Feature, Features};
use super::scenario::{Object, Role, Scenario};
use crate::api::{
    Approval, Defaults, DeletionOrder, Duration, MaxFailures, MaxParallel, OnFailure, PruneOrder, Requirement, Wave,
    WaveGateSpec,
};

#[derive(Clone, Copy, PartialEq)]
enum Matching {
    Names,
    Namespaces,
    Clusters,
    Selector,
    SyncWave,
    Derived,
}

pub fn scenario(rng: &mut Rng, features: Features) -> Scenario {
    use Matching::*;
    let mut objects = owners(rng, features);
    let is_flat = objects.iter().all(|owner| owner.owner.is_none() || owner.role == Role::Set);
    // A derived gate has members only, and no wave of its own on which to ask for an approval.
    let can_derive = is_flat
        && ![Feature::Observed, Feature::Approval, Feature::Branches, Feature::MaxFailures, Feature::Checks]
            .iter()
            .any(|it| features.has(*it));
    let ways = [Names, Namespaces, Clusters, Selector, SyncWave, SyncWave, Derived, Derived, Derived];
    let matching = ways[rng.usize(..if can_derive { 9 } else { 6 })];
    let waves = add_workloads(rng, features, &mut objects);
    add_edges(rng, features, &mut objects);
    let is_numbered = matches!(matching, SyncWave | Derived) && !features.has(Feature::Branches);
    add_siblings(rng, features, &mut objects, is_numbered.then_some(waves));

    let wave = |number: usize| {
        let after = features.has(Feature::Branches).then(|| after(rng, features, number));
        let max_failures =
            (features.has(Feature::MaxFailures) && rng.u8(..4) > 0).then_some(MaxFailures(IntOrString::Int(1)));
        let wave =
            Wave { name: format!("w{number}"), sync_wave: Some(number as i64), after, max_failures, ..Wave::default() };
        paced(rng, features, wave)
    };
    let waves = (0..waves).map(wave).collect();
    let spec = WaveGateSpec {
        waves,
        defaults: Some(defaults(rng, features, matching == Derived)),
        prune_order: features.has(Feature::AfterAllWaves).then_some(PruneOrder::AfterAllWaves),
        on_failure: features.has(Feature::Rollback).then_some(OnFailure::Rollback),
        deletion_order: features.has(Feature::OrderedDeletion).then_some(DeletionOrder::Reverse),
        history_limit: Some(2),
        ..WaveGateSpec::default()
    };
    let mut scenario = Scenario {
        features,
        is_installed: !features.has(Feature::FirstInstall),
        has_window: features.has(Feature::Window),
        history_limit: if features.has(Feature::ShortHistory) { rng.usize(1..=2) } else { 10 },
        ..Scenario::new(objects, spec)
    };
    match_by(&mut scenario, matching);
    if features.has(Feature::Checks) {
        add_checks(rng, &mut scenario.spec.waves);
    }
    scenario
}

fn repo(rng: &mut Rng, features: Features) -> usize {
    usize::from(features.has(Feature::TwoRepositories) && rng.bool())
}

fn owners(rng: &mut Rng, features: Features) -> Vec<Object> {
    let (plain, lua, set) = (Role::Parent { lua: false }, Role::Parent { lua: true }, Role::Set);
    if features.has(Feature::MemberParent) {
        let role = if rng.bool() { plain } else { lua };
        return vec![Object { role, repo: repo(rng, features), ..Object::member(0) }];
    }
    let need_one = [Feature::Owners, Feature::PinnedChildren, Feature::DeletedApplications];
    if !need_one.iter().any(|feature| features.has(*feature)) {
        return Vec::new();
    }
    let shapes: [&[(Role, Option<usize>)]; 5] = [
        &[(plain, None)],
        &[(lua, None)],
        &[(set, None), (set, None)],
        &[(plain, None), (plain, Some(0)), (set, Some(1))],
        &[(plain, None), (set, Some(0)), (plain, None)],
    ];
    let shape = shapes[rng.usize(..shapes.len())].iter();
    shape.map(|(role, owner)| Object { repo: repo(rng, features), owner: *owner, ..Object::owner(*role) }).collect()
}

/// Returns the number of waves.
fn add_workloads(rng: &mut Rng, features: Features, objects: &mut Vec<Object>) -> usize {
    // A parent that is a member takes the lowest wave for itself.
    let (owners, first) = (objects.len(), usize::from(objects.iter().any(|owner| owner.is_member)));
    let is_flat = features.has(Feature::DependsOn) && !features.has(Feature::Observed) && rng.bool();
    let (waves, widest) = if is_flat { (first + 1, 6) } else { (first + rng.usize(2..=4), rng.usize(1..=3)) };
    for wave in first..waves {
        for _ in 0..rng
            .usize(if is_flat { 3 } else { 1 }..=widest + usize::from(features.has(Feature::MaxParallel) && widest < 3))
        {
            let is_member = wave > 0 || !features.has(Feature::Observed) || rng.bool();
            let owner = (owners > 0 && rng.u8(..6) > 0).then(|| rng.usize(..owners));
            objects.push(Object {
                is_member,
                owner,
                repo: repo(rng, features),
                has_hook: is_member && features.has(Feature::Hooks) && rng.bool(),
                is_pinned: owner.is_some() && features.has(Feature::PinnedChildren) && rng.u8(..4) > 0,
                ..Object::member(wave)
            });
        }
    }
    waves
}

fn after(rng: &mut Rng, features: Features, wave: usize) -> Vec<String> {
    let is_needed = |lower: usize| lower == 0 && features.has(Feature::MemberParent);
    (0..wave).filter(|lower| rng.bool() || is_needed(*lower)).map(|lower| format!("w{lower}")).collect()
}

/// Workloads come in the order of their waves, so an edge to an earlier one closes no cycle.
fn add_edges(rng: &mut Rng, features: Features, objects: &mut [Object]) {
    let workloads: Vec<usize> = (0..objects.len()).filter(|it| objects[*it].role == Role::Workload).collect();
    for (position, upper) in workloads.iter().enumerate().skip(1).filter(|_| features.has(Feature::DependsOn)) {
        let count = if objects[*upper].is_member { [0, 1, 1, 2][rng.usize(..4)] } else { 0 };
        objects[*upper].needs = set_of((0..count).map(|_| workloads[rng.usize(..position)]));
    }
}

/// A new Application is seen coming only under an owner that the gate already knows from as low a wave. Where the gate
/// cannot place it by its number, a sibling has to show which wave that number stands for.
fn add_siblings(rng: &mut Rng, features: Features, objects: &mut Vec<Object>, numbered_waves: Option<usize>) {
    let owned: Vec<Object> = objects.iter().filter(|it| it.owner.is_some() && it.is_member).copied().collect();
    let (adds, deletes) = (features.has(Feature::AddedApplications), features.has(Feature::DeletedApplications));
    for _ in 0..rng.usize(1..=2) + 2 * usize::from(features.has(Feature::OrderedDeletion)) {
        let Some(sibling) = rng.choice(&owned).filter(|_| adds || deletes) else { return };
        let wave = sibling.wave.map(|lowest| numbered_waves.map_or(lowest, |waves| rng.usize(lowest..waves)));
        objects.push(Object { is_late: adds && (!deletes || rng.bool()), is_temporary: deletes, wave, ..*sibling });
    }
}

/// To some of the waves, and at times as a wave of their own on top.
fn add_checks(rng: &mut Rng, waves: &mut Vec<Wave>) {
    let count = waves.len();
    waves.extend((rng.u8(..3) == 0).then(|| Wave { name: format!("w{count}"), ..Wave::default() }));
    for (number, wave) in waves.iter_mut().enumerate() {
        let (query, delay) = (format!("{}/errors", wave.name), ["0s", "10s"][rng.usize(..2)]);
        let sampling = json!({"source": "main", "query": query, "max": 0, "interval": "5s", "delay": delay});
        let job = json!({"name": "smoke", "job": {"cronJob": format!("{}/smoke", wave.name)}});
        let both = [json!({"name": "errors", "prometheus": sampling}), job];
        let chosen = [0..1, 1..2, 0..2, 0..0, 0..0][rng.usize(..if number < count { 5 } else { 3 })].clone();
        wave.checks = serde_json::from_value(both[chosen].into()).unwrap();
    }
}

fn soak(rng: &mut Rng) -> Duration {
    Duration(if rng.bool() { "15s" } else { "60s" }.to_owned())
}

/// The wave, with its pacing drawn anew.
pub fn paced(rng: &mut Rng, features: Features, wave: Wave) -> Wave {
    let soak = soak(rng);
    let mut draws = |feature: Feature, percent: u8| features.has(feature) && rng.u8(..100) < percent;
    let requirement = || Requirement {
        api_version: "v1".to_owned(),
        kind: "Node".to_owned(),
        name: "n".to_owned(),
        namespace: None,
        condition: "Ready".to_owned(),
        expression: None,
    };
    Wave {
        soak: draws(Feature::Soak, 50).then_some(soak),
        max_parallel: draws(Feature::MaxParallel, 70).then_some(MaxParallel(IntOrString::Int(1))),
        approval: draws(Feature::Approval, 45).then_some(Approval::Manual),
        requires: draws(Feature::Requires, 40).then(requirement).into_iter().collect(),
        ..wave
    }
}

pub fn defaults(rng: &mut Rng, features: Features, is_derived: bool) -> Defaults {
    let has_timeout = features.has(Feature::Timeout) || features.has(Feature::Rollback) && rng.u8(..4) > 0;
    let has_limit = features.has(Feature::MaxParallel) && (is_derived || rng.bool());
    Defaults {
        soak: (is_derived && features.has(Feature::Soak)).then(|| soak(rng)),
        tolerate_dips: (features.has(Feature::Dips) && !is_derived).then(|| Duration("10s".to_owned())),
        timeout: has_timeout.then(|| Duration("60s".to_owned())),
        max_parallel: has_limit.then(|| MaxParallel(IntOrString::String("70%".to_owned()))),
    }
}

fn match_by(scenario: &mut Scenario, matching: Matching) {
    match matching {
        Matching::SyncWave => return,
        Matching::Selector => return scenario.select_by_label(),
        Matching::Derived => return scenario.spec.waves.clear(),
        Matching::Names | Matching::Namespaces | Matching::Clusters => {}
    }
    for number in 0..scenario.spec.waves.len() {
        let held = (0..scenario.objects.len()).filter(|object| scenario.objects[*object].wave == Some(number));
        let may_lack_one = held.clone().any(|object| scenario.objects[object].comes_or_goes());
        let names = held.map(|object| scenario.name(object)).collect();
        let wave = &mut scenario.spec.waves[number];
        wave.sync_wave = None;
        match matching {
            Matching::Names => (wave.applications, wave.optional) = (names, may_lack_one),
            Matching::Namespaces => wave.namespaces = vec![format!("w{number}-*")],
            _ => wave.clusters = vec![format!("cluster{number}")],
        }
    }
}

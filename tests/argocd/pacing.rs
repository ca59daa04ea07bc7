//! `soak`, `maxParallel`, `timeout` and `defaults`.
//!
//! A test that has to act while a clock runs first sets it to an hour and shortens it afterwards, so that a slow
//! machine cannot miss the moment.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::lab::{self, Json, Lab, Pods, Scene};
use crate::steering::*;

const SOAK: Duration = Duration::from_secs(3);

#[track_caller]
fn assert_soaked(scene: &Scene, version: u32) {
    let waited = handover(scene, 0, version);
    assert!(waited >= SOAK, "v{version} went on after only {waited:?}");
}

/// Waits until `count` members have been given `version`, requires that no other follows, and returns them.
#[track_caller]
fn spreads_to(lab: &Lab, scene: &Scene, version: u32, count: usize) -> Vec<String> {
    let given = || scene.judge.seen().iter().filter(|step| step.is_change() && step.version == version).count();
    lab.wait(&format!("v{version} to reach {count} members"), || given() >= count);
    lab.stays(2, &format!("v{version} reaches only {count} members"), || given() == count);
    scene.judge.changed_to(version)
}

#[test]
fn a_wave_soaks_after_a_change_and_anew_after_a_dip_but_not_when_it_did_not_change() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["waves"][0]["soak"] = "3s".into();
    let scene = scene.installed();
    assert_soaked(&scene, 1);

    set_wave(&lab, &scene, 0, "soak", "1h");
    scene.commit_only(2, &[&top]);
    scene.notify_all();
    scene.wait(2);

    scene.commit(3);
    scene.notify_all();
    wait_phase(&lab, &scene, "w0", "Soaking");
    lab.stays(SOAK.as_secs(), "the top wave waits", || !scene.judge.is_ready(&top, 3));
    lab.pods(&low, Pods::Unready);
    wait_gate(&lab, &scene, "the dip", |gate| gate.wave("w0")["reason"] == "Progressing");
    set_wave(&lab, &scene, 0, "soak", "3s");
    lab.pods(&low, Pods::Normal);
    scene.wait(3);
    assert_soaked(&scene, 3);
    scene.judge.assert_in_order();
}

#[test]
fn max_parallel_keeps_exactly_its_number_in_flight_and_an_unhealthy_member_keeps_its_slot() {
    let lab = lab::shared();
    let mut scene = lab.scene(1, 6);
    scene.gate["spec"]["waves"][0]["maxParallel"] = 2.into();
    scene.names().iter().for_each(|name| lab.pods(name, Pods::Held));
    scene.install();
    let first = spreads_to(&lab, &scene, 1, 2);
    lab.pods(&first[0], Pods::Normal);
    spreads_to(&lab, &scene, 1, 3);

    // The member that had turned Healthy falls ill, and takes the slot that the next one frees.
    let passing = |count: u64| wait_gate(&lab, &scene, "the count", |gate| gate.wave("w0")["passing"] == count);
    passing(1);
    lab.pods(&first[0], Pods::Unready);
    passing(0);
    lab.pods(&first[1], Pods::Normal);
    passing(1);
    spreads_to(&lab, &scene, 1, 3);
    scene.names().iter().for_each(|name| lab.pods(name, Pods::Normal));
    scene.wait(1);
    assert_eq!(most_in_flight(&scene, 0, 1), 2);

    set_wave(&lab, &scene, 0, "maxParallel", "50%");
    set_wave(&lab, &scene, 0, "timeout", "1s");
    scene.commit_broken(2, &scene.names());
    scene.notify_all();
    let broken = spreads_to(&lab, &scene, 2, 3);
    wait_stalled(&lab, &scene, "TimedOut");
    scene.commit_broken(3, &scene.names());
    scene.notify_all();
    assert_eq!(spreads_to(&lab, &scene, 3, 3), broken, "a failed fix goes to those that are broken already");
}

#[test]
fn a_wave_that_times_out_names_what_it_waited_for_and_recovers_with_its_health() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["defaults"] = json!({"timeout": "2s"});
    scene.gate["spec"]["waves"][1]["timeout"] = "0s".into();
    [&low, &top].iter().for_each(|name| lab.pods(name, Pods::Held));
    let began = Instant::now();
    scene.install();

    wait_stalled(&lab, &scene, "TimedOut");
    assert!(began.elapsed().as_secs() >= 2);
    let gate = scene.wait_condition("Stalled", "True", "Progressing");
    let place = format!(r#"wave "w0", namespace "{low}", Application argocd/{low}: "#);
    assert_says(gate.condition("Stalled").text("/message"), &[&place, "timeout of 2s"]);
    assert_eq!(gate.wave("w0")["phase"], "Failed");
    lab.wait_event(&scene.gate_path(), "Stalled", &low);
    assert_eq!(scene.judge.changed_to(1), [low.as_str()]);

    lab.pods(&low, Pods::Normal);
    wait_given(&lab, &scene, &top, 1);
    scene.wait_condition("Stalled", "False", "");
    let is_patient = || lab.get(&scene.gate_path()).condition("Stalled")["status"] == "False";
    lab.stays(3, "the top wave's own timeout beats the default", is_patient);
    lab.pods(&top, Pods::Normal);
    scene.wait(1);
    scene.judge.assert_in_order();
}

#[test]
fn defaults_pace_the_waves_that_set_nothing_and_a_soak_follows_the_last_slot() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 2);
    scene.gate["spec"]["defaults"] = json!({"soak": "3s", "maxParallel": 1});
    scene.gate["spec"]["waves"][1]["maxParallel"] = "100%".into();
    scene.gate["spec"]["waves"][1]["soak"] = "0s".into();
    scene.names().iter().for_each(|name| lab.pods(name, Pods::Held));
    scene.install();

    spreads_to(&lab, &scene, 1, 1);
    scene.wave(0).iter().for_each(|name| lab.pods(name, Pods::Normal));
    scene.wave(1).iter().for_each(|name| wait_given(&lab, &scene, name, 1));
    scene.wave(1).iter().for_each(|name| lab.pods(name, Pods::Normal));
    scene.wait(1);
    assert_eq!([most_in_flight(&scene, 0, 1), most_in_flight(&scene, 1, 1)], [1, 2]);
    assert_soaked(&scene, 1);
    scene.judge.assert_in_order();
}

#[test]
fn kubectl_refuses_a_bad_duration_limit_or_choice_and_names_the_field() {
    let lab = lab::shared();
    let in_wave = |field: &str, value: &Value| json!({"waves": [{"name": "db", "syncWave": 0, field: value}]});
    let paced = |fields: &[&str], values: Value| {
        let mut cases = Vec::new();
        for (field, value) in fields.iter().flat_map(|field| values.items("").iter().map(move |it| (*field, it))) {
            cases.push((format!("spec.waves[0].{field}"), in_wave(field, value)));
            cases.push((format!("spec.defaults.{field}"), json!({"defaults": {field: value}})));
        }
        cases
    };
    // One kubectl for all, which goes on after a refusal.
    let apply = |cases: &[(String, Value)]| {
        let gates = (0..).zip(cases).map(|(number, (_, spec))| lab::gate(&format!("case-{number}"), spec.clone()));
        let gates: String = gates.map(|gate| gate.to_string()).collect();
        lab.kubectl(&["apply", "--dry-run=server", "--filename=-"]).stdin(gates)
    };

    let mut bad = paced(&["soak", "timeout"], json!(["-5m", "5", "5 m", "1d", "soon", "", 30]));
    bad.extend(paced(&["maxParallel"], json!([0, -1, "0%", "101%", "half", "2.5%"])));
    bad.push(("spec.waves[0].approval".into(), in_wave("approval", &"manual".into())));
    bad.push(("spec.pruneOrder".into(), json!({"pruneOrder": "Last"})));
    bad.push(("spec.onFailure".into(), json!({"onFailure": "Retry"})));
    let refusals = apply(&bad).fails();
    for (number, (field, spec)) in bad.iter().enumerate() {
        let name = format!("\"case-{number}\" is invalid");
        let (_, rest) = refusals.split_once(&name).unwrap_or_else(|| panic!("{spec} was not refused: {refusals}"));
        assert_says(rest.split("\"case-").next().unwrap_or_default(), &[field]);
    }

    let mut good = paced(&["soak", "timeout"], json!(["0s", "90s", "1h30m", "1.5h"]));
    good.extend(paced(&["maxParallel"], json!([1, 500, "1%", "100%"])));
    apply(&good).ok();
}

/// Stops in a soak. What it returns goes on after a restart.
pub fn a_soak_is_not_shortened(lab: &Lab) -> impl FnOnce() {
    let (mut scene, [_, top]) = ladder(lab, "soak");
    scene.gate["spec"]["waves"][0]["soak"] = "1h".into();
    scene.install();
    let began = wait_phase(lab, &scene, "w0", "Soaking").wave("w0")["healthySince"].clone();
    assert!(began.is_string());
    move || {
        scene.assert_held(1, &[&top]);
        assert_eq!(wait_phase(lab, &scene, "w0", "Soaking").wave("w0")["healthySince"], began, "nor begun again");
        set_wave(lab, &scene, 0, "soak", "3s");
        scene.wait(1);
        assert_soaked(&scene, 1);
    }
}

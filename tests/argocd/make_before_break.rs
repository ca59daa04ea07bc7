//! `pruneOrder: AfterAllWaves`: what leaves Git is deleted only once every wave passes.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::lab::{self, DEPLOYMENT, JOB, Json, Lab, Owner, POLICY, POLICY_BINDING, Pods, Repo, app};
use crate::migration::{Migration, PARTS, copy, read};
use crate::scene_extras::{by_hand, pause_parent_at, wait_reason};
use crate::steering::*;

/// Runs `examples/migration` from the repository of each of `PARTS`, and tells only these parts of the move.
fn assert_moves_with_no_gap(lab: &Lab, repos: [&Repo; 3], told: &[&str]) {
    let commit = |state: &str| {
        PARTS.into_iter().zip(repos).for_each(|(part, repo)| copy(lab, repo, state, part));
        let mut committed = BTreeSet::new();
        repos.iter().filter(|repo| committed.insert(&repo.url)).for_each(|repo| drop(repo.commit()));
    };
    let migration = Migration::begin(lab, "migration");
    commit("migration/before");
    let applications: Vec<Value> = serde_saphyr::from_multiple(&read(lab, "migration/applications.yaml")).unwrap();
    for (mut application, repo) in applications.into_iter().zip(repos) {
        application["spec"]["source"]["repoURL"] = repo.url.as_str().into();
        lab.apply(&application);
    }
    lab.wait_condition(&migration.gate, "Ready", "True", "");
    migration.assert_moves_with_no_gap(2, || {
        commit("migration/after");
        told.iter().for_each(|part| lab.notify(&lab.name(part)));
    });
}

#[test]
fn the_migration_example_moves_a_workload_with_no_gap_behind_its_route() {
    let lab = lab::shared();
    let repo = lab.repo();
    assert_moves_with_no_gap(&lab, [&repo; 3], &PARTS);
}

#[test]
fn a_move_has_no_gap_when_only_the_loser_hears_and_the_successor_is_in_another_repository() {
    let lab = lab::shared();
    let (losing, other) = (lab.repo(), lab.repo());
    assert_moves_with_no_gap(&lab, [&losing, &other, &other], &["shop"]);
}

#[test]
fn pruning_waits_for_every_wave_then_runs_from_the_top_down_where_allowed_and_runs_no_hook() {
    let lab = lab::shared();
    let (mut scene, [low, unpruned, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["pruneOrder"] = "AfterAllWaves".into();
    scene.members[1].application["spec"]["syncPolicy"]["automated"]["prune"] = false.into();
    let old = [&low, &unpruned, &top].map(|member| Extra::write(&lab, &scene, member, "old"));
    let live = || old.each_ref().map(Extra::is_live);
    write_hook(&scene, &low, "PreSync", "migrate");
    let hooks = lab.record(&JOB.within(&low));
    let scene = scene.installed();

    old[2].set_lingering(true);
    old.iter().for_each(|it| it.remove(&scene));
    lab.pods(&top, Pods::Held);
    scene.commit(2);
    scene.notify_all();
    wait_given(&lab, &scene, &top, 2);
    set_wave(&lab, &scene, 2, "timeout", "1s");
    wait_stalled(&lab, &scene, "TimedOut");
    lab.stays(2, "nothing is pruned below a wave that has failed", || live() == [true; 3]);

    lab.pods(&top, Pods::Normal);
    lab.wait("the top wave's prune", || !old[2].is_live());
    lab.stays(2, "the lower leftovers outlast the upper", || live() == [true, true, false]);
    old[2].set_lingering(false);
    lab.wait("the lowest wave's prune", || !old[0].is_live());
    scene.wait(2);
    assert_eq!(live(), [false, true, false]);
    assert_eq!(created(&hooks), 2, "one migration for each commit");
    scene.judge.assert_in_order();
}

#[test]
fn a_prune_needs_its_own_waves_approval_and_waits_for_those_above() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["pruneOrder"] = "AfterAllWaves".into();
    let old = Extra::write(&lab, &scene, &low, "old");
    let scene = scene.installed();
    (0..2).for_each(|wave| set_wave(&lab, &scene, wave, "approval", "Manual"));

    old.remove(&scene);
    let commit = scene.commit_only(2, &[&top]);
    lab.notify(&low);
    approve(&lab, &scene, "w0", &wait_token(&lab, &scene, "w0", &commit));
    let token = wait_token(&lab, &scene, "w1", &commit);
    scene.assert_held(2, &[&top]);
    assert!(old.is_live(), "its successor has not been approved");

    approve(&lab, &scene, "w1", &token);
    lab.wait("the prune", || !old.is_live());
    assert!(scene.judge.is_ready(&top, 2));
    scene.wait(2);
}

#[test]
fn what_a_persons_rollback_brings_back_is_not_pruned_again_until_the_next_commit() {
    let lab = lab::shared();
    let (mut scene, [member]) = ladder(&lab, "gate");
    scene.gate["spec"]["pruneOrder"] = "AfterAllWaves".into();
    let old = Extra::write(&lab, &scene, &member, "old");
    let scene = scene.installed();
    let first = scene.repo.head();

    old.remove(&scene);
    scene.repo.commit();
    scene.notify_all();
    lab.wait("the prune", || !old.is_live());
    lab.wait_object(&app(&member), "the prune to end", |application| application["operation"].is_null());

    let source = &scene.members[0].application["spec"]["source"];
    lab.patch(&app(&member), &by_hand(json!({"revision": first, "source": source, "syncStrategy": {"apply": {}}})));
    lab.wait("the rollback", || old.is_live());
    lab.stays(5, "the rollback stands", || old.is_live());
    wait_reason(&lab, &scene, "ManualSync", &[&member, "stands until Git changes"]);

    scene.commit(2);
    scene.notify_all();
    lab.wait("the second prune", || !old.is_live());
    scene.wait(2);
}

#[test]
fn a_leftover_waits_for_a_successor_whose_application_the_parent_has_yet_to_create() {
    let lab = lab::shared();
    let (mut scene, [low, _]) = ladder(&lab, "gate");
    scene.gate["spec"]["pruneOrder"] = "AfterAllWaves".into();
    // With a glob, the gate itself gives no hint that an Application is missing.
    scene.gate["spec"]["waves"][1]["namespaces"] = json!([lab.name("gate-1*")]);
    scene.owner = Owner::Parent;
    let old = Extra::write(&lab, &scene, &low, "old");
    let mut scene = scene.installed();
    lab.wait_object(&app(&scene.owner_name()), "the parent's sync to end", |parent| parent["operation"].is_null());

    let successor = scene.add("gate-1-new", 1);
    scene.write_applications();
    let pause = pause_parent_at(&lab, &scene, -1);
    old.remove(&scene);
    scene.commit_only(2, &[&successor]);
    lab.refresh(&low);
    lab.stays(4, "the leftover outlasts the parent's pause", || old.is_live());
    wait_reason(&lab, &scene, "AwaitingOwner", &[&low, &scene.owner_name(), "may take over from its leftovers"]);

    lab.pods(&pause, Pods::Normal);
    lab.wait("the prune", || !old.is_live());
    assert!(scene.judge.is_ready(&successor, 2));
    scene.wait(2);
}

#[test]
fn a_prune_that_an_admission_policy_refuses_is_named_and_goes_ahead_once_it_may() {
    let lab = lab::shared();
    let (mut scene, [member]) = ladder(&lab, "gate");
    scene.gate["spec"]["pruneOrder"] = "AfterAllWaves".into();
    let old = Extra::write(&lab, &scene, &member, "old");
    let scene = scene.installed();

    let name = lab.name("freeze");
    let rule = json!({
        "apiGroups": ["argoproj.io"], "apiVersions": ["*"], "operations": ["UPDATE"],
        "resources": ["applications"], "resourceNames": [member],
    });
    let validation = json!({"expression": "!has(object.operation)", "message": "deploys are frozen"});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    lab.apply(&POLICY.object("", &name, json!({"spec": spec})));
    let spec = json!({"policyName": name, "validationActions": ["Deny"]});
    let binding = lab.apply(&POLICY_BINDING.object("", &name, json!({"spec": spec})));
    let (trial, sync) = (format!("{}?dryRun=All", app(&member)), json!({"operation": {"sync": {}}}));
    lab.wait("the policy to take effect", || lab.api().call("PATCH", &trial, &sync).is_err());

    old.remove(&scene);
    scene.commit_only(2, &[]);
    lab.notify(&member);
    wait_reason(&lab, &scene, "WriteRefused", &[&member, "deploys are frozen"]);
    lab.delete(&binding);
    lab.wait("the prune", || !old.is_live());
}

#[test]
fn an_unhealthy_leftover_blocks_its_wave_until_it_is_pruned_by_force() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["pruneOrder"] = "AfterAllWaves".into();
    let (file, sick) = (format!("{low}/sick.json"), DEPLOYMENT.at(&low, "sick"));
    scene.repo.write(&file, &lab::deployment("sick", "broken:v1", 0.0));
    scene.install();
    lab.wait_object(&app(&low), "the first sync", |app| app.text("/status/operationState/phase") == "Succeeded");

    scene.repo.remove(&file).commit();
    lab.refresh(&low);
    scene.assert_held(1, &[&top]);
    scene.wait_blocked(&low);
    assert!(lab.find(&sick).is_some());

    lab.wavegate(&["force", &low, "--prune", "--reason=the leftover never turns Healthy"]).ok();
    scene.wait(1);
    assert!(lab.find(&sick).is_none());
}

/// Stops halfway down the prune. What it returns goes on after a restart.
pub fn a_prune_resumes(lab: &Lab) -> impl FnOnce() {
    let (mut scene, [low, top]) = ladder(lab, "prune");
    scene.gate["spec"]["pruneOrder"] = "AfterAllWaves".into();
    let [lower, upper] = [&low, &top].map(|member| Extra::write(lab, &scene, member, "old"));
    let scene = scene.installed();
    upper.set_lingering(true);
    [&lower, &upper].iter().for_each(|it| it.remove(&scene));
    scene.commit_only(2, &[]);
    scene.notify_all();
    lab.wait("the top wave's prune", || !upper.is_live());
    move || {
        lab.stays(2, "the lower leftover outlasts the upper", || lower.is_live());
        upper.set_lingering(false);
        lab.wait("the prune to resume", || !lower.is_live());
        scene.wait(2);
    }
}

#[test]
fn a_resource_that_moves_under_the_same_name_is_never_deleted() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["pruneOrder"] = "AfterAllWaves".into();
    let moved = lab::CONFIG_MAP.object(&low, "moved", json!({}));
    scene.repo.write(&format!("{low}/moved.json"), &moved);
    let scene = scene.installed();
    let before = lab.get(&lab::path_of(&moved));

    scene.repo.remove(&format!("{low}/moved.json")).write(&format!("{top}/moved.json"), &moved);
    scene.commit(2);
    scene.notify(&[&low]);
    scene.wait(2);
    crate::scene_extras::wait_shown(&lab, &low, "Synced", "Healthy");
    assert_eq!(lab.get(&lab::path_of(&moved))["metadata"]["uid"], before["metadata"]["uid"]);
}

#[test]
fn an_application_that_is_emptied_loses_its_resources_last() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["pruneOrder"] = "AfterAllWaves".into();
    scene.members[0].application["spec"]["syncPolicy"]["automated"]["allowEmpty"] = true.into();
    let scene = scene.installed();
    lab.pods(&top, Pods::Held);
    scene.repo.remove(&format!("{low}/app.json")).write(&format!("{low}/.gitkeep"), &"".into());
    scene.write(&top, "app:v2");
    scene.repo.commit();
    scene.notify(&[&low]);
    wait_given(&lab, &scene, &top, 2);
    let is_there = || lab.find(&DEPLOYMENT.at(&low, "app")).is_some();
    lab.stays(2, "the old workload stays", is_there);
    lab.pods(&top, Pods::Normal);
    lab.wait("it to go", || !is_there());
    scene.wait_condition("Ready", "True", "");
}

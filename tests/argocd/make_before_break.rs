//! `pruneOrder: AfterAllWaves`: what leaves Git is deleted only once every wave passes.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::lab::{
    self, Change, DEPLOYMENT, JOB, Json, Kind, Lab, Owner, POLICY, POLICY_BINDING, Pods, Recording, Repo, app,
};
use crate::scene_extras::{pause_parent_at, wait_reason};
use crate::steering::*;

const SERVICE: Kind = Kind("v1", "Service");
const PARTS: [&str; 3] = ["shop", "payments", "edge"];

/// `examples/migration`, with the test's prefix on its names.
struct Migration<'a> {
    lab: &'a Lab,
    /// The repository of each of `PARTS`.
    repos: [&'a Repo<'a>; 3],
    gate: String,
    recordings: [Recording; 2],
}

fn read(lab: &Lab, file: &str) -> String {
    let text = fs::read_to_string(lab::checkout("examples/migration").join(file)).unwrap();
    PARTS.iter().chain(&["store"]).fold(text, |text, name| text.replace(name, &lab.name(name)))
}

impl<'a> Migration<'a> {
    fn install(lab: &'a Lab, repos: [&'a Repo<'a>; 3]) -> Self {
        let mut gate: Value = serde_saphyr::from_str(&read(lab, "gate.yaml")).unwrap();
        gate["spec"]["waves"][2]["soak"] = "2s".into();
        let recordings = [DEPLOYMENT, SERVICE].map(|kind| lab.record(&kind.all()));
        let migration = Self { lab, repos, gate: lab.apply(&gate), recordings };
        migration.commit("before");
        let applications: Vec<Value> = serde_saphyr::from_multiple(&read(lab, "applications.yaml")).unwrap();
        for (mut application, repo) in applications.into_iter().zip(repos) {
            application["spec"]["source"]["repoURL"] = repo.url.as_str().into();
            lab.apply(&application);
        }
        lab.wait_condition(&migration.gate, "Ready", "True", "");
        migration
    }

    /// Makes one commit in each repository, after which they hold the folders of `state`.
    fn commit(&self, state: &str) {
        for (part, repo) in PARTS.into_iter().zip(self.repos) {
            let (source, folder) = (format!("{state}/{part}"), self.lab.name(part));
            if repo.dir.join(&folder).exists() {
                repo.remove(&folder);
            }
            for file in fs::read_dir(lab::checkout("examples/migration").join(&source)).unwrap() {
                let file = file.unwrap().file_name().into_string().unwrap();
                repo.write(&format!("{folder}/{file}"), &read(self.lab, &format!("{source}/{file}")).into());
            }
        }
        let mut committed = BTreeSet::new();
        self.repos.iter().filter(|repo| committed.insert(&repo.url)).for_each(|repo| drop(repo.commit()));
    }

    /// Replays the watches in the order of their writes. Gives each state since the route first existed: the part that
    /// it leads to, and those whose checkout has its Service and a ready Deployment.
    fn story(&self) -> Vec<(&'static str, Vec<&'static str>)> {
        let mut changes: Vec<_> = self.recordings.iter().flat_map(Recording::changes).collect();
        changes.retain(|change| change.object.name() == "checkout");
        changes.sort_by_key(|change| change.object.resource_version());
        let part_in = |namespace: &str| PARTS.into_iter().find(|part| self.lab.name(part) == namespace);
        let (mut route, mut up, mut story) = (None, BTreeSet::new(), Vec::new());
        for change in &changes {
            let object = &change.object;
            let Some(part) = part_in(object.namespace()) else { continue };
            let is_live = change.kind != "DELETED" && object["metadata"]["deletionTimestamp"].is_null();
            let kind = object.text("/kind");
            if part == "edge" {
                let leads_to = object.text("/spec/externalName").split('.').nth(1).and_then(part_in);
                route = Some(leads_to.filter(|_| is_live).unwrap_or("nowhere"));
            } else if is_live && (kind == SERVICE.1 || object["status"]["availableReplicas"].as_u64() > Some(0)) {
                up.insert((part, kind));
            } else {
                up.remove(&(part, kind));
            }
            let serves = |part: &&str| [DEPLOYMENT, SERVICE].iter().all(|kind| up.contains(&(*part, kind.1)));
            story.extend(route.map(|route| (route, PARTS.into_iter().filter(serves).collect())));
        }
        story.dedup();
        story
    }

    /// Commits the move, and tells only these parts. The successor is slow to turn ready.
    fn assert_moves_with_no_gap(&self, told: &[&str]) {
        let (lab, [shop, payments, _]) = (self.lab, PARTS.map(|part| self.lab.name(part)));
        lab.pods(&payments, Pods::Held);
        self.commit("after");
        told.iter().for_each(|part| lab.notify(&lab.name(part)));
        let before = ("shop", vec!["shop"]);
        let has_moved_on = || self.story().iter().any(|state| *state != before);
        lab.wait("the successor", || has_moved_on() || lab.find(&DEPLOYMENT.at(&payments, "checkout")).is_some());
        lab.stays(2, "the old checkout serves while its successor is not ready", || !has_moved_on());

        lab.pods(&payments, Pods::Normal);
        let [ended, _] = self.recordings.each_ref().map(|recording| {
            let is_end = |it: &Change| it.kind == "DELETED" && it.object.namespace() == shop;
            lab.wait_some("the old checkout to go", || recording.changes().into_iter().find(is_end))
        });
        lab.wait_condition(&self.gate, "Ready", "True", "");
        let both = vec!["shop", "payments"];
        assert_eq!(self.story(), [before, ("shop", both.clone()), ("payments", both), ("payments", vec!["payments"])]);

        let services = self.recordings[1].changes();
        let moved = services.iter().find(|it| it.object.text("/spec/externalName").contains(&payments)).unwrap();
        assert!(ended.at.duration_since(moved.at).as_secs() >= 2, "the old checkout outlasts the top wave's soak");
    }
}

#[test]
fn the_migration_example_moves_a_workload_with_no_gap_behind_its_route() {
    let lab = lab::shared();
    let repo = lab.repo();
    Migration::install(&lab, [&repo; 3]).assert_moves_with_no_gap(&PARTS);
}

#[test]
fn a_move_has_no_gap_when_only_the_loser_hears_and_the_successor_is_in_another_repository() {
    let lab = lab::shared();
    let (losing, other) = (lab.repo(), lab.repo());
    Migration::install(&lab, [&losing, &other, &other]).assert_moves_with_no_gap(&["shop"]);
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

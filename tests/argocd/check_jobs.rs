//! Checks that run a Job.

use serde_json::{Value, json};

use crate::lab::{self, JOB, Json, Kind, Lab, Pods, Recording, SYSTEM, Scene};
use crate::render::render;
use crate::steering::*;
use crate::tenancy::Team;

const CRON_JOB: Kind = Kind("batch/v1", "CronJob");

/// What the chart value `rbac.checkJobs` adds, without an upgrade that other tests would notice.
fn grant(lab: &Lab, namespace: &str) {
    let objects = render(&json!({"rbac": {"checkJobs": [namespace]}}));
    let added: Vec<_> = objects.iter().filter(|object| object.namespace() == namespace).collect();
    assert_eq!(added.len(), 2, "a Role and its binding to the account in {SYSTEM}");
    added.into_iter().for_each(|object| drop(lab.apply(object)));
}

/// Its Jobs fail if the image is `broken`.
fn write_cron_job(lab: &Lab, namespace: &str, image: &str, labels: &[&str]) {
    let labels: Value = labels.iter().map(|label| (format!("wavegate.io/{label}"), "true")).collect();
    let template = json!({"spec": lab::job("smoke", image, 0.0)["spec"]});
    let spec = json!({"schedule": "@yearly", "suspend": true, "jobTemplate": template});
    lab.apply(&CRON_JOB.object(namespace, "smoke", json!({"metadata": {"labels": labels}, "spec": spec})));
}

pub fn smoke(namespace: &str) -> Value {
    json!([{"name": "smoke", "job": {"cronJob": "smoke", "namespace": namespace}}])
}

/// A namespace with a CronJob that any gate may run, and a recording of its Jobs.
pub fn smoke_tests(lab: &Lab) -> (String, Recording) {
    let namespace = lab.namespace("smoke");
    grant(lab, &namespace);
    write_cron_job(lab, &namespace, "smoke", &["check", "visible"]);
    let jobs = lab.record(&JOB.within(&namespace));
    (namespace, jobs)
}

#[track_caller]
fn wait_job(lab: &Lab, jobs: &Recording, number: usize) -> Value {
    let nth = || jobs.changes().into_iter().filter(|change| change.kind == "ADDED").nth(number - 1);
    lab.wait_some(&format!("Job number {number}"), nth).object
}

fn release(scene: &Scene, version: u32, changed: &[&str]) -> String {
    let commit = scene.commit_only(version, changed);
    scene.notify_all();
    commit
}

#[test]
fn a_job_runs_once_for_each_set_of_targets_whoever_leads() {
    let lab = lab::exclusive();
    let (namespace, jobs) = smoke_tests(&lab);
    let (mut scene, [low, middle, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["waves"][1]["checks"] = smoke(&namespace);
    let scene = scene.installed();
    assert_eq!(created(&jobs), 1);

    release(&scene, 2, &[&top]);
    wait_ready(&lab, &scene, &top, 2);
    scene.wait_condition("Ready", "True", "");
    assert_eq!(created(&jobs), 1, "nothing changed at or below its wave");

    lab.pods(&namespace, Pods::Held);
    let commit = release(&scene, 3, &[&low, &top]);
    let job = wait_job(&lab, &jobs, 2);
    assert!(scene.judge.is_ready(&low, 3));
    let told: Vec<_> = job.items("/spec/template/spec/containers/0/env").iter().map(|it| it.text("/value")).collect();
    assert_eq!(told, [&format!("argocd/{}", scene.gate.name()), "w1", &commit]);
    lab.controller().kill();
    lab.start_controller("main");
    scene.assert_held(3, &[&top]);
    lab.pods(&namespace, Pods::Normal);
    wait_ready(&lab, &scene, &top, 3);
    scene.wait_condition("Ready", "True", "");
    assert_eq!(created(&jobs), 2, "the new leader took up its predecessor's Job");

    lab.pods(&namespace, Pods::Held);
    release(&scene, 4, &[&middle, &top]);
    wait_job(&lab, &jobs, 3);
    release(&scene, 5, &[&middle, &top]);
    let last = wait_job(&lab, &jobs, 4);
    lab.wait("the finished Jobs and the replaced one to go", || {
        lab.list(&JOB.within(&namespace)).iter().map(Json::name).eq([last.name()])
    });
    scene.assert_held(5, &[&top]);
    lab.pods(&namespace, Pods::Normal);
    wait_ready(&lab, &scene, &top, 5);
    assert_eq!((scene.judge.changed_to(4), created(&jobs)), (vec![middle], 4));
    scene.judge.assert_in_order();
}

#[test]
fn a_failed_job_holds_only_what_depends_on_its_wave_until_a_retry_passes() {
    let lab = lab::shared();
    let (namespace, jobs) = smoke_tests(&lab);
    write_cron_job(&lab, &namespace, "broken", &["check", "visible"]);
    let (mut scene, [checked, dependent, unrelated]) = ladder(&lab, "gate");
    scene.gate["spec"]["waves"][0]["checks"] = smoke(&namespace);
    scene.gate["spec"]["waves"][2]["after"] = json!([]);
    scene.install();
    wait_stalled(&lab, &scene, "CheckFailed");
    let logs = format!("kubectl logs -n {namespace} job/{}", wait_job(&lab, &jobs, 1).name());
    let why = lab.wavegate(&["why", &dependent]).output().stdout;
    assert_says(&why.split_whitespace().collect::<Vec<_>>().join(" "), &[&logs, "retry"]);

    release(&scene, 2, &[&unrelated]);
    wait_ready(&lab, &scene, &unrelated, 2);
    assert!(scene.judge.is_ready(&checked, 1) && !scene.judge.changed_to(1).contains(&dependent));
    assert_eq!(created(&jobs), 1);

    write_cron_job(&lab, &namespace, "smoke", &["check", "visible"]);
    request(&lab, &scene, "retry", "1");
    wait_ready(&lab, &scene, &dependent, 1);
    assert_eq!((created(&jobs), lab.list(&JOB.within(&namespace)).len()), (2, 2), "the failed one stays for its logs");
}

#[test]
fn a_wave_of_checks_alone_has_the_rollout_rolled_back() {
    let lab = lab::shared();
    let (namespace, jobs) = smoke_tests(&lab);
    let (mut scene, [_, _]) = ladder(&lab, "gate");
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    scene.gate["spec"]["waves"].as_array_mut().unwrap().push(json!({"name": "verify", "checks": smoke(&namespace)}));
    let scene = scene.installed();

    write_cron_job(&lab, &namespace, "broken", &["check", "visible"]);
    scene.commit(2);
    scene.notify_top();
    assert_says(&wait_stalled(&lab, &scene, "RolledBack"), &["wave \"verify\"", "kubectl logs"]);
    assert_eq!(scene.judge.changed_to(2), scene.names());
    assert_eq!((images(&lab, &scene), created(&jobs)), (vec!["app:v1".to_owned(); 2], 2));
    assert_says(&lab.wavegate(&["history", scene.gate.name(), "2"]).ok(), &["verify", "smoke", "BackoffLimitExceeded"]);
}

#[test]
fn a_team_runs_no_cron_job_without_consent_and_is_told_each_fix() {
    let lab = lab::shared();
    let (team, (theirs, their_jobs)) = (Team::new(&lab), smoke_tests(&lab));
    let (mut scene, [low, _]) = ladder(&lab, "gate");
    team.adopt(&mut scene);
    write_cron_job(&lab, &theirs, "smoke", &["check"]);
    scene.gate["spec"]["waves"][0]["checks"] = smoke(&theirs);
    team.apply(&scene.gate);
    scene.create();
    assert_says(&wait_stalled(&lab, &scene, "InvalidCheck"), &["does not exist, or lacks one of the labels"]);

    scene.gate["spec"]["waves"][0]["checks"] = json!([{"name": "smoke", "job": {"cronJob": "smoke"}}]);
    team.apply(&scene.gate);
    scene.wait_condition("Stalled", "True", "rbac.checkJobs");
    grant(&lab, &team.namespace);
    scene.wait_condition("Stalled", "True", "does not exist; create it");
    write_cron_job(&lab, &team.namespace, "smoke", &[]);
    scene.wait_condition("Stalled", "True", "give it the label wavegate.io/check=true");
    assert_eq!(scene.judge.changed_to(1), [low]);
    write_cron_job(&lab, &team.namespace, "smoke", &["check"]);
    scene.wait(1);
    assert_eq!(created(&their_jobs), 0);
}

//! The commands that change something, judged by what then reaches the workloads.

use serde_json::json;

use crate::cli_reading::{assert_has, report};
use crate::lab::{self, CONFIG_MAP, Json, Pods, app, job};

#[test]
fn suspend_resume_skip_and_approve_steer_a_rollout() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1).installed();
    scene.gate["spec"]["waves"][1]["approval"] = "Manual".into();
    lab.apply(&scene.gate);
    lab.wait_object(&scene.gate_path(), "the edit to be seen", |it| {
        it["status"]["observedGeneration"] == it["metadata"]["generation"]
    });
    let (gate, db, api) = (scene.gate.name(), scene.names()[0], scene.names()[1]);
    let run = |arguments: &[&str]| lab.wavegate(arguments);
    assert_has(&run(&["skip", gate, "w0"]).fails(), &["no rollout under way"]);
    assert_has(&run(&["approve", gate, "w2"]).fails(), &["it has these: w0, w1"]);
    assert_has(&run(&["suspend", gate, "--app=typo"]).fails(), &["has no member typo"]);

    run(&["suspend", gate, "--dry-run"]).ok();
    assert_has(&run(&["resume", gate]).ok(), &["is not suspended"]);
    assert_has(&run(&["suspend", gate, "--reason", "a \"freeze\""]).ok(), &["the whole gate, by admin: a \"freeze\""]);
    run(&["suspend", gate, "--app", api]).ok();
    let second = scene.commit(2);
    scene.assert_held(2, &[db, api]);
    assert_has(&run(&["why", api]).ok(), &["Suspended", &format!("wavegate resume {gate}")]);
    let timed_out = run(&["wait", gate, "--timeout=2s"]).output();
    assert_eq!(timed_out.status.code(), Some(4), "{timed_out:?}");

    lab.pods(db, Pods::Held);
    assert_has(&run(&["resume", gate]).ok(), &["Resumed", &format!("Still suspended: {api}")]);
    assert_has(&run(&["resume", gate]).fails(), &["nothing was resumed"]);
    run(&["resume", gate, "--app", api]).ok();
    lab.wait("the lower wave to start", || scene.judge.changed_to(2) == [db]);
    lab.wait_object(&scene.gate_path(), "the gate to wait for it", |it| it.wave("w0")["reason"] == "Progressing");
    assert_has(&run(&["skip", gate, "w0"]).ok(), &[&format!("argocd/{db} at {}", &second[..7]), "Skipped."]);

    lab.wait_object(&scene.gate_path(), "the approval", |gate| gate.wave("w1")["phase"] == "AwaitingApproval");
    let token = report(&lab, &["status", gate]).text("/gates/0/waves/1/approval/token").to_owned();
    assert_has(&run(&["approve", gate, "w1", "--dry-run"]).ok(), &[&format!("argocd/{api} {second}"), &token]);
    assert_eq!(run(&["approve", gate, "w1", "--token=0123"]).output().status.code(), Some(3));
    let declined = lab.command("script").args(&["-qec", &format!("wavegate approve {gate} w1"), "/dev/null"]);
    assert_has(&declined.stdin("n\n").output().stdout, &["[y/N]", "nothing was changed"]);
    assert_eq!(scene.judge.changed_to(2), [db]);

    let rules = json!([{"apiGroups": ["wavegate.io"], "resources": ["wavegates"], "verbs": ["get", "patch"]}]);
    let manager = lab.name("release-manager");
    let approved = run(&["approve", gate, "w1", "--token", &token]).kubeconfig(&lab.user(&manager, "argocd", rules));
    assert_has(&approved.ok(), &[&second, &format!("Approved by {manager}")]);
    lab.wait("the upper wave to get the commit", || scene.judge.is_ready(api, 2));
    assert!(!scene.judge.is_ready(db, 2));
}

#[test]
fn force_needs_no_controller_and_passes_a_fence_that_refuses_manual_syncs() {
    let lab = lab::exclusive();
    let mut scene = lab.scene(2, 1);
    scene.gate["spec"]["pruneOrder"] = "AfterAllWaves".into();
    let (db, api) = (lab.name("w0-a"), lab.name("w1-a"));
    scene.repo.write(&format!("{api}/old.json"), &CONFIG_MAP.object("", "old", json!({})));
    let scene = scene.installed();
    let gate = scene.gate.name();

    let mut hook = job("migrate", "app:v2", 600.0);
    hook["metadata"]["annotations"] = json!({"argocd.argoproj.io/hook": "PreSync"});
    scene.repo.write(&format!("{db}/migrate.json"), &hook);
    scene.commit(2);
    scene.notify_all();
    let is_in_hook = || lab.get(&app(&db)).text("/status/operationState/message").contains("hook");
    lab.wait("the hook to run", is_in_hook);
    assert_has(&lab.wavegate(&["suspend", gate]).ok(), &["1 running sync will still finish", &db]);
    assert_has(
        &lab.wavegate(&["suspend", gate, "--terminate"]).ok(),
        &[&format!("Told the sync of argocd/{db} to end")],
    );
    lab.wait_object(&app(&db), "the sync to end", |app| app["operation"].is_null());

    lab.install_chart(&json!({"fence": {"manualSync": "Deny"}}));
    lab.stop_controllers();
    lab.wavegate(&["resume", gate]).ok();
    assert_has(&lab.wavegate(&["status", gate]).ok(), &["no controller holds the Lease", "(stale)"]);
    let unanswered = lab.wavegate(&["skip", gate, "w1"]).spawn(lab.log("unanswered"));

    let slow = lab.wavegate(&["force", &db, "--reason=try", "--timeout=1s"]).output();
    assert_eq!(slow.status.code(), Some(4), "{slow:?}");
    lab.wait("the hook to run again", is_in_hook);
    scene.repo.remove(&format!("{db}/migrate.json")).remove(&format!("{api}/old.json"));
    let third = scene.commit(3);

    let rules = json!([{"apiGroups": ["*"], "resources": ["applications", "wavegates"], "verbs": ["get", "patch"]}]);
    let on_call = lab.user("on-call", "argocd", rules);
    let force = |name: &str| lab.wavegate(&["force", name, "--reason", "login is down"]).kubeconfig(&on_call);
    force(&api).arg("--dry-run").ok();
    assert_eq!(scene.judge.changed_to(3), [""; 0]);
    assert_has(&force(&api).ok(), &[&third[..7], "Not pruning: its gate prunes after all waves", "Synced"]);
    assert_eq!(scene.judge.changed_to(3), [api.as_str()]);
    assert!(lab.find(&CONFIG_MAP.at(&api, "old")).is_some());
    force(&api).arg("--prune").ok();
    assert!(lab.find(&CONFIG_MAP.at(&api, "old")).is_none());

    assert_has(&force(&db).fails(), &["is busy with a sync that admin started", "--terminate"]);
    assert_has(&force(&db).arg("--terminate").ok(), &["Ending a sync that admin started", "Synced"]);
    scene.judge.wait(3);
    assert_eq!(unanswered.wait().code(), Some(4), "{}", unanswered.log());

    lab.start_controller("main");
    let recorded = format!("argocd/{api} was forced by on-call");
    lab.wait("status to tell who and why", || {
        let status = lab.wavegate(&["status", gate]).ok();
        status.lines().any(|line| line.contains(&recorded) && line.ends_with("login is down"))
    });
}

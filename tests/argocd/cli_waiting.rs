//! `wait`, as a pipeline runs it: right after a push of which nobody has told Argo CD.

use serde_json::{Value, json};

use crate::cli_reading::{assert_has, report};
use crate::lab::{self, APPLICATION_SET, Json, Owner, Scene, deployment, job};

/// It has to be so at once: waiting for it would hide a `wait` that returned early.
#[track_caller]
fn assert_out(scene: &Scene, version: u32) {
    let steps = scene.judge.steps();
    assert!(scene.names().iter().all(|name| scene.judge.is_ready(name, version)), "{steps:#?}");
}

#[test]
fn it_never_succeeds_on_the_commit_before_and_copes_with_a_later_one() {
    let lab = lab::shared();
    let scene = lab.scene(2, 1).installed();
    let gate = scene.gate.name();

    let second = scene.commit(2);
    let done = lab.wavegate(&["wait", gate, "--revision", &second[..8]]).output();
    assert_eq!(done.stdout, format!("argocd/{gate} has rolled out {}\n", &second[..8]), "{done:?}");
    assert!(done.status.success() && done.stderr.contains("waves Healthy"), "{done:?}");
    assert_out(&scene, 2);

    // The pipeline's shallow checkout is of a commit that Argo CD will never see.
    let third = scene.commit(3);
    let checkout = lab.dir().join(lab.unique("checkout"));
    lab.command("git").args(&["clone", "--quiet", "--depth=1", &scene.repo.url]).arg(&checkout).ok();
    let fourth = scene.commit(4);
    let overtaken = lab.wavegate(&["wait", gate, "--revision", &third, "-ojson"]).dir(&checkout).ok();
    let overtaken: Value = serde_json::from_str(&overtaken).unwrap();
    assert_eq!([overtaken.text("/result"), overtaken.text("/overtakenBy")], ["Done", &fourth]);
    assert_out(&scene, 4);
    scene.judge.assert_in_order();

    scene.repo.git(&["-C", checkout.to_str().unwrap(), "commit", "--allow-empty", "--message=Not pushed"]).ok();
    let unpushed = lab.command("git").args(&["rev-parse", "HEAD"]).dir(&checkout).ok();
    let waiting = lab.wavegate(&["wait", gate, "--revision", unpushed.trim()]).dir(&checkout);
    let waiting = waiting.spawn(lab.log(&lab.name("unpushed")));

    let rules = json!([{"apiGroups": ["*"], "resources": ["wavegates", "applications"], "verbs": ["list", "watch"]}]);
    let reader = lab.user(&lab.name("reader"), "argocd", rules);
    assert_has(&lab.wavegate(&["wait", gate]).kubeconfig(&reader).fails(), &["you may not refresh", "--no-refresh"]);
    let from_history = lab.wavegate(&["wait", gate, "--revision", &second, "--no-refresh"]).kubeconfig(&reader).ok();
    assert_has(&from_history, &[&format!("which the later {} has overtaken", &fourth[..7])]);

    lab.wait("the wait to miss its commit", || waiting.log().contains("no Application shows the revision"));
    lab.stays(3, "the wait goes on", || waiting.ended().is_none());
}

#[test]
fn it_waits_for_specs_that_a_parent_and_an_application_set_have_yet_to_deliver() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    scene.owner = Owner::ApplicationSet;
    let parent = lab.name("root");
    // The members follow a branch that never moves, so only the owners can learn of the change.
    let specs = lab.repo();
    let publish = |scene: &Scene, branch: &str| {
        let mut set = scene.application_set();
        set["spec"]["template"]["spec"]["source"]["targetRevision"] = branch.into();
        specs.write("set.json", &set).commit()
    };
    scene.commit(1);
    let next = scene.repo.branch("next");
    for name in scene.names() {
        next.write(&format!("{name}/app.json"), &deployment("app", "app:v2", 0.5));
    }
    next.commit();
    publish(&scene, "main");
    lab.apply(&scene.gate);
    lab.apply(&lab::application(&parent, specs.source("."), "argocd"));
    lab.adopt(&APPLICATION_SET.at("argocd", &scene.owner_name()));
    scene.wait(1);

    publish(&scene, "next");
    assert_eq!(report(&lab, &["wait", scene.gate.name()])["warnings"], json!([]));
    assert_out(&scene, 2);
    scene.judge.assert_in_order();
}

#[test]
fn a_failure_has_its_own_exit_code_and_does_not_fail_the_fix() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    scene.members[0].application["spec"]["syncPolicy"]["retry"] = json!({"limit": 0});
    let scene = scene.installed();
    let (gate, db, api) = (scene.gate.name(), scene.names()[0], scene.names()[1]);
    let migrate = |image: &str| {
        let mut hook = job("migrate", image, 0.0);
        hook["metadata"]["annotations"] = json!({"argocd.argoproj.io/hook": "PreSync"});
        scene.repo.write(&format!("{db}/migrate.json"), &hook);
    };

    migrate("broken:v2");
    scene.commit(2);
    let failed = lab.wavegate(&["wait", gate]).output();
    assert_eq!(failed.status.code(), Some(3), "{failed:?}");
    assert_has(failed.stderr.lines().last().unwrap(), &["has failed", db]);
    assert_has(&lab.wavegate(&["why", api]).ok(), &["SyncFailed", &format!("Job {db}/migrate is Failed"), "retry"]);

    let jobs = lab.record(&lab::JOB.within(db));
    assert_has(&lab.wavegate(&["retry", gate]).ok(), &[&format!("syncs argocd/{db} again"), "Accepted"]);
    lab.wait("the hook to run again", || jobs.changes().iter().any(|change| change.kind == "ADDED"));
    scene.wait_condition("Stalled", "True", db);

    migrate("app:v3");
    scene.commit(3);
    lab.wavegate(&["wait", gate]).ok();
    assert_out(&scene, 3);
    assert_has(&lab.wavegate(&["retry", gate]).ok(), &["nothing to retry"]);
}

/// From the next commit on, a hook fails its sync.
fn break_sync(scene: &Scene, name: &str) {
    let mut hook = job("migrate", "broken:v2", 0.0);
    hook["metadata"]["annotations"] = json!({"argocd.argoproj.io/hook": "PreSync"});
    scene.repo.write(&format!("{name}/migrate.json"), &hook);
}

#[test]
fn a_pipeline_waits_for_its_own_branch_beside_a_broken_one() {
    let lab = lab::shared();
    let mut scene = lab.named_scene("gate", &[("all", &["db", "web", "cache", "worker"])]);
    let [db, web, cache, worker] = ["db", "web", "cache", "worker"].map(|name| lab.name(name));
    scene.gate["spec"] = json!({});
    for (member, depends_on) in scene.members.iter_mut().zip(["", &db, &db, &cache]) {
        member.application["metadata"]["annotations"]["wavegate.io/depends-on"] = depends_on.into();
        member.application["spec"]["syncPolicy"]["retry"] = json!({"limit": 0});
    }
    let scene = scene.installed();
    let gate = scene.gate.name();
    break_sync(&scene, &cache);
    scene.commit(2);

    let failed = lab.wavegate(&["wait", gate, "--app", &worker]).output();
    assert_eq!(failed.status.code(), Some(3), "{failed:?}");
    assert_has(failed.stderr.lines().last().unwrap(), &["has failed", &cache]);

    let third = scene.commit_only(3, &[&web]);
    let done = lab.wavegate(&["wait", gate, "--app", &web, "--revision", &third]).ok();
    assert!(scene.judge.is_ready(&web, 3) && scene.judge.is_ready(&db, 2), "{done}{:#?}", scene.judge.steps());

    scene.notify_all();
    lab.wait_object(&scene.gate_path(), "the broken branch to have failed on the last commit too", |gate| {
        let blockers = gate.items("/status/waves/0/blockers").iter().filter(|it| it["revision"] == third);
        blockers.map(|blocker| blocker.text("/reason")).eq(["SyncFailed", "AwaitingTurn"])
    });
    let why = report(&lab, &["why", &worker]);
    let chain: Vec<&str> = why.items("/chain").iter().map(|link| link.text("/application")).collect();
    assert_eq!(chain, [&worker, &cache].map(|name| format!("argocd/{name}")));
    assert_eq!(report(&lab, &["why", &web])["held"], false);
    assert_has(&lab.wavegate(&["status", gate]).ok(), &[&format!("AwaitingTurn (for argocd/{cache})")]);

    assert_has(&lab.wavegate(&["skip", gate, "--app", &cache]).ok(), &["Skipped."]);
    lab.wait("what depends on the skipped to go on", || scene.judge.is_ready(&worker, 2));
    assert_has(&lab.wavegate(&["history", gate, "--app", &cache]).ok(), &[&format!("skipped argocd/{cache}")]);
}

#[test]
fn it_does_without_a_tolerated_member_and_a_rollback_fails_only_its_own_branch() {
    let lab = lab::shared();
    let mut scene = lab.named_scene("gate", &[("stores", &["store-a", "store-b"]), ("shop", &["db", "api"])]);
    let [store_a, store_b, db, api] = ["store-a", "store-b", "db", "api"].map(|name| lab.name(name));
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    scene.gate["spec"]["waves"][0]["maxFailures"] = 1.into();
    scene.gate["spec"]["waves"][1]["after"] = json!([]);
    scene.members[3].application["metadata"]["annotations"]["wavegate.io/depends-on"] = db.clone().into();
    scene.members.iter_mut().for_each(|it| it.application["spec"]["syncPolicy"]["retry"] = json!({"limit": 0}));
    let scene = scene.installed();
    let gate = scene.gate.name();

    break_sync(&scene, &store_b);
    scene.commit(2);
    assert_eq!(report(&lab, &["wait", gate])["tolerated"], json!([format!("argocd/{store_b}")]));
    assert!([&store_a, &db, &api].iter().all(|name| scene.judge.is_ready(name, 2)), "{:#?}", scene.judge.steps());

    break_sync(&scene, &db);
    scene.commit(3);
    scene.notify_all();
    lab.wait_object(&scene.gate_path(), "the rollback", |gate| gate.condition("Ready")["reason"] == "RolledBack");
    let failed = lab.wavegate(&["wait", gate, "--app", &api, "--timeout=30s"]).output();
    assert_eq!(failed.status.code(), Some(3), "{failed:?}");
    assert_has(&lab.wavegate(&["why", &api]).ok(), &["its branch was rolled back", &db]);
    lab.wavegate(&["wait", gate, "--wave", "stores", "--timeout=60s"]).ok();
    assert!(scene.judge.is_ready(&store_a, 3), "{:#?}", scene.judge.steps());
}

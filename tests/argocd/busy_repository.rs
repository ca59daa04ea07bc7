//! Commits that change nothing undo no rollback, void no approval and run no hook.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::lab::{self, APPLICATION, JOB, Json, Kind, Lab, Scene, app};
use crate::scene_extras::{annotated, config_map, ever_differing, wait_reason, wait_shown};
use crate::steering::*;

/// Commits a change of the README, and has every member hear of it.
fn commit_unrelated(lab: &Lab, scene: &Scene) -> String {
    let commit = scene.repo.write("README.json", &lab.unique("edit").into()).commit();
    for member in &scene.members {
        let path = APPLICATION.at(member.application.namespace(), &member.name);
        lab.annotate(&path, lab::REFRESH, "normal");
        let shows = |app: &Value| app["status"]["sync"].to_string().contains(&commit);
        lab.wait_object(&path, "it to show the commit", |app| shows(app) || app["operation"].is_object());
    }
    commit
}

/// Three such commits, two seconds apart, during which `check` holds.
#[track_caller]
fn stays_while_busy(lab: &Lab, scene: &Scene, what: &str, check: impl Fn() -> bool) {
    for _ in 0..3 {
        commit_unrelated(lab, scene);
        lab.stays(2, what, &check);
    }
}

#[track_caller]
fn wait_while_busy(lab: &Lab, scene: &Scene, what: &str, check: impl Fn() -> bool) {
    let began = Instant::now();
    lab.wait(what, || {
        commit_unrelated(lab, scene);
        lab::poll(2, || check().then_some(())).is_some()
    });
    println!("{what}: {:.1?}", began.elapsed());
}

/// Rolls out a version whose top member fails its hook. Returns once that is rolled back.
fn fail_and_return(lab: &Lab, scene: &Scene, version: u32) {
    let top = *scene.names().last().unwrap();
    let hook = annotated(lab::job(&format!("hook-{version}"), "broken", 0.0), "argocd.argoproj.io/hook", "PostSync");
    scene.repo.write(&format!("{top}/hook.json"), &hook);
    scene.write(top, &format!("app:v{version}"));
    commit_unrelated(lab, scene);
    wait_given(lab, scene, top, version);
    wait_stalled(lab, scene, "RolledBack");
}

/// How often the top member has been given this version.
fn times_given(scene: &Scene, version: u32) -> usize {
    let is_it = |step: &&lab::Step| step.is_change() && step.version == version && step.wave == 1;
    scene.judge.seen().iter().filter(is_it).count()
}

fn rolling_back<'a>(lab: &'a Lab) -> (Scene<'a>, [String; 2]) {
    let (mut scene, names) = ladder(lab, "gate");
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    without_retries(&mut scene);
    (scene, names)
}

#[test]
fn a_rollback_holds_until_a_commit_may_be_the_fix() {
    let lab = lab::exclusive();
    let server = lab.argocd_server();
    let controller = server.link();
    let (mut scene, [low, top]) = rolling_back(&lab);
    // It has two sources, and lies in a team's namespace.
    scene.repo.write("extra/settings.json", &config_map("settings", 1));
    let sources = json!([scene.repo.source(&top), scene.repo.source("extra")]);
    let member = &mut scene.member(&top).application;
    member["spec"].as_object_mut().unwrap().remove("source");
    (member["spec"]["sources"], member["metadata"]["namespace"]) = (sources, top.as_str().into());
    member["metadata"]["labels"]["wavegate.io/gate-namespace"] = "argocd".into();
    let scene = scene.installed();
    fail_and_return(&lab, &scene, 2);
    assert_eq!(server.renderings(), 0);

    stays_while_busy(&lab, &scene, "the rollback holds", || times_given(&scene, 2) == 1);
    assert!(server.renderings() > 0 && !controller.log().contains("app:v2"));
    server.link();
    stays_while_busy(&lab, &scene, "it holds after a restart", || times_given(&scene, 2) == 1);

    scene.write(&low, "app:v2");
    wait_while_busy(&lab, &scene, "a change in the dependency to end the hold", || times_given(&scene, 2) == 2);
    wait_stalled(&lab, &scene, "RolledBack");
    scene.repo.write("extra/settings.json", &config_map("settings", 2));
    wait_while_busy(&lab, &scene, "a change in the second source to end it", || times_given(&scene, 2) == 3);
    wait_stalled(&lab, &scene, "RolledBack");

    // A token that is refused keeps even the fix out, until it is rotated.
    std::fs::write(&server.token_file, "expired").unwrap();
    let mut sources = lab.get(&APPLICATION.at(&top, &top))["spec"]["sources"].take();
    scene.repo.remove(&format!("{top}/hook.json"));
    commit_unrelated(&lab, &scene);
    wait_reason(&lab, &scene, "RolledBack", &["cannot tell whether a commit changes", "refuses the token"]);
    server.rotate_token();
    wait_while_busy(&lab, &scene, "the fix to go out", || images(&lab, &scene) == ["app:v2"; 2]);
    scene.wait(2);

    fail_and_return(&lab, &scene, 3);
    sources[0]["directory"] = json!({"exclude": "hook.json"});
    lab.patch(&APPLICATION.at(&top, &top), &json!({"spec": {"sources": sources}}));
    wait_while_busy(&lab, &scene, "a fix in the spec alone to go out", || times_given(&scene, 3) == 2);
    scene.wait_condition("Ready", "True", "");
}

#[test]
fn an_approval_stays_good_shows_its_diff_and_deploys_what_was_shown() {
    let lab = lab::exclusive();
    let server = lab.argocd_server();
    server.link();
    let (scene, [_, top]) = ladder(&lab, "gate");
    let secret = |value: &str| Kind("v1", "Secret").object("", "key", json!({"data": {"key": value}}));
    scene.repo.write(&format!("{top}/key.json"), &secret("b2xk"));
    let scene = scene.installed();
    set_wave(&lab, &scene, 1, "approval", "Manual");
    let shown = scene.commit(2);
    scene.notify_all();
    let token = wait_token(&lab, &scene, "w1", &shown);
    assert_eq!(server.renderings(), 0);

    // The API masks it, so this change is found only once the task is done.
    scene.repo.write(&format!("{top}/key.json"), &secret("bmV3"));
    let is_good = || lab.get(&scene.gate_path()).wave("w1")["approval"]["token"] == *token;
    stays_while_busy(&lab, &scene, "the token stays", is_good);
    let gate = scene.gate.name();
    let why = lab.wavegate(&["why", &top]).output().stdout;
    assert_says(&why, &[&format!("target {}, then {}", &shown[..7], &scene.repo.head()[..7])]);
    assert!(!lab.wavegate(&["approve", gate, "w1", "--dry-run"]).ok().contains("app:v2"));
    let approve_it = lab.wavegate(&["approve", gate, "w1", "--yes", "--token", &token]);
    assert_says(&approve_it.env("ARGOCD_CONFIG_DIR", &server.login).ok(), &["image: app:v1", "image: app:v2"]);

    let second = wait_token(&lab, &scene, "w1", &scene.repo.head());
    assert_eq!(lab.get(&app(&top)).items("/status/history").last().unwrap()["revision"], *shown);
    let key = || lab.get(&Kind("v1", "Secret").at(&top, "key"))["data"]["key"].take();
    assert_eq!((images(&lab, &scene), key()), (vec!["app:v2".to_owned(); 2], "b2xk".into()));
    approve(&lab, &scene, "w1", &second);
    lab.wait("the Secret", || key() == "bmV3");
    scene.judge.assert_in_order();
}

#[test]
fn hooks_run_only_for_what_renders_differently_which_a_random_chart_always_does() {
    let lab = lab::exclusive();
    let server = lab.argocd_server();
    server.link();
    let (mut scene, names) = ladder::<3>(&lab, "gate");
    let [drifting, on_revision, random] = &names;
    let annotate = |scene: &mut Scene, name: &str, key: &str, value: &str| {
        scene.member(name).application["metadata"]["annotations"][key] = value.into();
    };
    annotate(&mut scene, drifting, "wavegate.io/ignore-drift", "true");
    annotate(&mut scene, on_revision, "wavegate.io/sync-on", "Revision");
    annotate(&mut scene, random, "wavegate.io/sync-on", "Revision");
    scene.repo.write(&format!("{drifting}/differing.json"), &ever_differing());
    let mut hook = annotated(lab::job("hook", "hook", 0.0), "argocd.argoproj.io/hook", "PreSync");
    names[..2].iter().for_each(|name| _ = scene.repo.write(&format!("{name}/hook.json"), &hook));
    hook["metadata"]["labels"] = json!({"dice": "x{{ randAlpha 12 }}"});
    scene.repo.write("chart/Chart.yaml", &json!({"apiVersion": "v2", "name": "random", "version": "1.0.0"}));
    scene.repo.write("chart/templates/hook.yaml", &hook);
    scene.repo.write("chart/templates/app.yaml", &lab::deployment("app", "app:v1", 0.0));
    scene.member(random).application["spec"]["source"] = scene.repo.source("chart");
    let scene = scene.installed();

    let runs = names.each_ref().map(|name| lab.record(&JOB.within(name)));
    let before = runs.each_ref().map(created);
    let more = |member: usize| created(&runs[member]) - before[member];
    stays_while_busy(&lab, &scene, "no hook runs below", || more(0) + more(1) == 0);
    lab.wait("the random chart's hook", || more(2) > 0);
    write_hook(&scene, on_revision, "PreSync", "other");
    wait_while_busy(&lab, &scene, "a change in a hook alone to run", || more(1) == 1);
    assert_eq!(more(0), 0);
}

#[test]
fn with_an_api_that_fails_a_hold_stays_and_says_why() {
    let lab = lab::exclusive();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, reply) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Some(String::new()))));
    let served = reply.clone();
    std::thread::spawn(move || {
        let mut hanging = Vec::new();
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
            match served.lock().clone() {
                Some(reply) => _ = stream.write_all(reply.as_bytes()),
                None => hanging.push(stream),
            }
        }
    });
    let token_file = lab.dir().join(lab.unique("token"));
    std::fs::write(&token_file, "token\r\n").unwrap();
    let controller = lab.link_controller(&url, &token_file);
    let (scene, _) = rolling_back(&lab);
    let scene = scene.installed();
    fail_and_return(&lab, &scene, 2);
    commit_unrelated(&lab, &scene);

    let with = |status: &str, body: &str| Some(format!("HTTP/1.0 {status}\r\n\r\n{body}"));
    let huge = json!({"manifests": ["x".repeat(17 << 20)]}).to_string();
    for (next, says) in [
        (Some(String::new()), "cannot be reached"),
        (with("200 OK", &huge), "larger than 16 MiB"),
        (with("500 Internal Server Error", "a manifest"), "it answers 500"),
        (None, "did not answer within 15s"),
    ] {
        *reply.lock() = next;
        let gate = wait_reason(&lab, &scene, "RolledBack", &[says]);
        assert!(!gate.to_string().contains("a manifest") && !controller.log().contains("a manifest"));
    }
    assert_eq!(times_given(&scene, 2), 1);
}

#[test]
fn until_retry_holds_without_the_api() {
    let lab = lab::shared();
    let (mut scene, [_, top]) = rolling_back(&lab);
    scene.gate["spec"]["rollbackHold"] = "UntilRetry".into();
    let scene = scene.installed();
    fail_and_return(&lab, &scene, 2);
    stays_while_busy(&lab, &scene, "the rollback holds", || times_given(&scene, 2) == 1);

    scene.repo.remove(&format!("{top}/hook.json"));
    scene.write(&top, "app:v1");
    commit_unrelated(&lab, &scene);
    wait_shown(&lab, &top, "Synced", "Healthy");
    scene.wait_condition("Ready", "True", "");

    fail_and_return(&lab, &scene, 3);
    scene.repo.remove(&format!("{top}/hook.json"));
    commit_unrelated(&lab, &scene);
    lab.stays(2, "even the fix waits", || times_given(&scene, 3) == 1);
    request(&lab, &scene, "retry", "once");
    lab.wait("the fix", || times_given(&scene, 3) == 2);
}

//! Applications of other namespaces that are aimed at a gate, and `applicationNamespaces`.

use serde_json::{Value, json};

use crate::chart_rights::{bind, may};
use crate::lab::{self, APPLICATION, GATE, Json, Lab, Scene, application};
use crate::steering::{assert_says, ladder, wait_gate};

/// An Application without auto-sync, whose ConfigMap shows whether anything has synced it.
fn foreign(scene: &Scene, namespace: &str, name: &str, destination: &str, labels: &Value) -> Value {
    scene.repo.write(&format!("{name}/settings.json"), &lab::CONFIG_MAP.object("", name, json!({})));
    let mut app = application(name, scene.repo.source(name), destination);
    app["metadata"]["namespace"] = namespace.into();
    app["metadata"]["labels"] = labels.clone();
    app["spec"]["syncPolicy"] = json!({});
    app
}

fn visible() -> Value {
    json!({"wavegate.io/visible": "true"})
}

fn joining(scene: &Scene) -> Value {
    json!({"wavegate.io/gate": scene.gate.name(), "wavegate.io/gate-namespace": "argocd"})
}

/// The gate rolls the version out in order, and the plugin agrees.
#[track_caller]
fn assert_rolls_out(lab: &Lab, scene: &Scene, version: u32) {
    scene.commit(version);
    scene.notify_all();
    assert_eq!(scene.wait(version).condition("Stalled")["status"], "False");
    scene.judge.assert_in_order();
    lab.wavegate(&["wait", scene.gate.name(), "--timeout=40s"]).ok();
}

#[test]
fn a_stranger_that_argo_cd_refuses_or_no_wave_holds_stops_nothing() {
    let lab = lab::shared();
    let ((scene, [low, _]), theirs) = (ladder(&lab, "gate"), lab.namespace("strangers"));
    let mut project = lab::project(&theirs);
    project["spec"]["destinations"][0]["namespace"] = theirs.as_str().into();
    lab.apply(&project);
    let strangers =
        [("shown", &low, visible()), ("refused", &low, joining(&scene)), ("unplaced", &theirs, joining(&scene))];
    let strangers = strangers.map(|(name, bound_for, labels)| foreign(&scene, &theirs, name, bound_for, &labels));
    let scene = scene.installed();
    let [shown, refused, unplaced] = strangers.map(|mut stranger| {
        stranger["spec"]["project"] = theirs.as_str().into();
        lab.apply(&stranger)
    });
    for path in [&shown, &refused] {
        lab.wait_object(path, "Argo CD to refuse it", |app| !app.condition("InvalidSpecError").is_null());
    }

    assert_rolls_out(&lab, &scene, 2);
    lab.wait_event(&refused, "Orphaned", "never accepted");
    lab.wait_event(&unplaced, "Orphaned", "matches no wave");
    assert_eq!(lab.find(&lab::CONFIG_MAP.at(&theirs, "unplaced")), None);
}

#[test]
fn only_the_listed_namespaces_exist_for_a_gate() {
    let lab = lab::shared();
    let (mut scene, [low, _]) = ladder::<2>(&lab, "gate");
    let (friends, theirs) = (lab.namespace("friends"), lab.namespace("strangers"));
    scene.gate["spec"]["applicationNamespaces"] = json!([lab.name("fr*")]);
    let friend = foreign(&scene, &friends, "friend", &low, &joining(&scene));
    // Their project allows these, and both stay OutOfSync.
    let shown = foreign(&scene, &theirs, "shown", &low, &visible());
    let claimant = foreign(&scene, &theirs, "claimant", &low, &joining(&scene));
    let scene = scene.installed();
    let [_, shown, claimant] = [friend, shown, claimant].map(|app| lab.apply(&app));
    for path in [&shown, &claimant] {
        lab.wait_object(path, "a comparison", |app| app.text("/status/sync/status") == "OutOfSync");
    }

    assert_rolls_out(&lab, &scene, 2);
    let is_synced = |name: &str| lab.find(&lab::CONFIG_MAP.at(&low, name)).is_some();
    assert_eq!(["friend", "claimant"].map(is_synced), [true, false]);
    assert!(lab.controller_requests().iter().all(|it| it.namespace != theirs || it.verb != "patch"));
    lab.wait_event(&claimant, "Orphaned", "applicationNamespaces");
    assert_says(&lab.wavegate(&["why", "claimant", "-n", &theirs]).ok(), &["Orphaned", "applicationNamespaces"]);

    lab.delete(&shown);
    lab.patch(&scene.gate_path(), &json!({"spec": {"applicationNamespaces": [friends, theirs]}}));
    lab.wait("the listed claimant to be synced", || is_synced("claimant"));
}

#[test]
fn the_platform_can_make_no_list_mean_none_and_guard_the_list() {
    let lab = lab::exclusive();
    lab.install_chart(&json!({"approvalPolicy": {"enabled": true}}));
    lab.stop_controllers();
    lab.spawn_controller(lab.controller_command("main").arg("--own-namespace-only"));
    let ((scene, [low, _]), theirs) = (ladder(&lab, "gate"), lab.namespace("strangers"));
    let claimant = foreign(&scene, &theirs, "claimant", &low, &joining(&scene));
    scene.install();
    let claimant = lab.apply(&claimant);
    lab.wait_event(&claimant, "Orphaned", "applicationNamespaces");
    scene.wait(1);
    assert_eq!(lab.find(&lab::CONFIG_MAP.at(&low, "claimant")), None);
    // The plugin knows of the controller's flag only through the gate's status.
    lab.wavegate(&["wait", scene.gate.name(), "--timeout=40s"]).ok();
    assert_says(&lab.wavegate(&["why", "claimant", "-n", &theirs]).ok(), &["Orphaned"]);
    lab.patch(&scene.gate_path(), &json!({"spec": {"applicationNamespaces": [theirs]}}));
    wait_gate(&lab, &scene, "the list to count", |gate| gate["status"]["ownNamespaceOnly"].is_null());
    lab.wait("the listed claimant to be synced", || lab.find(&lab::CONFIG_MAP.at(&low, "claimant")).is_some());
    lab.delete(&APPLICATION.at(&theirs, "claimant"));

    bind(&lab, "developer", "wavegate-edit", &theirs);
    lab.wait("the role", || may(&lab, "developer", &format!("patch wavegates.wavegate.io {theirs}")));
    let edit = |approval: &str, before: Value, patch: Value| {
        let mut gate = GATE.object(&theirs, &lab.unique("gate"), json!({"spec": before}));
        gate["spec"]["waves"] = json!([{"name": "w", "syncWave": 0, "approval": approval}]);
        lab.apply(&gate);
        let patch = json!({"spec": patch}).to_string();
        let kubectl = lab.kubectl(&["--as=developer", "--namespace", &theirs, "--dry-run=server"]);
        kubectl.args(&["patch", "wavegate", gate.name(), "--type=merge", "--patch", &patch])
    };
    let list = |list: Value| json!({"applicationNamespaces": list});
    for (before, after) in [(json!({}), json!([])), (list(json!(["a"])), json!(["b"])), (list(json!([])), Value::Null)]
    {
        assert_says(&edit("Manual", before, list(after)).fails(), &["wavegate-approval", "applicationNamespaces"]);
    }
    edit("Manual", list(json!(["a"])), json!({"suspend": true})).ok();
    edit("Automatic", json!({}), list(json!([]))).ok();
}

#[test]
fn a_gate_whose_name_no_label_can_hold_is_stalled() {
    let lab = lab::shared();
    let path = lab.apply(&lab::gate(&lab.name(&"g".repeat(64)), json!({})));
    lab.wait_condition(&path, "Stalled", "True", "under a shorter name");
}

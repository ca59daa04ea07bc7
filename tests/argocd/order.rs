//! The promise on the plain path: three waves of two Applications, with auto-sync and self-heal on.

use serde_json::{Value, json};

use crate::lab::{self, APPLICATION, Json, Lab, Owner, Pods, Scene, app};

/// A first install, then updates that Argo CD hears of in each way.
fn rollouts_run_in_order(lab: &Lab, owner: Owner) -> Scene<'_> {
    let mut scene = lab.scene(3, 2);
    scene.owner = owner;
    let scene = scene.installed();
    for (version, notify) in (2..=5).zip([Scene::notify_all, Scene::notify_top].into_iter().cycle()) {
        scene.commit(version);
        notify(&scene);
        scene.wait(version);
    }
    scene.judge.assert_in_order();
    for version in 1..=5 {
        assert_eq!(scene.judge.changed_to(version), scene.names(), "v{version}");
    }
    scene
}

#[test]
fn installs_and_updates_run_in_order_under_an_app_of_apps() {
    let lab = lab::shared();
    let scene = rollouts_run_in_order(&lab, Owner::Parent);
    let parent = lab.refresh(&scene.owner_name());
    assert_eq!(parent.text("/status/sync/status"), "Synced");
    assert_eq!(parent.items("/status/history").len(), 1, "the parent found nothing of ours to heal");
}

#[test]
fn installs_and_updates_run_in_order_under_an_application_set() {
    rollouts_run_in_order(&lab::shared(), Owner::ApplicationSet);
}

#[test]
fn without_waves_the_sync_wave_annotations_give_the_order() {
    let lab = lab::shared();
    let mut scene = lab.scene(3, 1);
    scene.gate["spec"] = json!({});
    // As text, these would sort the other way round.
    for (member, number) in scene.members.iter_mut().zip(["-1", "9", "10"]) {
        member.application["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"] = number.into();
    }
    // A gate that lists no waves cannot know of a member that has yet to be created.
    scene.create();
    lab.apply(&scene.gate);
    scene.wait(1);
    scene.commit(2);
    scene.notify_top();
    let gate = scene.wait(2);
    scene.judge.assert_in_order();
    assert_eq!(
        gate.items("/status/waves").iter().map(|wave| wave.text("/name")).collect::<Vec<_>>(),
        ["-1", "9", "10"]
    );
}

#[test]
fn one_unhealthy_namespace_holds_every_higher_wave() {
    let lab = lab::shared();
    let scene = lab.scene(3, 2).installed();
    let (sound, broken) = (lab.name("w0-a"), lab.name("w0-b"));
    scene.commit_broken(2, &[&broken]);
    scene.notify_all();

    let health = json!([[broken, false], [sound, true]]);
    lab.wait("the neighbour to be ready", || scene.judge.is_ready(&sound, 2));
    lab.wait_object(&scene.gate_path(), "each namespace's health, the unhealthy first", |gate| {
        let namespaces = gate.wave("w0").items("/namespaces").iter();
        namespaces.map(|namespace| json!([namespace["name"], namespace["healthy"]])).collect::<Value>() == health
    });
    scene.assert_held(2, &scene.names()[2..]);
    assert_eq!(scene.judge.changed_to(2), scene.wave(0));

    let gate = scene.wait_blocked(&format!(r#"wave "w0", namespace "{broken}", Application argocd/{broken}: "#));
    assert!(gate.condition("Ready").text("/message").contains("Progressing"), "{gate}");
    assert_eq!(gate.condition("Stalled")["status"], "False", "waiting is not an error");
    assert_eq!([&gate.wave("w1")["phase"], &gate.wave("w2")["phase"]], ["Waiting", "Waiting"]);

    let table = lab.kubectl(&["get", "wavegates", gate.name()]).ok();
    let [header, row] =
        table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()).collect::<Vec<_>>().try_into().unwrap();
    assert_eq!(header.join(" "), "NAME READY WAVE HEALTHY BLOCKED BY AGE");
    assert_eq!(row[..4], [gate.name(), "False", "w0", "0/3"], "{table}");
    assert!(row[4..].join(" ").contains(&broken), "{table}");

    scene.commit(3);
    scene.notify_all();
    scene.wait(3);
    scene.judge.assert_in_order();
    assert_eq!(scene.judge.changed_to(2), scene.wave(0), "the broken commit went no higher");
}

#[test]
fn nothing_syncs_while_the_controller_is_dead() {
    let lab = lab::exclusive();
    let scene = lab.scene(3, 2).installed();
    lab.controller().kill();
    scene.commit(2);
    scene.notify_all();
    for name in scene.names() {
        lab.wait_object(&app(name), "Argo CD to try its own sync and be refused", |app| {
            app.condition("SyncError").text("/message").contains("kubectl wavegate force")
        });
    }
    scene.assert_held(2, &scene.names());

    lab.start_controller("main");
    scene.wait(2);
    scene.judge.assert_in_order();
}

#[test]
fn an_application_without_the_label_is_neither_synced_nor_held() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 2);
    let [manual, low, automated, high] = ["w0-a", "w0-b", "w1-a", "w1-b"].map(|name| lab.name(name));
    scene.members[0].application["spec"]["syncPolicy"] = json!({});
    for outsider in [0, 2] {
        scene.members[outsider].application["metadata"]["labels"] = json!({});
    }
    let applications = lab.record(&APPLICATION.within("argocd"));
    scene.install();

    lab.wait("the lower member and the automated outsider to sync", || {
        scene.judge.is_ready(&low, 1) && scene.judge.is_ready(&automated, 1)
    });
    scene.wait_blocked(&manual);
    scene.wait_condition("Enforced", "False", &automated);
    scene.assert_held(1, &[&manual, &high]);

    let by_hand = json!({"operation": {"initiatedBy": {"username": "release-manager"}, "sync": {}}});
    lab.patch(&app(&manual), &by_hand);
    scene.wait(1);
    let changes = applications.changes();
    let synced_by_us = |name: &&str| {
        let mut versions = changes.iter().map(|change| &change.object).filter(|app| app.name() == *name);
        versions.any(|app| app.text("/operation/initiatedBy/username") == "wavegate")
    };
    assert_eq!(scene.names().into_iter().filter(synced_by_us).collect::<Vec<_>>(), [low, high]);
}

/// Argo CD alone, as `docs/comparison.md` describes it.
#[test]
fn inside_one_application_sync_waves_span_namespaces() {
    let lab = lab::shared();
    let [slow, quick, upper] = ["slow", "quick", "upper"].map(|name| lab.namespace(name));
    let waves = [(slow.as_str(), 0), (&quick, 0), (&upper, 1)];
    let (judge, repo) = (lab.judge(&waves), lab.repo());
    for (namespace, wave) in waves {
        let mut deployment = lab::deployment("app", "app:v1", 0.0);
        deployment["metadata"]["namespace"] = namespace.into();
        deployment["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"] = wave.to_string().into();
        repo.write(&format!("all/{namespace}.json"), &deployment);
    }
    repo.commit();
    lab.pods(&slow, Pods::Held);
    lab.apply(&lab::application(&lab.name("all"), repo.source("all"), &slow));

    lab.wait("the quick namespace to be ready", || judge.is_ready(&quick, 1));
    lab.stays(2, "the upper namespace waits for the slow one", || !judge.changed_to(1).contains(&upper));
    lab.pods(&slow, Pods::Normal);
    judge.wait(1);
    judge.assert_in_order();
}

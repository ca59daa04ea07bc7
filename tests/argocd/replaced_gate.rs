//! A gate that its parent syncs with `Replace=true`.

use serde_json::json;

use crate::cli_reading::assert_has;
use crate::lab::{self, Json, app, application};
use crate::scene_extras::{annotated, config_map, wait_reason};

#[test]
fn suspend_warns_that_a_replacing_parent_ends_it_and_the_way_that_it_names_holds() {
    let lab = lab::shared();
    let mut scene = lab.scene(1, 1);
    let (gate, parent) = (scene.gate.name().to_owned(), scene.owner_name());
    scene.repo.write("gate/gate.json", &scene.gate);
    scene.create();
    lab.apply(&application(&parent, scene.repo.source("gate"), "argocd"));
    scene.wait(1);
    let warnings = |flags: &[&str]| {
        let output = lab.wavegate(&["suspend", &gate]).args(flags).output();
        assert!(output.status.success(), "{output:?}");
        output.stderr
    };
    assert_eq!(warnings(&["--dry-run"]), "");

    let set_options = |options| lab.patch(&app(&parent), &json!({"spec": {"syncPolicy": {"syncOptions": options}}}));
    set_options(json!(["Replace=true"]));
    for flags in [&["--dry-run"][..], &[]] {
        assert_has(&warnings(flags), &[&parent, "Replace=true", "`suspend: true`"]);
    }
    let sync_parent = |scene: &lab::Scene| {
        scene.repo.write("gate/other.json", &config_map(&lab.name("other"), scene.repo.head()));
        let commit = scene.repo.commit();
        lab.notify(&parent);
        lab.wait_object(&app(&parent), "the parent's sync", |app| {
            app["operation"].is_null() && app.text("/status/operationState/syncResult/revision") == commit
        });
    };
    sync_parent(&scene);
    assert_eq!(lab.get(&scene.gate_path())["metadata"]["annotations"]["wavegate.io/suspend"], json!(null));

    scene.gate["spec"]["suspend"] = true.into();
    let options = "argocd.argoproj.io/sync-options";
    scene.repo.write("gate/gate.json", &annotated(scene.gate.clone(), options, "Replace=true"));
    sync_parent(&scene);
    wait_reason(&lab, &scene, "Suspended", &[]);
    scene.commit(2);
    sync_parent(&scene);
    scene.assert_held(2, &scene.names());

    set_options(json!(null));
    assert_has(&warnings(&["--dry-run"]), &["this gate has the sync option Replace=true"]);
}

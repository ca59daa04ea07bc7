//! A null in `helm.valuesObject` deletes the chart's default, in whatever WaveGate deploys.

use serde_json::{Value, json};

use crate::lab::{self, CONFIG_MAP, Json, Lab, Pods, Scene, app, deployment};
use crate::scene_extras::{config_map, hook, in_sync_wave, names, wait_shown};

const UNWANTED: &str = "the-default";

/// A chart that shows its values in a ConfigMap.
fn write_chart(lab: &Lab, scene: &Scene, name: &str, image: &str) {
    let defaults = json!({
        "image": image,
        "top": UNWANTED,
        "limits": {"cpu": UNWANTED, "memory": "1Gi"},
        "labels": {"example.com/a,b=c": UNWANTED, "kept": "yes"},
    });
    let shown = config_map(&lab.name("values"), "{{ toJson .Values | replace `\"` `'` }}").to_string();
    scene
        .repo
        .write(&format!("{name}/chart/Chart.yaml"), &json!({"apiVersion": "v2", "name": "db", "version": "1.0.0"}));
    scene.repo.write(&format!("{name}/chart/values.yaml"), &defaults);
    scene.repo.write(&format!("{name}/chart/templates/values.yaml"), &shown.replace("`\\\"`", "`\"`").into());
    scene.repo.write(&format!("{name}/chart/templates/app.yaml"), &deployment("app", image, 0.0));
}

fn source(scene: &Scene, name: &str, values: Value) -> Value {
    let mut source = scene.repo.source(&format!("{name}/chart"));
    source["helm"] = json!({"valuesObject": values});
    source
}

fn shown(lab: &Lab, name: &str) -> String {
    lab.find(&CONFIG_MAP.at(name, &lab.name("values"))).unwrap_or_default().text("/data/value").to_owned()
}

#[test]
fn a_null_holds_through_a_sync_hooks_a_heal_and_a_rollback_with_one_source_and_several() {
    let lab = lab::shared();
    let mut scene = lab.named_scene("gate", &[("w0", &["one", "several", "overridden", "adopted"])]);
    let [one, several, overridden, adopted] = names(&scene);
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    let values = json!({
        "top": null,
        "limits": {"cpu": null},
        "labels": {"example.com/a,b=c": null},
        "hosts": [{"name": "a", "tls": null}, null],
    });
    for (index, name) in names::<4>(&scene).iter().enumerate() {
        scene.members[index].application["spec"]["source"] = source(&scene, name, values.clone());
        write_chart(&lab, &scene, name, "app:v1");
    }
    let spec = scene.members[1].application["spec"].as_object_mut().unwrap();
    let chart = spec.remove("source");
    spec.insert(
        "sources".into(),
        json!([{"repoURL": scene.repo.url, "targetRevision": "main", "ref": "values"}, chart]),
    );
    // Argo CD resumes these syncs from its stored state: after the hook, and in a rollback after the first sync-wave.
    for name in [&one, &several] {
        scene.repo.write(&format!("{name}/chart/templates/hook.yaml"), &hook("PreSync", "migrate"));
        scene.repo.write(
            &format!("{name}/chart/templates/first.yaml"),
            &in_sync_wave(deployment("first", "first:v1", 0.0), -1),
        );
    }
    let helm = json!({"parameters": [{"name": "tag", "value": "2"}], "valuesObject": {"limits": {"memory": "2Gi"}}});
    scene.repo.write(&format!("{overridden}/chart/.argocd-source.yaml"), &json!({"helm": helm}));
    let gate_label = scene.members[3].application["metadata"]["labels"].take();

    let changes = lab.record(&format!("{}?fieldSelector=metadata.name={}", CONFIG_MAP.all(), lab.name("values")));
    let assert_no_default = |during: &str| {
        for change in changes.changes() {
            let (name, values) = (change.object.namespace(), change.object.text("/data/value"));
            assert!(!values.contains(UNWANTED), "{during} gave {name} the values {values}");
        }
    };
    scene.create();
    lab.wait("Argo CD's own sync", || !lab.get(&app(&adopted)).items("/status/history").is_empty());
    lab.patch(&app(&adopted), &json!({"metadata": {"labels": gate_label}}));
    lab.apply(&scene.gate);
    scene.judge.wait(1);
    assert_no_default("a sync");
    scene.wait(1);
    assert_no_default("a resumed sync");
    let first = names::<4>(&scene).map(|name| shown(&lab, &name));
    assert_eq!([&first[0], &first[1]], [&first[3]; 2], "the values are those of Argo CD's own sync");
    assert!(first[2].contains("2Gi") && first[2].contains("'hosts'") && first[2].contains("'tag':2"), "{}", first[2]);
    assert_eq!(lab.get(&app(&adopted)).items("/status/history").len(), 1, "adopting it syncs nothing");
    let wait_for_first = |what: &str| {
        lab.wait(what, || {
            assert_no_default(what);
            names::<4>(&scene).map(|name| shown(&lab, &name)) == first
        });
    };

    for name in scene.names() {
        lab.patch(&CONFIG_MAP.at(name, &lab.name("values")), &json!({"data": {"value": "drifted"}}));
    }
    wait_for_first("a heal");
    scene.wait(1);

    for name in scene.names() {
        write_chart(&lab, &scene, name, "broken:v2");
    }
    for name in [&one, &several] {
        scene.repo.write(
            &format!("{name}/chart/templates/first.yaml"),
            &in_sync_wave(deployment("first", "first:v2", 0.0), -1),
        );
    }
    scene.repo.commit();
    scene.notify_all();
    lab.wait("the broken release", || scene.names().iter().all(|name| shown(&lab, name).contains("broken:v2")));
    lab.patch(&scene.gate_path(), &json!({"spec": {"defaults": {"timeout": "1s"}}}));
    wait_for_first("a rollback");
}

#[test]
fn a_change_in_a_null_alone_is_synced_in_its_turn() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    let [low, top] = names(&scene);
    write_chart(&lab, &scene, &top, "app:v1");
    scene.members[1].application["spec"]["source"] = source(&scene, &top, json!({"other": 1}));
    // Or drift would be repaired too.
    scene.members[1].application["spec"]["syncPolicy"]["automated"]["selfHeal"] = false.into();
    let scene = scene.installed();
    let set_values = |values: Value| {
        let mut application = scene.members[1].application.clone();
        application["spec"]["source"] = source(&scene, &top, values);
        lab.apply(&application);
    };
    let has_default = || shown(&lab, &top).contains(&format!("'top':'{UNWANTED}'"));

    lab.pods(&low, Pods::Unready);
    scene.wait_blocked(&low);
    set_values(json!({"other": 1, "top": null}));
    wait_shown(&lab, &top, "OutOfSync", "Healthy");
    lab.stays(1, "the change waits for the wave below", has_default);
    lab.pods(&low, Pods::Normal);
    lab.wait("the null to delete the default", || !has_default());
    scene.wait(1);

    set_values(json!({"other": 1}));
    lab.wait("the default to come back", has_default);
    scene.wait(1);
    assert_eq!(lab.get(&app(&top)).items("/status/history").len(), 3);
}

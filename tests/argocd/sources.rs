//! Waves whose sources share no revision, and commits that change little.

use serde_json::json;

use crate::lab::{self, APPLICATION, CONFIG_MAP, Json, Pods, deployment};
use crate::scene_extras::{config_map, names, our_operations, wait_given};

#[test]
fn order_holds_across_helm_repositories_branches_value_files_and_git_repositories() {
    let lab = lab::shared();
    let mut scene = lab.scene(4, 1);
    let [from_chart, from_branch, from_values, top] = names(&scene);
    let (charts, values) = (lab.chart_repo(), lab.repo());
    scene.repo.commit();
    let branch = scene.repo.branch("release");
    charts.publish("generic", "1.0.0", &[("templates/app.yaml", deployment("app", "{{ .Values.image }}", 0.5))]);

    scene.members[0].application["spec"]["source"] = charts.source("app", "1.x");
    scene.members[1].application["spec"]["source"] = branch.source("app");
    let mut generic = charts.source("generic", "1.0.0");
    generic["helm"] = json!({"valueFiles": ["$values/values.yaml"]});
    let spec = scene.members[2].application["spec"].as_object_mut().unwrap();
    spec.remove("source");
    spec.insert("sources".into(), json!([generic, {"repoURL": values.url, "targetRevision": "main", "ref": "values"}]));

    // From the bottom up, so the top wave's change is always the newest.
    let publish = |version: u32| {
        let image = format!("app:v{version}");
        charts.publish("app", &format!("1.{version}.0"), &[("templates/app.yaml", deployment("app", &image, 0.5))]);
        branch.write("app/app.json", &deployment("app", &image, 0.5)).commit();
        values.write("values.yaml", &json!({"image": image})).commit();
        scene.commit(version);
    };
    publish(1);
    scene.install();
    scene.wait(1);

    publish(2);
    scene.notify_top();
    lab.wait("the top wave to be ready", || scene.judge.is_ready(&top, 2));
    scene.judge.assert_in_order();
    scene.wait(2);

    // Every source moves on while the upper waves wait. They must still get what they were pinned at.
    lab.pods(&from_chart, Pods::Held);
    publish(3);
    scene.notify_top();
    wait_given(&lab, &scene, &from_chart, 3);
    publish(4);
    for upper in [&from_branch, &from_values, &top] {
        lab.refresh(upper);
    }
    lab.pods(&from_chart, Pods::Normal);
    lab.wait("the top wave to be ready", || scene.judge.is_ready(&top, 4));
    scene.judge.assert_in_order();
    scene.wait(4);
}

#[test]
fn commits_that_touch_some_waves_change_only_a_config_map_or_only_delete_run_in_order() {
    let lab = lab::shared();
    let scene = lab.scene(3, 1);
    let [low, middle, top] = names(&scene);
    let write_settings = |content| {
        for name in scene.names() {
            scene.repo.write(&format!("{name}/settings.json"), &content);
        }
    };
    write_settings(config_map(&lab.name("settings"), "first"));
    scene.install();
    scene.wait(1);

    let applications = lab.record(&APPLICATION.within("argocd"));
    for (version, changed) in [(2, &[top.as_str()][..]), (3, &[&low, &top])] {
        scene.commit_only(version, changed);
        scene.notify_top();
        lab.wait("the top wave to be ready", || scene.judge.is_ready(&top, version));
        scene.judge.assert_in_order();
        scene.wait(version);
    }
    let syncs = [&low, &middle, &top].map(|name| our_operations(&applications, name).len());
    assert_eq!(syncs, [1, 0, 2], "a wave that a commit leaves alone is not synced");

    let settings = lab.record(&format!("{}?fieldSelector=metadata.name={}", CONFIG_MAP.all(), lab.name("settings")));
    for (content, event) in [(config_map(&lab.name("settings"), "second"), "MODIFIED"), (json!(null), "DELETED")] {
        write_settings(content);
        scene.repo.commit();
        scene.notify_top();
        let order = lab.wait_some(&format!("the top wave's ConfigMap to be {event}"), || {
            let changes = settings.changes().into_iter().filter(|change| change.kind == event);
            let order: Vec<String> = changes.map(|change| change.object.namespace().into()).collect();
            order.contains(&top).then_some(order)
        });
        assert_eq!(order, scene.names(), "{event}");
        scene.wait(3);
    }
}

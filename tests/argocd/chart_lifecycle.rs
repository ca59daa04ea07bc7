//! Installing, adopting, upgrading and removing WaveGate as docs/install.md describes.

use std::fs;

use serde_json::{Value, json};

use crate::chart_rights::{CONTROLLER, may};
use crate::lab::{
    self, APPLICATION, CRD, DEPLOYMENT, GATE, Json, Kind, Lab, Owner, Pods, SYSTEM, Scene, app, application, free_port,
};
use crate::render::{copy_chart, render};

fn our_crd() -> String {
    CRD.at("", "wavegates.wavegate.io")
}

fn uninstall(lab: &Lab) {
    lab.stop_controllers();
    lab.helm(&["uninstall", "wavegate", "--namespace", SYSTEM]).ok();
    lab.wait("the fence to go", || lab.fence_refusal().is_none());
}

/// How often each member has been synced, once no sync runs.
fn syncs(lab: &Lab, scene: &Scene) -> Vec<usize> {
    let idle = |name| lab.wait_object(&app(name), "no sync to run", |member| member["operation"].is_null());
    scene.names().into_iter().map(|name| idle(name).items("/status/history").len()).collect()
}

#[test]
fn the_namespaced_mode_watches_and_fences_just_its_namespaces() {
    let lab = lab::exclusive();
    let (inside, outside) = (lab.namespace("inside"), lab.namespace("outside"));
    lab.stop_controllers();
    lab.install_chart(&json!({
        "watchNamespaces": ["argocd", inside],
        "rbac": {"requires": [{"apiGroups": ["apps"], "resources": ["deployments"], "namespaces": [inside]}]},
        "http": {"address": "127.0.0.1", "port": free_port()},
        "log": {"format": "json"},
    }));
    for request in ["patch applications.argoproj.io", "list wavegates.wavegate.io", "watch deployments.apps"] {
        let may_in = |namespace: &str| may(&lab, CONTROLLER, &format!("{request} {namespace}"));
        assert_eq!([may_in(&inside), may_in(&outside), may_in("")], [true, false, false], "{request}");
    }
    for (namespace, fenced) in [(&inside, true), (&outside, false)] {
        let mut member =
            lab::member_of("any", application("probe", json!({"repoURL": "git://127.0.0.1/none"}), "default"));
        member["metadata"]["namespace"] = namespace.as_str().into();
        member["operation"] = json!({"initiatedBy": {"automated": true}, "sync": {}});
        let answer = lab.api().call("POST", &(APPLICATION.within(namespace) + "?dryRun=All"), &member);
        assert_eq!(answer.err().map(|error| error.code), fenced.then_some(403), "in {namespace}");
    }

    // The controller gets the very arguments that its pod would.
    let deployment = lab.get(&DEPLOYMENT.at(SYSTEM, "wavegate"));
    let arguments = deployment.items("/spec/template/spec/containers/0/args").iter().filter_map(Value::as_str);
    let command = arguments.fold(lab.wavegate(&[]), |run, argument| run.arg(argument.replace("$(POD_NAME)", "pod")));
    let controller = lab.spawn_controller(command.kubeconfig(&lab.service_account(SYSTEM, "wavegate")));

    let [seen, unseen] =
        [&inside, &outside].map(|namespace| lab.apply(&GATE.object(namespace, "g", json!({"spec": {}}))));
    let scene = lab.scene(2, 1).installed();
    scene.commit(2);
    scene.notify_top();
    assert_eq!(scene.wait(2).condition("Enforced")["status"], "True");
    scene.judge.assert_in_order();
    lab.wait_object(&seen, "a status", |gate| !gate.condition("Ready").is_null());
    assert!(lab.get(&unseen).condition("Ready").is_null());
    assert!(!controller.log().to_lowercase().contains("forbidden"), "{}", controller.log());
}

#[test]
fn an_upgrade_brings_the_new_crd_and_a_rollout_stays_in_order_through_it() {
    let lab = lab::exclusive();
    let next = lab.dir().join(lab.name("next-chart"));
    copy_chart(&next);
    let mut crd = render(&json!({})).into_iter().find(|object| object.name() == "wavegates.wavegate.io").unwrap();
    let new_field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/addedLater/type";
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["addedLater"] =
        json!({"type": "string"});
    fs::write(next.join("templates/crd.yaml"), serde_saphyr::to_string(&crd).unwrap()).unwrap();

    let scene = lab.scene(3, 1).installed();
    let [middle, top] = [1, 2].map(|wave| scene.wave(wave)[0]);
    lab.pods(middle, Pods::Held);
    scene.commit(2);
    scene.notify_top();
    lab.wait("the rollout to reach the middle wave", || scene.judge.changed_to(2).len() == 2);

    let upgrade = lab.helm(&["upgrade", "wavegate", "--namespace", SYSTEM, "--set=image.tag=next"]).arg(&next);
    let upgrade = upgrade.spawn(lab.log(&lab.name("upgrade")));
    lab.wait("the upgrade to end", || {
        assert!(lab.fence_refusal().is_some(), "the fence opened during the upgrade");
        upgrade.ended().is_some()
    });
    assert!(upgrade.wait().success(), "{}", upgrade.log());
    assert_eq!(lab.get(&our_crd()).text(new_field), "string");
    let old = lab.controller();
    lab.start_controller("next");
    assert!(old.terminate().success());

    scene.assert_held(2, &[top]);
    lab.pods(middle, Pods::Normal);
    scene.wait(2);
    scene.judge.assert_in_order();
    assert_eq!(syncs(&lab, &scene), [2, 2, 2], "the new controller repeated a sync");
}

#[test]
fn leaving_hands_applications_back_and_uninstalling_keeps_the_gates() {
    let lab = lab::exclusive();
    let leaves = lab.named_scene("leaves", &[("db", &["db"]), ("api", &["api"])]);
    let mut stays = lab.named_scene("stays", &[("all", &["automatic", "manual"])]);
    stays.members[1].application["spec"]["syncPolicy"] = json!({});
    let [automatic, manual] = [0, 1].map(|index| stays.members[index].name.as_str());
    stays.install();
    let leaves = leaves.installed();
    stays.wait(1);

    // The safe way out: labels, then the gate. Nothing syncs for it, and Argo CD is in charge at once.
    for name in leaves.names() {
        lab.patch(&app(name), &json!({"metadata": {"labels": {"wavegate.io/gate": null}}}));
        lab.refresh(name);
    }
    lab.delete(&leaves.gate_path());
    assert_eq!(syncs(&lab, &leaves), [1, 1]);
    leaves.commit(2);
    leaves.notify_all();
    leaves.judge.wait(2);

    uninstall(&lab);
    assert!(lab.find(&DEPLOYMENT.at(SYSTEM, "wavegate")).is_none());
    assert!(lab.get(&our_crd())["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(lab.get(&stays.gate_path())["spec"]["waves"][0]["name"], "all");
    stays.commit(2);
    stays.notify_all();
    lab.wait("auto-sync to take over", || stays.judge.is_ready(automatic, 2));
    assert_eq!(lab.refresh(manual)["status"]["sync"]["status"], "OutOfSync");
    assert_eq!(stays.judge.changed_to(2), [automatic]);

    lab.install_chart(&json!({}));
    lab.start_controller("again");
    stays.wait(2);
}

#[test]
fn argo_cd_installs_the_chart_stays_synced_and_is_never_locked_out() {
    let lab = lab::exclusive();
    uninstall(&lab);
    let on = json!({"enabled": true});
    let values = json!({
        "approvalPolicy": on, "networkPolicy": on, "dashboard": on,
        "fence": {"manualSync": "Deny"}, "watchNamespaces": ["argocd"],
    });
    for object in render(&values).iter().filter(|object| object["kind"] != "CustomResourceDefinition") {
        lab.adopt(&Kind(object.text("/apiVersion"), object.text("/kind")).at(object.namespace(), object.name()));
    }
    let repo = lab.repo();
    copy_chart(&repo.dir.join("chart"));
    let mut source = repo.source("chart");
    source["helm"] = json!({"valueFiles": ["ours.json"]});
    repo.write("chart/ours.json", &values).commit();
    let path = lab.apply(&application("wavegate", source, SYSTEM));
    let settled = |syncs: usize| {
        lab.wait_object(&path, "the chart to be Synced", |app| {
            app.items("/status/history").len() >= syncs
                && app["operation"].is_null()
                && app["status"]["sync"]["status"] == "Synced"
        });
        // Not Argo CD's health: it waits for the PodDisruptionBudget's status, which nothing in the lab writes.
        lab.kubectl(&["rollout", "status", "deployment/wavegate", "--namespace", SYSTEM]).ok();
        let compared = lab.refresh("wavegate");
        assert_eq!(compared["status"]["sync"]["status"], "Synced");
        assert_eq!(compared.items("/status/history").len(), syncs, "Argo CD had to heal a difference");
    };
    settled(1);
    lab.wait("the fence", || lab.fence_refusal().is_some());

    // The worst case: it is a member, and no controller runs to release it.
    lab.patch(&path, &json!({"metadata": {"labels": {"wavegate.io/gate": "platform"}}}));
    let mut repaired = values;
    repaired["image"]["tag"] = "repaired".into();
    repo.write("chart/ours.json", &repaired).commit();
    lab.notify("wavegate");
    settled(2);
    let deployment = lab.get(&DEPLOYMENT.at(SYSTEM, "wavegate"));
    assert_eq!(deployment.text("/spec/template/spec/containers/0/image"), "wavegate:repaired");
    let manual = json!({"operation": {"sync": {}}});
    lab.api().call("PATCH", &(path + "?dryRun=All"), &manual).expect("a person may sync it too");
}

/// Applies the gate, then `label`s its members, and requires that this syncs nothing and that the next commit is ordered.
fn adopt(lab: &Lab, scene: &Scene, label: impl FnOnce()) {
    scene.judge.wait(1);
    let before = syncs(lab, scene);
    lab.apply(&scene.gate);
    scene.wait_condition("Enforced", "False", "");
    scene.wait(1);

    label();
    for name in scene.names() {
        lab.wait_object(&app(name), "the label", |member| {
            !member.text("/metadata/labels/wavegate.io~1gate").is_empty()
        });
        lab.refresh(name);
    }
    scene.wait_condition("Enforced", "True", "");
    scene.wait(1);
    assert_eq!(syncs(lab, scene), before, "adoption synced something");

    scene.commit(2);
    scene.notify_top();
    scene.wait(2);
    let early: Vec<_> = scene.judge.out_of_order().into_iter().filter(|step| step.version == 2).collect();
    assert!(early.is_empty(), "{early:?}");
}

#[test]
fn adopting_an_app_of_apps_syncs_nothing() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    scene.owner = Owner::Parent;
    scene.unlabel();
    scene.create();
    adopt(&lab, &scene, || {
        for member in &scene.members {
            let labelled = lab::member_of(scene.gate.name(), member.application.clone());
            scene.repo.write(&format!("apps/{}.json", member.name), &labelled);
        }
        scene.repo.commit();
        lab.notify(&scene.owner_name());
    });
}

#[test]
fn adopting_a_rolling_sync_syncs_nothing() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    let labelled = scene.application_set();
    scene.unlabel();
    let mut rolling = scene.application_set();
    let step = |wave| json!({"matchExpressions": [{"key": "lab/wave", "operator": "In", "values": [wave]}]});
    rolling["spec"]["strategy"] = json!({"type": "RollingSync", "rollingSync": {"steps": [step("0"), step("1")]}});
    scene.commit(1);
    lab.apply(&rolling);
    adopt(&lab, &scene, || drop(lab.apply(&labelled)));
}

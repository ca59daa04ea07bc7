//! The largest gates that one team can write, beside another team's small one.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::lab::{self, GATE, Json, Kind, Lab, SYSTEM};
use crate::steering::{ladder, wait_gate};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const CHART_MEMORY_LIMIT_MIB: u64 = 512;

fn sockets(lab: &Lab) -> usize {
    let descriptors = fs::read_dir(format!("/proc/{}/fd", lab.controller().pid())).unwrap().flatten();
    descriptors.flat_map(|it| fs::read_link(it.path())).filter(|it| it.to_string_lossy().starts_with("socket:")).count()
}

fn peak_mib(lab: &Lab) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", lab.controller().pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
}

/// Defines a kind, and lets the controller read it in these namespaces. The empty one stands for all.
fn define(lab: &Lab, kind: Kind, namespaces: &[String]) {
    lab.apply(&lab::schemaless_crd(kind, "Namespaced"));
    let (name, group) = (lab.unique("requires"), kind.0.split('/').next());
    let rules = json!({"rules": [{"apiGroups": [group], "resources": ["*"], "verbs": ["list", "watch"]}]});
    lab.apply(&Kind(RBAC, "ClusterRole").object("", &name, rules));
    for namespace in namespaces {
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": SYSTEM, "name": "wavegate"}],
        });
        let scope = if namespace.is_empty() { "ClusterRoleBinding" } else { "RoleBinding" };
        lab.apply(&Kind(RBAC, scope).object(namespace, &name, binding));
    }
    lab.wait("the kind to be served", || lab.find(&kind.all()).is_some());
}

fn requirement(kind: Kind, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": kind.0, "kind": kind.1, "namespace": namespace, "name": name, "condition": "Ready"})
}

fn ready(kind: Kind, namespace: &str, name: &str) -> Value {
    let conditions = json!([{"type": "Ready", "status": "True"}]);
    kind.object(
        namespace,
        name,
        json!({"metadata": {"labels": {"wavegate.io/visible": "true"}}, "status": {"conditions": conditions}}),
    )
}

/// Creates a gate whose waves each list `length` items in one field. Returns its path.
fn create(
    lab: &Lab,
    at: (&str, &str),
    waves: usize,
    (field, length): (&str, usize),
    item: impl Fn(usize) -> Value,
) -> String {
    let wave = |wave: usize| {
        let items: Value = (wave * length..).take(length).map(&item).collect();
        json!({"name": format!("w{wave}"), "syncWave": wave, "optional": true, field: items})
    };
    lab.apply(&GATE.object(at.0, at.1, json!({"spec": {"waves": (0..waves).map(wave).collect::<Value>()}})))
}

#[test]
fn a_namespace_at_its_budget_stays_within_the_charts_limits_and_a_small_gate_rolls_out_beside_it() {
    const WIDGET: Kind = Kind("many.example.com/v1", "Widget");
    let lab = lab::exclusive();
    let (theirs, (mut scene, [_, top])) = (lab.namespace("greedy"), ladder(&lab, "small"));
    define(&lab, WIDGET, &[String::new()]);
    scene.gate["spec"]["waves"][0]["requires"] = json!([requirement(WIDGET, "argocd", "ours")]);
    let mut most_sockets = 0;
    let mut wait = |path: &str, kind: &str, status: &str, text: &str| {
        lab.wait_object(path, &format!("{kind}={status}, saying {text:?}"), |gate| {
            gate.condition(kind)["status"] == status && gate.condition(kind).text("/message").contains(text)
        });
        most_sockets = most_sockets.max(sockets(&lab));
    };

    let glob = |number: usize| json!(format!("*-{number}-{{eu,us}}-[a-z]?"));
    let requires =
        create(&lab, (&theirs, "a"), 200, ("requires", 20), |it| requirement(WIDGET, &theirs, &format!("w{it}")));
    let globs = create(&lab, (&theirs, "b"), 20, ("namespaces", 1000), glob);
    let too_large = create(&lab, (&theirs, "c"), 31, ("namespaces", 1000), glob);
    // Names take the most memory for their size.
    let names = ["d", "e", "f", "g", "h", "i"]
        .map(|name| create(&lab, (&theirs, name), 29, ("applications", 1000), |it| format!("{name}{it}").into()));
    wait(&requires, "Ready", "False", "it does not exist");
    wait(&globs, "Ready", "True", "");
    wait(&too_large, "Stalled", "True", "a gate's budget of 30000 fields and list items");
    wait(&names[5], "Stalled", "True", "its namespace's budget of 200000 fields and list items");
    let is_past_follows = |path: &&String| lab.get(path).condition("Stalled").text("/message").contains("of 100000");
    lab.wait("two gates to find no room for their names", || names.iter().filter(is_past_follows).count() == 2);

    scene.install();
    wait(&scene.gate_path(), "Ready", "False", "it does not exist");
    assert!(!scene.judge.changed_to(1).contains(&top));
    lab.apply(&ready(WIDGET, "argocd", "ours"));
    scene.wait(1);
    scene.judge.assert_in_order();

    // What leaves makes room for what was refused.
    names[..3].iter().for_each(|path| lab.delete(path));
    names[3..].iter().for_each(|path| wait(path, "Ready", "True", ""));
    let peak = peak_mib(&lab);
    println!("peak memory {peak} MiB, {most_sockets} sockets");
    assert!(most_sockets < 100 && peak < CHART_MEMORY_LIMIT_MIB / 2, "{most_sockets} sockets, {peak} MiB");
    assert!(!lab.controller().log().contains("the Lease cannot be"), "{}", lab.controller().log());
}

#[test]
fn requirements_in_more_namespaces_than_there_are_watches_are_all_followed() {
    const GADGET: Kind = Kind("scattered.example.com/v1", "Gadget");
    let lab = lab::exclusive();
    let namespaces: Vec<String> = (10..50).map(|number| lab.namespace(&format!("n{number}"))).collect();
    define(&lab, GADGET, &namespaces);
    let (mut scene, [.., top]) = ladder::<3>(&lab, "gate");
    for (wave, namespaces) in namespaces.chunks(20).enumerate() {
        scene.gate["spec"]["waves"][wave]["requires"] =
            namespaces.iter().map(|it| requirement(GADGET, it, "main")).collect();
    }
    namespaces[..39].iter().for_each(|namespace| drop(lab.apply(&ready(GADGET, namespace, "main"))));
    scene.install();
    wait_gate(&lab, &scene, "the last requirement alone to block", |gate| {
        gate.condition("Ready").text("/message").contains(&namespaces[39])
    });
    assert!(!scene.judge.changed_to(1).contains(&top));
    lab.apply(&ready(GADGET, &namespaces[39], "main"));
    scene.wait(1);

    let watches = lab.controller_requests().into_iter().filter(|it| it.resource == "gadgets" && it.verb == "watch");
    let watched: BTreeSet<String> = watches.map(|request| request.namespace).collect();
    assert_eq!(watched.len(), 32, "{watched:?}");
}

#[test]
fn a_namespace_whose_gates_are_slow_to_match_keeps_no_other_waiting() {
    let lab = lab::exclusive();
    lab.stop_controllers();
    let theirs = lab.namespace("slow");
    for number in 0..10 {
        let source = json!({"repoURL": "git://127.0.0.1/none", "path": "."});
        let mut app = lab::application(&format!("app-{number}"), source, &"a".repeat(63));
        app["metadata"]["namespace"] = theirs.as_str().into();
        app["metadata"]["annotations"] = json!({"argocd.argoproj.io/skip-reconcile": "true"});
        lab.apply(&app);
    }
    let wave = json!({"name": "w", "namespaces": vec!["*a".repeat(60) + "*b*"; 150]});
    for number in 0..200 {
        lab.apply(&GATE.object(&theirs, &format!("g{number}"), json!({"spec": {"waves": [wave]}})));
    }
    let served = || {
        let writes = lab.controller_requests().into_iter().filter(|it| it.namespace == theirs && it.verb == "patch");
        writes.map(|request| request.name).collect::<BTreeSet<_>>().len()
    };
    lab.start_controller("main");
    lab.wait("the controller to take them up", || served() > 0);
    let (mut scene, _) = ladder::<2>(&lab, "small");
    scene.members.iter_mut().for_each(|member| member.ready_after = 0.0);
    scene.installed().judge.assert_in_order();
    assert!(served() < 200, "the small gate had to wait for them all");
    assert!(!lab.controller().log().contains("the Lease cannot be"), "{}", lab.controller().log());
}

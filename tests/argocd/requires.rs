//! `requires`: a wave passes only once some objects have a condition.

use serde_json::{Value, json};

use crate::lab::{self, Json, Kind, Lab, SYSTEM, Scene};
use crate::steering::*;

/// Creates the kind's CRD, and waits until it is served.
fn define(lab: &Lab, kind: Kind) {
    lab.apply(&lab::schemaless_crd(kind, "Namespaced"));
    lab.wait("the kind to be served", || lab.find(&kind.all()).is_some());
}

/// What an entry of the chart value `rbac.requires` grants, without an upgrade that other tests would notice.
fn grant(lab: &Lab, group: &str) {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let name = lab.name("requires");
    let rules = json!({"rules": [{"apiGroups": [group], "resources": ["*"], "verbs": ["list", "watch"]}]});
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": SYSTEM, "name": "wavegate"}],
    });
    lab.apply(&Kind(RBAC, "ClusterRole").object("", &name, rules));
    lab.apply(&Kind(RBAC, "ClusterRoleBinding").object("", &name, binding));
}

fn object(kind: Kind, namespace: &str, ready: &str) -> Value {
    let condition = json!({"type": "Ready", "status": ready, "message": "for its owners' eyes"});
    kind.object(namespace, "main", json!({"status": {"conditions": [condition]}}))
}

/// Waits until the lowest wave's requirement is all that blocks, with `text` in the message. Returns that message.
#[track_caller]
fn wait_unmet(lab: &Lab, scene: &Scene, text: &str) -> String {
    let gate = wait_gate(lab, scene, text, |gate| {
        let ready = gate.condition("Ready");
        ready["reason"] == "RequirementUnmet" && ready.text("/message").contains(text)
    });
    assert_eq!(gate.condition("Stalled")["status"], "False", "waiting is not an error");
    assert_eq!(scene.judge.changed_to(1), scene.wave(0));
    gate.condition("Ready").text("/message").into()
}

#[test]
fn a_requirement_waits_for_its_kind_its_permission_and_its_condition_which_is_watched() {
    const DATABASE: Kind = Kind("watched.example.com/v1", "Database");
    let lab = lab::shared();
    let (mut scene, [_, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["waves"][0]["requires"] =
        json!([{"apiVersion": DATABASE.0, "kind": DATABASE.1, "name": "main", "condition": "Ready"}]);
    scene.install();
    wait_unmet(&lab, &scene, "no such kind");
    define(&lab, DATABASE);
    assert_says(&wait_unmet(&lab, &scene, "rbac.requires"), &["databases.watched.example.com"]);
    grant(&lab, "watched.example.com");
    wait_unmet(&lab, &scene, "it does not exist");
    lab.apply(&object(DATABASE, "argocd", "False"));
    assert_says(&wait_unmet(&lab, &scene, "is False"), &[r#"wave "w0""#, r#"Database "main""#]);

    let reads = || {
        let requests = lab.controller_requests().into_iter();
        requests.filter(|request| request.resource == "databases" && request.verb != "watch").count()
    };
    let before = reads();
    scene.assert_held(1, &[&top]);
    lab.apply(&object(DATABASE, "argocd", "True"));
    scene.wait(1);
    assert!(before > 0 && reads() == before, "it learnt of the change without another read");
}

#[test]
fn a_requirement_shows_nothing_of_another_namespace_until_the_object_is_made_visible() {
    const VAULT: Kind = Kind("private.example.com/v1", "Vault");
    let lab = lab::shared();
    let (mut scene, [_, top]) = ladder(&lab, "gate");
    let theirs = lab.namespace("other-team");
    grant(&lab, "private.example.com");
    define(&lab, VAULT);
    scene.gate["spec"]["waves"][0]["requires"] =
        json!([{"apiVersion": VAULT.0, "kind": VAULT.1, "namespace": theirs, "name": "main", "condition": "Ready"}]);
    scene.install();
    let about_nothing = wait_unmet(&lab, &scene, "wavegate.io/visible");
    let said = || lab.get(&scene.gate_path()).condition("Ready").text("/message").to_owned();
    for ready in ["False", "True"] {
        lab.apply(&object(VAULT, &theirs, ready));
        lab.stays(1, "the gate says the same as of an object that does not exist", || said() == about_nothing);
    }
    assert!(!scene.judge.changed_to(1).contains(&top));

    let mut visible = object(VAULT, &theirs, "False");
    visible["metadata"]["labels"] = json!({"wavegate.io/visible": "true"});
    lab.apply(&visible);
    assert!(!wait_unmet(&lab, &scene, "is False").contains("eyes"), "the object's own text is not repeated");
    visible["status"]["conditions"][0]["status"] = "True".into();
    lab.apply(&visible);
    scene.wait(1);
}

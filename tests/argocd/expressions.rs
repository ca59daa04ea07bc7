//! `requires[].expression`: a wave waits on any field of an object.

use serde_json::{Value, json};

use crate::lab::{self, Json, Kind, Lab, Scene};
use crate::render::render;
use crate::steering::*;
use crate::tenancy::Team;

const SERVICE: Kind = Kind("v1", "Service");
const HAS_ADDRESS: &str = "has(self.status.loadBalancer.ingress)";

/// With the right to read it, as the chart grants that.
fn create_service(lab: &Lab, namespace: &str) -> String {
    let reads = json!([{"apiGroups": [""], "resources": ["services"], "namespaces": [namespace]}]);
    let objects = render(&json!({"rbac": {"requires": reads}}));
    objects.iter().filter(|object| object.namespace() == namespace).for_each(|object| drop(lab.apply(object)));
    lab.apply(&SERVICE.object(namespace, "edge", json!({"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}})))
}

fn give_address(lab: &Lab, service: &str) {
    lab.patch(&format!("{service}/status"), &json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}}));
}

fn require(team: &Team, scene: &mut Scene, namespace: &str, expression: &str) {
    let required = json!({"apiVersion": "v1", "kind": "Service", "namespace": namespace, "name": "edge", "expression": expression});
    scene.gate["spec"]["waves"][0]["requires"] = Value::from(vec![required]);
    team.apply(&scene.gate);
}

#[test]
fn an_expression_waits_for_a_load_balancer_and_says_when_it_cannot_tell() {
    let lab = lab::shared();
    let (team, (mut scene, [low, _])) = (Team::new(&lab), ladder(&lab, "gate"));
    team.adopt(&mut scene);
    let service = create_service(&lab, &team.namespace);
    require(&team, &mut scene, &team.namespace, "self.status >");
    scene.create();
    assert_says(&wait_stalled(&lab, &scene, "InvalidCheck"), &["does not compile", "correct the gate"]);
    for (expression, words) in [
        ("self.status.loadBalancer.ingress.size() > 0", "the expression fails: No such key"),
        ("self.spec.type", "not true or false"),
        (HAS_ADDRESS, "that is false"),
    ] {
        require(&team, &mut scene, &team.namespace, expression);
        assert_eq!(scene.wait_blocked(words).condition("Ready")["reason"], "RequirementUnmet");
    }
    assert_eq!(scene.judge.changed_to(1), [low]);
    give_address(&lab, &service);
    scene.wait(1);
}

#[test]
fn an_expression_tells_nothing_of_another_teams_object_without_its_consent() {
    let lab = lab::shared();
    let (team, (mut scene, [low, _])) = (Team::new(&lab), ladder(&lab, "gate"));
    team.adopt(&mut scene);
    let theirs = lab.namespace("other-team");
    let service = create_service(&lab, &theirs);
    give_address(&lab, &service);
    lab.patch(&service, &json!({"metadata": {"labels": {"wavegate.io/visible": "true"}}}));
    scene.create();
    // The second fails with the address in its message.
    for expression in [HAS_ADDRESS, "self[self.status.loadBalancer.ingress[0].ip]", "false", HAS_ADDRESS] {
        require(&team, &mut scene, &theirs, expression);
        scene.wait_blocked("or lacks the label wavegate.io/check=true");
        assert!(!team.view().contains("192.0.2.7"));
    }
    assert_eq!(scene.judge.changed_to(1), [low]);
    lab.patch(&service, &json!({"metadata": {"labels": {"wavegate.io/check": "true"}}}));
    scene.wait(1);
}

//! `gates`: a wave that waits for the members of another gate.

use serde_json::{Value, json};

use crate::lab::{self, GATE, Json, Lab, Scene};
use crate::steering::*;

/// A team of one Application, in a repository of its own, whose judge has the platform's members below it.
fn team<'a>(lab: &'a Lab, name: &str, platform: &Scene, mut first_wave: Value) -> (Scene<'a>, String) {
    let mut scene = lab.named_scene(name, &[]);
    platform.members.iter().for_each(|member| scene.judge.add(&member.name, member.wave));
    let member = scene.add(name, platform.members.len());
    first_wave["name"] = "platform".into();
    scene.gate["spec"]["waves"] = json!([first_wave, {"name": "apps", "namespaces": [member]}]);
    (scene, member)
}

#[test]
fn gates_holds_a_team_for_a_broken_commit_that_the_platform_had_not_heard_of_and_requires_does_not() {
    let lab = lab::shared();
    let (platform, [lowest, _]) = ladder(&lab, "platform");
    let name = platform.gate.name();
    let ready = json!({"apiVersion": GATE.0, "kind": GATE.1, "name": name, "condition": "Ready"});
    let by_ready = json!({"namespaces": [lab.name("none")], "optional": true, "requires": [ready]});
    let (trusting, trusting_app) = team(&lab, "trusting", &platform, by_ready);
    let (waiting, waiting_app) = team(&lab, "waiting", &platform, json!({"gates": [name]}));
    [&waiting, &trusting, &platform].iter().for_each(|scene| scene.install());
    [&waiting, &trusting, &platform].iter().for_each(|scene| drop(scene.wait(1)));

    platform.commit_broken(2, &[&lowest]);
    trusting.commit(2);
    trusting.notify_all();
    wait_given(&lab, &trusting, &trusting_app, 2);
    assert!(trusting.judge.out_of_order().iter().any(|step| step.version == 2), "Ready was about the commit before");
    assert_eq!(platform.judge.changed_to(2), [""; 0], "the platform has still not heard of the commit");

    waiting.commit(2);
    waiting.notify_all();
    lab.wait("either to be given v2", || !waiting.judge.changed_to(2).is_empty());
    waiting.assert_held(2, &[&waiting_app]);
    waiting.wait_blocked(&lowest);

    platform.commit(3);
    platform.notify_all();
    waiting.wait(2);
    waiting.judge.assert_in_order();
}

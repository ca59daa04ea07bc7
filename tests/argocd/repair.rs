//! Repair is not a change.

use serde_json::json;

use crate::lab::{self, CONFIG_MAP, DEPLOYMENT, JOB, Json, app};
use crate::scene_extras::{config_map, wait_shown};
use crate::steering::*;

#[test]
fn damage_is_mended_from_the_last_sync_while_a_change_awaits_approval() {
    let lab = lab::shared();
    let (scene, [_, top]) = ladder(&lab, "gate");
    scene.repo.write(&format!("{top}/settings.json"), &config_map("settings", "old"));
    let leftover = Extra::write(&lab, &scene, &top, "leftover");
    write_hook(&scene, &top, "PreSync", "migrate");
    let hooks = lab.record(&JOB.within(&top));
    let scene = scene.installed();
    set_wave(&lab, &scene, 1, "approval", "Manual");

    leftover.remove(&scene);
    let newcomer = Extra::write(&lab, &scene, &top, "newcomer");
    let commit = scene.repo.write(&format!("{top}/settings.json"), &config_map("settings", "new")).commit();
    scene.notify_top();
    let token = wait_token(&lab, &scene, "w1", &commit);
    let setting = || lab.get(&CONFIG_MAP.at(&top, "settings")).text("/data/value").to_owned();
    let uid = || lab.find(&DEPLOYMENT.at(&top, "app")).map(|mut it| it["metadata"]["uid"].take());

    let deleted = uid();
    lab.delete(&DEPLOYMENT.at(&top, "app"));
    lab.wait("the Deployment to be back", || uid().is_some() && uid() != deleted);
    wait_shown(&lab, &top, "OutOfSync", "Healthy");
    assert_eq!((&*setting(), leftover.is_live(), newcomer.is_live(), created(&hooks)), ("old", true, false, 1));

    approve(&lab, &scene, "w1", &token);
    lab.wait("the change", || setting() == "new" && newcomer.is_live() && !leftover.is_live());
}

#[test]
fn no_heal_takes_a_member_to_a_destination_that_awaits_approval() {
    let lab = lab::shared();
    let mut scene = lab.scene(1, 1);
    let (name, elsewhere) = (scene.members[0].name.clone(), lab.namespace("elsewhere"));
    scene.gate["spec"]["waves"] = json!([{"name": "w0", "applications": [name]}]);
    let mut fixed = config_map("fixed", 1);
    fixed["metadata"]["namespace"] = name.as_str().into();
    scene.repo.write(&format!("{name}/fixed.json"), &fixed);
    let scene = scene.installed();
    set_wave(&lab, &scene, 0, "approval", "Manual");

    lab.patch(&app(&name), &json!({"spec": {"destination": {"namespace": elsewhere}}}));
    wait_phase(&lab, &scene, "w0", "AwaitingApproval");
    lab.delete(&CONFIG_MAP.at(&name, "fixed"));
    lab.wait_object(&app(&name), "Argo CD to see the damage", |app| {
        app.items("/status/resources").iter().any(|it| it["name"] == "fixed" && it["status"] == "OutOfSync")
    });
    lab.stays(2, "nothing at the new destination", || lab.find(&DEPLOYMENT.at(&elsewhere, "app")).is_none());
}

#[test]
fn a_wiped_destination_comes_back_in_order_though_its_top_went_first() {
    let lab = lab::shared();
    let scene = lab.graph_scene("gate", &[("db", &[]), ("api", &["db"]), ("web", &["api"])]).installed();
    let (names, deployments) = (scene.names(), lab.record(&DEPLOYMENT.all()));
    lab.wait("the recording to begin", || {
        names.iter().all(|name| deployments.changes().iter().any(|it| it.object.namespace() == *name))
    });
    names.iter().rev().for_each(|name| lab.delete(&DEPLOYMENT.at(name, "app")));

    let events = || {
        let mut events = Vec::new();
        for change in deployments.changes().iter().filter(|it| names.contains(&it.object.namespace())) {
            let is_ready = change.object["status"]["availableReplicas"] == 1;
            let event = (change.object.namespace().to_owned(), is_ready);
            match &*change.kind {
                "DELETED" => events.retain(|(name, _): &(String, bool)| *name != event.0),
                _ if !events.contains(&event) => events.push(event),
                _ => {}
            }
        }
        events
    };
    lab.wait("all three to be back", || events().len() == 6);
    let in_order: Vec<_> =
        names.iter().flat_map(|name| [(name.to_string(), false), (name.to_string(), true)]).collect();
    assert_eq!(events(), in_order);
}

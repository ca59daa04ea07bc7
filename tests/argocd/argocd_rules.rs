//! WaveGate starts syncs in Argo CD's place, so it owes Argo CD's safeguards.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::lab::{self, APPLICATION, CONFIG_MAP, DEPLOYMENT, Json, Lab, Owner, POLICY_BINDING, Pods, Scene, app};
use crate::scene_extras::{
    annotated, argocd_is_at_least, by_hand, config_map, ever_differing, hook, names, our_operations, retries,
    wait_given, wait_reason,
};

fn set_policies<const N: usize>(scene: &mut Scene, policies: [Value; N]) {
    for (member, policy) in scene.members.iter_mut().zip(policies) {
        member.application["spec"]["syncPolicy"] = policy;
    }
}

#[track_caller]
fn wait_enforced(lab: &Lab, scene: &Scene, status: &str, reason: &str, text: &str) {
    let gate = lab.wait_condition(&scene.gate_path(), "Enforced", status, text);
    assert_eq!(gate.condition("Enforced")["reason"], reason);
}

#[test]
fn only_what_asks_for_prune_is_pruned_and_only_allow_empty_lets_everything_go() {
    let lab = lab::shared();
    let mut scene = lab.named_scene("gate", &[("w0", &["prunes", "keeps", "manual", "empties"]), ("w1", &["top"])]);
    let [prunes, keeps, manual, empties, top] = names(&scene);
    let automated = |policy: Value| json!({"automated": policy});
    let may_empty = automated(json!({"prune": true, "allowEmpty": true}));
    set_policies(&mut scene, [automated(json!({"prune": true})), automated(json!({})), json!({}), may_empty]);
    for name in scene.wave(0) {
        scene
            .repo
            .write(&format!("{name}/old.json"), &config_map("old", 1))
            .write(&format!("{name}/.keep"), &"".into());
    }
    let scene = scene.installed();

    for name in scene.wave(0) {
        scene.repo.remove(&format!("{name}/old.json"));
    }
    scene.repo.remove(&format!("{empties}/app.json"));
    scene.judge.remove(&empties);
    scene.commit_only(2, &[&prunes, &keeps, &manual, &top]);
    scene.notify_top();
    scene.wait(2);
    let has_old = [&prunes, &keeps, &manual, &empties].map(|name| lab.find(&CONFIG_MAP.at(name, "old")).is_some());
    assert_eq!(has_old, [false, true, true, false]);
    assert!(lab.find(&DEPLOYMENT.at(&empties, "app")).is_none());

    scene.repo.remove(&format!("{prunes}/app.json"));
    scene.commit_only(3, &[&top]);
    scene.notify_top();
    let gate = wait_reason(&lab, &scene, "WouldEmpty", &[&prunes, "allowEmpty"]);
    assert_eq!(gate.condition("Stalled")["status"], "True");
    scene.assert_held(3, &[&top]);
    assert!(lab.find(&DEPLOYMENT.at(&prunes, "app")).is_some());
    scene.judge.assert_in_order();
}

#[test]
fn a_sync_has_the_applications_options_and_retries_and_a_failed_target_is_left_alone() {
    let lab = lab::shared();
    let mut scene = lab.scene(1, 1);
    let ([name], created) = (names(&scene), lab.name("created"));
    let options = json!(["CreateNamespace=true", "ServerSideApply=true"]);
    set_policies(&mut scene, [json!({"automated": {"selfHeal": true}, "syncOptions": options, "retry": retries(2)})]);
    scene.members[0].application["spec"]["destination"]["namespace"] = created.as_str().into();
    scene.gate["spec"]["waves"][0]["namespaces"] = json!([created]);
    scene.judge.remove(&name);
    scene.judge.add(&created, 0);
    let scene = scene.installed();
    let live = lab.get(&DEPLOYMENT.at(&created, "app"));
    assert!(live.items("/metadata/managedFields").iter().any(|entry| entry["operation"] == "Apply"), "{live}");

    let applications = lab.record(&APPLICATION.within("argocd"));
    scene.repo.write(&format!("{name}/hook.json"), &hook("PreSync", "broken"));
    scene.commit(2);
    scene.notify_all();
    wait_reason(&lab, &scene, "SyncFailed", &[&name, "kubectl wavegate retry"]);
    assert_eq!(lab.get(&app(&name))["status"]["operationState"]["retryCount"], 2);
    lab.refresh(&name);
    lab.stays(6, "a target that failed is not tried again", || our_operations(&applications, &name).len() == 1);

    lab.annotate(&scene.gate_path(), "wavegate.io/retry", "once");
    lab.wait("the retry", || our_operations(&applications, &name).len() == 2);
    assert_eq!(scene.judge.changed_to(2), [""; 0]);
}

#[test]
fn prune_confirm_waits_for_a_person_where_argo_cd_has_it() {
    let lab = lab::shared();
    let scene = lab.scene(2, 1);
    let [low, top] = names(&scene);
    let precious = annotated(config_map("precious", 1), "argocd.argoproj.io/sync-options", "Prune=confirm");
    scene.repo.write(&format!("{low}/precious.json"), &precious);
    let scene = scene.installed();
    scene.repo.remove(&format!("{low}/precious.json"));
    scene.commit(2);
    scene.notify_top();

    // An older Argo CD does not know the option, and prunes at once.
    if argocd_is_at_least(2, 14) {
        wait_reason(&lab, &scene, "AwaitingPruneConfirmation", &[&low, "confirm a prune"]);
        scene.assert_held(2, &[&top]);
        assert!(lab.find(&CONFIG_MAP.at(&low, "precious")).is_some());
        lab.annotate(&app(&low), "argocd.argoproj.io/deletion-approved", &format!("{:.0}", Timestamp::now()));
        lab.notify(&low);
    }
    scene.wait(2);
    assert!(lab.find(&CONFIG_MAP.at(&low, "precious")).is_none());
    scene.judge.assert_in_order();
}

#[test]
fn drift_is_healed_only_where_asked_and_also_above_an_unhealthy_wave() {
    let lab = lab::shared();
    let mut scene = lab.named_scene("gate", &[("w0", &["low"]), ("w1", &["heals", "drifts"])]);
    let [low, heals, drifts] = names(&scene);
    scene.members[2].application["spec"]["syncPolicy"] = json!({"automated": {}});
    for name in [&heals, &drifts] {
        scene.repo.write(&format!("{name}/settings.json"), &config_map("settings", "git"));
    }
    scene.repo.write(&format!("{heals}/hook.json"), &hook("PreSync", "migrate"));
    let scene = scene.installed();
    let value = |name: &str| lab.get(&CONFIG_MAP.at(name, "settings")).text("/data/value").to_owned();
    let hook_run = || lab.get(&lab::JOB.at(&heals, "migrate"))["metadata"]["uid"].take();
    let first_run = hook_run();

    lab.pods(&low, Pods::Unready);
    wait_reason(&lab, &scene, "Progressing", &[&low]);
    for name in [&heals, &drifts] {
        lab.patch(&CONFIG_MAP.at(name, "settings"), &json!({"data": {"value": "edited"}}));
    }
    lab.wait("the heal", || value(&heals) == "git");

    lab.pods(&low, Pods::Normal);
    wait_reason(&lab, &scene, "Drifted", &[&drifts, "no selfHeal"]);
    lab.stays(2, "no heal without selfHeal", || value(&drifts) == "edited");
    assert_eq!(hook_run(), first_run, "a heal runs no hook");
}

#[test]
fn drift_that_never_heals_is_tried_less_and_less_often() {
    let lab = lab::shared();
    let scene = lab.scene(1, 1);
    let [name] = names(&scene);
    let applications = lab.record(&APPLICATION.within("argocd"));
    scene.repo.write(&format!("{name}/differs.json"), &ever_differing());
    scene.install();

    // The sync, and then heals that are at least 2 s and 6 s apart. The next is 18 s away.
    lab.wait("three heals", || our_operations(&applications, &name).len() == 4);
    lab.stays(9, "the fourth heal waits", || our_operations(&applications, &name).len() == 4);
    wait_reason(&lab, &scene, "Drifted", &[&name, "selfHeal will put it back", "wavegate.io/ignore-drift"]);
}

#[test]
fn sync_windows_are_read_in_their_time_zone_and_open_by_the_clock() {
    let lab = lab::shared();
    let mut scene = lab.named_scene("gate", &[("w0", &["denied", "not-denied", "allowed", "not-allowed"])]);
    let [denied, not_denied, allowed, not_allowed] = names(&scene);
    let set_windows = |name: &str, windows: Value| {
        let mut project = lab::project(name);
        project["spec"]["syncWindows"] = windows;
        lab.apply(&project);
    };
    let window = |kind: &str, zone: &str, start: Timestamp, duration: &str| {
        let start = start.to_zoned(TimeZone::get("Asia/Tokyo").unwrap());
        let schedule = format!("{} {} * * *", start.minute(), start.hour());
        json!([{"kind": kind, "schedule": schedule, "duration": duration, "timeZone": zone, "applications": ["*"]}])
    };
    // Active now in Tokyo, and hours away in UTC.
    let start = Timestamp::from_second(Timestamp::now().as_second() / 60 * 60 - 3600).unwrap();
    let kinds = [("deny", "Asia/Tokyo"), ("deny", "UTC"), ("allow", "Asia/Tokyo"), ("allow", "UTC")];
    for (member, (kind, zone)) in scene.members.iter_mut().zip(kinds) {
        set_windows(&member.name, window(kind, zone, start, "2h"));
        member.application["spec"]["project"] = member.name.as_str().into();
    }
    let applications = lab.record(&APPLICATION.within("argocd"));
    scene.install();

    lab.wait("the open windows", || scene.judge.is_ready(&not_denied, 1) && scene.judge.is_ready(&allowed, 1));
    let gate = wait_reason(&lab, &scene, "WindowClosed", &[&denied, "a deny window is active"]);
    assert_eq!(gate.condition("Stalled")["status"], "False");
    // Argo CD would hold such an operation too, but it could then be neither replaced nor terminated.
    assert_eq!([&denied, &not_allowed].map(|name| our_operations(&applications, name).len()), [0, 0]);

    let length = SignedDuration::from_secs(Timestamp::now().duration_since(start).as_secs() + 4);
    set_windows(&denied, window("deny", "Asia/Tokyo", start, &format!("{}s", length.as_secs())));
    lab.wait("a sync once the window has ended", || !our_operations(&applications, &denied).is_empty());
    assert!(Timestamp::now() >= start + length);
    wait_reason(&lab, &scene, "WindowClosed", &[&not_allowed, "no allow window is active"]);
    set_windows(&not_allowed, json!([]));
    scene.wait(1);
}

#[test]
fn a_manual_sync_and_a_manual_rollback_pass_are_reported_and_are_not_undone() {
    let lab = lab::shared();
    let scene = lab.scene(2, 1).installed();
    let [low, top] = names(&scene);
    let first = scene.repo.head();
    let applications = lab.record(&APPLICATION.within("argocd"));
    let is_left_alone = || our_operations(&applications, &top).is_empty();

    // The top wave is pinned at v2 when someone takes it to v3. Syncing the pin would take it back.
    lab.pods(&low, Pods::Held);
    scene.commit(2);
    scene.notify_all();
    wait_given(&lab, &scene, &low, 2);
    let third = scene.commit(3);
    lab.patch(&app(&top), &by_hand(json!({"revision": third})));
    wait_given(&lab, &scene, &top, 3);
    lab.wait_event(&scene.gate_path(), "ManualSync", &format!("release-manager synced Application argocd/{top}"));
    lab.pods(&low, Pods::Normal);
    lab.wait("the lower wave to pass", || scene.judge.is_ready(&low, 2));
    lab.stays(2, "the manual sync stands", is_left_alone);
    scene.notify_all();
    let gate = scene.wait(3);
    assert_eq!(gate.text("/status/manualSyncs/0/application"), format!("argocd/{top}"));
    assert_eq!(gate.text("/status/manualSyncs/0/by"), "release-manager");

    let source = &scene.members[1].application["spec"]["source"];
    lab.patch(&app(&top), &by_hand(json!({"revision": first, "source": source, "syncStrategy": {"apply": {}}})));
    wait_reason(&lab, &scene, "ManualSync", &[&top, "stands until Git changes"]);
    lab.refresh(&top);
    lab.stays(3, "the rollback stands, in spite of selfHeal", is_left_alone);
    assert_eq!(lab.get(&DEPLOYMENT.at(&top, "app")).text("/spec/template/spec/containers/0/image"), "app:v1");

    scene.commit(4);
    scene.notify_top();
    scene.wait(4);
    let ahead: Vec<u32> = scene.judge.out_of_order().iter().map(|step| step.version).collect();
    assert_eq!(ahead, [3], "only the manual sync ran ahead");
}

#[test]
fn a_member_that_rolling_sync_drives_is_a_stalled_conflict() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    scene.owner = Owner::ApplicationSet;
    let step = |wave: &str| json!({"matchExpressions": [{"key": "lab/wave", "operator": "In", "values": [wave]}]});
    let mut set = scene.application_set();
    set["spec"]["strategy"] = json!({"type": "RollingSync", "rollingSync": {"steps": [step("1"), step("0")]}});
    scene.commit(1);
    lab.apply(&scene.gate);
    lab.apply(&set);

    let gate = scene.wait_condition("Stalled", "True", &format!("ApplicationSet argocd/{}", scene.owner_name()));
    assert_eq!(gate.condition("Stalled")["reason"], "RollingSyncConflict");
    lab.wait("both members", || scene.names().iter().all(|name| lab.find(&app(name)).is_some()));
    scene.assert_held(1, &scene.names());

    lab.apply(&scene.application_set());
    scene.wait(1);
    scene.judge.assert_in_order();
}

#[test]
fn enforced_names_an_upper_application_that_nothing_holds_and_the_source_hydrator() {
    let lab = lab::shared();
    let scene = lab.scene(2, 1).installed();
    let [low, top] = names(&scene);
    let label = |name: &str, gate: Value| {
        lab.patch(&app(name), &json!({"metadata": {"labels": {"wavegate.io/gate": gate}}}));
    };
    label(&top, Value::Null);
    wait_enforced(&lab, &scene, "False", "NotHeld", &top);
    // The lowest wave has nothing to wait for, so it needs no holding.
    label(&low, Value::Null);
    label(&top, scene.gate.name().into());
    wait_enforced(&lab, &scene, "True", "Fenced", "");

    let hydrator = json!({"drySource": scene.repo.source(&top), "syncSource": {"targetBranch": "main", "path": top}});
    let patched = lab.patch(&app(&top), &json!({"spec": {"sourceHydrator": hydrator}}));
    if patched["spec"]["sourceHydrator"].is_null() {
        assert!(!argocd_is_at_least(2, 14), "only an older Argo CD's CRD drops the field");
        wait_enforced(&lab, &scene, "True", "Fenced", "");
    } else {
        wait_enforced(&lab, &scene, "False", "SourceHydrator", &top);
    }
}

#[test]
fn a_strict_fence_refuses_manual_syncs_but_not_rollouts_and_a_missing_fence_is_reported() {
    let lab = lab::exclusive();
    lab.install_chart(&json!({"fence": {"manualSync": "Deny"}}));
    let scene = lab.scene(2, 1).installed();
    let rollback = json!({"revision": scene.repo.head(), "syncStrategy": {"apply": {}}});
    for sync in [json!({}), rollback] {
        let refusal = lab.api().call("PATCH", &app(scene.wave(1)[0]), &by_hand(sync)).expect_err("a refusal");
        assert!(refusal.code == 403 && refusal.message.contains("kubectl wavegate force"), "{refusal}");
    }

    let binding = POLICY_BINDING.at("", "wavegate");
    for (action, status, reason) in [("Warn", "False", "FenceMissing"), ("Deny", "True", "Fenced")] {
        lab.patch(&binding, &json!({"spec": {"validationActions": [action]}}));
        wait_enforced(&lab, &scene, status, reason, "");
    }
    lab.delete(&lab::POLICY.at("", "wavegate"));
    wait_enforced(&lab, &scene, "False", "FenceMissing", "install the chart");
}

//! What someone sees who has only Argo CD.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::webhook::{OK, Webhook};
use crate::lab::{self, ArgoCdServer, Json, Lab, Pods, app, checkout};
use crate::steering::*;

/// Waits until the Events tab has such a row, and returns its message.
#[track_caller]
fn wait_row(lab: &Lab, server: &ArgoCdServer, name: &str, reason: &str, text: &str) -> String {
    // The API server is far cheaper to poll.
    lab.wait_event(&app(name), reason, text);
    let tab = server.get(&format!("/api/v1/applications/{name}/events"));
    let row = tab.items("/items").iter().find(|row| row["reason"] == reason && row.text("/message").contains(text));
    let row = row.unwrap_or_else(|| panic!("the tab lacks {reason}: {tab}"));
    let has_times = ["/firstTimestamp", "/lastTimestamp"].iter().all(|time| !row.text(time).is_empty());
    assert!(row["count"] == 1 && has_times, "the tab has columns that this leaves empty: {row}");
    row.text("/message").into()
}

fn reason_of_operation(server: &ArgoCdServer, name: &str) -> String {
    let application = server.get(&format!("/api/v1/applications/{name}"));
    let info = application.items("/status/operationState/operation/info");
    info.iter().find(|entry| entry["name"] == "Reason").expect("a reason").text("/value").into()
}

#[test]
fn the_events_tab_and_the_operation_say_why_and_name_nothing_of_another_team() {
    let lab = lab::exclusive();
    let mut scene = lab.named_scene("gate", &[("data", &["db", "flaky"]), ("apps", &["api", "guest"])]);
    let [db, flaky, api, guest] = crate::scene_extras::names(&scene);
    let gate = format!("WaveGate argocd/{}", scene.gate.name());
    lab.apply(&lab::project(&lab.name("guests")));
    scene.member(&guest).application["spec"]["project"] = lab.name("guests").into();
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    scene.gate["spec"]["waves"][0]["maxFailures"] = 1.into();
    without_retries(&mut scene);
    let scene = scene.installed();
    set_wave(&lab, &scene, 1, "approval", "Manual");

    lab.pods(&db, Pods::Held);
    write_hook(&scene, &flaky, "PreSync", "broken");
    let (commit, began) = (scene.commit_broken(2, &[&api]), Instant::now());
    scene.notify_all();
    let server = lab.argocd_server();
    let held = wait_row(&lab, &server, &api, "Held", "Progressing");
    assert!(began.elapsed() >= Duration::from_secs(10));
    let why = format!(r#"it waits for wave "data", where Application argocd/{db} (Progressing) does not pass"#);
    assert_eq!(held, format!("{gate} holds it: {why}. See: kubectl wavegate why -n argocd {api}"));
    assert_says(&lab.command("sh").args(&["-c", held.split_once("See: ").unwrap().1]).output().stdout, &[&db]);
    wait_row(&lab, &server, &guest, "Held", "where an Application of another team does not pass");
    wait_row(&lab, &server, &flaky, "LeftBehind", "as maxFailures allows: it does not pass (SyncFailed)");

    lab.pods(&db, Pods::Normal);
    wait_row(&lab, &server, &api, "Held", r#"wave "apps" awaits approval. To approve, run: kubectl wavegate approve"#);
    approve(&lab, &scene, "apps", &wait_token(&lab, &scene, "apps", &commit));
    wait_row(&lab, &server, &api, "Released", &format!("to sync revision {commit:.7} for rollout "));
    wait_given(&lab, &scene, &api, 2);
    let number = &lab.get(&scene.gate_path())["status"]["rollouts"];
    let sync = format!(
        r#"{gate} syncs revision {commit:.7} in wave "apps" for rollout {number}, approved by release-manager"#
    );
    lab.wait("the sync's reason", || reason_of_operation(&server, &api) == sync);

    wait_ready(&lab, &scene, &guest, 2);
    set_wave(&lab, &scene, 1, "timeout", "1s");
    wait_stalled(&lab, &scene, "RolledBack");
    let failure = format!(r#"as wave "apps" failed at Application argocd/{api} (TimedOut)"#);
    wait_row(&lab, &server, &db, "RolledBack", &failure);
    let undone = format!("{gate} rolls back revision {commit:.7} of rollout {number}, {failure}");
    assert_eq!(reason_of_operation(&server, &db), undone);

    wait_row(&lab, &server, &guest, "RolledBack", "failed at an Application of another team");
    let seen =
        server.get(&format!("/api/v1/applications/{guest}/events")).to_string() + &reason_of_operation(&server, &guest);
    assert!([&db, &flaky, &api].iter().all(|other| !seen.contains(*other)), "{seen}");
}

/// The triggers that the docs give, by name.
fn documented_triggers() -> Value {
    let page = fs::read_to_string(checkout("docs/notifications.md")).unwrap();
    let blocks = page.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
    let triggers: String = blocks.filter(|block| block.starts_with("trigger.")).collect();
    serde_saphyr::from_str(&triggers).unwrap()
}

#[test]
fn the_documented_triggers_keep_quiet_for_the_fence_and_tell_of_other_errors_and_of_a_rollback() {
    let lab = lab::shared();
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    let scene = scene.installed();
    let chat = Webhook::start(&[OK]);

    let mut settings = documented_triggers();
    let quiet = settings.text("/trigger.on-sync-error").to_owned();
    let change = " and not (.message contains 'WaveGate starts this sync')";
    settings["trigger.on-any-sync-error"] = quiet.replace(change, "").replace("app-sync-error", "any").into();
    settings["service.webhook.chat"] = json!({"url": chat.origin}).to_string().into();
    let triggers = ["on-sync-error", "on-any-sync-error", "on-rolled-back"];
    settings["subscriptions"] = json!([{"recipients": ["chat"], "triggers": triggers}]).to_string().into();
    for template in ["app-sync-error", "any", "app-rolled-back"] {
        let body = json!(format!("{template} {{{{.app.metadata.name}}}}")).to_string();
        settings[format!("template.{template}")] =
            json!({"webhook": {"chat": {"method": "POST", "body": body}}}).to_string().into();
    }
    let notifier = lab.argocd_notifications(scene.gate.name(), settings);
    let has = |template: &str, name: &str| {
        assert!(notifier.ended().is_none(), "{}", notifier.log());
        chat.accepted().contains(&json!(format!("{template} {name}")))
    };

    scene.commit_broken(2, &[&low]);
    scene.notify_all();
    lab.wait("the trigger without the change to fire", || has("any", &top));
    let refusal = lab.get(&app(&top)).condition("SyncError").text("/message").to_owned();
    assert_says(&refusal, &["denied request: Waiting is normal: WaveGate starts this sync", "kubectl wavegate why"]);
    wait_given(&lab, &scene, &low, 2);
    assert!(!has("app-rolled-back", &low));
    set_wave(&lab, &scene, 0, "timeout", "1s");
    lab.wait("word of the rollback", || has("app-rolled-back", &low));
    assert!(
        !has("app-sync-error", &top) && !has("app-sync-error", &low) && !has("app-rolled-back", &top),
        "{:?}",
        chat.accepted()
    );

    // Argo CD refuses by itself to prune all that an Application has.
    scene.repo.write(&format!("{top}/nothing.txt"), &json!("no manifests"));
    scene.repo.remove(&format!("{top}/app.json"));
    scene.repo.commit();
    lab.refresh(&top);
    lab.wait("a SyncError that is not the fence's to be told", || has("app-sync-error", &top));
}

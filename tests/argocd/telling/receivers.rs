//! `notify`, against receivers on loopback.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::formats::{assert_is_cloudevent, read_slack_message};
use super::webhook::{HANG, OK, Request, Webhook};
use crate::lab::{self, Component, Controller, GATE, Json, Lab, Scene};
use crate::steering::*;

/// It is in every URL, and must be nowhere else.
const SECRET: &str = "T0ken";
const HOSTILE: &str = "<!channel> @here <https://example.com|click> & www.example.com ``` *x*";

fn write_url(lab: &Lab, name: &str, origin: &str) {
    // As an editor on Windows saves it.
    let url = format!("\u{feff}{origin}/hook/{SECRET}?key={SECRET}\r\n");
    fs::write(lab.dir().join(lab.name(name)), url).unwrap();
}

/// At the level at which the libraries would log each request.
fn start_controller(lab: &Lab, identity: &str, receivers: &[&str]) -> Arc<Controller> {
    let mut command = lab.controller_command(identity).arg("--log-level=trace");
    for name in receivers {
        let format = if *name == "chat" { "slack" } else { "cloudevents" };
        command = command.arg(format!("--receiver={name}={format}"));
        command = command.arg(format!("--receiver-url-file={name}={}", lab.name(name)));
    }
    fs::write(lab.dir().join(lab.name("headers")), format!("Authorization: Bearer {SECRET}\n")).unwrap();
    command = command.arg(format!("--receiver-headers-file=ci={}", lab.name("headers")));
    lab.spawn_controller(command.args(&["--receiver-namespace=closed=team-*", "--receiver-ca-file=trusted=lab.crt"]))
}

#[track_caller]
fn wait_requests(lab: &Lab, webhook: &Webhook, count: usize) -> Vec<Request> {
    lab.wait_some(&format!("{count} requests"), || Some(webhook.requests()).filter(|all| all.len() >= count))
}

#[track_caller]
fn wait_warning(lab: &Lab, gate: &str, reason: &str, parts: &[&str]) {
    let says = |it: &Value| it["reason"] == reason && parts.iter().all(|part| it.text("/message").contains(part));
    lab.wait_object(gate, &format!("{reason} with {parts:?}"), |gate| gate.items("/status/warnings").iter().any(says));
}

fn metric(controller: &Controller, name: &str, labels: &str) -> Option<u64> {
    let metrics = controller.get("/metrics").1;
    metrics.lines().find(|line| line.starts_with(name) && line.contains(labels))?.rsplit(' ').next()?.parse().ok()
}

fn types(webhook: &Webhook) -> Vec<String> {
    webhook.accepted().iter().map(|event| event.text("/type").replace("io.wavegate.", "")).collect()
}

/// Pastes the command of the approval's message into a shell.
fn approve_from_chat(lab: &Lab, scene: &Scene, chat: &Webhook) {
    let message = read_slack_message(&wait_requests(lab, chat, 1)[0]);
    let (gate, revision) =
        (format!("Gate: argocd/{}", scene.gate.name()), format!("Revision: {:.7}", scene.repo.head()));
    assert_says(&message, &["*Approval needed*", &gate, "Wave: w1", &revision, "awaits approval"]);
    let command = message.split("```").nth(1).unwrap();
    lab.command("sh").args(&["-c", &format!("{command} --yes --no-diff")]).ok();
}

#[test]
fn messages_outlast_bad_receivers_and_a_failover_and_hold_no_rollout() {
    let lab = lab::exclusive();
    let elsewhere = Webhook::start(&[OK]);
    let redirect = format!("307 Temporary Redirect\r\nLocation: {}/{SECRET}", elsewhere.origin);
    let chat = Webhook::start(&[OK]);
    let ci = Webhook::start(&["429 Too Many Requests\r\nRetry-After: 3", "500 Internal Server Error", OK]);
    let (stuck, moved) = (Webhook::start(&[HANG]), Webhook::start(&[&redirect]));
    let all = [("chat", &chat), ("ci", &ci), ("stuck", &stuck), ("moved", &moved), ("closed", &elsewhere)];
    all.iter().for_each(|(name, webhook)| write_url(&lab, name, &webhook.origin));
    // The lab's API server stands in for a receiver with TLS.
    let with_tls = format!("https://127.0.0.1:{}", lab.port(Component::ApiServer));
    ["trusted", "untrusted"].iter().for_each(|name| write_url(&lab, name, &with_tls));
    let names = [&all.map(|(name, _)| name)[..], &["unmounted", "trusted", "untrusted"]].concat();
    lab.stop_controllers();
    let leader = start_controller(&lab, "first", &names);
    lab.wait("a leader", || metric(&leader, "wavegate_leader", "") == Some(1));
    let standby = start_controller(&lab, "second", &names);

    let (mut scene, [_, top]) = ladder(&lab, "gate");
    let gate = scene.gate_path();
    scene.gate["spec"]["waves"][1]["approval"] = "Manual".into();
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    scene.gate["spec"]["notify"] = all.map(|(name, _)| json!({"receiver": name})).into();
    scene.gate["spec"]["notify"][0]["reasons"] = json!(["ApprovalNeeded", "Suspended", "RolledBack"]);
    scene.create();
    scene.names().iter().for_each(|name| drop(lab.refresh(name)));
    lab.apply(&scene.gate);
    // It is Stalled from the start.
    let notify = ["unmounted", "trusted", "untrusted"].map(|name| json!({"receiver": name}));
    let broken = json!({"waves": [{"name": "w", "namespaces": ["["]}], "notify": notify});
    let other = lab.apply(&lab::gate(&lab.name("other"), broken));

    let first = scene.repo.head();
    approve_from_chat(&lab, &scene, &chat);
    scene.wait(1);
    assert_eq!(stuck.accepted().len() + moved.accepted().len(), 0, "the rollout has waited for neither");

    let tries = wait_requests(&lab, &ci, 4);
    assert!(tries[1].at - tries[0].at >= Duration::from_secs(3), "Retry-After was not kept");
    assert_eq!([&tries[1].body, &tries[2].body], [&tries[0].body; 2]);
    assert_says(&tries[0].head, &[&format!("POST /hook/{SECRET}?key={SECRET} "), &format!("Bearer {SECRET}")]);
    assert_eq!(types(&ci), ["ApprovalNeeded", "RolloutFinished"]);
    let asked = &tries[0].body;
    assert_eq!((asked.text("/source"), asked.text("/subject")), (&*gate, "w1"));
    assert_eq!([&asked["data"]["revisions"], &tries[3].body["data"]["revisions"]], [&json!([first]); 2]);

    wait_warning(&lab, &gate, "UnknownReceiver", &[r#"no receiver "closed" is open to namespace "argocd""#]);
    wait_warning(&lab, &gate, "ReceiverFailing", &["moved", "307", "no redirect is followed"]);
    wait_warning(&lab, &other, "ReceiverFailing", &["unmounted", "its URL cannot be read from"]);
    wait_warning(&lab, &other, "ReceiverFailing", &[r#""trusted" keeps failing: it answered 40"#]);
    wait_warning(&lab, &other, "ReceiverFailing", &[r#""untrusted" keeps failing"#, "certificate"]);
    assert_eq!(lab.get(&gate).condition("Ready")["status"], "True");
    assert_says(&lab.wavegate(&["status", scene.gate.name()]).output().stdout, &["no redirect is followed"]);
    let failing = |name: &str| metric(&leader, "wavegate_receiver_failing", &format!("receiver=\"{name}\""));
    assert_eq!(["moved", "closed", "ci"].map(failing), [Some(1), Some(1), Some(0)]);
    assert_eq!(metric(&leader, "wavegate_notifications_total", r#"receiver="ci",result="failed""#), Some(2));
    assert_eq!(metric(&leader, "wavegate_notifications_pending", r#"receiver="moved""#), Some(2));

    // The leader dies while its second try hangs, and the Secret of the one that has moved is put right.
    wait_requests(&lab, &stuck, 2);
    assert_says(&leader.log(), &["it did not answer within 10s"]);
    let mut public =
        leader.get("/metrics").1 + &json!([lab.get(&gate)["status"], lab.get(&other)["status"]]).to_string();
    leader.kill();
    let new_home = Webhook::start(&[OK]);
    write_url(&lab, "moved", &new_home.origin);
    stuck.answer(&[OK]);
    for webhook in [&stuck, &new_home] {
        lab.wait("the new leader to deliver what waited", || webhook.accepted() == ci.accepted());
    }
    assert_eq!(stuck.requests()[0].body, ci.accepted()[0]);
    wait_gate(&lab, &scene, "only the closed receiver to be a warning", |gate| {
        gate.items("/status/warnings").iter().all(|warning| warning["reason"] != "ReceiverFailing")
    });

    request(&lab, &scene, "suspend", HOSTILE);
    assert_says(&read_slack_message(&wait_requests(&lab, &chat, 2)[1]), &["*Suspended*", HOSTILE]);
    request(&lab, &scene, "suspend", "false");
    set_wave(&lab, &scene, 1, "approval", "Automatic");
    let second = scene.commit_broken(2, &[&top]);
    scene.notify_all();
    wait_given(&lab, &scene, &top, 2);
    set_wave(&lab, &scene, 1, "timeout", "1s");
    let rolled_back = read_slack_message(&wait_requests(&lab, &chat, 3)[2]);
    assert_says(
        &rolled_back,
        &["*Rolled back*", "Cause: TimedOut", "Wave: w1", &second[..7], &top, "kubectl wavegate history"],
    );
    lab.wait("the pipeline to hear of it", || types(&ci).len() >= 4);
    assert_eq!(types(&ci), ["ApprovalNeeded", "RolloutFinished", "Stalled", "RolledBack"]);

    [&ci, &stuck, &moved].iter().flat_map(|it| it.requests()).for_each(|it| assert_is_cloudevent(&it));
    assert!(elsewhere.requests().is_empty(), "a redirect was followed, or a closed receiver was used");
    public += &(leader.log() + &standby.log() + &json!(lab.events(&gate)).to_string());
    public += &lab.kubectl(&["get", "wavegates,waverollouts", "--output=json"]).ok();
    for part in all.iter().map(|(_, it)| it.origin.trim_start_matches("http://")).chain([SECRET]) {
        assert_eq!(public.lines().find(|line| line.contains(part)), None);
    }
}

#[test]
fn a_mistake_in_notify_or_in_the_flags_is_refused_and_named() {
    let lab = lab::shared();
    for (notify, named) in [
        (json!([{"receiver": "chat", "reasons": ["Finished"]}]), "RolloutFinished"),
        (json!([{"receiver": "chat", "reasons": ["Held"]}]), "Unsupported value"),
        (json!([{"receiver": "https://chat.example.com"}]), "receiver"),
        (json!([{"receiver": "chat"}, {"receiver": "chat"}]), "only once"),
    ] {
        let gate = lab::gate(&lab.name("gate"), json!({"notify": notify}));
        assert_says(&lab.api().call("POST", &GATE.within("argocd"), &gate).unwrap_err().message, &[named]);
    }
    for (flags, named) in [
        (&["--receiver=chat=teams"][..], "slack and cloudevents"),
        (&["--receiver=chat=slack"], "give --receiver-url-file chat=FILE"),
        (&["--receiver-url-file=chat=url"], "give --receiver chat=FORMAT exactly once"),
        (&["--receiver=chat=slack", "--receiver-url-file=chat=http://127.0.0.1/T0ken"], "not the URL itself"),
    ] {
        let refusal = lab.wavegate(&["run"]).args(flags).fails();
        assert!(refusal.contains(named) && !refusal.contains(SECRET), "{refusal}");
    }
}

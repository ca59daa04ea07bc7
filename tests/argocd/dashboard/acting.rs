//! Following a rollout and steering it from the page, judged by what then reaches the workloads.

use serde_json::json;

use super::screenshots::keep;
use crate::cli_reading::assert_has;
use crate::lab::{self, ENTER, Json, Pods};

#[test]
fn a_page_follows_a_rollout_and_approves_only_what_it_has_shown() {
    let lab = lab::shared();
    let mut scene = lab.named_scene("shop", &[("data", &["db-eu", "db-us"]), ("edge", &["gateway"])]).installed();
    scene.gate["spec"]["waves"][0]["soak"] = "2s".into();
    scene.gate["spec"]["waves"][1]["approval"] = "Manual".into();
    lab.apply(&scene.gate);
    scene.wait(1);
    let (gate, db, gateway) = (scene.gate.name(), scene.names()[0], scene.names()[2]);
    let (dashboard, browser) = (lab.dashboard(lab.wavegate(&["dashboard", gate])), lab.browser());
    browser.open(&dashboard.url);
    browser.wait_text("h1", "Ready");
    assert_eq!(browser.texts(".root, .on-path"), [""; 0]);
    browser.script("window.isSamePage = true");

    lab.pods(db, Pods::Held);
    scene.commit(2);
    scene.notify_all();
    browser.wait_text(".node.root", "wave data, Syncing · 1/2");
    browser.wait_text(".node.root .line.moving", &format!("{db}, Progressing"));
    browser.wait_text(".node.on-path.waiting", &format!("{gateway}, AwaitingTurn"));
    keep(&browser, "rolling-out");
    lab.pods(db, Pods::Normal);
    browser.wait_text(".node.root", "wave edge, AwaitingApproval");
    browser.wait_text(".node.healthy", "wave data, Healthy · 2/2");
    assert_eq!(browser.script("return window.isSamePage"), true, "it has moved without a reload");
    keep(&browser, "awaiting-approval");

    browser.click("main > .heading .button", "Approve edge");
    let reviewed = browser.wait_text("#outcome", "waits to sync these changes");
    let third = scene.commit(3);
    scene.notify_all();
    lab.wait_object(&scene.gate_path(), "the approval to be for the newer commit", |it| {
        it.wave("edge")["phase"] == "AwaitingApproval" && it.wave("edge").text("/approval/targets/0/revision") == third
    });
    assert_eq!(browser.texts("#outcome"), [reviewed], "a review stands still");
    browser.click("form button", "Approve");
    browser.wait_text("#outcome .notice", "no longer those of that token");
    assert!(lab.get(&scene.gate_path())["metadata"]["annotations"]["wavegate.io/approve"].is_null());

    browser.reload();
    assert_has(&browser.wait_text("#outcome", "waits to sync"), &[&format!("argocd/{gateway} {third}")]);
    keep(&browser, "review");
    assert!(!scene.judge.is_ready(gateway, 2), "a review approves nothing");
    lab.pods(gateway, Pods::Held);
    browser.click("form button", "Approve");
    browser.wait_text("#outcome", "Approved by admin.");
    lab.pods(gateway, Pods::Normal);
    scene.wait(3);
    browser.click(".button", "Back to the gate");
    browser.wait_text("h1", "Ready");

    browser.click(".tabs a", "History");
    let rollout = browser.wait_text(".rollout", "admin approved edge");
    assert_has(&rollout, &[&third[..7], "data Healthy after", "edge"]);
    browser.wait_text(".rollout .timeline .sign", "admin approved edge");
    keep(&browser, "history");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn a_rollback_is_on_the_timeline_and_suspend_retry_and_resume_bring_the_commit_back() {
    let lab = lab::shared();
    let mut scene = lab.named_scene("shop", &[("data", &["db"]), ("serving", &["api"])]);
    scene.gate["spec"]["onFailure"] = "Rollback".into();
    let mut scene = scene.installed();
    let (gate, db, api) = (scene.gate.name().to_owned(), lab.name("db"), lab.name("api"));
    let (dashboard, browser) = (lab.dashboard(lab.wavegate(&["dashboard"])), lab.browser());
    browser.open(&dashboard.at(&format!("/gates/argocd/{gate}/history")));

    lab.pods(&api, Pods::Held);
    scene.commit(2);
    scene.notify_all();
    lab.wait("the upper wave to get the commit", || scene.judge.changed_to(2).contains(&api));
    scene.gate["spec"]["waves"][1]["timeout"] = "1s".into();
    lab.apply(&scene.gate);
    browser.wait_text(".rollout", "rolled back:");
    lab.pods(&api, Pods::Normal);
    assert_has(&browser.wait_text(".rollout", "RolledBack"), &["serving rolled back:", "✕ not Healthy rollback took"]);
    browser.click(".rollout h2 a", "Rollout");
    browser.wait_text("td", "Returned");
    keep(&browser, "rollback");
    scene.gate["spec"]["waves"][1]["timeout"] = "10m".into();
    lab.apply(&scene.gate);

    let reason = "<img src=x onerror=\"document.title='run'\"></p><script>1</script> &amp;";
    browser.click(".tabs a", "Now");
    browser.click(".button", "Suspend");
    browser.wait_text("#outcome", &format!("Would suspend in argocd/{gate}: the whole gate, by admin"));
    browser.click("input[name=reason]", "");
    keep(&browser, "suspend");
    browser.press(&format!("{reason}{ENTER}"));
    browser.wait_text("#outcome", &format!("Suspended in argocd/{gate}: the whole gate, by admin: {reason}"));
    let suspensions = lab.get(&scene.gate_path()).text("/metadata/annotations/wavegate.io~1suspend").to_owned();
    assert_eq!(suspensions, json!([{"by": "admin", "reason": reason}]).to_string());
    browser.click(".button", "Back to the gate");
    browser.wait_text(".facts", reason);
    browser.wait_text(".node.root", "wave serving");
    assert_eq!(browser.texts("main > .heading .button"), ["Resume…", "Retry…"]);
    assert_eq!(browser.texts("main img, main script"), [""; 0]);
    keep(&browser, "rolled-back");

    let running =
        || scene.judge.steps().into_iter().rfind(|step| step.is_change() && step.namespace == db).unwrap().version;
    browser.open(&format!("{}/gates/argocd/{gate}/retry", dashboard.origin));
    browser.wait_text("#outcome", "rolls out again what was rolled back when the wave serving failed");
    browser.click("form button", "Retry");
    browser.wait_text("#outcome", "Accepted, but the gate is suspended");
    assert_eq!(running(), 1);
    browser.click(".button", "Back to the gate");
    browser.click(".button", "Resume");
    browser.wait_text("#outcome", "Would resume");
    browser.click("form button", "Resume");
    browser.wait_text("#outcome", "Resumed in");
    lab.wait("the commit to go out again", || running() == 2);
    browser.open(&format!("{}/gates/argocd/{gate}/history", dashboard.origin));
    browser.wait_text(".rollout", "admin retried");
    assert_eq!(browser.errors(), [""; 0]);
}

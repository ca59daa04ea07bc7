//! What the page says when there is nothing to show, or nothing to trust.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::screenshots::keep;
use crate::lab::{self, Component};

/// Holds the API server still, as a network that drops everything would, until it is dropped.
struct Frozen(Pid);

impl Frozen {
    fn new(pid: u32) -> Self {
        let pid = Pid::from_raw(pid.cast_signed()).unwrap();
        kill_process(pid, Signal::STOP).unwrap();
        Self(pid)
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::CONT);
    }
}

#[test]
fn the_page_tells_of_no_gates_no_controller_and_a_lost_connection_and_goes_on_by_itself() {
    let lab = lab::exclusive();
    lab.configure_argocd(json!({"url": "https://cd.example.com"}));
    let (dashboard, browser) = (lab.dashboard(lab.wavegate(&["dashboard"])), lab.browser());
    let add_gate = |name: &str| {
        lab.apply(&lab::gate(&lab.name(name), json!({})));
        browser.wait_text(".gates .name", &lab.name(name));
    };
    browser.open(&dashboard.url);
    browser.wait_text(".empty", "No gates");
    keep(&browser, "no-gates");
    browser.script("window.isSamePage = true");
    add_gate("first");
    browser.wait_gone(".notices .notice, .empty");

    let frozen = Frozen::new(lab.pid(Component::ApiServer));
    browser.wait_text(".notices", "No connection: the cluster at");
    drop(frozen);
    browser.wait_gone("main.stale");

    lab.stop_controllers();
    browser.wait_text(".notices", "No controller");
    browser.wait_text(".gates .badge", "(stale)");
    keep(&browser, "no-controller");

    lab.stop(Component::ApiServer);
    browser.wait_text(".notices", "No connection: cannot reach the cluster");
    browser.wait_text("main.stale", &lab.name("first"));
    keep(&browser, "no-connection");
    lab.start(Component::ApiServer);
    lab.start_controller("main");
    browser.wait_gone(".notices .notice");
    add_gate("second");
    assert_eq!(browser.script("return window.isSamePage"), true);

    let name = lab.name("app");
    browser.open(&format!("{}/applications/argocd/{name}", dashboard.origin));
    browser.wait_text("main", &format!("there is no Application {name}"));
    let source = lab.repo().source("app");
    lab.apply(&lab::member_of("nowhere", lab::application(&name, source, "default")));
    browser.wait_text(".chain .root", "there is no gate argocd/nowhere");
    let link = browser.script("return document.querySelector('a[target=_blank]').href");
    assert_eq!(link, format!("https://cd.example.com/applications/argocd/{name}"));

    dashboard.process.kill();
    browser.wait_text("#trouble", "command does not answer");
    keep(&browser, "no-command");
}

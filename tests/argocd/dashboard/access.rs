//! Who may use the dashboard, and for what.

use std::fs;

use serde_json::json;

use super::screenshots::keep;
use crate::cli_reading::assert_has;
use crate::lab::{self, GATE, Lab};

fn is_suspended(lab: &Lab, gate: &str) -> bool {
    !lab.get(&GATE.at("argocd", gate))["metadata"]["annotations"]["wavegate.io/suspend"].is_null()
}

#[test]
fn only_its_own_pages_with_the_token_read_or_act() {
    let lab = lab::shared();
    let gate = lab.name("gate");
    lab.apply(&lab::gate(&gate, json!({})));
    let dashboard = lab.dashboard(lab.wavegate(&["dashboard"]));
    let port: u16 = dashboard.origin.strip_prefix("http://127.0.0.1:").unwrap().parse().unwrap();
    let sockets = fs::read_to_string("/proc/net/tcp").unwrap();
    assert!(sockets.contains(&format!(" 0100007F:{port:04X} 00000000:0000 0A ")), "it listens on 127.0.0.1 alone");

    let (bearer, elsewhere) = (format!("Bearer {}", dashboard.token), format!("attacker.example.com:{port}"));
    let (token, origin) = (("Authorization", &*bearer), ("Origin", &*dashboard.origin));
    let form = ("Content-Type", "application/x-www-form-urlencoded");
    let (page, suspend) = (format!("/view/gates/argocd/{gate}"), format!("/view/gates/argocd/{gate}/suspend"));
    let (other_port, its_origin) = (format!("http://127.0.0.1:{}", port - 1), format!("http://{elsewhere}"));
    let refused: [(&[(&str, &str)], u16); 8] = [
        (&[origin], 401),
        (&[origin, ("Authorization", "Bearer ")], 401),
        (&[origin, ("Authorization", &bearer[..bearer.len() - 1])], 401),
        (&[token, ("Origin", "https://example.com")], 403),
        (&[token, ("Origin", "null")], 403),
        (&[token, ("Origin", &other_port)], 403),
        (&[token, ("Host", &elsewhere)], 403),
        (&[token, ("Host", &elsewhere), ("Origin", &its_origin)], 403),
    ];
    for (headers, status) in refused {
        for (method, path) in [("GET", "/view/"), ("GET", &page), ("GET", &suspend), ("POST", &suspend)] {
            let answer = dashboard.request(method, path, &[headers, &[form]].concat(), "");
            assert_eq!(answer.status, status, "{method} {path} {headers:?}");
            assert!(!answer.body.contains(&gate));
        }
    }
    assert_eq!(dashboard.request("POST", &suspend, &[token, form], "").status, 403, "an action names its origin");
    let empty = dashboard.request("GET", &format!("/gates/argocd/{gate}"), &[], "");
    assert!(empty.status == 200 && !empty.body.contains(&gate) && !empty.body.contains(&dashboard.token));
    let policy = empty.headers["content-security-policy"].to_str().unwrap();
    assert_has(policy, &["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"]);
    assert_has(&dashboard.request("GET", &suspend, &[token], "").body, &["Would suspend"]);
    assert!(!is_suspended(&lab, &gate));

    let post = |path: &str, body: &str| dashboard.request("POST", path, &[token, origin, form], body).body;
    assert_has(&post(&format!("{page}/approve"), "wave=0"), &["needs the token of the changes"]);
    assert_has(&post("/view/gates/argocd/..%2Fx/retry", ""), &["is no name"]);
    assert_has(&post(&suspend, "app=typo"), &["has no member typo"]);

    let reader = lab.dashboard(lab.wavegate(&["dashboard", "--read-only"]));
    assert_ne!(reader.token, dashboard.token);
    let bearer = format!("Bearer {}", reader.token);
    let headers = [("Authorization", &*bearer), ("Origin", &reader.origin), form];
    let answer = reader.request("POST", &suspend, &headers, "");
    assert!(answer.status == 403 && answer.body.contains("--read-only"), "{answer:?}");
    let shown = reader.request("GET", &page, &headers, "").body;
    assert!(shown.contains(&gate) && !shown.contains("/suspend"), "{shown}");
    assert!(dashboard.request("GET", &page, &[token], "").body.contains("/suspend"));
    assert!(!is_suspended(&lab, &gate));
    assert_has(&post(&suspend, ""), &["Suspended in"]);
    assert!(is_suspended(&lab, &gate));

    assert_has(
        &lab.wavegate(&["dashboard", &format!("--port={port}")]).fails(),
        &["cannot listen on", "another --port"],
    );
    assert_has(&lab.wavegate(&["dashboard", &format!("{gate}s")]).fails(), &[&format!("did you mean {gate}?")]);
    assert_has(&lab.wavegate(&["dashboard", "--argocd-url=javascript:1"]).fails(), &["an http or https URL"]);
}

#[test]
fn a_missing_token_and_a_refusal_by_rbac_are_shown_in_words() {
    let lab = lab::shared();
    let (gate, viewer) = (lab.name("gate"), lab.name("viewer"));
    lab.apply(&lab::gate(&gate, json!({})));
    let rules = |verbs| json!([{"apiGroups": ["wavegate.io"], "resources": ["wavegates"], "verbs": verbs}]);
    let kubeconfig = lab.user(&viewer, "argocd", rules(json!(["get", "list", "watch", "patch"])));
    let (dashboard, browser) =
        (lab.dashboard(lab.wavegate(&["dashboard", &gate]).kubeconfig(&kubeconfig)), lab.browser());
    browser.open(dashboard.url.split('#').next().unwrap());
    browser.wait_text("#trouble", "needs the dashboard's token");
    assert_eq!(browser.texts("#page"), [""]);

    browser.open(&dashboard.url);
    browser.wait_text(".notices", "you may not list Applications");
    browser.wait_gone("#trouble:not([hidden])");
    browser.click(".tabs a", "History");
    browser.wait_text("main", "you may not list WaveRollouts in argocd");
    browser.click(".tabs a", "Now");
    browser.click(".button", "Suspend");
    browser.wait_text("form", "Suspend");

    lab.user(&viewer, "argocd", rules(json!(["get", "list", "watch"])));
    let may_patch =
        || lab.kubectl(&["auth", "can-i", "patch", "wavegates"]).kubeconfig(&kubeconfig).output().status.success();
    lab.wait("the right to go", || !may_patch());
    let refusal = format!("User \"{viewer}\" cannot patch resource \"wavegates\"");
    browser.click("form button", "Suspend");
    assert_has(&browser.wait_text("#outcome .notice", "It did not succeed"), &[&refusal, "ask for the role"]);
    browser.reload();
    assert_has(&browser.wait_text("#outcome .notice", "This cannot be done"), &[&refusal]);
    assert_eq!(browser.texts("form"), [""; 0]);
    keep(&browser, "refused");
    assert!(!is_suspended(&lab, &gate));
}

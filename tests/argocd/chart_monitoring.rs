//! What a platform team sees: metrics, probes, logs, and the gate in Argo CD.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::check_jobs::{smoke, smoke_tests};
use crate::lab::{self, Controller, Json, Lab, Owner, Pods, Scene, app};
use crate::promtool::test_rules;
use crate::render::{everything, only, read, render};

/// Each series of a scrape, with its value.
fn scrape(controller: &Controller) -> Vec<(String, f64)> {
    let (status, body) = controller.get("/metrics");
    assert_eq!(status, 200);
    let samples = body.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '));
    samples.map(|(series, value)| (series.to_owned(), value.parse().expect("a number"))).collect()
}

/// The sum of the series that contain all of `parts`.
fn sum(controller: &Controller, parts: &[&str]) -> f64 {
    let matching = scrape(controller).into_iter().filter(|(series, _)| parts.iter().all(|part| series.contains(part)));
    matching.map(|(_, value)| value).sum()
}

/// Every `wavegate_...` selector in a query.
fn selectors(query: &str) -> Vec<&str> {
    let selector = |(start, _)| {
        let rest: &str = &query[start..];
        let name = rest.find(|letter: char| !letter.is_ascii_lowercase() && letter != '_').unwrap_or(rest.len());
        &rest[..if rest[name..].starts_with('{') { rest.find('}').expect("a closing brace") + 1 } else { name }]
    };
    query.match_indices("wavegate_").map(selector).collect()
}

/// Has promtool run the dashboard's queries and the alerts' selectors on a real scrape. Each must find something.
fn assert_the_dashboard_and_alerts_fit(scraped: &[(String, f64)]) {
    let objects = render(&everything());
    let dashboard: Value = serde_json::from_str(only(&objects, "ConfigMap").text("/data/wavegate.json")).unwrap();
    let rules = &only(&objects, "PrometheusRule")["spec"];

    let mut queries = Vec::new();
    for target in dashboard.items("/panels").iter().flat_map(|panel| panel.items("/targets")) {
        // `unless on (label) vector(1)` drops the series that lack a label which the legend shows.
        let labels = target.text("/legendFormat").split("{{").filter_map(|part| Some(part.split_once("}}")?.0));
        let query = |query, label| format!("({query}) unless on ({label}) vector(1)");
        queries.push(labels.fold(target.text("/expr").to_owned(), query));
    }
    let variables = dashboard.items("/templating/list").iter().map(|variable| variable.text("/query"));
    let alerts = rules.items("/groups/0/rules").iter().map(|rule| rule.text("/expr"));
    queries.extend(variables.chain(alerts).flat_map(selectors).map(String::from));
    assert!(queries.len() > 20, "{queries:?}");

    let finds = |query: &String| {
        let query = query.replace("$namespace", "argocd").replace("$gate", ".+");
        json!({"expr": format!("count({query}) > bool 0"), "eval_time": "2m", "exp_samples": [{"labels": "{}", "value": 1}]})
    };
    let input = scraped.iter().map(|(series, value)| json!({"series": series, "values": format!("{value}+0x2")}));
    let test = json!({
        "interval": "1m",
        "input_series": input.collect::<Vec<_>>(),
        "promql_expr_test": queries.iter().map(finds).collect::<Vec<_>>(),
    });
    test_rules(rules, &json!([test]));
}

fn assert_the_docs_list_exactly(metrics: &str) {
    let family = |line: &str| Some(line.strip_prefix("# TYPE ")?.split(' ').next()?.to_owned());
    let exported: BTreeSet<_> = metrics.lines().filter_map(family).collect();
    let row = |line: &str| Some(line.strip_prefix("| `")?.split('`').next()?.trim_end_matches("_total").to_owned());
    let page = read("docs/monitoring.md");
    assert_eq!(exported, page.lines().filter_map(row).filter(|name| name.starts_with("wavegate_")).collect());
}

fn sync_by_hand(lab: &Lab, scene: &Scene, name: &str, version: u32) {
    let operation = json!({"initiatedBy": {"username": "on-call"}, "sync": {"revision": scene.repo.head()}});
    lab.patch(&app(name), &json!({"operation": operation}));
    lab.wait("the manual sync", || scene.judge.is_ready(name, version));
}

#[test]
fn metrics_probes_and_logs_follow_a_rollout() {
    let lab = lab::exclusive();
    let leader = lab.controller();
    lab.wait("a leader", || sum(&leader, &["wavegate_leader"]) == 1.0);
    let standby = lab.start_controller("standby");
    let mut scene = lab.scene(2, 1);
    // Only a gate with a receiver and a check has the series about those.
    scene.gate["spec"]["waves"][1]["checks"] = smoke(&smoke_tests(&lab).0);
    scene.gate["spec"]["notify"] = json!([{"receiver": "absent"}]);
    let scene = scene.installed();
    let (gate, lower, upper) = (scene.gate.name(), scene.wave(0)[0], scene.wave(1)[0]);
    let reaches =
        |parts: &[&str], value: f64| lab.wait(&format!("{parts:?} = {value}"), || sum(&leader, parts) == value);
    reaches(&["wavegate_syncs_started_total", gate], 2.0);
    reaches(&["wavegate_rollout_duration_seconds_count"], 1.0);
    reaches(&["wavegate_wave_duration_seconds_count"], 2.0);
    reaches(&["wavegate_handover_seconds_count"], 1.0);
    let decision = |line: &Value| {
        line["wave"] == "w1" && line.text("/gate").ends_with(gate) && line.text("/application").ends_with(upper)
    };
    assert!(leader.log_lines().iter().any(decision), "no line tells of the sync:\n{}", leader.log());

    assert_eq!((standby.get("/readyz").0, standby.get("/healthz").0), (200, 200));
    assert!(scrape(&standby).contains(&("wavegate_leader".into(), 0.0)));
    assert!(!standby.get("/metrics").1.contains(gate), "the standby repeats the leader's series");

    lab.pods(lower, Pods::Held);
    scene.commit(2);
    scene.notify_top();
    reaches(&["wavegate_wave_phase", gate, r#"wave="w0""#, "Syncing"], 1.0);
    reaches(&["wavegate_gate_phase", gate, "Progressing"], 1.0);
    lab.wait("the time blocked to grow", || sum(&leader, &["wavegate_gate_blocked_seconds", gate]) >= 1.0);
    sync_by_hand(&lab, &scene, upper, 2);
    reaches(&["wavegate_bypasses_total", gate, "manual"], 1.0);
    assert_the_dashboard_and_alerts_fit(&scrape(&leader));
    assert_the_docs_list_exactly(&leader.get("/metrics").1);

    lab.pods(lower, Pods::Normal);
    scene.wait(2);
    reaches(&["wavegate_gate_phase", gate, "Ready"], 1.0);
    reaches(&["wavegate_gate_blocked_seconds", gate], 0.0);
    reaches(&["wavegate_rollout_duration_seconds_count"], 2.0);

    // At rest means also while Argo CD compares and the Lease is renewed.
    scene.names().into_iter().for_each(|name| drop(lab.refresh(name)));
    let logs = || leader.log() + &standby.log();
    let at_rest = logs();
    scene.notify_all();
    lab.stays(4, "nothing is logged at rest", || logs() == at_rest);

    lab.delete(&scene.gate_path());
    lab.wait("the deleted gate's series to go", || !leader.get("/metrics").1.contains(gate));
    reaches(&["wavegate_orphans"], 2.0);
}

#[test]
fn argo_cd_shows_the_gate_and_its_parent_does_not_deadlock() {
    let lab = lab::exclusive();
    let child_health = r#"return {status = ((obj.status or {}).health or {}).status or "Progressing"}"#;
    lab.configure_argocd(json!({
        "resource.customizations.health.wavegate.io_WaveGate": read("charts/wavegate/files/health.lua"),
        "resource.customizations.health.argoproj.io_Application": child_health,
    }));
    let mut scene = lab.scene(2, 1);
    scene.owner = Owner::Parent;
    // The hardest place: the parent creates no member until it finds the gate Healthy.
    scene.gate["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"] = "-1".into();
    scene.repo.write("apps/gate.json", &scene.gate);
    let applications = lab.record(&lab::APPLICATION.within("argocd"));
    scene.create();
    scene.wait(1);
    scene.judge.assert_in_order();

    // A self-heal of one child may replace the parent's first sync at once.
    let shown = lab.wait_some("the parent's full sync", || {
        applications.changes().iter().find_map(|change| {
            let state = Some(&change.object["status"]["operationState"]).filter(|it| it["phase"] == "Succeeded")?;
            let gate = state.items("/syncResult/resources").iter().find(|result| result["kind"] == "WaveGate")?;
            Some(gate.text("/message").to_owned())
        })
    });
    assert!(["Waiting for the WaveGate", "Progressing: "].iter().any(|ours| shown.starts_with(ours)), "{shown}");

    let parent = app(&scene.owner_name());
    let parent_is = |health: &str| lab.wait_object(&parent, health, |app| app["status"]["health"]["status"] == health);
    lab.annotate(&scene.gate_path(), "wavegate.io/report-health", "true");
    lab.annotate(&scene.gate_path(), "wavegate.io/suspend", "incident");
    parent_is("Suspended");
    lab.annotate(&scene.gate_path(), "wavegate.io/suspend", "false");
    parent_is("Healthy");
}

//! The alert rules, evaluated by promtool.

use serde_json::{Value, json};

use crate::lab::Json;
use crate::promtool::test_rules;
use crate::render::{everything, only, read, render};

const RUNBOOK: &str = "https://docs.example.com/runbook";

fn series(metric: &str, gate: &str, labels: &str, values: &str) -> Value {
    json!({"series": format!(r#"wavegate_{metric}{{gate_namespace="argocd",gate="{gate}",{labels}}}"#), "values": values})
}

/// Requires that the alert is silent at one minute, and at the other fires as `fired` and no more.
fn check(name: &str, input: &[Value], [silent, firing]: [u32; 2], fired: &Value) {
    let values = json!({"alerts": {"enabled": true, "blockedSeconds": 600, "runbookUrl": RUNBOOK}});
    let at = |minute, alerts| json!({"eval_time": format!("{minute}m"), "alertname": name, "exp_alerts": alerts});
    let cases = [at(silent, json!([])), at(firing, json!([fired]))];
    let tests = json!([{"interval": "1m", "input_series": input, "alert_rule_test": cases}]);
    test_rules(&only(&render(&values), "PrometheusRule")["spec"], &tests);
}

fn about_shop(summary: &str, description: &str, anchor: &str) -> Value {
    json!({
        "exp_labels": {"severity": "warning", "gate_namespace": "argocd", "gate": "shop"},
        "exp_annotations": {
            "summary": format!("Gate argocd/shop {summary}"),
            "description": format!("{description} See `kubectl wavegate status shop -n argocd`."),
            "runbook_url": format!("{RUNBOOK}#{anchor}"),
        },
    })
}

#[test]
fn a_stall_fires_across_a_change_of_leader() {
    let input = [
        series("gate_condition", "shop", r#"condition="Stalled",pod="a""#, "1 1 1 stale"),
        series("gate_condition", "shop", r#"condition="Stalled",pod="b""#, "_ _ _ 1 1 1"),
        series("gate_condition", "brief", r#"condition="Stalled""#, "1 1 0 0 1 1"),
        series("gate_condition", "brief", r#"condition="Ready""#, "1+0x5"),
    ];
    let fired =
        about_shop("is stalled", "What depends on the cause will not move until someone acts.", "a-gate-is-stalled");
    check("WaveGateStalled", &input, [4, 5], &fired);
}

#[test]
fn a_long_block_fires_unless_the_gate_is_suspended_or_stalled() {
    let mut input = vec![series("gate_phase", "shop", r#"phase="Suspended""#, "0+0x11")];
    for (gate, phase) in [("shop", "Progressing"), ("paused", "Suspended"), ("stuck", "Stalled")] {
        input.push(series("gate_blocked_seconds", gate, "", "0+60x11"));
        input.push(series("gate_phase", gate, &format!(r#"phase="{phase}""#), "1+0x11"));
    }
    let fired = about_shop("is blocked too long", "It has waited 11m 0s.", "a-gate-is-blocked-too-long");
    check("WaveGateBlockedTooLong", &input, [10, 11], &fired);
}

#[test]
fn members_that_stay_behind_fire_though_their_gate_is_ready() {
    let input = [
        series("gate_tolerated_members", "shop", "", "2+0x60"),
        series("gate_tolerated_members", "brief", "", "1+0x30 0+0x30"),
    ];
    let fired = about_shop(
        "goes on without some members",
        "Under maxFailures it has left 2 behind.",
        "a-gate-is-ready-with-failurestolerated",
    );
    check("WaveGateFailuresTolerated", &input, [59, 60], &fired);
}

#[test]
fn an_order_that_is_not_enforced_fires() {
    let input = [
        series("gate_condition", "shop", r#"condition="Enforced""#, "0+0x15"),
        series("gate_condition", "fine", r#"condition="Enforced""#, "1+0x15"),
        series("gate_condition", "fine", r#"condition="Stalled""#, "0+0x15"),
    ];
    let fired = about_shop(
        "does not enforce its order",
        "Its Applications can sync out of order.",
        "the-order-is-not-enforced",
    );
    check("WaveGateNotEnforced", &input, [14, 15], &fired);
}

#[test]
fn a_receiver_that_keeps_failing_fires() {
    let input = [
        series("receiver_failing", "shop", r#"receiver="chat""#, "1+0x15"),
        series("receiver_failing", "shop", r#"receiver="brief""#, "1+0x7 0+0x7"),
    ];
    let mut fired =
        about_shop("cannot notify chat", "Nobody there hears of approvals or rollbacks.", "a-gate-has-a-warning");
    fired["exp_labels"]["receiver"] = "chat".into();
    check("WaveGateReceiverFailing", &input, [14, 15], &fired);
}

#[test]
fn no_leader_fires_with_only_standbys_and_with_no_pods() {
    let fired = json!({
        "exp_labels": {"severity": "critical"},
        "exp_annotations": {
            "summary": "No WaveGate controller leads",
            "description": "Every member of every gate is held, or the controller is not being scraped.",
            "runbook_url": format!("{RUNBOOK}#there-is-no-leader"),
        },
    });
    let pod = |name, values| json!({"series": format!(r#"wavegate_leader{{pod="{name}"}}"#), "values": values});
    check("WaveGateNoLeader", &[pod("a", "1+0x5 0+0x9"), pod("b", "0+0x15")], [10, 11], &fired);
    check("WaveGateNoLeader", &[pod("a", "1+0x5 stale")], [10, 11], &fired);
}

#[test]
fn each_alert_links_to_a_section_of_the_runbook() {
    let objects = render(&everything());
    let rules = only(&objects, "PrometheusRule").items("/spec/groups/0/rules");
    assert_eq!(rules.len(), 6);
    for rule in rules {
        let (page, anchor) = rule.text("/annotations/runbook_url").split_once('#').expect("a link with an anchor");
        let names_it = |line: &str| {
            line.starts_with('#') && line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-") == anchor
        };
        assert!(read(page).lines().any(names_it), "{page} has no section {anchor}");
        assert!(read("docs/monitoring.md").contains(rule.text("/alert")), "{} is not documented", rule["alert"]);
    }
}

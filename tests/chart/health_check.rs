//! The Lua health check, in Argo CD's own interpreter.

use std::fs;

use serde_json::{Value, json};

use crate::lab::{CONFIG_MAP, Run, argocd_version, gate, tool};
use crate::render::read;

fn judge(gate: &Value) -> String {
    let folder = tempfile::tempdir().unwrap();
    let data = json!({"resource.customizations.health.wavegate.io_WaveGate": read("charts/wavegate/files/health.lua")});
    let settings = CONFIG_MAP.object("argocd", "argocd-cm", json!({"data": data}));
    fs::write(folder.path().join("settings.json"), settings.to_string()).unwrap();
    fs::write(folder.path().join("gate.json"), gate.to_string()).unwrap();
    Run::new(tool("argocd-cli", &argocd_version()).join("argocd"))
        .args(&["admin", "settings", "resource-overrides", "health", "gate.json", "--argocd-cm-path=settings.json"])
        .dir(folder.path())
        .env("HOME", folder.path())
        .kubeconfig(&folder.path().join("none"))
        .ok()
}

fn status(ready: &str, reason: &str, phase: &str, other: Option<(&str, &str)>) -> Value {
    let mut conditions = vec![json!({"type": "Ready", "status": ready, "reason": reason, "message": "why"})];
    conditions.extend(other.map(|(kind, status)| json!({"type": kind, "status": status, "message": "cause"})));
    json!({"observedGeneration": 2, "conditions": conditions, "waves": [{"name": "db", "phase": phase}]})
}

fn gate_with(status: Value) -> Value {
    let mut gate = gate("shop", json!({}));
    gate["metadata"]["generation"] = 2.into();
    gate["status"] = status;
    gate
}

#[test]
fn a_gate_that_asks_for_it_reports_its_state_as_health() {
    let mut stale = status("True", "Healthy", "Healthy", None);
    stale["observedGeneration"] = 1.into();
    let mut branched = status("False", "Waiting", "Failed", Some(("Stalled", "True")));
    branched["laterRollouts"] = json!([{"token": "b2"}]);
    for (status, health, message) in [
        (branched, "Degraded", "Stalled: cause (2 rollouts are unfinished)"),
        (status("True", "FailuresTolerated", "Healthy", None), "Healthy", "Ready, with failures tolerated: why"),
        (Value::Null, "Progressing", "Waiting for the WaveGate controller"),
        (stale, "Progressing", "Waiting for the WaveGate controller"),
        (status("True", "Healthy", "Healthy", Some(("Stalled", "False"))), "Healthy", "Ready: why"),
        (
            status("True", "Healthy", "Healthy", Some(("Enforced", "False"))),
            "Healthy",
            "Ready: why (not enforced: cause)",
        ),
        (status("False", "Waiting", "Syncing", None), "Progressing", "Progressing: why"),
        (status("False", "Waiting", "AwaitingApproval", None), "Suspended", "Awaiting approval: why"),
        (status("False", "Suspended", "Waiting", None), "Suspended", "Suspended: why"),
        (status("False", "Waiting", "Failed", None), "Degraded", "Failed: why"),
        (status("False", "Waiting", "Waiting", Some(("Stalled", "True"))), "Degraded", "Stalled: cause"),
    ] {
        let mut gate = gate_with(status);
        gate["metadata"]["annotations"]["wavegate.io/report-health"] = "true".into();
        assert_eq!(judge(&gate), format!("STATUS: {health}\nMESSAGE: {message}\n"));
    }
}

#[test]
fn any_other_gate_never_holds_or_fails_its_parents_sync() {
    let stalled = gate_with(status("False", "Waiting", "Waiting", Some(("Stalled", "True"))));
    assert_eq!(judge(&stalled), "STATUS: Healthy\nMESSAGE: Stalled: cause\n");
    assert_eq!(judge(&gate_with(Value::Null)), "STATUS: Healthy\nMESSAGE: Waiting for the WaveGate controller\n");
}

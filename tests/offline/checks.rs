//! `gate-check`, and checks under the other rules.

use serde_json::{Value, json};

use crate::support::*;

fn checked(field: &str, list: Value) -> Value {
    named_gate(
        "shop",
        json!([{"name": "a", "applications": ["db"]}, {"name": "b", "syncWave": 0, "optional": true, field: list}]),
    )
}

#[test]
fn a_cron_job_has_to_exist_and_to_consent() {
    let with = |job: Value, labels: Value, suspend: bool| {
        let cron_job =
            object("batch/v1", "CronJob", "smoke").set("metadata/labels", labels).set("spec/suspend", suspend);
        let gate = checked("checks", json!([{"name": "smoke", "job": job}]));
        Repo::of(&[gate, app("db").member()]).with("db/smoke.yaml", &[cron_job])
    };
    let (near, far) = (|| json!({"cronJob": "smoke"}), || json!({"cronJob": "smoke", "namespace": "db"}));
    let consent = || json!({"wavegate.io/check": "true"});
    with(near(), consent(), true).expect("gate-check", &[]);
    assert!(with(near(), json!({}), true).expect("gate-check", &["error"]).contains("wavegate.io/check"));
    assert!(with(far(), consent(), true).expect("gate-check", &["error"]).contains("wavegate.io/visible"));
    assert!(with(near(), consent(), false).expect("gate-check", &["note"]).contains("suspend: true"));
    let absent = with(json!({"cronJob": "smok"}), consent(), true).expect("gate-check", &["warning"]);
    assert!(absent.contains("no CronJob argocd/smok"), "{absent}");
}

#[test]
fn an_expression_has_to_compile() {
    let with = |expression: &str| {
        let required = json!([{"apiVersion": "v1", "kind": "Service", "name": "edge", "expression": expression}]);
        Repo::of(&[checked("requires", required), app("db").member()])
    };
    with("has(self.status.loadBalancer.ingress)").expect("gate-check", &[]);
    assert!(with("self.status >").expect("gate-check", &["error"]).contains("does not compile"));
}

#[test]
fn a_wave_of_checks_alone_is_sound_and_bounds_that_cross_are_not() {
    let with = |min: f64| {
        let check = json!({"name": "errors", "prometheus": {"source": "main", "query": "up", "min": min, "max": 1}});
        let waves = json!([{"name": "a", "applications": ["db"]}, {"name": "verify", "checks": [check]}]);
        Repo::of(&[named_gate("shop", waves), app("db").member()])
    };
    assert_eq!(with(0.5).findings(), [""; 0]);
    assert!(with(0.5).run("plan .").transcript().contains("1 check"));
    assert!(with(2.0).expect("gate-invalid", &["error"]).contains("is above its max"));
}

#[test]
fn two_checks_of_one_name_are_refused_as_the_api_server_does() {
    let check = json!({"name": "errors", "prometheus": {"source": "main", "query": "up", "max": 0.5}});
    let repo = Repo::of(&[checked("checks", json!([check, check])), app("db").member()]);
    assert!(repo.expect("gate-invalid", &["error"]).contains("has that name twice"));
}

//! What would leave a gate helpless in an incident.

use serde_json::json;

use crate::support::*;

#[test]
fn rollback_needs_a_timeout_on_every_wave() {
    let with = |path: &str| {
        let gate = gate_of(&["db"]).set("spec/onFailure", "Rollback").set(path, json!({"timeout": "5m"}));
        Repo::of(&[gate, app("db").member()])
    };
    assert!(
        with("metadata/labels").expect("gate-timeout", &["warning"]).contains("only a timeout rolls back on health")
    );
    with("spec/defaults").expect("gate-timeout", &[]);
}

#[test]
fn a_member_with_nothing_but_hooks_needs_sync_on() {
    let hook = object("batch/v1", "Job", "migrate").annotated(HOOK, "PreSync");
    let with = |member, objects: &[_]| Repo::of(&[gate_of(&["db"]), member]).with("db/all.yaml", objects);
    let (member, alone) = (|| app("db").member(), std::slice::from_ref(&hook));
    assert!(with(member(), alone).expect("gate-hooks", &["warning"]).contains("nothing but hooks"));
    with(member(), &[hook.clone(), deployment("db")]).expect("gate-hooks", &[]);
    with(member().annotated("wavegate.io/sync-on", "Revision"), alone).expect("gate-hooks", &[]);
    let typo = with(member().annotated("wavegate.io/sync-on", "revision"), alone);
    assert!(typo.expect("gate-hooks", &["warning"]).contains("neither Revision nor Diff"));
}

//! Deleting in order, as `plan` shows it and `lint` checks it.

use serde_json::{Value, json};

use crate::support::*;

const RULE: &str = "gate-deletion";

fn reverse() -> Value {
    gate_of(&["db", "api"]).set("spec/deletionOrder", "Reverse")
}

fn held(name: &str) -> Value {
    app(name).member().set("spec/syncPolicy/syncOptions", json!(["Delete=confirm"]))
}

fn under_root(options: &[&str], children: &[Value]) -> Repo {
    let root = app("apps").set("spec/syncPolicy", json!({"automated": {"prune": true}, "syncOptions": options}));
    Repo::of(&[root]).with("apps/all.yaml", children)
}

#[test]
fn plan_gives_the_order_and_lint_names_what_is_not_held() {
    let repo = Repo::of(&[reverse(), held("db"), held("api")]);
    assert_eq!(
        repo.run("plan . -o json").json()["gates"][0]["deletion"],
        json!({"order": ["api", "db"], "notHeld": []})
    );
    repo.expect(RULE, &[]);

    let repo = Repo::of(&[reverse(), held("db"), app("api").member()]);
    assert!(repo.run("plan .").stdout.contains("not held, for lack of Delete=confirm: api"));
    assert!(repo.expect(RULE, &["warning"]).contains("add Delete=confirm"));
}

#[test]
fn a_volume_that_asks_for_a_person_needs_an_approval() {
    let volume =
        [object("v1", "PersistentVolumeClaim", "data").annotated("argocd.argoproj.io/sync-options", "Delete=confirm")];
    let with = |gate| Repo::of(&[gate, held("db"), held("api")]).with("db/all.yaml", &volume);
    assert!(with(reverse()).expect(RULE, &["warning"]).contains("approval: Manual"));
    let mut manual = reverse();
    manual["spec"]["waves"][0]["approval"] = "Manual".into();
    with(manual).expect(RULE, &[]);
}

#[test]
fn a_parent_must_not_wait_for_what_waits_for_it() {
    let family = |gate: i64, db: i64, api: i64| [reverse().wave(gate), held("db").wave(db), held("api").wave(api)];
    under_root(&["PruneLast=true"], &family(0, 1, 2)).expect(RULE, &[]);
    under_root(&[], &family(0, 1, 1)).expect(RULE, &[]);
    assert!(under_root(&[], &family(0, 1, 2)).expect(RULE, &["warning"]).contains("add PruneLast=true"));
    let upward = under_root(&["PruneLast=true"], &family(0, 2, 1));
    assert!(upward.expect(RULE, &["warning"]).contains("each would wait for the other"));
    assert!(under_root(&[], &family(1, 1, 1)).expect(RULE, &["warning"]).contains("give the gate a lower"));
}

#[test]
fn after_all_waves_alone_holds_no_deletion() {
    let gate = gate_of(&["db"]).set("spec/pruneOrder", "AfterAllWaves");
    let cascading = app("db").member().set("metadata/finalizers", json!(["resources-finalizer.argocd.argoproj.io"]));
    assert!(Repo::of(&[gate.clone(), cascading]).expect(RULE, &["warning"]).contains("deletionOrder to Reverse"));
    Repo::of(&[gate, app("db").member()]).expect(RULE, &[]);
}

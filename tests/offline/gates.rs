//! The rules `gate-*`.

use std::path::Path;

use serde_json::json;

use crate::gate_table;
use crate::support::*;

#[test]
fn gate_invalid_follows_the_table() {
    for (gate, is_accepted) in gate_table::gates() {
        let output = run_in(Path::new("."), "lint - -o json", gate.to_string().as_bytes());
        let is_refused = output.findings().contains(&"error gate-invalid".to_owned());
        assert_eq!((is_refused, output.code), (!is_accepted, i32::from(!is_accepted)), "{gate}\n{}", output.stdout);
    }
}

#[test]
fn gate_invalid_points_at_each_field() {
    let text = "apiVersion: wavegate.io/v1alpha1\nkind: WaveGate\nmetadata: {name: shop}\nspec:\n  onFailure: rollback\n  \
                waves:\n    - name: db\n      namespace: [db]\n      soak: 2 minutes\n---\n\
                apiVersion: wavegate.io/v1alpha1\nkind: WaveGate\nmetadata: {name: edge}\nspec:\n  waves:\n    \
                - {name: a, syncWave: 1}\n    - name: b\n";
    insta::assert_snapshot!(Repo::new().file("gates.yaml", text).run("lint .").transcript());
}

#[test]
fn gate_invalid_finds_what_only_the_controller_refuses() {
    for wave in
        [json!({"namespaces": ["db-["]}), json!({"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}})]
    {
        let repo = Repo::of(&[gate(json!({"waves": [wave.set("name", "db")]}))]);
        assert!(repo.expect("gate-invalid", &["error"]).contains("would stall"));
    }
    Repo::of(&[gate(json!({"defaults": {"soak": "${SOAK}"}}))]).expect("gate-invalid", &["warning"]);
}

#[test]
fn gate_replaced() {
    let under =
        |parent: &serde_json::Value, gate| Repo::of(std::slice::from_ref(parent)).with("root/gate.yaml", &[gate]);
    let replacing = app("root").set("spec/syncPolicy/syncOptions", json!(["PruneLast=true", "Replace=true"]));
    let found = under(&replacing, gate(json!({}))).expect("gate-replaced", &["warning"]);
    assert!(found.contains("Application root syncs WaveGate shop") && found.contains("`suspend: true`"), "{found}");
    let by_itself = gate(json!({})).annotated("argocd.argoproj.io/sync-options", "Force=true, Replace=true");
    Repo::of(&[by_itself]).expect("gate-replaced", &["warning"]);

    under(&app("root"), gate(json!({}))).expect("gate-replaced", &[]);
    under(&replacing, deployment("api")).with("other/gate.yaml", &[gate(json!({}))]).expect("gate-replaced", &[]);
    let silenced = replacing.annotated("wavegate.io/lint-ignore", "gate-replaced");
    under(&silenced, gate(json!({}))).expect("gate-replaced", &[]);
}

#[test]
fn the_examples_pass() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
    let names = std::fs::read_dir(&examples).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    for name in names.filter(|name| name != "demo") {
        let output = run_in(&examples, &format!("lint {name} --fail-on warning"), b"");
        assert_eq!(output.code, 0, "{}", output.stdout);
    }
}

#[test]
fn gate_member() {
    let globs = |first: &str| {
        gate(json!({"waves": [{"name": "a", "namespaces": [first]}, {"name": "b", "namespaces": ["*-eu"]}]}))
    };
    let found = Repo::of(&[globs("db-*"), app("api").member()]).expect("gate-member", &["error"]);
    assert!(found.contains("matches no wave"), "{found}");
    let found = Repo::of(&[globs("db-*"), app("db-eu").member()]).expect("gate-member", &["error"]);
    assert!(found.contains(r#""a" and "b""#), "{found}");
    let parent_above =
        Repo::of(&[gate_of(&["api", "root"]), app("root").member()]).with("root/api.yaml", &[app("api").member()]);
    parent_above.expect("gate-member", &["error"]);

    Repo::of(&[globs("db-*"), app("db-us").member(), app("api-eu").member(), app("other")]).expect("gate-member", &[]);
}

#[test]
fn gate_label() {
    let with = |member| Repo::of(&[gate(json!({})), member]);
    assert!(with(app("api").labelled(GATE, "shpo")).expect("gate-label", &["error"]).contains("did you mean shop?"));
    let abroad = || app("api").member().set("metadata/namespace", "team");
    assert!(with(abroad()).expect("gate-label", &["error"]).contains("wavegate.io/gate-namespace: argocd"));
    Repo::of(&[app("api").member()]).expect("gate-label", &["warning"]);

    with(app("api").member()).expect("gate-label", &[]);
    with(app("api").labelled(GATE, "${GATE}")).expect("gate-label", &[]);
    with(abroad().labelled("wavegate.io/gate-namespace", "argocd")).expect("gate-label", &[]);
}

#[test]
fn gate_name() {
    let with =
        |wave: serde_json::Value| Repo::of(&[gate(json!({"waves": [wave.set("name", "data")]})), app("postgres")]);
    assert!(
        with(json!({"applications": ["postgers"]})).expect("gate-name", &["error"]).contains("did you mean postgres?")
    );
    with(json!({"namespaces": ["db"]})).expect("gate-name", &["error"]);
    with(json!({"namespaces": ["db-*"]})).expect("gate-name", &["error"]);

    with(json!({"applications": ["platform/redis"]})).expect("gate-name", &["warning"]);
    with(json!({"applications": ["redis"]}))
        .file("apps.yaml", "{{ range .Values.apps }}")
        .expect("gate-name", &["warning"]);
    Repo::of(&[gate_of(&["redis"])]).expect("gate-name", &["note"]);
    with(json!({"applications": ["argocd/postgres"]})).expect("gate-name", &[]);
    with(json!({"applications": ["redis"], "optional": true})).expect("gate-name", &[]);
}

#[test]
fn a_missing_namespace_is_the_one_that_users_mean() {
    let bare = |object: serde_json::Value| object.set("metadata/namespace", json!(null));
    let team = |object: serde_json::Value| object.set("metadata/namespace", "team");
    let (gate, member) = (|| gate_of(&["api"]), || app("api").member());
    for objects in [[bare(gate()), bare(member())], [team(gate()), bare(member())], [bare(gate()), team(member())]] {
        assert_eq!(Repo::of(&objects).findings(), [""; 0]);
    }
    assert_eq!(Repo::of(&[bare(gate())]).run("plan . -n edge -o json").json()["gates"][0]["namespace"], "edge");

    let under_parent = Repo::of(&[app("team"), app("a"), team(gate())]).with("team/api.yaml", &[bare(member())]);
    assert_eq!(under_parent.waves(), ["api: api"]);
    let kustomized = Repo::of(&[team(gate())]).with("apps/api.yaml", &[member()]);
    assert_eq!(
        kustomized.file("apps/kustomization.yaml", "{namespace: team, resources: [api.yaml]}").waves(),
        ["api: api"]
    );
}

#[test]
fn a_member_from_a_namespace_that_the_gate_does_not_take_is_reported() {
    let abroad = app("api").member().set("metadata/namespace", "team").labelled("wavegate.io/gate-namespace", "argocd");
    let with = |spec| Repo::of(&[gate(spec), abroad.clone()]);
    let found = with(json!({"applicationNamespaces": ["shop"]})).expect("gate-member", &["error"]);
    assert!(found.contains("applicationNamespaces"), "{found}");
    with(json!({"applicationNamespaces": ["te*"]})).expect("gate-member", &[]);
    with(json!({"applicationNamespaces": ["["]})).expect("gate-invalid", &["error"]);

    let open = with(json!({}));
    assert_eq!(open.waves(), ["0: api"]);
    assert_eq!(open.run("plan . -o json --own-namespace-only").waves(), [""; 0]);
    assert_eq!((open.run("lint .").code, open.run("lint . --own-namespace-only").code), (0, 1));
}

#[test]
fn a_name_that_no_label_can_hold_is_an_error() {
    let named = |length| Repo::of(&[gate(json!({})).set("metadata/name", "g".repeat(length))]);
    assert!(named(64).expect("gate-invalid", &["error"]).contains("64 characters"));
    named(63).expect("gate-invalid", &[]);
}

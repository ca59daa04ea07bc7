//! What `lint` says of edges, and the rules that need the real order.

use serde_json::{Value, json};

use crate::support::*;

/// A gate with `spec: {}`, and members with their `depends-on`.
fn members(members: &[(&str, &str)]) -> Repo {
    let members = members.iter().map(|(name, after)| app(name).member().after(after));
    Repo::of(&members.chain([gate(json!({}))]).collect::<Vec<_>>())
}

#[test]
fn a_cycle_within_a_gate_has_its_path() {
    let circle = members(&[("a", "b"), ("b", "c"), ("c", "a"), ("above", "a")]);
    assert_has(circle.expect("gate-cycle", &["error"; 3]), "argocd/a → argocd/b → argocd/c → argocd/a");
    assert_has(members(&[("a", "a")]).expect("gate-cycle", &["error"]), "depends on itself");
    let against_the_waves = Repo::of(&[gate_of(&["db", "api"]), app("db").member().after("api"), app("api").member()]);
    assert_has(against_the_waves.expect("gate-cycle", &["error"]), "argocd/db → argocd/api → wave \"db\" → argocd/db");
    Repo::of(&[app("a").member().after("b"), app("b").member().after("a")]).expect("gate-cycle", &["error"; 2]);

    assert_eq!(members(&[("a", " b,\n c, "), ("b", "d"), ("c", "d"), ("d", "")]).findings(), [""; 0]);
}

#[test]
fn a_cycle_across_gates_has_its_path() {
    let of = |gate: &str, name| app(name).labelled(GATE, gate);
    let behind = |own, other: &str, member: &str| {
        named_gate(own, json!([{"name": "first", "gates": [other]}, {"name": "own", "applications": [member]}]))
    };
    let repo = Repo::of(&[behind("east", "west", "e"), behind("west", "east", "w"), of("east", "e"), of("west", "w")]);
    let path = "argocd/w of gate west → wave \"first\" of gate west → argocd/e of gate east → wave \"first\" of gate east \
                → argocd/w of gate west";
    assert_has(repo.expect("gate-cycle", &["error"]), path);
    assert_has(repo.run("plan .").stdout, path);
    assert_eq!(repo.run("plan . -o json").json()["cycles"], json!([path]));

    let with = |second: &str| {
        let gates = ["east", "west"].map(|name| gate(json!({})).set("metadata/name", name));
        Repo::of(&gates)
            .with("apps.yaml", &[of("east", "e").after("w"), of("east", "base"), of("west", "w").after(second)])
    };
    assert_has(with("e").expect("gate-cycle", &["error"]), "argocd/w of gate west → argocd/e of gate east → argocd/w");
    with("base").expect("gate-cycle", &[]);
}

#[test]
fn a_name_or_glob_that_matches_nothing_gets_the_nearest() {
    let with = |after| members(&[("postgres", ""), ("cache-eu", ""), ("api", after)]);
    let found = with("postgers, cache-ue").expect("gate-name", &["error"; 2]);
    assert!(found.contains("did you mean postgres?") && found.contains("did you mean cache-eu?"), "{found}");
    assert_has(with("cahce-*").expect("gate-name", &["warning"]), "the nearest name is cache-eu");
    assert_has(with("platform/postgres").expect("gate-name", &["warning"]), "did you mean postgres?");
    with("redis").file("apps.yaml", "{{ range .Values.apps }}").expect("gate-name", &["warning"]);
    Repo::of(&[app("api").member().after("redis")]).expect("gate-name", &["warning"]);
    assert_eq!(with("db-${REGION}").findings(), [""; 0]);

    let vault = || app("vault").set("metadata/namespace", "platform");
    let hidden = with("platform/vault").with("vault.yaml", &[vault()]);
    assert_has(hidden.expect("gate-name", &["error"]), "wavegate.io/visible");
    with("platform/vault")
        .with("vault.yaml", &[vault().labelled("wavegate.io/visible", "true")])
        .expect("gate-name", &[]);
}

#[test]
fn gate_dependency() {
    assert_has(members(&[("api", "db-[a")]).expect("gate-dependency", &["error"]), "\"db-[a\"");
    assert_has(members(&[("api", "a/b/c")]).expect("gate-dependency", &["error"]), "neither a name nor");
    let with = |api: Value| Repo::of(&[gate(json!({})), app("db").member(), api]);
    assert_eq!(with(app("api").member().annotated(DEPENDS_ON, json!(["db"]))).findings(), ["error gate-dependency"]);
    assert_has(with(app("api").after("db")).expect("gate-dependency", &["warning"]), "no gate's label");
    let misspelt = app("api").member().annotated("wavegate.io/dependsOn", "db");
    assert_has(with(misspelt).expect("gate-dependency", &["warning"]), "spell it wavegate.io/depends-on");

    let set = |template: Value| {
        let spec = json!({"generators": [{"clusters": {}}], "template": template});
        object("argoproj.io/v1alpha1", "ApplicationSet", "apis").set("spec", spec)
    };
    with(set(app("api-{{.name}}").after("db"))).expect("gate-dependency", &["warning"]);
    assert_has(with(set(app("api").member()).after("db")).expect("gate-dependency", &["warning"]), "spec.template");
    with(set(app("api-{{.name}}").member().after("db"))).expect("gate-dependency", &[]);
}

#[test]
fn an_after_that_is_not_earlier_is_pointed_at() {
    let text = "apiVersion: wavegate.io/v1alpha1\nkind: WaveGate\nmetadata: {name: shop}\nspec:\n  waves:\n    \
                - {name: platform, syncWave: 0}\n    - name: api\n      syncWave: 1\n      after:\n        - platfrom\n        \
                - api\n        - edge\n    - {name: edge, syncWave: 2}\n";
    insta::assert_snapshot!(Repo::new().file("gate.yaml", text).run("lint .").transcript());
}

#[test]
fn a_gate_in_gates_must_exist_and_be_visible() {
    let with = |named: &str, platform: Value| {
        let namespace = platform["metadata"]["namespace"].clone();
        let dns = app("dns").labelled(GATE, "platform").set("metadata/namespace", namespace);
        Repo::of(&[named_gate("shop", json!([{"name": "base", "gates": [named]}])), platform, dns])
    };
    let platform = || gate(json!({})).set("metadata/name", "platform");
    let abroad = || platform().set("metadata/namespace", "infra");
    assert_has(with("platfrom", platform()).expect("gate-name", &["warning"]), "did you mean argocd/platform?");
    assert_has(with("platform", abroad()).expect("gate-name", &["warning"]), "did you mean infra/platform?");
    assert_has(with("infra/platform", abroad()).expect("gate-name", &["error"]), "wavegate.io/visible");
    assert_has(with("shop", platform()).expect("gate-invalid", &["error"]), "itself");
    assert_eq!(with("infra/platform", abroad().labelled("wavegate.io/visible", "true")).findings(), [""; 0]);

    // The platform's gate does not take it, so nothing would ever sync it.
    let orphan = app("stray").labelled(GATE, "platform").labelled("wavegate.io/gate-namespace", "argocd");
    let picky = platform().set("spec/waves", json!([{"name": "dns", "applications": ["dns"]}]));
    let repo = with("platform", picky).with("stray.yaml", &[orphan.set("metadata/namespace", "team")]);
    assert_eq!(repo.run("plan . -o json").json()["gates"][1]["waves"][0]["observed"], json!(["dns"]));
}

#[test]
fn gate_requires() {
    let with = |condition: &str, gates: Value| {
        let required = json!({"apiVersion": "wavegate.io/v1alpha1", "kind": "WaveGate", "name": "platform", "condition": condition});
        let waves =
            json!([{"name": "a", "syncWave": 0, "gates": gates}, {"name": "b", "syncWave": 1, "requires": [required]}]);
        Repo::of(&[named_gate("shop", waves)])
    };
    let found = with("Ready", json!([])).expect("gate-requires", &["warning"]);
    assert!(found.contains("has not heard of the commit") && found.contains("gates: [platform]"), "{found}");
    with("Ready", json!(["argocd/platform"])).expect("gate-requires", &[]);
    with("Enforced", json!([])).expect("gate-requires", &[]);
}

/// `operator` has the CRD and `user` a resource of it. `between` is there to be depended on.
fn crd_and_user(spec: Value, [operator, between, user]: [&str; 3]) -> Repo {
    let members = [("operator", operator), ("between", between), ("user", user)];
    Repo::of(&members.map(|(name, after)| app(name).member().after(after)))
        .with("gate.yaml", &[gate(spec)])
        .with("operator/crd.yaml", &[crd()])
        .with("user/widget.yaml", &[widget()])
}

#[test]
fn crd_order_follows_depends_on() {
    let with = |edges| crd_and_user(json!({}), edges);
    with(["", "", "operator"]).expect("crd-order", &[]);
    with(["", "oper*", "between"]).expect("crd-order", &[]);
    assert_has(with(["", "operator", ""]).expect("crd-order", &["error"]), "add operator to the annotation");
    assert_has(with(["user", "", ""]).expect("crd-order", &["error"]), "which depends on it");
}

#[test]
fn crd_order_follows_after() {
    let with = |after: Value, edge| {
        let wave = |name| json!({"name": name, "applications": [name]});
        let waves = [wave("operator"), wave("between").set("after", json!([])), wave("user").set("after", after)];
        crd_and_user(json!({"waves": waves}), ["", "", edge])
    };
    assert_has(with(json!(null), "").expect("crd-order", &["error"]), "in wave operator, which it does not depend on");
    with(json!(["operator"]), "").expect("crd-order", &[]);
    with(json!([]), "operator").expect("crd-order", &[]);
}

#[test]
fn what_nothing_depends_on_needs_no_health_check_and_may_prune() {
    let with = |second: Value| {
        let waves =
            json!([{"name": "a", "applications": ["a"]}, second.set("name", "b").set("applications", json!(["b"]))]);
        let pruning = app("a").member().set("spec/syncPolicy/automated/prune", true);
        Repo::of(&[named_gate("shop", waves), pruning, app("b").member()]).with("a/widget.yaml", &[widget()])
    };
    assert_eq!(with(json!({})).findings(), ["warning health-check", "note prune-order"]);
    assert_eq!(with(json!({"after": []})).findings(), [""; 0]);

    let with = |after| members(&[("a", ""), ("c", ""), ("b", after)]).with("a/widget.yaml", &[widget()]);
    with("a").expect("health-check", &["warning"]);
    with("c").expect("health-check", &[]);
}

#[test]
fn layers_are_compared_only_along_a_path() {
    let with = |edges: &[(&str, &str)]| {
        (members(edges).with("api/all.yaml", &[deployment("api")]))
            .with("routes/all.yaml", &[object("networking.k8s.io/v1", "Ingress", "shop")])
    };
    assert_has(with(&[("api", "routes"), ("routes", "")]).expect("wave-policy", &["note"]), "comes before");
    with(&[("api", ""), ("routes", "api")]).expect("wave-policy", &[]);
    with(&[("api", "db"), ("db", ""), ("routes", "")]).expect("wave-policy", &[]);
}

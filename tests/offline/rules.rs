//! Each rule, with input that it should report and input that it should not. `gates.rs` has `gate-*`.

use serde_json::{Value, json};

use crate::support::*;

const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const SKIP: &str = "SkipDryRunOnMissingResource=true";

fn issuer() -> Value {
    object("cert-manager.io/v1", "ClusterIssuer", "self-signed")
}

fn job() -> Value {
    object("batch/v1", "Job", "migrate")
}

/// The Application `operator` syncs the CRD, and `widgets` a resource of it.
fn operator_and_widgets(applications: &[Value]) -> Repo {
    Repo::new()
        .with("apps/all.yaml", applications)
        .with("operator/crd.yaml", &[crd()])
        .with("widgets/w.yaml", &[widget()])
}

#[test]
fn crd_order_within_an_application() {
    Repo::of(&[crd().wave(1), widget()]).expect("crd-order", &["error"]);
    Repo::of(&[crd().wave(-5), widget().annotated(HOOK, "PreSync")]).expect("crd-order", &["error"]);
    Repo::of(&[crd(), widget(), widget()]).expect("crd-order", &["note"]);

    Repo::of(&[crd().wave(-1), widget()]).expect("crd-order", &[]);
    Repo::of(&[crd().wave(5).annotated(HOOK, "PreSync"), widget()]).expect("crd-order", &[]);
    Repo::of(&[crd().wave(1), object("other.example.com/v1", "Widget", "blue")]).expect("crd-order", &[]);
    Repo::of(&[widget()]).expect("crd-order", &[]);
}

#[test]
fn crd_order_across_applications() {
    let with =
        |operator, widgets| operator_and_widgets(&[app("operator").wave(operator), app("widgets").wave(widgets)]);
    assert!(with(2, 1).expect("crd-order", &["error"]).contains("Application operator in the later wave 2"));
    assert!(with(1, 1).expect("crd-order", &["error"]).contains("in the same wave"));
    with(1, 2).expect("crd-order", &[]);

    // Numbers inside an Application do not order it against another.
    with(1, 2).with("operator/crd.yaml", &[crd().wave(9)]).expect("crd-order", &[]);
    with(1, 1).with("widgets/w.yaml", &[widget().annotated(SYNC_OPTIONS, SKIP)]).expect("crd-order", &["warning"]);
    with(2, 1).with("widgets/crd.yaml", &[crd().wave(-1)]).expect("crd-order", &[]);
    let elsewhere = app("operator").wave(2).set("spec/destination", json!({"name": "eu"}));
    operator_and_widgets(&[elsewhere, app("widgets")]).expect("crd-order", &[]);
}

#[test]
fn crd_order_follows_the_gate_and_not_the_annotations() {
    let members = [app("operator").wave(2).member(), app("widgets").wave(1).member()];
    operator_and_widgets(&members).with("gate.yaml", &[gate_of(&["operator", "widgets"])]).expect("crd-order", &[]);
    let members = [app("operator").wave(1).member(), app("widgets").wave(2).member()];
    operator_and_widgets(&members)
        .with("gate.yaml", &[gate_of(&["widgets", "operator"])])
        .expect("crd-order", &["error"]);
}

#[test]
fn crd_order_knows_charts_and_doubts_them_where_it_should() {
    let with = |others: &[Value]| {
        Repo::new()
            .with("apps/a.yaml", &[app("issuers")])
            .with("apps/b.yaml", others)
            .with("issuers/i.yaml", &[issuer()])
    };
    let late = || chart("cert-manager").wave(1);
    with(&[late()]).expect("crd-order", &["error"]);
    with(&[app("cert-manager").wave(1)]).expect("crd-order", &["warning"]);
    with(&[late(), app("all-crds").wave(-1)]).expect("crd-order", &["warning"]);
    with(&[late().set("spec/source/helm/skipCrds", true)]).expect("crd-order", &[]);
    with(&[late(), chart("cert-manager-crds").wave(-1)]).expect("crd-order", &[]);
}

#[test]
fn a_kustomize_patch_of_waves_turns_errors_into_warnings() {
    let repo = Repo::of(&[crd().wave(1), widget()])
        .file("kustomization.yaml", "resources: [all.yaml]\npatches: [{path: p.yaml}]");
    let repo = repo.with("p.yaml", &[widget().wave(2)]);
    repo.expect("crd-order", &["warning"]);
    repo.expect("unrendered", &["note"]);
    repo.with("p.yaml", &[widget().set("spec/size", 2)]).expect("crd-order", &["error"]);
}

#[test]
fn crd_from_child() {
    let with = |root: Value, beside: &[Value]| {
        Repo::of(&[root]).with("root/all.yaml", beside).with("operator/crd.yaml", &[crd()])
    };
    with(app("root"), &[app("operator"), widget().wave(5)]).expect("crd-from-child", &["error"]);
    with(app("root"), &[chart("cert-manager"), issuer().wave(5)]).expect("crd-from-child", &["error"]);
    Repo::of(&[chart("cert-manager"), issuer().wave(5)]).expect("crd-from-child", &["error"]);
    let deep = with(app("root"), &[app("middle"), widget()]).with("middle/all.yaml", &[app("operator")]);
    deep.expect("crd-from-child", &["error"]);
    deep.expect("crd-order", &[]);

    let skipping = |wave| [app("operator"), widget().wave(wave).annotated(SYNC_OPTIONS, SKIP)];
    with(app("root"), &skipping(5)).expect("crd-from-child", &[]);
    with(app("root"), &skipping(-5)).expect("crd-order", &["error"]);
    let root = app("root").set("spec/syncPolicy/syncOptions", json!([SKIP]));
    with(root, &[app("operator"), widget().wave(5)]).expect("crd-from-child", &[]);
    with(app("root"), &[app("operator"), app("widgets").wave(1)])
        .with("widgets/w.yaml", &[widget()])
        .expect("crd-from-child", &[]);
    Repo::of(&[chart("cert-manager"), widget()]).expect("crd-from-child", &[]);
}

#[test]
fn skip_dry_run() {
    Repo::of(&[widget().annotated(SYNC_OPTIONS, format!("Prune=false, {SKIP}"))]).expect("skip-dry-run", &["note"]);
    Repo::of(&[app("a").set("spec/syncPolicy/syncOptions", json!([SKIP]))]).expect("skip-dry-run", &["note"]);
    Repo::of(&[widget().annotated(SYNC_OPTIONS, "SkipDryRunOnMissingResource=false")]).expect("skip-dry-run", &[]);
}

#[test]
fn single_wave() {
    let variable = json!([{"env": [{"name": "URL", "value": "postgres://shop@db:5432/shop"}]}]);
    let api = deployment("api").set("spec/template/spec/containers", variable);
    let db = object("v1", "Service", "db").set("spec/selector/app", "db");
    Repo::of(&[api.clone(), db.clone()]).expect("single-wave", &["note"]);
    // A resource beside its CRD is for crd-order alone.
    assert_eq!(Repo::of(&[crd(), deployment("operator"), widget()]).findings(), ["note crd-order"]);
    assert_eq!(operator_and_widgets(&[app("operator"), app("widgets")]).findings(), ["error crd-order"]);
    Repo::of(&[chart("cert-manager"), app("api")]).expect("single-wave", &["note"]);

    Repo::of(&[api.clone().wave(1), db.clone()]).expect("single-wave", &[]);
    Repo::of(&[api.set("spec/template/metadata/labels/app", "db"), db]).expect("single-wave", &[]);
    Repo::of(&[deployment("api"), object("v1", "ConfigMap", "api")]).expect("single-wave", &[]);
    Repo::of(&[app("a"), app("b")]).expect("single-wave", &[]);
    let gated = [gate_of(&["operator", "widgets"]), app("operator").member(), app("widgets").member()];
    operator_and_widgets(&gated).expect("single-wave", &[]);
}

#[test]
fn wave_gaps() {
    let numbered = |numbers: [i64; 3]| Repo::of(&numbers.map(|number| app(&format!("a{number}")).wave(number)));
    numbered([0, 100, 200]).expect("wave-gaps", &["note"]);
    numbered([i64::MIN, i64::MAX, i64::MAX - 1]).expect("wave-gaps", &["note"]);
    numbered([0, 10, 20]).expect("wave-gaps", &[]);
    numbered([100, 101, 102]).expect("wave-gaps", &[]);
    Repo::of(&[deployment("a"), deployment("b").wave(100), deployment("c").wave(200)]).expect("wave-gaps", &["note"]);
}

#[test]
fn wave_number() {
    let with = |key: &str, value: Value| Repo::of(&[deployment("api").annotated(key, value)]);
    assert!(with(WAVE, json!(-3)).expect("wave-number", &["error"]).contains(r#"sync-wave: "-3""#));
    for value in
        [json!("1.5"), json!("first"), json!(" 1"), json!(""), json!(null), json!(true), json!("99999999999999999999")]
    {
        with(WAVE, value).expect("wave-number", &["error"]);
    }
    for key in [
        "argocd.argoproj.io/syncwave",
        "argocd.argoproj.io/sync-waves",
        "argoproj.io/sync-wave",
        "argocd.argproj.io/syncWave",
        "sync-wave",
    ] {
        with(key, json!("1")).expect("wave-number", &["error"]);
    }
    Repo::of(&[deployment("api").labelled(WAVE, "1")]).expect("wave-number", &["warning"]);
    Repo::of(&[deployment("api").set("spec/template", json!({}).wave(1))]).expect("wave-number", &["warning"]);
    let set = |template: Value| object("argoproj.io/v1alpha1", "ApplicationSet", "s").set("spec/template", template);
    Repo::of(&[set(json!({}).annotated(WAVE, 1))]).expect("wave-number", &["error"]);

    for value in ["-1", "+2", "007", "${WAVE}", "<WAVE>", "{{ .wave }}"] {
        with(WAVE, json!(value)).expect("wave-number", &[]);
    }
    for key in [SYNC_OPTIONS, "example.com/sync-wave", "wavegate.io/report-health"] {
        with(key, json!("1")).expect("wave-number", &[]);
    }
    Repo::of(&[set(json!({}).wave(1)), deployment("api").wave(1).labelled(WAVE, "1")]).expect("wave-number", &[]);
}

#[test]
fn wave_policy() {
    let layers = [
        object("rbac.authorization.k8s.io/v1", "Role", "reader"),
        deployment("widget-operator"),
        widget(),
        object("v1", "ConfigMap", "settings"),
        deployment("api"),
        object("networking.k8s.io/v1", "Ingress", "api"),
    ];
    let in_order: Vec<Value> = layers.iter().cloned().zip(0..).map(|(object, wave)| object.wave(wave)).collect();
    Repo::of(&in_order).expect("wave-policy", &[]);
    Repo::of(&layers).expect("wave-policy", &[]);
    for pair in layers.windows(2) {
        Repo::of(&[pair[0].clone().wave(2), pair[1].clone().wave(1)]).expect("wave-policy", &["note"]);
    }

    let routes = |wave| {
        Repo::of(&[app("edge").wave(wave), app("api").wave(1)])
            .with("edge/a.yaml", &layers[5..])
            .with("api/a.yaml", &layers[3..])
    };
    routes(0).expect("wave-policy", &["note"]);
    routes(2).expect("wave-policy", &[]);
}

#[test]
fn wave_policy_judges_config_by_who_uses_it() {
    let reading = |from: Value| {
        deployment("api").set("spec/template/spec/containers", json!([{"envFrom": [{"secretRef": from}]}]))
    };
    let secret = object("v1", "Secret", "keys").wave(1);
    let found = Repo::of(&[reading(json!({"name": "keys"})), secret.clone()]).expect("wave-policy", &["warning"]);
    assert!(found.contains("cannot start without Secret keys"), "{found}");
    Repo::of(&[reading(json!({"name": "keys", "optional": true})), secret.clone()]).expect("wave-policy", &["note"]);
    Repo::of(&[deployment("db"), secret, reading(json!({"name": "keys"})).wave(2)]).expect("wave-policy", &[]);
}

#[test]
fn job_in_wave() {
    Repo::of(&[job().wave(-1)]).expect("job-in-wave", &["warning"]);
    Repo::of(&[job(), deployment("api").wave(1)]).expect("job-in-wave", &["warning"]);
    Repo::of(&[job().wave(-1).annotated(HOOK, "Sync")]).expect("job-in-wave", &[]);
    Repo::of(&[job().wave(-1).annotated("helm.sh/hook", "pre-install")]).expect("job-in-wave", &[]);
    Repo::of(&[job().wave(-1).annotated(SYNC_OPTIONS, "Force=true,Replace=true")]).expect("job-in-wave", &[]);
    Repo::of(&[job(), object("batch/v1", "CronJob", "report")]).expect("job-in-wave", &[]);
}

#[test]
fn hook_delete_policy() {
    let hook = || job().annotated(HOOK, "PreSync");
    let policy = "argocd.argoproj.io/hook-delete-policy";
    Repo::of(&[hook()]).expect("hook-delete-policy", &["note"]);
    Repo::of(&[hook().annotated(policy, "hook-succeeded")]).expect("hook-delete-policy", &["note"]);
    Repo::of(&[hook().annotated(policy, "HookSucceeded")]).expect("hook-delete-policy", &[]);
    Repo::of(&[hook().annotated("helm.sh/hook-delete-policy", "hook-succeeded")]).expect("hook-delete-policy", &[]);
    Repo::of(&[job(), job().annotated("helm.sh/hook", "test")]).expect("hook-delete-policy", &[]);
}

#[test]
fn workload_in_hook() {
    Repo::of(&[deployment("api").annotated(HOOK, "PostSync")]).expect("workload-in-hook", &["warning"]);
    let db = object("apps/v1", "StatefulSet", "db");
    Repo::of(&[db.annotated("helm.sh/hook", "pre-install")]).expect("workload-in-hook", &["warning"]);
    Repo::of(&[deployment("api").annotated(HOOK, "Skip"), job().annotated(HOOK, "PostSync")])
        .expect("workload-in-hook", &[]);
}

#[test]
fn health_check() {
    let before_api = |resource: Value| Repo::of(&[resource, deployment("api").wave(1)]);
    before_api(widget()).expect("health-check", &["warning"]);
    let across = |api| Repo::of(&[app("widgets").wave(1), app("api").wave(api)]).with("widgets/w.yaml", &[widget()]);
    across(2).expect("health-check", &["warning"]);

    across(0).expect("health-check", &[]);
    before_api(widget().wave(1)).expect("health-check", &[]);
    for known in [
        issuer(),
        object("s3.aws.upbound.io/v1", "Bucket", "b"),
        object("operator.victoriametrics.com/v1beta1", "VMCluster", "v"),
        object("karpenter.sh/v1", "NodeClaim", "n"),
        object("monitoring.coreos.com/v1", "ServiceMonitor", "m"),
    ] {
        before_api(known).expect("health-check", &[]);
    }
    for values in [
        "configs:\n  cm:\n    resource.customizations.health.example.com_Widget: return {}",
        "data:\n  resource.customizations: |\n    \"*.com/*\":\n      health.lua: return {}",
    ] {
        before_api(widget()).file("argocd/values.yaml", values).expect("health-check", &[]);
    }
    let required = json!([{"apiVersion": "example.com/v1", "kind": "Widget", "name": "blue", "condition": "Ready"}]);
    let waves = json!([{"name": "w", "applications": ["widgets"], "requires": required}, {"name": "a", "applications": ["api"]}]);
    across(2).with("gate.yaml", &[gate(json!({"waves": waves}))]).expect("health-check", &[]);
}

#[test]
fn prune_order() {
    let pruning = |name| app(name).set("spec/syncPolicy/automated/prune", true);
    let members = [pruning("old").member(), app("new").member()];
    let gated = |gate: Value| Repo::of(&members).with("gate.yaml", &[gate]);
    gated(gate_of(&["old", "new"])).expect("prune-order", &["note"]);
    gated(gate_of(&["old", "new"]).set("spec/pruneOrder", "AfterAllWaves")).expect("prune-order", &[]);
    gated(gate_of(&["new", "old"])).expect("prune-order", &[]);

    let staged =
        |application: Value| Repo::of(&[application]).with("api/a.yaml", &[deployment("a"), deployment("b").wave(1)]);
    staged(pruning("api")).expect("prune-order", &["note"]);
    staged(pruning("api").set("spec/syncPolicy/syncOptions", json!(["PruneLast=true"]))).expect("prune-order", &[]);
    staged(app("api")).expect("prune-order", &[]);
    Repo::of(&[pruning("api")]).expect("prune-order", &[]);
}

#[test]
fn foreign_namespace() {
    let with = |db, namespace: &str| {
        let secret = object("v1", "Secret", "keys").set("metadata/namespace", namespace);
        Repo::of(&[app("db").wave(db), app("api").wave(2)]).with("api/secret.yaml", &[secret])
    };
    assert!(with(1, "db").expect("foreign-namespace", &["note"]).contains("namespace db of wave 1"));
    with(2, "db").expect("foreign-namespace", &[]);
    with(1, "api").expect("foreign-namespace", &[]);
    with(1, "kube-system").expect("foreign-namespace", &[]);
}

#[test]
fn ungated_waves() {
    let children = |children: &[Value]| Repo::of(&[app("root")]).with("root/all.yaml", children);
    let found = children(&[app("db"), app("api").wave(1), app("web").wave(2)]).expect("ungated-waves", &["warning"]);
    assert!(found.contains("Application api (and 1 more)"), "{found}");
    Repo::of(&[app("db").wave(-1), app("api")]).expect("ungated-waves", &["warning"]);
    // A gate that only observes holds nothing.
    children(&[gate_of(&["db", "api"]), app("db"), app("api").wave(1)]).expect("ungated-waves", &["warning"]);

    children(&[gate(json!({})), app("db").member(), app("api").wave(1).member()]).expect("ungated-waves", &[]);
    children(&[app("db").wave(1), app("api").wave(1)]).expect("ungated-waves", &[]);
}

#[test]
fn duplicate() {
    Repo::of(&[app("api")]).with("other.yaml", &[app("api").wave(1)]).expect("duplicate", &["note"]);
    Repo::of(&[app("api")]).with("other.yaml", &[app("api")]).expect("duplicate", &[]);
    Repo::of(&[app("api"), app("api").set("metadata/namespace", "team")]).expect("duplicate", &[]);
}

#[test]
fn a_rule_is_turned_off_by_flag_or_for_one_object() {
    let ignoring = |rules: &str| deployment("a").annotated(WAVE, 1).annotated("wavegate.io/lint-ignore", rules);
    let repo = Repo::of(&[ignoring("wave-gaps, wave-number"), ignoring("wave-gaps"), job().wave(1)]);
    assert_eq!(repo.findings(), ["error wave-number", "warning job-in-wave"]);
    let output = repo.run("lint . -o json --disable wave-number,gate-*");
    assert_eq!((output.code, output.findings()), (0, vec!["warning job-in-wave".to_owned()]));
    assert_eq!(repo.run("lint . --disable wave-number --fail-on warning").code, 1);
    let typo = repo.run("lint . --disable wave-numbre");
    assert!(typo.code == 2 && typo.stderr.contains("wave-number"), "{}", typo.stderr);
}

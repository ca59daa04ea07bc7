//! One finding for one cause, and an error only for what a sync would really fail on.

use serde_json::{Value, json};

use crate::support::*;

const BROKEN: &str = "apiVersion: v1\nkind: ConfigMap\ndata: [\n";

fn widgets() -> [Value; 3] {
    ["a", "b", "c"].map(|name| widget().set("metadata/name", name))
}

fn operator_and(users: &[Value]) -> Repo {
    let repo = Repo::of(users).with("operator.yaml", &[app("operator")]).with("operator/crd.yaml", &[crd()]);
    users.iter().fold(repo, |repo, user| repo.with(&format!("{}/w.yaml", text(&user["metadata"]["name"])), &widgets()))
}

#[test]
fn many_resources_of_one_crd_make_one_finding() {
    assert_has(operator_and(&[app("web")]).expect("crd-order", &["error"]), "Widget a (and 2 more)");
    Repo::of(&widgets()).with("crd.yaml", &[crd().wave(1)]).expect("crd-order", &["error"]);
    let beside = Repo::of(&[parent("root")]).with("root/all.yaml", &[app("operator")]).with("root/w.yaml", &widgets());
    assert_has(beside.with("operator/crd.yaml", &[crd()]).expect("crd-from-child", &["error"]), "(and 2 more)");
}

#[test]
fn a_race_that_retries_win_is_a_warning_for_all_who_are_in_it() {
    let automated = |name| app(name).set("spec/syncPolicy/automated", json!({}));
    let racing =
        operator_and(&[automated("web"), automated("api"), app("cron").set("spec/syncPolicy/retry/limit", -1)]);
    assert_eq!(racing.findings(), ["warning crd-order"]);
    assert_has(racing.expect("crd-order", &["warning"]), "2 more Applications need it too");

    // A gate holds the operator back until its user is Healthy, and so does a parent that checks its children.
    let gated = operator_and(&[automated("web").member()]).with("gate.yaml", &[gate_of(&["web", "operator"])]);
    gated.with("operator.yaml", &[app("operator").member()]).expect("crd-order", &["error"]);
    let early = || operator_and(&[automated("web").wave(-1)]);
    early().expect("crd-order", &["warning"]);
    let check = "resource.customizations.health.argoproj.io_Application: return {}";
    early().file("values.yaml", check).expect("crd-order", &["error"]);
}

#[test]
fn numbers_under_separate_roots_are_not_compared() {
    for wave in [0, 2] {
        let repo = Repo::of(&[parent("platform"), parent("shop")])
            .with("platform/all.yaml", &[app("operator").wave(wave)])
            .with("operator/crd.yaml", &[crd()])
            .with("shop/all.yaml", &[app("web").wave(1)])
            .with("web/w.yaml", &[widget()]);
        assert_eq!(repo.findings(), ["warning crd-order"]);
        assert_has(repo.expect("crd-order", &["warning"]), "nothing orders web after operator");
        assert_has(repo.run("plan .").stdout, "It merges 2 roots");
        let roots =
            json!([{"name": "platform", "applications": ["operator"]}, {"name": "shop", "applications": ["web"]}]);
        assert_eq!(repo.run("plan . -o json").json()["gates"][0]["roots"], roots);
    }
}

#[test]
fn a_fault_is_an_error_only_where_a_sync_reads_it() {
    let with = |name: &str, contents: &str| {
        Repo::of(&[app("web"), app("api").set("spec/source/directory/exclude", "old.yaml")])
            .file("web/kustomization.yaml", "resources: [a.yaml]")
            .with("web/a.yaml", &[deployment("web")])
            .with("api/a.yaml", &[deployment("api")])
            .file(name, contents)
    };
    let misnumbered = yaml(&[deployment("x").annotated(WAVE, "first")]);
    for (name, severity) in [
        ("web/a.yaml", "error"),
        ("api/b.yaml", "error"),
        ("web/old.yaml", "warning"),
        ("api/old.yaml", "warning"),
        ("docs/sample.yaml", "warning"),
    ] {
        with(name, BROKEN).expect("unreadable", &[severity]);
        with(name, &misnumbered).expect("wave-number", &[severity]);
    }
    assert_eq!(with("docs/sample.yaml", BROKEN).run("lint . docs/sample.yaml").code, 1, "it was asked for by name");
    with("gate.yaml", "apiVersion: wavegate.io/v1alpha1\nkind: WaveGate\nspec: [").expect("unreadable", &["error"]);
    with("api/notes.yaml", "a: [").expect("unreadable", &["warning"]);
    for (name, contents) in
        [("notes/log.json", "$ ls\n{\n \"a\": 1\n}"), ("ci/x.yml", "a: ["), ("ci/t.yml", "{% if a %}")]
    {
        assert_eq!(with(name, contents).findings(), [""; 0]);
    }
    // Kustomize adds the quotes.
    let unquoted = yaml(&[deployment("x").annotated(WAVE, 1)]);
    with("web/a.yaml", &unquoted).expect("wave-number", &[]);
    with("api/a.yaml", &unquoted).expect("wave-number", &["error"]);
}

#[test]
fn a_kind_without_a_check_is_reported_once_and_only_if_it_has_a_status() {
    let with = |resource: Value| {
        let applications = [app("a"), app("b"), app("last").wave(1)];
        Repo::of(&applications).with("a/r.yaml", std::slice::from_ref(&resource)).with("b/r.yaml", &[resource])
    };
    assert_has(with(widget()).expect("health-check", &["warning"]), "(and 1 more)");
    for (version, kind) in [
        ("generators.external-secrets.io/v1alpha1", "Password"),
        ("secrets-store.csi.x-k8s.io/v1", "SecretProviderClass"),
        ("example.com/v1", "WidgetTemplate"),
    ] {
        with(object(version, kind, "x")).expect("health-check", &[]);
    }
    let defined = |properties: Value| {
        let versions = json!([{"name": "v1", "schema": {"openAPIV3Schema": {"properties": properties}}}]);
        with(widget()).with("a/crd.yaml", &[crd().wave(-1).set("spec/versions", versions)])
    };
    defined(json!({"spec": {}})).expect("health-check", &[]);
    defined(json!({"spec": {}, "status": {}})).expect("health-check", &["warning"]);
    let checks = json!([{"group": "example.com", "kind": "Widget", "check": "return {}"}]);
    let instance = object("argoproj.io/v1beta1", "ArgoCD", "argocd").set("spec/resourceHealthChecks", checks);
    with(widget()).with("argocd/instance.yaml", &[instance]).expect("health-check", &[]);

    let beside_a_parent = Repo::of(&[app("a"), app("b")]).with("a/r.yaml", &[widget()]).with("b/c.yaml", &[app("c")]);
    beside_a_parent.expect("health-check", &[]);
}

#[test]
fn manifests_beside_a_chart_do_not_say_what_an_application_is() {
    let with = |store: Value, beside: Value| {
        Repo::of(&[chart("cert-manager").member(), store.wave(1).member(), gate(json!({}))])
            .with("store/a.yaml", &[beside])
    };
    let both =
        || app("store").set("spec/sources", json!([chart("store")["spec"]["source"], app("store")["spec"]["source"]]));
    let role = || object("rbac.authorization.k8s.io/v1", "Role", "reader");
    with(app("store"), role()).expect("wave-policy", &["note"]);
    with(both(), role()).expect("wave-policy", &[]);
    with(both(), object("batch/v1", "Job", "migrate").annotated(HOOK, "PreSync")).expect("gate-hooks", &[]);
}

#[test]
fn templates_duplicates_and_copies_are_told_once() {
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n";
    let names = ["a.yaml", "b.yaml", "deep/c.yaml"];
    let in_chart = Repo::new().chart("api", &names.map(|name| (name, template)));
    assert_has(in_chart.expect("unrendered", &["note"]), "3 templates");
    assert_has(Repo::new().file("a.yaml", template).file("b.yaml", template).expect("unrendered", &["note"]), "1 more");

    let twice = Repo::of(&[app("a"), app("b")]).with("eu.yaml", &[app("a").wave(1), app("b").wave(1)]);
    assert_has(twice.expect("duplicate", &["note"]), "1 more");
    let job = [object("batch/v1", "Job", "wait").wave(1)];
    assert_has(
        Repo::new().with("eu/a.yaml", &job).with("us/a.yaml", &job).expect("job-in-wave", &["warning"]),
        "1 more",
    );
}

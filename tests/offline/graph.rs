//! `plan` and `init` on gates that are graphs.

use serde_json::{Value, json};

use crate::support::*;

fn branches() -> Repo {
    let waves = json!([
        {"name": "platform", "gates": ["platform"]},
        {"name": "shop", "namespaces": ["db", "cache-*", "api", "web", "cron"]},
        {"name": "search", "after": ["platform"], "namespaces": ["search"]},
        {"name": "docs", "after": [], "namespaces": ["docs"]},
        {"name": "stores", "after": ["shop", "search"], "namespaces": ["store-*"], "maxFailures": "50%"},
    ]);
    let mut objects = vec![
        named_gate("shop", waves),
        gate(json!({})).set("metadata/name", "platform"),
        app("dns").labelled(GATE, "platform"),
        app("vault"),
        app("api").member().after("db,\n cache-*, vault,"),
        app("web").member().after("api queue-*"),
        app("cron").member().after("cron"),
    ];
    objects.extend(["db", "cache-a", "cache-b", "search", "docs", "store-1", "store-2"].map(|name| app(name).member()));
    Repo::of(&objects)
}

#[test]
fn branches_as_text_and_as_a_diagram() {
    let repo = branches();
    insta::assert_snapshot!(repo.run("plan .").transcript() + &repo.run("plan . -o mermaid").stdout);
}

#[test]
fn json_has_every_edge() {
    let plan = branches().run("plan . -o json").json();
    let shop = &plan["gates"][1];
    let after: Vec<&Value> = list(&shop["waves"]).iter().map(|wave| &wave["after"]).collect();
    assert_eq!(json!(after), json!([[], ["platform"], ["platform"], [], ["shop", "search"]]));
    assert_eq!([&shop["waves"][0]["gates"], &shop["waves"][0]["observed"]], [&json!(["platform"]), &json!(["dns"])]);
    let dependencies = json!([
        {"application": "api", "dependsOn": ["db", "vault"], "globs": ["cache-*"]},
        {"application": "web", "dependsOn": ["api"], "globs": ["queue-*"]},
    ]);
    assert_eq!(shop["dependencies"], dependencies);
    let globs = json!([{"glob": "cache-*", "matches": ["cache-a", "cache-b"]}, {"glob": "queue-*", "matches": []}]);
    assert_eq!(shop["globs"], globs);
}

#[test]
fn a_glob_that_a_thousand_give_and_a_thousand_match_is_written_once() {
    let pair = |n| [app(&format!("db-{n}")).member(), app(&format!("api-{n}")).member().after("db-*")];
    let objects: Vec<Value> = (0..1000).flat_map(pair).chain([gate(json!({}))]).collect();
    let repo = Repo::new().file("all.json", json!(objects).to_string());
    for format in ["text", "json"] {
        assert_eq!(
            repo.run(&format!("plan . -o {format}")).stdout.matches("db-999").count(),
            3 + usize::from(format == "json")
        );
    }
    assert_eq!(repo.run("plan . -o mermaid").stdout.matches("-->").count(), 2000);
    assert_eq!(repo.findings(), [""; 0]);
}

#[test]
fn a_sets_template_gives_each_cluster_a_lane() {
    let set = |name: &str, template: Value| {
        let generators = json!([{"list": {"elements": [{"name": "eu"}, {"name": "us"}]}}]);
        let template = template.member().set("apiVersion", json!(null)).set("kind", json!(null));
        object("argoproj.io/v1alpha1", "ApplicationSet", name)
            .set("spec", json!({"goTemplate": true, "generators": generators, "template": template}))
    };
    let sets = [set("apis", app("api-{{.name}}").after("db-{{.name}}")), set("dbs", app("db-{{.name}}"))];
    let repo = Repo::of(&sets).with("gate.yaml", &[gate(json!({}))]);
    let plan = repo.run("plan .").stdout;
    assert!(plan.contains("api-eu  depends on db-eu\n") && plan.contains("api-us  depends on db-us\n"), "{plan}");
    assert_eq!(repo.findings(), [""; 0]);
}

#[test]
fn a_glob_stays_text() {
    let repo = Repo::of(&[gate(json!({})), app("api").member().after("\"])<b>\u{1b}[2J]*")]);
    let (text, chart) = (repo.run("plan .").stdout, repo.run("plan . -o mermaid").stdout);
    assert!(text.contains("depends on") && !text.contains('\u{1b}'), "{text}");
    assert!(chart.contains("g0m0([\"#34;#93;)#60;b#62;") && !chart.contains('\u{1b}'), "{chart}");
}

#[test]
fn init_labels_in_the_order_of_the_edges_and_lets_the_gate_see_them() {
    let repo = Repo::of(&[app("api").after("db, platform/vault"), app("db").after("storage"), app("storage")]);
    let output = repo.run("init .");
    assert_eq!((output.code, &*output.stderr), (0, ""));
    assert!(output.stdout.contains("applicationNamespaces:\n    - platform\n"), "{}", output.stdout);
    let steps = output.stdout.lines().filter_map(|line| line.strip_prefix("#    wave 0  ")?.split(' ').next());
    assert_eq!(steps.collect::<Vec<_>>(), ["storage", "db", "api"]);

    let circle = Repo::of(&[app("api").after("db"), app("db").after("api")]).run("init .");
    assert!(circle.code == 1 && circle.stderr.contains("argocd/api → argocd/db → argocd/api"), "{}", circle.stderr);
    assert_eq!(circle.stdout, "", "the gate would hold both");
}

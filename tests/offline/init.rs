//! `init`. `tests/argocd/offline.rs` applies its output.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn it_writes_the_order_that_plan_shows_and_passes_lint() {
    let folder = fixture("platform");
    let gate = run_in(&folder, "init .", b"");
    insta::assert_snapshot!(gate.transcript());
    let gate = gate.stdout.as_bytes();
    assert_eq!(run_in(&folder, "lint - --fail-on warning", gate).code, 0);
    let findings = run_in(&folder, "lint . - -o json", gate).findings();
    assert!(!findings.iter().any(|finding| finding.contains(" gate-")), "{findings:?}");
    assert_eq!(run_in(&folder, "plan . - -o json", gate).waves(), run_in(&folder, "plan . -o json", b"").waves()[1..]);
}

#[test]
fn it_says_what_else_each_label_needs() {
    let abroad = app("db").wave(-1).set("metadata/namespace", "team");
    let repo = Repo::of(&[
        app("root").set("spec/destination/namespace", "argocd"),
        abroad,
        app("no").wave(1).member(),
        app("123").wave(2),
        app("api").wave(3).labelled(GATE, "old"),
    ]);
    let gate = repo.run("init . --name shop --allow-incomplete");
    insta::assert_snapshot!(gate.transcript());
    assert_eq!(repo.file("gate.yaml", gate.stdout).expect("gate-invalid", &[]), "");
}

#[test]
fn past_a_gates_limits_it_follows_the_annotations() {
    let applications: Vec<Value> = (0..201).map(|wave| app(&format!("a{wave}")).wave(wave)).collect();
    let spec = |output: Output| serde_saphyr::from_str::<Value>(&output.stdout).unwrap()["spec"].to_string();
    let without_waves = r#"{"applicationNamespaces":[],"defaults":{"timeout":"30m"}}"#;
    assert_eq!(spec(Repo::of(&applications).run("init .")), without_waves);
    assert_eq!(spec(Repo::of(&applications[..2]).run("init . --from-annotations")), without_waves);
    assert!(spec(Repo::of(&applications[..2]).run("init .")).contains("a1"));
}

#[test]
fn it_says_what_it_cannot_order() {
    let empty = Repo::of(&[deployment("api")]).run("init .");
    assert!(empty.code == 2 && empty.stdout.is_empty() && empty.stderr.contains("no Applications"), "{}", empty.stderr);
    let partial = Repo::of(&[app("db"), app("api").annotated(WAVE, "last")]).run("init .");
    assert!(partial.code == 1 && partial.stderr.contains("argocd/api is left out"), "{}", partial.stderr);
    assert_eq!(Repo::of(&[app("db")]).run("init . --name Shop").code, 2);
}

fn gates(output: &Output) -> Vec<Value> {
    assert_eq!(output.code, 0, "{}", output.transcript());
    serde_saphyr::from_multiple(&output.stdout).unwrap()
}

#[test]
fn each_root_gets_a_gate_of_its_own() {
    let with = |second: Value| {
        Repo::of(&[parent("platform"), parent("shop")])
            .with("platform/all.yaml", &[app("dns").wave(2).labelled(GATE, "all")])
            .with("shop/all.yaml", &[second])
    };
    let summary = |repo: &Repo, flags: &str| {
        let names = |gate: &Value| {
            list(&gate["spec"]["waves"]).iter().map(|it| it["applications"].to_string()).collect::<String>()
        };
        gates(&repo.run(&format!("init .{flags}")))
            .iter()
            .map(|it| format!("{} {}", text(&it["metadata"]["name"]), names(it)))
            .collect::<Vec<_>>()
    };
    let repo = with(app("api").wave(1));
    assert_eq!(summary(&repo, ""), [r#"all ["dns"]"#, r#"shop ["api"]"#]);
    assert_eq!(summary(&repo, " --name eu"), [r#"eu-platform ["dns"]"#, r#"eu-shop ["api"]"#]);
    assert_eq!(summary(&with(app("api").wave(1).labelled(GATE, "all")), ""), [r#"all ["api"]["dns"]"#]);
}

#[test]
fn a_set_is_selected_by_a_label_on_its_template() {
    let elements = json!({"list": {"elements": [{"name": "eu", "wave": "1"}, {"name": "us", "wave": "2"}]}});
    let with = |labelled: bool| {
        let label = |application: Value, set| match labelled {
            true => application.labelled(GATE, "root").labelled("wavegate.io/set", set),
            false => application,
        };
        let stores =
            set_of("stores", elements.clone(), label(app("store-{{name}}").annotated(WAVE, "{{wave}}"), "stores"));
        let caches = set_of("caches", elements.clone(), label(app("cache-{{name}}").wave(1), "caches"));
        let db = if labelled { app("db").labelled(GATE, "root") } else { app("db") };
        Repo::of(&[parent("root")]).with("root/all.yaml", &[stores, caches, db])
    };
    let output = with(false).run("init .");
    assert_has(&output.stdout, "label its template, also with wavegate.io/set: stores");
    assert!(!output.stdout.contains("store-eu"), "a name would block the gate once the set drops it");
    with(false).file("gate.yaml", &output.stdout).expect("gate-name", &[]);
    let adopted = with(true).file("gate.yaml", &output.stdout);
    assert_eq!(adopted.waves(), ["0: db", "1: cache-eu cache-us store-eu", "2: store-us"]);
    assert_eq!(adopted.findings(), [""; 0]);
    assert_has(adopted.run("init .").stdout, "Every Application already has its label.");
}

#[test]
fn a_set_that_is_not_expanded_gets_its_wave_once_told_to_go_ahead() {
    let agents = set_of("agents", json!({"clusters": {}}), app("agent-{{name}}")).wave(2);
    let repo = Repo::of(&[parent("root")]).with("root/all.yaml", &[app("db").wave(1), agents]);
    assert_eq!(repo.run("init .").stdout, "");
    let waves = |flag| gates(&repo.run(&format!("init . {flag}")))[0]["spec"]["waves"].clone();
    assert_eq!(waves("--allow-incomplete"), waves("--cluster eu"));
    assert_eq!(waves("--allow-incomplete")[1]["selector"], json!({"matchLabels": {"wavegate.io/set": "agents"}}));
}

#[test]
fn it_writes_no_gate_that_would_hold_a_member() {
    for (applications, cause) in [
        ([app("db").wave(1).after("api"), app("api").wave(2)], "argocd/db → argocd/api"),
        ([app("db"), app("api").after("dbb")], "did you mean db?"),
        ([app("db"), app("api").after("db-[")], "db-["),
    ] {
        let output = Repo::of(&applications).run("init . --allow-incomplete");
        assert_eq!((output.code, &*output.stdout), (1, ""));
        assert_has(&output.stderr, cause);
        assert_has(&output.stderr, "no gate is written");
    }
}

#[test]
fn it_names_nothing_that_may_not_exist() {
    let repo = Repo::of(&[parent("root")])
        .with("root/db.yaml", &[app("db")])
        .with("root/retired.yaml", &[app("retired")])
        .file("root/kustomization.yaml", "resources: [db.yaml]");
    let output = repo.run("init .");
    assert_eq!(gates(&output).len(), 1);
    assert_has(output.stdout, "Left out: retired, since its folder is synced without its file");
    assert_has(repo.run("plan .").stdout, "retired: its folder is synced without its file");

    let unnamed = Repo::of(&[app("db"), app("<CLUSTER>-api")]).run("init .");
    assert!(unnamed.stdout.is_empty() && unnamed.stderr.contains("has a placeholder"), "{}", unnamed.transcript());
}

#[test]
fn it_proposes_the_edges_that_the_manifests_prove() {
    let reading =
        deployment("api").set("spec/template/spec/containers", json!([{"envFrom": [{"secretRef": {"name": "keys"}}]}]));
    let secret = |namespace: &str| object("v1", "Secret", "keys").set("metadata/namespace", namespace);
    let with = |api: Value, secret: Value| {
        Repo::of(&[app("operator"), app("secrets"), app("spaces"), api])
            .with("operator/all.yaml", &[crd()])
            .with("secrets/all.yaml", &[secret])
            .with("spaces/all.yaml", &[object("v1", "Namespace", "api")])
            .with("api/all.yaml", &[widget(), reading.clone()])
    };
    let proposed = |repo: Repo| {
        let output = repo.run("init .").stdout;
        output.lines().filter_map(|line| line.strip_prefix("#    api on ")).map(str::to_owned).collect::<Vec<_>>()
    };
    let all = [
        "operator, for the CRD of Widget blue",
        "secrets, for the Secret keys of Deployment api",
        "spaces, for the Namespace api of Deployment api",
    ];
    assert_eq!(proposed(with(app("api"), secret("api"))), all);
    let creating = app("api").set("spec/syncPolicy/syncOptions", json!(["CreateNamespace=true"]));
    assert_eq!(proposed(with(creating, secret("other"))), all[..1]);
    assert_eq!(proposed(with(app("api").after("operator, spaces"), secret("api"))), all[1..2]);
    assert_eq!(proposed(with(app("api").wave(1), secret("api"))), [""; 0]);
    assert_has(with(app("api").wave(-1), secret("api")).run("init .").stdout, "! api needs operator for the CRD");

    let mutual = with(app("api"), secret("api")).with("secrets/w.yaml", &[widget()]);
    let mutual =
        mutual.with("operator/d.yaml", &[reading.clone().set("metadata/namespace", "api")]).run("init .").stdout;
    assert!(mutual.contains("operator on secrets") && mutual.contains("! secrets needs operator"), "{mutual}");
}

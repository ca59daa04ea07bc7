//! `init`. `tests/argocd/offline.rs` applies its output.

use serde_json::Value;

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
    let gate = repo.run("init . --name shop");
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

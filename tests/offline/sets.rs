//! ApplicationSets. `tests/argocd/discovery` holds the generators against Argo CD's own.

use serde_json::{Value, json};

use crate::support::*;

fn go(generator: Value, name: &str) -> Value {
    set_of("all", generator, app("x").set("metadata/name", name)).set("spec/goTemplate", true)
}

fn plain(generator: Value, name: &str) -> Value {
    go(generator, name).set("spec/goTemplate", false)
}

fn listed(elements: Value) -> Value {
    json!({"list": {"elements": elements}})
}

fn with_folders(set: Value) -> Repo {
    let files =
        ["services/cart/a.yaml", "services/mail/deep/a.yaml", "services/shared/a.yaml", "services/.git-hooks/a.yaml"];
    files.iter().fold(Repo::of(&[set]), |repo, file| repo.with(file, &[deployment("a")]))
}

#[test]
fn folders_are_those_that_a_commit_would_have() {
    let directories = json!([{"path": "services/*"}, {"path": "services/shared", "exclude": true}]);
    let generator = json!({"git": {"repoURL": URL, "directories": directories}});
    for set in [go(generator.clone(), "svc-{{ .path.basename }}"), plain(generator, "svc-{{path[1]}}")] {
        let repo = with_folders(set).file("services/build/out.txt", "").file(".gitignore", "build/");
        std::fs::create_dir(repo.path().join("services/empty")).unwrap();
        assert_eq!(repo.waves(), ["0: svc-cart svc-mail"]);
        assert_eq!(repo.run("plan all.yaml -o json").waves(), ["0: svc-cart svc-mail"]);
    }
}

#[test]
fn what_a_set_generates_is_followed_and_checked() {
    let generator = json!({"git": {"repoURL": URL, "directories": [{"path": "teams/*"}]}});
    let repo = Repo::of(&[set_of("teams", generator, app("{{path.basename}}").set("spec/source/path", "{{path}}"))])
        .with("teams/red/all.yaml", &[app("api").wave(1), deployment("a").annotated(WAVE, 1)]);
    assert_eq!(repo.waves(), ["0: red", "0/1: api"]);
    repo.expect("wave-number", &["error"]);
}

#[test]
fn files_are_read_however_they_are_saved() {
    let generator = json!({"git": {"repoURL": URL, "files": [{"path": "envs/*.yaml"}]}});
    let repo = Repo::of(&[plain(generator, "{{path.basename}}-{{db.size}}")])
        .file("envs/eu/config.yaml", "\u{feff}---\r\ndb:\r\n  size: 2\r\n")
        .file("envs/us/config.yaml", "- db: {size: s}\n- db: {size: l}");
    assert_eq!(repo.waves(), ["0: eu-2 us-l us-s"]);
    assert_has(repo.file("envs/bad.yaml", "a: [").expect("unexpanded", &["note"]), "envs/bad.yaml cannot be read");
}

#[test]
fn clusters_come_from_secrets_or_from_the_flag() {
    let secret = |name: &str, env| {
        object("v1", "Secret", name).labelled("argocd.argoproj.io/secret-type", "cluster").labelled("env", env)
    };
    let secrets = [
        secret("a", "prod").set("stringData", json!({"name": "EU 1", "server": "https://eu.example.com"})),
        secret("b", "test").set("data", json!({"name": "dXM=", "server": "aHR0cHM6Ly91cw=="})),
    ];
    let all = || Repo::of(&[plain(json!({"clusters": {}}), "{{nameNormalized}}")]);
    assert_eq!(all().with("clusters.yaml", &secrets).waves(), ["0: eu-1 in-cluster us"]);
    assert_eq!(all().run("plan . -o json --cluster in-cluster").waves(), ["0: in-cluster"]);
    assert_has(all().expect("unexpanded", &["note"]), "--cluster");

    let selecting = json!({"clusters": {"selector": {"matchLabels": {"env": "prod"}}}});
    let prod = Repo::of(&[go(selecting, "{{ .name }}-{{ .metadata.labels.env }}-{{ base .server }}")]);
    let flags = "--cluster eu,env=prod,server=https://x/k8s --cluster us,env=test";
    assert_eq!(prod.run(&format!("plan . -o json {flags}")).waves(), ["0: eu-prod-k8s"]);
    assert_has(prod.run("plan . --cluster eu,prod").stderr, "LABEL=VALUE");
}

#[test]
fn what_cannot_be_expanded_is_said_once_with_its_cause() {
    let one = || listed(json!([{"name": "a"}]));
    let foreign = json!({"git": {"repoURL": "https://git.example.com/other", "directories": [{"path": "*"}]}});
    let doubling = r#"{{ $x := "ab" }}{{ range 99 }}{{ $x = printf "%s%s" $x $x }}{{ end }}"#;
    for (set, cause) in [
        (plain(json!({"pullRequest": {}}), "a"), "by pullRequest"),
        (plain(json!({"matrix": {"generators": [one(), {"scmProvider": {}}]}}), "a"), "by scmProvider"),
        (plain(foreign, "{{path}}"), "other, which is not in the input"),
        (plain(one(), "{{.name}}"), "needs goTemplate"),
        (plain(one(), "{{zone}}"), "unfilled"),
        (plain(listed(json!([{"name": 1}])), "a{{name}}"), "is a number"),
        (plain(listed(json!([{"a": "1"}, {"a": "2"}])), "same"), "gives two the name same"),
        (plain(json!({"matrix": {"generators": [one(), listed(json!([{"name": "b"}]))]}}), "a"), "disagree on name"),
        (go(one(), "{{ .zone }}"), "unfilled"),
        (go(one(), "{{ .zone }}").set("spec/goTemplateOptions", json!(["missingkey=error"])), "key: zone"),
        (go(one(), "{{ randAlpha 3 }}"), "uses randAlpha"),
        (go(one(), "{{ if }}"), "its template fails"),
        (go(one(), doubling), "past the limit"),
        (go(one(), r#"{{ printf "%999999999d" 1 }}"#), "cannot take these arguments"),
        (go(one(), "{{ range 99999 }}{{ range 99999 }}{{ end }}{{ end }}"), "its template fails"),
        (go(one(), r#"{{ define "a" }}{{ template "a" }}{{ end }}"#), "calls another"),
    ] {
        let repo = Repo::of(&[set.clone(), set.set("metadata/name", "more")]).cloned_from(URL);
        let found = repo.expect("unexpanded", &["note"]);
        assert!(found.contains(cause) && found.contains("1 more"), "{cause}: {found}");
        assert_eq!(repo.run("plan . -o json").json()["gates"], json!([]));
    }
}

#[test]
fn a_set_whose_applications_are_given_is_not_missed() {
    let set = plain(json!({"pullRequest": {}}), "preview-{{number}}");
    let owner =
        json!([{"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "name": "all", "controller": true}]);
    let listed_application = app("preview-7").set("metadata/ownerReferences", owner);
    Repo::of(&[set.clone(), listed_application.clone()]).expect("unexpanded", &[]);
    let with_old_listing = Repo::of(&[plain(listed(json!([{"id": "8"}])), "preview-{{id}}")])
        .with("notes/old.yaml", &[listed_application]);
    assert_eq!(with_old_listing.waves(), ["0: preview-7 preview-8"]);
    let piped = |name| Repo::of(std::slice::from_ref(&set)).pipe("lint . - -o json", &yaml(&[app(name)])).findings();
    assert_eq!(piped("preview-7"), [""; 0]);
    assert_eq!(piped("db"), ["note unexpanded"]);
    let repo = Repo::of(&[parent("root")]).with("root/set.yaml", &[set.wave(2)]);
    assert_eq!(repo.pipe("plan . - -o json --stdin-for all", &yaml(&[app("db")])).waves(), ["root: root", "2/0: db"]);
}

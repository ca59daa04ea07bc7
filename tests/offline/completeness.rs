//! Whether the commands know when their picture is incomplete, and say so.

use serde_json::{Value, json};

use crate::support::*;

fn with_chart() -> Repo {
    Repo::of(&[parent("apps")]).chart("apps", &[("all.yaml", APPLICATIONS_TEMPLATE)])
}

fn kustomized(edit: &str) -> Repo {
    Repo::new()
        .with("base/all.yaml", &[app("db"), app("api").wave(1)])
        .file("base/kustomization.yaml", "resources: [all.yaml]")
        .file("prod/kustomization.yaml", format!("resources: [../base]\n{edit}"))
}

#[track_caller]
fn assert_incomplete(repo: &Repo, paths: &str, cause: &str) {
    let plan = repo.run(&format!("plan {paths} -o json")).json();
    assert_eq!(plan["complete"], false, "{plan:#}");
    assert_has(plan["omissions"].to_string(), cause);
    assert_has(repo.run(&format!("plan {paths}")).stdout, "Incomplete");
    assert_has(repo.run(&format!("plan {paths} -o mermaid")).stdout, "incomplete");
    let init = repo.run(&format!("init {paths}"));
    assert_eq!((init.code, &*init.stdout), (1, ""), "{}", init.stderr);
    assert_has(&init.stderr, cause);
}

#[track_caller]
fn assert_complete(output: Output) {
    assert_eq!((&output.json()["complete"], &output.json()["omissions"]), (&json!(true), &json!([])));
}

#[test]
fn empty_input_is_an_error() {
    let repo = Repo::of(&[app("db")]).file("empty/values.yaml", "replicas: 2");
    for command in ["plan", "lint", "init"] {
        for (paths, input) in [("-", ""), ("- .", ""), ("- .", "---\n# Source: a/templates/b.yaml\n"), ("empty", "")] {
            let output = repo.pipe(&format!("{command} {paths}"), input);
            assert_eq!((output.code, &*output.stdout), (2, ""));
            assert_has(output.stderr, "no manifests");
        }
    }
}

#[test]
fn whatever_may_hide_an_application_makes_the_picture_incomplete() {
    assert_incomplete(&with_chart().with("apps/templates/web.yaml", &[app("web")]), ".", "may bring Applications");
    let copying = Repo::of(&[app("db")]).chart("db", &[("extra.yaml", "{{ toYaml .Values.extra }}")]);
    assert_incomplete(&copying.file("db/values.yaml", "extra: {kind: Application}"), ".", "may bring Applications");
    assert_incomplete(&Repo::of(&[chart("argocd-apps"), app("db")]), ".", "argocd-apps, which is not in the input");
    assert_incomplete(&Repo::of(&[parent("root"), app("db")]), ".", "root, which is not in the input");
    let plain = Repo::of(&[parent("root")]).with("root/db.yaml", &[app("db")]);
    assert_incomplete(&plain, "all.yaml", "which is not all in the input");
    assert_incomplete(&plain.file("root/more.jsonnet", "{kind: 'Application'}"), ".", "Jsonnet");
    let plugin = Repo::of(&[parent("root").set("spec/source/plugin", json!({}))]);
    assert_incomplete(&plugin.with("root/db.yaml", &[app("db")]), ".", "plugin");
    assert_incomplete(&Repo::of(&[app("db")]).file("api.yaml", yaml(&[app("api")]) + "  ["), ".", "not valid YAML");
    assert_incomplete(&Repo::of(&[app("db")]).with("eu.yaml", &[app("db").wave(1)]), ".", "more than once");
}

#[test]
fn what_cannot_hide_one_does_not() {
    let workload = Repo::of(&[app("api")]).chart("api", &[("a.yaml", "kind: Deployment\nname: {{ .Release.Name }}")]);
    assert_complete(workload.run("plan . -o json"));
    workload.with("gate.yaml", &[gate_of(&["apii"])]).expect("gate-name", &["error"]);
    assert_complete(Repo::of(&[parent("argocd")]).run("plan . -o json"));
    let plain_chart = Repo::of(&[parent("apps")]).chart("apps", &[("db.yaml", &yaml(&[app("db")]))]);
    assert_complete(plain_chart.run("plan . -o json"));
    let bootstrap = Repo::of(&[parent("root")]).with("root/all.yaml", &[parent("root").wave(-1), app("db")]);
    assert_complete(bootstrap.run("plan . -o json"));
}

#[test]
fn a_kustomization_is_followed_out_of_the_input_and_its_edits_are_not_guessed() {
    let plan = kustomized("images: [{name: a, newTag: b}]").run("plan prod -o json");
    assert_eq!(plan.waves(), ["0: db", "1: api"]);
    assert_complete(plan);
    for edit in ["nameSuffix: -prod", "namePrefix: a-", "labels: [{pairs: {a: b}}]", "patches: [{path: p.yaml}]"] {
        assert_incomplete(&kustomized(edit), "prod", edit.split(':').next().unwrap());
    }
    let twice = kustomized("namespace: a").file("dev/kustomization.yaml", "{resources: [../base], namespace: b}");
    assert_incomplete(&twice, ".", "several namespaces");
    let options = parent("prod").set("spec/source/kustomize/nameSuffix", "-eu");
    assert_incomplete(&kustomized("").with("root.yaml", &[options]), ".", "nameSuffix");
}

#[test]
fn told_to_go_ahead_init_says_in_the_gate_what_it_lacks() {
    let output = with_chart().with("apps/templates/web.yaml", &[app("web")]).run("init . --allow-incomplete");
    assert!(output.code == 0 && output.stdout.starts_with("# INCOMPLETE"), "{}", output.transcript());
    assert!(output.stdout.contains("apps/Chart.yaml:1") && output.stdout.contains("- web\n"), "{}", output.stdout);
}

#[test]
fn a_wave_that_a_set_may_fill_is_not_said_never_to_pass() {
    let with = |wave: Value| {
        let agents = set_of("agents", json!({"clusters": {}}), app("agent-{{name}}"));
        Repo::of(&[agents, app("db"), named_gate("shop", json!([wave.set("name", "a")]))])
    };
    for wave in
        [json!({"applications": ["agent-eu"]}), json!({"namespaces": ["agent-*"]}), json!({"namespaces": ["x"]})]
    {
        let repo = with(wave);
        let plan = repo.run("plan .").stdout;
        assert!(plan.contains("may be filled") && !plan.contains("never passes"), "{plan}");
        repo.expect("gate-name", &["note"]);
    }
    let beyond_the_set = with(json!({"applications": ["redis"]}));
    assert_has(beyond_the_set.run("plan .").stdout, "never passes");
    beyond_the_set.expect("gate-name", &["error"]);
    let dependent = |name| with(json!({"applications": ["api"]})).with("api.yaml", &[app("api").member().after(name)]);
    dependent("agent-eu").expect("gate-name", &["note"]);
    dependent("redis").expect("gate-name", &["error"]);
}

#[test]
fn a_pipe_is_tied_to_the_application_that_it_belongs_to() {
    let children = yaml(&[app("db").wave(-2), app("api").wave(-1)]);
    let from_helm = children.replace("---\n", "---\n# Source: apps/templates/all.yaml\n");
    let remote = Repo::of(&[parent("apps").set("spec/source", json!({"repoURL": "x", "chart": "argocd-apps"}))]);
    for (repo, flags, input) in [
        (with_chart(), "", &from_helm),
        (with_chart(), " --stdin-for apps", &children),
        (with_chart(), " --stdin-for ./apps/", &children),
        (remote, " --stdin-for apps", &children),
    ] {
        let plan = repo.pipe(&format!("plan - . -o json{flags}"), input);
        assert_eq!(plan.waves(), ["root: apps", "-2: db", "-1: api"]);
        assert_complete(plan);
        let init = repo.pipe(&format!("init - .{flags}"), input);
        assert!(init.code == 0 && !init.stdout.contains("- apps\n"), "{}", init.transcript());
    }
    assert_eq!(with_chart().pipe("init - .", &children).stdout, "", "nothing says whose children they are");
    assert_has(with_chart().pipe("plan - . --stdin-for aps", &children).stderr, "no Application, chart or overlay aps");
    assert_eq!(with_chart().run("plan . --stdin-for apps").code, 2);

    let overlay = kustomized("nameSuffix: -prod").pipe("plan - . -o json --stdin-for prod", &yaml(&[app("db-prod")]));
    assert_eq!(overlay.waves(), ["0: db-prod"]);
}

#[test]
fn a_checkouts_remote_tells_its_paths_from_another_repositorys() {
    let foreign =
        |name, path: &str| app(name).set("spec/source", json!({"repoURL": "git@example.com:other", "path": path}));
    let repo = Repo::of(&[parent("root"), foreign("x", "a").wave(1), foreign("z", "b").wave(1)])
        .with("root/db.yaml", &[app("db")])
        .with("a/all.yaml", &[app("in-a").wave(2)])
        .with("b/all.yaml", &[deployment("b")]);
    assert_eq!(repo.waves(), ["root: root", "0: db", "1: x z", "1/2: in-a"]);
    assert_eq!(repo.cloned_from("git@git.example.com:shop.git").waves(), ["root: root", "0: db", "1: x z", "2: in-a"]);
}

#[test]
fn more_applications_than_a_gate_may_have_are_not_taken_for_none() {
    let numbers =
        |key: &str| json!({"list": {"elements": (0..201).map(|it| json!({key: it.to_string()})).collect::<Vec<_>>()}});
    let template = json!({"metadata": {"name": "a{{x}}-{{z}}"}, "spec": {"project": "default"}});
    let repo = Repo::of(&[set_of("all", json!({"matrix": {"generators": [numbers("x"), numbers("z")]}}), template)]);
    assert_has(repo.run("plan . -o json").json()["omissions"].to_string(), "too many to order");
}

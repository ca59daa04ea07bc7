//! `--render`, with the real Helm and Kustomize. `tests/argocd/discovery` holds their options against Argo CD.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::{env, fs, thread};

use serde_json::{Value, json};
use wavegate_lab::{helm, kubernetes_version, tool};

use crate::support::*;

fn tools() -> Vec<PathBuf> {
    vec![helm().parent().unwrap().to_owned(), tool("kustomize", "5.8.1")]
}

#[track_caller]
fn run_with(repo: &Repo, path: &[PathBuf], arguments: &str) -> Output {
    finish(command(repo.path(), &format!("{arguments} --render")).env("PATH", env::join_paths(path).unwrap()), b"")
}

#[track_caller]
fn render(repo: &Repo, arguments: &str) -> Output {
    run_with(repo, &tools(), &format!("{arguments} -o json"))
}

/// Each as `severity file:line message`.
fn located(output: &Output) -> Vec<String> {
    let line =
        |it: &Value| format!("{} {}:{} {}", text(&it["severity"]), text(&it["file"]), it["line"], text(&it["message"]));
    list(&output.json()).iter().map(line).collect()
}

fn apps_chart(roots: &[Value]) -> Repo {
    Repo::of(roots).chart("apps", &[("all.yaml", APPLICATIONS_TEMPLATE)]).file("apps/values.yaml", "apps: {db: 1}")
}

fn overlays() -> Repo {
    let overlay = |name| format!("resources: [../base]\nnameSuffix: -{name}");
    Repo::new()
        .with("base/all.yaml", &[app("db")])
        .file("base/kustomization.yaml", "resources: [all.yaml]")
        .file("dev/kustomization.yaml", overlay("dev"))
        .file("prod/kustomization.yaml", overlay("prod"))
}

#[test]
fn a_chart_or_overlay_that_nothing_syncs_is_rendered_with_its_defaults() {
    assert_eq!(render(&apps_chart(&[]), "plan apps").waves(), ["1: db"]);
    assert_eq!(render(&overlays(), "plan prod").waves(), ["0: db-prod"]);
    assert_eq!(render(&overlays(), "plan .").waves(), ["0: db-dev db-prod"]);
    let kubectl = [tool("kubernetes-client", &kubernetes_version())];
    assert_eq!(run_with(&overlays(), &kubectl, "plan prod -o json").waves(), ["0: db-prod"]);
}

#[test]
fn once_an_application_is_found_for_a_chart_only_its_values_count() {
    let root = parent("apps").set("spec/source/helm/valuesObject/apps", json!({"db": null, "api": 2}));
    // The chart's name sorts first, so it is rendered with its defaults before its Application is found.
    let repo = apps_chart(&[]).chart("bootstrap", &[("root.yaml", &format!("# {{{{ 1 }}}}\n{}", yaml(&[root])))]);
    let plan = render(&repo, "plan .");
    assert_eq!((plan.waves(), &*plan.stderr), (vec!["root: apps".to_owned(), "2: api".to_owned()], ""));
}

#[test]
fn a_root_that_its_own_chart_writes_stands_once() {
    let root = yaml(&[parent("apps").set("spec/source/helm/values", "apps: {db: null, api: 2}")]);
    let plan = render(&apps_chart(&[]).file("apps/templates/root.yaml", root), "plan .");
    assert_eq!((plan.waves(), &*plan.stderr), (vec!["root: apps".to_owned(), "2: api".to_owned()], ""));
}

#[test]
fn sources_are_followed_out_of_the_input_and_no_file_is_changed() {
    let root = parent("prod").set("spec/source/kustomize/nameSuffix", "-eu");
    let repo = overlays().with("root.yaml", &[root]).with("db/all.yaml", &[app("backup").wave(1)]).cloned_from(URL);
    let contents = || {
        let entries = walkdir::WalkDir::new(repo.path()).sort_by_file_name().into_iter().flatten();
        entries.map(|entry| (entry.path().to_owned(), fs::read(entry.path()).ok())).collect::<Vec<_>>()
    };
    let before = contents();
    assert_eq!(render(&repo, "plan root.yaml").waves(), ["root: prod", "0: db-eu", "0/1: backup"]);
    assert_eq!(contents(), before);
}

#[test]
fn a_finding_points_at_the_file_that_was_rendered() {
    let job = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: NAME\n  annotations:\n    argocd.argoproj.io/sync-wave: \"1\"\n";
    let after_another =
        |name| format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\n---\n{}", job.replace("NAME", name));
    let repo = Repo::of(&[app("api"), app("web")])
        .chart("api", &[("job.yaml", &after_another("{{ .Release.Name }}-migrate"))])
        .file("web/kustomization.yaml", "{resources: [../base], namePrefix: web-}")
        .file("base/kustomization.yaml", "resources: [job.yaml]")
        .file("base/job.yaml", after_another("seed"));
    let found = located(&render(&repo, "lint ."));
    assert_eq!(found.len(), 2, "{found:?}");
    assert_has(&found[0], "warning api/templates/job.yaml:10 Job api-migrate");
    assert_has(&found[1], "warning base/job.yaml:10 Job web-seed");
}

#[test]
fn a_patch_is_applied_and_not_guessed_at() {
    let with = |wave| {
        Repo::of(&[crd().wave(1), widget()])
            .file("kustomization.yaml", "{resources: [all.yaml], patches: [{path: p.yaml}]}")
            .with("p.yaml", &[widget().wave(wave)])
    };
    assert_eq!(render(&with(2), "lint .").findings(), [""; 0]);
    assert_eq!(render(&with(-1), "lint . --disable health-check").findings(), ["error crd-order"]);
}

#[test]
fn a_missing_program_or_a_failed_render_is_one_finding_and_the_rest_goes_on() {
    let failing = r#"{{ required "give a region" .Values.region }}"#;
    let repo = apps_chart(&[
        parent("apps"),
        app("eu").set("spec/source/path", "api"),
        app("us").set("spec/source/path", "api"),
    ])
    .chart("api", &[("a.yaml", failing)]);
    let found = located(&render(&repo, "lint ."));
    assert!(found.len() == 1 && found[0].starts_with("warning all.yaml:"), "{found:?}");
    assert!(found[0].contains("give a region") && found[0].contains("1 more"), "{found:?}");
    assert_eq!(render(&repo, "plan .").waves(), ["root: apps", "0: eu us", "1: db"]);

    let found = located(&run_with(&repo, &[repo.path().join("nowhere")], "lint . -o json"));
    assert!(found.len() == 1 && found[0].contains("PATH has no helm (and 2 more"), "{found:?}");
    assert_eq!(run_with(&repo, &[repo.path().join("nowhere")], "init .").stdout, "");
}

#[cfg(unix)]
#[test]
fn a_run_is_bounded_in_time_and_output_and_happens_only_when_asked() {
    use std::os::unix::fs::PermissionsExt;
    let endless = "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}";
    let repo = Repo::new().chart("api", &[("a.yaml", endless)]);
    assert_has(&located(&render(&repo, "lint api --render-timeout 1"))[0], "ran past the --render-timeout of 1 s");

    let repo = repo.file("bin/helm", "#!/bin/sh\n: > \"$0.ran\"\nexec /usr/bin/yes\n");
    let bin = repo.path().join("bin");
    fs::set_permissions(bin.join("helm"), fs::Permissions::from_mode(0o755)).unwrap();
    finish(command(repo.path(), "lint api").env("PATH", &bin), b"");
    assert!(!bin.join("helm.ran").exists());
    assert_has(&located(&run_with(&repo, &[bin], "lint api -o json"))[0], "passes the limit of 64 MiB");
}

#[test]
fn a_chart_that_writes_ever_new_parents_ends() {
    let child = yaml(&[parent("apps").set("metadata/name", "NAME")]).replace("NAME", "{{ .Release.Name }}x");
    let repo = Repo::of(&[parent("apps")]).chart("apps", &[("child.yaml", &child)]);
    assert_has(render(&repo, "plan .").stderr, "deeper than the limit of 32 parents");
}

#[test]
fn nothing_is_downloaded_unless_asked() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let dependent = format!(
        "{{apiVersion: v2, name: api, version: 1.0.0, dependencies: [{{name: db, version: 1.0.0, repository: '{url}'}}]}}"
    );
    let repo = apps_chart(&[
        parent("apps").set("spec/source/helm/valueFiles", json!([format!("{url}/v.yaml")])),
        app("api"),
        app("web"),
    ])
    .file("api/Chart.yaml", dependent)
    .file("web/kustomization.yaml", "resources: [../base]")
    .file("base/kustomization.yaml", format!("resources: ['{url}/all.yaml']"));
    let found = located(&render(&repo, "lint ."));
    assert!(found.len() == 1 && found[0].starts_with("note") && found[0].contains("2 more"), "{found:?}");
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);

    listener.set_nonblocking(false).unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let body = yaml(&[app("served")]);
            let _ = stream.read(&mut [0; 4096]);
            let _ =
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        }
    });
    assert_eq!(render(&repo, "plan web --allow-network").waves(), ["0: served"]);
}

#[cfg(unix)]
#[test]
fn a_render_reads_nothing_outside_the_checkout_and_takes_no_text_for_a_flag() {
    let outside = Repo::new().file("values.yaml", "apps: {leaked: 1}");
    let with = |path: &str, value: Value| {
        apps_chart(&[parent("apps").set(&format!("spec/source/helm/{path}"), value)]).cloned_from(URL)
    };
    let climbing = format!("{}{}/values.yaml", "../".repeat(20), outside.path().display());
    let linked = |link: &str, repo: Repo| {
        std::os::unix::fs::symlink(outside.path().join("values.yaml"), repo.path().join(link)).unwrap();
        repo
    };
    for repo in [
        with("valueFiles", json!([climbing])),
        linked("link.txt", with("valueFiles", json!(["../link.txt"]))),
        linked("apps/link.txt", with("valueFiles", json!([]))),
    ] {
        let plan = render(&repo, "plan .");
        assert_has(&plan.stderr, "leads out of the repository");
        assert_eq!(plan.waves(), ["0: apps"]);
    }
    assert_has(render(&with("releaseName", json!("--help")), "plan .").stderr, "release name");
}

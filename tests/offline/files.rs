//! Files as repositories really hold them.

use std::fs;

use serde_json::json;

use crate::support::*;

const ORDER: [&str; 2] = ["1: db", "2: api"];

fn two() -> [serde_json::Value; 2] {
    [app("db").wave(1), app("api").wave(2)]
}

#[test]
fn however_it_is_saved_the_result_and_its_lines_are_the_same() {
    let clean = format!("# Größe\n{}", yaml(&two()));
    let expected = Repo::new().file("a.yaml", &clean).run("lint .").stdout;
    assert!(expected.contains("ungated-waves"));
    let utf16 = format!("\u{feff}{}", clean.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = clean.chars().map(|sign| sign as u8).collect();
    let texts = [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        clean.trim_end().to_owned(),
        format!("{clean}---\n---\n# end\n...\n"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        let repo = Repo::new().file("a.yaml", bytes);
        assert_eq!(repo.run("lint .").stdout, expected);
        assert_eq!(repo.waves(), ORDER);
    }
}

#[test]
fn lists_json_and_anchors_are_read() {
    let [db, api] = two();
    let anchored = "apiVersion: v1\nkind: List\nitems:\n- &db\n  apiVersion: argoproj.io/v1alpha1\n  kind: Application\n  \
        metadata: {name: db, annotations: {argocd.argoproj.io/sync-wave: '1'}}\n  spec: {project: default}\n\
        - <<: *db\n  metadata: {name: api, annotations: {argocd.argoproj.io/sync-wave: !!str 2}}\n";
    let list = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationList", "items": two()});
    for (name, text) in [
        ("a.yml", anchored.to_owned()),
        ("a.json", format!("{list:#}")),
        ("a.JSON", format!("{db}\n{api}")),
        ("a.json", json!(two()).to_string()),
    ] {
        let repo = Repo::new().file(name, &text);
        assert_eq!(repo.waves(), ORDER, "{text}");
        assert_eq!(repo.findings(), ["warning ungated-waves"]);
    }
}

#[test]
fn what_is_no_manifest_is_passed_over_in_silence() {
    let patch = object("argoproj.io/v1alpha1", "Application", "db");
    let repo = Repo::of(&two())
        .with("a-patch.yaml", &[patch.clone(), patch.set("spec/source/targetRevision", "v2")])
        .file("values.yaml", "kind: Deployment\nimage: {tag: '{{ .Chart.AppVersion }}'}\n1: 2\nref: !Ref x")
        .file("Chart.yaml", "apiVersion: v2\nname: shop")
        .file("json-patch.yaml", "- {op: add, path: /spec, value: 1}")
        .file("empty.yaml", "")
        .file("README.md", "{[")
        .file(".git/x.yaml", "{[")
        .file("skipped.yaml", format!("# +argocd:skip-file-rendering\n{}", yaml(&[app("x")])));
    assert_eq!(repo.waves(), ORDER);
    assert_eq!(repo.findings(), ["warning ungated-waves"]);
}

#[test]
fn a_bad_file_is_named_and_the_rest_is_read() {
    let [db, api] = two();
    let repo = Repo::of(&[db])
        .file("bad.yaml", format!("a: 1\nb: [2\n{}", yaml(&[api])))
        .file("binary.yaml", b"\x89PNG\r\n\x1a\n\0\0")
        .file("headless.yaml", "kind: Application\nmetadata: {name: web}\n")
        .file("notes.yaml", "Remember the database.\n")
        .file("settings.json", "{\n  // tabs\n  \"a\": [1,,]\n}")
        .file("tabs.yaml", "a:\n\tb: 1\n");
    assert_eq!(repo.waves(), ORDER);
    insta::assert_snapshot!(repo.run("plan .").transcript());
    repo.expect("unreadable", &["error", "error", "error", "warning", "warning", "error"]);
}

#[test]
fn a_slip_in_kind_or_name_does_not_drop_an_application_in_silence() {
    for slip in [
        app("a").set("kind", "application"),
        app("a").set("apiVersion", "argoproj.io"),
        app("a").set("metadata/name", json!(null)),
        app("a").set("metadata/name", 404),
        gate(json!({})).set("kind", "Wavegate"),
    ] {
        Repo::of(&[slip]).expect("unreadable", &["error"]);
    }
    Repo::of(&[object("app.k8s.io/v1beta1", "Application", "a")]).expect("unreadable", &[]);
}

#[test]
fn a_template_is_skipped_with_a_hint() {
    let inside = yaml(&[app("inside")]);
    for template in [
        format!("{{{{- if .Values.on }}}}\n{inside}---\n{{{{- end }}}}\n"),
        inside.replace("name: inside", "name: {{ .Release.Name }}"),
        inside.replace("name: inside", "name: \"{{ .Release.Name }}-api\""),
        inside.replace("  name: inside", "  name: inside\n  <EXTRA_METADATA>"),
        format!("{{% for name in names %}}\n{inside}"),
    ] {
        let repo = Repo::of(&two()).file("template.yaml", &template);
        assert!(repo.expect("unrendered", &["note"]).contains("pipe in what it renders to"), "{template}");
        let plan = repo.run("plan . -o json");
        assert!(
            plan.code == 0 && plan.waves() == ORDER && plan.stderr.contains("template.yaml:"),
            "{}",
            plan.transcript()
        );
    }
}

#[test]
fn many_templates_do_not_bury_the_plan() {
    let repo = (0..25).fold(Repo::of(&two()), |repo, index| repo.file(&format!("{index}/a.yaml"), "{{ toYaml . }}"));
    let notes = repo.run("plan .").stderr;
    assert!(notes.lines().count() == 11 && notes.ends_with("lists 15 more notes\n"), "{notes}");
}

#[test]
fn template_syntax_in_data_hides_neither_objects_nor_mistakes() {
    let alert = object("v1", "ConfigMap", "alerts").set("data/text", "{{ $labels.pod }} is down");
    let text = yaml(&[alert]) + &yaml(&two());
    assert_eq!(Repo::new().file("a.yaml", &text).findings(), ["warning ungated-waves"]);
    Repo::new().file("a.yaml", format!("{text}---\na: [")).expect("unreadable", &["error"]);
    let piped = format!("{text}---\nname: {{{{ .name }}}}\n");
    assert_eq!(run_in(Repo::new().path(), "plan - -o json", piped.as_bytes()).waves(), ORDER);
}

#[test]
fn input_past_a_limit_is_refused_and_the_rest_is_read() {
    let levels = (1..40).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)));
    let repo = Repo::of(&two())
        .file("aliases.yaml", format!("a0: &a0 x\n{}", levels.collect::<String>()))
        .file("block.yaml", "- ".repeat(100_000))
        .file("flow.json", "{\"a\":".repeat(100_000));
    fs::File::create(repo.path().join("huge.yaml")).unwrap().set_len((64 << 20) + 1).unwrap();
    let found = repo.expect("unreadable", &["error"; 4]);
    for (line, limit) in found.lines().zip(["aliases expand past", "100 levels", "100 levels", "64 MiB a file"]) {
        assert!(line.contains(limit), "{found}");
    }
    assert_eq!(repo.waves(), ORDER);
    let piped = run_in(repo.path(), "lint -", &vec![b' '; (64 << 20) + 1]);
    assert!(piped.code == 1 && piped.stdout.contains("64 MiB"), "{}", piped.stdout);
}

#[test]
fn a_path_that_does_not_exist_stops_the_run() {
    for command in ["plan", "lint", "init"] {
        let output = Repo::of(&two()).run(&format!("{command} . aps"));
        assert!(output.code == 2 && output.stdout.is_empty() && output.stderr.starts_with("error: cannot read aps: "));
    }
}

#[cfg(unix)]
#[test]
fn links_neither_loop_nor_hide() {
    use std::os::unix::fs::symlink;
    let [db, api] = two();
    let repo = Repo::of(&[db]).with("api.txt", &[api]);
    for (target, link) in [(".", "loop"), ("api.txt", "api.yaml"), ("gone", "broken.yaml")] {
        symlink(target, repo.path().join(link)).unwrap();
    }
    assert_eq!(repo.waves(), ORDER);
    repo.expect("unreadable", &["error"]);
}

#[test]
fn a_slip_in_a_list_is_an_error_and_its_objects_are_still_read() {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": two()});
    for slip in [
        list.clone().set("kind", "list"),
        list.clone().set("kind", "Lsit"),
        list.clone().set("kind", json!(null)),
        json!({"apiVersion": "v1", "kind": "List", "item": two()}),
    ] {
        let repo = Repo::of(&[slip]);
        assert_has(repo.expect("unreadable", &["error"]), "which should be");
        assert_eq!(repo.waves(), ORDER);
    }
    Repo::of(&[widget().set("items", json!([{"kind": "cog"}]))]).expect("unreadable", &[]);
}

/// Written out, the aliases stand for a million values.
fn with_aliases(object: &serde_json::Value, last: &str) -> String {
    let levels = (1..6).map(|level| format!("  a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(10)));
    format!(
        "{}x:\n  a0: &a0 [{}{last}]\n{}",
        yaml(std::slice::from_ref(object)),
        "x, ".repeat(9),
        levels.collect::<String>()
    )
}

#[test]
fn definitions_are_compared_through_their_aliases() {
    let with =
        |last| Repo::new().file("a.yaml", with_aliases(&app("db"), "x")).file("b.yaml", with_aliases(&app("db"), last));
    with("x").expect("duplicate", &[]);
    with("z").expect("duplicate", &["note"]);
    let gate = Repo::new().file("gate.yaml", with_aliases(&gate(json!({})), "x"));
    assert_has(gate.expect("unreadable", &["error"]), "8 MiB");
}

#[test]
fn a_file_of_too_many_documents_is_refused() {
    let repo = Repo::of(&two()).file("many.yaml", "---\n".repeat(100_001));
    assert_has(repo.expect("unreadable", &["error"]), "100000 documents");
    assert_eq!(repo.waves(), ORDER);
}

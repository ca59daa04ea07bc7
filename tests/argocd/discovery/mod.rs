//! The Applications that `plan` lists are those that Argo CD creates.
//!
//! Each file under `repositories` is a repository, with `=== PATH` before each of its files. Its `root.yaml` is applied
//! by hand. `URL` and `CHARTS` stand for the lab's servers, and every name begins with `t0-`.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::lab::{self, APPLICATION, APPLICATION_SET, Json, Kind, Lab};
use crate::scene_extras::argocd_is_at_least;

const WAVEGATE: &str = env!("CARGO_BIN_EXE_wavegate");
const SYNCED: &str = "syncPolicy: {automated: {}}";
/// What Argo CD 2.12 lacks and 3.1 has, each with what stands in for it there.
const NEWER: [(&str, &str); 5] = [
    ("# +argocd:skip-file-rendering\nLEAF t0-skipped | a\n", ""),
    (", helm: {namespace: other}", ""),
    ("overlays/prod/Kustomization", "overlays/prod/kustomization.yaml"),
    ("../../components/gone, ", ""),
    (", ignoreMissingComponents: true", ""),
];

/// A name and a destination namespace, through which the repositories pass the values that no name can hold.
type Found = BTreeSet<(String, String)>;

/// `PARENT name source` and `LEAF name namespace` are short for an Application. Argo CD syncs only the parents.
fn expand(line: &str) -> String {
    let application = |name: &str, source: &str, namespace: &str, policy: &str| {
        format!(
            "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: \"{name}\", namespace: argocd}}\n\
             spec:\n  project: default\n  destination: {{name: in-cluster, namespace: \"{namespace}\"}}\n  {policy}\n  {source}\n"
        )
    };
    let words = |rest: &'_ str| rest.split_once(" | ").map(|(a, b)| (a.to_owned(), b.to_owned())).unwrap();
    match line.split_once(' ') {
        Some(("PARENT", rest)) => application(&words(rest).0, &words(rest).1, "argocd", SYNCED),
        Some(("LEAF", rest)) => application(&words(rest).0, "source: {repoURL: URL, path: leaf}", &words(rest).1, ""),
        Some(("SET", name)) => {
            format!("---\napiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: {name}}}\nspec:\n")
        }
        Some(("TEMPLATE", rest)) => format!(
            "  template:\n    metadata: {{name: '{}'}}\n    spec:\n      project: default\n      \
             source: {{repoURL: URL, path: leaf}}\n      destination: {{name: in-cluster, namespace: '{}'}}\n",
            words(rest).0,
            words(rest).1
        ),
        _ => format!("{line}\n"),
    }
}

fn planned(lab: &Lab, repo: &lab::Repo, path: &str) -> Found {
    let arguments = ["plan", path, "--render", "--allow-network", "--output=json"];
    let plan: Value = serde_json::from_str(&lab.command(WAVEGATE).dir(&repo.dir).args(&arguments).ok()).unwrap();
    assert_eq!(plan["omissions"], json!([]));
    let places = plan.items("/gates/0/waves").iter().flat_map(|wave| wave.items("/namespaces"));
    let pair = |place: &Value, name: &Value| (name.as_str().unwrap().to_owned(), place.text("/name").to_owned());
    places.flat_map(|place| place.items("/applications").iter().map(move |name| pair(place, name))).collect()
}

/// Once every parent is Synced and every set has done its work, so that no more are to come.
fn created(lab: &Lab) -> Option<Found> {
    let own =
        |kind: Kind| lab.list(&kind.within("argocd")).into_iter().filter(|it| it.name().starts_with(&lab.name("")));
    let is_done =
        |parent: &Value| parent["spec"]["syncPolicy"].is_null() || parent.text("/status/sync/status") == "Synced";
    let has_generated = |set: &Value| {
        let mut conditions = set.items("/status/conditions").iter();
        conditions.any(|it| it.text("/type") == "ResourcesUpToDate" && it.text("/status") == "True")
    };
    let left = own(APPLICATION_SET).chain(own(Kind("v1", "Secret")));
    left.for_each(|it| lab.adopt(&lab::path_of(&it)));
    let is_settled = own(APPLICATION).all(|it| is_done(&it)) && own(APPLICATION_SET).all(|it| has_generated(&it));
    let pair = |it: Value| (it.name().to_owned(), it.text("/spec/destination/namespace").to_owned());
    is_settled.then(|| own(APPLICATION).map(pair).collect())
}

/// `count` keeps the two from agreeing on too little. `paths` must each give the same.
fn assert_same(repository: &str, count: usize, paths: &[&str]) {
    let lab = lab::shared();
    lab.add_kustomize();
    let lacking = NEWER.iter().filter(|_| !argocd_is_at_least(3, 1));
    let repository = lacking.fold(repository.to_owned(), |text, (newer, older)| text.replace(newer, older));
    let (repo, charts) = (lab.repo(), lab.chart_repo());
    let fill = |text: &str| {
        let text: String = text.lines().map(expand).collect();
        text.replace("URL", "\0")
            .replace("repo\0", "repoURL")
            .replace('\0', &repo.url)
            .replace("CHARTS", &charts.url)
            .replace("t0-", &lab.name(""))
    };
    if repository.contains("CHARTS") {
        charts.publish("served", "1.0.0", &[("templates/a.yaml", fill("LEAF t0-served | {{ .Values.to }}").into())]);
    }
    for (path, text) in repository.split("=== ").skip(1).filter_map(|file| file.split_once('\n')) {
        repo.write(&path.replace("t0-", &lab.name("")), &fill(text).into());
    }
    repo.write("leaf/README", &"".into()).commit();
    lab.apply(&serde_saphyr::from_str(&fs::read_to_string(repo.dir.join("root.yaml")).unwrap()).unwrap());

    let expected = planned(&lab, &repo, paths[0]);
    assert_eq!(expected.len(), count, "{expected:#?}");
    paths[1..].iter().for_each(|path| assert_eq!(planned(&lab, &repo, path), expected, "{path}"));
    let mut last = None;
    lab::poll(lab::PATIENCE, || {
        last = created(&lab);
        last.as_ref().filter(|found| **found == expected).map(drop)
    });
    let Some(found) = last else { lab.fail("Argo CD did not settle") };
    assert_eq!(found, expected, "Argo CD's are on the left");
}

#[test]
fn folders() {
    assert_same(include_str!("repositories/folders.txt"), 7, &["root.yaml"]);
}

#[test]
fn helm() {
    assert_same(include_str!("repositories/helm.txt"), 16, &["root.yaml", "."]);
}

#[test]
fn kustomize() {
    assert_same(include_str!("repositories/kustomize.txt"), 7, &["root.yaml", "."]);
}

#[test]
fn generators() {
    assert_same(include_str!("repositories/generators.txt"), 15, &["root.yaml", "."]);
}

#[test]
fn go_templates() {
    assert_same(include_str!("repositories/go-templates.txt"), 7, &["root.yaml", "."]);
}

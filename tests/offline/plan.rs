//! Which order `plan` finds.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn numbers_sort_as_numbers() {
    let repo =
        Repo::of(&[app("c").wave(10), app("b").wave(9), app("a").wave(-1), app("d"), app("e").annotated(WAVE, 9)]);
    assert_eq!(repo.waves(), ["-1: a", "0: d", "9: b e", "10: c"]);
}

#[test]
fn nested_parents_are_followed_from_any_folder() {
    let expected =
        ["root: platform", "10: certificates", "10/1: cert-manager", "20: shop", "20/1: db", "20/2: api", "30: edge"];
    for (folder, paths) in
        [("platform", "."), ("", "platform"), ("platform/apps", ".. ."), ("platform", "shop apps/ certificates")]
    {
        assert_eq!(
            run_in(&fixture(folder), &format!("plan -o json {paths}"), b"").waves(),
            expected,
            "{folder}: {paths}"
        );
    }
}

#[test]
fn a_parent_syncs_the_files_that_argo_cd_would_pick() {
    let with = |directory: Value| {
        let parent = app("apps").wave(5).set("spec/source/directory", directory);
        Repo::of(&[parent]).with("apps/a.yaml", &[app("a")]).with("apps/deep/b.yaml", &[app("b")])
    };
    assert_eq!(with(json!({})).waves(), ["0: b", "5: apps", "5/0: a"]);
    assert_eq!(with(json!({"recurse": true})).waves(), ["5: apps", "5/0: a b"]);
    assert_eq!(with(json!({"recurse": true, "exclude": "{a.yaml,x/*}"})).waves(), ["0: a", "5: apps", "5/0: b"]);
    assert_eq!(with(json!({"recurse": true, "include": "*b.yaml"})).waves(), ["0: a", "5: apps", "5/0: b"]);
    let kustomized = with(json!({})).file("apps/kustomization.yaml", "resources: [deep, ., https://example.com/x]");
    assert_eq!(
        kustomized.file("apps/deep/kustomization.yaml", "resources: [b.yaml, ..]").waves(),
        ["0: a", "5: apps", "5/0: b"]
    );
}

#[test]
fn paths_are_found_through_sources_and_placeholders() {
    let children = |parent: Value| Repo::of(&[parent.wave(5)]).with("apps/a.yaml", &[app("a")]).waves();
    let sources = json!([{"repoURL": "x", "chart": "c"}, {"repoURL": "y", "path": "./apps/"}]);
    assert_eq!(children(app("p").set("spec/sources", sources)), ["5: p", "5/0: a"]);
    assert_eq!(children(app("p").set("spec/source/path", "clusters/<CLUSTER>/apps")), ["5: p", "5/0: a"]);
    assert_eq!(children(app("p").set("spec/source/path", "clusters/eu/apps")), ["0: a", "5: p"]);
}

#[test]
fn another_repositorys_path_is_not_a_folder_here() {
    let foreign = |name, path: &str| {
        app(name).set("spec/source", json!({"repoURL": "https://git.example.com/other", "path": path}))
    };
    let repo =
        Repo::of(&[app("root")]).with("root/all.yaml", &[foreign("a", "."), foreign("b", "root"), app("c").wave(1)]);
    assert_eq!(repo.with("c/all.yaml", &[deployment("c")]).waves(), ["root: root", "0: a b", "1: c"]);
}

#[test]
fn parents_in_a_circle_end() {
    let repo = Repo::new().with("a/b.yaml", &[app("b").wave(1)]).with("b/a.yaml", &[app("a").wave(2)]);
    assert_eq!(repo.waves().len(), 2);
    assert_eq!(repo.run("lint .").code, 0);
}

#[test]
fn a_clusters_own_listing_tells_the_parents() {
    let listed = json!([{"group": "argoproj.io", "kind": "Application", "namespace": "argocd", "name": "a", "status": "Synced"}]);
    let child = app("a").wave(1).annotated("argocd.argoproj.io/tracking-id", "p:argoproj.io/Application:argocd/a");
    let list =
        json!({"apiVersion": "v1", "kind": "List", "items": [app("p").wave(5).set("status/resources", listed), child]});
    assert_eq!(run_in(Repo::new().path(), "plan - -o json", list.to_string().as_bytes()).waves(), ["5: p", "5/1: a"]);
}

#[test]
fn what_no_wave_holds_is_shown() {
    let waves = json!([
        {"name": "data", "namespaces": ["db", "cache"], "maxParallel": "50%", "timeout": "1h30m"},
        {"name": "api", "applications": ["api"]},
    ]);
    let remote = app("api").member().set("spec/destination", json!({"name": "eu"}));
    let repo = Repo::of(&[
        gate(json!({"waves": waves})),
        app("db"),
        remote,
        app("web").member(),
        app("old").labelled(GATE, "gone"),
        app("free"),
    ]);
    insta::assert_snapshot!(repo.run("plan .").transcript());
}

//! Operations and stored status hold these digests, so another value would have a new release sync everything again.

use serde_json::{Value, json};

use super::{read, synced, with_sources};

fn digests(object: &Value) -> String {
    let app = read(object);
    let target = app.target().unwrap();
    assert_eq!(app.history.as_ref().unwrap().newest_content, target.content);
    let revisions = target.revisions.iter().flat_map(|revision| [revision.head, revision.digest()]);
    let all = [app.spec, target.digest, target.content].into_iter().chain(revisions);
    all.map(|digest| digest.to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn stored_digests_are_a_format() {
    let git = |fields: Value| {
        let mut source = json!({"repoURL": "https://git.example/shop.git/", "path": "db"});
        source.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        source
    };
    let chart = json!({"repoURL": "https://charts.example", "chart": "db", "targetRevision": "1.x", "name": "chart", "helm": {
        "valueFiles": ["$values/db.yaml"],
        "values": "unused: null\n",
        "parameters": [{"name": "limits", "value": "null"}],
        "valuesObject": {"on": false, "empty": {}, "ratio": 0.25, "list": [1, null, {"a": ""}]},
    }});
    let mut hydrated = with_sources(git(json!({"targetRevision": "env/prod"})));
    hydrated["spec"]["source"].take();
    hydrated["spec"]["sourceHydrator"] = json!({
        "drySource": {"repoURL": "https://git.example/shop.git/", "path": "dry", "targetRevision": "main"},
        "syncSource": {"path": "db", "targetBranch": "env/prod"},
    });
    let mut labelled = with_sources(synced()["spec"]["source"].take());
    labelled["spec"]["syncPolicy"]["managedNamespaceMetadata"] = json!({"labels": {"team": "shop"}});

    let shapes = [
        with_sources(git(json!({"directory": {"recurse": true, "jsonnet": {"tlas": [{"name": "a", "value": "1"}]}}}))),
        with_sources(git(json!({"kustomize": {"images": ["db:2"]}, "tagPrefix": "", "unknown": {}}))),
        with_sources(git(json!({"plugin": {"name": "cue"}, "helm": {"valuesObject": null}}))),
        with_sources(chart.clone()),
        with_sources(json!([chart, git(json!({"ref": "values", "targetRevision": "main"}))])),
        hydrated,
        labelled,
    ];
    let expected = [
        "a2381c30619c0b3a 6197720e997e3435 74be0aba8dda6c33 9e6663b1eb4b8d7f e8eab04240380a8b",
        "ca332f0528d76967 75606980dfb75e5c 73f631b4a3826216 9e6663b1eb4b8d7f e8eab04240380a8b",
        "3d29805f17a1357e ff6a5c474ed4a6fd 1b652ceb3f8a09a6 9e6663b1eb4b8d7f e8eab04240380a8b",
        "716e3a367013c3e7 09f8091bfce18662 2a5b857f7c017ca1 92439c66902b25ab b8135c1ad2dc3609",
        "562c42908ad51d4e 740ec649d3650547 e49c383b5ceac8f6 92439c66902b25ab b8135c1ad2dc3609 1f8c2c2ab02bbc73 9a97e80c7fe4159e",
        "1be8036fe1630167 c884b8a146f8f8bf 6bfc16feb59ff471 7b52cae0a08ae688 7abcdcfc8d26ba99",
        "955c8cc8d3b1e32a 158430b936b4d53f 03a3fae26e3b9723 1f8c2c2ab02bbc73 9a97e80c7fe4159e",
    ];
    assert_eq!(shapes.each_ref().map(digests), expected);
}

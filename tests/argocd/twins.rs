//! What WaveGate deploys is what Argo CD would: a member and an ungated twin end with the same live objects.

use serde_json::{Value, json};

use crate::lab::{self, CONFIG_MAP, Json, Lab, NAMESPACE, Repo, app, application, gate, member_of};

/// A name, fields of the spec, and texts that only those fields put among the live objects.
fn shapes(repo: &Repo) -> Vec<(&'static str, Value, &'static [&'static str])> {
    let source = |path: &str, key: &str, options: Value| {
        let mut source = repo.source(path);
        source[key] = options;
        source
    };
    let options = |options: &[&str]| json!({"source": repo.source("plain"), "syncPolicy": {"syncOptions": options}});
    let helm = json!({
        "releaseName": "own-release",
        "valueFiles": ["more.yaml", "absent.yaml"],
        "ignoreMissingValueFiles": true,
        "values": "text: from-text\ndefault: null\n",
        "parameters": [{"name": "set", "value": "a,b"}, {"name": "forced", "value": "007", "forceString": true}],
        "fileParameters": [{"name": "file", "path": "file.txt"}],
    });
    let object =
        json!({"off": false, "none": "", "empty": {}, "big": 9007199254740993_u64, "sign": "<é>", "default": null});
    let with_ref =
        source("chart", "helm", json!({"valueFiles": ["$values/elsewhere/values.yaml"], "valuesObject": object}));
    let kustomize = json!({
        "namePrefix": "pre-",
        "commonLabels": {"team": "from-label"},
        "commonAnnotations": {"owner": "$ARGOCD_APP_SOURCE_PATH-note"},
        "commonAnnotationsEnvsubst": true,
        "patches": [{"target": {"kind": "ConfigMap"}, "patch": r#"[{"op": "add", "path": "/data/more", "value": "from-patch"}]"#}],
    });
    let jsonnet = json!({
        "extVars": [{"name": "outer", "value": "from-ext"}],
        "tlas": [{"name": "inner", "value": "'from-' + 'tla'", "code": true}],
        "libs": ["library"],
    });
    let directory =
        json!({"recurse": true, "include": "{*.jsonnet,deep/*}", "exclude": "deep/not.json", "jsonnet": jsonnet});
    let mut namespaced = options(&["CreateNamespace=true", "Validate=false", "FailOnSharedResource=true"]);
    namespaced["syncPolicy"]["managedNamespaceMetadata"] =
        json!({"labels": {"a": "ns-label"}, "annotations": {"b": "ns-note"}});
    vec![
        (
            "helm",
            json!({"source": source("chart", "helm", helm)}),
            &["own-release", "from-more", "from-text", "007", "from-file"],
        ),
        (
            "ref",
            json!({"sources": [with_ref, {"repoURL": repo.url, "targetRevision": "main", "ref": "values"}]}),
            &["from-ref-2", "empty: {}", "<é>"],
        ),
        (
            "override",
            json!({"source": source("overridden", "helm", json!({"valuesObject": {"own": "from-spec"}}))}),
            &["from-spec", "from-override-2"],
        ),
        (
            "kustomize",
            json!({"source": source("overlay", "kustomize", kustomize)}),
            &["pre-kept", "from-label", "overlay-note", "from-patch"],
        ),
        (
            "directory",
            json!({"source": source("tree", "directory", directory)}),
            &["from-ext", "from-tla", "from-library", "deep-2"],
        ),
        ("namespace", namespaced, &["ns-label", "ns-note"]),
        ("replace", options(&["Replace=true", "PruneLast=true", "SkipDryRunOnMissingResource=true"]), &[]),
        ("server", options(&["ServerSideApply=true", "ClientSideApplyMigration=false", "Delete=false"]), &["Apply"]),
        (
            "respect",
            options(&["RespectIgnoreDifferences=true", "ApplyOutOfSyncOnly=true", "PrunePropagationPolicy=background"]),
            &["by-hand"],
        ),
    ]
}

fn commit(repo: &Repo, version: u32) -> String {
    let map = |name: &str, value: &str| {
        CONFIG_MAP.object("", name, json!({"data": {"value": format!("{value}-{version}"), "tuned": "in-git"}}))
    };
    repo.write("plain/kept.json", &map("kept", "plain"));
    repo.write("plain/dropped.json", &if version == 1 { map("dropped", "plain") } else { Value::Null });
    for chart in ["chart", "overridden"] {
        let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}}, data: {values: {{ toYaml .Values | quote }}}}";
        repo.write(&format!("{chart}/Chart.yaml"), &json!({"apiVersion": "v2", "name": "db", "version": "1.0.0"}));
        repo.write(&format!("{chart}/values.yaml"), &json!({"default": "from-chart", "version": version}));
        repo.write(&format!("{chart}/templates/map.yaml"), &template.into());
    }
    repo.write("chart/more.yaml", &json!({"more": "from-more"})).write("chart/file.txt", &"from-file".into());
    repo.write("elsewhere/values.yaml", &json!({"elsewhere": format!("from-ref-{version}")}));
    let parameters = json!([{"name": "set", "value": format!("from-override-{version}")}]);
    repo.write("overridden/.argocd-source.yaml", &json!({"helm": {"parameters": parameters}}));
    repo.write("overlay/kustomization.yaml", &json!({"resources": ["kept.json"]}));
    repo.write("overlay/kept.json", &map("kept", "overlay"));
    let program = "function(inner) {apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'made'},
        data: {inner: inner, outer: std.extVar('outer'), library: import 'word.libsonnet'}}";
    repo.write("tree/made.jsonnet", &program.into()).write("library/word.libsonnet", &"'from-library'".into());
    repo.write("tree/deep/in.json", &map("deep", "deep")).write("tree/deep/not.json", &map("excluded", "tree"));
    repo.commit()
}

/// The namespace, its ConfigMaps and the last sync's options, less the Application's name and what the server sets.
fn live(lab: &Lab, name: &str) -> String {
    let mut objects = lab.list(&CONFIG_MAP.within(name));
    objects.retain(|object| object.name() != "kube-root-ca.crt");
    objects.push(lab.get(&NAMESPACE.at("", name)));
    for metadata in objects.iter_mut().map(|object| &mut object["metadata"]) {
        let managers = metadata.items("/managedFields").iter();
        let mut managers: Vec<_> = managers.map(|it| [it.text("/manager"), it.text("/operation")].join(" ")).collect();
        managers.sort();
        metadata["managedFields"] = managers.into();
        ["uid", "resourceVersion", "creationTimestamp"].iter().for_each(|field| metadata[field] = Value::Null);
    }
    let options = lab.get(&app(name))["status"]["operationState"]["operation"]["sync"]["syncOptions"].take();
    format!("{:#}", json!([objects, options])).replace(name, "NAME")
}

#[test]
fn a_member_and_an_ungated_twin_of_each_shape_end_with_the_same_live_objects() {
    let lab = lab::shared();
    lab.add_kustomize();
    let (repo, gate_name) = (lab.repo(), lab.name("gate"));
    let shapes = shapes(&repo);
    let pair = |shape: &str| ["member", "twin"].map(|role| lab.name(&format!("{shape}-{role}")));
    let all: Vec<String> = shapes.iter().flat_map(|(shape, ..)| pair(shape)).collect();
    let wait_for = |commit: &str| {
        for name in &all {
            lab.wait_object(&app(name), "its sync to succeed", |app| {
                let state = &app["status"]["operationState"];
                let is_at_commit =
                    ["/syncResult/revision", "/syncResult/revisions/0"].iter().any(|at| state.text(at) == commit);
                is_at_commit && state["phase"] == "Succeeded" && app.text("/status/sync/status") == "Synced"
            });
        }
    };
    let assert_same = || {
        for (shape, ..) in &shapes {
            let [member, twin] = pair(shape).map(|name| live(&lab, &name));
            assert!(member == twin, "{shape}: the member has {member}\nand its twin has {twin}");
        }
    };

    let first = commit(&repo, 1);
    let gate = lab.apply(&gate(&gate_name, json!({})));
    for (shape, fields, _) in &shapes {
        for (name, is_member) in pair(shape).into_iter().zip([true, false]) {
            if *shape != "namespace" {
                lab.install(&NAMESPACE.object("", &name, json!({})));
            }
            let mut object = application(&name, Value::Null, &name);
            let spec = object["spec"].as_object_mut().unwrap();
            spec.remove("source");
            spec.extend(fields.as_object().unwrap().clone());
            object["spec"]["syncPolicy"]["automated"] = json!({"prune": true});
            object["spec"]["ignoreDifferences"] = json!([{"kind": "ConfigMap", "jsonPointers": ["/data/tuned"]}]);
            let path = lab.apply(&if is_member { member_of(&gate_name, object) } else { object });
            // The Git daemon drops connections that come all at once.
            lab.wait_object(&path, "its first comparison", |app| !app.text("/status/sync/status").is_empty());
        }
    }
    wait_for(&first);
    assert_same();

    // What the next sync does to an edit by hand depends on its options.
    for name in ["namespace", "replace", "server", "respect"].into_iter().flat_map(pair) {
        let edit = json!({"metadata": {"labels": {"edited": "yes"}}, "data": {"tuned": "by-hand"}});
        lab.patch(&CONFIG_MAP.at(&name, "kept"), &edit);
    }
    let second = commit(&repo, 2);
    all.iter().for_each(|name| drop(lab.refresh(name)));
    wait_for(&second);
    assert_same();
    for (shape, _, texts) in &shapes {
        let [member, twin] = pair(shape);
        let by = |name| lab.get(&app(name)).text("/status/operationState/operation/initiatedBy/username").to_owned();
        assert_eq!([by(&member), by(&twin)], ["wavegate", ""], "{shape}");
        let live = live(&lab, &member);
        assert!(texts.iter().all(|text| live.contains(text)), "{shape} lacks one of {texts:?}: {live}");
        assert!(!live.contains("dropped") && !live.contains("excluded"), "{shape}: {live}");
        assert_eq!(live.contains("edited"), ["namespace", "server", "respect"].contains(shape), "{shape}: {live}");
    }
    lab.wait_condition(&gate, "Ready", "True", "");
}

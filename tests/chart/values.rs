//! The values schema, and what the chart refuses.

use std::fs;

use serde_json::{Value, json};

use crate::lab::{Json, Run, checkout, helm};
use crate::render::{CHART, copy_chart, everything, only, parse, read, template};

/// Every property of a schema, with its dotted path.
fn properties(schema: &Value, prefix: &str) -> Vec<(String, Value)> {
    let mut found = Vec::new();
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        found.push((format!("{prefix}{key}"), property.clone()));
        found.extend(properties(property, &format!("{prefix}{key}.")));
        found.extend(properties(&property["items"], &format!("{prefix}{key}[].")));
    }
    found
}

fn schema() -> Vec<(String, Value)> {
    properties(&serde_json::from_str(&read("charts/wavegate/values.schema.json")).unwrap(), "")
}

#[test]
fn helm_lints_the_chart_strictly() {
    Run::new(helm()).args(&["lint", "--strict", "--values=-"]).arg(checkout(CHART)).stdin(everything()).ok();
}

#[test]
fn every_value_is_described_and_every_object_closed() {
    let passed_on = ["global", "podSecurityContext", "securityContext"];
    for (path, property) in schema() {
        assert!(!property.text("/description").is_empty(), "{path} has no description");
        if property["type"] == "object" && !passed_on.contains(&path.as_str()) {
            let others = &property["additionalProperties"];
            assert!(others == false || others["type"] == "string", "{path} takes any key");
        }
    }
}

#[test]
fn the_install_guide_lists_every_value() {
    let guide = read("docs/install.md");
    for (path, property) in schema() {
        let is_leaf = property["properties"].is_null() && !path.contains("[]");
        assert!(!is_leaf || guide.contains(&format!("`{path}`")), "docs/install.md does not list `{path}`");
    }
}

#[test]
fn a_mistake_in_the_values_fails_and_is_named() {
    let reads = |groups, resources| json!({"rbac": {"requires": [{"apiGroups": [groups], "resources": [resources]}]}});
    for (values, named) in [
        (json!({"replicaCount": 3}), "replicaCount"),
        (json!({"fence": {"manualsync": "Deny"}}), "manualsync"),
        (json!({"fence": {"manualSync": "deny"}}), "manualSync"),
        (json!({"approvalPolicy": {"enabled": "yes"}}), "approvalPolicy/enabled"),
        (json!({"resources": {"limit": {"memory": "1Gi"}}}), "limit"),
        (json!({"image": {"digest": "abc"}}), "image/digest"),
        (json!({"image": {"tag": 1.10}}), "image/tag"),
        (json!({"watchNamespaces": ["team-*"]}), "watchNamespaces"),
        (json!({"log": {"format": "yaml"}}), "log/format"),
        (reads("apps", "Deployment"), "resources"),
        (reads("", "secrets"), "rbac.requires[0] would let the controller read Secrets"),
        (reads("*", "*"), "rbac.requires[0] would let the controller read Secrets"),
    ] {
        let refusal = template(&checkout(CHART), "wavegate", &values).fails();
        assert!(refusal.contains(named), "{values} gave: {refusal}");
    }
}

#[test]
fn a_kubernetes_without_admission_policies_is_refused() {
    let on = |version| template(&checkout(CHART), "wavegate", &json!({})).args(&["--kube-version", version]);
    let refusal = on("1.29.8").fails();
    assert!(refusal.contains("needs Kubernetes 1.30 or later, and this is v1.29.8"), "{refusal}");
    // Managed clusters report what SemVer reads as a pre-release.
    on("1.30.0-eks-036c24b").ok();
}

#[test]
fn it_works_as_another_charts_dependency() {
    let parent = tempfile::tempdir().unwrap();
    let dependency = json!({"name": "wavegate", "version": "*", "condition": "wavegate.enabled"});
    let chart = json!({"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": [dependency]});
    fs::write(parent.path().join("Chart.yaml"), chart.to_string()).unwrap();
    fs::create_dir(parent.path().join("charts")).unwrap();
    copy_chart(&parent.path().join("charts/wavegate"));
    let with = |enabled: bool| {
        template(parent.path(), "platform", &json!({"global": {"region": "eu"}, "wavegate": {"enabled": enabled}}))
    };

    let objects = parse(&with(true).ok());
    assert_eq!(only(&objects, "ServiceAccount").name(), "platform-wavegate");
    let fence = only(&objects, "ValidatingAdmissionPolicy");
    assert!(fence.to_string().contains("'system:serviceaccount:wavegate-system:platform-wavegate'"));
    let arguments = only(&objects, "Deployment").items("/spec/template/spec/containers/0/args");
    assert!(arguments.contains(&json!(format!("--fence-name={}", fence.name()))), "{arguments:?}");

    assert_eq!(with(false).ok().trim(), "");
    assert!(with(true).arg("--kube-version=1.29.0").fails().contains("needs Kubernetes 1.30"));
}

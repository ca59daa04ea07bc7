//! What the values make of the objects.

use serde_json::json;

use crate::lab::Json;
use crate::render::{everything, only, render};

#[test]
fn by_default_two_replicas_are_spread_probed_and_budgeted() {
    let objects = render(&json!({}));
    let deployment = only(&objects, "Deployment");
    let (selector, pod) = (&deployment["spec"]["selector"], &deployment["spec"]["template"]["spec"]);
    assert_eq!(deployment["spec"]["replicas"], 2);
    assert_eq!(pod["topologySpreadConstraints"][0]["topologyKey"], "kubernetes.io/hostname");
    assert_eq!(&pod["topologySpreadConstraints"][0]["labelSelector"], selector);
    assert_eq!(&only(&objects, "PodDisruptionBudget")["spec"]["selector"], selector);

    let container = &pod["containers"][0];
    assert_eq!(container["image"], concat!("wavegate:", env!("CARGO_PKG_VERSION")));
    assert_eq!(container["readinessProbe"]["httpGet"]["path"], "/readyz");
    assert_eq!(container["livenessProbe"]["httpGet"]["path"], "/healthz");
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);

    for optional in ["NetworkPolicy", "ServiceMonitor", "PrometheusRule", "ConfigMap"] {
        assert!(objects.iter().all(|object| object["kind"] != optional), "a {optional} that nobody asked for");
    }
}

#[test]
fn the_usual_values_reach_the_pods() {
    let digest = format!("sha256:{}", "0".repeat(64));
    let placement = json!({
        "imagePullSecrets": [{"name": "pull"}],
        "priorityClassName": "high",
        "nodeSelector": {"kubernetes.io/os": "linux", "pool": "system"},
        "tolerations": [{"key": "system", "operator": "Exists"}],
        "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}},
        "topologySpreadConstraints": [{"maxSkew": 2, "labelSelector": {"matchLabels": {"own": "choice"}}}],
    });
    let mut values = placement.clone();
    values["image"] = json!({"repository": "registry.example.com/wavegate", "tag": "ignored", "digest": digest});
    values["resources"] = json!({"limits": {"memory": "2Gi"}});
    values["log"] = json!({"level": "debug", "format": "json"});
    values["http"] = json!({"address": "::", "port": 9000});
    values["podAnnotations"] = json!({"note": "a: b\n{{ c }}"});

    let objects = render(&values);
    let pod = &only(&objects, "Deployment")["spec"]["template"];
    for (field, value) in placement.as_object().unwrap() {
        assert_eq!(&pod["spec"][field], value, "{field}");
    }
    assert_eq!(pod["metadata"]["annotations"], values["podAnnotations"]);
    let container = &pod["spec"]["containers"][0];
    assert_eq!(container["image"], format!("registry.example.com/wavegate@{digest}"));
    assert_eq!(container["resources"]["limits"]["memory"], "2Gi");
    assert_eq!(container["ports"][0]["containerPort"], 9000);
    for argument in ["--log-level=debug", "--log-format=json", "--http-addr=[::]:9000"] {
        assert!(container.items("/args").contains(&json!(argument)), "{argument} is not in {}", container["args"]);
    }
}

#[test]
fn extra_labels_reach_every_object_and_break_no_selector() {
    let mut values = everything();
    values["commonLabels"] = json!({"team": "platform", "app.kubernetes.io/name": "other"});
    values["podLabels"] = json!({"scraped": "true", "app.kubernetes.io/instance": "other"});
    values["serviceMonitor"]["labels"] = json!({"release": "prometheus"});
    let objects = render(&values);
    for object in objects.iter().filter(|object| object["kind"] != "CustomResourceDefinition") {
        assert_eq!(object["metadata"]["labels"]["team"], "platform", "{} {}", object["kind"], object.name());
    }

    let pod = &only(&objects, "Deployment")["spec"]["template"]["metadata"]["labels"];
    let (service, monitor) = (only(&objects, "Service"), only(&objects, "ServiceMonitor"));
    assert_eq!(pod["scraped"], "true");
    assert_eq!(monitor["metadata"]["labels"]["release"], "prometheus");
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
    for (selector, labels) in [
        (&only(&objects, "Deployment")["spec"]["selector"]["matchLabels"], pod),
        (&only(&objects, "NetworkPolicy")["spec"]["podSelector"]["matchLabels"], pod),
        (&service["spec"]["selector"], pod),
        (&monitor["spec"]["selector"]["matchLabels"], &service["metadata"]["labels"]),
    ] {
        assert!(selector.as_object().unwrap().iter().all(|(key, value)| &labels[key] == value), "{selector} {labels}");
    }
}

#[test]
fn a_namespace_whose_name_looks_like_a_number_stays_a_name() {
    let objects = render(&json!({"watchNamespaces": ["2026"], "argocd": {"namespace": "1e3"}}));
    let roles = objects.iter().filter(|object| object["kind"] == "Role");
    let mut namespaces: Vec<_> = roles.map(Json::namespace).collect();
    namespaces.sort_unstable();
    assert_eq!(namespaces, ["1e3", "2026", "wavegate-system"]);
}

#[test]
fn aggregation_can_be_turned_off() {
    let aggregating = |aggregate: bool| {
        let objects = render(&json!({"rbac": {"aggregate": aggregate}}));
        objects.iter().filter(|object| object["metadata"]["labels"].to_string().contains("aggregate-to")).count()
    };
    assert_eq!((aggregating(true), aggregating(false)), (3, 0));
}

#[test]
fn the_service_monitor_finds_the_service_after_argo_cd_has_set_its_tracking_label() {
    let objects = render(&everything());
    let mut labels = only(&objects, "Service")["metadata"]["labels"].clone();
    labels["app.kubernetes.io/instance"] = "the-applications-name".into();
    let selector = only(&objects, "ServiceMonitor")["spec"]["selector"]["matchLabels"].as_object().unwrap();
    assert!(!selector.is_empty() && selector.iter().all(|(key, value)| &labels[key] == value), "{selector:?} {labels}");
}

#[test]
fn own_namespace_only_is_off_unless_it_is_asked_for() {
    let has_flag = |values| {
        let objects = render(&values);
        only(&objects, "Deployment")
            .items("/spec/template/spec/containers/0/args")
            .contains(&json!("--own-namespace-only"))
    };
    assert_eq!((has_flag(json!({})), has_flag(json!({"ownNamespaceOnly": true}))), (false, true));
}

#[test]
fn the_link_to_argo_cd_brings_its_token_its_ca_and_its_way_out() {
    let api = json!({"url": "https://argocd-server.cd.svc", "tokenSecret": {"name": "link"}, "ca": "one\ntwo\n"});
    let mut values = json!({"argocd": {"namespace": "cd", "api": api}, "networkPolicy": {"enabled": true}});
    let objects = render(&values);
    let pod = &only(&objects, "Deployment")["spec"]["template"];
    let (container, sources) = (&pod["spec"]["containers"][0], &pod["spec"]["volumes"][0]["projected"]["sources"]);
    let folder = container.text("/volumeMounts/0/mountPath");
    for argument in [
        "--argocd-server=https://argocd-server.cd.svc".to_owned(),
        format!("--argocd-token-file={folder}/{}", sources.text("/0/secret/items/0/path")),
        format!("--argocd-ca-file={folder}/ca.crt"),
    ] {
        assert!(container.items("/args").contains(&argument.as_str().into()), "{argument}");
    }
    let ca = only(&objects, "ConfigMap");
    assert_eq!([sources.text("/0/secret/name"), sources.text("/1/configMap/name")], ["link", ca.name()]);
    assert_eq!(ca["data"]["ca.crt"], "one\ntwo\n");
    let way_out = &only(&objects, "NetworkPolicy")["spec"]["egress"][1];
    assert_eq!(way_out["to"][0]["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"], "cd");

    values["argocd"]["api"]["ca"] = "other".into();
    assert_ne!(only(&render(&values), "Deployment")["spec"]["template"]["metadata"], pod["metadata"]);
    values["argocd"]["api"]["tokenSecret"]["name"] = "".into();
    let error = crate::render::template(&crate::lab::checkout(crate::render::CHART), "wavegate", &values).fails();
    assert!(error.contains("needs argocd.api.tokenSecret.name"), "{error}");
}

#[test]
fn a_source_brings_its_files_and_its_way_out_and_jobs_need_a_listed_namespace() {
    let secret = |key: &str| json!({"name": "metrics", "key": key});
    let main = json!({
        "name": "main", "url": "https://metrics.example.com/shop", "namespaces": ["team-*"],
        "tokenSecret": secret("bearer"), "headersSecret": secret("extra"), "ca": "one\ntwo\n",
    });
    let sources = json!([main, {"name": "plain", "url": "http://prometheus:9090"}]);
    let objects = render(&json!({"prometheus": sources, "networkPolicy": {"enabled": true}}));
    let pod = &only(&objects, "Deployment")["spec"]["template"]["spec"];
    let (container, files) = (&pod["containers"][0], &pod["volumes"][0]["projected"]["sources"]);
    let (folder, ca) = (container.text("/volumeMounts/0/mountPath"), only(&objects, "ConfigMap"));
    let arguments = container.items("/args").iter().filter_map(|it| it.as_str());
    assert_eq!(
        arguments.filter(|it| it.starts_with("--prometheus")).collect::<Vec<_>>(),
        [
            "--prometheus=main=https://metrics.example.com/shop",
            "--prometheus-namespace=main=team-*",
            &format!("--prometheus-token-file=main={folder}/{}", files.text("/0/secret/items/0/path")),
            &format!("--prometheus-headers-file=main={folder}/{}", files.text("/1/secret/items/0/path")),
            &format!("--prometheus-ca-file=main={folder}/main.ca.crt"),
            "--prometheus=plain=http://prometheus:9090",
        ]
    );
    assert_eq!([files.text("/0/secret/items/0/key"), files.text("/2/configMap/name")], ["bearer", ca.name()]);
    assert_eq!(ca["data"]["main.ca.crt"], "one\ntwo\n");
    assert_eq!(only(&objects, "NetworkPolicy")["spec"]["egress"][1]["ports"][0]["port"], 9090);
    assert!(objects.iter().all(|object| !object["rules"].to_string().contains("jobs")));
}

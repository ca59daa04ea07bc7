//! The value `receivers`.

use serde_json::{Value, json};

use crate::lab::{Json, checkout};
use crate::render::{CHART, only, render, template};

fn receivers() -> Value {
    let of_ci = |key: &str| json!({"name": "ci", "key": key});
    json!([
        {"name": "releases", "format": "slack", "urlSecret": {"name": "slack", "key": "url"}},
        {
            "name": "2026", "format": "cloudevents", "namespaces": ["argocd", "*-prod"],
            "urlSecret": of_ci("address"), "headersSecret": of_ci("auth"), "caSecret": of_ci("ca.crt"),
        },
    ])
}

#[test]
fn each_file_that_a_flag_names_is_mounted_from_its_secret_with_or_without_the_link_to_argo_cd() {
    for api in [json!({}), json!({"url": "https://argocd-server.argocd.svc", "tokenSecret": {"name": "link"}})] {
        let objects = render(&json!({"receivers": receivers(), "argocd": {"api": api}}));
        let pod = &only(&objects, "Deployment")["spec"]["template"]["spec"];
        let (mounts, volumes) = (pod.items("/containers/0/volumeMounts"), pod.items("/volumes"));
        let names = |all: &[Value]| all.iter().map(|it| it["name"].clone()).collect::<Vec<_>>();
        assert_eq!((names(mounts), mounts.len()), (names(volumes), 1 + usize::from(api["url"].is_string())));

        let arguments = pod.items("/containers/0/args").iter().filter_map(|it| it.as_str()?.strip_prefix("--receiver"));
        let mut arguments = arguments.collect::<Vec<_>>().join(" ");
        for source in volumes.last().unwrap().items("/projected/sources") {
            assert_eq!(source["secret"]["optional"], true);
            for item in source.items("/secret/items") {
                let file = format!("{}/{}", mounts.last().unwrap().text("/mountPath"), item.text("/path"));
                arguments =
                    arguments.replace(&file, &format!("{}[{}]", source.text("/secret/name"), item.text("/key")));
            }
        }
        let expected = "=releases=slack -url-file=releases=slack[url] =2026=cloudevents -url-file=2026=ci[address] \
                        -headers-file=2026=ci[auth] -ca-file=2026=ci[ca.crt] -namespace=2026=argocd -namespace=2026=*-prod";
        assert_eq!(arguments, expected);
    }
}

#[test]
fn the_network_policy_lets_messages_out_only_where_there_are_receivers() {
    let ways_out = |receivers: Value| {
        let policy = json!({"enabled": true, "receivers": {"ports": [8443], "to": [{"podSelector": {}}]}});
        let objects = render(&json!({"receivers": receivers, "networkPolicy": policy}));
        only(&objects, "NetworkPolicy").items("/spec/egress").to_vec()
    };
    let way = json!({"ports": [{"protocol": "TCP", "port": 8443}], "to": [{"podSelector": {}}]});
    assert_eq!([receivers(), json!([])].map(|it| ways_out(it).contains(&way)), [true, false]);
}

#[test]
fn a_mistake_in_a_receiver_fails_and_is_named() {
    for (field, value, named) in [
        ("name", json!("2026"), "receivers has the name 2026 twice"),
        ("name", json!("Releases"), "name"),
        ("format", json!("teams"), "format"),
        ("url", json!("https://chat.example.com/hook"), "url"),
        ("urlSecret", json!({"name": "slack"}), "key"),
        ("namespaces", json!([]), "namespaces"),
    ] {
        let mut values = json!({"receivers": receivers()});
        values["receivers"][0][field] = value;
        let refusal = template(&checkout(CHART), "wavegate", &values).fails();
        assert!(refusal.contains(named), "{values} gave: {refusal}");
    }
}

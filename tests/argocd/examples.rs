//! The gates in `examples/`, each with Applications as its comments describe them.

use std::fs;

use regex::Regex;
use serde_json::{Value, json};

use crate::lab::{self, APPLICATION, CRD, Json, Judge, Kind, Lab, NAMESPACE, Repo, app, application, member_of};

struct Example<'a> {
    lab: &'a Lab,
    gate: Value,
    repo: Repo<'a>,
    judge: Judge<'a>,
}

impl<'a> Example<'a> {
    fn load(lab: &'a Lab, file: &str) -> Self {
        let path = lab::checkout("examples").join(file);
        lab.kubectl(&["apply", "--dry-run=server", "--filename"]).arg(&path).ok();
        let mut gate: Value = serde_saphyr::from_str(&fs::read_to_string(path).unwrap()).unwrap();
        // In Argo CD's namespace it would observe other tests' Applications.
        gate["metadata"]["namespace"] = lab.namespace("gates").into();
        Self { lab, gate, repo: lab.repo(), judge: lab.judge(&[]) }
    }

    /// A member with a Deployment in the namespace of its own name.
    fn member(&self, name: &str, wave: usize) -> Value {
        self.lab.install(&NAMESPACE.object("", name, json!({})));
        self.judge.add(name, wave);
        // A quicker pod would be ready before a wave that did not wait for it had started.
        self.repo.write(&format!("{name}/app.json"), &lab::deployment("app", "app:v1", 2.0));
        let mut member = member_of(self.gate.name(), application(name, self.repo.source(name), name));
        member["metadata"]["labels"]["wavegate.io/gate-namespace"] = self.gate.namespace().into();
        member
    }

    /// Creates the members, highest first, and then the gate.
    fn create(&self, members: &[Value]) {
        self.repo.commit();
        members.iter().rev().for_each(|member| drop(self.lab.apply(member)));
        self.lab.apply(&self.gate);
    }

    /// Returns the gate once all has rolled out in order.
    fn rolled_out(&self) -> Value {
        self.judge.wait(1);
        self.judge.assert_in_order();
        self.lab.wait_condition(&lab::GATE.at(self.gate.namespace(), self.gate.name()), "Ready", "True", "")
    }
}

#[test]
fn the_platform_rolls_out_layer_by_layer() {
    let lab = lab::shared();
    let example = Example::load(&lab, "platform.yaml");
    let layers = ["crds", "operators", "resources", "config", "workloads", "edge"].into_iter().zip(-2..);
    let member = |(wave, (name, number)): (usize, (&str, i32))| {
        let mut member = example.member(&lab.name(name), wave);
        member["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"] = number.to_string().into();
        member
    };
    example.create(&layers.enumerate().map(member).collect::<Vec<_>>());
    example.rolled_out();
}

#[test]
fn every_database_is_ready_before_the_api() {
    let lab = lab::shared();
    let example = Example::load(&lab, "database-before-api.yaml");
    example.create(&[example.member("db-eu", 0), example.member("db-us", 0), example.member("api", 1)]);
    let gate = example.rolled_out();
    assert_eq!(gate.wave("database").items("/namespaces").len(), 2, "{gate}");
}

#[test]
fn a_custom_resource_syncs_at_the_first_attempt_after_its_operator() {
    const STORE: Kind = Kind("external-secrets.io/v1", "ClusterSecretStore");
    let lab = lab::shared();
    let example = Example::load(&lab, "external-secrets.yaml");
    let mut members = [
        example.member("external-secrets", 0),
        example.member("cluster-secret-store", 1),
        example.member("billing", 2),
    ];
    members[2]["metadata"]["labels"]["secrets"] = "external".into();
    let crd = lab::schemaless_crd(STORE, "Cluster");
    lab.adopt(&CRD.at("", crd.name()));
    example.repo.write("external-secrets/crd.json", &crd);
    // Argo CD reads a store's health from its status, which no operator is here to write.
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True", "message": "store validated"}]}});
    example.repo.write("cluster-secret-store/store.json", &STORE.object("", "vault", ready));

    let applications = lab.record(&APPLICATION.within("argocd"));
    example.create(&members);
    // Argo CD may keep the health of a CRD that was still being installed until its next poll, which the lab's has not.
    lab.wait("the operator to be ready", || example.judge.is_ready("external-secrets", 1));
    lab.wait("a poll to find it Healthy", || {
        lab.refresh("external-secrets")["status"]["health"]["status"] == "Healthy"
    });
    example.rolled_out();
    assert!(lab.find(&STORE.at("", "vault")).is_some());
    assert_eq!(lab.get(&app("cluster-secret-store")).items("/status/history").len(), 1);
    for change in applications.changes().iter().filter(|change| change.object.name() == "cluster-secret-store") {
        let state = &change.object["status"]["operationState"];
        assert!(state["retryCount"].is_null() && !["Failed", "Error"].contains(&state.text("/phase")), "{state}");
        assert!(!change.object["operation"].to_string().contains("SkipDryRun"), "{}", change.object["operation"]);
    }
}

#[test]
fn each_application_of_the_shop_follows_what_it_names() {
    let lab = lab::shared();
    let scene = lab.graph_scene(
        "shop",
        &[("postgres", &[]), ("cache", &[]), ("web", &["postgres"]), ("worker", &["postgres", "cache"])],
    );
    let text = fs::read_to_string(lab::checkout("examples/dependencies.yaml")).unwrap();
    let text = text.replace("https://git.example.com/shop.git", &scene.repo.url);
    let names = Regex::new(r"\b(shop|postgres|cache|web|worker)\b").unwrap();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&names.replace_all(&text, lab.name("$1"))).unwrap();
    scene.commit(1);
    objects.iter().rev().for_each(|object| drop(lab.apply(object)));
    scene.wait(1);
    scene.judge.assert_in_order();
}

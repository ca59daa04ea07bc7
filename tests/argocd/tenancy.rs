//! A gate in one team's namespace, written by a user who has rights there and nowhere else.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::lab::{self, APPLICATION, APPLICATION_SET, GATE, Json, Lab, Scene, application, member_of};
use crate::scene_extras::{config_map, names, wait_given, wait_reason};

pub struct Team<'a> {
    lab: &'a Lab,
    pub namespace: String,
    kubeconfig: PathBuf,
}

impl<'a> Team<'a> {
    pub fn new(lab: &'a Lab) -> Self {
        let namespace = lab.namespace("shop");
        let rules = json!([{
            "apiGroups": ["", "argoproj.io", "wavegate.io"],
            "resources": ["events", "applications", "wavegates"],
            "verbs": ["*"],
        }]);
        Self { lab, kubeconfig: lab.user(&lab.name("developer"), &namespace, rules), namespace }
    }

    fn kubectl(&self, arguments: &[&str]) -> lab::Run {
        self.lab.kubectl(arguments).kubeconfig(&self.kubeconfig)
    }

    pub fn apply(&self, object: &Value) {
        self.kubectl(&["apply", "--server-side", "--validate=false", "--filename=-"]).stdin(object).ok();
    }

    /// Moves a scene's gate and members into the team's namespace.
    pub fn adopt(&self, scene: &mut Scene) {
        let applications = scene.members.iter_mut().map(|member| &mut member.application);
        for object in applications.chain([&mut scene.gate]) {
            object["metadata"]["namespace"] = self.namespace.as_str().into();
        }
    }

    fn notify(&self, name: &str) {
        self.lab.annotate(&APPLICATION.at(&self.namespace, name), lab::REFRESH, "normal");
    }

    /// All that WaveGate tells the team.
    pub fn view(&self) -> String {
        let statuses = self.kubectl(&["get", "wavegates", "--output=jsonpath={.items[*].status}"]).ok();
        statuses + &self.kubectl(&["get", "events", "--output=jsonpath={.items[*].message}"]).ok()
    }
}

/// The names of what the controller has written to in a namespace, or tried to, Events aside.
fn written_in(lab: &Lab, namespace: &str) -> Vec<String> {
    let writes = lab.controller_requests().into_iter().filter(|request| request.is_write());
    writes.filter(|it| it.namespace == namespace && it.resource != "events").map(|it| it.name).collect()
}

#[test]
fn a_gate_neither_sees_nor_touches_another_teams_application_until_its_labels_allow_it() {
    let lab = lab::shared();
    let (team, bank) = (Team::new(&lab), lab.namespace("bank"));
    let mut scene = lab.named_scene("gate", &[("theirs", &["vault"]), ("ours", &["web"])]);
    let [vault, web] = names(&scene);
    team.adopt(&mut scene);
    // Its label has the gate's name, but without a namespace that means a gate in its own.
    let mut theirs = scene.members[0].application.clone();
    theirs["metadata"]["namespace"] = bank.as_str().into();
    theirs["metadata"]["name"] = "ledger".into();
    theirs["metadata"]["labels"]["lab/team"] = bank.as_str().into();
    theirs["spec"]["syncPolicy"] = json!({});
    scene.commit(1);
    let path = lab.apply(&theirs);
    lab.wait_object(&path, "a comparison", |app| app.text("/status/sync/status") == "OutOfSync");
    assert!(team.kubectl(&["get", "applications", "--namespace", &bank]).fails().contains("forbidden"));
    team.apply(&scene.members[1].application);

    let mut aim = |mut wave: Value| {
        wave["name"] = "theirs".into();
        scene.gate["spec"]["waves"][0] = wave;
        team.apply(&scene.gate);
        let gate = scene.wait_blocked(r#"wave "theirs""#);
        assert_eq!(gate.condition("Ready")["reason"], "NoApplication", "{gate}");
        gate.wave("theirs").to_string()
    };
    aim(json!({"namespaces": [lab.name("va*")]}));
    aim(json!({"selector": {"matchLabels": {"lab/team": bank}}}));
    let view = team.view();
    assert!(!view.contains("ledger") && !view.contains(&vault), "{view}");
    let absent = aim(json!({"applications": [format!("{bank}/absent")]}));
    let hidden = aim(json!({"applications": [format!("{bank}/ledger")]}));
    assert_eq!(hidden.replace("ledger", "absent"), absent, "a hidden Application looks like none at all");
    assert_eq!(written_in(&lab, &bank), [""; 0]);

    // Visible: it is waited for and refreshed, and never synced.
    let label = |labels: Value| lab.patch(&path, &json!({"metadata": {"labels": labels}}));
    label(json!({"wavegate.io/gate": null, "wavegate.io/visible": "true"}));
    wait_reason(&lab, &scene, "OutOfSync", &[&format!("{bank}/ledger"), "only observes it"]);
    scene.commit(2);
    let head = scene.repo.head();
    team.notify(&web);
    lab.wait_object(&path, "a refresh", |app| app.text("/status/sync/revision") == head);
    lab.stays(2, "nothing is synced", || scene.judge.seen().is_empty());

    // A member, by its own team's consent.
    label(json!({"wavegate.io/gate": scene.gate.name(), "wavegate.io/gate-namespace": team.namespace}));
    scene.wait(2);
    scene.judge.assert_in_order();
}

#[test]
fn a_forged_tracking_annotation_or_owner_reference_claims_no_owner_in_another_team() {
    let lab = lab::shared();
    let (team, bank) = (Team::new(&lab), lab.namespace("bank"));
    let mut scene = lab.named_scene("gate", &[("w0", &["annotated", "referring"]), ("w1", &["web"])]);
    let [annotated, referring, web] = names(&scene);
    team.adopt(&mut scene);

    // The other team's objects follow the same branch, so each would be refreshed if it were an owner.
    scene.repo.write("bank/settings.json", &config_map("settings", 1));
    scene.commit(1);
    let mut parent = application("ledger", scene.repo.source("bank"), &bank);
    parent["metadata"]["namespace"] = bank.as_str().into();
    parent["spec"]["syncPolicy"] = json!({});
    let parent = lab.apply(&parent);
    let template = json!({"metadata": {"name": "none"}, "spec": scene.members[0].application["spec"]});
    let spec = json!({"spec": {"generators": [{"list": {"elements": []}}], "template": template}});
    let set = lab.get(&lab.apply(&APPLICATION_SET.object(&bank, "accounts", spec)));

    let instance = format!("{bank}_ledger");
    let metadata = &mut scene.members[0].application["metadata"];
    metadata["labels"]["app.kubernetes.io/instance"] = instance.as_str().into();
    metadata["annotations"]["argocd.argoproj.io/tracking-id"] =
        format!("{instance}:argoproj.io/Application:{}/{annotated}", team.namespace).into();
    scene.members.iter().for_each(|member| team.apply(&member.application));
    team.apply(&scene.gate);
    scene.wait(1);
    // The forgery does fool Argo CD, which lists the forger among the parent's resources.
    lab.annotate(&parent, lab::REFRESH, "normal");
    lab.wait_object(&parent, "the forger to be listed", |parent| {
        parent.items("/status/resources").iter().any(|resource| resource["name"] == annotated)
    });
    scene.commit(2);
    team.notify(&web);
    scene.wait(2);

    // The garbage collector would delete the forger, but leaves an owner of a version that it cannot look up.
    scene.members[1].application["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "argoproj.io/v1", "kind": "ApplicationSet", "controller": true,
        "name": "accounts", "uid": set["metadata"]["uid"],
    }]);
    team.apply(&scene.members[1].application);
    scene.commit(3);
    team.notify(&web);
    wait_reason(&lab, &scene, "AwaitingOwner", &[&referring, "does not exist or does not list it"]);

    assert_eq!(written_in(&lab, &bank), [""; 0]);
    let view = team.view();
    assert!(!view.contains(&bank) && !view.contains("ledger"), "{view}");
    scene.judge.assert_in_order();
}

#[test]
fn a_true_owner_in_another_namespace_is_refreshed_and_named_and_nothing_more() {
    let lab = lab::shared();
    let team = Team::new(&lab);
    let mut scene = lab.scene(2, 1);
    let ([low, top], parent) = (names(&scene), scene.owner_name());
    team.adopt(&mut scene);
    scene.owner = lab::Owner::Parent;
    let sibling = member_of("elsewhere", application(&lab.name("ledger"), scene.repo.source(&low), &low));
    scene.repo.write("apps/sibling.json", &sibling);
    team.apply(&scene.gate);
    scene.create();
    scene.wait(1);

    scene.repo.write("apps/confidential.yaml", &"apiVersion: v1\nkind: ConfigMap\nmetadata: [".into());
    scene.commit(2);
    team.notify(&top);
    wait_reason(&lab, &scene, "AwaitingOwner", &[&format!("argocd/{parent}"), "look at its conditions"]);
    let error = lab.get(&lab::app(&parent)).condition("ComparisonError").to_string();
    assert!(error.contains("confidential"), "{error}");
    let view = team.view();
    assert!(!view.contains("confidential") && !view.contains("ledger"), "{view}");
    assert!(!written_in(&lab, "argocd").contains(&lab.name("ledger")));

    scene.repo.remove("apps/confidential.yaml").commit();
    team.notify(&top);
    wait_given(&lab, &scene, &top, 2);
    scene.judge.assert_in_order();
    lab.wait_condition(&GATE.at(&team.namespace, scene.gate.name()), "Ready", "True", "");
}

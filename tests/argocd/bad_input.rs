//! Gates that the API server refuses, and mistakes that it cannot see, which are held and reported.

use serde_json::{Value, json};

use crate::lab::{self, APPLICATION, Component, Json, Lab, Pods, Run, Scene, app};

fn apply_dry(lab: &Lab, waves: Value) -> Run {
    let gate = lab::gate(&lab.name("gate"), json!({"waves": waves}));
    lab.kubectl(&["apply", "--dry-run=server", "--filename=-"]).stdin(gate)
}

#[test]
fn kubectl_refuses_a_bad_gate_and_names_the_field() {
    let lab = lab::shared();
    let waves = |count: usize| (0..count).map(|n| json!({"name": format!("w{n}"), "syncWave": n})).collect::<Value>();
    let listing =
        |field: &str, count| json!([{"name": "w", field: (0..count).map(|n| format!("n{n}")).collect::<Value>()}]);
    // The most that the rule on `after` can cost: long names, and each list full.
    let name = |n: usize| format!("{n:063}");
    let dense = |n: usize| json!({"name": name(n), "syncWave": n, "after": (n.saturating_sub(50)..n).map(name).collect::<Value>()});
    let dense: Value = (0..200).map(dense).collect();
    let mut later = waves(200);
    later[198]["after"] = json!(["w0", "w199"]);
    let checked = |checks: Value| json!([{"name": "w", "checks": checks}]);
    let (job, query) = (json!({"cronJob": "smoke"}), json!({"source": "main", "query": "up", "max": 1}));
    let required = json!({"apiVersion": "v1", "kind": "Service", "name": "edge"});
    let refusals = [
        (checked(json!([{"name": "a"}])), "spec.waves[0].checks[0]", "exactly one of prometheus and job"),
        (checked(json!([{"name": "a", "job": job, "prometheus": query}])), "spec.waves[0].checks[0]", "exactly one"),
        (
            checked(json!([{"name": "a", "job": job}, {"name": "a", "job": job}])),
            "spec.waves[0].checks[1]",
            "Duplicate",
        ),
        (checked(json!([{"name": "a", "prometheus": {"source": "main", "query": "up"}}])), "prometheus", "min, max"),
        (json!([{"name": "w", "syncWave": 0, "requires": [required]}]), "requires[0]", "condition and expression"),
        (later, "spec.waves", "after may name only waves that stand before it"),
        (json!([{"name": "db", "syncWave": 0, "after": ["bd"]}]), "spec.waves", "after may name only"),
        (json!([{"name": "db", "syncWave": 0, "maxFailures": -1}]), "spec.waves[0].maxFailures", "0"),
        (json!([{"name": "db", "syncWave": 0, "maxFailures": "101%"}]), "spec.waves[0].maxFailures", "100"),
        (json!([{"name": "db", "syncWave": 0}, {"name": "db", "syncWave": 1}]), "spec.waves", "a name of its own"),
        (json!([{"name": "db", "syncWave": 0}, {"name": "api"}]), "spec.waves[1]", "namespaces"),
        (json!([{"name": "db", "namespaces": []}]), "spec.waves[0]", "namespaces"),
        (json!([{"syncWave": 0}]), "spec.waves[0].name", "Required"),
        (json!([{"name": "db", "syncWave": "first"}]), "spec.waves[0].syncWave", "integer"),
        (json!([{"name": "db", "namespace": ["db"]}]), "spec.waves[0].namespace", "unknown field"),
        (waves(201), "spec.waves", "200"),
        (listing("applications", 1001), "spec.waves[0].applications", "1000"),
        (listing("namespaces", 1001), "spec.waves[0].namespaces", "1000"),
    ];
    for (waves, field, cause) in refusals {
        let refusal = apply_dry(&lab, waves).fails();
        assert!(refusal.contains(field) && refusal.contains(cause), "{field} and {cause:?} are not in: {refusal:.600}");
    }
    for at_the_limit in [waves(200), listing("applications", 1000), listing("namespaces", 1000)] {
        apply_dry(&lab, at_the_limit).ok();
    }
    // It is too large for the annotation in which `apply` keeps a copy.
    let dense = lab::gate(&lab.name("gate"), json!({"waves": dense}));
    lab.kubectl(&["create", "--dry-run=server", "--filename=-"]).stdin(dense).ok();
}

/// Two waves of one member, `NAME-low` and `NAME-high`.
fn pair<'a>(lab: &'a Lab, name: &str) -> Scene<'a> {
    lab.named_scene(name, &[("low", &[&format!("{name}-low")]), ("high", &[&format!("{name}-high")])])
}

#[test]
fn a_malformed_gate_holds_its_members_and_affects_no_other() {
    let lab = lab::shared();
    let (mut glob, mut selector, sound) = (pair(&lab, "glob"), pair(&lab, "selector"), pair(&lab, "sound"));
    let mended = [glob.gate.clone(), selector.gate.clone()];
    glob.gate["spec"]["waves"][0]["namespaces"] = json!(["db-[a"]);
    selector.gate["spec"]["waves"][0]["selector"] = json!({"matchExpressions": [{"key": "tier", "operator": "In"}]});
    [&glob, &selector, &sound].into_iter().for_each(Scene::install);

    sound.wait(1);
    sound.judge.assert_in_order();
    for (scene, mistake) in [(&glob, "db-[a"), (&selector, "tier")] {
        scene.wait_condition("Stalled", "True", mistake);
        scene.wait_blocked(mistake);
        lab.wait_event(&scene.gate_path(), "Stalled", mistake);
        scene.assert_held(1, &scene.names());
    }

    mended.iter().for_each(|gate| drop(lab.apply(gate)));
    for scene in [&glob, &selector] {
        assert_eq!(scene.wait(1).condition("Stalled")["status"], "False");
        scene.judge.assert_in_order();
    }
}

#[test]
fn a_member_with_no_clear_place_is_held_and_reported() {
    let lab = lab::shared();
    let mut none = lab.named_scene("none", &[("only", &["placed"])]);
    let in_no_wave = none.add("in-no-wave", 1);

    let mut two = pair(&lab, "two");
    let in_two_waves = lab.name("two-high");
    two.gate["spec"]["waves"][0]["namespaces"] = json!([lab.name("two-*")]);

    let mut number = lab.named_scene("number", &[("only", &["misnumbered"])]);
    let misnumbered = lab.name("misnumbered");
    number.gate["spec"] = json!({});
    number.members[0].application["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"] = "first".into();

    let absent = lab.named_scene("absent", &[("only", &["orphan"])]);
    let orphan = lab.name("orphan");

    [&none, &two, &number].into_iter().for_each(Scene::install);
    absent.create();
    for (scene, member, cause) in
        [(&none, &in_no_wave, "no wave"), (&two, &in_two_waves, "high"), (&number, &misnumbered, "first")]
    {
        let gate = scene.wait_blocked(member);
        assert!(gate.condition("Ready").text("/message").contains(cause), "{gate}");
        scene.assert_held(1, &[member]);
    }
    lab.wait_event(&app(&orphan), "Orphaned", absent.gate.name());
    absent.assert_held(1, &[&orphan]);

    lab.apply(&absent.gate);
    absent.wait(1);
}

#[test]
fn an_unreadable_application_holds_the_waves_above_it_and_stops_no_watch() {
    let lab = lab::exclusive();
    let (scene, other) = (pair(&lab, "bad"), pair(&lab, "other"));
    let (low, high) = (lab.name("bad-low"), lab.name("bad-high"));
    for scene in [&scene, &other] {
        scene.install();
    }
    scene.wait(1);
    other.wait(1);
    lab.pods(&low, Pods::Held);
    scene.commit(2);
    scene.notify_all();
    scene.wait_blocked("Progressing");

    // Neither Argo CD nor its own CRD would put up with such an object, so the test writes the status in their place.
    let argocd = [Component::ApplicationController, Component::ApplicationSetController];
    argocd.into_iter().for_each(|component| lab.stop(component));
    lab.install(&lab::schemaless_crd(APPLICATION, "Namespaced"));
    let garbled = json!({"status": {"health": {"status": "Healthy"}, "conditions": "not a list"}});
    lab.wait("the schema to go", || lab.api().call("PATCH", &app(&low), &garbled).is_ok());

    // The controller meets it first in a watch, and after a restart in a list.
    for health in ["Degraded", "Suspended"] {
        lab.patch(&app(&lab.name("other-low")), &json!({"status": {"health": {"status": health}}}));
        other.wait_blocked(health);
        lab.wait_object(&scene.gate_path(), "Ready to name the unreadable Application", |gate| {
            gate.condition("Ready")["reason"] == "Unreadable" && gate.condition("Ready").text("/message").contains(&low)
        });
        lab.stays(1, "the upper wave is given no operation", || lab.get(&app(&high))["operation"].is_null());
        lab.controller().kill();
        lab.start_controller("main");
    }

    lab.patch(&app(&low), &json!({"status": {"health": {"status": "Progressing"}, "conditions": null}}));
    lab.start(Component::ApplicationController);
    lab.pods(&low, Pods::Normal);
    // Argo CD may have started too late to see the pod turn ready, and the lab never polls.
    lab.wait("the pod to turn ready", || scene.judge.is_ready(&low, 2));
    lab.notify(&low);
    scene.wait(2);
    scene.judge.assert_in_order();
}

//! Single steps over hand-made snapshots.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::api::{ENFORCED, READY, STALLED, WaveGate, WaveGateStatus, WaveRollout};
use crate::engine::{Facts, Protocol, Reply, Request, Waits};
use crate::model::*;

/// A Healthy Application in the namespace `argocd`.
pub fn app(name: &str, gate: Option<&str>, has_change: bool) -> App {
    let revision = Revision { head: Digest::default(), value: "abc".into() };
    let target =
        Arc::new(Target::new(Digest::default(), Digest::default(), Digest::default(), [revision].into(), "{}".into()));
    let diff = Diff { changed: has_change.then(|| "Deployment app".into()), ..Diff::default() };
    let mut app = App::new(Key::application("argocd", name));
    (app.comparison, app.health) = (Comparison::Done(Compared { target, at: None, diff }), Health::Healthy);
    (app.shape.gate, app.shape.destination.namespace) = (gate.map(|name| GateKey::new("argocd", name)), name.into());
    app
}

#[derive(Default)]
pub struct Around {
    waits: HashMap<GateKey, Waits>,
    required: Option<Required>,
    fence: Option<Fence>,
}

/// What one turn asked to be written.
#[derive(Default)]
pub struct Step {
    pub actions: Vec<Action>,
    pub status: WaveGateStatus,
    pub records: Vec<WaveRollout>,
    waits: Option<Waits>,
}

pub fn first_step(name: &str, spec: Value, apps: &[App], around: &Around) -> Step {
    let mut gate = WaveGate::new(name, serde_json::from_value(spec).unwrap());
    gate.metadata.namespace = Some("argocd".to_owned());
    let mut catalog = Catalog::new("argocd");
    apps.iter().for_each(|app| _ = catalog.insert(app.clone()));
    let mut protocol = Protocol::new(&gate, Vec::new());
    let (keys, now) = (protocol.state.required(), "2027-01-04T08:00:00Z".parse().unwrap());
    let turn = protocol.begin(&Facts {
        gate: &gate.metadata,
        catalog: &catalog,
        projects: &Projects::default(),
        required: &keys.into_iter().zip(around.required.clone()).collect(),
        fence: around.fence.as_ref().unwrap_or(&Fence::Present),
        waits: &around.waits,
        has_argocd_api: false,
        one_watch: true,
        is_receiver_open: &|_| false,
        room_for_events: 0,
        now,
    });
    let mut step = Step { waits: turn.waits, ..Step::default() };
    while let Some(request) = protocol.request() {
        match request {
            Request::Act(actions) => step.actions = actions,
            Request::Status(status, _) => step.status = *status,
            Request::Record(object) => step.records.push(*object),
            Request::CatchUp(_) | Request::Trim(..) => {}
        }
        protocol.reply(Reply::Done(1), now);
    }
    step
}

fn two_waves(lower: &str, upper: &str) -> Value {
    json!({"waves": [{"name": "lower", "applications": [lower]}, {"name": "upper", "applications": [upper]}]})
}

fn said(step: &Step, kind: &str) -> String {
    let condition = step.status.condition(kind).unwrap();
    format!("{} {}: {}", condition.status, condition.reason, condition.message)
}

#[test]
fn three_gates_that_wait_in_a_ring_are_stalled_and_name_only_what_they_see() {
    let apps = [app("a", Some("ga"), true), app("b", Some("gb"), true), app("c", Some("gc"), true)];
    let gates = [("ga", two_waves("b", "a")), ("gb", two_waves("c", "b")), ("gc", two_waves("a", "c"))];
    let mut around = Around::default();
    for (name, spec) in &gates[1..] {
        let step = first_step(name, spec.clone(), &apps, &around);
        assert!(said(&step, STALLED).starts_with("False"));
        around.waits.insert(GateKey::new("argocd", *name), step.waits.unwrap());
    }
    let stalled = said(&first_step("ga", gates[0].1.clone(), &apps, &around), STALLED);
    assert!(stalled.starts_with("True Cycle") && stalled.contains("through one more gate"), "{stalled}");
    assert!(stalled.contains("argocd/gb") && !stalled.contains("gc"), "{stalled}");
}

#[test]
fn enforced_names_what_breaks_the_promise() {
    let enforced = |upper: App, fence: Option<Fence>| {
        let apps = [app("lower", None, false), upper];
        said(&first_step("g", two_waves("lower", "upper"), &apps, &Around { fence, ..Around::default() }), ENFORCED)
    };
    let member = app("upper", Some("g"), false);
    assert!(enforced(member.clone(), None).starts_with("True"));
    assert!(enforced(member.clone(), Some(Fence::Missing("it is gone".into()))).starts_with("False FenceMissing"));
    assert!(enforced(app("upper", None, false), None).starts_with("False NotHeld"));
    assert!(enforced(App { installs_wavegate: true, ..member.clone() }, None).starts_with("False NotHeld"));
    assert!(enforced(App { uses_hydrator: true, ..member }, None).starts_with("False SourceHydrator"));
}

#[test]
fn health_that_misleads_lets_nothing_through() {
    let lower = app("lower", Some("g"), false);
    let mut emptied = lower.clone();
    if let Comparison::Done(compared) = &mut emptied.comparison {
        compared.diff = Diff { leftovers: Some(Digest::default()), only_leftovers: true, ..Diff::default() };
    }
    for (reason, lower) in [
        (
            "Deleting",
            App {
                deletion: Some(Box::new(crate::model::Deletion {
                    at: Default::default(),
                    is_confirmed: false,
                    resources: [].into(),
                })),
                ..lower.clone()
            },
        ),
        ("HealthSuspended", App { health: Health::Suspended, ..lower.clone() }),
        ("Unreadable", App { comparison: Comparison::Unreadable("bad".into()), ..lower.clone() }),
        ("ComparisonError", App { comparison: Comparison::Failed("bad".into()), ..lower.clone() }),
        ("WouldEmpty", emptied),
    ] {
        let step =
            first_step("g", two_waves("lower", "upper"), &[lower, app("upper", Some("g"), true)], &Around::default());
        assert!(step.actions.iter().all(|action| matches!(action.verb, Verb::Refresh)), "{reason}");
        let place = r#"wave "lower", namespace "lower", Application argocd/lower"#;
        assert!(said(&step, READY).starts_with(&format!("False {reason}: {place}")), "{}", said(&step, READY));
    }
    let step =
        first_step("g", two_waves("lower", "upper"), &[lower, app("upper", Some("g"), true)], &Around::default());
    assert!(matches!(&step.actions[..], [Action { verb: Verb::Operate { .. }, .. }]));
}

#[test]
fn a_requirement_tells_nothing_of_another_namespace() {
    let ready = |required: Required| {
        let requires =
            json!([{"apiVersion": "v1", "kind": "Pod", "name": "p", "namespace": "other", "condition": "Ready"}]);
        let spec = json!({"waves": [{"name": "w", "applications": ["a"], "requires": requires}]});
        said(
            &first_step(
                "g",
                spec,
                &[app("a", Some("g"), false)],
                &Around { required: Some(required), ..Around::default() },
            ),
            READY,
        )
    };
    let conditions =
        vec![RequiredCondition { kind: "Ready".into(), status: "True".into(), observed_generation: Some(1) }];
    let object = RequiredObject { namespaced: true, conditions, generation: Some(1), ..RequiredObject::default() };
    assert_eq!(ready(Required::Present(object.clone())), ready(Required::Absent { namespaced: true }));
    let visible = RequiredObject { visible: true, ..object };
    assert!(ready(Required::Present(visible.clone())).starts_with("True"));
    assert!(ready(Required::Present(RequiredObject { generation: Some(2), ..visible })).contains("older spec"));
}

#[test]
fn refreshes_in_flight_are_bounded() {
    let mut apps: Vec<App> = (0..500).map(|index| app(&format!("a{index}"), Some("g"), false)).collect();
    let mut changed = app("top", Some("g"), true);
    if let Comparison::Done(compared) = &mut changed.comparison {
        Arc::make_mut(&mut compared.target).revisions[0].value = "def".into();
    }
    apps.push(changed);
    apps[..10].iter_mut().for_each(|app| app.refresh_pending = true);
    let step = first_step("g", json!({}), &apps, &Around::default());
    assert_eq!(step.actions.iter().filter(|action| !action.operates()).count(), 54);
    assert!(step.actions.iter().all(|action| !action.app.refresh_pending));
}

#[test]
fn a_step_of_a_very_large_gate_acts_on_one_application_in_sixteen() {
    let apps: Vec<App> = (0..2048).map(|index| app(&format!("a{index}"), Some("g"), true)).collect();
    assert_eq!(first_step("g", json!({}), &apps, &Around::default()).actions.len(), 128);
}

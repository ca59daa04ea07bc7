use insta::assert_snapshot;
use serde_json::json;

use super::chain::Explanation;
use super::text;
use crate::api::{self, Reason, WavePhase, keys};
use crate::argocd::{Details, Symptom};
use crate::cli::cluster::fixtures::*;
use crate::model::{Child, ChildState, Comparison, GateKey};

fn explain(shop: &Shop, name: &str) -> Explanation {
    Explanation::of(shop.0.application(&key(name)).unwrap(), &shop.0, &shell(), time(0))
}

fn page(shop: &Shop, name: &str) -> String {
    unstyled(&text::render(&explain(shop, name), time(0)))
}

fn degraded() -> Shop {
    Shop::stuck(Reason::Degraded, "its health is Degraded")
}

#[test]
fn down_to_the_resource() {
    let mut shop = degraded();
    let [kind, namespace, name, state, message] =
        ["StatefulSet", "db-eu", "postgres", "Degraded", "0 of 3 pods\u{1b}]0;are\nready"].map(String::from);
    let symptoms = vec![Symptom { kind, namespace, name, state, message }];
    shop.0.details.insert(key("db-eu"), Details { symptoms, ..Details::default() });
    assert_snapshot!(page(&shop, "edge"));
}

/// `db-eu` becomes the member of another gate, above the Application `below`.
fn with_platform(below: &str, reason: Reason) -> Shop {
    let mut shop = Shop::stuck(Reason::OutOfSync, "it has a change, which this gate does not sync");
    shop.change("db-eu", |app| app.shape.gate = Some(GateKey::new("argocd", "platform")));
    let mut operator = member("operator", V2);
    operator.shape.gate = Some(GateKey::new("argocd", "platform"));
    operator.comparison = Comparison::Failed("kustomize build failed: no such file".into());
    shop.add(operator);
    let waves = json!([{"name": "base", "applications": [below]}, {"name": "stores", "applications": ["db-eu"]}]);
    shop.add_gate("platform", json!({"waves": waves}));
    shop.report("platform", &[blocker(below, reason, "it does not pass"), blocker("db-eu", Reason::AwaitingTurn, "")]);
    shop
}

#[test]
fn across_gates() {
    assert_snapshot!(page(&with_platform("operator", Reason::ComparisonError), "api"));
}

#[test]
fn gates_that_wait_for_each_other_end_the_chain() {
    let chain = explain(&with_platform("api", Reason::OutOfSync), "api").chain;
    assert_eq!(chain.last().unwrap().reason.as_deref(), Some("Cycle"));
}

#[test]
fn up_to_a_parent() {
    let mut shop = Shop::stuck(Reason::AwaitingOwner, "the parent argocd/root has yet to deliver a newer spec");
    let mut parent = member("root", V2);
    parent.shape.gate = None;
    parent.shape.children = [Child { key: key("db-eu"), state: ChildState::Unknown, sync_wave: 0 }].into();
    parent.comparison = Comparison::Failed("repository not accessible".into());
    shop.add(parent);
    shop.change("db-eu", |app| app.shape.claim.annotation = Some("root".into()));
    assert_snapshot!(page(&shop, "api"));
}

#[test]
fn causes_that_are_no_applications() {
    let mut shop = degraded();
    let wave = &mut shop.gate_mut().status.waves[0];
    (wave.phase, wave.passing, wave.blockers) = (WavePhase::Waiting, 2, Vec::new());
    (wave.reason, wave.message) = (Some("RequirementUnmet".into()), Some("the CRD is not Established".into()));
    let unmet = page(&shop, "api");

    shop.gate_mut().annotations.insert(keys::SUSPEND.into(), "incident".into());
    condition(shop.gate_mut(), api::READY, false, Reason::Suspended, "the gate is suspended: incident");
    assert_snapshot!(format!("{unmet}\n{}", page(&shop, "api")));
}

#[test]
fn applications_that_no_wave_holds() {
    let mut shop = Shop::at_rest();
    shop.add(member("cron", V1));
    shop.change("db-us", |app| app.shape.gate = None);
    shop.change("edge", |app| app.shape.gate = Some(GateKey::new("team", "shop")));
    let names = ["api", "db-us", "cron", "edge"];
    assert_eq!(names.map(|name| explain(&shop, name).held), [false, false, true, true]);
    assert_snapshot!(names.map(|name| page(&shop, name)).join("\n"));
}

#[test]
fn a_name_that_is_wrong_gets_the_nearest_right_one() {
    let shop = Shop::at_rest();
    let message = |namespace, name| shop.0.gate(&GateKey::new(namespace, name)).unwrap_err().message;
    assert_eq!(
        message("default", "shop"),
        "there is no gate shop in the namespace default; there is one in argocd: add -n argocd"
    );
    assert!(message("argocd", "shpo").ends_with("did you mean shop?"));
    assert!(message("argocd", "platform").ends_with("`kubectl get wavegates -A`"));
}

use insta::assert_snapshot;
use serde_json::json;

use super::chain::Explanation;
use super::text;
use crate::api::{self, Reason, WavePhase, keys};
use crate::argocd::{Details, Symptom};
use crate::cli::cluster::fixtures::*;
use crate::model::{Child, ChildState, Comparison, GateKey, Health};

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

/// The chain's Applications by name, and its last reason.
fn trail(shop: &Shop, name: &str) -> String {
    let chain = explain(shop, name).chain;
    let names: Vec<&str> = chain.iter().filter_map(|link| link.application.as_ref()?.strip_prefix("argocd/")).collect();
    format!("{}: {}", names.join(" "), chain.last().unwrap().reason.as_deref().unwrap_or("-"))
}

#[test]
fn along_depends_on_and_not_into_another_branch() {
    let shop = Shop::with_a_broken_branch();
    assert_eq!(["report", "web"].map(|name| explain(&shop, name).held), [true, false]);
    assert_snapshot!(["report", "web"].map(|name| page(&shop, name)).join("\n"));
}

#[test]
fn along_after_and_not_to_the_lowest_wave() {
    let mut shop = degraded();
    shop.gate_mut().spec.waves[1].after = Some(Vec::new());
    let blockers = [("db-eu", Reason::SyncFailed), ("api", Reason::Progressing), ("edge", Reason::AwaitingTurn)];
    shop.report("shop", &blockers.map(|(name, reason)| blocker(name, reason, "")));
    assert_eq!(trail(&shop, "edge"), "edge api: Progressing");
    shop.gate_mut().spec.waves[2].after = Some(vec!["data".into(), "api".into()]);
    assert_eq!(trail(&shop, "edge"), "edge db-eu: SyncFailed");
}

#[test]
fn along_gates_into_the_other_gate() {
    let mut shop = with_platform("operator", Reason::ComparisonError);
    let waves = json!([{"name": "platform", "gates": ["platform"]}, {"name": "own", "selector": {}}]);
    shop.add_gate("shop", json!({"waves": waves}));
    shop.report("shop", &[blocker("db-eu", Reason::OutOfSync, ""), blocker("api", Reason::AwaitingTurn, "")]);
    assert_eq!(trail(&shop, "api"), "api db-eu db-eu operator: ComparisonError");
}

#[test]
fn to_the_root_of_a_long_lane_that_status_has_no_room_for() {
    let lane =
        (0..50).map(|n| (format!("step-{n:02}"), if n == 0 { "base-*".into() } else { format!("step-{:02}", n - 1) }));
    let others = (0..25).map(|n| format!("other-{n}")).chain(["base-a".into(), "base-b".into()]);
    let edges: Vec<(String, String)> = lane.chain(others.map(|name| (name, String::new()))).collect();
    let mut shop = Shop::graph(&edges);
    edges[..50].iter().for_each(|(name, _)| shop.change(name, |app| compare(app, V2, true)));
    shop.change("base-b", |app| app.health = Health::Progressing);
    let failed = edges[50..75].iter().map(|(name, _)| blocker(name, Reason::SyncFailed, "its sync failed"));
    let waiting = edges[..50].iter().map(|(name, _)| waiting(name, "base-b"));
    shop.report("shop", &failed.chain([blocker("base-b", Reason::Progressing, "")]).chain(waiting).collect::<Vec<_>>());
    assert_eq!(explain(&shop, "step-49").chain.len(), 51);
    assert_snapshot!(page(&shop, "step-49"));
}

#[test]
fn a_tolerated_or_skipped_member_holds_less() {
    let mut shop = Shop::at_rest();
    shop.change("edge", |app| app.shape.depends_on = Some("db-eu".into()));
    shop.tolerate(&[blocker("db-eu", Reason::ComparisonError, "connection refused")]);
    assert_eq!(["api", "edge"].map(|name| trail(&shop, name)), ["api: -", "edge db-eu: ComparisonError"]);
    assert!(page(&shop, "db-eu").contains("its wave goes on without it"));

    let mut shop = Shop::with_a_broken_branch();
    shop.report("shop", &[blocker("cache", Reason::SyncFailed, "")]);
    assert_eq!(trail(&shop, "report"), "report worker cache: SyncFailed");
    shop.gate_mut().status.rollout.iter_mut().for_each(|rollout| rollout.skipped = vec!["app:argocd/cache".into()]);
    assert_eq!(trail(&shop, "report"), "report: -");
}

#[test]
fn to_a_mistake_in_depends_on() {
    let shop = Shop::graph(&[("a", "b"), ("b", "a"), ("above", "b"), ("postgres", ""), ("api", "postgers")]);
    assert_snapshot!(["above", "api"].map(|name| page(&shop, name)).join("\n"));
}

#[test]
fn to_a_dependency_that_soaks_or_was_rolled_back() {
    let mut shop = Shop::with_a_broken_branch();
    shop.gate_mut().spec.defaults = from_json(json!({"soak": "2m"}));
    shop.change("api", |app| deploy(app, time(-30)));
    assert_eq!(trail(&shop, "web"), "web api: Soaking");

    let mut shop = Shop::with_a_broken_branch();
    shop.report("shop", &[blocker("cache", Reason::AwaitingTurn, "its change is held by the rollback")]);
    let rollback = json!({"wave": "0", "cause": "its sync failed", "specs": ""});
    shop.gate_mut().status.rollout =
        from_json(json!({"token": "a1", "startedAt": time(-95), "phase": "RolledBack", "rollback": rollback}));
    assert_eq!(["worker", "web"].map(|name| trail(&shop, name)), ["worker cache: RolledBack", "web: -"]);
}

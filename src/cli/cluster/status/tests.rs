use insta::assert_snapshot;
use serde_json::json;

use super::report::{Report, Selection};
use super::{live, text};
use crate::api::{self, Reason, WavePhase, keys};
use crate::cli::cluster::fixtures::*;
use crate::cli::cluster::output::Format;
use crate::cli::cluster::snapshot::Scope;
use crate::model::{Comparison, GateKey};

fn report(shop: &Shop) -> Report {
    Report::of(&shop.0, &Selection::default(), &shell(), time(0))
}

fn page(shop: &Shop, all: bool) -> String {
    unstyled(&text::render(&report(shop), all, time(0)))
}

fn degraded() -> Shop {
    Shop::stuck(Reason::Degraded, "its health is Degraded")
}

#[test]
fn a_stuck_gate() {
    assert_snapshot!(page(&degraded(), false));
}

#[test]
fn a_stuck_gate_as_yaml() {
    assert_snapshot!(Format::Yaml.render(&report(&degraded()), String::new).unwrap());
}

#[test]
fn a_gate_that_people_have_been_at() {
    let mut shop = degraded();
    let gate = shop.gate_mut();
    gate.annotations.insert(keys::SUSPEND.into(), r#"{"by":"on-call","applications":["edge"]}"#.into());
    condition(gate, api::ENFORCED, false, Reason::FenceMissing, "the admission policy is missing");
    condition(gate, api::READY, false, Reason::AwaitingApproval, "wave \"api\": its changes wait for an approval");
    let status = &mut gate.status;
    status.manual_syncs = from_json(json!([
        {"application": "argocd/edge", "by": "on-call", "reason": "fix \u{1b}[2Jthe\nlogin", "at": time(-30)},
    ]));
    status.problems =
        from_json(json!([{"application": "argocd/cron", "reason": "NoWave", "message": "it matches no wave"}]));
    status.rollout.iter_mut().for_each(|rollout| rollout.skipped = vec!["data".into()]);
    status.wave = Some("api".into());
    (status.waves[1].phase, status.waves[1].approval) =
        (WavePhase::AwaitingApproval, from_json(json!({"token": "b2"})));
    (status.waves[0].phase, status.waves[0].healthy_since) = (WavePhase::Soaking, from_json(json!(time(-30))));
    assert_snapshot!(page(&shop, false));
}

#[test]
fn several_gates_with_an_orphan_and_no_controller() {
    let mut shop = degraded();
    shop.add_gate("platform", json!({}));
    let mut orphan = member("cron", V1);
    orphan.shape.gate = Some(GateKey::new("argocd", "shpo"));
    shop.add(orphan);
    shop.gate_mut().generation = Some(2);
    shop.0.leases.values_mut().for_each(|lease| lease.renew_time = from_json(json!(time(-700))));
    assert_snapshot!(page(&shop, false));
}

#[test]
fn a_thousand_applications_fit_a_screen() {
    let names: Vec<String> =
        (0..1000).map(|number| format!("{}-{number:03}", ["db", "api", "edge"][number % 3])).collect();
    let mut shop = Shop::with(&names);
    let blockers = names[900..].iter().filter(|name| name.starts_with("db")).map(|name| (name, Reason::Progressing));
    let waiting = names.iter().filter(|name| !name.starts_with("db")).map(|name| (name, Reason::AwaitingTurn));
    let blockers: Vec<_> = blockers.chain(waiting).map(|(name, why)| blocker(name, why, "not Healthy yet")).collect();
    shop.report("shop", &blockers);
    assert_snapshot!(page(&shop, false));

    let whole = page(&shop, true);
    assert!(names.iter().all(|name| whole.contains(&format!("argocd/{name} "))));
    let unlisted = whole.lines().find(|line| line.contains("argocd/db-999")).unwrap();
    assert!(unlisted.ends_with("not reported"), "what status leaves out must not seem to pass: {unlisted}");
}

#[test]
fn of_many_waves_those_around_the_front_are_shown() {
    let names: Vec<String> = (0..200).map(|number| format!("step-{number:03}")).collect();
    let mut shop = Shop::with(&names);
    shop.add_gate(
        "shop",
        json!({"waves": names.iter().map(|it| json!({"name": it, "namespaces": [it]})).collect::<Vec<_>>()}),
    );
    shop.report("shop", &[blocker("step-120", Reason::SyncFailed, "its sync failed")]);
    assert_snapshot!(page(&shop, false));
}

#[test]
fn with_few_rights_the_gates_own_status_is_shown_and_nothing_is_guessed() {
    let mut shop = degraded();
    ["db-eu", "db-us", "api", "edge"].into_iter().for_each(|name| drop(shop.0.catalog.remove(&key(name))));
    let mut stranger = member("cron", V1);
    stranger.shape.gate = Some(GateKey::new("hidden", "jobs"));
    shop.add(stranger);
    shop.0.leases.clear();
    (shop.0.lease_scope, shop.0.gate_scope) = (Scope::Only([].into()), Scope::Only(["argocd".into()].into()));
    shop.0.application_scope = Scope::Only([].into());
    shop.0.relate_gates();
    assert_snapshot!(page(&shop, false));
}

#[test]
fn a_watch_in_a_pipe_prints_what_changed() {
    let (before, after) = (report(&Shop::at_rest()), report(&degraded()));
    assert_eq!(live::changes(&after, &after, time(0)), "");
    assert_snapshot!(live::changes(&before, &after, time(0)));
}

#[test]
fn branches_with_several_rollouts_and_a_tolerated_member() {
    let mut shop = Shop::at_rest();
    shop.gate_mut().spec.waves[2].after = Some(vec!["data".into()]);
    shop.change("db-eu", |app| app.comparison = Comparison::Failed("connection refused".into()));
    shop.tolerate(&[blocker("db-eu", Reason::ComparisonError, "connection refused")]);
    let ready = page(&shop, false);

    let gate = shop.gate_mut();
    condition(gate, api::READY, false, Reason::RolledBack, "wave \"api\": its sync failed");
    condition(gate, api::STALLED, true, Reason::RolledBack, "wave \"api\": its sync failed");
    let rollback = json!({"wave": "api", "cause": "its sync failed", "specs": "", "kept": ["argocd/db-us"]});
    gate.status.rollout =
        from_json(json!({"token": "a1", "startedAt": time(-95), "phase": "RolledBack", "rollback": rollback}));
    gate.status.later_rollouts = from_json(
        json!([{"token": "b2", "startedAt": time(-5), "phase": "Releasing", "skipped": ["app:argocd/cron"]}]),
    );
    (gate.status.waves[1].phase, gate.status.waves[2].phase) = (WavePhase::Failed, WavePhase::AwaitingApproval);
    assert_snapshot!(format!("{ready}\n{}", page(&shop, false)));
}

#[test]
fn ten_thousand_applications_in_one_split_wave_fit_a_screen() {
    let name = |number: usize| format!("app-{number:04}");
    let edges: Vec<_> =
        (0..10_000_usize).map(|n| (name(n), n.checked_sub(200).map(name).unwrap_or_default())).collect();
    let mut shop = Shop::graph(&edges);
    let above = (1..50).map(|depth| waiting(&name(7 + 200 * depth), &name(7)));
    shop.report(
        "shop",
        &[blocker(&name(7), Reason::SyncFailed, "its sync failed")].into_iter().chain(above).collect::<Vec<_>>(),
    );
    let warning = |n| json!({"application": name(n), "reason": "NoApplication", "message": "its glob matches nothing"});
    shop.gate_mut().status.warnings = from_json((0..50).map(warning).collect());
    assert_snapshot!(page(&shop, false));
}

#[test]
fn of_many_branches_those_that_need_a_look_are_shown() {
    let names: Vec<String> = (0..100).map(|number| format!("lane-{number:02}")).collect();
    let mut shop = Shop::with(&names);
    let waves: Vec<_> = names.iter().map(|it| json!({"name": it, "namespaces": [it], "after": []})).collect();
    shop.add_gate("shop", json!({"waves": waves}));
    shop.report("shop", &["lane-20", "lane-90"].map(|name| blocker(name, Reason::SyncFailed, "its sync failed")));
    let page = page(&shop, false);
    assert!(["\nlane-20    Failed", "\nlane-90    Waiting", "(88 more)"].iter().all(|it| page.contains(it)), "{page}");
}

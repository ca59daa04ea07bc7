//! `--app` and `--wave`, and tolerated members.

use serde_json::json;

use super::run::Run;
use crate::api::{Blocker, Reason, WavePhase};
use crate::cli::cluster::fixtures::*;
use crate::cli::cluster::wait::part::Wanted;
use crate::cli::cluster::wait::waiter::{Verdict, Waiter};
use crate::model::*;

fn wait_for(shop: Shop, head: &'static str, applications: &[&str], waves: &[&str]) -> Run {
    let applications = applications.iter().map(|name| name.parse().unwrap()).collect();
    let wanted = Wanted { applications, waves: waves.iter().map(ToString::to_string).collect() };
    let mut run = Run::new(shop, head, None);
    run.waiter = Waiter::new(wanted, None, true);
    run
}

#[track_caller]
fn fails(mut run: Run, seconds: u32, words: &str) {
    let verdict = run.go(seconds);
    assert!(matches!(&verdict, Verdict::Failed(cause) if cause.contains(words)), "{verdict:?}");
}

#[test]
fn a_broken_branch_fails_only_the_waits_that_depend_on_it() {
    let mut web = wait_for(Shop::with_a_broken_branch(), V2, &["web"], &[]);
    assert_eq!((web.go(5), web.refreshed), (Verdict::Done, vec!["api db web".to_owned()]));
    fails(wait_for(Shop::with_a_broken_branch(), V2, &["report"], &[]), 8, "argocd/cache: its sync failed");
    fails(wait_for(Shop::with_a_broken_branch(), V2, &["web", "argocd/cache"], &[]), 8, "argocd/cache");
    fails(Run::new(Shop::with_a_broken_branch(), V2, None), 8, "argocd/cache");
}

#[test]
fn a_part_never_succeeds_on_the_commit_before_and_waits_out_its_soak() {
    let mut run = wait_for(Shop::with_a_broken_branch(), V3, &["api"], &[]);
    run.waits(60, "has a change that is not synced yet");
    run.shop.change("api", |app| compare(app, V3, false));
    run.waits(10, "argocd/db has a change");
    run.shop.change("db", |app| compare(app, V3, false));
    run.shop.gate_mut().spec.defaults = from_json(json!({"soak": "2m"}));
    run.shop.change("api", |app| deploy(app, time(run.second)));
    run.waits(118, "argocd/api: it is Healthy, and soaks until");
    assert_eq!(run.go(5), Verdict::Done);
}

#[test]
fn in_a_split_wave_only_what_has_run_out_of_its_own_time_fails() {
    let slow = |since: i64| {
        let mut shop = Shop::with_a_broken_branch();
        shop.gate_mut().spec.defaults = from_json(json!({"timeout": "5m"}));
        shop.change("api", |app| app.health = Health::Progressing);
        let slow =
            Blocker { since: from_json(json!(time(since))), ..blocker("api", Reason::Progressing, "it is slow") };
        shop.report("shop", &[blocker("cache", Reason::SyncFailed, "its sync failed"), slow]);
        wait_for(shop, V2, &["web"], &[])
    };
    slow(0).waits(60, "argocd/api: it is slow");
    fails(slow(-300), 8, "argocd/api: it is slow, and it has timed out");
}

#[test]
fn a_failure_counts_where_status_has_no_room_for_it() {
    let names: Vec<String> = (0..30).map(|n| format!("db-{n:02}")).collect();
    let edges: Vec<(&str, &str)> = names.iter().map(|name| (&**name, "")).chain([("api", "db-29")]).collect();
    let mut shop = Shop::graph(&edges);
    shop.change("db-29", |app| app.comparison = Comparison::Failed("no such file".into()));
    shop.report("shop", &names.iter().map(|name| blocker(name, Reason::ComparisonError, "")).collect::<Vec<_>>());
    fails(wait_for(shop, V1, &["api"], &[]), 40, "cannot compare argocd/db-29: no such file");
}

#[test]
fn a_rollback_fails_only_its_own_branch() {
    let rolled_back = || {
        let mut shop = Shop::with_a_broken_branch();
        shop.change("cache", |app| compare(app, V2, true));
        let held = |name| blocker(name, Reason::AwaitingTurn, "its change is held by the rollback");
        shop.report("shop", &["cache", "worker", "report"].map(held));
        let rollback = json!({"wave": "0", "cause": "its sync failed", "specs": "", "kept": ["argocd/db"]});
        shop.gate_mut().status.rollout =
            from_json(json!({"token": "a1", "startedAt": time(-95), "phase": "RolledBack", "rollback": rollback}));
        shop
    };
    assert_eq!(wait_for(rolled_back(), V2, &["web"], &[]).go(5), Verdict::Done);
    fails(wait_for(rolled_back(), V2, &["worker"], &[]), 8, "rollback");
}

#[test]
fn a_wave_waits_for_those_that_it_comes_after_and_an_application_not_for_its_mates() {
    let stuck = || Shop::stuck(Reason::SyncFailed, "its sync failed");
    assert_eq!(wait_for(stuck(), V2, &["db-us"], &[]).go(5), Verdict::Done);
    fails(wait_for(stuck(), V2, &[], &["api"]), 8, "argocd/db-eu");

    let mut shop = stuck();
    shop.gate_mut().spec.waves[1].after = Some(Vec::new());
    shop.change("api", |app| compare(app, V2, false));
    shop.report("shop", &[blocker("db-eu", Reason::SyncFailed, "its sync failed")]);
    let mut run = wait_for(shop, V2, &[], &["api"]);
    let wave = &mut run.shop.gate_mut().status.waves[1];
    (wave.phase, wave.message) = (WavePhase::Waiting, Some("the CRD is not Established".into()));
    run.waits(30, "the CRD is not Established");
    run.shop.report("shop", &[blocker("db-eu", Reason::SyncFailed, "its sync failed")]);
    assert_eq!((run.go(3), run.refreshed), (Verdict::Done, vec!["api".to_owned()]));
}

#[test]
fn a_stream_of_commits_does_not_starve_a_part() {
    let overtaken = |arrives: bool| {
        let mut run = wait_for(Shop::with_a_broken_branch(), V3, &["api"], &[]);
        run.waits(3, "has a change");
        run.shop.change("db", |app| compare(app, V3, false));
        run.waits(3, "argocd/api has a change");
        run.shop.change("db", |app| compare(app, V1, true));
        run.shop.change("api", |app| compare(app, V3, !arrives));
        run.go(10) == Verdict::Done
    };
    assert!(overtaken(true) && !overtaken(false));
}

#[test]
fn a_name_that_the_gate_lacks_is_an_error_once_no_owner_may_bring_it() {
    let unable = |mut run: Run, seconds| match run.go(seconds) {
        Verdict::Unable(cause) => cause,
        other => panic!("{other:?}"),
    };
    assert!(unable(wait_for(Shop::at_rest(), V1, &["egde"], &[]), 1).ends_with("did you mean argocd/edge?"));
    assert!(unable(wait_for(Shop::at_rest(), V1, &[], &["web"]), 1).ends_with("data, api, edge"));

    let with_parent = || {
        let (mut shop, mut root) = (Shop::at_rest(), member("root", V1));
        let child = |name, state| Child { key: key(name), state, sync_wave: 0 };
        root.shape.children = [child("api", ChildState::Applied), child("db-new", ChildState::Unapplied)].into();
        root.shape.gate = None;
        shop.add(root);
        shop.change("api", |app| app.shape.claim.annotation = Some("root".into()));
        let mut run = wait_for(shop, V1, &["db-new"], &[]);
        run.waits(60, "argocd/root has yet to apply its child argocd/db-new");
        run.shop.change("root", |root| root.shape.children[1].state = ChildState::Applied);
        run
    };
    assert!(unable(with_parent(), 12).starts_with("the gate has no Application db-new"));
    let mut run = with_parent();
    run.shop.add(member("db-new", V1));
    run.shop.report("shop", &[]);
    assert_eq!(run.go(6), Verdict::Done);
}

/// `db-eu` is cut off, and its wave does without it.
fn tolerating() -> Shop {
    let mut shop = Shop::at_rest();
    shop.change("db-eu", |app| app.comparison = Comparison::Failed("connection refused".into()));
    shop.tolerate(&[blocker("db-eu", Reason::ComparisonError, "connection refused")]);
    shop
}

#[test]
fn a_tolerated_member_holds_only_a_wait_for_itself() {
    for mut run in [Run::new(tolerating(), V1, None), wait_for(tolerating(), V1, &["api"], &["data"])] {
        assert_eq!((run.go(5), run.waiter.tolerated), (Verdict::Done, vec![key("db-eu")]));
    }
    let mut silent = Run::new(tolerating(), V1, None);
    silent.shop.change("db-eu", |app| app.refresh_pending = true);
    silent.waits(9, "refreshing argocd/db-eu");
    assert_eq!(silent.go(5), Verdict::Done);
    fails(wait_for(tolerating(), V1, &["db-eu"], &[]), 8, "goes on without it");
}

#[test]
fn a_commit_that_may_mend_a_tolerated_member_is_waited_for() {
    let mut shop = Shop::at_rest();
    ["db-us", "api", "edge"].into_iter().for_each(|name| shop.change(name, |app| compare(app, V3, false)));
    shop.change("db-eu", |app| compare(app, V2, true));
    shop.tolerate(&[blocker("db-eu", Reason::SyncFailed, "its sync failed")]);
    let mut run = Run::new(shop, V3, None);
    run.waits(6, "argocd/db-eu has a change");
    run.shop.report("shop", &[blocker("db-eu", Reason::Syncing, "its sync is running")]);
    run.waits(30, "its sync is running");
}

#[test]
fn tolerated_members_that_status_has_no_room_for_are_not_waited_for() {
    let names: Vec<String> = (0..60).map(|n| format!("db-{n:02}")).chain(["api".into(), "edge".into()]).collect();
    let with = |unwell: usize| {
        let mut shop = Shop::with(&names);
        names[..unwell].iter().for_each(|name| shop.change(name, |app| app.health = Health::Degraded));
        shop.tolerate(&names[..30].iter().map(|name| blocker(name, Reason::TimedOut, "")).collect::<Vec<_>>());
        Run::new(shop, V1, None)
    };
    let mut run = with(30);
    assert_eq!((run.go(15), run.waiter.tolerated.len()), (Verdict::Done, 30));
    with(31).waits(30, "is Degraded");
}

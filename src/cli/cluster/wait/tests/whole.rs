use serde_json::json;

use super::run::{MEMBERS, Run};
use crate::api::{Reason, WavePhase};
use crate::argocd::Details;
use crate::cli::cluster::fixtures::*;
use crate::cli::cluster::wait::part::Wanted;
use crate::cli::cluster::wait::refreshes::Refreshes;
use crate::cli::cluster::wait::waiter::{Verdict, Waiter};
use crate::model::*;

#[test]
fn a_ready_that_is_about_the_commit_before_does_not_count() {
    let mut run = Run::new(Shop::at_rest(), V2, None);
    run.waits(100, "has a change that is not synced yet");
    assert_eq!(run.refreshed, [MEMBERS.join(" ")]);
    run.roll_out(V2);
    run.waits(2, "making sure");
    run.shop.report("shop", &[blocker("edge", Reason::Soaking, "it soaks")]);
    run.waits(20, "it soaks");
    run.roll_out(V2);
    assert_eq!(run.go(3), Verdict::Done);
}

#[test]
fn leftovers_that_may_be_meant_to_stay_need_the_controllers_word() {
    let with_leftovers = || {
        let mut run = Run::new(Shop::at_rest(), V1, None);
        run.shop.change("api", |app| {
            if let Comparison::Done(compared) = &mut app.comparison {
                compared.diff.leftovers = Some(Digest::of(["old"]));
            }
        });
        run.waits(9, "making sure");
        run
    };
    assert_eq!(with_leftovers().go(5), Verdict::Done);
    let mut unattended = with_leftovers();
    unattended.shop.0.leases.clear();
    unattended.waits(100, "argocd/api may have work left");
}

#[test]
fn a_refresh_that_was_already_asked_for_is_waited_out_and_repeated() {
    let mut run = Run::new(Shop::at_rest(), V1, None);
    run.shop.change("api", |app| app.refresh_pending = true);
    run.waits(10, "refreshing argocd/api");
    run.shop.change("api", |app| app.refresh_pending = false);
    assert_eq!(run.go(5), Verdict::Done);
    assert_eq!(run.refreshed, ["db-eu db-us edge", "api"]);
}

#[test]
fn owners_are_refreshed_from_the_root_down_and_must_deliver() {
    let mut shop = Shop::at_rest();
    let mut set = App::new(Key::new(Kind::ApplicationSet, "argocd", "set"));
    (set.comparison, set.shape.claim.annotation) = (Comparison::Generated, Some("root".into()));
    let mut root = member("root", V1);
    root.shape.gate = None;
    root.shape.children = [Child { key: set.key.clone(), state: ChildState::Unapplied, sync_wave: 0 }].into();
    MEMBERS.iter().for_each(|name| shop.change(name, |app| app.shape.claim.set = Some(("set".into(), set.uid))));
    [root, set.clone()].into_iter().for_each(|owner| shop.add(owner));

    let mut run = Run::new(shop, V1, None);
    run.waits(50, "argocd/root has yet to apply its child argocd/set");
    assert_eq!(run.refreshed, ["root", "set", "set", &MEMBERS.join(" ")]);

    run.refreshed.clear();
    run.shop.change("root", |root| root.shape.children[0].state = ChildState::Applied);
    run.shop.change_key(&set.key, |set| set.spec = Digest::of(["delivered"]));
    run.shop.change("api", |app| app.spec = Digest::of(["another ref"]));
    assert_eq!(run.go(10), Verdict::Done);
    assert_eq!(run.refreshed, ["set", "set", "api"]);
}

#[test]
fn a_set_is_asked_again_only_after_the_pass_that_the_first_request_may_have_queued() {
    let mut set = App::new(Key::new(Kind::ApplicationSet, "argocd", "set"));
    set.comparison = Comparison::Generated;
    let at = |version: u64| std::sync::Arc::new(App { version, ..set.clone() });
    let mut refreshes = Refreshes::new(true);
    refreshes.see(&at(0), time(0));
    refreshes.asked(&at(0), time(0));
    refreshes.see(&at(2), time(3));
    assert_eq!([3, 5, 6].map(|second| refreshes.is_due(&set.key, time(second))), [false, false, true]);
    assert!(!refreshes.is_fresh(&set.key));
    refreshes.asked(&at(2), time(6));
    refreshes.see(&at(4), time(7));
    assert!(refreshes.is_fresh(&set.key));
}

#[test]
fn a_failure_ends_it_only_if_it_is_the_present_commits() {
    let stalled = || Shop::stuck(Reason::SyncFailed, "its sync failed");
    assert!(matches!(Run::new(stalled(), V2, None).go(8), Verdict::Failed(cause) if cause.contains("db-eu")));

    let mut mended = Run::new(stalled(), V3, None);
    mended.waits(25, "its sync failed");
    mended.roll_out(V3);
    assert_eq!(mended.go(3), Verdict::Done);

    let mut unattended = Run::new(stalled(), V2, None);
    unattended.shop.0.leases.clear();
    unattended.waits(100, "no controller holds the Lease");
}

#[test]
fn an_answer_with_an_error_confirms_nothing_and_fails_if_it_lasts() {
    let broken = || {
        let mut run = Run::new(Shop::at_rest(), V1, None);
        run.shop.change("api", |app| app.comparison = Comparison::Failed("no route to Git".into()));
        run.waits(20, "no route to Git");
        run
    };
    assert!(matches!(broken().go(15), Verdict::Failed(cause) if cause.contains("no route to Git")));

    let mut run = broken();
    run.head = V2;
    run.shop.change("api", |app| compare(app, V1, false));
    run.waits(20, "argocd/api has a change");
}

#[test]
fn a_revision_that_is_pushed_late_is_waited_for() {
    let mut run = Run::new(Shop::at_rest(), V1, Some(&V2[..7].to_uppercase()));
    run.waits(30, "no Application shows the revision");
    assert!(run.asked_git >= 2);

    // One hears of it by itself, and has nothing to sync. The others must still be asked.
    run.head = V2;
    run.shop.change("edge", |app| compare(app, V2, false));
    run.waits(5, "has a change that is not synced yet");
    run.roll_out(V2);
    assert_eq!((run.go(3), run.waiter.overtaken_by()), (Verdict::Done, None));
}

#[test]
fn a_later_commit_counts_only_with_proof_that_it_came_later() {
    let overtaken = || {
        let mut run = Run::new(Shop::at_rest(), V3, Some(V2));
        run.roll_out(V3);
        run.waits(15, "only 3c4d5e6");
        run
    };
    let (mut by_git, mut by_history) = (overtaken(), overtaken());
    by_git.waiter.learn_descendant(V3.into());
    by_history.shop.0.details.insert(key("api"), Details { deployed: vec![vec![V2.into()]], ..Details::default() });
    for mut run in [by_git, by_history] {
        assert_eq!((run.go(8), run.waiter.overtaken_by()), (Verdict::Done, Some(V3.into())));
    }
}

#[test]
fn without_refreshes_all_who_follow_the_ref_must_have_noticed() {
    let mut run = Run::new(Shop::at_rest(), V2, None);
    run.waiter = Waiter::new(Wanted::default(), Some(V2.into()), false);
    run.shop.change("edge", |app| compare(app, V2, false));
    run.waits(30, "argocd/api has yet to notice");
    run.roll_out(V2);
    assert_eq!((run.go(3), run.refreshed.len()), (Verdict::Done, 0));
}

#[test]
fn a_stream_of_commits_does_not_starve_it() {
    let followed_by_another = |last_word: WavePhase, arrives: bool| {
        let mut run = Run::new(Shop::stuck(Reason::Progressing, "it is Progressing"), V2, None);
        run.waits(5, "it is Progressing");
        if arrives {
            run.roll_out(V2);
        }
        run.shop.report("shop", &[blocker("edge", Reason::Soaking, "it soaks")]);
        run.shop.gate_mut().status.waves[2].phase = last_word;
        run.waits(5, "it soaks");
        MEMBERS.iter().for_each(|name| run.shop.change(name, |app| compare(app, V3, true)));
        run.shop.report("shop", &[blocker("api", Reason::Syncing, "it syncs")]);
        run.shop.gate_mut().status.rollout =
            from_json(json!({"token": "a2", "startedAt": time(9), "phase": "Gathering"}));
        run.go(5) == Verdict::Done
    };
    assert!(followed_by_another(WavePhase::Soaking, true));
    assert!(!followed_by_another(WavePhase::Soaking, false));
    assert!(!followed_by_another(WavePhase::Failed, true));
}

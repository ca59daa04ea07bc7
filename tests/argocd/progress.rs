//! A gate is as hard to stall as it is to get past, and says what it waits for.
//! A test with a deadline takes the lab alone, so that it does not time its neighbours' load on Argo CD.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::lab::{self, Json, Owner, Pods, app, member_of};
use crate::scene_extras::{by_hand, hook, names, wait_given, wait_reason, was_given};

#[test]
fn a_commit_every_second_keeps_the_order_and_does_not_starve_the_top_wave() {
    let lab = lab::exclusive();
    let scene = lab.scene(3, 1).installed();
    let began = Instant::now();
    for second in 1..=40 {
        scene.commit(second + 1);
        if second % 4 == 0 {
            scene.notify_all()
        } else {
            scene.notify_top()
        }
        thread::sleep(Duration::from_secs(second.into()).saturating_sub(began.elapsed()));
    }
    let of_the_top = scene.judge.steps().into_iter().filter(|step| step.wave == 2 && step.version > 1);
    let taken: BTreeSet<u32> = of_the_top.map(|step| step.version).collect();
    scene.judge.assert_in_order();
    assert!(taken.len() >= 3, "while the commits came, the top wave took only {taken:?}");
    scene.wait(41);
    scene.judge.assert_in_order();
}

#[test]
fn a_commit_that_only_the_top_wave_hears_of_mid_rollout_waits_for_the_next_rollout() {
    let lab = lab::shared();
    let scene = lab.scene(3, 1).installed();
    let [_, middle, top] = names(&scene);
    lab.pods(&middle, Pods::Held);
    scene.commit(2);
    scene.notify_top();
    wait_given(&lab, &scene, &middle, 2);
    scene.commit(3);
    lab.refresh(&top);
    lab.pods(&middle, Pods::Normal);
    wait_given(&lab, &scene, &top, 3);
    scene.judge.assert_in_order();
    scene.wait(3);
}

#[test]
fn a_fix_replaces_a_broken_rollout_within_20_seconds_and_the_broken_version_goes_no_higher() {
    let lab = lab::exclusive();
    let scene = lab.scene(3, 1).installed();
    let [low, middle, _] = names(&scene);
    for (broken, fixed) in [(2, 3), (4, 5)] {
        if broken == 4 {
            // With this hook the broken sync never ends by itself, so it has to be terminated.
            scene.repo.write(&format!("{middle}/hook.json"), &hook("PostSync", "check"));
        }
        scene.commit_broken(broken, &[&middle]);
        scene.notify_all();
        wait_given(&lab, &scene, &middle, broken);

        scene.commit(fixed);
        scene.notify_all();
        lab.wait_within(20, "the fix to reach the broken wave", || was_given(&scene, &middle, fixed));
        scene.wait(fixed);
        assert_eq!(scene.judge.changed_to(broken), [low.as_str(), &middle]);
    }
    scene.judge.assert_in_order();
}

#[test]
fn a_stall_in_an_upper_wave_holds_nothing_below_it() {
    let lab = lab::exclusive();
    let scene = lab.scene(3, 1).installed();
    let [low, middle, top] = names(&scene);
    scene.commit_broken(2, &[&top]);
    scene.notify_all();
    wait_reason(&lab, &scene, "Progressing", &[&top]);

    scene.commit_only(3, &[&low, &middle]);
    lab.notify(&middle);
    lab.wait_within(20, "the later commit to reach the lowest wave", || was_given(&scene, &low, 3));
    lab.wait("it to reach the middle wave", || scene.judge.is_ready(&middle, 3));
    scene.judge.assert_in_order();
    wait_reason(&lab, &scene, "Progressing", &[&top]);
}

#[test]
fn gates_that_wait_for_each_other_are_stalled_with_the_cycle_until_one_is_reordered() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    let [first, second] = names(&scene);
    let other_name = lab.name("other");
    let waves = |lower: &str, upper: &str| json!({"waves": [{"name": "lower", "applications": [lower]}, {"name": "upper", "applications": [upper]}]});
    scene.members[0].application = member_of(&other_name, scene.members[0].application.take());
    let other = lab.apply(&lab::gate(&other_name, waves(&second, &first)));
    scene.install();

    for path in [&scene.gate_path(), &other] {
        let gate = lab.wait_condition(path, "Stalled", "True", "cycle");
        let stalled = gate.condition("Stalled");
        assert_eq!(stalled["reason"], "Cycle");
        for part in [scene.gate.name(), &other_name, &first, &second, "reorder the waves"] {
            assert!(stalled.text("/message").contains(part), "{part} is not in {stalled}");
        }
    }
    assert_eq!(scene.judge.changed_to(1), [""; 0]);

    lab.apply(&lab::gate(&other_name, waves(&first, &second)));
    scene.wait(1);
    lab.wait_condition(&other, "Ready", "True", "");
    scene.judge.assert_in_order();
}

#[test]
fn a_wait_that_only_a_person_can_end_says_what_to_do_and_ends_when_that_is_done() {
    let lab = lab::shared();
    let mut scene = lab.scene(2, 1);
    scene.owner = Owner::Parent;
    let mut scene = scene.installed();
    let ([low, top], parent) = (names(&scene), scene.owner_name());

    // Argo CD leaves the lower wave's refresh unanswered.
    let skip = |value: Value| {
        lab.patch(&app(&low), &json!({"metadata": {"annotations": {"argocd.argoproj.io/skip-reconcile": value}}}))
    };
    skip("true".into());
    scene.commit(2);
    scene.notify_top();
    scene.assert_held(2, &[&top]);
    wait_reason(&lab, &scene, "Confirming", &[&low, "refresh unanswered"]);
    skip(Value::Null);
    scene.wait(2);

    // The parent cannot be rendered, and after that does not sync by itself.
    lab.patch(&app(&parent), &json!({"spec": {"syncPolicy": null}}));
    scene.members[0].application["spec"]["source"]["targetRevision"] = scene.commit(3).into();
    scene.write_applications();
    scene.repo.write("apps/malformed.yaml", &"apiVersion: v1\nkind: ConfigMap\nmetadata: [".into()).commit();
    scene.notify_top();
    wait_reason(&lab, &scene, "AwaitingOwner", &[&parent, "until it is mended", "malformed.yaml"]);
    scene.repo.remove("apps/malformed.yaml").commit();
    lab.notify(&parent);
    wait_reason(&lab, &scene, "AwaitingOwner", &[&parent, "sync that parent"]);
    scene.assert_held(3, &[&top]);
    lab.patch(&app(&parent), &by_hand(json!({})));
    scene.wait(3);
    scene.judge.assert_in_order();
}

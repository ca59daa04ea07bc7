//! What needs a newer Argo CD, on whichever one the lab runs.

use crate::lab;
use crate::scene_extras::argocd_is_at_least;
use crate::steering::ladder;
use crate::teardown::ask_for_reverse;

#[test]
fn a_gate_says_whether_argo_cd_can_hold_an_application_and_orders_syncs_either_way() {
    let lab = lab::shared();
    let (mut scene, [low, _]) = ladder(&lab, "gate");
    ask_for_reverse(&mut scene);
    let scene = scene.installed();
    scene.commit(2);
    scene.notify_top();
    scene.wait(2);
    scene.judge.assert_in_order();

    let too_old = format!("{low}: Argo CD does not show that it obeys its Delete=confirm, which takes version 3.4");
    let (status, message) = if argocd_is_at_least(3, 4) { ("True", "") } else { ("False", too_old.as_str()) };
    scene.wait_condition("Enforced", status, message);
}

//! Gates go on through an upgrade from an earlier commit, and through a `helm rollback` to it.
//! It builds that commit, so it runs only when named: `cargo test --test upgrade`.

use wavegate_lab as lab;

#[path = "../argocd/scene_extras.rs"]
#[expect(dead_code, reason = "the real suite uses the rest")]
mod scene_extras;
#[path = "../argocd/steering.rs"]
#[expect(dead_code, reason = "the real suite uses the rest")]
mod steering;

mod earlier;
mod gates;

use std::thread;

use serde_json::json;

use self::earlier::Earlier;
use self::gates::Rest;
use crate::lab::{Lab, Options, SYSTEM};

/// Brings each gate into its state, calls `switch`, and carries each on.
fn across(lab: &Lab, gates: &[fn(&Lab) -> Rest<'_>], switch: impl FnOnce()) {
    thread::scope(|scope| {
        let beginnings: Vec<_> = gates.iter().map(|begin| scope.spawn(move || begin(lab))).collect();
        let rests: Vec<_> = beginnings.into_iter().map(|it| it.join().expect("the gate reaches its state")).collect();
        switch();
        for rest in rests {
            scope.spawn(rest);
        }
    });
}

#[test]
fn gates_go_on_through_an_upgrade_and_a_helm_rollback() {
    let earlier = Earlier::build();
    let lab = Lab::launch(Options { without_chart: true, ..Options::default() });
    lab.install_chart_from(&earlier.chart(), &json!({}));
    lab.wait("the fence to refuse an automated sync", || lab.fence_refusal().is_some());
    earlier.start_controller(&lab);

    // As in a cluster, the chart changes first, while the controller that is to be replaced still runs.
    let upgrade = || {
        lab.install_chart(&json!({}));
        assert!(lab.controller().terminate().success());
        lab.start_controller("upgraded");
    };
    let states = [
        gates::held_with_its_token,
        gates::awaiting_approval_with_its_tokens,
        gates::approved,
        gates::soaking,
        gates::mid_sync,
        gates::mid_sync_that_fails,
    ];
    across(&lab, &states, upgrade);

    let roll_back = || {
        lab.helm(&["rollback", "wavegate", "--namespace", SYSTEM]).ok();
        lab.wait_for_admission();
        assert!(lab.controller().terminate().success());
        earlier.start_controller(&lab);
    };
    across(&lab, &[gates::held, gates::awaiting_approval], roll_back);
}

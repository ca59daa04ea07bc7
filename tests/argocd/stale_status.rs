//! A gate's status is the present leader's, whoever else writes it.

use std::future;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::http::Method;
use parking_lot::Mutex;
use serde_json::Value;

use crate::lab::{self, Json, Pods};
use crate::proxy::{Proxy, WholeRequest, pass_on};
use crate::scene_extras::wait_shown;
use crate::steering::*;

/// Writes `forge` of the Ready status over that of a gate which is blocked and at rest.
fn assert_is_put_right(forge: fn(Value) -> Value) {
    let lab = lab::shared();
    let (scene, [only]) = ladder(&lab, "gate");
    scene.install();
    let forged = forge(scene.wait(1)["status"].take());
    lab.pods(&only, Pods::Unready);
    wait_shown(&lab, &only, "Synced", "Progressing");
    scene.wait_blocked(&only);

    // A write that was due anyway would prove nothing.
    let (mut gate, mut since) = (Value::Null, Instant::now());
    lab.wait("the gate to be at rest, and to take the forged status", || {
        let present = lab.get(&scene.gate_path());
        if present.resource_version() != gate.resource_version() {
            (gate, since) = (present, Instant::now());
        }
        gate["status"] = forged.clone();
        since.elapsed() > Duration::from_secs(3)
            && lab.api().call("PUT", &format!("{}/status", scene.gate_path()), &gate).is_ok()
    });
    lab.wait_within(20, "the status to be put right", || {
        let gate = lab.get(&scene.gate_path());
        let ready = gate.condition("Ready");
        ready["status"] == "False" && ready.text("/message").contains(&only) && gate.wave("w0")["passing"] == 0
    });
}

#[test]
fn an_emptied_status_is_put_right() {
    assert_is_put_right(|_| serde_json::json!({}));
}

#[test]
fn an_old_ready_status_is_put_right() {
    assert_is_put_right(|ready| ready);
}

#[test]
fn a_deposed_leaders_delayed_status_write_does_not_land_over_its_successors() {
    let lab = lab::exclusive();
    let (scene, [low, top]) = ladder(&lab, "gate");
    let (is_holding, held) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(Vec::new())));
    let proxy = Proxy::start(&lab, {
        let (is_holding, held, status) = (is_holding.clone(), held.clone(), format!("{}/status", scene.gate_path()));
        move |upstream, request: WholeRequest| {
            let writes_status = request.method() != Method::GET && request.uri().path() == status;
            let (holds, held) = (writes_status && is_holding.load(Ordering::Relaxed), held.clone());
            async move {
                if !holds {
                    return pass_on(&upstream, request).await;
                }
                held.lock().push(request);
                future::pending().await
            }
        }
    });
    lab.controller().kill();
    proxy.start_controller(&lab);
    let scene = scene.installed();

    is_holding.store(true, Ordering::Relaxed);
    lab.pods(&low, Pods::Unready);
    let delayed = lab.wait_some("the leader to send a status", || held.lock().pop());
    lab.stop_controllers();

    // Nobody but the successor writes the gate, so only its write can make the delayed one stale.
    lab.pods(&low, Pods::Normal);
    lab.pods(&top, Pods::Unready);
    wait_shown(&lab, &top, "Synced", "Progressing");
    lab.start_controller("successor");
    scene.wait_blocked(&top);

    // The reply tells, since the successor would soon mend a status that did land.
    let reply = proxy.upstream.runtime.block_on(pass_on(&proxy.upstream.client, delayed)).status();
    if ![409, 422].contains(&reply.as_u16()) {
        lab.fail(&format!("the delayed write should have failed a precondition, and got {reply}"));
    }
    lab.pods(&top, Pods::Normal);
    scene.wait(1);
}

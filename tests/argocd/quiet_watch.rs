//! A watch of Applications that stays open and delivers nothing, behind a proxy on loopback.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{self, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, future, stream};
use serde_json::json;

use crate::lab::{self, Api, Lab, Pods, SYSTEM};
use crate::scene_extras::{wait_shown, was_given};
use crate::steering::{ladder, set_wave, wait_gate, wait_phase};

#[derive(Clone)]
struct Proxy {
    upstream: kube::Client,
    is_quiet: Arc<AtomicBool>,
}

/// Returns a kubeconfig that leads to the proxy. It runs until `upstream` is dropped.
fn serve(lab: &Lab, upstream: &Api, is_quiet: Arc<AtomicBool>) -> PathBuf {
    let listener = upstream.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let config = json!({
        "current-context": "proxy",
        "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "namespace": SYSTEM}}],
    });
    let kubeconfig = lab.dir().join(lab.unique("kubeconfig"));
    fs::write(&kubeconfig, config.to_string()).unwrap();
    let router =
        axum::Router::new().fallback(forward).with_state(Proxy { upstream: upstream.client.clone(), is_quiet });
    upstream.runtime.spawn(axum::serve(listener, router).into_future());
    kubeconfig
}

/// Only lists and watches of Applications suffer. The Lease and all writes pass, so the controller could still release.
async fn forward(State(Proxy { upstream, is_quiet }): State<Proxy>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    head.headers.remove(header::HOST);
    let is_affected = head.uri.path().ends_with("/applications");
    let is_cut_off = move || is_affected && is_quiet.load(Ordering::Relaxed);
    if is_cut_off() {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return StatusCode::BAD_REQUEST.into_response() };
    let Ok(response) = upstream.send(http::Request::from_parts(head, body.to_vec().into())).await else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    response.map(|body| {
        let chunks = Body::new(body).into_data_stream().map(Some).chain(stream::iter([None]));
        let passed = chunks.then(move |chunk| match is_cut_off() {
            true => future::Either::Left(future::pending()),
            false => future::Either::Right(future::ready(chunk)),
        });
        Body::from_stream(passed.filter_map(future::ready))
    })
}

#[test]
fn a_soak_does_not_end_on_the_health_that_a_silent_watch_last_showed() {
    const SOAK: u64 = 29;
    let lab = lab::exclusive();
    let (upstream, is_quiet) = (Api::connect(&lab.service_account(SYSTEM, "wavegate")), Arc::<AtomicBool>::default());
    lab.stop_controllers();
    let kubeconfig = serve(&lab, &upstream, is_quiet.clone());
    let controller = lab.spawn_controller(lab.controller_command("main").kubeconfig(&kubeconfig));
    let (mut scene, [low, top]) = ladder(&lab, "gate");
    scene.gate["spec"]["waves"][0]["soak"] = format!("{SOAK}s").into();
    scene.install();
    wait_phase(&lab, &scene, "w0", "Soaking");

    is_quiet.store(true, Ordering::Relaxed);
    lab.pods(&low, Pods::Unready);
    lab.stays(SOAK + 2, "the upper wave is not released", || !was_given(&scene, &top, 1));
    wait_shown(&lab, &low, "Synced", "Progressing");
    let complaints: Vec<_> =
        controller.log_lines().into_iter().filter(|it| it.to_string().contains("gone quiet")).collect();
    assert_eq!(complaints.len(), 1, "that watch is noticed, and the idle ones are not suspected: {complaints:?}");

    is_quiet.store(false, Ordering::Relaxed);
    wait_gate(&lab, &scene, "the dip to be seen", |gate| gate["status"]["blockedBy"] == format!("{low}: Progressing"));
    set_wave(&lab, &scene, 0, "soak", "0s");
    lab.pods(&low, Pods::Normal);
    scene.wait(1);
    scene.judge.assert_in_order();
}

//! Argo CD after 3.5 removes a refresh's annotation even where it could not write the status. The proxy stages what the
//! controller then sees: a newer Application with no annotation, and the status from before.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use axum::http::{Method, header};

use crate::lab;
use crate::proxy::{Proxy, WholeRequest, pass_on};
use crate::scene_extras::was_given;
use crate::steering::*;

#[test]
fn a_refresh_that_vanishes_without_a_comparison_proves_nothing() {
    let lab = lab::exclusive();
    let (scene, [low, top]) = ladder(&lab, "gate");
    let (is_losing, lost) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    let proxy = Proxy::start(&lab, {
        let (is_losing, lost, path) = (is_losing.clone(), lost.clone(), format!("/applications/{low}"));
        move |upstream, mut request: WholeRequest| {
            let body = String::from_utf8_lossy(request.body()).into_owned();
            let is_to_low = request.method() == Method::PATCH && request.uri().path().ends_with(&path);
            if is_to_low && body.contains("argocd.argoproj.io/refresh") && is_losing.load(Ordering::Relaxed) {
                let other = format!("lost-{}", lost.fetch_add(1, Ordering::Relaxed));
                *request.body_mut() = body.replace("argocd.argoproj.io/refresh", &other).into_bytes();
                request.headers_mut().remove(header::CONTENT_LENGTH);
            }
            async move { pass_on(&upstream, request).await }
        }
    });
    lab.controller().kill();
    proxy.start_controller(&lab);
    let scene = scene.installed();

    is_losing.store(true, Ordering::Relaxed);
    scene.commit(2);
    scene.notify_top();
    lab.wait("three refreshes to be lost", || lost.load(Ordering::Relaxed) >= 3 || was_given(&scene, &top, 2));
    is_losing.store(false, Ordering::Relaxed);
    scene.wait(2);
    scene.judge.assert_in_order();
}

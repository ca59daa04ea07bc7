//! A proxy on loopback between the controller and the lab's API server. The test says what becomes of each request.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{self, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::lab::{Api, Controller, Lab, SYSTEM};

pub type WholeRequest = http::Request<Vec<u8>>;

/// Dropping it stops it.
pub struct Proxy {
    kubeconfig: PathBuf,
    /// The API server, as the chart's ServiceAccount. Its runtime runs the proxy.
    pub upstream: Api,
}

impl Proxy {
    pub fn start<Answer: Future<Output = Response> + Send>(
        lab: &Lab,
        answer: impl Fn(kube::Client, WholeRequest) -> Answer + Clone + Send + Sync + 'static,
    ) -> Self {
        let upstream = Api::connect(&lab.service_account(SYSTEM, "wavegate"));
        let listener = upstream.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let config = json!({
            "current-context": "proxy",
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "namespace": SYSTEM}}],
        });
        let kubeconfig = lab.dir().join(lab.unique("kubeconfig"));
        fs::write(&kubeconfig, config.to_string()).unwrap();
        let client = upstream.client.clone();
        let receive = move |request: Request| async move {
            let (mut head, body) = request.into_parts();
            head.headers.remove(header::HOST);
            let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return refusal(400) };
            answer(client, http::Request::from_parts(head, body.to_vec())).await
        };
        upstream.runtime.spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
        Self { kubeconfig, upstream }
    }

    /// Starts a controller behind the proxy, which has the Lease at once if the lab's own is dead.
    pub fn start_controller(&self, lab: &Lab) -> Arc<Controller> {
        let controller = lab.spawn_controller(lab.controller_command("main").kubeconfig(&self.kubeconfig));
        lab.wait("the controller to be ready", || controller.get("/readyz").0 == 200);
        controller
    }
}

pub async fn pass_on(upstream: &kube::Client, request: WholeRequest) -> Response {
    match upstream.send(request.map(Into::into)).await {
        Ok(response) => response.map(Body::new),
        Err(_) => refusal(502),
    }
}

pub fn failure(code: u16, reason: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": reason})
}

pub fn refusal(code: u16) -> Response {
    let status = StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY);
    let body = failure(code, status.canonical_reason().unwrap_or_default()).to_string();
    (status, [(header::CONTENT_TYPE, "application/json"), (header::RETRY_AFTER, "1")], body).into_response()
}

//! Probes and metrics.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;

use super::context::Context;
use super::metrics;

/// Every request has a deadline, so work that takes this long is stuck, whatever the state of the API server.
const STUCK: Duration = Duration::from_mins(5);

pub async fn serve(context: Arc<Context>, listener: TcpListener) {
    let routes =
        Router::new().route("/healthz", get(health)).route("/readyz", get(ready)).route("/metrics", get(scrape));
    let _ = axum::serve(listener, routes.with_state(context)).await;
}

fn stuck(longest_reconcile: Option<Duration>, since_lease_attempt: Duration) -> Option<&'static str> {
    let reconcile = longest_reconcile.filter(|age| *age > STUCK).map(|_| "a reconcile is stuck\n");
    reconcile.or((since_lease_attempt > STUCK).then_some("leader election is stuck\n"))
}

async fn health(State(context): State<Arc<Context>>) -> impl IntoResponse {
    match stuck(context.index.lock().longest_reconcile(), context.leadership.since_last_attempt()) {
        Some(what) => (StatusCode::INTERNAL_SERVER_ERROR, what),
        None => (StatusCode::OK, "ok\n"),
    }
}

async fn ready(State(context): State<Arc<Context>>) -> impl IntoResponse {
    match context.index.lock().has_listed() {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the watches have not synced\n"),
    }
}

async fn scrape(State(context): State<Arc<Context>>) -> impl IntoResponse {
    let kind = [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
    let index = context.index.lock();
    let gates = index.gates.iter().filter_map(|(key, entry)| Some((key, &entry.run.as_ref()?.metrics)));
    let of_leader = context.leadership.term().map(|_| (gates, index.catalog.orphans.len()));
    metrics::render(&context.metrics, of_leader).map(|text| (kind, text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn health_fails_once_work_has_stopped_moving() {
        let (moment, ages) = (Duration::from_secs(20), STUCK * 2);
        assert_eq!(stuck(None, moment), None);
        assert_eq!(stuck(Some(moment), moment), None);
        assert_eq!(stuck(Some(ages), moment), Some("a reconcile is stuck\n"));
        assert_eq!(stuck(None, ages), Some("leader election is stuck\n"));
    }
}

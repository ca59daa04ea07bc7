//! The routes, and waiting until a page has changed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Form, FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use maud::Markup;
use tokio::runtime::Handle;
use tokio::sync::watch::Receiver;
use tokio::task::{JoinError, spawn_blocking};
use tokio::time::{Instant, timeout_at};

use super::actions::{Action, Fields, Verb};
use super::address::Search;
use super::feed::Reading;
use super::guard::{Guard, check_origin, check_token};
use super::pages::{self, Site, View};
use crate::cli::cluster::client::Cluster;
use crate::model::{GateKey, Key};

/// How long a request waits for its page to change.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Server {
    pub cluster: Arc<Cluster>,
    pub site: Arc<Site>,
    pub readings: Receiver<Reading>,
}

pub fn routes(server: Server, guard: Guard) -> Router {
    let guard = Arc::new(guard);
    let asset = |kind: &'static str, text: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/view/", get(async |visit: Visit| visit.live(pages::gates).await))
        .route("/view/gates/{namespace}/{name}", get(gate))
        .route("/view/gates/{namespace}/{name}/history", get(history))
        .route("/view/gates/{namespace}/{name}/history/{rollout}", get(rollout))
        .route("/view/gates/{namespace}/{name}/{verb}", get(act).post(act))
        .route("/view/applications/{namespace}/{name}", get(application))
        .route_layer(from_fn_with_state(Arc::clone(&guard), check_token))
        .route("/dashboard.js", asset("text/javascript; charset=utf-8", include_str!("assets/dashboard.js")))
        .route("/dashboard.css", asset("text/css; charset=utf-8", include_str!("assets/dashboard.css")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .fallback(get(async |uri: axum::http::Uri| match uri.path().starts_with("/view/") {
            true => (StatusCode::NOT_FOUND, "There is no page at this address.").into_response(),
            false => Html(pages::empty().into_string()).into_response(),
        }))
        .layer(from_fn_with_state(guard, check_origin))
        .with_state(server)
}

/// A request for a page.
struct Visit {
    server: Server,
    address: String,
    search: Search,
    /// The ETag of what the browser shows.
    seen: Option<HeaderValue>,
}

impl FromRequestParts<Server> for Visit {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, Response> {
        let Query(search) = Query::try_from_uri(&parts.uri).map_err(IntoResponse::into_response)?;
        let address = parts.uri.path_and_query().and_then(|it| it.as_str().strip_prefix("/view")).unwrap_or("/");
        let seen = parts.headers.get(header::IF_NONE_MATCH).cloned();
        Ok(Self { server: server.clone(), address: address.to_owned(), search, seen })
    }
}

fn crashed(error: &JoinError) -> Response {
    (StatusCode::INTERNAL_SERVER_ERROR, format!("The dashboard could not make this page: {error}")).into_response()
}

impl Visit {
    fn view(&mut self) -> View {
        let reading = self.server.readings.borrow_and_update().clone();
        View {
            site: Arc::clone(&self.server.site),
            reading,
            address: self.address.clone(),
            search: self.search.clone(),
        }
    }

    /// Answers once the page differs from what the browser shows.
    async fn live(mut self, page: impl Fn(&View) -> Markup + Clone + Send + 'static) -> Response {
        let deadline = Instant::now() + LONGEST_WAIT;
        loop {
            let (view, page) = (self.view(), page.clone());
            // A large picture must not hold up the watches.
            let html = match spawn_blocking(move || page(&view).into_string()).await {
                Ok(html) => html,
                Err(error) => return crashed(&error),
            };
            let mut hasher = DefaultHasher::new();
            html.hash(&mut hasher);
            let tag = format!("\"{:x}\"", hasher.finish());
            if self.seen.as_ref().is_none_or(|seen| *seen != tag) {
                return ([(header::ETAG, tag)], Html(html)).into_response();
            }
            if !matches!(timeout_at(deadline, self.server.readings.changed()).await, Ok(Ok(()))) {
                return (StatusCode::NOT_MODIFIED, [(header::ETAG, tag)]).into_response();
            }
        }
    }
}

async fn gate(visit: Visit, Path((namespace, name)): Path<(String, String)>) -> Response {
    let key = GateKey::new(namespace, name);
    visit.live(move |view| pages::gate(view, &key)).await
}

async fn history(visit: Visit, Path((namespace, name)): Path<(String, String)>) -> Response {
    let key = GateKey::new(namespace, name);
    visit.live(move |view| pages::history(view, &key, None)).await
}

async fn rollout(visit: Visit, Path((namespace, name, rollout)): Path<(String, String, String)>) -> Response {
    let key = GateKey::new(namespace, name);
    visit.live(move |view| pages::history(view, &key, Some(&rollout))).await
}

async fn application(visit: Visit, Path((namespace, name)): Path<(String, String)>) -> Response {
    let key = Key::application(namespace, &name);
    visit.live(move |view| pages::application(view, &key)).await
}

/// A GET reviews and a POST acts. Neither has an ETag, so the page stands still while someone reads it.
async fn act(
    mut visit: Visit,
    method: Method,
    Path((namespace, name, verb)): Path<(String, String, Verb)>,
    Form(fields): Form<Fields>,
) -> Response {
    if visit.server.site.read_only {
        return (StatusCode::FORBIDDEN, "This dashboard was started with --read-only.").into_response();
    }
    let (action, is_review) = (Action { verb, gate: GateKey::new(namespace, name), fields }, method != Method::POST);
    // On a thread of its own, the action runs to its end even if the browser leaves.
    let page = spawn_blocking(move || {
        let transcript = Handle::current().block_on(action.perform(&visit.server.cluster, is_review));
        pages::action(&visit.view(), &action, &transcript, is_review).into_string()
    });
    page.await.map_or_else(|error| crashed(&error), |html| Html(html).into_response())
}

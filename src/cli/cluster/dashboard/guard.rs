//! Who may use the dashboard: whoever has the printed URL, from the dashboard's own pages.
//!
//! The token travels in a header. A cookie would also go to every other port of the machine, and so to its other users.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use crate::cli::cluster::failure::{Failure, Result};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

pub struct Guard {
    port: u16,
    token: String,
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        let mut secret = [0; 16];
        getrandom::getrandom(&mut secret).map_err(|error| Failure::new(format!("cannot make a token: {error}")))?;
        Ok(Self { port, token: format!("{:032x}", u128::from_ne_bytes(secret)) })
    }

    /// A browser sends no fragment to any server.
    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}#token={}", self.port, self.token)
    }

    /// A site can make its own name resolve to loopback, and its Host then gives it away.
    fn is_own_request(&self, method: &Method, headers: &HeaderMap) -> bool {
        let host = text(headers, header::HOST).unwrap_or_default();
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        let is_own_origin = match text(headers, header::ORIGIN) {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            None => method.is_safe(),
        };
        matches!(name, "127.0.0.1" | "localhost") && port.parse() == Ok(self.port) && is_own_origin
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        let given = text(headers, header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        given.is_some_and(|given| given.as_bytes().ct_eq(self.token.as_bytes()).into())
    }
}

/// For every request.
pub async fn check_origin(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = if guard.is_own_request(request.method(), request.headers()) {
        next.run(request).await
    } else {
        let refusal = format!("The dashboard answers only its own pages, at http://127.0.0.1:{}.", guard.port);
        (StatusCode::FORBIDDEN, refusal).into_response()
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// For every request that reads the cluster or acts on it.
pub async fn check_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    if guard.has_token(request.headers()) {
        return next.run(request).await;
    }
    let refusal =
        "This page needs the dashboard's token. Open the whole URL that the command printed: each run has its own.";
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

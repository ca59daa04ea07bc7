//! The leader's requests: only under the Lease, bounded in number and in time, and paused when the server asks.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{Request, header};
use kube::Client;
use kube::client::Body;
use kube::core::Status;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until, timeout};

use super::leadership::Leadership;
use super::watch::root_cause;
use crate::model::clip;

/// Twice what one gate may use, so that a large gate leaves room for the others.
pub const IN_FLIGHT: usize = 32;
const DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("this replica does not hold the Lease")]
    NotLeader,
    #[error("the gate has been deleted")]
    GateGone,
    #[error("no reply from the API server: {0}")]
    NoReply(String),
    #[error("{message} ({code})")]
    Status { code: u16, message: String },
    #[error("a request or reply is malformed: {0}")]
    Malformed(String),
}

impl ApiError {
    /// Whether the same request may succeed in a moment.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::NoReply(_) | Self::Status { code: 429 | 500.., .. })
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl From<kube::core::request::Error> for ApiError {
    fn from(error: kube::core::request::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

pub struct Writer {
    client: Client,
    leadership: Arc<Leadership>,
    in_flight: Semaphore,
    paused_until: Mutex<Instant>,
}

impl Writer {
    pub fn new(client: Client, leadership: Arc<Leadership>) -> Self {
        Self { client, leadership, in_flight: Semaphore::new(IN_FLIGHT), paused_until: Mutex::new(Instant::now()) }
    }

    /// Returns the body of a successful reply.
    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Vec<u8>, ApiError> {
        let _permit = self.in_flight.acquire().await;
        while let Some(until) = self.pause() {
            sleep_until(until).await;
        }
        // Checked last of all, so that a process that was frozen while it waited sends nothing.
        if self.leadership.term().is_none() {
            return Err(ApiError::NotLeader);
        }
        timeout(DEADLINE, self.exchange(request)).await.map_err(|_| ApiError::NoReply("timed out".to_owned()))?
    }

    fn pause(&self) -> Option<Instant> {
        Some(*self.paused_until.lock()).filter(|until| *until > Instant::now())
    }

    async fn exchange(&self, request: Request<Vec<u8>>) -> Result<Vec<u8>, ApiError> {
        let no_reply = |error: kube::Error| ApiError::NoReply(root_cause(&error));
        let (head, body) = self.client.send(request.map(Body::from)).await.map_err(no_reply)?.into_parts();
        if head.status.as_u16() == 429 {
            let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            let until = Instant::now() + Duration::from_secs(seconds.unwrap_or(1)).min(LONGEST_PAUSE);
            let mut paused_until = self.paused_until.lock();
            *paused_until = until.max(*paused_until);
        }
        let body = body.collect_bytes().await.map_err(no_reply)?;
        if head.status.is_success() {
            return Ok(body.into());
        }
        let message = serde_json::from_slice::<Status>(&body).map_or_else(|_| head.status.to_string(), |it| it.message);
        Err(ApiError::Status { code: head.status.as_u16(), message: clip(&message, 300) })
    }
}

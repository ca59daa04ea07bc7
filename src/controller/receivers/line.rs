//! The way to one receiver, which all gates share: one request at a time, at the pace that the receiver asks for.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::webhook::Webhook;
use super::{cloudevents, slack};
use crate::api::Notification;
use crate::controller::clock::now;
use crate::controller::leadership::Leadership;
use crate::controller::settings::{Format, Receiver};
use crate::model::{GateKey, Receipt};

pub struct Line {
    format: Format,
    /// With the time before which nothing is sent. Those who wait for the lock get it in turn.
    webhook: Mutex<(Webhook, Instant)>,
}

impl Line {
    pub fn new(receiver: &Receiver) -> Self {
        Self { format: receiver.format, webhook: Mutex::new((Webhook::new(receiver), Instant::now())) }
    }

    pub async fn send(&self, gate: &GateKey, notification: &Notification, leadership: &Leadership) -> Receipt {
        let (webhook, paused_until) = &mut *self.webhook.lock().await;
        sleep_until(*paused_until).await;
        if leadership.term().is_none() {
            return Receipt::Failed("this replica has lost the Lease".into(), None);
        }
        let (content_type, payload, pace) = match self.format {
            Format::Slack => (slack::CONTENT_TYPE, slack::payload(gate, notification), slack::PACE),
            Format::Cloudevents => {
                (cloudevents::CONTENT_TYPE, cloudevents::payload(gate, notification), Duration::ZERO)
            }
        };
        let receipt = webhook.post(content_type, payload.to_string()).await;
        let asked = match &receipt {
            Receipt::Failed(_, Some(until)) => Duration::try_from(until.duration_since(now())).unwrap_or_default(),
            _ => Duration::ZERO,
        };
        *paused_until = Instant::now() + pace.max(asked);
        receipt
    }
}

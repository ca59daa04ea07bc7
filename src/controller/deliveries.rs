//! The task that a turn leaves behind for each message that is due. No turn waits for it, and its receipt wakes the gate.

use std::sync::Arc;

use tracing::{info, warn};

use super::clock::now;
use super::context::Context;
use crate::model::{Delivery, GateKey, Receipt};

pub async fn deliver(context: Arc<Context>, key: GateKey, delivery: Delivery) {
    let receipt = context.receivers.deliver(&key, &delivery, &context.leadership).await;
    let (gate, receiver, id) = (key.to_string(), &delivery.receiver, &delivery.notification.id);
    match &receipt {
        Receipt::Accepted => info!(gate, receiver, id, reason = delivery.notification.reason, "notified"),
        Receipt::Refused(why) | Receipt::Failed(why, _) => {
            warn!(gate, receiver, id, cause = &**why, "a message was not delivered");
        }
    }
    let mut index = context.index.lock();
    if let Some(run) = index.run_of(&key) {
        run.protocol.outbox.note_receipt(&delivery, receipt, now());
    }
    index.wake(&key);
}

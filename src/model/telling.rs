//! What the engine asks the controller to tell people, and how that went.

use jiff::Timestamp;

use super::{Digest, Key, Text};
use crate::api::{EventReason, Notification};

/// An Event on one of a gate's members.
#[derive(Clone, Debug)]
pub struct MemberEvent {
    pub key: Key,
    pub uid: Digest,
    pub reason: EventReason,
    pub message: String,
}

/// One try at handing a message to a receiver. Each must get a [`Receipt`].
#[derive(Clone, Debug)]
pub struct Delivery {
    pub receiver: String,
    pub notification: Notification,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Receipt {
    Accepted,
    /// The receiver finds fault with this message, and may take the next.
    Refused(Text),
    /// With the time before which the receiver wants no further try, if it named one.
    Failed(Text, Option<Timestamp>),
}

/// The state of one gate's receiver, for metrics.
#[derive(Clone, Debug, PartialEq)]
pub struct ReceiverTally {
    pub receiver: String,
    pub is_failing: bool,
    pub pending: usize,
    pub delivered: u64,
    pub failed: u64,
    pub dropped: u64,
}

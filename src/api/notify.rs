//! Whom a gate tells of what, and what it has yet to deliver.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reason::EventReason;

/// What a receiver gets where the gate lists no reasons.
pub const DEFAULT_REASONS: [EventReason; 4] =
    [EventReason::ApprovalNeeded, EventReason::Stalled, EventReason::RolledBack, EventReason::RolloutFinished];

/// One receiver of a gate's messages.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Notify {
    /// A name from the chart value receivers, which has to be open to the gate's namespace.
    #[schemars(length(min = 1, max = 40), regex(pattern = r"^[a-z0-9-]+$"))]
    pub receiver: String,

    /// The reasons of the gate's Events that it gets. The default is ApprovalNeeded, Stalled, RolledBack and RolloutFinished.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 32), extend("items" = {"type": "string", "enum": reasons_of_gates()}))]
    pub reasons: Vec<String>,
}

fn reasons_of_gates() -> Vec<&'static str> {
    use EventReason::{Held, LeftBehind, Orphaned, Released};
    let of_gates = EventReason::ALL.iter().filter(|reason| !matches!(reason, Held | Released | LeftBehind | Orphaned));
    of_gates.map(|reason| reason.as_str()).collect()
}

impl Notify {
    pub fn lists(&self, reason: EventReason) -> bool {
        match self.reasons.is_empty() {
            true => DEFAULT_REASONS.contains(&reason),
            false => self.reasons.iter().any(|listed| listed == reason.as_str()),
        }
    }
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct NotificationsStatus {
    /// The number of the gate's newest message, or 0.
    pub newest: i64,
    /// Each receiver in spec.notify.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub receivers: Vec<ReceiverStatus>,
}

#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct ReceiverStatus {
    /// The receiver's name.
    pub name: String,
    /// The messages that it has yet to accept, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<Notification>,
    /// Why the last try failed, once three in a row have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// Since when it has had a failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failing_since: Option<Time>,
    /// How many messages were given up, as too many waited or it kept refusing one as malformed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropped: Option<i64>,
}

/// One message.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, PartialEq)]
pub struct Notification {
    /// It is the same in each delivery of this message.
    pub id: String,
    /// Counts the gate's messages, from 1.
    pub number: i64,
    /// When it happened.
    pub time: MicroTime,
    /// The reason of the Event.
    pub reason: String,
    /// What happened, in words.
    pub message: String,
    /// The command that helps.
    pub command: String,
    /// For a stall or a rollback, its cause in one word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The number of the rollout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<i64>,
    /// Up to five of the commits or chart versions that it is about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<String>,
    /// The wave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// The Application, as namespace/name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
    /// For ApprovalNeeded, the approval's token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

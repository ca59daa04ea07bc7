//! A message as a CloudEvent 1.0, in the JSON format and HTTP's structured mode.

use serde_json::{Value, json};

use crate::api::Notification;
use crate::model::GateKey;

pub const CONTENT_TYPE: &str = "application/cloudevents+json; charset=utf-8";

pub fn payload(gate: &GateKey, notification: &Notification) -> Value {
    let mut data = json!(notification);
    data["gate"] = gate.to_string().into();
    let mut event = json!({
        "specversion": "1.0",
        "id": notification.id,
        "source": format!("/apis/wavegate.io/v1alpha1/namespaces/{}/wavegates/{}", gate.namespace, gate.name),
        "type": format!("io.wavegate.{}", notification.reason),
        "time": notification.time,
        "datacontenttype": "application/json",
        "data": data,
    });
    if let Some(wave) = notification.wave.as_deref().filter(|wave| !wave.is_empty()) {
        event["subject"] = wave.into();
    }
    event
}

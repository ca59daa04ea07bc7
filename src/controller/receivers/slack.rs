//! A message for one of Slack's incoming webhooks, in Block Kit.
//!
//! Slack reads `<…>` as a mention or a link, and finds bare ones in markup unless that is `verbatim`. So a cluster's text
//! is escaped and goes into plain text, and the markup has only our own words and the command.

use std::time::Duration;

use serde_json::{Value, json};

use crate::api::{EventReason, Notification};
use crate::model::{GateKey, short_revisions};

pub const CONTENT_TYPE: &str = "application/json; charset=utf-8";
/// Slack takes one message a second on a webhook.
pub const PACE: Duration = Duration::from_secs(1);
/// Slack allows 2,000 characters in a field, and 3,000 elsewhere.
const LONGEST_TEXT: usize = 1900;

fn escape(text: &str) -> String {
    let mut escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    if let Some((end, _)) = escaped.char_indices().nth(LONGEST_TEXT) {
        // Not in the middle of an entity.
        let open = escaped[..end].rfind('&').filter(|start| !escaped[*start..end].contains(';'));
        escaped.replace_range(open.unwrap_or(end).., "…");
    }
    escaped
}

fn plain(text: &str) -> Value {
    json!({"type": "plain_text", "text": escape(text), "emoji": false})
}

fn markup(text: String) -> Value {
    json!({"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}})
}

/// `ApprovalNeeded` is "Approval needed".
fn headline(reason: &str) -> String {
    let reason = reason.parse().map_or("Message", EventReason::as_str);
    let spaced = reason.char_indices().flat_map(|(at, letter)| match at > 0 && letter.is_uppercase() {
        true => vec![' ', letter.to_ascii_lowercase()],
        false => vec![letter],
    });
    spaced.collect()
}

pub fn payload(gate: &GateKey, notification: &Notification) -> Value {
    let Notification { id, time, reason, message, command, cause, rollout, revisions, wave, .. } = notification;
    let facts = [
        ("Gate", Some(gate.to_string())),
        ("Wave", wave.clone()),
        ("Revision", Some(short_revisions(&revisions.join(","))).filter(|text| !text.is_empty())),
        ("Rollout", rollout.map(|number| number.to_string())),
        ("Cause", cause.clone()),
    ];
    let fields: Vec<Value> =
        facts.into_iter().filter_map(|(name, value)| Some(plain(&format!("{name}: {}", value?)))).collect();
    json!({
        // Shown only in notifications, where blocks are not.
        "text": escape(&format!("{}: {gate}", headline(reason))),
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
        "blocks": [
            markup(format!("*{}*", headline(reason))),
            {"type": "section", "text": plain(message), "fields": fields},
            markup(format!("```{}```", escape(&command.replace('`', "")))),
            {"type": "context", "elements": [plain(&format!("{:.0}, message {id}", time.0))]},
        ],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_cut_between_entities() {
        for lead in ["", "a", "ab", "abc", "ü"] {
            let text = escape(&format!("{lead}{}", "<&".repeat(800)));
            assert!(text.chars().count() <= 2000 && text.ends_with(";…"), "{text}");
        }
    }
}

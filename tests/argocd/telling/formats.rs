//! What CloudEvents 1.0 and Slack's Block Kit ask of a payload.

use regex::Regex;
use serde_json::Value;

use super::webhook::Request;
use crate::lab::Json;

/// The core attributes, the JSON format, and the HTTP binding's structured mode.
#[track_caller]
pub fn assert_is_cloudevent(Request { head, body, .. }: &Request) {
    assert!(head.starts_with("POST ") && head.contains("\ncontent-type: application/cloudevents+json"), "{head}");
    assert_eq!((body.text("/specversion"), body.text("/datacontenttype")), ("1.0", "application/json"));
    for required in ["/id", "/source", "/type"] {
        assert!(!body.text(required).is_empty(), "{required} is missing: {body}");
    }
    let name = Regex::new("^[a-z0-9]{1,20}$").unwrap();
    for (key, value) in body.as_object().unwrap().iter().filter(|(key, _)| *key != "data") {
        let is_text = value.as_str().is_some_and(|text| !text.is_empty() && !text.contains(char::is_control));
        assert!(name.is_match(key) && is_text, "{key} is {value}");
    }
    assert!(body.text("/source").parse::<http::Uri>().is_ok(), "the source is no URI reference: {body}");
    assert!(body.text("/time").parse::<jiff::Timestamp>().is_ok(), "the time is not RFC 3339: {body}");
    assert!(body["data"].is_object() && body.to_string().len() < 64 * 1024, "{body}");
}

/// Also that Slack would find no mention or link in it. Returns the texts of its blocks as Slack shows them.
#[track_caller]
pub fn read_slack_message(Request { head, body, .. }: &Request) -> String {
    assert!(head.starts_with("POST ") && head.contains("\ncontent-type: application/json"), "{head}");
    assert!((1..=50).contains(&body.items("/blocks").len()) && body["mrkdwn"] == false, "{body}");
    let mut shown = vec![unescape(body.text("/text"), 3000)];
    for block in body.items("/blocks") {
        let (texts, many, longest) = match block.text("/type") {
            "section" => (vec![&block["text"]], block.items("/fields"), 2000),
            "context" => (Vec::new(), block.items("/elements"), 3000),
            other => panic!("a block of the type {other:?}"),
        };
        assert!(many.len() <= 10 && texts.len() + many.len() > 0, "{block}");
        shown.extend(texts.into_iter().map(|text| read_text(text, 3000)));
        shown.extend(many.iter().map(|text| read_text(text, longest)));
    }
    shown.join("\n")
}

fn read_text(object: &Value, longest: usize) -> String {
    match object.text("/type") {
        "plain_text" => assert!(object["verbatim"].is_null(), "{object}"),
        "mrkdwn" => {
            assert!(object["verbatim"] == true && object["emoji"].is_null(), "Slack would look for links: {object}")
        }
        other => panic!("a text of the type {other:?}"),
    }
    unescape(object.text("/text"), longest)
}

fn unescape(text: &str, longest: usize) -> String {
    let bare = ["&lt;", "&gt;", "&amp;"].iter().fold(text.to_owned(), |text, entity| text.replace(entity, ""));
    assert!((1..=longest).contains(&text.chars().count()) && !bare.contains(['<', '>', '&']), "{text:?}");
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

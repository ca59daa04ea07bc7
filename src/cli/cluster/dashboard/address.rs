//! The pages' addresses, which hold all of their state.

use std::str::FromStr;

use http::Uri;
use serde::Deserialize;

use super::tone::Tone;
use crate::cli::cluster::options::Named;
use crate::model::{GateKey, Key};

/// The first page.
#[derive(Clone, Debug, PartialEq)]
pub enum Start {
    Gate(Named),
    /// A path, perhaps with a query.
    Address(String),
}

impl FromStr for Start {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.starts_with('/') && !text.starts_with("http://") {
            return text.parse().map(Self::Gate);
        }
        let uri: Uri = text.parse().map_err(|error| format!("it is no address: {error}"))?;
        Ok(Self::Address(uri.path().to_owned() + &uri.query().map(|query| format!("?{query}")).unwrap_or_default()))
    }
}

/// Any other scheme could make a link run a script.
pub fn web_url(text: &str) -> Result<String, String> {
    let is_web = text.parse::<Uri>().is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    is_web.then(|| text.trim_end_matches('/').to_owned()).ok_or_else(|| "it must be an http or https URL".to_owned())
}

/// What an address's query narrows a page to.
#[derive(Deserialize, Default, Clone)]
#[serde(default)]
pub struct Search {
    #[serde(rename = "q")]
    pub words: String,
    pub wave: Option<String>,
    pub state: Option<Tone>,
    /// Lists are not cut.
    pub all: bool,
}

impl Search {
    pub fn is_empty(&self) -> bool {
        self.words.trim().is_empty() && self.wave.is_none() && self.state.is_none()
    }

    /// Whether each word is in one of the texts, in any case.
    pub fn finds(&self, texts: &[&str]) -> bool {
        let is_found = |word: String| texts.iter().any(|text| text.to_lowercase().contains(&word));
        self.words.split_whitespace().map(str::to_lowercase).all(is_found)
    }

    pub fn query(&self) -> String {
        query(&[
            ("q", Some(&*self.words).filter(|words| !words.is_empty())),
            ("wave", self.wave.as_deref()),
            ("state", self.state.map(Tone::name)),
            ("all", self.all.then_some("true")),
        ])
    }
}

/// With its `?`, unless it is empty.
pub fn query(pairs: &[(&str, Option<&str>)]) -> String {
    let given = pairs.iter().filter_map(|(name, value)| Some((name, (*value)?)));
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { query } else { format!("?{query}") }
}

fn path(kind: &str, namespace: &str, name: &str) -> String {
    let [namespace, name] =
        [namespace, name].map(|it| form_urlencoded::byte_serialize(it.as_bytes()).collect::<String>());
    format!("/{kind}/{namespace}/{name}")
}

pub fn gate(key: &GateKey) -> String {
    path("gates", &key.namespace, &key.name)
}

/// The gate's page, with only the Applications of this wave and state.
pub fn part_of(key: &GateKey, wave: Option<&str>, state: Option<Tone>) -> String {
    gate(key) + &Search { wave: wave.map(str::to_owned), state, ..Search::default() }.query()
}

pub fn history(key: &GateKey, rollout: Option<i64>) -> String {
    format!("{}/history{}", gate(key), rollout.map(|number| format!("/{number}")).unwrap_or_default())
}

/// Argo CD has its page at the same path.
pub fn application(key: &Key) -> String {
    path("applications", &key.namespace, &key.name)
}

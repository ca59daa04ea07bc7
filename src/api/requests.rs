//! The values of the annotations through which people act on a gate.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Whether a label or annotation that is a switch is on.
pub fn is_set(value: Option<&str>) -> bool {
    value == Some("true")
}

/// A skip gives this and `namespace/name` in place of a wave, to skip one Application of a wave that has dependencies.
pub const APPLICATION_PREFIX: &str = "app:";

/// An approval or a skip: `WAVE@TOKEN by USER`.
#[derive(Clone, Debug, PartialEq)]
pub struct WaveRequest {
    pub wave: String,
    pub token: String,
    pub by: Option<String>,
}

impl WaveRequest {
    pub fn parse(value: &str) -> Option<Self> {
        let (subject, by) = value.split_once(" by ").map_or((value, None), |(subject, by)| (subject, Some(by)));
        let (wave, token) = subject.trim().split_once('@')?;
        Some(Self { wave: wave.to_owned(), token: token.to_owned(), by: by.map(|by| by.trim().to_owned()) })
    }
}

impl fmt::Display for WaveRequest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}@{}", self.wave, self.token)?;
        self.by.iter().try_for_each(|by| write!(out, " by {by}"))
    }
}

/// One entry of the suspend annotation.
#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Suspension {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Members, each as `name` or `namespace/name`. None stands for the whole gate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub applications: Vec<String>,
}

impl Suspension {
    /// Whoever set the annotation wanted something stopped, so text that is no entry is a reason to stop it all.
    pub fn parse_all(value: &str) -> Vec<Self> {
        let whole_gate = |reason: Option<&str>| vec![Self { reason: reason.map(str::to_owned), ..Self::default() }];
        match value.trim() {
            "false" => Vec::new(),
            "true" | "" => whole_gate(None),
            text if text.starts_with('{') => serde_json::from_str(text).map_or(whole_gate(Some(text)), |one| vec![one]),
            text => serde_json::from_str(text).unwrap_or(whole_gate(Some(text))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_survives_printing() {
        for text in ["50/10@abc", "edge@abc by release-manager@example.com", "edge@abc by a by b"] {
            assert_eq!(WaveRequest::parse(text).unwrap().to_string(), text);
        }
        assert_eq!(WaveRequest::parse("edge by release-manager@example.com"), None);
    }

    #[test]
    fn a_suspension_that_cannot_be_read_stops_the_whole_gate() {
        for text in ["true", "incident", r#"{"aplications":["db"]}"#, r#"[{"applications":"db"}]"#, "{"] {
            assert!(matches!(&Suspension::parse_all(text)[..], [only] if only.applications.is_empty()), "{text}");
        }
        assert_eq!(Suspension::parse_all(r#"{"applications":["db"]}"#)[0].applications, ["db"]);
        assert_eq!(Suspension::parse_all("false"), []);
    }
}

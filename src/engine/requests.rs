//! Reading what people ask of a gate through its annotations.

use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::layout::Rules;
use crate::api::{Handled, Suspension, keys};
use crate::model::{Digest, Key, clip};

fn annotation<'a>(gate: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    Some(gate.annotations.as_ref()?.get(key)?)
}

/// Returns the request unless it is the one that was handled last, which it then becomes: each counts once.
pub fn take_new<'a>(gate: &'a ObjectMeta, key: &str, handled: &mut Option<String>) -> Option<&'a str> {
    let value = annotation(gate, key)?;
    let is_new = handled.as_deref() != Some(value) && handled.replace(Handled::record_of(value)) != *handled;
    is_new.then_some(value)
}

/// Each is described as ` by WHO: WHY`, as far as those are known.
#[derive(Default)]
pub struct Suspensions {
    pub whole: Option<String>,
    /// By the name as it was written.
    members: HashMap<String, String>,
    pub summary: String,
}

impl Suspensions {
    pub fn of(rules: &Rules, gate: &ObjectMeta) -> Self {
        let mut all = Self::default();
        let mut summaries = Vec::new();
        if rules.suspend {
            all.whole = Some(" by spec.suspend".to_owned());
            summaries.push("the gate is suspended by spec.suspend".to_owned());
        }
        let entries = annotation(gate, keys::SUSPEND).map(Suspension::parse_all);
        for Suspension { by, reason, applications } in entries.unwrap_or_default() {
            let by = by.map(|by| format!(" by {}", clip(&by, 120))).unwrap_or_default();
            let description = reason.map_or(by.clone(), |reason| format!("{by}: {}", clip(&reason, 200)));
            if applications.is_empty() {
                summaries.push(format!("the gate is suspended{description}"));
                all.whole.get_or_insert(description);
            } else {
                summaries.push(format!("syncs of {} are suspended{description}", clip(&applications.join(", "), 200)));
                all.members.extend(applications.into_iter().map(|name| (name, description.clone())));
            }
        }
        all.summary = summaries.join("; ");
        all
    }

    pub fn of_member(&self, key: &Key) -> Option<&String> {
        if self.whole.is_some() || self.members.is_empty() {
            return self.whole.as_ref();
        }
        self.members.get(&*key.name).or_else(|| self.members.get(&key.to_string()))
    }
}

/// Stands for a retry request. Each operation is stamped with the latest.
#[derive(Clone, Copy, Default)]
pub struct Attempt {
    pub digest: Digest,
    is_asked_for: bool,
}

impl Attempt {
    pub fn of(handled: &Handled) -> Self {
        let request = handled.retry.as_deref().unwrap_or_default();
        Self { digest: Digest::of([request]), is_asked_for: !request.is_empty() }
    }

    /// Whether a sync that was stamped `tried` is due another. A gate that was made anew has forgotten the retries of
    /// the one before, which is no request. The default digest marks a sync that never had its try.
    pub fn supersedes(self, tried: Digest) -> bool {
        tried != self.digest && (tried == Digest::default() || self.is_asked_for)
    }
}

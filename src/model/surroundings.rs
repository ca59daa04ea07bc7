//! Facts from outside the Applications: AppProjects, required objects and the fence.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use super::Text;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Projects {
    pub by_name: BTreeMap<String, Project>,
    pub global: Vec<GlobalProject>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Project {
    pub labels: BTreeMap<String, String>,
    pub windows: Vec<Window>,
}

/// A project that lends its windows to the projects that the selector matches.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GlobalProject {
    pub name: String,
    pub selector: LabelSelector,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Window {
    pub allows: bool,
    /// It neither allows nor denies, but it holds if it is malformed.
    pub has_unknown_kind: bool,
    pub schedule: String,
    pub duration: String,
    pub time_zone: String,
    pub applications: Vec<String>,
    pub clusters: Vec<String>,
    pub namespaces: Vec<String>,
    /// An Application must match each list that is given, not just one.
    pub match_all: bool,
}

/// An object that a wave requires. `namespace` is ignored where the kind has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequiredKey {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// An expression reads it, so each of its versions is news.
    pub is_read_whole: bool,
}

impl RequiredKey {
    /// Whether an expression of a gate in that namespace needs the object's consent. A Secret's is always needed, as
    /// those who write gates often may not read Secrets.
    pub fn needs_consent(&self, namespaced: bool, namespace_of_gate: &str) -> bool {
        !namespaced || self.namespace != namespace_of_gate || self.kind == "Secret"
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Required {
    NoSuchKind,
    /// Holds the resource that needs a grant, as `plural.group`.
    Forbidden(String),
    Unreachable,
    Absent {
        namespaced: bool,
    },
    Present(RequiredObject),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RequiredObject {
    pub namespaced: bool,
    pub visible: bool,
    /// It has the label that lets any gate's expression read it.
    pub is_open_to_checks: bool,
    /// A digest of its resourceVersion. 0 unless it is read whole.
    pub version: u64,
    pub generation: Option<i64>,
    pub observed_generation: Option<i64>,
    pub conditions: Vec<RequiredCondition>,
}

#[derive(Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct RequiredCondition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fence {
    Present,
    /// Says what is wrong with it.
    Missing(Text),
}

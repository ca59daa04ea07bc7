//! AppProjects, for their sync windows.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

use super::wire;
use crate::model::{GlobalProject, Window};

/// The name of Argo CD's ConfigMap.
pub const SETTINGS: &str = "argocd-cm";

/// The windows in a project's spec. Ones that cannot be read become a window that is malformed, and so holds.
pub fn read_project(spec: &Value) -> Vec<Window> {
    let json = spec.to_string();
    let Ok(spec) = serde_json::from_str::<wire::ProjectSpec<'_>>(&json) else {
        return vec![Window { applications: vec!["*".to_owned()], ..Window::default() }];
    };
    (spec.sync_windows.into_iter())
        .map(|window| Window {
            allows: *window.kind == *"allow",
            has_unknown_kind: !matches!(&*window.kind, "allow" | "deny"),
            schedule: window.schedule.to_string(),
            duration: window.duration.to_string(),
            time_zone: window.time_zone.to_string(),
            applications: window.applications,
            clusters: window.clusters,
            namespaces: window.namespaces,
            match_all: window.and_operator,
        })
        .collect()
}

/// Reads the data of Argo CD's ConfigMap. Argo CD, too, has no global projects when the entry does not parse.
pub fn read_global_projects(data: &Value) -> Vec<GlobalProject> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Entry {
        project_name: String,
        #[serde(default)]
        label_selector: LabelSelector,
    }

    let entries: Vec<Entry> =
        data["globalProjects"].as_str().and_then(|yaml| serde_saphyr::from_str(yaml).ok()).unwrap_or_default();
    entries.into_iter().map(|it| GlobalProject { name: it.project_name, selector: it.label_selector }).collect()
}

//! `helm template`, as objects.

#![allow(dead_code, reason = "each test program uses a part")]

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::lab::{Json, Run, SYSTEM, checkout, helm};

pub const CHART: &str = "charts/wavegate";

pub fn template(chart: &Path, release: &str, values: &Value) -> Run {
    Run::new(helm()).args(&["template", release, "--namespace", SYSTEM, "--values=-"]).arg(chart).stdin(values)
}

pub fn parse(manifests: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(manifests).expect("Helm prints YAML")
}

pub fn render(values: &Value) -> Vec<Value> {
    parse(&template(&checkout(CHART), "wavegate", values).ok())
}

#[track_caller]
pub fn only<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found: Vec<_> = objects.iter().filter(|object| object["kind"] == kind).collect();
    assert_eq!(found.len(), 1, "objects of kind {kind}: {:?}", found.iter().map(|one| one.name()).collect::<Vec<_>>());
    found[0]
}

/// Values that turn on every optional object.
pub fn everything() -> Value {
    let on = json!({"enabled": true});
    json!({"approvalPolicy": on, "networkPolicy": on, "serviceMonitor": on, "alerts": on, "dashboard": on})
}

pub fn read(path: &str) -> String {
    fs::read_to_string(checkout(path)).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
}

/// Makes `folder` a copy of the chart.
pub fn copy_chart(folder: &Path) {
    Run::new("cp").arg("-R").arg(checkout(CHART)).arg(folder).ok();
}

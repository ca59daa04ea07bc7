//! Checks the files that are generated from the types. `WAVEGATE_REGENERATE=1 cargo test --lib generated` writes them.

use std::fmt::{Display, Write};
use std::fs;
use std::path::PathBuf;

use kube::CustomResourceExt;
use serde_json::Value;

use super::{EventReason, Reason, ReceiverReason, WaveGate, WaveRollout};

fn path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn check(name: &str, expected: &str) {
    if std::env::var_os("WAVEGATE_REGENERATE").is_some() {
        fs::write(path(name), expected).unwrap();
    }
    let found = fs::read_to_string(path(name)).unwrap_or_default();
    assert!(found == expected, "{name} has drifted: run WAVEGATE_REGENERATE=1 cargo test --lib generated");
}

fn schema<Kind: CustomResourceExt>() -> Value {
    serde_json::to_value(Kind::crd()).unwrap()["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take()
}

/// Every field below this one, with its path, parents first.
fn fields<'a>(prefix: &str, schema: &'a Value) -> Vec<(String, &'a Value)> {
    if schema["type"] == "array" {
        return fields(&format!("{prefix}[]"), &schema["items"]);
    }
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties
        .flat_map(|(name, field)| {
            let path = format!("{prefix}.{name}");
            [vec![(path.clone(), field)], fields(&path, field)].concat()
        })
        .collect()
}

fn field_table<Kind: CustomResourceExt>(root: &str) -> String {
    let mut table = "| field | type | meaning |\n|---|---|---|\n".to_owned();
    let schema = schema::<Kind>();
    let is_standard = |path: &str| path.contains(".selector.") || path.contains(".conditions[].");
    for (path, field) in fields("", &schema["properties"][root]).into_iter().filter(|(path, _)| !is_standard(path)) {
        let kind = match (field["type"].as_str(), field["maxItems"].as_u64()) {
            (Some("array"), Some(limit)) => format!("list, up to {limit}"),
            (Some("array"), None) => "list".to_owned(),
            _ if field["format"] == "date-time" => "time".to_owned(),
            (kind, _) => kind.unwrap_or("integer or string").to_owned(),
        };
        writeln!(table, "| `{}` | {kind} | {} |", &path[1..], field["description"].as_str().unwrap()).unwrap();
    }
    table
}

fn reason_table(meanings: &[(impl Display, &str)]) -> String {
    let rows = meanings.iter().map(|(reason, meaning)| format!("| `{reason}` |{meaning} |\n"));
    format!("| reason | meaning |\n|---|---|\n{}", rows.collect::<String>())
}

#[test]
fn the_crd_and_the_charts_copy_match_the_types() {
    for (crd, name, template) in
        [(WaveGate::crd(), "wavegates", "crd"), (WaveRollout::crd(), "waverollouts", "rollout-crd")]
    {
        let yaml = serde_saphyr::to_string(&serde_json::to_value(crd).unwrap()).unwrap();
        assert!(!yaml.contains("{{"), "Helm would read the CRD as a template");
        let file = format!("# Generated from src/api.\n{yaml}");
        check(&format!("crds/{name}.yaml"), &file);
        check(&format!("charts/wavegate/templates/{template}.yaml"), &file);
    }
}

#[test]
fn the_reference_matches_the_types() {
    let mut page = fs::read_to_string(path("docs/reference.md")).unwrap();
    for (name, table) in [
        ("spec", field_table::<WaveGate>("spec")),
        ("status", field_table::<WaveGate>("status")),
        ("rollout", field_table::<WaveRollout>("spec")),
        ("reasons", reason_table(Reason::MEANINGS)),
        ("receivers", reason_table(ReceiverReason::MEANINGS)),
        ("events", reason_table(EventReason::MEANINGS)),
    ] {
        let opening = format!("<!-- generated: {name} -->\n");
        let start = page.find(&opening).unwrap() + opening.len();
        let end = start + page[start..].find("<!-- end -->").unwrap();
        page.replace_range(start..end, &table);
    }
    check("docs/reference.md", &page);
}

#[test]
fn every_field_is_described() {
    let schemas = [schema::<WaveGate>(), schema::<WaveRollout>()];
    for (path, field) in schemas.iter().flat_map(|schema| fields("", schema)) {
        assert!(field["description"].as_str().is_some_and(|text| !text.is_empty()), "{path}");
    }
}

/// A field that serde may leave out must not be one that the API server insists on.
#[test]
fn the_crd_requires_nothing_that_is_left_out_when_empty() {
    use super::*;
    fn assert_has(schema: &Value, emptiest: impl serde::Serialize) {
        let written = serde_json::to_value(emptiest).unwrap();
        for field in schema["required"].as_array().into_iter().flatten() {
            assert!(written.get(field.as_str().unwrap()).is_some(), "{field} is required");
        }
    }
    let record = &schema::<WaveRollout>()["properties"]["spec"];
    assert_has(record, WaveRolloutSpec::default());
    assert_has(&record["properties"]["tasks"]["items"], TaskRecord::default());
    assert_has(&record["properties"]["rollout"]["properties"]["waves"]["items"], WaveTimes::default());
    assert_has(&record["properties"]["rollout"]["properties"]["clocks"]["items"], WaveRecord::default());
    let schema = schema::<WaveGate>();
    let (spec, status) = (&schema["properties"]["spec"], &schema["properties"]["status"]);
    let wave = &status["properties"]["waves"]["items"];
    assert_has(spec, WaveGateSpec::default());
    assert_has(status, WaveGateStatus::default());
    assert_has(wave, WaveStatus::default());
    assert_has(&wave["properties"]["approval"], ApprovalStatus::default());
    assert_has(&wave["properties"]["blockers"]["items"], Blocker::default());
    assert_has(&status["properties"]["problems"]["items"], Problem::default());
    assert_has(&status["properties"]["manualSyncs"]["items"], ManualSync::default());
    assert_has(&status["properties"]["failedSyncs"]["items"], FailedSync::default());
    assert_has(&status["properties"]["rollout"]["properties"]["rollback"], RollbackStatus::default());
}

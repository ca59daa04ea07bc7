use serde_json::{Value, json};

use super::gates::{Around, Step, app, first_step};
use crate::api::WaveGateStatus;
use crate::model::{App, Comparison, SyncWave};

/// As many members as this, with the longest names and messages that JSON makes longer still.
fn status_of(members: usize, waves: usize, spec: Value) -> WaveGateStatus {
    let member = |index: usize| {
        let mut app = app(&format!("{index:0>253}"), Some("g"), true);
        app.shape.sync_wave = SyncWave::Number((index % waves) as i64);
        app.shape.destination.name = "\u{1}".repeat(1000).into();
        match index % 3 {
            0 => App { comparison: Comparison::Failed("\u{1}".repeat(400).into()), ..app },
            _ => app,
        }
    };
    let apps: Vec<App> = (0..members).map(member).collect();
    let Step { status, records, .. } = first_step("g", spec, &apps, &Around::default());
    assert!(!records.is_empty());
    for size in records.iter().map(|record| serde_json::to_vec(record).unwrap().len()) {
        assert!(size < 512 * 1024, "{size}");
    }
    let size = serde_json::to_vec(&status).unwrap().len();
    assert!(size < 64 * 1024, "{size}");
    status
}

#[test]
fn ten_thousand_members_fit_and_the_present_wave_keeps_its_detail() {
    let status = status_of(10_000, 5, json!({}));
    assert_eq!(status.waves.iter().map(|wave| wave.applications).sum::<i64>(), 10_000);
    assert_eq!(status.waves[0].blockers[0].reason, "ComparisonError");
    assert_eq!(status.waves[0].namespaces.len() as i64 + status.waves[0].more_namespaces.unwrap(), 2000);
}

#[test]
fn the_most_waves_that_a_spec_can_have_all_stay() {
    let wave =
        |index: usize| json!({"name": format!("{index:0>63}"), "syncWave": index, "approval": "Manual", "soak": "1m"});
    assert_eq!(status_of(1000, 200, json!({"waves": (0..200).map(wave).collect::<Vec<_>>()})).waves.len(), 200);
}

#[test]
fn more_derived_waves_than_fit_leave_the_present_one() {
    let status = status_of(3000, 3000, json!({}));
    assert_eq!((status.waves[0].name.as_str(), status.healthy_waves.as_deref()), ("0", Some("0/3000")));
}

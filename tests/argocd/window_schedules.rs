//! A window holds a member exactly if it holds an ungated twin.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;

use crate::lab::{self, APPLICATION, Json, app, application, gate, member_of};
use crate::scene_extras::{argocd_is_at_least, config_map, our_operations};

#[test]
fn a_schedule_opens_and_closes_for_a_member_as_it_does_for_argo_cd() {
    let lab = lab::shared();
    let (repo, gate_name, namespace) = (lab.repo(), lab.name("gate"), lab.namespace("all"));
    let now = Timestamp::now().to_zoned(TimeZone::UTC);
    let in_tokyo = now.with_time_zone(TimeZone::get("Asia/Tokyo").unwrap()).hour();
    let other_day = (now.weekday().to_sunday_zero_offset() + 3) % 7;
    let mut rows = vec![
        ("zone", "allow", format!("CRON_TZ=Asia/Tokyo 0 {in_tokyo} * * *"), "2h", true),
        ("other-zone", "allow", format!("TZ=Asia/Tokyo 0 {} * * *", now.hour()), "2h", false),
        ("step-of-one", "deny", format!("* * */1 * {other_day}"), "1h", true),
        ("loose", "allow", "?,, *-x ? * ?".into(), "1h", true),
        ("never", "allow", "0 0 30 2 *".into(), "1h", true),
        ("negative", "deny", "* * * * *".into(), "-1h", true),
        ("descriptor", "allow", "@hourly".into(), "2h", false),
        ("sunday", "allow", "* * * * 0-7".into(), "1h", false),
        ("unknown-kind", "Deny", "soon".into(), "1h", false),
    ];
    if !argocd_is_at_least(3, 0) {
        // A schedule that it cannot parse makes it panic.
        rows.retain(|(row, ..)| !["descriptor", "sunday", "unknown-kind"].contains(row));
    }
    let pair = |row: &str| ["member", "twin"].map(|role| lab.name(&format!("{row}-{role}")));
    let mut project = lab::project(&lab.name("windows"));
    let windows = rows.iter().map(|(row, kind, schedule, duration, _)| {
        json!({"kind": kind, "schedule": schedule, "duration": duration, "applications": pair(row)})
    });
    project["spec"]["syncWindows"] = windows.collect();
    lab.apply(&project);
    for name in rows.iter().flat_map(|row| pair(row.0)) {
        repo.write(&format!("{name}/map.json"), &config_map(&name, ""));
    }
    repo.commit();

    let applications = lab.record(&APPLICATION.within("argocd"));
    let gate = lab.apply(&gate(&gate_name, json!({})));
    for [member, twin] in rows.iter().map(|row| pair(row.0)) {
        let [member, twin] = [member, twin].map(|name| {
            let mut object = application(&name, repo.source(&name), &namespace);
            object["spec"]["project"] = project.name().into();
            object
        });
        // The Git daemon drops connections that come all at once.
        for path in [twin, member_of(&gate_name, member)].map(|object| lab.apply(&object)) {
            lab.wait_object(&path, "its first comparison", |app| !app.text("/status/sync/status").is_empty());
        }
    }

    for name in rows.iter().filter(|row| row.4).flat_map(|row| pair(row.0)) {
        lab.wait_object(&app(&name), "a sync in its open window", |app| app.text("/status/sync/status") == "Synced");
    }
    for [member, twin] in rows.iter().filter(|row| !row.4).map(|row| pair(row.0)) {
        // Argo CD starts an automatic sync before it answers a refresh.
        let twin = lab.refresh(&twin);
        assert!(twin["operation"].is_null() && twin["status"]["operationState"].is_null(), "{twin}");
        lab.wait_object(&gate, &format!("{member} to wait for its window"), |gate| {
            let is_held =
                |it: &serde_json::Value| it.text("/application").ends_with(&member) && it["reason"] == "WindowClosed";
            gate.items("/status/waves/0/blockers").iter().any(is_held)
        });
        assert_eq!(our_operations(&applications, &member).len(), 0, "{member}");
    }
}

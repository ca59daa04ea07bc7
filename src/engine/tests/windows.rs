use jiff::Timestamp;

use crate::engine::time::Alarm;
use crate::engine::windows::{Closed, Windows};
use crate::model::{App, GlobalProject, Key, Project, Projects, Window};

fn window(allows: bool, schedule: &str, duration: &str) -> Window {
    let (schedule, duration) = (schedule.to_owned(), duration.to_owned());
    Window { allows, schedule, duration, applications: vec!["*".to_owned()], ..Window::default() }
}

fn projects(windows: Vec<Window>) -> Projects {
    Projects { by_name: [("shop".to_owned(), Project { windows, ..Project::default() })].into(), global: Vec::new() }
}

fn read(projects: &Projects, now: &str) -> (Option<Closed>, Option<Timestamp>) {
    let mut app = App { project: "shop".into(), ..App::new(Key::application("argocd", "db")) };
    (app.shape.destination.namespace, app.shape.destination.server) = ("data".into(), "https://eu.example".into());
    let mut alarm = Alarm::new(now.parse().unwrap());
    (Windows::default().closed_for(projects, &app, &mut alarm), alarm.wake_at)
}

fn closed(windows: Vec<Window>, now: &str) -> Option<Closed> {
    read(&projects(windows), now).0
}

#[test]
fn a_deny_beats_an_allow_and_an_inactive_allow_closes() {
    let (allow, deny) = (window(true, "0 9 * * *", "8h"), window(false, "0 12 * * *", "1h"));
    for (time, expected) in
        [("08:59", Some(Closed::NotAllowed)), ("09:01", None), ("12:30", Some(Closed::Denied)), ("13:01", None)]
    {
        assert_eq!(closed(vec![allow.clone(), deny.clone()], &format!("2027-01-04T{time}:00Z")), expected, "{time}");
    }
    assert_eq!(closed(vec![deny], "2027-01-04T08:00:00Z"), None);
}

#[test]
fn a_schedule_is_read_in_its_time_zone_summer_and_winter() {
    let deny = |zone: &str| vec![Window { time_zone: zone.to_owned(), ..window(false, "0 9 * * 1-5", "1h") }];
    assert!(closed(deny("Europe/Berlin"), "2027-01-04T08:30:00Z").is_some());
    assert!(closed(deny("Europe/Berlin"), "2027-07-05T08:30:00Z").is_none());
    assert!(closed(deny("Europe/Berlin"), "2027-07-05T07:30:00Z").is_some());
    assert!(closed(deny("Pacific/Auckland"), "2027-01-03T20:30:00Z").is_some(), "it is Monday there");
    assert!(closed(deny("Nowhere/Known"), "2027-01-04T09:30:00Z").is_some());
}

#[test]
fn a_closed_window_sets_the_alarm_for_its_end() {
    let (_, wake_at) = read(&projects(vec![window(false, "0/10 * * * *", "5m")]), "2027-01-04T08:12:00Z");
    assert_eq!(wake_at, "2027-01-04T08:15:00.2Z".parse().ok());
}

#[test]
fn lists_are_joined_by_or_unless_the_window_says_and() {
    let always = window(false, "* * * * *", "1h");
    let mixed = Window { applications: vec!["api".to_owned()], clusters: vec!["https://eu.*".to_owned()], ..always };
    assert!(closed(vec![mixed.clone()], "2027-01-04T08:00:30Z").is_some());
    assert!(closed(vec![Window { match_all: true, ..mixed }], "2027-01-04T08:00:30Z").is_none());
}

/// A Monday.
const NOW: &str = "2027-01-04T08:00:30Z";

fn is_active(schedule: &str, duration: &str, now: &str) -> bool {
    let closed = closed(vec![window(false, schedule, duration)], now);
    assert_ne!(closed, Some(Closed::Malformed), "{schedule:?} for {duration:?}");
    closed.is_some()
}

#[test]
fn what_argo_cd_refuses_holds() {
    let schedules = "|soon|@daily|@every 1h|* * * *|0 * * * * *|60 * * * *|* 24 * * *|* * 0 * *|* * * 13 *|* * * * 7|\
        * * * * 1-7|* * * * fri-mon|* * * * sat-sun|* * L * *|* * 1W * *|* * * * 1#1|* * * * 1L|* * * * monday|* * * mon *|\
        */0 * * * *|*/-1 * * * *|/5 * * * *|*/2/2 * * * *|1-2-3 * * * *|1-* * * * *|-1 * * * *|* * * * */mon|\
        */9223372036854775808 * * * *|TZ=UTC|TZ=Nowhere * * * * *|TZ=asia/tokyo * * * * *|tz=UTC * * * * *|\
        TZ=UTC\t* * * * *| TZ=UTC * * * * *|TZ=UTC @daily|TZ=UTC TZ=UTC * * * * *";
    let durations =
        ["", "1", "1 day", "1d", "1H", " 1h", "h", ".h", "-", "+-1h", "--1h", "1h-1m", "1h0", "1e1h", "2562048h"];
    let all = schedules.split('|').map(|it| (it, "1h")).chain(durations.map(|it| ("* * * * *", it)));
    for (schedule, duration) in all {
        let closed = closed(vec![window(true, schedule, duration)], NOW);
        assert_eq!(closed, Some(Closed::Malformed), "{schedule:?} for {duration:?}");
    }
}

#[test]
fn what_argo_cd_accepts_means_the_same() {
    let active = "? ? ? ? ?| 0\t8  * * * |+0 08 4 JAN Mon|,0,,5, 8 * * *|*-x-y 8 * * *|0 2/3 * * *|0 0-9/4 * * *|\
        0 8 * jan-mar sun-tue|0/9223372036854775807 8 * * *|0 8 5 * mon|0 8 4 * tue|0 8 */2 * mon|0 8 1-31 * tue|\
        TZ=Asia/Tokyo 0 17 * * *|CRON_TZ=America/Los_Angeles  0 0 * * mon|TZ=Asia/Kathmandu 45 13 * * *|TZ= 0 8 * * *|\
        TZ=Local 0 8 * * *";
    let inactive = "1 8 * * *|0 3/3 * * *|0 8 * feb *|0 8 5 * tue|0 8 */1 * tue|0 8 ? * tue|0 8 5 * */1|0 8 *,5 * tue|\
        0 8 */2 * *|TZ=Asia/Tokyo 0 8 * * *|0 0 29 2 *";
    for (schedules, expected) in [(active, true), (inactive, false)] {
        schedules.split('|').for_each(|schedule| assert_eq!(is_active(schedule, "1m", NOW), expected, "{schedule:?}"));
    }
    for (duration, expected) in [
        ("31s", true),
        ("30s", false),
        ("+.6m", true),
        ("0h1.m", true),
        ("2562047h", true),
        ("0", false),
        ("-1h", false),
    ] {
        assert_eq!(is_active("0 8 * * *", duration, NOW), expected, "{duration}");
    }
}

#[test]
fn a_schedule_that_never_comes_is_always_active() {
    for schedule in ["0 0 30 2 *", ", * * * *", "0 0 * , *"] {
        assert!(is_active(schedule, "1m", NOW), "{schedule}");
        assert_eq!(closed(vec![window(true, schedule, "1m")], NOW), None, "{schedule}");
    }
}

#[test]
fn a_zone_in_the_schedule_follows_its_clocks_and_adds_to_the_windows_own() {
    let at_half_past_two = |now: &str| is_active("TZ=Europe/Berlin 30 2 * * *", "10m", now);
    assert!(!at_half_past_two("2027-03-28T00:35:00Z") && !at_half_past_two("2027-03-28T01:35:00Z"), "it is skipped");
    assert!(at_half_past_two("2027-10-31T00:35:00Z") && at_half_past_two("2027-10-31T01:35:00Z"), "it comes twice");
    assert!(is_active("TZ=Europe/Berlin 0 0 * * mon", "30h", "2027-03-28T22:05:00Z"), "the day before is short");

    let deny = |zone: &str, schedule: &str| Window { time_zone: zone.to_owned(), ..window(false, schedule, "5m") };
    let twice = projects(vec![deny("Europe/Berlin", "TZ=Europe/Berlin 0 10 * * *")]);
    assert_eq!(read(&twice, NOW), (Some(Closed::Denied), "2027-01-04T08:05:00.2Z".parse().ok()));
    assert!(closed(vec![deny("europe/berlin", "0 8 * * *")], NOW).is_some(), "Go knows no such zone");
}

#[test]
fn a_window_of_an_unknown_kind_matters_only_if_it_is_malformed() {
    let unknown = |schedule: &str| vec![Window { has_unknown_kind: true, ..window(false, schedule, "1h") }];
    assert_eq!([unknown("* * * * *"), unknown("soon")].map(|it| closed(it, NOW)), [None, Some(Closed::Malformed)]);
}

#[test]
fn a_global_project_lends_its_windows() {
    let mut projects = projects(Vec::new());
    projects
        .by_name
        .insert("freeze".to_owned(), Project { windows: vec![window(false, "* * * * *", "1h")], ..Project::default() });
    assert_eq!(read(&projects, "2027-01-04T08:00:30Z").0, None);
    projects.global.push(GlobalProject { name: "freeze".to_owned(), ..GlobalProject::default() });
    assert_eq!(read(&projects, "2027-01-04T08:00:30Z").0, Some(Closed::Denied));
}

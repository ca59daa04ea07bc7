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
    (Windows::new(projects, alarm.now).closed_for(&app, &mut alarm), alarm.wake_at)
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

#[test]
fn a_malformed_window_holds_and_one_that_never_comes_does_not_hang() {
    for (schedule, duration) in [("soon", "1h"), ("* * * * *", "1 day"), ("* * * * *", "-1h"), ("", "")] {
        assert_eq!(closed(vec![window(true, schedule, duration)], "2027-01-04T08:00:00Z"), Some(Closed::Malformed));
    }
    assert_eq!(closed(vec![window(true, "0 0 30 2 *", "1h")], "2027-01-04T08:00:00Z"), Some(Closed::NotAllowed));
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

//! AppProject sync windows, read as Argo CD reads them for an automated sync.

mod schedule;

use std::collections::HashMap;

use globset::{Glob, GlobSet, GlobSetBuilder};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use kube::core::{Selector, SelectorExt};

use self::schedule::{Schedule, time_zone};
use super::time::{Alarm, after};
use crate::model::{App, Projects, Text, Window};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Closed {
    Denied,
    NotAllowed,
    Malformed,
}

/// Reads a project's windows the first time that a step needs them.
#[derive(Default)]
pub struct Windows {
    read: HashMap<Text, Vec<Reading>>,
}

struct Reading {
    /// None for a kind that Argo CD does not know.
    allows: Option<bool>,
    match_all: bool,
    /// Of applications, clusters and namespaces. None where the window lists none.
    globs: [Option<GlobSet>; 3],
    /// Whether it is active, and when to look again. None if it is malformed.
    state: Option<(bool, Timestamp)>,
}

impl Windows {
    /// If the Application may not sync now, the alarm is set for when that can change.
    pub fn closed_for(&mut self, projects: &Projects, app: &App, alarm: &mut Alarm) -> Option<Closed> {
        let readings = self.read.entry(app.project.clone()).or_insert_with(|| {
            windows_of(projects, &app.project).into_iter().map(|window| Reading::of(window, alarm.now)).collect()
        });
        let matching: Vec<&Reading> = readings.iter().filter(|reading| reading.matches(app)).collect();
        let any = |allows: bool, active: bool| {
            matching
                .iter()
                .any(|it| it.allows == Some(allows) && it.state.is_some_and(|(is_active, _)| is_active == active))
        };
        let closed = if matching.iter().any(|reading| reading.state.is_none()) {
            Closed::Malformed
        } else if any(false, true) {
            Closed::Denied
        } else if any(true, false) && !any(true, true) {
            Closed::NotAllowed
        } else {
            return None;
        };
        matching.iter().filter_map(|reading| reading.state).for_each(|(_, changes_at)| alarm.set(changes_at));
        Some(closed)
    }
}

fn windows_of<'a>(projects: &'a Projects, name: &str) -> Vec<&'a Window> {
    let Some(project) = projects.by_name.get(name) else { return Vec::new() };
    let lenders = projects.global.iter().filter(|global| {
        global.name != name && Selector::try_from(global.selector.clone()).is_ok_and(|it| it.matches(&project.labels))
    });
    let lent = lenders.filter_map(|global| projects.by_name.get(&global.name)).flat_map(|lender| &lender.windows);
    project.windows.iter().chain(lent).collect()
}

impl Reading {
    fn of(window: &Window, now: Timestamp) -> Self {
        let globs = [&window.applications, &window.clusters, &window.namespaces].map(|patterns| {
            let mut set = GlobSetBuilder::new();
            patterns.iter().filter_map(|pattern| Glob::new(pattern).ok()).for_each(|glob| _ = set.add(glob));
            (!patterns.is_empty()).then(|| set.build().unwrap_or_default())
        });
        let allows = (!window.has_unknown_kind).then_some(window.allows);
        Self { allows, match_all: window.match_all, globs, state: state(window, now) }
    }

    fn matches(&self, app: &App) -> bool {
        let destination = &app.shape.destination;
        let [applications, clusters, namespaces] = &self.globs;
        let names_cluster = |globs: &GlobSet| {
            [&destination.name, &destination.server].iter().any(|it| !it.is_empty() && globs.is_match(&***it))
        };
        let given = [
            applications.as_ref().map(|globs| globs.is_match(&*app.key.name)),
            clusters.as_ref().map(names_cluster),
            namespaces.as_ref().map(|globs| globs.is_match(&*destination.namespace)),
        ];
        given.contains(&Some(true)) && !(self.match_all && given.contains(&Some(false)))
    }
}

/// Argo CD moves the clock by the present offset of `timeZone`, taking an unknown zone for UTC, and shows that time to
/// the schedule. So a schedule that names a zone as well is moved twice.
fn state(window: &Window, now: Timestamp) -> Option<(bool, Timestamp)> {
    let (schedule, duration) = (Schedule::parse(&window.schedule)?, duration(&window.duration)?);
    let shift = time_zone(&window.time_zone).unwrap_or(TimeZone::UTC).to_offset(now).duration_since(Offset::UTC);
    // The offset may change.
    let look_again = after(now, SignedDuration::from_hours(1));

    // For a schedule that never comes Argo CD gets the year 1, and so takes the window to have begun.
    let Some(start) = schedule.next(after(now, shift - duration)) else { return Some((true, look_again)) };
    let start = after(start, -shift);
    // A moment late, so that Argo CD agrees.
    let changes_at = after(if start < now { after(start, duration) } else { start }, SignedDuration::from_millis(200));
    Some((start < now, changes_at.min(look_again)))
}

/// As Go reads it. kube's parser also takes an empty text, several signs, a last 0 with no unit, and over 292 years.
fn duration(text: &str) -> Option<SignedDuration> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if unsigned != "0" && (unsigned.starts_with(['+', '-']) || !unsigned.ends_with(['h', 'm', 's'])) {
        return None;
    }
    let parsed = text.parse::<kube::core::Duration>().ok()?;
    let nanoseconds = i64::try_from(std::time::Duration::from(parsed).as_nanos()).ok()?;
    Some(SignedDuration::from_nanos(if parsed.is_negative() { -nanoseconds } else { nanoseconds }))
}

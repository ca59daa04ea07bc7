//! What the later stages read: the facts, the graph and the observations. They can change nothing in it but the alarm.

use std::cell::RefCell;

use jiff::Timestamp;

use super::facts::Facts;
use super::graph::{AppId, Graph};
use super::layout::Rules;
use super::observe::{Likeness, Observation, Observations};
use super::requests::{Attempt, Suspensions};
use super::time::Alarm;
use super::windows::{Closed, Windows};
use crate::model::{Answer, App, Digest, Subject, Text};

pub struct View<'a> {
    pub facts: &'a Facts<'a>,
    pub rules: &'a Rules,
    pub graph: &'a Graph,
    pub observed: &'a Observations,
    pub suspensions: &'a Suspensions,
    pub attempt: Attempt,
    pub now: Timestamp,
    alarm: RefCell<Alarm>,
    windows: RefCell<Windows>,
}

impl<'a> View<'a> {
    pub fn new(
        facts: &'a Facts<'a>,
        rules: &'a Rules,
        graph: &'a Graph,
        observed: &'a Observations,
        suspensions: &'a Suspensions,
    ) -> Self {
        let (alarm, windows) = (Alarm::new(facts.now).into(), RefCell::default());
        Self { facts, rules, graph, observed, suspensions, attempt: observed.attempt, now: facts.now, alarm, windows }
    }

    pub fn of(&self, app: AppId) -> &'a Observation {
        &self.observed.apps[app]
    }

    pub fn app(&self, app: AppId) -> &'a App {
        &self.observed.apps[app].app
    }

    /// Whether the time has come. If it has not, there will be a step when it does.
    pub fn has_come(&self, time: Timestamp) -> bool {
        self.alarm.borrow_mut().has_come(time)
    }

    pub fn wake_at(&self, time: Timestamp) {
        self.alarm.borrow_mut().set(time);
    }

    pub fn next_wake(&self) -> Option<Timestamp> {
        self.alarm.borrow().wake_at
    }

    /// Whether its present target renders like its present spec at these revisions.
    pub fn likeness(&self, app: AppId, earlier: &Text) -> Likeness {
        self.observed.renderings.compare(self.app(app), earlier, self.now)
    }

    /// The last answer about something that is asked anew at each new version of it.
    pub fn follow(&self, key: Digest, version: u64, subject: impl FnOnce() -> Subject) -> Option<Answer> {
        let (answer, due) = self.observed.probes.follow(key, version, self.now, subject);
        due.into_iter().for_each(|due| self.wake_at(due));
        answer
    }

    pub fn has_argocd_api(&self) -> bool {
        self.facts.has_argocd_api
    }

    pub fn closed_window(&self, app: AppId) -> Option<Closed> {
        self.windows.borrow_mut().closed_for(self.facts.projects, self.app(app), &mut self.alarm.borrow_mut())
    }
}

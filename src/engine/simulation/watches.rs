//! The controller's two watches, one for each kind. Each keeps its order, and lags.

use std::collections::VecDeque;

use super::clock::Millis;
use crate::model::{App, Key, Kind};

pub enum Event {
    Changed(Box<App>),
    Gone(Key),
}

#[derive(Default)]
pub struct Watches {
    /// False while the controller is down.
    pub are_open: bool,
    /// They deliver nothing before this.
    pub stalled_until: Millis,
    /// Each event with the time at which it arrives.
    queues: [VecDeque<(Millis, Event)>; 2],
}

impl Watches {
    pub fn send(&mut self, kind: Kind, event: Event, arrival: Millis) {
        self.queues[kind as usize].push_back((arrival, event));
    }

    pub fn next_at(&self) -> Option<Millis> {
        self.queues.iter().filter_map(|queue| Some(queue.front()?.0.max(self.stalled_until))).min()
    }

    /// The next event that has arrived by then, whether or not the watches are stalled.
    pub fn take(&mut self, until: Millis) -> Option<Event> {
        self.queues.iter_mut().find_map(|queue| Some(queue.pop_front_if(|(arrival, _)| *arrival <= until)?.1))
    }

    pub fn lose_events(&mut self) {
        self.queues.iter_mut().for_each(VecDeque::clear);
    }
}

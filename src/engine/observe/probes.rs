//! The probes that are out, and their answers. One is remembered only for as long as steps go on wanting it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::engine::time::after;
use crate::model::{Answer, Digest, Probe, Subject};

/// The least time between two looks at one thing, and the time until one that went wrong is repeated.
const PAUSE: SignedDuration = SignedDuration::from_secs(1);
const PAUSE_AFTER_TROUBLE: SignedDuration = SignedDuration::from_secs(5);

#[derive(Default)]
pub struct Probes(RefCell<BTreeMap<Digest, Entry>>);

#[derive(Default)]
struct Entry {
    to_send: Option<Subject>,
    is_out: bool,
    is_wanted: bool,
    answer: Option<Answer>,
    /// Of what was last asked about, and when the answer came.
    version: Option<u64>,
    answered_at: Timestamp,
}

impl Probes {
    fn with<T>(&self, key: Digest, work: impl FnOnce(&mut Entry) -> T) -> T {
        let mut all = self.0.borrow_mut();
        let entry = all.entry(key).or_default();
        entry.is_wanted = true;
        work(entry)
    }

    /// Returns whether it is sent. One that is out is not sent again.
    pub fn ask(&self, key: Digest, subject: impl FnOnce() -> Subject) -> bool {
        self.with(key, |entry| entry.ask(subject))
    }

    /// Gives each answer once.
    pub fn take_answer(&self, key: Digest) -> Option<Answer> {
        self.with(key, |entry| entry.answer.take())
    }

    /// The last answer. It is asked for anew at each new version, and for as long as it is trouble. Also returns when to
    /// come back for that.
    pub fn follow(
        &self,
        key: Digest,
        version: u64,
        now: Timestamp,
        subject: impl FnOnce() -> Subject,
    ) -> (Option<Answer>, Option<Timestamp>) {
        self.with(key, |entry| {
            let due = match entry.answer {
                _ if entry.version != Some(version) => Some(after(entry.answered_at, PAUSE)),
                Some(Answer::Unknown(_) | Answer::Invalid(_)) => Some(after(entry.answered_at, PAUSE_AFTER_TROUBLE)),
                _ => None,
            };
            if due.is_some_and(|due| due <= now) && entry.ask(subject) {
                entry.version = Some(version);
            }
            (entry.answer.clone(), due.filter(|due| now < *due))
        })
    }

    /// Ends a step. Each of these must get an answer.
    pub fn take_probes(&self) -> Vec<Probe> {
        let mut all = self.0.borrow_mut();
        all.retain(|_, entry| std::mem::take(&mut entry.is_wanted) || entry.is_out);
        all.iter_mut().filter_map(|(key, entry)| Some(Probe { key: *key, subject: entry.to_send.take()? })).collect()
    }

    pub fn note_answer(&mut self, key: Digest, answer: Answer, now: Timestamp) {
        if let Some(entry) = self.0.get_mut().get_mut(&key).filter(|entry| entry.is_out) {
            (entry.is_out, entry.answer, entry.answered_at) = (false, Some(answer), now);
        }
    }
}

impl Entry {
    fn ask(&mut self, subject: impl FnOnce() -> Subject) -> bool {
        let is_free = !std::mem::replace(&mut self.is_out, true);
        if is_free {
            self.to_send = Some(subject());
        }
        is_free
    }
}

//! Whether a newer target renders like an earlier one. Argo CD's API is asked only about what a step wanted to know,
//! and an answer is kept only for as long as steps go on wanting it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::engine::time::{PATIENCE, after, backoff};
use crate::model::{App, Digest, Key, RenderAnswer, RenderQuestion, Target, Text};

/// Questions that one gate may have outstanding, so that it cannot crowd out the others.
const MOST_OUTSTANDING: usize = 2;
const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(2);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(15);

#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    Same,
    Different,
    /// The answer should come soon.
    Awaited,
    /// There is no link to the API, or no answer in time.
    Unknown,
}

#[derive(Default)]
pub struct Renderings {
    pub is_linked: bool,
    /// By Application and earlier revisions.
    inquiries: RefCell<BTreeMap<(Key, Text), Inquiry>>,
}

struct Inquiry {
    target: Arc<Target>,
    spec: Digest,
    /// The last one, and the target that it is about.
    answer: Option<(RenderAnswer, Digest)>,
    /// Since when the answer has not been about the present target.
    behind_since: Option<Timestamp>,
    is_wanted: bool,
    is_outstanding: bool,
    failures: u32,
    not_before: Timestamp,
}

impl Inquiry {
    fn new(target: Arc<Target>, spec: Digest) -> Self {
        let (answer, behind_since, not_before) = (None, None, Timestamp::MIN);
        Self { target, spec, answer, behind_since, is_wanted: true, is_outstanding: false, failures: 0, not_before }
    }

    fn is_answered(&self) -> bool {
        matches!(self.answer, Some((RenderAnswer::Same | RenderAnswer::Different, of)) if of == self.target.digest)
    }

    fn end_of_patience(&self) -> Option<Timestamp> {
        self.behind_since.map(|since| after(since, PATIENCE))
    }

    fn likeness(&self, now: Timestamp) -> Likeness {
        match &self.answer {
            // Also of a target that has been overtaken, or commits that come faster than answers would hide a fix.
            Some((RenderAnswer::Different, _)) => Likeness::Different,
            Some((RenderAnswer::Failed(_), _)) => Likeness::Unknown,
            _ if self.is_answered() => Likeness::Same,
            _ if self.end_of_patience().is_some_and(|end| now < end) => Likeness::Awaited,
            _ => Likeness::Unknown,
        }
    }
}

impl Renderings {
    /// Holds the Application's present target against its present spec at the earlier revisions.
    pub fn compare(&self, app: &App, earlier: &Text, now: Timestamp) -> Likeness {
        let Some(target) = app.target().filter(|_| self.is_linked) else { return Likeness::Unknown };
        if target.revisions.iter().map(|revision| &*revision.value).eq(earlier.split(',')) {
            return Likeness::Same;
        }
        let mut inquiries = self.inquiries.borrow_mut();
        let new = || Inquiry::new(target.clone(), app.spec);
        let inquiry = inquiries.entry((app.key.clone(), earlier.clone())).or_insert_with(new);
        if inquiry.spec != app.spec {
            *inquiry = Inquiry { is_outstanding: inquiry.is_outstanding, ..new() };
        }
        (inquiry.target, inquiry.is_wanted) = (target.clone(), true);
        inquiry.behind_since = (!inquiry.is_answered()).then(|| inquiry.behind_since.unwrap_or(now));
        inquiry.likeness(now)
    }

    /// An Application about which this step wanted an answer and has none, and why.
    pub fn trouble(&self, now: Timestamp) -> Option<(Key, Text)> {
        let inquiries = self.inquiries.borrow();
        let unknown = inquiries.iter().filter(|(_, it)| it.is_wanted && it.likeness(now) == Likeness::Unknown);
        let ((app, _), inquiry) = unknown.min_by_key(|(_, it)| it.failures == 0)?;
        match &inquiry.answer {
            Some((RenderAnswer::Failed(why), _)) => Some((app.clone(), why.clone())),
            _ => Some((app.clone(), "its answer is late".into())),
        }
    }

    /// Ends a step. Returns what to ask now, and when to look again if no answer comes.
    pub fn take_questions(&self, now: Timestamp) -> (Vec<RenderQuestion>, Option<Timestamp>) {
        let mut inquiries = self.inquiries.borrow_mut();
        inquiries.retain(|_, inquiry| inquiry.is_wanted || inquiry.is_outstanding);
        let room = MOST_OUTSTANDING.saturating_sub(inquiries.values().filter(|it| it.is_outstanding).count());
        let open = inquiries.values().filter(|it| it.is_wanted && !it.is_answered());
        let times = open.flat_map(|it| [it.end_of_patience(), Some(it.not_before)]).flatten();
        let wake_at = times.filter(|time| now < *time).min();

        let is_due = |it: &Inquiry| !it.is_outstanding && !it.is_answered() && it.not_before <= now;
        let mut due: Vec<_> = inquiries.iter_mut().filter(|(_, inquiry)| is_due(inquiry)).collect();
        due.sort_by_key(|(_, inquiry)| inquiry.not_before);
        let ask = |((app, earlier), inquiry): (&(Key, Text), &mut Inquiry)| {
            inquiry.is_outstanding = true;
            RenderQuestion { app: app.clone(), earlier: earlier.clone(), target: inquiry.target.clone() }
        };
        let questions = due.into_iter().take(room).map(ask).collect();
        inquiries.values_mut().for_each(|inquiry| inquiry.is_wanted = false);
        (questions, wake_at)
    }

    pub fn note_answer(&mut self, question: &RenderQuestion, answer: RenderAnswer, now: Timestamp) {
        let key = (question.app.clone(), question.earlier.clone());
        let Some(inquiry) = self.inquiries.get_mut().get_mut(&key) else { return };
        inquiry.is_outstanding = false;
        (inquiry.not_before, inquiry.failures) = match answer {
            RenderAnswer::Failed(_) => (
                after(now, backoff(FIRST_PAUSE, 2, inquiry.failures, LONGEST_PAUSE)),
                inquiry.failures.saturating_add(1),
            ),
            _ => (now, 0),
        };
        if question.target.is_of(inquiry.spec) {
            inquiry.answer = Some((answer, question.target.digest));
        }
    }
}

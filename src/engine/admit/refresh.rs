//! Asking Argo CD to look at Git, and reminding it of requests that it has overlooked.

use jiff::SignedDuration;

use super::writes::Writes;
use crate::engine::evidence::Question;
use crate::engine::graph::{AppId, PerApp};
use crate::engine::time::{PATIENCE, after, backoff, seconds_after};
use crate::engine::wait::Wait;
use crate::model::{Comparison, Kind, Verb};

/// Refreshes that may wait in Argo CD's queue for one gate. It works on 20 at a time by default.
const MOST_IN_FLIGHT: usize = 64;
const FIRST_REMINDER: SignedDuration = SignedDuration::from_secs(3);
const MOST_REMINDERS: u32 = 5;
/// When more requests than this wait, Argo CD is behind or away, and reminders would only add to its work.
const MOST_OVERLOOKED: usize = 16;

pub fn refresh(writes: &mut Writes<'_>, mut questions: Vec<Question>, waits: &mut PerApp<Option<Wait>>) {
    let view = writes.view;
    // After an operation at another target than the present one, only a refresh shows the present health.
    let is_unsettled = |app: &AppId| {
        let observation = view.of(*app);
        let can_answer =
            !observation.app.is_deleting() && !matches!(observation.app.comparison, Comparison::Unreadable(_));
        observation
            .settling_due()
            .is_some_and(|due| can_answer && view.graph.wave_of(*app).is_some() && view.has_come(due))
    };
    let cause = "to see the result of its sync";
    questions.extend(view.graph.apps().filter(is_unsettled).map(|app| Question { app, cause, since: 0 }));
    let is_cut_off = |app: &AppId| {
        view.graph.may_be_tolerated(*app) && view.app(*app).has_error() && view.of(*app).is_out_of_reach()
    };
    let cause = "to see whether its cluster is back";
    questions.extend(view.graph.apps().filter(is_cut_off).map(|app| Question { app, cause, since: 0 }));
    if questions.is_empty() {
        return;
    }

    // Others' requests count too, so that we do not race a webhook. One that Argo CD ignores stops counting.
    let pending = view.observed.apps.iter().filter_map(|observation| observation.refreshes.pending_since());
    let mut in_flight = pending.filter(|since| view.now < after(*since, PATIENCE)).count();
    for Question { app, cause, since } in questions {
        // A request that is there may be served from an earlier read of Git, so it is waited out.
        if view.of(app).refreshes.pending_since().is_some() || !view.has_come(view.of(app).refreshable_from(since)) {
            continue;
        }
        if in_flight >= MOST_IN_FLIGHT {
            return view.wake_at(seconds_after(view.now, 1));
        }
        in_flight += usize::from(writes.write(app, |_| Verb::Refresh, cause));
        waits[app] = writes.refusal(app).filter(|_| waits[app] == Some(Wait::Confirming)).or(waits[app]);
    }
}

/// Argo CD copies the reply to each of its own writes into its cache, and a slow reply then buries what was written just
/// after it, until the Application next changes. So a request that lies unheeded while nothing else is taken up gets
/// such a change.
pub fn remind(writes: &mut Writes<'_>) {
    let (view, is_rolling_out) = (writes.view, writes.record.open().next().is_some() || writes.record.pins.is_some());
    let is_awaited = |app: &AppId| {
        let matters = view.app(*app).key.kind == Kind::Application && view.graph.matters(*app);
        matters && (is_rolling_out || view.of(*app).is_busy())
    };
    let unheeded = view.graph.apps().filter_map(|app| Some((app, view.of(app).unheeded()?)));
    let waiting: Vec<_> = unheeded.filter(|(app, _)| is_awaited(app)).take(MOST_OVERLOOKED + 1).collect();
    if waiting.len() > MOST_OVERLOOKED {
        return;
    }
    for (app, (since, reminders)) in waiting {
        let due = after(since.max(view.observed.heeded_at), backoff(FIRST_REMINDER, 2, reminders, SignedDuration::MAX));
        if reminders < MOST_REMINDERS && view.has_come(due) {
            writes.write(app, |_| Verb::Remind, "Argo CD has not taken up a request");
        }
    }
}

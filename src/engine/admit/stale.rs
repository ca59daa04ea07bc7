//! Argo CD may not look again at an Application until its next poll, although what made it fail or wait has gone: a
//! dependency has brought a CRD's new field, or a CRD has become established. One refresh mends either.

use jiff::{SignedDuration, Timestamp};

use crate::engine::evidence::Question;
use crate::engine::graph::AppId;
use crate::engine::record::Record;
use crate::engine::standing::Standing;
use crate::engine::time::after;
use crate::engine::view::View;
use crate::engine::wait::Wait;

const FIRST_IN_ERROR: SignedDuration = SignedDuration::from_secs(2);
const FIRST_UNHEALTHY: SignedDuration = SignedDuration::from_secs(20);
/// After this long with no news, it is left to Argo CD's polls.
const LONGEST: SignedDuration = SignedDuration::from_mins(10);

pub fn stale_blockers(view: &View<'_>, record: &Record, standing: &Standing) -> Vec<Question> {
    let mut questions = Vec::new();
    if standing.blocked().next().is_none() {
        return questions;
    }
    view.graph.flow_up(|id, moved_below: Option<Timestamp>| {
        let batch = &standing.batches[id];
        let needed_since = record.round(id).filter(|_| batch.is_awaited).map(|round| round.began_at);
        for app in batch.blockers.iter().copied().filter(|_| batch.held_by.is_none() && !batch.is_held) {
            let (first, news_at, cause) = match standing.waits[app] {
                Some(Wait::Error) if view.graph.has_needs(id) || batch.is_awaited => {
                    (FIRST_IN_ERROR, moved_below.max(needed_since), "a dependency or a commit may have ended its error")
                }
                Some(Wait::Unhealthy) if batch.is_awaited => (FIRST_UNHEALTHY, None, "it blocks, with no news"),
                _ => continue,
            };
            let since = view.of(app).unwell_since.as_deref().copied().max(news_at);
            if since.and_then(|since| next_look(view, app, since, first)).is_some_and(|due| view.has_come(due)) {
                questions.push(Question { app, cause, since: view.observed.tick });
            }
        }
        let moved_at =
            |app: AppId| view.app(app).health_since.max(view.app(app).operation.as_ref().and_then(|it| it.finished_at));
        view.graph.apps_of(id).map(moved_at).fold(moved_below, |all, at| all.max(at.filter(|at| *at <= view.now)))
    });
    questions
}

/// Each pause is as long as all the time before it.
fn next_look(view: &View<'_>, app: AppId, since: Timestamp, first: SignedDuration) -> Option<Timestamp> {
    let compared_at = view.app(app).compared().and_then(|compared| compared.at);
    let last = view.of(app).refreshes.asked_at().max(compared_at).map_or(since, |last| last.max(since));
    let so_far = last.duration_since(since);
    (so_far < LONGEST).then(|| after(last, so_far.max(first)))
}

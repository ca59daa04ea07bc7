//! One step of planning.

use super::{
    approval, assess, deletion, deletion_approval, departures, gather, hold, hold_end, interventions, life, overtaking,
    pin, prune, replace, rollback, settle, tasks, trials,
};
use crate::api::EventReason;
use crate::engine::evidence::{Inquiry, Question};
use crate::engine::graph::{BatchId, Batches};
use crate::engine::note::Note;
use crate::engine::observe::{ManualStart, Need};
use crate::engine::record::{Pins, Record, Round, Stage};
use crate::engine::standing::{Standing, subject_of};
use crate::engine::view::View;

/// What people have asked for since the last step, beside what `plan` reads in the annotations itself.
pub struct Requests<'a> {
    pub retry: Option<&'a str>,
    pub manual_starts: Vec<ManualStart>,
}

pub struct Planned {
    pub standing: Standing,
    pub questions: Vec<Question>,
    pub needs_catch_up: bool,
    pub notes: Vec<Note>,
}

struct Planner<'a> {
    view: &'a View<'a>,
    record: &'a mut Record,
    inquiry: Inquiry<'a>,
    notes: Vec<Note>,
}

pub fn plan<'a>(view: &'a View<'a>, record: &'a mut Record, requests: &Requests<'_>) -> Planned {
    let mut planner = Planner { view, record, inquiry: Inquiry::new(view), notes: Vec::new() };
    planner.take(requests);
    let mut standing = planner.pin_and_assess(true);
    if planner.advance(&mut standing) {
        // Pins that stand were confirmed in this tick, and would pass for as new as any that are made in it.
        let may_pin = planner.record.pins.is_none();
        standing = planner.pin_and_assess(may_pin);
        if planner.record.pins.is_some() {
            view.wake_at(view.now);
        }
    }
    deletion::plan(&mut planner.inquiry, planner.record, &mut standing);
    let Planner { inquiry, notes, .. } = planner;
    Planned { standing, questions: inquiry.questions, needs_catch_up: inquiry.needs_catch_up, notes }
}

impl Planner<'_> {
    fn take(&mut self, requests: &Requests<'_>) {
        let (view, record) = (self.view, &mut *self.record);
        if view.observed.tick == 1 && view.rules.roll_back {
            settle::settle_built_on(view, record);
        }
        self.notes
            .extend(requests.manual_starts.iter().filter_map(|it| interventions::note_manual_sync(view, record, it)));
        if let Some(retry) = requests.retry {
            self.notes.push(interventions::note_retry(view, record, retry));
            let open: Vec<i64> = record.open().map(|rollout| rollout.number).collect();
            let all = view.graph.per_batch(|_| true);
            match open.is_empty() {
                true => trials::retry(view, record, &all),
                false => life::replace(view, record, &open, &all),
            }
            record.pins = None;
            record.late.clear();
        }
        departures::follow(view, record);
        self.notes.extend(deletion_approval::take(view, record));
        let ended = hold_end::ended(view, record);
        if let Some(first) = ended.first().and_then(|number| record.rollout(*number)) {
            let note = Note::new(EventReason::RolloutReplaced, "Git has changed, which ends the rollback's hold");
            self.notes.push(note.at(&record.revisions(first)));
            let scope = hold::held_by(view, record, ended.iter().filter_map(|number| record.rollout(*number)));
            life::replace(view, record, &ended, &scope);
        }
    }

    fn pin_and_assess(&mut self, may_pin: bool) -> Standing {
        let view = self.view;
        let held =
            self.record.rolled_back().next().map(|_| hold::held_by(view, self.record, self.record.rolled_back()));
        self.open(held.as_ref());
        if may_pin {
            self.pin();
        }
        tasks::follow(view, self.record, &mut self.notes);
        self.notes.extend(interventions::take_skip(view, self.record));
        let approvals = approval::take_approvals(view, self.record, &mut self.notes);
        let to_return = held.as_ref().map(|_| rollback::follow_returns(view, self.record)).unwrap_or_default();
        Standing { to_return, ..assess::assess(view, self.record, approvals, held.as_ref(), &mut self.notes) }
    }

    /// Sees to it that there are pins while anything goes forward, and none where a rollback holds.
    fn open(&mut self, held: Option<&Batches>) {
        let (view, graph, record) = (self.view, self.view.graph, &mut *self.record);
        if view.suspensions.whole.is_some() {
            // Whatever was pinned will be old news by the time the gate resumes.
            return record.pins = None;
        }
        if record.pins.is_none() {
            let (first, goes_on) =
                (life::changes(view, record, held).next(), record.open().any(|it| it.rollback().is_none()));
            match first {
                _ if goes_on => {}
                Some(first) => _ = life::begin_for(view, record, first, &mut self.notes),
                None => return,
            }
            let mut seeds = graph.per_batch(|batch| graph.apps_of(batch).any(|app| record.live_task(app).is_some()));
            life::changes(view, record, held)
                .filter_map(|app| graph.batch_of(app))
                .for_each(|batch| seeds[batch] = true);
            record.pins = Some(Box::new(Pins::new(view, &graph.tied_to(&seeds))));
        }
        let Some(pins) = record.pins.as_deref_mut() else { return };
        for batch in graph.batches() {
            match (held.is_some_and(|held| held[batch]), pins.rounds[batch].stage == Stage::Held) {
                (true, false) => {
                    pins.begin(graph, batch, Round { stage: Stage::Held, gathers: false, ..Round::new(view) })
                }
                (false, true) => pins.begin(graph, batch, Round::new(view)),
                _ => {}
            }
        }
    }

    fn pin(&mut self) {
        let view = self.view;
        overtaking::mend_mixed_pins(view, self.record);
        let Some(pins) = self.record.pins.as_deref_mut() else { return };
        gather::gather(&mut self.inquiry, pins, &self.record.tasks);
        let has_pinned = pin::pin(&mut self.inquiry, pins, &self.record.tasks);
        if has_pinned || view.observed.apps.iter().any(|it| it.mended == view.observed.tick) {
            overtaking::repeat_overtaken(view, self.record);
        }
    }

    /// Returns whether it changed the rollouts or their pins, so that all has to be judged again.
    fn advance(&mut self, standing: &mut Standing) -> bool {
        let view = self.view;
        let Some(pins) = self.record.pins.as_deref() else { return false };
        if let Some(failure) = rollback::next_failure(view, self.record, standing) {
            match rollback::last_look(view, self.record, standing, &failure) {
                Some(scope) => {
                    let round = Round { is_last_look: true, ..Round::new(view) };
                    self.record.pins.iter_mut().for_each(|pins| pins.begin_all(view.graph, &scope, round));
                }
                None => {
                    self.notes.push(rollback::begin(view, self.record, standing, &failure));
                    self.finish(standing, |batch| !failure.scope[batch]);
                }
            }
            return true;
        }

        let late = settle::above_latecomers(view, self.record, pins, standing);
        let mut done = settle::done(view, self.record, pins, standing, late.as_ref());
        standing.awaited_parent = done.first().and_then(|_| settle::awaited_parent(view, self.record, pins, standing));
        if standing.awaited_parent.is_some() {
            done.clear();
        }
        let is_whole = standing.awaited_parent.is_none() && late.is_none();
        let has_dropped_prunes = is_whole && prune::take_next(&mut self.inquiry, self.record, standing);
        settle::settle(view, self.record, standing, &done);
        if !standing.to_prune.is_empty() {
            return false;
        }
        done.sort_unstable();
        let has_finished = self.finish(standing, |batch| done.binary_search(&batch).is_err());
        self.replace(standing) || has_finished || has_dropped_prunes || !done.is_empty()
    }

    /// Returns whether anything has ended. `stands` says of which batches the standing is still true.
    fn finish(&mut self, standing: &Standing, stands: impl Fn(BatchId) -> bool) -> bool {
        let (view, record) = (self.view, &mut *self.record);
        // A tolerated member is no work. But one whose change has no pin, and so no task, would begin a rollout anew.
        let is_unpinned = |app| view.of(app).need == Need::Sync && record.pins.iter().any(|it| it.pin(app).is_none());
        let is_busy = |id| {
            let batch = &standing.batches[id];
            let is_looking = record.round(id).is_some_and(|round| round.is_new(view.observed.tick) || round.gathers);
            stands(id) && (batch.has_work || is_looking || !batch.is_held && view.graph.apps_of(id).any(is_unpinned))
        };
        let is_busy = view.graph.batches().any(is_busy);
        let has_finished = life::finish(view, record, is_busy, &mut self.notes);
        if is_busy || record.open().any(|rollout| rollout.rollback().is_none()) {
            return has_finished;
        }
        record.pins = None;
        record.clocks.iter_mut().for_each(|clocks| *clocks = clocks.for_next_rollout());
        true
    }

    /// The baselines stay, and so does the rollout: a rollback undoes a broken change together with its failed fix.
    fn replace(&mut self, standing: &Standing) -> bool {
        let (view, record) = (self.view, &mut *self.record);
        let has_newer =
            record.pins.as_deref_mut().is_some_and(|pins| replace::note_newer_changes(view, pins, standing));
        let Some(replacement) = has_newer.then(|| replace::replacement(view, record, standing)).flatten() else {
            return false;
        };
        let scope = view.graph.batches().filter(|batch| replacement.scope[*batch]);
        if let Some((batch, why)) = replacement.cause {
            let message = format!("a newer change replaces the one with which {} {why}", subject_of(view, batch));
            let note = Note::new(EventReason::RolloutReplaced, message);
            let revisions = record.revisions_of(scope.clone().flat_map(|batch| view.graph.apps_of(batch)));
            self.notes.push(note.in_wave(&view.graph.wave(view.graph.wave_of_batch(batch)).name).at(&revisions));
        }
        // Whoever skipped a batch did so for the targets of the time.
        interventions::end_skips(view, record, scope);
        record.pins.iter_mut().for_each(|pins| pins.begin_all(view.graph, &replacement.scope, Round::new(view)));
        true
    }
}

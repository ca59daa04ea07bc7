//! One step of planning.

use super::{approval, assess, gather, hold, interventions, life, pin, prune, replace, rollback, tasks};
use crate::api::EventReason;
use crate::engine::evidence::{Inquiry, Question};
use crate::engine::graph::{AppId, WaveId};
use crate::engine::note::Note;
use crate::engine::observe::ManualStart;
use crate::engine::record::{Course, Record, Stage};
use crate::engine::standing::Standing;
use crate::engine::view::View;

/// A round that news from below overtakes before it can start anything is repeated this often. Without a bound, commits
/// that come faster than refreshes would stop everything.
const FALSE_STARTS: u8 = 2;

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
    /// The record of the rollout before, if another began.
    pub predecessor: Option<Record>,
}

struct Planner<'a> {
    view: &'a View<'a>,
    record: &'a mut Record,
    inquiry: Inquiry<'a>,
    notes: Vec<Note>,
    predecessor: Option<Record>,
}

pub fn plan<'a>(view: &'a View<'a>, record: &'a mut Record, requests: &Requests<'_>) -> Planned {
    let mut planner = Planner { view, record, inquiry: Inquiry::new(view), notes: Vec::new(), predecessor: None };
    planner.take(requests);
    planner.open_round();
    let was_releasing = planner.record.stage() == Some(Stage::Releasing);
    let mut standing = planner.pin_and_assess(was_releasing);
    // Pins that are new get one step in which to start, before anything can replace them.
    let mut is_due = planner.record.stage() == Some(Stage::Releasing);
    if was_releasing && is_due {
        is_due = planner.advance(&mut standing);
        if is_due {
            planner.open_round();
            standing = planner.pin_and_assess(false);
        }
    }
    if is_due && planner.record.stage() == Some(Stage::Releasing) {
        view.wake_at(view.now);
    }
    let Planner { inquiry, notes, predecessor, .. } = planner;
    Planned { standing, questions: inquiry.questions, needs_catch_up: inquiry.needs_catch_up, notes, predecessor }
}

impl Planner<'_> {
    fn begin(&mut self) {
        let predecessor = life::begin(self.view, self.record);
        // Of two in one step, only the first has been stored.
        self.predecessor.get_or_insert(predecessor);
    }

    fn take(&mut self, requests: &Requests<'_>) {
        let view = self.view;
        self.notes.extend(
            requests.manual_starts.iter().filter_map(|it| interventions::note_manual_sync(view, self.record, it)),
        );
        if let Some(retry) = requests.retry {
            self.notes.push(interventions::note_retry(view, self.record, retry));
            if self.record.open().is_some() {
                self.begin();
            }
        }
        if self.record.open().and_then(|it| it.rollback()).is_some_and(|it| hold::has_git_changed(view, it)) {
            let note = Note::new(EventReason::RolloutReplaced, "Git has changed, which ends the rollback's hold");
            self.notes.push(note.at(&self.record.revisions()));
            self.begin();
        }
    }

    fn open_round(&mut self) {
        let (view, is_suspended) = (self.view, self.view.suspensions.whole.is_some());
        match self.record.open() {
            None if is_suspended => {}
            None => {
                if let Some(first) = life::first_change(view) {
                    self.begin();
                    self.notes.push(life::note_beginning(view, first));
                }
            }
            Some(rollout) if rollout.rollback().is_some() => {}
            // Whatever was pinned will be old news by the time the gate resumes.
            Some(_) if is_suspended || self.record.round.is_none() => _ = life::begin_round(view, self.record),
            Some(_) => {}
        }
    }

    fn pin_and_assess(&mut self, was_releasing: bool) -> Standing {
        let view = self.view;
        if view.suspensions.whole.is_none() {
            self.pin(was_releasing);
        }
        tasks::follow(view, self.record);
        self.notes.extend(interventions::take_skip(view, self.record));
        let approvals = approval::take_approvals(view, self.record, &mut self.notes);
        let to_return = rollback::follow_returns(view, self.record);
        Standing { to_return, ..assess::assess(view, self.record, &approvals, &mut self.notes) }
    }

    fn pin(&mut self, was_releasing: bool) {
        let view = self.view;
        if replace::may_mend_mixed_pins(view, self.record) {
            life::begin_round(view, self.record);
        }
        let Some(round) = self.record.round.as_deref_mut() else { return };
        self.inquiry.since = round.began;
        if round.stage == Stage::Gathering {
            gather::gather(&mut self.inquiry, round);
        }
        let has_pinned = round.stage != Stage::Gathering && pin::pin(&mut self.inquiry, round, &self.record.tasks);
        let has_news = has_pinned || view.observed.apps.iter().any(|it| it.mended > round.began);
        let false_starts = if was_releasing { 0 } else { round.false_starts + 1 };
        let is_last_look = round.is_last_look;

        let round = self.record.round.as_deref().filter(|round| has_news && round.stage == Stage::Releasing);
        if !round.is_some_and(|round| replace::is_overtaken(view, self.record, round)) {
            return;
        }
        if false_starts > FALSE_STARTS {
            self.record
                .round
                .iter_mut()
                .for_each(|round| (round.began, round.mixed_at) = (view.observed.tick, Some(view.now)));
        } else {
            let round = life::begin_round(view, self.record);
            (round.false_starts, round.is_last_look) = (false_starts, is_last_look);
            view.wake_at(view.now);
        }
    }

    /// Returns whether it changed the rollout or its pins, so that all has to be judged again.
    fn advance(&mut self, standing: &mut Standing) -> bool {
        let view = self.view;
        if let Some(wave) = rollback::failed_wave(view, self.record, standing) {
            let round = self.record.round.as_deref();
            if round.is_some_and(|round| !round.is_last_look && rollback::has_untried_commit(view, round)) {
                life::begin_round(view, self.record).is_last_look = true;
            } else {
                self.notes.push(rollback::begin(view, self.record, standing, wave));
            }
            return true;
        }
        if standing.blocked().any(|wave| standing.waves[wave].is_awaited) {
            let giving_way = replace::giving_way(view, self.record, standing);
            giving_way.into_iter().for_each(|(wave, why)| self.replace(wave, why));
            return giving_way.is_some();
        }
        standing.awaited_parent = self.awaited_parent();
        if standing.awaited_parent.is_some() {
            return false;
        }
        for (app, wait) in prune::due(&mut self.inquiry, self.record) {
            standing.to_prune.push(app);
            standing.waits[app] = Some(wait);
        }
        if standing.to_prune.is_empty() {
            self.notes.push(life::finish(view, self.record));
        }
        standing.to_prune.is_empty()
    }

    /// The baselines stay, and so does the rollout: a rollback undoes a broken change together with its failed fix.
    fn replace(&mut self, wave: WaveId, why: &str) {
        let name = &self.view.graph.wave(wave).name;
        let message = format!("a newer change replaces the one with which wave {name:?} {why}");
        self.notes.push(Note::new(EventReason::RolloutReplaced, message).in_wave(name).at(&self.record.revisions()));
        if self.record.open().is_some_and(|rollout| matches!(rollout.course, Course::Pruning)) {
            // Every wave had passed, so that is the state to return to.
            return self.begin();
        }
        // Whoever skipped a wave did so for the targets of the time.
        self.record.rollout.iter_mut().for_each(|rollout| rollout.skipped.clear());
        life::begin_round(self.view, self.record);
    }

    /// The specs that one commit of a parent delivers over several seconds are one rollout (rule 4).
    fn awaited_parent(&self) -> Option<AppId> {
        let (view, record, round) = (self.view, &*self.record, self.record.round.as_deref()?);
        if view.graph.members().any(|app| assess::has_newer_change(view, round, app)) {
            return None;
        }
        let delivering = hold::delivering_parents(view);
        let out = view.graph.members().filter(|app| !delivering.is_empty() && record.task_out(*app).is_some());
        let roots: Vec<AppId> = out.filter_map(|app| Some(view.graph.ancestry(app).last()?.1)).collect();
        let is_related =
            |parent: &AppId| roots.contains(&view.graph.ancestry(*parent).last().map_or(*parent, |it| it.1));
        delivering.into_iter().find(is_related)
    }
}

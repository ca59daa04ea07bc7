//! What the record keeps of deletions: which waves they have emptied, and their history.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::interventions::remember;
use super::life;
use crate::api::{EventReason, InterventionKind, RecordPhase};
use crate::engine::graph::AppId;
use crate::engine::note::Note;
use crate::engine::record::{Record, Rollout};
use crate::engine::time::after;
use crate::engine::view::View;

/// Deletions that begin this close together are one entry of the history.
const ONE_TEARDOWN: SignedDuration = SignedDuration::from_hours(1);

pub fn follow(view: &View<'_>, record: &mut Record) {
    let graph = view.graph;
    let left: BTreeSet<usize> = graph.leavers().filter_map(|(_, leaver)| leaver.wave).collect();
    for wave in graph.waves().filter(|wave| graph.wave(*wave).missing.is_empty()) {
        let emptied_in = &mut record.clocks[graph.batch_of_wave(wave)].emptied_in;
        if left.contains(&wave.into()) {
            *emptied_in = view.facts.gate.generation;
        } else if !graph.wave(wave).entries.is_empty() {
            *emptied_in = None;
        }
    }

    let held = graph.leavers().filter(|(app, _)| graph.is_member(*app) && view.app(*app).awaits_confirmation());
    let Some(last) = held.filter_map(|(app, _)| Some(view.app(app).deletion.as_ref()?.at)).max() else { return };
    let is_theirs = |rollout: &Rollout| {
        record.history_of(rollout).all(|task| task.is_bystander())
            && rollout.end.is_some_and(|(at, _)| after(at, ONE_TEARDOWN) >= last.min(view.now))
    };
    if record.open().next().is_none() && !record.rollout(record.newest).is_some_and(is_theirs) {
        let number = life::begin(view, record);
        life::end(view, record, number, RecordPhase::Succeeded);
    }
}

/// Only the first try of the write is news.
pub fn note_confirmed(view: &View<'_>, record: &mut Record, app: AppId) -> Option<Note> {
    let (key, since) = (&view.app(app).key, view.app(app).deletion.as_ref()?.at);
    let (name, action) = (key.to_string(), InterventionKind::Deleted);
    let mut noted = record.rollout(record.newest).into_iter().flat_map(|rollout| &rollout.interventions);
    if noted.any(|it| it.action == action && it.subject.as_ref() == Some(&name) && it.at.0 >= since) {
        return None;
    }
    remember(record, record.newest, action, view.now, [None, Some(&name), None]);
    let wave = view.graph.leaver(app)?.wave.map(|wave| view.graph.wave(wave.into()).name.clone());
    let note =
        Note::new(EventReason::DeletionConfirmed, format!("Argo CD may now delete the resources of Application {key}"));
    Some(Note { wave, application: Some(key.clone()), ..note })
}

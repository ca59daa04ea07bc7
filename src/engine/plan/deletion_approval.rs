//! Approvals of deletions. A token stands for exactly the members that are being deleted from a wave.

use super::interventions::{remember, who};
use crate::api::{EventReason, InterventionKind, WaveRequest, keys};
use crate::engine::graph::{AppId, WaveId};
use crate::engine::layout::Leaver;
use crate::engine::note::Note;
use crate::engine::record::Record;
use crate::engine::requests::take_new;
use crate::engine::standing::{DeletionWait, Standing};
use crate::engine::view::View;
use crate::model::{App, Digest};

fn identity(app: &App) -> Digest {
    Digest::of([app.key.to_string().as_bytes(), &app.uid.bytes()])
}

fn deleted_from<'a>(view: &'a View<'_>, wave: WaveId) -> impl Iterator<Item = Digest> + 'a {
    let own = view.graph.leavers().filter(move |(app, it)| it.wave == Some(wave.into()) && view.graph.is_member(*app));
    own.map(|(app, _)| view.app(app)).filter(|app| app.is_deleting()).map(identity)
}

fn token_of(view: &View<'_>, wave: WaveId) -> Digest {
    Digest::of([&b"deletion"[..], &Digest::sum(deleted_from(view, wave)).bytes()])
}

pub fn is_needed(view: &View<'_>, record: &Record, app: AppId, leaver: &Leaver) -> bool {
    leaver.wave.is_some_and(|wave| view.graph.wave(wave.into()).pacing.needs_approval)
        && !record.approved_deletions.contains(&identity(view.app(app)))
}

/// Takes the gate's annotation if it approves a wave's deletions, also one that was handled before a restart.
pub fn take(view: &View<'_>, record: &mut Record) -> Option<Note> {
    if view.graph.leavers().next().is_none() {
        record.approved_deletions.clear();
        return None;
    }
    let request = WaveRequest::parse(view.facts.gate.annotations.as_ref()?.get(keys::APPROVE)?)?;
    let wave = view.graph.waves().find(|wave| *view.graph.wave(*wave).name == request.wave)?;
    deleted_from(view, wave).next().filter(|_| token_of(view, wave).to_string() == request.token)?;
    record.approved_deletions.extend(deleted_from(view, wave));

    take_new(view.facts.gate, keys::APPROVE, &mut record.handled.approve)?;
    let (by, name) = (who(request.by.as_deref()), &view.graph.wave(wave).name);
    remember(
        record,
        record.newest,
        InterventionKind::Approved,
        view.now,
        [Some(&by), Some(name), Some("its deletions")],
    );
    Some(Note::new(EventReason::Approved, format!("{by} approved the deletions in wave {name:?}")).in_wave(name))
}

/// A wave shows one token at a time, and that of its changes first.
pub fn ask(view: &View<'_>, standing: &mut Standing) {
    for (app, _) in standing.deletions.iter().filter(|(_, wait)| *wait == DeletionWait::Approval) {
        let wave = view.graph.leaver(*app).and_then(|leaver| leaver.wave).map(WaveId::from);
        if let Some(wave) = wave.filter(|wave| standing.awaited_approvals[*wave].is_none()) {
            standing.awaited_approvals[wave] = Some(token_of(view, wave));
            standing.deletions_to_approve.push(wave);
        }
    }
}

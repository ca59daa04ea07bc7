//! Approvals. A token stands for exactly the targets that a wave changes in one rollout.

use super::interventions::{read_request, rejection, remember, who};
use crate::api::{EventReason, InterventionKind, keys};
use crate::engine::graph::{AppId, PerWave, WaveId};
use crate::engine::layout::Holds;
use crate::engine::note::Note;
use crate::engine::record::{Record, Rollout};
use crate::engine::requests::take_new;
use crate::engine::view::View;
use crate::model::{Digest, Digester};

/// Returns the token that each wave awaits.
pub fn take_approvals(view: &View<'_>, record: &mut Record, notes: &mut Vec<Note>) -> PerWave<Option<Digest>> {
    let mut awaited: PerWave<_> = view.graph.waves().map(|wave| apply_approval(view, record, wave)).collect();
    let mut handled = record.handled.approve.clone();
    let Some(value) = take_new(view.facts.gate, keys::APPROVE, &mut handled) else { return awaited };
    let request = read_request(view, value).and_then(|(request, batch)| match view.graph.holds(batch) {
        Holds::Wave => Ok((request, view.graph.wave_of_batch(batch))),
        _ => Err("an approval is for a whole wave".to_owned()),
    });
    // Until the wave is pinned there is nothing to hold a token against, and a valid one would be turned down.
    if request.as_ref().is_ok_and(|(_, wave)| !is_pinned(view, record, *wave)) {
        return awaited;
    }
    record.handled.approve = handled;
    let checked = request.and_then(|(request, wave)| match awaited[wave] {
        None => Err(format!("wave {:?} has no change that awaits approval", request.wave)),
        Some(token) if token.to_string() == request.token => Ok((wave, token, who(request.by.as_deref()))),
        Some(token) => Err(format!("it is for stale targets; those that await approval now have the token {token}")),
    });
    match checked {
        Ok((wave, token, by)) => {
            notes.push(approve(view, record, wave, token, by));
            awaited[wave] = apply_approval(view, record, wave);
        }
        Err(why) => notes.push(rejection("approval", value, &why)),
    }
    awaited
}

fn approve(view: &View<'_>, record: &mut Record, wave: WaveId, token: Digest, by: String) -> Note {
    let changed =
        view.graph.apps_in(wave).filter(|app| record.live_task(*app).is_some() || record.work(*app).is_some());
    let (name, revisions) = (&view.graph.wave(wave).name, record.revisions_of(changed));
    let number = rollout_of(view, record, wave).map_or(record.newest, |rollout| rollout.number);
    remember(record, number, InterventionKind::Approved, view.now, [Some(&by), Some(name), Some(&revisions)]);
    record.rollout_mut(number).into_iter().for_each(|rollout| rollout.times_of(name).approved_by = Some(by.clone()));
    let note = Note::new(EventReason::Approved, format!("{by} approved wave {name:?}, with the token {token}"));
    record.clocks[view.graph.batch_of_wave(wave)].approval = Some(Box::new((token, by)));
    note.in_wave(name).at(&revisions)
}

fn is_pinned(view: &View<'_>, record: &Record, wave: WaveId) -> bool {
    let is_looking = |batch| record.round(batch).is_some_and(|round| round.is_pinning() || round.gathers);
    let has_apps = |batch: &_| view.graph.apps_of(*batch).next().is_some();
    let is_suspended = view.suspensions.whole.is_some() && record.open().any(|rollout| rollout.rollback().is_none());
    !is_suspended && !view.graph.batches_in(wave).filter(has_apps).any(is_looking)
}

/// Marks the pins that the wave's approval covers. Returns the token of those that it does not.
fn apply_approval(view: &View<'_>, record: &mut Record, wave: WaveId) -> Option<Digest> {
    let apps = Some(view.graph.apps_in(wave)).filter(|_| view.graph.wave(wave).pacing.needs_approval)?;
    apps.clone()
        .filter_map(|app| record.work(app))
        .find(|pin| !pin.is_approved)
        .filter(|_| is_pinned(view, record, wave))?;
    let token = token_of(view, record, wave);
    let clocks = &mut record.clocks[view.graph.batch_of_wave(wave)];
    match clocks.approval.as_deref() {
        None => Some(token),
        Some((approved, _)) if *approved != token => {
            (clocks.approval, clocks.earlier_approvals) = (None, clocks.earlier_approvals.wrapping_add(1));
            Some(token_of(view, record, wave))
        }
        Some(_) => {
            let pins = record.pins.as_deref_mut()?;
            for app in apps {
                let is_covered = pins.work(app).is_some();
                pins.apps[app].pin.iter_mut().for_each(|pin| pin.is_approved |= is_covered);
            }
            None
        }
    }
}

/// The newest that has work in the wave.
fn rollout_of<'a>(view: &View<'_>, record: &'a Record, wave: WaveId) -> Option<&'a Rollout> {
    let at_work = view.graph.apps_in(wave).filter(|app| record.work(*app).is_some());
    at_work.filter_map(|app| record.rollout_of(app)).max_by_key(|rollout| rollout.number)
}

/// Members that the rollout has already synced count with that target, so a restart midway gives the same token.
fn token_of(view: &View<'_>, record: &Record, wave: WaveId) -> Digest {
    let (mut digester, rollout) = (Digester::default(), rollout_of(view, record, wave));
    digester.add(rollout.map(|rollout| rollout.token).unwrap_or_default().bytes());
    digester.add(&*view.graph.wave(wave).name);
    let released = |app: AppId| record.task(app).filter(|it| Some(it.rollout) == rollout.map(|it| it.number))?.released;
    for app in view.graph.apps_in(wave) {
        if let Some(target) = record.work(app).map(|pin| pin.target.digest).or_else(|| released(app)) {
            digester.add(view.app(app).key.to_string());
            digester.add(target.bytes());
        }
    }
    // Stored tokens have no count.
    let earlier_approvals = record.clocks[view.graph.batch_of_wave(wave)].earlier_approvals;
    if earlier_approvals > 0 {
        digester.add(earlier_approvals.to_be_bytes());
    }
    digester.finish()
}

//! Approvals. A token stands for exactly the targets that a wave changes in one rollout.

use super::interventions::{read_request, rejection, remember, who};
use crate::api::{EventReason, InterventionKind, keys};
use crate::engine::graph::{PerWave, WaveId};
use crate::engine::note::Note;
use crate::engine::record::{Record, Stage};
use crate::engine::requests::take_new;
use crate::engine::view::View;
use crate::model::{Digest, Digester};

/// Returns the token that each wave awaits.
pub fn take_approvals(view: &View<'_>, record: &mut Record, notes: &mut Vec<Note>) -> PerWave<Option<Digest>> {
    // Until the waves are pinned there is nothing to hold a token against, and a valid one would be turned down.
    if matches!(record.stage(), Some(Stage::Gathering | Stage::Pinning)) {
        return view.graph.waves().map(|_| None).collect();
    }
    let mut awaited: PerWave<_> = view.graph.waves().map(|wave| apply_approval(view, record, wave)).collect();
    let Some(value) = take_new(view.facts.gate, keys::APPROVE, &mut record.handled.approve) else { return awaited };
    match check(view, &awaited, value) {
        Ok((wave, token, by)) => {
            let (name, revisions) = (&view.graph.wave(wave).name, record.revisions_of(view.graph.apps_in(wave)));
            let message = format!("{by} approved wave {name:?}, with the token {token}");
            notes.push(Note::new(EventReason::Approved, message).in_wave(name).at(&revisions));
            remember(record, InterventionKind::Approved, view.now, [Some(&by), Some(name), Some(&revisions)]);
            record.waves[wave].approval = Some(Box::new((token, by)));
            awaited[wave] = apply_approval(view, record, wave);
        }
        Err(why) => notes.push(rejection("approval", value, &why)),
    }
    awaited
}

fn check(view: &View<'_>, awaited: &PerWave<Option<Digest>>, value: &str) -> Result<(WaveId, Digest, String), String> {
    let (request, wave) = read_request(view, value)?;
    match awaited[wave] {
        None => Err(format!("wave {:?} has no change that awaits approval", request.wave)),
        Some(token) if token.to_string() == request.token => Ok((wave, token, who(request.by.as_deref()))),
        Some(token) => Err(format!("it is for stale targets; those that await approval now have the token {token}")),
    }
}

/// Marks the pins that the wave's approval covers. Returns the token of those that it does not.
fn apply_approval(view: &View<'_>, record: &mut Record, wave: WaveId) -> Option<Digest> {
    let round = record.round.as_deref().filter(|_| view.graph.wave(wave).pacing.needs_approval)?;
    view.graph.apps_in(wave).filter_map(|app| round.work(app)).find(|pin| !pin.is_approved)?;
    let token = token_of(view, record, wave);
    let progress = &mut record.waves[wave];
    match progress.approval.as_deref() {
        None => Some(token),
        Some((approved, _)) if *approved != token => {
            (progress.approval, progress.earlier_approvals) = (None, progress.earlier_approvals.wrapping_add(1));
            Some(token_of(view, record, wave))
        }
        Some(_) => {
            let round = record.round.as_deref_mut()?;
            for app in view.graph.apps_in(wave) {
                let is_covered = round.work(app).is_some();
                round.apps[app].pin.iter_mut().for_each(|pin| pin.is_approved |= is_covered);
            }
            None
        }
    }
}

/// Members that the rollout has already synced count with that target, so a restart midway gives the same token.
fn token_of(view: &View<'_>, record: &Record, wave: WaveId) -> Digest {
    let mut digester = Digester::default();
    digester.add(record.open().map(|rollout| rollout.token).unwrap_or_default().bytes());
    digester.add(&*view.graph.wave(wave).name);
    for app in view.graph.apps_in(wave) {
        let pinned = record.round.as_ref().and_then(|round| round.work(app)).map(|pin| pin.target.digest);
        if let Some(target) = pinned.or_else(|| record.task(app)?.released) {
            digester.add(view.app(app).key.to_string());
            digester.add(target.bytes());
        }
    }
    // Stored tokens have no count.
    if record.waves[wave].earlier_approvals > 0 {
        digester.add(record.waves[wave].earlier_approvals.to_be_bytes());
    }
    digester.finish()
}

//! What people do: retries, skips, and syncs past the gate. Each goes into the record, and makes an Event.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use crate::api::{APPLICATION_PREFIX, EventReason, Intervention, InterventionKind, WaveRequest, keys};
use crate::engine::graph::{BatchId, Flow};
use crate::engine::note::Note;
use crate::engine::observe::ManualStart;
use crate::engine::record::Record;
use crate::engine::requests::take_new;
use crate::engine::standing::subject_of;
use crate::engine::view::View;
use crate::model::{Origin, clip};

pub fn who(name: Option<&str>) -> String {
    clip(name.filter(|name| !name.is_empty()).unwrap_or("someone"), 120)
}

pub fn remember(record: &mut Record, number: i64, action: InterventionKind, at: Timestamp, texts: [Option<&str>; 3]) {
    let [by, subject, detail] = texts.map(|text| text.filter(|text| !text.is_empty()).map(|text| clip(text, 320)));
    if let Some(rollout) = record.rollout_mut(number) {
        rollout.note_intervention(Intervention { action, at: MicroTime(at), by, subject, detail });
    }
}

pub fn read_request(view: &View<'_>, value: &str) -> Result<(WaveRequest, BatchId), String> {
    let request = WaveRequest::parse(value).ok_or("it does not have the form WAVE@TOKEN by USER")?;
    match view.graph.batches().find(|batch| view.graph.name_of(*batch).as_ref() == Some(&request.wave)) {
        Some(batch) => Ok((request, batch)),
        None if request.wave.starts_with(APPLICATION_PREFIX) => {
            Err("no wave with dependencies has such an Application; in any other, skip the wave".to_owned())
        }
        None => Err("the gate has no such wave".to_owned()),
    }
}

pub fn rejection(what: &str, value: &str, why: &str) -> Note {
    Note::new(EventReason::RequestRejected, format!("the {what} {:?} did nothing: {why}", clip(value, 200)))
}

pub fn note_retry(view: &View<'_>, record: &mut Record, value: &str) -> Note {
    let by = value.split_once(" by ").map(|(_, by)| by.trim());
    remember(record, record.newest, InterventionKind::Retried, view.now, [by, None, None]);
    Note::new(EventReason::Retried, format!("a retry was asked for: {}", clip(value, 200)))
}

pub fn take_skip(view: &View<'_>, record: &mut Record) -> Option<Note> {
    let value = take_new(view.facts.gate, keys::SKIP, &mut record.handled.skip)?;
    let (request, batch, number) = match check_skip(view, record, value) {
        Ok(checked) => checked,
        Err(why) => return Some(rejection("skip", value, &why)),
    };
    remember(record, number, InterventionKind::Skipped, view.now, [request.by.as_deref(), Some(&request.wave), None]);
    let message = format!("{} let this rollout skip {}", who(request.by.as_deref()), subject_of(view, batch));
    record.rollout_mut(number)?.skipped.insert(request.wave);
    let note = Note::new(EventReason::Skipped, message).in_wave(&view.graph.wave(view.graph.wave_of_batch(batch)).name);
    Some(note.at(&record.revisions(record.rollout(number)?)))
}

/// Returns also the rollout that the skip is for. Status shows the oldest one's token, which may be another branch's.
fn check_skip(view: &View<'_>, record: &Record, value: &str) -> Result<(WaveRequest, BatchId, i64), String> {
    let (request, batch) = read_request(view, value)?;
    let oldest = record.open().next().ok_or("no rollout is under way")?;
    let named = record.open().find(|rollout| rollout.token.to_string() == request.token);
    let named =
        named.ok_or_else(|| format!("it is for another rollout; the present one has the token {}", oldest.token))?;
    let waiting = view.graph.flow_down(None, |batch, above: Option<i64>| {
        view.graph.apps_of(batch).map(|app| Some(record.live_task(app)?.rollout)).fold(above, Flow::join)
    });
    let rollout = waiting[batch].and_then(|number| record.rollout(number)).unwrap_or(named);
    if rollout.rollback().is_some() {
        return Err("the rollout was rolled back; retry it first".to_owned());
    }
    Ok((request, batch, rollout.number))
}

/// The names by which a skip can mean it: its own, and its wave's.
fn names_of(view: &View<'_>, batch: BatchId) -> impl Iterator<Item = String> {
    let wave = view.graph.batch_of_wave(view.graph.wave_of_batch(batch));
    [batch, wave].into_iter().filter_map(|batch| view.graph.name_of(batch))
}

pub fn is_skipped(view: &View<'_>, record: &Record, batch: BatchId) -> bool {
    let mut skips = record.open().map(|rollout| &rollout.skipped).filter(|skipped| !skipped.is_empty());
    skips.any(|skipped| names_of(view, batch).any(|name| skipped.contains(&name)))
}

pub fn end_skips(view: &View<'_>, record: &mut Record, batches: impl Iterator<Item = BatchId> + Clone) {
    for rollout in record.rollouts.iter_mut().filter(|it| it.end.is_none() && !it.skipped.is_empty()) {
        batches.clone().flat_map(|batch| names_of(view, batch)).for_each(|name| _ = rollout.skipped.remove(&name));
    }
}

/// One from before the gate is none of its business, unless it leaves a target unsynced.
pub fn note_manual_sync(view: &View<'_>, record: &mut Record, start: &ManualStart) -> Option<Note> {
    let observation = view.of(start.app);
    let created = view.facts.gate.creation_timestamp.as_ref().map(|time| time.0);
    let operation =
        observation.manual_sync().filter(|_| Some(start.at) >= created || observation.marks().hold.is_some());
    let Origin::Manual { user, forced } = &operation?.origin else { return None };
    let (key, who) = (&observation.app.key, who(Some(user)));
    let (action, event, message) = match forced {
        Some(why) => (
            InterventionKind::Forced,
            EventReason::Forced,
            format!("{who} forced Application {key} past the gate: {why}"),
        ),
        None => {
            let message = format!("{who} synced Application {key} by hand, past the gate");
            (InterventionKind::ManualSync, EventReason::ManualSync, message)
        }
    };
    remember(record, record.newest, action, start.at, [Some(user), Some(&key.to_string()), forced.as_deref()]);
    let wave = view.graph.wave_of(start.app).map(|wave| view.graph.wave(wave).name.clone());
    Some(Note { wave, application: Some(key.clone()), ..Note::new(event, message) })
}

//! What people do: retries, skips, and syncs past the gate. Each goes into the record, and makes an Event.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use crate::api::{EventReason, Intervention, InterventionKind, WaveRequest, keys};
use crate::engine::graph::WaveId;
use crate::engine::note::Note;
use crate::engine::observe::ManualStart;
use crate::engine::record::Record;
use crate::engine::requests::take_new;
use crate::engine::view::View;
use crate::model::{Origin, clip};

pub fn who(name: Option<&str>) -> String {
    clip(name.filter(|name| !name.is_empty()).unwrap_or("someone"), 120)
}

pub fn remember(record: &mut Record, action: InterventionKind, at: Timestamp, texts: [Option<&str>; 3]) {
    let [by, subject, detail] = texts.map(|text| text.filter(|text| !text.is_empty()).map(|text| clip(text, 320)));
    if let Some(rollout) = &mut record.rollout {
        rollout.note_intervention(Intervention { action, at: MicroTime(at), by, subject, detail });
    }
}

pub fn read_request(view: &View<'_>, value: &str) -> Result<(WaveRequest, WaveId), String> {
    let request = WaveRequest::parse(value).ok_or("it does not have the form WAVE@TOKEN by USER")?;
    let wave = view.graph.waves().find(|wave| *view.graph.wave(*wave).name == request.wave);
    Ok((request, wave.ok_or("the gate has no such wave")?))
}

pub fn rejection(what: &str, value: &str, why: &str) -> Note {
    Note::new(EventReason::RequestRejected, format!("the {what} {:?} did nothing: {why}", clip(value, 200)))
}

pub fn note_retry(view: &View<'_>, record: &mut Record, value: &str) -> Note {
    let by = value.split_once(" by ").map(|(_, by)| by.trim());
    remember(record, InterventionKind::Retried, view.now, [by, None, None]);
    Note::new(EventReason::Retried, format!("a retry was asked for: {}", clip(value, 200)))
}

pub fn take_skip(view: &View<'_>, record: &mut Record) -> Option<Note> {
    let value = take_new(view.facts.gate, keys::SKIP, &mut record.handled.skip)?;
    let (request, wave) = match check_skip(view, record, value) {
        Ok(checked) => checked,
        Err(why) => return Some(rejection("skip", value, &why)),
    };
    remember(record, InterventionKind::Skipped, view.now, [request.by.as_deref(), Some(&request.wave), None]);
    let message = format!("{} let this rollout skip wave {:?}", who(request.by.as_deref()), request.wave);
    record.rollout.iter_mut().for_each(|rollout| _ = rollout.skipped.insert(request.wave.clone()));
    Some(Note::new(EventReason::Skipped, message).in_wave(&view.graph.wave(wave).name).at(&record.revisions()))
}

fn check_skip(view: &View<'_>, record: &Record, value: &str) -> Result<(WaveRequest, WaveId), String> {
    let (request, wave) = read_request(view, value)?;
    let rollout = record.open().ok_or("no rollout is under way")?;
    if rollout.token.to_string() != request.token {
        return Err(format!("it is for another rollout; the present one has the token {}", rollout.token));
    }
    if rollout.rollback().is_some() {
        return Err("the rollout was rolled back; retry it first".to_owned());
    }
    Ok((request, wave))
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
    remember(record, action, start.at, [Some(user), Some(&key.to_string()), forced.as_deref()]);
    let wave = view.graph.wave_of(start.app).map(|wave| view.graph.wave(wave).name.clone());
    Some(Note { wave, application: Some(key.clone()), ..Note::new(event, message) })
}

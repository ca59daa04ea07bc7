//! One rollout along a time axis: a lane for each wave, and beneath them what happened, in words.

use jiff::Timestamp;
use maud::{Markup, html};

use super::parts::sign;
use crate::api::{CheckStatus, InterventionKind, RecordPhase, TaskState};
use crate::cli::cluster::dashboard::tone::Tone;
use crate::cli::cluster::history::{Rollout, deed, time};
use crate::cli::cluster::output::age;

/// What a lane's bar shows, by its class in the style sheet.
const SYNCING: &str = "syncing";
const SOAKING: &str = "soaking";
const RETURNING: &str = "returning";

struct Lane<'a> {
    /// None for the rollback.
    wave: Option<&'a str>,
    /// With no end, a bar runs to the end of the axis.
    bars: Vec<(&'static str, Timestamp, Option<Timestamp>)>,
    note: String,
}

/// It is listed, and marked in its wave's lane.
struct Moment<'a> {
    at: Timestamp,
    wave: Option<&'a str>,
    tone: Tone,
    text: String,
}

/// From the first sync that returned an Application to the end of the last.
fn rollback(rollout: &Rollout) -> Option<(Timestamp, Option<Timestamp>)> {
    let is_return =
        |state: TaskState| matches!(state, TaskState::Returning | TaskState::Returned | TaskState::ReturnFailed);
    let returns = || rollout.tasks.iter().filter(|task| is_return(task.state));
    let end = returns().filter_map(|task| task.finished_at).max().filter(|_| rollout.phase != RecordPhase::RollingBack);
    Some((returns().filter_map(|task| task.started_at).min()?, end))
}

fn lanes(rollout: &Rollout) -> Vec<Lane<'_>> {
    let rollback = rollback(rollout);
    let mut lanes = Vec::new();
    for wave in &rollout.waves {
        let cut_short = rollback.map(|(from, _)| from);
        let mut bars = vec![(SYNCING, wave.released_at, wave.healthy_at.or(cut_short))];
        let soak = wave.healthy_at.filter(|healthy| wave.passed_at != Some(*healthy));
        bars.extend(soak.map(|healthy| (SOAKING, healthy, wave.passed_at.or(cut_short))));
        let after = |at: Timestamp| age(wave.released_at, at);
        let note = match (wave.healthy_at.map(after), wave.passed_at.map(after)) {
            (Some(healthy), Some(passed)) if healthy != passed => {
                format!("Healthy after {healthy}, passed after {passed}")
            }
            (_, Some(passed)) => format!("passed after {passed}"),
            (Some(healthy), None) => format!("Healthy after {healthy}, not passed"),
            (None, None) => "not Healthy".to_owned(),
        };
        lanes.push(Lane { wave: Some(&wave.name), bars, note });
    }
    for wave in rollout.checks.iter().map(|check| Some(&*check.wave)) {
        if lanes.iter().all(|lane| lane.wave != wave) {
            lanes.push(Lane { wave, bars: Vec::new(), note: "only checked".to_owned() });
        }
    }
    lanes.extend(rollback.map(|(from, to)| {
        let note = to.map_or("under way".to_owned(), |to| format!("took {}", age(from, to)));
        Lane { wave: None, bars: vec![(RETURNING, from, to)], note }
    }));
    lanes
}

/// Oldest first.
fn moments(rollout: &Rollout) -> Vec<Moment<'_>> {
    let mut moments = Vec::new();
    for intervention in &rollout.interventions {
        let is_of_wave = matches!(intervention.action, InterventionKind::Approved | InterventionKind::Skipped);
        let detail = intervention.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
        let wave = intervention.subject.as_deref().filter(|_| is_of_wave);
        moments.push(Moment { at: intervention.at.0, wave, tone: Tone::Held, text: deed(intervention) + &detail });
    }
    for check in &rollout.checks {
        let CheckStatus { name, phase, message, decided_at, .. } = &check.status;
        let text = format!("check {name} of wave {}: {phase:?}, {message}", check.wave);
        moments.extend(decided_at.map(|at| Moment { at, wave: Some(&check.wave), tone: Tone::of_check(*phase), text }));
    }
    // The record has no time for the failure itself. Its lane is known where only one wave has not passed.
    let failed = rollout.waves.iter().filter(|wave| wave.passed_at.is_none()).max_by_key(|wave| wave.released_at);
    let at =
        rollback(rollout).map(|(from, _)| from).or(failed.map(|wave| wave.released_at)).unwrap_or(rollout.started_at);
    let wave = failed
        .map(|wave| &*wave.name)
        .filter(|_| rollout.waves.iter().filter(|it| it.passed_at.is_none()).count() == 1);
    let failure = |cause: &String| Moment { at, wave, tone: Tone::Broken, text: format!("rolled back: {cause}") };
    moments.extend(rollout.failure.iter().map(failure));
    moments.sort_by_key(|moment| moment.at);
    moments
}

pub fn legend() -> Markup {
    html! {
        p.legend.faint {
            @for bar in [SYNCING, SOAKING, RETURNING] {
                span { svg width="28" height="14" aria-hidden="true" { (stretch(bar, "0", "100%")) } (bar) }
            }
            span { (sign(Tone::Held)) "a person" }
            span { (sign(Tone::Healthy)) "a check that passed" }
            span { (sign(Tone::Broken)) "a failure" }
        }
    }
}

/// The bars differ in height and outline as well as in colour.
fn stretch(bar: &str, x: &str, width: &str) -> Markup {
    let (y, height) = if bar == SOAKING { ("38%", "24%") } else { ("15%", "70%") };
    html! { rect.(bar) x=(x) y=(y) width=(width) height=(height) rx="2" {} }
}

pub fn timeline(rollout: &Rollout, now: Timestamp, most_lanes: usize) -> Markup {
    let (lanes, moments, start) = (lanes(rollout), moments(rollout), rollout.started_at);
    // A rollback's hold may last for days, which would squeeze all that happened into a corner.
    let is_moving = matches!(rollout.phase, RecordPhase::Releasing | RecordPhase::Pruning | RecordPhase::RollingBack);
    let open_end = if is_moving { now } else { rollout.finished_at.unwrap_or(now) };
    let ends = lanes.iter().flat_map(|lane| &lane.bars).map(|(_, _, to)| to.unwrap_or(open_end));
    let end = ends.chain(rollout.checks.iter().filter_map(|check| check.status.decided_at)).max().unwrap_or(start);
    let end = if is_moving { end.max(now) } else { end };
    let length = end.duration_since(start).as_secs_f64().max(0.001);
    let share = |at: Timestamp| (at.duration_since(start).as_secs_f64() / length * 99.0).clamp(0.0, 99.0);
    let percent = |share: f64| format!("{share:.1}%");
    html! {
        div.timeline hidden[lanes.is_empty()] {
            @for lane in lanes.iter().take(most_lanes) {
                span { @if let Some(wave) = lane.wave { (wave) } @else { em { "rollback" } } }
                svg height="22" aria-hidden="true" {
                    @for (bar, from, to) in &lane.bars {
                        (stretch(bar, &percent(share(*from)), &percent((share(to.unwrap_or(end)) - share(*from)).max(0.4))))
                    }
                    @for moment in moments.iter().filter(|moment| moment.wave.is_some() && moment.wave == lane.wave) {
                        text.sign.(moment.tone.name()) x=(percent(share(moment.at))) y="17" { title { (moment.text) } (moment.tone.sign()) }
                    }
                }
                span.faint { (lane.note) }
            }
            span.faint { @if lanes.len() > most_lanes { (lanes.len() - most_lanes) " more" } }
            span.axis.faint { span { "0s" } span { (age(start, end)) } }
        }
        ul.moments { @for moment in &moments { li { (sign(moment.tone)) span.faint { (time(moment.at)) } " " (moment.text) } } }
    }
}

//! A history as text: a table of rollouts, or one in full.

use anstyle::Style;
use jiff::Timestamp;

use super::report::{Filter, Report, Rollout, Task};
use crate::api::{APPLICATION_PREFIX, Intervention, InterventionKind, RecordPhase, TaskState};
use crate::cli::cluster::output::{
    BAD, BUSY, Cell, GOOD, HELD, PLAIN, Page, STRONG, age, cell, cell_or_dash, count, some_of, styled,
};
use crate::model::short_revisions;

/// Of a larger rollout, only the tasks that need a look are listed.
const TASKS_SHOWN: usize = 40;
const PEOPLE_SHOWN: usize = 2;

pub fn render(report: &Report, filter: &Filter, now: Timestamp) -> String {
    let mut page = Page::default();
    match &report.rollouts[..] {
        [] if filter.application.is_none() && filter.revision.is_none() => {
            page.line(format!("{} has no rollout on record.", report.gate));
        }
        [] => page.line(format!("No rollout of {} that is on record matches.", report.gate)),
        [only] if filter.rollout.is_some() => in_full(&mut page, &report.gate, only, now),
        all if filter.application.is_some() => by_application(&mut page, all),
        all => table(&mut page, all, now),
    }
    page.to_string()
}

pub fn time(at: Timestamp) -> String {
    at.strftime("%F %TZ").to_string()
}

fn span(from: Option<Timestamp>, to: Option<Timestamp>) -> Cell {
    cell_or_dash(from.zip(to).map(|(from, to)| age(from, to)))
}

fn phase(rollout: &Rollout) -> Cell {
    let style = match rollout.phase {
        RecordPhase::Succeeded => GOOD,
        RecordPhase::Releasing | RecordPhase::Pruning => BUSY,
        RecordPhase::Replaced => HELD,
        RecordPhase::RollingBack | RecordPhase::RolledBack | RecordPhase::RollbackFailed => BAD,
    };
    styled(style, format!("{:?}", rollout.phase))
}

fn style_of(state: TaskState) -> Style {
    match state {
        TaskState::Synced | TaskState::Pruned | TaskState::Unchanged => GOOD,
        TaskState::Waiting => PLAIN,
        TaskState::Starting | TaskState::Syncing | TaskState::Returning => BUSY,
        TaskState::SyncedByHand | TaskState::Returned => HELD,
        TaskState::Failed | TaskState::NotReturned | TaskState::ReturnFailed => BAD,
    }
}

fn state(task: &Task) -> Cell {
    styled(style_of(task.state), format!("{:?}", task.state)).and(styled(BAD, if task.late { " (late)" } else { "" }))
}

pub fn deed(intervention: &Intervention) -> String {
    let (by, subject) =
        (intervention.by.as_deref().unwrap_or("someone"), intervention.subject.as_deref().unwrap_or_default());
    match intervention.action {
        InterventionKind::Approved => format!("{by} approved {subject}"),
        InterventionKind::Skipped => format!("{by} skipped {}", subject.trim_start_matches(APPLICATION_PREFIX)),
        InterventionKind::Deleted => format!("the gate let {subject} be deleted"),
        InterventionKind::Retried => format!("{by} retried"),
        InterventionKind::Forced => format!("{by} forced {subject}"),
        InterventionKind::ManualSync => format!("{by} synced {subject} by hand"),
    }
}

fn people(rollout: &Rollout) -> Cell {
    let deeds = some_of(rollout.interventions.iter().map(deed), PEOPLE_SHOWN, rollout.interventions.len());
    cell_or_dash(Some(deeds).filter(|deeds| !deeds.is_empty()))
}

fn table(page: &mut Page, rollouts: &[Rollout], now: Timestamp) {
    page.header(&["ROLLOUT", "STARTED", "TOOK", "PHASE", "REVISION", "APPLICATIONS", "PEOPLE"]);
    for rollout in rollouts {
        let failed = rollout.tasks.iter().filter(|task| task.state == TaskState::Failed).count();
        let failed = if failed > 0 { format!(", {failed} failed") } else { String::new() };
        page.row([
            cell(rollout.number),
            cell(time(rollout.started_at)),
            span(Some(rollout.started_at), rollout.finished_at.or(Some(now))),
            phase(rollout),
            cell_or_dash(Some(&rollout.summary).filter(|summary| !summary.is_empty())),
            cell(format!("{}{failed}", rollout.applications)),
            people(rollout),
        ]);
    }
}

fn by_application(page: &mut Page, rollouts: &[Rollout]) {
    page.header(&["ROLLOUT", "APPLICATION", "STARTED", "STATE", "REVISION", "PEOPLE"]);
    for rollout in rollouts {
        for task in &rollout.tasks {
            let (started, revision) = (cell_or_dash(task.started_at.map(time)), cell(short_revisions(&task.revision)));
            page.row([cell(rollout.number), cell(&task.application), started, state(task), revision, people(rollout)]);
        }
        if rollout.tasks.is_empty() {
            page.row([cell(rollout.number), cell("-"), cell("-"), cell("-"), cell("-"), people(rollout)]);
        }
    }
}

fn in_full(page: &mut Page, gate: &str, rollout: &Rollout, now: Timestamp) {
    let took = age(rollout.started_at, rollout.finished_at.unwrap_or(now));
    let length = if rollout.finished_at.is_some() { format!("took {took}") } else { format!("open for {took}") };
    let title = styled(STRONG, format!("Rollout {} of {gate}: ", rollout.number)).and(phase(rollout));
    page.row([title.and(cell(format!(", started {}, {length}", time(rollout.started_at))))]);
    if !rollout.revisions.is_empty() {
        page.line(format!(
            "Revisions: {}",
            rollout.revisions.iter().map(|it| short_revisions(it)).collect::<Vec<_>>().join(", ")
        ));
    }
    rollout.failure.iter().for_each(|failure| page.line(format!("Failure: {failure}")));
    if !rollout.kept.is_empty() {
        page.line(format!("Kept, as another branch has built on them: {}", rollout.kept.join(", ")));
    }

    if !rollout.waves.is_empty() {
        page.header(&["WAVE", "RELEASED", "HEALTHY AFTER", "PASSED AFTER"]);
    }
    for wave in &rollout.waves {
        let released = Some(wave.released_at);
        page.row([
            cell(&wave.name),
            cell(time(wave.released_at)),
            span(released, wave.healthy_at),
            span(released, wave.passed_at),
        ]);
    }
    page.checks(rollout.checks.iter().map(|check| (&*check.wave, &check.status)));
    if !rollout.interventions.is_empty() {
        page.header(&["WHEN", "WHAT"]);
    }
    for intervention in &rollout.interventions {
        let detail = intervention.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
        page.row([cell(time(intervention.at.0)), cell(deed(intervention) + &detail)]);
    }
    tasks(page, &rollout.tasks);
}

fn tasks(page: &mut Page, all: &[Task]) {
    let needs_a_look = |task: &&Task| {
        all.len() <= TASKS_SHOWN || style_of(task.state) == BAD || task.late || task.state == TaskState::SyncedByHand
    };
    let shown: Vec<&Task> = all.iter().filter(needs_a_look).collect();
    if !shown.is_empty() {
        page.header(&["APPLICATION", "WAVE", "STATE", "REVISION", "MESSAGE"]);
    }
    for task in &shown {
        let (wave, revision) = (cell_or_dash(task.wave.as_ref()), cell(short_revisions(&task.revision)));
        page.row([
            cell(&task.application),
            wave,
            state(task),
            revision,
            cell(task.message.as_deref().unwrap_or_default()),
        ]);
    }
    if shown.len() < all.len() {
        page.gap();
        page.line(format!(
            "{} without a fault: see them with --app, or -o json.",
            count(all.len() - shown.len(), "Application")
        ));
    }
}

//! Moves what is known of each Application and batch to its place in a new graph.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use super::graph::{AppId, BatchId, Graph, PerApp};
use super::layout::{Holds, Rules};
use super::observe::{Observation, Observations};
use super::record::{FormerTask, Pinning, Record, Round, Soak, Stage, Task};
use super::store::{Recalled, RecalledApp, writes_starts};
use crate::model::{App, Catalog, Key};

/// `recalled` has what was stored, before the first step.
pub fn relocate(
    rules: &Rules,
    before: &Graph,
    graph: &Graph,
    catalog: &Catalog,
    observed: &mut Observations,
    record: &mut Record,
    mut recalled: Option<&mut Recalled>,
) {
    let old_ids: HashMap<&Key, AppId> = before.apps().map(|app| (&before.place(app).key, app)).collect();
    let old_id = |app: AppId| {
        old_ids.get(&graph.place(app).key).copied().filter(|old| before.place(*old).role == graph.place(app).role)
    };
    let mut old_observations: PerApp<_> = take(&mut observed.apps).into_iter().map(Some).collect();
    let (mut old_tasks, old_late) = (take(&mut record.tasks), take(&mut record.late));
    let mut departed = departed(record);
    let placed: HashSet<AppId> = graph.apps().filter(|app| graph.wave_of(*app).is_some()).filter_map(old_id).collect();
    if before.apps().any(|old| !placed.contains(&old) && old_tasks[old].as_ref().is_some_and(|task| task.is_live())) {
        // A revert may have removed it, and the rest of that commit must not go on without it.
        record.pins = None;
    }

    for app in graph.apps() {
        let (key, is_member) = (&graph.place(app).key, graph.is_member(app));
        let (observation, task, is_late) = match old_id(app).and_then(|old| Some((old_observations[old].take()?, old)))
        {
            Some((observation, old)) => (observation, old_tasks[old].take(), old_late.contains(&old)),
            None => {
                let snapshot = catalog.get(key).cloned().unwrap_or_else(|| App::new(key.clone()).into());
                let RecalledApp { task, marks, sent, is_late } = match &mut recalled {
                    Some(recalled) => recalled.app(&snapshot, record, is_member, writes_starts(rules, graph, app)),
                    None => RecalledApp {
                        task: is_member.then(|| departed.remove(key)).flatten(),
                        ..RecalledApp::default()
                    },
                };
                (Observation::new(snapshot, marks, sent), task.map(Box::new), is_late)
            }
        };
        observed.apps.push(observation);
        // One that no wave holds any more has nothing left to wait for.
        record.tasks.push(
            task.map(|task| Box::new(Task { is_settled: task.is_settled || graph.wave_of(app).is_none(), ..*task })),
        );
        record.late.extend(is_late.then_some(app));
    }
    observed.apps.shrink_to_fit();
    record.tasks.shrink_to_fit();

    let left = before.apps().filter_map(|old| Some((before.place(old).key.clone(), *old_tasks[old].take()?)));
    let mut left: Vec<(Key, Task)> = left.chain(departed).collect();
    left.sort_by(|one, other| one.0.cmp(&other.0));
    for (key, task) in left {
        let Some(rollout) = record.rollout_mut(task.rollout) else { continue };
        rollout.former.push(FormerTask { key, wave: None, message: None, task });
    }
    recalled.iter_mut().for_each(|recalled| recalled.keep_the_rest(record));

    if let Some(pins) = &mut record.pins {
        let mut old_pins = take(&mut pins.apps);
        let pinning =
            |app: AppId| old_id(app).filter(|_| graph.wave_of(app).is_some()).map(|old| take(&mut old_pins[old]));
        pins.apps = graph.apps().map(pinning).map(Option::unwrap_or_default).collect::<PerApp<Pinning>>();
        pins.doubt_all();
    }
    let soaks = graph.per_batch(|batch| joint_soak(before, graph, observed, record, batch, old_id));
    relocate_batches(before, graph, record, recalled, old_id);
    record.clocks.iter_mut().zip(soaks).for_each(|(clocks, soak)| clocks.soak = soak.unwrap_or(clocks.soak));
}

/// Takes out the unsettled tasks of the Applications that have left the gate, in case they come back.
fn departed(record: &mut Record) -> HashMap<Key, Task> {
    let open = record.rollouts.iter_mut().filter(|rollout| rollout.end.is_none());
    let departed = open.flat_map(|rollout| rollout.former.extract_if(.., |former| !former.task.is_settled));
    departed.map(|former| (former.key, former.task)).collect()
}

/// A wave that is made whole soaks on from the Application that has most of its own soak left.
fn joint_soak(
    before: &Graph,
    graph: &Graph,
    observed: &Observations,
    record: &Record,
    batch: BatchId,
    old_id: impl Fn(AppId) -> Option<AppId>,
) -> Option<Soak> {
    let own = graph.apps_of(batch).filter(|_| graph.holds(batch) == Holds::Wave).filter_map(|app| {
        let old = before.batch_of(old_id(app)?).filter(|old| before.holds(*old) != Holds::Wave)?;
        let soak = record.clocks[old].soak;
        let deployed_at = observed.apps[app].app.history.as_ref().and_then(|history| history.newest_at);
        Some((!soak.covers(deployed_at), soak))
    });
    let (_, soak) =
        own.max_by_key(|(is_due, it)| (*is_due, it.healthy_since.is_none(), it.healthy_since, it.soaked_through))?;
    Some(Soak { watch: None, ..soak })
}

fn relocate_batches(
    before: &Graph,
    graph: &Graph,
    record: &mut Record,
    mut recalled: Option<&mut Recalled>,
    old_id: impl Fn(AppId) -> Option<AppId>,
) {
    let old_ids: HashMap<String, BatchId> = before.batches().filter_map(|it| Some((before.name_of(it)?, it))).collect();
    // When a wave is split or made whole, each batch goes on from that of its first Application.
    let origin = |batch: BatchId| {
        let is_alike = |old: &BatchId| before.apps_of(*old).next().is_some() == graph.apps_of(batch).next().is_some();
        let same = graph.name_of(batch).and_then(|name| old_ids.get(&name).copied());
        let of_app = || graph.apps_of(batch).find_map(|app| before.batch_of(old_id(app)?));
        let is_of_wave =
            |old: &BatchId| before.wave(before.wave_of_batch(*old)).name == graph.wave(graph.wave_of_batch(batch)).name;
        same.filter(is_alike).or_else(|| of_app().filter(is_of_wave)).or(same)
    };
    let old_clocks = take(&mut record.clocks);
    record.clocks = graph.per_batch(|batch| match (origin(batch), &mut recalled) {
        (Some(old), _) => old_clocks[old].clone(),
        (None, Some(recalled)) => recalled.clocks(&graph.name_of(batch).unwrap_or_default()),
        (None, None) => Default::default(),
    });
    // A trial is its wave's, however that is split.
    for batch in graph.batches() {
        let same = graph.name_of(batch).and_then(|name| old_ids.get(&name).copied());
        if origin(batch) != same {
            record.clocks[batch].trial = same.and_then(|old| old_clocks[old].trial.clone());
        }
    }

    let newest = record.pins.as_ref().and_then(|pins| pins.rounds.iter().max_by_key(|round| round.began).copied());
    let Some((pins, newest)) = record.pins.as_mut().zip(newest) else { return record.pins = None };
    let new = Round { stage: Stage::Pinning, gathers: false, has_had_turn: false, newer_since: None, ..newest };
    pins.rounds = graph.per_batch(|batch| origin(batch).map_or(new, |old| pins.rounds[old]));
    // An Application may have moved out of a batch that was gathering, or into one that is held.
    for batch in graph.batches() {
        let round = pins.rounds[batch];
        graph.apps_of(batch).for_each(|app| pins.apps[app].is_expected &= round.gathers);
        if round.stage == Stage::Held {
            pins.begin(graph, batch, round);
        }
    }
}

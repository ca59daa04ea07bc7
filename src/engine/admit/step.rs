//! One step of admitting.

use super::slots::slots;
use super::writes::Writes;
use super::{heal, refresh, stale, sync};
use crate::api::TaskState;
use crate::engine::evidence::Question;
use crate::engine::graph::{AppId, PerApp};
use crate::engine::observe::Progress;
use crate::engine::record::Record;
use crate::engine::standing::{DeletionWait, Standing};
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Action, Digest, Purpose, Verb, Work};

pub struct Admitted {
    pub actions: Vec<(AppId, Action)>,
    /// The standing's waits, with what became of each task whose turn it is.
    pub waits: PerApp<Option<Wait>>,
    pub needs_catch_up: bool,
}

pub fn admit(view: &View<'_>, record: &Record, standing: &Standing, mut questions: Vec<Question>) -> Admitted {
    let (mut writes, mut waits) = (Writes::new(view, record), standing.waits.clone());
    for wave in view.graph.waves().filter(|wave| view.graph.wave(*wave).fault.is_none()) {
        sync::release(&mut writes, standing, wave, &mut waits);
    }
    heal::heal(&mut writes, standing, &mut waits);
    prune(&mut writes, standing, &mut waits);
    for app in standing.to_return.iter().copied() {
        waits[app] = send_back(&mut writes, app).or(waits[app]);
    }
    delete(&mut writes, standing);
    questions.extend(stale::stale_blockers(view, record, standing));
    refresh::refresh(&mut writes, questions, &mut waits);
    refresh::remind(&mut writes);
    Admitted { actions: writes.actions, waits, needs_catch_up: writes.needs_catch_up }
}

fn prune(writes: &mut Writes<'_>, standing: &Standing, waits: &mut PerApp<Option<Wait>>) {
    let (view, record) = (writes.view, writes.record);
    for apps in standing.to_prune.chunk_by(|one, other| view.graph.wave_of(*one) == view.graph.wave_of(*other)) {
        let slots = view.graph.wave_of(apps[0]).and_then(|wave| slots(view, record, standing, wave));
        let most = slots.map_or(usize::MAX, |slots| slots.free().max(1));
        for app in apps.iter().copied().filter(|app| standing.waits[*app] == Some(Wait::Prune)).take(most) {
            let Some(pin) = record.work(app) else { continue };
            waits[app] = writes.operate(app, Work::Prune, pin.target.digest, "every wave passes").or(waits[app]);
        }
    }
}

fn delete(writes: &mut Writes<'_>, standing: &Standing) {
    for (app, wait) in standing.deletions.iter().copied() {
        let is_ours = writes.view.app(app).active_operation().is_some_and(|operation| operation.stamp().is_some());
        match wait {
            DeletionWait::Nothing | DeletionWait::WriteRefused => {
                writes.write(app, |_| Verb::ConfirmDeletion, "all that depends on it and is leaving has gone");
            }
            // Argo CD deletes nothing while an operation runs, and ours may wait for ever.
            DeletionWait::UnderWay if is_ours => _ = writes.terminate(app, "it is being deleted"),
            _ => {}
        }
    }
}

fn send_back(writes: &mut Writes<'_>, app: AppId) -> Option<Wait> {
    let observation = writes.view.of(app);
    let task = writes.record.task(app).filter(|task| task.state != TaskState::ReturnFailed)?;
    let own = observation.own_operation().filter(|own| own.progress != Progress::Hidden);
    let token = writes.record.rollout_of(app).map(|rollout| rollout.token);
    if own.is_some_and(|own| own.stamp.purpose == Purpose::Rollback && own.stamp.rollout == token) {
        return None;
    }
    if !writes.knows_all_syncs() {
        return Some(Wait::Confirming);
    }
    if own.is_some_and(|own| own.progress == Progress::Running) && !observation.is_suspended {
        return writes.terminate(app, "its rollout is rolled back").or(Some(Wait::Operating));
    }
    writes.operate(
        app,
        Work::Rollback(task.way_back(writes.view, app).ok()?),
        Digest::default(),
        "its rollout has failed",
    )
}

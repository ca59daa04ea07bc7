//! What a deletion waits for, in plain words.

use super::deletion_wait::DeletionWait;
use super::wording::{Explainer, approve_command, subject_of};
use crate::engine::graph::{AppId, WaveId};
use crate::engine::wait::Wait;

pub fn explain_deletion(explainer: Explainer<'_>, app: AppId, wait: DeletionWait) -> String {
    let view = explainer.view;
    let (own, key) = (&view.app(app).key, |app: AppId| &view.app(app).key);
    let force = format!("kubectl wavegate force -n {} {} --reason TEXT", own.namespace, own.name);
    let why = match wait {
        DeletionWait::Nothing | DeletionWait::UnderWay => {
            return "Argo CD is deleting it; if this lasts, look for a finalizer on one of its resources".to_owned();
        }
        DeletionWait::Quiet => "other deletions may be about to arrive".to_owned(),
        DeletionWait::Unplaced(other) if other == app => {
            format!("it is in no wave, and may need an approval; put it back into the gate, or run: {force}")
        }
        DeletionWait::Unplaced(other) => format!(
            "{} is leaving too, and one of the two is in no wave; put that back into the gate, or run: {force}",
            key(other)
        ),
        DeletionWait::InUse(user) => format!("Application {} names it; take it out of that depends-on", key(user)),
        DeletionWait::Wanted => format!(
            "its owner has it in Git, and will create it anew; to keep its resources, run: kubectl patch application -n {} {} \
             --type merge -p '{{\"metadata\":{{\"finalizers\":null}}}}'; to delete them, run: {force}",
            own.namespace, own.name
        ),
        DeletionWait::Suspended => "it is suspended".to_owned(),
        DeletionWait::Approval => {
            let wave = view.graph.leaver(app).and_then(|leaver| leaver.wave).map(WaveId::from);
            wave.map(|wave| format!("it awaits approval: {}", approve_command(view, wave))).unwrap_or_default()
        }
        DeletionWait::Dependent(upper) => format!("Application {} depends on it, and has to go first", key(upper)),
        DeletionWait::Deadlock(parent) => format!(
            "it waits for the parent {}, which waits for it; give that parent's children sync-waves in the gate's order, and \
             the parent the sync option PruneLast=true; for now, terminate that parent's sync, or run: {force}",
            key(parent)
        ),
        DeletionWait::Unproven(_, wait @ (Wait::Owner(other, _) | Wait::LostSet(other))) => {
            explainer.explain(other, wait)
        }
        DeletionWait::Unproven(other, wait) => format!("of {}, {}", key(other), explainer.explain(other, wait)),
        DeletionWait::Shared(other) => {
            format!("Application {} lists one of its resources, or may, and has yet to take that over", key(other))
        }
        DeletionWait::Batch(batch) => format!("{} has yet to pass", subject_of(view, batch)),
        DeletionWait::WriteRefused => explainer.explain(app, Wait::WriteRefused),
    };
    format!("its deletion is held: {why}")
}

//! What holds nothing up, and yet will not work as its author expects.

use super::lists::{ENTRIES_SHOWN, problem};
use crate::api::{Problem, Reason, keys};
use crate::engine::view::View;
use crate::model::{App, Key, SyncOn};

pub fn warnings(view: &View<'_>) -> Vec<Problem> {
    let of_members = view.graph.members().flat_map(|app| of_member(view, view.app(app)));
    let of_layout = view.graph.layout.warnings.iter().map(problem);
    let all = of_api(view).into_iter().chain(of_layout).chain(of_members).chain(of_timeouts(view));
    all.take(ENTRIES_SHOWN).collect()
}

fn warning(application: Option<&Key>, reason: Reason, message: String) -> Problem {
    Problem { application: application.map(ToString::to_string), reason: reason.to_string(), message }
}

fn of_api(view: &View<'_>) -> Option<Problem> {
    let (app, why) = view.observed.renderings.trouble(view.now)?;
    let message = format!(
        "Argo CD's API cannot tell whether a commit changes it: {why}; meanwhile a rollback's hold stays, and elsewhere \
         any commit counts as a change"
    );
    Some(warning(Some(&app), Reason::RenderingUnknown, message))
}

fn of_member(view: &View<'_>, app: &App) -> impl Iterator<Item = Problem> + use<> {
    let of = |reason, message| warning(Some(&app.key), reason, message);
    let history = (view.rules.roll_back && app.keeps_no_way_back).then(|| {
        let message = "its revisionHistoryLimit keeps no earlier sync, so onFailure: Rollback cannot return it; \
                       raise that to 2 or more";
        of(Reason::NoWayBack, message.to_owned())
    });
    let hooks = match app.sync_on {
        SyncOn::Diff if app.has_only_hooks => Some(format!(
            "it has no resource that Argo CD compares, so it is never synced and its hooks never run; annotate it \
             {}=Revision",
            keys::SYNC_ON
        )),
        SyncOn::Malformed => {
            Some(format!("its {} is neither Revision nor Diff, and counts as Revision", keys::SYNC_ON))
        }
        SyncOn::Diff | SyncOn::Revision => None,
    };
    history.into_iter().chain(hooks.map(|message| of(Reason::SyncOn, message)))
}

fn of_timeouts(view: &View<'_>) -> Option<Problem> {
    let graph = view.graph;
    let has_none = |wave: &_| graph.wave(*wave).pacing.timeout.is_none() && graph.wave(*wave).fault.is_none();
    let mut waves = graph.waves().filter(|_| view.rules.roll_back).filter(has_none);
    let wave = waves.find(|wave| graph.apps_in(*wave).any(|app| graph.is_member(app)))?;
    let message = format!(
        "wave {:?} has no timeout, and only a timeout rolls back on health, so a Degraded release stays deployed; set \
         defaults.timeout",
        graph.wave(wave).name
    );
    Some(warning(None, Reason::NoTimeout, message))
}

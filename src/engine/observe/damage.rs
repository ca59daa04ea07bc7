//! Telling damage from a change while both make an Application OutOfSync.

use jiff::Timestamp;

use crate::model::{App, Digest, Health, OperationState, Origin, Target};

#[derive(Default)]
pub struct Damage {
    /// When status showed it, if no operation has run since.
    found_at: Option<Box<Timestamp>>,
    /// Where the last full sync landed, while that sync is known to be what runs. History does not record it.
    placement: Option<Digest>,
}

/// What was known before a snapshot, and what is known with it.
#[derive(Clone, Copy)]
pub struct Sight<'a> {
    pub app: &'a App,
    pub applied: Option<Digest>,
    pub is_operating: bool,
}

impl Damage {
    /// `before` is None on first sight.
    pub fn observe(&mut self, before: Option<Sight<'_>>, present: Sight<'_>, now: Timestamp) {
        let Some(compared) = present.app.compared() else { return };
        let earlier = before.filter(|it| it.app.target().is_some_and(|target| target.digest == compared.target.digest));
        let has_worsened = earlier.filter(|it| !it.is_operating).is_some_and(|Sight { app, .. }| {
            app.compared().is_some_and(|it| it.diff.differing.len() < compared.diff.differing.len())
                || app.health != Health::Missing && present.app.health == Health::Missing
        });
        if present.is_operating || compared.diff.differing.is_empty() {
            self.found_at = None;
        } else if has_worsened {
            self.found_at = Some(Box::new(now));
        }

        let Some(history) = &present.app.history else { return };
        let is_at_target = present.applied == Some(compared.target.digest);
        let is_deployed = || present.applied == Some(Target::digest_of(present.app.spec, history.newest_content));
        // Something other than a full sync has put the target in place.
        let is_changed_aside = is_at_target
            && history.newest_content != compared.target.content
            && earlier.is_some_and(|it| it.applied != present.applied);
        let is_half_synced = present.app.operation.as_deref().filter(|it| !it.dry_run).is_some_and(|it| {
            it.state == OperationState::Failed || it.partial && matches!(it.origin, Origin::Manual { .. })
        });
        if is_changed_aside || is_half_synced {
            self.placement = None;
        } else if self.placement != Some(compared.target.placement) {
            self.placement = (before.is_none() && is_at_target || is_deployed()).then_some(compared.target.placement);
        }
    }

    pub fn found_at(&self) -> Option<Timestamp> {
        self.found_at.as_deref().copied()
    }

    /// The history entry that mends it. An operation lands at the live destination, so a pending change of that rules it out.
    pub fn way_to_restore(&self, app: &App) -> Option<i64> {
        self.found_at.as_ref().filter(|_| self.placement.is_some() && app.compared().is_some())?;
        Some(app.history.as_ref()?.newest_id)
    }
}

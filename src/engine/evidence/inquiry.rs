//! Confirming that an Application is new enough. One commit may change many specs, and the upper ones may land first,
//! so an Application is only as new as what its parents and ApplicationSets have delivered.

use std::collections::BTreeMap;

use super::freshness::RequiredFreshness;
use crate::engine::graph::AppId;
use crate::engine::layout::Owner;
use crate::engine::time::{PATIENCE, Tick, after};
use crate::engine::view::View;
use crate::engine::wait::{OwnerWait, Wait};
use crate::model::{Child, ChildState, Comparison, Kind};

/// Why something is not known to be new enough.
#[derive(Clone, Copy)]
pub struct Unproven {
    pub wait: Wait,
    /// It should be known in a moment.
    pub is_brief: bool,
}

impl Unproven {
    pub fn of_owner(owner: AppId, wait: OwnerWait, is_brief: bool) -> Self {
        Self { wait: Wait::Owner(owner, wait), is_brief }
    }
}

/// A refresh that would tell us more.
pub struct Question {
    pub app: AppId,
    /// For the log.
    pub cause: &'static str,
    /// The tick since which the answer is awaited.
    pub since: Tick,
}

/// Answers what it can, and collects what has to be asked for the rest.
pub struct Inquiry<'a> {
    pub view: &'a View<'a>,
    /// The tick since which the answers are awaited.
    pub since: Tick,
    pub questions: Vec<Question>,
    /// The catalog may lack something that has been written.
    pub needs_catch_up: bool,
    /// Whether each owner meets what was last required of it. If so, the tick of the last news of its children.
    owners: BTreeMap<AppId, (RequiredFreshness, Result<Tick, Unproven>)>,
}

/// How the owner's status shows the child.
pub fn listing<'a>(view: &View<'a>, child: AppId, owner: AppId) -> Option<&'a Child> {
    view.app(owner).shape.child(&view.app(child).key)
}

/// Whether the parent shows a spec for the child that it has yet to apply.
pub fn is_spec_to_come(view: &View<'_>, child: AppId, owner: AppId) -> bool {
    listing(view, child, owner).is_some_and(|child| child.state == ChildState::Unapplied)
}

/// Those that show such a spec for it or for one of its owners, the nearest first.
pub fn parents_with_spec<'a>(view: &'a View<'_>, app: AppId) -> impl Iterator<Item = AppId> + 'a {
    view.graph.ancestry(app).filter(|(child, owner)| is_spec_to_come(view, *child, *owner)).map(|(_, owner)| owner)
}

/// It has a new spec, and what that changes should be known in a moment.
pub fn is_being_compared(view: &View<'_>, app: AppId) -> bool {
    view.of(app).uncompared_since.as_deref().is_some_and(|since| !view.has_come(after(*since, PATIENCE)))
}

/// Whether the child may have another spec than the one in its parent's Git.
pub fn is_undelivered(view: &View<'_>, child: AppId, owner: AppId) -> bool {
    let is_applied = |child: &Child| matches!(child.state, ChildState::Applied | ChildState::Leftover);
    let is_in_doubt = || view.of(owner).may_be_going_back() || may_have_taken_back(view, child, owner);
    view.app(owner).key.kind == Kind::Application
        && (is_in_doubt() || !listing(view, child, owner).is_some_and(is_applied))
}

/// The child's spec may come from the parent's sync of an older commit. Any comparison may have begun before that
/// arrived, so only a later refresh tells.
fn may_have_taken_back(view: &View<'_>, child: AppId, owner: AppId) -> bool {
    let (respecified, owner) = (view.of(child).respecified, view.of(owner));
    respecified > owner.refreshes.fresh && (owner.is_syncing_elsewhere() || respecified <= owner.synced_elsewhere)
}

impl<'a> Inquiry<'a> {
    pub fn new(view: &'a View<'a>) -> Self {
        Self { view, since: 0, questions: Vec::new(), needs_catch_up: false, owners: BTreeMap::new() }
    }

    /// Has Argo CD look at Git. Returns whether an answer is worth waiting for.
    pub fn ask(&mut self, app: AppId, cause: &'static str) -> bool {
        let (view, observation) = (self.view, self.view.of(app));
        if observation.app.is_deleting() || matches!(observation.app.comparison, Comparison::Unreadable(_)) {
            return false;
        }
        if let Some(since) = observation.refreshes.pending_since() {
            return !view.has_come(after(since, PATIENCE));
        }
        self.questions.push(Question { app, cause, since: self.since });
        let is_due = observation.refreshable_from(self.since) <= view.now;
        observation.refusal(view.now).is_none() && (is_due || !observation.app.has_error())
    }

    /// Whether its spec and its comparison are both new enough. Its owners are asked first.
    pub fn confirm(&mut self, app: AppId, required: RequiredFreshness) -> Result<(), Unproven> {
        self.confirm_spec(app, required)?;
        self.confirm_comparison(app, required, "to know that it is as new as a change above it")
    }

    /// Whether the catalog has the manifest that its owners deliver for a state of Git that is new enough.
    pub fn confirm_spec(&mut self, app: AppId, required: RequiredFreshness) -> Result<(), Unproven> {
        let news = self.delivery(app, required)?;
        self.catch_up(news)
    }

    pub fn confirm_comparison(
        &mut self,
        app: AppId,
        required: RequiredFreshness,
        cause: &'static str,
    ) -> Result<(), Unproven> {
        match required.is_met_by(self.view.of(app)) {
            true => Ok(()),
            false => Err(Unproven { wait: Wait::Confirming, is_brief: self.ask(app, cause) }),
        }
    }

    /// Whether the catalog has all that this owner writes for a state of Git that is new enough.
    pub fn confirm_owner(&mut self, owner: AppId, required: RequiredFreshness) -> Result<(), Unproven> {
        let news = self.verdict(owner, required)?;
        self.catch_up(news)
    }

    pub fn owner_of(&self, app: AppId) -> Result<Option<AppId>, Unproven> {
        match self.view.graph.place(app).owner {
            Owner::None => Ok(None),
            Owner::Proven(owner) => Ok(Some(owner.into())),
            Owner::Unproven(owner) => Err(Unproven::of_owner(owner.into(), OwnerWait::Repair, false)),
            Owner::Lost(_) => Err(Unproven { wait: Wait::LostSet(app), is_brief: false }),
        }
    }

    /// [`is_undelivered`], for whoever waits for that to end. It asks the parent where only a refresh can end it.
    pub fn awaits_delivery(&mut self, child: AppId, owner: AppId) -> bool {
        _ = self.rule_out_older_sync(child, owner);
        is_undelivered(self.view, child, owner)
    }

    /// Whether its spec is known not to come from an older commit than its parents show, nor from the spec that an owner
    /// had until a moment ago.
    pub fn rule_out_older_spec(&mut self, app: AppId) -> Result<(), Unproven> {
        let view = self.view;
        view.graph.ancestry(app).try_for_each(|(child, owner)| {
            let known = view.of(child).respecified.max(view.of(owner).refreshes.fresh).max(self.since);
            if view.of(owner).respecified > known {
                let is_brief = self.ask(owner, "to see what it makes of its new spec");
                return Err(Unproven::of_owner(owner, OwnerWait::Refresh, is_brief));
            }
            self.rule_out_older_sync(child, owner)
        })
    }

    fn rule_out_older_sync(&mut self, child: AppId, owner: AppId) -> Result<(), Unproven> {
        if !may_have_taken_back(self.view, child, owner) {
            return Ok(());
        }
        let is_brief = self.ask(owner, "to see what its sync of an older commit has delivered");
        Err(Unproven::of_owner(owner, OwnerWait::Delivery, is_brief))
    }

    fn delivery(&mut self, app: AppId, required: RequiredFreshness) -> Result<Tick, Unproven> {
        let Some(owner) = self.owner_of(app)? else { return Ok(0) };
        let news = self.verdict(owner, required)?;
        match self.awaits_delivery(app, owner) {
            true => Err(Unproven::of_owner(owner, OwnerWait::Delivery, true)),
            false => Ok(news),
        }
    }

    /// From the root down: an owner is asked only once its own spec has been delivered.
    fn verdict(&mut self, owner: AppId, required: RequiredFreshness) -> Result<Tick, Unproven> {
        if let Some((_, known)) = self.owners.get(&owner).filter(|(before, _)| *before == required) {
            return *known;
        }
        let verdict = self.delivery(owner, required).and_then(|news_above| {
            let wait = OwnerWait::of_unconfirmed(self.view.app(owner));
            self.confirm_comparison(owner, required, "to know that it has delivered the newest specs")
                .map_err(|unproven| Unproven::of_owner(owner, wait, unproven.is_brief))?;
            Ok(news_above.max(self.news_on_other_watch(owner)))
        });
        self.owners.insert(owner, (required, verdict));
        verdict
    }

    /// The tick of its last news, if its children reach us through another watch than it does, and so perhaps later.
    pub fn news_on_other_watch(&self, owner: AppId) -> Tick {
        let app = self.view.app(owner);
        let is_elsewhere = |child: &Child| {
            child.key.kind != app.key.kind || !self.view.facts.one_watch && child.key.namespace != app.key.namespace
        };
        let uses_other_watch = app.key.kind == Kind::ApplicationSet || app.shape.children.iter().any(is_elsewhere);
        if uses_other_watch { self.view.of(owner).touched } else { 0 }
    }

    /// Whether the catalog has all that was written before this tick.
    pub fn catch_up(&mut self, news: Tick) -> Result<(), Unproven> {
        if self.view.observed.caught_up >= news {
            return Ok(());
        }
        self.needs_catch_up = true;
        Err(Unproven { wait: Wait::Confirming, is_brief: true })
    }
}

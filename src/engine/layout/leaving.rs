//! Who is leaving a gate that deletes in order: what is being deleted, is about to be pruned by its parent, or is owned
//! by something that is leaving. A member that leaves is taken out of its wave, so that it blocks nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::dependencies::Dependencies;
use super::family::Family;
use super::parts::{Entry, Owner, Role};
use crate::model::ChildState;

#[derive(Debug, Default, PartialEq)]
pub struct Leaving {
    /// By entry.
    pub leavers: BTreeMap<usize, Leaver>,
    /// The entries that own something which is being deleted. Argo CD shows them as Progressing meanwhile.
    pub waiting_owners: BTreeSet<usize>,
}

#[derive(Debug, PartialEq)]
pub struct Leaver {
    /// The wave in which it has, or had, its entry's batch.
    pub wave: Option<usize>,
    /// A member that remains, and names it.
    pub user: Option<usize>,
    /// It is being deleted, although its owner remains and has it in Git.
    pub is_wanted: bool,
    /// It no longer counts for its wave.
    pub is_out: bool,
}

impl Leaving {
    pub(super) fn of(family: &Family<'_>, entries: &[Entry], dependencies: &Dependencies) -> Self {
        let is_leaving: Vec<bool> = (0..entries.len()).map(|entry| is_leaving(family, entry)).collect();
        let remaining = dependencies.named.iter().filter(|(member, _)| !is_leaving[**member]);
        let users = remaining.flat_map(|(member, named)| named.applications.iter().map(move |used| (*used, *member)));
        let users: BTreeMap<usize, usize> = users.filter(|(used, _)| is_leaving[*used]).collect();

        let leaver = |entry: usize| {
            let (app, user) = (family.apps[entry], users.get(&entry).copied());
            let owner = family.owners[entry].proven().filter(|owner| !is_leaving[*owner]);
            let listed = owner.and_then(|owner| family.apps[owner].shape.child(&app.key));
            let is_wanted = listed.is_some_and(|it| matches!(it.state, ChildState::Applied | ChildState::Unapplied));
            // One that can still stay goes on holding what names it.
            let is_certain = app.is_deleting() || user.is_none() && !matches!(family.owners[entry], Owner::Lost(_));
            let is_out = entries[entry].role == Role::Member && is_certain && !is_wanted;
            (entry, Leaver { wave: entries[entry].wave, user, is_wanted, is_out })
        };
        let deleting = (0..entries.len()).filter(|entry| family.apps[*entry].is_deleting());
        Self {
            leavers: (0..entries.len()).filter(|entry| is_leaving[*entry]).map(leaver).collect(),
            waiting_owners: deleting.flat_map(|entry| family.ancestors(entry)).collect(),
        }
    }

    pub fn is_out(&self, entry: usize) -> bool {
        self.leavers.get(&entry).is_some_and(|leaver| leaver.is_out)
    }
}

fn is_leaving(family: &Family<'_>, entry: usize) -> bool {
    let app = family.apps[entry];
    app.is_deleting()
        || match family.owners[entry] {
            // Its ApplicationSet has gone, and the garbage collector has yet to follow.
            Owner::Lost(_) => true,
            Owner::Proven(index) => {
                let owner = family.apps[index];
                let is_leftover = owner.shape.child(&app.key).is_some_and(|it| it.state == ChildState::Leftover);
                is_leftover && owner.policy.prune && !app.removal.is_never_pruned
                    || owner.removal.cascades && !app.removal.outlives_parent && is_leaving(family, index)
            }
            Owner::None | Owner::Unproven(_) => false,
        }
}

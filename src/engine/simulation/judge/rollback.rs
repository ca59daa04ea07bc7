//! Rollbacks, judged by what runs afterwards.
//!
//! Where one rollout ends and the next begins is partly the controller's choice. So only this is taken as certain: what
//! broke the failed wave belongs to the failed release, and the first commit after a rest is one release.

use std::cmp::Ordering::{Greater, Less};

use super::ledger::{LAG, Ledger, Since, Verdict, require, workloads_where};
use crate::api::{READY, RolloutPhase, WaveGateStatus};
use crate::engine::simulation::cluster::Cluster;
use crate::engine::simulation::git::{Content, Seq};
use crate::model::{OperationState, Purpose};

/// Ready's message names what was not returned before these words, and the cause of the rollback after them.
const CAUSE_FOLLOWS: &str = "The failure";

/// A change of a workload by a sync of ours.
struct Change {
    index: usize,
    from: Content,
    to: Content,
    since: Since,
    is_undone: bool,
}

#[derive(Default)]
pub struct Rollbacks {
    changes: Vec<Change>,
    /// The members on which the rollback under way has started.
    returning: Vec<usize>,
    /// The last commit before a rollback that began with every Application at the head.
    held_at: Option<Seq>,
}

impl Rollbacks {
    /// Leaves it to the controller what the changes so far belong to.
    pub fn start_over(&mut self) {
        *self = Self::default();
    }

    pub fn forget(&mut self, index: usize) {
        self.changes.retain(|change| change.index != index);
        self.returning.retain(|returning| *returning != index);
    }

    pub fn note_change(&mut self, index: usize, from: Content, to: Content, since: Since) {
        self.changes.push(Change { index, from, to, since, is_undone: false });
    }

    pub fn note_return(&mut self, index: usize, to: Content) {
        let first = self.changes.iter().position(|change| change.index == index && change.from == to);
        for change in self.changes.iter_mut().skip(first.unwrap_or(usize::MAX)) {
            change.is_undone |= change.index == index;
        }
    }

    pub fn check_sync(&mut self, cluster: &Cluster, ledger: &mut Ledger, index: usize) -> Verdict {
        require!(self.held_at != Some(cluster.git.latest()), "hold: {} left it", cluster.name(index));
        if !self.returning.is_empty() {
            self.start_over();
            ledger.rested_on = None;
        }
        Ok(())
    }

    pub fn check_start(&mut self, cluster: &Cluster, index: usize) -> Verdict {
        let name = cluster.name(index);
        let is_out = |upper: usize| {
            let sync = cluster.sync_of(upper).filter(|sync| sync.is_ours() && sync.purpose == Purpose::Rollback);
            self.returning.contains(&upper) && sync.is_some_and(|sync| sync.state != OperationState::Succeeded)
        };
        require!(
            !workloads_where(cluster, index, Greater).any(is_out),
            "topDown: {name} is returned before a wave above"
        );
        let is_late = workloads_where(cluster, index, Less).any(|lower| self.returning.contains(&lower));
        require!(!is_late, "topDown: {name} is returned after a wave below");
        self.returning.push(index);
        if has_long_shown_head(cluster) {
            self.held_at = Some(cluster.git.latest());
        }
        Ok(())
    }

    pub fn check_status(&mut self, cluster: &Cluster, ledger: &mut Ledger, status: &WaveGateStatus) -> Verdict {
        let rollout = status.rollout.as_ref().filter(|rollout| rollout.phase == RolloutPhase::RolledBack);
        let Some(rollback) = rollout.and_then(|rollout| rollout.rollback.as_ref()) else { return Ok(()) };
        let (changes, rested_on) = (std::mem::take(&mut self.changes), ledger.rested_on.take());
        self.returning.clear();
        // A skip lets a rollout finish with a wave left broken.
        if !ledger.skipped.is_empty() {
            return Ok(());
        }
        let first_commit = rested_on.and_then(|state| first_change_after(cluster, state));
        let failed_wave = cluster.gate.wave_named(&rollback.wave);
        for change in changes.iter().filter(|change| !change.is_undone && !is_named(cluster, status, change.index)) {
            let (name, workload) = (cluster.name(change.index), &cluster.workloads[change.index]);
            let is_broken = workload.content == Some(change.to) && workload.ready_at.is_none();
            require!(
                !(is_broken && cluster.gate.waves[change.index] == failed_wave),
                "rollback: status says RolledBack, and {name} still runs the broken {:?}",
                change.to
            );
            let is_tied = |other: &&Change| first_commit.is_some_and(|commit| are_of(cluster, commit, change, other));
            if let Some(other) = changes.iter().filter(|other| other.is_undone).find(is_tied) {
                let other = cluster.name(other.index);
                return Err(format!("partialRollback: {other} was returned, and {name} keeps the same commit"));
            }
        }
        Ok(())
    }
}

fn has_long_shown_head(cluster: &Cluster) -> bool {
    let is_old = |at| at + 4 * LAG < cluster.now;
    let shows_head = |index: usize| {
        let status = cluster.stored[index].as_ref().and_then(|stored| stored.sound_status());
        let wanted = cluster.git.wanted(cluster.git.latest(), index);
        wanted.exists && status.is_some_and(|status| status.source == wanted.source && is_old(status.compared_at))
    };
    let mut placed = (0..cluster.stored.len()).filter(|index| cluster.gate.waves[*index].is_some());
    is_old(cluster.watches.stalled_until) && placed.all(shows_head)
}

/// The first state after this one that differs in any file.
fn first_change_after(cluster: &Cluster, state: Seq) -> Option<Seq> {
    let git = &cluster.git;
    (state + 1..=git.latest())
        .find(|next| (0..cluster.stored.len()).any(|it| git.file(*next, it) != git.file(state, it)))
}

/// Whether the commit made both changes in a way that shows: through one ref, or through one owner.
fn are_of(cluster: &Cluster, commit: Seq, one: &Change, other: &Change) -> bool {
    let object = |change: &Change| cluster.scenario.objects[change.index];
    let by_ref = |it: &Change| !object(it).is_pinned && it.from.version != it.to.version && it.since.version == commit;
    let by_owner = |it: &Change| it.from.spec != it.to.spec && it.since.spec == commit;
    let is_tied = by_ref(one) && by_ref(other) && object(one).repo == object(other).repo
        || by_owner(one) && by_owner(other) && object(one).owner == object(other).owner;
    // What cannot be rendered shows no change, and may come with the rollout of its fix.
    is_tied && [one, other].iter().all(|it| cluster.git.file(commit, it.index).renders)
}

/// Whether status names it as not returned, or says that it names only some.
fn is_named(cluster: &Cluster, status: &WaveGateStatus, index: usize) -> bool {
    let message = status.condition(READY).and_then(|ready| ready.message.split(CAUSE_FOLLOWS).next());
    // Of one that we did change, that is no excuse.
    let reasons = message.unwrap_or_default().split(';').filter(|it| !it.contains("not changed by this rollout"));
    let mut words = reasons.flat_map(|reason| reason.split(|letter: char| !letter.is_alphanumeric()));
    words.any(|word| word == cluster.name(index) || word == "more")
}

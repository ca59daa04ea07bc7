//! Rollbacks, judged by what runs afterwards.
//!
//! Where one rollout ends and the next begins is partly the controller's choice. So only this is taken as certain: what
//! broke the failed wave belongs to the failed release, and the first commit after a rest is one release.

use super::deletion::may_be_leaving;
use super::ledger::{LAG, Ledger, Since, Verdict, above, below, heeded_at, require};
use crate::api::{RollbackStatus, RolloutPhase, STALLED, WaveGateStatus};
use crate::engine::simulation::clock::Millis;
use crate::engine::simulation::cluster::Cluster;
use crate::engine::simulation::edges::{Set, has, set_of};
use crate::engine::simulation::git::{Content, Seq, Source};
use crate::model::{OperationState, Purpose};

/// Stalled's message names what was not returned before these words, and the cause of the rollback after them.
const CAUSE_FOLLOWS: &str = "The failure";

/// A change of a workload by a sync of ours.
struct Change {
    index: usize,
    from: Content,
    to: Content,
    since: Since,
    at: Millis,
    /// After a revert, a return can undo either of two changes: it may have undone this one, or it must have.
    is_undone: bool,
    is_surely_undone: bool,
}

#[derive(Default)]
pub struct Rollbacks {
    changes: Vec<Change>,
    /// Those with a sync of ours that stands and is not among the changes. What it has built on has settled all the same.
    builders: Set,
    /// The members on which the rollback under way has started.
    returning: Vec<usize>,
    /// The last commit before a rollback that began with every Application at the head, and what that holds.
    held: Option<(Seq, Set)>,
}

impl Rollbacks {
    /// Leaves it to the controller what the changes so far belong to.
    pub fn start_over(&mut self) {
        *self = Self::default();
    }

    pub fn forget(&mut self, index: usize) {
        let forgotten = self.changes.extract_if(.., |change| change.index == index);
        self.builders |= set_of(forgotten.filter(|change| !change.is_undone).map(|change| change.index));
        self.returning.retain(|returning| *returning != index);
    }

    /// A first install has no `from`, and a sync that only prunes leaves the content as it was.
    pub fn note_sync(&mut self, index: usize, from: Option<Content>, to: Content, since: Since, at: Millis) {
        match from.filter(|from| *from != to) {
            Some(from) => {
                self.changes.push(Change { index, from, to, since, at, is_undone: false, is_surely_undone: false })
            }
            None => self.builders |= set_of([index].into_iter()),
        }
    }

    /// `may_undo_all` says that its baseline may lie before every change here: a person has changed it outside the
    /// history, or it returns to what a new gate found.
    pub fn note_return(&mut self, index: usize, from: Option<Content>, to: Content, may_undo_all: bool) {
        let left_it = |change: &Change| change.index == index && change.from == to;
        let first = may_undo_all.then_some(0).or(self.changes.iter().position(left_it));
        // The return of a sync that failed before it applied anything undoes nothing.
        let last = self.changes.iter().rposition(left_it).filter(|_| from != Some(to));
        for (position, change) in self.changes.iter_mut().enumerate().filter(|(_, change)| change.index == index) {
            change.is_undone |= first.is_some_and(|first| first <= position);
            change.is_surely_undone |= last.is_some_and(|last| last <= position);
        }
    }

    pub fn check_sync(&mut self, cluster: &Cluster, ledger: &mut Ledger, index: usize) -> Verdict {
        let is_held = self.held.is_some_and(|(commit, held)| commit == cluster.git.latest() && has(held, index));
        require!(!is_held, "hold: {} left it", cluster.name(index));
        if self.returning.iter().any(|returning| is_tied(cluster, index, *returning)) {
            self.start_over();
            ledger.rested_on = None;
        }
        Ok(())
    }

    pub fn check_start(&mut self, cluster: &Cluster, ledger: &Ledger, index: usize, to: Source) -> Verdict {
        let name = cluster.name(index);
        let is_out = |upper: usize| {
            let sync = cluster.sync_of(upper).filter(|sync| sync.is_ours() && sync.purpose == Purpose::Rollback);
            !may_be_leaving(cluster, upper)
                && self.returning.contains(&upper)
                && sync.is_some_and(|sync| sync.state != OperationState::Succeeded)
        };
        require!(!above(cluster, index).any(is_out), "topDown: {name} is returned before a wave above");
        let is_late = below(cluster, index).any(|lower| self.returning.contains(&lower));
        // The others do not wait for a cluster that is out of reach.
        let was_cut_off = cluster.workloads[index].cut_off_until > 0 && cluster.gate.pacing_of(index).max_failures > 0;
        require!(!is_late || was_cut_off, "topDown: {name} is returned after a wave below");
        check_branches(cluster, ledger, index, to)?;
        self.returning.push(index);
        // With the API, a hold ends for a change that a person's sync kept from being tried.
        let is_untried = |it: usize| ledger.entries[it].touched_at.is_some() && !cluster.runs_head(it);
        if has_long_shown_head(cluster) && !(cluster.has_api && cluster.scenario.members().any(is_untried)) {
            let held = if cluster.gate.is_line() { Set::MAX } else { cluster.gate.edges.at_or_above(1 << index) };
            self.held = Some((cluster.git.latest(), held));
        }
        Ok(())
    }

    pub fn check_status(&mut self, cluster: &Cluster, ledger: &mut Ledger, status: &WaveGateStatus) -> Verdict {
        let all: Vec<_> =
            status.rollout.iter().chain(&status.later_rollouts).filter(|it| it.rollback.is_some()).collect();
        if all.is_empty() && !self.returning.is_empty() {
            // Its hold has ended midway, and the next rollback may be of another branch.
            (*self, ledger.rested_on) = (Self { held: self.held, ..Self::default() }, None);
        }
        let is_over = all.iter().all(|rollout| rollout.phase == RolloutPhase::RolledBack);
        let Some(rollback) = all.first().and_then(|it| it.rollback.as_ref()).filter(|_| is_over) else { return Ok(()) };
        let (changes, rested_on) = (std::mem::take(&mut self.changes), ledger.rested_on.take());
        let builders = std::mem::take(&mut self.builders);
        self.returning.clear();
        // A skip lets a rollout finish with a wave left broken. Of several rollbacks, status tells of one.
        if !ledger.skipped.is_empty() || all.len() > 1 {
            return Ok(());
        }
        let first_commit = rested_on.and_then(|state| first_change_after(cluster, state));
        let failed = failed_in(cluster, rollback);
        let is_excused = |index: usize| is_named(cluster, status, index) || may_be_leaving(cluster, index);
        for change in changes.iter().filter(|change| !change.is_undone && !is_excused(change.index)) {
            let (name, workload) = (cluster.name(change.index), &cluster.workloads[change.index]);
            let is_broken = workload.content == Some(change.to) && workload.ready_at.is_none();
            require!(
                !(is_broken && has(failed, change.index)),
                "rollback: status says RolledBack, and {name} still runs the broken {:?}",
                change.to
            );
            let is_tied = |other: &&Change| {
                let is_of_failure =
                    (0..cluster.stored.len()).any(|it| has(failed, it) && is_surely_tied(cluster, it, change.index));
                let is_tied =
                    cluster.gate.is_line() || is_of_failure && is_surely_tied(cluster, change.index, other.index);
                let is_of = |commit| {
                    are_of(cluster, ledger, commit, change, other)
                        && !came_with_next(cluster, ledger, commit, change, other)
                };
                is_tied && first_commit.is_some_and(is_of)
            };
            let has_built = |it: &Change| !it.is_undone && cluster.gate.edges.is_below(change.index, it.index);
            let had_built = above(cluster, change.index).any(|it| has(builders, it));
            if !cluster.gate.is_line() && (changes.iter().any(has_built) || had_built) {
                continue;
            }
            // The others settle without one that is tolerated, which may be returned later.
            // And what a person has taken back since goes out again in a later release.
            let is_returned = |it: &&Change| {
                it.is_surely_undone
                    && cluster.gate.pacing_of(it.index).max_failures == 0
                    && ledger.entries[it.index].touched_at < Some(change.at)
            };
            if let Some(other) = changes.iter().filter(is_returned).find(is_tied) {
                let other = cluster.name(other.index);
                return Err(format!("partialRollback: {other} was returned, and {name} keeps the same commit"));
            }
        }
        Ok(())
    }
}

fn is_tied(cluster: &Cluster, one: usize, other: usize) -> bool {
    let gate = &cluster.gate;
    gate.edges.is_below(one, other) || gate.edges.is_below(other, one) || has(gate.batch_of(one), other)
}

fn is_surely_tied(cluster: &Cluster, one: usize, other: usize) -> bool {
    let waves = &cluster.gate.waves;
    let are_apart = one != other && waves[one] == waves[other] && may_be_split(cluster, waves[one]);
    let edges = &cluster.gate.edges;
    edges.is_below(one, other) || edges.is_below(other, one) || is_tied(cluster, one, other) && !are_apart
}

fn may_be_split(cluster: &Cluster, wave: Option<usize>) -> bool {
    let (named, mut all) = (&cluster.gate.edges.named, 0..cluster.stored.len());
    all.any(|it| cluster.gate.waves[it] == wave && (named[it] != 0 || named.iter().any(|named| has(*named, it))))
}

/// The batch that a rollback gives as its cause. In a split wave with no Application named, that is none.
fn failed_in(cluster: &Cluster, rollback: &RollbackStatus) -> Set {
    let wave = cluster.gate.wave_named(&rollback.wave);
    let is_named = |it: &usize| rollback.cause.contains(&format!("Application argocd/{}:", cluster.name(*it)));
    let mut all = (0..cluster.stored.len()).filter(|it| cluster.gate.waves[*it] == wave);
    if may_be_split(cluster, wave) { all.find(is_named).map_or(0, |it| 1 << it) } else { set_of(all) }
}

/// An unrelated branch stays, and so does what a change that stays has built on.
fn check_branches(cluster: &Cluster, ledger: &Ledger, index: usize, to: Source) -> Verdict {
    let (name, own, gate) = (cluster.name(index), &ledger.entries[index], &cluster.gate);
    if own.started_at <= Some(ledger.upset_at) || !ledger.skipped.is_empty() || cluster.scenario.has_member_parent() {
        return Ok(());
    }
    let rollouts = gate.rollouts.values().filter_map(|object| object.spec.rollout.as_ref());
    let mut causes = rollouts.filter_map(|rollout| rollout.rollback.as_ref()).map(|it| failed_in(cluster, it));
    let is_its =
        |failed: Set| failed == 0 || (0..gate.waves.len()).any(|it| has(failed, it) && is_tied(cluster, it, index));
    require!(causes.any(is_its), "branch: {name} is returned for a failure that it is not tied to");

    // A sync that is on record and was never sent is returned to what runs anyway.
    if cluster.workloads[index].content == Some(cluster.git.content(to, index)) {
        return Ok(());
    }
    let has_way_back = cluster.scenario.is_installed && cluster.scenario.history_limit > 2;
    for upper in above(cluster, index).filter(|_| has_way_back && gate.pacing_of(index).max_failures == 0) {
        let (entry, object) = (&ledger.entries[upper], &cluster.scenario.objects[upper]);
        let may_be_left =
            object.comes_or_goes() || entry.touched_at.is_some() || gate.pacing_of(upper).max_failures > 0;
        let has_built = entry.is_ours && entry.started_at > own.started_at && !may_be_left;
        require!(!has_built, "builtOn: {name} is returned from under {}", cluster.name(upper));
    }
    Ok(())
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
fn are_of(cluster: &Cluster, ledger: &Ledger, commit: Seq, one: &Change, other: &Change) -> bool {
    let object = |change: &Change| cluster.scenario.objects[change.index];
    let by_ref = |it: &Change| !object(it).is_pinned && it.from.version != it.to.version && it.since.version == commit;
    let by_owner = |it: &Change| it.from.spec != it.to.spec && it.since.spec == commit;
    let is_tied = by_ref(one) && by_ref(other) && object(one).repo == object(other).repo
        || by_owner(one) && by_owner(other) && object(one).owner == object(other).owner;
    // What cannot be rendered or reached shows no change, and may come with a later rollout.
    let shows = |change: &Change| {
        let before = ledger.entries[change.index].seen.iter().filter(|(_, at)| *at <= change.at);
        let mut states = before.map(|(source, _)| source.revision).filter(|state| *state > commit).chain([commit]);
        states.all(|state| cluster.git.file(state, change.index).renders)
            && cluster.workloads[change.index].cut_off_until == 0
    };
    // A sync waits for its spec only so long, and watches that stall can keep that for a later rollout.
    let lacks_spec =
        cluster.watches.stalled_until > 0 && one.to.spec < cluster.git.wanted(commit, one.index).content.spec;
    is_tied && !lacks_spec && shows(one) && shows(other)
}

/// A spec that arrives after the rest of its commit has gone out, and together with a later commit, belongs to that one.
fn came_with_next(cluster: &Cluster, ledger: &Ledger, commit: Seq, kept: &Change, late: &Change) -> bool {
    let arrival = ledger.entries[late.index].seen.iter().find(|(source, _)| source.spec == late.to.spec);
    let next = ledger.pushes.iter().find(|(_, first)| *first > commit);
    arrival.zip(next).is_some_and(|((_, at), (pushed_at, _))| *at > kept.at && *pushed_at <= heeded_at(cluster, *at))
}

/// Whether status names it as not returned, or says that it names only some.
fn is_named(cluster: &Cluster, status: &WaveGateStatus, index: usize) -> bool {
    let message = status.condition(STALLED).and_then(|it| it.message.split(CAUSE_FOLLOWS).next());
    // Of one that we did change, that is no excuse.
    let reasons = message.unwrap_or_default().split(';').filter(|it| !it.contains("not changed by this rollout"));
    let mut words = reasons.flat_map(|reason| reason.split(|letter: char| !letter.is_alphanumeric()));
    words.any(|word| word == cluster.name(index) || word == "more")
}

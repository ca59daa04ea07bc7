//! Deletions go from the top down, and under `AfterAllWaves` only once everything else has passed.

use super::ledger::{Ledger, Verdict, above, heard_at, require};
use super::order::has_passed;
use crate::engine::simulation::clock::START;
use crate::engine::simulation::cluster::Cluster;
use crate::engine::simulation::git::Seq;

/// Its owner may have acted on any state that lacks it, so only the first is certain.
fn first_removal(cluster: &Cluster, index: usize) -> Option<Seq> {
    let wanted = cluster.git.first_from(0, index, |it| it.exists)?;
    cluster.git.first_from(wanted, index, |it| !it.exists)
}

/// One that is leaving holds no slot, does not soak and is not returned.
pub fn may_be_leaving(cluster: &Cluster, index: usize) -> bool {
    cluster.gate.deletes_in_order() && first_removal(cluster, index).is_some()
}

pub fn check(cluster: &Cluster, ledger: &Ledger, index: usize) -> Verdict {
    let (name, git, gate) = (cluster.name(index), &cluster.git, &cluster.gate);
    require!(gate.deletes_in_order(), "deletion: {name} is confirmed by a gate that deletes in no order");
    require!(!gate.suspended[index], "deletion: {name} goes although it is suspended");
    let is_approved = ledger.entries[index].is_deletion_approved;
    require!(is_approved || !gate.pacing_of(index).needs_approval, "approval: {name} was deleted");

    let Some(removal) = first_removal(cluster, index) else { return Ok(()) };
    for upper in above(cluster, index).filter(|upper| cluster.stored[*upper].is_some()) {
        let may_stay = git.first_from(removal, upper, |it| it.exists).is_some();
        // A parent's sync of an older commit can create it a moment before the controller hears of that.
        let mut seen = ledger.entries[upper].seen.iter();
        let first_seen = seen.find(|(_, at)| *at > START || !cluster.scenario.objects[upper].is_late);
        let is_new = first_seen.is_none_or(|(_, at)| heard_at(cluster, *at) > cluster.now)
            && cluster.workloads[upper].content.is_none();
        require!(may_stay || is_new, "deletion: {name} goes before {}, which left Git no later", cluster.name(upper));
    }
    for other in cluster.scenario.workloads().filter(|other| gate.prunes_last() && *other != index) {
        let has_passed = has_passed(cluster, ledger, other, removal);
        require!(has_passed, "deletion: {name} goes before {} has commit {removal}", cluster.name(other));
    }
    Ok(())
}

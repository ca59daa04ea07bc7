//! Whom `maxFailures` lets a wave do without.

use super::ledger::{Ledger, heard_at};
use crate::engine::simulation::cluster::Cluster;
use crate::engine::simulation::edges::has;

/// When a member runs out of time depends on when its turn came, so in a wave with a timeout any may have.
pub fn may_have_failed(cluster: &Cluster, ledger: &Ledger, index: usize) -> bool {
    let (pacing, gate) = (cluster.gate.pacing_of(index), &cluster.gate);
    let is_failing = |it: usize| {
        ledger.entries[it].failing_at.is_some_and(|at| heard_at(cluster, at) >= cluster.now)
            || ledger.entries[it].is_failing
    };
    // Within a cluster that is out of reach the waves keep their order. An edit of the gate can make two share one.
    let cluster_of = |it: usize| (cluster.scenario.objects[it].cluster, cluster.scenario.objects[it].wave);
    let is_lost_below = |it: usize| {
        cluster.workloads[it].cut_off_until > 0 && cluster_of(it) == cluster_of(index) && gate.edges.is_below(it, index)
    };
    let waits_for =
        |it: &usize| has(gate.edges.chained[index], *it) && gate.waves[*it] == gate.waves[index] || is_lost_below(*it);
    let has_failed = || is_failing(index) || cluster.scenario.workloads().filter(waits_for).any(is_failing);
    pacing.max_failures > 0 && cluster.scenario.objects[index].is_member && (ledger.has_had_timeouts || has_failed())
}

/// Whether `upper` may go on without `lower`, if there are not too many such.
pub fn is_excused(cluster: &Cluster, ledger: &Ledger, lower: usize, upper: usize) -> bool {
    may_have_failed(cluster, ledger, lower) && !has(cluster.gate.edges.chained[upper], lower)
}

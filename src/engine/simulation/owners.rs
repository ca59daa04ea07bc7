//! What a parent or an ApplicationSet does to its children.

use super::clock::Millis;
use super::cluster::Cluster;
use super::git::{Seq, Source};
use super::objects::Depth;
use super::story::say;

pub fn children_at(cluster: &Cluster, owner: usize, revision: Seq) -> Vec<usize> {
    cluster.scenario.children(owner).filter(|child| cluster.git.file(revision, *child).exists).collect()
}

/// The children that exist, although this revision lacks them.
pub fn leftovers_at(cluster: &Cluster, owner: usize, revision: Seq) -> Vec<usize> {
    let is_left = |child: &usize| cluster.stored[*child].is_some() && !cluster.git.file(revision, *child).exists;
    cluster.scenario.children(owner).filter(is_left).collect()
}

fn child_spec(cluster: &Cluster, owner: Source, child: usize) -> Seq {
    cluster.git.file(owner.revision, child).spec.max(owner.spec)
}

pub fn is_delivered(cluster: &Cluster, owner: Source, child: usize) -> bool {
    cluster.stored[child].as_ref().is_some_and(|stored| stored.spec == child_spec(cluster, owner, child))
}

pub fn deliver(cluster: &mut Cluster, owner: Source, child: usize) {
    if !is_delivered(cluster, owner, child) {
        let spec = child_spec(cluster, owner, child);
        say!(cluster, "{} gets spec {spec}", cluster.name(child));
        cluster.write(child, |stored| stored.spec = spec);
        cluster.queue_comparison(child, Depth::Cached);
    }
}

pub fn prune(cluster: &mut Cluster, owner: usize, revision: Seq) {
    for child in leftovers_at(cluster, owner, revision) {
        if cluster.stored[child].as_ref().is_some_and(|stored| stored.gone_at.is_none()) {
            delete(cluster, child);
        }
    }
}

/// One that is held never goes by itself.
pub fn delete(cluster: &mut Cluster, index: usize) {
    say!(cluster, "{} is deleted", cluster.name(index));
    let is_held = cluster.gate.deletes_in_order() && cluster.scenario.objects[index].is_member;
    let (now, gone_at) = (cluster.now, if is_held { Millis::MAX } else { cluster.soon() });
    cluster.write(index, |stored| (stored.deleted_at, stored.gone_at) = (now, Some(gone_at)));
}

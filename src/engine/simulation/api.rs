//! Argo CD's API, which answers late, and while faults last sometimes not at all.

use super::clock::{Millis, SECOND};
use super::cluster::Cluster;
use super::git::Seq;
use super::scenario::Role;
use super::snapshots::source_of;
use super::story::say;
use crate::model::{RenderAnswer, RenderQuestion};

pub struct Call {
    pub question: RenderQuestion,
    pub answer: RenderAnswer,
    pub ends_at: Millis,
}

pub fn call(cluster: &mut Cluster, question: RenderQuestion) -> Call {
    let index = cluster.snapshots.index_of(&question.app.to_string()).unwrap();
    let (earlier, present) = (question.earlier.parse().ok(), source_of(&question.target).revision);
    let rendered = earlier.and_then(|earlier| render(cluster, index, earlier)).zip(render(cluster, index, present));
    let answer = match rendered.filter(|_| !cluster.is_api_down && !cluster.chance(cluster.odds.failed_write)) {
        None => RenderAnswer::Failed("it cannot be reached".into()),
        Some((earlier, present)) if earlier == present => RenderAnswer::Same,
        Some(_) => RenderAnswer::Different,
    };
    say!(
        cluster,
        "    the API is asked about {} at {} and {present}: {answer:?}",
        cluster.name(index),
        question.earlier
    );
    cluster.api_calls += 1;
    let delay = if cluster.chance(cluster.odds.slowness / 4) { 12 * SECOND } else { cluster.api_delay };
    Call { question, answer, ends_at: cluster.soon() + delay }
}

fn render(cluster: &Cluster, index: usize, commit: Seq) -> Option<Vec<(Seq, bool)>> {
    let (objects, file) = (&cluster.scenario.objects, cluster.git.file(commit, index));
    let children = (0..objects.len()).filter(|child| objects[*child].owner == Some(index));
    let children = children.map(|child| cluster.git.file(commit, child)).map(|file| (file.spec, file.exists));
    let own = [(file.version, file.hook_fails), (0, file.removed_extra.is_some())];
    file.renders.then(|| if objects[index].role == Role::Workload { own.into() } else { children.collect() })
}

//! Random changes to Git, and who hears of them.

use fastrand::Rng;

use super::clock::SECOND;
use super::cluster::Cluster;
use super::features::{Feature, Features};
use super::git::{File, Seq};
use super::scenario::Role;
use super::story::say;

fn random_repo(cluster: &mut Cluster) -> usize {
    cluster.scenario.objects[cluster.rng.usize(..cluster.stored.len())].repo
}

pub fn commit(cluster: &mut Cluster) {
    let (repo, mut rng) = (random_repo(cluster), cluster.rng.fork());
    let (objects, features) = (cluster.scenario.objects.clone(), cluster.scenario.features);
    let (breadth, spec_breadth) = ([0, 10, 40, 100, 100][rng.usize(..5)], [0, 0, 30, 100][rng.usize(..4)]);
    let may_break = features.has(Feature::BrokenCommits) || features.has(Feature::Rollback);
    let breakage = if may_break { [0, 10, 30, 30][rng.usize(..4)] } else { 0 };
    cluster.commit(repo, |files, seq| {
        for (object, file) in objects.iter().zip(files) {
            if object.owner.is_some_and(|owner| objects[owner].repo == repo) {
                let is_born = !file.exists && rng.bool();
                let moves = rng.u8(..100) < if object.is_pinned { breadth } else { spec_breadth };
                if is_born || file.exists && moves {
                    (file.spec, file.exists) = (seq, true);
                }
            }
            if object.repo != repo || object.role == Role::Set {
                continue;
            }
            if breadth > 0 && rng.u8(..3) > 0 {
                file.mend(seq);
            }
            if object.role != Role::Workload {
                file.renders &= rng.u8(..100) >= breakage / 4;
                continue;
            }
            if rng.u8(..100) < breadth {
                change(&mut rng, features, breakage, file, seq);
            }
            if file.removed_extra.is_none() && rng.u8(..12) == 0 {
                file.removed_extra = Some(seq);
            }
        }
    });
    announce(cluster, repo);
}

fn change(rng: &mut Rng, features: Features, breakage: u8, file: &mut File, seq: Seq) {
    (file.version, file.ready_after) = (seq, Some([0, 500, 3000, 25_000][rng.usize(..4)]));
    file.flaps = features.has(Feature::Flapping) && rng.u8(..6) == 0;
    file.has_errors = features.has(Feature::Checks) && rng.u8(..8) == 0;
    match (rng.u8(..100) < breakage).then(|| rng.u8(..4)) {
        Some(0) => file.renders = false,
        Some(1) => file.hook_fails = true,
        Some(_) => file.ready_after = None,
        None => {}
    }
}

pub fn go_back(cluster: &mut Cluster, by_force: bool) {
    let (repo, latest) = (random_repo(cluster), cluster.git.latest());
    if latest > 0 {
        let to = if cluster.rng.u8(..3) > 0 { latest - 1 } else { cluster.rng.usize(..latest) };
        cluster.git.go_back(&cluster.scenario, repo, to, by_force);
        let (head, state) = (cluster.git.head(repo), latest + 1);
        say!(cluster, "state {state}: repository {repo} goes back to {to}, at head {head}{}", cluster.last_changes());
        announce(cluster, repo);
    }
}

/// Adds or deletes an Application, and changes or empties one other, so that nothing else holds that one back.
pub fn add_or_delete(cluster: &mut Cluster) {
    let (scenario, git) = (&cluster.scenario, &cluster.git);
    let can_turn = |it: &usize| scenario.objects[*it].is_temporary || !git.file(git.latest(), *it).exists;
    let Some(index) = cluster.rng.choice(scenario.workloads().filter(can_turn).collect::<Vec<_>>()) else { return };
    let repo = scenario.owners_repo(index).unwrap();
    let others: Vec<usize> = scenario.workloads().filter(|other| scenario.objects[*other].repo == repo).collect();
    let (other, moves) = (cluster.rng.choice(others), cluster.rng.bool());
    // Under an order of deletion several go at once, through whichever owners.
    let takes_company =
        cluster.gate.deletes_in_order() && git.file(git.latest(), index).exists && cluster.rng.u8(..4) > 0;
    let goes_too =
        |it: &usize| takes_company && scenario.objects[*it].is_temporary && scenario.owners_repo(*it) == Some(repo);
    let company: Vec<usize> = scenario.workloads().filter(goes_too).collect();
    company.iter().for_each(|it| cluster.workloads[*it].lingers = cluster.rng.u64(..20 * SECOND));
    cluster.commit(repo, |files, seq| {
        (files[index].spec, files[index].exists) = (seq, !files[index].exists);
        company.into_iter().for_each(|it| files[it].exists = false);
        match other.map(|other| &mut files[other]) {
            Some(file) if moves => _ = file.removed_extra.get_or_insert(seq),
            Some(file) => (file.version, file.has_errors) = (seq, false),
            None => {}
        }
    });
    pause_parents(cluster);
    other.into_iter().for_each(|other| cluster.notify(other));
}

fn pause_parents(cluster: &mut Cluster) {
    let length = cluster.rng.u64(..20 * SECOND);
    cluster.pause_parents(length);
}

/// Nobody hears of it, or the lowest wave alone, or the top wave alone, or some, or all.
fn announce(cluster: &mut Cluster, repo: usize) {
    if cluster.rng.u8(..4) == 0 {
        pause_parents(cluster);
    }
    let waves = cluster.gate.waves.iter().flatten().copied();
    let (lowest, top, mode) = (waves.clone().min(), waves.max(), cluster.rng.usize(..5));
    for index in 0..cluster.stored.len() {
        let (object, wave) = (cluster.scenario.objects[index], cluster.gate.waves[index]);
        let hears = [false, wave == lowest, wave == top, cluster.rng.bool(), true][mode];
        if hears && object.repo == repo && !object.is_pinned {
            cluster.notify(index);
        }
    }
}

/// Mends every file but that of `spared`. With `anyway`, every Application gets a new target, even if all is sound.
pub fn mend(cluster: &mut Cluster, anyway: bool, spared: Option<usize>) {
    let (all, has_api) = (0..cluster.stored.len(), cluster.has_api);
    for repo in 0..2 {
        let is_held = |it: &usize| cluster.scenario.objects[*it].repo == repo && Some(*it) != spared;
        let held: Vec<usize> = all.clone().filter(is_held).collect();
        if anyway || held.iter().any(|index| !cluster.git.file(cluster.git.latest(), *index).is_sound()) {
            cluster.commit(repo, |files, seq| {
                for index in held {
                    // Slow members in a row outlast their wave's timeout, and would be rolled back every time.
                    // With the API, only a commit that changes something ends a hold.
                    files[index].ready_after.take_if(|wait| anyway && (*wait > 3 * SECOND || has_api));
                    files[index].mend(seq);
                }
            });
        }
    }
    for repo in 0..2 {
        let needs_new_pin = |it: &usize| {
            let pinned = cluster.git.file(cluster.git.wanted(cluster.git.latest(), *it).source.revision, *it);
            let is_here = cluster.scenario.objects[*it].is_pinned && cluster.scenario.owners_repo(*it) == Some(repo);
            is_here && (anyway || !pinned.is_sound())
        };
        let pinned: Vec<usize> = all.clone().filter(needs_new_pin).collect();
        if !pinned.is_empty() {
            cluster.commit(repo, |files, seq| pinned.into_iter().for_each(|index| files[index].spec = seq));
        }
    }
}

//! Argo CD's comparisons, and the ApplicationSet controller's passes. Each reads first and writes a moment later.

use super::objects::{Source, Status};
use super::scenario::Role;
use super::world::{Millis, SECOND, World};
use crate::model::{ChildState, Health};

/// How far a comparison looks for the revision.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Depth {
    /// The one in its status, after a change of the live state.
    Recent,
    Cached,
    Fresh,
}

#[derive(Clone, Default)]
pub struct Comparer {
    queued: Option<(Depth, Millis)>,
    /// What it has read, whether a refresh was asked for then, and when it will write.
    running: Option<(Status, bool, Millis)>,
    next_poll: Millis,
    /// The health that was last reported to it.
    was_ready: bool,
    has_lied: bool,
    /// Its cache has buried the last write, so it does nothing before the next write, poll or change of health.
    pub is_blind: bool,
}

impl World {
    /// What a webhook does.
    pub fn notify(&mut self, index: usize) {
        if self.stored[index].as_ref().is_some_and(|stored| !stored.refresh_asked) {
            self.write(index, |stored| stored.refresh_asked = true);
            self.queue_comparison(index, Depth::Recent);
        }
    }

    /// Only a request that finds it idle can be buried for long.
    pub fn overlook(&mut self, index: usize) {
        let sync = self.stored[index].as_ref().and_then(|stored| stored.sync.as_ref());
        let is_syncing = sync.is_some_and(|sync| sync.started_at.is_some() && sync.finished_at.is_none());
        if !is_syncing && self.comparers[index].running.is_none() {
            self.say(format!("{} overlooks that", self.scenario.name(index)));
            self.comparers[index].is_blind = true;
        }
    }

    pub fn queue_comparison(&mut self, index: usize, depth: Depth) {
        let start = self.soon();
        let queued = self.comparers[index].queued.get_or_insert((depth, start));
        if depth > queued.0 {
            queued.0 = depth;
        }
    }

    pub fn next_for(&self, index: usize) -> Option<Millis> {
        let (stored, comparer, workload) =
            (self.stored[index].as_ref()?, &self.comparers[index], &self.workloads[index]);
        let comparing = comparer.running.as_ref().map(|running| running.2).or(comparer.queued.map(|queued| queued.1));
        let turns = [workload.ready_at, workload.dip.map(|(_, end)| end)].map(|at| at.filter(|at| *at > self.now));
        let syncing = stored.sync.as_ref().and_then(|sync| sync.next_at);
        let [comparing, syncing] = [comparing, syncing].map(|at| at.filter(|_| !comparer.is_blind));
        [comparing, syncing, Some(comparer.next_poll)].into_iter().chain(turns).flatten().min()
    }

    pub fn run_argo(&mut self, index: usize) {
        let (comparer, is_ready) = (&mut self.comparers[index], self.workloads[index].is_ready(self.now));
        comparer.is_blind &= comparer.next_poll > self.now && comparer.was_ready == is_ready;
        if self.stored[index].is_none() || comparer.is_blind {
            return;
        }
        if std::mem::replace(&mut comparer.was_ready, is_ready) != is_ready {
            self.queue_comparison(index, Depth::Recent);
        }
        if self.comparers[index].next_poll <= self.now {
            self.comparers[index].next_poll = self.now + self.rng.u64(30 * SECOND..180 * SECOND);
            let depth = if self.rng.bool() { Depth::Fresh } else { Depth::Cached };
            self.queue_comparison(index, depth);
        }
        let now = self.now;
        if let Some((status, was_asked, _)) = self.comparers[index].running.take_if(|running| running.2 <= now) {
            self.finish_comparison(index, status, was_asked);
        }
        if self.comparers[index].running.is_none()
            && let Some((depth, _)) = self.comparers[index].queued.take_if(|queued| queued.1 <= now)
        {
            let was_asked = self.stored[index].as_ref().is_some_and(|stored| stored.refresh_asked);
            let status = self.compare(index, if was_asked { Depth::Fresh } else { depth });
            self.comparers[index].running = Some((status, was_asked, self.soon()));
        }
        self.run_sync(index);
    }

    pub fn compare_at_once(&mut self, index: usize) {
        self.comparers[index].next_poll = self.now + self.rng.u64(30 * SECOND..180 * SECOND);
        let status = Status { health_since: 0, ..self.compare(index, Depth::Fresh) };
        self.write(index, |stored| stored.status = Some(status));
    }

    fn compare(&mut self, index: usize, depth: Depth) -> Status {
        let (object, stored) = (&self.scenario.objects[index], self.stored[index].as_ref().unwrap());
        let before = stored.status.as_ref().filter(|status| status.source.spec == stored.spec);
        let is_set = object.role == Role::Set;
        if depth == Depth::Fresh || before.is_none() && !is_set {
            self.cached_heads[object.repo] = self.git.heads[object.repo];
        }
        let recent = before.filter(|before| depth == Depth::Recent && !before.has_error && !is_set);
        let revision = recent.map_or(self.cached_heads[object.repo], |recent| recent.source.revision);
        let source = Source { spec: stored.spec, revision };

        let (file, workload) = (self.git.file(revision, index), &self.workloads[index]);
        let listing = |child: usize| match self.stored[child].as_ref().map(|child| child.spec) {
            _ if !file.renders => (child, ChildState::Unknown),
            spec if is_set || spec == Some(self.child_spec(source, child)) => (child, ChildState::Applied),
            _ => (child, ChildState::Unapplied),
        };
        let children: Vec<_> = self.children_at(index, revision).into_iter().map(listing).collect();
        let health = match object.role {
            Role::Workload if workload.state.is_none() => Health::Missing,
            Role::Workload if !workload.is_ready(self.now) => Health::Progressing,
            Role::Parent { lua: true } if children.iter().any(|(child, _)| self.is_progressing(*child)) => {
                Health::Progressing
            }
            _ => Health::Healthy,
        };
        Status {
            source,
            has_error: !file.renders,
            differs: match object.role {
                Role::Workload => workload.has_drifted || workload.state != Some((file.version, source.spec)),
                _ => children.iter().any(|(_, state)| *state != ChildState::Applied),
            },
            has_leftover: object.role == Role::Workload && workload.has_extra && file.removed_extra.is_some(),
            health,
            health_since: stored
                .status
                .as_ref()
                .filter(|it| it.health == health)
                .map_or(self.now, |it| it.health_since),
            children,
            compared_at: recent.map_or(self.now, |recent| recent.compared_at),
        }
    }

    fn is_progressing(&self, index: usize) -> bool {
        self.stored[index].iter().flat_map(|stored| &stored.status).any(|status| status.health == Health::Progressing)
    }

    pub fn children_at(&self, owner: usize, revision: usize) -> Vec<usize> {
        self.scenario.children(owner).filter(|child| self.git.file(revision, *child).exists).collect()
    }

    pub fn child_spec(&self, owner: Source, child: usize) -> usize {
        self.git.file(owner.revision, child).spec.max(owner.spec)
    }

    pub fn deliver(&mut self, owner: Source, child: usize) {
        let spec = self.child_spec(owner, child);
        if self.stored[child].as_ref().is_none_or(|stored| stored.spec != spec) {
            self.say(format!("{} gets spec {spec}", self.scenario.name(child)));
            self.write(child, |stored| stored.spec = spec);
            self.queue_comparison(child, Depth::Cached);
        }
    }

    fn finish_comparison(&mut self, index: usize, status: Status, was_asked: bool) {
        let is_set = self.scenario.objects[index].role == Role::Set;
        if is_set {
            let mut children = self.children_at(index, status.source.revision);
            self.rng.shuffle(&mut children);
            children.into_iter().for_each(|child| self.deliver(status.source, child));
        }
        let stored = self.stored[index].as_ref().unwrap();
        // A set's pass also removes a request that came after it had read, but in this model never two in a row.
        let answers = stored.refresh_asked && (was_asked || is_set && !self.comparers[index].has_lied);
        if answers {
            self.comparers[index].has_lied = !was_asked;
        }
        if answers || stored.status.as_ref() != Some(&status) {
            if stored.status.as_ref().is_none_or(|before| before.source != status.source) {
                self.say(format!("{} sees {:?}", self.scenario.name(index), status.source));
            }
            self.write(index, |stored| {
                stored.status = Some(status);
                stored.refresh_asked &= !answers;
            });
            if let Some(owner) = self.scenario.objects[index].owner.filter(|_| self.rng.bool() || !is_set) {
                self.queue_comparison(owner, Depth::Recent);
            }
        }
        if self.stored[index].as_ref().is_some_and(|stored| stored.refresh_asked) {
            self.queue_comparison(index, Depth::Recent);
        }
        self.auto_sync(index);
    }
}

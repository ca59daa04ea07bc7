//! Everything but the controller and the judge: Git, the API server, Argo CD's memory and the workloads.

use fastrand::Rng;

use super::audience::Audience;
use super::clock::{Millis, START};
use super::edges::has;
use super::features::Feature;
use super::gate::Gate;
use super::git::{Content, File, Git, Seq, Source};
use super::objects::{Comparer, Depth, Job, Stored, Sync, Workload};
use super::scenario::Scenario;
use super::snapshots::Snapshots;
use super::story::{Story, say};
use super::watches::{Event, Watches};
use crate::api::{READY, WaveGateStatus};
use crate::model::{Action, Answer, OperationState, Origin, Project, Projects, Purpose, Required, Window};

/// How often, out of a hundred, things go wrong.
#[derive(Clone, Copy, Default)]
pub struct Odds {
    pub failed_write: u8,
    pub failed_status: u8,
    pub late_status: u8,
    pub failed_sync: u8,
    pub slowness: u8,
    pub crash: u8,
    pub overlooked: u8,
    pub lost_comparison: u8,
}

/// What Argo CD did to one object, for the judge.
pub enum News {
    /// Its status shows another source.
    Saw(Source),
    Applied {
        sync: Sync,
        before: Option<Content>,
    },
    Deleted,
}

/// A status write that is still on its way, although its writer has given up on it.
pub struct LateWrite {
    pub lands_at: Millis,
    pub status: WaveGateStatus,
    pub uid: u64,
    pub version: u64,
    /// How many status writes had landed when it was sent.
    pub follows: usize,
}

pub struct Cluster {
    pub scenario: Scenario,
    pub rng: Rng,
    pub odds: Odds,
    /// How long the controller rests after a step that leaves nothing due, as it does for a large gate.
    pub rest: Millis,
    pub now: Millis,
    pub story: Story,
    pub git: Git,
    /// The repo server's cache of each repository's head.
    pub cached_heads: [Seq; 2],
    /// None for an object that does not exist.
    pub stored: Vec<Option<Stored>>,
    last_version: u64,
    pub snapshots: Snapshots,
    pub watches: Watches,
    pub comparers: Vec<Comparer>,
    pub workloads: Vec<Workload>,
    pub news: Vec<(usize, News)>,
    /// No parent's sync applies a child before this.
    pub parents_pause_until: Millis,
    /// Something has happened after which Argo CD, too, would wait for the next commit.
    pub needs_new_commit: bool,

    pub gate: Gate,
    pub late_write: Option<LateWrite>,
    pub projects: Projects,
    pub requirement_is_met: bool,
    /// The API server refuses our operations on this object.
    pub refuses: Option<usize>,
    /// And there our refreshes too.
    pub refuses_refreshes: bool,
    pub refuses_records: bool,
    pub has_api: bool,
    pub is_api_down: bool,
    pub api_delay: Millis,
    pub api_calls: usize,
    pub jobs: Vec<Job>,
    /// What every probe is told, and what is found of a required object, in place of the truth.
    pub answer: Option<Answer>,
    pub required: Option<Required>,
    /// The controller was last down, or unable to write, until this.
    pub hindered_until: Millis,
    /// Every action that took effect, where a story is kept.
    pub done: Vec<Action>,
    pub audience: Audience,
    pub status_writes: usize,
    pub record_writes: usize,
}

impl Cluster {
    pub fn new(scenario: Scenario, rng: Rng, keeps_story: bool) -> Self {
        let (count, git) = (scenario.objects.len(), Git::new(&scenario));
        let (mut stored, mut workloads) = (vec![None; count], vec![Workload::default(); count]);
        for index in (0..count).filter(|index| git.file(0, *index).exists) {
            let stored: &mut Stored = stored[index].get_or_insert_default();
            if scenario.is_installed {
                let content = Some(Content::default());
                workloads[index] = Workload { content, ready_at: Some(0), has_extra: true, ..Workload::default() };
                stored.add_to_history(Source::default(), 0, scenario.history_limit);
            }
        }
        Self {
            rng,
            odds: Odds::default(),
            rest: 0,
            now: START,
            story: Story { is_kept: keeps_story, lines: Vec::new() },
            git,
            cached_heads: [0; 2],
            stored,
            last_version: 0,
            snapshots: Snapshots::new(&scenario),
            watches: Watches::default(),
            comparers: vec![Comparer::default(); count],
            workloads,
            news: Vec::new(),
            parents_pause_until: 0,
            needs_new_commit: false,
            gate: Gate::new(&scenario),
            late_write: None,
            projects: projects(&scenario),
            requirement_is_met: true,
            refuses: None,
            refuses_refreshes: false,
            refuses_records: false,
            has_api: scenario.features.has(Feature::ArgoCdApi),
            is_api_down: false,
            api_delay: 0,
            api_calls: 0,
            jobs: Vec::new(),
            answer: None,
            required: None,
            hindered_until: 0,
            done: Vec::new(),
            audience: Audience::default(),
            status_writes: 0,
            record_writes: 0,
            scenario,
        }
    }

    pub fn name(&self, index: usize) -> &str {
        &self.snapshots.key(index).name
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        percent > 0 && self.rng.u8(..100) < percent
    }

    /// When something that usually takes a moment will be done.
    pub fn soon(&mut self) -> Millis {
        let longest = if self.chance(self.odds.slowness) { 3000 } else { 150 };
        self.now + self.rng.u64(1..=longest)
    }

    /// Changes an object in the API server, or creates it.
    pub fn write(&mut self, index: usize, change: impl FnOnce(&mut Stored)) {
        self.last_version += 1;
        self.comparers[index].is_blind = false;
        let stored = self.stored[index].get_or_insert_with(|| Stored { uid: self.last_version, ..Stored::default() });
        change(stored);
        stored.version = self.last_version;
        let arrival = self.soon();
        self.show(index, arrival);
    }

    pub fn remove(&mut self, index: usize) {
        say!(self, "{} is gone", self.name(index));
        (self.stored[index], self.workloads[index], self.comparers[index]) = Default::default();
        self.news.push((index, News::Deleted));
        let arrival = self.soon();
        self.show(index, arrival);
    }

    fn show(&mut self, index: usize, arrival: Millis) {
        if self.watches.are_open {
            let (key, object) = (self.snapshots.key(index), &self.scenario.objects[index]);
            let event = match &self.stored[index] {
                Some(stored) => Event::Changed(Box::new(self.snapshots.of(index, object, stored))),
                None => Event::Gone(key.clone()),
            };
            self.watches.send(key.kind, event, arrival);
        }
    }

    /// The events that were on their way are lost.
    pub fn relist(&mut self) {
        self.watches.lose_events();
        self.watches.stalled_until = self.watches.stalled_until.min(self.now);
        (0..self.stored.len()).for_each(|index| self.show(index, 0));
    }

    pub fn queue_comparison(&mut self, index: usize, depth: Depth) {
        let start = self.soon();
        let queued = self.comparers[index].queued.get_or_insert((depth, start));
        if depth > queued.0 {
            queued.0 = depth;
        }
    }

    /// What a webhook does.
    pub fn notify(&mut self, index: usize) {
        if self.stored[index].as_ref().is_some_and(|stored| !stored.refresh_asked) {
            self.write(index, |stored| stored.refresh_asked = true);
            self.queue_comparison(index, Depth::Recent);
        }
    }

    pub fn start(&mut self, index: usize, sync: Sync) {
        let next_at = Some(self.soon());
        self.write(index, |stored| stored.sync = Some(Sync { next_at, ..sync }));
    }

    pub fn set_operation(&mut self, index: usize, origin: Origin, purpose: Purpose, source: Source, prunes: bool) {
        self.start(index, Sync::new(origin, purpose, source, prunes));
    }

    pub fn terminate(&mut self, index: usize) {
        let soon = self.soon();
        self.write(index, |stored| {
            let sync = stored.sync.as_mut().unwrap();
            (sync.state, sync.next_at) =
                (OperationState::Terminating, sync.next_at.map(|at| at.min(soon)).or(Some(soon)));
        });
    }

    pub fn sync_of(&self, index: usize) -> Option<&Sync> {
        self.stored[index].as_ref()?.sync.as_ref()
    }

    pub fn commit(&mut self, repo: usize, change: impl FnOnce(&mut [File], Seq)) {
        self.git.commit(&self.scenario, repo, change);
        say!(self, "commit {} to repository {repo}{}", self.git.latest(), self.last_changes());
    }

    pub fn last_changes(&self) -> String {
        let file = |back: usize, index: usize| self.git.file(self.git.latest() - back, index);
        let changed = (0..self.stored.len()).filter(|index| file(0, *index) != file(1, *index));
        changed.map(|index| format!("\n           {} {:?}", self.name(index), file(0, index))).collect()
    }

    /// Gives these a new, sound version, and tells everything of the commit.
    pub fn push(&mut self, changed: &[usize]) {
        self.push_with(changed, |_, _| {});
    }

    pub fn push_with(&mut self, changed: &[usize], flaw: impl FnOnce(&mut [File], Seq)) {
        self.commit(0, |files, seq| {
            for index in changed {
                files[*index].ready_after = None;
                files[*index].mend(seq);
            }
            flaw(files, seq);
        });
        (0..self.stored.len()).for_each(|index| self.notify(index));
    }

    pub fn dip(&mut self, index: usize, length: Millis) {
        say!(self, "{} dips for {length} ms", self.name(index));
        self.workloads[index].dip = Some((self.now, self.now + length));
        self.queue_comparison(index, Depth::Recent);
    }

    pub fn cut_off(&mut self, index: usize, length: Millis, is_cached: bool) {
        say!(self, "{}'s cluster is out of reach for {length} ms", self.name(index));
        (self.workloads[index].cut_off_until, self.workloads[index].is_cached) = (self.now + length, is_cached);
        self.queue_comparison(index, Depth::Recent);
    }

    /// As for a hook, or for the two seconds that Argo CD rests between sync-waves.
    pub fn pause_parents(&mut self, length: Millis) {
        say!(self, "the parents' syncs pause for {length} ms");
        self.parents_pause_until = self.now + length;
    }

    pub fn drift(&mut self, index: usize) {
        say!(self, "{} drifts", self.name(index));
        self.workloads[index].has_drifted = true;
        self.queue_comparison(index, Depth::Recent);
    }

    pub fn wipe(&mut self, index: usize) {
        say!(self, "{} loses all of its resources", self.name(index));
        self.workloads[index].content = None;
        self.queue_comparison(index, Depth::Recent);
    }

    /// Its operation stays in its present state for this long, as during a migration.
    pub fn prolong(&mut self, index: usize, length: Millis) {
        self.stored[index].as_mut().unwrap().sync.as_mut().unwrap().next_at = Some(self.now + length);
    }

    /// From now on, Argo CD looks at Git only when it is asked to.
    pub fn stop_polls(&mut self) {
        self.comparers.iter_mut().for_each(|comparer| comparer.next_poll = Millis::MAX);
    }

    /// What the wave's checks are about for certain. An Application that has gone has taken its edges along.
    pub fn checked_by(&self, wave: usize) -> impl Iterator<Item = usize> {
        let below =
            |it: usize| if self.scenario.objects[it].comes_or_goes() { 0 } else { self.gate.edges.surely_below[it] };
        let set = self.gate.at_or_below(wave, below);
        self.scenario.workloads().filter(move |it| has(set, *it))
    }

    pub fn has_errors(&self, index: usize) -> bool {
        self.workloads[index].content.is_some_and(|content| self.git.file(content.version, index).has_errors)
    }

    /// Whether it is well on what Git now wants, leftovers aside.
    pub fn runs_head(&self, index: usize) -> bool {
        let (wanted, workload) = (self.git.wanted(self.git.latest(), index), &self.workloads[index]);
        !wanted.exists
            || workload.content == Some(wanted.content)
                && workload.is_ready(self.now)
                && !(workload.is_unfinished || workload.has_drifted)
    }

    pub fn is_all_deployed(&self) -> bool {
        self.scenario.workloads().all(|index| {
            let wanted = self.git.wanted(self.git.latest(), index);
            let has_extra = wanted.exists && self.git.file(wanted.source.revision, index).removed_extra.is_none();
            self.runs_head(index) && self.workloads[index].has_extra == has_extra
        })
    }

    pub fn is_at_head(&self) -> bool {
        self.is_all_deployed() && self.gate.status().is_some_and(|status| status.is(READY))
    }
}

fn projects(scenario: &Scenario) -> Projects {
    let window = || {
        let (schedule, duration) = ("*/2 * * * *".to_owned(), "20s".to_owned());
        // A `*` would be compiled at each step, and take most of such a history's time.
        let applications = (0..scenario.objects.len()).map(|index| scenario.name(index)).collect();
        Window { schedule, duration, applications, ..Window::default() }
    };
    let project = Project { windows: scenario.has_window.then(window).into_iter().collect(), ..Project::default() };
    Projects { by_name: [("default".to_owned(), project)].into(), global: Vec::new() }
}

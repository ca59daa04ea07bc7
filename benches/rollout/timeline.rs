//! What the stand-in's watch showed of one commit, and the figures that follow from it.

use crate::audit::Request;
use crate::clock::{earliest, latest};
use crate::fleet::Member;

#[derive(Clone, Copy)]
pub struct Mark {
    pub at: f64,
    /// One etcd is behind the lab, so resourceVersions order all writes.
    pub version: u64,
}

/// What became of one Application.
#[derive(Clone, Default)]
pub struct Trace {
    name: String,
    group: usize,
    pub wave: usize,
    dependencies: Vec<usize>,
    pub is_changed: bool,
    /// When it first showed the commit, had an operation, and was Synced and Healthy at the commit.
    pub heard: Option<Mark>,
    pub started: Option<Mark>,
    pub healthy: Option<Mark>,
    pub operations: usize,
    /// Those that the contender asked for.
    pub refreshes: usize,
    /// Those asked for while it showed the commit, or had one pending.
    pub needless_refreshes: usize,
}

impl Trace {
    pub fn new(member: &Member, is_changed: bool) -> Self {
        let Member { name, group, wave, dependencies, .. } = member.clone();
        Self { name, group, wave, dependencies, is_changed, ..Self::default() }
    }

    /// The version after which what comes after it may start, if the commit changed it.
    fn barrier(&self) -> u64 {
        if self.is_changed { self.healthy.map_or(u64::MAX, |mark| mark.version) } else { 0 }
    }
}

/// Seconds from a wave's last Healthy to the next wave's operations.
pub struct Handover {
    pub first: f64,
    pub last: f64,
    from: f64,
    first_name: String,
}

impl Handover {
    /// As `first`, but only until the API server received the request.
    pub fn until_sent(&self, requests: &[Request]) -> Option<f64> {
        let writes = requests.iter().filter(|it| it.object_ref.name == self.first_name && it.is_write());
        let sent = writes.filter(|it| it.succeeded()).map(|it| it.received() - self.from);
        latest(sent.filter(|sent| *sent <= self.first))
    }
}

pub struct Timeline {
    pub committed_at: f64,
    /// Group by group, each from its lowest wave up.
    pub traces: Vec<Trace>,
}

fn times(wave: &[Trace], mark: fn(&Trace) -> Option<Mark>) -> impl Iterator<Item = f64> {
    wave.iter().filter(|trace| trace.is_changed).filter_map(mark).map(|mark| mark.at)
}

fn handover(lower: &[Trace], upper: &[Trace]) -> Option<Handover> {
    let healthy = latest(times(lower, |it| it.healthy))?;
    // A contender is not charged for the time that the upper wave took to hear of the commit.
    let heard = |time: Option<f64>| time.map(|time| time.max(healthy));
    let from = heard(earliest(times(upper, |it| it.heard)))?;
    let (first, mark) = upper.iter().filter_map(|it| Some((it, it.started?))).min_by_key(|(_, mark)| mark.version)?;
    let last = latest(times(upper, |it| it.started))? - heard(latest(times(upper, |it| it.heard)))?;
    Some(Handover { first: mark.at - from, last, from, first_name: first.name.clone() })
}

impl Timeline {
    fn groups(&self) -> impl Iterator<Item = Vec<&[Trace]>> {
        let groups = self.traces.chunk_by(|a, b| a.group == b.group);
        groups.map(|group| group.chunk_by(|a, b| a.wave == b.wave).collect())
    }

    pub fn handovers(&self) -> Vec<Handover> {
        let of_group = |waves: Vec<&[Trace]>| -> Vec<_> {
            waves.windows(2).filter_map(|pair| handover(pair[0], pair[1])).collect()
        };
        self.groups().flat_map(of_group).collect()
    }

    /// Whether each operation was written after all that the commit changed below it was Healthy.
    pub fn is_in_order(&self) -> bool {
        self.follows_waves() && self.follows_dependencies()
    }

    fn follows_dependencies(&self) -> bool {
        self.traces.chunk_by(|a, b| a.group == b.group).all(|group| {
            let mut barriers: Vec<u64> = Vec::new();
            group.iter().all(|trace| {
                let below = trace.dependencies.iter().map(|place| barriers[*place]).max().unwrap_or_default();
                barriers.push(below.max(trace.barrier()));
                trace.started.is_none_or(|started| started.version > below)
            })
        })
    }

    fn follows_waves(&self) -> bool {
        self.groups().all(|waves| {
            let mut barrier = 0;
            waves.iter().all(|wave| {
                let waited = wave.iter().filter_map(|it| it.started).all(|started| started.version > barrier);
                barrier = wave.iter().map(Trace::barrier).fold(barrier, u64::max);
                waited
            })
        })
    }

    /// Seconds from the commit until all that it changed was Healthy.
    pub fn duration(&self) -> Option<f64> {
        Some(latest(times(&self.traces, |it| it.healthy))? - self.committed_at)
    }

    pub fn deployed(&self) -> usize {
        times(&self.traces, |it| it.healthy).count()
    }

    pub fn total(&self, count: fn(&Trace) -> usize) -> usize {
        self.traces.iter().map(count).sum()
    }
}

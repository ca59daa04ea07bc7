//! The two ordering controllers: running one beside the stand-in, and measuring what a rollout costs it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{fmt, fs, thread};

use crate::audit::{self, Audit};
use crate::clock;
use crate::fleet::Member;
use crate::lab::{Change, Component, GATE, Json, Lab, Options, WAVE_ROLLOUT, Watching, poll};
use crate::report::{Column, KIB, Measure, Unit};
use crate::stand_in::StandIn;

pub const FIRST_SYNC: Measure = Measure("Wave Healthy to the next wave's first sync", Unit::Seconds);
pub const UNTIL_SENT: Measure = Measure("… until that request reaches the API server", Unit::Seconds);
pub const LAST_SYNC: Measure = Measure("Wave Healthy to the next wave's last sync", Unit::Seconds);
pub const DURATION: Measure = Measure("Commit to all Synced and Healthy", Unit::Seconds);
pub const CPU: Measure = Measure("CPU for one rollout", Unit::Seconds);
pub const PEAK_MEMORY: Measure = Measure("Peak memory", Unit::Bytes);
pub const OPERATIONS: Measure = Measure("Syncs started", Unit::Count);
pub const REFRESHES: Measure = Measure("Refreshes asked of Argo CD", Unit::Count);
pub const NEEDLESS: Measure = Measure("… of members that showed the commit or had one pending", Unit::Count);
pub const NUDGES: Measure = Measure("Stalls that the benchmark ended", Unit::Count);
pub const STATUS_WRITES: Measure = Measure("Status writes", Unit::Count);
pub const STATUS_SIZE: Measure = Measure("Largest status", Unit::Bytes);
pub const RECORD_WRITES: Measure = Measure("Writes of WaveRollouts", Unit::Count);
pub const RECORD_SIZE: Measure = Measure("Largest WaveRollout", Unit::Bytes);
pub const EVENTS: Measure = Measure("Events", Unit::Count);
pub const REFUSED: Measure = Measure("Writes refused, as on a conflict", Unit::Count);
pub const IN_FLIGHT: Measure = Measure("Most writes in flight", Unit::Count);
pub const MEMORY_AT_REST: Measure = Measure("Resident memory at rest", Unit::Bytes);
pub const CPU_AT_REST: Measure = Measure("CPU at rest", Unit::Share);
pub const WRITES_AT_REST: Measure = Measure("Writes at rest, but for the Lease", Unit::Count);
pub const RELIST_MEMORY: Measure = Measure("Peak memory, a relist included", Unit::Bytes);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contender {
    WaveGate,
    RollingSync,
}

impl fmt::Display for Contender {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

impl Contender {
    /// Each watches only its own, so neither pays for the other's Applications.
    pub fn namespace(self) -> &'static str {
        match self {
            Self::WaveGate => "gated",
            Self::RollingSync => "argocd",
        }
    }
}

/// A lab of etcd, the API server and the chart.
pub fn bare_lab() -> Lab {
    let without = Component::ALL.into_iter().filter(|it| ![Component::Etcd, Component::ApiServer].contains(it));
    Lab::launch(Options { without: without.collect(), without_controller: true, ..Options::default() })
}

/// A line of a file in /proc that counts in kB.
pub fn bytes_in(file: &str, key: &str) -> f64 {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("cannot read {file}: {error}"));
    let number = text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<f64>().ok());
    number.unwrap_or_else(|| panic!("{file} has no {key}")) * KIB
}

pub fn peak_memory(pid: u32) -> f64 {
    bytes_in(&format!("/proc/{pid}/status"), "VmHWM:")
}

/// The most bytes of JSON that a watch has seen in one part of an object.
struct Largest {
    bytes: Arc<AtomicUsize>,
    _watching: Watching,
}

impl Largest {
    fn watch(lab: &Lab, path: &str, pointer: &'static str) -> Self {
        let bytes = Arc::new(AtomicUsize::new(0));
        let sink = Arc::clone(&bytes);
        let weigh = move |change: Change| {
            sink.fetch_max(change.object.pointer(pointer).map_or(0, |part| part.to_string().len()), Ordering::Relaxed);
        };
        Self { bytes, _watching: lab.api().watch(path, Box::new(weigh)) }
    }

    fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }
}

/// A contender's process.
pub struct Running<'a> {
    lab: &'a Lab,
    contender: Contender,
    pid: u32,
    limit: u64,
}

impl<'a> Running<'a> {
    pub fn start(lab: &'a Lab, contender: Contender, limit: u64) -> Self {
        let pid = match contender {
            Contender::WaveGate => {
                let command = lab.controller_command("main").args(&["--watch-namespace", contender.namespace()]);
                lab.spawn_controller(command).pid()
            }
            Contender::RollingSync => {
                lab.start(Component::ApplicationSetController);
                lab.pid(Component::ApplicationSetController)
            }
        };
        clock::say(format!("{contender} has pid {pid}"));
        Self { lab, contender, pid, limit }
    }

    pub fn stop(&self) {
        match self.contender {
            Contender::WaveGate => self.lab.stop_controllers(),
            Contender::RollingSync => self.lab.stop(Component::ApplicationSetController),
        }
    }

    /// Seconds to wait. WaveGate's is only there to end a run that is stuck.
    pub fn limit(&self, stand_in: &StandIn<'_>) -> u64 {
        match self.contender {
            Contender::WaveGate => 30 + stand_in.fleet().size() as u64 / 10,
            Contender::RollingSync => self.limit,
        }
    }

    /// Seconds in user and kernel mode, which Linux reports in hundredths.
    fn cpu(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid)).expect("the contender runs");
        let fields = stat.rsplit_once(") ").expect("a command's name").1.split(' ');
        fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().expect("a number of ticks")).sum::<f64>() / 100.0
    }

    fn reports_all_healthy(&self, stand_in: &StandIn<'_>) -> bool {
        match self.contender {
            Contender::WaveGate => {
                let gates = self.lab.list(&GATE.within(self.contender.namespace()));
                let mut own = gates.iter().filter(|gate| gate.name().starts_with(stand_in.fleet().name));
                own.all(|gate| gate.condition("Ready")["status"] == "True")
            }
            Contender::RollingSync => {
                let set = self.lab.get(&stand_in.fleet().set_path());
                let healthy = set.items("/status/applicationStatus").iter().filter(|it| it["status"] == "Healthy");
                healthy.count() == stand_in.fleet().size()
            }
        }
    }

    fn is_quiet(&self) -> bool {
        let before = self.cpu();
        thread::sleep(Duration::from_secs(1));
        self.cpu() - before < 0.035
    }

    /// RollingSync keeps a record of each Application in the ApplicationSet, which etcd limits in size.
    fn has_outgrown_etcd(&self) -> bool {
        let log = || fs::read_to_string(self.lab.log(Component::ApplicationSetController.name())).unwrap_or_default();
        let refusals = ["request is too large", "larger than max", "entity too large"];
        self.contender == Contender::RollingSync && log().lines().any(|it| refusals.iter().any(|no| it.contains(no)))
    }

    /// Waits until it has taken in the fleet, and has no more to do.
    pub fn warm_up(&self, stand_in: &StandIn<'_>, column: &mut Column) {
        let limit = self.limit(stand_in);
        let is_ready = poll(limit, || {
            let is_quiet = self.is_quiet();
            if self.has_outgrown_etcd() {
                return Some(false);
            }
            (is_quiet && self.reports_all_healthy(stand_in)).then_some(true)
        });
        match is_ready {
            Some(true) => clock::say(format!("{} is ready", self.contender)),
            Some(false) => self.give_up(column, "cannot start: its ApplicationSet's status is too large to store"),
            None => self.give_up(column, &format!("had not taken in the Applications after {limit} s")),
        }
    }

    fn give_up(&self, column: &mut Column, cause: &str) {
        let (cpu, memory) = (Unit::Seconds.show(self.cpu()), Unit::Bytes.show(peak_memory(self.pid)));
        column.gave_up = Some(format!("{cause}. Since its start it had used {cpu} of CPU and up to {memory}"));
        clock::say(format!("{} {cause}", self.contender));
        if self.contender == Contender::WaveGate {
            self.lab.fail(&format!("WaveGate {cause}"));
        }
        self.stop();
    }

    /// RollingSync copies its own write into its cache, which can bury the stand-in's answer until the Application next
    /// changes. WaveGate gets no such help.
    fn nudge_if_stalled(&self, stand_in: &mut StandIn<'_>) -> bool {
        let is_stalled = self.contender == Contender::RollingSync
            && self.is_quiet()
            && self.is_quiet()
            && !(stand_in.is_done() && self.reports_all_healthy(stand_in));
        if is_stalled {
            let set = self.lab.get(&stand_in.fleet().set_path());
            let records = set.items("/status/applicationStatus").iter();
            let under_way = records.filter(|it| ["Pending", "Progressing"].contains(&it.text("/status")));
            let names: Vec<&str> = under_way.map(|it| it.text("/application")).collect();
            clock::say(format!("RollingSync is idle with {} Applications under way", names.len()));
            stand_in.notify(|member| names.contains(&member.name.as_str()));
        }
        is_stalled
    }

    /// Commits a change of some members, has the webhook tell some, and adds the rollout's figures to `column`.
    pub fn roll_out(
        &self,
        stand_in: &mut StandIn<'_>,
        changes: impl Fn(&Member) -> bool,
        hears: impl Fn(&Member) -> bool,
        column: &mut Column,
    ) {
        if column.gave_up.is_some() {
            return;
        }
        let status = Largest::watch(self.lab, &GATE.within(self.contender.namespace()), "/status");
        let records = WAVE_ROLLOUT.within(self.contender.namespace());
        let record = self.lab.find(&records).map(|_| Largest::watch(self.lab, &records, ""));
        let (audit, cpu) = (Audit::from_now(self.lab), self.cpu());
        stand_in.commit(changes);
        stand_in.notify(hears);
        let limit = self.limit(stand_in);
        let mut nudges = 0;
        let mut has_ended = || {
            nudges += usize::from(self.nudge_if_stalled(stand_in));
            stand_in.is_done() && self.is_quiet() && self.reports_all_healthy(stand_in)
        };
        let finished = poll(limit, || has_ended().then_some(()));
        let timeline = stand_in.timeline();
        if finished.is_none() {
            let (deployed, changed) = (timeline.deployed(), timeline.total(|it| it.is_changed.into()));
            let cause = format!("did not finish a rollout in {limit} s, with {deployed} of {changed} synced");
            return self.give_up(column, &cause);
        }

        let (cpu, requests) = (self.cpu() - cpu, audit.requests());
        let duration = timeline.duration().expect("the commit changed something");
        clock::say(format!("{}: a rollout took {duration:.1} s, and {cpu:.2} s of CPU", column.title));
        for handover in timeline.handovers() {
            column.add(FIRST_SYNC, handover.first);
            handover.until_sent(&requests).into_iter().for_each(|seconds| column.add(UNTIL_SENT, seconds));
            column.add(LAST_SYNC, handover.last);
        }
        column.add(DURATION, duration);
        column.add(CPU, cpu);
        column.add(PEAK_MEMORY, peak_memory(self.pid));
        column.count(OPERATIONS, timeline.total(|it| it.operations));
        column.count(REFRESHES, timeline.total(|it| it.refreshes));
        column.judge(timeline.is_in_order());
        if self.contender == Contender::RollingSync {
            column.count(NUDGES, nudges);
        } else {
            let writes = || requests.iter().filter(|request| request.is_write());
            let writes_to = |resource: &str| writes().filter(|it| it.object_ref.resource == resource).count();
            column.count(NEEDLESS, timeline.total(|it| it.needless_refreshes));
            column.count(STATUS_WRITES, writes_to("wavegates"));
            column.count(STATUS_SIZE, status.bytes());
            if let Some(record) = record {
                column.count(RECORD_WRITES, writes_to("waverollouts"));
                column.count(RECORD_SIZE, record.bytes());
            }
            column.count(EVENTS, writes_to("events"));
            column.count(REFUSED, writes().filter(|it| !it.succeeded()).count());
            column.add(IN_FLIGHT, audit::most_in_flight(&requests).into());
        }
    }

    pub fn rest(&self, seconds: u64, column: &mut Column) {
        let (audit, cpu) = (Audit::from_now(self.lab), self.cpu());
        thread::sleep(Duration::from_secs(seconds));
        column.add(MEMORY_AT_REST, bytes_in(&format!("/proc/{}/status", self.pid), "VmRSS:"));
        column.add(CPU_AT_REST, (self.cpu() - cpu) / seconds as f64);
        column.count(WRITES_AT_REST, audit.requests().iter().filter(|request| request.is_write()).count());
    }

    /// A restarted API server cannot resume WaveGate's watch. The stand-in's would not survive it either.
    pub fn relist(&self, stand_in: StandIn<'_>, column: &mut Column) {
        drop(stand_in);
        clock::say("restarting the API server");
        self.lab.stop(Component::ApiServer);
        let audit = Audit::from_now(self.lab);
        self.lab.start(Component::ApiServer);
        self.lab.wait("WaveGate to list the Applications again, and then watch them", || {
            let requests = audit.requests();
            let served = requests.iter().filter(|it| it.object_ref.resource == "applications" && it.succeeded());
            served.skip_while(|it| it.verb != "list").any(|it| it.verb == "watch") && self.is_quiet()
        });
        column.add(RELIST_MEMORY, peak_memory(self.pid));
    }
}

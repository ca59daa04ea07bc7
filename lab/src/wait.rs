//! Waiting on conditions, and saying what the cluster looked like when one never came.

use std::fmt::Write;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{APPLICATION, GATE, Json, Lab};

/// Seconds that any wait lasts at most.
pub const PATIENCE: u64 = 120;

/// Asks until there is an answer, quickly at first.
pub fn poll<T>(seconds: u64, mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        let answer = check();
        if answer.is_some() || began.elapsed().as_secs() >= seconds {
            return answer;
        }
        thread::sleep((began.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(200)));
    }
}

pub(super) fn tail(log: &str) -> String {
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(25)..].join("\n")
}

impl Lab {
    fn poll_nudging<T>(&self, seconds: u64, mut check: impl FnMut() -> Option<T>) -> Option<T> {
        poll(seconds, || {
            self.nudge_overlooked();
            check()
        })
    }

    #[track_caller]
    pub fn wait(&self, what: &str, mut check: impl FnMut() -> bool) {
        self.wait_some(what, || check().then_some(()));
    }

    #[track_caller]
    pub fn wait_within(&self, seconds: u64, what: &str, mut check: impl FnMut() -> bool) {
        if self.poll_nudging(seconds, || check().then_some(())).is_none() {
            self.fail(&format!("waited {seconds} s in vain for: {what}"));
        }
    }

    /// Waits until `check` has an answer, and returns it.
    #[track_caller]
    pub fn wait_some<T>(&self, what: &str, check: impl FnMut() -> Option<T>) -> T {
        // A fault that fails every test would otherwise take an hour to report.
        static RAN_OUT: AtomicU32 = AtomicU32::new(0);
        let seconds = if RAN_OUT.load(Ordering::Relaxed) < 3 { PATIENCE } else { PATIENCE / 4 };
        let Some(answer) = self.poll_nudging(seconds, check) else {
            let earlier = RAN_OUT.fetch_add(1, Ordering::Relaxed);
            self.fail(&format!("waited {seconds} s in vain ({earlier} waits ran out before) for: {what}"));
        };
        answer
    }

    /// Waits until the object exists and passes `check`, and returns it.
    #[track_caller]
    pub fn wait_object(&self, path: &str, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        self.wait_some(&format!("{what} ({path})"), || self.find(path).filter(&check))
    }

    /// Waits until a gate's condition has this status, and a message that contains `text`. Returns the gate.
    #[track_caller]
    pub fn wait_condition(&self, path: &str, kind: &str, status: &str, text: &str) -> Value {
        self.wait_object(path, &format!("{kind}={status} saying {text:?}"), |gate| {
            let condition = gate.condition(kind);
            gate["status"]["observedGeneration"] == gate["metadata"]["generation"]
                && condition["status"] == status
                && condition.text("/message").contains(text)
        })
    }

    /// Waits for an Event about an object, with this reason and a message that contains `text`. Returns the Event.
    #[track_caller]
    pub fn wait_event(&self, path: &str, reason: &str, text: &str) -> Value {
        self.wait_some(&format!("an Event {reason} saying {text:?} ({path})"), || {
            self.events(path)
                .into_iter()
                .find(|event| event["reason"] == reason && event.text("/message").contains(text))
        })
    }

    /// Requires `check` to stay true for this long: the way to show that something does not happen.
    #[track_caller]
    pub fn stays(&self, seconds: u64, what: &str, mut check: impl FnMut() -> bool) {
        if poll(seconds, || (!check()).then_some(())).is_some() {
            self.fail(&format!("should have stayed true for {seconds} s: {what}"));
        }
    }

    /// Panics with the state of this test's gates and Applications.
    #[track_caller]
    pub fn fail(&self, message: &str) -> ! {
        panic!("{message}\n{}", self.describe());
    }

    pub fn describe(&self) -> String {
        let mut out = String::new();
        for gate in self.own(GATE) {
            let _ = writeln!(out, "gate {}/{}: {}", gate.namespace(), gate.name(), gate["status"]);
        }
        let applications = self.own(APPLICATION);
        for app in applications.iter().take(40) {
            let _ = writeln!(
                out,
                "Application {}/{}: {} {} at {:.8}; operation {} {:?}",
                app.namespace(),
                app.name(),
                app.text("/status/sync/status"),
                app.text("/status/health/status"),
                app.text("/status/sync/revision"),
                app.text("/status/operationState/phase"),
                app.text("/status/operationState/message"),
            );
            for condition in app.items("/status/conditions") {
                let _ = writeln!(out, "    {}: {:.300}", condition.text("/type"), condition.text("/message"));
            }
        }
        for controller in self.world.controllers.lock().iter() {
            let log = controller.log();
            let ours = |line: &&str| self.is_alone() || line.contains(&self.prefix) || !line.contains("\"INFO\"");
            let lines = log.lines().filter(ours).collect::<Vec<_>>().join("\n");
            let state = controller.ended().map_or("running".into(), |status| status.to_string());
            let _ = writeln!(out, "{} ({state}):\n{}", controller.log_path().display(), tail(&lines));
        }
        out + &format!("logs: {}", self.world.sandbox.logs.display())
    }
}

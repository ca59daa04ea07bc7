//! The one stand-in: pods run nothing, and their status is written here.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::api::{Api, Change, Watching};
use super::{Json, Lab, POD};

/// How the pods of a namespace behave.
#[derive(Clone, Copy, PartialEq)]
pub enum Pods {
    /// A pod turns ready, or a Job's ends, after the seconds in its `lab/ready-after` annotation.
    /// With `broken` in its image it never turns ready, and a Job's fails.
    Normal,
    /// Ready pods stay ready. No other turns ready, and no Job ends.
    Held,
    /// As `Held`, and ready pods turn unready.
    Unready,
}

enum Message {
    Pod(Change),
    Rule(String, Pods, Sender<()>),
}

struct Pod {
    namespace: String,
    due: Instant,
    of_job: bool,
    broken: bool,
    /// Ready, or for a Job's pod, ended.
    up: bool,
}

impl Pod {
    fn new(pod: &Value) -> Self {
        let seconds = pod.text("/metadata/annotations/lab~1ready-after").parse().unwrap_or(0.0);
        Self {
            namespace: pod.namespace().into(),
            due: Instant::now() + Duration::from_secs_f64(seconds),
            of_job: pod["spec"]["restartPolicy"] != "Always",
            broken: pod.text("/spec/containers/0/image").contains("broken"),
            up: false,
        }
    }

    fn should_be_up(&self, rule: Pods) -> bool {
        match rule {
            Pods::Normal => self.of_job || !self.broken,
            Pods::Held => self.up,
            Pods::Unready => self.up && self.of_job,
        }
    }

    fn status(&self, up: bool) -> Value {
        if self.of_job {
            return json!({"phase": if self.broken { "Failed" } else { "Succeeded" }});
        }
        let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        let ready = if up { "True" } else { "False" };
        json!({"phase": "Running", "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": now}]})
    }
}

pub(super) struct Kubelet {
    inbox: Sender<Message>,
    _watching: Watching,
}

impl Kubelet {
    pub(super) fn start(api: &Api) -> Self {
        let (inbox, messages) = mpsc::channel();
        let sender = inbox.clone();
        let watching = api.watch(&POD.all(), Box::new(move |change| drop(sender.send(Message::Pod(change)))));
        let api = api.clone();
        thread::spawn(move || run(&api, &messages));
        Self { inbox, _watching: watching }
    }
}

fn run(api: &Api, messages: &Receiver<Message>) {
    let mut pods = HashMap::<String, Pod>::new();
    let mut rules = HashMap::new();
    let mut sleep = Duration::MAX;
    loop {
        match messages.recv_timeout(sleep) {
            Ok(Message::Pod(Change { kind, object, .. })) => {
                let path = POD.at(object.namespace(), object.name());
                // A StatefulSet's new pod has its predecessor's name, so ADDED starts afresh.
                if kind == "DELETED" {
                    pods.remove(&path);
                } else if kind == "ADDED" || !pods.contains_key(&path) {
                    pods.insert(path, Pod::new(&object));
                }
            }
            Ok(Message::Rule(namespace, rule, taken)) => {
                rules.insert(namespace, rule);
                let _ = taken.send(());
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        sleep = Duration::MAX;
        for (path, pod) in &mut pods {
            let up = pod.should_be_up(rules.get(&pod.namespace).copied().unwrap_or(Pods::Normal));
            if up != pod.up && pod.due <= Instant::now() {
                match api.call("PATCH", &format!("{path}/status"), &json!({"status": pod.status(up)})) {
                    Err(error) if error.code != 404 => pod.due = Instant::now() + Duration::from_millis(200),
                    _ => pod.up = up,
                }
            }
            if up != pod.up {
                sleep = sleep.min(pod.due.saturating_duration_since(Instant::now()));
            }
        }
    }
}

impl Lab {
    /// Sets how a namespace's pods behave from now on.
    pub fn pods(&self, namespace: &str, rule: Pods) {
        let (taken, confirmation) = mpsc::channel();
        let kubelet = self.world.kubelet.get().expect("the kubelet has started");
        kubelet.inbox.send(Message::Rule(namespace.into(), rule, taken)).expect("the kubelet runs");
        confirmation.recv().expect("the kubelet runs");
    }
}

//! What the tests of pacing, approval, pruning and rollback share.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use crate::lab::{self, CONFIG_MAP, DEPLOYMENT, Json, Lab, Recording, Scene, Step, What};

/// `N` waves `w0`, `w1`… of one member each, and the members' full names. `name` keeps a test's scenes apart.
pub fn ladder<'a, const N: usize>(lab: &'a Lab, name: &str) -> (Scene<'a>, [String; N]) {
    let mut scene = lab.named_scene(name, &[]);
    let members: [String; N] = std::array::from_fn(|wave| scene.add(&format!("{name}-{wave}"), wave));
    let wave = |(number, member)| json!({"name": format!("w{number}"), "namespaces": [member]});
    scene.gate["spec"]["waves"] = members.iter().enumerate().map(wave).collect();
    (scene, members)
}

/// Sets a field of one wave in the live gate, and waits until the controller has seen it.
#[track_caller]
pub fn set_wave(lab: &Lab, scene: &Scene, wave: usize, field: &str, value: impl Into<Value>) {
    let mut waves = lab.get(&scene.gate_path())["spec"]["waves"].take();
    waves[wave][field] = value.into();
    lab.patch(&scene.gate_path(), &json!({"spec": {"waves": waves}}));
    wait_gate(lab, scene, "the new spec to be seen", |_| true);
}

/// Waits until the gate's status is about its present spec and passes `check`. Returns the gate.
#[track_caller]
pub fn wait_gate(lab: &Lab, scene: &Scene, what: &str, check: impl Fn(&Value) -> bool) -> Value {
    lab.wait_object(&scene.gate_path(), what, |gate| {
        gate["status"]["observedGeneration"] == gate["metadata"]["generation"] && check(gate)
    })
}

#[track_caller]
pub fn wait_phase(lab: &Lab, scene: &Scene, wave: &str, phase: &str) -> Value {
    wait_gate(lab, scene, &format!("wave {wave} to be {phase}"), |gate| gate.wave(wave)["phase"] == phase)
}

/// Waits until the gate is Stalled for this reason, and returns the message.
#[track_caller]
pub fn wait_stalled(lab: &Lab, scene: &Scene, reason: &str) -> String {
    let gate = wait_gate(lab, scene, reason, |gate| gate.condition("Stalled")["reason"] == reason);
    assert_eq!([&gate.condition("Stalled")["status"], &gate.condition("Ready")["status"]], ["True", "False"]);
    gate.condition("Stalled").text("/message").into()
}

/// Waits until a wave asks for the approval of this commit and no other, and returns the token.
#[track_caller]
pub fn wait_token(lab: &Lab, scene: &Scene, wave: &str, commit: &str) -> String {
    let gate = wait_gate(lab, scene, &format!("wave {wave} to ask for the approval of {commit}"), |gate| {
        let targets = gate.wave(wave).items("/approval/targets");
        gate.wave(wave)["phase"] == "AwaitingApproval"
            && !targets.is_empty()
            && targets.iter().all(|target| target["revision"] == commit)
    });
    gate.wave(wave).text("/approval/token").into()
}

/// Annotates the gate with plain kubectl. `verb` is `approve`, `skip`, `retry` or `suspend`.
#[track_caller]
pub fn request(lab: &Lab, scene: &Scene, verb: &str, value: &str) {
    let annotation = format!("wavegate.io/{verb}={value}");
    lab.kubectl(&["annotate", "--overwrite", "wavegate", scene.gate.name(), &annotation]).ok();
}

#[track_caller]
pub fn approve(lab: &Lab, scene: &Scene, wave: &str, token: &str) {
    request(lab, scene, "approve", &format!("{wave}@{token} by release-manager"));
}

/// The image of each member's live Deployment, lowest wave first.
pub fn images(lab: &Lab, scene: &Scene) -> Vec<String> {
    let image = |name| lab.get(&DEPLOYMENT.at(name, "app")).text("/spec/template/spec/containers/0/image").to_owned();
    scene.names().into_iter().map(image).collect()
}

/// Waits until a member's Deployment has been given this version.
#[track_caller]
pub fn wait_given(lab: &Lab, scene: &Scene, member: &str, version: u32) {
    let is_it = |step: &Step| step.is_change() && step.namespace == member && step.version == version;
    lab.wait(&format!("{member} to be given v{version}"), || scene.judge.seen().iter().any(is_it));
}

/// Waits until a member's Deployment is ready at this version or a later one.
#[track_caller]
pub fn wait_ready(lab: &Lab, scene: &Scene, member: &str, version: u32) {
    lab.wait(&format!("{member} to be ready at v{version}"), || scene.judge.is_ready(member, version));
}

/// From the last time that a Deployment of `wave` turned ready at `version`, to the first change in the wave above.
pub fn handover(scene: &Scene, wave: usize, version: u32) -> Duration {
    let steps: Vec<_> = scene.judge.steps().into_iter().filter(|step| step.version == version).collect();
    let ready = steps.iter().rfind(|step| step.wave == wave && step.what == What::Ready).expect("it turned ready");
    let next = steps.iter().find(|step| step.wave == wave + 1 && step.is_change()).expect("the next wave changed");
    next.at.saturating_duration_since(ready.at)
}

/// The most Deployments of a wave that were ever between their change to `version` and ready at once.
pub fn most_in_flight(scene: &Scene, wave: usize, version: u32) -> usize {
    let (mut in_flight, mut most) = (BTreeSet::new(), 0);
    for step in scene.judge.steps().into_iter().filter(|step| step.wave == wave && step.version == version) {
        if step.is_change() {
            in_flight.insert(step.namespace);
        } else if step.what == What::Ready {
            in_flight.remove(&step.namespace);
        }
        most = most.max(in_flight.len());
    }
    most
}

/// Writes the hook Job `hook` for a member's next commit.
pub fn write_hook(scene: &Scene, member: &str, phase: &str, image: &str) {
    let mut hook = lab::job("hook", image, 0.0);
    hook["metadata"]["annotations"] = json!({"argocd.argoproj.io/hook": phase});
    scene.repo.write(&format!("{member}/hook.json"), &hook);
}

/// How many objects a recording has seen created.
pub fn created(recording: &Recording) -> usize {
    recording.changes().iter().filter(|change| change.kind == "ADDED").count()
}

/// Has a failed sync end at once, where Argo CD would retry it for minutes.
pub fn without_retries(scene: &mut Scene) {
    for member in &mut scene.members {
        member.application["spec"]["syncPolicy"]["retry"] = json!({"limit": 0});
    }
}

/// A ConfigMap of one member, which comes and goes in Git.
pub struct Extra<'a> {
    lab: &'a Lab,
    file: String,
    path: String,
}

impl<'a> Extra<'a> {
    /// Writes it for the next commit.
    pub fn write(lab: &'a Lab, scene: &Scene, member: &str, name: &str) -> Self {
        let file = format!("{member}/{name}.json");
        scene.repo.write(&file, &CONFIG_MAP.object("", name, json!({})));
        Self { lab, file, path: CONFIG_MAP.at(member, name) }
    }

    /// Takes it out of the next commit.
    pub fn remove(&self, scene: &Scene) {
        scene.repo.remove(&self.file);
    }

    /// Whether it exists, and nobody has asked to delete it.
    pub fn is_live(&self) -> bool {
        self.lab.find(&self.path).is_some_and(|it| it["metadata"]["deletionTimestamp"].is_null())
    }

    /// While it lingers, its deletion does not finish, and its Application is Progressing.
    pub fn set_lingering(&self, lingers: bool) {
        let finalizers = lingers.then_some(["example.com/linger"]);
        self.lab.patch(&self.path, &json!({"metadata": {"finalizers": finalizers}}));
    }
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

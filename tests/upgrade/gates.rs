//! Each function stops a gate in one state. What it returns goes on under another controller.

use serde_json::Value;

use crate::lab::{APPLICATION, JOB, Json, Lab, Pods, Recording, Scene, app};
use crate::scene_extras::our_operations;
use crate::steering::*;

pub type Rest<'a> = Box<dyn FnOnce() + Send + 'a>;

/// A gate of two members that runs version 1, with every operation since then on record.
struct Trial<'a> {
    lab: &'a Lab,
    scene: Scene<'a>,
    low: String,
    top: String,
    applications: Recording,
}

impl<'a> Trial<'a> {
    fn new(lab: &'a Lab, name: &str, prepare: impl FnOnce(&mut Scene)) -> Self {
        let (mut scene, [low, top]) = ladder(lab, name);
        scene.gate["spec"]["onFailure"] = "Rollback".into();
        without_retries(&mut scene);
        prepare(&mut scene);
        let scene = scene.installed();
        Self { lab, scene, low, top, applications: lab.record(&APPLICATION.within("argocd")) }
    }

    fn push(&self, version: u32) -> String {
        let commit = self.scene.commit(version);
        self.scene.notify_all();
        commit
    }

    fn gate(&self) -> Value {
        self.lab.get(&self.scene.gate_path())
    }

    /// Makes the present controller write the status, by an edit that changes nothing that matters here.
    fn take_over(&self) {
        set_wave(self.lab, &self.scene, 0, "timeout", "2h");
    }

    fn rollout_token(&self) -> String {
        let token = self.gate().text("/status/rollout/token").to_owned();
        assert!(!token.is_empty(), "{} has no rollout", self.scene.gate.name());
        token
    }

    #[track_caller]
    fn assert_operations(&self, each: usize) {
        for member in [&self.low, &self.top] {
            assert_eq!(our_operations(&self.applications, member).len(), each, "operations of {member}");
        }
        self.scene.judge.assert_in_order();
    }

    fn roll_back(&self) {
        write_hook(&self.scene, &self.top, "PostSync", "broken");
        self.push(2);
        wait_stalled(self.lab, &self.scene, "RolledBack");
    }

    fn assert_held(&self) {
        self.scene.names().iter().for_each(|name| drop(self.lab.refresh(name)));
        self.lab.stays(3, "the hold stays", || images(self.lab, &self.scene) == ["app:v1"; 2]);
        wait_stalled(self.lab, &self.scene, "RolledBack");
        self.assert_operations(2);
    }

    fn fix(&self) {
        self.scene.repo.remove(&format!("{}/hook.json", self.top));
        self.scene.commit(3);
        self.scene.notify_top();
        self.scene.wait(3);
        self.assert_operations(3);
    }

    /// Returns the commit and its approval token.
    fn ask_for_approval(&self) -> (String, String) {
        set_wave(self.lab, &self.scene, 1, "approval", "Manual");
        let commit = self.push(2);
        let token = wait_token(self.lab, &self.scene, "w1", &commit);
        (commit, token)
    }

    fn approve(&self, token: &str) {
        self.scene.assert_held(2, &[&self.top]);
        approve(self.lab, &self.scene, "w1", token);
        self.scene.wait(2);
        self.assert_operations(1);
    }

    /// Stops the top wave's sync before its PostSync hook, which awaits the pods.
    fn begin_sync(&self, hook: &str) {
        self.lab.pods(&self.top, Pods::Held);
        write_hook(&self.scene, &self.top, "PostSync", hook);
        self.push(2);
        wait_given(self.lab, &self.scene, &self.top, 2);
        wait_phase(self.lab, &self.scene, "w1", "Syncing");
    }

    fn finish_sync(&self, rollout: &str) {
        self.take_over();
        assert_eq!(self.rollout_token(), rollout);
        self.lab.stays(2, "the sync goes on running", || {
            self.lab.get(&app(&self.top)).text("/status/operationState/phase") == "Running"
        });
        self.lab.pods(&self.top, Pods::Normal);
    }
}

pub fn held_with_its_token(lab: &Lab) -> Rest<'_> {
    let trial = Trial::new(lab, "held", |_| {});
    trial.roll_back();
    let rollout = trial.rollout_token();
    Box::new(move || {
        trial.take_over();
        trial.assert_held();
        assert_eq!(trial.rollout_token(), rollout);
        trial.fix();
    })
}

pub fn held(lab: &Lab) -> Rest<'_> {
    let trial = Trial::new(lab, "held-again", |_| {});
    trial.roll_back();
    Box::new(move || {
        trial.take_over();
        trial.assert_held();
        trial.fix();
    })
}

pub fn awaiting_approval_with_its_tokens(lab: &Lab) -> Rest<'_> {
    let trial = Trial::new(lab, "awaiting", |_| {});
    let (commit, token) = trial.ask_for_approval();
    let rollout = trial.rollout_token();
    Box::new(move || {
        trial.take_over();
        assert_eq!(wait_token(lab, &trial.scene, "w1", &commit), token);
        assert_eq!(trial.rollout_token(), rollout);
        trial.approve(&token);
    })
}

/// An earlier controller may ask under another token.
pub fn awaiting_approval(lab: &Lab) -> Rest<'_> {
    let trial = Trial::new(lab, "awaiting-again", |_| {});
    let (commit, _) = trial.ask_for_approval();
    Box::new(move || {
        trial.take_over();
        trial.approve(&wait_token(lab, &trial.scene, "w1", &commit));
    })
}

/// Both members are in one wave, and one of them has had its turn.
pub fn approved(lab: &Lab) -> Rest<'_> {
    let trial = Trial::new(lab, "approved", |scene| {
        scene.gate["spec"]["waves"] =
            serde_json::json!([{"name": "w0", "namespaces": scene.names(), "maxParallel": 1}]);
        scene.names().iter().for_each(|name| scene.judge.add(name, 0));
    });
    let scene = &trial.scene;
    set_wave(lab, scene, 0, "approval", "Manual");
    scene.names().iter().for_each(|name| lab.pods(name, Pods::Held));
    let commit = trial.push(2);
    wait_gate(lab, scene, "a token for both members", |gate| gate.wave("w0").items("/approval/targets").len() == 2);
    approve(lab, scene, "w0", &wait_token(lab, scene, "w0", &commit));
    wait_gate(lab, scene, "one member's sync", |gate| gate.wave("w0")["reason"] == "Progressing");
    let rollout = trial.rollout_token();
    Box::new(move || {
        let scene = &trial.scene;
        trial.take_over();
        lab.stays(3, "the first member keeps its slot", || scene.judge.changed_to(2).len() == 1);
        assert_eq!(trial.rollout_token(), rollout);
        scene.names().iter().for_each(|name| lab.pods(name, Pods::Normal));
        scene.wait(2);
        trial.assert_operations(1);
    })
}

pub fn soaking(lab: &Lab) -> Rest<'_> {
    let trial = Trial::new(lab, "soaking", |scene| scene.gate["spec"]["waves"][0]["soak"] = "1s".into());
    set_wave(lab, &trial.scene, 0, "soak", "1h");
    trial.push(2);
    lab.wait("the lower wave to be ready", || trial.scene.judge.is_ready(&trial.low, 2));
    let began = wait_phase(lab, &trial.scene, "w0", "Soaking").wave("w0")["healthySince"].clone();
    assert!(began.is_string());
    let rollout = trial.rollout_token();
    Box::new(move || {
        let scene = &trial.scene;
        trial.take_over();
        scene.assert_held(2, &[&trial.top]);
        assert_eq!(wait_phase(lab, scene, "w0", "Soaking").wave("w0")["healthySince"], began);
        assert_eq!(trial.rollout_token(), rollout);
        set_wave(lab, scene, 0, "soak", "1s");
        scene.wait(2);
        trial.assert_operations(1);
    })
}

pub fn mid_sync(lab: &Lab) -> Rest<'_> {
    let trial = Trial::new(lab, "syncing", |_| {});
    let hooks = lab.record(&JOB.within(&trial.top));
    trial.begin_sync("sound");
    let rollout = trial.rollout_token();
    Box::new(move || {
        trial.finish_sync(&rollout);
        trial.scene.wait(2);
        trial.assert_operations(1);
        assert_eq!(created(&hooks), 1);
    })
}

pub fn mid_sync_that_fails(lab: &Lab) -> Rest<'_> {
    let trial = Trial::new(lab, "failing", |_| {});
    trial.begin_sync("broken");
    let rollout = trial.rollout_token();
    Box::new(move || {
        trial.finish_sync(&rollout);
        wait_stalled(lab, &trial.scene, "RolledBack");
        trial.assert_held();
        trial.fix();
    })
}

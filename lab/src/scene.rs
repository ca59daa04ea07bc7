//! The usual scene: waves of Applications, each with one Deployment in a namespace of its own, and their gate.

use serde_json::{Value, json};

use super::objects::path_of;
use super::{APPLICATION_SET, Json, Judge, Lab, Repo, application, deployment, gate, member_of};

pub const DEPENDS_ON: &str = "wavegate.io/depends-on";

/// Who creates the Applications.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    /// The test does.
    Nobody,
    /// A self-healing app-of-apps parent, from the folder `apps`.
    Parent,
    /// An ApplicationSet whose template is the first member's Application.
    ApplicationSet,
}

pub struct Member {
    /// The name of the Application, of its namespace and of its folder in Git.
    pub name: String,
    /// Counted from 0.
    pub wave: usize,
    pub application: Value,
    /// Seconds that its pods take to turn ready.
    pub ready_after: f64,
}

/// Change its fields as the test needs, then `install` it.
pub struct Scene<'a> {
    lab: &'a Lab,
    pub repo: Repo<'a>,
    pub judge: Judge<'a>,
    /// Each wave lists its members' namespaces.
    pub gate: Value,
    /// Lowest wave first.
    pub members: Vec<Member>,
    pub owner: Owner,
}

impl Lab {
    /// Waves `w0`, `w1`… of members `w0-a`, `w0-b`…, behind the gate `gate`. Object names get the test's prefix.
    pub fn scene(&self, waves: usize, width: usize) -> Scene<'_> {
        let members = |wave| ('a'..='z').take(width).map(|letter| format!("w{wave}-{letter}")).collect();
        self.build_scene("gate", (0..waves).map(|wave| (format!("w{wave}"), members(wave))).collect())
    }

    /// A scene with names of your own: the gate's, and each wave's with its members'.
    pub fn named_scene(&self, gate: &str, waves: &[(&str, &[&str])]) -> Scene<'_> {
        let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect();
        self.build_scene(gate, waves.iter().map(|(wave, members)| (wave.to_string(), owned(members))).collect())
    }

    /// A gate with an empty spec, and members that each name those that they depend on.
    pub fn graph_scene(&self, gate: &str, members: &[(&str, &[&str])]) -> Scene<'_> {
        let mut scene = self.build_scene(gate, Vec::new());
        scene.gate["spec"] = json!({});
        for (member, dependencies) in members {
            let member = scene.add(member, 0);
            // A quicker pod could be ready before a member that did not wait for it had started.
            scene.member(&member).ready_after = 1.0;
            if !dependencies.is_empty() {
                let names: Vec<_> = dependencies.iter().map(|name| self.name(name)).collect();
                scene.depends(&member, &names.iter().map(String::as_str).collect::<Vec<_>>());
            }
        }
        scene
    }

    fn build_scene(&self, name: &str, layout: Vec<(String, Vec<String>)>) -> Scene<'_> {
        let mut scene = Scene {
            lab: self,
            repo: self.repo(),
            judge: self.judge(&[]),
            gate: gate(&self.name(name), json!({"waves": []})),
            members: Vec::new(),
            owner: Owner::Nobody,
        };
        let mut waves = Vec::new();
        for (number, (wave, members)) in layout.into_iter().enumerate() {
            let namespaces: Vec<_> = members.iter().map(|member| scene.add(member, number)).collect();
            waves.push(json!({"name": wave, "namespaces": namespaces}));
        }
        scene.gate["spec"]["waves"] = waves.into();
        scene
    }
}

impl Scene<'_> {
    /// Adds a member to the scene and its judge, but not to the gate's waves. Returns its full name.
    pub fn add(&mut self, name: &str, wave: usize) -> String {
        let name = self.lab.namespace(name);
        let mut application = member_of(self.gate.name(), application(&name, self.repo.source(&name), &name));
        application["metadata"]["labels"]["lab/wave"] = wave.to_string().into();
        application["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"] = wave.to_string().into();
        self.judge.add(&name, wave);
        self.members.push(Member { name: name.clone(), wave, application, ready_after: 0.5 });
        name
    }

    /// The member with this full name.
    #[track_caller]
    pub fn member(&mut self, name: &str) -> &mut Member {
        self.members.iter_mut().find(|member| member.name == name).expect("a member's full name")
    }

    /// Sets a member's `depends-on`, for when its Application is next written, and tells the judge at once.
    #[track_caller]
    pub fn depends(&mut self, name: &str, on: &[&str]) {
        self.member(name).application["metadata"]["annotations"][DEPENDS_ON] = on.join(", ").into();
        self.judge.depends(name, on);
    }

    /// The full names of a wave's members.
    pub fn wave(&self, wave: usize) -> Vec<&str> {
        self.members.iter().filter(|member| member.wave == wave).map(|member| member.name.as_str()).collect()
    }

    pub fn names(&self) -> Vec<&str> {
        self.members.iter().map(|member| member.name.as_str()).collect()
    }

    pub fn gate_path(&self) -> String {
        path_of(&self.gate)
    }

    /// The name of the parent or the ApplicationSet.
    pub fn owner_name(&self) -> String {
        format!("{}-owner", self.gate.name())
    }

    /// Takes the gate's label off every Application.
    pub fn unlabel(&mut self) {
        for member in &mut self.members {
            member.application["metadata"]["labels"].as_object_mut().map(|labels| labels.remove("wavegate.io/gate"));
        }
    }

    /// Applies the gate, then does as `create`.
    pub fn install(&self) {
        self.lab.apply(&self.gate);
        self.create();
    }

    /// Installs the scene and waits until version 1 has rolled out.
    #[track_caller]
    pub fn installed(self) -> Self {
        self.install();
        self.wait(1);
        self
    }

    /// Commits version 1 and creates the Applications, highest wave first, or their owner.
    pub fn create(&self) {
        self.write_applications();
        self.commit(1);
        match self.owner {
            Owner::Nobody => self.members.iter().rev().for_each(|member| drop(self.lab.apply(&member.application))),
            Owner::Parent => drop(self.lab.apply(&application(&self.owner_name(), self.repo.source("apps"), "argocd"))),
            Owner::ApplicationSet => drop(self.lab.apply(&self.application_set())),
        }
    }

    /// Writes the members' Applications to `apps`, for the next commit.
    pub fn write_applications(&self) {
        for member in &self.members {
            self.repo.write(&format!("apps/{}.json", member.name), &member.application);
        }
    }

    pub fn application_set(&self) -> Value {
        let first = &self.members[0];
        let text = first.application.to_string().replace(&first.name, "{{name}}");
        let mut app: Value = serde_json::from_str(&text).expect("still JSON");
        app["metadata"]["labels"]["lab/wave"] = "{{wave}}".into();
        app["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"] = "{{wave}}".into();
        let element = |member: &Member| json!({"name": member.name, "wave": member.wave.to_string()});
        let spec = json!({
            "generators": [{"list": {"elements": self.members.iter().rev().map(element).collect::<Vec<_>>()}}],
            "template": {"metadata": app["metadata"], "spec": app["spec"]},
        });
        APPLICATION_SET.object("argocd", &self.owner_name(), json!({"spec": spec}))
    }

    /// Writes a member's Deployment `app` with this image, for the next commit.
    #[track_caller]
    pub fn write(&self, name: &str, image: &str) {
        let member = self.members.iter().find(|member| member.name == name).expect("a member's full name");
        self.repo.write(&format!("{name}/app.json"), &deployment("app", image, member.ready_after));
    }

    /// Commits a version of every member, and returns the commit's id. Nobody is told.
    pub fn commit(&self, version: u32) -> String {
        self.commit_broken(version, &[])
    }

    /// As `commit`, but these members' pods never turn ready.
    pub fn commit_broken(&self, version: u32, broken: &[&str]) -> String {
        for name in self.names() {
            self.write(name, &format!("{}:v{version}", if broken.contains(&name) { "broken" } else { "app" }));
        }
        self.repo.commit()
    }

    /// Commits a version of these members only, and tells the judge so.
    pub fn commit_only(&self, version: u32, changed: &[&str]) -> String {
        for name in self.names() {
            if changed.contains(&name) {
                self.write(name, &format!("app:v{version}"));
            } else {
                self.judge.untouched(name, version);
            }
        }
        self.repo.commit()
    }

    pub fn notify(&self, names: &[&str]) {
        names.iter().for_each(|name| self.lab.notify(name));
    }

    /// Tells every member and the parent at once, as a webhook does.
    pub fn notify_all(&self) {
        self.members.iter().rev().for_each(|member| self.lab.notify(&member.name));
        if self.owner == Owner::Parent {
            self.lab.notify(&self.owner_name());
        }
    }

    /// Tells only the highest wave, as when it polls first. The others hear of the commit only if WaveGate asks.
    pub fn notify_top(&self) {
        self.notify(&self.wave(self.members.iter().map(|member| member.wave).max().unwrap_or_default()));
    }

    /// Waits until every Deployment is ready at `version` or later and the gate is Ready. Returns the gate.
    #[track_caller]
    pub fn wait(&self, version: u32) -> Value {
        self.judge.wait(version);
        self.wait_condition("Ready", "True", "")
    }

    /// Waits until the gate is not Ready, with a message that contains `text`. Returns the gate.
    #[track_caller]
    pub fn wait_blocked(&self, text: &str) -> Value {
        self.wait_condition("Ready", "False", text)
    }

    #[track_caller]
    pub fn wait_condition(&self, kind: &str, status: &str, text: &str) -> Value {
        self.lab.wait_condition(&self.gate_path(), kind, status, text)
    }

    /// Requires that these members are not given `version`: neither once Argo CD has shown them the head of Git,
    /// nor for two seconds after.
    #[track_caller]
    pub fn assert_held(&self, version: u32, names: &[&str]) {
        names.iter().for_each(|name| drop(self.lab.refresh(name)));
        let got = |steps: Vec<super::Step>| {
            steps.iter().any(|step| step.version == version && names.contains(&step.namespace.as_str()))
        };
        let what = format!("v{version} reaches none of {names:?}");
        self.lab.stays(2, &what, || !got(self.judge.seen()));
        self.lab.stays(0, &what, || !got(self.judge.steps()));
    }
}

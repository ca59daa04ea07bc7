//! The Applications of a scenario, and the gates or the ApplicationSet that order them.

use serde_json::{Value, json};

use crate::contender::Contender;
use crate::lab::{APPLICATION, APPLICATION_SET, DEPENDS_ON, GATE, Json, Lab, application, member_of};
use crate::shape::{Shape, WAVES};

/// Equal groups of Applications. A group has one repository and one gate.
#[derive(Clone, Copy)]
pub struct Fleet {
    pub name: &'static str,
    pub contender: Contender,
    pub groups: usize,
    pub group_size: usize,
    pub shape: Shape,
    /// An app-of-apps in the same repository owns the first group, and is no member of its gate.
    pub has_parent: bool,
}

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub group: usize,
    /// Within its group.
    pub place: usize,
    pub wave: usize,
    /// The places that it depends on.
    pub dependencies: Vec<usize>,
    pub source: Value,
    /// The namespace and name of each Application that it owns.
    pub children: Vec<(&'static str, String)>,
}

impl Member {
    pub fn destination(&self) -> Value {
        json!({"server": "https://kubernetes.default.svc", "namespace": self.name})
    }
}

impl Fleet {
    pub fn single(name: &'static str, contender: Contender, size: usize) -> Self {
        Self { name, contender, groups: 1, group_size: size, shape: Shape::Waves, has_parent: false }
    }

    pub fn size(&self) -> usize {
        self.groups * self.group_size
    }

    /// Group by group, each from its lowest wave up.
    pub fn members(&self) -> Vec<Member> {
        let member = |index: usize| {
            let (group, place) = (index / self.group_size, index % self.group_size);
            let wave = self.shape.wave(place, self.group_size);
            let dependencies = self.shape.dependencies(place, self.group_size);
            Member { place, wave, dependencies, ..self.member(self.name_at(group, place), group) }
        };
        (0..self.size()).map(member).collect()
    }

    pub fn parent(&self) -> Option<Member> {
        let children = (0..self.group_size).map(|place| (self.contender.namespace(), self.name_at(0, place)));
        let parent = Member { place: self.group_size, ..self.member(self.parent_name(), 0) };
        self.has_parent.then(|| Member { children: children.collect(), ..parent })
    }

    fn parent_name(&self) -> String {
        format!("{}-parent", self.name)
    }

    fn name_at(&self, group: usize, place: usize) -> String {
        format!("{}-{:05}", self.name, group * self.group_size + place)
    }

    fn member(&self, name: String, group: usize) -> Member {
        let repository = format!("https://git.example.com/{}-{group}.git", self.name);
        let source = json!({"repoURL": repository, "targetRevision": "main", "path": format!("services/{name}")});
        Member { name, group, place: 0, wave: 0, dependencies: Vec::new(), source, children: Vec::new() }
    }

    pub fn collection(&self) -> String {
        APPLICATION.within(self.contender.namespace())
    }

    pub fn set_path(&self) -> String {
        APPLICATION_SET.at(self.contender.namespace(), self.name)
    }

    /// Creates the gates or the ApplicationSet, and returns the last of them.
    pub fn create_owners(&self, lab: &Lab) -> Value {
        let namespace = lab.namespace(self.contender.namespace());
        let (collection, owners) = match self.contender {
            Contender::WaveGate => (GATE.within(&namespace), (0..self.groups).map(|it| self.gate(it)).collect()),
            Contender::RollingSync => (APPLICATION_SET.within(&namespace), vec![self.set()]),
        };
        let create = |owner| lab.api().call("POST", &collection, owner).unwrap_or_else(|error| panic!("{error}"));
        owners.iter().map(create).reduce(|_, last| last).expect("a fleet has a group")
    }

    fn gate(&self, group: usize) -> Value {
        // Without the group's label, each gate would observe the Applications of all the others.
        let labels = |n: usize| json!({"lab/wave": n.to_string(), "team": format!("{}-{group}", self.name)});
        let wave = |n| json!({"name": format!("w{n}"), "selector": {"matchLabels": labels(n)}});
        let spec = match self.shape {
            Shape::Waves => json!({"waves": (0..WAVES).map(wave).collect::<Vec<_>>()}),
            _ => json!({}),
        };
        GATE.object(self.contender.namespace(), &format!("{}-{group}", self.name), json!({"spec": spec}))
    }

    fn set(&self) -> Value {
        let mut template = self.unowned(&self.member("{{name}}".into(), 0));
        template["metadata"]["labels"]["lab/wave"] = "{{wave}}".into();
        let element = |member: &Member| json!({"name": member.name, "wave": member.wave.to_string()});
        let spec = json!({
            "generators": [{"list": {"elements": self.members().iter().map(element).collect::<Vec<_>>()}}],
            "template": {"metadata": template["metadata"], "spec": template["spec"]},
        });
        rolling(APPLICATION_SET.object(self.contender.namespace(), self.name, json!({"spec": spec})), WAVES)
    }

    fn unowned(&self, member: &Member) -> Value {
        let mut app = application(&member.name, member.source.clone(), &member.name);
        app["metadata"]["namespace"] = self.contender.namespace().into();
        app["metadata"]["labels"] = json!({"lab/fleet": self.name, "lab/wave": member.wave.to_string()});
        app
    }

    fn gated(&self, member: &Member) -> Value {
        let (mut app, gate) = (self.unowned(member), format!("{}-{}", self.name, member.group));
        app["metadata"]["labels"]["team"] = gate.as_str().into();
        if !member.dependencies.is_empty() {
            let names: Vec<_> = member.dependencies.iter().map(|place| self.name_at(member.group, *place)).collect();
            app["metadata"]["annotations"][DEPENDS_ON] = names.join(", ").into();
        }
        if self.has_parent {
            let namespace = self.contender.namespace();
            let id = format!("{namespace}_{}:argoproj.io/Application:{namespace}/{}", self.parent_name(), member.name);
            app["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"] = id.into();
        }
        member_of(&gate, app)
    }

    /// For RollingSync, as its controller would have made it, which takes that controller far longer.
    pub fn application(&self, member: &Member, owner: &Value) -> Value {
        if self.contender == Contender::WaveGate {
            return if member.children.is_empty() { self.gated(member) } else { self.unowned(member) };
        }
        let mut app = self.unowned(member);
        app["spec"]["syncPolicy"]["automated"]["enabled"] = false.into();
        app["metadata"]["finalizers"] = json!(["resources-finalizer.argocd.argoproj.io"]);
        app["metadata"]["ownerReferences"] = json!([{
            "apiVersion": APPLICATION_SET.0, "kind": APPLICATION_SET.1, "name": owner.name(),
            "uid": owner["metadata"]["uid"], "controller": true, "blockOwnerDeletion": true,
        }]);
        app
    }
}

/// Puts an ApplicationSet under RollingSync, by the label `lab/wave`.
pub fn rolling(mut set: Value, waves: usize) -> Value {
    let step =
        |n: usize| json!({"matchExpressions": [{"key": "lab/wave", "operator": "In", "values": [n.to_string()]}]});
    let steps: Vec<Value> = (0..waves).map(step).collect();
    set["spec"]["strategy"] = json!({"type": "RollingSync", "rollingSync": {"steps": steps}});
    // RollingSync turns auto-sync off in each child. With it on in the template, 3.4.3 takes that for a change of spec on
    // every pass, and sets each child back to Waiting.
    set["spec"]["template"]["spec"]["syncPolicy"]["automated"]["enabled"] = false.into();
    set
}

//! What the tests of deletion share. Order is read from a watch of the Deployments.

use serde_json::{Value, json};

use crate::lab::{self, DEPLOYMENT, Json, Lab, Recording, Scene, app};
use crate::scene_extras::argocd_is_at_least;

pub const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
/// Longer than the gate waits for further deletions.
pub const PAST_THE_QUIET: u64 = 8;

pub fn cascading(mut application: Value) -> Value {
    application["metadata"]["finalizers"] = json!([FINALIZER]);
    application
}

pub fn held(application: Value) -> Value {
    let mut application = cascading(application);
    application["spec"]["syncPolicy"]["syncOptions"] = json!(["Delete=confirm"]);
    application
}

pub fn in_reverse(scene: &mut Scene) {
    assert!(argocd_is_at_least(3, 4), "only Argo CD 3.4 holds a deletion; leave these out with --skip deletion");
    ask_for_reverse(scene);
}

/// Opts the gate and its members in.
pub fn ask_for_reverse(scene: &mut Scene) {
    scene.gate["spec"]["deletionOrder"] = "Reverse".into();
    scene.members.iter_mut().for_each(|member| member.application = held(member.application.take()));
}

/// Lets a parent prune all its children, and apply the rest without waiting for that.
pub fn let_parent_prune(lab: &Lab, scene: &Scene) {
    let policy = json!({"automated": {"allowEmpty": true}, "syncOptions": ["PruneLast=true"]});
    lab.patch(&app(&scene.owner_name()), &json!({"spec": {"syncPolicy": policy}}));
    scene.repo.write("apps/.gitkeep", &"".into());
}

pub fn remove_from_git(scene: &Scene, names: &[&str]) {
    for name in names {
        scene.repo.remove(&format!("apps/{name}.json")).remove(name);
    }
    scene.repo.commit();
}

pub struct Teardown<'a> {
    lab: &'a Lab,
    recording: Recording,
}

impl<'a> Teardown<'a> {
    pub fn watch(lab: &'a Lab) -> Self {
        Self { lab, recording: lab.record(&DEPLOYMENT.all()) }
    }

    /// The resourceVersion at which someone first asked for its deletion.
    fn touched(&self, member: &str) -> Option<u64> {
        let changes = self.recording.changes().into_iter().filter(|it| it.object.namespace() == member);
        let mut doomed =
            changes.filter(|it| it.kind == "DELETED" || !it.object["metadata"]["deletionTimestamp"].is_null());
        doomed.next().map(|it| it.object.resource_version())
    }

    fn gone(&self, member: &str) -> Option<u64> {
        let mut changes = self.recording.changes().into_iter();
        changes
            .find(|it| it.object.namespace() == member && it.kind == "DELETED")
            .map(|it| it.object.resource_version())
    }

    /// While it lingers, its deletion does not finish.
    pub fn set_lingering(&self, member: &str, lingers: bool) {
        let finalizers = lingers.then_some(["example.com/linger"]);
        self.lab.patch(&DEPLOYMENT.at(member, "app"), &json!({"metadata": {"finalizers": finalizers}}));
    }

    #[track_caller]
    pub fn wait_touched(&self, member: &str) {
        self.lab.wait(&format!("the deletion of {member} to begin"), || self.touched(member).is_some());
    }

    #[track_caller]
    pub fn assert_untouched(&self, seconds: u64, members: &[&str]) {
        self.lab.stays(seconds, &format!("{members:?} stay"), || members.iter().all(|it| self.touched(it).is_none()));
    }

    /// Waits for all to go, and requires that each was gone before the next was touched.
    #[track_caller]
    pub fn assert_go_in_order(&self, members: &[&str]) {
        for member in members {
            self.lab.wait(&format!("{member} to go"), || self.gone(member).is_some());
        }
        for pair in members.windows(2) {
            assert!(self.gone(pair[0]) < self.touched(pair[1]), "{} was deleted before {} had gone", pair[1], pair[0]);
        }
    }

    /// The top is slow to go after `remove`, and holds the others.
    #[track_caller]
    pub fn assert_top_down(&self, [low, middle, top]: &[String; 3], remove: impl FnOnce()) {
        self.set_lingering(top, true);
        remove();
        self.wait_touched(top);
        self.assert_untouched(2, &[low, middle]);
        self.set_lingering(top, false);
        self.assert_go_in_order(&[top, middle, low]);
        self.lab.wait("the last Application to go", || self.lab.find(&lab::app(low)).is_none());
    }
}

#[track_caller]
pub fn delete(lab: &Lab, names: &[&str]) {
    lab.kubectl(&["delete", "--wait=false", "application"]).args(names).ok();
}

//! The examples of the migration guide, judged by what stands behind their route.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::lab::{self, Change, DEPLOYMENT, Json, Kind, Lab, Pods, Recording, Repo};

const SERVICE: Kind = Kind("v1", "Service");
pub const PARTS: [&str; 3] = ["shop", "payments", "edge"];

/// An example that moves the checkout from `shop` to `payments`, with the test's prefix on its names.
pub struct Migration<'a> {
    lab: &'a Lab,
    pub gate: String,
    recordings: [Recording; 2],
}

/// A file of `examples`.
pub fn read(lab: &Lab, file: &str) -> String {
    prefixed(lab, fs::read_to_string(lab::checkout("examples").join(file)).unwrap())
}

fn prefixed(lab: &Lab, text: String) -> String {
    PARTS.iter().chain(&["store"]).fold(text, |text, name| text.replace(name, &lab.name(name)))
}

/// Makes a folder of the repository like that of the example's `state`, for the next commit.
pub fn copy(lab: &Lab, repo: &Repo, state: &str, folder: &str) {
    let target = prefixed(lab, folder.to_owned());
    if repo.dir.join(&target).exists() {
        repo.remove(&target);
    }
    let root = lab::checkout("examples").join(state);
    for file in walkdir::WalkDir::new(root.join(folder)).into_iter().flatten().filter(|it| it.file_type().is_file()) {
        let file = file.path().strip_prefix(&root).unwrap().to_str().unwrap();
        let text = read(lab, &format!("{state}/{file}"));
        let text = text.replace(&prefixed(lab, "https://git.example.com/store.git".to_owned()), &repo.url);
        repo.write(&prefixed(lab, file.to_owned()), &text.into());
    }
}

impl<'a> Migration<'a> {
    /// Applies the example's gate, with a short soak.
    pub fn begin(lab: &'a Lab, example: &str) -> Self {
        let mut gate: Value = serde_saphyr::from_str(&read(lab, &format!("{example}/gate.yaml"))).unwrap();
        gate["spec"]["waves"].as_array_mut().unwrap().last_mut().unwrap()["soak"] = "2s".into();
        let recordings = [DEPLOYMENT, SERVICE].map(|kind| lab.record(&kind.all()));
        Self { lab, gate: lab.apply(&gate), recordings }
    }

    /// Replays the watches in the order of their writes. Gives each state since the route first existed: the part that
    /// it leads to, and those whose checkout has its Service and a ready Deployment.
    fn story(&self) -> Vec<(&'static str, Vec<&'static str>)> {
        let mut changes: Vec<_> = self.recordings.iter().flat_map(Recording::changes).collect();
        changes.retain(|change| change.object.name() == "checkout");
        changes.sort_by_key(|change| change.object.resource_version());
        let part_in = |namespace: &str| PARTS.into_iter().find(|part| self.lab.name(part) == namespace);
        let (mut route, mut up, mut story) = (None, BTreeSet::new(), Vec::new());
        for change in &changes {
            let object = &change.object;
            let Some(part) = part_in(object.namespace()) else { continue };
            let is_live = change.kind != "DELETED" && object["metadata"]["deletionTimestamp"].is_null();
            let kind = object.text("/kind");
            if part == "edge" {
                let leads_to = object.text("/spec/externalName").split('.').nth(1).and_then(part_in);
                route = Some(leads_to.filter(|_| is_live).unwrap_or("nowhere"));
            } else if is_live && (kind == SERVICE.1 || object["status"]["availableReplicas"].as_u64() > Some(0)) {
                up.insert((part, kind));
            } else {
                up.remove(&(part, kind));
            }
            let serves = |part: &&str| [DEPLOYMENT, SERVICE].iter().all(|kind| up.contains(&(*part, kind.1)));
            story.extend(route.map(|route| (route, PARTS.into_iter().filter(serves).collect())));
        }
        story.dedup();
        story
    }

    /// The successor is not ready for so many seconds after `commit_move`.
    pub fn assert_moves_with_no_gap(&self, seconds: u64, commit_move: impl FnOnce()) {
        let (lab, [shop, payments, _]) = (self.lab, PARTS.map(|part| self.lab.name(part)));
        lab.pods(&payments, Pods::Held);
        commit_move();
        let before = ("shop", vec!["shop"]);
        let has_moved_on = || self.story().iter().any(|state| *state != before);
        lab.wait("the successor", || has_moved_on() || lab.find(&DEPLOYMENT.at(&payments, "checkout")).is_some());
        lab.stays(seconds, "the old checkout serves while its successor is not ready", || !has_moved_on());

        lab.pods(&payments, Pods::Normal);
        let [ended, _] = self.recordings.each_ref().map(|recording| {
            let is_end = |it: &Change| it.kind == "DELETED" && it.object.namespace() == shop;
            lab.wait_some("the old checkout to go", || recording.changes().into_iter().find(is_end))
        });
        lab.wait_condition(&self.gate, "Ready", "True", "");
        let both = vec!["shop", "payments"];
        assert_eq!(self.story(), [before, ("shop", both.clone()), ("payments", both), ("payments", vec!["payments"])]);

        let services = self.recordings[1].changes();
        let moved = services.iter().find(|it| it.object.text("/spec/externalName").contains(&payments)).unwrap();
        assert!(ended.at.duration_since(moved.at).as_secs() >= 2, "the old checkout outlasts the top wave's soak");
    }
}

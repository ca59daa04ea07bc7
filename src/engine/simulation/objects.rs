//! The model's objects, and the snapshots that a watch shows of them.

use std::sync::Arc;

use super::git::Seq;
use super::scenario::{Object, Role, Scenario, WAVE_LABEL};
use super::world::{Millis, time};
use crate::model::*;

/// What an Application syncs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub spec: Seq,
    pub revision: Seq,
}

impl Source {
    fn content(self) -> Digest {
        Digest::of([self.spec.to_be_bytes(), self.revision.to_be_bytes()])
    }

    pub fn of(target: &Target) -> Self {
        Self { spec: target.sources.parse().unwrap(), revision: target.revisions[0].value.parse().unwrap() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub source: Source,
    pub has_error: bool,
    pub differs: bool,
    pub has_leftover: bool,
    pub health: Health,
    pub health_since: Millis,
    pub children: Vec<(usize, ChildState)>,
    pub compared_at: Millis,
}

#[derive(Clone, Debug)]
pub struct Sync {
    pub origin: Origin,
    pub purpose: Purpose,
    pub source: Source,
    pub prunes: bool,
    pub state: OperationState,
    pub has_applied: bool,
    pub started_at: Option<Millis>,
    pub finished_at: Option<Millis>,
    pub next_at: Option<Millis>,
}

/// An Application or ApplicationSet in the API server.
#[derive(Clone, Default)]
pub struct Stored {
    pub version: u64,
    pub spec: Seq,
    pub refresh_asked: bool,
    pub status: Option<Status>,
    pub sync: Option<Sync>,
    pub history: Vec<(Source, Millis)>,
}

/// What an Application has deployed.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    /// The versions of its manifest and of the spec that rendered it.
    pub state: Option<(Seq, Seq)>,
    pub ready_at: Option<Millis>,
    pub dip: Option<(Millis, Millis)>,
    pub has_drifted: bool,
    pub has_extra: bool,
    /// Its hook has yet to succeed.
    pub is_unfinished: bool,
}

impl Workload {
    pub fn is_ready(&self, now: Millis) -> bool {
        self.ready_at.is_some_and(|at| at <= now) && self.dip.is_none_or(|(_, end)| end <= now)
    }
}

pub fn key(scenario: &Scenario, object: usize) -> Key {
    let kind = if scenario.objects[object].role == Role::Set { Kind::ApplicationSet } else { Kind::Application };
    Key::new(kind, "argocd", &scenario.name(object))
}

fn whole_seconds(at: Millis) -> Option<jiff::Timestamp> {
    Some(time(at / 1000 * 1000))
}

impl Stored {
    pub fn is_syncing(&self) -> bool {
        self.sync.as_ref().is_some_and(|sync| sync.finished_at.is_none())
    }

    pub fn snapshot(&self, scenario: &Scenario, index: usize) -> App {
        let object = &scenario.objects[index];
        let spec = Digest::of([self.spec.to_be_bytes()]);
        let status = self.status.as_ref();
        App {
            version: self.version,
            shape: self.shape(scenario, index),
            refresh_pending: self.refresh_asked,
            project: "default".into(),
            policy: Policy { prune: true, self_heal: true, ..Policy::default() },
            spec,
            comparison: match status {
                _ if object.role == Role::Set => Comparison::Generated,
                Some(status) if status.has_error => Comparison::Failed("cannot render".into()),
                Some(status) if status.source.spec == self.spec => {
                    Comparison::Done(compared(status, spec, object.repo))
                }
                _ => Comparison::Pending,
            },
            health: status.map_or(Health::Unknown, |status| status.health),
            health_since: status.and_then(|status| whole_seconds(status.health_since)),
            operation: self.sync.as_ref().map(|sync| Box::new(operation(sync))),
            history: self.history.last().map(|(source, at)| History {
                oldest_id: 0,
                newest_id: self.history.len() as i64 - 1,
                newest_content: source.content(),
                newest_at: whole_seconds(*at),
                has_present: self.history.iter().any(|(past, _)| status.is_some_and(|it| it.source == *past)),
            }),
            ..App::new(key(scenario, index))
        }
    }

    fn shape(&self, scenario: &Scenario, index: usize) -> Shape {
        let object = &scenario.objects[index];
        // A number on a root would lead the paths of its children, and set them apart from the other members.
        let is_numbered = |object: &&Object| object.role == Role::Workload || !scenario.spec.waves.is_empty();
        let wave_of = |object: usize| Some(&scenario.objects[object]).filter(is_numbered)?.wave.map(|wave| wave as i64);
        let listed = self.status.iter().flat_map(|status| &status.children);
        let mut children: Vec<Child> = listed
            .map(|(child, state)| Child {
                key: key(scenario, *child),
                state: *state,
                sync_wave: wave_of(*child).unwrap_or(0),
            })
            .collect();
        children.sort_by(|a, b| a.key.cmp(&b.key));
        Shape {
            labels: object.wave.iter().map(|wave| (WAVE_LABEL.into(), wave.to_string().into())).collect(),
            gate: object.is_member.then(|| GateKey::new("argocd", "gate")),
            sync_wave: wave_of(index).map_or(SyncWave::Absent, SyncWave::Number),
            destination: Destination { namespace: scenario.name(index).into(), ..Destination::default() },
            claim: match object.owner.map(|owner| (scenario.objects[owner].role, scenario.name(owner).into())) {
                Some((Role::Set, name)) => Claim { set: Some((name, Digest::default())), ..Claim::default() },
                parent => Claim { annotation: parent.map(|(_, name)| name), ..Claim::default() },
            },
            children: children.into(),
            children_incomplete: self.status.is_none(),
            ..Shape::default()
        }
    }
}

fn compared(status: &Status, spec: Digest, repo: usize) -> Compared {
    let revision = Revision { head: Digest::of([[repo as u8]]), value: status.source.revision.to_string().into() };
    let sources = status.source.spec.to_string().into();
    Compared {
        target: Arc::new(Target::new(spec, Digest::default(), status.source.content(), [revision].into(), sources)),
        at: whole_seconds(status.compared_at),
        diff: Diff {
            changed: status.differs.then(|| "Deployment app".into()),
            leftovers: status.has_leftover.then(|| Digest::of(["extra"])),
            only_leftovers: false,
        },
    }
}

fn operation(sync: &Sync) -> Operation {
    Operation {
        origin: sync.origin.clone(),
        state: sync.state,
        content: Some(sync.source.content()),
        partial: matches!(sync.purpose, Purpose::Heal | Purpose::Prune),
        prunes: sync.prunes,
        skips_hooks: sync.purpose == Purpose::Rollback,
        dry_run: false,
        message: if sync.state == OperationState::Failed { "a task failed" } else { "" }.into(),
        started_at: sync.started_at.and_then(whole_seconds),
        finished_at: sync.finished_at.and_then(whole_seconds),
    }
}

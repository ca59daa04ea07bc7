//! The snapshots that a watch shows of the model's objects.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::clock::{Millis, time};
use super::edges::{Set, has};
use super::git::Source;
use super::objects::{Status, Stored, Sync};
use super::scenario::{Object, Role, Scenario, WAVE_LABEL};
use crate::model::*;

/// The spec, the revision, and the fields of the object that shape a target.
type TargetKey = (usize, usize, usize, bool, bool, usize);

// Every history meets the same few numbers, and hashing them anew would take much of its time.
thread_local! {
    static DIGESTS: RefCell<BTreeMap<(usize, usize), Digest>> = RefCell::default();
    static TARGETS: RefCell<BTreeMap<TargetKey, Arc<Target>>> = RefCell::default();
}

const NO_CONNECTION: &str = "dial tcp 127.0.0.1:6443: connect: connection refused";
static CHANGED: LazyLock<Text> = LazyLock::new(|| "Deployment app".into());

fn digest(first: usize, second: usize) -> Digest {
    let make = || Digest::of([first.to_be_bytes(), second.to_be_bytes()]);
    DIGESTS.with_borrow_mut(|all| *all.entry((first, second)).or_insert_with(make))
}

fn number_digest(number: usize) -> Digest {
    digest(number, usize::MAX)
}

fn content_digest(source: Source) -> Digest {
    digest(source.spec, source.revision)
}

fn target(source: Source, object: &Object) -> Arc<Target> {
    let make = || {
        let head = if object.is_pinned { digest(object.repo, source.revision) } else { number_digest(object.repo) };
        let further =
            (0..object.further_sources).map(|it| Revision { head: digest(usize::MAX, it), value: "0".into() });
        let revisions =
            [Revision { head, value: source.revision.to_string().into() }].into_iter().chain(further).collect();
        let (spec, sources) = (number_digest(source.spec), source.spec.to_string().into());
        let placement = if object.moves_with_spec { spec } else { Digest::default() };
        Arc::new(Target::new(spec, placement, content_digest(source), revisions, sources))
    };
    let key =
        (source.spec, source.revision, object.repo, object.is_pinned, object.moves_with_spec, object.further_sources);
    TARGETS.with_borrow_mut(|all| all.entry(key).or_insert_with(make).clone())
}

pub fn source_of(target: &Target) -> Source {
    Source { spec: target.sources.parse().unwrap(), revision: target.revisions[0].value.parse().unwrap() }
}

fn whole_seconds(at: Millis) -> Option<jiff::Timestamp> {
    Some(time(at / 1000 * 1000))
}

/// What never changes in each object's snapshot.
pub struct Snapshots(Vec<App>);

impl Snapshots {
    pub fn new(scenario: &Scenario) -> Self {
        let mut all = Self((0..scenario.objects.len()).map(|index| blank(scenario, index)).collect());
        scenario.objects.iter().enumerate().for_each(|(index, object)| all.set_needs(index, object.needs));
        all
    }

    /// Every third is written as a glob.
    pub fn set_needs(&mut self, index: usize, needs: Set) {
        let name =
            |it: usize| if it % 3 == 2 { format!("{{{}}}", self.key(it).name) } else { self.key(it).name.to_string() };
        let names: Vec<String> = (0..self.0.len()).filter(|it| has(needs, *it)).map(name).collect();
        self.0[index].shape.depends_on = (needs != 0).then(|| names.join(", ").into());
    }

    pub fn blank_mut(&mut self, index: usize) -> &mut App {
        &mut self.0[index]
    }

    pub fn key(&self, index: usize) -> &Key {
        &self.0[index].key
    }

    /// By `name` or `namespace/name`.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|app| app.key.is_called(name))
    }

    pub fn of(&self, index: usize, object: &Object, stored: &Stored) -> App {
        let (mut app, status) = (self.0[index].clone(), stored.status.as_ref());
        (app.uid, app.version) = (if object.role == Role::Set { app.uid } else { uid(stored) }, stored.version);
        app.refresh_pending = stored.refresh_asked;
        app.deletion = stored.gone_at.map(|gone_at| {
            Box::new(Deletion {
                at: time(stored.deleted_at),
                is_confirmed: gone_at < Millis::MAX,
                resources: stored.shares_a_resource.then(|| number_digest(0)).into_iter().collect(),
            })
        });
        (app.spec, app.health) = (number_digest(stored.spec), stored.health());
        app.health_since = status.and_then(|status| whole_seconds(status.health_since));
        app.comparison = match status {
            _ if object.role == Role::Set => Comparison::Generated,
            Some(status) if status.is_cut_off => Comparison::Failed(NO_CONNECTION.into()),
            Some(status) if status.has_error => Comparison::Failed("cannot render".into()),
            Some(status) if status.source.spec == stored.spec => Comparison::Done(compared(status, object)),
            _ => Comparison::Pending,
        };
        app.operation = stored.sync.as_ref().map(|sync| Box::new(operation(sync)));
        app.history = history(stored, app.ignore_drift || app.syncs_on_revision());
        (app.shape.children, app.shape.children_incomplete) = (self.children(status), status.is_none());
        app
    }

    fn children(&self, status: Option<&Status>) -> Box<[Child]> {
        let child = |(child, state): &(usize, ChildState)| Child {
            key: self.key(*child).clone(),
            state: *state,
            sync_wave: self.0[*child].shape.sync_wave.number().unwrap_or(0),
        };
        let mut children: Box<[Child]> = status.iter().flat_map(|status| &status.children).map(child).collect();
        children.sort_by(|a, b| a.key.cmp(&b.key));
        children
    }
}

fn uid(stored: &Stored) -> Digest {
    number_digest(stored.uid as usize)
}

fn blank(scenario: &Scenario, index: usize) -> App {
    let (object, name) = (&scenario.objects[index], scenario.name(index));
    // A number on a root would lead the paths of its children, and set them apart from the other members.
    let number = object.wave.filter(|_| object.role == Role::Workload || !scenario.spec.waves.is_empty());
    let (cluster, namespace) = match object.wave {
        Some(wave) => (
            object.cluster.map_or_else(|| format!("cluster{wave}").into(), Text::from),
            format!("w{wave}-{name}").into(),
        ),
        None => ("in-cluster".into(), "argocd".into()),
    };
    let shape = Shape {
        labels: object.wave.iter().map(|wave| (WAVE_LABEL.into(), wave.to_string().into())).collect(),
        gate: object.is_member.then(|| GateKey::new("argocd", "gate")),
        sync_wave: number.map_or(SyncWave::Absent, |number| SyncWave::Number(number as i64)),
        destination: Destination { name: cluster, namespace, ..Destination::default() },
        claim: match object.owner.map(|owner| (scenario.objects[owner].role, scenario.name(owner).into())) {
            Some((Role::Set, name)) => Claim { set: Some((name, Digest::default())), ..Claim::default() },
            parent => Claim { annotation: parent.map(|(_, name)| name), ..Claim::default() },
        },
        ..Shape::default()
    };
    let kind = if object.role == Role::Set { Kind::ApplicationSet } else { Kind::Application };
    let policy = Policy { prune: true, self_heal: true, ..Policy::default() };
    let keeps_no_way_back = scenario.history_limit < 2;
    let asks_confirmation = object.is_member && scenario.spec.deletion_order.is_some();
    let removal = Removal { cascades: true, asks_confirmation, ..Removal::default() };
    App {
        shape,
        policy,
        removal,
        keeps_no_way_back,
        project: "default".into(),
        ..App::new(Key::new(kind, "argocd", &name))
    }
}

fn compared(status: &Status, object: &Object) -> Compared {
    let left = status.children.iter().filter(|(_, state)| *state == ChildState::Leftover);
    let leftovers = status.has_leftover.then(|| number_digest(left.map(|(child, _)| 1 << child).sum()));
    Compared {
        target: target(status.source, object),
        at: whole_seconds(status.compared_at),
        diff: Diff {
            changed: (status.differing > 0).then(|| CHANGED.clone()),
            differing: (0..status.differing).map(number_digest).collect(),
            has_secret: false,
            leftovers,
            only_leftovers: false,
        },
    }
}

fn history(stored: &Stored, keeps_revisions: bool) -> Option<History> {
    let (oldest, newest) = (stored.history.front()?, stored.history.back()?);
    let present = stored.status.as_ref().map(|status| status.source);
    Some(History {
        oldest_id: oldest.id,
        newest_id: newest.id,
        newest_content: content_digest(newest.source),
        newest_at: whole_seconds(newest.at),
        newest_revisions: keeps_revisions.then(|| newest.source.revision.to_string().into()),
        has_present: stored.history.iter().any(|entry| Some(entry.source) == present),
    })
}

fn operation(sync: &Sync) -> Operation {
    let has_failed = matches!(sync.state, OperationState::Failed | OperationState::Retrying);
    Operation {
        origin: sync.origin.clone(),
        state: sync.state,
        content: Some(content_digest(sync.source)),
        partial: matches!(sync.purpose, Purpose::Heal | Purpose::Prune),
        prunes: sync.prunes,
        skips_hooks: sync.purpose == Purpose::Rollback,
        dry_run: sync.is_dry_run,
        message: match (has_failed, sync.is_cut_off) {
            (true, true) => NO_CONNECTION.into(),
            (true, false) => "a task failed".into(),
            (false, _) => Text::default(),
        },
        started_at: sync.started_at.and_then(whole_seconds),
        finished_at: sync.finished_at.and_then(whole_seconds),
    }
}

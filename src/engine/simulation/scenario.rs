//! The fixed facts of one history: the Applications, their owners, and the gate as it is at first.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};

use super::edges::{Set, set_of};
use super::features::Features;
use crate::api::WaveGateSpec;

pub const WAVE_LABEL: &str = "wave";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Workload,
    /// With the Lua health check, its sync waits for each wave of children to be Healthy.
    Parent {
        lua: bool,
    },
    Set,
}

#[derive(Clone, Copy, Debug)]
pub struct Object {
    pub role: Role,
    /// The number in its sync-wave, label, namespace and cluster. None for an owner that no wave holds.
    pub wave: Option<usize>,
    pub is_member: bool,
    pub repo: usize,
    pub owner: Option<usize>,
    /// Its sync ends with a PostSync hook, and so waits for health.
    pub has_hook: bool,
    /// A later commit adds it.
    pub is_late: bool,
    /// A commit may delete it.
    pub is_temporary: bool,
    /// Its spec names the commit that was the head when the spec was written.
    pub is_pinned: bool,
    /// Each of its specs has another destination.
    pub moves_with_spec: bool,
    /// How many sources it has beside the first. They never change.
    pub further_sources: usize,
    /// Its destination, where that is not its wave's own cluster.
    pub cluster: Option<&'static str>,
    /// What its annotation names at first.
    pub needs: Set,
}

impl Object {
    pub fn member(wave: usize) -> Self {
        Self {
            role: Role::Workload,
            wave: Some(wave),
            is_member: true,
            repo: 0,
            owner: None,
            has_hook: false,
            is_late: false,
            is_temporary: false,
            is_pinned: false,
            moves_with_spec: false,
            further_sources: 0,
            cluster: None,
            needs: 0,
        }
    }

    pub fn owner(role: Role) -> Self {
        Self { role, wave: None, is_member: false, ..Self::member(0) }
    }

    pub fn comes_or_goes(&self) -> bool {
        self.is_late || self.is_temporary
    }
}

#[derive(Clone, Debug)]
pub struct Scenario {
    /// An owner comes before its children.
    pub objects: Vec<Object>,
    pub spec: WaveGateSpec,
    pub features: Features,
    pub is_installed: bool,
    /// A deny window is active for the first 20 s of every second minute.
    pub has_window: bool,
    /// Every Application's `revisionHistoryLimit`.
    pub history_limit: usize,
}

impl Scenario {
    pub fn new(objects: Vec<Object>, spec: WaveGateSpec) -> Self {
        Self { objects, spec, features: Features::default(), is_installed: true, has_window: false, history_limit: 10 }
    }

    /// Installed members, by their waves. `waves` has the fields to add to each wave.
    pub fn of(members: &[usize], mut spec: Value, waves: &[Value]) -> Self {
        let count = members.iter().max().map_or(0, |top| top + 1);
        let wave = |index: usize| {
            let mut wave = waves.get(index).cloned().unwrap_or(json!({}));
            (wave["name"], wave["syncWave"]) = (json!(format!("w{index}")), json!(index));
            wave
        };
        spec["waves"] = (0..count).map(wave).collect();
        Self::new(members.iter().copied().map(Object::member).collect(), serde_json::from_value(spec).unwrap())
    }

    /// Each pair is a member and one that it names.
    pub fn with_edges(mut self, edges: &[(usize, usize)]) -> Self {
        edges.iter().for_each(|(upper, lower)| self.objects[*upper].needs |= set_of([*lower].into_iter()));
        self
    }

    /// Has the waves match a label, which a parent's status does not show, in place of the sync-wave, which it does.
    pub fn select_by_label(&mut self) {
        for wave in &mut self.spec.waves {
            let labels = wave.sync_wave.take().map(|number| [(WAVE_LABEL.to_owned(), number.to_string())].into());
            wave.selector = Some(LabelSelector { match_labels: labels, ..LabelSelector::default() });
        }
    }

    pub fn name(&self, object: usize) -> String {
        let role = match self.objects[object].role {
            Role::Workload => "app",
            Role::Parent { .. } => "parent",
            Role::Set => "set",
        };
        format!("{role}{object}")
    }

    pub fn children(&self, owner: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.objects.len()).filter(move |child| self.objects[*child].owner == Some(owner))
    }

    pub fn is_workload(&self, object: usize) -> bool {
        self.objects[object].role == Role::Workload
    }

    pub fn workloads(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.objects.len()).filter(|object| self.is_workload(*object))
    }

    /// The workloads that the gate syncs.
    pub fn members(&self) -> impl Iterator<Item = usize> + Clone {
        self.workloads().filter(|object| self.objects[*object].is_member)
    }

    pub fn has_member_parent(&self) -> bool {
        self.objects.iter().any(|object| object.is_member && object.role != Role::Workload)
    }

    /// Some parent waits for the health of its children.
    pub fn has_health_check(&self) -> bool {
        self.objects.iter().any(|object| object.role == Role::Parent { lua: true })
    }

    /// The repository that holds its spec.
    pub fn owners_repo(&self, object: usize) -> Option<usize> {
        self.objects[object].owner.map(|owner| self.objects[owner].repo)
    }

    pub fn describe(&self) -> String {
        let lines = self.objects.iter().enumerate().map(|(index, object)| format!("{} {object:?}\n", self.name(index)));
        let (lines, spec) = (lines.collect::<String>(), serde_json::to_string(&self.spec).unwrap());
        format!("{lines}{spec}\n{:?} revisionHistoryLimit={}", self.features, self.history_limit)
    }
}

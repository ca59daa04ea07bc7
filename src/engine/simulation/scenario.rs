//! The fixed facts of one history: the Applications, their owners, and the gate.

use fastrand::Rng;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};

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

#[derive(Clone, Debug)]
pub struct Object {
    pub role: Role,
    /// None for an owner that no wave holds.
    pub wave: Option<usize>,
    pub is_member: bool,
    pub repo: usize,
    pub owner: Option<usize>,
    /// Its sync ends with a PostSync hook, and so waits for health.
    pub has_hook: bool,
    /// A later commit adds it.
    pub is_late: bool,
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
        }
    }

    pub fn owner(role: Role) -> Self {
        Self { role, wave: None, is_member: false, ..Self::member(0) }
    }
}

#[derive(Clone, Debug)]
pub struct Scenario {
    /// An owner comes before its children.
    pub objects: Vec<Object>,
    pub spec: WaveGateSpec,
    pub is_installed: bool,
    /// A deny window is active for the first 20 s of every second minute.
    pub has_window: bool,
}

impl Scenario {
    /// Installed members, by their waves. `waves` has the fields to add to each wave.
    pub fn of(members: &[usize], mut spec: Value, waves: &[Value]) -> Self {
        let count = members.iter().max().map_or(0, |top| top + 1);
        let wave = |index: usize| {
            let mut wave = waves.get(index).cloned().unwrap_or(json!({}));
            (wave["name"], wave["syncWave"]) = (json!(format!("w{index}")), json!(index));
            wave
        };
        spec["waves"] = (0..count).map(wave).collect();
        let objects = members.iter().copied().map(Object::member).collect();
        Self { objects, spec: serde_json::from_value(spec).unwrap(), is_installed: true, has_window: false }
    }

    pub fn random(rng: &mut Rng) -> Self {
        let (repos, waves) = (rng.usize(1..=2), rng.usize(2..=4));
        let mut objects = random_owners(rng, repos);
        let owners = objects.len();
        // A parent that is a member takes the lowest wave for itself.
        let first = usize::from(objects.iter().any(|owner| owner.is_member));
        for wave in first..first + waves {
            for _ in 0..rng.usize(1..=3) {
                let is_member = wave > 0 || rng.u8(..5) > 0;
                let owner = (owners > 0 && rng.u8(..6) > 0).then(|| rng.usize(..owners));
                let has_hook = is_member && rng.u8(..4) == 0;
                objects.push(Object { is_member, repo: rng.usize(..repos), owner, has_hook, ..Object::member(wave) });
            }
        }
        // A new Application is seen coming only under an owner that the gate already knows from as low a wave. Where
        // the gate cannot place it by its number, a sibling has to show which wave that number stands for.
        let (selects, settled) = (rng.u8(..3) == 0, objects.len());
        for _ in 0..rng.usize(..=2) {
            let sibling = objects[rng.usize(owners..settled)].clone();
            let wave = sibling.wave.map(|lowest| if selects { lowest } else { rng.usize(lowest..first + waves) });
            if sibling.owner.is_some() && sibling.is_member {
                objects.push(Object { is_late: true, wave, ..sibling });
            }
        }

        let is_plain = rng.bool();
        let mut sometimes =
            |one_in: u8, value: Value| if !is_plain && rng.u8(..one_in) == 0 { value } else { Value::Null };
        let fields: Vec<Value> = (0..first + waves)
            .map(|_| {
                let requirement = json!([{"apiVersion": "v1", "kind": "Node", "name": "n", "condition": "Ready"}]);
                json!({
                    "soak": sometimes(5, json!("15s")),
                    "maxParallel": sometimes(4, json!(1)),
                    "approval": sometimes(5, json!("Manual")),
                    "requires": sometimes(8, requirement).as_array().cloned().unwrap_or_default(),
                })
            })
            .collect();
        let spec = json!({
            "pruneOrder": sometimes(2, json!("AfterAllWaves")),
            "onFailure": sometimes(3, json!("Rollback")),
            "defaults": {"timeout": sometimes(3, json!("60s")), "maxParallel": sometimes(8, json!("70%"))},
        });
        let has_window = !sometimes(8, json!(true)).is_null();

        let mut scenario = Self::of(&[first + waves - 1], spec, &fields);
        let is_flat = objects[..owners].iter().all(|owner| owner.owner.is_none() || owner.role == Role::Set);
        if is_plain && is_flat && objects[owners..].iter().all(|object| object.is_member) && rng.bool() {
            scenario.spec.waves.clear();
        } else if selects {
            scenario.select_by_label();
        }
        let is_installed = rng.u8(..5) > 0;
        Self { objects, is_installed, has_window, ..scenario }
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

    pub fn workloads(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.objects.len()).filter(|object| self.objects[*object].role == Role::Workload)
    }

    pub fn describe(&self) -> String {
        let lines = self.objects.iter().enumerate().map(|(index, object)| format!("{} {object:?}\n", self.name(index)));
        let spec = serde_json::to_string(&self.spec).unwrap();
        format!("{}{spec} installed={} window={}", lines.collect::<String>(), self.is_installed, self.has_window)
    }
}

fn random_owners(rng: &mut Rng, repos: usize) -> Vec<Object> {
    let (plain, lua) = (Role::Parent { lua: false }, Role::Parent { lua: true });
    let mut owner =
        |role: Role, above: Option<usize>| Object { repo: rng.usize(..repos), owner: above, ..Object::owner(role) };
    let shapes = [
        vec![],
        vec![owner(plain, None)],
        vec![owner(lua, None)],
        vec![owner(Role::Set, None), owner(Role::Set, None)],
        vec![owner(plain, None), owner(plain, Some(0)), owner(Role::Set, Some(1))],
        vec![owner(plain, None), owner(Role::Set, Some(0)), owner(plain, None)],
        vec![Object { wave: Some(0), is_member: true, ..owner(plain, None) }],
        vec![Object { wave: Some(0), is_member: true, ..owner(lua, None) }],
    ];
    shapes[rng.usize(..shapes.len())].clone()
}

use serde_json::{Value, json};

use super::*;
use crate::model::*;

/// `namespace/name`, bound for a namespace of its own name.
fn stranger(key: &str) -> App {
    let (namespace, name) = key.split_once('/').unwrap();
    let mut app = App::new(Key::application(namespace, name));
    app.shape.destination.namespace = name.into();
    app
}

fn member(key: &str) -> App {
    let mut app = stranger(key);
    app.shape.gate = Some(GateKey::new("team", "gate"));
    app
}

fn numbered(number: i64, mut app: App) -> App {
    app.shape.sync_wave = SyncWave::Number(number);
    app
}

fn adopt(apps: &mut [App], parent: usize, child: usize, state: ChildState) {
    apps[child].shape.claim.annotation =
        Some(format!("{}_{}", apps[parent].key.namespace, apps[parent].key.name).into());
    let mut children = apps[parent].shape.children.to_vec();
    children.push(Child { key: apps[child].key.clone(), state, sync_wave: 0 });
    children.sort_by(|a, b| a.key.cmp(&b.key));
    apps[parent].shape.children = children.into();
}

fn lay_out(waves: Value, apps: &[App]) -> Layout {
    let mut catalog = Catalog::new("argocd");
    apps.iter().for_each(|app| _ = catalog.insert(app.clone()));
    Layout::of(
        &Rules::of(GateKey::new("team", "gate"), &serde_json::from_value(json!({"waves": waves})).unwrap()),
        &catalog,
    )
}

fn waves(layout: &Layout) -> Vec<String> {
    let names =
        |wave: &WaveLayout| wave.slots.iter().map(|slot| &*layout.slots[*slot].key.name).collect::<Vec<_>>().join(" ");
    layout.waves.iter().map(|wave| format!("{}: {}", wave.name, names(wave))).collect()
}

fn reasons(layout: &Layout) -> Vec<Reason> {
    layout.problems.iter().map(|problem| problem.reason).collect()
}

#[test]
fn a_name_beats_a_match_and_a_match_needs_all_that_the_wave_gives() {
    let mut apps = [member("team/db-eu"), member("team/db-us"), member("other/db-ap")];
    apps[0].shape.destination.server = "https://eu.example".into();
    apps[1].shape.labels = [("tier".into(), "data".into())].into();
    let layout = lay_out(
        json!([
            {"name": "eu", "namespaces": ["db-*"], "clusters": ["*eu*"]},
            {"name": "data", "namespaces": ["db-*"], "selector": {"matchLabels": {"tier": "data"}}},
            {"name": "named", "applications": ["db-ap", "team/db-us"]},
        ]),
        &apps,
    );
    assert_eq!(waves(&layout), ["eu: db-eu", "data: ", "named: db-ap db-us"]);
    assert_eq!((reasons(&layout), &layout.waves[1].missing[..]), (vec![], &[Missing::Anything][..]));
}

#[test]
fn mistakes_hold_the_member_and_are_reported() {
    let mut malformed = member("team/odd");
    malformed.shape.sync_wave = SyncWave::Malformed("first".into());
    let layout = lay_out(
        json!([
            {"name": "a", "namespaces": ["twice"]},
            {"name": "b", "namespaces": ["tw*"]},
            {"name": "c", "syncWave": 5, "optional": true},
            {"name": "d", "namespaces": ["[x"]},
            {"name": "e", "selector": {"matchExpressions": [{"key": "k", "operator": "In"}]}},
        ]),
        &[member("team/twice"), member("team/nowhere"), malformed],
    );
    use Reason::*;
    assert_eq!(reasons(&layout), [InvalidSpec, InvalidSpec, NoWave, SeveralWaves, InvalidSyncWave]);
    assert!(layout.slots.iter().all(|slot| slot.held.is_some()));
}

#[test]
fn other_teams_applications_do_not_exist_unless_they_are_visible() {
    let mut shown = stranger("platform/shown");
    shown.shape.visible = true;
    let apps = [stranger("team/own"), shown, stranger("platform/hidden")];
    let layout =
        lay_out(json!([{"name": "w", "applications": ["platform/hidden"], "namespaces": ["*", "hidden"]}]), &apps);
    assert_eq!(waves(&layout), ["w: shown own"]);
    assert_eq!(layout.waves[0].missing, [Missing::Name("platform/hidden".into()), Missing::Namespace("hidden".into())]);
}

#[test]
fn nested_parents_number_their_waves_anew_under_a_root_that_manages_itself() {
    let mut apps = [
        numbered(7, member("team/root")),
        numbered(40, member("team/early")),
        numbered(50, member("team/middle")),
        numbered(10, stranger("team/inner")),
        numbered(-1, member("team/deep")),
        numbered(60, member("team/late")),
    ];
    for (parent, child) in [(0, 0), (0, 1), (0, 2), (2, 3), (3, 4), (0, 5)] {
        adopt(&mut apps, parent, child, ChildState::Applied);
    }
    let layout = lay_out(json!([]), &apps);
    assert_eq!(waves(&layout), ["root: root", "40: early", "50: middle", "50/10/-1: deep", "60: late"]);
    let judged =
        |wave: usize| layout.waves[wave].parents.iter().map(|slot| &*layout.slots[*slot].key.name).collect::<Vec<_>>();
    assert_eq!((judged(3), judged(4)), (vec!["middle"], vec!["root"]));
}

#[test]
fn parents_that_own_each_other_end_somewhere() {
    let mut apps = [member("team/a"), member("team/b"), member("team/c")];
    for (parent, child) in [(0, 1), (1, 2), (2, 0)] {
        adopt(&mut apps, parent, child, ChildState::Applied);
    }
    assert_eq!(lay_out(json!([]), &apps).waves.len(), 3);
}

#[test]
fn a_parent_is_not_observed_through_a_glob_and_may_not_lie_above_its_child() {
    let mut apps = [stranger("team/parent"), member("team/child")];
    adopt(&mut apps, 0, 1, ChildState::Applied);
    assert_eq!(waves(&lay_out(json!([{"name": "w", "namespaces": ["*"]}]), &apps)), ["w: child"]);
    apps[0].shape.gate = apps[1].shape.gate.clone();
    let upside_down = json!([{"name": "a", "applications": ["child"]}, {"name": "b", "applications": ["parent"]}]);
    assert_eq!(reasons(&lay_out(upside_down, &apps)), [Reason::ParentAboveChild]);
}

#[test]
fn an_owner_has_to_vouch_for_the_claim() {
    let owner_when = |state: ChildState| {
        let mut apps = [stranger("platform/root"), member("team/app")];
        adopt(&mut apps, 0, 1, state);
        lay_out(json!([]), &apps).slots[0].owner.clone()
    };
    assert_eq!(owner_when(ChildState::Unapplied), Owner::Proven(1));
    assert_eq!(owner_when(ChildState::Leftover), Owner::None);
    assert_eq!(owner_when(ChildState::Unknown), Owner::Unproven(1));

    let set = App::new(Key::new(Kind::ApplicationSet, "platform", "set"));
    let mut claimant = member("platform/app");
    claimant.shape.claim.set = Some(("set".into(), set.uid));
    assert_eq!(lay_out(json!([]), &[set, claimant]).slots[0].owner, Owner::Lost("set".into()));
}

#[test]
fn a_tracking_label_may_be_cut_short() {
    let mut apps = [stranger(&format!("team/{}", "p".repeat(80))), member("team/app")];
    adopt(&mut apps, 0, 1, ChildState::Applied);
    apps[1].shape.claim = Claim { label: Some(format!("team_{}", "p".repeat(58)).into()), ..Claim::default() };
    assert_eq!(lay_out(json!([]), &apps).slots[0].owner, Owner::Proven(1));
}

mod graph;

use serde_json::{Value, json};

use super::*;
use crate::api::Reason;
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

fn catalog(apps: &[App]) -> Catalog {
    let mut catalog = Catalog::new("argocd");
    apps.iter().for_each(|app| _ = catalog.insert(app.clone()));
    catalog
}

fn rules(spec: Value) -> Rules {
    Rules::of(GateKey::new("team", "gate"), &serde_json::from_value(spec).unwrap())
}

fn lay_out(waves: Value, apps: &[App]) -> Layout {
    Layout::of(&rules(json!({"waves": waves})), &catalog(apps))
}

fn waves(layout: &Layout) -> Vec<String> {
    let names = |wave: &WaveLayout| {
        wave.entries.iter().map(|entry| &*layout.entries[*entry].key.name).collect::<Vec<_>>().join(" ")
    };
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
    assert!(layout.entries.iter().all(|entry| entry.held.is_some()));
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
    let judged = |wave: usize| {
        layout.waves[wave].parents.iter().map(|entry| &*layout.entries[*entry].key.name).collect::<Vec<_>>()
    };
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
        lay_out(json!([]), &apps).entries[0].owner.clone()
    };
    assert_eq!(owner_when(ChildState::Unapplied), Owner::Proven(1));
    assert_eq!(owner_when(ChildState::Leftover), Owner::None);
    assert_eq!(owner_when(ChildState::Unknown), Owner::Unproven(1));

    let set = App::new(Key::new(Kind::ApplicationSet, "platform", "set"));
    let mut claimant = member("platform/app");
    claimant.shape.claim.set = Some(("set".into(), set.uid));
    assert_eq!(lay_out(json!([]), &[set, claimant]).entries[0].owner, Owner::Lost("set".into()));
}

#[test]
fn a_tracking_label_may_be_cut_short() {
    let mut apps = [stranger(&format!("team/{}", "p".repeat(80))), member("team/app")];
    adopt(&mut apps, 0, 1, ChildState::Applied);
    apps[1].shape.claim = Claim { label: Some(format!("team_{}", "p".repeat(58)).into()), ..Claim::default() };
    assert_eq!(lay_out(json!([]), &apps).entries[0].owner, Owner::Proven(1));
}

fn visible(mut app: App) -> App {
    app.shape.visible = true;
    app
}

fn never_accepted(mut app: App) -> App {
    app.shape.never_accepted = true;
    app
}

fn keys(layout: &Layout) -> Vec<String> {
    let mut keys: Vec<String> = layout.entries.iter().map(|entry| entry.key.to_string()).collect();
    keys.sort();
    keys
}

#[test]
fn application_namespaces_narrow_what_labels_allow_and_never_widen_it() {
    let apps = [
        member("team/own"),
        member("shop-a/member"),
        visible(stranger("shop-a/shown")),
        stranger("shop-a/hidden"),
        member("other/member"),
        visible(stranger("other/shown")),
    ];
    let wave = json!({"name": "w", "namespaces": ["*"], "applications": ["other/shown"]});
    let seen = |listed: Value, own_namespace_only: bool| {
        let (rules, mut catalog) = (rules(json!({"applicationNamespaces": listed, "waves": [wave]})), catalog(&apps));
        catalog.own_namespace_only = own_namespace_only;
        let layout = Layout::of(&rules, &catalog);
        assert_eq!((reasons(&layout), layout.own_namespace_only), (vec![], own_namespace_only && listed.is_null()));
        let is_orphan = Sight::new(&rules, &catalog).exclusion(&apps[4]) == Some(Exclusion::Unlisted);
        assert_eq!(is_orphan, !keys(&layout).contains(&"other/member".to_owned()));
        keys(&layout).join(" ")
    };
    assert_eq!(seen(Value::Null, false), "other/member other/shown shop-a/member shop-a/shown team/own");
    assert_eq!(seen(Value::Null, true), "team/own");
    assert_eq!(seen(json!([]), false), "team/own");
    for own_namespace_only in [false, true] {
        assert_eq!(seen(json!(["shop-*"]), own_namespace_only), "shop-a/member shop-a/shown team/own");
    }
}

#[test]
fn without_the_field_a_stranger_that_argo_cd_refuses_is_in_no_wave_unless_it_is_named() {
    let refused = [
        member("team/own"),
        member("other/joins"),
        visible(stranger("other/shown")),
        member("other/bare"),
        visible(stranger("other/full")),
        member("other/db"),
        member("other/own"),
    ];
    let apps: Vec<App> = refused.map(never_accepted).into_iter().chain([member("shop/db")]).collect();
    let named = json!({"name": "named", "applications": ["bare", "other/full", "db", "own"]});
    let layout = lay_out(json!([named, {"name": "rest", "namespaces": ["*"]}]), &apps);
    assert_eq!(keys(&layout), ["other/bare", "other/full", "shop/db", "team/own"], "a copy of a name is not named");
    assert_eq!(keys(&lay_out(json!([]), &apps)), ["shop/db", "team/own"]);
    let trusting = rules(json!({"applicationNamespaces": ["other"]}));
    assert!(keys(&Layout::of(&trusting, &catalog(&apps))).contains(&"other/joins".to_owned()));
}

#[test]
fn a_foreign_member_in_no_wave_stalls_only_a_gate_that_lists_its_namespace() {
    let (apps, waves) = ([member("team/db"), member("other/lost")], json!([{"name": "w", "namespaces": ["db"]}]));
    let open = rules(json!({"waves": waves}));
    let layout = Layout::of(&open, &catalog(&apps));
    assert_eq!((keys(&layout), reasons(&layout)), (vec!["team/db".into()], vec![]));
    assert!(open.could_hold(&apps[0]) && !open.could_hold(&apps[1]));
    let listing = rules(json!({"applicationNamespaces": ["other"], "waves": waves}));
    assert_eq!(reasons(&Layout::of(&listing, &catalog(&apps))), [Reason::NoWave]);
}

#[test]
fn a_true_parent_counts_from_any_namespace_and_its_namesake_from_none() {
    let mut apps = [stranger("argocd/root"), stranger("aaa/root"), member("team/app")];
    adopt(&mut apps, 0, 2, ChildState::Applied);
    adopt(&mut apps, 1, 2, ChildState::Applied);
    apps[2].shape.claim.annotation = Some("root".into());
    for spec in [json!({}), json!({"applicationNamespaces": []})] {
        assert_eq!(keys(&Layout::of(&rules(spec), &catalog(&apps))), ["argocd/root", "team/app"]);
    }
}

/// The one problem of a gate that is held as a whole.
#[track_caller]
fn fault(layout: &Layout) -> &str {
    assert!(layout.entries.is_empty() && !layout.waves.is_empty() && layout.waves.iter().all(|it| it.fault.is_some()));
    assert_eq!(reasons(layout), [Reason::InvalidSpec]);
    &layout.problems[0].message
}

#[test]
fn a_malformed_glob_is_named_with_its_cause() {
    let layout = Layout::of(&rules(json!({"applicationNamespaces": ["a{"]})), &catalog(&[member("team/db")]));
    assert!(fault(&layout).starts_with(r#"the glob "a{" in applicationNamespaces is malformed: unclosed alternate"#));
    let layout = lay_out(json!([{"name": "w", "clusters": ["[z-a]"]}]), &[]);
    let expected = r#"the glob "[z-a]" in clusters is malformed: invalid range; 'z' > 'a'"#;
    assert_eq!(layout.waves[0].fault.as_deref(), Some(expected));
}

fn glob_waves(waves: usize, glob: impl Fn(usize) -> String) -> Value {
    let wave = |wave| json!({"name": format!("w{wave}"), "namespaces": Vec::from_iter((0..1000).map(|at| glob(wave * 1000 + at)))});
    (0..waves).map(wave).collect()
}

#[test]
fn twenty_thousand_globs_fit_the_budget_and_twice_as_many_are_not_even_compiled() {
    let glob = |number| format!("*-{number}-{{eu,us}}-?");
    let layout = lay_out(glob_waves(20, glob), &[member("team/db-19999-eu-1")]);
    assert_eq!((reasons(&layout), layout.entries[0].wave), (vec![], Some(19)));
    let rules = rules(json!({"waves": glob_waves(40, glob)}));
    assert!(rules.waves.iter().all(|wave| wave.criteria.is_none()));
    assert!(fault(&Layout::of(&rules, &catalog(&[]))).contains("a gate's budget of 30000 fields and list items"));
}

#[test]
fn matching_stops_at_its_budget() {
    let apps: Vec<App> = (0..50).map(|number| member(&format!("team/{}{number}", "a".repeat(250)))).collect();
    let layout = lay_out(glob_waves(1, |_| "*a".repeat(100) + "*b*"), &apps);
    assert!(fault(&layout).contains("20 million steps"));
}

#[test]
fn a_gate_follows_no_more_than_its_namespace_has_left() {
    let (mut catalog, sibling) = (catalog(&[member("team/a"), member("team/b")]), GateKey::new("team", "sibling"));
    catalog.set_followed(&GateKey::new("other", "gate"), budget::NAMESPACE_FOLLOWS);
    catalog.set_followed(&GateKey::new("team", "gate"), 2);
    catalog.set_followed(&sibling, budget::NAMESPACE_FOLLOWS - 1);
    assert!(fault(&Layout::of(&rules(json!({})), &catalog)).contains("its namespace's budget of 100000"));
    catalog.set_followed(&sibling, budget::NAMESPACE_FOLLOWS - 2);
    assert_eq!(keys(&Layout::of(&rules(json!({})), &catalog)), ["team/a", "team/b"]);
}

#[test]
fn a_name_that_no_label_can_hold_is_reported() {
    let problems = |length: usize| {
        let rules = Rules::of(GateKey::new("team", "g".repeat(length)), &Default::default());
        Layout::of(&rules, &catalog(&[])).problems
    };
    assert_eq!(problems(63), []);
    assert!(problems(64)[0].message.starts_with("its name has 64 characters"));
}

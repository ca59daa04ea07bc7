use super::*;

fn naming(key: &str, annotation: &str) -> App {
    let mut app = member(key);
    app.shape.depends_on = Some(annotation.into());
    app
}

fn derived(apps: &[App]) -> Layout {
    Layout::of(&rules(json!({})), &catalog(apps))
}

/// The Applications that have to pass before this one syncs, as the batches have it.
fn needs(layout: &Layout, name: &str) -> Vec<String> {
    let entry = layout.entries.iter().find(|entry| entry.key.is_called(name)).unwrap();
    let mut is_needed = vec![false; layout.batches.len()];
    for (index, batch) in layout.batches.iter().enumerate().rev() {
        assert!(batch.needs.iter().all(|need| (*need as usize) < index), "each batch comes after what it needs");
        if index == entry.batch as usize || is_needed[index] {
            batch.needs.iter().for_each(|need| is_needed[*need as usize] = true);
        }
    }
    let needed = layout.entries.iter().filter(|it| it.wave.is_some() && is_needed[it.batch as usize]);
    let mut names: Vec<String> = needed.map(|entry| entry.key.name.to_string()).collect();
    names.sort();
    names
}

#[test]
fn spaces_line_breaks_and_a_trailing_comma_do_not_matter() {
    for annotation in ["a,b", " a , b, ", "a\nb\n", "a,\r\n\tteam/b,,a", "{a, b}", "[ab]", "te*/{a,b}", "a\u{a0}b"] {
        let layout = derived(&[member("team/a"), member("team/b"), member("team/c"), naming("team/top", annotation)]);
        assert_eq!((needs(&layout, "top"), reasons(&layout)), (vec!["a".into(), "b".into()], vec![]), "{annotation:?}");
    }
    assert!(derived(&[naming("team/top", " , ")]).is_line());
}

#[test]
fn a_malformed_annotation_holds_its_member() {
    for annotation in ["a/b/c", "/a", "a/", "{a", "a[", &"a,".repeat(5000)] {
        let layout = derived(&[member("team/a"), naming("team/top", annotation)]);
        assert_eq!(reasons(&layout), [Reason::InvalidDependency], "{annotation}");
        assert!(layout.entries[1].lacks_dependency());
    }
}

#[test]
fn a_bare_name_means_the_members_own_namespace() {
    let layout = derived(&[member("one/db"), naming("one/web", "db"), naming("two/web", "db")]);
    assert_eq!((needs(&layout, "one/web"), needs(&layout, "two/web")), (vec!["db".into()], vec![]));
    assert!(layout.problems[0].message.ends_with("the nearest name is one/db"), "{:?}", layout.problems);
}

#[test]
fn a_dependency_that_is_no_member_is_observed_if_the_gate_may_see_it() {
    let mut visible = stranger("other/visible");
    visible.shape.visible = true;
    let others = [stranger("team/near"), visible, stranger("other/hidden")];
    let layout = derived(&[&others[..], &[naming("team/top", "near, other/*")]].concat());
    assert_eq!((needs(&layout, "top"), reasons(&layout)), (vec!["near".into(), "visible".into()], vec![]));

    let probing = |apps: &[App]| derived(&[apps, &[naming("team/top", "other/hidden")]].concat()).problems;
    assert_eq!(probing(&others[2..]), probing(&[]));
}

#[test]
fn a_glob_matches_neither_its_giver_nor_an_owner_and_may_match_nothing() {
    let mut apps = [stranger("team/root"), member("team/cache"), naming("team/top", "*, root, db-*")];
    adopt(&mut apps, 0, 2, ChildState::Applied);
    let layout = derived(&apps);
    assert_eq!((needs(&layout, "top"), reasons(&layout)), (vec!["cache".into()], vec![]));
    assert!(layout.warnings[0].message.contains(r#""db-*""#) && layout.warnings.len() == 1);
    assert_eq!(reasons(&derived(&[naming("team/a", "*"), naming("team/b", "*")])), [Reason::Cycle; 2]);
}

#[test]
fn an_edge_against_the_waves_is_a_cycle_through_them() {
    let apps = [naming("team/low", "high"), numbered(1, member("team/high")), member("team/free")];
    let layout = derived(&apps);
    let path = r#"team/low → team/high → wave "0" → team/low"#;
    assert!(layout.problems.len() == 1 && layout.problems[0].message.contains(path), "{:?}", layout.problems);
    assert_eq!(needs(&layout, "high"), ["free", "low"]);
}

#[test]
fn a_long_cycle_is_cut_short_in_words() {
    let apps: Vec<App> =
        (0..10_000).map(|it| naming(&format!("team/a{it}"), &format!("a{}", (it + 1) % 10_000))).collect();
    let layout = derived(&apps);
    assert_eq!(reasons(&layout), [Reason::Cycle; 10_000]);
    assert!(layout.problems.iter().all(|it| it.message.len() < 400 && it.message.contains("(9990 more)")));
}

#[test]
fn a_thousand_that_name_a_glob_of_a_thousand_take_few_edges() {
    let lower = (0..1000).map(|it| member(&format!("team/db-{it}")));
    let apps: Vec<App> = lower.chain((0..1000).map(|it| naming(&format!("team/web-{it}"), "db-*"))).collect();
    let layout = derived(&apps);
    assert_eq!(needs(&layout, "web-7").len(), 1000);
    assert_eq!(layout.batches.iter().map(|batch| batch.needs.len()).sum::<usize>(), 4000);
}

#[test]
fn past_the_limit_on_edges_the_gate_is_held() {
    let lower = (0..1000).map(|it| member(&format!("team/db-{it}")));
    let upper = |count: usize| (0..count).map(|it| naming(&format!("team/web-{it}"), &format!("db-{{*,{it}}}")));
    assert!(!derived(&lower.clone().chain(upper(199)).collect::<Vec<_>>()).is_held);
    let layout = derived(&lower.chain(upper(200)).collect::<Vec<_>>());
    assert!(layout.is_held && layout.problems[0].message.contains("200000 edges"), "{:?}", layout.problems);
}

#[test]
fn after_makes_branches_of_waves() {
    let wave = |name: &str, after: Value| json!({"name": name, "applications": [name], "after": after});
    let waves =
        [("a", json!(null)), ("b", json!(null)), ("c", json!(["a"])), ("d", json!(["c", "b"])), ("e", json!([]))];
    let apps = waves.each_ref().map(|(name, _)| member(&format!("team/{name}")));
    let layout = lay_out(waves.into_iter().map(|(name, after)| wave(name, after)).collect(), &apps);
    let all = ["a", "b", "c", "d", "e"].map(|name| needs(&layout, name).join(""));
    assert_eq!(all, ["", "a", "a", "abc", ""]);
    for wrong in ["b", "a", "z"] {
        let layout = lay_out(json!([wave("a", json!([wrong])), wave("b", json!(null))]), &apps[..2]);
        assert!(layout.waves[0].fault.as_ref().is_some_and(|it| it.contains("no earlier wave")), "{wrong}");
    }
}

#[test]
fn gates_brings_in_the_members_that_a_visible_gate_takes() {
    let platform = GateKey::new("platform", "base");
    let of_platform = |key: &str| {
        let mut app = stranger(key);
        app.shape.gate = Some(platform.clone());
        app
    };
    let apps =
        [member("team/web"), of_platform("platform/dns"), of_platform("edge/ingress"), of_platform("other/stray")];
    let spec = json!({"waves": [{"name": "p", "gates": ["platform/base"]}, {"name": "t", "applications": ["web"]}]});
    let lay_out = |outline: Option<GateOutline>, orphans: &[&App]| {
        let mut catalog = catalog(&apps);
        catalog.gates.extend(outline.map(|outline| (platform.clone(), outline)));
        catalog.orphans.extend(orphans.iter().map(|app| app.key.clone()));
        Layout::of(&rules(spec.clone()), &catalog)
    };
    let open = GateOutline { visible: true, application_namespaces: None };
    let listing = GateOutline { application_namespaces: Some(vec!["edge".into()]), ..open.clone() };
    assert_eq!(needs(&lay_out(Some(open), &[&apps[3]]), "web"), ["dns", "ingress"]);
    assert_eq!(needs(&lay_out(Some(listing), &[]), "web"), ["dns", "ingress"]);

    let hidden = lay_out(Some(GateOutline::default()), &[]);
    assert_eq!((&hidden, &hidden.waves[0].missing[..]), (&lay_out(None, &[]), &[Missing::Gate(platform.clone())][..]));
}

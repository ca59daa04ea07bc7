use std::sync::Arc;

use proptest::prelude::*;
use serde_json::json;

use super::address::{Search, Start, web_url};
use super::feed::Reading;
use super::pages::{self, Site, View};
use super::picture::{self, Figure, Focus, Kind};
use super::rows::Row;
use super::tone::Tone;
use crate::api::{Reason, WaveRollout};
use crate::cli::cluster::fixtures::*;
use crate::cli::cluster::snapshot::Scope;
use crate::cli::cluster::verdicts::Verdicts;
use crate::model::{Catalog, GateKey, Health};

fn words(words: &str) -> Search {
    Search { words: words.to_owned(), ..Search::default() }
}

fn view(shop: &Shop, search: Search) -> View {
    let site =
        Site { server: "https://cluster".into(), shell: shell(), namespace: None, argocd_url: None, read_only: false };
    View { site: Arc::new(site), reading: Reading { at: time(0), ..Reading::of(&shop.0) }, address: "/".into(), search }
}

fn figure(shop: &Shop, search: &Search, focus: Option<(&str, &str)>) -> Figure {
    let verdicts = Verdicts::of(shop.gate(), &shop.0, time(0));
    let entry = |name: &str| verdicts.position(&key(name)).unwrap();
    let batch = |name: &str| verdicts.layout.entries[entry(name)].batch as usize;
    let focus = focus.map(|(name, root)| Focus { entry: entry(name), root: Some(batch(root)) });
    picture::fold(&verdicts, &Row::all(&verdicts), search, focus)
}

/// Sorted, with `=>` on the path to the root cause.
fn arrows(figure: &Figure) -> Vec<String> {
    let name = |node: usize| if figure.nodes[node].kind == Kind::Join { "·" } else { &figure.nodes[node].label.text };
    let sign = |is_on_path: bool| if is_on_path { "=>" } else { "->" };
    let mut arrows: Vec<String> =
        figure.edges.iter().map(|it| format!("{} {} {}", name(it.from), sign(it.is_on_path), name(it.to))).collect();
    arrows.sort();
    arrows
}

fn roots(figure: &Figure) -> Vec<&str> {
    figure.nodes.iter().filter(|node| node.is_root).map(|node| &*node.label.text).collect()
}

fn every_page(shop: &Shop, application: &str) -> [String; 4] {
    let (view, gate) = (view(shop, Search::default()), &shop.gate().key);
    let application = pages::application(&view, &key(application));
    [pages::gates(&view), pages::gate(&view, gate), application, pages::history(&view, gate, None)].map(String::from)
}

#[test]
fn the_path_runs_from_the_root_cause_through_what_it_holds_and_no_other_branch() {
    let shop = Shop::with_a_broken_branch();
    let whole = figure(&shop, &Search::default(), None);
    assert_eq!(arrows(&whole), ["api -> web", "cache => worker", "db -> api", "db -> cache", "worker => report"]);
    assert_eq!(roots(&whole), ["cache"]);
    let of_worker = figure(&shop, &Search::default(), Some(("worker", "cache")));
    assert_eq!(arrows(&of_worker), ["api -> web", "cache => worker", "db -> api", "db -> cache", "worker -> report"]);

    let line = figure(&Shop::stuck(Reason::Degraded, "its health is Degraded"), &Search::default(), None);
    assert_eq!(arrows(&line), ["wave api => wave edge", "wave data => wave api"]);
    assert_eq!(roots(&line), ["wave data"]);
    assert_eq!(roots(&figure(&Shop::at_rest(), &Search::default(), None)), [""; 0]);
}

#[test]
fn after_a_rollback_the_root_cause_is_the_wave_that_failed_and_a_suspended_gate_has_none() {
    let mut shop = Shop::at_rest();
    shop.report("shop", &["db-eu", "api", "edge"].map(|name| blocker(name, Reason::AwaitingTurn, "")));
    let cause = r#"rolled back. The failure: wave "api", namespace "api", Application argocd/api: it timed out"#;
    condition(shop.gate_mut(), crate::api::STALLED, true, Reason::RolledBack, cause);
    assert_eq!(super::cause::culprit(shop.gate()), Some("argocd/api"));
    assert_eq!(arrows(&figure(&shop, &Search::default(), None)), ["wave api => wave edge", "wave data -> wave api"]);

    condition(shop.gate_mut(), crate::api::STALLED, true, Reason::RolledBack, "rolled back");
    shop.gate_mut().status.rollout.as_mut().unwrap().rollback =
        from_json(json!({"wave": "edge", "cause": "", "specs": ""}));
    assert_eq!(roots(&figure(&shop, &Search::default(), None)), ["wave edge"]);

    let mut suspended = Shop::stuck(Reason::Suspended, "it is suspended");
    suspended.gate_mut().spec.suspend = true;
    assert_eq!(roots(&figure(&suspended, &Search::default(), None)), [""; 0]);
}

#[test]
fn a_split_wave_lies_between_its_neighbours_and_a_glob_is_one_point() {
    let mut shop = Shop::with(&["db", "api-store-a", "api-store-b", "api-x", "api-y", "edge"].map(String::from));
    ["api-x", "api-y"]
        .into_iter()
        .for_each(|name| shop.change(name, |app| app.shape.depends_on = Some("api-store-*".into())));
    shop.report("shop", &[]);
    let expected = [
        "api-store-a -> ·",
        "api-store-b -> ·",
        "api-x -> wave api",
        "api-y -> wave api",
        "wave api -> wave edge",
        "wave data -> api-store-a",
        "wave data -> api-store-b",
        "· -> api-x",
        "· -> api-y",
    ];
    assert_eq!(arrows(&figure(&shop, &Search::default(), None)), expected);
}

#[test]
fn a_thousand_in_chains_fold_to_the_broken_chain_and_a_search_unfolds_another() {
    let name = |place: usize| format!("app-{place:03}");
    let members: Vec<_> =
        (0..1000).map(|place: usize| (name(place), place.checked_sub(250).map(name).unwrap_or_default())).collect();
    let mut shop = Shop::graph(&members);
    shop.report(
        "shop",
        &[blocker("app-300", Reason::Degraded, ""), waiting("app-550", "app-300"), waiting("app-800", "app-300")],
    );
    let folded = figure(&shop, &Search::default(), None);
    assert_eq!(arrows(&folded), ["997 healthy -> app-300", "app-300 => app-550", "app-550 => app-800"]);
    let searched = figure(&shop, &words("APP-257"), None);
    let cut_short: Vec<&str> =
        searched.nodes.iter().filter(|node| node.leads_on).map(|node| &*node.label.text).collect();
    assert_eq!(cut_short, ["app-507"], "app-757 depends on it, and is folded");
    let searched = arrows(&searched);
    assert!(
        ["app-007 -> app-257", "app-257 -> app-507"].iter().all(|it| searched.contains(&it.to_string())),
        "{searched:?}"
    );
}

#[test]
fn a_large_wave_lists_what_is_wrong_and_what_was_searched_for_and_counts_the_rest() {
    let mut shop = Shop::with(&(0..1000).map(|place| format!("db-{place:03}")).collect::<Vec<_>>());
    shop.report("shop", &[blocker("db-500", Reason::Degraded, "")]);
    let lines = |search: &Search| -> Vec<String> {
        figure(&shop, search, None).nodes.remove(0).contents.into_iter().map(|line| line.text).collect()
    };
    assert_eq!(lines(&Search::default()), ["db-500", "999 healthy"]);
    assert_eq!(lines(&words("db 123")), ["db-123", "db-500", "998 healthy"]);
    let page = pages::gate(&view(&shop, Search::default()), &shop.gate().key).into_string();
    assert!(page.contains("50 of 1000") && page.len() < 40_000, "{}", page.len());
}

#[test]
fn nothing_is_called_healthy_on_no_evidence() {
    let tones = |shop: &Shop| -> Vec<(String, Tone)> {
        let verdicts = Verdicts::of(shop.gate(), &shop.0, time(0));
        Row::all(&verdicts).iter().map(|row| (row.key.name.to_string(), row.tone)).collect()
    };
    let mut unreported = Shop::with(&["db".to_owned()]);
    unreported.gate_mut().status = Default::default();
    assert_eq!(tones(&unreported), [("db".to_owned(), Tone::Waiting)]);

    let mut unreadable = Shop::stuck(Reason::Degraded, "its health is Degraded");
    (unreadable.0.catalog, unreadable.0.application_scope) = (Catalog::new("argocd"), Scope::Only([].into()));
    let expected = [("db-eu", Tone::Broken), ("api", Tone::Waiting), ("edge", Tone::Waiting)];
    assert_eq!(tones(&unreadable), expected.map(|(name, tone)| (name.to_owned(), tone)));
}

#[test]
fn gates_that_need_a_person_come_first() {
    let mut shop = Shop::stuck(Reason::SyncFailed, "its sync failed");
    let mut moving = member("moving", V1);
    moving.shape.gate = Some(GateKey::new("argocd", "busy"));
    shop.add(moving);
    ["busy", "at-rest"].into_iter().for_each(|name| shop.add_gate(name, json!({})));
    shop.report("busy", &[blocker("moving", Reason::Progressing, "")]);
    let [page, ..] = every_page(&shop, "api");
    let order = ["Needs a person", ">argocd/shop<", "Under way", ">argocd/busy<", "<h2>Ready", ">argocd/at-rest<"];
    assert!(order.map(|text| page.find(text).expect(text)).is_sorted(), "{page}");

    for (reason, needs_person) in [(Reason::Degraded, true), (Reason::ComparisonError, true), (Reason::Syncing, false)]
    {
        let [page, ..] = every_page(&Shop::stuck(reason, ""), "api");
        assert_eq!(page.contains("Needs a person"), needs_person, "{reason}");
    }
}

fn record(shop: &mut Shop, rollout: serde_json::Value, tasks: serde_json::Value) {
    let spec = json!({"gate": "shop", "number": 1, "part": 1, "rollout": rollout, "tasks": tasks});
    let mut object = WaveRollout::new("", from_json(spec));
    object.metadata.owner_references = Some(vec![Default::default()]);
    shop.0.rollouts.insert(("argocd".into(), "shop-1".into()), Arc::new(object));
}

#[test]
fn text_from_a_cluster_stays_text_on_every_page() {
    let text = "\"'><script>\u{202e}\u{1b}";
    let mut shop = Shop::stuck(Reason::SyncFailed, text);
    shop.change("db-eu", |app| compare(app, text, false));
    shop.gate_mut().annotations.insert(crate::api::keys::SUSPEND.into(), text.into());
    shop.gate_mut().status.waves[2].name = text.into();
    let rollout = json!({
        "token": "a1", "phase": "RolledBack", "startedAt": time(-60), "revisions": [text], "applications": 1, "parts": 1,
        "rollback": {"wave": text, "cause": text, "specs": "", "kept": [text]}, "waves": [{"name": text, "releasedAt": time(-50)}],
        "interventions": [{"action": "Approved", "at": time(-50), "by": text, "subject": text, "detail": text}],
    });
    record(&mut shop, rollout, json!([]));
    for page in every_page(&shop, "db-eu") {
        assert!(page.contains(r"&quot;'&gt;&lt;script&gt;\u{202e}\u{1b}"), "{page}");
        assert!(!page.contains("<script") && !page.contains(['\u{202e}', '\u{1b}']), "{page}");
    }
}

#[test]
fn a_timeline_ends_with_its_rollback_and_not_with_the_hold() {
    let mut shop = Shop::at_rest();
    let at = |seconds: i64| time(seconds - 86_400);
    let rollout = json!({
        "token": "a1", "phase": "RolledBack", "startedAt": at(0), "applications": 1, "parts": 1,
        "rollback": {"wave": "api", "cause": "its sync failed", "specs": ""},
        "waves": [
            {"name": "data", "releasedAt": at(0), "healthyAt": at(10), "passedAt": at(40)},
            {"name": "api", "releasedAt": at(50)},
            {"name": "verify", "checks": [{"name": "smoke", "phase": "Failed", "message": "<b>", "decidedAt": at(70)}]},
        ],
        "interventions": [{"action": "Approved", "at": at(50), "by": "release-manager", "subject": "api"}],
    });
    let task = json!({"application": "argocd/api", "uid": "", "target": "", "state": "Returned", "startedAt": at(80), "finishedAt": at(99)});
    record(&mut shop, rollout, json!([task]));
    let [.., page] = every_page(&shop, "api");
    let bar = regex::Regex::new(r#"class="(\w+)" x="([\d.]+)%" y="\d+%" width="([\d.]+)%""#).unwrap();
    let bars: Vec<[&str; 3]> = bar.captures_iter(&page).map(|found| found.extract().1).collect();
    let expected = [
        ["syncing", "0.0", "10.0"],
        ["soaking", "10.0", "30.0"],
        ["syncing", "50.0", "30.0"],
        ["returning", "80.0", "19.0"],
    ];
    assert_eq!(bars, expected);
    assert!(page.contains(r#"x="50.0%" y="17"><title>release-manager approved api"#), "{page}");
    assert!(page.contains(r#"x="70.0%" y="17"><title>check smoke of wave verify: Failed, &lt;b&gt;"#), "{page}");
    assert!(page.contains("rolled back: its sync failed"));
}

#[test]
fn a_start_is_a_gate_or_the_path_of_anyones_address_and_a_link_is_to_the_web() {
    let address = |text: &str| Ok(Start::Address(text.to_owned()));
    assert_eq!("http://127.0.0.1:9/gates/a/b?q=c#token=old".parse(), address("/gates/a/b?q=c"));
    assert_eq!("/applications/a/b".parse(), address("/applications/a/b"));
    assert_eq!("http://localhost:9".parse(), address("/"));
    assert!(matches!("team/shop".parse(), Ok(Start::Gate(_))) && "/a b".parse::<Start>().is_err());
    assert_eq!(web_url("https://example.com/argocd/"), Ok("https://example.com/argocd".to_owned()));
    assert!(
        ["javascript:alert(1)", "javascript://a/%0aalert(1)", "example.com", ""].iter().all(|it| web_url(it).is_err())
    );
}

/// A member's wave, what it names (past the last member, a glob or nothing that exists), and whether it is broken.
fn members() -> impl Strategy<Value = Vec<(i64, Vec<usize>, bool)>> {
    (1..40_i64, 0..80_usize).prop_flat_map(|(waves, size)| {
        prop::collection::vec((0..waves, prop::collection::vec(0..size + 4, 0..3), prop::bool::weighted(0.2)), size)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_gate_is_drawn_within_bounds_with_each_application_counted_once(members in members(), has_cycles: bool) {
        let mut shop = Shop::with(&[]);
        let mut blockers = Vec::new();
        for (place, (wave, named, is_broken)) in members.iter().enumerate() {
            let is_allowed = |other: &&usize| has_cycles || members.get(**other).is_none_or(|it| (it.0, **other) < (*wave, place));
            let name = |other: &usize| if *other > members.len() { format!("m{}*", other % 9) } else { format!("m{other}") };
            let mut app = member(&format!("m{place}"), V1);
            app.shape.depends_on = Some(named.iter().filter(is_allowed).map(name).collect::<Vec<_>>().join(",").into());
            app.shape.sync_wave = crate::model::SyncWave::Number(*wave);
            app.health = if *is_broken { Health::Degraded } else { Health::Healthy };
            blockers.extend(is_broken.then(|| blocker(&app.key.name, Reason::Degraded, "")));
            shop.0.catalog.insert(app);
        }
        shop.add_gate("shop", json!({}));
        shop.report("shop", &blockers);

        let figure = figure(&shop, &Search::default(), None);
        prop_assert!(figure.nodes.len() <= 200 && figure.edges.len() <= 160);
        prop_assert!(roots(&figure).len() <= 1 && (blockers.is_empty() || roots(&figure).len() == 1));
        let drawing = picture::draw(&figure).into_string();
        prop_assert!(!drawing.contains("NaN") && !drawing.contains("inf"), "{}", drawing);
        if !figure.nodes.iter().any(|node| node.detail == "waves, folded") {
            let own = figure.nodes.iter().filter(|node| matches!(node.kind, Kind::Application | Kind::Fold));
            let labels = own.map(|node| &node.label).chain(figure.nodes.iter().flat_map(|node| &node.contents));
            let counted: usize = labels.map(|label| label.text.split_once(' ').map_or(1, |it| it.0.parse().unwrap())).sum();
            let layout = shop.gate().layout(&shop.0.catalog);
            prop_assert_eq!(counted, layout.entries.iter().filter(|entry| entry.wave.is_some()).count());
        }
    }
}

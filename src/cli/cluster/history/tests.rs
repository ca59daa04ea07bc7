use serde_json::{Value, json};

use super::report::{Filter, Report};
use super::text::render;
use crate::api::WaveRollout;
use crate::model::GateKey;

const FIRST: &str = "1111111aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
const BROKEN: &str = "2222222bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb";
const FIX: &str = "3333333ccccccccccccccccccccccccccccccccc";

fn at(time: &str) -> String {
    format!("2027-01-04T{time}.000000Z")
}

fn task(name: &str, wave: &str, state: &str, revision: &str) -> Value {
    let application = format!("argocd/{name}");
    json!({"application": application, "uid": "", "target": "", "wave": wave, "state": state, "revision": revision, "startedAt": at("09:00:01")})
}

fn object(number: i64, part: i64, rollout: Value, tasks: Value) -> WaveRollout {
    let spec = json!({"gate": "shop", "number": number, "part": part, "rollout": rollout, "tasks": tasks});
    WaveRollout::new("", serde_json::from_value(spec).unwrap())
}

fn objects() -> Vec<WaveRollout> {
    let first = json!({
        "token": "a1", "phase": "Succeeded", "startedAt": at("08:00:00"), "finishedAt": at("08:01:30"),
        "revisions": [FIRST], "summary": "1111111", "applications": 1, "parts": 1,
        "interventions": [{"action": "Forced", "at": at("08:30:00"), "by": "on-call", "subject": "argocd/edge", "detail": "an \u{1b}[2Jincident"}],
    });
    let second = json!({
        "token": "b2", "phase": "RolledBack", "startedAt": at("09:00:00"),
        "revisions": [BROKEN, FIX], "summary": "3333333", "applications": 3, "parts": 2,
        "rollback": {"wave": "api", "cause": "wave \"api\": its sync failed", "specs": ""},
        "waves": [
            {"name": "db", "releasedAt": at("09:00:01"), "healthyAt": at("09:00:21"), "passedAt": at("09:05:21")},
            {"name": "api", "releasedAt": at("09:06:00"), "approvedBy": "release-manager"},
            {"name": "edge", "soakedThrough": at("07:00:00")},
        ],
        "interventions": [{"action": "Approved", "at": at("09:06:00"), "by": "release-manager", "subject": "api", "detail": "3333333"}],
    });
    let mut stranded = task("cache", "db", "NotReturned", FIX);
    stranded["message"] = "it is a first install, and has nothing to return to".into();
    vec![
        object(2, 2, Value::Null, json!([stranded, task("db", "db", "Returned", FIX)])),
        object(1, 1, first, json!([task("db", "db", "Synced", FIRST)])),
        object(2, 1, second, json!([task("api", "api", "Returned", FIX), task("other", "api", "Unchanged", "")])),
        object(3, 2, Value::Null, json!([task("db", "db", "Waiting", FIX)])),
    ]
}

fn report(filter: &Filter) -> Result<Report, String> {
    Report::of(&GateKey::new("argocd", "shop"), objects(), filter)
}

fn text(filter: &Filter) -> String {
    let text = render(&report(filter).unwrap(), filter, at("09:20:00").parse().unwrap());
    anstream::adapter::strip_str(&text).to_string()
}

#[test]
fn all_rollouts_one_in_full_and_those_of_one_application() {
    let filters = [
        Filter::default(),
        Filter { rollout: Some("2".into()), ..Filter::default() },
        Filter { rollout: Some("a1".into()), ..Filter::default() },
        Filter { application: Some("db".into()), ..Filter::default() },
        Filter { application: Some("argocd/edge".into()), ..Filter::default() },
    ];
    insta::assert_snapshot!(filters.map(|filter| text(&filter)).join("\n-----\n"));
}

#[test]
fn a_revision_finds_the_rollouts_that_had_it_even_if_it_was_replaced() {
    let numbers = |revision: &str| {
        let report = report(&Filter { revision: Some(revision.into()), ..Filter::default() }).unwrap();
        report.rollouts.iter().map(|rollout| rollout.number).collect::<Vec<_>>()
    };
    assert_eq!(
        [numbers("1111111"), numbers("2222222BB"), numbers(FIX), numbers("bbbb")],
        [vec![1], vec![2], vec![2], vec![]]
    );
}

#[test]
fn a_rollout_that_is_not_on_record_is_an_error_that_says_which_are() {
    let error = report(&Filter { rollout: Some("3".into()), ..Filter::default() }).err().unwrap();
    assert_eq!(error, "the gate argocd/shop has no rollout \"3\" on record; it has 1 to 2");
}

#[test]
fn an_older_rollout_may_go_on_beside_the_newest_and_a_rollback_may_keep_a_dependency() {
    let whole =
        |phase: &str| json!({"token": "", "phase": phase, "startedAt": at("09:00:00"), "applications": 1, "parts": 1});
    let (mut open, mut returned, mut newest) = (whole("Releasing"), whole("RolledBack"), whole("Succeeded"));
    open["interventions"] =
        json!([{"action": "Skipped", "at": at("09:01:00"), "by": "on-call", "subject": "app:argocd/cache"}]);
    returned["rollback"] = json!({"wave": "0", "cause": "its sync failed", "specs": "", "kept": ["argocd/db"]});
    newest["unfinished"] = json!([2, 3]);
    let objects = [whole("Releasing"), open, returned, newest]
        .into_iter()
        .zip(1..)
        .map(|(it, number)| object(number, 1, it, json!([])));
    let page = |filter: Filter| {
        let report = Report::of(&GateKey::new("argocd", "shop"), objects.clone().collect(), &filter).unwrap();
        let phases: Vec<String> = report.rollouts.iter().map(|rollout| format!("{:?}", rollout.phase)).collect();
        (phases.join(" "), render(&report, &filter, at("09:20:00").parse().unwrap()))
    };
    assert_eq!(page(Filter::default()).0, "Succeeded RolledBack Releasing Replaced");
    let (_, third) = page(Filter { rollout: Some("3".into()), ..Filter::default() });
    assert!(third.contains("Kept, as another branch has built on them: argocd/db"), "{third}");
    let (phases, of_cache) = page(Filter { application: Some("cache".into()), ..Filter::default() });
    assert!(phases == "Releasing" && of_cache.contains("on-call skipped argocd/cache"), "{of_cache}");
}

mod digests;
mod nulls;

use std::sync::Arc;

use kube::api::Patch;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::model::*;

fn synced() -> Value {
    let source = json!({"repoURL": "https://git.example/shop.git", "path": "db", "targetRevision": "main"});
    let destination = json!({"server": "https://kubernetes.default.svc", "namespace": "db"});
    json!({
        "metadata": {"name": "db", "namespace": "argocd", "uid": "u", "resourceVersion": "7", "labels": {"wavegate.io/gate": "shop"}},
        "spec": {"project": "default", "source": source, "destination": destination,
                 "syncPolicy": {"automated": {"prune": true}, "syncOptions": ["CreateNamespace=true"], "retry": {"limit": 2, "refresh": true}}},
        "status": {
            "health": {"status": "Healthy"},
            "sync": {"status": "Synced", "revision": "abc", "comparedTo": {"source": source, "destination": destination}},
            "resources": [{"group": "apps", "kind": "Deployment", "namespace": "db", "name": "db", "status": "Synced"}],
            "history": [{"id": 3, "revision": "old", "source": source, "deployedAt": "2027-01-04T08:00:00Z"}],
        },
    })
}

/// Synced to one source or a list of them, at the revision `abc`, by Argo CD.
fn with_sources(sources: Value) -> Value {
    let mut object = synced();
    let (source, revision, value) = match sources.as_array() {
        Some(list) => ("sources", "revisions", json!(vec!["abc"; list.len()])),
        None => ("source", "revision", json!("abc")),
    };
    object["spec"]["source"].take();
    object["spec"][source] = sources.clone();
    object["status"]["sync"]["comparedTo"][source] = sources.clone();
    object["status"]["sync"][revision] = value.clone();
    object["status"]["history"] = json!([{"id": 3, source: sources, revision: value}]);
    object
}

fn read(object: &Value) -> App {
    read_application(&object.to_string(), DEFAULT_TRACKING_LABEL).unwrap()
}

fn read_with(change: impl FnOnce(&mut Value)) -> App {
    let mut object = synced();
    change(&mut object);
    read(&object)
}

#[test]
fn what_go_omits_is_no_difference_and_all_else_is() {
    let padded = read_with(|it| {
        it["spec"]["source"]["directory"] = json!({"recurse": false, "jsonnet": {}, "include": ""});
        it["spec"]["ignoreDifferences"] = json!([]);
    });
    assert_eq!(padded.target().unwrap().digest, read(&synced()).target().unwrap().digest);
    for (pointer, field, value) in [
        ("/spec/source", "path", json!("other")),
        ("/spec/source", "helm", json!({"valuesObject": {"enabled": false}})),
        ("/spec/destination", "namespace", json!("other")),
        ("/spec", "ignoreDifferences", json!([{"kind": "Deployment"}])),
        ("/spec", "sources", json!([{"repoURL": "https://git.example/other.git"}])),
        ("/status/sync", "revision", json!("")),
        ("/status/sync", "status", json!("Unknown")),
    ] {
        let app = read_with(|it| it.pointer_mut(pointer).unwrap()[field] = value);
        assert_eq!(app.comparison, Comparison::Pending, "{field}");
    }
}

/// Operations and stored status hold these digests, so another value would have a new release sync them again.
#[test]
fn the_digest_of_a_target_is_a_format() {
    assert_eq!(read(&synced()).target().unwrap().digest.to_string(), "a6cdc5b2d62044b3");
}

#[test]
fn sources_follow_one_ref_only_if_they_differ_in_nothing_but_how_they_render() {
    let head = |field: &str, value: Value| {
        let mut source = synced()["spec"]["source"].take();
        source[field] = value;
        read(&with_sources(source)).target().unwrap().revisions[0].head
    };
    let plain = head("path", json!("db"));
    for field in ["path", "helm", "kustomize", "directory", "plugin", "ref", "name"] {
        assert_eq!(head(field, json!({"other": 1})), plain, "{field}");
    }
    for field in ["tagPrefix", "notYetInvented"] {
        assert_eq!(head(field, json!("")), plain, "{field}");
        assert_ne!(head(field, json!("db/")), plain, "{field}");
        assert_ne!(head(field, json!("db/")), head(field, json!("api/")), "{field}");
    }
}

#[test]
fn a_hydrator_may_sync_from_a_repository_of_its_own() {
    let compared_to = |repository: &str| {
        let mut object = with_sources(json!({"repoURL": repository, "path": "db", "targetRevision": "prod"}));
        object["spec"]["source"].take();
        object["spec"]["sourceHydrator"] = json!({
            "drySource": {"repoURL": "https://git.example/dry.git", "path": "db", "targetRevision": "main"},
            "syncSource": {"repoURL": "https://git.example/hydrated.git", "path": "db", "targetBranch": "prod"},
        });
        read(&object)
    };
    assert!(compared_to("https://git.example/hydrated.git").target().unwrap().sources.contains("hydrated.git"));
    assert_eq!(compared_to("https://git.example/dry.git").comparison, Comparison::Pending);
}

#[test]
fn an_integer_that_argo_cd_has_rounded_is_no_difference() {
    let compared = |written: i64, shown: i64| {
        let app = read_with(|it| {
            it["spec"]["source"]["helm"]["valuesObject"]["id"] = json!(written);
            it["status"]["sync"]["comparedTo"]["source"]["helm"]["valuesObject"]["id"] = json!(shown);
        });
        app.is_sound()
    };
    assert!(compared(1_234_567_890_123_456_789, 1_234_567_890_123_456_800));
    assert!(!compared(9_007_199_254_740_991, 9_007_199_254_740_990));
}

#[test]
fn only_errors_of_the_comparison_count() {
    let with = |kind: &str| read_with(|it| it["status"]["conditions"] = json!([{"type": kind, "message": "no"}]));
    assert!(["ComparisonError", "InvalidSpecError", "UnknownError"].iter().all(|kind| with(kind).has_error()));
    assert!(with("SyncError").is_sound());
}

#[test]
fn a_failed_sync_gives_the_cause_that_only_its_resources_have() {
    let message_for = |cause: String| {
        let resources = json!([{"status": "Synced", "message": "fine"}, {"status": "SyncFailed", "message": cause}]);
        let state = json!({"phase": "Failed", "message": "a task is not valid", "operation": {}, "syncResult": {"resources": resources}});
        read_with(|it| it["status"]["operationState"] = state).operation.unwrap().message
    };
    let lost =
        message_for(format!("{}: dial tcp 127.0.0.1:1: connect: connection refused", "no resources: ".repeat(50)));
    assert!(lost.starts_with("a task is not valid: no resources") && lost.chars().count() <= 300, "{lost}");
    assert!(tells_of_lost_cluster(&lost));
    assert!(!tells_of_lost_cluster(&message_for("failed calling webhook: dial tcp: connection refused".to_owned())));
}

#[test]
fn a_tracking_id_counts_only_on_the_object_that_it_names() {
    let claim = |id: &str| {
        read_with(|it| it["metadata"]["annotations"] = json!({"argocd.argoproj.io/tracking-id": id}))
            .shape
            .claim
            .annotation
    };
    assert_eq!(claim("root:argoproj.io/Application:argocd/db").as_deref(), Some("root"));
    assert_eq!(claim("root:argoproj.io/Application:argocd/other"), None);
}

#[test]
fn an_application_that_does_not_parse_keeps_its_place() {
    let app = read_with(|it| it["status"]["resources"] = json!("many"));
    assert!(matches!(app.comparison, Comparison::Unreadable(_)));
    assert_eq!((app.shape.gate, &*app.shape.destination.namespace), (Some(GateKey::new("argocd", "shop")), "db"));
}

fn stamp(purpose: Purpose) -> Stamp {
    let digest = |text: &str| Digest::of([text]);
    Stamp {
        purpose,
        target: digest("t"),
        attempt: digest("a"),
        rollout: Some(digest("r")),
        previous: Some(3),
        leftovers: None,
        follows_rollback: true,
    }
}

fn body(patch: Patch<Value>) -> Value {
    match patch {
        Patch::Merge(body) => body,
        Patch::Json(steps) => json!(steps),
        other => panic!("an unexpected kind of patch: {other:?}"),
    }
}

fn patch(object: &Value, work: Work, purpose: Purpose) -> Result<Value, PatchError> {
    let verb = Verb::Operate { work, prune: true, stamp: stamp(purpose), reason: "it is its turn".into() };
    patch_for(&Action { app: Arc::new(read(object)), wave: None, verb, cause: "" }, Some(&object.to_string())).map(body)
}

#[test]
fn a_sync_carries_its_source_its_options_and_its_stamp() {
    let target = read(&synced()).target().unwrap().clone();
    let patch = patch(&synced(), Work::Sync(target.clone()), Purpose::Sync).unwrap();
    let (source, options) = (&synced()["spec"]["source"], ["CreateNamespace=true"]);
    assert_eq!(
        patch["operation"]["sync"],
        json!({"source": source, "revision": "abc", "prune": true, "syncOptions": options})
    );
    assert_eq!(patch["operation"]["retry"], json!({"limit": 2}));
    assert_eq!(patch["operation"]["info"][0], json!({"name": "Reason", "value": "it is its turn"}));
    assert_eq!(
        (&patch["metadata"]["resourceVersion"], &patch["status"]),
        (&json!("7"), &json!({"operationState": null}))
    );

    let operation = read_with(|it| it["operation"] = patch["operation"].clone()).operation.unwrap();
    assert_eq!((operation.stamp(), operation.content), (Some(&stamp(Purpose::Sync)), Some(target.content)));
}

#[test]
fn a_prune_names_only_the_leftovers_and_never_nothing() {
    assert!(matches!(patch(&synced(), Work::Prune, Purpose::Prune), Err(PatchError::NothingTo(_))));
    let mut object = synced();
    object["status"]["resources"] = json!([
        {"kind": "Service", "namespace": "db", "name": "old", "status": "OutOfSync", "requiresPruning": true},
        {"kind": "Service", "namespace": "db", "name": "new", "status": "OutOfSync"},
        {"group": "batch", "kind": "Job", "namespace": "db", "name": "migrate", "hook": true, "requiresPruning": true},
    ]);
    let resources = &patch(&object, Work::Prune, Purpose::Prune).unwrap()["operation"]["sync"]["resources"];
    assert_eq!(*resources, json!([{"group": "", "kind": "Service", "namespace": "db", "name": "old"}]));
}

#[test]
fn a_rollback_takes_its_history_entry_and_runs_no_hooks() {
    let sync = &patch(&synced(), Work::Rollback(3), Purpose::Rollback).unwrap()["operation"]["sync"];
    assert_eq!((&sync["revision"], &sync["syncStrategy"]), (&json!("old"), &json!({"apply": {}})));
    assert!(patch(&synced(), Work::Rollback(2), Purpose::Rollback).is_err());
}

#[test]
fn a_reminder_changes_a_pending_refresh_unless_it_is_a_hard_one() {
    let remind = |pending: &str| {
        let mut object = synced();
        object["metadata"]["annotations"]["argocd.argoproj.io/refresh"] = pending.into();
        let action = Action { app: Arc::new(read(&object)), wave: None, verb: Verb::Remind, cause: "" };
        patch_for(&action, Some(&object.to_string())).map(body)
    };
    let changed = json!({"resourceVersion": "7", "annotations": {"argocd.argoproj.io/refresh": "reminder-7"}});
    assert_eq!(remind("normal").unwrap(), json!({"metadata": changed}));
    assert!(remind("hard").is_err());
}

fn pointers(value: &Value, path: String, all: &mut Vec<String>) {
    value.as_object().into_iter().flatten().for_each(|(key, field)| pointers(field, format!("{path}/{key}"), all));
    value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .for_each(|(at, item)| pointers(item, format!("{path}/{at}"), all));
    all.push(path);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn whatever_the_spec_and_status_hold_there_is_a_snapshot(places in any::<[(prop::sample::Index, u8); 2]>()) {
        let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
        let odd = [json!(null), json!(-1e300), json!("é\u{0}"), json!([null]), json!({"a": {}}), json!(true), deep];
        let mut object = synced();
        for (place, value) in places {
            let mut all = Vec::new();
            ["spec", "status"].iter().for_each(|root| pointers(&object[root], format!("/{root}"), &mut all));
            *object.pointer_mut(&all[place.index(all.len())]).unwrap() = odd[usize::from(value) % odd.len()].clone();
        }
        prop_assert_eq!(read(&object).shape.gate, Some(GateKey::new("argocd", "shop")));
    }
}

#[test]
fn ignore_drift_excuses_missing_but_not_what_it_hides_nor_a_first_install() {
    let health = |ignores: &str, other: &str, is_installed: bool| {
        let app = read_with(|it| {
            it["metadata"]["annotations"] = json!({"wavegate.io/ignore-drift": ignores});
            it["status"]["health"]["status"] = "Missing".into();
            it["status"]["resources"] = json!([{"health": {"status": "Missing"}}, {"health": {"status": other}}]);
            if !is_installed {
                it["status"]["history"].take();
            }
        });
        app.health
    };
    assert_eq!(health("true", "Healthy", true), Health::Healthy);
    assert_eq!(health("true", "Progressing", true), Health::Progressing);
    assert_eq!([health("false", "Healthy", true), health("true", "Healthy", false)], [Health::Missing; 2]);
}

#[test]
fn a_deletion_is_held_only_where_status_shows_that_and_confirmed_only_since_it_began() {
    let read = |approved: &str, is_heeded: bool| {
        let application = json!({
            "metadata": {
                "name": "db", "namespace": "argocd", "deletionTimestamp": "2030-01-01T12:00:00Z",
                "finalizers": ["resources-finalizer.argocd.argoproj.io/background"],
                "annotations": {"argocd.argoproj.io/deletion-approved": approved},
            },
            "spec": {"syncPolicy": {"syncOptions": ["Delete=confirm"]}},
            "status": {"resources": [{"kind": "Service", "name": "db", "requiresDeletionConfirmation": is_heeded}]},
        });
        let app = super::read_application(&application.to_string(), super::DEFAULT_TRACKING_LABEL).unwrap();
        (app.awaits_confirmation(), app.removal.is_unheeded)
    };
    assert_eq!(read("2030-01-01T11:59:59Z", true), (true, false));
    assert_eq!(read("yes", false), (true, true));
    assert_eq!(read("2030-01-01T13:00:00+01:00", true), (false, false));
}

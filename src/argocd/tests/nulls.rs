use serde_json::{Value, json};

use super::{patch, read, with_sources};
use crate::model::{Comparison, Purpose, Work};

fn chart(values: Value) -> Value {
    json!({"repoURL": "https://charts.example", "chart": "db", "targetRevision": "1.x", "helm": {"valuesObject": values}})
}

/// What a merge patch leaves of a new value.
fn merged(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.iter().filter(|it| !it.1.is_null()).map(|(key, it)| (key, merged(it))).collect()
        }
        Value::Array(items) => items.iter().map(merged).collect(),
        other => other.clone(),
    }
}

/// Argo CD has synced it, and stored no null.
fn adopted(sources: Value) -> Value {
    let mut object = with_sources(sources);
    object["status"] = merged(&object["status"]);
    object
}

fn operation(object: &Value, work: Work) -> Value {
    let mut patch = patch(object, work, Purpose::Sync).unwrap();
    if patch.is_array() { patch[1]["value"].take() } else { patch["operation"].take() }
}

fn sync(object: &Value) -> Value {
    operation(object, Work::Sync(read(object).target().unwrap().clone()))
}

/// WaveGate has synced it, as the entry 4.
fn deployed(sources: Value) -> Value {
    let mut object = adopted(sources);
    let operation = merged(&sync(&object));
    let mut entry = operation["sync"].clone();
    (entry["id"], entry["initiatedBy"]) = (json!(4), operation["initiatedBy"].clone());
    object["status"]["history"].as_array_mut().unwrap().push(entry);
    object["status"]["operationState"] = json!({"phase": "Succeeded", "operation": operation});
    object
}

#[test]
fn each_null_is_also_a_parameter_unless_the_user_has_one_there() {
    let values =
        json!({"a": {"b": null, "c": 1}, "x.y/z~,=": null, "list": [null, {"k": null}], "set": {"b": null}, "": null});
    let mut source = chart(values.clone());
    source["helm"]["parameters"] = json!([{"name": "set", "value": "1"}, {"name": "a.bc", "value": "2"}]);
    let helm = sync(&adopted(source))["sync"]["source"]["helm"].take();
    let names: Vec<&Value> = helm["parameters"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["a.b", "list[1].k", r"x\.y/z~\,\=", "set", "a.bc"]);
    assert_eq!(helm["valuesObject"], values);
}

#[test]
fn a_patch_with_nulls_applies_only_to_the_version_that_was_judged() {
    let steps = patch(&adopted(chart(json!({"a": null}))), Work::Heal, Purpose::Heal).unwrap();
    assert_eq!(steps[0], json!({"op": "replace", "path": "/metadata/resourceVersion", "value": "7"}));
}

#[test]
fn what_argo_cd_stores_of_our_sync_reads_as_the_target_and_can_be_returned_to() {
    let mut source = chart(json!({"a": {"b": null}, "x/y": null}));
    source["helm"]["values"] = json!("ignored: true\n");
    source["helm"]["parameters"] = json!([{"name": "own", "value": "null"}]);
    for sources in [source.clone(), json!([chart(json!({"plain": 1})), source])] {
        let mut object = deployed(sources);
        let (app, first) = (read(&object), sync(&object)["sync"].take());
        let content = app.target().unwrap().content;
        assert_eq!(app.compared().unwrap().diff.changed, None);
        assert_eq!((app.operation.unwrap().content, app.history.unwrap().newest_content), (Some(content), content));

        object["spec"] = adopted(chart(json!({"other": null})))["spec"].take();
        let back = operation(&object, Work::Rollback(4))["sync"].take();
        assert_eq!((&back["source"], &back["sources"]), (&first["source"], &first["sources"]));
    }
}

#[test]
fn a_change_in_a_null_alone_is_a_new_target_that_differs_whatever_the_old_status_says() {
    let variants = [json!({"n": 1}), json!({"n": 1, "a": null}), json!({"n": 1, "b": null})];
    for (old, new) in [(0, 1), (1, 0), (1, 2)] {
        let mut object = deployed(chart(variants[old].clone()));
        let before = read(&object);
        object["spec"]["source"] = chart(variants[new].clone());
        let after = read(&object);
        assert_ne!(after.target().unwrap().digest, before.target().unwrap().digest);
        assert_ne!(after.target().unwrap().content, after.history.as_ref().unwrap().newest_content);
        assert!(after.compared().unwrap().diff.changed.is_some());

        object["metadata"]["labels"].take();
        assert_eq!(read(&object).compared().unwrap().diff.changed, None, "nothing would ever sync a non-member");
    }
}

#[test]
fn after_someone_elses_sync_a_null_waits_for_a_comparison_and_forces_no_sync() {
    let compared_at = |time: &str| {
        let mut object = adopted(chart(json!({"a": null})));
        object["status"]["reconciledAt"] = json!(time);
        object["metadata"]["managedFields"] = json!([
            {"time": "2027-01-04T08:00:05Z", "fieldsV1": {"f:spec": {".": {}, "f:source": {"f:helm": {}}}}},
            {"time": "2027-01-04T09:00:00Z", "fieldsV1": {"f:status": {"f:sync": {}}}},
        ]);
        read(&object)
    };
    assert_eq!(compared_at("2027-01-04T08:00:04Z").comparison, Comparison::Pending);
    assert_eq!(compared_at("2027-01-04T08:00:05Z").compared().unwrap().diff.changed, None);
}

#[test]
fn someone_elses_entry_gets_the_nulls_of_the_spec_unless_they_are_the_change() {
    let back = |new: Value| {
        let mut object = adopted(chart(json!({"a": {"b": null}, "tag": 1})));
        object["spec"]["source"] = chart(new);
        operation(&object, Work::Rollback(3))["sync"]["source"]["helm"]["valuesObject"].take()
    };
    assert_eq!(back(json!({"a": {"b": null}, "new": {"c": null}, "tag": 2})), json!({"a": {"b": null}, "tag": 1}));
    assert_eq!(back(json!({"a": {"b": null}, "tag": null})), json!({"a": {"b": null}, "tag": 1}));
    assert_eq!(back(json!({"a": {"c": null}, "tag": 1})), json!({"a": {}, "tag": 1}));
}

#[test]
fn a_note_that_someone_has_mangled_does_no_harm() {
    for note in [r#"{"nulls": ["", "/a/b/c", "x"], "parameters": 99}"#, "{"] {
        let mut object = deployed(chart(json!({"a": null})));
        object["status"]["history"][1]["source"]["helm"]["values"] = json!(format!("# wavegate: {note}\n"));
        assert!(read(&object).is_sound());
        assert_eq!(operation(&object, Work::Rollback(4))["sync"]["source"]["chart"], "db");
    }
}

#[test]
fn many_nulls_under_a_long_key_cost_about_their_own_size() {
    let nulls: Value = (0..5000).map(|key| (key.to_string(), Value::Null)).collect();
    let source = chart(json!({"k".repeat(20_000): nulls}));
    let written = sync(&adopted(source.clone())).to_string().len();
    assert!(written < 4 * source.to_string().len(), "{written}");
}

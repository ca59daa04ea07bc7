//! A check's Job, from its CronJob. It stays JSON, so that fields of any Kubernetes version carry over.

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use crate::api::keys;
use crate::model::{GateKey, JobOrder};

/// How long a finished Job stays for its logs, and the least that a new leader needs to find its verdict.
const KEPT_SECONDS: i64 = 24 * 3600;
const LEAST_KEPT_SECONDS: i64 = 3600;

/// None if the CronJob has no template of a Job.
pub fn job_from(cron_job: &DynamicObject, gate: &GateKey, gate_uid: &str, order: &JobOrder) -> Option<Value> {
    let template = &cron_job.data["spec"]["jobTemplate"];
    let mut spec = template["spec"].as_object()?.clone();
    let kept = spec.get("ttlSecondsAfterFinished").and_then(Value::as_i64).unwrap_or(KEPT_SECONDS);
    spec.insert("ttlSecondsAfterFinished".to_owned(), kept.max(LEAST_KEPT_SECONDS).into());

    let told = [
        ("WAVEGATE_GATE", &*gate.to_string()),
        ("WAVEGATE_WAVE", &order.wave),
        ("WAVEGATE_REVISIONS", &order.revisions),
    ]
    // Kubernetes would expand $(NAME), which could name a secret of the Job's.
    .map(|(name, value)| json!({"name": name, "value": value.replace('$', "$$")}));
    let pod = spec.get_mut("template")?.get_mut("spec")?.as_object_mut()?;
    let lists = pod.iter_mut().filter(|(field, _)| matches!(field.as_str(), "containers" | "initContainers"));
    for container in lists.filter_map(|(_, list)| list.as_array_mut()).flatten().filter_map(Value::as_object_mut) {
        let own = container.get("env").and_then(Value::as_array).into_iter().flatten();
        let own = own.filter(|variable| told.iter().all(|ours| ours["name"] != variable["name"]));
        let env = told.iter().chain(own).cloned().collect();
        container.insert("env".to_owned(), env);
    }

    let mut labels = template["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    labels.insert(keys::GATE_UID.to_owned(), gate_uid.into());
    // With an owner, Argo CD shows it under the CronJob and does not prune it. It is not the controlling one, so the
    // CronJob's history limits leave it alone.
    let owner =
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": cron_job.name_any(), "uid": cron_job.uid()});
    let annotations = &template["metadata"]["annotations"];
    let metadata =
        json!({"name": order.name, "labels": labels, "annotations": annotations, "ownerReferences": [owner]});
    Some(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_container_is_told_and_what_it_is_told_stays_text() {
        let env = json!([{"name": "WAVEGATE_WAVE", "value": "by hand"}, {"name": "TOKEN", "value": "secret"}]);
        let pod = json!({"containers": [{"name": "a", "env": env}], "initContainers": [{"name": "b"}], "novel": 1});
        let spec = json!({"jobTemplate": {"spec": {"ttlSecondsAfterFinished": 0, "template": {"spec": pod}}}});
        let cron_job = serde_json::from_value(json!({"metadata": {"name": "smoke"}, "spec": spec})).unwrap();
        let order = JobOrder { name: "smoke-1".into(), wave: "canary".into(), revisions: "$(TOKEN)".into() };
        let job = job_from(&cron_job, &GateKey::new("team", "shop"), "uid", &order).unwrap();
        let pod = &job["spec"]["template"]["spec"];
        let values = |list: &str| {
            pod[list][0]["env"].as_array().unwrap().iter().map(|it| it["value"].clone()).collect::<Value>()
        };
        assert_eq!(values("containers"), json!(["team/shop", "canary", "$$(TOKEN)", "secret"]));
        assert_eq!(values("initContainers"), json!(["team/shop", "canary", "$$(TOKEN)"]));
        assert_eq!((&pod["novel"], &job["spec"]["ttlSecondsAfterFinished"]), (&json!(1), &json!(3600)));
    }
}

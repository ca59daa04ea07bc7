//! Makes, reads and deletes the Jobs of one gate's checks in one namespace.

use kube::ResourceExt;
use kube::api::{DeleteParams, DynamicObject, GetParams, ListParams, ObjectList, PostParams};
use kube::core::Request;
use serde_json::Value;

use super::job_template::job_from;
use crate::api::{is_set, keys};
use crate::controller::api::{ApiError, Writer};
use crate::model::{Answer, GateKey, JobOrder, clip};

pub struct Jobs<'a> {
    pub writer: &'a Writer,
    pub gate: &'a GateKey,
    pub gate_uid: &'a str,
    pub namespace: &'a str,
}

fn condition<'a>(job: &'a DynamicObject, kind: &str) -> Option<&'a Value> {
    job.data["status"]["conditions"].as_array()?.iter().find(|it| it["type"] == kind && it["status"] == "True")
}

impl Jobs<'_> {
    fn of(&self, plural: &str) -> Request {
        Request::new(format!("/apis/batch/v1/namespaces/{}/{plural}", self.namespace))
    }

    async fn get(&self, plural: &str, name: &str) -> Result<Option<DynamicObject>, ApiError> {
        match self.writer.send(self.of(plural).get(name, &GetParams::default())?).await {
            Err(ApiError::Status { code: 404, .. }) => Ok(None),
            reply => Ok(Some(serde_json::from_slice(&reply?)?)),
        }
    }

    pub async fn ask(&self, cron_job: &str, order: Option<&JobOrder>) -> Answer {
        self.find_or_make(cron_job, order).await.unwrap_or_else(|error| match error {
            ApiError::Status { code: 403, message } if message.contains(" cannot ") => {
                let fix = "have the platform team add it to the chart value rbac.checkJobs";
                Answer::Invalid(format!("WaveGate may not run Jobs in namespace {:?}; {fix}", self.namespace).into())
            }
            ApiError::Status { code: 400 | 422, .. } => {
                Answer::Invalid(format!("the API server refuses its Job: {error}; correct the CronJob").into())
            }
            _ => Answer::Unknown(format!("its Job cannot be made or read: {error}").into()),
        })
    }

    async fn find_or_make(&self, name: &str, order: Option<&JobOrder>) -> Result<Answer, ApiError> {
        if let Some(order) = order
            && let Some(job) = self.get("jobs", &order.name).await?
        {
            return Ok(self.verdict(&job));
        }
        let cron_job = match self.consenting(name, self.get("cronjobs", name).await?) {
            Ok(cron_job) => cron_job,
            Err(why) => return Ok(Answer::Invalid(why.into())),
        };
        let trial_order = JobOrder { name: "wavegate-dry-run".to_owned(), wave: "".into(), revisions: String::new() };
        let job = job_from(&cron_job, self.gate, self.gate_uid, order.unwrap_or(&trial_order));
        let job = job.ok_or_else(|| ApiError::Malformed("the CronJob has no template".to_owned()))?;
        let params = PostParams { dry_run: order.is_none(), ..PostParams::default() };
        match self.writer.send(self.of("jobs").create(&params, serde_json::to_vec(&job)?)?).await {
            Ok(_) | Err(ApiError::Status { code: 409, .. }) => Ok(Answer::Running),
            Err(error) => Err(error),
        }
    }

    fn consenting(&self, name: &str, found: Option<DynamicObject>) -> Result<DynamicObject, String> {
        let has = |cron_job: &DynamicObject, label: &str| is_set(cron_job.labels().get(label).map(String::as_str));
        let (place, check) = (format!("CronJob {}/{name}", self.namespace), keys::CHECK);
        match found {
            // One answer for all, so that a gate cannot probe another team's namespace.
            found if self.namespace != &*self.gate.namespace => (found
                .filter(|it| has(it, check) && has(it, keys::VISIBLE)))
            .ok_or_else(|| {
                format!("{place} does not exist, or lacks one of the labels {check}=true and {}=true", keys::VISIBLE)
            }),
            None => Err(format!("{place} does not exist; create it, with the label {check}=true")),
            Some(cron_job) if has(&cron_job, check) => Ok(cron_job),
            Some(_) => Err(format!("{place} does not consent; give it the label {check}=true")),
        }
    }

    fn verdict(&self, job: &DynamicObject) -> Answer {
        match (condition(job, "Failed"), condition(job, "Complete")) {
            _ if job.labels().get(keys::GATE_UID).is_none_or(|uid| uid != self.gate_uid) => Answer::Invalid(
                format!("Job {}/{} is not this gate's; delete it", self.namespace, job.name_any()).into(),
            ),
            (Some(failed), _) => Answer::No(clip(failed["reason"].as_str().unwrap_or("a failure"), 60).into()),
            (None, Some(_)) => Answer::Yes,
            (None, None) => Answer::Running,
        }
    }

    /// A Job that failed stays for its logs. `is_in_use` is asked at the last moment, since the gate steps meanwhile.
    pub async fn delete_unused(&self, is_in_use: impl Fn(&str) -> bool) -> Result<(), ApiError> {
        let own = ListParams::default().labels(&format!("{}={}", keys::GATE_UID, self.gate_uid));
        let jobs: ObjectList<DynamicObject> =
            serde_json::from_slice(&self.writer.send(self.of("jobs").list(&own)?).await?)?;
        for name in jobs.iter().filter(|job| condition(job, "Failed").is_none()).map(ResourceExt::name_any) {
            if !is_in_use(&format!("{}/{name}", self.namespace)) {
                match self.writer.send(self.of("jobs").delete(&name, &DeleteParams::background())?).await {
                    Ok(_) | Err(ApiError::Status { code: 404, .. }) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }
}

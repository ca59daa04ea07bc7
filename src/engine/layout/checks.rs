//! A wave's checks, with their defaults filled in.

use jiff::SignedDuration;

use crate::api::{Check, Duration, JobCheck, PrometheusCheck};
use crate::model::Digest;

const LEAST_INTERVAL: SignedDuration = SignedDuration::from_secs(5);
const DEFAULT_INTERVAL: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub struct CheckRule {
    pub name: String,
    /// Of all that was written.
    pub digest: Digest,
    pub method: Method,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Method {
    Sampling(Sampling),
    Job(JobCheck),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sampling {
    pub source: String,
    pub query: String,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub delay: SignedDuration,
    pub interval: SignedDuration,
    pub failure_limit: i64,
}

impl CheckRule {
    pub(super) fn of(check: &Check) -> Result<Self, String> {
        let method = match (&check.prometheus, &check.job) {
            (Some(written), None) => Sampling::of(written).map(Method::Sampling),
            (None, Some(job)) => Ok(Method::Job(job.clone())),
            _ => Err("it must give exactly one of prometheus and job".to_owned()),
        };
        let method = method.map_err(|why| format!("check {:?}: {why}", check.name))?;
        Ok(Self { name: check.name.clone(), digest: Digest::of(serde_json::to_vec(check)), method })
    }
}

impl Sampling {
    fn of(written: &PrometheusCheck) -> Result<Self, String> {
        let length = |given: &Option<Duration>, default| given.as_ref().map_or(Ok(default), Duration::parse);
        let (delay, interval) =
            (length(&written.delay, SignedDuration::ZERO)?, length(&written.interval, DEFAULT_INTERVAL)?);
        let PrometheusCheck { source, query, min, max, failure_limit, .. } = written.clone();
        match (min, max) {
            (None, None) => Err("it must give min, max or both".to_owned()),
            (Some(min), Some(max)) if min > max => Err(format!("its min of {min} is above its max of {max}")),
            _ if interval < LEAST_INTERVAL => Err(format!("its interval must be at least {LEAST_INTERVAL:#}")),
            _ => Ok(Self { source, query, min, max, delay, interval, failure_limit: failure_limit.unwrap_or(0) }),
        }
    }

    /// As many as fit into a soak. Counting them keeps time without data from passing for time within bounds.
    pub fn samples_needed(&self, soak: Option<SignedDuration>) -> i64 {
        let watched = (soak.unwrap_or_default() - self.delay).as_millis().max(1);
        i64::try_from((watched - 1) / self.interval.as_millis() + 1).unwrap_or(i64::MAX)
    }
}

//! Leader election. The Lease is only ever replaced at the version that was read, and the leader stops acting well
//! before anyone else can take it.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::context::Context;
use super::leadership::Mandate;
use super::watch::root_cause;

/// How long a Lease has to stand unchanged before a standby takes it.
const DURATION: Duration = Duration::from_secs(15);
const RENEWAL: Duration = Duration::from_secs(2);
const STANDBY_POLL: Duration = Duration::from_millis(750);
const DEADLINE: Duration = Duration::from_secs(5);

pub struct Elector {
    context: Arc<Context>,
    api: Api<Lease>,
    /// The Lease as we last wrote it.
    held: Option<Lease>,
    /// Another's Lease, and since when it has stood unchanged by our own clock.
    watched: Option<(LeaseSpec, Instant)>,
    term: u64,
}

impl Elector {
    pub fn new(context: &Arc<Context>) -> Self {
        Self {
            context: context.clone(),
            api: Api::default_namespaced(context.client.clone()),
            held: None,
            watched: None,
            term: 0,
        }
    }

    /// Never returns.
    pub async fn campaign(&mut self) {
        let mut last_complaint = String::new();
        loop {
            *self.context.leadership.last_attempt.lock() = Some(Instant::now());
            let complaint = match timeout(DEADLINE, self.attempt()).await {
                Ok(Ok(())) => String::new(),
                Ok(Err(error)) => root_cause(&error),
                Err(_) => "no reply in time".to_owned(),
            };
            if !complaint.is_empty() && complaint != last_complaint {
                warn!(
                    lease = self.context.settings.lease_name,
                    cause = complaint,
                    "the Lease cannot be read or written"
                );
            }
            sleep(if self.held.is_some() && complaint.is_empty() { RENEWAL } else { STANDBY_POLL }).await;
            last_complaint = complaint;
        }
    }

    async fn attempt(&mut self) -> kube::Result<()> {
        if let Some(lease) = self.held.clone() {
            match self.claim(lease).await {
                Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => {}
                renewed => return renewed,
            }
        }
        let settings = &self.context.settings;
        let lease = self.api.get_opt(&settings.lease_name).await?.unwrap_or_else(|| Lease {
            metadata: ObjectMeta {
                name: Some(settings.lease_name.clone()),
                labels: Some([("app.kubernetes.io/name".to_owned(), "wavegate".to_owned())].into()),
                ..ObjectMeta::default()
            },
            spec: None,
        });
        let spec = lease.spec.clone().unwrap_or_default();
        let tenure = |spec: &LeaseSpec| (spec.holder_identity.clone(), spec.acquire_time.clone());
        // After a renewal whose reply was lost, the Lease is still ours at a version that we never saw.
        if self.held.as_ref().and_then(|held| held.spec.as_ref()).is_some_and(|ours| tenure(ours) != tenure(&spec)) {
            self.step_down();
            warn!(holder = spec.holder_identity, "this replica has lost the Lease, and stands by");
        }
        if !self.is_free(spec) {
            return Ok(());
        }
        match self.claim(lease).await {
            Err(kube::Error::Api(status)) if status.code == 409 => Ok(()),
            claimed => claimed,
        }
    }

    fn is_free(&mut self, spec: LeaseSpec) -> bool {
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        if holder.is_empty() || holder == self.context.settings.identity {
            return true;
        }
        let stated = spec.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
        match &self.watched {
            Some((before, since)) if *before == spec => since.elapsed() >= stated.map_or(DURATION, Duration::from_secs),
            _ => {
                self.watched = Some((spec, Instant::now()));
                false
            }
        }
    }

    async fn claim(&mut self, mut lease: Lease) -> kube::Result<()> {
        let began = (Instant::now(), SystemTime::now());
        let now = Some(MicroTime(Timestamp::now()));
        let spec = lease.spec.get_or_insert_default();
        if self.held.is_none() {
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
            (spec.holder_identity, spec.acquire_time) = (Some(self.context.settings.identity.clone()), now.clone());
        }
        (spec.renew_time, spec.lease_duration_seconds) = (now, Some(DURATION.as_secs() as i32));
        let written = match lease.metadata.resource_version {
            Some(_) => self.api.replace(&self.context.settings.lease_name, &PostParams::default(), &lease).await?,
            None => self.api.create(&PostParams::default(), &lease).await?,
        };

        if self.held.replace(written).is_none() {
            self.term += 1;
            info!(identity = self.context.settings.identity, "this replica leads");
        }
        let had_lapsed = self.context.leadership.term().is_none();
        *self.context.leadership.mandate.lock() = Some(Mandate { term: self.term, began });
        if had_lapsed {
            self.context.index.lock().wake_all();
        }
        Ok(())
    }

    fn step_down(&mut self) {
        self.held = None;
        *self.context.leadership.mandate.lock() = None;
        self.context.index.lock().drop_all_runs();
    }

    /// Lets a standby take over at once. The Lease is read again, as a renewal may have been cut off.
    pub async fn resign(&mut self) {
        self.step_down();
        let settings = &self.context.settings;
        let release = async {
            let Some(mut lease) = self.api.get_opt(&settings.lease_name).await? else { return Ok(()) };
            let holder = &mut lease.spec.get_or_insert_default().holder_identity;
            if holder.take_if(|holder| *holder == settings.identity).is_some() {
                self.api.replace(&settings.lease_name, &PostParams::default(), &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        if !matches!(timeout(DEADLINE, release).await, Ok(Ok(()))) {
            warn!("the Lease could not be released, so a standby has to wait for it to expire");
        }
    }
}

//! Hands the pages a new reading of the cluster at each change, and each second for the clocks.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::watch::Sender;

use crate::cli::cluster::client::Cluster;
use crate::cli::cluster::mirror::Mirror;
use crate::cli::cluster::snapshot::Snapshot;

/// A watch whose network has gone is silent, so after this much silence the API server gets as long again to answer.
/// Both fit within a Lease's life.
const SILENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Reading {
    pub snapshot: Arc<Snapshot>,
    /// When the snapshot was last known to be current. Pages take it for the present, so that no Lease or timeout seems
    /// to run out while nothing can be read.
    pub at: Timestamp,
    /// Why nothing can be read.
    pub outage: Option<String>,
}

impl Reading {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self { snapshot: Arc::new(snapshot.clone()), at: Timestamp::now(), outage: None }
    }

    fn lacks_leader(&self) -> bool {
        self.snapshot.lacks_leader(self.at)
    }
}

pub async fn follow(mut mirror: Mirror<'_>, cluster: &Cluster, readings: Sender<Reading>) -> Infallible {
    let report = |outage: String| readings.send_modify(|reading| reading.outage = Some(outage));
    let (mut published, mut heard_at) = (mirror.changes, Instant::now());
    loop {
        let mut result = mirror.advance().await;
        if result.is_ok() && mirror.changes == published && heard_at.elapsed() >= SILENCE {
            if !cluster.answers_within(SILENCE).await {
                report(format!("the cluster at {} does not answer; check the network", cluster.server));
                result = mirror.reload().await;
            }
            heard_at = Instant::now();
        }
        let mut now = Timestamp::now();
        // A Lease also seems to run out if its watch has died, as after a laptop's sleep.
        if result.is_ok() && mirror.snapshot.lacks_leader(now) && !readings.borrow().lacks_leader() {
            result = mirror.reload().await;
            now = Timestamp::now();
        }
        match result {
            Err(failure) => report(failure.message),
            Ok(()) if mirror.changes != published => {
                (published, heard_at) = (mirror.changes, Instant::now());
                readings.send_replace(Reading { at: now, ..Reading::of(&mirror.snapshot) });
            }
            Ok(()) => {
                let tick =
                    |reading: &mut Reading| std::mem::replace(&mut reading.at, now).as_second() != now.as_second();
                readings.send_if_modified(tick);
            }
        }
    }
}

//! The tasks that a turn leaves behind: one for each probe, and one that deletes the Jobs that it no longer needs.

use std::sync::Arc;
use std::time::Duration;

use tracing::warn;

use super::jobs::Jobs;
use crate::controller::api::ApiError;
use crate::controller::clock::now;
use crate::controller::context::Context;
use crate::model::{GateKey, Probe, Subject};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);

pub async fn answer(context: Arc<Context>, gate: GateKey, gate_uid: String, Probe { key, subject }: Probe) {
    let mut job = None;
    let answer = match subject {
        Subject::Query { source, query } => context.sources.ask(&gate, &source, query.as_deref()).await,
        Subject::Expression { text, object } => {
            context.evaluator.ask(&context.client, &gate, text, object.as_ref()).await
        }
        Subject::Job { namespace, cron_job, order } => {
            job = order.as_ref().map(|order| format!("{namespace}/{}", order.name));
            let jobs = Jobs { writer: &context.writer, gate: &gate, gate_uid: &gate_uid, namespace: &namespace };
            jobs.ask(&cron_job, order.as_ref()).await
        }
    };
    let mut index = context.index.lock();
    if let Some(run) = index.run_of(&gate) {
        run.protocol.state.note_answer(key, answer, now());
        job.into_iter().for_each(|job| run.jobs.note_made(&job));
    }
    index.wake(&gate);
}

/// Goes on until it has succeeded, or the gate or the Lease has gone.
pub async fn sweep(context: Arc<Context>, gate: GateKey, gate_uid: String, namespace: String) {
    let jobs = Jobs { writer: &context.writer, gate: &gate, gate_uid: &gate_uid, namespace: &namespace };
    let is_in_use = |job: &str| context.index.lock().run_of(&gate).is_none_or(|run| run.jobs.is_in_use(job));
    loop {
        match jobs.delete_unused(is_in_use).await {
            // Without the right no Job was made, and status says so.
            Ok(()) | Err(ApiError::NotLeader | ApiError::Status { code: 403, .. }) => return,
            Err(error) => warn!(gate = gate.to_string(), cause = error.to_string(), "old Jobs were not deleted"),
        }
        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
        if context.index.lock().run_of(&gate).is_none() {
            return;
        }
    }
}

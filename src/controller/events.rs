//! Events, sent beside the reconciles so that they delay no sync. Each is an object of its own: merging repeats, as
//! kube's recorder does, would keep only the first one's text. They go to the core API, since only that takes the
//! count and the times that Argo CD's Events tab shows and sorts by.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kube::Resource;
use kube::api::{ObjectMeta, PostParams};
use kube::core::Request;
use tokio::sync::mpsc;
use tracing::warn;

use super::api::{ApiError, Writer};
use crate::api::EventReason;

const COMPONENT: &str = "wavegate.io/controller";
const QUEUE: usize = 4096;
const IN_FLIGHT: usize = 4;
/// The API server's limits, in bytes.
const LONGEST_NOTE: usize = 1024;
const LONGEST_INSTANCE: usize = 128;

pub struct Events {
    queue: mpsc::Sender<Queued>,
    unsent: AtomicUsize,
    identity: String,
}

pub struct Queued {
    regarding: ObjectReference,
    reason: EventReason,
    note: String,
    at: Timestamp,
}

fn cut(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].to_owned()
}

impl Events {
    pub fn new(identity: &str) -> (Self, mpsc::Receiver<Queued>) {
        let (queue, queued) = mpsc::channel(QUEUE);
        (Self { queue, unsent: AtomicUsize::new(0), identity: cut(identity, LONGEST_INSTANCE) }, queued)
    }

    /// An Event that finds the queue full is dropped. The log has it too.
    pub fn queue(&self, regarding: ObjectReference, reason: EventReason, note: &str) {
        let event = Queued { regarding, reason, note: cut(note, LONGEST_NOTE), at: Timestamp::now() };
        self.unsent.fetch_add(usize::from(self.queue.try_send(event).is_ok()), Ordering::Relaxed);
    }

    pub fn is_idle(&self) -> bool {
        self.unsent.load(Ordering::Relaxed) == 0
    }
}

pub async fn publish(events: &Events, writer: &Writer, mut queued: mpsc::Receiver<Queued>) {
    let publish_one = |queued: Queued| async move {
        let event = event_of(queued, &events.identity);
        let mut result = create(writer, &event).await;
        if result.as_ref().is_err_and(ApiError::may_pass) {
            tokio::time::sleep(Duration::from_secs(1)).await;
            result = create(writer, &event).await;
        }
        if let Err(error) = result {
            warn!(reason = event.reason, cause = error.to_string(), "an Event was not recorded");
        }
        events.unsent.fetch_sub(1, Ordering::Relaxed);
    };
    stream::poll_fn(|waker| queued.poll_recv(waker)).for_each_concurrent(IN_FLIGHT, publish_one).await;
}

async fn create(writer: &Writer, event: &Event) -> Result<(), ApiError> {
    let requests = Request::new(Event::url_path(&(), event.metadata.namespace.as_deref()));
    match writer.send(requests.create(&PostParams::default(), serde_json::to_vec(event)?)?).await {
        Err(ApiError::Status { code: 409, .. }) => Ok(()),
        sent => sent.map(drop),
    }
}

fn event_of(Queued { regarding, reason, note, at }: Queued, identity: &str) -> Event {
    use EventReason::{Forced, ManualSync, Orphaned, RequestRejected, RollbackStarted, Skipped, Stalled};
    let is_warning =
        matches!(reason, Forced | ManualSync | Orphaned | RequestRejected | RollbackStarted | Skipped | Stalled);
    let is_warning = is_warning || matches!(reason, EventReason::LeftBehind | EventReason::RolledBack);
    let subject = cut(regarding.name.as_deref().unwrap_or_default(), 200);
    Event {
        metadata: ObjectMeta {
            name: Some(format!("{}.{:x}", subject.trim_end_matches(['.', '-']), at.as_nanosecond())),
            namespace: regarding.namespace.clone(),
            ..ObjectMeta::default()
        },
        event_time: Some(MicroTime(at)),
        action: Some("Reconcile".to_owned()),
        reason: Some(reason.to_string()),
        type_: Some(if is_warning { "Warning" } else { "Normal" }.to_owned()),
        first_timestamp: Some(Time(at)),
        last_timestamp: Some(Time(at)),
        count: Some(1),
        message: Some(note),
        involved_object: regarding,
        source: Some(EventSource { component: Some(COMPONENT.to_owned()), host: None }),
        reporting_component: Some(COMPONENT.to_owned()),
        reporting_instance: Some(identity.to_owned()),
        ..Event::default()
    }
}

//! A proxy that spoils requests from a seed.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http;
use axum::response::{IntoResponse, Response};
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::lab::Lab;
use crate::proxy::{Proxy, WholeRequest, failure, pass_on, refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// The request goes no further, and gets this status.
    Refused(u16),
    /// The API server carries the request out, and the connection breaks instead of the reply.
    LostReply,
    /// The watch ends with 410 Gone, so its client has to list again.
    Expired,
    /// The watch's connection breaks.
    Cut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Traffic {
    Sync,
    Refresh,
    Lease,
    OtherWrite,
    Read,
    Watch,
}

impl Traffic {
    fn of(request: &WholeRequest) -> Self {
        let body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
        match request.uri() {
            uri if uri.query().is_some_and(|query| query.contains("watch=true")) => Self::Watch,
            _ if request.method() == http::Method::GET => Self::Read,
            uri if uri.path().contains("/leases") => Self::Lease,
            _ if body["operation"].is_object() => Self::Sync,
            uri if uri.path().starts_with("/apis/argoproj.io/") => Self::Refresh,
            _ => Self::OtherWrite,
        }
    }

    pub fn faults(self) -> &'static [Fault] {
        match self {
            Self::Watch => &[Fault::Expired, Fault::Cut],
            Self::Read => &[Fault::Refused(429), Fault::Refused(500)],
            _ => &[Fault::Refused(409), Fault::Refused(429), Fault::Refused(500), Fault::LostReply],
        }
    }

    /// How many requests pass for each round of its faults.
    fn spared(self) -> usize {
        match self {
            Self::Watch => 0,
            Self::Sync => 4,
            _ => 10,
        }
    }
}

/// Faults are dealt from a shuffled deck for each sort of traffic, so all of them come soon, whatever the seed.
struct Dealer {
    random: fastrand::Rng,
    decks: BTreeMap<Traffic, Vec<Option<Fault>>>,
    dealt: BTreeSet<(Traffic, Fault)>,
    is_calm: bool,
}

impl Dealer {
    fn deal(&mut self, traffic: Traffic) -> Option<Fault> {
        let deck = self.decks.entry(traffic).or_default();
        if deck.is_empty() {
            deck.extend(traffic.faults().iter().copied().map(Some).chain(vec![None; traffic.spared()]));
            self.random.shuffle(deck);
        }
        // A watch that starts while all is calm is spoiled too, or it would outlast the test.
        let fault = deck.pop()?.filter(|_| !self.is_calm || traffic == Traffic::Watch)?;
        self.dealt.insert((traffic, fault));
        Some(fault)
    }
}

struct Shared {
    upstream: kube::Client,
    dealer: Arc<Mutex<Dealer>>,
}

/// Dropping it stops it.
pub struct FaultyProxy {
    pub proxy: Proxy,
    dealer: Arc<Mutex<Dealer>>,
}

impl FaultyProxy {
    /// Forwards as the chart's ServiceAccount. It spoils only watches until `begin_faults`.
    pub fn start(lab: &Lab, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        let dealer = Dealer { random, decks: BTreeMap::new(), dealt: BTreeSet::new(), is_calm: true };
        let dealer = Arc::new(Mutex::new(dealer));
        let shared = Arc::clone(&dealer);
        let answer = move |upstream, request| forward(Shared { upstream, dealer: Arc::clone(&shared) }, request);
        Self { proxy: Proxy::start(lab, answer), dealer }
    }

    pub fn begin_faults(&self) {
        self.dealer.lock().is_calm = false;
    }

    pub fn has_dealt_every_fault_to(&self, traffic: Traffic) -> bool {
        let dealer = self.dealer.lock();
        traffic.faults().iter().all(|fault| dealer.dealt.contains(&(traffic, *fault)))
    }
}

fn broken_connection() -> io::Result<String> {
    Err(io::ErrorKind::ConnectionReset.into())
}

async fn forward(shared: Shared, request: WholeRequest) -> Response {
    let fault = shared.dealer.lock().deal(Traffic::of(&request));
    match fault {
        Some(Fault::Refused(code)) => refusal(code),
        Some(ending @ (Fault::Expired | Fault::Cut)) => short_watch(&shared, request, ending).await,
        Some(Fault::LostReply) => {
            pass_on(&shared.upstream, request).await;
            Body::from_stream(stream::iter([broken_connection()])).into_response()
        }
        None => pass_on(&shared.upstream, request).await,
    }
}

/// Passes on a watch's events, each a little late, for a few seconds at most.
async fn short_watch(shared: &Shared, request: WholeRequest, ending: Fault) -> Response {
    let events = match shared.upstream.request_stream(request).await {
        Ok(events) => events,
        Err(kube::Error::Api(status)) => return refusal(status.code),
        Err(_) => return refusal(502),
    };
    let mut random = shared.dealer.lock().random.fork();
    let lifetime = Duration::from_millis(random.u64(300..2500));
    let late = events.lines().and_then(move |line| {
        let lag = Duration::from_millis(random.u64(..40));
        async move {
            sleep(lag).await;
            Ok(line + "\n")
        }
    });
    let last = match ending {
        Fault::Expired => Ok(format!("{}\n", json!({"type": "ERROR", "object": failure(410, "Expired")}))),
        _ => broken_connection(),
    };
    Body::from_stream(late.take_until(sleep(lifetime)).chain(stream::iter([last]))).into_response()
}

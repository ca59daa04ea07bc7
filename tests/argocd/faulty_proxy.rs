//! A proxy on loopback between the controller and the lab's API server, which spoils requests from a seed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{self, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::lab::{Api, Lab, SYSTEM};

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
    fn of(request: &http::Request<Vec<u8>>) -> Self {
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

#[derive(Clone)]
struct Shared {
    upstream: kube::Client,
    dealer: Arc<Mutex<Dealer>>,
}

/// Dropping it stops it.
pub struct FaultyProxy {
    pub kubeconfig: PathBuf,
    dealer: Arc<Mutex<Dealer>>,
    /// Its runtime runs the proxy.
    _upstream: Api,
}

impl FaultyProxy {
    /// Forwards as the chart's ServiceAccount. It spoils only watches until `begin_faults`.
    pub fn start(lab: &Lab, seed: u64) -> Self {
        let upstream = Api::connect(&lab.service_account(SYSTEM, "wavegate"));
        let random = fastrand::Rng::with_seed(seed);
        let dealer = Dealer { random, decks: BTreeMap::new(), dealt: BTreeSet::new(), is_calm: true };
        let shared = Shared { upstream: upstream.client.clone(), dealer: Arc::new(Mutex::new(dealer)) };
        let listener = upstream.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let config = json!({
            "current-context": "proxy",
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "namespace": SYSTEM}}],
        });
        let kubeconfig = lab.dir().join(lab.unique("kubeconfig"));
        fs::write(&kubeconfig, config.to_string()).unwrap();
        let router = axum::Router::new().fallback(forward).with_state(shared.clone());
        upstream.runtime.spawn(axum::serve(listener, router).into_future());
        Self { kubeconfig, dealer: shared.dealer, _upstream: upstream }
    }

    pub fn begin_faults(&self) {
        self.dealer.lock().is_calm = false;
    }

    pub fn has_dealt_every_fault_to(&self, traffic: Traffic) -> bool {
        let dealer = self.dealer.lock();
        traffic.faults().iter().all(|fault| dealer.dealt.contains(&(traffic, *fault)))
    }
}

fn failure(code: u16, reason: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": reason})
}

fn refusal(code: u16) -> Response {
    let status = StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY);
    let body = failure(code, status.canonical_reason().unwrap_or_default()).to_string();
    (status, [(header::CONTENT_TYPE, "application/json"), (header::RETRY_AFTER, "1")], body).into_response()
}

fn broken_connection() -> io::Result<String> {
    Err(io::ErrorKind::ConnectionReset.into())
}

async fn forward(State(shared): State<Shared>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    head.headers.remove(header::HOST);
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return refusal(400) };
    let request = http::Request::from_parts(head, body.to_vec());

    let fault = shared.dealer.lock().deal(Traffic::of(&request));
    match fault {
        Some(Fault::Refused(code)) => refusal(code),
        Some(ending @ (Fault::Expired | Fault::Cut)) => short_watch(&shared, request, ending).await,
        _ => match shared.upstream.send(request.map(Into::into)).await {
            Ok(_) if fault.is_some() => Body::from_stream(stream::iter([broken_connection()])).into_response(),
            Ok(response) => response.map(Body::new),
            Err(_) => refusal(502),
        },
    }
}

/// Passes on a watch's events, each a little late, for a few seconds at most.
async fn short_watch(shared: &Shared, request: http::Request<Vec<u8>>, ending: Fault) -> Response {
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

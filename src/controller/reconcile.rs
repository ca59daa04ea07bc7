//! One gate's turn: step the engine, and carry out its requests one after another.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::api::{ObjectMeta, PartialObjectMetaExt};
use kube::runtime::controller::Action as Next;
use kube::{Resource, ResourceExt};
use tracing::{info, warn};

use super::api::ApiError;
use super::catch_up::catch_up;
use super::clock::now;
use super::context::Context;
use super::head::{Head, key_of};
use super::index::Index;
use super::job_use::JobUse;
use super::metrics::GateMetrics;
use super::records::Records;
use super::required::keep_up;
use super::run::Run;
use super::{apply, deliveries, probes};
use crate::api::{EventReason, WaveGate, keys};
use crate::engine::{self, Facts, Note, Protocol, Reply, Request};
use crate::model::{Action, GateKey, Outcome, Probe, RenderAnswer, RenderQuestion};

/// A step passes over the whole gate. Resting this many times as long keeps a large gate's share of the CPU small.
const REST_FACTOR: u32 = 50;
const SHORTEST_REST: Duration = Duration::from_millis(5);
const LONGEST_REST: Duration = Duration::from_millis(250);
/// Past 5,000 Applications the longest rest grows with the gate, as its steps do.
const REST_FOR_EACH: Duration = Duration::from_micros(50);

pub fn retry(gate: Arc<Head>, error: &ApiError, context: Arc<Context>) -> Next {
    complain(&context, &key_of(&*gate), error);
    Next::requeue(Duration::from_secs(1))
}

fn complain(context: &Context, gate: &GateKey, error: &ApiError) {
    if !matches!(error, ApiError::NotLeader | ApiError::GateGone) {
        context.metrics.errors.inc();
        warn!(gate = gate.to_string(), cause = error.to_string(), "a reconcile failed, and is tried again");
    }
}

pub async fn reconcile(gate: Arc<Head>, context: Arc<Context>) -> Result<Next, ApiError> {
    // Every gate is woken when either of these comes back.
    if context.leadership.term().is_none() || !context.index.lock().is_complete() {
        return Ok(Next::await_change());
    }
    let key = key_of(&*gate);
    let mark = |since: Option<Instant>| {
        let mut index = context.index.lock();
        index.gates.get_mut(&key).map(|entry| entry.reconciling_since = since)
    };
    mark(Some(Instant::now()));
    let next = take_turn(&context, &key).await;
    mark(None);
    match next {
        Err(ApiError::GateGone) => Ok(Next::await_change()),
        next => next,
    }
}

async fn take_turn(context: &Arc<Context>, key: &GateKey) -> Result<Next, ApiError> {
    let mut turn = decide(context, &mut context.index.lock(), key);
    if matches!(turn, Err(NoTurn::NoRun)) {
        begin_run(context, key).await?;
        turn = decide(context, &mut context.index.lock(), key);
    }
    match turn {
        Ok(turn) => return Ok(carry_out(context, key, turn).await),
        Err(NoTurn::Unreadable { error, generation, version }) => {
            warn!(gate = key.to_string(), cause = error, "the gate cannot be read");
            let status = engine::unreadable_gate_status(&error, generation, now());
            Records { writer: &context.writer, gate: key }.merge_status(&status, version).await?;
        }
        Err(NoTurn::NotListed | NoTurn::NoRun) => {}
    }
    Ok(Next::await_change())
}

/// The watch may not yet have shown the last status that the previous leader wrote, so it is read afresh.
async fn begin_run(context: &Context, key: &GateKey) -> Result<(), ApiError> {
    let (term, records) = (context.leadership.term(), Records { writer: &context.writer, gate: key });
    let gate = records.read_gate().await?;
    let protocol = Protocol::new(&gate, records.read_rollouts(&gate).await?);
    let mut index = context.index.lock();
    let entry = index.gates.get_mut(key).filter(|entry| Some(&entry.uid) == gate.metadata.uid.as_ref());
    if let Some(entry) = entry.filter(|_| term == context.leadership.term()) {
        let (required, metrics) = (BTreeSet::new(), GateMetrics::default());
        let run = entry.run.insert(Box::new(Run {
            protocol,
            required,
            jobs: JobUse::default(),
            metrics,
            gate: head_of(gate),
        }));
        run.protocol.see_gate(entry.version, entry.status);
    }
    Ok(())
}

/// What steps read of a gate's metadata. The rest can be as large as the spec.
fn head_of(gate: WaveGate) -> Arc<Head> {
    let mut metadata = ObjectMeta { managed_fields: None, labels: None, ..gate.metadata };
    metadata.annotations.iter_mut().for_each(|all| all.retain(|key, _| key.starts_with(keys::PREFIX)));
    Arc::new(metadata.into_response_partial())
}

enum NoTurn {
    /// The gate is gone, or a list is under way.
    NotListed,
    NoRun,
    Unreadable {
        error: String,
        generation: Option<i64>,
        version: u64,
    },
}

struct Turn {
    gate: Arc<Head>,
    notes: Vec<Note>,
    probes: Vec<Probe>,
    /// The namespaces that may have Jobs to delete.
    untidy: BTreeSet<String>,
    woken_at: Option<Instant>,
    rest: Duration,
}

fn decide(context: &Arc<Context>, index: &mut Index, key: &GateKey) -> Result<Turn, NoTurn> {
    let began = Instant::now();
    let is_complete = index.is_complete();
    let entry = index.gates.get_mut(key).filter(|_| is_complete).ok_or(NoTurn::NotListed)?;
    if let Some(invalid) = entry.news.as_ref().and_then(|news| news.0.as_ref().err()) {
        let (error, generation) = (invalid.error.clone(), invalid.metadata.generation);
        let unreadable = NoTurn::Unreadable { error, generation, version: entry.version };
        entry.woken_at = None;
        index.drop_run(key);
        return Err(unreadable);
    }
    let run = entry.run.as_mut().ok_or(NoTurn::NoRun)?;
    let version = |gate: &ObjectMeta| gate.resource_version.as_ref().and_then(|version| version.parse::<u64>().ok());
    let news = entry.news.take().and_then(|news| news.0.ok());
    if let Some(newer) = news.filter(|news| version(&news.metadata) > version(&run.gate.metadata)) {
        run.protocol.state.compile(&newer);
        run.gate = head_of(newer);
    }
    let gate = run.gate.clone();
    let is_laid_out_anew = run.protocol.state.lay_out(&index.catalog);
    if is_laid_out_anew {
        let required = run.protocol.state.required();
        index.requirements.unsubscribe(key, run.required.difference(&required));
        if let Some(news) = index.requirements.subscribe(key, &required) {
            tokio::spawn(keep_up(context.clone(), key.namespace.clone(), news));
        }
        run.required = required;
    }
    let step = run.protocol.begin(&Facts {
        gate: &gate.metadata,
        catalog: &index.catalog,
        projects: &index.projects,
        required: &index.requirements.states,
        fence: &index.fence,
        waits: &index.waits,
        one_watch: context.settings.watch_namespaces.len() <= 1,
        has_argocd_api: context.argocd_api.is_some(),
        is_receiver_open: &|name| context.receivers.is_open_to(key, name),
        room_for_events: context.member_events.capacity(),
        now: now(),
    });
    step.member_events.into_iter().for_each(|event| _ = context.member_events.try_send(event));
    for question in step.questions {
        tokio::spawn(ask_argocd(context.clone(), key.clone(), question));
    }
    let untidy = step.jobs_in_use.map(|jobs| run.jobs.update(jobs, run.protocol.state.job_namespaces()));
    run.metrics.observe_notes(&step.notes, &context.metrics);
    step.status.iter().for_each(|status| run.metrics.observe_status(status));
    run.metrics.receivers = run.protocol.outbox.tallies();
    let longest_rest = LONGEST_REST.max(REST_FOR_EACH.mul_f64(run.protocol.state.size() as f64));
    let woken_at = entry.woken_at.take();

    if is_laid_out_anew {
        index.note_interests(key);
    }
    index.set_waits(key, step.waits);
    Ok(Turn {
        gate,
        notes: step.notes,
        probes: step.probes,
        untidy: untidy.unwrap_or_default(),
        woken_at,
        rest: (began.elapsed() * REST_FACTOR).min(longest_rest),
    })
}

/// No turn waits for this. The answer wakes the gate.
async fn ask_argocd(context: Arc<Context>, key: GateKey, question: RenderQuestion) {
    let Some(api) = &context.argocd_api else { return };
    let answer = api.compare(&question).await.unwrap_or_else(|error| {
        let (gate, application, cause) = (key.to_string(), question.app.to_string(), error.to_string());
        warn!(gate, application, cause, "Argo CD's API did not tell what a target renders to");
        RenderAnswer::Failed(cause.into())
    });
    let mut index = context.index.lock();
    index.run_of(&key).into_iter().for_each(|run| run.protocol.state.note_rendering(&question, answer.clone(), now()));
    index.wake(&key);
}

async fn carry_out(context: &Arc<Context>, key: &GateKey, mut turn: Turn) -> Next {
    announce(context, key, &turn);
    while let Some(request) = with_run(context, key, &turn, |run| run.protocol.request()).flatten() {
        let reply = send(context, key, &turn, request).await.unwrap_or_else(|error| {
            complain(context, key, &error);
            match error {
                ApiError::Status { code: 400 | 403 | 404 | 413 | 422, .. } => Reply::Refused(error.to_string().into()),
                _ => Reply::Failed,
            }
        });
        with_run(context, key, &turn, |run| run.protocol.reply(reply, now()));
    }

    // After the record, which has the names of the Jobs.
    let uid = turn.gate.uid().unwrap_or_default();
    for probe in std::mem::take(&mut turn.probes) {
        tokio::spawn(probes::answer(context.clone(), key.clone(), uid.clone(), probe));
    }
    for namespace in std::mem::take(&mut turn.untidy) {
        tokio::spawn(probes::sweep(context.clone(), key.clone(), uid.clone(), namespace));
    }

    for delivery in with_run(context, key, &turn, |run| run.protocol.take_deliveries(now())).unwrap_or_default() {
        tokio::spawn(deliveries::deliver(context.clone(), key.clone(), delivery));
    }

    let wake_at = with_run(context, key, &turn, |run| run.protocol.end(now())).flatten();
    let wait = wake_at.map(|time| Duration::try_from(time.duration_since(now())).unwrap_or_default());
    if wait != Some(Duration::ZERO) && turn.rest >= SHORTEST_REST {
        tokio::time::sleep(turn.rest).await;
        return wait.map_or(Next::await_change(), |wait| requeue(wait.saturating_sub(turn.rest)));
    }
    wait.map_or(Next::await_change(), requeue)
}

async fn send(context: &Context, key: &GateKey, turn: &Turn, request: Request) -> Result<Reply, ApiError> {
    let records = Records { writer: &context.writer, gate: key };
    match request {
        Request::Record(object) => records.write_rollout(&object).await,
        Request::Act(actions) => Ok(Reply::Acted(act(context, key, turn, &actions).await)),
        Request::CatchUp(others) => catch_up(context, key, &others).await.map(|()| Reply::Done(0)),
        Request::Status(status, version) => {
            records.write_status(&turn.gate.uid().unwrap_or_default(), &status, version).await
        }
        Request::Trim(oldest_kept, spared) => records.trim(oldest_kept, &spared).await,
    }
}

async fn act(context: &Context, key: &GateKey, turn: &Turn, actions: &[Action]) -> Vec<Outcome> {
    let timed = apply::perform_all(context, key, actions).await;
    context.metrics.observe_handover(&turn.notes, actions, turn.woken_at, &timed);
    let outcomes: Vec<Outcome> = timed.into_iter().map(|(outcome, _)| outcome).collect();
    with_run(context, key, turn, |run| run.metrics.count(actions, &outcomes));
    outcomes
}

/// The Controller's queue cannot take a wait of years, which a soak may be.
fn requeue(wait: Duration) -> Next {
    Next::requeue(wait.min(Duration::from_hours(24)))
}

fn announce(context: &Context, key: &GateKey, turn: &Turn) {
    for note in &turn.notes {
        let (gate, wave, cause) = (key.to_string(), note.wave.as_deref(), note.message.as_str());
        let application = note.application.as_ref().map(ToString::to_string);
        info!(gate, wave, application, cause, "{}", note.event.map_or("Waiting", EventReason::as_str));
        if let Some(reason) = note.event {
            context.events.queue(turn.gate.object_ref(&()), reason, &note.message);
        }
    }
}

/// Works on the run that took this turn, unless the gate or the Lease has gone since.
fn with_run<T>(context: &Context, key: &GateKey, turn: &Turn, work: impl FnOnce(&mut Run) -> T) -> Option<T> {
    context.index.lock().run_of(key).filter(|run| Arc::ptr_eq(&run.gate, &turn.gate)).map(work)
}

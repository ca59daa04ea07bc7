//! One gate's turn: step the engine, carry out what it decided, and tell it how that went.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::Resource;
use kube::api::{ObjectMeta, PartialObjectMetaExt};
use kube::runtime::controller::Action as Next;
use tracing::{info, warn};

use super::api::ApiError;
use super::catch_up::catch_up;
use super::gates::{Head, key_of};
use super::index::Index;
use super::metrics::GateMetrics;
use super::{Context, apply};
use crate::api::{EventReason, WaveGate, keys};
use crate::engine::{self, Facts, Gist, State, Step, Urgency};
use crate::model::{Action, GateKey, Outcome, RequiredKey};

/// Status is written at most this often, unless what changed has to outlive a restart.
const STATUS_INTERVAL: Duration = Duration::from_secs(1);
/// A step passes over the whole gate. Resting this many times as long keeps a large gate's share of the CPU small.
const REST_FACTOR: u32 = 50;
const SHORTEST_REST: Duration = Duration::from_millis(5);
const LONGEST_REST: Duration = Duration::from_millis(250);

/// What the leader keeps of one gate.
pub struct Run {
    pub state: State,
    pub required: BTreeSet<RequiredKey>,
    pub metrics: GateMetrics,
    gate: Arc<Head>,
    /// Of the status last written, before it was cut to size. None when that is not known.
    written: Option<Gist>,
    written_at: Option<Instant>,
}

/// Times in status are compared with stored ones, which keep microseconds at most.
fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

pub fn retry(gate: Arc<Head>, error: &ApiError, context: Arc<Context>) -> Next {
    if !matches!(error, ApiError::NotLeader) {
        context.metrics.errors.inc();
        warn!(gate = key_of(&*gate).to_string(), cause = error.to_string(), "a reconcile failed, and is tried again");
    }
    Next::requeue(Duration::from_secs(1))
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
        Ok(turn) => return carry_out(context, key, turn).await,
        Err(NoTurn::Unreadable { error, generation }) => {
            warn!(gate = key.to_string(), cause = error, "the gate cannot be read");
            apply::merge_status(context, key, &engine::unreadable_gate_status(&error, generation, now())).await?;
        }
        Err(NoTurn::NotListed | NoTurn::NoRun) => {}
    }
    Ok(Next::await_change())
}

/// The watch may not yet have shown the last status that the previous leader wrote, so it is read afresh.
async fn begin_run(context: &Context, key: &GateKey) -> Result<(), ApiError> {
    let term = context.leadership.term();
    let gate = apply::read_gate(context, key).await?;
    let state = State::new(&gate);
    let written = gate.status.as_ref().map(Gist::of);
    let mut index = context.index.lock();
    let entry = index.gates.get_mut(key).filter(|entry| Some(&entry.uid) == gate.metadata.uid.as_ref());
    if let Some(entry) = entry.filter(|_| term == context.leadership.term()) {
        let (required, metrics) = (BTreeSet::new(), GateMetrics::default());
        entry.run = Some(Box::new(Run { state, required, metrics, gate: head_of(gate), written, written_at: None }));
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
    },
}

struct Turn {
    gate: Arc<Head>,
    step: Step,
    gist: Gist,
    urgency: Option<Urgency>,
    /// When status may next be written at leisure.
    status_due: Option<Instant>,
    woken_at: Option<Instant>,
    cost: Duration,
}

fn decide(context: &Arc<Context>, index: &mut Index, key: &GateKey) -> Result<Turn, NoTurn> {
    let began = Instant::now();
    let is_complete = index.is_complete();
    let entry = index.gates.get_mut(key).filter(|_| is_complete).ok_or(NoTurn::NotListed)?;
    if let Some(invalid) = entry.news.as_ref().and_then(|news| news.0.as_ref().err()) {
        let unreadable = NoTurn::Unreadable { error: invalid.error.clone(), generation: invalid.metadata.generation };
        entry.woken_at = None;
        index.drop_run(key);
        return Err(unreadable);
    }
    let run = entry.run.as_mut().ok_or(NoTurn::NoRun)?;
    let version = |gate: &ObjectMeta| gate.resource_version.as_ref().and_then(|version| version.parse::<u64>().ok());
    let news = entry.news.take().and_then(|news| news.0.ok());
    if let Some(newer) = news.filter(|news| version(&news.metadata) > version(&run.gate.metadata)) {
        run.state.compile(&newer);
        run.gate = head_of(newer);
    }
    let gate = run.gate.clone();
    let is_laid_out_anew = run.state.lay_out(&index.catalog);
    if is_laid_out_anew {
        let required = run.state.required();
        index.requirements.unsubscribe(key, run.required.difference(&required));
        index.requirements.subscribe(key, &required, context);
        run.required = required;
    }
    let mut step = run.state.step(&Facts {
        gate: &gate.metadata,
        catalog: &index.catalog,
        projects: &index.projects,
        required: &index.requirements.states,
        fence: &index.fence,
        waits: &index.waits,
        one_watch: context.settings.watch_namespaces.len() <= 1,
        now: now(),
    });
    run.metrics.observe(&step, &context.metrics);
    let gist = Gist::of(&step.status);
    let urgency = Urgency::of(run.written, gist);
    let status_due = run.written_at.map(|at| at + STATUS_INTERVAL);
    let woken_at = entry.woken_at.take();

    if is_laid_out_anew {
        index.note_interests(key);
    }
    index.set_waits(key, step.waits.take());
    Ok(Turn { gate, step, gist, urgency, status_due, woken_at, cost: began.elapsed() })
}

async fn carry_out(context: &Context, key: &GateKey, mut turn: Turn) -> Result<Next, ApiError> {
    announce(context, key, &turn);

    // A restart must never find an operation that status cannot explain.
    let operates = turn.step.actions.iter().any(Action::operates);
    if operates && turn.urgency == Some(Urgency::BeforeActing) {
        if let Err(error) = save(context, key, &turn).await {
            record(context, key, &turn, vec![Outcome::Unknown; turn.step.actions.len()]);
            return Err(error);
        }
        turn.urgency = None;
    }
    let outcomes = apply::perform_all(context, key, &turn.step.actions).await;
    context.metrics.observe_handover(&turn.step, turn.woken_at, &outcomes);
    let has_failures = outcomes.iter().any(|(outcome, _)| *outcome != Outcome::Done);
    record(context, key, &turn, outcomes.into_iter().map(|(outcome, _)| outcome).collect());

    if let Some(others) = &turn.step.catch_up {
        catch_up(context, key, others).await?;
        context.index.lock().run_of(key).into_iter().for_each(|run| run.state.record_catch_up());
    }

    let status_wait =
        turn.status_due.map(|due| due.saturating_duration_since(Instant::now())).filter(|it| !it.is_zero());
    let status_wait = status_wait.filter(|_| turn.urgency == Some(Urgency::AtLeisure));
    if turn.urgency.is_some() && status_wait.is_none() {
        save(context, key, &turn).await?;
    }

    let goes_on = has_failures || turn.step.catch_up.is_some();
    let alarm = turn.step.wake_at.map(|time| Duration::try_from(time.duration_since(now())).unwrap_or_default());
    let wait = [goes_on.then_some(Duration::ZERO), alarm, status_wait].into_iter().flatten().min();
    let rest = (turn.cost * REST_FACTOR).min(LONGEST_REST);
    if wait != Some(Duration::ZERO) && rest >= SHORTEST_REST {
        tokio::time::sleep(rest).await;
        return Ok(wait.map_or(Next::await_change(), |wait| requeue(wait.saturating_sub(rest))));
    }
    Ok(wait.map_or(Next::await_change(), requeue))
}

/// The Controller's queue cannot take a wait of years, which a soak may be.
fn requeue(wait: Duration) -> Next {
    Next::requeue(wait.min(Duration::from_hours(24)))
}

fn announce(context: &Context, key: &GateKey, turn: &Turn) {
    for note in &turn.step.notes {
        let (gate, wave, cause) = (key.to_string(), note.wave.as_deref(), note.message.as_str());
        let application = note.application.as_ref().map(ToString::to_string);
        info!(gate, wave, application, cause, "{}", note.event.map_or("Waiting", EventReason::as_str));
        if let Some(reason) = note.event {
            context.events.queue(turn.gate.object_ref(&()), reason, &note.message);
        }
    }
}

/// The run that took this turn, unless the gate or the Lease has gone since.
fn run_of<'a>(index: &'a mut Index, key: &GateKey, turn: &Turn) -> Option<&'a mut Run> {
    index.run_of(key).filter(|run| Arc::ptr_eq(&run.gate, &turn.gate))
}

fn record(context: &Context, key: &GateKey, turn: &Turn, outcomes: Vec<Outcome>) {
    if let Some(run) = run_of(&mut context.index.lock(), key, turn) {
        run.metrics.count(&turn.step.actions, &outcomes);
        run.state.record(outcomes, now());
    }
}

async fn save(context: &Context, key: &GateKey, turn: &Turn) -> Result<(), ApiError> {
    if run_of(&mut context.index.lock(), key, turn).is_none() {
        return Err(ApiError::NotLeader);
    }
    let saved = apply::write_status(context, &turn.gate, &engine::fit(turn.step.status.clone())).await;
    if let Some(run) = run_of(&mut context.index.lock(), key, turn) {
        (run.written, run.written_at) = (saved.is_ok().then_some(turn.gist), Some(Instant::now()));
    }
    saved
}

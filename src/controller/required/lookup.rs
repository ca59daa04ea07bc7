//! Finds a way to read each required object, and watches it where there is room.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::watcher::{self, Event};
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout_at};
use tracing::warn;

use super::kinds::list_kinds;
use super::source::Source;
use super::table::{Objects, States, Table};
use crate::controller::context::Context;
use crate::controller::watch::{self, api_in, code_of, root_cause};
use crate::model::{Required, RequiredKey, Text};

/// A wide watch keeps the conditions of objects that nobody requires, so up to this many are of one object each.
const NARROW_WATCHES: usize = 16;
const WATCHES: usize = 32;
/// Between the requests for one namespace.
const PACE: Duration = Duration::from_millis(50);
/// Discovery has no watch, so a kind that does not exist yet is looked for again. So is all else that is not watched.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Runs for as long as the gates of the namespace require anything.
pub async fn keep_up(context: Arc<Context>, namespace: Text, news: Arc<Notify>) {
    let (mut pause, mut due) = (FIRST_PAUSE, Instant::now());
    loop {
        let Some(mut keys) = context.index.lock().requirements.unwatched(&namespace) else { return };
        if keys.is_empty() {
            news.notified().await;
            (pause, due) = (FIRST_PAUSE, Instant::now() + FIRST_PAUSE);
            continue;
        }
        let is_due = Instant::now() >= due;
        if !is_due {
            keys.retain(|key| !context.index.lock().requirements.states.contains_key(key));
        }
        let mut round = Round { context: &context, kinds: HashMap::new(), tried: HashMap::new(), next: Instant::now() };
        for key in keys {
            if let Err(state) = round.look_up(&key).await {
                update(&context, |table| Vec::from_iter((!table.is_covered(&key)).then_some((key, state))));
            }
            tokio::task::consume_budget().await;
        }
        if is_due {
            (due, pause) = (Instant::now() + pause, (pause * 2).min(LONGEST_PAUSE));
        }
        let _ = timeout_at(due, news.notified()).await;
    }
}

/// Changes the table, and wakes the gates that this concerns.
fn update(context: &Context, change: impl FnOnce(&mut Table) -> States) {
    let mut index = context.index.lock();
    let states = change(&mut index.requirements.table);
    index.requirements.publish(states).iter().for_each(|gate| index.wake(gate));
}

/// One pass over a namespace's unwatched objects, which asks nothing twice.
struct Round<'a> {
    context: &'a Arc<Context>,
    /// By apiVersion.
    kinds: HashMap<String, Result<Vec<APIResource>, Required>>,
    tried: HashMap<Source, Result<(), Required>>,
    /// When the next request may go.
    next: Instant,
}

impl Round<'_> {
    async fn look_up(&mut self, key: &RequiredKey) -> Result<(), Required> {
        let (is_needed, watches) = {
            let table = &self.context.index.lock().requirements.table;
            (table.wanted.contains_key(key) && !table.is_covered(key), table.watch_count())
        };
        if !is_needed {
            return Ok(());
        }
        let found = self.discover(key).await?;
        let sources = Source::around(key, found.namespaced);
        let too_wide =
            if watches < NARROW_WATCHES && self.tried.len() < NARROW_WATCHES { sources.len() - 1 } else { 0 };
        let mut outcome = Ok(());
        for source in sources.into_iter().skip(too_wide) {
            outcome = match self.tried.get(&source) {
                Some(known) => known.clone(),
                None => self.in_turn(read(self.context, source.clone(), found.name.clone())).await,
            };
            self.tried.insert(source, outcome.clone());
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    async fn discover(&mut self, key: &RequiredKey) -> Result<APIResource, Required> {
        if !self.kinds.contains_key(&key.api_version) {
            let listed = self.in_turn(list_kinds(&self.context.client, &key.api_version)).await;
            self.kinds.insert(key.api_version.clone(), listed);
        }
        let is_wanted = |resource: &&APIResource| resource.kind == key.kind && !resource.name.contains('/');
        let kinds = self.kinds[&key.api_version].as_ref().map_err(Clone::clone)?;
        kinds.iter().find(is_wanted).cloned().ok_or(Required::NoSuchKind)
    }

    async fn in_turn<T>(&mut self, request: impl Future<Output = T>) -> T {
        sleep_until(self.next).await;
        let lookups = self.context.index.lock().requirements.lookups.clone();
        let _permit = lookups.acquire().await;
        self.next = Instant::now() + PACE;
        request.await
    }
}

/// Returns once the source has been listed. Its watch then goes on, if there is room.
async fn read(context: &Arc<Context>, source: Source, plural: String) -> Result<(), Required> {
    let (tell, listed) = oneshot::channel();
    let mut task = JoinSet::new();
    {
        let table = &mut context.index.lock().requirements.table;
        // Another namespace's task may have got there first.
        if table.is_open(&source) {
            return Ok(());
        }
        let keeps_watching = table.watch_count() < WATCHES;
        task.spawn(follow(context.clone(), source.clone(), plural, keeps_watching, tell));
        if keeps_watching {
            table.open(source, std::mem::take(&mut task));
        }
    }
    // Without an answer the watch was closed, as nobody needs it any more.
    listed.await.unwrap_or(Ok(()))
}

/// Ends at the first failure, since a watch that waits to try again would keep another's place.
async fn follow(
    context: Arc<Context>,
    source: Source,
    plural: String,
    keeps_watching: bool,
    listed: oneshot::Sender<Result<(), Required>>,
) {
    let (group, version) = source.api_version.split_once('/').unwrap_or(("", &source.api_version));
    let grant = format!("{plural}.{group}").trim_end_matches('.').to_owned();
    let (api_version, kind) = (source.api_version.clone(), source.kind.clone());
    let resource = ApiResource { group: group.to_owned(), version: version.to_owned(), api_version, kind, plural };
    let (mut listed, mut objects) = (Some(listed), Objects::new());
    let handle = |event: watcher::Result<Event<DynamicObject>>| {
        match event {
            Ok(Event::Init) => {}
            Ok(Event::InitApply(object)) => objects.extend([source.read(object)]),
            Ok(Event::InitDone) => {
                update(&context, |table| match keeps_watching {
                    true => table.list(&source, std::mem::take(&mut objects)),
                    false => table.glance(&source, &objects),
                });
                listed.take().map(|listed| listed.send(Ok(())));
                return keeps_watching;
            }
            Ok(Event::Apply(object)) => {
                let (address, object) = source.read(object);
                update(&context, |table| table.change(&source, &address, Some(object)));
            }
            Ok(Event::Delete(object)) => update(&context, |table| table.change(&source, &source.read(object).0, None)),
            Err(error) => {
                let state = match code_of(&error) {
                    Some(403) => Required::Forbidden(grant.clone()),
                    Some(404) => Required::NoSuchKind,
                    _ => Required::Unreachable,
                };
                // The gates' status has the other causes.
                if state == Required::Unreachable && code_of(&error) != Some(410) {
                    warn!(resource = grant, cause = root_cause(&error), "a watch failed, and is tried again");
                }
                if keeps_watching {
                    update(&context, |table| table.close(&source, &state));
                }
                match listed.take() {
                    Some(listed) => _ = listed.send(Err(state)),
                    None => context.index.lock().requirements.wake_tasks(),
                }
                return false;
            }
        }
        true
    };
    watch::follow(api_in(&context.client, source.namespace.as_deref(), &resource), source.name.as_deref(), handle)
        .await;
}

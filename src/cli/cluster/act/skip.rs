//! `skip`: lets a rollout go on without a wave, or without one Application.

use clap::Args;

use super::annotation::{find_wave, rejected, send};
use super::steps::{confirm, end_dry_run};
use crate::api::{APPLICATION_PREFIX, Blocker, WavePhase, WaveRequest, WaveStatus, keys};
use crate::cli::cluster::advice::Shell;
use crate::cli::cluster::client::Cluster;
use crate::cli::cluster::failure::{Exit, Failure, Result};
use crate::cli::cluster::options::{Connection, Named};
use crate::cli::cluster::output::{Page, say, some_of};
use crate::cli::cluster::snapshot::{Gate, application_key};
use crate::model::{Key, short_revisions};

#[derive(Args)]
pub struct Skip {
    /// The gate
    gate: Named,
    /// The wave's name
    #[arg(allow_hyphen_values = true, required_unless_present = "application")]
    wave: Option<String>,
    /// Skip only this Application, as NAME or NAMESPACE/NAME. Its wave has to have depends-on edges
    #[arg(long = "app", value_name = "APP", conflicts_with = "wave")]
    application: Option<Named>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, PartialEq)]
enum Subject {
    Wave(String),
    Application(Key),
}

fn blockers(gate: &Gate) -> impl Iterator<Item = &Blocker> {
    gate.status.waves.iter().flat_map(|wave| &wave.blockers).chain(&gate.status.tolerated)
}

fn describe(blocker: &Blocker) -> String {
    let at = blocker.revision.as_deref().map(|revision| format!(" at {}", short_revisions(revision)));
    format!("{}{}: {}", blocker.application, at.unwrap_or_default(), blocker.message)
}

impl Subject {
    /// A bare name means the blocker of that name, or else the Application in the gate's namespace.
    fn application(named: &Named, gate: &Gate) -> Result<Self> {
        let literal = Key::application(named.namespace.as_deref().unwrap_or(&gate.key.namespace), &named.name);
        let keys = blockers(gate).map(|blocker| application_key(&blocker.application));
        let namesakes: Vec<Key> = keys.filter(|key| key.is_called(&named.to_string())).collect();
        match &namesakes[..] {
            [only] => Ok(Self::Application(only.clone())),
            several if several.is_empty() || several.contains(&literal) => Ok(Self::Application(literal)),
            several => {
                let names = some_of(several, 3, several.len());
                Err(Failure::new(format!("{} has several Applications called {named}; write one of {names}", gate.key)))
            }
        }
    }

    /// As the request and the status have it.
    fn written(&self) -> String {
        match self {
            Self::Wave(name) => name.clone(),
            Self::Application(key) => format!("{APPLICATION_PREFIX}{key}"),
        }
    }

    fn title(&self) -> String {
        match self {
            Self::Wave(name) => format!("the wave {name}"),
            Self::Application(key) => format!("the Application {key}"),
        }
    }

    fn show(&self, gate: &Gate) -> Result<Page> {
        let mut page = Page::default();
        match self {
            Self::Wave(name) => {
                let wave @ WaveStatus { phase, passing, applications, .. } = find_wave(gate, name)?;
                page.line(format!(
                    "The wave {name} of {} is {phase:?}, with {passing} of {applications} passing.",
                    gate.key
                ));
                wave.blockers.iter().take(10).for_each(|blocker| page.line(format!("  {}", describe(blocker))));
                wave.message.iter().for_each(|message| page.line(format!("  {message}")));
                page.line(
                    "A skip starts nothing more in it, and lets the waves above sync without it, in this rollout.",
                );
            }
            Self::Application(key) => {
                let blocker = blockers(gate).find(|blocker| key.is_called(&blocker.application));
                page.line(blocker.map_or_else(|| format!("The status of {} does not list {key}.", gate.key), describe));
                page.line("A skip does not sync it, and lets what depends on it sync without it, in this rollout.");
            }
        }
        Ok(page)
    }

    /// For an Application, status may have no room to say that it no longer waits.
    fn may_still_wait(&self, gate: &Gate) -> bool {
        match self {
            Self::Wave(name) => gate.wave(name).is_some_and(|wave| wave.phase != WavePhase::Healthy),
            Self::Application(_) => true,
        }
    }
}

/// That of any unfinished rollout will do, but for one that was rolled back.
fn token(gate: &Gate, shell: &Shell) -> Result<String> {
    match gate.rollouts().find(|rollout| rollout.rollback.is_none()) {
        Some(rollout) => Ok(rollout.token.clone()),
        None if gate.status.rollout.is_none() => {
            Err(Failure::new(format!("{} has no rollout under way, and a skip lasts for only one", gate.key)))
        }
        None => {
            let retry = shell.on_gate("retry", &gate.key, &[]);
            Err(Failure::new(format!("the rollout was rolled back, and has no wave to skip; first run `{retry}`")))
        }
    }
}

impl Skip {
    pub async fn run(self) -> Result<Exit> {
        let cluster = Cluster::connect(self.connection).await?;
        let key = cluster.gate_key(&self.gate)?;
        let gate = cluster.gate(&key).await?;
        let subject = match &self.application {
            Some(named) => Subject::application(named, &gate)?,
            None => Subject::Wave(self.wave.unwrap_or_default()),
        };
        let (page, token) = (subject.show(&gate)?, token(&gate, &cluster.shell)?);
        if gate.skips(&subject.written()) {
            say(format!("This rollout of {key} already skips {}.", subject.title()))?;
            return Ok(Exit::Done);
        }
        page.print()?;
        confirm("Skip it?", self.yes || self.dry_run)?;

        let request = WaveRequest { wave: subject.written(), token, by: cluster.user().await? };
        let annotation = (keys::SKIP, request.to_string());
        let Some(gate) = send(&cluster, &key, annotation, |it| &it.skip, self.dry_run).await? else {
            return end_dry_run();
        };
        if gate.skips(&request.wave) {
            say("Skipped.")?;
        } else if gate.status.rollout.is_some() && subject.may_still_wait(&gate) {
            let what = format!("the rollout that is now under way does not skip {}", subject.title());
            return Err(rejected(&cluster, &key, &what));
        } else {
            say(format!("The controller has seen the skip, and {} no longer holds a rollout.", subject.title()))?;
        }
        Ok(Exit::Done)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Reason;
    use crate::cli::cluster::fixtures::*;

    #[test]
    fn a_bare_name_means_the_blocker_of_that_name() {
        let mut shop = Shop::stuck(Reason::Degraded, "its health is Degraded");
        shop.gate_mut().status.waves[0].blockers[0].application = "team/db".into();
        let find =
            |shop: &Shop, name: &str| Subject::application(&name.parse().unwrap(), shop.gate()).map(|it| it.written());
        assert_eq!(
            ["db", "other/db", "cron"].map(|name| find(&shop, name).unwrap()),
            ["app:team/db", "app:other/db", "app:argocd/cron"]
        );
        shop.gate_mut().status.waves[1].blockers[0].application = "other/db".into();
        assert!(find(&shop, "db").unwrap_err().message.ends_with("write one of team/db, other/db"));
    }

    #[test]
    fn a_rollback_in_another_branch_does_not_stand_in_the_way() {
        let mut shop = Shop::stuck(Reason::Degraded, "its health is Degraded");
        let status = &mut shop.gate_mut().status;
        status
            .rollout
            .iter_mut()
            .for_each(|it| it.rollback = from_json(json!({"wave": "data", "cause": "", "specs": ""})));
        assert!(token(shop.gate(), &shell()).unwrap_err().message.contains("first run `kubectl wavegate retry"));
        shop.gate_mut().status.later_rollouts =
            from_json(json!([{"token": "b2", "startedAt": time(-5), "phase": "Releasing"}]));
        assert_eq!(token(shop.gate(), &shell()).unwrap(), "b2");
    }
}

//! Approve, suspend, resume and retry, through the commands' own code. A review is the command's dry run.

use serde::Deserialize;

use super::address;
use crate::api::{ApprovalStatus, Suspension};
use crate::cli::cluster::act::{self, Voice};
use crate::cli::cluster::advice::Shell;
use crate::cli::cluster::client::Cluster;
use crate::cli::cluster::failure::{Exit, Failure, Result};
use crate::cli::cluster::options::{self, Named};
use crate::model::GateKey;

#[derive(Deserialize, Clone, Copy, Debug, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Approve,
    Suspend,
    Resume,
    Retry,
}

impl Verb {
    pub fn title(self) -> String {
        format!("{self:?}")
    }
}

/// The arguments of the command, from an address or a form.
#[derive(Deserialize, Default, Clone)]
#[serde(default)]
pub struct Fields {
    pub wave: Option<String>,
    pub token: Option<String>,
    pub app: Option<String>,
    pub reason: Option<String>,
    pub all: bool,
}

pub struct Action {
    pub verb: Verb,
    pub gate: GateKey,
    pub fields: Fields,
}

/// What the command said.
#[derive(Default)]
pub struct Transcript {
    pub lines: Vec<String>,
    pub warnings: Vec<String>,
    pub failure: Option<String>,
    /// What an approval lets through.
    pub approval: Option<ApprovalStatus>,
    /// It was a dry run, after which there is something to do.
    pub may_go_ahead: bool,
}

impl Voice for Transcript {
    fn say(&mut self, line: String) -> Result<()> {
        self.lines.push(line);
        Ok(())
    }

    fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    fn end_dry_run(&mut self) -> Result<Exit> {
        self.may_go_ahead = true;
        Ok(Exit::Done)
    }
}

impl Action {
    pub fn new(verb: Verb, gate: &GateKey, fields: Fields) -> Self {
        Self { verb, gate: gate.clone(), fields }
    }

    /// Of its review.
    pub fn address(&self) -> String {
        let Fields { wave, app, all, .. } = &self.fields;
        let query = [("wave", wave.as_deref()), ("app", app.as_deref()), ("all", all.then_some("true"))];
        format!("{}/{}{}", address::gate(&self.gate), self.verb.title().to_lowercase(), address::query(&query))
    }

    /// The same in a terminal.
    pub fn command(&self, shell: &Shell) -> String {
        let Fields { wave, app, all, .. } = &self.fields;
        let app = app.iter().flat_map(|app| ["--app", app]);
        let words: Vec<&str> = wave.as_deref().into_iter().chain(app).chain(all.then_some("--all")).collect();
        shell.on_gate(&self.verb.title().to_lowercase(), &self.gate, &words)
    }

    pub async fn perform(&self, cluster: &Cluster, dry_run: bool) -> Transcript {
        let mut transcript = Transcript::default();
        transcript.failure = self.run(cluster, dry_run, &mut transcript).await.err().map(|failure| failure.message);
        transcript
    }

    async fn run(&self, cluster: &Cluster, dry_run: bool, transcript: &mut Transcript) -> Result<Exit> {
        let (gate, fields) = (&self.gate, &self.fields);
        let no_name = |text: &str, cause: String| Failure::new(format!("{text:?} is no name: {cause}"));
        for name in [&gate.namespace, &gate.name] {
            options::name(name).map_err(|cause| no_name(name, cause))?;
        }
        let member = |app: &String| app.parse::<Named>().map(|it| it.to_string()).map_err(|cause| no_name(app, cause));
        let applications: Vec<String> = fields.app.iter().map(member).collect::<Result<_>>()?;
        match self.verb {
            Verb::Approve => self.approve(cluster, dry_run, transcript).await,
            Verb::Suspend => {
                let reason = fields.reason.as_deref().and_then(|reason| options::text(reason).ok());
                act::suspend(cluster, gate, Suspension { by: None, reason, applications }, false, dry_run, transcript)
                    .await
            }
            Verb::Resume => act::resume(cluster, gate, &applications, fields.all, dry_run, transcript).await,
            Verb::Retry => act::retry(cluster, gate, dry_run, transcript).await,
        }
    }

    async fn approve(&self, cluster: &Cluster, dry_run: bool, transcript: &mut Transcript) -> Result<Exit> {
        let (gate, token) = (&self.gate, self.fields.token.as_deref());
        let wave = self.fields.wave.as_deref().ok_or_else(|| Failure::new("an approval has to name its wave"))?;
        if token.is_none() && !dry_run {
            return Err(Failure::new("an approval needs the token of the changes that were reviewed"));
        }
        let Some(approval) = act::awaited_approval(cluster, gate, wave, token, transcript).await? else {
            return Ok(Exit::Done);
        };
        if dry_run {
            transcript.lines.push(act::describe_approval(gate, wave, &approval));
            transcript.approval = Some(approval.clone());
        }
        act::approve(cluster, gate, (wave, &approval), dry_run, transcript).await
    }
}

//! The command's arguments, and reading the WaveRollouts.

use clap::Args;
use jiff::Timestamp;

use super::report::{Filter, Report};
use super::text;
use crate::api::WaveRollout;
use crate::cli::cluster::client::{Cluster, Resource};
use crate::cli::cluster::failure::{Exit, Failure, Result};
use crate::cli::cluster::options::{self, Connection, Named};
use crate::cli::cluster::output::Format;
use crate::cli::terminal;

#[derive(Args)]
pub struct Arguments {
    /// The gate
    gate: Named,
    /// One rollout in full, by its number or its token [default: all, newest first]
    #[arg(value_parser = options::text)]
    rollout: Option<String>,
    /// Only the rollouts that changed this Application, as NAME or NAMESPACE/NAME, and what each did to it
    #[arg(long = "app", value_name = "APPLICATION")]
    application: Option<Named>,
    /// Only the rollouts that had this commit, or its first digits, or this chart version
    #[arg(long, value_name = "SHA", value_parser = options::text)]
    revision: Option<String>,
    /// The format
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Arguments {
    pub async fn run(self) -> Result<Exit> {
        let cluster = Cluster::connect(self.connection).await?;
        let key = cluster.gate_key(&self.gate)?;
        let uid = cluster.gate_uid(&key).await?;
        let mut objects: Vec<WaveRollout> = Vec::new();
        let keep = |object: kube::api::DynamicObject| objects.extend(object.try_parse().ok());
        cluster.list_labelled(Resource::Rollouts, &key, keep).await?;
        objects.retain(|object| object.belongs_to(&uid));

        let application = self.application.map(|named| named.to_string());
        let filter = Filter { rollout: self.rollout, application, revision: self.revision };
        let report = Report::of(&key, objects, &filter).map_err(Failure::new)?;
        terminal::print(&self.output.render(&report, || text::render(&report, &filter, Timestamp::now()))?)?;
        Ok(Exit::Done)
    }
}

//! `why`: the chain from an Application down to what holds it.

mod chain;
mod holdups;
mod link;
#[cfg(test)]
mod tests;
mod text;

use clap::Args;
use jiff::Timestamp;

pub use self::chain::Explanation;
pub use self::holdups::Holdups;
pub use self::link::Link;
use super::client::{APPLICATIONS, Cluster};
use super::failure::{Exit, Result};
use super::mirror::Mirror;
use super::options::{Connection, Named};
use super::output::Format;
use crate::cli::terminal;

#[derive(Args)]
pub struct Arguments {
    /// The Application
    #[arg(value_name = "APP")]
    application: Named,
    /// The format
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Arguments {
    pub async fn run(self) -> Result<Exit> {
        let cluster = Cluster::connect(self.connection).await?;
        let key = cluster.application_key(&self.application)?;
        let snapshot = Mirror::load(&cluster, APPLICATIONS, Some(&key.namespace)).await?.snapshot;
        let now = Timestamp::now();
        let explanation = Explanation::of(snapshot.application(&key)?, &snapshot, &cluster.shell, now);
        terminal::print(&self.output.render(&explanation, || text::render(&explanation, now))?)?;
        Ok(Exit::Done)
    }
}

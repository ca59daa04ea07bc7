//! `status`: gates, their waves, and what holds them up.

mod live;
mod next;
mod report;
#[cfg(test)]
mod tests;
mod text;

use clap::Args;
use jiff::Timestamp;

pub use self::report::{GateReport, Report, Selection, WaveReport};
pub use self::text::rollout as describe_rollout;
use super::client::{Cluster, Resource};
use super::failure::{Exit, Result};
use super::mirror::Mirror;
use super::options::{Connection, Named};
use super::output::Format;
use crate::cli::terminal;

#[derive(Args)]
pub struct Arguments {
    /// The gate [default: every gate in the namespace]
    gate: Option<Named>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// List every gate's waves and Applications, the Healthy ones too
    #[arg(long)]
    all: bool,
    /// Keep following until interrupted
    #[arg(short, long)]
    watch: bool,
    /// The format
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Arguments {
    pub async fn run(self) -> Result<Exit> {
        let cluster = Cluster::connect(self.connection).await?;
        let key = self.gate.as_ref().map(|gate| cluster.gate_key(gate)).transpose()?;
        let namespace = (!self.all_namespaces).then(|| key.as_ref().map_or(&*cluster.namespace, |key| &key.namespace));
        let mirror = Mirror::load(&cluster, Resource::Gates, namespace).await?;
        let selection = Selection { namespace: namespace.map(str::to_owned), name: self.gate.map(|gate| gate.name) };

        let now = Timestamp::now();
        let report = Report::of(&mirror.snapshot, &selection, &cluster.shell, now);
        if let Some(key) = key.filter(|_| report.gates.is_empty()) {
            mirror.snapshot.gate(&key).map_err(|mut failure| {
                if !report.orphans.is_empty() {
                    let held = report.orphans.iter().map(|orphan| &orphan.application);
                    let held = super::output::some_of(held, 3, report.orphans.len());
                    failure.message += &format!(". Its label still holds {held}");
                }
                failure
            })?;
        }
        if self.watch {
            return live::follow(mirror, &selection, &cluster.shell, self.output, self.all).await;
        }
        terminal::print(&self.output.render(&report, || text::render(&report, self.all, now))?)?;
        Ok(Exit::Done)
    }
}

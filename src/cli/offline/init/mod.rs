//! `wavegate init`.

mod draft;
mod proposals;
mod steps;
mod trial;
mod yaml;

use clap::Args;

use self::draft::{Drafts, gate_name};
use self::trial::Changes;
use super::{Input, Outcome, findings, report_input};
use crate::api::Reason;
use crate::cli::terminal;
use crate::lint;
use crate::manifests::Repository;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pub(super) input: Input,
    /// The gate's name [default: the one in the Applications' labels, or else their root's]
    #[arg(long, value_parser = gate_name)]
    name: Option<String>,
    /// Write no waves, so that the gate follows its members' sync-wave annotations as they change
    #[arg(long)]
    from_annotations: bool,
    /// Write the gate even if Applications may be missing from it
    #[arg(long)]
    allow_incomplete: bool,
}

pub(super) fn run(arguments: &Arguments, repository: Repository) -> Result<Outcome, String> {
    let is_success = report_input(&repository);
    if let Some(excess) = repository.implied.excess() {
        return Ok(refuse(excess));
    }
    let drafts = Drafts::of(&repository, arguments.name.as_deref());
    let mut omissions: Vec<String> = repository.omissions().map(|gap| findings::located(gap, &repository)).collect();
    // What a member names may be in another repository, and the trial below judges the other faults of edges.
    let problems = repository.implied.layout.problems.iter();
    let unplaced = problems.filter(|it| it.reason != Reason::NoApplication && !lint::is_about_depends_on(it));
    let unplaced = unplaced.filter_map(|problem| Some((problem.application.as_ref()?, &*problem.message)));
    for (key, cause) in unplaced.chain(drafts.unnamed.iter().map(|it| (&it.key, "its name has a placeholder"))) {
        let omission = format!("Application {key} is left out of the gate: {cause}");
        terminal::complain(&omission);
        omissions.push(omission);
    }
    if !omissions.is_empty() && !arguments.allow_incomplete {
        return Ok(refuse("Applications may be missing from it; mend what is named above, or add --allow-incomplete"));
    }
    if drafts.gates.is_empty() {
        return Err(
            "the input has no Applications to order; if Helm or Kustomize renders them, add --render".to_owned()
        );
    }
    let gates = drafts.gates.iter().map(|gate| yaml::gate(gate, arguments.from_annotations));
    let Some(gates) = gates.collect::<Option<Vec<_>>>() else {
        return Ok(refuse("its applicationNamespaces cannot list the namespaces that the Applications are in"));
    };
    let gates = gates.join("---\n");
    let text = steps::preface(&omissions) + &gates + &steps::steps(&drafts, &repository);
    let faults = Changes::of(&drafts).faults(repository, &arguments.input.options(), gates);
    if !faults.is_empty() {
        faults.iter().for_each(terminal::complain);
        return Ok(refuse("it would hold members, or be refused, for what is named above"));
    }
    Ok(Outcome { text, is_success })
}

fn refuse(cause: &str) -> Outcome {
    terminal::complain(format!("no gate is written, since {cause}"));
    Outcome { text: String::new(), is_success: false }
}

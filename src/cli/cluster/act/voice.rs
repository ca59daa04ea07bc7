//! Where a command tells what it does: on the terminal, or on a page of the dashboard.

use super::steps::end_dry_run;
use crate::cli::cluster::failure::{Exit, Result};
use crate::cli::cluster::output;

pub trait Voice {
    fn say(&mut self, line: String) -> Result<()>;
    fn warn(&mut self, warning: String);
    /// There is something to do, and the API server would accept it.
    fn end_dry_run(&mut self) -> Result<Exit>;
}

pub struct Terminal;

impl Voice for Terminal {
    fn say(&mut self, line: String) -> Result<()> {
        output::say(line)
    }

    fn warn(&mut self, warning: String) {
        output::warn(warning);
    }

    fn end_dry_run(&mut self) -> Result<Exit> {
        end_dry_run()
    }
}

use crate::cli::cluster::fixtures::*;
use crate::cli::cluster::wait::part::Wanted;
use crate::cli::cluster::wait::waiter::{Verdict, Waiter};
use crate::model::Health;

pub const MEMBERS: [&str; 4] = ["api", "db-eu", "db-us", "edge"];

/// A wait, with an Argo CD that answers each refresh in the second after it was asked.
pub struct Run {
    pub shop: Shop,
    pub waiter: Waiter,
    pub second: i64,
    /// What a refresh finds. It differs from any other revision.
    pub head: &'static str,
    /// A line for each second in which something was refreshed.
    pub refreshed: Vec<String>,
    pub asked_git: usize,
}

impl Run {
    pub fn new(shop: Shop, head: &'static str, revision: Option<&str>) -> Self {
        let waiter = Waiter::new(Wanted::default(), revision.map(String::from), true);
        Self { shop, waiter, second: 0, head, refreshed: Vec::new(), asked_git: 0 }
    }

    pub fn step(&mut self) -> Verdict {
        self.second += 1;
        let step = self.waiter.step(&self.shop.0, self.shop.gate(), time(self.second));
        self.asked_git += usize::from(step.ask_git.is_some());
        for due in &step.refresh {
            self.waiter.refreshes.asked(&due.app, time(self.second));
            self.shop.change_key(&due.app.key, |app| {
                if app.target().is_some_and(|target| target.revision_list() != self.head) {
                    compare(app, self.head, true);
                }
            });
        }
        let names: Vec<&str> = step.refresh.iter().map(|due| &*due.app.key.name).collect();
        self.refreshed.extend((!names.is_empty()).then(|| names.join(" ")));
        step.verdict
    }

    /// The verdict that ends it, or else the last.
    pub fn go(&mut self, seconds: u32) -> Verdict {
        let ending = (1..seconds).map(|_| self.step()).find(|verdict| !matches!(verdict, Verdict::Waiting(_)));
        ending.unwrap_or_else(|| self.step())
    }

    #[track_caller]
    pub fn waits(&mut self, seconds: u32, words: &str) {
        let verdict = self.go(seconds);
        assert!(matches!(&verdict, Verdict::Waiting(cause) if cause.contains(words)), "{verdict:?}");
    }

    pub fn roll_out(&mut self, revision: &str) {
        MEMBERS.iter().for_each(|name| self.shop.change(name, |app| compare(app, revision, false)));
        MEMBERS.iter().for_each(|name| self.shop.change(name, |app| app.health = Health::Healthy));
        self.shop.report("shop", &[]);
    }
}

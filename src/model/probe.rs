//! What a step asks of Prometheus, of a Job or of an expression, and what it is told.

use super::{Digest, RequiredKey, Text};

#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    /// It differs whenever the answer could be about something else, so no answer serves other targets.
    pub key: Digest,
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    /// Without a query, it only asks whether the gate may use the source.
    Query { source: String, query: Option<String> },
    /// Without an order, it only asks whether the gate may run the CronJob.
    Job { namespace: String, cron_job: String, order: Option<JobOrder> },
    /// Without an object, it only asks whether the expression compiles.
    Expression { text: String, object: Option<RequiredKey> },
}

/// A Job to make, unless it exists.
#[derive(Clone, Debug, PartialEq)]
pub struct JobOrder {
    pub name: String,
    pub wave: Text,
    pub revisions: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Values(Values),
    Running,
    Yes,
    /// Says why not.
    No(Text),
    /// No data, an error or no reply. Asking again may help.
    Unknown(Text),
    /// Says what someone has to mend.
    Invalid(Text),
}

/// All series are within bounds if these two are. Neither is NaN.
#[derive(Clone, Debug, PartialEq)]
pub struct Values {
    pub lowest: Series,
    pub highest: Series,
    pub count: usize,
    /// Why there may be worse ones: a series that is NaN, or a warning.
    pub doubt: Option<Text>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// As PromQL writes them. Empty if it has none.
    pub labels: Text,
    pub value: f64,
}

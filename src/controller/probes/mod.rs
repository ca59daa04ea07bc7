//! Answers what steps ask of Prometheus, of Jobs and of expressions. No turn waits for an answer, which wakes its gate.

mod dispatch;
mod expressions;
mod job_template;
mod jobs;
mod prometheus;
mod query_reply;
mod shares;

pub use dispatch::{answer, sweep};
pub use expressions::Evaluator;
pub use prometheus::Sources;

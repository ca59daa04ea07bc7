//! What an answer means for its check, in a phase and in words.

use crate::api::{CheckPhase, CheckProgress, CheckStatus};
use crate::engine::layout::Sampling;
use crate::model::{Answer, Series, Values, clip};

pub fn judge_sample(rule: &Sampling, answer: Answer, check: &mut CheckProgress) {
    let query = clip(&rule.query.split_whitespace().collect::<Vec<_>>().join(" "), 240);
    (check.status.phase, check.status.message) = match answer {
        Answer::Values(ref values @ Values { doubt: Some(ref doubt), .. }) if worst(rule, values).1 => {
            (CheckPhase::Unanswered, format!("{doubt}; the query is {query}"))
        }
        Answer::Values(values) => {
            let (worst, is_within, limit) = worst(rule, &values);
            check.within_bounds = is_within;
            check.samples = check.samples.saturating_add(1);
            check.failures = check.failures.saturating_add((!is_within).into());
            let mut message = format!("{query} gave {}", number(worst.value));
            if !worst.labels.is_empty() {
                message += &format!(" for {}", worst.labels);
            }
            if values.count > 1 {
                message += &format!(", the worst of {} series", values.count);
            }
            message += &format!(", {limit}");
            if check.failures > 0 && rule.failure_limit > 0 {
                message += &format!(
                    "; out of bounds {} of {} times, with a failureLimit of {}",
                    check.failures, check.samples, rule.failure_limit
                );
            }
            (if check.failures > rule.failure_limit { CheckPhase::Failed } else { CheckPhase::Running }, message)
        }
        Answer::Invalid(why) => (CheckPhase::Invalid, why.to_string()),
        Answer::Unknown(why) | Answer::No(why) => (CheckPhase::Unanswered, format!("{why}; the query is {query}")),
        Answer::Running | Answer::Yes => return,
    };
}

/// The series that is furthest out of bounds or nearest to one, whether it is within them, and that in words.
fn worst<'a>(rule: &Sampling, values: &'a Values) -> (&'a Series, bool, String) {
    let (lowest, highest) = (&values.lowest, &values.highest);
    let below = rule.min.map(|min| (min - lowest.value, lowest, "below", "min", min));
    let above = rule.max.map(|max| (highest.value - max, highest, "above", "max", max));
    let Some((excess, series, side, bound, limit)) = below.into_iter().chain(above).max_by(|a, b| a.0.total_cmp(&b.0))
    else {
        return (highest, false, "with no bound".to_owned());
    };
    let is_within = excess <= 0.0;
    (series, is_within, format!("{} its {bound} of {}", if is_within { "within" } else { side }, number(limit)))
}

/// Six significant digits. A rate has seventeen.
fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    let is_plain = rounded == 0.0 || (1e-6..1e15).contains(&rounded.abs());
    if is_plain { rounded.to_string() } else { format!("{rounded:e}") }
}

pub fn judge_job(answer: Option<Answer>, status: &mut CheckStatus) {
    let job = status.job.as_deref().unwrap_or_default();
    let (namespace, name) = job.split_once('/').unwrap_or_default();
    let logs = format!("kubectl logs -n {namespace} job/{name} --all-containers");
    (status.phase, status.message) = match answer {
        None if status.phase != CheckPhase::Waiting => return,
        None | Some(Answer::Running | Answer::Values(_)) => {
            (CheckPhase::Running, format!("Job {job} has not finished"))
        }
        Some(Answer::Yes) => (CheckPhase::Passed, format!("Job {job} succeeded")),
        Some(Answer::No(why)) => (CheckPhase::Failed, format!("Job {job} ended with {why}; see: {logs}")),
        Some(Answer::Unknown(why)) => (CheckPhase::Unanswered, why.to_string()),
        Some(Answer::Invalid(why)) => (CheckPhase::Invalid, why.to_string()),
    };
}

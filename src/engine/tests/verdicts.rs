//! What an answer of Prometheus, of a Job or of an expression means, and how status puts it.

use super::checks::{sampled, smoke};
use super::*;
use crate::model::{Answer, Required, Series, Values};

fn values(lowest: f64, highest: f64, doubt: Option<&str>) -> Answer {
    let count = if lowest == highest { 1 } else { 3 };
    let series = |value: f64| Series { labels: if count > 1 { "{pod=a}" } else { "" }.into(), value };
    Answer::Values(Values { lowest: series(lowest), highest: series(highest), count, doubt: doubt.map(Into::into) })
}

#[test]
fn a_sample_is_judged_by_its_worst_series_and_a_doubt_counts_only_in_its_favour() {
    for (answer, reason, words) in [
        (values(2.0, 2.0, None), "Checking", "w0/errors gave 2, within its min of 2"),
        (values(5.0, 10.0, None), "Checking", "gave 10 for {pod=a}, the worst of 3 series, within its max of 10"),
        (
            values(1.999_999_9, 4.0, None),
            "CheckFailed",
            "gave 2 for {pod=a}, the worst of 3 series, below its min of 2",
        ),
        (values(10.123_456_7, 10.123_456_7, None), "CheckFailed", "gave 10.1235, above its max of 10"),
        (values(1e20, 1e20, None), "CheckFailed", "gave 1e20, above its max of 10"),
        (values(0.0, 0.0, Some("a series is NaN")), "CheckFailed", "gave 0, below its min of 2"),
        (values(3.0, 3.0, Some("a series is NaN")), "CheckUnanswered", "a series is NaN; the query is w0/errors"),
    ] {
        let mut checks = sampled("w0", json!({"min": 2}));
        checks[0]["prometheus"]["max"] = json!(10);
        let mut world = with(&[0], json!({}), &[json!({"soak": "60s", "checks": checks})]);
        world.answer = Some(answer);
        world.push(&[0]);
        world.run_for(4 * SECOND);
        assert!(world.ready().0 == reason && world.ready().1.ends_with(words), "{:?}", world.ready());
    }
}

#[test]
fn a_failure_limit_is_named_only_once_a_sample_has_been_out_of_bounds() {
    let mut world =
        with(&[0], json!({}), &[json!({"soak": "60s", "checks": sampled("w0", json!({"failureLimit": 1}))})]);
    world.push(&[0]);
    world.run_for(4 * SECOND);
    assert!(world.ready().1.ends_with("within its max of 0"), "{:?}", world.ready());
}

#[test]
fn a_job_that_cannot_be_read_stays_unanswered_between_two_looks() {
    let mut world = with(&[0], json!({}), &[json!({"checks": smoke("w0")})]);
    world.answer = Some(Answer::Unknown("it cannot be read".into()));
    world.push(&[0]);
    world.run_for(4 * SECOND);
    assert!(!world.run_until(world.now + 20 * SECOND, |it| it.ready().0 != "CheckUnanswered"), "{}", world.story());
}

#[test]
fn a_check_that_cannot_run_is_reported_before_any_release() {
    let mut world = with(&[0], json!({}), &[json!({"checks": smoke("w0")})]);
    world.answer = Some(Answer::Invalid("there is no such CronJob".into()));
    world.restart();
    world.run_for(2 * SECOND);
    assert!(world.ready().0 == "InvalidCheck" && world.ready().1.ends_with("no such CronJob"), "{:?}", world.ready());
}

#[test]
fn an_expression_holds_its_wave_unless_it_is_true_of_an_object_that_exists() {
    let (absent, forbidden) = (Required::Absent { namespaced: true }, Required::Forbidden("pods".into()));
    for (answer, required, reason, words) in [
        (Answer::Yes, None, "AllWavesHealthy", "Healthy"),
        (Answer::No("it is false".into()), None, "RequirementUnmet", "it is false"),
        (Answer::Invalid("it does not compile".into()), Some(absent.clone()), "InvalidCheck", "it does not compile"),
        (Answer::Yes, Some(absent), "RequirementUnmet", "it does not exist"),
        (Answer::Yes, Some(forbidden), "InvalidCheck", "may not list and watch pods"),
    ] {
        let requires = json!([{"apiVersion": "v1", "kind": "Pod", "name": "p", "expression": "self.ready"}]);
        let mut world = with(&[0], json!({}), &[json!({"requires": requires})]);
        (world.answer, world.required) = (Some(answer), required);
        world.restart();
        world.run_for(2 * SECOND);
        assert!(world.ready().0 == reason && world.ready().1.contains(words), "{:?}", world.ready());
    }
}
